"""The reader of clinical tables."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

import pandas as pd

from sklearn_omics._core.messages import check_count, check_option, preview
from sklearn_omics.io._fields import Field, typed_columns
from sklearn_omics.io._gdc import one_row_a_case
from sklearn_omics.io._grid import Grid
from sklearn_omics.io._headings import (
    FIREHOSE,
    GDC_CLINICAL,
    ID_HEADING,
    NUMBER,
    are_accessions,
    are_row_numbers,
    find_publisher,
    plain_name,
)
from sklearn_omics.io._layouts import Layout, find_layout
from sklearn_omics.io._sample_ids import find_ids
from sklearn_omics.io._source import FilePath, Source
from sklearn_omics.io._values import NumberReader

_N_HEADER_ROWS = 5  # the most that a publisher has


def read_clinical(
    path: FilePath,
    *,
    index: str | int | None = None,
    samples: str | None = None,
    duplicates: str = "error",
    n_header_rows: int | None = None,
    na_values: Iterable[str] | str = (),
    header: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read a table of samples or patients, with typed columns.

    It reads plain tables, cBioPortal's patient and sample files, Xena's clinical
    matrices, the GDC's ``clinical.tsv``, TCGA's Biotab and Firehose files, the
    ``characteristics`` of a GEO series and the column annotations of a GCT file. The
    archives' markers, such as ``[Not Available]``, become missing values.

    Parameters
    ----------
    path : str or path-like
        The file, which may be compressed.
    index : str or int, default=None
        The column of ids, by heading or by position from zero. By default one headed
        ``sample``, ``sample_id``, ``patient`` or ``patient_id``, and else the first.
        Accessions such as TCGA barcodes win over other ids, and row numbers lose.
    samples : {"rows", "columns"}, default=None
        Where the file has its samples. By default in rows, unless the header is a row
        of accessions.
    duplicates : {"error", "first"}, default="error"
        What to do with rows that share an id. By default an exact copy is dropped, and
        any other repeat is refused.
    n_header_rows : int, default=None
        How many rows the header takes; the first names the columns. By default one,
        and the further rows of Biotab and Firehose.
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
    DataFrame
        Indexed by the ids, as text.

    Raises
    ------
    FileFormatError
        If the file is malformed or ambiguous. The message names the line.

    Notes
    -----
    The GDC's table becomes one row a case, by barcode, with its primary diagnosis and
    without its treatments. Headings lose prefixes such as ``demographic.``, so that
    they are the same in every year's layout.

    A warning names the line where a column of numbers has something else. A bound such
    as an age of ``>89`` is read as 89; any other text makes the whole column text.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.io import read_clinical
    >>> path = pathlib.Path(tempfile.mkdtemp(), "clinical.csv")
    >>> _ = path.write_text("Our cohort\n\nid,age\n007,61\n008,[Not Available]\n")
    >>> read_clinical(path)["age"].to_dict()
    {'007': 61.0, '008': nan}
    """
    check_option(samples, "samples", (None, "rows", "columns"))
    check_option(duplicates, "duplicates", ("error", "first"))
    source = Source(path, encoding, sep, sheet)
    numbers = NumberReader(source, decimal, na_values)
    layout = find_layout(source, header, need_values=False)
    numbers.add_markers(layout.missing_markers)
    grid = layout.grid
    publisher = find_publisher(grid.names)
    # A table of samples may have the GDC's columns of each case beside its own.
    has_samples = not {"sample", "sampleid"}.isdisjoint(map(plain_name, grid.names))
    is_gdc = publisher.kind == GDC_CLINICAL and not has_samples
    if layout.name:
        fields = _sample_fields(layout)
        index = 0 if index is None else index
    else:
        _skip_further_header(grid, n_header_rows)
        fields = _table_fields(
            grid, samples, numbers, check_header=n_header_rows is None
        )
    if index is None and is_gdc:
        index = publisher.ids

    id_name = find_ids(source, fields, index)
    ids = fields[id_name]
    grid.check_ids(ids.cells, ids.lines, "sample")
    fields = {
        name: field
        for place, (name, field) in enumerate(fields.items())
        if name != id_name and not are_row_numbers(name, field.cells, place)
    }
    if is_gdc:
        fields, ids = one_row_a_case(fields, ids, numbers)
    kept = _rows_to_keep(fields, ids, duplicates)
    ids = ids.take(kept)
    remedy = "Choose another column with index=, or pass duplicates='first'."
    grid.check_unique(ids.cells, ids.lines, "sample", remedy)
    fields = {name: field.take(kept) for name, field in fields.items()}
    table = typed_columns(fields, _with_capital_barcodes(ids.cells), numbers)
    return table.rename_axis(id_name or "sample")


