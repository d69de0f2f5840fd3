"""Displays of any decomposition: samples, variance and loadings."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.ids import rows_for
from sklearn_omics.decomposition import MultipleFactorAnalysis
from sklearn_omics.interpret import variance_explained
from sklearn_omics.plotting._base import (
    BLUE,
    RED,
    Display,
    draw_origin,
    pick_components,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_HUE_LEVELS = 10
_BLOCK_MARKERS = "^svDP*X<>"


@dataclass(eq=False)
class FactorMapDisplay(Display):
    """Samples on two components, with the partial points of an MFA if wanted.

    Parameters
    ----------
    scores : DataFrame of shape (n_samples, 2)
        The samples' coordinates.
    hue : Series of shape (n_samples,), default=None
        A class or a number that colours each sample.
    partial_points : DataFrame, default=None
        Coordinates indexed by sample and block.
    explained : Series, default=None
        Each component's share of the variance, for the axis labels.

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

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        components: Sequence[Any] = (0, 1),
        hue: Any = None,
        partial: bool = False,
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
            Colours the samples; a Series is matched by id.
        partial : bool, default=False
            Join each sample to the points where its blocks would put it. MFA only.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        FactorMapDisplay
            The display, drawn.
        """
        fitted = FittedComponents(estimator)
        _, scores = fitted.read(X)
        ratios = getattr(fitted.estimator, "explained_variance_ratio_", None)
        explained = None if ratios is None else pd.Series(ratios, scores.columns)
        points = None
        if partial:
            points = pick_components(
                fitted.require(MultipleFactorAnalysis)
                .tables(fitted.reaching(X))
                .partial_points,
                components,
            )
        if hue is not None:
            hue = rows_for(hue, scores, "hue").iloc[:, 0]
        return cls(pick_components(scores, components), hue, points, explained).plot(ax)

    def _draw(self, ax: Axes, **style: Any) -> None:
        draw_origin(ax)
        points = self.scores.to_numpy()
        colors = self._draw_samples(ax, points, {"s": 28, "zorder": 3} | style)
        if self.partial_points is not None:
            self._draw_partial_points(ax, points, self.partial_points, colors)
        labels = [
            name if self.explained is None else f"{name} ({self.explained[name]:.1%})"
            for name in self.scores.columns
        ]
        ax.set(xlabel=labels[0], ylabel=labels[1])
        ax.set_aspect("equal", adjustable="datalim")
        if ax.get_legend_handles_labels()[0]:
            ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))

    def _draw_samples(self, ax: Axes, points: Any, style: dict[str, Any]) -> list[Any]:
        colors: Any = np.full(len(points), "0.4", dtype=object)
        hue = self.hue
        if hue is None:
            ax.scatter(*points.T, **({"color": BLUE} | style))
        elif hue.dtype.kind in "fiu" and hue.nunique() > _MAX_HUE_LEVELS:
            dots = ax.scatter(*points.T, c=hue, plotnonfinite=True, **style)
            dots.set_cmap(dots.get_cmap().with_extremes(bad="0.7"))
            ax.figure.colorbar(dots, ax=ax, label=str(hue.name or ""), shrink=0.7)
        else:
            codes, levels = pd.factorize(hue, sort=True)
            for code in np.unique(codes):
                label, color = (
                    (levels[code], f"C{code}") if code >= 0 else ("NA", "0.7")
                )
                colors[codes == code] = color
                own = {"color": color, "label": str(label)} | style
                ax.scatter(*points[codes == code].T, **own)
        return list(colors)

    def _draw_partial_points(
        self, ax: Axes, points: Any, partial_points: pd.DataFrame, colors: list[Any]
    ) -> None:
        from matplotlib.collections import LineCollection

        by_block = partial_points.groupby(level="block", sort=False)
        for number, (block, own) in enumerate(by_block):
            ends, marker = own.to_numpy(), _BLOCK_MARKERS[number % len(_BLOCK_MARKERS)]
            spokes = list(np.stack([points, ends], axis=1))
            ax.add_collection(LineCollection(spokes, colors=colors, alpha=0.3, lw=0.7))
            ax.scatter(*ends.T, 14, marker=marker, fc="none", ec=colors, alpha=0.6)
            ax.scatter([], [], 20, marker=marker, fc="none", ec="0.3", label=block)


@dataclass(eq=False)
class VarianceDisplay(Display):
    """The share of each block's variance that each component explains.

    Parameters
    ----------
    r2 : DataFrame of shape (n_components, n_blocks)
        The shares.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.plotting import VarianceDisplay
    >>> X = make_multiomics(random_state=0).X
    >>> VarianceDisplay.from_estimator(MultipleFactorAnalysis().fit(X), X).r2.shape
    (5, 2)
    """

    r2: pd.DataFrame

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, *, blocks: Any = None, ax: Axes | None = None
    ) -> Self:
        """Draw :func:`~sklearn_omics.interpret.variance_explained`.

        Parameters
        ----------
        estimator : estimator
            A fitted decomposition, or a Pipeline that holds one.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples.
        blocks : list, dict or int, default=None
            By default the model's blocks, or else the column prefixes.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        VarianceDisplay
            The display, drawn.
        """
        table = variance_explained(estimator, X, blocks=blocks)
        r2 = table.pivot_table("r2", "component", "block", sort=False)
        return cls(r2).plot(ax)

    def _draw(self, ax: Axes, **style: Any) -> None:
        width, positions = 0.8 / max(self.r2.shape[1], 1), np.arange(len(self.r2))
        for number, (block, shares) in enumerate(self.r2.items()):
            offset = (number + 0.5) * width - 0.4
            ax.bar(positions + offset, 100 * shares, width, label=block, **style)
        every = 1 + len(positions) // 30
        rotation = 90 if len(positions) > 10 else 0
        ax.set_xticks(positions[::every], self.r2.index[::every], rotation=rotation)
        ax.set_ylabel("Variance of the block explained (%)")
        if self.r2.size:
            ax.legend(frameon=False)


@dataclass(eq=False)
class ScreeDisplay(Display):
    """The share of the variance on each axis.

    Parameters
    ----------
    ratios : ndarray of shape (n_axes,)
        The shares, in order.
    n_kept : int, default=None
        How many of the axes the model keeps; the others are grey.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.plotting import ScreeDisplay
    >>> mfa = MultipleFactorAnalysis(3).fit(make_multiomics(random_state=0).X)
    >>> ScreeDisplay.from_estimator(mfa).n_kept
    3
    """

    ratios: np.ndarray
    n_kept: int | None = None

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, max_axes: int = 20, ax: Axes | None = None
    ) -> Self:
        """Draw a fitted model's shares, with the axes it left out where it knows them.

        Parameters
        ----------
        estimator : estimator
            A fitted decomposition, or a Pipeline that holds one.
        max_axes : int, default=20
            Show no more axes than this, or than the model keeps.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        ScreeDisplay
            The display, drawn.
        """
        model = FittedComponents(estimator).estimator
        if not hasattr(model, "explained_variance_ratio_"):
            raise ValueError(
                f"{type(model).__name__} has no variance shares: use VarianceDisplay."
            )
        ratios = kept = model.explained_variance_ratio_
        if hasattr(model, "spectrum_"):
            ratios = model.spectrum_ * kept[0] / model.spectrum_[0]
        return cls(ratios[: max(max_axes, len(kept))], len(kept)).plot(ax)

    def _draw(self, ax: Axes, **style: Any) -> None:
        positions = np.arange(len(self.ratios))
        kept = positions < (len(positions) if self.n_kept is None else self.n_kept)
        style = {"color": np.where(kept, BLUE, "0.75")} | style
        ax.bar(positions, 100 * np.asarray(self.ratios), **style)
        ax.locator_params(axis="x", integer=True)
        ax.set(xlabel="Component", ylabel="Variance explained (%)")


@dataclass(eq=False)
class LoadingsDisplay(Display):
    """The features that weigh most on one component.

    Parameters
    ----------
    loadings : Series
        The loadings to draw, by feature, named after the component.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.plotting import LoadingsDisplay
    >>> mfa = MultipleFactorAnalysis(3).fit(make_multiomics(random_state=0).X)
    >>> len(LoadingsDisplay.from_estimator(mfa, component=1).loadings)
    20
    """

    loadings: pd.Series

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        component: Any = 0,
        n_features: int = 20,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the largest loadings of a component.

        Parameters
        ----------
        estimator : estimator
            A fitted decomposition, or a Pipeline that holds one.
        component : int or str, default=0
            Its number or name.
        n_features : int, default=20
            How many features to show.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        LoadingsDisplay
            The display, drawn.
        """
        loadings = FittedComponents(estimator).loadings
        column = pick_components(loadings, [component]).iloc[:, 0]
        largest = column[column != 0].abs().nlargest(n_features).index
        return cls(column[largest].sort_values()).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (6, min(1.2 + 0.2 * len(self.loadings), 20))}

    def _draw(self, ax: Axes, **style: Any) -> None:
        positions = np.arange(len(self.loadings))
        style = {"color": np.where(self.loadings > 0, RED, BLUE)} | style
        ax.barh(positions, self.loadings, **style)
        ax.set_yticks(positions, self.loadings.index, fontsize="small")
        ax.axvline(0, color="black", linewidth=0.8)
        ax.margins(y=0.01)
        ax.set_xlabel(f"Loading on {self.loadings.name}")
