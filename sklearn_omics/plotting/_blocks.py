"""The map of an MFA's blocks and gene sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from sklearn_omics._core.components import FittedComponents
from sklearn_omics.decomposition import MultipleFactorAnalysis
from sklearn_omics.plotting._base import Display, pick_components
from sklearn_omics.plotting._point_names import name_points
from sklearn_omics.plotting._style import BLUE, GREY, RED, legend_below
from sklearn_omics.plotting._text import label_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class BlockMapDisplay(Display):
    """Blocks and gene sets on two MFA axes: how strongly each carries each axis.

    Parameters
    ----------
    coordinates : DataFrame of shape (n_blocks, 2)
        The blocks' coordinates, from 0 to 1.
    supplementary : sequence of str, default=()
        The blocks that did not shape the axes.
    gene_sets : DataFrame, default=None
        From :meth:`~sklearn_omics.MultipleFactorAnalysis.project_gene_sets`. Sets with
        an adjusted p-value under 0.05 on either axis are red.
    n_labels : int, default=3
        How many gene sets to name for each axis: those that most exceed chance.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.plotting import BlockMapDisplay
    >>> X = make_multiomics(random_state=0).X
    >>> display = BlockMapDisplay.from_estimator(MultipleFactorAnalysis().fit(X), X)
    >>> display.coordinates.shape
    (2, 2)
    """

    coordinates: pd.DataFrame
    supplementary: Sequence[str] = ()
    gene_sets: pd.DataFrame | None = None
    n_labels: int = 3

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        components: Sequence[Any] = (0, 1),
        supplementary: Mapping[str, Any] | None = None,
        gene_sets: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Place the blocks and draw them.

        Parameters
        ----------
        estimator : estimator
            A fitted MFA, or a Pipeline that holds one.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The training samples.
        components : pair of int or str, default=(0, 1)
            The horizontal and the vertical axis.
        supplementary : mapping of str to DataFrame or Series, default=None
            More blocks to place.
        gene_sets : GeneSets, mapping or DataFrame, default=None
            Sets to place, or the result of ``project_gene_sets``.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        BlockMapDisplay
            The display, drawn.
        """
        fitted = FittedComponents(estimator)
        mfa = fitted.require(MultipleFactorAnalysis)
        X = fitted.reaching(X)
        tables = mfa.tables(X, supplementary=supplementary)
        if isinstance(gene_sets, Mapping):
            gene_sets = mfa.project_gene_sets(X, gene_sets)
        coordinates = pick_components(tables.block_coordinates, components)
        passive = coordinates.index.difference(tables.block_contributions.index)
        return cls(coordinates, passive.tolist(), gene_sets).plot(ax)

    def _area(self) -> tuple[float, float]:
        return 5.2, 5.2

    def _draw(self, ax: Axes, **style: Any) -> None:
        if self.gene_sets is not None:
            self._draw_gene_sets(ax, self.gene_sets)
        is_supplementary = self.coordinates.index.isin(self.supplementary)
        for rows, label, fill in (
            (~is_supplementary, "Active block", BLUE),
            (is_supplementary, "Supplementary block", "white"),
        ):
            if rows.any():
                marks = {"marker": "^", "s": 70, "fc": fill, "ec": BLUE, "label": label}
                ax.scatter(*self.coordinates[rows].to_numpy().T, **(marks | style))
        ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect=1)
        label_axes(ax, *self.coordinates.columns)
        legend_below(ax, n_columns=2)

    def _draw_gene_sets(self, ax: Axes, table: pd.DataFrame) -> None:
        components = self.coordinates.columns
        adjusted = table.reindex(columns=components + "_p_adjusted")
        is_significant = (adjusted < 0.05).any(axis=1)
        for rows, color, label in (
            (~is_significant, GREY, "Gene set"),
            (is_significant, RED, "Gene set beyond chance"),
        ):
            if rows.any():
                points = table.loc[rows, components].to_numpy()
                ax.scatter(*points.T, 9, color, alpha=0.6, linewidths=0, label=label)

    def _name_points(self, ax: Axes) -> None:
        named = self.coordinates
        colors = [BLUE] * len(named)
        others = None
        if self.gene_sets is not None:
            components = named.columns
            others = self.gene_sets[components].set_axis(self.gene_sets["name"])
            expected = self.gene_sets.reindex(columns=components + "_expected")
            excess = others.to_numpy() - expected.fillna(0).to_numpy()
            leaders = pd.unique((-excess).argsort(axis=0)[: self.n_labels].ravel())
            rings = {"facecolors": "none", "edgecolors": "black", "linewidths": 0.7}
            ax.scatter(*others.iloc[leaders].to_numpy().T, 16, **rings)
            named = pd.concat([named, others.iloc[leaders]])
            colors += ["black"] * len(leaders)
        name_points(ax, named, colors=colors, others=others)
