"""Displays of GSVD shaving."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.genome import Loci
from sklearn_omics._core.linalg import Standardized
from sklearn_omics._core.messages import component_name
from sklearn_omics.decomposition import WaveletGSVDShaving, gsvd
from sklearn_omics.plotting._base import BLUE, RED, Display
from sklearn_omics.plotting._genome_axis import GenomeAxis
from sklearn_omics.plotting._heatmaps import HeatmapPanels

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class AngularSpectrumDisplay(Display):
    """The angle of every pattern of the full GSVD: which block it belongs to.

    Parameters
    ----------
    angles : ndarray of shape (n_patterns,)
        From pi/4 to -pi/4.
    blocks : pair of str, default=("A", "B")
        The names of the two blocks.

    Examples
    --------
    >>> from sklearn_omics import WaveletGSVDShaving
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.plotting import AngularSpectrumDisplay
    >>> X = make_amplicons(random_state=0).X
    >>> model = WaveletGSVDShaving().fit(X)
    >>> len(AngularSpectrumDisplay.from_estimator(model, X).angles)
    19
    """

    angles: NDArray
    blocks: tuple[str, ...] = ("A", "B")

    @classmethod
    def from_estimator(cls, estimator: Any, X: Any, *, ax: Axes | None = None) -> Self:
        """Decompose the denoised, balanced blocks before any shaving, and draw.

        Parameters
        ----------
        estimator : estimator
            A fitted shaving, or a Pipeline that holds one.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The training samples.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        AngularSpectrumDisplay
            The display, drawn.
        """
        fitted = FittedComponents(estimator)
        model = fitted.require(WaveletGSVDShaving)
        values = model._denoised(fitted.read(X)[0]).values
        pair = [
            Standardized(values[:, scorer.columns], scorer.mean, scorer.factor)
            .dense()
            .T
            for scorer in model.scorers_
        ]
        return cls(gsvd(*pair).angles, tuple(model.blocks_)).plot(ax)

    def _draw(self, ax: Axes, **style: Any) -> None:
        colors = np.where(self.angles > 0, RED, BLUE)
        ax.bar(range(len(self.angles)), self.angles, **({"color": colors} | style))
        first, second = self.blocks
        labels = [
            f"-π/4\n{second} only",
            "-π/8",
            "0\nshared",
            "π/8",
            f"π/4\n{first} only",
        ]
        ax.set_yticks(np.linspace(-np.pi / 4, np.pi / 4, 5), labels)
        ax.set(xlabel="Pattern", ylabel="Angle")
        ax.locator_params(axis="x", integer=True)


@dataclass(eq=False)
class RetainedHeatmapDisplay(HeatmapPanels):
    """A component's retained features, one heat map a block, sorted by its score.

    Parameters
    ----------
    panels : mapping of str to DataFrame
        For each block, z-scores of features by samples, in the order to draw.

    Examples
    --------
    >>> from sklearn_omics import WaveletGSVDShaving
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.plotting import RetainedHeatmapDisplay
    >>> X = make_amplicons(random_state=0).X
    >>> display = RetainedHeatmapDisplay.from_estimator(WaveletGSVDShaving().fit(X), X)
    >>> display.panels["cna"].shape
    (50, 20)
    """

    panels: Mapping[str, pd.DataFrame]

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, *, component: Any = 0, ax: Any = None
    ) -> Self:
        """Denoise the samples as the model does, and draw the retained features.

        Parameters
        ----------
        estimator : estimator
            A fitted shaving, or a Pipeline that holds one.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples.
        component : int or str, default=0
            Which component.
        ax : pair of Axes, default=None
            Where to draw.

        Returns
        -------
        RetainedHeatmapDisplay
            The display, drawn.
        """
        fitted = FittedComponents(estimator)
        model, (table, scores) = fitted.require(WaveletGSVDShaving), fitted.read(X)
        name = component_name(scores.columns, component)
        support, table = (
            model.support_[scores.columns.get_loc(name)],
            model._denoised(table),
        )
        panels = {}
        for block, columns in model.blocks_.items():
            kept = table.take(columns[support[columns]]).to_frame()
            kept = kept.iloc[scores[name].to_numpy().argsort()]
            names = bare_names(kept.columns.to_numpy())
            training = model.moments_.take(columns[support[columns]])
            panels[block] = ((kept - training.mean) / training.std).T.set_axis(names)
        return cls(panels).plot(ax)


@dataclass(eq=False)
class RetainedGenomeDisplay(Display):
    """Where the retained features lie: one line for each component and block.

    Parameters
    ----------
    retained : DataFrame
        ``component``, ``block``, ``chromosome``, ``position`` and ``loading``. Positive
        loadings are red.
    genome : DataFrame
        The ``chromosome`` and ``position`` of all features.

    Examples
    --------
    >>> from sklearn_omics import WaveletGSVDShaving
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.plotting import RetainedGenomeDisplay
    >>> data = make_amplicons(random_state=0)
    >>> model = WaveletGSVDShaving(2, positions=data.positions).fit(data.X)
    >>> len(RetainedGenomeDisplay.from_estimator(model).retained)
    200
    """

    retained: pd.DataFrame
    genome: pd.DataFrame

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        positions: pd.DataFrame | None = None,
        *,
        ax: Axes | None = None,
    ) -> Self:
        """Locate the retained features and draw them.

        Parameters
        ----------
        estimator : estimator
            A fitted shaving, or a Pipeline that holds one.
        positions : DataFrame, default=None
            The features' positions; by default the model's.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        RetainedGenomeDisplay
            The display, drawn.
        """
        model = FittedComponents(estimator).require(WaveletGSVDShaving)
        names = model._input_names()
        genome = Loci.find(
            model.positions if positions is None else positions, names
        ).to_frame(names)
        blocks = {
            name: block for block, part in model.blocks_.items() for name in names[part]
        }
        retained = model.members().join(genome, on="feature", how="inner")
        return cls(retained.assign(block=retained["feature"].map(blocks)), genome).plot(
            ax
        )

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (9, 1.1 + 0.55 * self.retained["component"].nunique())}

    def _draw(self, ax: Axes, **style: Any) -> None:
        axis = GenomeAxis(self.genome)
        labels: list[str] = []
        for component, own in self.retained.groupby("component", sort=False):
            for block, rows in own.groupby("block"):
                where = axis.place(rows["chromosome"], rows["position"])
                marks = {
                    "colors": np.where(rows["loading"] > 0, RED, BLUE),
                    "linewidths": 1,
                }
                ax.vlines(
                    where, len(labels) - 0.35, len(labels) + 0.35, **(marks | style)
                )
                labels.append(f"{component}, {block}")
        ax.set_yticks(range(len(labels)), labels)
        ax.set_ylim(len(labels) - 0.5, -0.5)
        axis.draw(ax)
