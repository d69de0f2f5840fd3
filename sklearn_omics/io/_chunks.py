"""A few columns of a long table, a chunk at a time."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from io import BytesIO
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics.io._grid import Grid
from sklearn_omics.io._source import UNIT

_ROWS_PER_CHUNK = 100_000
_CHARACTERS_PER_CHUNK = 2**23
# The quote that opens a cell and, if it is closed on its line, the rest.
_QUOTED_CELL = re.compile(r'"(?<![^\t\n]")((?:[^"\n]++|"")*+")?')


def read_chunks(
    grid: Grid, text: Collection[int], numeric: Collection[int] = ()
) -> Iterator[pd.DataFrame]:
    """Yield the columns at some positions, indexed by line, with "" for no value.

    Rows may be empty. A `numeric` column is text too in a chunk where pandas does not
    find numbers alone.
    """
    places = sorted({*text, *numeric})
    first = next(grid.rows, None)
    if first is None:
        return
    grid.rows = chain([first], grid.rows)
    # As the tools write it. What a spreadsheet saved is small, and needs more care.
    if grid.source.sep == "\t" and not grid.margin:
        yield from _parsed_blocks(grid, first.line, places, text)
        return
    rows = iter(grid.select(places))
    while chunk := list(islice(rows, _ROWS_PER_CHUNK)):
        cells = [row.text.split(UNIT) for row in chunk]
        yield pd.DataFrame(cells, [row.line for row in chunk], places, dtype=object)


def _parsed_blocks(
    grid: Grid, line: int, places: list[int], text: Collection[int]
) -> Iterator[pd.DataFrame]:
    """Give pandas the file from a line on, many whole lines at a time."""
    source = grid.source
    # A first row of our own sets the width, and keeps the id 007 from becoming 7.
    # Asking for text with dtype= would be five times as slow.
    cells = ["text" if place in text else "0" for place in range(places[-1] + 1)]
    model = "\t".join(cells).encode()
    with source.open() as file:
        for _ in range(line - 1):
            file.readline()
        while block := file.read(_CHARACTERS_PER_CHUNK):
            block += file.readline()
            source.check_text(block)
            block = block.lstrip("\ufeff")
            if '"' in block:  # One that is never closed would swallow whole rows.
                block = _QUOTED_CELL.sub(lambda cell: cell[0] if cell[1] else "", block)
            encoded = block.encode()
            chunk = pd.read_csv(
                BytesIO(b"\n".join([model, encoded])),
                sep="\t",
                header=None,
                usecols=places,
                na_filter=False,
                skip_blank_lines=False,
                low_memory=False,
            ).iloc[1:]
            chunk.index = pd.RangeIndex(line, line + len(chunk))
            source.n_lines = line + len(chunk) - 1
            if encoded:
                _check_widths(grid, encoded, chunk)
            line += len(chunk)
            yield chunk


def _check_widths(grid: Grid, block: bytes, chunk: pd.DataFrame) -> None:
    """Let the grid judge the lines of an unusual width, which pandas lets pass."""
    characters = np.frombuffer(block, np.uint8)
    is_tab = (characters == ord("\t")).view(np.uint8)
    last = len(grid.names) - 1
    # Where every row reaches the last column, the total shows that none goes beyond.
    none_is_short = last in chunk and chunk[last].dtype.kind in "iuf"
    if none_is_short and np.count_nonzero(is_tab) == last * len(chunk):
        return
    starts = np.append(0, np.flatnonzero(characters[:-1] == ord("\n")) + 1)
    longest = max(len(grid.names), grid.usual_cells)
    # Counting in single bytes, where they suffice, is twice as quick.
    n_tabs = np.add.reduceat(is_tab, starts, dtype=np.min_scalar_type(4 * longest))
    is_unusual = n_tabs >= longest
    if grid.usual_cells >= len(grid.names):  # Some tools drop a row's last empty cells.
        is_unusual |= n_tabs < last
    is_unusual[-1] |= not block.endswith(b"\n")
    unusual = np.flatnonzero(is_unusual).tolist()
    if unusual:
        lines = block.decode().split("\n")
        rows = (
            grid.source.split(chunk.index[0] + number, lines[number])
            for number in unusual
            if lines[number].strip()
        )
        list(replace(grid, rows=rows))


class Labels(NamedTuple):
    """A column of text as codes, so that each distinct label is looked at once."""

    codes: NDArray
    names: pd.Index

    @classmethod
    def of(cls, column: pd.Series) -> Labels:
        """Encode a column."""
        codes, names = pd.factorize(column)
        return cls(codes.astype(np.min_scalar_type(len(names))), names)

    @classmethod
    def join(cls, chunks: list[Labels]) -> Labels:
        """Join chunks. The names lose their spaces, and come in order of first use."""
        first, *later = (chunk.names for chunk in chunks)
        spelling_codes, spellings = pd.factorize(first.append(later))
        name_codes, names = pd.factorize(spellings.str.strip())
        ends = np.cumsum([len(chunk.names) for chunk in chunks])
        recodes = np.split(name_codes[spelling_codes].astype(np.int32), ends[:-1])
        pairs = zip(recodes, chunks, strict=True)
        codes = np.concatenate([recode[chunk.codes] for recode, chunk in pairs])
        used = pd.unique(codes)
        renumbered = np.zeros(len(names), dtype=np.int32)
        renumbered[used] = np.arange(len(used))
        return cls(renumbered[codes], names[used])

    def where(self, kept: NDArray) -> Labels:
        """Return some of the rows."""
        return Labels(self.codes[kept], self.names)

    def among(self, labels: Collection[str]) -> NDArray[np.bool_]:
        """Mark the rows that have one of some lower-case labels."""
        found = [name.strip().lower() in labels for name in self.names.tolist()]
        return np.array(found, dtype=bool)[self.codes]
