"""The map of an MFA's blocks and gene sets."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from sklearn_omics._core.components import FittedComponents
from sklearn_omics.decomposition import MultipleFactorAnalysis
from sklearn_omics.plotting._base import (
    BLUE,
    GREY,
    RED,
    Display,
    label_points,
    pick_components,
)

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
        tables = fitted.require(MultipleFactorAnalysis).tables(
            fitted.reaching(X), supplementary=supplementary
        )
        if isinstance(gene_sets, Mapping):
            gene_sets = fitted.estimator.project_gene_sets(
                fitted.reaching(X), gene_sets
            )
        coordinates = pick_components(tables.block_coordinates, components)
        passive = coordinates.index.difference(tables.block_contributions.index)
        return cls(coordinates, passive.tolist(), gene_sets).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (6, 6)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        first, second = self.coordinates.columns
        ax.set(xlim=(0, 1.03), ylim=(0, 1.03), xlabel=first, ylabel=second, aspect=1)
        named = [self.coordinates]
        if self.gene_sets is not None:
            named.append(self._draw_gene_sets(ax, self.gene_sets))
        passive = self.coordinates.index.isin(self.supplementary)
        for rows, label, fill in (
            (~passive, "active block", BLUE),
            (passive, "supplementary block", "white"),
        ):
            if rows.any():
                own = {"marker": "^", "s": 70, "fc": fill, "ec": BLUE, "label": label}
                ax.scatter(*self.coordinates[rows].to_numpy().T, **(own | style))
        label_points(ax, pd.concat(named))
        ax.legend(
            frameon=False,
            fontsize="small",
            ncols=2,
            loc="lower left",
            bbox_to_anchor=(0, 1),
        )

    def _draw_gene_sets(self, ax: Axes, table: pd.DataFrame) -> pd.DataFrame:
        axes = self.coordinates.columns
        points = table[axes].set_axis([str(name)[:40] for name in table["name"]])
        adjusted = table.reindex(columns=axes + "_p_adjusted").to_numpy()
        beyond = (adjusted < 0.05).any(axis=1)
        for rows, color, label in (
            (~beyond, GREY, "gene set"),
            (beyond, RED, "gene set beyond chance"),
        ):
            if rows.any():
                ax.scatter(*points[rows].to_numpy().T, 9, color, alpha=0.6, label=label)
        expected = table.reindex(columns=axes + "_expected").fillna(0).to_numpy()
        leaders = (expected - points.to_numpy()).argsort(axis=0)[: self.n_labels]
        return points.iloc[pd.unique(leaders.ravel())]
