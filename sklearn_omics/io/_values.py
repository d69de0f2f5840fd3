"""Cells as numbers: missing-value markers and decimal commas."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable
from io import BytesIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import as_list
from sklearn_omics._core.messages import check_option
from sklearn_omics.io._source import UNIT, Source

# In lower case: those of R, pandas and spreadsheets, then of GEO, TCGA, the GDC and
# GCT.
MISSING = (
    *("", "na", "n/a", "n.a.", "nan", "<na>", "#n/a", "null", "--", "'--", "-666"),
    *("[not available]", "[not applicable]", "[not evaluated]", "[not reported]"),
    *("[unknown]", "[discrepancy]", "[pending]", "[completed]", "not reported"),
)
_COMMON_MARKERS = ["", "NA", "NaN", "nan", "null", "NULL"]
_NOT_THOUSANDS = re.compile(
    r"(?<![\d,])(0\d*|\d{4,})?,\d|,(\d{1,2}|\d{4,})(?!\d)|,\d+[eE]"
)


class NumberReader:
    """Reads the numeric cells of one file, and holds it to one decimal mark."""

    def __init__(
        self, source: Source, decimal: str | None, na_values: Iterable[str] | str
    ) -> None:
        check_option(decimal, "decimal", (None, ".", ","))
        self.source, self.decimal = source, decimal
        self.extra_markers = [str(marker) for marker in as_list(na_values)]
        self.markers = {
            *MISSING,
            *(marker.strip().lower() for marker in self.extra_markers),
        }

    def read(self, text: str, lines: list[int], columns: list[str]) -> NDArray:
        """Return the cells that `UNIT` joins: some columns of some lines, by row."""
        if self.decimal is None:
            self.decimal = self.find_decimal(text)
        if self.decimal == ",":
            # Swapped, so that a stray point is an error too.
            text = text.replace(",", "\0").replace(".", ",").replace("\0", ".")
        try:
            # One long column parses faster than many, and needs no gathering.
            values = pd.read_csv(
                BytesIO(f"values{UNIT}{text}{UNIT}".encode()),
                sep="\0",
                lineterminator=UNIT,
                quoting=csv.QUOTE_NONE,
                dtype=np.float64,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=_COMMON_MARKERS + self.extra_markers,
            )["values"].to_numpy()
            unread = np.isinf(values)
        except ValueError:
            values, unread = self.coerce(pd.Series(text.split(UNIT), dtype=object))
        if unread.any():
            row, column = divmod(position := int(unread.argmax()), len(columns))
            problem = self._explain(text.split(UNIT)[position], columns[column])
            raise self.source.error(problem, lines[row])
        return values

    def coerce(self, cells: pd.Series) -> tuple[NDArray, NDArray]:
        """Return the numbers, and which cells are neither numbers nor missing."""
        codes, distinct = pd.factorize(cells)
        distinct = (
            pd.Series(distinct, dtype=object).str.strip().str.replace("\u2212", "-")
        )
        missing = distinct.str.lower().isin(self.markers - {"-666"}).to_numpy()
        numbers = pd.to_numeric(distinct.mask(missing), errors="coerce").to_numpy(
            np.float64
        )
        return numbers[codes], (~np.isfinite(numbers) & ~missing)[codes]

    def find_decimal(self, text: str) -> str | None:
        """Return the decimal mark that some cells show, if they show one."""
        if "." in text and ("," not in text or text.count(".") >= text.count(",")):
            return "."
        if "," in text and (self.source.sep == ";" or _NOT_THOUSANDS.search(text)):
            return ","
        return None

    def _explain(self, cell: str, column: str) -> str:
        if self.decimal == ",":
            cell = cell.translate(str.maketrans(",.", ".,"))
        problem = f"found {cell.strip()[:40]!r} in the numeric column {column!r}."
        if re.fullmatch(r"[-+\d\s.,]*\d[-+\d\s.,]*", cell):
            return (
                f"{problem} Save the numbers with one decimal mark and no thousands "
                "separators; for decimal commas, pass decimal=','."
            )
        return f"{problem} Correct it, or list it in na_values= if it means missing."
