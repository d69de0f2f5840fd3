"""Mean-field updates of the sparse factor model, for a fixed set of factors.

Arrays of loadings are factors by features, with the design's known factors first.
Large arrays keep the dtype of the data; sums and small matrices are float64.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve
from sklearn.utils import gen_batches

from sklearn_omics.decomposition._sparse._forest import Forest
from sklearn_omics.decomposition._sparse._prior import (
    NOISE_SHAPE,
    Sparsity,
    noise_prior_scale,
)

# Features are independent given the scores; a chunk of them stays in the cache.
CHUNK_SIZE = 4096
# Keeps float32 products of small probabilities clear of slow subnormal numbers.
MIN_LOG_ODDS = -25.0
# Nats that a weak factor loses to treating its scores and loadings as independent.
MEAN_FIELD_GAP = 5.0
LINK_COST = 7.0  # nats: about the log of 50 partners times 30 correlations


@dataclass(frozen=True)
class Data:
    """Standardised values, features by samples, and the known factors."""

    values: NDArray  # zero where missing
    missing: NDArray | None
    design: NDArray  # samples by known factors
    sum_of_squares: NDArray
    n_missing: NDArray
    n_free: int  # degrees of freedom of a complete feature
    n_outside: int = 0  # features left out of `values`, whose loadings are zero

    @classmethod
    def from_values(
        cls, values: NDArray, design: NDArray | None = None, *, centred: bool = True
    ) -> Self:
        """Wrap features by samples with NaN for gaps, which are overwritten."""
        missing = np.isnan(values)
        values[missing] = 0
        n_samples = values.shape[1]
        return cls(
            values=values,
            missing=missing if missing.any() else None,
            design=np.empty((n_samples, 0)) if design is None else design,
            sum_of_squares=np.vecdot(values, values).astype(np.float64),
            n_missing=missing.sum(axis=1),
            n_free=n_samples - centred,
        )

    @property
    def n_features(self) -> int:
        """Number of features."""
        return len(self.values)

    @property
    def observed_share(self) -> NDArray:
        """Share of the samples that have each feature."""
        return 1 - self.n_missing / self.values.shape[1]

    @property
    def n_known(self) -> int:
        """Number of known factors."""
        return self.design.shape[1]

    def take(self, features: NDArray) -> Self:
        """Return the data of some features."""
        return type(self)(
            self.values[features],
            None if self.missing is None else self.missing[features],
            self.design,
            self.sum_of_squares[features],
            self.n_missing[features],
            self.n_free,
            self.n_outside,
        )


@dataclass(frozen=True)
class Loadings:
    """Posterior of the loadings."""

    mean: NDArray
    variance: NDArray
    inclusion: NDArray
    divergence: NDArray  # from the prior, one entry a factor

    @classmethod
    def from_guess(cls, mean: NDArray) -> Self:
        """Take the non-zero entries of a rough estimate as certain."""
        inclusion = (mean != 0).astype(mean.dtype)
        return cls(mean, np.zeros_like(mean), inclusion, np.zeros(len(mean)))

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, factors: NDArray | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[factors] for f in fields(self)))

    def join(self, other: Self) -> Self:
        """Return these factors followed by the other's."""
        return type(self)(
            *(
                np.concatenate([getattr(self, f.name), getattr(other, f.name)])
                for f in fields(self)
            )
        )

    def sparsity(self, n_outside: int = 0) -> Sparsity:
        """Return the posterior of the hyperparameters that suits these loadings."""
        return Sparsity.from_counts(
            self.inclusion.sum(axis=1).astype(np.float64),
            np.vecdot(self.mean, self.mean).astype(np.float64)
            + self.variance.sum(axis=1),
            self.mean.shape[1] + n_outside,
        )


