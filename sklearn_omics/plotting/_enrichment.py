"""Displays of gene-set tests."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sklearn_omics._core.blocks import as_list
from sklearn_omics._core.genome import chromosome_names
from sklearn_omics._core.messages import component_name
from sklearn_omics.plotting._base import Display, in_model_order
from sklearn_omics.plotting._style import (
    distinct_colors,
    draw_colorbar,
    legend_beside,
)
from sklearn_omics.plotting._text import (
    label_axes,
    name_columns,
    name_rows,
    row_height,
    wrap,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STRENGTH = "-log10 adjusted p"


@dataclass(eq=False)
class EnrichmentDisplay(Display):
    """The best gene sets of the components, as dots sized by their genes.

    Each component has a column, or one for each block in which it has a result.

    Parameters
    ----------
    table : DataFrame
        From :func:`~sklearn_omics.interpret.over_representation` or
        :func:`~sklearn_omics.interpret.ranked_enrichment`.
    n_sets : int, default=15
        The most gene sets to show. Each component's best come first.
    alpha : float, default=0.05
        Only results with an adjusted p-value under this are drawn.
    max_components : int, default=20
        Of more components than this, the most significant are shown.

    Examples
    --------
    >>> from sklearn_omics.interpret import over_representation
    >>> from sklearn_omics.plotting import EnrichmentDisplay
    >>> genes = [f"g{number}" for number in range(100)]
    >>> table = over_representation(genes[:8], {"cycle": genes[:10]}, universe=genes)
    >>> EnrichmentDisplay(table).plot().ax_.get_yticklabels()[0].get_text()
    'cycle'
    """

    table: pd.DataFrame
    n_sets: int = 15
    alpha: float = 0.05
    max_components: int = 20

    def _shown(self) -> pd.DataFrame:
        """Return the rows to draw, component by component in the model's order."""
        found = self.table[self.table["p_adjusted"] < self.alpha].sort_values("p_value")
        components = in_model_order(found["component"].unique()[: self.max_components])
        found = found[found["component"].isin(components)]
        # The components take turns to choose a set, so that none crowds out the rest.
        turn = found.groupby("component").cumcount().to_numpy()
        sets = found["gene_set"].iloc[turn.argsort(kind="stable")].unique()
        found = found[found["gene_set"].isin(sets[: self.n_sets])]
        place = pd.Index(components).get_indexer(found["component"])
        return _with_series(found.iloc[place.argsort(kind="stable")], self.table)

    def _labels(self) -> tuple[list[str], list[str]]:
        """Return the names of the rows and of the columns."""
        shown = self._shown()
        names = shown.drop_duplicates("gene_set")["name"].astype(str)
        rows = [wrap(name.replace("_", " "), 50) for name in names]
        return rows, [wrap(name, 30) for name in shown["series"].unique()]

    def _area(self) -> tuple[float, float]:
        rows, columns = self._labels()
        width = max(row_height(columns), 0.26) * (len(columns) + 0.4)
        height = max(row_height(rows), 0.26) * (len(rows) + 0.4)
        return max(width, 1.4 if rows else 4.0), max(height, 1.6)

    def _draw(self, ax: Axes, **style: Any) -> None:
        from matplotlib.lines import Line2D

        shown = self._shown()
        if shown.empty:
            ax.set(xticks=[], yticks=[])
            message = f"No adjusted p-value is under {self.alpha:g}."
            ax.text(0.5, 0.5, message, ha="center", transform=ax.transAxes)
            return
        columns, _ = pd.factorize(shown["series"])
        rows, _ = pd.factorize(shown["gene_set"])
        n_genes = shown["genes"].map(len).to_numpy()
        area_per_gene = 180 / n_genes.max()
        dots = {
            "c": -np.log10(shown["p_adjusted"].clip(lower=1e-300)),
            "s": area_per_gene * n_genes,
            "cmap": "viridis_r",
            "vmin": -np.log10(self.alpha),
            "zorder": 2,
        }
        draw_colorbar(ax, ax.scatter(columns, rows, **(dots | style)), _STRENGTH)
        sizes = {
            str(count): Line2D(
                [], [], c="0.5", ls="", marker="o", ms=np.sqrt(area_per_gene * count)
            )
            for count in (n_genes.min(), n_genes.max())
        }
        legend_beside(ax, sizes, title="Genes", column=1)
        row_labels, column_labels = self._labels()
        name_rows(ax, row_labels)
        name_columns(ax, column_labels)
        ax.set(xlim=(-0.7, columns.max() + 0.7), ylim=(rows.max() + 0.7, -0.7))
        ax.grid(color="0.92")


