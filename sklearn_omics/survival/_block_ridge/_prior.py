"""Borrowing genes' z-scores from other cohorts.

A source's z-scores ``z`` give each sample the score ``s = Z z``. The ridge already
finds whatever in it runs along the main axes of the cohort, so only the rest is kept::

    A = inv(K + 1 1' + (n / 30) I)
    training sample i:  r_i = (A s)_i / A_ii     s_i, less what the others predict of it
    new sample x:       r = x'z - (x'Z' / p + 1') A s

The term ``1 1'`` keeps the centring of ``Z`` from giving a left-out sample away.
Each standardised ``r`` enters the risk with an effect that is zero, or else is drawn
from a normal distribution (a spike and a slab).
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import expit, logit

from sklearn_omics._core.blocks import show_both_kinds
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.linalg import Standardized, reciprocal
from sklearn_omics._core.messages import preview, warn
from sklearn_omics._core.ridge.evidence import ChosenVariances, VariancePrior
from sklearn_omics._core.ridge.solver import KernelRidge

_SAMPLES_PER_RIDGE = 30
# The chance that each of one or two sources is useful, and the effect that it then has.
_CHANCE_OF_USE = 0.25
_SLAB_MEAN = 0.25
_SLAB_VARIANCE = 0.15**2
_N_SWEEPS = 10
_MAX_SOURCES = 50
_LEAST_SHARE_MATCHED = 0.05
_MANY_GENES = 50  # so many z-scores never have one sign


class Borrowed(NamedTuple):
    """Each source's score, with a standard deviation of one in training."""

    scores: NDArray  # samples, in the order of the kernel, x sources
    weights: NDArray  # standardised features x sources


def match_prior(prior: Any, features: dict[str, NDArray]) -> dict[str, NDArray]:
    """Return features x sources for each block that the prior speaks of.

    `features` names those of each omics block. One without a z-score gets zero.
    """
    sources = _as_sources(prior)
    names = np.concatenate([np.empty(0, dtype=object), *features.values()])
    sizes = [len(found) for found in features.values()]
    block_of = np.repeat(np.arange(len(sizes)), sizes)
    genes, columns = _pairs(_Genes(prior.index), tuple(names.tolist()))
    if not len(columns):
        raise ValueError(
            "prior= matches no omics feature of X. "
            + show_both_kinds(prior.index, names)
        )
    in_two_blocks = (np.diff(genes) == 0) & (np.diff(block_of[columns]) != 0)
    if in_two_blocks.any():
        first = in_two_blocks.argmax()
        block = list(features)[block_of[columns[first]]]
        raise ValueError(
            f"'{prior.index[genes[first]]}' in prior= could be "
            f"{preview(names[columns[first : first + 2]])}. Say which block the "
            f"z-scores describe, as in prior.add_prefix('{block}:', axis=0)."
        )
    # Several probes of one gene share a name, and then count by their mean.
    n_matches = np.bincount(columns, minlength=len(names)).clip(min=1)
    z_scores = np.empty((len(sources), len(names)))
    for number, source in enumerate(np.nan_to_num(sources[:, genes])):
        z_scores[number] = np.bincount(columns, source, len(names)) / n_matches
    _warn_of_few_matches(prior, sources, z_scores, min(sizes))
    by_block = np.split(z_scores, np.cumsum(sizes)[:-1], axis=1)
    return {
        name: z[z.any(axis=1)].T
        for name, z in zip(features, by_block, strict=True)
        if z.any()
    }


def _warn_of_few_matches(
    prior: Any, sources: NDArray, z_scores: NDArray, narrowest: int
) -> None:
    """Name the sources that say next to nothing, though they and X have many genes."""
    n_matched = np.count_nonzero(z_scores, axis=1)
    n_possible = np.isfinite(sources).sum(axis=1).clip(1, narrowest)
    few = n_matched < _LEAST_SHARE_MATCHED * n_possible
    if few.any():
        warn(
            f"The source(s) {preview(pd.DataFrame(prior).columns[few])} of prior= give "
            "a z-score to few of the features of X, or to none. Check that both have "
            "the same kind of identifier and case."
        )


class _Genes:
    """An index as the key of a cache. Hashing every name would slow a small fit."""

    def __init__(self, index: pd.Index) -> None:
        self.index = index

    def __hash__(self) -> int:
        return len(self.index)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Genes) and self.index.equals(other.index)


