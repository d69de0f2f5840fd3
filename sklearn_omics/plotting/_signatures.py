"""Displays of independent components: amounts, a signature, and denoising."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster import hierarchy

from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.messages import component_name
from sklearn_omics.decomposition import EnsembleICA
from sklearn_omics.plotting._base import BLUE, GREY, RED, Display, label_points
from sklearn_omics.plotting._heatmaps import HeatmapPanels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_NAMED_SAMPLES = 60


@dataclass(eq=False)
class HintonDisplay(Display):
    """The amounts as squares, red or blue by sign, under a Ward tree of the samples.

    Parameters
    ----------
    scores : DataFrame of shape (n_samples, n_components)
        The amounts. A square's area is proportional to its size.
    hue : Series of shape (n_samples,), default=None
        A class to mark at each leaf.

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
            Their classes; a Series is matched by id.
        n_components : int, default=12
            The most components to draw and to cluster on.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        HintonDisplay
            The display, drawn.
        """
        scores = FittedComponents(estimator).read(X)[1].iloc[:, :n_components]
        if scores.empty:
            raise ValueError("The model found no component, so there is none to draw.")
        hue = None if hue is None else rows_for(hue, scores, "hue").iloc[:, 0]
        return cls(scores, hue).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {
            "figsize": (
                np.clip(2.5 + 0.2 * len(self.scores), 6, 13),
                2.2 + 0.3 * self.scores.shape[1],
            )
        }

    def _draw(self, ax: Axes, **style: Any) -> None:
        from matplotlib.collections import LineCollection, PolyCollection

        tree = hierarchy.dendrogram(
            hierarchy.ward(self.scores.to_numpy()), no_plot=True
        )
        scores = self.scores.iloc[tree["leaves"]]
        n_samples, n_components = scores.shape
        height = max(n_components / 2.5, 1.5)
        heights = np.array(tree["dcoord"]) / (np.max(tree["dcoord"]) or 1)
        branches = np.stack(
            [np.array(tree["icoord"]) / 10 - 0.5, -1 - height * heights], -1
        )
        ax.add_collection(LineCollection(list(branches), colors="0.3", linewidths=0.8))

        values = scores.to_numpy().ravel()
        centres = np.indices(scores.shape).reshape(2, -1).T
        sides = 0.48 * np.sqrt(np.abs(values) / (np.abs(values).max() or 1))
        corners = centres[:, None] + sides[:, None, None] * [
            [-1, -1],
            [1, -1],
            [1, 1],
            [-1, 1],
        ]
        own = {"facecolors": np.where(values > 0, RED, BLUE), "linewidths": 0}
        ax.add_collection(PolyCollection(list(corners), **(own | style)))
        if self.hue is not None:
            codes, classes = pd.factorize(self.hue.iloc[tree["leaves"]], sort=True)
            for code, name in enumerate(classes):
                leaves = np.flatnonzero(codes == code)
                color = f"C{(2, 1, 4, 5, 6, 7, 8, 9)[code % 8]}"
                ax.scatter(
                    leaves, 0 * leaves - 0.85, 14, color, label=str(name), zorder=3
                )
            ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        ax.set(
            xlim=(-1, n_samples), ylim=(n_components - 0.4, -1.2 - height), xticks=[]
        )
        ax.set_yticks(range(n_components), scores.columns)
        if n_samples <= _MAX_NAMED_SAMPLES:
            ax.set_xticks(
                range(n_samples), scores.index, rotation=90, fontsize="x-small"
            )


@dataclass(eq=False)
class SignatureDisplay(Display):
    """One signature's loadings, with its thresholds and its members' error bars.

    Parameters
    ----------
    loadings : Series
        By gene, in the order of the table.
    std : Series
        Their SDs. Bars span two of them each way.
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
        loadings = ica.loadings_
        name = component_name(loadings.columns, component)
        row = loadings.columns.get_loc(name)
        std = pd.Series(ica.components_std_[row], loadings.index)
        return cls(loadings[name], std, tuple(ica._thresholds(percentile)[row])).plot(
            ax
        )

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (9, 3.5)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        values, (low, high) = self.loadings.to_numpy(), self.thresholds
        genes, member = np.arange(len(values)), (values < low) | (values > high)
        ax.scatter(
            genes[~member], values[~member], 3, GREY, linewidths=0, rasterized=True
        )
        own = {"fmt": "o", "color": RED, "markersize": 2, "elinewidth": 0.4}
        ax.errorbar(
            genes[member], values[member], 2 * self.std[member], **(own | style)
        )
        for threshold in self.thresholds:
            ax.axhline(threshold, color="0.2", linestyle="--", linewidth=0.7)
        ax.set(xlabel="Gene", ylabel=f"Loading on {self.loadings.name}")
        top = np.argsort(-np.abs(values))[: self.n_labels]
        label_points(
            ax, pd.DataFrame({"x": top, "y": values[top]}, self.loadings.index[top])
        )


@dataclass(eq=False)
class DenoisingDisplay(HeatmapPanels):
    """Clustered heat maps of the most variable genes, before and after denoising.

    Parameters
    ----------
    panels : mapping of str to DataFrame
        Centred genes by samples, in the order to draw.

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
    _unit = "Difference from the gene's mean"

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, *, drop: Any = (), n_top: int = 300, ax: Any = None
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
        ax : pair of Axes, default=None
            Where to draw.

        Returns
        -------
        DenoisingDisplay
            The display, drawn.
        """
        fitted = FittedComponents(estimator)
        measured = fitted.read(X)[0].to_frame()
        ica = fitted.require(EnsembleICA)
        named = hasattr(ica, "feature_names_in_")
        denoised = np.asarray(
            ica.denoise(measured if named else measured.to_numpy(), drop)
        )
        denoised = pd.DataFrame(denoised, measured.index, measured.columns)
        genes = denoised.var().nlargest(n_top).index
        genes = genes[_leaf_order((denoised - denoised.mean())[genes].T)]
        panels = {}
        for name, table in {
            "Measured": measured[genes],
            "Denoised": denoised[genes],
        }.items():
            centred = table - table.mean()
            panels[name] = centred.iloc[_leaf_order(centred)].T
        return cls(panels).plot(ax)


def _leaf_order(table: pd.DataFrame) -> NDArray:
    if len(table) < 2:
        return np.arange(len(table))
    return hierarchy.leaves_list(hierarchy.ward(table.fillna(0).to_numpy()))
