"""Cyber-T and SAM: differential expression between two classes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import stdtr

from sklearn_omics._core.ids import check_same_order
from sklearn_omics._core.linalg import Standardized, column_moments
from sklearn_omics._core.messages import (
    check_count,
    check_number,
    check_option,
    preview,
    warn,
)
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics._core.table import Table, as_table

_MIN_GENES_TO_SEARCH = 500
_CELLS_PER_BATCH = 2**21
_MAX_LOG_DIFFERENCE = 20


class _TwoClasses(NamedTuple):
    table: Table
    second: NDArray[np.bool_]
    classes: list

    @classmethod
    def read(cls, X: Any, y: Any, user: str) -> _TwoClasses:
        table = as_table(X)
        table.require_numeric(user)
        check_same_order(X, y)
        labels = y if isinstance(y, pd.Series) else pd.Series(np.ravel(y))
        if len(labels) != table.shape[0] or labels.hasnans:
            raise ValueError(
                f"{user} needs a class for each of the {table.shape[0]} samples; y has "
                f"{labels.count()}. Drop the samples without one."
            )
        codes, classes = pd.factorize(labels, sort=True)
        if len(classes) != 2 or np.bincount(codes).min() < 2:
            raise ValueError(
                f"{user} compares two classes of at least two samples each; y has "
                f"{preview(classes)}, with {np.bincount(codes)[:5].tolist()} samples."
            )
        return cls(table, codes == 1, classes.tolist())

    def tabulate(self, difference: NDArray, **columns: NDArray) -> pd.DataFrame:
        if (np.abs(difference) > _MAX_LOG_DIFFERENCE).mean() > 0.1:
            warn(
                f"Many class means differ by over {_MAX_LOG_DIFFERENCE}, so the data "
                "look unlogged, and the fold changes are void. Take log2 first."
            )
        with np.errstate(over="ignore"):
            changes = {"difference": difference, "fold_change": np.exp2(difference)}
        table = pd.DataFrame(
            changes | columns, pd.Index(self.table.names, name="feature")
        )
        table["p_adjusted"] = adjust_p_values(table["p_value"])
        table.attrs["contrast"] = "{1} - {0}".format(*self.classes)
        return table


def cyber_t_test(
    X: Any, y: Any, *, window: int = 101, confidence: float = 10
) -> pd.DataFrame:
    """Compare two classes gene by gene, with Cyber-T's regularised t test.

    In each class, a gene's variance is pulled towards that of the genes with a
    similar mean (Baldi and Long 2001).

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        Expression on a log2 scale. Each gene uses the samples that it has.
    y : array-like of shape (n_samples,)
        Two classes. Differences are the later, in sorted order, less the earlier.
    window : int, default=101
        How many genes lend their SDs. Saidi and others used 61.
    confidence : float, default=10
        How many samples those genes are worth.

    Returns
    -------
    DataFrame
        One row a feature: ``difference``, ``fold_change``, ``statistic``, ``p_value``
        and ``p_adjusted`` (Benjamini-Hochberg). A gene that is constant, or has under
        two values in a class, gets no test.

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
    data = _TwoClasses.read(X, y, "Cyber-T")
    classes = [
        column_moments(data.table.values[rows], complete=data.table.complete)
        for rows in (~data.second, data.second)
    ]
    counts = np.round(
        [
            classes[0].observed * (~data.second).sum(),
            classes[1].observed * data.second.sum(),
        ]
    )
    difference = np.where(counts.all(axis=0), classes[1].mean - classes[0].mean, np.nan)
    varies = classes[0].std + classes[1].std > 0
    tested = np.flatnonzero(
        (counts > 1).all(axis=0)
        & (varies | (np.abs(difference) > 1e-12 * np.abs(classes[0].mean)))
    )
    counts, pooled = counts[:, tested], np.zeros(len(tested))
    for moments, count in zip(classes, counts, strict=True):
        squares, order = (
            count * moments.std[tested] ** 2,
            moments.mean[tested].argsort(),
        )
        sd = pd.Series(np.sqrt(squares / (count - 1))[order])
        background = sd.rolling(window, min_periods=1, center=True).mean().to_numpy()
        squares[order] += confidence * background**2
        pooled += (count - 1) * squares / (confidence + count - 2)
    total = counts.sum(axis=0)
    statistic, p_value = np.full((2, len(difference)), np.nan)
    error = np.sqrt(pooled / (total - 2) * (1 / counts).sum(axis=0))
    statistic[tested] = difference[tested] / np.where(error > 0, error, np.nan)
    p_value[tested] = 2 * stdtr(total + 2 * confidence - 4, -np.abs(statistic[tested]))
    return data.tabulate(difference, statistic=statistic, p_value=p_value)


