"""The Gibbs sampler of the sparse factor model, for a fixed number of factors."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, solve_triangular

from sklearn_omics._core.parallel import progress
from sklearn_omics.decomposition._sparse._prior import (
    NOISE_SHAPE,
    Sparsity,
    noise_prior_scale,
)
from sklearn_omics.decomposition._sparse._variational import Data, Fit, scan_factors


class Draw(NamedTuple):
    """One state of the chain."""

    scores: NDArray
    loadings: NDArray
    inclusion: NDArray  # given the rest: it averages with less noise than the draws
    noise: NDArray
    log_likelihood: float
    n_clusters: int


class ChainSummary(NamedTuple):
    """Averages over one chain, and the traces that judge it."""

    mean: NDArray
    mean_square: NDArray
    inclusion: NDArray
    noise: NDArray
    n_clusters: float
    traces: NDArray  # draws x (log-likelihood, each factor's variance explained)


@dataclass
class _Clusters:
    """Scores from a Dirichlet process: the samples of a cluster share one atom."""

    labels: NDArray
    atoms: NDArray
    concentration: float = 1.0

    def draw(
        self,
        evidence: NDArray,
        information: NDArray,
        prior: NDArray,
        rng: np.random.Generator,
    ) -> NDArray:
        """Reassign each sample, then redraw the atoms (Neal's second algorithm).

        A sample's log-likelihood is ``evidence @ z - z @ information @ z / 2``.
        """
        n_samples = len(evidence)
        fresh, mean = _draw_gaussians(prior + information, evidence, rng)
        shrinkage = (
            np.linalg.slogdet(prior)[1] - np.linalg.slogdet(prior + information)[1]
        )
        alone = np.log(self.concentration) + (np.vecdot(evidence, mean) + shrinkage) / 2
        atoms = np.vstack([self.atoms, fresh])
        fit = evidence @ atoms.T - np.vecdot(atoms @ information, atoms) / 2
        fit += rng.gumbel(size=fit.shape)
        sizes = np.bincount(self.labels, minlength=len(atoms))
        log_sizes = np.append(-np.inf, np.log(np.arange(1, n_samples + 1)))
        for sample, row in enumerate(fit):
            sizes[self.labels[sample]] -= 1
            row += log_sizes[sizes]
            row[len(self.atoms) + sample] = alone[sample] + rng.gumbel()
            self.labels[sample] = row.argmax()
            sizes[self.labels[sample]] += 1

        _, self.labels, sizes = np.unique(
            self.labels, return_inverse=True, return_counts=True
        )
        totals = np.zeros((len(sizes), evidence.shape[1]))
        np.add.at(totals, self.labels, evidence)
        self.atoms = np.empty_like(totals)
        for size in np.unique(sizes):
            self.atoms[sizes == size] = _draw_gaussians(
                prior + size * information, totals[sizes == size], rng
            )[0]
        # Escobar and West's update, under a Gamma(1, 1) prior.
        rate = 1 - np.log(rng.beta(self.concentration + 1, n_samples))
        extra = rng.random() < len(sizes) / (len(sizes) + n_samples * rate)
        self.concentration = rng.gamma(len(sizes) + extra, 1 / rate)
        return self.atoms[self.labels]


def _draw_gaussians(
    precision: NDArray, evidence: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Return one draw for each row of `evidence`, and the means."""
    cholesky = np.linalg.cholesky(precision)
    mean = cho_solve((cholesky, True), evidence.T)
    spread = solve_triangular(cholesky.T, rng.standard_normal(mean.shape))
    return (mean + spread).T, mean.T


def sample(
    data: Data, start: Fit, rng: np.random.Generator, *, dirichlet: bool = False
) -> Iterator[Draw]:
    """Run the chain from a fit, whose priors on scores and noise stay fixed."""
    known, latent = slice(data.n_known), slice(data.n_known, None)
    dtype, n_samples = data.values.dtype, data.values.shape[1]
    loadings = start.loadings.mean * (start.loadings.inclusion > 0.5)
    noise, scores = start.noise, start.scores.copy()
    shape, scale = NOISE_SHAPE, noise_prior_scale(noise)
    clusters = _Clusters(np.arange(n_samples), scores[:, latent].copy())
    fitted = loadings.T @ scores.T.astype(dtype)
    filled, offsets = data.values, np.zeros((data.n_features, 1), dtype)
    while True:
        noise_sd = np.sqrt(noise).astype(dtype)[:, None]
        if data.missing is not None:
            guesses = (
                fitted + offsets + noise_sd * rng.standard_normal(fitted.shape, dtype)
            )
            filled = np.where(data.missing, guesses, data.values)
        if data.n_free < n_samples:  # the means were estimated, so they are drawn too
            offsets = (filled - fitted).mean(axis=1, keepdims=True)
            offsets += (
                noise_sd * rng.standard_normal(offsets.shape, dtype) / n_samples**0.5
            )
        values = filled - offsets

        weights = loadings[latent] / noise.astype(dtype)
        products = (weights @ loadings.T).astype(np.float64)
        evidence = (weights @ values).T - data.design @ products[:, known].T
        prior, information = start.prior.precision, products[:, latent]
        if dirichlet:
            scores[:, latent] = clusters.draw(evidence, information, prior, rng)
        else:
            scores[:, latent] = _draw_gaussians(prior + information, evidence, rng)[0]

        cross = scores.T.astype(dtype) @ values.T
        sparsity = Sparsity.draw(loadings, rng)
        scan = scan_factors(cross, scores.T @ scores, noise, loadings, sparsity, rng)
        loadings = scan.value
        fitted = loadings.T @ scores.T.astype(dtype)
        values -= fitted
        squares = np.vecdot(values, values)

        noise = (scale + squares / 2) / rng.gamma(
            shape + n_samples / 2, size=len(noise)
        )
        log_likelihood = -np.sum(n_samples * np.log(noise) + squares / noise) / 2
        yield Draw(
            scores.copy(),
            loadings,
            scan.inclusion,
            noise,
            log_likelihood,
            len(clusters.atoms),
        )


def run_chain(
    data: Data, start: Fit, n_draws: int, dirichlet: bool, verbose: bool, seed: int
) -> ChainSummary:
    """Discard a quarter as many draws as are kept, and average the rest."""
    chain = sample(data, start, np.random.default_rng(seed), dirichlet=dirichlet)
    kept = islice(chain, n_draws // 4, n_draws // 4 + n_draws)
    mean, mean_square, inclusion = np.zeros((3, *start.loadings.mean.shape))
    noise, n_clusters, traces = np.zeros(data.n_features), 0, []
    for draw in progress(kept, "Draws", verbose, n_draws):
        mean += draw.loadings
        mean_square += np.square(draw.loadings)
        inclusion += draw.inclusion
        noise += draw.noise
        n_clusters += draw.n_clusters
        explained = np.vecdot(draw.loadings, draw.loadings) * draw.scores.var(axis=0)
        traces.append([draw.log_likelihood, *explained])
    return ChainSummary(
        mean / n_draws,
        mean_square / n_draws,
        inclusion / n_draws,
        noise / n_draws,
        n_clusters / n_draws,
        np.array(traces),
    )


def diagnose(traces: NDArray) -> tuple[NDArray, NDArray]:
    """Return split R-hat and the effective sample size of chains x draws x traces."""
    length = traces.shape[1] // 2
    halves = np.concatenate([traces[:, :length], traces[:, -length:]])
    centred = halves - halves.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(centred, 2 * length, axis=1)) ** 2
    autocovariance = np.fft.irfft(power, axis=1)[:, :length].mean(axis=0) / length
    within = autocovariance[0] * length / (length - 1) + 1e-300
    total = autocovariance[0] + halves.mean(axis=1).var(axis=0, ddof=1) + 1e-300
    correlation = 1 - (within - autocovariance) / total
    # Geyer's rule: sum pairs of lags until a pair is negative.
    pairs = correlation[:-1:2] + correlation[1::2]
    lags = 2 * np.maximum(np.minimum.accumulate(pairs), 0).sum(axis=0) - 1
    return np.sqrt(total / within), len(halves) * length / np.maximum(lags, 1)
