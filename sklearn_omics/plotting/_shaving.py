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
from sklearn_omics.decomposition import WaveletGSVDShaving
from sklearn_omics.plotting._base import Display, pick_component
from sklearn_omics.plotting._genome_axis import GENOME_AREA, GenomeAxis
from sklearn_omics.plotting._heatmap import HeatmapPanels, z_scores
from sklearn_omics.plotting._samples import hue_for
from sklearn_omics.plotting._style import sign_colors
from sklearn_omics.plotting._text import name_rows, row_height, wrap, write_note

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
        angles = model.angular_spectrum(fitted.reaching(X))
        return cls(angles, tuple(model.blocks_)).plot(ax)

    def _draw(self, ax: Axes, **style: Any) -> None:
        style = {"color": sign_colors(self.angles)} | style
        ax.bar(range(len(self.angles)), self.angles, **style)
        first, second = (wrap(f"{block} only", 24) for block in self.blocks)
        labels = [f"-π/4\n{second}", "-π/8", "0\nshared", "π/8", f"π/4\n{first}"]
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
    hues : mapping of str to Series, default=None
        For each panel, a class or a number to show above each of its columns.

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
    hues: Mapping[str, pd.Series] | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        component: Any = 0,
        hue: Any = None,
        ax: Any = None,
    ) -> Self:
        """Denoise the samples as the model does, and draw the retained features.

        Each feature is centred and scaled over the samples that are drawn.

        Parameters
        ----------
        estimator : estimator
            A fitted shaving, or a Pipeline that holds one.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples.
        component : int or str, default=0
            Which component.
        hue : Series or array-like of shape (n_samples,), default=None
            A class or a number to show above each sample. It is matched by id.
        ax : pair of Axes, default=None
            Where to draw.

        Returns
        -------
        RetainedHeatmapDisplay
            The display, drawn.
        """
        fitted = FittedComponents(estimator)
        model = fitted.require(WaveletGSVDShaving)
        table, scores = fitted.read(X, hue)
        score = pick_component(scores, component)
        is_retained = model.support_[scores.columns.get_loc(score.name)]
        order = score.to_numpy().argsort()
        denoised = model.smooth(fitted.reaching(X))
        denoised = denoised.set_axis(table.samples).set_axis(table.names, axis=1)
        panels = {}
        for block, columns in model.blocks_.items():
            retained = denoised.iloc[order, columns[is_retained[columns]]]
            names = bare_names(retained.columns.to_numpy())
            panels[block] = z_scores(retained).T.set_axis(names)
        hue = hue_for(hue, scores)
        hues = None if hue is None else dict.fromkeys(panels, hue.iloc[order])
        return cls(panels, hues).plot(ax)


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
        names = model.loadings_.index.to_numpy(object)
        positions = model.positions if positions is None else positions
        genome = Loci.find(positions, names).to_frame(names)
        block_of = {
            name: block
            for block, columns in model.blocks_.items()
            for name in names[columns]
        }
        retained = model.members().join(genome, on="feature", how="inner")
        retained["block"] = retained["feature"].map(block_of)
        return cls(retained, genome).plot(ax)

    def _lines(self) -> dict[str, pd.DataFrame]:
        """Return the features on each line, by its label."""
        return {
            wrap(f"{component}, {block}", 30): features
            for component, rows in self.retained.groupby("component", sort=False)
            for block, features in rows.groupby("block")
        }

    def _area(self) -> tuple[float, float]:
        lines = self._lines()
        return GENOME_AREA[0], max(row_height(lines), 0.28) * len(lines)

    def _draw(self, ax: Axes, **style: Any) -> None:
        axis = GenomeAxis(self.genome)
        lines = self._lines()
        for row, features in enumerate(lines.values()):
            marks = {"colors": sign_colors(features["loading"]), "linewidths": 1}
            ax.vlines(axis.place(features), row - 0.35, row + 0.35, **(marks | style))
        name_rows(ax, list(lines))
        ax.set_ylim(len(lines) - 0.5, -0.5)
        axis.draw(ax)
        write_note(ax, "Retained features: red for a positive loading, else blue")
