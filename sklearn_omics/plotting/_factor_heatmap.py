"""The heat map of a component's genes, in one cohort or several."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import show_both_kinds
from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.messages import check_count, suggest
from sklearn_omics._core.table import Table, as_table
from sklearn_omics.plotting._base import pick_component
from sklearn_omics.plotting._heatmap import HeatmapPanels, z_scores
from sklearn_omics.plotting._samples import hue_for
from sklearn_omics.plotting._text import readable

_MIN_SHARED_GENES = 5


@dataclass(eq=False)
class FactorHeatmapDisplay(HeatmapPanels):
    """A component's strongest genes, in one cohort or in several side by side.

    Parameters
    ----------
    panels : mapping of str to DataFrame
        For each cohort, z-scores of genes by samples, in the order to draw.
    hues : mapping of str to Series, default=None
        For each panel, a class or a number to show above each of its columns.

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
    hues: Mapping[str, pd.Series] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        cohorts: Any,
        *,
        component: Any = 0,
        n_top: int = 40,
        hue: Any = None,
        ax: Any = None,
    ) -> Self:
        """Order the genes by loading and the samples by those genes, and draw them.

        Parameters
        ----------
        estimator : estimator
            A fitted decomposition, or a Pipeline that holds one.
        cohorts : DataFrame or mapping of str to DataFrame
            Each is standardised on its own. The genes are those that every cohort
            has. If they are under five, others make up the number, in grey where
            a cohort lacks them.
        component : int or str, default=0
            Which component.
        n_top : int, default=40
            The most genes to show.
        hue : Series, array-like or mapping of str to Series, default=None
            A class or a number to show above each sample, matched by id: one Series
            for all the cohorts, or a mapping from their names.
        ax : Axes or sequence of Axes, default=None
            One a cohort.

        Returns
        -------
        FactorHeatmapDisplay
            The display, drawn.
        """
        check_count(n_top, "n_top")
        weights = _strongest_first(estimator, component)
        if not isinstance(cohorts, Mapping):
            cohorts = {str(weights.name): cohorts}
        tables = {name: as_table(cohort) for name, cohort in cohorts.items()}
        columns = pd.DataFrame(
            {name: _columns_of(weights.index, name, tables[name]) for name in tables},
            weights.index,
        )
        genes = _best_covered((columns >= 0).sum(axis=1), len(cohorts))[:n_top]
        weights = weights[genes].sort_values(ascending=False)

        panels = {}
        hues = {}
        for name, cohort_hue in _hue_by_cohort(hue, cohorts).items():
            sources = columns.loc[weights.index, name].to_numpy()
            values = np.where(sources < 0, np.nan, tables[name].values[:, sources])
            scaled = z_scores(pd.DataFrame(values, tables[name].samples, weights.index))
            order = np.argsort(scaled.fillna(0).to_numpy() @ weights.to_numpy())
            panels[name] = scaled.iloc[order].T
            if cohort_hue is not None:
                hues[name] = cohort_hue.iloc[order]
        return cls(panels, hues or None).plot(ax)

    def _feature_label(self, feature: Any) -> str:
        return readable(feature)


def _strongest_first(estimator: Any, component: Any) -> pd.Series:
    """Return the weights of a component's members, or of all genes if it has none."""
    all_weights, members = FittedComponents(estimator).feature_weights()
    weights = pick_component(all_weights, component)
    if members is not None:
        is_member = members[:, all_weights.columns.get_loc(weights.name)]
        weights = weights[is_member] if is_member.any() else weights
    weights = weights.sort_values(key=np.abs, ascending=False, kind="stable")
    return weights[~weights.index.duplicated()]


def _columns_of(genes: pd.Index, cohort: str, table: Table) -> NDArray:
    """Return each gene's column in a cohort, or -1 if it was never measured there."""
    matcher = GeneMatcher(table.names)
    columns = np.array([(matcher.find(gene) or (-1,))[0] for gene in genes])
    columns[np.isnan(table.values).all(axis=0)[columns]] = -1
    if (columns < 0).all():
        raise ValueError(
            f"Cohort '{cohort}' has none of the component's genes. "
            + show_both_kinds(genes, table.names)
        )
    return columns


def _best_covered(n_cohorts_with: pd.Series, n_cohorts: int) -> pd.Index:
    """Return the genes of every cohort, and if they are few, those of most."""
    n_shared = np.count_nonzero(n_cohorts_with == n_cohorts)
    ranked = n_cohorts_with[n_cohorts_with > 0].sort_values(
        ascending=False, kind="stable"
    )
    return ranked.index[: max(n_shared, _MIN_SHARED_GENES)]


def _hue_by_cohort(hue: Any, cohorts: Mapping[str, Any]) -> dict[str, pd.Series | None]:
    if not isinstance(hue, Mapping):
        hue = dict.fromkeys(cohorts, hue)
    for name in hue:
        if name not in cohorts:
            raise ValueError(f"hue names no cohort '{name}'. {suggest(name, cohorts)}")
    hues = {}
    for name, cohort in cohorts.items():
        try:
            hues[name] = hue_for(hue.get(name), cohort)
        except ValueError as error:
            if len(cohorts) > 1:
                error.add_note(
                    f"This is in cohort '{name}'. To give each cohort a track of its "
                    "own, or none, pass hue= a dict by cohort."
                )
            raise
    return hues
