"""Copy-number segments: reading them, and turning them into a block of genes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.genome import check_positions, chromosome_names
from sklearn_omics._core.messages import preview
from sklearn_omics.io._grid import Grid, plain_name
from sklearn_omics.io._source import UNIT, FilePath, Source
from sklearn_omics.io._values import NumberReader

# Each column's usual headings, as `plain_name` spells them.
_HEADINGS = {
    "sample": r"id|sample(id|name)?|(gdc)?aliquot(id)?|array|trackname",
    "chromosome": r"chr(om(osome)?)?",
    "start": r"(loc|chrom|seg)?start(pos(ition)?|bp)?",
    "end": r"(loc|chrom|seg)?(end|stop)(pos(ition)?|bp)?",
    "n_probes": r"(n|num)?(probes|mark(er)?s?)",
    "segment_mean": r"(seg(ment)?)?mean|value|log2(ratio)?|segcn",
}
_CHROMOSOME_SPAN = 2.0**34  # longer than any chromosome


def read_segments(
    path: FilePath,
    *,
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
        The file, which may be compressed, with the headings of DNAcopy, cBioPortal,
        GISTIC, the GDC or Xena.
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
    grid = Grid.find(source, source.rows(), header)
    places, numbers = _find_columns(grid), NumberReader(source, decimal, na_values)
    lines, cells = grid.columns()
    columns: dict[str, Any] = {"n_probes": np.nan}
    # The means come first: they show the decimal mark.
    for name, place in reversed(places.items()):
        if name in ("sample", "chromosome"):
            columns[name] = [cell.strip() for cell in cells[place]]
            grid.check_ids(columns[name], lines, name, None)
            continue
        heading = grid.names[place]
        values = numbers.read(UNIT.join(cells[place]), lines, [heading])
        whole = (values == values.round()) & (np.abs(values) < _CHROMOSOME_SPAN)
        if name in ("start", "end") and not whole.all():
            raise source.error(
                f"{heading!r} must be a whole number of bases.", lines[whole.argmin()]
            )
        columns[name] = (
            values.astype(np.int64)
            if name != "segment_mean" and whole.all()
            else values
        )
    if (backwards := columns["end"] < columns["start"]).any():
        raise source.error(
            "this segment ends before it starts.", lines[backwards.argmax()]
        )
    columns["chromosome"] = list(chromosome_names(columns["chromosome"]))
    return pd.DataFrame({name: columns[name] for name in _HEADINGS})


def _find_columns(grid: Grid) -> dict[str, int]:
    plain = list(map(plain_name, grid.names))
    places: dict[str, int] = {}
    for name, pattern in _HEADINGS.items():
        found = [
            place
            for place, heading in enumerate(plain)
            if re.fullmatch(pattern, heading)
        ]
        if name == "sample":
            found = found[:1] or [0]
        if len(found) == 1 and found[0] not in places.values():
            places[name] = found[0]
        elif name != "n_probes":
            raise grid.source.error(
                f"expected one column for the {name.replace('_', ' ')}, among "
                f"{preview(grid.names, 8)}. Head them {', '.join(_HEADINGS)}.",
                grid.line,
            )
    return places


def segments_to_genes(segments: pd.DataFrame, positions: pd.DataFrame) -> pd.DataFrame:
    """Give each gene the mean of the segments that it overlaps, weighted by length.

    Parameters
    ----------
    segments : DataFrame
        As from :func:`read_segments`. Both ends of a segment count.
    positions : DataFrame
        By gene: ``chromosome``, and ``start`` and ``end`` or ``position``, on the same
        genome build.

    Returns
    -------
    DataFrame of shape (n_samples, n_genes)
        NaN where no segment overlaps. Genes without a position, or that no sample
        covers, are left out.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.io import segments_to_genes
    >>> segments = pd.DataFrame(
    ...     {"sample": "p1", "chromosome": 8, "start": [1, 51], "end": [50, 90]}
    ... ).assign(segment_mean=[0.0, 1.0])
    >>> genes = pd.DataFrame({"chromosome": "chr8", "start": 41, "end": 80}, ["MYC"])
    >>> segments_to_genes(segments, genes)
             MYC
    sample
    p1      0.75
    """
    needed = [name for name in _HEADINGS if name != "n_probes"]
    if absent := [name for name in needed if name not in segments]:
        raise ValueError(
            f"segments lacks the column(s) {preview(absent)}. Use read_segments."
        )
    genes, segments = check_positions(positions), segments[needed].dropna()
    known, own = (
        genes["chromosome"].cat.categories,
        chromosome_names(segments["chromosome"]),
    )
    own, known_codes = (
        known.get_indexer(np.asarray(own)),
        genes["chromosome"].cat.codes.to_numpy(),
    )
    if (own < 0).all():
        raise ValueError(
            "No chromosome is shared: the segments have "
            f"{preview(segments['chromosome'].unique())}, and the positions "
            f"{preview(known)}. Name them alike."
        )
    # On one line through all chromosomes, each sample is a step function.
    spans = np.sort(genes[["start", "end"]].to_numpy(), axis=1)
    spans = (spans + [0, 1] + _CHROMOSOME_SPAN * known_codes[:, None]).T
    steps = (
        segments[["start", "end"]].to_numpy(float)
        + [0, 1]
        + _CHROMOSOME_SPAN * own[:, None]
    )
    means, rows = segments["segment_mean"].to_numpy(float), {}
    for sample, part in segments.groupby(
        "sample", sort=False, observed=True
    ).indices.items():
        part = part[own[part] >= 0]
        part = part[steps[part, 0].argsort()]
        if (nested := np.diff(steps[part, 1]) <= 0).any():
            row = segments.iloc[part[nested.argmax() + 1]]
            raise ValueError(
                f"Sample '{sample}' has a segment inside another, at chromosome "
                f"{row['chromosome']}:{row['start']}. Keep one profile for each sample."
            )
        rows[sample] = _overlap_means(steps[part], means[part], spans)
    index = pd.Index(segments["sample"].unique(), name="sample")
    values = np.array([rows[sample] for sample in index])
    covered = ~np.isnan(values).all(axis=0)
    return pd.DataFrame(values[:, covered], index, genes.index[covered], copy=False)


def _overlap_means(steps: NDArray, means: NDArray, spans: NDArray) -> NDArray:
    (starts, stops), (left, right) = steps.T, spans
    if not len(means):
        return np.full(len(left), np.nan)
    starts = np.maximum(starts, np.append(-np.inf, stops[:-1]))
    first, last = stops.searchsorted(left, "right"), starts.searchsorted(right) - 1
    result = np.where(first == last, means[last], np.nan)
    for gene in np.flatnonzero(first < last):
        own = slice(first[gene], last[gene] + 1)
        lengths = np.minimum(stops[own], right[gene]) - np.maximum(
            starts[own], left[gene]
        )
        result[gene] = lengths @ means[own] / lengths.sum()
    return result