# Every fold brings the same names again.
@lru_cache(maxsize=4)
def _pairs(genes: _Genes, features: tuple[str, ...]) -> tuple[NDArray, NDArray]:
    return GeneMatcher(np.array(features, dtype=object)).pairs(genes.index)


def _as_sources(prior: Any) -> NDArray:
    """Check the z-scores, and return them as sources x genes."""
    if not isinstance(prior, pd.Series | pd.DataFrame):
        raise TypeError(
            "prior= must be a Series of z-scores indexed by gene, or a DataFrame with "
            f"one such column a source; got a {type(prior).__name__}."
        )
    table = pd.DataFrame(prior)
    if table.shape[1] > _MAX_SOURCES:
        raise ValueError(
            f"prior= takes up to {_MAX_SOURCES} sources, in columns; got "
            f"{table.shape[1]:,}. Genes belong in rows. Add up related sources."
        )
    text = [name for name, dtype in table.dtypes.items() if dtype.kind not in "fiu"]
    if text:
        raise ValueError(
            f"Column(s) {preview(text)} of prior= are not numbers. Genes belong in the "
            "index (set_index), and only z-scores in the columns."
        )
    sources = np.ascontiguousarray(table.to_numpy(np.float64, na_value=np.nan).T)
    infinite = np.isinf(sources).any(axis=0)
    if infinite.any():
        raise ValueError(
            f"prior= is infinite for {preview(table.index[infinite])}. Clip those "
            "z-scores, or make them NaN."
        )
    unsigned = sources[~(sources < 0).any(axis=1)]
    if ((unsigned > 0).sum(axis=1) >= _MANY_GENES).any():
        raise ValueError(
            "prior= has a source without any negative value, like p-values or hazard "
            "ratios. Give signed z-scores, where positive means an earlier event."
        )
    return sources


def borrow(
    matrix: Standardized, kernel: NDArray, order: NDArray, z_scores: NDArray
) -> Borrowed:
    """Turn z-scores, features x sources, into scores. `kernel` has rows in `order`."""
    n_samples, n_features = matrix.shape
    system = kernel + 1
    system.ravel()[:: n_samples + 1] += n_samples / _SAMPLES_PER_RIDGE
    factor, _ = dpotrf(system.T, overwrite_a=True)
    root, _ = dtrtri(factor, overwrite_c=True)  # A is root @ root.T
    dual = root @ (root.T @ matrix.dot(z_scores)[order])
    scores = dual / np.einsum("ij,ij->i", root, root)[:, None]
    weights = z_scores - matrix.transposed_dot(dual[order.argsort()]) / n_features
    # With its constant back, a score is zero at the mean of the features.
    scores += dual.sum(axis=0)
    scale = reciprocal(scores.std(axis=0))
    return Borrowed(scores * scale, weights * scale)


def fit_with_scores(
    ridge: KernelRidge, priors: list[VariancePrior], scores: NDArray
) -> tuple[ChosenVariances, NDArray]:
    """Choose the ridge's variances and each score's effect, and set the ridge's offset.

    With the ridge's own coefficients integrated out, the log-likelihood has the slope
    ``r'a`` in the effects, and the curvature ``r'Q r``.
    """

    def update(effects: NDArray) -> NDArray:
        curvature = scores.T @ (ridge.influence @ scores.astype(np.float32))
        effects = _posterior_means(ridge.dual @ scores + curvature @ effects, curvature)
        ridge.offset = scores @ effects
        return effects

    ridge.approach(np.array([prior.median for prior in priors]))
    effects = update(np.zeros(scores.shape[1]))
    # The better the scores, the less is left for the ridge to explain.
    chosen = ridge.choose_variances(priors)
    return chosen, update(effects)


def _posterior_means(slope_at_zero: NDArray, curvature: NDArray) -> NDArray:
    """Update each effect in turn given the others, so that like sources count once."""
    effects = np.zeros(len(slope_at_zero))
    prior_log_odds = logit(_CHANCE_OF_USE * 2 / max(len(effects), 2))
    for source in list(range(len(effects))) * _N_SWEEPS:
        effects[source] = 0
        slope = slope_at_zero[source] - curvature[source] @ effects
        precision = curvature[source, source] + 1 / _SLAB_VARIANCE
        mean = (slope + _SLAB_MEAN / _SLAB_VARIANCE) / precision
        log_bayes_factor = (
            mean**2 * precision
            - _SLAB_MEAN**2 / _SLAB_VARIANCE
            - np.log(precision * _SLAB_VARIANCE)
        ) / 2
        effects[source] = expit(prior_log_odds + log_bayes_factor) * mean
    return effects
