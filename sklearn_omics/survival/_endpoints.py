"""Recognising, by their values, features that are really another endpoint.

Archives put progression-free and disease-specific survival beside overall survival.
Their times equal the outcome's in every patient to whom nothing else happened, and
their statuses follow from those times. A model that is given one predicts the future
from the future.
"""

from __future__ import annotations

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc, ndtr

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.levels import MISSING_MARKERS
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.names import column_names
from sklearn_omics._core.outcome import Outcome

# The ratios between days, weeks, months and years.
_UNITS = np.array([1, 7, 12, 30.4, 365.25])
_UNIT_TOLERANCE = 0.02  # months have 30 or 30.44 days, and are often rounded
_MIN_SHARE_EQUAL = 0.15
_BEYOND_CHANCE = 1e-6
_MIN_AGREEMENT = 0.7  # the phi coefficient of two statuses
_MAX_CANDIDATES = 500
_NAME_OF_ENDPOINT = re.compile(
    r"(^|[\W_])(os|dss|pfi|pfs|dfi|dfs|rfs|dmfs|efs)($|[\W_])"
    r"|relapse|recurr|progress|death|dead|died|vital",
    re.IGNORECASE,
)


def find_endpoints(X: pd.DataFrame, clinical: pd.DataFrame, y: Outcome) -> list[str]:
    """Name the columns of `X` that hold an endpoint's time or status.

    The rows of both tables are those of `y`.
    """
    targets = np.column_stack(y)
    other_times = _times_like(_candidates(clinical, targets), y.time)
    came_first = [_came_first(time, y.time) for time in other_times.values()]
    features = _candidates(X, np.column_stack([targets, *came_first]))
    times = _times_like(features, y.time)
    other_times |= times
    stems = {_stem(name) for name in times}
    # A time that stayed in the clinical table names its status too.
    stems |= {_stem(name) for name in other_times} - {""}
    found = []
    for name, values in features.items():
        status = _as_status(values)
        if name in times or (
            status is not None
            and (
                _stem(name) in stems
                or _follows_status(name, status, y.event)
                or any(
                    _follows_time(status, time, y.time) for time in other_times.values()
                )
            )
        ):
            found.append(name)
    return found + [name for name in _known_only_after(X, y.event) if name not in found]


def _known_only_after(X: pd.DataFrame, event: NDArray) -> list[str]:
    """Name the text columns that are filled in with the event, as its cause is."""
    names = column_names(X.columns)
    is_text = [dtype.kind not in "fiub" for dtype in X.dtypes]
    found = []
    for position in np.flatnonzero(is_text)[-_MAX_CANDIDATES:]:
        column = X.iloc[:, position].astype(object)
        is_marker = column.astype(str).str.strip().str.lower().isin(MISSING_MARKERS)
        is_given = (column.notna() & ~is_marker).to_numpy(np.float64)
        agreement, p_value = _association(is_given, event)
        if agreement >= _MIN_AGREEMENT and p_value < _BEYOND_CHANCE:
            found.append(names[position])
    return found


def _candidates(table: pd.DataFrame, targets: NDArray) -> dict[str, NDArray]:
    """Return as numbers the columns worth testing: of many, those like a target."""
    names = column_names(table.columns)
    is_numeric = np.array([dtype.kind in "fiub" for dtype in table.dtypes], dtype=bool)
    numeric = np.flatnonzero(is_numeric)
    numbers = table if is_numeric.all() else table.iloc[:, numeric]
    values = numbers.to_numpy()
    if values.dtype.kind != "f":
        values = numbers.astype(np.float64).to_numpy()
    columns = {
        names[numeric[position]]: values[:, position].astype(np.float64)
        for position in _most_related(values, targets)
    }
    for position in np.flatnonzero(~is_numeric)[-_MAX_CANDIDATES:]:
        columns[names[position]] = _text_as_numbers(table.iloc[:, position])
    return columns


def _most_related(values: NDArray, targets: NDArray) -> NDArray[np.intp]:
    if values.shape[1] <= _MAX_CANDIDATES or np.isinf(values).any():
        return np.arange(values.shape[1])[-_MAX_CANDIDATES:]
    moments = column_moments(values)
    scale = reciprocal(moments.std * np.sqrt(moments.observed))
    products = Standardized(values, moments.mean, scale).transposed_dot(targets)
    n_each = _MAX_CANDIDATES // targets.shape[1] + 1
    return np.unique(np.argsort(-np.abs(products), axis=0)[:n_each])


