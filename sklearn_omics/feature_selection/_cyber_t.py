"""Cyber-T: a t test whose variances borrow from genes of a similar mean.

In each class, the variance s^2 of a gene's n values is replaced by

    (confidence * background^2 + (n - 1) s^2) / (confidence + n - 2)

where the background is the mean SD of the genes next to it in order of their means,
within its block.
"""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import stdtr, stdtrit

from sklearn_omics._core.linalg import Standardized, as_slice, chunks, column_moments
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.saving import saved_under
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics._core.table import Table
from sklearn_omics.feature_selection._contrasts import (
    FIRST_STAGE_RATE,
    Contrast,
    as_scores,
    batches,
    compare_classes,
    count_reaching,
    kinds_of_measurement,
)


@saved_under("sklearn_omics.feature_selection")
def cyber_t_test(
    X: Any,
    y: Any,
    *,
    window: int = 101,
    confidence: float = 10,
    n_permutations: int = 100,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Compare classes gene by gene, with Cyber-T's regularised t test.

    In each class, a gene's variance is pulled towards that of its block's genes with a
    similar mean (Baldi and Long 2001). The paper's p-values assume normal values, and
    similar variances at similar means. They are checked against shuffled classes. Where
    they are too small, as for mutations or a few real tumours, the shuffles decide.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        Expression on a log2 scale. Each gene uses the samples that it has, and a
        patient's samples in one class are averaged.
    y : array-like of shape (n_samples,)
        The classes, matched to `X` by id. Of two, the later in sorted order is set
        against the earlier. Of three or more, each is set against the rest.
    window : int, default=101
        How many genes lend their SDs. Saidi and others used 61.
    confidence : float, default=10
        How many samples those genes are worth.
    n_permutations : int, default=100
        Number of shuffles of the classes.
    random_state : int, RandomState or Generator, default=0
        Seeds the shuffles.

    Returns
    -------
    DataFrame
        One row a feature, or a class and a feature with three classes or more:
        ``difference``, ``fold_change``, ``statistic``, ``p_value``, ``p_adjusted``
        (Benjamini-Hochberg, over all rows) and the ``contrast``. A gene that is
        constant, or has under two values on one side, gets no test.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_omics.feature_selection import cyber_t_test
    >>> X, y = np.random.default_rng(0).normal(size=(8, 500)), np.arange(8) // 4
    >>> X[y == 1, 7] += 5
    >>> cyber_t_test(X, y).query("p_adjusted < 0.01").index.tolist()
    ['x7']
    """
    check_count(window, "window")
    check_number(confidence, "confidence", 1)
    check_count(n_permutations, "n_permutations")
    test = partial(
        _test,
        window=window,
        confidence=confidence,
        n_permutations=n_permutations,
        rng=make_rng(random_state),
    )
    return compare_classes(X, y, test, "Cyber-T")


@saved_under("sklearn_omics.feature_selection")
def cyber_t_score(X: Any, y: Any, **options: Any) -> tuple[NDArray, NDArray]:
    """Score each feature by Cyber-T, for a selector.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        Expression on a log scale.
    y : array-like of shape (n_samples,)
        The classes. With three or more, a feature is scored by its best one.
    **options
        Passed to :func:`cyber_t_test`.

    Returns
    -------
    statistic : ndarray of shape (n_features,)
        The absolute regularised t; zero where there is no test.
    p_value : ndarray of shape (n_features,)
        Adjusted for the number of classes, but not for that of features.

    Examples
    --------
    >>> from sklearn_omics.feature_selection import cyber_t_score
    >>> int(cyber_t_score([[0, 1], [1, 2], [0, 8], [1, 9]], [0, 0, 1, 1])[0].argmax())
    1
    """
    return as_scores(cyber_t_test(X, y, **options))


def _test(
    contrast: Contrast,
    window: int,
    confidence: float,
    n_permutations: int,
    rng: np.random.Generator,
) -> dict[str, NDArray]:
    table = contrast.table
    difference, counts, is_tested = _differences(contrast)
    statistic = np.full(table.shape[1], np.nan)
    p_value = statistic.copy()
    columns = {"difference": difference, "statistic": statistic, "p_value": p_value}
    tested = np.flatnonzero(is_tested)
    if not len(tested):
        return columns

    shuffles = contrast.shuffles(n_permutations, rng)
    regularised_t = _RegularisedT(table.take(tested), window, confidence)
    statistic[tested] = regularised_t(contrast.member[None])[0]
    null = np.empty((len(shuffles), len(tested)), dtype=np.float32)
    for batch in batches(*null.shape):
        null[batch] = np.abs(np.nan_to_num(regularised_t(shuffles[batch]), copy=False))
    degrees = counts + 2 * confidence - 4
    for block in regularised_t.blocks:
        genes = tested[block]
        sizes = np.abs(statistic[genes])
        p_value[genes] = _p_values(sizes, degrees[genes], null[:, as_slice(block)])
    return columns


def _p_values(sizes: NDArray, degrees: NDArray, null: NDArray) -> NDArray:
    """Return one block's p-values: Student's, unless its shuffles belie them."""
    by_formula = 2 * stdtr(degrees, -sizes)
    pooled = np.sort(null, axis=None)
    if not _exceeds_student(pooled, float(np.median(degrees))):
        return by_formula
    return np.maximum(by_formula, _permutation_p_values(null, pooled, sizes))


def _differences(contrast: Contrast) -> tuple[NDArray, NDArray, NDArray]:
    """Return each gene's difference of means, its count, and whether it has a test."""
    table = contrast.table
    member = contrast.member
    inside = column_moments(table.values[member], complete=table.complete)
    outside = column_moments(table.values[~member], complete=table.complete)
    n_inside = np.round(inside.observed * member.sum())
    n_outside = np.round(outside.observed * (~member).sum())
    n_fewer = np.minimum(n_inside, n_outside)
    difference = np.where(n_fewer > 0, inside.mean - outside.mean, np.nan)
    varies_within = inside.std + outside.std > 0
    varies_between = np.abs(difference) > 1e-12 * np.abs(outside.mean)
    is_tested = (n_fewer > 1) & (varies_within | varies_between)
    return difference, n_inside + n_outside, is_tested


def _permutation_p_values(null: NDArray, pooled: NDArray, sizes: NDArray) -> NDArray:
    """Rank each size among the shuffled statistics of the genes that are unchanged.

    A changed gene stays large in shuffles that resemble the classes, and would hide the
    others. So the genes that a first pass discovers leave the pool.
    """
    n_reaching = count_reaching(pooled, sizes)
    p_values = (1 + n_reaching) / (1 + len(pooled))
    is_changed = adjust_p_values(p_values) <= FIRST_STAGE_RATE
    if is_changed.all():
        return p_values
    leaving = np.sort(null[:, is_changed], axis=None)
    n_reaching -= count_reaching(leaving, sizes)
    return (1 + n_reaching) / (1 + len(pooled) - len(leaving))


def _exceeds_student(sorted_null: NDArray, degrees: float) -> bool:
    """Say whether shuffled statistics reach any tail of Student's t too often."""
    levels = 0.05 / 3.0 ** np.arange(20)
    expected = levels * len(sorted_null)
    found = count_reaching(sorted_null, -stdtrit(degrees, levels / 2))
    # A tenth too many is allowed, and two SDs of a Poisson count.
    return bool((found > 1.1 * expected + 2 * np.sqrt(expected) + 1).any())


class _RegularisedT:
    """Cyber-T's statistic, for many splits of the samples at once."""

    def __init__(self, table: Table, window: int, confidence: float) -> None:
        self.table = table
        self.window = window
        self.confidence = confidence
        self.mean = column_moments(table.values, complete=table.complete).mean
        ones = np.ones(table.shape[1])
        self.centred = Standardized(table.values, self.mean, ones, None, table.complete)
        self.blocks = kinds_of_measurement(table)
        self.totals = self._sums(np.ones((1, table.shape[0])))

    def __call__(self, members: NDArray) -> NDArray:
        inside = self._sums(members.astype(np.float64))
        outside = [
            total - found for total, found in zip(self.totals, inside, strict=True)
        ]
        n_inside = inside[0]
        n_outside = outside[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            inside_mean, inside_squares = self._regularise(*inside)
            outside_mean, outside_squares = self._regularise(*outside)
            weight = (1 / n_inside + 1 / n_outside) / (n_inside + n_outside - 2)
            error = np.sqrt((inside_squares + outside_squares) * weight)
            statistic = (inside_mean - outside_mean) / error
        has_test = (np.minimum(n_inside, n_outside) > 1) & (error > 0)
        return np.where(has_test, statistic, np.nan)

    def _sums(self, members: NDArray) -> list[NDArray]:
        """Return the count, sum and sum of squares of the members' centred values."""
        shape = len(members), self.table.shape[1]
        sums = np.empty(shape)
        squares = np.empty(shape)
        complete = self.table.complete
        counts = members.sum(axis=1, keepdims=True) if complete else np.empty(shape)
        for genes in chunks(*self.table.shape[::-1]):
            centred = self.centred.dense(columns=genes)
            sums[:, genes] = members @ centred
            squares[:, genes] = members @ np.square(centred, out=centred)
            if not complete:
                counts[:, genes] = members @ ~np.isnan(self.table.values[:, genes])
        return [counts, sums, squares]

    def _regularise(
        self, counts: NDArray, sums: NDArray, squares: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Return a side's centred means, and its regularised variances times n - 1."""
        means = sums / np.maximum(counts, 1)
        within = np.maximum(squares - sums * means, 0)
        sds = np.sqrt(within / np.maximum(counts - 1, 1))
        background = np.empty_like(sds)
        running_mean = partial(uniform_filter1d, size=self.window, mode="constant")
        levels = means + self.mean
        for genes in self.blocks:
            # The window is cut short at both ends of the genes.
            window_share = running_mean(np.ones(len(genes)))
            for row, order in enumerate(genes[levels[:, genes].argsort(axis=1)]):
                background[row][order] = running_mean(sds[row][order]) / window_share
        within += self.confidence * np.square(background)
        within *= (counts - 1) / (self.confidence + counts - 2)
        return means, within
