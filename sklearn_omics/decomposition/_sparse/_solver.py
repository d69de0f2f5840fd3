"""From the factors that the search found to the finished fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import reciprocal
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._gibbs import ChainSummary, pool_chains
from sklearn_omics.decomposition._sparse._linked import LinkedBlock, close
from sklearn_omics.decomposition._sparse._support import doubt_chance_members
from sklearn_omics.decomposition._sparse._variational import Fit, Loadings, infer_scores

MAJOR_SHARE = 0.02
_MIN_NOISE = 0.05  # of a linked feature's variance

Sampler = Callable[[Data, Fit, list[LinkedBlock]], list[ChainSummary]]


class Solution(NamedTuple):
    """A fit of standardised values in every block, with its factors in order."""

    fit: Fit
    n_major: int
    bound: float
    # A linked feature's predictor is the intercept, plus the gain times what the
    # factors add to it in input units.
    link_intercept: NDArray
    link_gain: NDArray
    chains: list[ChainSummary]


def finish(
    data: Data,
    fit: Fit,
    linked: list[LinkedBlock],
    max_factors: int,
    sampler: Sampler | None,
    block_names: list[str],
) -> Solution:
    """Apply the blocks' likelihoods and any sampler, and arrange the factors.

    Blocks of the same name count as one in that arrangement.
    """
    if data.linked:
        fit = close(data, fit, linked, max_factors)
    bound = fit.bound
    marginals = [block.marginal(data, fit) for block in linked]
    chains = [] if sampler is None else sampler(data, fit, linked)
    if chains:
        fit = pool_chains(data, fit, chains)

    intercept, gain = np.zeros((2, data.n_features))
    for block, marginal in zip(linked, marginals, strict=True):
        rows = data.blocks[block.number]
        intercept[rows], slopes = marginal
        gain[rows] = reciprocal(slopes)
        data.values[rows], std = block.standardized()
        fit = _linearize(data, fit, rows, slopes / std)

    fit = doubt_chance_members(data, fit)
    fit, order, n_major = _arrange(data, fit, block_names)
    traced = np.append(0, 1 + data.n_known + order)
    chains = [chain._replace(traces=chain.traces[:, traced]) for chain in chains]
    return Solution(fit, n_major, bound, intercept, gain, chains)


def _linearize(data: Data, fit: Fit, rows: slice, slopes: NDArray) -> Fit:
    """Replace a linked block's loadings and noise with their Gaussian equivalents.

    `slopes` turn its predictors into standardised values, and the noise is what the
    factors then leave of a variance of one.
    """
    mean = fit.loadings.mean.copy()
    variance = fit.loadings.variance.copy()
    mean[:, rows] *= slopes
    variance[:, rows] *= np.square(slopes)
    covariance = fit.gram(data) / data.n_free
    explained = np.vecdot(mean[:, rows].T @ covariance, mean[:, rows].T)
    noise = fit.noise.copy()
    noise[rows] = np.maximum(1 - explained, _MIN_NOISE)
    loadings = Loadings.from_moments(data, mean, variance, fit.loadings.inclusion)
    return replace(fit, loadings=loadings, noise=noise)


def _arrange(data: Data, fit: Fit, block_names: list[str]) -> tuple[Fit, NDArray, int]:
    """Order and sign the factors; also return the order, and how many are major.

    A factor's share of a block is its mean squared loading there. The major factors
    come first. Then the sum of the shares decides, in which a narrow block counts as
    much as a wide one. Each factor's sum of cubed loadings becomes positive.
    """
    n_known = data.n_known
    mean = fit.loadings.mean[n_known:]
    squares = np.square(mean)
    named = np.array(block_names)[:, None] == np.unique(block_names)
    shares = data.block_sums(squares) @ named / np.maximum(data.sizes @ named, 1)
    major = (shares >= MAJOR_SHARE).any(axis=1)
    order = np.lexsort((-shares.sum(axis=1), ~major))
    signs = np.where(np.vecdot(mean, squares)[order] < 0, -1, 1)

    loadings = fit.loadings.take(np.append(np.arange(n_known), n_known + order))
    loadings.mean[n_known:] *= signs[:, None]
    precision = fit.prior.precision[np.ix_(order, order)] * np.outer(signs, signs)
    prior = fit.prior._replace(precision=precision)
    data.fill_gaps(fit.loadings.mean, fit.scores)
    return infer_scores(data, loadings, fit.noise, prior), order, int(major.sum())
