"""Fields of text as the typed columns of a table."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.messages import warn
from sklearn_omics.io._headings import ID_COLUMN
from sklearn_omics.io._source import UNIT
from sklearn_omics.io._values import NumberReader, integers_if_whole

_PADDED_NUMBER = re.compile(r"0\d+")
# A number with either decimal mark, and any separator of thousands.
_GROUPED = re.compile(r"[-+]?\d*([.,\s]\d{3})*([.,]\d+)?([eE][-+]?\d+)?")
_BOUND = re.compile(r"^([<>]=?|[\u2264\u2265])\s*")
_AGE = re.compile(r"(?<![a-z])age(?![a-z])", re.IGNORECASE)
# A column with no more texts than this for each number is meant to be numeric.
_FEW = 0.2
# With no more distinct numbers than this, ">3" is a class beside "0", "1" and "2".
_MAX_CLASSES = 10


class Field(NamedTuple):
    """The cells of one column, and the line of each."""

    lines: list[int]
    cells: list[str]

    def take(self, rows: list[int]) -> Field:
        """Return some of the rows."""
        return Field(
            [self.lines[row] for row in rows], [self.cells[row] for row in rows]
        )


def typed_columns(
    fields: Mapping[str, Field], ids: list[str], numbers: NumberReader
) -> pd.DataFrame:
    """Make a table of numbers and text, with the missing values marked."""
    distinct = dict.fromkeys(cell for field in fields.values() for cell in field.cells)
    numbers.settle_decimal(UNIT.join(filter(_GROUPED.fullmatch, distinct)))
    columns = {name: _typed(name, field, numbers) for name, field in fields.items()}
    return pd.DataFrame(columns, pd.Index(ids))


def _typed(name: str, field: Field, numbers: NumberReader) -> Any:
    cells = [cell.strip() for cell in field.cells]
    field = Field(field.lines, cells)
    text = [None if cell.lower() in numbers.markers else cell for cell in cells]
    labels = [label for label in dict.fromkeys(text) if label is not None]
    if not ID_COLUMN.search(name):
        is_code = any(map(_PADDED_NUMBER.fullmatch, labels))
        values = None if is_code else _as_numbers(name, field, numbers)
        if values is not None:
            return values
        _warn_of_letter_case(name, field, labels, numbers)
    return pd.Series([np.nan if label is None else label for label in text]).array


def _as_numbers(name: str, field: Field, numbers: NumberReader) -> NDArray | None:
    """Return a column's numbers, or None if it is text."""

    def report(marked: NDArray, consequence: str) -> None:
        row = int(marked.argmax())
        warn(
            f"{numbers.source.where(field.lines[row])}: found "
            f"{field.cells[row][:40]!r} in the numeric column {name!r}{consequence}"
        )

    values, unread = numbers.coerce(field.cells)
    read = values[~np.isnan(values)]
    is_continuous = len(np.unique(read)) > _MAX_CLASSES or _AGE.search(name)
    if unread.any() and is_continuous and len(read) >= unread.sum():
        bounds, is_text = numbers.coerce([_BOUND.sub("", cell) for cell in field.cells])
        if not is_text.any():
            report(unread, f". {unread.sum()} such cell(s) are read as their bounds.")
            return integers_if_whole(bounds)
    if not unread.any():
        numbers.check_points(UNIT.join(field.cells))
        if np.isinf(values).any():
            report(np.isinf(values), ". If it means missing, list it in na_values=.")
        return integers_if_whole(values)
    texts = [field.cells[row] for row in np.flatnonzero(unread)]
    is_error = all(text.startswith("#") and text[-1] in "!?" for text in texts)
    has_other_mark = all(map(_GROUPED.fullmatch, texts))
    are_few = len(texts) <= _FEW * len(read) or (len(texts) == 1 and len(read) > 2)
    if are_few or is_error or has_other_mark:
        report(
            unread,
            ", which is kept as text. Correct it, list it in na_values=, or give the "
            "decimal mark with decimal=.",
        )
    return None


def _warn_of_letter_case(
    name: str, field: Field, labels: list[str], numbers: NumberReader
) -> None:
    spellings: dict[str, str] = {}
    for label in labels:
        first = spellings.setdefault(label.casefold(), label)
        if first != label:
            line = field.lines[field.cells.index(label)]
            warn(
                f"{numbers.source.where(line)}: column {name!r} has both "
                f"{first[:40]!r} and {label[:40]!r}, which count as two categories. If "
                "they are one, spell them alike with .str.lower()."
            )
            return
