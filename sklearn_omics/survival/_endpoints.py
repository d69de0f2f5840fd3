"""Recognising, by their values, features that are really another endpoint.

Archives put progression-free and disease-specific survival beside overall survival.
Their times equal the outcome's in every patient to whom nothing else happened, and
their statuses follow from those times. A model that is given one predicts the future
from the future.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc, ndtr

from sklearn_omics._core.blocks import MAX_PREFIXES, prefix_blocks, split_name
from sklearn_omics._core.classes import is_unknown
from sklearn_omics._core.linalg import as_slice, chunks, column_moments, reciprocal
from sklearn_omics._core.names import column_names
from sklearn_omics._core.outcome import Outcome
from sklearn_omics.survival._monotone import rises_or_falls_with, shadows

# The ratios between days, weeks, months and years.
_UNITS = np.array([1, 7, 12, 30.4, 365.25])
_UNIT_TOLERANCE = 0.02  # months have 30 or 30.44 days, and are often rounded
_MIN_SHARE_EQUAL = 0.15
_BEYOND_CHANCE = 1e-6
_MIN_AGREEMENT = 0.7  # the phi coefficient of two statuses
# The chance that some column of a table of noise passes one test of its order.
_FALSE_ALARMS = 1e-4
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
    names, values, texts = features

    level = _FALSE_ALARMS / max(X.shape[1], 1)
    is_time = shadows(values, y.time, level)
    for time in (y.time, *other_times.values()):
        is_time |= rises_or_falls_with(values, time, level)
    times = _times_like(features, y.time)
    is_time |= pd.Index(names).isin(times)
    other_times |= times
    stems = {_stem(name) for name in names[is_time]}
    # A time that stayed in the clinical table names its status too.
    stems |= {_stem(name) for name in other_times} - {""}

    is_endpoint = is_time.copy()
    for row, status in _statuses(values):
        is_endpoint[row] |= (
            _stem(names[row]) in stems
            or _follows_status(names[row], status, y.event)
            or any(_follows_time(status, time, y.time) for time in other_times.values())
        )
    found = names[is_endpoint].tolist()
    late = [name for name, text in texts.items() if _is_known_only_after(text, y.event)]
    return list(dict.fromkeys([*found, *late]))


def _is_known_only_after(column: pd.Series, event: NDArray) -> bool:
    """Say whether a column of text is filled in with the event, as its cause is."""
    codes, labels = pd.factorize(column)
    return _agree_closely(~is_unknown(codes, labels), event)


class _Candidates(NamedTuple):
    """The columns worth testing, as rows of numbers, and those that hold text."""

    names: NDArray
    values: NDArray
    texts: dict[str, pd.Series]


def _candidates(table: pd.DataFrame, targets: NDArray) -> _Candidates:
    """Take every column of a narrow block and, of the others, those like a target."""
    names = column_names(table.columns)
    in_narrow_block = np.zeros(len(names), dtype=bool)
    blocks = prefix_blocks(names)
    if len(blocks) <= MAX_PREFIXES:
        for columns in blocks.values():
            in_narrow_block[columns] = len(columns) <= _MAX_CANDIDATES

    positions = [np.empty(0, dtype=np.intp)]
    rows = [np.empty((0, len(table)))]
    codes, dtypes = pd.factorize(table.dtypes.to_numpy())
    is_numeric = np.array([dtype.kind in "fiub" for dtype in dtypes], dtype=bool)
    # One type at a time, so that no block is converted to the type of another.
    for code in np.flatnonzero(is_numeric):
        columns = np.flatnonzero(codes == code)
        is_plain = isinstance(dtypes[code], np.dtype)
        values = table.iloc[:, as_slice(columns)].to_numpy(None if is_plain else float)
        chosen = in_narrow_block[columns]
        chosen[_most_related(values, targets)] = True
        positions.append(columns[chosen])
        rows.append(values.T[chosen])
    text_columns = np.flatnonzero(~is_numeric[codes])[-_MAX_CANDIDATES:]
    texts = [table.iloc[:, column] for column in text_columns]

    taken = np.concatenate([*positions, text_columns])
    numbers = np.vstack([*rows, *map(_text_as_numbers, texts)])
    numbers[np.isnan(numbers)] = np.nan  # Arithmetic on R's NA would warn.
    by_name = dict(zip(names[text_columns], texts, strict=True))
    return _Candidates(names[np.sort(taken)], numbers[taken.argsort()], by_name)


def _most_related(values: NDArray, targets: NDArray) -> NDArray[np.intp] | slice:
    if values.shape[1] <= _MAX_CANDIDATES:
        return slice(None)
    centered = targets - targets.mean(axis=0)
    correlations = np.empty((values.shape[1], targets.shape[1]))
    for run in chunks(*values.shape[::-1]):
        piece = values[:, run].astype(np.float64)
        if not np.isfinite(np.einsum("ij->", piece)):
            piece[~np.isfinite(piece)] = np.nan  # the log of a time of zero, or R's NA
            piece -= column_moments(piece).mean
            np.copyto(piece, 0, where=np.isnan(piece))
        piece -= piece.mean(axis=0)
        lengths = np.sqrt(np.einsum("ij,ij->j", piece, piece))
        correlations[run] = piece.T @ centered * reciprocal(lengths)[:, None]
    n_each = _MAX_CANDIDATES // targets.shape[1]
    return np.argpartition(-np.abs(correlations), n_each, axis=0)[:n_each].ravel()


def _text_as_numbers(column: pd.Series) -> NDArray:
    """Read times that are written as text, and give codes to any other text."""
    text = column.astype(object)
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(np.float64)
    if not np.isnan(numbers).all():
        return numbers
    # The classes that pandas.cut makes of a time keep its order.
    is_ordered = getattr(column.dtype, "ordered", False)
    codes = column.cat.codes.to_numpy() if is_ordered else pd.factorize(text)[0]
    if is_ordered or codes.max() == 1:
        return np.where(codes >= 0, codes, np.nan)
    return numbers


def _times_like(columns: _Candidates, time: NDArray) -> dict[str, NDArray]:
    """Return, in the unit of `time`, the columns that equal it too often for chance."""
    factors = np.unique([*_UNITS, *(1 / _UNITS)])
    is_known = np.isfinite(columns.values) & (time > 0)
    ratios = columns.values / np.where(time > 0, time, np.nan)
    n_equal = np.array([_are_near_one(unit * ratios).sum(axis=1) for unit in factors])
    are_often_equal = n_equal.max(axis=0) >= _MIN_SHARE_EQUAL * is_known.sum(axis=1)
    found = {}
    for row in np.flatnonzero(are_often_equal):
        converted = factors[n_equal[:, row].argmax()] * columns.values[row]
        known = converted[is_known[row]]
        follow_up = time[is_known[row]]
        if len(np.unique(known)) < 3:
            continue
        # Coarse times meet by chance: count how often across different patients.
        chance = _are_near_one(known[:200, None] / follow_up[:200]).mean()
        count = n_equal[:, row].max()
        p_value = bdtrc(count - 1, len(follow_up), chance)
        beyond_chance = count > 3 * chance * len(follow_up)
        is_copy = np.array_equal(known, follow_up)
        if is_copy or (beyond_chance and p_value < _BEYOND_CHANCE):
            found[columns.names[row]] = converted
    return found


def _are_near_one(ratios: NDArray) -> NDArray[np.bool_]:
    return (ratios >= 1 - _UNIT_TOLERANCE) & (ratios <= 1 + _UNIT_TOLERANCE)


def _statuses(values: NDArray) -> Iterator[tuple[int, NDArray]]:
    """Yield the number of each row of two values, and the row as 0, 1 and NaN."""
    is_low = values == np.fmin.reduce(values, axis=1, keepdims=True)
    is_high = values == np.fmax.reduce(values, axis=1, keepdims=True)
    missing = np.isnan(values)
    has_two_values = ((is_low != is_high) | missing).all(axis=1) & ~missing.all(axis=1)
    for row in np.flatnonzero(has_two_values).tolist():
        yield row, np.where(missing[row], np.nan, is_high[row])


def _follows_status(name: str, status: NDArray, event: NDArray) -> bool:
    """Say whether a status agrees with the outcome's more than a marker would."""
    known = ~np.isnan(status)
    if _NAME_OF_ENDPOINT.search(split_name(name)[1]):
        return _p_value(status[known], event[known]) < 0.01
    return _agree_closely(status[known], event[known])


