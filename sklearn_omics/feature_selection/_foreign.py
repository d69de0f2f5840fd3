"""Calling a score function that knows nothing of gaps, patients or rare mutations.

scikit-learn's tests take a class's mean for normal. It is not where the class is small
and the feature skewed: two carriers of a mutation that fall into a class of a tenth get
p = 0.00002, although that happens once in a hundred. Such a feature is tested again,
with the tails of its own values. If K is their cumulant generating function, then

    G = 2 sum over the classes of  size * max over t of (t * mean - K(t))

is chi-squared, after Williams's correction for small samples. For a mutation this is
the G test of its table of counts.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from sklearn_omics._core.linalg import as_slice, chunks, column_moments
from sklearn_omics._core.patients import (
    first_rows,
    has_repeats,
    mean_by_patient,
    patient_codes,
)
from sklearn_omics._core.table import Table

_NEAR_SIGNIFICANCE = 0.1
# A feature is taken for normal up to this skewness, or this kurtosis.
_MAX_SKEWNESS = 1.0
_MAX_KURTOSIS = 6.0
# Under this skewness of the test itself, its p-values are close even in the far tail.
_MAX_TEST_SKEWNESS = 0.05
# A G test this small passes any correction for the number of features.
_BEYOND_DOUBT = 1e-8
_FEATURES_PER_CALL = 2048
_MAX_ITER = 60
_TOLERANCE = 1e-4


def foreign_scores(
    function: Callable, table: Table, varies: NDArray, y: Any
) -> NDArray | tuple[NDArray, NDArray, NDArray]:
    """Return the scores, with NaN for constant features.

    Where there are p-values, also return those to report and those to rank by.
    """
    from sklearn.feature_selection import chi2, f_classif, f_regression

    values, y = _average_repeats(table, y)
    varying = np.flatnonzero(varies)
    # These test each feature alone, so they need no copy of the whole table.
    tests_means = function in (f_classif, f_regression, chi2)
    step = _FEATURES_PER_CALL if tests_means else len(varying)
    scores, p_values, ranking = np.full((3, len(varies)), np.nan)
    for start in range(0, len(varying), step):
        features = varying[start : start + step]
        filled = _filled(values[:, as_slice(features)], table.complete)
        result = function(filled, y)
        has_p_values = isinstance(result, tuple)
        scores[features], p_values[features] = (
            result if has_p_values else (result, None)
        )
        ranking[features] = p_values[features]
        if tests_means:
            classes = np.unique(np.ravel(y), return_inverse=True)[1]
            if function is not f_regression or classes.max() == 1:
                p_values[features] = _allow_for_skew(result[1], filled, classes)
                # A strong marker of a small class is skewed too, and keeps its rank.
                raised = np.flatnonzero(p_values[features] > ranking[features])
                calls = features[raised[_are_mostly_one_value(filled[:, raised])]]
                ranking[calls] = p_values[calls]
    return (scores, p_values, ranking) if has_p_values else scores


def _average_repeats(table: Table, y: Any) -> tuple[NDArray, Any]:
    """Average the samples that share both their patient and their outcome."""
    patient = patient_codes(table)
    if y is None or not has_repeats(patient):
        return table.values, y
    outcomes = pd.DataFrame(np.asarray(y))
    keys = [patient, *(column for _, column in outcomes.items())]
    unit = outcomes.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    rows = first_rows(unit)
    kept = (
        y.iloc[rows] if isinstance(y, pd.Series | pd.DataFrame) else np.asarray(y)[rows]
    )
    return mean_by_patient(table.values, unit), kept


def _filled(values: NDArray, complete: bool) -> NDArray:
    """Copy features in double precision, with their means in place of gaps."""
    filled = values.astype(np.float64)
    if not complete:
        np.copyto(filled, column_moments(filled).mean, where=np.isnan(filled))
    return filled


def _are_mostly_one_value(values: NDArray) -> NDArray[np.bool_]:
    """Mark the columns such as mutations and copy-number calls."""
    return (values == np.median(values, axis=0)).mean(axis=0) > 0.5


def _allow_for_skew(p_values: NDArray, values: NDArray, classes: NDArray) -> NDArray:
    """Raise the p-values of the skewed features to those of the G test."""
    n_samples = len(classes)
    sizes = np.bincount(classes)
    share = sizes.min() / n_samples
    class_skewness = (1 - 2 * share) / np.sqrt(share * (1 - share) * n_samples)
    p_values = np.array(p_values, dtype=np.float64)
    near = np.flatnonzero(p_values < _NEAR_SIGNIFICANCE)
    for run in chunks(len(near), n_samples):
        features = values[:, near[run]].T
        features -= features.mean(axis=1, keepdims=True)
        features /= features.std(axis=1, keepdims=True)
        squares = np.square(features)
        skewness = np.abs(np.vecdot(squares, features)) / n_samples
        kurtosis = np.vecdot(squares, squares) / n_samples
        # Rare gains and rare losses together are symmetric, and no more normal for it.
        lopsidedness = np.maximum(skewness, np.sqrt(np.maximum(kurtosis - 3, 0)))
        is_doubtful = (skewness > _MAX_SKEWNESS) | (kurtosis > _MAX_KURTOSIS)
        is_doubtful &= lopsidedness * class_skewness > _MAX_TEST_SKEWNESS
        doubtful = near[run][is_doubtful]
        found = _g_test(features[is_doubtful], kurtosis[is_doubtful], classes)
        # A strong marker is skewed by its own classes, and keeps its own p-value.
        found[found < _BEYOND_DOUBT] = 0
        p_values[doubtful] = np.maximum(p_values[doubtful], found)
    return p_values


def _g_test(features: NDArray, kurtosis: NDArray, classes: NDArray) -> NDArray:
    """Return the p-value of each standardised row."""
    sizes = np.bincount(classes)
    statistic = np.zeros(len(features))
    for code, size in enumerate(sizes):
        means = features[:, classes == code].mean(axis=1, keepdims=True)
        statistic += 2 * size * _rates(features - means)
    degrees = len(sizes) - 1
    rarity = np.sum(len(classes) / sizes) - 1
    correction = 1 + (kurtosis + 2) * rarity / (6 * len(classes) * degrees)
    return chdtrc(degrees, statistic / correction)


def _rates(deviations: NDArray) -> NDArray:
    """Return the greatest ``-log(mean(exp(t * row)))`` of each row over t."""
    tilt = np.zeros(len(deviations))
    rates = np.zeros(len(deviations))
    active = np.arange(len(deviations))
    for _ in range(_MAX_ITER):  # Newton's method
        rows = deviations[active]
        weights = np.exp(tilt[active, None] * rows)
        total = weights.sum(axis=1)
        weights *= rows
        slope = weights.sum(axis=1)
        # The sum itself is convex, and its curvature never vanishes before its slope.
        step = -slope / np.vecdot(weights, rows)
        gain = -slope * step / total
        rates[active] = gain / 2 - np.log(total / rows.shape[1])
        # No weight grows by more than a factor of e^2 in a step, so none overshoots.
        growth = (step[:, None] * rows).max(axis=1)
        tilt[active] += step * 2 / np.maximum(growth, 2)
        active = active[gain > _TOLERANCE]
        if not len(active):
            break
    return rates
