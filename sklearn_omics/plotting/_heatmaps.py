"""Displays that are heat maps."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.blocks import feature_lookup
from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.table import as_table
from sklearn_omics.plotting._base import Display, pick_components
from sklearn_omics.plotting._heatmap import draw_heatmap

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class HeatmapPanels(Display):
    """Heat maps side by side, on one colour scale."""

    panels: Mapping[str, pd.DataFrame]
    _unit = "z-score"

    def _layout(self) -> dict[str, Any]:
        n_panels = len(self.panels)
        return {"ncols": n_panels, "figsize": (1.5 + 3.8 * n_panels, 5)}

    def _draw(self, ax: Any, **style: Any) -> None:
        axes = np.ravel(ax)
        if len(axes) != len(self.panels):
            raise ValueError(f"ax needs {len(self.panels)} Axes, one a panel.")
        first = next(iter(self.panels.values()))
        sizes = np.abs(np.concatenate([*self.panels.values()], axis=None))
        style = {"limit": float(np.nanpercentile(sizes, 98)) or 1.0} | style
        for panel, (title, values) in zip(axes, self.panels.items(), strict=True):
            unit = self._unit if panel is axes[-1] else None
            draw_heatmap(panel, values, title=title, colorbar_label=unit, **style)
            if panel is not axes[0] and values.index.equals(first.index):
                panel.set(yticks=[], ylabel="")


@dataclass(eq=False)
class FactorHeatmapDisplay(HeatmapPanels):
    """A component's strongest genes, in one cohort or in several side by side.

    Parameters
    ----------
    panels : mapping of str to DataFrame
        For each cohort, z-scores of genes by samples, in the order to draw.

    Examples
    --------
    >>> from sklearn_omics import SparseFactorModel
    >>> from sklearn_omics.datasets import make_sparse_factors
    >>> from sklearn_omics.plotting import FactorHeatmapDisplay
    >>> X = make_sparse_factors(150, n_features=500, n_factors=2, random_state=0).X
    >>> cohorts = {"discovery": X[:100], "validation": X[100:]}
    >>> model = SparseFactorModel().fit(X[:100])
    >>> display = FactorHeatmapDisplay.from_estimator(model, cohorts, n_top=10)
    >>> display.panels["validation"].shape
    (10, 50)
    """

    panels: Mapping[str, pd.DataFrame]

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        cohorts: Any,
        *,
        component: Any = 0,
        n_top: int = 40,
        ax: Any = None,
    ) -> Self:
        """Order the genes by loading and the samples by those genes, and draw them.

        Parameters
        ----------
        estimator : estimator
            A fitted decomposition, or a Pipeline that holds one.
        cohorts : DataFrame or mapping of str to DataFrame
            Each is standardised on its own. A gene that it lacks is grey.
        component : int or str, default=0
            Which component.
        n_top : int, default=40
            The most genes to show.
        ax : Axes or sequence of Axes, default=None
            One a cohort.

        Returns
        -------
        FactorHeatmapDisplay
            The display, drawn.
        """
        loadings, members = FittedComponents(estimator).feature_weights()
        weights = pick_components(loadings, [component]).iloc[:, 0]
        if members is not None:
            own = members[:, loadings.columns.get_loc(weights.name)]
            weights = weights[own] if own.any() else weights
        weights = weights.iloc[np.argsort(-weights.abs().to_numpy())[:n_top]]
        weights = weights[~weights.index.duplicated()].sort_values(ascending=False)
        if not isinstance(cohorts, Mapping):
            cohorts = {str(weights.name): cohorts}
        panels = {}
        for name, cohort in cohorts.items():
            table = as_table(cohort)
            lookup = feature_lookup(table.names)
            sources = np.array([lookup.get(gene, [-1])[0] for gene in weights.index])
            if (sources < 0).all():
                raise ValueError(f"Cohort '{name}' has none of the component's genes.")
            values = np.where(sources < 0, np.nan, table.values[:, sources])
            genes = pd.DataFrame(values, table.samples, weights.index)
            genes = (genes - genes.mean()) / genes.std()
            panels[name] = genes.iloc[
                np.argsort((genes.fillna(0) @ weights).to_numpy())
            ].T
        return cls(panels).plot(ax)


@dataclass(eq=False)
class PhenotypeDisplay(Display):
    """The effect of each phenotype on each component, with a dot where significant.

    Parameters
    ----------
    table : DataFrame
        From :func:`~sklearn_omics.interpret.phenotype_association`.
    alpha : float, default=0.05
        The adjusted p-value that earns a dot.
    max_components : int, default=30
        Of more components than this, the most significant are shown.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.interpret import phenotype_association
    >>> from sklearn_omics.plotting import PhenotypeDisplay
    >>> data = make_multiomics(clinical=True, random_state=0)
    >>> table = phenotype_association(data.factors, data.X.filter(like="clin:"))
    >>> PhenotypeDisplay(table).plot().ax_.images[0].get_array().shape
    (2, 3)
    """

    table: pd.DataFrame
    alpha: float = 0.05
    max_components: int = 30

    def _layout(self) -> dict[str, Any]:
        n_components = min(self.table["component"].nunique(), self.max_components)
        n_phenotypes = self.table["phenotype"].nunique()
        return {"figsize": (3.5 + 0.25 * n_components, 1.8 + 0.28 * n_phenotypes)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        best = self.table.sort_values("p_value")["component"].unique()
        shown = sorted(
            best[: self.max_components], key=lambda name: (len(str(name)), str(name))
        )
        effect, adjusted = (
            self.table.pivot(index="phenotype", columns="component", values=name)[shown]
            for name in ("effect", "p_adjusted")
        )
        style.setdefault("limit", 1)
        draw_heatmap(ax, effect, colorbar_label="Rank correlation", **style)
        rows, columns = np.nonzero(adjusted.to_numpy() < self.alpha)
        ax.scatter(columns, rows, 14, "black", edgecolors="white", linewidths=0.5)
        ax.tick_params(labelsize="small")
        ax.set_title(
            f"Dots: adjusted p < {self.alpha:g}", fontsize="small", color="0.4"
        )
