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
_GEO_ACCESSION = "!sample_geo_accession"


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
        first = row.first.lower()
        rest = chain(head[position + 1 :], rows)
        if re.fullmatch(r"#1[.,][23]", first):
            return _gct(source, row, rest)
        if f"{UNIT}!sample_" in row.text.lower():
            return _transposed_geo(source, row, rest, need_values)
        if first.startswith(("!series_", "!sample_")):
            return _geo(source, chain([row], rest), need_values)
    return Layout(Grid.find(source, chain(head, rows), header))


def _gct(source: Source, version: Row, rows: Iterator[Row]) -> Layout:
    sizes = next(rows, version)
    header = next(rows, None)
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
    is_old = len(counts) == 2
    if is_old:  # Version 1.2 has a description for each row, and nothing for columns.
        counts += ["1", "0"]
    n_rows, n_samples, n_annotations, n_fields = map(int, counts)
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
        count = 0
        row = header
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

    grid = Grid(source, header, header.cells, counted())
    fields = {
        row.first: (row.line, row.text.split(UNIT)[1 + n_annotations :])
        for row in islice(grid, n_fields)
    }
    # In version 1.2, -666 is a real intensity.
    markers = [] if is_old else ["-666"]
    return Layout(grid, "GCT", n_annotations, fields, markers)


def _geo(source: Source, rows: Iterator[Row], need_values: bool) -> Layout:
    described = []
    row = None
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
        count = 0
        row = header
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

    grid = Grid(source, header, header.cells, until_end())
    return Layout(
        grid, "GEO", 0, _characteristics(source, described, header.extent - 1)
    )


def _transposed_geo(
    source: Source, header: Row, rows: Iterator[Row], need_values: bool
) -> Layout:
    """Read the ``!Sample_`` lines of a series that someone turned into columns."""
    if need_values:
        raise source.error(
            "this file describes the samples of a GEO series, and has no measurements. "
            "Read it with read_clinical.",
            header.line,
        )
    grid = Grid(source, header, header.cells, rows)
    _, columns = grid.columns()
    described = [
        Row(header.line, UNIT.join([name, *cells]))
        for name, cells in zip(grid.names, columns, strict=True)
    ]
    tags = [name.lower() for name in grid.names]
    has_accessions = _GEO_ACCESSION in tags
    ids = columns[tags.index(_GEO_ACCESSION) if has_accessions else 0]
    samples = Grid(source, header, ["ID_REF", *ids], iter(()))
    return Layout(samples, "GEO", 0, _characteristics(source, described, len(ids)))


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
            key, value = _key_and_value(tag, cell)
            n_uses[key, sample] += 1
            if n_uses[key, sample] > 1:
                key = f"{key}_{n_uses[key, sample]}"
            if key not in fields:
                fields[key] = (row.line, [""] * n_samples)
            fields[key][1][sample] = value
    return fields


def _key_and_value(tag: str, cell: str) -> tuple[str, str]:
    """Name a cell's field; those of a second channel end in ``_ch2``."""
    tag = tag.removesuffix("_ch1")
    if not tag.startswith("characteristics") or ":" not in cell:
        return tag, cell
    key, _, value = cell.partition(":")
    return key.strip() + tag.removeprefix("characteristics"), value
