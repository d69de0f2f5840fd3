"""The map of gene states and clinical covariates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.components import FittedComponents
from sklearn_omics.decomposition import MCASupplementary
from sklearn_omics.interpret._states import find_state, genes_for_state
from sklearn_omics.plotting._base import (
    BLUE,
    GREY,
    RED,
    Display,
    draw_origin,
    label_points,
)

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
    named: Any = ()

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        state: str | None = None,
        max_angle: float = 10,
        n_labels: int = 6,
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
        states, covariates = (
            mca.loadings_.iloc[:, :2],
            mca.supplementary_coordinates_.iloc[:, :2],
        )
        values, wedge, named = pd.Series(mca.categories_.labels, states.index), None, []
        if state is not None:
            x, y = pd.concat([covariates, states]).loc[find_state(mca, state)[0]]
            wedge = float(np.degrees(np.arctan2(y, x))), max_angle
            named = genes_for_state(mca, state, max_angle=max_angle)["state"][
                :n_labels
            ].tolist()
        shown = (values != "NA").to_numpy()
        covariates = covariates[~covariates.index.str.endswith("=NA")]
        return cls(states[shown], values[shown], covariates, wedge, named).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (7.5, 6.5)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        from matplotlib.patches import Wedge

        draw_origin(ax)
        signs = np.sign(
            pd.to_numeric(self.values, errors="coerce").fillna(0).to_numpy()
        )
        for sign, color, label in (
            (0, GREY, "other state"),
            (1, RED, "up or gain"),
            (-1, BLUE, "down or loss"),
        ):
            if (signs == sign).any():
                own = {
                    "s": 9,
                    "color": color,
                    "alpha": 0.5,
                    "linewidths": 0,
                    "label": label,
                }
                ax.scatter(*self.states[signs == sign].to_numpy().T, **(own | style))
        if len(self.covariates):
            ax.scatter(
                *self.covariates.to_numpy().T,
                40,
                "black",
                marker="D",
                label="covariate",
            )
        if self.wedge is not None:
            direction, width = self.wedge
            radius = 3 * np.abs(self.states.to_numpy()).max()
            wedge = Wedge(
                (0, 0),
                radius,
                direction - width,
                direction + width,
                color="gold",
                alpha=0.2,
            )
            ax.add_artist(wedge).set_in_layout(False)
        ax.set(xlabel=self.states.columns[0], ylabel=self.states.columns[1], aspect=1)
        covariates = self.covariates.set_axis(
            bare_names(self.covariates.index.to_numpy(object))
        )
        label_points(ax, pd.concat([covariates, self.states.loc[list(self.named)]]))
        ax.legend(
            frameon=False,
            fontsize="small",
            ncols=4,
            loc="lower left",
            bbox_to_anchor=(0, 1),
        )
