"""The GDC's sample sheet, which names the sample and the case of each file."""

from __future__ import annotations

import re
from itertools import compress
from pathlib import Path

import pandas as pd

from sklearn_omics._core.messages import preview
from sklearn_omics._core.patients import is_normal_tissue
from sklearn_omics.io._grid import Grid
from sklearn_omics.io._headings import plain_name
from sklearn_omics.io._source import FilePath, Source

# As `plain_name` spells them.
TISSUE_HEADINGS = ("sampletype", "tissuetype", "tumordescriptor")
NORMAL_TISSUE = re.compile(r"\bnormal", re.IGNORECASE)
# A file that was made from several samples lists them all in each of these.
_LIST_HEADINGS = ("sampleid", "caseid", *TISSUE_HEADINGS)
_COMMA = ", "


def sheet_in(folder: Path) -> Path | None:
    """Find the sample sheet of a download."""
    sheets = sorted(folder.glob("gdc_sample_sheet*"))
    if len(sheets) > 1:
        raise ValueError(
            f"{folder} has the sample sheets {preview(sheet.name for sheet in sheets)}."
            " Choose one with sample_sheet=."
        )
    return sheets[0] if sheets else None


def file_key(file: FilePath) -> str:
    """Name a file alike before and after it is unpacked."""
    return Path(file).name.removesuffix(".gz")


def read_sheet(path: FilePath) -> pd.DataFrame:
    """Return the sheet as text, with a column ``Sample ID``, indexed by `file_key`."""
    source = Source(path)
    grid = Grid.find(source, source.rows())
    file_place = grid.position("File Name", "sample_sheet")
    sample_place = grid.position("Sample ID", "sample_sheet")
    lines, columns = grid.columns()
    grid.check_ids(columns[sample_place], lines, "sample")
    files = list(map(file_key, columns[file_place]))
    grid.check_unique(files, lines, "file", "List each file once.")
    sheet = pd.DataFrame(dict(zip(grid.names, columns, strict=True)), files)
    return one_tumour_a_row(
        sheet.rename(columns={grid.names[sample_place]: "Sample ID"})
    )


def one_tumour_a_row(sheet: pd.DataFrame) -> pd.DataFrame:
    """Take a tumour's matched normal out of its row, and name pooled samples once.

    The row of a MAF has samples such as ``C3L-1-31, C3L-1-01``, of the case
    ``C3L-1, C3L-1`` and the tissues ``Normal, Tumor``.
    """
    headings = {plain_name(str(name)): name for name in sheet}
    if not {"filename", "sampleid"} <= headings.keys():
        return sheet
    kinds = [kind for kind in _LIST_HEADINGS if kind in headings]
    names = [headings[kind] for kind in kinds]
    rows = [
        _tumour_of(dict(zip(kinds, cells, strict=True)))
        for cells in sheet[names].fillna("").astype(str).to_numpy()
    ]
    sheet = sheet.copy()
    sheet[names] = pd.DataFrame(rows, sheet.index, names)
    return sheet


def _tumour_of(cells: dict[str, str]) -> list[str]:
    lists = {kind: cell.split(_COMMA) for kind, cell in cells.items()}
    samples = lists["sampleid"]
    if len(samples) == 1:
        return list(cells.values())
    is_normal = is_normal_tissue(samples)
    for kind in TISSUE_HEADINGS:
        if len(lists.get(kind, ())) == len(samples):
            is_normal = is_normal | [bool(NORMAL_TISSUE.search(n)) for n in lists[kind]]
    if not is_normal.all():
        for kind, items in lists.items():
            if len(items) == len(samples):
                lists[kind] = list(compress(items, ~is_normal))
    return [_COMMA.join(dict.fromkeys(items)) for items in lists.values()]
