"""Mean-field updates of the sparse factor model, for a fixed set of factors.

For sample i, feature g and factors k, the model is::

    x[g, i] = sum_k loading[k, g] score[i, k] + Normal(0, noise[g])

with the priors of `_prior` on the loadings and of `_forest` on the scores. A sweep
raises the bound on the log evidence::

    E log p(x | loadings, scores, noise) + log p(noise)
        - KL(scores) - KL(loadings) - KL(rates and slab variances)

where each KL is a posterior's divergence from its prior, and gaps are unknowns too.

Arrays of loadings are factors by features, with the design's known factors first.
Large arrays keep the dtype of the data; sums and small matrices are float64.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dtrtri

from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._forest import Forest
from sklearn_omics.decomposition._sparse._prior import (
    NOISE_SHAPE,
    Sparsity,
    noise_prior_scale,
)

# Nats that a weak factor loses to treating its scores and loadings as independent.
MEAN_FIELD_GAP = 5.0
# It loses more where Gaussian terms stand in for its members' own likelihood.
LINKED_GAP = 12.0
LINK_COST = 7.0  # nats: about the log of 50 partners times 30 correlations


class Loadings(NamedTuple):
    """Posterior of the loadings, factors by features, and its sums in each block."""

    mean: NDArray
    variance: NDArray
    inclusion: NDArray
    n_members: NDArray
    sum_of_squares: NDArray
    divergence: NDArray  # from the prior

    @classmethod
    def from_moments(
        cls, data: Data, mean: NDArray, variance: NDArray, inclusion: NDArray
    ) -> Self:
        """Wrap a posterior whose divergence the next sweep will find."""
        n_members = data.block_sums(inclusion)
        squares = data.block_sums(np.square(mean) + variance)
        return cls(mean, variance, inclusion, n_members, squares, 0 * squares)

    @classmethod
    def from_guess(cls, data: Data, mean: NDArray) -> Self:
        """Take the non-zero entries of a rough estimate as certain."""
        mean = np.ascontiguousarray(mean, data.values.dtype)
        inclusion = (mean != 0).astype(mean.dtype)
        return cls.from_moments(data, mean, np.zeros_like(mean), inclusion)

    @property
    def n_factors(self) -> int:
        """Number of factors, known and latent."""
        return len(self.mean)

    def count_members(self, threshold: float) -> NDArray:
        """Count each factor's features whose inclusion is likelier than a threshold."""
        return (self.inclusion > threshold).sum(axis=1, dtype=np.int32)

    def take(self, factors: NDArray | slice) -> Loadings:
        """Return some factors."""
        return Loadings(*(field[factors] for field in self))

    def join(self, *others: Loadings) -> Loadings:
        """Return these factors followed by the others'."""
        if not others:
            return self
        return Loadings(*map(np.concatenate, zip(self, *others, strict=True)))

    def sparsity(self, widths: NDArray) -> Sparsity:
        """Return the posterior of the hyperparameters that suits these loadings."""
        return Sparsity.from_counts(self.n_members, self.sum_of_squares, widths)