def _text_as_numbers(column: pd.Series) -> NDArray:
    """Read times that are written as text, and give codes to any other text."""
    text = column.astype(object)
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(np.float64)
    if not np.isnan(numbers).all():
        return numbers
    codes = pd.factorize(text)[0]
    return np.where(codes >= 0, codes, np.nan) if codes.max() == 1 else numbers


def _times_like(columns: dict[str, NDArray], time: NDArray) -> dict[str, NDArray]:
    """Return, in the unit of `time`, the columns that equal it too often for chance."""
    found = {}
    factors = np.unique([*_UNITS, *(1 / _UNITS)])
    for name, values in columns.items():
        known = np.isfinite(values) & (time > 0)
        if len(np.unique(values[known])) < 3:
            continue
        converted = factors[:, None] * values[known]
        follow_up = time[known]
        n_equal = _are_close(converted, follow_up).sum(axis=1)
        best = n_equal.argmax()
        if n_equal[best] < _MIN_SHARE_EQUAL * len(follow_up):
            continue
        # Coarse times meet by chance: count how often across different patients.
        chance = _are_close(converted[best, :200, None], follow_up[:200]).mean()
        p_value = bdtrc(n_equal[best] - 1, len(follow_up), chance)
        beyond_chance = n_equal[best] > 3 * chance * len(follow_up)
        is_copy = np.array_equal(converted[best], follow_up)
        if is_copy or (beyond_chance and p_value < _BEYOND_CHANCE):
            found[name] = factors[best] * values
    return found


def _are_close(first: NDArray, second: NDArray) -> NDArray[np.bool_]:
    return np.abs(first - second) <= _UNIT_TOLERANCE * second


def _as_status(values: NDArray) -> NDArray | None:
    """Return a column of two values as 0 and 1, with its gaps."""
    levels = np.unique(values[~np.isnan(values)])
    if len(levels) != 2:
        return None
    return np.where(np.isnan(values), np.nan, values == levels[1])


def _follows_status(name: str, status: NDArray, event: NDArray) -> bool:
    """Say whether a status agrees with the outcome's more than a marker would."""
    known = ~np.isnan(status)
    agreement, p_value = _association(status[known], event[known])
    if _NAME_OF_ENDPOINT.search(_bare(name)):
        return p_value < 0.01
    return agreement >= _MIN_AGREEMENT and p_value < _BEYOND_CHANCE


def _follows_time(status: NDArray, other_time: NDArray, time: NDArray) -> bool:
    """Say whether a status marks just the patients whose other endpoint came first."""
    known = ~np.isnan(status) & ~np.isnan(other_time)
    came_first = _came_first(other_time, time)[known]
    if not came_first.any():
        return False
    share_marked = status[known][came_first].mean()
    _, p_value = _association(status[known], came_first)
    return max(share_marked, 1 - share_marked) >= 0.9 and p_value < _BEYOND_CHANCE


def _came_first(other_time: NDArray, time: NDArray) -> NDArray[np.bool_]:
    return other_time < (1 - _UNIT_TOLERANCE) * time


def _association(first: NDArray, second: NDArray) -> tuple[float, float]:
    """Return the size of the phi coefficient of two binary columns, and its p-value."""
    if len(first) == 0 or np.ptp(first) == 0 or second.all() or not second.any():
        return 0.0, 1.0
    from scipy.stats import fisher_exact

    phi = abs(np.corrcoef(first, second)[0, 1])
    if 2 * ndtr(-phi * np.sqrt(len(first))) > 0.05:
        return phi, 1.0
    # The exact test is slow, but the normal one would take a rare mutation for a match.
    counts = np.bincount(2 * first.astype(int) + second, minlength=4)
    return phi, fisher_exact(counts.reshape(2, 2)).pvalue


def _bare(name: str) -> str:
    return bare_names(np.array([name], dtype=object))[0]


def _stem(name: str) -> str:
    """Return what the two columns of an endpoint, ``DSS`` and ``DSS.time``, share."""
    suffix = r"[\W_]*(time|days|months|years|event|status)$"
    return re.sub(suffix, "", _bare(name), flags=re.IGNORECASE)
