"""The reader of expression and copy-number matrices."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.messages import check_option, preview, warn
from sklearn_omics.io._features import (
    AGGREGATES,
    HOW_TO_COMBINE,
    NO_SYMBOL,
    combine_columns,
    combine_rows,
    symbol_or,
    warn_of_dates,
)
from sklearn_omics.io._fields import Field, typed_columns
from sklearn_omics.io._grid import Grid
from sklearn_omics.io._headings import (
    COUNTER,
    COUNTS,
    FEATURE_HEADING,
    LONG,
    MAF,
    find_publisher,
    plain_name,
)
from sklearn_omics.io._layouts import find_layout
from sklearn_omics.io._long import read_long
from sklearn_omics.io._matrix_header import read_header
from sklearn_omics.io._source import UNIT, FilePath, Row, Source
from sklearn_omics.io._values import NumberReader

_BYTES_PER_BATCH = 2**20


class _Side(NamedTuple):
    """The ids along one side of a matrix, and the line of each."""

    ids: list[str]
    lines: list[int]

    def where(self, kept: NDArray) -> _Side:
        return _Side(list(compress(self.ids, kept)), list(compress(self.lines, kept)))


def read_matrix(
    path: FilePath,
    *,
    samples: str | None = None,
    index: str | int | None = None,
    column: str | None = None,
    duplicates: str = "error",
    n_annotations: int | None = None,
    n_header_rows: int | None = None,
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
    1.3; the matrices of cBioPortal, Firehose and Xena; and cBioPortal's long format,
    where a pair that is not listed is missing. Ids stay text. The rows in which HTSeq
    and STAR count unassigned reads are left out.

    Parameters
    ----------
    path : str or path-like
        The file.
    samples : {"rows", "columns"}, default=None
        Where the file has its samples. It is needed unless the file says so: by its
        format, by a first heading such as ``Hugo_Symbol`` or ``patient``, or by TCGA,
        TARGET, GTEx or GEO accessions along one side.
    index : str or int, default=None
        The column of ids, by heading or by position from zero. By default the first,
        unless that holds row numbers. A gene whose symbol is ``NA`` or empty takes its
        id from the next column of gene ids, such as ``Entrez_Gene_Id``.
    column : str, default=None
        Where a second header row names several columns for each sample, the one to
        read, such as Firehose's ``"raw_count"``. In the long format, the values.
    duplicates : {"error", "mean", "median", "sum", "max", "first"}, default="error"
        What to do with features, or samples, that share an id. By default an exact
        copy is dropped, and any other repeat is refused.
    n_annotations : int, default=None
        How many of the first columns, beside the ids, hold no measurements. By default
        those that the format declares, and any with a usual heading, such as
        ``Entrez_Gene_Id`` or ``Length``.
    n_header_rows : int, default=None
        How many rows the header takes; the first names the columns. By default one, or
        two where the second repeats the name of a quantity.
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
    numbers = NumberReader(source, decimal, na_values)
    layout = find_layout(source, header)
    numbers.add_markers(layout.missing_markers)
    grid = layout.grid
    publisher = find_publisher(grid.names[:200])
    if publisher.kind == MAF:
        raise source.error("this is a MAF, with a row for each call. Use read_maf.")
    if publisher.kind == COUNTS and samples is None:
        raise source.error("this file holds one sample's counts. Use read_counts.")

    fields: dict[str, Field] = {}
    if publisher.kind == LONG:
        X = read_long(grid, index, column or "value", duplicates, numbers)
        ids = X.columns.tolist()
    else:
        grid, n_labels, samples = read_header(
            layout,
            numbers.markers,
            samples=samples,
            index=index,
            column=column,
            n_annotations=n_annotations,
            n_header_rows=n_header_rows,
            is_line_given=header is not None,
        )
        labels, lines, values = _read_body(grid, n_labels, numbers)
        ids = _row_ids(grid, labels)
        for name, cells in zip(grid.names[1:n_labels], labels[1:], strict=True):
            fields[name] = Field(lines, cells)
        names = grid.names[n_labels:]
        down = _Side(ids, lines)
        across = _Side(names, [grid.line] * len(names))
        if samples == "rows":
            X = _as_frame(grid, values, down, across, duplicates)
        else:
            X = _as_frame(grid, values.T, across, down, duplicates)
    if return_annotations:
        return X, typed_columns(fields, ids, numbers)
    return X


def _read_body(
    grid: Grid, n_labels: int, numbers: NumberReader
) -> tuple[list[list[str]], list[int], NDArray]:
    """Return each column of labels, each row's line, and the values."""
    labels: list[list[str]] = [[] for _ in range(n_labels)]
    lines: list[int] = []
    names = grid.names[n_labels:]
    values = np.empty((0, len(names)))
    for batch in _batches(grid):
        *columns, measured = zip(
            *(row.text.split(UNIT, n_labels) for row in batch), strict=True
        )
        batch_lines = [row.line for row in batch]
        start = len(lines)
        lines += batch_lines
        if len(lines) > len(values):
            values = _with_room(values[:start], len(lines), batch, grid.source)
        cells_read = numbers.read(UNIT.join(measured), batch_lines, names)
        values[start : len(lines)] = cells_read.reshape(len(batch), -1)
        for gathered, cells in zip(labels, columns, strict=True):
            gathered += map(str.strip, cells)
    if not lines:
        raise grid.source.error("the table has a header, but no rows.", grid.line)
    values.resize((len(lines), len(names)), refcheck=False)
    return labels, lines, values