@dataclass(eq=False)
class ChromosomeHitsDisplay(Display):
    """The genes of a component, or of several lists, on each chromosome.

    Each bar stands beside the count that chance would give, and its limits.

    Parameters
    ----------
    table : DataFrame
        From :func:`~sklearn_omics.interpret.over_representation`, with the genes'
        chromosomes as the sets.
    component : int, str or list, default=0
        Which component or gene list; several are drawn side by side, as are a
        component's blocks.
    confidence_level : float, default=0.95
        The coverage of the binomial limits, for each chromosome alone. A bar has a
        star where the adjusted p-value is significant at the same level.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.interpret import over_representation
    >>> from sklearn_omics.plotting import ChromosomeHitsDisplay
    >>> data = make_amplicons(random_state=0)
    >>> table = over_representation(
    ...     data.genes, data.positions["chromosome"], universe=data.expression
    ... )
    >>> len(ChromosomeHitsDisplay(table).plot().ax_.patches)
    5
    """

    table: pd.DataFrame
    component: Any = 0
    confidence_level: float = 0.95

    @property
    def counts(self) -> pd.DataFrame:
        """The rows drawn, in genome order, with ``low`` and ``high`` limits."""
        from scipy.stats import binom

        if "n_selected" not in self.table:
            raise ValueError("The table must come from over_representation.")
        known = self.table["component"].unique()
        names = [component_name(known, wanted) for wanted in as_list(self.component)]
        rows = pd.concat(self.table[self.table["component"] == name] for name in names)
        rows = rows.iloc[chromosome_names(rows["gene_set"]).argsort(kind="stable")]
        share = rows["expected"] / rows["n_selected"].clip(lower=1)
        low, high = binom.interval(self.confidence_level, rows["n_selected"], share)
        return rows.assign(low=low, high=high)

    def _area(self) -> tuple[float, float]:
        counts = self.counts
        n_bars = counts["gene_set"].value_counts().max()
        return max(max(0.3, 0.11 * n_bars) * counts["gene_set"].nunique(), 3.5), 2.5

    def _draw(self, ax: Axes, **style: Any) -> None:
        counts = _with_series(self.counts, self.table)
        slots, chromosomes = pd.factorize(counts["gene_set"])
        members, series = pd.factorize(counts["series"])
        width = 0.8 / len(series)
        places = slots - 0.4 + (members + 0.5) * width

        keys = {}
        for member, color in enumerate(distinct_colors(len(series))):
            rows = members == member
            bars = {"color": color, "alpha": 0.75} | style
            label = f"{series[member]} ({counts['n_selected'][rows].max()} genes)"
            keys[label] = ax.bar(places[rows], counts["n_overlap"][rows], width, **bars)
        (keys["Expected by chance"],) = ax.plot(places, counts["expected"], "k_", ms=4)
        keys[f"{self.confidence_level:.0%} limits of chance"] = ax.vlines(
            places, counts["low"], counts["high"], "black", linewidth=0.7
        )
        level = 1 - self.confidence_level
        is_significant = (counts["p_adjusted"] < level).to_numpy()
        if is_significant.any():
            tops = counts[["n_overlap", "high"]].max(axis=1).to_numpy()
            heights = tops[is_significant] + 0.05 * tops.max()
            (keys[f"Adjusted p < {level:.2g}"],) = ax.plot(
                places[is_significant], heights, "k*"
            )
        ax.set_xlim(-0.6, len(chromosomes) - 0.4)
        ax.locator_params(axis="y", integer=True)
        name_columns(ax, [str(name) for name in chromosomes])
        label_axes(ax, x="Chromosome", y="Genes")
        legend_beside(ax, keys)


def _with_series(rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Name each row's ``series``: its component, and its block if there are several."""
    series = rows["component"].astype(str)
    if "block" in table and table["block"].nunique() > 1:
        series += ", " + rows["block"].astype(str)
    return rows.assign(series=series)
