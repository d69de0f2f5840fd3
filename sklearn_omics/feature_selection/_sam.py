"""Significance analysis of microarrays: d = difference / (standard error + s0)."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.linalg import Standardized, as_slice, chunks, column_moments
from sklearn_omics._core.messages import check_count, check_number, check_option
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
    with_slack,
)

_MIN_GENES_TO_SEARCH = 500


@saved_under("sklearn_omics.feature_selection")
def sam_test(
    X: Any,
    y: Any,
    *,
    s0: float | str = "auto",
    n_permutations: int = 100,
    false_calls: str = "mean",
    random_state: Any = 0,
) -> pd.DataFrame:
    """Compare classes gene by gene, by significance analysis of microarrays.

    The statistic is a t whose standard error has a constant added, so that genes that
    barely vary do not lead (Tusher, Tibshirani and Chu 2001). It equals samr's. The
    q-values do not: samr's are too small when few genes differ. As there, raised and
    lowered genes have separate cuts. But a direction is opened only at the rate at
    which ``p_adjusted`` finds a gene in it, and only the genes that it finds at 5%
    count as changed. The statistics of different blocks are brought to one spread
    before their shuffles are pooled.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        Expression on a log2 scale. Each gene uses the samples that it has, and a
        patient's samples in one class are averaged.
    y : array-like of shape (n_samples,)
        The classes, matched to `X` by id. Of two, the later in sorted order is set
        against the earlier. Of three or more, each is set against the rest.
    s0 : float, "auto" or "search", default="auto"
        The constant. The search makes the statistic's spread most nearly independent
        of the standard error. ``"auto"`` searches from 500 genes up, and else takes the
        standard errors' fifth percentile.
    n_permutations : int, default=100
        Number of shuffles of the classes. Those of a patient with samples on both
        sides are shuffled within that patient.
    false_calls : {"mean", "median"}, default="mean"
        How ``q_value`` sums up the shuffles' false calls. The median is samr's choice.
        It gives lower rates than the mean, which is what a false discovery rate needs.
    random_state : int, RandomState or Generator, default=0
        Seeds the shuffles.

    Returns
    -------
    DataFrame
        One row a feature, or a class and a feature with three classes or more:
        ``difference``, ``fold_change``, ``standard_error``, ``statistic``, ``q_value``
        (the lowest false discovery rate at which it is called), ``p_value`` (among all
        genes' shuffled statistics), ``s0``, ``p_adjusted`` (Benjamini-Hochberg) and the
        ``contrast``. Both rates are over all rows. For two classes, ``attrs["s0"]``
        holds the constant too.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_omics.feature_selection import sam_test
    >>> X, y = np.random.default_rng(0).normal(size=(20, 500)), np.arange(20) // 10
    >>> X[y == 1, 7] += 5
    >>> sam_test(X, y).query("p_adjusted < 0.05").index.tolist()
    ['x7']
    """
    if isinstance(s0, str):
        check_option(s0, "s0", ("auto", "search"))
    else:
        check_number(s0, "s0")
    check_count(n_permutations, "n_permutations")
    check_option(false_calls, "false_calls", ("mean", "median"))
    test = partial(
        _test,
        s0=s0,
        n_permutations=n_permutations,
        false_calls=false_calls,
        rng=make_rng(random_state),
    )
    result = compare_classes(X, y, test, "SAM")
    if result["p_value"].isna().all():
        raise ValueError("No feature varies and has values in two classes.")
    q_values = _q_values(
        result["statistic"].to_numpy(),
        result.pop("false_share").to_numpy(),
        result["p_adjusted"].to_numpy(),
    )
    result.insert(4, "q_value", q_values)
    if result.index.nlevels == 1:
        result.attrs["s0"] = float(result["s0"].iloc[0])
    return result


@saved_under("sklearn_omics.feature_selection")
def sam_score(X: Any, y: Any, **options: Any) -> tuple[NDArray, NDArray]:
    """Score each feature by SAM, for a selector.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        Expression on a log scale.
    y : array-like of shape (n_samples,)
        The classes. With three or more, a feature is scored by its best one.
    **options
        Passed to :func:`sam_test`.

    Returns
    -------
    statistic : ndarray of shape (n_features,)
        The absolute SAM statistic; zero where there is no test.
    p_value : ndarray of shape (n_features,)
        By permutation. Adjusted for the number of classes, but not of features.

    Examples
    --------
    >>> from sklearn_omics.feature_selection import sam_score
    >>> int(sam_score([[0, 1], [1, 2], [0, 8], [1, 9]], [0, 0, 1, 1])[0].argmax())
    1
    """
    return as_scores(sam_test(X, y, **options))


def _test(
    contrast: Contrast,
    s0: float | str,
    n_permutations: int,
    false_calls: str,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """Return one contrast's columns, and the share of genes that a shuffle calls."""
    pooled_t = _PooledT(contrast.table)
    n_samples, n_features = contrast.table.shape
    difference, error = np.empty((2, n_features))
    for run in chunks(n_features, n_samples):
        genes = np.arange(run.start, run.stop)
        difference[run], error[run] = pooled_t(contrast.member[None], genes)
    tested = np.flatnonzero(~np.isnan(error))
    constant = _choose_s0(s0, difference[tested], error[tested])
    statistic = difference / (error + constant)

    shuffles = contrast.shuffles(n_permutations, rng)
    null = np.empty((len(shuffles), len(tested)), dtype=np.float32)
    for run in chunks(len(tested), 2 * max(shuffles.shape), 128):
        differences, errors = pooled_t(shuffles, tested[run])
        null[:, run] = differences / (errors + constant)
    np.copyto(null, 0, where=np.isnan(null))

    observed = statistic[tested]
    _equalise_blocks(observed, null, contrast.table.names[tested])
    order = observed.argsort()  # Searches are quicker in order.
    observed = observed[order]
    tested = tested[order]

    pooled = np.sort(null, axis=None)
    n_same_side = _count_beyond(pooled, observed)
    n_either_side = n_same_side + _count_beyond(pooled, -observed)
    p_value = np.full(len(error), np.nan)
    n_either_side[observed == 0] = len(pooled)
    p_value[tested] = np.minimum((1 + n_either_side) / (1 + len(pooled)), 1)
    false_share = np.full(len(error), np.nan)
    false_share[tested] = (1 + n_same_side) / (1 + len(pooled))
    if false_calls == "median" and null.size:
        n_false = [_count_beyond(np.sort(row), observed) for row in null]
        false_share[tested] = np.median(n_false, axis=0) / len(tested)
    return {
        "difference": difference,
        "standard_error": error,
        "statistic": statistic,
        "p_value": p_value,
        "false_share": false_share,
        "s0": constant,
    }


def _equalise_blocks(observed: NDArray, null: NDArray, names: NDArray) -> None:
    """Divide each block's statistics by their spread over the shuffles, in place.

    The constant shrinks the statistics of a block in small units, such as methylation.
    Pooled with those, every gene would look changed.
    """
    blocks = kinds_of_measurement(names)
    if len(blocks) == 1 or not len(null):
        return
    for columns in map(as_slice, blocks):
        spread = np.sqrt(np.square(null[:, columns]).mean()) or 1
        observed[columns] /= spread
        null[:, columns] /= spread


def _count_beyond(sorted_null: NDArray, statistics: NDArray) -> NDArray:
    """Count the null values that lie at least as far out as each, on its side."""
    n_above = count_reaching(sorted_null, statistics)
    n_below = sorted_null.searchsorted(with_slack(statistics), "right")
    return np.where(statistics > 0, n_above, n_below)


def _q_values(statistic: NDArray, false_share: NDArray, p_adjusted: NDArray) -> NDArray:
    """Return the lowest false discovery rate of a cut that calls each gene."""
    # The two stages of Benjamini, Krieger and Yekutieli (2006).
    n_unchanged = max(np.count_nonzero(p_adjusted > FIRST_STAGE_RATE), 1)
    q_values = np.full(len(statistic), np.nan)
    for side in (statistic > 0, statistic <= 0):
        if side.any():
            rates = adjust_p_values(false_share[side]) * n_unchanged / side.sum()
            # Without this floor, noise would have two chances of a discovery.
            q_values[side] = rates.clip(p_adjusted[side].min(), 1)
    return q_values


class _PooledT:
    """Mean differences and pooled standard errors, for many splits at once."""

    def __init__(self, table: Table) -> None:
        moments = column_moments(table.values, complete=table.complete)
        varies = moments.std > 0
        self.centred = Standardized(
            table.values, moments.mean, varies.astype(float), None, table.complete
        )
        self.counts = np.round(moments.observed * table.shape[0])
        self.squares = np.where(varies, self.counts * moments.std**2, np.nan)

    def __call__(self, members: NDArray, genes: NDArray) -> tuple[NDArray, NDArray]:
        centred = self.centred.take(genes)
        counts = self.counts[genes]
        squares = self.squares[genes]
        members = members.astype(np.float64)
        sums = members @ centred.dense()
        if (counts == members.shape[1]).all():  # Every shuffle has as many members.
            n_members = members[:1].sum()
        else:
            n_members = members @ ~np.isnan(centred.values)
        with np.errstate(divide="ignore", invalid="ignore"):
            weight = 1 / n_members + 1 / (counts - n_members)
            weight = np.where(np.isfinite(weight) & (counts > 2), weight, np.nan)
            # Centred values sum to zero, so one side's sum gives the difference.
            difference = sums * weight
            within = np.maximum(squares - sums * difference, 1e-15 * squares)
            return difference, np.sqrt(within * (weight / (counts - 2)))


def _choose_s0(s0: float | str, difference: NDArray, error: NDArray) -> float:
    """Return the constant: the user's, a low standard error, or the best of a search.

    The search minimises the coefficient of variation, over 100 bins of the standard
    error, of the statistic's median absolute deviation.
    """
    if not isinstance(s0, str):
        return float(s0)
    if not len(error):
        return np.nan
    if s0 == "auto" and len(error) < _MIN_GENES_TO_SEARCH:
        return float(np.quantile(error, 0.05))
    order = error.argsort()
    error = error[order]
    candidates = np.quantile(error, np.linspace(0, 1, 21))
    # The lowest candidate is judged as no constant at all.
    statistics = difference[order] / (error + np.append(0, candidates[1:])[:, None])
    edges = error.searchsorted(np.quantile(error, np.arange(1, 100) / 100), "right")
    spreads = [
        np.median(np.abs(binned - np.median(binned, axis=1, keepdims=True)), axis=1)
        for binned in np.split(statistics, edges, axis=1)
        if binned.size
    ]
    variation = np.std(spreads, axis=0) / (np.mean(spreads, axis=0) + 1e-300)
    return float(candidates[variation.argmin()])
