"""The reader of read counts that come as one file a sample."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.messages import check_option, preview, warn
from sklearn_omics.io._chunks import read_chunks
from sklearn_omics.io._features import (
    AGGREGATES,
    combine_columns,
    combine_rows,
    warn_of_dates,
)
from sklearn_omics.io._grid import Grid
from sklearn_omics.io._headings import (
    ANNOTATION_HEADING,
    COUNTER,
    ID_HEADING,
    NUMBER,
    find_publisher,
    plain_name,
    sample_of_file,
)
from sklearn_omics.io._sample_sheet import file_key, read_sheet, sheet_in
from sklearn_omics.io._source import UNIT, FilePath, Source
from sklearn_omics.io._values import NumberReader

# How each tool names its file of counts, among the others that it leaves in a folder.
_TOOL_FILE = re.compile(
    r"(htseq[._]counts|star_gene_counts|ReadsPerGene|quant\.genes\.sf|quant\.sf"
    r"|abundance\.tsv|genes\.results|mirnas\.quantification)(?!.*\.parcel$)"
)
_COMPANION_FILE = re.compile(
    r"\..*|(gdc_)?manifest.*|annotations\.txt|readme.*|gdc_sample_sheet.*"
    r"|.*\.(log|json|parcel|summary|maf|maf\.gz)",
    re.IGNORECASE,
)
# The counts of salmon, kallisto and RSEM, which need not be whole.
_ESTIMATES = ("numreads", "estcounts", "expectedcount", "rawcount")
_STAR_HEADINGS = ["gene_id", "unstranded", "stranded_first", "stranded_second"]


def read_counts(
    paths: FilePath | Iterable[FilePath] | Mapping[str, FilePath],
    *,
    sample_sheet: FilePath | None = None,
    index: str | int | None = None,
    column: str | int | None = None,
    duplicates: str = "error",
    header: int | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    r"""Read RNA-seq counts that come as one file a sample.

    It reads the files of HTSeq, STAR (also as the GDC has them), salmon, kallisto,
    RSEM and featureCounts, and any table of genes with one column of counts. The rows
    that count unassigned reads, such as ``__no_feature`` and ``N_unmapped``, are left
    out.

    Parameters
    ----------
    paths : path, list of paths or mapping
        A folder, which is searched with its subfolders; the files; or each sample's
        file by name. Files may be compressed.
    sample_sheet : path, default=None
        The GDC's sample sheet, or any table with the columns ``File Name`` and
        ``Sample ID``. By default a ``gdc_sample_sheet*`` in the folder. Without one, a
        sample is named after its file or, if the files have one name, its folder.
    index : str or int, default=None
        The column of gene ids, such as the GDC's ``"gene_name"``, by heading or by
        position from zero. Genes that share an id are then summed. By default the
        first column.
    column : str or int, default=None
        The column of values, by heading or by position. By default the counts; for
        STAR ``"unstranded"``, beside ``"stranded_first"`` and ``"stranded_second"``.
    duplicates : {"error", "mean", "median", "sum", "max", "first"}, default="error"
        What to do with several files of one sample.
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
    DataFrame of shape (n_samples, n_genes)
        The counts, as floats.

    Raises
    ------
    FileFormatError
        If a file is malformed, or lists other genes than the first.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.io import read_counts
    >>> folder = pathlib.Path(tempfile.mkdtemp())
    >>> _ = (folder / "p1.counts").write_text("MYC\t7\nTP53\t0\n__no_feature\t90\n")
    >>> _ = (folder / "p2.counts").write_text("MYC\t2\nTP53\t5\n__no_feature\t80\n")
    >>> read_counts(folder)
            MYC  TP53
    sample
    p1      7.0   0.0
    p2      2.0   5.0
    """
    check_option(duplicates, "duplicates", ("error", *AGGREGATES))
    samples, files = _name_files(paths, sample_sheet)
    repeated = samples[samples.duplicated()].unique()
    if len(repeated) and duplicates == "error":
        raise ValueError(
            f"Sample(s) {preview(repeated)} have several files. Pass duplicates='sum' "
            "or 'first', or name the files yourself with a mapping of sample to file."
        )
    counts = (
        _CountFile(Source(file, encoding, sep, sheet), header, index, column, decimal)
        for file in files
    )
    first = next(counts)
    is_gene = first.find_genes(may_repeat=index is not None)
    genes = pd.Index(first.ids[is_gene], dtype=object).str.strip()
    warn_of_dates(genes.tolist(), f"{first.source.where()}: ")
    values = np.empty((len(files), len(genes)))
    values[0] = first.values[is_gene]
    for row, other in enumerate(counts, start=1):
        values[row] = other.values_like(first, is_gene)

    X = pd.DataFrame(values, samples, genes, copy=False)
    if not genes.is_unique:
        X = combine_columns(values, genes, samples, "sum")
    return combine_rows(X, samples, duplicates) if len(repeated) else X


class _CountFile:
    """The ids and values of every row of one sample's file."""

    def __init__(
        self,
        source: Source,
        header: int | None,
        index: str | int | None,
        column: str | int | None,
        decimal: str | None,
    ) -> None:
        self.source = source
        grid = _count_grid(source, header)
        self.grid = grid
        id_place = 0 if index is None else grid.position(index, "index")
        value_place = _value_place(grid, column, id_place)
        self.heading = grid.names[value_place]
        numbers = NumberReader(source, decimal, ())
        numbers.expects_integers = plain_name(self.heading) not in _ESTIMATES
        table = self._read([id_place], [value_place])
        kind = table[value_place].dtype.kind
        # pandas takes 1.200 for a fraction, whatever the decimal mark.
        is_doubtful = numbers.expects_integers or decimal == ","
        if kind == "f" and is_doubtful:
            self.grid = _count_grid(source, header)
            table = self._read([id_place, value_place], [])
        if table[value_place].dtype.kind not in "iuf":
            table = self._as_numbers(table, id_place, value_place, numbers)
        self.lines = table.index
        self.ids = table[id_place].array
        self.values = table[value_place].to_numpy(float)
        is_count = np.isfinite(self.values) & (self.values >= 0)
        if not is_count.all():
            raise source.error(
                f"{self.heading!r} is missing or negative here, which no count is.",
                self.lines[is_count.argmin()],
            )

    def _read(self, text: list[int], numeric: list[int]) -> pd.DataFrame:
        chunks = list(read_chunks(self.grid, text, numeric))
        if not chunks:
            raise self.source.error("the file has no counts.", self.grid.line)
        return pd.concat(chunks) if len(chunks) > 1 else chunks[0]

    def _as_numbers(
        self,
        table: pd.DataFrame,
        id_place: int,
        value_place: int,
        numbers: NumberReader,
    ) -> pd.DataFrame:
        """Read the values of a file that has empty rows, comments or text."""
        cells = table[value_place].astype(str).str.strip()
        is_spacing = table[id_place].str.match(r"\s*(#|$)") & (cells == "")
        table = table[~is_spacing].copy()
        if table.empty:
            raise self.source.error("the file has no counts.", self.grid.line)
        table[value_place] = numbers.read(
            UNIT.join(cells[~is_spacing]), table.index.tolist(), [self.heading]
        )
        return table

    def find_genes(self, may_repeat: bool) -> NDArray[np.bool_]:
        """Mark the rows that are genes, and check their ids."""
        ids = np.array([name.strip() for name in self.ids.tolist()], dtype=object)
        is_gene = np.array([not COUNTER.fullmatch(name) for name in ids])
        genes = ids[is_gene].tolist()
        lines = self.lines[is_gene].tolist()
        self.grid.check_ids(genes, lines, "gene")
        if not may_repeat:
            remedy = "To sum them, name the column of ids with index=."
            self.grid.check_unique(genes, lines, "gene", remedy)
        return is_gene

    def values_like(self, first: _CountFile, is_gene: NDArray) -> NDArray:
        """Return the values of the first file's genes, in its order."""
        if self.ids.equals(first.ids):
            return self.values[is_gene]
        kept = self.find_genes(may_repeat=True)
        mine = pd.Index(self.ids[kept]).str.strip()
        theirs = pd.Index(first.ids[is_gene]).str.strip()
        if not mine.sort_values().equals(theirs.sort_values()):
            different = mine.symmetric_difference(theirs)
            raise self.source.error(
                f"this file has {len(mine):,} genes, and {first.source.where()} has "
                f"{len(theirs):,}; only one has {preview(different, 3) or 'repeats'}. "
                "One is truncated, or they were counted with different annotations."
            )
        values = np.empty(len(theirs))
        values[theirs.argsort()] = self.values[kept][mine.argsort()]
        return values


