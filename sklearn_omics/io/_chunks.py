"""A few columns of a long table, a chunk at a time."""

from __future__ import annotations

import csv
from collections.abc import Iterator, Mapping
from io import TextIOBase, TextIOWrapper
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics.io._grid import Grid
from sklearn_omics.io._source import N_PREVIEW_ROWS, UNIT, Source

_ROWS_PER_CHUNK = 100_000
# pandas holds every cell of the rows that it parses at once, wanted or not.
_BYTES_PER_CHUNK = 2**24


def read_chunks(grid: Grid, dtypes: Mapping[int, Any]) -> Iterator[pd.DataFrame]:
    """Yield the columns at some positions, indexed by line, with "" for no value.

    A dtype is object, "category", or None to let pandas find numbers. Rows may be
    empty.
    """
    categorical = [place for place, kind in dtypes.items() if kind == "category"]
    for chunk in _chunks_of_text(grid, dtypes):
        for place in categorical:
            codes, labels = pd.factorize(chunk[place].to_numpy())
            chunk[place] = pd.Categorical.from_codes(codes, pd.Index(labels, object))
        yield chunk


def _chunks_of_text(grid: Grid, dtypes: Mapping[int, Any]) -> Iterator[pd.DataFrame]:
    head = list(islice(grid.rows, N_PREVIEW_ROWS))
    grid.rows = chain(head, grid.rows)
    if not head:
        return
    # As the tools write it. What a spreadsheet saved is small, and needs more care.
    if grid.source.sep == "\t" and not grid.margin and not grid.source.has_quotes:
        row_length = max(len(row.text) for row in head)
        n_rows = min(_ROWS_PER_CHUNK, 1 + _BYTES_PER_CHUNK // row_length)
        yield from _parsed_by_pandas(grid, dtypes, head[0].line, n_rows)
        return
    rows = iter(grid.select(list(dtypes)))
    while chunk := list(islice(rows, _ROWS_PER_CHUNK)):
        cells = [row.text.split(UNIT) for row in chunk]
        lines = [row.line for row in chunk]
        yield pd.DataFrame(cells, lines, list(dtypes), dtype=object)


def _parsed_by_pandas(
    grid: Grid, dtypes: Mapping[int, Any], first_line: int, n_rows: int
) -> Iterator[pd.DataFrame]:
    source = grid.source
    with source.unpacked() as data, TextIOWrapper(data, source.encoding) as text:
        for _ in range(first_line - 1):
            text.readline()
        width = max(dtypes) + 1
        # A header of our own sets the width, however short the rows are.
        stream = _CheckedText(source, text, "\t".join(map(str, range(width))) + "\n")
        line = first_line - 1
        try:
            for chunk in pd.read_csv(
                stream,
                sep="\t",
                index_col=False,
                usecols=list(dtypes),
                # Not "category", with which pandas would read the id 007 as 7.
                dtype={str(place): object for place, kind in dtypes.items() if kind},
                quoting=csv.QUOTE_NONE,  # A stray quote would swallow whole rows.
                na_filter=False,
                skip_blank_lines=False,
                low_memory=False,
                chunksize=n_rows,
            ):
                chunk.index += first_line
                chunk.columns = sorted(dtypes)
                line += len(chunk)
                yield chunk
        except pd.errors.ParserError as error:
            raise source.error(f"cannot read on from here ({error}).", line) from None
    n_cells = stream.last_line.count("\t") + 1
    if stream.last_line.strip() and n_cells < len(grid.names):
        raise grid.ragged(n_cells, "Is the file truncated?", line)


class _CheckedText(TextIOBase):
    """Text that is checked on its way to pandas, which would pass over damage."""

    def __init__(self, source: Source, text: TextIOWrapper, header: str) -> None:
        self.source = source
        self.text = text
        self.header = header
        self.last_line = ""  # whatever follows the last line end

    def read(self, size: int | None = -1, /) -> str:
        block = self.text.read(size)
        self.source.check_text(block)
        _, line_end, rest = block.rpartition("\n")
        self.last_line = rest if line_end else self.last_line + rest
        if self.header:
            block = self.header + block.lstrip("\ufeff")
            self.header = ""
        return block


class Labels(dict[str, int]):
    """Numbers the labels of a column, in order of appearance across chunks."""

    def __missing__(self, label: str) -> int:
        self[label] = len(self)
        return self[label]

    def encode(self, column: pd.Series) -> NDArray[np.int32]:
        """Return the number of each cell of a categorical column, spaces aside."""
        codes, used = pd.factorize(column.cat.codes.to_numpy())
        labels = column.cat.categories[used].tolist()
        return np.array([self[label.strip()] for label in labels], np.int32)[codes]


def cells_among(column: pd.Series, labels: Any) -> NDArray[np.bool_]:
    """Mark the cells of a categorical column that are among some lower-case labels."""
    found = [
        label.strip().lower() in labels for label in column.cat.categories.tolist()
    ]
    return np.array(found, dtype=bool)[column.cat.codes.to_numpy()]
