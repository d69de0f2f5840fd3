"""The map of gene states and clinical covariates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.blocks import as_list, bare_names
from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.messages import suggest
from sklearn_omics.decomposition import MCASupplementary
from sklearn_omics.interpret import genes_for_state
from sklearn_omics.plotting._base import Display
from sklearn_omics.plotting._point_names import name_points
from sklearn_omics.plotting._style import BLUE, GREY, RED, draw_origin, legend_below
from sklearn_omics.plotting._text import label_axes, readable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class StateMapDisplay(Display):
    """Gene states and covariates on the first two axes of a correspondence analysis.

    Parameters
    ----------
    states : DataFrame of shape (n_states, 2)
        The gene states' coordinates.
    values : Series of shape (n_states,)
        Their values. Positive ones are red, and negative ones blue.
    covariates : DataFrame of shape (n_categories, 2)
        The supplementary categories' coordinates.
    wedge : pair of float, default=None
        The direction and the half-width, in degrees, of the selection.
    named : sequence of str, default=()
        The gene states to label.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics import MCASupplementary
    >>> from sklearn_omics.plotting import StateMapDisplay
    >>> X = pd.DataFrame(
    ...     {"ERBB2": [1, 1, 0, 0], "MYC": [1, 0, 1, 1], "type": list("HHLL")}
    ... )
    >>> mca = MCASupplementary(supplementary="type").fit(X)
    >>> StateMapDisplay.from_estimator(mca, state="type=H").named
    ['ERBB2=1']
    """

    states: pd.DataFrame
    values: pd.Series
    covariates: pd.DataFrame
    wedge: tuple[float, float] | None = None
    named: Sequence[str] = ()

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        state: str | None = None,
        max_angle: float = 10,
        n_labels: int = 6,
        genes: Any = (),
        ax: Axes | None = None,
    ) -> Self:
        """Draw the fitted categories, and the wedge round one of them.

        Parameters
        ----------
        estimator : estimator
            A fitted MCA, or a Pipeline that holds one.
        state : str, default=None
            The category whose genes to select, such as ``"pam50=Basal"``.
        max_angle : float, default=10
            The half-width of its wedge, in degrees.
        n_labels : int, default=6
            How many states in the wedge to name: those with the best scores.
        genes : str or list of str, default=()
            Genes to name wherever they lie, such as ``["ERBB2", "MYC"]``. Their
            altered states are named, in every block that has them.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        StateMapDisplay
            The display, drawn.
        """
        mca = FittedComponents(estimator).require(MCASupplementary)
        if mca.n_components_ < 2:
            raise ValueError("A map needs two axes. Refit with n_components=2 or more.")
        states = mca.loadings_.iloc[:, :2]
        covariates = mca.supplementary_coordinates_.iloc[:, :2]
        categories = mca.categories_
        categories = categories[categories["value"] != "NA"]
        wedge = None
        named = []
        if state is not None:
            selected = genes_for_state(mca, state, max_angle=max_angle)
            named = selected["state"][:n_labels].tolist()
            x, y = pd.concat([covariates, states]).loc[selected.attrs["state"]]
            wedge = float(np.degrees(np.arctan2(y, x))), max_angle
        named += [name for name in _altered(genes, categories) if name not in named]
        covariates = covariates[~covariates.index.str.endswith("=NA")]
        return cls(
            states.loc[categories.index], categories["value"], covariates, wedge, named
        ).plot(ax)

    def _area(self) -> tuple[float, float]:
        return 6.4, 5.4

    def _draw(self, ax: Axes, **style: Any) -> None:
        draw_origin(ax)
        numbers = pd.to_numeric(self.values, errors="coerce").fillna(0).to_numpy()
        is_named = self.states.index.isin(self.named)
        for rows, color, label in (
            (numbers == 0, GREY, "Other state"),
            (numbers > 0, RED, "Up or gain"),
            (numbers < 0, BLUE, "Down or loss"),
        ):
            if rows.any():
                dots = {"s": 10, "c": color, "alpha": 0.45, "lw": 0, "label": label}
                ax.scatter(*self.states[rows].to_numpy().T, **(dots | style))
                named = self.states[rows & is_named].to_numpy()
                ax.scatter(*named.T, 24, color, edgecolors="black", lw=0.6, zorder=3)
        if len(self.covariates):
            points = self.covariates.to_numpy()
            ax.scatter(*points.T, 26, "black", marker="D", label="Covariate", zorder=3)
        if self.wedge is not None:
            self._draw_wedge(ax, *self.wedge)
        ax.margins(0.1)
        ax.set_aspect("equal", adjustable="datalim")
        label_axes(ax, *self.states.columns)
        legend_below(ax, n_columns=5)

    def _draw_wedge(self, ax: Axes, direction: float, half_width: float) -> None:
        from matplotlib.patches import Wedge

        radius = 4 * np.abs(self.states.to_numpy()).max()
        angles = direction - half_width, direction + half_width
        wedge = Wedge((0, 0), radius, *angles, color="gold", alpha=0.2, zorder=0)
        wedge.set_label(f"Within {half_width:g}°")
        # It runs off the map, and must not stretch the limits or the layout.
        ax.add_artist(wedge).set_in_layout(False)

    def _name_points(self, ax: Axes) -> None:
        named = self.states.loc[list(self.named)]
        numbers = pd.to_numeric(self.values[named.index], errors="coerce")
        colors = np.select([numbers > 0, numbers < 0], [RED, BLUE], "0.35").tolist()
        points = pd.concat([self.covariates, named]).rename(index=readable)
        name_points(ax, points, colors=["black"] * len(self.covariates) + colors)


def _altered(genes: Any, categories: pd.DataFrame) -> list[str]:
    """Return the states of some genes other than zero, or zero if there is no other."""
    features = np.asarray(categories["feature"].unique(), dtype=object)
    matcher = GeneMatcher(features)
    states = []
    for gene in as_list(genes):
        rows = categories[categories["feature"].isin(features[[*matcher.find(gene)]])]
        if rows.empty:
            raise ValueError(
                f"The map has no gene '{gene}'; an earlier step may have filtered it "
                f"out. {suggest(gene, bare_names(features))}"
            )
        is_altered = rows["value"] != 0
        states += (rows[is_altered] if is_altered.any() else rows).index.tolist()
    return states
