"""The Display of a survival model's calibration."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from sklearn_omics.metrics import Calibration, survival_calibration
from sklearn_omics.plotting._base import Display
from sklearn_omics.plotting._style import BLUE, GREY

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class SurvivalCalibrationDisplay(Display):
    """Observed against predicted risk, by group of predicted risk.

    Parameters
    ----------
    calibration : named tuple
        From :func:`~sklearn_omics.metrics.survival_calibration`.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.plotting import SurvivalCalibrationDisplay
    >>> from sklearn_omics.survival import BlockRidgeCox
    >>> cohort = make_multiomics(random_state=0)
    >>> display = SurvivalCalibrationDisplay.from_estimator(
    ...     BlockRidgeCox(), cohort.X, cohort.y, time=500, cv=5
    ... )
    >>> display.calibration.groups["n_samples"].tolist()
    [25, 25, 25, 25]
    """

    calibration: Calibration

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        time: float,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Judge a model on other patients, or on held-out folds, and draw.

        Parameters
        ----------
        estimator : estimator
            A survival model, Pipeline or search.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples.
        y : structured array or DataFrame of shape (n_samples,)
            Their outcomes.
        time : float
            The horizon.
        ax : Axes, default=None
            Where to draw.
        **options
            Passed to :func:`~sklearn_omics.metrics.survival_calibration`, such as `cv`.

        Returns
        -------
        SurvivalCalibrationDisplay
            The display, drawn.
        """
        return cls(survival_calibration(estimator, X, y, time=time, **options)).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (4.8, 4.8)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        summary, groups, time = self.calibration
        style = {"color": BLUE, "marker": "o"} | style
        ax.axline((0, 0), slope=1, color=GREY, linestyle=":")
        ax.plot(groups["expected"], groups["observed"], **style)
        ax.vlines(
            groups["expected"], groups["ci_low"], groups["ci_high"], style["color"]
        )
        lines = [
            "{} {:.2f} ({:.2f} to {:.2f})".format(label, *summary.loc[name])
            for name, label in (
                ("slope", "Slope"),
                ("observed_over_expected", "Observed / expected"),
            )
        ]
        ax.set_title("\n".join(lines), fontsize="medium")
        top = min(1.1 * groups[["expected", "ci_high"]].max(axis=None), 1.02)
        ax.set(xlim=(0, top), ylim=(0, top), aspect=1)
        ax.set(
            xlabel=f"Predicted chance of an event by {time:g}",
            ylabel="Observed (Kaplan-Meier)",
        )
