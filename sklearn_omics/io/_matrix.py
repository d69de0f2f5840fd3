"""The reader of expression and copy-number matrices."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, takewhile

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.messages import check_count, check_option, preview, warn
from sklearn_omics.io._clinical import typed_columns
from sklearn_omics.io._features import AGGREGATES, aggregate_features
from sklearn_omics.io._grid import (
    FEATURE_HEADING,
    ID_HEADING,
    PATIENT_HEADING,
    Grid,
    plain_name,
)
from sklearn_omics.io._layouts import Layout, find_layout
from sklearn_omics.io._source import N_PREVIEW_ROWS, UNIT, FilePath, Row, Source
from sklearn_omics.io._values import NumberReader

_BYTES_PER_BATCH = 2**21
# Headings of what describes a feature, as `plain_name` spells them.
_ANNOTATION = re.compile(
    r"name|description|cytoband|chr|chrom|chromosome|start|end|position|strand|length|"
    r"(gene)?(bio)?type|genetitle|url|confidencestatement"
)
_SAMPLE_ACCESSION = re.compile(
    r"(TCGA|TARGET|GTEX)[-._]\w+[-._]|GSM\d+$", re.IGNORECASE
)
_SPREADSHEET_DATE = re.compile(
    r"\d{4}-\d\d-\d\d|\d{1,2}-(Mar|Sep|Oct|Dec)", re.IGNORECASE
)


def read_matrix(
    path: FilePath,
    *,
    samples: str | None = None,
    duplicates: str = "error",
    n_annotations: int | None = None,
    return_annotations: bool = False,
    na_values: Iterable[str] | str = (),
    header: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame | tuple[pd.DataFrame, pd.DataFrame]:
    r"""Read a matrix of measurements, with the samples in rows.

    It reads CSV, TSV and Excel, compressed or not; GEO series matrices; GCT 1.2 and
    1.3; and the matrices of cBioPortal and Xena. Ids stay text.

    Parameters
    ----------
    path : str or path-like
        The file.
    samples : {"rows", "columns"}, default=None
        Where the file has its samples. It is needed unless the file says so: by its
        format, by a first heading such as ``Hugo_Symbol`` or ``patient``, or by TCGA,
        TARGET, GTEx or GEO accessions along one side.
    duplicates : {"error", "mean", "median", "sum", "max", "first"}, default="error"
        What to do with features that share an id.
    n_annotations : int, default=None
        How many columns stand between the ids and the values. By default those that
        the format declares, or whose headings are usual, such as ``Entrez_Gene_Id``.
    return_annotations : bool, default=False
        Return those columns too.
    na_values : str or list of str, default=()
        More markers of a missing value.
    header : int, default=None
        The header's line, from one. By default a title and comments are skipped.
    sep : str, default=None
        The separator. By default a tab, semicolon, comma, bar or space is recognised.
    decimal : {".", ","}, default=None
        The decimal mark, where the numbers leave it open.
    sheet : str or int, default=None
        The sheet of a workbook that has several.
    encoding : str, default="utf-8"
        The file's text encoding.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_features)
        The values, as floats.
    annotations : DataFrame
        With `return_annotations`, one row for each row of the file.

    Raises
    ------
    FileFormatError
        If the file is malformed or ambiguous. The message names the line.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.io import read_matrix
    >>> path = pathlib.Path(tempfile.mkdtemp(), "expression.csv")
    >>> _ = path.write_text("gene;007;008\nSEPT2;1,5;2\nNA;0,5;\n")
    >>> read_matrix(path)
            SEPT2   NA
    sample
    007       1.5  0.5
    008       2.0  NaN
    """
    check_option(samples, "samples", (None, "rows", "columns"))
    check_option(duplicates, "duplicates", ("error", *AGGREGATES))
    source = Source(path, encoding, sep, sheet)
    numbers, layout = (
        NumberReader(source, decimal, na_values),
        find_layout(source, header),
    )
    grid = layout.grid
    if layout.name and samples == "rows":
        raise source.error(
            f"a {layout.name} file has its samples in columns. Drop samples=."
        )
    numbers.add_markers(layout.missing_markers)
    if layout.name is None:
        grid = layout.grid = _without_row_numbers(grid)
    n_labels = 1 + _count_annotations(layout, n_annotations, samples)
    names = grid.names[n_labels:]
    if not names or (header is None and not layout.name and _is_data(grid.names)):
        raise source.error(
            "expected a header that names columns of values, but found "
            f"{preview(grid.names, 4)}. Add one, or give its line with header=.",
            grid.line,
        )
    labels, lines, values = _read_body(grid, n_labels, numbers)
    # cBioPortal leaves out the symbol of a gene that has only an Entrez id.
    is_hugo = plain_name(grid.names[0]) == "hugosymbol"
    ids = [row[0] or (row[1] if is_hugo and n_labels > 1 else "") for row in labels]

    if (
        header is None
        and not layout.name
        and ID_HEADING.fullmatch(plain_name(ids[0]))
        and not ID_HEADING.fullmatch(plain_name(grid.names[0]))
    ):
        raise source.error(
            f"this row starts with {ids[0]!r}, as a header does, but line {grid.line} "
            "could be the header too. Say which with header=.",
            lines[0],
        )
    sides = [(ids, lines), (names, [grid.line] * len(names))]
    if (samples or _orientation(layout, ids, names)) == "columns":
        sides, values = sides[::-1], values.T
    (sample_ids, sample_lines), (features, feature_lines) = sides
    grid.check_ids(sample_ids, sample_lines, "sample")
    remedy = (
        "To combine them, pass duplicates='mean', 'median', 'sum', 'max' or 'first'."
    )
    grid.check_ids(
        features, feature_lines, "feature", remedy if duplicates == "error" else None
    )
    if dates := list(filter(_SPREADSHEET_DATE.fullmatch, features)):
        warn(
            f"{source.where()}: the features {preview(dates)} look like gene names "
            "that a spreadsheet turned into dates. Restore them from the original file."
        )
    index, columns = (
        pd.Index(sample_ids, name="sample"),
        pd.Index(features, dtype=object),
    )
    X = pd.DataFrame(values, index, columns, copy=False)
    if not columns.is_unique:
        X = aggregate_features(X, how=duplicates)
    if not return_annotations:
        return X
    cells = {
        name: (lines, [row[i] for row in labels])
        for i, name in enumerate(grid.names[:n_labels])
        if i
    }
    return X, typed_columns(cells, ids, numbers)


def _is_data(cells: list[str]) -> bool:
    """Say whether what should be a header is rather a row of values."""
    corner, *names = cells
    n_measured = sum(bool(re.fullmatch(r"-?\d*[.,]\d+|-\d+", name)) for name in names)
    known = not corner or ID_HEADING.fullmatch(plain_name(corner))
    return 2 * n_measured > len(names) or (not known and all(map(str.isdigit, names)))


def _without_row_numbers(grid: Grid) -> Grid:
    """Drop the unnamed column of row numbers that R and pandas write before the ids."""
    if grid.names[0] or not ID_HEADING.fullmatch(plain_name(grid.names[1])):
        return grid
    head = list(islice(grid.rows, N_PREVIEW_ROWS))
    grid.rows = chain(head, grid.rows)
    if not all(row.first.isdigit() for row in head):
        return grid
    rows = (Row(row.line, row.text.partition(UNIT)[2]) for row in grid)
    return Grid(grid.source, grid.line, grid.names[1:], rows)


def _count_annotations(layout: Layout, given: int | None, samples: str | None) -> int:
    if given is not None:
        check_count(given, "n_annotations", 0)
        return given
    if layout.n_annotations is not None:
        return layout.n_annotations
    headings = map(plain_name, layout.grid.names[1:] if samples != "rows" else [])
    return len(
        list(
            takewhile(
                lambda name: (
                    FEATURE_HEADING.fullmatch(name) or _ANNOTATION.fullmatch(name)
                ),
                headings,
            )
        )
    )


def _orientation(layout: Layout, ids: list[str], names: list[str]) -> str:
    corner = plain_name(layout.grid.names[0])
    if layout.name:
        return "columns"
    in_rows, in_columns = (
        2 * sum(bool(_SAMPLE_ACCESSION.match(name)) for name in side[:100])
        > len(side[:100])
        for side in (ids, names)
    )
    in_rows |= bool(PATIENT_HEADING.fullmatch(corner))
    in_columns |= bool(FEATURE_HEADING.fullmatch(corner))
    if in_rows == in_columns:
        # Xena heads its feature ids "sample", so that word settles nothing.
        raise layout.grid.source.error(
            f"the file does not say where its samples are. Pass samples='rows' if they "
            f"are {preview(ids, 3)}, or samples='columns' if {preview(names, 3)}."
        )
    return "rows" if in_rows else "columns"


def _read_body(
    grid: Grid, n_labels: int, numbers: NumberReader
) -> tuple[list[list[str]], list[int], NDArray]:
    labels, lines, parts = [], [], []
    names = grid.names[n_labels:]
    for batch in _batches(grid):
        cells = [row.text.split(UNIT, n_labels) for row in batch]
        own_lines, text = (
            [row.line for row in batch],
            UNIT.join([row.pop() for row in cells]),
        )
        parts.append(numbers.read(text, own_lines, names))
        labels += [[cell.strip() for cell in row] for row in cells]
        lines += own_lines
    if not parts:
        raise grid.source.error("the table has a header, but no rows.", grid.line)
    return labels, lines, np.concatenate(parts).reshape(len(lines), len(names))


def _batches(grid: Grid) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in grid:
        batch.append(row)
        if (size := size + len(row.text)) >= _BYTES_PER_BATCH:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
