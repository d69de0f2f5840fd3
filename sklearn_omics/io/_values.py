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
from sklearn_omics._core.messages import check_option
from sklearn_omics._core.table import MISSING_MARKERS
from sklearn_omics.io._source import UNIT, Source

_COMMON_MARKERS = ["", "NA", "NaN", "nan", "null", "NULL"]
_POINT = re.compile(r"\.\d")
_NOT_THOUSANDS = re.compile(
    r"(?<![\d,])(0\d*|\d{4,})?,\d|,(\d{1,2}|\d{4,})(?!\d)|,\d+[eE]"
)


class NumberReader:
    """Reads the numeric cells of one file, and holds it to one decimal mark."""

    def __init__(
        self, source: Source, decimal: str | None, na_values: Iterable[str] | str
    ) -> None:
        check_option(decimal, "decimal", (None, ".", ","))
        self.source, self.decimal, self.has_gaps = source, decimal, False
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
        if self.decimal is None:
            self.decimal = self.find_decimal(text)
        values = None
        # Looking for markers is slow, so it starts with the first batch that has one.
        attempts = [True] if self.has_gaps else [False, True]
        for has_gaps in attempts if self.decimal != "," or "." not in text else []:
            self.has_gaps = has_gaps
            with suppress(ValueError):
                # One long column parses faster than many, and needs no gathering.
                values = pd.read_csv(
                    BytesIO(f"values{UNIT}{text}{UNIT}".encode()),
                    sep="\0",
                    lineterminator=UNIT,
                    decimal=self.decimal or ".",
                    quoting=csv.QUOTE_NONE,
                    dtype=np.float64,
                    low_memory=False,
                    skip_blank_lines=False,
                    na_filter=has_gaps,
                    keep_default_na=False,
                    na_values=_COMMON_MARKERS,
                )["values"].to_numpy()
                break
        if values is None:
            values, unread = self.coerce(text.split(UNIT))
        else:
            values = self._masked(values)
            unread = np.isinf(values)
        if unread.any():
            row, column = divmod(position := int(unread.argmax()), len(columns))
            problem = self._explain(text.split(UNIT)[position], columns[column])
            raise self.source.error(problem, lines[row])
        return values

    def coerce(self, cells: list[str]) -> tuple[NDArray, NDArray]:
        """Return the numbers, and which cells are neither numbers nor missing."""
        codes, distinct = pd.factorize(np.array(cells, dtype=object))
        distinct = pd.Series(distinct, dtype=object).str.strip().str.lower()
        missing = distinct.isin(self.markers).to_numpy()
        # Swapped, so that a point among decimal commas is no number.
        marks = {",": ".", ".": ","} if self.decimal == "," else {}
        distinct = distinct.str.translate(str.maketrans(marks | {"\u2212": "-"}))
        numbers = pd.to_numeric(distinct.mask(missing), errors="coerce").to_numpy(
            np.float64
        )
        masked = self._masked(numbers)
        return masked[codes], ((np.isnan(numbers) & ~missing) | np.isinf(masked))[codes]

    def _masked(self, values: NDArray) -> NDArray:
        if not self.marker_values:
            return values
        return np.where(np.isin(values, self.marker_values), np.nan, values)

    def find_decimal(self, text: str) -> str | None:
        """Return the decimal mark that some cells show, if they show one."""
        if "," not in text:
            return "." if _POINT.search(text) else None
        if len(_POINT.findall(text)) >= text.count(","):
            return "."
        return "," if self.source.sep == ";" or _NOT_THOUSANDS.search(text) else None

    def _explain(self, cell: str, column: str) -> str:

        problem = f"found {cell.strip()[:40]!r} in the numeric column {column!r}."
        if re.fullmatch(r"[-+\d\s.,]*\d[-+\d\s.,]*", cell):
            return (
                f"{problem} Save the numbers with one decimal mark and no thousands "
                "separators; for decimal commas, pass decimal=','."
            )
        return f"{problem} Correct it, or list it in na_values= if it means missing."
