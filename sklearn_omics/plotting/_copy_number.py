"""Displays of copy number along the genome."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.blocks import one_block
from sklearn_omics._core.genome import Loci, chromosome_names
from sklearn_omics._core.messages import check_number, suggest
from sklearn_omics._core.models import flat_steps
from sklearn_omics._core.table import as_table
from sklearn_omics.plotting._base import BLUE, GREY, RED, Display
from sklearn_omics.plotting._genome_axis import GenomeAxis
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
            Show this chromosome alone.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        SegmentsDisplay
            The display, drawn.
        """
        for step in flat_steps(estimator):
            if isinstance(estimator := step, CircularBinarySegmentation):
                break
            X = step.transform(X) if hasattr(step, "transform") else X
        else:
            raise ValueError("This needs a fitted CircularBinarySegmentation.")
        table = estimator._read(X)
        ids = table.samples.tolist()
        if sample not in ids and sample not in range(len(ids)):
            raise ValueError(f"X has no sample '{sample}'. {suggest(sample, ids)}")
        row = ids.index(sample) if sample in ids else sample
        own, loci = estimator._own_block(table), estimator.loci_
        probes = loci.to_frame(own.names).assign(value=own.values[row, loci.features])
        one = table.to_output()[row : row + 1]
        segments = estimator.segments(one).assign(sample=ids[row])
        if chromosome is not None:
            name = chromosome_names([chromosome])[0]
            if name not in loci.chromosomes:
                raise ValueError(
                    f"No probe is on chromosome {name}. "
                    f"{suggest(name, loci.chromosomes)}"
                )
            probes, segments = (
                part[part["chromosome"] == name] for part in (probes, segments)
            )
        return cls(probes, segments).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (9, 2.8)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        axis, probes, segments = GenomeAxis(self.probes), self.probes, self.segments
        own = {"s": 4, "color": GREY, "linewidths": 0, "rasterized": True}
        ax.scatter(
            axis.place(probes["chromosome"], probes["position"]),
            probes["value"],
            **(own | style),
        )
        ends = (
            axis.place(segments["chromosome"], segments[side])
            for side in ("start", "end")
        )
        ax.hlines(
            segments["segment_mean"],
            *ends,
            color=RED,
            linewidth=2,
            capstyle="projecting",
        )
        ax.set(
            ylabel="Log ratio", title=", ".join(map(str, segments["sample"].unique()))
        )
        axis.draw(ax)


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
        counts = np.maximum(np.count_nonzero(values == values, axis=0), 1)
        gain, loss = (
            (sign * values >= threshold).sum(axis=0) / counts for sign in (1, -1)
        )
        return cls(loci.to_frame(table.names).assign(gain=gain, loss=loss)).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (9, 2.8)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        axis = GenomeAxis(self.frequencies)
        for _, part in self.frequencies.groupby("chromosome", observed=True):
            where = axis.place(part["chromosome"], part["position"])
            for heights, color in ((part["gain"], RED), (-part["loss"], BLUE)):
                own = {"color": color, "step": "mid", "linewidth": 0}
                ax.fill_between(where, 100 * heights, **(own | style))
        ax.yaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
        ax.set_ylabel("Loss, gain (% of samples)")
        axis.draw(ax)
