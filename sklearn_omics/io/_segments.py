"""The reader of copy-number segments."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.genome import chromosome_names
from sklearn_omics._core.messages import preview
from sklearn_omics.io._grid import Grid
from sklearn_omics.io._headings import are_row_numbers, plain_name, sample_of_file
from sklearn_omics.io._source import UNIT, FilePath, Source
from sklearn_omics.io._values import NumberReader, integers_if_whole

# Each column's usual headings as `plain_name` spells them, in order of preference.
_HEADINGS = {
    "sample": [
        r"id|sample(id|name)?|(gdc)?aliquot(id)?|array|trackname",
        r"(tumou?r)?(sample)?barcode",
    ],
    "chromosome": [r"chr(om(osome)?)?|contig|seqnames"],
    "start": [r"(loc|chrom|seg)?start(pos(ition)?|bp)?"],
    "end": [r"(loc|chrom|seg)?(end|stop)(pos(ition)?|bp)?"],
    "n_probes": [r"(n|no|num)?(of)?(probes|mark(er)?s?|bins|snps)|numpoints.*"],
    "segment_mean": [
        r"(seg(ment)?)?mean|value|log2(ratio)?|segcn",
        r"(seg(ment)?|cnlr)(mean|median).*|(mean|median)?log2?(r|ratio|copyratio)",
    ],
}
# IGV defines the format by these positions.
_POSITIONS = {"sample": 0, "chromosome": 1, "start": 2, "end": 3}
_LONGEST_CHROMOSOME = 2**34
_MAX_DEPTH = 1.25  # One sample's segments may overlap a little at their ends.


def read_segments(
    path: FilePath,
    *,
    index: str | int | None = None,
    column: str | int | None = None,
    na_values: Iterable[str] | str = (),
    header: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read copy-number segments from a SEG file.

    Parameters
    ----------
    path : str or path-like
        The file, which may be compressed. Columns are found by the headings of
        DNAcopy, cBioPortal, GISTIC, the GDC, Xena, CNVkit or GATK. With other headings
        or none, they are the sample, chromosome, start, end, perhaps the number of
        probes, and the value.
    index : str or int, default=None
        The column of sample ids, by heading or by position from zero. A file without
        one, such as CNVkit's ``.cns``, holds one sample, named after the file.
    column : str or int, default=None
        The column of values, by heading or by position.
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
        ``sample``, ``chromosome`` (without ``chr``), ``start``, ``end``, ``n_probes``
        (NaN if the file lacks it) and ``segment_mean``.

    Raises
    ------
    FileFormatError
        If the file is malformed or ambiguous. The message names the line.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.io import read_segments
    >>> path = pathlib.Path(tempfile.mkdtemp(), "tumours.seg")
    >>> _ = path.write_text("ID,chrom,loc.start,loc.end,seg.mean\n07,chr8,1,90,0.4")
    >>> read_segments(path)
      sample chromosome  start  end  n_probes  segment_mean
    0     07          8      1   90       NaN           0.4
    """
    source = Source(path, encoding, sep, sheet)
    numbers = NumberReader(source, decimal, na_values)
    # GATK starts its files with a SAM header.
    rows = (row for row in source.rows() if not row.first.startswith("@"))
    grid = Grid.find(source, rows, header)
    if len(grid.names) > 4 and all(name[:1].isdigit() for name in grid.names[2:4]):
        grid = grid.without_header([f"column {n}" for n in range(len(grid.names))])
    is_by_position = isinstance(index, int) or isinstance(column, int)
    firsts = [cells[0] for cells in grid.peek()]
    are_distinct = len(set(firsts)) == len(firsts)  # A sample's number would repeat.
    if not is_by_position and are_distinct and are_row_numbers(grid.names[0], firsts):
        grid = grid.select(list(range(1, len(grid.names))))
    places = _find_columns(grid, index, column)
    lines, cells = grid.columns()

    def read_numbers(name: str) -> NDArray:
        place = places[name]
        return numbers.read(UNIT.join(cells[place]), lines, [grid.names[place]])

    def read_labels(name: str) -> list[str]:
        grid.check_ids(cells[places[name]], lines, name)
        return cells[places[name]]

    # The means come first: they show the decimal mark.
    columns: dict[str, Any] = {"segment_mean": read_numbers("segment_mean")}
    for name in ("start", "end"):
        values = read_numbers(name)
        is_position = (values >= 0) & (values < _LONGEST_CHROMOSOME)
        if not is_position.all():
            raise source.error(
                f"{grid.names[places[name]]!r} must be a number of bases.",
                lines[is_position.argmin()],
            )
        columns[name] = integers_if_whole(values)
    is_backwards = columns["end"] < columns["start"]
    if is_backwards.any():
        raise source.error(
            "this segment ends before it starts.", lines[is_backwards.argmax()]
        )
    columns["chromosome"] = list(chromosome_names(read_labels("chromosome")))
    columns["n_probes"] = np.nan
    if "n_probes" in places:
        columns["n_probes"] = integers_if_whole(read_numbers("n_probes"))
    columns["sample"] = sample_of_file(source.file)
    if "sample" in places:
        columns["sample"] = read_labels("sample")
    segments = pd.DataFrame({name: columns[name] for name in _HEADINGS})
    if "sample" not in places and _depth(segments) > _MAX_DEPTH:
        raise source.error(
            "the segments overlap, as those of several samples do, but no column has a "
            "usual heading for the sample. Name it with index=."
        )
    return segments


