"""A header and the rows under it, wherever in a file they begin."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice, zip_longest
from statistics import median_low
from typing import Self

from sklearn_omics._core.levels import MISSING_MARKERS
from sklearn_omics._core.messages import preview, suggest, warn
from sklearn_omics.io._headings import ID_HEADING, NUMBER, plain_name
from sklearn_omics.io._source import COMMENT_MARKS, N_PREVIEW_ROWS, UNIT, Row, Source

_COMMENT = re.compile(r"#(?!\d)")  # "#2" is an id
_N_PREVIEW_CELLS = 20_000
_TOTALS = ("total", "totals", "grand total")


@dataclass
class Grid:
    """A table in a file. Iterating gives its rows, once, at the header's width."""

    source: Source
    header: Row
    names: list[str]
    rows: Iterator[Row]
    margin: int = 0  # empty columns on the left
    usual_cells: int = 0  # in most rows, counting the margin and trailing separators
    top_cells: int = 0  # in the header and in both of the rows below it, at least

    @classmethod
    def find(
        cls, source: Source, rows: Iterator[Row], header: int | None = None
    ) -> Self:
        """Find the header, below any title and comments, unless its line is given.

        As R writes them, a header may lack the name of the first column.
        """
        if header is not None:
            rows = (row for row in rows if row.line >= header)
        head: list[Row] = []
        n_plain = 0
        for row in rows:
            head.append(row)
            if not row.first.startswith(COMMENT_MARKS):
                n_plain += 1
            if n_plain == N_PREVIEW_ROWS:
                break
        if not head:
            raise source.error("the file holds no table.")
        start = 0 if header is not None else _header_position(head)
        top, *below = head[start:]
        names = top.cells
        widths = {row.text.count(UNIT) for row in below}
        is_one_short = widths == {top.text.count(UNIT) + 1}
        if is_one_short and any(row.extent > len(names) for row in below):
            names = ["", *names]
        margin = min(len(row.text) - len(row.text.lstrip(UNIT)) for row in head[start:])
        if len(names) - margin < 2:
            raise source.error(
                f"found a single column, headed {top.text[:40]!r}. A table needs "
                "ids and values; if its separator is unusual, pass sep=.",
                top.line,
            )
        n_cells = [row.text.count(UNIT) + 1 for row in head[start:]]
        usual = median_low(n_cells[1:] or n_cells)
        rows = chain(below, rows)
        return cls(source, top, names[margin:], rows, margin, usual, min(n_cells[:3]))

    @property
    def line(self) -> int:
        """The line of the header."""
        return self.header.line

    def peek(self) -> list[list[str]]:
        """Return the cells of the next rows, at the header's width, and keep them."""
        width = len(self.names)
        n_rows = min(N_PREVIEW_ROWS, 2 + _N_PREVIEW_CELLS // width)
        head = list(islice(self.rows, n_rows))
        self.rows = chain(head, self.rows)
        return [(row.cells[self.margin :] + [""] * width)[:width] for row in head]

    def skip(self, n_rows: int) -> None:
        """Pass over the next rows."""
        self.rows = islice(self.rows, n_rows, None)

    def skip_while(self, is_skipped: Callable[[list[str]], bool]) -> None:
        """Pass over the next rows for as long as their cells meet a condition."""
        self.rows = dropwhile(
            lambda row: is_skipped(row.cells[self.margin :]), self.rows
        )

    def without_header(self, names: list[str]) -> Self:
        """Take the supposed header for the first row of data."""
        rows = chain([self.header], self.rows)
        return replace(self, header=Row(self.line, ""), names=names, rows=rows)

    def select(self, positions: list[int]) -> Self:
        """Return some of the columns, in the order given."""
        if positions == list(range(len(self.names))):
            return self

        def selected(row: Row) -> Row:
            cells = row.text.split(UNIT)
            return Row(row.line, UNIT.join([cells[place] for place in positions]))

        names = [self.names[place] for place in positions]
        return replace(self, names=names, rows=map(selected, self), margin=0)

    def position(self, column: str | int, parameter: str) -> int:
        """Find a column by its heading, or by its position from zero."""
        if isinstance(column, int) and 0 <= column < len(self.names):
            return column
        if column in self.names:
            return self.names.index(str(column))
        plain = list(map(plain_name, self.names))
        if isinstance(column, str) and plain_name(column) in plain:
            return plain.index(plain_name(column))
        raise self.source.error(
            f"there is no column {column!r} for {parameter}=. "
            + suggest(column, self.names),
            self.line,
        )

    def __iter__(self) -> Iterator[Row]:
        width = len(self.names) + self.margin
        short = []
        for line, text in self.rows:
            is_comment = _COMMENT.match(text) and UNIT not in text.rstrip()
            if is_comment or text == self.header.text:  # files joined end to end
                continue
            n_cells = text.count(UNIT) + 1
            if text[: self.margin].strip() or (
                n_cells > width and self._is_shifted(text, n_cells)
            ):
                raise self.ragged(n_cells, "Is there a stray separator?", line)
            if n_cells > width:
                text = text.rsplit(UNIT, n_cells - width)[0]
            elif n_cells < width:
                if self.source.ends_in_a_line and line == self.source.n_lines:
                    raise self.ragged(n_cells, "Is the file truncated?", line)
                if n_cells == 1 and width > 2:
                    raise self.ragged(n_cells, "If it is a note, remove it.", line)
                short.append(line)
                text += UNIT * (width - n_cells)
            yield Row(line, text[self.margin :])
        if short:
            warn(
                f"{self.source.where()}: line(s) {preview(short)} have fewer cells "
                "than the header. Their last columns are read as missing; check that "
                "no cell was lost before those."
            )

    def _is_shifted(self, text: str, n_cells: int) -> bool:
        """Say whether a row's surplus is anything but separators at its end."""
        filled = text[self.margin :].rstrip()
        if filled.count(UNIT) >= len(self.names):
            return True
        # Excel pads the first rows alone. A padded header by itself excuses no row.
        at_top = self.top_cells or self.header.text.count(UNIT) + 1
        # A stray separator leaves an empty cell, and may push out only an empty one.
        return n_cells > max(self.usual_cells, at_top) and UNIT * 2 in UNIT + filled

    def ragged(self, n_cells: int, advice: str, line: int) -> Exception:
        """Make the error for a row of the wrong width."""
        return self.source.error(
            f"this row has {n_cells} cells, but the header on line {self.line} has "
            f"{len(self.names) + self.margin}. {advice}",
            line,
        )

    def columns(self) -> tuple[list[int], list[list[str]]]:
        """Read the rest: each row's line, and each column's stripped cells."""
        rows = list(self)
        if not rows:
            raise self.source.error("the table has a header, but no rows.", self.line)
        columns = zip(*(row.text.split(UNIT) for row in rows), strict=True)
        stripped = [[cell.strip() for cell in column] for column in columns]
        return [row.line for row in rows], stripped

    def check_ids(self, ids: list[str], lines: list[int], noun: str) -> None:
        """Refuse an empty id, and a last row of totals."""
        if "" in ids:
            raise self.source.error(
                f"a {noun} has no id. Give it one or remove it, or choose another "
                "column of ids with index=.",
                lines[ids.index("")],
            )
        if lines and lines[-1] != self.line and ids[-1].lower() in _TOTALS:
            raise self.source.error(
                f"the last row, {ids[-1]!r}, is no {noun}. Remove it.", lines[-1]
            )

    def check_unique(
        self, ids: list[str], lines: list[int], noun: str, remedy: str
    ) -> None:
        """Refuse repeated ids, at the line of the first repeat."""
        seen: set[str] = set()
        repeats: dict[str, int] = {}
        for name, line in zip(ids, lines, strict=True):
            if name in seen:
                repeats.setdefault(name, line)
            seen.add(name)
        if repeats:
            raise self.source.error(
                f"{len(repeats)} {noun} id(s) are duplicated: {preview(repeats, 10)}. "
                f"{remedy}",
                next(iter(repeats.values())),
            )


def _header_position(head: list[Row]) -> int:
    """Find the first row about as wide as the data, unless a header follows it."""
    plain = [row for row in head if not row.first.startswith(COMMENT_MARKS)] or head
    usual = median_low([row.extent for row in plain[len(plain) // 3 :]])
    # Lazily, since a row may have half a million cells.
    wide = (
        position
        for position, row in enumerate(head)
        if row.extent >= usual - 1 and sum(map(bool, row.cells)) >= min(2, usual - 1)
    )
    position = next(wide, 0)
    for following in wide:
        if not _is_title(head[position], head[following:], usual):
            break
        position = following
    return position


def _is_title(row: Row, below: list[Row], usual_extent: int) -> bool:
    """Say whether a wide row is a title or comment above the header."""
    is_comment = row.first.startswith(COMMENT_MARKS)
    # One cell is a header only as R writes it, above a single column of values.
    is_above_two = below[0].text.count(UNIT) == row.text.count(UNIT) + 1
    if row.extent == 1 and (is_comment or not is_above_two):
        return True
    is_doubtful = is_comment or row.extent < usual_extent
    return is_doubtful and _is_heading(below[0], below[1:])


def _is_heading(row: Row, later: list[Row]) -> bool:
    """Say whether a row looks unlike the data under it."""
    if row.first.startswith(COMMENT_MARKS):
        return True
    if any(map(NUMBER.fullmatch, row.cells)):
        return False
    below = zip_longest(*(other.cells for other in later), fillvalue="")
    columns = list(zip(row.cells, below, strict=False))
    if any(name and name in cells for name, cells in columns):
        return False
    return bool(ID_HEADING.fullmatch(plain_name(row.first))) or any(
        name.lower() not in MISSING_MARKERS and any(map(NUMBER.fullmatch, cells))
        for name, cells in columns
    )