@dataclass(frozen=True)
class Fit:
    """Loadings and noise, the posterior of the scores under them, and the bound."""

    loadings: Loadings
    noise: NDArray
    scores: NDArray  # samples by factors
    score_covariance: NDArray  # zero for known factors
    prior: Forest
    bound: float

    @property
    def n_factors(self) -> int:
        """Number of factors, known and latent."""
        return self.loadings.n_factors

    def gram(self, data: Data) -> NDArray:
        """Return the expected products of the factors' scores."""
        return self.scores.T @ self.scores + data.n_free * self.score_covariance

    def worth(self, data: Data) -> NDArray:
        """Return how far the bound would fall without each factor."""
        latent = slice(data.n_known, None)
        scores = self.scores[:, latent]
        covariance = self.score_covariance[latent, latent]
        variance = covariance.diagonal()
        prior_precision = self.prior.precision.diagonal()
        # Fixing the factor at zero tightens its neighbours' prior; `links` undoes that.
        links = self.prior.precision / np.sqrt(prior_precision)
        spread = covariance @ links
        pull = spread.diagonal() / variance
        slack = 1 - np.vecdot(links.T, spread.T) + pull * spread.diagonal()
        worth = np.full(self.n_factors, np.inf)
        worth[latent] = (
            np.square(scores).sum(axis=0) / (2 * variance)
            - np.square(scores @ links - scores * pull).sum(axis=0) / (2 * slack)
            + data.n_free / 2 * np.log(variance * prior_precision * slack)
            - np.where(self.prior.n_links > 0, self.prior.link_cost, 0)
            - self.loadings.divergence[latent].sum(axis=1)
        )
        return worth

    def linked_share(self, data: Data) -> NDArray:
        """Return the share of each factor's members that are in linked blocks."""
        n_members = self.loadings.n_members
        n_linked = n_members[:, list(data.linked)].sum(axis=1)
        return n_linked / np.maximum(n_members.sum(axis=1), 1)

    def overcharge(self, data: Data) -> NDArray:
        """Return how much more the bound charges each factor than the evidence would.

        Filled-in values are fitted like real ones, so a factor pays for its
        uncertainty there too: about 30 nats where 30% are missing.
        """
        overcharge = MEAN_FIELD_GAP + LINKED_GAP * self.linked_share(data)
        if data.missing is None:
            return overcharge
        weights = (data.n_missing / self.noise).astype(data.values.dtype) / 2
        variance = self.score_covariance.diagonal()
        squares = np.square(self.scores).mean(axis=0) + variance
        from_scores = variance * (np.square(self.loadings.mean) @ weights)
        from_loadings = squares * (self.loadings.variance @ weights)
        return overcharge + from_scores + from_loadings

    def evidence(self, data: Data) -> float:
        """Return the bound as it is fair to compare between sets of factors."""
        return self.bound + float(self.overcharge(data).sum())

    def expanded(self, data: Data) -> Fit:
        """Return the fit with the scores of the samples, if the data are condensed."""
        if data.source is None:
            return self
        fit = infer_scores(data.source, self.loadings, self.noise, self.prior)
        return replace(fit, bound=self.bound)

    def residuals(self, data: Data) -> NDArray:
        """Return what the factors leave, as if it were complete but noisier.

        Gaps are zero, and the other values are raised to make up for them.
        """
        dtype = data.values.dtype
        residuals = self.loadings.mean.T @ self.scores.T.astype(dtype)
        np.subtract(data.values, residuals, out=residuals)
        if data.missing is not None:
            residuals *= ~data.missing
            residuals /= data.observed_share.astype(dtype)[:, None]
        return residuals

    def restart(self, data: Data, kept: NDArray, *added: Loadings) -> Fit:
        """Return a starting point with some of these factors, followed by new ones."""
        loadings = self.loadings.take(kept).join(*added)
        # New factors start without links; the others keep theirs.
        gram = data.n_free * np.eye(loadings.n_factors)
        gram[: len(kept), : len(kept)] = self.gram(data)[np.ix_(kept, kept)]
        data.fill_gaps(self.loadings.mean, self.scores)
        return infer_scores(data, loadings, self.noise, _learn_prior(data, gram))


def _learn_prior(data: Data, gram: NDArray) -> Forest:
    latent = slice(data.n_known, None)
    return Forest.learn(gram[latent, latent], data.n_free, LINK_COST)


def infer_scores(
    data: Data,
    loadings: Loadings,
    noise: NDArray,
    prior: Forest | None = None,
    feature_terms: float = -np.inf,
) -> Fit:
    """Return the fit with the best scores for these loadings and the filled gaps.

    `feature_terms` is the part of the bound that involves neither scores nor loadings.
    Without it the fit is only a starting point, and any sweep improves on it.
    """
    known = slice(data.n_known)
    latent = slice(data.n_known, None)
    noise_precision = (1 / noise).astype(data.values.dtype)
    root_precision = np.sqrt(noise_precision)
    weights = loadings.mean * root_precision
    information = (weights @ weights.T).astype(np.float64)
    information += np.diag(loadings.variance @ noise_precision)
    weights *= root_precision
    projections = (weights @ data.values).T.astype(np.float64)
    if not np.isfinite(information.sum() + projections.sum()):
        raise FloatingPointError(
            "The objective is no longer finite: the loadings or noise variances "
            "overflowed. Look for extreme values, or take logarithms."
        )

    prior = prior or Forest.independent(loadings.n_factors - data.n_known)
    root = root_of_inverse(prior.precision + information[latent, latent])
    covariance = np.zeros_like(information)
    covariance[latent, latent] = root @ root.T
    explained = data.design @ information[known]
    unexplained = projections - explained
    scores = unexplained @ covariance
    bound = (
        feature_terms
        + np.vdot(data.design, (projections - explained / 2)[:, known])
        + np.vdot(scores, unexplained) / 2
        + data.n_free * np.log(root.diagonal()).sum()
        + prior.log_weight(data.n_free)
        - loadings.divergence.sum()
    )
    scores[:, known] = data.design
    return Fit(loadings, noise, scores, covariance, prior, float(bound))


