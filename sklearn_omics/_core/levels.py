"""Turning a DataFrame's text and categorical columns into codes, or into numbers.

Thousands of columns may hold the same few labels, as gene states do. They are encoded
together, and share one list of levels.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.linalg import group_equal_rows

Levels = dict[int, list]

# In lower case: those of R, pandas and spreadsheets, then of GEO, TCGA, the GDC, GCT
# and cBioPortal.
MISSING_MARKERS = (
    *("", "na", "n/a", "n.a.", "nan", "<na>", "#n/a", "null", "--", "'--"),
    *("[not available]", "[not applicable]", "[not evaluated]", "[not reported]"),
    *("[unknown]", "[discrepancy]", "[pending]", "[completed]", "not reported"),
    *("[null]", "not available", "not applicable"),
)

# More distinct numbers than this are measurements, whatever their type.
_MAX_NUMBERED_LEVELS = 10
# More columns of numbers written as text are a matrix that was read as text.
_MAX_NUMBERED_COLUMNS = 100
_MAX_LABELS_TO_GROUP = 200
_INTEGER = re.compile(r"[+-]?\d+")
_MISSING = -1  # pandas' code for it, which indexes the last entry of a lookup


def level_key(level: Any) -> Any:
    """Return what identifies a level, so that 1, 1.0 and "1" are one.

    So are 0.1 and what float32 makes of it.
    """
    try:
        number = float(level)
    except (TypeError, ValueError):
        return str(level)
    if np.isnan(number):
        return str(level)
    if number.is_integer():
        return number
    single = np.float32(number)
    # A float32 prints as the shortest decimal that rounds to it.
    return float(str(single)) if float(single) == number else number


def encode_categorical(frame: pd.DataFrame) -> tuple[NDArray, Levels]:
    """Encode categorical columns by the levels that occur, in their declared order."""
    arrays = [column.array for _, column in frame.items()]
    values = np.empty(frame.shape, order="F")
    levels: Levels = {}
    by_categories = defaultdict(list)
    for position, array in enumerate(arrays):
        by_categories[tuple(array.categories.tolist())].append(position)
    for labels, positions in by_categories.items():
        codes = np.array([arrays[position].codes for position in positions])
        marks_missing = np.array([is_marker(label) for label in labels], dtype=bool)
        for group, used in _by_labels_used(codes, len(labels)):
            columns = np.array(positions)[group]
            used = used[~marks_missing[used]]
            values[:, columns] = _recoded(codes[group], used, len(labels))
            _add_levels(levels, columns, [labels[code] for code in used])
    return values, levels


def encode_text(frame: pd.DataFrame, names: NDArray) -> tuple[NDArray, Levels]:
    """Encode columns of text or of any objects; those of numbers become numbers."""
    cells = frame.to_numpy(dtype=object).T
    codes, labels = pd.factorize(cells.ravel())
    codes = codes.reshape(cells.shape)
    numbers = pd.to_numeric(labels, errors="coerce").astype(np.float64)
    is_word = np.isnan(numbers)
    marks_missing = np.zeros(len(labels), dtype=bool)
    marks_missing[is_word] = [is_marker(label) for label in labels[is_word]]
    is_word &= ~marks_missing
    numbers = np.append(numbers, np.nan)

    groups = list(_by_labels_used(codes, len(labels)))
    n_numbered = sum(len(group) for group, used in groups if not is_word[used].any())
    values = np.empty(frame.shape, order="F")
    levels: Levels = {}
    for columns, used in groups:
        n_words = int(np.count_nonzero(is_word[used]))
        may_be_classes = n_numbered <= _MAX_NUMBERED_COLUMNS
        if not n_words and not (may_be_classes and _are_class_numbers(labels[used])):
            values[:, columns] = numbers[codes[columns]].T
            continue
        used = used[~marks_missing[used]]
        if len(used) - n_words > max(_MAX_NUMBERED_LEVELS, n_words):
            column = codes[columns[0]]
            row = np.argmax(is_word[column] & (column != _MISSING))
            raise ValueError(
                f"Found the text '{labels[column[row]]}' among numbers, at sample "
                f"'{frame.index[row]}', feature '{names[columns[0]]}'. Correct it, or "
                "replace it with NaN."
            )
        order = labels[used].astype(str) if n_words else numbers[used]
        used = used[order.argsort()]
        values[:, columns] = _recoded(codes[columns], used, len(labels))
        _add_levels(levels, columns, labels[used].tolist())
    return values, levels


def is_marker(label: Any) -> bool:
    """Say whether a label is a way of writing that the value is missing."""
    return isinstance(label, str) and label.strip().lower() in MISSING_MARKERS


def _are_class_numbers(labels: NDArray) -> bool:
    """Recognise classes written "1" to "4", whose type says that they are no numbers.

    Beside a missing marker they are numbers, since the marker is why they are text.
    """
    return len(labels) <= _MAX_NUMBERED_LEVELS and all(
        isinstance(label, str) and _INTEGER.fullmatch(label) for label in labels
    )


def _by_labels_used(codes: NDArray, n_labels: int) -> Iterator[tuple[NDArray, NDArray]]:
    """Group the rows of `codes` that use the same labels, and give those labels."""
    if n_labels > _MAX_LABELS_TO_GROUP:
        for row, found in enumerate(codes):
            yield np.array([row]), np.unique(found[found != _MISSING])
        return
    used = np.zeros((len(codes), n_labels + 1), dtype=bool)
    used[np.arange(len(codes))[:, None], codes] = True
    used = used[:, :_MISSING]
    for rows in group_equal_rows(used):
        yield rows, np.flatnonzero(used[rows[0]])


def _recoded(codes: NDArray, used: NDArray, n_labels: int) -> NDArray:
    """Return each cell's place among the labels in `used`: samples x columns."""
    lookup = np.full(n_labels + 1, np.nan)
    lookup[used] = np.arange(len(used))
    return lookup[codes].T


def _add_levels(levels: Levels, columns: NDArray, labels: list) -> None:
    if labels:
        levels.update(dict.fromkeys(columns.tolist(), labels))
