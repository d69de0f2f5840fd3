"""Telling GEO series matrices and GCT files from plain tables."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from sklearn_omics.io._grid import Grid
from sklearn_omics.io._source import UNIT, Row, Source

_N_SNIFFED_ROWS = 10


@dataclass
class Layout:
    """What a file's format says about its table."""

    grid: Grid
    name: str | None = None  # of a format whose samples are in columns
    n_annotations: int | None = None  # columns between the ids and the values
    # For each field, the line that it starts on and each sample's text.
    sample_fields: dict[str, tuple[int, list[str]]] = field(default_factory=dict)
    missing_markers: list[str] = field(default_factory=list)


def find_layout(
    source: Source, header: int | None, *, need_values: bool = True
) -> Layout:
    """Recognise the format by its first rows."""
    rows = source.rows()
    head = list(islice(rows, _N_SNIFFED_ROWS))
    for position, row in enumerate(head):
        first, rest = row.first.lower(), chain(head[position + 1 :], rows)
        if re.fullmatch(r"#1[.,][23]", first):
            return _gct(source, row, rest)
        if first.startswith(("!series_", "!sample_")):
            return _geo(source, chain([row], rest), need_values)
    return Layout(Grid.find(source, chain(head, rows), header))


def _gct(source: Source, version: Row, rows: Iterator[Row]) -> Layout:
    sizes, header = next(rows, version), next(rows, None)
    counts = sizes.text.replace(UNIT, " ").split()
    if (
        header is None
        or len(counts) not in (2, 4)
        or not all(re.fullmatch(r"[0-9]{1,9}", n) for n in counts)
    ):
        raise source.error(
            "a GCT file gives its numbers of rows and columns here (in version 1.3, of "
            "row and column annotations too), and then a header.",
            sizes.line,
        )
    n_rows, n_samples, n_annotations, n_fields = [*map(int, counts), 1, 0][:4]
    if header.extent != 1 + n_annotations + n_samples:
        raise source.error(
            f"line {sizes.line} declares {n_samples} samples and {n_annotations} row "
            f"annotation(s), but the header has {header.extent - 1} columns after the "
            "ids.",
            header.line,
        )
    declared = (
        f"line {sizes.line} declares {n_rows} rows and {n_fields} column annotation(s)"
    )

    def counted() -> Iterator[Row]:
        count, row = 0, header
        for row in rows:
            count += 1
            yield row
        if count != n_fields + n_rows:
            raise source.error(
                f"{declared}, which makes {n_fields + n_rows} lines under the header, "
                f"but there are {count}. Correct those counts, unless the file is "
                "truncated.",
                row.line,
            )

    grid = Grid(source, header.line, header.cells, counted())
    fields = {
        row.first: (row.line, row.text.split(UNIT)[1 + n_annotations :])
        for row in islice(grid, n_fields)
    }
    # In version 1.2, -666 is a real intensity.
    return Layout(grid, "GCT", n_annotations, fields, ["-666"] * (len(counts) == 4))


def _geo(source: Source, rows: Iterator[Row], need_values: bool) -> Layout:
    described, row = [], None
    for row in rows:
        if row.first.lower() == "!series_matrix_table_begin":
            break
        if row.first.lower().startswith("!sample_"):
            described.append(row)
    if (header := next(rows, None)) is None:
        raise source.error(
            "this GEO series ends before its table. Is the file truncated?",
            row and row.line,
        )

    def until_end() -> Iterator[Row]:
        count, row = 0, header
        for row in rows:
            if row.first.lower() == "!series_matrix_table_end":
                break
            count += 1
            yield row
        else:
            raise source.error(
                "the table's end mark is missing. Is the file truncated?", row.line
            )
        if not count and need_values:
            raise source.error(
                "this GEO series has an empty table, as sequencing series do. Its "
                "values are among the series' supplementary files; read_clinical reads "
                "its samples.",
                row.line,
            )

    grid = Grid(source, header.line, header.cells, until_end())
    return Layout(
        grid, "GEO", 0, _characteristics(source, described, header.extent - 1)
    )


def _characteristics(
    source: Source, rows: list[Row], n_samples: int
) -> dict[str, tuple[int, list[str]]]:
    """Sort ``key: value`` cells by key: one line may mix several."""
    fields: dict[str, tuple[int, list[str]]] = {}
    n_uses: dict[tuple[str, int], int] = defaultdict(int)
    for row in rows:
        tag = row.first.lower().removeprefix("!sample_")
        if not tag.startswith(("title", "source_name", "characteristics")):
            continue
        cells = row.text.split(UNIT)[1:]
        if len(cells) < n_samples or row.extent > n_samples + 1:
            raise source.error(
                f"this row describes {len(cells)} samples, not {n_samples}.", row.line
            )
        for sample, cell in enumerate(cells[:n_samples]):
            if not cell.strip():
                continue
            key, value = tag.removesuffix("_ch1"), cell
            if tag.startswith("characteristics") and ":" in cell:
                key, _, value = cell.partition(":")
                key = key.strip() + tag.removeprefix("characteristics").removesuffix(
                    "_ch1"
                )
            n_uses[key, sample] += 1
            key += f"_{n_uses[key, sample]}" * (n_uses[key, sample] > 1)
            if key not in fields:
                fields[key] = row.line, [""] * n_samples
            fields[key][1][sample] = value
    return fields
