"""A horizontal axis that runs through the chromosomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.genome import chromosome_names
from sklearn_omics.plotting._text import POINTS_PER_INCH, area_of, text_width

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GENOME_AREA = (8.2, 2.1)  # inches


class GenomeAxis:
    """Lays a table's chromosomes end to end, each as long as its positions span.

    A single chromosome keeps its own positions, which the axis then shows.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        positions = pd.Series(table["position"].to_numpy(float))
        chromosomes = chromosome_names(table["chromosome"])
        extents = positions.groupby(chromosomes, observed=True).agg(["min", "max"])
        self._names = pd.Index(extents.index.tolist())
        first = extents["min"].to_numpy()
        spans = extents["max"].to_numpy() - first
        gap = spans.sum() / 500 or 1.0
        self._edges = np.append(0, np.cumsum(spans + 2 * gap))
        if len(self._names) == 1:
            self._edges += first[0] - gap
        self._offsets = self._edges[:-1] + gap - first

    def place(self, loci: pd.DataFrame, column: str = "position") -> NDArray:
        """Return where the rows of a table lie on the axis."""
        chromosomes = np.asarray(chromosome_names(loci["chromosome"]))
        offsets = self._offsets[self._names.get_indexer(chromosomes)]
        return offsets + loci[column].to_numpy(float)

    def draw(self, ax: Axes) -> None:
        """Mark the positions of one chromosome, or the names of several."""
        from matplotlib.ticker import EngFormatter

        ax.set_xlim(self._edges[0], self._edges[-1])
        if len(self._names) == 1:
            ax.xaxis.set_major_formatter(EngFormatter())
            ax.set_xlabel(f"Position on chromosome {self._names[0]}")
            return
        for start, stop in zip(self._edges[1::2], self._edges[2::2], strict=False):
            ax.axvspan(start, stop, color="0.95", linewidth=0, zorder=0)
        ticks = self._names_with_room(POINTS_PER_INCH * area_of(ax)[0])
        ax.set_xticks(list(ticks), list(ticks.values()), fontsize="small")
        ax.tick_params(axis="x", length=0)
        ax.set_xlabel("Chromosome")

    def _names_with_room(self, length: float) -> dict[float, Any]:
        """Return names by place, for an axis of `length` points."""
        middles = (self._edges[:-1] + self._edges[1:]) / 2
        ticks = {}
        free_from = -np.inf
        for name, middle in zip(self._names, middles, strict=True):
            half_width = (text_width([name]) / 2 + 1) * self._edges[-1] / length
            if middle - half_width >= free_from:
                ticks[middle] = name
                free_from = middle + half_width
        return ticks
