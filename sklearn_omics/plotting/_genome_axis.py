"""A horizontal axis that runs through the chromosomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.genome import chromosome_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class GenomeAxis:
    """Lays a table's chromosomes end to end, each as long as its positions span."""

    def __init__(self, table: pd.DataFrame) -> None:
        places = table.filter(["position", "start", "end"]).to_numpy(float)
        chromosome = chromosome_names(table["chromosome"])
        low = pd.Series(places.min(axis=1)).groupby(chromosome, observed=True).min()
        high = pd.Series(places.max(axis=1)).groupby(chromosome, observed=True).max()
        self._names = pd.Index(low.index.tolist())
        spans = (high - low).to_numpy()
        gap = spans.sum() / 500 or 1.0
        self._edges = np.append(0, np.cumsum(spans + 2 * gap))
        self._offsets = self._edges[:-1] + gap - low.to_numpy()

    def place(self, chromosome: Any, position: Any) -> NDArray:
        """Return where some loci lie on the axis."""
        codes = self._names.get_indexer(np.asarray(chromosome_names(chromosome)))
        return self._offsets[codes] + np.asarray(position, dtype=float)

    def draw(self, ax: Axes) -> None:
        """Shade every other chromosome, and name those that have room."""
        edges = self._edges
        for start, stop in zip(edges[1::2], edges[2::2], strict=False):
            ax.axvspan(start, stop, color="0.95", linewidth=0, zorder=0)
        ticks: dict[float, str] = {}
        for name, middle in zip(self._names, (edges[:-1] + edges[1:]) / 2, strict=True):
            if not ticks or middle - max(ticks) > edges[-1] / 36:
                ticks[middle] = name
        ax.set_xticks(list(ticks), list(ticks.values()), fontsize="small")
        ax.tick_params(axis="x", length=0)
        ax.set(xlim=(0, edges[-1]), xlabel="Chromosome")
