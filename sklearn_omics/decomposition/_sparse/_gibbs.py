"""The Gibbs sampler of the sparse factor model, for a fixed number of factors.

It draws from the posterior of the model in `_variational`: in turn the gaps and latent
values, the means, the scores, the rates and slab variances, the loadings and the noise.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.parallel import parallel_map, progress
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._linked import LinkedBlock
from sklearn_omics.decomposition._sparse._prior import (
    NOISE_SHAPE,
    Sparsity,
    noise_prior_scale,
)
from sklearn_omics.decomposition._sparse._variational import (
    Fit,
    Loadings,
    root_of_inverse,
)

# Keeps float32 probabilities clear of overflow, and of slow subnormal numbers.
_MAX_LOG_ODDS = 25.0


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
    root = root_of_inverse(precision)
    mean = root @ (root.T @ evidence.T)
    spread = root @ rng.standard_normal(mean.shape)
    return (mean + spread).T, mean.T


def _draw_loadings(
    data: Data,
    values: NDArray,
    scores: NDArray,
    noise: NDArray,
    loadings: NDArray,
    rng: np.random.Generator,
) -> tuple[NDArray, NDArray]:
    """Redraw one factor after another; also return the inclusion probabilities."""
    dtype = values.dtype
    sparsity = Sparsity.draw(data, loadings, rng)
    cross = scores.T.astype(dtype) @ values.T
    gram = (scores.T @ scores).astype(dtype)
    noise_precision = (1 / noise).astype(dtype)
    slab_precision = sparsity.slab_precision.astype(dtype).repeat(data.sizes, axis=1)
    slab_variance = 1 / (np.outer(gram.diagonal(), noise_precision) + slab_precision)
    log_odds = sparsity.log_odds.astype(dtype).repeat(data.sizes, axis=1)
    log_odds += np.log(slab_variance) / 2
    np.maximum(log_odds, -_MAX_LOG_ODDS, out=log_odds)

    loadings = loadings.copy()
    inclusion = np.empty_like(loadings)
    for k in range(len(loadings)):
        loadings[k] = 0
        pull = (cross[k] - gram[k] @ loadings) * noise_precision
        slab_mean = pull * slab_variance[k]
        odds = np.exp(np.minimum(log_odds[k] + pull * slab_mean / 2, _MAX_LOG_ODDS))
        inclusion[k] = odds / (odds + 1)
        drawn = np.flatnonzero(rng.random(len(noise), dtype) < inclusion[k])
        loadings[k, drawn] = rng.normal(
            slab_mean[drawn], slab_variance[k, drawn] ** 0.5
        )
    return loadings, inclusion


def _draw_values(
    data: Data,
    linked: Sequence[LinkedBlock],
    expected: NDArray,
    noise_sd: NDArray,
    rng: np.random.Generator,
) -> NDArray:
    """Return the values with their gaps drawn, and linked blocks' latent values."""
    values = data.values.copy() if linked else data.values
    for block in linked:
        rows = data.blocks[block.number]
        predictor = expected[rows] + block.burden
        values[rows] = block.likelihood.draw_latent(block.values, predictor, rng)
        values[rows] -= block.burden
    if data.missing is None:
        return values
    guesses = expected + noise_sd * rng.standard_normal(values.shape, values.dtype)
    return np.where(data.missing, guesses, values)


