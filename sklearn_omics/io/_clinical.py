"""The reader of clinical tables."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from sklearn_omics._core.messages import suggest, warn
from sklearn_omics.io._grid import plain_name
from sklearn_omics.io._layouts import find_layout
from sklearn_omics.io._source import UNIT, FilePath, Source
from sklearn_omics.io._values import NumberReader

# In order of preference, as `plain_name` spells them.
_ID_HEADINGS = ("sampleid", "sample", "patientid", "patient", "bcrpatientbarcode")
_ID_COLUMN = re.compile(r"(?i:(^|[\W_]|sample|patient)(id|barcode)$)|(?i:^_?patient$)")
_PADDED_NUMBER = re.compile(r"0\d+")
_DECIMAL = re.compile(r"\s*[-+]?\d*([.,]\d+)+([eE][-+]?\d+)?\s*")
# A column with no more texts than this for each number is meant to be numeric.
_FEW = 0.2


def read_clinical(
    path: FilePath,
    *,
    index: str | None = None,
    na_values: Iterable[str] | str = (),
    header: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read a table of samples or patients, with typed columns.

    It reads plain tables, cBioPortal's patient and sample files, Xena's clinical
    matrices, the ``characteristics`` of a GEO series and the column annotations of a
    GCT file. The archives' markers, such as ``[Not Available]``, become missing values.
    A column of numbers with a few texts stays text, with a warning that names the line.

    Parameters
    ----------
    path : str or path-like
        The file, which may be compressed.
    index : str, default=None
        The column of ids. By default one headed ``sample``, ``sample_id``, ``patient``
        or ``patient_id``, and else the first.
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

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.io import read_clinical
    >>> path = pathlib.Path(tempfile.mkdtemp(), "clinical.csv")
    >>> _ = path.write_text("Our cohort\n\nid,age\n007,61\n008,[Not Available]\n")
    >>> read_clinical(path)["age"].to_dict()
    {'007': 61.0, '008': nan}
    """
    source = Source(path, encoding, sep, sheet)
    numbers = NumberReader(source, decimal, na_values)
    layout = find_layout(source, header, need_values=False)
    grid = layout.grid
    if layout.name:
        ids = grid.names[1 + (layout.n_annotations or 0) :]
        grid.check_names(ids, "sample")
        numbers.add_markers(layout.missing_markers)
        if layout.name == "GCT":
            for _ in grid:  # its counts can only be checked at the end
                pass
        fields = {
            name: ([line] * len(ids), cells)
            for name, (line, cells) in layout.sample_fields.items()
        }
        table = typed_columns(fields, ids, numbers).rename_axis("sample")
        table = table.reset_index()
        return table.set_index(table.columns[_id_position(source, list(table), index)])

    lines, columns = grid.columns()
    # A column with neither a heading nor a value is only spacing.
    named = [
        (name, own)
        for i, (name, own) in enumerate(zip(grid.names, columns, strict=True))
        if name or not i or "".join(own).strip()
    ]
    names = [name for name, _ in named]
    grid.check_names([names[0] or "sample id", *names[1:]], "column")
    id_name, cells = named.pop(_id_position(source, names, index))
    ids = [cell.strip() for cell in cells]
    grid.check_ids(
        ids,
        lines,
        "sample",
        "Keep one row of each, or choose another column with index=.",
    )
    fields = {name: (lines, list(own)) for name, own in named}
    return typed_columns(fields, ids, numbers).rename_axis(id_name or "sample")


def typed_columns(
    fields: Mapping[str, tuple[list[int], list[str]]],
    ids: list[str],
    numbers: NumberReader,
) -> pd.DataFrame:
    """Make a table from each field's lines and cells."""
    if numbers.decimal is None:
        distinct = {cell for _, cells in fields.values() for cell in cells}
        numbers.decimal = numbers.find_decimal(
            UNIT.join(filter(_DECIMAL.fullmatch, distinct))
        )
    columns = {
        name: _typed(name, lines, cells, numbers)
        for name, (lines, cells) in fields.items()
    }
    return pd.DataFrame(columns, pd.Index(ids))


def _id_position(source: Source, names: list[str], index: str | None) -> int:
    if index is not None:
        if index not in names:
            raise source.error(f"there is no column '{index}'. {suggest(index, names)}")
        return names.index(index)
    plain = list(map(plain_name, names))
    return next(
        (plain.index(heading) for heading in _ID_HEADINGS if heading in plain), 0
    )


def _typed(name: str, lines: list[int], cells: list[str], numbers: NumberReader) -> Any:
    text = pd.Series([cell.strip() for cell in cells], dtype=object)
    is_id = bool(_ID_COLUMN.search(name))
    missing = text.str.lower().isin(numbers.markers).to_numpy()
    seen = text[~missing].unique().tolist()
    if not is_id and not any(map(_PADDED_NUMBER.fullmatch, seen)):
        values, unread = numbers.coerce(cells)
        if not unread.any():
            whole = (values == np.round(values)).all() and np.abs(values).max(
                initial=0
            ) < 2**53
            return values.astype(np.int64) if whole else values
        n_numbers = np.count_nonzero(~missing & ~unread)
        few = unread.sum() <= _FEW * n_numbers
        if few or all(map(_DECIMAL.fullmatch, text[unread])):
            row = int(unread.argmax())
            warn(
                f"{numbers.source.where(lines[row])}: found {text[row][:40]!r} in the "
                f"numeric column {name!r}, which is kept as text. Correct it, list it "
                "in na_values=, or give the decimal mark with decimal=."
            )
    spellings: dict[str, str] = {}
    for label in [] if is_id else seen:
        if (first := spellings.setdefault(label.casefold(), label)) != label:
            warn(
                f"{numbers.source.where(lines[text.tolist().index(label)])}: column "
                f"{name!r} has both {first[:40]!r} and {label[:40]!r}, which count as "
                "two categories. If they are one, spell them alike with .str.lower()."
            )
            break
    return pd.Series(text.mask(missing).tolist()).array
