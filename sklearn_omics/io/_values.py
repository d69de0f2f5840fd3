"""Cells as numbers: missing-value markers and decimal commas."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from contextlib import suppress
from io import BytesIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import as_list
from sklearn_omics._core.levels import MISSING_MARKERS
from sklearn_omics._core.messages import check_option
from sklearn_omics.io._source import UNIT, Source

_COMMON_MARKERS = ["", "NA", "NaN", "nan", "null", "NULL"]
_POINT = re.compile(r"\.\d")
# A comma that cannot separate thousands: 0,500 or 1234,500 or 1,25 or 1,250e3.
_DECIMAL_COMMA = re.compile(
    r"(?<![\d,])(0\d*|\d{4,})?,\d|,(\d{1,2}|\d{4,})(?!\d)|,\d+[eE]"
)
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?"
_SWAP_MARKS = str.maketrans(",.", ".,")


class NumberReader:
    """Reads the numeric cells of one file, and holds it to one decimal mark."""

    def __init__(
        self, source: Source, decimal: str | None, na_values: Iterable[str] | str
    ) -> None:
        check_option(decimal, "decimal", (None, ".", ","))
        self.source = source
        self.decimal = decimal
        self.is_declared = decimal is not None
        self.has_gaps = False
        self.expects_integers = False
        self.markers: set[str] = set(MISSING_MARKERS)
        self.marker_values: list[float] = []
        self.add_markers(as_list(na_values))

    def add_markers(self, markers: list) -> None:
        """Take more cells as missing. A number is, however it is written."""
        for marker in (str(marker).strip().lower() for marker in markers):
            self.markers.add(marker)
            with suppress(ValueError):
                self.marker_values.append(float(marker.replace(",", ".")))

    def read(self, text: str, lines: list[int], columns: list[str]) -> NDArray:
        """Return the cells that `UNIT` joins: some columns of some lines, by row."""
        self.settle_decimal(text)
        values = self._parse(text)
        if values is None:
            values, unread = self.coerce(text.split(UNIT))
            unread |= np.isinf(values)
        else:
            unread = np.isinf(values)
        if unread.any():
            position = int(unread.argmax())
            row, column = divmod(position, len(columns))
            problem = self._explain(text.split(UNIT)[position], columns[column])
            raise self.source.error(problem, lines[row])
        return values

    def _parse(self, text: str) -> NDArray | None:
        """Let pandas parse the cells, or return None if some cell is unusual."""
        if self.decimal == "," and "." in text:
            return None
        try:
            # One long column parses faster than many, and needs no gathering.
            column = pd.read_csv(
                BytesIO(f"values{UNIT}{text}{UNIT}".encode()),
                sep="\0",
                lineterminator=UNIT,
                decimal=self.decimal or ".",
                quoting=csv.QUOTE_NONE,
                dtype=np.float64,
                low_memory=False,
                skip_blank_lines=False,
                na_filter=self.has_gaps,
                keep_default_na=False,
                na_values=_COMMON_MARKERS,
            )["values"]
        except ValueError:
            if self.has_gaps:
                return None
            # Looking for markers is slow, so it starts with the first batch with one.
            self.has_gaps = True
            return self._parse(text)
        return self._masked(column.to_numpy())

    def coerce(self, cells: list[str]) -> tuple[NDArray, NDArray]:
        """Return the numbers, and which cells are neither numbers nor missing."""
        codes, distinct = pd.factorize(np.array(cells, dtype=object))
        text = pd.Series(distinct, dtype=object).str.strip().str.lower()
        missing = text.isin(self.markers).to_numpy()
        text = text.str.replace("\u2212", "-")
        if self.decimal == ",":
            # Swapped, so that a point among decimal commas is no number.
            text = text.str.translate(_SWAP_MARKS)
        if self.is_declared:
            text = text.mask(text.str.fullmatch(_THOUSANDS), text.str.replace(",", ""))
        numbers = pd.to_numeric(text.mask(missing), errors="coerce").to_numpy(float)
        unread = np.isnan(numbers) & ~missing
        return self._masked(numbers)[codes], unread[codes]

    def _masked(self, values: NDArray) -> NDArray:
        if not self.marker_values:
            return values
        return np.where(np.isin(values, self.marker_values), np.nan, values)

    def settle_decimal(self, text: str) -> None:
        """Learn the decimal mark from some cells, if they are the first to show it."""
        if self.decimal is not None:
            return
        if "," in text and len(_POINT.findall(text)) < text.count(","):
            if self.source.sep == ";" or _DECIMAL_COMMA.search(text):
                self.decimal = ","
        elif _POINT.search(text):
            self.check_points(text)
            self.decimal = "."

    def check_points(self, text: str) -> None:
        """Refuse numbers whose points may all separate thousands."""
        # Semicolons come from countries that write 1.200 for twelve hundred.
        is_doubtful = self.source.sep == ";" or self.expects_integers
        if self.is_declared or not is_doubtful:
            return
        point = _POINT.search(text)
        if point and not _DECIMAL_COMMA.search(text.replace(".", ",")):
            cell = text.split(UNIT)[text.count(UNIT, 0, point.start())].strip()
            raise self.source.error(
                f"the point in {cell[:40]!r} may separate thousands. Pass decimal=',' "
                "if it does, and else decimal='.'."
            )

    def _explain(self, cell: str, column: str) -> str:
        problem = f"found {cell.strip()[:40]!r} in the numeric column {column!r}."
        if re.fullmatch(r"\s*[-+]?\d*([\s.,]\d+)+\s*", cell):
            return (
                f"{problem} Give the decimal mark with decimal=; the other mark may "
                "then separate thousands. Remove any spaces inside numbers."
            )
        return f"{problem} Correct it, or list it in na_values= if it means missing."


def integers_if_whole(values: NDArray) -> NDArray:
    """Return floats as integers, if that loses nothing."""
    is_whole = (values == values.round()) & (np.abs(values) < 2**53)
    return values.astype(np.int64) if is_whole.all() else values