def _sample_fields(layout: Layout) -> dict[str, Field]:
    """Return the ids and descriptions of the columns of a GEO or GCT matrix."""
    grid = layout.grid
    ids = grid.names[1 + (layout.n_annotations or 0) :]
    if layout.name == "GCT":
        for _ in grid:  # Its counts can only be checked at the end.
            pass
    described = {
        name: Field([line] * len(ids), [cell.strip() for cell in cells])
        for name, (line, cells) in layout.sample_fields.items()
    }
    id_name = "accession" if "sample" in described else "sample"
    return {id_name: Field([grid.line] * len(ids), ids), **described}


def _skip_further_header(grid: Grid, n_rows: int | None) -> None:
    if n_rows is not None:
        check_count(n_rows, "n_header_rows")
        grid.skip(n_rows - 1)
        return

    def is_header(cells: list[str]) -> bool:
        first = plain_name(cells[0])
        if first == plain_name(grid.names[0]):  # Biotab's second row
            return bool(ID_HEADING.fullmatch(first))
        return first.startswith(("cdeid", "compositeelementref"))

    grid.skip_while(lambda cells: bool(cells) and is_header(cells))


def _table_fields(
    grid: Grid, samples: str | None, numbers: NumberReader, check_header: bool
) -> dict[str, Field]:
    """Read each column or, if the samples are in columns, each row."""
    lines, columns = grid.columns()
    if samples is None and _has_samples_in_columns(grid, columns[0]):
        samples = "columns"
    if samples == "columns":
        rows = chain([grid.names], map(list, zip(*columns, strict=True)))
        named = [
            (cells[0], Field([line] * (len(cells) - 1), cells[1:]))
            for line, cells in zip([grid.line, *lines], rows, strict=True)
        ]
    else:
        if check_header:
            _check_first_row(grid, lines, columns, numbers)
        named = [
            (name, Field(lines, cells))
            for name, cells in zip(grid.names, columns, strict=True)
        ]
    fields = dict(named[:1])
    for name, field in named[1:]:
        if not name and not any(field.cells):  # only spacing
            continue
        if not name:
            raise grid.source.error("a column has no heading. Give it one.", grid.line)
        if fields.setdefault(name, field).cells != field.cells:
            raise grid.source.error(
                f"two different columns are headed {name!r}. Rename one.", grid.line
            )
    return fields


def _has_samples_in_columns(grid: Grid, first_column: list[str]) -> bool:
    return (
        are_accessions(grid.names[1:])
        or find_publisher(grid.names[:1]).kind == FIREHOSE
        or "patient.bcr_patient_barcode" in first_column
    )


def _check_first_row(
    grid: Grid, lines: list[int], columns: list[list[str]], numbers: NumberReader
) -> None:
    """Refuse a further header, such as a row of units above the numbers."""
    for line, cell in zip(lines, columns[0][:_N_HEADER_ROWS], strict=False):
        if plain_name(cell) in ("patientid", "sampleid", "bcrpatientbarcode"):
            raise grid.source.error(
                f"this row starts with {cell!r}, as a header does. Make it the header "
                "with header=, count it with n_header_rows=, or pass samples='columns' "
                "if the ids run along it.",
                line,
            )
    tops = [cells[0] for cells in columns]
    if any(map(NUMBER.fullmatch, tops)):
        return
    words = []
    for top, *below in columns:
        seen = [cell for cell in below[-20:] if cell.lower() not in numbers.markers]
        is_word = top.lower() not in numbers.markers and not top.startswith(("<", ">"))
        if is_word and seen and all(map(NUMBER.fullmatch, seen)):
            words.append(top)
    is_heading = not tops[0] or ID_HEADING.fullmatch(plain_name(tops[0]))
    if len(words) > 1 or (words and is_heading):
        raise grid.source.error(
            f"this row has {preview(words, 3)} above columns of numbers, as a header "
            "does. Make it the header with header=, or say how many rows the header "
            "takes with n_header_rows=.",
            lines[0],
        )


def _rows_to_keep(fields: dict[str, Field], ids: Field, duplicates: str) -> list[int]:
    """Return the first of each id's rows, or by default of each set of equal rows."""
    compared = (
        [] if duplicates == "first" else [field.cells for field in fields.values()]
    )
    firsts: dict[tuple[str, ...], int] = {}
    for row, cells in enumerate(zip(ids.cells, *compared, strict=True)):
        firsts.setdefault(cells, row)
    return list(firsts.values())


def _with_capital_barcodes(ids: list[str]) -> list[str]:
    """Spell Firehose's lower-case barcodes as its own matrices do."""
    if all(name.startswith("tcga-") and name.islower() for name in ids):
        return [name.upper() for name in ids]
    return ids