def _depth(segments: pd.DataFrame) -> float:
    """Return how many segments cover a base, on average."""
    chromosomes = segments.groupby("chromosome")
    spans = chromosomes["end"].max() - chromosomes["start"].min()
    return (segments["end"] - segments["start"]).sum() / max(spans.sum(), 1)


def _find_columns(
    grid: Grid, index: str | int | None, column: str | int | None
) -> dict[str, int]:
    """Find each column: as given, by its heading, or by its position."""
    places = _columns_by_heading(grid)
    if index is not None:
        places["sample"] = grid.position(index, "index")
    if column is not None:
        places["segment_mean"] = grid.position(column, "column")
    width = len(grid.names)
    in_order = all(
        places.get(name, place) == place for name, place in _POSITIONS.items()
    )
    if in_order and width > len(_POSITIONS):
        places = _POSITIONS | places
        # Among more columns, the last is as often a call or a p-value as the value.
        if width == 6 and places.get("segment_mean", 5) == 5 and _are_counts(grid, 4):
            places.setdefault("n_probes", 4)
        if width == 5 or (width == 6 and places.get("n_probes") == 4):
            places.setdefault("segment_mean", width - 1)
    elif 0 not in places.values():
        places.setdefault("sample", 0)
    for name in ("chromosome", "start", "end", "segment_mean"):
        if list(places.values()).count(places.get(name, -1)) != 1:
            remedy = (
                "Name it with column=."
                if name == "segment_mean"
                else f"Head it '{name}'."
            )
            raise grid.source.error(
                f"expected one column for the {name.replace('_', ' ')}, among "
                f"{preview(grid.names, 10)}. {remedy}",
                grid.line,
            )
    return places


def _columns_by_heading(grid: Grid) -> dict[str, int]:
    plain = list(map(plain_name, grid.names))
    places: dict[str, int] = {}
    for name, patterns in _HEADINGS.items():
        for pattern in patterns:
            found = [
                n for n, heading in enumerate(plain) if re.fullmatch(pattern, heading)
            ]
            if len(found) == 1 or (found and name == "sample"):
                places[name] = found[0]
            if found:
                break
    return places


def _are_counts(grid: Grid, place: int) -> bool:
    return all(cells[place].removesuffix(".0").isdigit() for cells in grid.peek())
