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
from numpy.typing import DTypeLike, NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import stdtr, stdtrit

from sklearn_omics._core.linalg import (
    Moments,
    Standardized,
    as_slice,
    chunks,
    column_moments,
)
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.saving import saved_under
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics._core.table import Table
from sklearn_omics.feature_selection._contrasts import (
    FIRST_STAGE_RATE,
    Contrast,
    as_scores,
    compare_classes,
    count_reaching,
    kinds_of_measurement,
)

# One pass over the table serves so many shuffles, whose sums are held meanwhile.
_SPLITS_PER_PASS = 25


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
    regularised_t = _RegularisedT(table, tested, window, confidence)
    [statistic[tested]] = regularised_t(contrast.member[None], np.float64)
    null = regularised_t(shuffles, np.float32)
    np.fmax(np.abs(null, out=null), 0, out=null)  # fmax makes zero of NaN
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
    moments = np.empty((2, 3, table.shape[1]))
    for genes in chunks(*table.shape[::-1]):
        values = table.values[:, genes]
        moments[0, :, genes] = column_moments(values[member], complete=table.complete)
        moments[1, :, genes] = column_moments(values[~member], complete=table.complete)
    inside = Moments(*moments[0])
    outside = Moments(*moments[1])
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
    """Cyber-T's statistic of some genes, for many splits of the samples at once."""

    def __init__(
        self, table: Table, genes: NDArray, window: int, confidence: float
    ) -> None:
        self.genes = genes
        self.confidence = confidence
        mean = column_moments(table.values, complete=table.complete).mean
        ones = np.ones(table.shape[1])
        self.centred = Standardized(table.values, mean, ones, None, table.complete)
        self.mean = mean[genes]
        self.blocks = kinds_of_measurement(table.names[genes])
        self.running_mean = partial(uniform_filter1d, size=window, mode="constant")
        # The window is cut short at both ends of a block.
        self.coverage = [self.running_mean(ones[block]) for block in self.blocks]
        self.totals = self._sums(np.ones((1, table.shape[0])))

    def __call__(self, members: NDArray, dtype: DTypeLike) -> NDArray:
        statistics = np.empty((len(members), len(self.genes)), dtype)
        for batch in chunks(*statistics.shape, _SPLITS_PER_PASS):
            sums = self._sums(members[batch].astype(np.float64))
            # A dozen arrays of this size are alive at once, and should fit the cache.
            for rows in chunks(len(sums[0]), 8 * len(self.genes), 1):
                statistics[batch][rows] = self._compare([each[rows] for each in sums])
        return statistics

    def _compare(self, inside: list[NDArray]) -> NDArray:
        outside = [
            total - found for total, found in zip(self.totals, inside, strict=True)
        ]
        n_inside = inside[0]
        n_outside = outside[0]
        with np.errstate(divide="ignore", invalid="ignore"):
            difference, squares = self._regularise(*inside)
            outside_mean, outside_squares = self._regularise(*outside)
            difference -= outside_mean
            squares += outside_squares
            weight = (1 / n_inside + 1 / n_outside) / (n_inside + n_outside - 2)
            squares *= np.where(np.minimum(n_inside, n_outside) > 1, weight, np.nan)
            difference /= np.sqrt(squares)
        difference[squares <= 0] = np.nan
        return difference

    def _sums(self, members: NDArray) -> list[NDArray]:
        """Return the count, sum and sum of squares of the members' centred values."""
        shape = len(members), len(self.genes)
        sums = np.empty(shape)
        squares = np.empty(shape)
        complete = self.centred.complete
        counts = members.sum(axis=1, keepdims=True) if complete else np.empty(shape)
        for run in chunks(len(self.genes), members.shape[1]):
            piece = self.centred.take(self.genes[run])
            centred = piece.dense()
            np.matmul(members, centred, out=sums[:, run])
            np.matmul(members, np.square(centred, out=centred), out=squares[:, run])
            if not complete:
                counts[:, run] = members @ ~np.isnan(piece.values)
        return [counts, sums, squares]

    def _regularise(
        self, counts: NDArray, sums: NDArray, squares: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Return a side's centred means, and its regularised variances times n - 1."""
        means = sums * (1 / np.maximum(counts, 1))
        within = np.maximum(squares - sums * means, 0)
        sds = np.sqrt(within * (1 / np.maximum(counts - 1, 1)))
        background = np.empty_like(sds)
        levels = means + self.mean
        row_starts = np.arange(0, sds.size, sds.shape[1])[:, None]
        for genes, coverage in zip(self.blocks, self.coverage, strict=True):
            cells = genes[_order(levels[:, as_slice(genes)])] + row_starts
            background.ravel()[cells] = self.running_mean(sds.take(cells)) / coverage
        within += self.confidence * np.square(background)
        within *= (counts - 1) / (self.confidence + counts - 2)
        return means, within


def _order(rows: NDArray) -> NDArray:
    """Do as a stable argsort of each row, to nine digits, in the time of a sort."""
    # Positive floats sort as their bits do, and the last bits can carry the position.
    keys = (rows - rows.min()).view(np.int64)
    mask = 2 ** rows.shape[1].bit_length() - 1
    keys &= ~mask
    keys |= np.arange(rows.shape[1])
    keys.sort(axis=1)
    return keys & mask
