"""Displays of a component along the genome, and against what drives it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.components import component_scores
from sklearn_omics._core.correlation import correlate, rank_rows
from sklearn_omics._core.ids import rows_for
from sklearn_omics.interpret import copy_number_scan, local_enrichment_profile
from sklearn_omics.plotting._base import (
    BLUE,
    GREY,
    RED,
    Display,
    label_points,
    pick_components,
)
from sklearn_omics.plotting._genome_axis import GenomeAxis

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class LocalEnrichmentDisplay(Display):
    """The density of a component's genes along the genome, over that of all genes.

    Parameters
    ----------
    profile : DataFrame
        ``chromosome``, ``position``, ``ratio`` and ``statistic`` on a grid.
    genes : DataFrame
        The ``chromosome`` and ``position`` of the component's genes.
    name : str, default=""
        The title.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.plotting import LocalEnrichmentDisplay
    >>> data = make_amplicons(random_state=0)
    >>> len(LocalEnrichmentDisplay.from_estimator(data.genes, data.positions).genes)
    75
    """

    profile: pd.DataFrame
    genes: pd.DataFrame
    name: str = ""

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        positions: pd.DataFrame,
        *,
        component: Any = 0,
        bandwidth: float = 0.05,
        ax: Axes | None = None,
        **selection: Any,
    ) -> Self:
        """Compute the ratio and draw it.

        Parameters
        ----------
        estimator : estimator, DataFrame, mapping or list
            As in :func:`~sklearn_omics.interpret.local_enrichment`.
        positions : DataFrame
            The genes' positions.
        component : int or str, default=0
            Which component.
        bandwidth : float, default=0.05
            The kernel's SD, as a share of the chromosome.
        ax : Axes, default=None
            Where to draw.
        **selection
            ``universe``, ``block``, ``n_top`` or ``probe_to_gene``, as there.

        Returns
        -------
        LocalEnrichmentDisplay
            The display, drawn.
        """
        profile, genes = local_enrichment_profile(
            estimator, positions, component=component, bandwidth=bandwidth, **selection
        )
        return cls(profile, genes, str(profile["component"].iloc[0])).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (9, 2.8)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        axis = GenomeAxis(self.profile)
        for _, part in self.profile.groupby("chromosome", observed=True):
            where = axis.place(part["chromosome"], part["position"])
            ax.plot(where, part["ratio"], **({"color": BLUE, "linewidth": 1} | style))
        where = axis.place(self.genes["chromosome"], self.genes["position"])
        ax.vlines(
            where, 0, 0.04, RED, linewidth=0.6, transform=ax.get_xaxis_transform()
        )
        ax.axhline(1, color=GREY, linestyle=":")
        ax.set_ylim(bottom=-0.08 * self.profile["ratio"].max())
        ax.set(ylabel="Local enrichment ratio", title=self.name)
        axis.draw(ax)


@dataclass(eq=False)
class CopyNumberScanDisplay(Display):
    """A component's correlation with every copy-number probe, along the genome.

    Parameters
    ----------
    scan : DataFrame
        One component's rows of ``copy_number_scan(..., per="probe")``.
    alpha : float, default=0.01
        Probes with an adjusted p-value under this are red.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.plotting import CopyNumberScanDisplay
    >>> data = make_amplicons(60, random_state=0)
    >>> scores = data.expression[data.genes].mean(axis=1)
    >>> display = CopyNumberScanDisplay.from_estimator(
    ...     scores, data.copy_number, data.positions
    ... )
    >>> len(display.scan)
    1500
    """

    scan: pd.DataFrame
    alpha: float = 0.01

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        copy_number: Any,
        positions: pd.DataFrame,
        *,
        X: Any = None,
        component: Any = 0,
        ax: Axes | None = None,
    ) -> Self:
        """Scan one component by Spearman's correlation, and draw it.

        Parameters
        ----------
        estimator : estimator or DataFrame
            A fitted decomposition or Pipeline, with `X`; or scores.
        copy_number : DataFrame of shape (n_samples, n_probes)
            Matched by sample id.
        positions : DataFrame
            The probes' positions.
        X : DataFrame of shape (n_samples, n_features), default=None
            The samples that a model is to score.
        component : int or str, default=0
            Which component.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        CopyNumberScanDisplay
            The display, drawn.
        """
        scores = pick_components(component_scores(estimator, X), [component])
        return cls(copy_number_scan(scores, copy_number, positions, per="probe")).plot(
            ax
        )

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (9, 2.8)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        scan, axis = self.scan.reset_index(drop=True), GenomeAxis(self.scan)
        points = pd.DataFrame(
            {
                "x": axis.place(scan["chromosome"], scan["position"]),
                "y": scan["correlation"],
            }
        )
        hit = (scan["p_adjusted"] <= self.alpha).to_numpy()
        for rows, color in ((~hit, GREY), (hit, RED)):
            own = {"s": 5, "color": color, "linewidths": 0, "rasterized": True}
            ax.scatter(points["x"][rows], points["y"][rows], **(own | style))
        ax.axhline(0, color="0.4", linewidth=0.6)
        ax.set(ylabel="Correlation", ylim=(-1, 1), title=str(scan["component"][0]))
        axis.draw(ax)
        if hit.any():
            best = [scan["correlation"].abs().idxmax()]
            label_points(ax, points.loc[best].set_axis(scan["probe"][best]))


@dataclass(eq=False)
class FactorAssociationDisplay(Display):
    """A component's scores against one measurement: its best probe, or a signature.

    Parameters
    ----------
    scores : Series
        The component's scores, by sample.
    values : Series
        The measurement, in the same order.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.plotting import FactorAssociationDisplay
    >>> data = make_amplicons(60, random_state=0)
    >>> scores = data.expression[data.genes].mean(axis=1)
    >>> display = FactorAssociationDisplay.from_estimator(scores, data.copy_number)
    >>> display.values.name in data.genes
    True
    """

    scores: pd.Series
    values: pd.Series

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        measurements: Any,
        *,
        X: Any = None,
        component: Any = 0,
        ax: Axes | None = None,
    ) -> Self:
        """Score the samples and draw them.

        Parameters
        ----------
        estimator : estimator or DataFrame
            A fitted decomposition or Pipeline, with `X`; or scores.
        measurements : Series or DataFrame
            Matched by sample id. Of several columns, the one with the strongest rank
            correlation is drawn.
        X : DataFrame of shape (n_samples, n_features), default=None
            The samples that a model is to score.
        component : int or str, default=0
            Which component.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        FactorAssociationDisplay
            The display, drawn.
        """
        scores = pick_components(component_scores(estimator, X), [component])
        table = rows_for(measurements, scores, "measurements")
        ranks = (rank_rows(each.to_numpy(float).T) for each in (scores, table))
        best = int(np.nan_to_num(np.abs(correlate(*ranks)[0])).argmax())
        return cls(scores.iloc[:, 0], table.iloc[:, best].set_axis(scores.index)).plot(
            ax
        )

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (4.2, 4)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        ax.scatter(self.values, self.scores, **({"s": 14, "color": BLUE} | style))
        correlation = self.scores.corr(self.values, method="spearman")
        ax.set(xlabel=str(self.values.name), ylabel=str(self.scores.name))
        ax.set_title(f"Spearman's correlation {correlation:.2f}", fontsize="medium")
