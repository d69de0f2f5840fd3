"""How well the data support each factor and member, when their noise is not Gaussian.

A Gaussian likelihood takes a value of ten SDs for all but impossible, yet a rare
copy-number call is one. A few such columns that share two carriers by chance would
pass for a factor. So outlying samples count only as far as they would surprise if each
column were shuffled.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, expit, logsumexp

from sklearn_omics.decomposition._sparse._axes import unit_rows
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._variational import Fit, Loadings

# Chernoff's bound on a chance holds at any tilt, and the best of these is taken.
_SAMPLE_TILTS = np.geomspace(0.1, 4, 8, dtype=np.float32)
_MEMBER_TILTS = (5.0, 3.5, 2.0, 1.0, 0.5, 0.25)
_CERTAIN = 15.0  # nats


def support(data: Data, fit: Fit) -> NDArray:
    """Return each factor's worth in nats, less what outlying samples do not prove."""
    worth = fit.worth(data) + fit.overcharge(data)
    fit = fit.expanded(data)
    variance = np.maximum(fit.score_covariance.diagonal(), 1e-12)
    # Without a sample the mean moves too, so a sum of squares loses more than its own.
    by_sample = np.square(fit.scores) / (2 * variance) * data.n_samples / data.n_free
    # The largest of n chi-squares is about 2 log n times their mean.
    usual = by_sample.sum(axis=0) - by_sample.max(axis=0)
    usual *= 2 * np.log(data.n_samples) / data.n_free
    excess = np.maximum(by_sample - usual, 0)
    # One sample alone never makes a factor, however surprising it is.
    supported = worth - excess.max(axis=0)
    of_bulk = worth - excess.sum(axis=0)
    for factor in np.flatnonzero((of_bulk < 0) & (supported > 0)).tolist():
        surprise = _surprise(data.source or data, fit, factor)
        supported[factor] = np.clip(surprise, of_bulk[factor], supported[factor])
    return supported


def _surprise(data: Data, fit: Fit, factor: int) -> float:
    """Return the surprise of a factor's members, or of its core if that is greater.

    A true amplicon draws in the calls that share a carrier, and they would dilute it.
    """
    _, values = _member_values(data, fit, factor)
    # A linked feature's working values are so large that they would drown the others.
    values /= np.maximum(values.std(axis=1, keepdims=True), 1)
    pull = values @ fit.scores[:, factor]
    core = values[pull > pull.max(initial=0) / 2]
    return max(_agreement(data, values), _agreement(data, core))


def _agreement(data: Data, values: NDArray) -> float:
    """Return the nats by which some features agree more than shuffled ones could.

    Each sample's sum over the features gets Chernoff's bound on its chance. Against
    that stands the freedom to choose the samples, the features and their signs.
    """
    log_chances = np.zeros(data.n_samples)
    for side in (values, -values):
        below_top = side - side.max(axis=1, keepdims=True)
        sums = below_top.sum(axis=0)
        for tilt in _SAMPLE_TILTS:
            # The floor keeps clear of slow subnormal numbers.
            weights = np.exp(np.maximum(tilt * below_top, -50))
            cumulant = np.log(weights.mean(axis=1)).sum()
            log_chances = np.minimum(log_chances, cumulant - tilt * sums)
    evidence = np.maximum(-log_chances - np.log(data.n_samples), 0).sum()
    n_others = data.n_features - len(values)
    choices = len(values) * np.log(2) - betaln(len(values) + 1, n_others + 1)
    return evidence - choices


def doubt_chance_members(data: Data, fit: Fit) -> Fit:
    """Shrink the members that may share a factor's outlying samples only by chance.

    No Bayes factor may exceed one over the chance of so good a fit to shuffled scores.
    Where the scores are Gaussian, none does.
    """
    mean = fit.loadings.mean.copy()
    square = fit.loadings.variance + np.square(mean)
    inclusion = fit.loadings.inclusion.copy()
    sparsity = fit.loadings.sparsity(data.widths)
    prior_odds = sparsity.log_included - sparsity.log_excluded
    scores = unit_rows(fit.scores.T - fit.scores.mean(axis=0)[:, None])
    scores *= np.sqrt(data.n_samples)
    outlying = np.abs(scores).max(axis=1) > np.sqrt(2 * np.log(data.n_samples)) + 1
    outlying[: data.n_known] = False
    if not outlying.any():
        return fit
    for factor in np.flatnonzero(outlying).tolist():
        members, values = _member_values(data, fit, factor)
        log_odds = prior_odds[factor].repeat(data.sizes)[members]
        log_odds -= _log_chances(unit_rows(values), scores[factor])
        kept = np.minimum(expit(log_odds) / inclusion[factor, members], 1)
        for moment in (mean, square, inclusion):
            moment[factor, members] *= kept
    loadings = Loadings.from_moments(data, mean, square - np.square(mean), inclusion)
    return replace(fit, loadings=loadings)


def _log_chances(unit: NDArray, scores: NDArray) -> NDArray:
    """Bound the chance of each row's product with the scores, were they resampled."""
    grid = max(_MEMBER_TILTS) * np.sinh(np.linspace(-4, 4, 48)) / np.sinh(4)
    cumulant = logsumexp(np.outer(grid, scores), axis=1) - np.log(len(scores))
    products = unit @ scores
    # Where no sample adds a whole SD to the product, the Gaussian tail is right.
    log_chances = np.where(np.abs(unit * scores).max(axis=1) > 1, 0, -np.inf)
    for tilt in _MEMBER_TILTS:
        doubtful = np.flatnonzero(log_chances > -_CERTAIN)
        points = tilt * unit[doubtful]
        # Over the square, the cumulant function is flat enough to interpolate.
        total = np.vecdot(np.interp(points, grid, cumulant / grid**2), points**2)
        bound = total - tilt * products[doubtful]
        log_chances[doubtful] = np.minimum(log_chances[doubtful], bound)
    return np.where(log_chances > -_CERTAIN, log_chances, -np.inf)


def _member_values(data: Data, fit: Fit, factor: int) -> tuple[NDArray, NDArray]:
    """Return the members, and what other factors leave of them, signed to agree."""
    members = np.flatnonzero(fit.loadings.inclusion[factor] > 0.5)
    others = fit.loadings.mean[:, members]
    signs = np.sign(others[factor])
    others[factor] = 0
    values = data.values[members] - others.T @ fit.scores.T.astype(others.dtype)
    if data.missing is not None:
        values *= ~data.missing[members]
    return members, values * signs[:, None]