def _count_grid(source: Source, header: int | None) -> Grid:
    """Find the table, name its columns if the tool did not, and pass STAR's totals."""
    grid = Grid.find(source, source.rows(), header)
    if _lacks_header(grid):
        first = grid.names[0]
        is_star = COUNTER.fullmatch(first) and len(grid.names) == len(_STAR_HEADINGS)
        # HTSeq can put names and descriptions between the id and the count.
        between = [
            f"column {place}" if NUMBER.fullmatch(cell) else "gene_name"
            for place, cell in enumerate(grid.names[1:-1], start=1)
        ]
        names = _STAR_HEADINGS if is_star else ["gene_id", *between, "count"]
        grid = grid.without_header(names)
    grid.skip_while(lambda cells: bool(COUNTER.fullmatch(cells[0])))
    return grid


def _lacks_header(grid: Grid) -> bool:
    """Say whether the first row has a count, or an id shaped like the next row's."""
    first, *_, last = grid.names
    if not first or ID_HEADING.fullmatch(plain_name(first)):
        return False
    shape = re.sub(r"\d+", "0", first)
    is_alike = any(re.sub(r"\d+", "0", cells[0]) == shape for cells in grid.peek()[:1])
    return is_alike or bool(NUMBER.fullmatch(last))


def _value_place(grid: Grid, column: str | int | None, id_place: int) -> int:
    if column is None:
        column = find_publisher(grid.names).column
    if column is not None:
        places = [grid.position(column, "column")]
    elif len(grid.names) == 2:
        places = [1]
    else:
        places = [
            place
            for place, name in enumerate(grid.names)
            if place and not ANNOTATION_HEADING.fullmatch(plain_name(name))
        ]
    places = [place for place in places if place != id_place]
    if len(places) != 1:
        raise grid.source.error(
            f"cannot tell which of {preview(grid.names, 8)} holds the counts. Name it "
            "with column=, or use read_matrix for a table of several samples.",
            grid.line,
        )
    return places[0]


