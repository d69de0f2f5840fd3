"""The map of samples on two components."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.models import fitted_attribute
from sklearn_omics.decomposition import MultipleFactorAnalysis
from sklearn_omics.plotting._base import Display, pick_components
from sklearn_omics.plotting._point_names import name_points
from sklearn_omics.plotting._samples import hue_for
from sklearn_omics.plotting._style import BLUE, HueColors, draw_origin, legend_beside
from sklearn_omics.plotting._text import label_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_BLOCK_MARKERS = "^svDP*X<>"


@dataclass(eq=False)
class FactorMapDisplay(Display):
    """Samples on two components, with class means and partial points if wanted.

    Parameters
    ----------
    scores : DataFrame of shape (n_samples, 2)
        The samples' coordinates.
    hue : Series of shape (n_samples,), default=None
        A class or a number that colours each sample.
    partial_points : DataFrame, default=None
        Where each block alone would put each sample, indexed by sample and ``block``.
        With `class_means`, where it would put each mean, indexed by class and block.
    explained : Series, default=None
        Each component's share of the variance, for the axis labels.
    class_means : DataFrame of shape (n_classes, 2), default=None
        The mean coordinates of each class in `hue`.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.plotting import FactorMapDisplay
    >>> X = make_multiomics(30, random_state=0).X
    >>> mfa = MultipleFactorAnalysis(2).fit(X)
    >>> FactorMapDisplay.from_estimator(mfa, X, partial=True).partial_points.shape
    (60, 2)
    """

    scores: pd.DataFrame
    hue: pd.Series | None = None
    partial_points: pd.DataFrame | None = None
    explained: pd.Series | None = None
    class_means: pd.DataFrame | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        components: Sequence[Any] = (0, 1),
        hue: Any = None,
        partial: bool = False,
        class_means: bool = False,
        ax: Axes | None = None,
    ) -> Self:
        """Score the samples and draw them.

        Parameters
        ----------
        estimator : estimator
            A fitted decomposition, or a Pipeline that holds one.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples.
        components : pair of int or str, default=(0, 1)
            The horizontal and the vertical component.
        hue : Series or array-like of shape (n_samples,), default=None
            A class or a number that colours each sample. It is matched by id.
        partial : bool, default=False
            Join each sample to the points where its blocks would put it. MFA only.
        class_means : bool, default=False
            Mark and name the mean of each class in `hue`. With `partial`, the means
            get the partial points instead of the samples.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        FactorMapDisplay
            The display, drawn.
        """
        if len(components) != 2:
            raise ValueError(f"A map needs two components; got {components!r}.")
        fitted = FittedComponents(estimator)
        _, all_scores = fitted.read(X, hue)
        scores = pick_components(all_scores, components)
        hue = hue_for(hue, scores)
        ratios = fitted_attribute(fitted.estimator, "explained_variance_ratio_")
        explained = None if ratios is None else pd.Series(ratios, all_scores.columns)
        points = None
        if partial:
            tables = fitted.require(MultipleFactorAnalysis).tables(fitted.reaching(X))
            points = pick_components(tables.partial_points, components)
        means = None
        if class_means:
            if hue is None or HueColors(hue).is_continuous:
                raise ValueError(
                    "class_means=True needs a class for each sample in hue=. Give "
                    "numbered classes as text."
                )
            means = _means_by_class(scores, hue)
            if points is not None:
                by_block = points.groupby(level="block", sort=False)
                parts = {block: _means_by_class(rows, hue) for block, rows in by_block}
                points = pd.concat(parts, names=["block"]).swaplevel()
        return cls(scores, hue, points, explained, means).plot(ax)

    def _area(self) -> tuple[float, float]:
        return 4.6, 4.0

    def _draw(self, ax: Axes, **style: Any) -> None:
        draw_origin(ax)
        hue_colors = None if self.hue is None else HueColors(self.hue)
        colors = BLUE if hue_colors is None else hue_colors.of(self.hue)
        dots: dict[str, Any] = {"color": colors, "s": 26, "linewidths": 0, "zorder": 3}
        if self.class_means is not None:
            dots |= {"s": 16, "alpha": 0.4}
        ax.scatter(*self.scores.to_numpy().T, **(dots | style))
        centres = self.scores
        if self.class_means is not None and hue_colors is not None:
            centres = self.class_means
            colors = hue_colors.of(centres.index.to_series())
            ax.scatter(*centres.to_numpy().T, 90, colors, edgecolors="black", zorder=4)

        block_keys = {}
        if self.partial_points is not None:
            block_keys = self._draw_partial_points(
                ax, centres, self.partial_points, colors
            )
        if hue_colors is None:
            legend_beside(ax, block_keys)
        else:
            hue_colors.draw_key(ax, more=block_keys)
        label_axes(ax, *map(self._axis_label, self.scores.columns))
        ax.set_aspect("equal", adjustable="datalim")

    def _draw_partial_points(
        self, ax: Axes, centres: pd.DataFrame, points: pd.DataFrame, colors: Any
    ) -> dict[str, Any]:
        """Join each centre to its partial points, and return each block's marker."""
        from matplotlib.collections import LineCollection
        from matplotlib.lines import Line2D

        of_means = self.class_means is not None
        size, opacity = (42, 1.0) if of_means else (14, 0.45)
        keys = {}
        by_block = points.groupby(level="block", sort=False)
        for (block, rows), marker in zip(by_block, cycle(_BLOCK_MARKERS)):
            ends = rows.to_numpy()
            spokes = list(np.stack([centres.to_numpy(), ends], axis=1))
            ax.add_collection(
                LineCollection(spokes, colors=colors, alpha=opacity, linewidths=0.8)
            )
            hollow = {"facecolors": "white", "edgecolors": colors, "alpha": opacity}
            ax.scatter(*ends.T, size, marker=marker, zorder=3.5, **hollow)
            keys[f"{block} alone"] = Line2D(
                [], [], color="0.3", linestyle="", marker=marker, fillstyle="none"
            )
        return keys

    def _axis_label(self, component: Any) -> str:
        if self.explained is None:
            return str(component)
        return f"{component} ({self.explained[component]:.1%} of the variance)"

    def _name_points(self, ax: Axes) -> None:
        if self.class_means is not None:
            name_points(ax, self.class_means, others=self.partial_points)


def _means_by_class(points: pd.DataFrame, hue: pd.Series) -> pd.DataFrame:
    classes = hue.reset_index(drop=True)
    return points.reset_index(drop=True).groupby(classes, observed=True).mean()
