"""Displays of independent components: amounts, a signature, and denoising."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.models import fitted_attribute
from sklearn_omics.decomposition import EnsembleICA
from sklearn_omics.plotting._base import Display, pick_component
from sklearn_omics.plotting._heatmap import (
    Header,
    HeatmapPanels,
    header_height,
    leaf_order,
    name_samples,
    ward_tree,
)
from sklearn_omics.plotting._point_names import name_points
from sklearn_omics.plotting._samples import hue_for
from sklearn_omics.plotting._style import GREY, HueColors, sign_colors
from sklearn_omics.plotting._text import label_axes, name_rows, readable, write_note

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_UNIT_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])


@dataclass(eq=False)
class HintonDisplay(Display):
    """The amounts as squares, red or blue by sign, under a Ward tree of the samples.

    Parameters
    ----------
    scores : DataFrame of shape (n_samples, n_components)
        The amounts. A square's area is proportional to its size.
    hue : Series of shape (n_samples,), default=None
        A class or a number to show at each leaf.

    Examples
    --------
    >>> from sklearn_omics import EnsembleICA
    >>> from sklearn_omics.datasets import make_independent_signatures
    >>> from sklearn_omics.plotting import HintonDisplay
    >>> X = make_independent_signatures(random_state=0).X
    >>> HintonDisplay.from_estimator(EnsembleICA().fit(X), X).scores.shape
    (31, 8)
    """

    scores: pd.DataFrame
    hue: pd.Series | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        hue: Any = None,
        n_components: int = 12,
        ax: Axes | None = None,
    ) -> Self:
        """Score the samples, cluster them and draw.

        Parameters
        ----------
        estimator : estimator
            A fitted decomposition, or a Pipeline that holds one.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples.
        hue : Series or array-like of shape (n_samples,), default=None
            A class or a number to show at each leaf. It is matched by id.
        n_components : int, default=12
            The most components to draw and to cluster on.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        HintonDisplay
            The display, drawn.
        """
        check_count(n_components, "n_components")
        _, scores = FittedComponents(estimator).read(X, hue)
        if scores.empty:
            raise ValueError("The model found no component, so there is none to draw.")
        return cls(scores.iloc[:, :n_components], hue_for(hue, scores)).plot(ax)

    def _area(self) -> tuple[float, float]:
        n_samples, n_components = self.scores.shape
        header = header_height(has_track=self.hue is not None, has_tree=True)
        return float(np.clip(0.22 * n_samples, 3, 10)), 0.22 * n_components + header

    def _draw(self, ax: Axes, **style: Any) -> None:
        from matplotlib.collections import PolyCollection

        tree = ward_tree(self.scores)
        order = leaf_order(tree)
        scores = self.scores.iloc[order]
        amounts = scores.to_numpy().ravel()
        centres = np.indices(scores.shape).reshape(2, -1).T
        sides = 0.96 * np.sqrt(np.abs(amounts) / (np.abs(amounts).max() or 1))
        corners = centres[:, None] + sides[:, None, None] * _UNIT_SQUARE
        squares = {"facecolors": sign_colors(amounts), "linewidths": 0}
        ax.add_collection(PolyCollection(list(corners), **(squares | style)))

        header = Header(
            ax, scores.T.shape, has_track=self.hue is not None, has_tree=True
        )
        if self.hue is not None:
            colors = HueColors(self.hue)
            header.draw_track(colors.of(self.hue.iloc[order]))
            colors.draw_key(ax)
        if tree is not None:
            header.draw_tree(tree)
        name_rows(ax, [str(component) for component in scores.columns])
        name_samples(ax, scores.index)
        ax.spines[:].set_visible(False)
        ax.tick_params(length=0)
        write_note(ax, "Red squares are positive amounts, blue ones negative")


@dataclass(eq=False)
class SignatureDisplay(Display):
    """One signature's loadings, with its thresholds and its strongest genes named.

    Parameters
    ----------
    loadings : Series
        By gene, in the order of the table.
    std : Series
        Their SDs. The named genes have bars that span two of them each way.
    thresholds : pair of float
        Genes below the first or above the second are members.
    n_labels : int, default=6
        How many genes to name.

    Examples
    --------
    >>> from sklearn_omics import EnsembleICA
    >>> from sklearn_omics.datasets import make_independent_signatures
    >>> from sklearn_omics.plotting import SignatureDisplay
    >>> ica = EnsembleICA().fit(make_independent_signatures(random_state=0).X)
    >>> SignatureDisplay.from_estimator(ica, component=1).loadings.name
    'ica1'
    """

    loadings: pd.Series
    std: pd.Series
    thresholds: tuple[float, float]
    n_labels: int = 6

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        component: Any = 0,
        percentile: float = 95,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a fitted signature.

        Parameters
        ----------
        estimator : estimator
            A fitted :class:`~sklearn_omics.EnsembleICA`, or a Pipeline that holds one.
        component : int or str, default=0
            Which component.
        percentile : float, default=95
            Of the positive loadings, and of the negative ones.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        SignatureDisplay
            The display, drawn.
        """
        ica = FittedComponents(estimator).require(EnsembleICA)
        loadings = pick_component(ica.loadings_, component)
        row = ica.loadings_.columns.get_loc(loadings.name)
        std = pd.Series(ica.components_std_[row], loadings.index)
        members = ica.members(percentile=percentile)
        members = members.loc[members["component"] == loadings.name, "loading"]
        # Each threshold is the last loading on its side that is no member's.
        others = loadings[~loadings.isin(members)]
        thresholds = min(others.min(), 0), max(others.max(), 0)
        return cls(loadings, std, thresholds).plot(ax)

    def _area(self) -> tuple[float, float]:
        return 7.5, 3.0

    def _named(self) -> NDArray:
        return np.argsort(-np.abs(self.loadings.to_numpy()))[: self.n_labels]

    def _draw(self, ax: Axes, **style: Any) -> None:
        loadings = self.loadings.to_numpy()
        low, high = self.thresholds
        is_member = (loadings < low) | (loadings > high)
        others = np.flatnonzero(~is_member)
        ax.scatter(others, loadings[others], 3, GREY, linewidths=0, rasterized=True)
        members = np.flatnonzero(is_member)
        dots = {"s": 9, "color": sign_colors(loadings[members]), "linewidths": 0}
        ax.scatter(members, loadings[members], **(dots | style))
        named = self._named()
        margins = 2 * self.std.to_numpy()[named]
        ends = loadings[named] - margins, loadings[named] + margins
        ax.vlines(named, *ends, sign_colors(loadings[named]), linewidth=0.8)
        for threshold in self.thresholds:
            ax.axhline(threshold, color="0.2", linestyle="--", linewidth=0.7)
        ax.margins(x=0.02, y=0.08)
        label_axes(
            ax, "Gene, in the order of the table", f"Loading on {self.loadings.name}"
        )

    def _name_points(self, ax: Axes) -> None:
        named = self._named()
        loadings = self.loadings.iloc[named].rename(index=readable)
        name_points(ax, pd.DataFrame({"place": named, "loading": loadings}))


