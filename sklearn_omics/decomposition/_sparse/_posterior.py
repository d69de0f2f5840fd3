"""What is read from a finished fit: error bars, and the likelihood of new rows."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sklearn_omics._core.linalg import chunks, group_equal_rows
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._variational import Fit


def calibrated_variance(data: Data, fit: Fit) -> NDArray:
    """Return the latent loadings' variances, with what the mean field leaves out.

    It takes the scores' uncertainty and the gaps' guesses for data, and a feature's
    other loadings and each factor's scale for known.
    """
    latent = slice(data.n_known, None)
    mean = fit.loadings.mean[latent]
    inclusion = fit.loadings.inclusion[latent]
    reliability = np.maximum(1 - fit.score_covariance.diagonal()[latent], 0.1)[:, None]
    # Of the variance, only the slab's own share shrinks with more data.
    between = np.square(mean) * (1 - inclusion) / np.maximum(inclusion, 1e-12)
    within = np.maximum(fit.loadings.variance[latent] - between, 0)
    gram = fit.gram(data)
    within *= _variance_inflation(data, fit.loadings.inclusion, gram)[latent]
    # A loading also gives way to the doubtful ones of factors that resemble its own.
    response = np.square(gram / gram.diagonal()[:, None]) - np.eye(len(gram))
    doubtful = np.where(fit.loadings.inclusion > 0.5, 0, fit.loadings.variance)
    within += inclusion * (response[latent].astype(mean.dtype) @ doubtful)
    within /= reliability * data.observed_share
    # The SD of n scores has a relative variance of 1 / (2 n).
    of_scale = np.square(mean) / (2 * data.n_free * np.square(reliability))
    return between + within + of_scale


def _variance_inflation(data: Data, inclusion: NDArray, gram: NDArray) -> NDArray:
    """Return each member's variance inflation factor, among its feature's factors."""
    correlation = gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    # A ridge stands in for the prior, which bounds what collinear factors can trade.
    correlation += np.eye(len(gram)) / data.n_free
    active = inclusion.T > 0.5
    counts = active.sum(axis=1)
    inflation = np.ones(active.shape, inclusion.dtype)
    for count in np.unique(counts[counts > 1]):
        alike = np.flatnonzero(counts == count)
        for run in chunks(len(alike), count**2):
            factors = active[alike[run]].nonzero()[1].reshape(-1, count)
            inverses = np.linalg.inv(correlation[factors[:, :, None], factors[:, None]])
            inflation[alike[run, None], factors] = inverses.diagonal(axis1=1, axis2=2)
    return inflation.T


def mixture_quantile(
    inclusion: NDArray, mean: NDArray, std: NDArray, level: float
) -> NDArray:
    """Return a quantile of the spike and Gaussian slab that have these moments."""
    center = mean / inclusion
    spread = np.sqrt(np.maximum((std**2 + mean**2) / inclusion - center**2, 1e-300))
    negative = inclusion * ndtr(-center / spread)
    within = np.where(level < negative, level, level - 1 + inclusion) / inclusion
    in_spike = (negative <= level) & (level <= negative + 1 - inclusion)
    return np.where(in_spike, 0, center + spread * ndtri(within.clip(1e-12, 1 - 1e-12)))


def gaussian_deviance(values: NDArray, loadings: NDArray) -> tuple[NDArray, NDArray]:
    """Return each row's deviance beyond its residuals', and its likeliest scores.

    The noise and the scores are standard normal, and `values` has NaN for gaps. Minus
    twice a row's log-likelihood is ``|values - scores @ loadings|^2``, plus the first
    result, ``|scores|^2 + log det(precision)``, plus a constant for each value.
    """
    missing = np.isnan(values)
    evidence = np.where(missing, 0, values) @ loadings.T
    complete_precision = np.eye(len(loadings)) + loadings @ loadings.T
    scores = np.empty_like(evidence)
    log_determinant = np.empty(len(values))
    for rows in group_equal_rows(missing):
        lost = loadings[:, missing[rows[0]]]
        precision = complete_precision - lost @ lost.T
        scores[rows] = np.linalg.solve(precision, evidence[rows].T).T
        log_determinant[rows] = np.linalg.slogdet(precision)[1]
    return np.vecdot(scores, scores) + log_determinant, scores
