"""Displays of copy number along the genome."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from sklearn_omics._core.blocks import one_block
from sklearn_omics._core.genome import Loci, chromosome_names
from sklearn_omics._core.messages import check_number, suggest
from sklearn_omics._core.models import walk
from sklearn_omics._core.table import as_table
from sklearn_omics.plotting._base import Display
from sklearn_omics.plotting._genome_axis import GENOME_AREA, GenomeAxis
from sklearn_omics.plotting._style import BLUE, GREY, RED, legend_beside
from sklearn_omics.plotting._text import label_axes
from sklearn_omics.preprocessing import CircularBinarySegmentation

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class SegmentsDisplay(Display):
    """One sample's probes and segments.

    Parameters
    ----------
    probes : DataFrame
        ``chromosome``, ``position`` and ``value`` of each probe.
    segments : DataFrame
        The sample's rows of a segment table.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.plotting import SegmentsDisplay
    >>> from sklearn_omics.preprocessing import CircularBinarySegmentation
    >>> data = make_amplicons(noise=0.05, random_state=0)
    >>> cbs = CircularBinarySegmentation(data.positions).fit(data.copy_number)
    >>> len(SegmentsDisplay.from_estimator(cbs, data.copy_number, "patient0").probes)
    1500
    """

    probes: pd.DataFrame
    segments: pd.DataFrame

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        sample: Any = 0,
        *,
        chromosome: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Segment one sample and draw it.

        Parameters
        ----------
        estimator : estimator
            A fitted segmentation, or a Pipeline that holds one.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples.
        sample : str or int, default=0
            One sample's id, or else its row number.
        chromosome : str or int, default=None
            Show this chromosome alone, with its positions on the axis.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        SegmentsDisplay
            The display, drawn.
        """
        visits = [
            visit
            for visit in walk(estimator)
            if isinstance(visit.step, CircularBinarySegmentation)
        ]
        if not visits:
            raise ValueError("This needs a fitted CircularBinarySegmentation.")
        segmentation = visits[0].step
        check_is_fitted(segmentation)
        samples = as_table(X).samples
        row = _row_of(sample, samples.tolist())
        one = as_table(visits[0].reaching(X)).to_output()[row : row + 1]
        segments = segmentation.segments(one).assign(sample=samples[row])
        probes = segmentation.probes(one).drop(columns="sample")
        if chromosome is not None:
            name = chromosome_names([chromosome])[0]
            known = probes["chromosome"].unique().tolist()
            if name not in known:
                raise ValueError(
                    f"No probe is on chromosome {name}. {suggest(name, known)}"
                )
            probes = probes[probes["chromosome"] == name]
            segments = segments[segments["chromosome"] == name]
        return cls(probes, segments).plot(ax)

    def _area(self) -> tuple[float, float]:
        return GENOME_AREA

    def _draw(self, ax: Axes, **style: Any) -> None:
        axis = GenomeAxis(self.probes)
        dots = {"s": 4, "color": GREY, "linewidths": 0, "rasterized": True}
        ax.scatter(axis.place(self.probes), self.probes["value"], **(dots | style))
        ax.hlines(
            self.segments["segment_mean"],
            axis.place(self.segments, "start"),
            axis.place(self.segments, "end"),
            color=RED,
            linewidth=2,
            capstyle="projecting",
        )
        samples = ", ".join(map(str, self.segments["sample"].unique()))
        label_axes(ax, y="Log ratio", title=samples)
        axis.draw(ax)


def _row_of(sample: Any, ids: list[Any]) -> int:
    if sample in ids:
        return ids.index(sample)
    if sample in range(len(ids)):
        return sample
    raise ValueError(f"X has no sample '{sample}'. {suggest(sample, ids)}")


@dataclass(eq=False)
class GainLossDisplay(Display):
    """The share of a cohort with a gain, or a loss, at each feature.

    Parameters
    ----------
    frequencies : DataFrame
        ``chromosome``, ``position``, ``gain`` and ``loss``, in genome order.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.plotting import GainLossDisplay
    >>> data = make_amplicons(30, random_state=0)
    >>> display = GainLossDisplay.from_table(data.true_copy_number, data.positions)
    >>> bool(display.frequencies.loc[data.genes, "gain"].min() >= 1 / 3)
    True
    """

    frequencies: pd.DataFrame

    @classmethod
    def from_table(
        cls,
        X: Any,
        positions: pd.DataFrame,
        *,
        threshold: float = 0.2,
        block: Any = None,
        ax: Axes | None = None,
    ) -> Self:
        """Count the gains and losses, and draw them.

        Parameters
        ----------
        X : DataFrame of shape (n_samples, n_features)
            Segmented log ratios, or calls. Missing values do not count.
        positions : DataFrame
            The features' positions.
        threshold : float, default=0.2
            A gain reaches this, and a loss its negative.
        block : str, default=None
            The block of copy number, if `X` has several.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        GainLossDisplay
            The display, drawn.
        """
        check_number(threshold, "threshold", closed=False)
        table = as_table(X)
        table = table.take(one_block(block, table, "GainLossDisplay"))
        table.require_numeric("GainLossDisplay")
        loci = Loci.find(positions, table.names)
        values = table.values[:, loci.features]
        n_measured = np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1)
        frequencies = loci.to_frame(table.names).assign(
            gain=np.count_nonzero(values >= threshold, axis=0) / n_measured,
            loss=np.count_nonzero(values <= -threshold, axis=0) / n_measured,
        )
        return cls(frequencies).plot(ax)

    def _area(self) -> tuple[float, float]:
        return GENOME_AREA

    def _draw(self, ax: Axes, **style: Any) -> None:
        axis = GenomeAxis(self.frequencies)
        for _, rows in self.frequencies.groupby("chromosome", observed=True):
            for label, color, shares in (
                ("Gain", RED, rows["gain"]),
                ("Loss", BLUE, -rows["loss"]),
            ):
                fill = {"color": color, "step": "mid", "linewidth": 0, "label": label}
                ax.fill_between(axis.place(rows), 100 * shares, **(fill | style))
        ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
        ax.set_ylabel("Samples (%)")
        axis.draw(ax)
        legend_beside(ax)