@dataclass(frozen=True)
class Fit:
    """Loadings and noise, the posterior of the scores under them, and the bound."""

    loadings: Loadings
    noise: NDArray
    scores: NDArray  # samples by factors
    score_covariance: NDArray  # zero for known factors
    prior: Forest
    bound: float

    def worth(self, data: Data) -> NDArray:
        """Return how far the bound would fall without each factor."""
        latent = slice(data.n_known, None)
        scores, covariance = (
            self.scores[:, latent],
            self.score_covariance[latent, latent],
        )
        variance, own = covariance.diagonal(), self.prior.precision.diagonal()
        # Fixing the factor at zero tightens its neighbours' prior; `links` undoes that.
        links = self.prior.precision / np.sqrt(own)
        spread = covariance @ links
        pull = spread.diagonal() / variance
        slack = 1 - np.vecdot(links.T, spread.T) + pull * spread.diagonal()
        worth = np.full(len(self.loadings), np.inf)
        worth[latent] = (
            np.square(scores).sum(axis=0) / (2 * variance)
            - np.square(scores @ links - scores * pull).sum(axis=0) / (2 * slack)
            + data.n_free / 2 * np.log(variance * own * slack)
            - self.prior.link_cost * (self.prior.n_links > 0)
            - self.loadings.divergence[latent]
        )
        return worth

    def overcharge(self, data: Data) -> NDArray:
        """Return how much more the bound charges each factor than the evidence would.

        Filled-in values are fitted like real ones, so a factor pays for its
        uncertainty there too: about 30 nats where 30% are missing.
        """
        if data.missing is None:
            return np.full(len(self.loadings), MEAN_FIELD_GAP)
        weights = (data.n_missing / self.noise).astype(data.values.dtype) / 2
        variance = self.score_covariance.diagonal()
        squares = np.square(self.scores).mean(axis=0) + variance
        mean_part = np.square(self.loadings.mean) @ weights
        gaps = variance * mean_part + squares * (self.loadings.variance @ weights)
        return MEAN_FIELD_GAP + gaps

    def evidence(self, data: Data) -> float:
        """Return the bound as it is fair to compare between sets of factors."""
        return self.bound + float(self.overcharge(data).sum())

    def support(self, data: Data) -> NDArray:
        """Return each factor's worth, less what rests on one outlying sample."""
        variance = np.maximum(self.score_covariance.diagonal(), 1e-12)
        by_sample = np.square(self.scores) / (2 * variance)
        top = by_sample.max(axis=0)
        usual = (by_sample.sum(axis=0) - top) / data.n_free * 2 * np.log(len(by_sample))
        return self.worth(data) + self.overcharge(data) - np.maximum(top - usual, 0)

    def residuals(self, data: Data) -> NDArray:
        """Return what the factors leave, as if it were complete but noisier.

        Gaps are zero, and the other values are raised to make up for them.
        """
        residuals = self.loadings.mean.T @ self.scores.T.astype(data.values.dtype)
        np.subtract(data.values, residuals, out=residuals)
        if data.missing is not None:
            residuals *= ~data.missing
            residuals /= data.observed_share[:, None]
        return residuals


def completed_values(data: Data, fit: Fit) -> NDArray:
    """Return the values with each gap at its expectation."""
    if data.missing is None:
        return data.values
    values = fit.loadings.mean.T @ fit.scores.T.astype(data.values.dtype)
    values *= data.missing
    values += data.values
    return values


def infer_scores(
    data: Data,
    values: NDArray,
    loadings: Loadings,
    noise: NDArray,
    prior: Forest | None = None,
    feature_terms: float = -np.inf,
) -> Fit:
    """Return the fit with the best scores for these loadings.

    `feature_terms` is the part of the bound that involves neither scores nor loadings.
    Without it the fit is only a starting point, and any sweep improves on it.
    """
    known, latent = slice(data.n_known), slice(data.n_known, None)
    noise_precision = (1 / noise).astype(values.dtype)
    weights = loadings.mean * noise_precision
    projections = (weights @ values).T.astype(np.float64)
    information = (weights @ loadings.mean.T).astype(np.float64)
    information += np.diag(loadings.variance @ noise_precision)
    if not (np.isfinite(information).all() and np.isfinite(projections).all()):
        raise FloatingPointError(
            "The objective is no longer finite: the loadings or noise variances "
            "overflowed. Look for extreme values, or take logarithms."
        )

    identity = np.eye(len(loadings) - data.n_known)
    prior = prior or Forest.independent(len(identity))
    cholesky = np.linalg.cholesky(prior.precision + information[latent, latent])
    covariance = np.zeros_like(information)
    covariance[latent, latent] = cho_solve((cholesky, True), identity)
    explained = data.design @ information[known]
    unexplained = projections - explained
    scores = unexplained @ covariance
    bound = (
        feature_terms
        + np.sum(data.design * (projections - explained / 2)[:, known])
        + np.sum(scores * unexplained) / 2
        - data.n_free * np.log(cholesky.diagonal()).sum()
        + prior.log_weight(data.n_free)
        - loadings.divergence.sum()
    )
    scores[:, known] = data.design
    return Fit(loadings, noise, scores, covariance, prior, float(bound))


class Conditionals(NamedTuple):
    """Each loading's distribution given the others, as a scan found it."""

    value: NDArray  # its mean, or a draw
    inclusion: NDArray
    slab_mean: NDArray
    slab_variance: NDArray
    partial: NDArray  # the scores' product with what the other factors leave
    log_odds: NDArray