def _name_files(
    paths: FilePath | Iterable[FilePath] | Mapping[str, FilePath],
    sample_sheet: FilePath | None,
) -> tuple[pd.Index, list[Path]]:
    """Return the name of each file's sample, and the files."""
    if isinstance(paths, Mapping):
        files = [Path(file) for file in paths.values()]
    elif not isinstance(paths, str | os.PathLike):
        files = [Path(file) for file in paths]
    elif (folder := Path(paths).expanduser()).is_dir():
        sample_sheet = sample_sheet or sheet_in(folder)
        files = _files_in(folder, sample_sheet)
    else:
        files = [folder]
    if not files:
        raise FileNotFoundError(f"Found no file of counts in {paths}.")
    if isinstance(paths, Mapping):
        samples = [str(name) for name in paths]
    elif sample_sheet is None:
        samples = [sample_of_file(file) for file in files]
        folders = [file.resolve().parent.name for file in files]
        if len(set(samples)) == 1 and len(set(folders)) > 1:
            samples = folders
    else:
        samples = _samples_in_sheet(Source(sample_sheet), files)
    return pd.Index(samples, name="sample"), files


def _files_in(folder: Path, sample_sheet: FilePath | None) -> list[Path]:
    """Find the files that a tool names as its counts, or else every table."""
    sheet = sample_sheet and Path(sample_sheet).name
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and file.name != sheet
        and not _COMPANION_FILE.fullmatch(file.name)
    ]
    kinds = {file: _tool_of(file.name) for file in files}
    tools = set(kinds.values()) - {None}
    if len(tools) > 1:
        raise ValueError(
            f"{folder} has several kinds of counts: {preview(sorted(tools))}. Pass the "
            "files of one kind, as in sorted(Path(folder).rglob('quant.sf'))."
        )
    return [file for file in files if kinds[file]] if tools else files


def _tool_of(name: str) -> str | None:
    match = _TOOL_FILE.search(name)
    return match[1] if match else None


def _samples_in_sheet(source: Source, files: list[Path]) -> list[str]:
    sample_of = read_sheet(source.file)["Sample ID"].to_dict()
    present = list(map(file_key, files))
    if unlisted := [name for name in present if name not in sample_of]:
        raise source.error(
            f"the sheet does not list {preview(unlisted, 3)}. Use the sheet of this "
            "download, or pass only the files that it lists."
        )
    if len(set(present)) < len(present):
        repeated = [name for name in present if present.count(name) > 1]
        raise ValueError(f"There are two copies of '{repeated[0]}'. Remove one.")
    tool = _tool_of(present[0])
    absent = [name for name in sample_of.keys() - present if _tool_of(name) == tool]
    if absent:
        warn(
            f"{source.where()} lists {len(absent)} more file(s) than were read, such "
            f"as {preview(sorted(absent), 3)}. Is the download complete?"
        )
    return [sample_of[name] for name in present]
