"""From copy-number segments to a block of genes."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.genome import check_positions, chromosome_names
from sklearn_omics._core.messages import preview

_NEEDED = ["sample", "chromosome", "start", "end", "segment_mean"]
_CHROMOSOME_SPAN = 2.0**34  # longer than any chromosome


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
    if absent := [name for name in _NEEDED if name not in segments]:
        raise ValueError(
            f"segments lacks the column(s) {preview(absent)}. Use read_segments."
        )
    genes = check_positions(positions)
    segments = segments[_NEEDED].dropna()
    known = genes["chromosome"].cat.categories
    chromosomes = known.get_indexer(
        np.asarray(chromosome_names(segments["chromosome"]))
    )
    if (chromosomes < 0).all():
        raise ValueError(
            "No chromosome is shared: the segments have "
            f"{preview(segments['chromosome'].unique())}, and the positions "
            f"{preview(known)}. Name them alike."
        )
    # On one line through all chromosomes, each sample is a step function.
    spans = _on_one_line(genes, genes["chromosome"].cat.codes.to_numpy())
    steps = _on_one_line(segments, chromosomes)
    means = segments["segment_mean"].to_numpy(float)
    rows_of = segments.groupby("sample", sort=False, observed=True).indices
    samples = pd.Index(segments["sample"].unique(), name="sample")
    values = np.empty((len(samples), len(genes)))
    for position, sample in enumerate(samples):
        rows = rows_of[sample]
        rows = rows[chromosomes[rows] >= 0]
        rows = rows[steps[rows, 0].argsort()]
        is_nested = np.diff(steps[rows, 1]) <= 0
        if is_nested.any():
            inner = segments.iloc[rows[is_nested.argmax() + 1]]
            raise ValueError(
                f"Sample '{sample}' has a segment inside another, at chromosome "
                f"{inner['chromosome']}:{inner['start']}. Keep one profile for each "
                "sample."
            )
        values[position] = _overlap_means(steps[rows], means[rows], spans)
    covered = ~np.isnan(values).all(axis=0)
    if not covered.any():
        raise ValueError(
            "No segment overlaps a gene. Both tables need positions in the same unit, "
            "on the same genome build."
        )
    return pd.DataFrame(values[:, covered], samples, genes.index[covered], copy=False)


def _on_one_line(table: pd.DataFrame, chromosomes: NDArray) -> NDArray:
    """Return half-open intervals, with the chromosomes laid end to end."""
    bounds = np.sort(table[["start", "end"]].to_numpy(float), axis=1)
    return bounds + np.array([0, 1]) + _CHROMOSOME_SPAN * chromosomes[:, None]


def _overlap_means(steps: NDArray, means: NDArray, spans: NDArray) -> NDArray:
    """Average a step function over each span: sum(length * mean) / sum(length)."""
    starts, stops = steps.T
    left, right = spans.T
    if not len(means):
        return np.full(len(left), np.nan)
    # Where two segments overlap, the earlier one has the shared bases.
    starts = np.maximum(starts, np.append(-np.inf, stops[:-1]))
    first = stops.searchsorted(left, "right")
    last = starts.searchsorted(right) - 1
    result = np.where(first == last, means[last], np.nan)
    for gene in np.flatnonzero(first < last):
        touched = slice(first[gene], last[gene] + 1)
        ends = np.minimum(stops[touched], right[gene])
        lengths = ends - np.maximum(starts[touched], left[gene])
        result[gene] = lengths @ means[touched] / lengths.sum()
    return result
