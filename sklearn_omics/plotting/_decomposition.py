"""Displays of any decomposition: the variance that it explains, and its loadings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.models import fitted_attribute
from sklearn_omics.interpret import variance_explained
from sklearn_omics.plotting._base import Display, pick_component
from sklearn_omics.plotting._heatmap import draw_cells
from sklearn_omics.plotting._style import BLUE, draw_colorbar, sign_colors
from sklearn_omics.plotting._text import (
    label_axes,
    name_columns,
    name_rows,
    readable,
    row_height,
    wrap,
    write_note,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_COMPONENTS = 20


@dataclass(eq=False)
class VarianceDisplay(Display):
    """A heat map of the share of each block's variance that each component explains.

    Parameters
    ----------
    r2 : DataFrame of shape (n_components, n_blocks)
        The shares, with the components in the order to draw.
    n_shown : int, default=20
        How many components to draw. The totals beside the blocks count them all.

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
    n_shown: int = _MAX_COMPONENTS

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        blocks: Any = None,
        n_components: int | None = None,
        ax: Axes | None = None,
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
        n_components : int, default=None
            How many components to draw. By default, the major factors of a model
            that marks some, and else the first 20.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        VarianceDisplay
            The display, drawn.
        """
        table = variance_explained(estimator, X, blocks=blocks)
        if table.empty:
            raise ValueError("The model found no component, so there is none to draw.")
        r2 = table.pivot_table("r2", "component", "block", sort=False)
        components = FittedComponents(estimator).components
        major = []
        if components.major is not None:
            major = components.weights.columns[components.major].tolist()
        r2 = r2.loc[[*major, *r2.index.drop(major)]]
        if n_components is None:
            n_components = len(major) or _MAX_COMPONENTS
        check_count(n_components, "n_components")
        return cls(r2, n_components).plot(ax)

    def _block_labels(self) -> list[str]:
        totals = self.r2.sum()
        return [wrap(f"{block} ({total:.0%})", 30) for block, total in totals.items()]

    def _area(self) -> tuple[float, float]:
        n_columns = min(len(self.r2), self.n_shown)
        height = max(row_height(self._block_labels()), 0.38)
        return max(0.38 * n_columns, 3.0), max(height * self.r2.shape[1], 1.2)

    def _draw(self, ax: Axes, **style: Any) -> None:
        percent = 100 * self.r2[: self.n_shown].T
        image = draw_cells(ax, percent, **({"cmap": "Blues", "vmin": 0} | style))
        for (row, column), value in np.ndenumerate(percent.to_numpy()):
            if value >= 0.5:
                color = "white" if image.norm(value) > 0.55 else "black"
                centred = {"ha": "center", "va": "center", "fontsize": "small"}
                ax.text(column, row, f"{value:.0f}", color=color, **centred)
        name_rows(ax, self._block_labels())
        name_columns(ax, [str(component) for component in percent.columns])
        draw_colorbar(ax, image, "Variance explained (%)")
        write_note(ax, f"In brackets: all {len(self.r2)} components together")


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
        kept = fitted_attribute(model, "explained_variance_ratio_")
        if kept is None:
            raise ValueError(
                f"{type(model).__name__} has no variance shares: use VarianceDisplay."
            )
        spectrum = fitted_attribute(model, "spectrum_")
        ratios = kept if spectrum is None else spectrum * kept[0] / spectrum[0]
        return cls(ratios[: max(max_axes, len(kept))], len(kept)).plot(ax)

    def _draw(self, ax: Axes, **style: Any) -> None:
        colors = np.full(len(self.ratios), "0.75", dtype=object)
        colors[: self.n_kept] = BLUE
        percent = 100 * np.asarray(self.ratios)
        ax.bar(range(len(percent)), percent, **({"color": colors} | style))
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

        They are standardised, so that features of any unit and block compare. For an
        MFA or an MCA they are correlations with the axis.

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
        check_count(n_features, "n_features")
        fitted = FittedComponents(estimator)
        weights = pick_component(fitted.components.weights, component)
        sizes = np.abs(weights.to_numpy())
        rows = np.argsort(-sizes, kind="stable")[:n_features]
        rows = rows[sizes[rows] > 0]
        terms = fitted.loadings.index
        names = [_term_name(weights.index, row, terms) for row in rows]
        return cls(weights.iloc[rows].set_axis(names).sort_values()).plot(ax)

    def _labels(self) -> list[str]:
        return [wrap(readable(feature), 50) for feature in self.loadings.index]

    def _area(self) -> tuple[float, float]:
        return 3.8, max(row_height(self._labels()) * len(self.loadings), 1.0)

    def _draw(self, ax: Axes, **style: Any) -> None:
        n_features = len(self.loadings)
        style = {"color": sign_colors(self.loadings)} | style
        ax.barh(range(n_features), self.loadings, **style)
        ax.axvline(0, color="black", linewidth=0.8)
        ax.set_ylim(-0.6, n_features - 0.4)
        ax.locator_params(axis="x", nbins=5)
        name_rows(ax, self._labels())
        label_axes(ax, x=f"Standardised loading on {self.loadings.name}")


def _term_name(features: pd.Index, row: int, terms: pd.Index) -> str:
    """Name a row of weights: by its feature, or for a category ``feature=state``."""
    feature = features[row]
    if feature in terms:
        return feature
    states = terms[terms.str.startswith(f"{feature}=")]
    return states[np.count_nonzero(features[:row] == feature)]