def scan_factors(
    cross: NDArray,
    gram: NDArray,
    noise: NDArray,
    current: NDArray,
    sparsity: Sparsity,
    rng: np.random.Generator | None = None,
) -> Conditionals:
    """Visit one factor after another, all features at once; with `rng`, draw.

    `cross` and `gram` are the products of the scores with the features and with
    themselves.
    """
    dtype = cross.dtype
    noise_precision = (1 / noise).astype(dtype)
    others = (gram - np.diag(gram.diagonal())).astype(dtype)
    coupled = others.any(axis=1).tolist()
    slab_variance = np.outer(gram.diagonal().astype(dtype), noise_precision)
    slab_variance += sparsity.slab_precision.astype(dtype)[:, None]
    np.reciprocal(slab_variance, out=slab_variance)
    shrinkage = slab_variance * noise_precision
    half_weight = shrinkage * (noise_precision / 2)
    log_odds = np.log(slab_variance)
    log_odds *= 0.5
    log_odds += sparsity.log_odds.astype(dtype)[:, None]
    np.maximum(log_odds, MIN_LOG_ODDS, out=log_odds)

    value, partial, inclusion = current.copy(), cross.copy(), np.empty_like(cross)
    for k in range(len(value)):
        if coupled[k]:
            partial[k] -= others[k] @ value
        log_odds[k] += np.square(partial[k]) * half_weight[k]
        odds = np.exp(np.minimum(log_odds[k], -MIN_LOG_ODDS))
        np.divide(odds, odds + 1, out=inclusion[k])
        if rng is None:
            np.multiply(partial[k] * shrinkage[k], inclusion[k], out=value[k])
        else:
            drawn = np.flatnonzero(rng.random(len(noise), dtype) < inclusion[k])
            value[k] = 0
            value[k, drawn] = rng.normal(
                partial[k, drawn] * shrinkage[k, drawn], slab_variance[k, drawn] ** 0.5
            )
    slab_mean = partial * shrinkage
    return Conditionals(value, inclusion, slab_mean, slab_variance, partial, log_odds)


def update_loadings(
    cross: NDArray, gram: NDArray, noise: NDArray, mean: NDArray, sparsity: Sparsity
) -> Loadings:
    """Scan the factors once. The divergence leaves out that of `sparsity`."""
    scan = scan_factors(cross, gram, noise, mean, sparsity)
    mean, inclusion, dtype = scan.value, scan.inclusion, cross.dtype
    variance = inclusion * scan.slab_variance + mean * (scan.slab_mean - mean)
    # At the optimum, the divergence is the expected fit less the log evidence.
    half_squares = gram.diagonal().astype(dtype)[:, None] / 2
    expected_fit = scan.partial * mean - (variance + np.square(mean)) * half_squares
    expected_fit *= (1 / noise).astype(dtype)
    expected_fit -= scan.log_odds - np.log(inclusion)
    divergence = expected_fit.sum(axis=1) - len(noise) * sparsity.log_excluded
    return Loadings(mean, variance, inclusion, divergence)


def sweep(data: Data, fit: Fit) -> Fit:
    """Update gaps, hyperparameters, loadings, noise and scores; the bound rises."""
    values = completed_values(data, fit)
    sum_of_squares = data.sum_of_squares
    if data.missing is not None:
        sum_of_squares = np.vecdot(values, values) + data.n_missing * fit.noise
    scores = fit.scores.astype(values.dtype)
    gram = fit.scores.T @ fit.scores + data.n_free * fit.score_covariance
    sparsity = fit.loadings.sparsity(data.n_outside)

    mean, variance, inclusion = np.empty((3, *fit.loadings.mean.shape), values.dtype)
    divergence = sparsity.divergence - data.n_outside * sparsity.log_excluded
    residual_squares = sum_of_squares.copy()
    for chunk in gen_batches(data.n_features, CHUNK_SIZE):
        cross = scores.T @ values[chunk].T
        part = update_loadings(
            cross, gram, fit.noise[chunk], fit.loadings.mean[:, chunk], sparsity
        )
        mean[:, chunk], variance[:, chunk] = part.mean, part.variance
        inclusion[:, chunk] = part.inclusion
        divergence += part.divergence
        fitted = gram.astype(values.dtype) @ part.mean - 2 * cross
        residual_squares[chunk] += np.einsum("kg,kg->g", fitted, part.mean)
        residual_squares[chunk] += gram.diagonal().astype(values.dtype) @ part.variance

    shape, scale = NOISE_SHAPE + data.n_free / 2, noise_prior_scale(fit.noise)
    noise = (scale + residual_squares / 2) / shape
    feature_terms = (
        -np.sum(shape * np.log(noise) + (scale + sum_of_squares / 2) / noise)
        + data.n_features * NOISE_SHAPE * np.log(scale)
        - data.n_features * data.n_free / 2 * np.log(2 * np.pi)
        + data.n_missing @ np.log(2 * np.pi * np.e * fit.noise) / 2
    )
    loadings = Loadings(mean, variance, inclusion, divergence)
    latent = slice(data.n_known, None)
    prior = Forest.learn(gram[latent, latent], data.n_free, LINK_COST)
    return infer_scores(data, values, loadings, noise, prior, feature_terms)