def root_of_inverse(precision: NDArray) -> NDArray:
    """Return the triangular R for which R R' is the inverse of a precision matrix."""
    if not precision.size:
        return precision
    cholesky, failed = dpotrf(precision)
    if failed:
        raise np.linalg.LinAlgError("The scores' precision is not positive definite.")
    return dtrtri(cholesky)[0]


def update_loadings(
    data: Data,
    cross: NDArray,
    gram: NDArray,
    noise: NDArray,
    sparsity: Sparsity,
    previous: NDArray | None = None,
) -> tuple[Loadings, NDArray]:
    """Update one factor after another; also return the change in squared residuals.

    `cross`, which is overwritten, and `gram` are the products of the scores with the
    features and with themselves. Without `previous` means, each factor is fitted as
    if it were the only one.
    """
    from sklearn_omics.decomposition._sparse._kernels import scan_loadings

    posterior = np.empty((3, *cross.shape), cross.dtype)
    sums, residual_change = scan_loadings(
        cross,
        gram.astype(cross.dtype),
        previous is not None,
        noise,
        cross if previous is None else previous,
        data.bounds,
        np.exp(sparsity.log_odds),
        sparsity.slab_precision,
        posterior,
    )
    n_members, squares, expected_fit = sums
    # At the optimum, the divergence is the expected fit less the log evidence.
    log_evidence = data.block_sums(np.log(cross, out=cross))
    log_evidence += data.widths * sparsity.log_excluded
    divergence = sparsity.divergence + expected_fit - log_evidence
    mean, variance, inclusion = posterior
    loadings = Loadings(mean, variance, inclusion, n_members, squares, divergence)
    return loadings, residual_change


def update_features(data: Data, fit: Fit) -> tuple[Loadings, NDArray, NDArray]:
    """Return better loadings and noise, and each feature's own term of the bound."""
    data.fill_gaps(fit.loadings.mean, fit.scores)
    sum_of_squares = np.vecdot(data.values, data.values) + data.n_missing * fit.noise
    cross = fit.scores.T.astype(data.values.dtype) @ data.values.T
    sparsity = fit.loadings.sparsity(data.widths)
    loadings, residual_change = update_loadings(
        data, cross, fit.gram(data), fit.noise, sparsity, fit.loadings.mean
    )
    shape = NOISE_SHAPE + data.n_free / 2
    scale = noise_prior_scale(data, fit.noise)
    noise = (scale + (sum_of_squares + residual_change) / 2) / shape
    terms = (
        NOISE_SHAPE * np.log(scale)
        - shape * np.log(noise)
        - (scale + sum_of_squares / 2) / noise
        - data.n_free / 2 * np.log(2 * np.pi)
    )
    if data.missing is not None:  # the entropy of the gaps
        terms += data.n_missing * (1 + np.log(2 * np.pi * fit.noise)) / 2
    return loadings, noise, terms


def update_scores(
    data: Data, fit: Fit, loadings: Loadings, noise: NDArray, terms: NDArray
) -> Fit:
    """Finish a sweep, with the scores' prior and then their posterior."""
    prior = _learn_prior(data, fit.gram(data))
    return infer_scores(data, loadings, noise, prior, terms.sum())


def sweep(data: Data, fit: Fit) -> Fit:
    """Update gaps, hyperparameters, loadings, noise and scores; the bound rises."""
    return update_scores(data, fit, *update_features(data, fit))