def _follows_time(status: NDArray, other_time: NDArray, time: NDArray) -> bool:
    """Say whether a status marks just the patients whose other endpoint came first."""
    known = ~np.isnan(status) & ~np.isnan(other_time)
    came_first = _came_first(other_time, time)[known]
    if not came_first.any():
        return False
    share_marked = status[known][came_first].mean()
    if max(share_marked, 1 - share_marked) < 0.9:
        return False
    return _p_value(status[known], came_first) < _BEYOND_CHANCE


def _came_first(other_time: NDArray, time: NDArray) -> NDArray[np.bool_]:
    return other_time < (1 - _UNIT_TOLERANCE) * time


def _agree_closely(first: NDArray, second: NDArray) -> bool:
    if _phi(_cross_table(first, second)) < _MIN_AGREEMENT:
        return False
    return _p_value(first, second) < _BEYOND_CHANCE


def _p_value(first: NDArray, second: NDArray) -> float:
    """Test two binary columns, of which only small p-values matter."""
    counts = _cross_table(first, second)
    if 2 * ndtr(-_phi(counts) * np.sqrt(len(first))) > 0.05:
        return 1.0
    from scipy.stats import fisher_exact

    # The exact test is slow, but the normal one would take a rare mutation for a match.
    return fisher_exact(counts).pvalue


def _cross_table(first: NDArray, second: NDArray) -> NDArray:
    return np.bincount(2 * first.astype(int) + second, minlength=4).reshape(2, 2)


def _phi(counts: NDArray) -> float:
    """Return the size of the correlation of two binary columns; zero for a constant."""
    (a, b), (c, d) = counts.tolist()
    return abs(a * d - b * c) / max((a + b) * (c + d) * (a + c) * (b + d), 1) ** 0.5


def _stem(name: str) -> str:
    """Return what the two columns of an endpoint, ``DSS`` and ``DSS.time``, share."""
    suffix = r"[\W_]*(time|days|months|years|event|status)$"
    return re.sub(suffix, "", split_name(name)[1], flags=re.IGNORECASE)