def sample(
    data: Data,
    start: Fit,
    rng: np.random.Generator,
    *,
    linked: Sequence[LinkedBlock] = (),
    dirichlet: bool = False,
) -> Iterator[Draw]:
    """Run the chain from a fit, whose burdens and priors on scores and noise stay."""
    known = slice(data.n_known)
    latent = slice(data.n_known, None)
    dtype = data.values.dtype
    n_samples = data.n_samples
    loadings = start.loadings.mean * (start.loadings.inclusion > 0.5)
    scores = start.scores.copy()
    noise = start.noise.copy()
    noise_scale = noise_prior_scale(data, noise)
    clusters = _Clusters(np.arange(n_samples), scores[:, latent].copy())
    fitted = loadings.T @ scores.T.astype(dtype)
    offsets = np.zeros((data.n_features, 1), dtype)
    gaussian = np.ones(data.n_features, dtype=bool)
    for block in linked:
        rows = data.blocks[block.number]
        gaussian[rows] = False
        offsets[rows, 0] = block.intercept
        noise[rows] = block.likelihood.latent_variance
    while True:
        noise_sd = np.sqrt(noise).astype(dtype)[:, None]
        values = _draw_values(data, linked, fitted + offsets, noise_sd, rng)
        if data.n_free < n_samples:  # the means were estimated, so they are drawn too
            offsets = (values - fitted).mean(axis=1, keepdims=True)
            error = rng.standard_normal(offsets.shape, dtype)
            offsets += noise_sd * error / n_samples**0.5
        values = values - offsets

        weights = loadings[latent] / noise.astype(dtype)
        products = (weights @ loadings.T).astype(np.float64)
        evidence = (weights @ values).T - data.design @ products[:, known].T
        prior = start.prior.precision
        information = products[:, latent]
        if dirichlet:
            scores[:, latent] = clusters.draw(evidence, information, prior, rng)
        else:
            scores[:, latent] = _draw_gaussians(prior + information, evidence, rng)[0]

        loadings, inclusion = _draw_loadings(data, values, scores, noise, loadings, rng)
        fitted = loadings.T @ scores.T.astype(dtype)
        values -= fitted
        squares = np.vecdot(values, values)
        gammas = rng.gamma(NOISE_SHAPE + n_samples / 2, size=len(noise))
        noise = np.where(gaussian, (noise_scale + squares / 2) / gammas, noise)
        log_likelihood = -np.sum(n_samples * np.log(noise) + squares / noise) / 2
        n_clusters = len(clusters.atoms)
        yield Draw(
            scores.copy(), loadings, inclusion, noise, log_likelihood, n_clusters
        )


def run_chains(
    data: Data,
    start: Fit,
    linked: Sequence[LinkedBlock],
    *,
    seeds: NDArray,
    n_jobs: int | None,
    **settings: Any,
) -> list[ChainSummary]:
    """Run one chain for each seed, with the settings of `_run_chain`."""
    chain = partial(_run_chain, data, start, linked, **settings)
    return parallel_map(chain, seeds, n_jobs=n_jobs, label="Chains")


def _run_chain(
    data: Data,
    start: Fit,
    linked: Sequence[LinkedBlock],
    seed: int,
    *,
    n_draws: int,
    dirichlet: bool,
    verbose: bool,
) -> ChainSummary:
    """Discard a quarter as many draws as are kept, and average the rest."""
    rng = np.random.default_rng(seed)
    chain = sample(data, start, rng, linked=linked, dirichlet=dirichlet)
    kept = islice(chain, n_draws // 4, n_draws // 4 + n_draws)
    mean, mean_square, inclusion = np.zeros((3, *start.loadings.mean.shape))
    noise = np.zeros(data.n_features)
    n_clusters = 0
    traces = []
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


def pool_chains(data: Data, start: Fit, chains: list[ChainSummary]) -> Fit:
    """Return the fit whose loadings and noise are the means over all chains."""
    dtype = data.values.dtype
    mean = np.mean([chain.mean for chain in chains], axis=0)
    mean_square = np.mean([chain.mean_square for chain in chains], axis=0)
    variance = np.maximum(mean_square - np.square(mean), 0)
    inclusion = np.mean([chain.inclusion for chain in chains], axis=0, dtype=dtype)
    loadings = Loadings.from_moments(
        data, mean.astype(dtype), variance.astype(dtype), inclusion
    )
    noise = np.mean([chain.noise for chain in chains], axis=0)
    return replace(start, loadings=loadings, noise=noise)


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
