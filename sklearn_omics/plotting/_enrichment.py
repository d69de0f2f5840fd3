"""Displays of gene-set tests."""

from __future__ import annotations

from dataclasses import dataclass
from textwrap import shorten
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sklearn_omics._core.genome import chromosome_names
from sklearn_omics._core.messages import component_name
from sklearn_omics.plotting._base import BLUE, RED, Display

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class EnrichmentDisplay(Display):
    """The best gene sets of the components, as dots sized by their genes.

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
        found = self.table[self.table["p_adjusted"] < self.alpha].sort_values("p_value")
        components = found["component"].unique()[: self.max_components]
        found = found[found["component"].isin(components)]
        turn = found.groupby("component").cumcount().to_numpy()
        sets = found["gene_set"].iloc[turn.argsort(kind="stable")].unique()
        return found[found["gene_set"].isin(sets[: self.n_sets])]

    def _layout(self) -> dict[str, Any]:
        counts = self._shown()[["component", "gene_set"]].nunique().to_numpy()
        return {"figsize": tuple(np.maximum([6, 1.5] + 0.27 * counts, [6, 3.6]))}

    def _draw(self, ax: Axes, **style: Any) -> None:
        shown = self._shown()
        if shown.empty:
            ax.set(xticks=[], yticks=[])
            ax.text(0.5, 0.5, f"No adjusted p-value under {self.alpha:g}", ha="center")
            return
        columns, components = pd.factorize(shown["component"])
        rows, _ = pd.factorize(shown["gene_set"])
        counts = shown["genes"].map(len).to_numpy()
        strength = -np.log10(shown["p_adjusted"].clip(lower=1e-300))
        area = 180 / counts.max()
        own = {"c": strength, "s": area * counts, "cmap": "viridis_r", "zorder": 2}
        dots = ax.scatter(columns, rows, **(own | style))
        ax.figure.colorbar(dots, ax=ax, label="-log10 adjusted p", shrink=0.6)
        names = shown.drop_duplicates("gene_set")["name"].astype(str)
        labels = [
            shorten(name.replace("_", " "), 48, placeholder="…") for name in names
        ]
        ax.set_yticks(range(len(labels)), labels, fontsize="small")
        ax.set_xticks(range(len(components)), components, rotation=90, fontsize="small")
        ax.set(xlim=(-0.7, len(components) - 0.3), ylim=(len(labels) - 0.3, -0.7))
        ax.grid(color="0.92")
        ax.set_title(
            f"Largest dot: {counts.max()} genes", fontsize="small", color="0.4"
        )


@dataclass(eq=False)
class ChromosomeHitsDisplay(Display):
    """A component's genes on each chromosome, within the limits of chance.

    Parameters
    ----------
    table : DataFrame
        From :func:`~sklearn_omics.interpret.over_representation`, with the genes'
        chromosomes as the sets.
    component : int or str, default=0
        Which component.
    confidence_level : float, default=0.95
        The coverage of the binomial limits, for each chromosome alone. Bars are red
        where the adjusted p-value is significant at the same level.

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
        """The component's rows in genome order, with ``low`` and ``high`` limits."""
        from scipy.stats import binom

        if "n_selected" not in self.table:
            raise ValueError("The table must come from over_representation.")
        name = component_name(self.table["component"].unique(), self.component)
        rows = self.table[self.table["component"] == name]
        rows = rows.iloc[chromosome_names(rows["gene_set"]).argsort()]
        n_selected = rows["n_selected"]
        share = rows["expected"] / n_selected.clip(lower=1)
        low, high = binom.interval(self.confidence_level, n_selected, share)
        return rows.assign(low=low, high=high)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (8, 3.2)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        rows = self.counts
        places = np.arange(len(rows))
        colors = np.where(rows["p_adjusted"] < 1 - self.confidence_level, RED, BLUE)
        ax.bar(places, rows["n_overlap"], **({"color": colors, "alpha": 0.8} | style))
        limits = f"{self.confidence_level:.0%} limits"
        ax.vlines(places, rows["low"], rows["high"], "black", linewidth=1, label=limits)
        ax.plot(places, rows["expected"], "k_", label="expected")
        ax.set_xticks(places, rows["gene_set"], fontsize="small")
        ax.set(
            xlabel="Chromosome", ylabel="Genes", title=str(rows["component"].iloc[0])
        )
        ax.legend(frameon=False, fontsize="small")