@dataclass(eq=False)
class DenoisingDisplay(HeatmapPanels):
    """Heat maps of the most variable genes, before and after denoising.

    Each stands under the Ward tree of its own samples.

    Parameters
    ----------
    panels : mapping of str to DataFrame
        Centred genes by samples, in the order to draw.
    hues : mapping of str to Series, default=None
        For each panel, a class or a number to show above each of its columns.
    trees : mapping of str to ndarray, default=None
        For each panel, the SciPy linkage whose leaves are its columns.

    Examples
    --------
    >>> from sklearn_omics import EnsembleICA
    >>> from sklearn_omics.datasets import make_independent_signatures
    >>> from sklearn_omics.plotting import DenoisingDisplay
    >>> X = make_independent_signatures(random_state=0).X
    >>> list(DenoisingDisplay.from_estimator(EnsembleICA().fit(X), X).panels)
    ['Measured', 'Denoised']
    """

    panels: Mapping[str, pd.DataFrame]
    hues: Mapping[str, pd.Series] | None = None
    trees: Mapping[str, NDArray | None] | None = None
    _unit = "Difference from the gene's mean"

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        drop: Any = (),
        n_top: int = 300,
        hue: Any = None,
        ax: Any = None,
    ) -> Self:
        """Denoise the samples, cluster each version by Ward's method, and draw both.

        Parameters
        ----------
        estimator : estimator
            A fitted :class:`~sklearn_omics.EnsembleICA`, or a Pipeline that holds one.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples.
        drop : int, str or list, default=()
            Components to leave out.
        n_top : int, default=300
            How many genes to show. They have one order in both panels.
        hue : Series or array-like of shape (n_samples,), default=None
            A class or a number to show above each sample. It is matched by id.
        ax : pair of Axes, default=None
            Where to draw.

        Returns
        -------
        DenoisingDisplay
            The display, drawn.
        """
        check_count(n_top, "n_top")
        fitted = FittedComponents(estimator)
        ica = fitted.require(EnsembleICA)
        measured = fitted.read(X, hue)[0].to_frame()
        takes_names = fitted_attribute(ica, "feature_names_in_") is not None
        rebuilt = ica.denoise(measured if takes_names else measured.to_numpy(), drop)
        denoised = pd.DataFrame(np.asarray(rebuilt), measured.index, measured.columns)
        centred = {
            "Measured": measured - measured.mean(),
            "Denoised": denoised - denoised.mean(),
        }
        genes = denoised.var().nlargest(n_top).index
        genes = genes[leaf_order(ward_tree(centred["Denoised"][genes].T))]
        hue = hue_for(hue, measured)
        trees = {name: ward_tree(table[genes]) for name, table in centred.items()}
        orders = {name: leaf_order(tree) for name, tree in trees.items()}
        panels = {name: centred[name][genes].iloc[orders[name]].T for name in trees}
        hues = None if hue is None else {name: hue.iloc[orders[name]] for name in trees}
        return cls(panels, hues, trees).plot(ax)

    def _trees(self) -> Mapping[str, NDArray | None]:
        return self.trees or {}
