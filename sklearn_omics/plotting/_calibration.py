"""The Display of a model's calibration."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from sklearn_omics._core.classes import as_classes, outcome_kind
from sklearn_omics.metrics import Calibration, survival_calibration
from sklearn_omics.plotting._base import Display
from sklearn_omics.plotting._numbers import format_interval, interval_name, state_time
from sklearn_omics.plotting._samples import outcomes_for, with_ids_of
from sklearn_omics.plotting._style import BLUE, GREY, distinct_colors, legend_below
from sklearn_omics.plotting._text import label_axes, label_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class SurvivalCalibrationDisplay(Display):
    """Observed against predicted chances of an event or of a class, by group.

    Of two classes, the second in sorted order is drawn. More have a curve each.

    Parameters
    ----------
    calibration : named tuple
        From :func:`~sklearn_omics.metrics.survival_calibration`.
    time_unit : str, default=None
        The unit of follow-up, such as ``"years"``.
    positive_class : str, default=None
        Of two classes, the name of the one whose chance is drawn.
    confidence_level : float, default=None
        The coverage of the intervals, for the legend.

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
    time_unit: str | None = None
    positive_class: Any = None
    confidence_level: float | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        time: float | None = None,
        time_unit: str | None = None,
        ax: Axes | None = None,
        **options: Any,
    ) -> Self:
        """Judge a model on other patients, or on held-out folds, and draw.

        Parameters
        ----------
        estimator : estimator
            A survival model or a classifier, or a Pipeline or search.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples.
        y : structured array, DataFrame or array-like of shape (n_samples,)
            Their survival outcomes or class labels, matched by id.
        time : float, default=None
            The horizon, which a survival outcome needs.
        time_unit : str, default=None
            The unit of follow-up, such as ``"years"``, for the labels.
        ax : Axes, default=None
            Where to draw.
        **options
            Passed to :func:`~sklearn_omics.metrics.survival_calibration`, such as `cv`.

        Returns
        -------
        SurvivalCalibrationDisplay
            The display, drawn.
        """
        X = with_ids_of(y, X)
        positive_class = None
        if outcome_kind(y, X) == "survival":
            y = outcomes_for(y, X)
        else:
            names = as_classes(y, X).names
            positive_class = names[1] if len(names) == 2 else None
        calibration = survival_calibration(estimator, X, y, time=time, **options)
        level = options.get("confidence_level", 0.95)
        return cls(calibration, time_unit, positive_class, level).plot(ax)

    def _area(self) -> tuple[float, float]:
        return 3.6, 3.6

    def _draw(self, ax: Axes, **style: Any) -> None:
        summary, groups, time = self.calibration
        ax.axline((0, 0), slope=1, color=GREY, linestyle=":")
        if "class" in groups:
            by_class = groups.groupby("class", sort=False)
            colors = distinct_colors(len(by_class))
            for (name, bins), color in zip(by_class, colors, strict=True):
                label = f"{label_text(name)}: slope {_describe(summary.loc[name])}"
                _draw_bins(ax, bins, {"color": color, "label": label} | style)
        else:
            label = f"Slope {_describe(summary)}"
            _draw_bins(ax, groups, {"color": BLUE, "label": label} | style)
        top = min(1.1 * groups[["expected", "ci_high"]].max(axis=None), 1)
        limits = (-0.02 * top, 1.02 * top)
        ax.set(xlim=limits, ylim=limits, aspect=1)
        if time is not None:
            target = f"an event by {state_time(time, self.time_unit)}"
        elif self.positive_class is not None:
            target = label_text(self.positive_class)
        else:
            target = "the class"
        observed = "Observed share" if time is None else "Observed (Kaplan-Meier)"
        label_axes(ax, f"Predicted chance of {target}", observed)
        legend_below(ax, title=f"{interval_name(self.confidence_level)} in brackets")


def _describe(summary: pd.DataFrame) -> str:
    slope = format_interval(*summary.loc["slope"])
    ratio = format_interval(*summary.loc["observed_over_expected"])
    return f"{slope}\nObserved / expected {ratio}"


def _draw_bins(ax: Axes, bins: pd.DataFrame, style: dict[str, Any]) -> None:
    dots = {"marker": "o", "markersize": 5}
    ax.plot(bins["expected"], bins["observed"], **(dots | style))
    ax.vlines(bins["expected"], bins["ci_low"], bins["ci_high"], style["color"], lw=1)
