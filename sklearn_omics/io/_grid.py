"""A header and the rows under it, wherever in a file they begin."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise, zip_longest
from statistics import median_low
from typing import Self

from sklearn_omics._core.messages import preview
from sklearn_omics._core.table import MISSING_MARKERS
from sklearn_omics.io._source import COMMENT_MARKS, N_PREVIEW_ROWS, UNIT, Row, Source

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_TOTALS = ("total", "totals", "grand total")
# Headings of ids, as `plain_name` spells them.
FEATURE_HEADING = re.compile(
    r"(hugo|hgnc|entrez|ensembl|gene|probe|transcript|feature|locus|mirna)(gene|set)?"
    r"(s|ids?|symbols?|names?)?|symbol|idref|compositeelementref|entitystableid"
)
PATIENT_HEADING = re.compile(r"(patient|case|subject)s?(ids?|barcode)?")
ID_HEADING = re.compile(
    rf"{FEATURE_HEADING.pattern}|{PATIENT_HEADING.pattern}|sample(s|ids?)?|ids?|name"
)


def plain_name(name: str) -> str:
    """Reduce a column's name to its letters and digits, in lower case."""
    return re.sub(r"[\W_]", "", name).lower()


@dataclass
class Grid:
    """A table in a file. Iterating gives its rows, once, cut to the header's width."""

    source: Source
    line: int  # of the header
    names: list[str]
    rows: Iterator[Row]
    margin: int = 0  # empty columns on the left

    @classmethod
    def find(
        cls, source: Source, rows: Iterator[Row], header: int | None = None
    ) -> Self:
        """Find the header, below any title and comments, unless its line is given."""
        if header is not None:
            rows = (row for row in rows if row.line >= header)
        head: list[Row] = []
        n_plain = 0
        for row in rows:
            head.append(row)
            if (
                n_plain := n_plain + (not row.first.startswith(COMMENT_MARKS))
            ) == N_PREVIEW_ROWS:
                break
        if not head:
            raise source.error("the file holds no table.")
        start = 0 if header is not None else _header_position(head)
        return cls.under(source, head[start], chain(head[start + 1 :], rows))

    @classmethod
    def under(cls, source: Source, header: Row, rows: Iterator[Row]) -> Self:
        """Take a known header. As R writes them, it may lack the ids' own name."""
        head, names = list(islice(rows, N_PREVIEW_ROWS)), header.cells
        if not head:
            raise source.error("the table has a header, but no rows.", header.line)
        widths = {row.text.count(UNIT) + 1 for row in head}
        if widths == {header.text.count(UNIT) + 2} and any(
            row.extent > len(names) for row in head
        ):
            names = ["", *names]
        margin = min(
            len(row.text) - len(row.text.lstrip(UNIT)) for row in [header, *head]
        )
        if len(names) - margin < 2:
            raise source.error(
                f"found a single column, headed {header.text[:40]!r}. A table needs "
                "ids and values; if its separator is unusual, pass sep=.",
                header.line,
            )
        return cls(source, header.line, names[margin:], chain(head, rows), margin)

    def __iter__(self) -> Iterator[Row]:
        width = len(self.names) + self.margin
        for line, text in self.rows:
            surplus = text.count(UNIT) + 1 - width
            if surplus < 0 and text.startswith("#") and UNIT not in text:
                continue
            if surplus > 0:
                text, *beyond = text.rsplit(UNIT, surplus)
                surplus *= bool("".join(beyond).strip())
            if surplus or text[: self.margin].strip():
                raise self.source.error(
                    f"this row has {width + surplus} cells, but the header on line "
                    f"{self.line} has {width}. "
                    + (
                        "Is the file truncated?"
                        if surplus < 0
                        else "Is there a stray separator?"
                    ),
                    line,
                )
            yield Row(line, text[self.margin :])

    def columns(self) -> tuple[list[int], list[tuple[str, ...]]]:
        """Read the rest: each row's line, and each column's cells."""
        if not (rows := list(self)):
            raise self.source.error("the table has a header, but no rows.", self.line)
        cells = zip(*(row.text.split(UNIT) for row in rows), strict=True)
        return [row.line for row in rows], list(cells)

    def check_names(self, names: list[str], noun: str) -> None:
        """Refuse empty or repeated names in the header."""
        self.check_ids(names, [self.line] * len(names), noun)

    def check_ids(
        self,
        ids: list[str],
        lines: list[int],
        noun: str,
        remedy: str | None = "Rename or remove them.",
    ) -> None:
        """Refuse an empty id and, unless there is no `remedy`, repeated ones."""
        if "" in ids:
            raise self.source.error(
                f"a {noun} has no id. Give it one, or remove it.", lines[ids.index("")]
            )
        if lines and lines[-1] != self.line and ids[-1].lower() in _TOTALS:
            raise self.source.error(
                f"the last row, {ids[-1]!r}, is no {noun}. Remove it.", lines[-1]
            )
        if remedy is None or len(set(ids)) == len(ids):
            return
        seen: set[str] = set()
        repeats: dict[str, int] = {}
        for name, line in zip(ids, lines, strict=True):
            if name in seen:
                repeats.setdefault(name, line)
            seen.add(name)
        raise self.source.error(
            f"{len(repeats)} {noun} id(s) are duplicated: {preview(repeats, 10)}. "
            f"{remedy}",
            next(iter(repeats.values())),
        )


def _header_position(head: list[Row]) -> int:
    plain = [row for row in head if not row.first.startswith(COMMENT_MARKS)] or head
    usual = median_low([row.extent for row in plain[len(plain) // 3 :]])
    wide = [
        position
        for position, row in enumerate(head)
        if row.extent >= usual - 1 and sum(map(bool, row.cells)) >= min(2, usual - 1)
    ]
    for position, following in pairwise(wide):
        row, below = head[position], head[following]
        doubtful = row.first.startswith(COMMENT_MARKS) or row.extent < usual
        if not doubtful or not _is_heading(below, head[following + 1 :]):
            return position
    return wide[-1] if wide else 0


def _is_heading(row: Row, later: list[Row]) -> bool:
    """Say whether a row looks unlike the data under it."""
    if row.first.startswith(COMMENT_MARKS):
        return True
    cells = row.cells
    if any(map(_NUMBER.fullmatch, cells)):
        return False
    columns = list(zip_longest(*(other.cells for other in later), fillvalue=""))
    if any(name and name in own for name, own in zip(cells, columns, strict=False)):
        return False
    return bool(ID_HEADING.fullmatch(plain_name(cells[0]))) or any(
        name.lower() not in MISSING_MARKERS and any(map(_NUMBER.fullmatch, own))
        for name, own in zip(cells, columns, strict=False)
    )