def cyber_t_score(X: Any, y: Any, **options: Any) -> tuple[NDArray, NDArray]:
    """Score each feature by Cyber-T, for a selector.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        Expression on a log scale.
    y : array-like of shape (n_samples,)
        Two classes.
    **options
        Passed to :func:`cyber_t_test`.

    Returns
    -------
    statistic : ndarray of shape (n_features,)
        The absolute regularised t; zero where there is no test.
    p_value : ndarray of shape (n_features,)
        Not adjusted for the number of features.

    Examples
    --------
    >>> from sklearn_omics.feature_selection import cyber_t_score
    >>> int(cyber_t_score([[0, 1], [1, 2], [0, 8], [1, 9]], [0, 0, 1, 1])[0].argmax())
    1
    """
    return _as_scores(cyber_t_test(X, y, **options))


def sam_test(
    X: Any,
    y: Any,
    *,
    s0: float | str = "auto",
    n_permutations: int = 100,
    false_calls: str = "mean",
    random_state: Any = 0,
) -> pd.DataFrame:
    """Compare two classes gene by gene, by significance analysis of microarrays.

    The statistic is a t whose standard error has a constant added, so that genes that
    barely vary do not lead (Tusher, Tibshirani and Chu 2001). It equals samr's.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        Expression on a log2 scale. Each gene uses the samples that it has.
    y : array-like of shape (n_samples,)
        Two classes. Differences are the later, in sorted order, less the earlier.
    s0 : float, "auto" or "search", default="auto"
        The constant. The search makes the statistic's spread most nearly independent
        of the standard error. ``"auto"`` searches from 500 genes up, and else takes the
        standard errors' fifth percentile.
    n_permutations : int, default=100
        Number of shuffles of the classes.
    false_calls : {"mean", "median"}, default="mean"
        How to sum up the shuffles' false calls. The median is samr's, but it gives a
        rate of zero to the best gene in about half of the cohorts of pure noise.
    random_state : int, RandomState or Generator, default=0
        Seeds the shuffles.

    Returns
    -------
    DataFrame
        One row a feature: ``difference``, ``fold_change``, ``standard_error``,
        ``statistic``, ``q_value`` (the lowest false discovery rate at which SAM calls
        it), ``p_value`` (among all genes' shuffled statistics) and ``p_adjusted``
        (Benjamini-Hochberg). ``attrs["s0"]`` holds the constant.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_omics.feature_selection import sam_test
    >>> X, y = np.random.default_rng(0).normal(size=(20, 500)), np.arange(20) // 10
    >>> X[y == 1, 7] += 5
    >>> sam_test(X, y).query("p_adjusted < 0.05").index.tolist()
    ['x7']
    """
    check_count(n_permutations, "n_permutations")
    check_option(false_calls, "false_calls", ("mean", "median"))
    data = _TwoClasses.read(X, y, "SAM")
    contrast = _Contrast(data.table)
    (difference,), (error,) = contrast(data.second[None])
    tested = np.flatnonzero(~np.isnan(error))
    if not len(tested):
        raise ValueError("No feature varies and has values in both classes.")
    constant = _choose_s0(s0, difference[tested], error[tested])
    statistic = difference / (error + constant)

    shuffles = make_rng(random_state).permuted(
        np.tile(data.second, (n_permutations, 1)), axis=1
    )
    null = np.empty((n_permutations, len(tested)), dtype=np.float32)
    step = max(_CELLS_PER_BATCH // len(error), 1)
    for start in range(0, n_permutations, step):
        differences, errors = contrast(shuffles[start : start + step])
        null[start : start + step] = np.nan_to_num(differences / (errors + constant))[
            :, tested
        ]
    null.sort(axis=1)
    order = tested[statistic[tested].argsort()]
    q_value, p_value = np.full((2, len(error)), np.nan)
    q_value[order] = _q_values(statistic[order], null, false_calls)
    pooled = np.sort(np.abs(null), axis=None)
    n_below = pooled.searchsorted(
        (np.abs(statistic[order]) * (1 - 1e-6)).astype(np.float32)
    )
    p_value[order] = (1 + len(pooled) - n_below) / (1 + len(pooled))
    table = data.tabulate(
        difference,
        standard_error=error,
        statistic=statistic,
        q_value=q_value,
        p_value=p_value,
    )
    table.attrs["s0"] = constant
    return table


def sam_score(X: Any, y: Any, **options: Any) -> tuple[NDArray, NDArray]:
    """Score each feature by SAM, for a selector.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        Expression on a log scale.
    y : array-like of shape (n_samples,)
        Two classes.
    **options
        Passed to :func:`sam_test`.

    Returns
    -------
    statistic : ndarray of shape (n_features,)
        The absolute SAM statistic; zero where there is no test.
    p_value : ndarray of shape (n_features,)
        By permutation, and not adjusted for the number of features.

    Examples
    --------
    >>> from sklearn_omics.feature_selection import sam_score
    >>> int(sam_score([[0, 1], [1, 2], [0, 8], [1, 9]], [0, 0, 1, 1])[0].argmax())
    1
    """
    return _as_scores(sam_test(X, y, **options))


def _as_scores(table: pd.DataFrame) -> tuple[NDArray, NDArray]:
    return table["statistic"].abs().fillna(0).to_numpy(), table["p_value"].fillna(
        1
    ).to_numpy()


class _Contrast:
    """Mean differences and pooled standard errors, for many labellings at once."""

    def __init__(self, table: Table) -> None:
        moments = column_moments(table.values, complete=table.complete)
        self.centred = Standardized(
            table.values, moments.mean, 1.0 * (moments.std > 0), None, table.complete
        )
        self.counts = np.round(moments.observed * table.shape[0])
        self.squares = np.where(moments.std > 0, self.counts * moments.std**2, np.nan)
        self.observed = (
            None
            if table.complete
            else (table.values == table.values).astype(np.float32)
        )

    def __call__(self, second: NDArray) -> tuple[NDArray, NDArray]:
        sums = self.centred.transposed_dot(second.T.astype(np.float64)).T
        own = (
            second.sum(axis=1)[:1, None]
            if self.observed is None
            else second @ self.observed
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            weight = 1 / own.astype(np.float64) + 1 / (self.counts - own)
            weight = np.where(np.isfinite(weight) & (self.counts > 2), weight, np.nan)
            difference = sums * weight
            within = np.maximum(self.squares - sums * difference, 1e-15 * self.squares)
            return difference, np.sqrt(within * (weight / (self.counts - 2)))


def _choose_s0(s0: float | str, difference: NDArray, error: NDArray) -> float:
    if not isinstance(s0, str):
        check_number(s0, "s0")
        return float(s0)
    check_option(s0, "s0", ("auto", "search"))
    if s0 == "auto" and len(error) < _MIN_GENES_TO_SEARCH:
        return float(np.quantile(error, 0.05))
    order = error.argsort()
    difference, error = difference[order], error[order]
    candidates = np.quantile(error, np.linspace(0, 1, 21))
    # The lowest candidate is judged as no constant at all.
    statistics = difference / (error + np.append(0, candidates[1:])[:, None])
    edges = error.searchsorted(np.quantile(error, np.arange(1, 100) / 100), "right")
    spreads = np.array(
        [
            np.median(np.abs(part - np.median(part, axis=1, keepdims=True)), axis=1)
            for part in np.split(statistics, edges, axis=1)
            if part.size
        ]
    )
    return float(
        candidates[np.argmin(spreads.std(axis=0) / (spreads.mean(axis=0) + 1e-300))]
    )


def _q_values(statistic: NDArray, null: NDArray, false_calls: str) -> NDArray:
    """Return the lowest rate at which each gene is called; all come in sorted order."""
    n_genes, expected = len(statistic), null.mean(axis=0, dtype=np.float64)
    # A gene is called as long as one nearer the middle lies that far from expectation.
    above = np.maximum.accumulate(
        np.where(expected > 0, statistic - expected, 0).clip(0)
    )
    below = np.maximum.accumulate(
        np.where(expected < 0, expected - statistic, 0).clip(0)[::-1]
    )
    deltas = np.unique(np.concatenate([above, below, [np.inf]]))
    deltas = deltas[deltas > 0]
    n_up, n_down = (
        n_genes - above.searchsorted(deltas),
        n_genes - below.searchsorted(deltas),
    )
    padded = np.concatenate([[-np.inf], statistic, [np.inf]]).astype(np.float32)
    upper, lower = padded[n_genes + 1 - n_up], padded[n_down]
    n_false = np.array(
        [
            n_genes - row.searchsorted(upper) + row.searchsorted(lower, "right")
            for row in null
        ]
    )
    quartiles = np.quantile(null[:, :: max(n_genes // 5000, 1)], [0.25, 0.75])
    null_share = min(2 * np.ptp(statistic.searchsorted(quartiles)) / n_genes, 1) or 1
    typical = (
        np.median(n_false, axis=0) if false_calls == "median" else n_false.mean(axis=0)
    )
    rates = np.minimum(null_share * typical / np.maximum(n_up + n_down, 1), 1)
    lowest = np.append(1, np.minimum.accumulate(rates))
    return lowest[deltas.searchsorted(np.maximum(above, below[::-1]), "right")]