def _with_room(
    values: NDArray, n_rows: int, batch: list[Row], source: Source
) -> NDArray:
    """Copy the rows so far into an array that will probably hold all of the file's.

    Spare rows cost nothing until they are written. Joining the batches at the end
    would take twice the memory.
    """
    row_length = sum(len(row.text) for row in batch) / len(batch)
    expected = int(1.1 * source.file.stat().st_size / row_length)
    capacity = expected if expected >= n_rows else 2 * n_rows  # as when compressed
    grown = np.empty((capacity, values.shape[1]))
    grown[: len(values)] = values
    return grown


def _batches(grid: Grid) -> Iterator[list[Row]]:
    batch: list[Row] = []
    size = 0
    for row in grid:
        batch.append(row)
        size += len(row.text)
        if size >= _BYTES_PER_BATCH:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def _row_ids(grid: Grid, labels: list[list[str]]) -> list[str]:
    """Return the first column, with another gene id wherever it has no symbol."""
    ids = labels[0]
    for name, cells in zip(grid.names[1:], labels[1:], strict=False):
        if FEATURE_HEADING.fullmatch(plain_name(name)):
            ids = list(map(symbol_or, ids, cells))
    return ids


def _as_frame(
    grid: Grid, values: NDArray, samples: _Side, features: _Side, duplicates: str
) -> pd.DataFrame:
    """Label samples by features, without what is no feature and without repeats."""
    kept = _real_features(grid, features.ids, drop_nameless=duplicates != "error")
    if not kept.all():
        features = features.where(kept)
        values = values[:, kept]
    grid.check_ids(*samples, "sample")
    grid.check_ids(*features, "feature")
    warn_of_dates(features.ids, f"{grid.source.where()}: ")
    if duplicates == "error":
        samples, values = _without_copies(grid, samples, values, "sample")
        features, transposed = _without_copies(grid, features, values.T, "feature")
        values = transposed.T

    index = pd.Index(samples.ids, name="sample")
    columns = pd.Index(features.ids, dtype=object)
    if columns.is_unique:
        X = pd.DataFrame(values, index, columns, copy=False)
    else:
        X = combine_columns(values, columns, index, duplicates)
    if index.is_unique:
        return X
    warn(
        f"{grid.source.where()}: took the {duplicates} of the repeated sample(s) "
        f"{preview(index[index.duplicated()].unique())}."
    )
    return combine_rows(X, index, duplicates)


def _real_features(grid: Grid, ids: list[str], drop_nameless: bool) -> NDArray:
    """Mark all but read counters, and unrelated genes that would be merged as 'NA'."""
    kept = np.array([not COUNTER.fullmatch(name) for name in ids])
    if drop_nameless:
        is_nameless = np.array([name.lower() in NO_SYMBOL for name in ids])
        if is_nameless.sum() > 1 or "" in ids:
            kept &= ~is_nameless
            warn(
                f"{grid.source.where()}: dropped {is_nameless.sum():,} feature(s) with "
                "no id of their own. To keep them, choose other ids with index=."
            )
    if not kept.any():
        raise grid.source.error("the table has no feature with an id.", grid.line)
    return kept


def _without_copies(
    grid: Grid, side: _Side, rows: NDArray, noun: str
) -> tuple[_Side, NDArray]:
    """Drop the rows that repeat another's id and values; refuse other repeats."""
    codes, distinct = pd.factorize(np.array(side.ids, dtype=object))
    if len(distinct) == len(codes):
        return side, rows
    _, firsts = np.unique(codes, return_index=True)
    kept = np.ones(len(codes), dtype=bool)
    for row in np.setdiff1d(np.arange(len(codes)), firsts):
        original = rows[firsts[codes[row]]]
        kept[row] = not np.array_equal(rows[row], original, equal_nan=True)
    side = side.where(kept)
    grid.check_unique(*side, noun, HOW_TO_COMBINE)
    return side, rows[kept]
