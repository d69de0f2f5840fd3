"""Displays of a component along the genome, and against what drives it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.components import component_scores
from sklearn_omics._core.correlation import correlate, rank_rows
from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.messages import check_option
from sklearn_omics._core.table import as_table
from sklearn_omics.interpret import copy_number_scan, local_enrichment_profile
from sklearn_omics.plotting._base import Display, pick_component
from sklearn_omics.plotting._genome_axis import GENOME_AREA, GenomeAxis
from sklearn_omics.plotting._numbers import state_p
from sklearn_omics.plotting._point_names import name_points
from sklearn_omics.plotting._style import BLUE, GREY, RED, legend_below
from sklearn_omics.plotting._text import label_axes, readable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEASURES = {"statistic": "Evidence of crowding", "ratio": "Local enrichment ratio"}


@dataclass(eq=False)
class LocalEnrichmentDisplay(Display):
    """Where a component's genes crowd along the genome, with the tested peak marked.

    Parameters
    ----------
    profile : DataFrame
        ``chromosome``, ``position``, ``ratio`` and ``statistic`` on a grid.
    genes : DataFrame
        The ``chromosome`` and ``position`` of the component's genes.
    name : str, default=""
        The title.
    peak : Series, default=None
        The component's row of :func:`~sklearn_omics.interpret.local_enrichment`.
    measure : {"statistic", "ratio"}, default="statistic"
        Which column of `profile` to draw.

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
    peak: pd.Series | None = None
    measure: str = "statistic"

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        positions: pd.DataFrame,
        *,
        component: Any = 0,
        bandwidth: float = 0.05,
        measure: str = "statistic",
        ax: Axes | None = None,
        **selection: Any,
    ) -> Self:
        """Compute the density of the genes, test its peak, and draw them.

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
        measure : {"statistic", "ratio"}, default="statistic"
            Draw the statistic that is tested, or the density over that of all genes,
            as Lucas, Kung and Chi do. One gene in an empty region has a high ratio.
        ax : Axes, default=None
            Where to draw.
        **selection
            ``universe``, ``block``, ``n_top`` or ``probe_to_gene``, as there.

        Returns
        -------
        LocalEnrichmentDisplay
            The display, drawn.
        """
        check_option(measure, "measure", _MEASURES)
        profile, genes = local_enrichment_profile(
            estimator, positions, component=component, bandwidth=bandwidth, **selection
        )
        peak = pd.Series(profile.attrs.pop("peak"))
        name = peak.pop("component")
        return cls(profile, genes, str(name), peak.rename(name), measure).plot(ax)

    def _area(self) -> tuple[float, float]:
        return GENOME_AREA

    def _draw(self, ax: Axes, **style: Any) -> None:
        axis = GenomeAxis(self.profile)
        line = {"color": BLUE, "linewidth": 1} | style
        for _, rows in self.profile.groupby("chromosome", observed=True):
            ax.plot(axis.place(rows), rows[self.measure], **line)
        top = self.profile[self.measure].max() or 1.0
        places = axis.place(self.genes)
        rug = np.full(len(places), -0.07 * top)
        ax.plot(places, rug, "|", color="0.2", label=f"{len(places)} located genes")
        if self.measure == "ratio":
            ax.axhline(1, color=GREY, linestyle=":")
        if self.peak is not None:
            self._mark_peak(ax, axis, self.peak, 0.07 * top)
        ax.set_ylim(-0.14 * top, 1.16 * top)
        label_axes(ax, y=_MEASURES[self.measure], title=self.name)
        axis.draw(ax)
        legend_below(ax)

    def _mark_peak(
        self, ax: Axes, axis: GenomeAxis, peak: pd.Series, lift: float
    ) -> None:
        on_chromosome = self.profile[self.profile["chromosome"] == peak["chromosome"]]
        summit = on_chromosome.nlargest(1, "statistic")
        label = (
            f"Tested peak: {peak['n_local']:.0f} on chromosome {peak['chromosome']}, "
            f"{peak['ratio']:.1f} times the usual density; "
            f"adjusted {state_p(peak['p_adjusted'])}"
        )
        height = summit[self.measure] + lift
        ax.plot(axis.place(summit), height, "v", color=RED, label=label)


@dataclass(eq=False)
class CopyNumberScanDisplay(Display):
    """A component's association with every copy-number probe, along the genome.

    Parameters
    ----------
    scan : DataFrame
        One component's rows of ``copy_number_scan(..., per="probe")``.
    alpha : float, default=0.01
        The error rate over all probes, at which the Bonferroni line is drawn.
    measure : {"p_value", "correlation"}, default="p_value"
        Draw -log10 of the p-value, or the correlation.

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
    measure: str = "p_value"

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        copy_number: Any,
        positions: pd.DataFrame,
        *,
        X: Any = None,
        component: Any = 0,
        alpha: float = 0.01,
        measure: str = "p_value",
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
        alpha : float, default=0.01
            The error rate over all probes, at which the Bonferroni line is drawn.
        measure : {"p_value", "correlation"}, default="p_value"
            Draw -log10 of the p-value, or the correlation.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        CopyNumberScanDisplay
            The display, drawn.
        """
        check_option(measure, "measure", ("p_value", "correlation"))
        score = pick_component(component_scores(estimator, X, copy_number), component)
        scan = copy_number_scan(
            score.to_frame(), copy_number, positions, alpha=alpha, per="probe"
        )
        return cls(scan, alpha, measure).plot(ax)

    def _area(self) -> tuple[float, float]:
        return GENOME_AREA

    def _points(self) -> pd.DataFrame:
        """Return each probe's place and height."""
        heights = self.scan["correlation"].to_numpy()
        if self.measure == "p_value":
            heights = -np.log10(self.scan["p_value"].to_numpy().clip(min=1e-300))
        places = GenomeAxis(self.scan).place(self.scan)
        return pd.DataFrame({"place": places, "height": heights}, self.scan["probe"])

    def _draw(self, ax: Axes, **style: Any) -> None:
        points = self._points().to_numpy()
        is_hit = (self.scan["p_adjusted"] <= self.alpha).to_numpy()
        is_positive = (self.scan["correlation"] > 0).to_numpy()
        dots = {"s": 7, "linewidths": 0, "rasterized": True}
        ax.scatter(*points[~is_hit].T, **(dots | {"color": GREY} | style))
        for rows, color, label in (
            (is_hit & is_positive, RED, "Rises with the score"),
            (is_hit & ~is_positive, BLUE, "Falls with the score"),
        ):
            if rows.any():
                marks = dots | {"color": color, "label": label}
                ax.scatter(*points[rows].T, **(marks | style))
        if self.measure == "p_value":
            n_tests = max(self.scan["p_value"].count(), 1)
            threshold = -np.log10(self.alpha / n_tests)
            label = f"Bonferroni level of {self.alpha:g}"
            ax.axhline(threshold, color="0.2", ls="--", linewidth=0.8, label=label)
            top = np.nanmax(np.append(points[:, 1], threshold))
            ax.set(ylabel="-log10 p", ylim=(0, 1.2 * top))
        else:
            ax.axhline(0, color="0.4", linewidth=0.6)
            ax.set(ylabel="Spearman's correlation", ylim=(-1, 1))
        label_axes(ax, title=self.scan["component"].iloc[0])
        GenomeAxis(self.scan).draw(ax)
        legend_below(ax, n_columns=3)

    def _name_points(self, ax: Axes) -> None:
        is_hit = (self.scan["p_adjusted"] <= self.alpha).to_numpy()
        if is_hit.any():
            points = self._points().rename(index=readable)
            best = np.nanargmin(self.scan["p_value"].to_numpy())
            name_points(ax, points.iloc[[best]], others=points[is_hit])


@dataclass(eq=False)
class FactorAssociationDisplay(Display):
    """A component's scores against one measurement: its best probe, or a signature.

    Parameters
    ----------
    scores : Series
        The component's scores, by sample.
    values : Series
        The measurement, in the same order.
    n_candidates : int, default=1
        How many measurements it was chosen from, which inflates its correlation.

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
    n_candidates: int = 1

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
        score = pick_component(component_scores(estimator, X, measurements), component)
        table = rows_for(measurements, score, "measurements").set_axis(score.index)
        values = table.iloc[:, _strongest_column(score, table)]
        return cls(score, values, table.shape[1]).plot(ax)

    def _area(self) -> tuple[float, float]:
        return 3.3, 3.1

    def _draw(self, ax: Axes, **style: Any) -> None:
        dots = {"s": 16, "color": BLUE, "linewidths": 0, "alpha": 0.8}
        ax.scatter(self.values, self.scores, **(dots | style))
        pair = pd.DataFrame({"scores": self.scores.array, "values": self.values.array})
        correlation = pair.corr("spearman").iloc[0, 1]
        ax.locator_params(axis="x", nbins=5)
        title = f"Spearman's correlation {correlation:.2f}"
        if self.n_candidates > 1:
            title += f", the strongest of {self.n_candidates:,}"
        label_axes(
            ax,
            x=readable(self.values.name),
            y=self.scores.name,
            title=title,
        )


def _strongest_column(score: pd.Series, table: pd.DataFrame) -> int:
    """Return the column whose rank correlation with the score is largest in size."""
    measurements = as_table(table)
    measurements.require_numeric("FactorAssociationDisplay")
    score_ranks = rank_rows(score.to_numpy()[None])
    correlations, _ = correlate(score_ranks, rank_rows(measurements.values.T))
    return int(np.nan_to_num(np.abs(correlations)).argmax())
