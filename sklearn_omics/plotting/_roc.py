"""The ROC curve of a survival model or of a classifier."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.metrics import roc_curve

from sklearn_omics._core.classes import (
    Classes,
    as_classes,
    class_scores,
    match_scores,
    model_columns,
    outcome_kind,
)
from sklearn_omics._core.correlation import rank_rows
from sklearn_omics._core.follow_up import check_model_time_scale
from sklearn_omics._core.held_out import variance_inflation
from sklearn_omics._core.ids import sample_labels, values_for
from sklearn_omics._core.messages import check_count
from sklearn_omics.metrics import (
    UndefinedMetricError,
    bootstrap_interval,
    time_dependent_auc,
    time_dependent_roc_curve,
)
from sklearn_omics.plotting._base import Display
from sklearn_omics.plotting._numbers import format_interval, state_time
from sklearn_omics.plotting._samples import labelled_risk, require_finite, with_ids_of
from sklearn_omics.plotting._style import (
    GREY,
    PALETTE,
    distinct_colors,
    legend_below,
    legend_under_curves,
)
from sklearn_omics.plotting._text import label_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LINE_STYLES = ("-", "--", "-.", ":")  # tell apart the classes of several models


@dataclass(eq=False)
class SurvivalRocDisplay(Display):
    """The ROC curve for having had the event by a given time, or for a class.

    Of two classes, the second in sorted order counts as positive. Of more, each has a
    curve against the rest.

    Parameters
    ----------
    fpr : ndarray or list of ndarray
        False positive rates; with three classes or more, one array a class.
    tpr : ndarray or list of ndarray
        True positive rates, likewise.
    roc_auc : float
        The area under the curve, or the mean of the classes' areas.
    time : float, default=None
        The horizon. Classes have none.
    name : str, default=None
        The model's name, for the legend.
    interval : pair of float, default=(nan, nan)
        The 95% interval of `roc_auc`.
    classes : DataFrame, default=None
        By class, the ``roc_auc``, ``ci_low`` and ``ci_high`` of each curve.
    time_unit : str, default=None
        The unit of follow-up, such as ``"years"``.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.plotting import SurvivalRocDisplay
    >>> X, y = load_whas500()
    >>> round(SurvivalRocDisplay.from_predictions(y, X["age"], time=365).roc_auc, 1)
    0.8
    >>> SurvivalRocDisplay.from_predictions(X["chf"], X["age"]).classes.index.tolist()
    ['1']
    """

    fpr: NDArray | list[NDArray]
    tpr: NDArray | list[NDArray]
    roc_auc: float
    time: float | None = None
    name: str | None = None
    interval: tuple[float, float] = (np.nan, np.nan)
    classes: pd.DataFrame | None = None
    time_unit: str | None = None

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        risk: ArrayLike,
        *,
        time: float | None = None,
        time_unit: str | None = None,
        name: str | None = None,
        n_resamples: int = 1000,
        cross_validated: bool | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw the curve of held-out risks, with an interval for its area.

        Parameters
        ----------
        y : structured array, DataFrame or array-like of shape (n_samples,)
            Status and follow-up time, or class labels.
        risk : array-like of shape (n_samples,) or (n_samples, n_classes)
            As from :func:`~sklearn_omics.model_selection.cross_val_risk`. A Series or
            DataFrame is matched by id.
        time : float, default=None
            The horizon, in the units of `y`, which a survival outcome needs.
        time_unit : str, default=None
            The unit of follow-up, such as ``"years"``, for the labels.
        name : str, default=None
            The model's name, for the legend.
        n_resamples : int, default=1000
            The resamples of :func:`~sklearn_omics.metrics.bootstrap_interval`, which
            are seeded. With zero, there is no interval.
        cross_validated : bool, default=None
            Whether the risks come from cross-validation, which needs a wider interval.
            What :func:`~sklearn_omics.model_selection.cross_val_risk` returned is
            recognised.
        ax : Axes, default=None
            Where to draw; several curves can share it.
        **style
            Passed to matplotlib's ``plot``.

        Returns
        -------
        SurvivalRocDisplay
            The display, drawn.
        """
        check_count(n_resamples, "n_resamples", 0)
        resampling = {
            "n_resamples": n_resamples,
            "cross_validated": variance_inflation(risk, cross_validated) > 1,
        }
        if outcome_kind(y, risk) == "survival":
            curves = _survival_curve(y, risk, time, resampling)
        elif time is not None:
            raise ValueError("y holds classes, which have no horizon. Leave out time=.")
        else:
            curves = _class_curves(y, risk, resampling)
        display = cls(**curves, time=time, name=name, time_unit=time_unit)
        return display.plot(ax, **style)

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, time: float | None = None, **kwargs: Any
    ) -> Self:
        """Draw the curve of a fitted model on patients that it has not seen.

        Parameters
        ----------
        estimator : estimator
            A fitted survival model or classifier, or a Pipeline or search.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The patients.
        y : structured array, DataFrame or array-like of shape (n_samples,)
            Their survival outcomes or class labels, matched by id.
        time : float, default=None
            The horizon, in the units of `y`, which a survival outcome needs.
        **kwargs
            Passed to :meth:`from_predictions`.

        Returns
        -------
        SurvivalRocDisplay
            The display, drawn.
        """
        X = with_ids_of(y, X)
        if outcome_kind(y, X) == "survival":
            check_model_time_scale(estimator, y)
            risk = labelled_risk(estimator, X)
        else:
            columns = model_columns(estimator, as_classes(y, X).names)
            risk = class_scores(estimator, X).iloc[:, columns]
            if sample_labels(X) is None:
                risk = risk.to_numpy()
        return cls.from_predictions(y, risk, time=time, **kwargs)

    def _area(self) -> tuple[float, float]:
        return 3.8, 3.8

    def _draw(self, ax: Axes, **style: Any) -> None:
        from matplotlib.cbook import normalize_kwargs
        from matplotlib.lines import Line2D

        style = normalize_kwargs(style, Line2D)
        n_earlier = len(ax.get_legend_handles_labels()[0])
        if n_earlier == 0:
            ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", zorder=0)
        title = None
        if self.classes is not None and len(self.classes) > 1:
            self.line_ = self._draw_classes(ax, self.classes, n_earlier, style)
            title = self._caption("Mean AUC") if n_earlier == 0 else None
        else:
            # Models take the colours from the end, so as not to pass for classes.
            color = PALETTE[-1 - n_earlier % len(PALETTE)]
            line = {"color": color, "label": self._caption("AUC")} | style
            (self.line_,) = ax.plot(self.fpr, self.tpr, **line)
        ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect=1)
        ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
        if not legend_under_curves(ax, title=title):
            legend_below(ax, title=title)

    def _draw_classes(
        self, ax: Axes, classes: pd.DataFrame, n_earlier: int, style: dict[str, Any]
    ) -> list[Any]:
        prefix = f"{self.name}, " if self.name and n_earlier else ""
        linestyle = _LINE_STYLES[n_earlier // len(classes) % len(_LINE_STYLES)]
        colors = distinct_colors(len(classes))
        lines = []
        for place, (name, areas) in enumerate(classes.iterrows()):
            label = f"{prefix}{label_text(name)}: {_format_area(*areas)}"
            line = {"color": colors[place], "linestyle": linestyle, "label": label}
            lines += ax.plot(self.fpr[place], self.tpr[place], **(line | style))
        return lines

    def _caption(self, measure: str) -> str:
        """Name the model and what it predicts, and give the area on a second line."""
        subject = [] if self.name is None else [self.name]
        if self.time is not None:
            subject.append(f"at {state_time(self.time, self.time_unit)}")
        elif self.classes is not None and len(self.classes) == 1:
            subject.append(f"positive class: {label_text(self.classes.index[0])}")
        heading = ", ".join(subject)
        if self.name is None:
            heading = heading[:1].upper() + heading[1:]
        area = _format_area(self.roc_auc, *self.interval).replace("(", "(95% CI ")
        return f"{heading}\n{measure} {area}".strip()


def _format_area(area: float, low: float, high: float) -> str:
    """Write an area with two decimals, but never round it up to a perfect one."""
    text = format_interval(area, low, high)
    if text.startswith("1.00") and not np.isclose(area, 1, rtol=0, atol=1e-12):
        return "> 0.99" + text.removeprefix("1.00")
    return text


def _survival_curve(
    y: Any, risk: Any, time: float | None, resampling: dict[str, Any]
) -> dict[str, Any]:
    if time is None:
        raise ValueError(
            "The ROC curve of a survival outcome needs a horizon. Pass time=, in the "
            "unit of follow-up."
        )
    fpr, tpr, _ = time_dependent_roc_curve(y, risk, time)
    low, high = _limits(time_dependent_auc, y, risk, times=time, **resampling)
    return {
        "fpr": fpr,
        "tpr": tpr,
        "roc_auc": time_dependent_auc(y, risk, time),
        "interval": (float(low), float(high)),
    }


def _class_curves(y: Any, risk: Any, resampling: dict[str, Any]) -> dict[str, Any]:
    if sample_labels(risk) is not None:
        y = values_for(y, risk, "y")
    as_classes(y)  # which refuses one class alone
    classes, scores = match_scores(y, risk)
    require_finite(scores, sample_labels(y))
    members = classes.indicators()
    curves = [roc_curve(*pair) for pair in zip(members.T, scores.T, strict=True)]
    fpr = [curve[0] for curve in curves]
    tpr = [curve[1] for curve in curves]

    def measure(labels: NDArray, resampled: NDArray) -> NDArray:
        codes = pd.Index(classes.names).get_indexer(labels)
        return _areas(Classes(codes, classes.names).indicators(), resampled)

    low, high = _limits(measure, y, scores, **resampling)
    table = pd.DataFrame(
        {"roc_auc": _areas(members, scores), "ci_low": low, "ci_high": high}
    )
    mean = table.iloc[-1]
    return {
        "fpr": fpr if len(curves) > 1 else fpr[0],
        "tpr": tpr if len(curves) > 1 else tpr[0],
        "roc_auc": float(mean["roc_auc"]),
        "interval": (float(mean["ci_low"]), float(mean["ci_high"])),
        "classes": table.iloc[:-1].set_axis(classes.names[-len(curves) :]),
    }


def _areas(members: NDArray, scores: NDArray) -> NDArray:
    """Return each class's area under its curve, and then their mean.

    Mann and Whitney's formula gives them all at once, which resampling needs.
    """
    ranks = rank_rows(scores.reshape(members.shape).T).T
    n_members = members.sum(axis=0)
    mean_rank = (ranks * members).sum(axis=0) / n_members
    areas = (mean_rank - (n_members - 1) / 2) / (len(members) - n_members)
    return np.append(areas, areas.mean())


def _limits(metric: Callable[..., Any], y: Any, risk: Any, **options: Any) -> Any:
    """Return the 95% limits of a metric, which are NaN where resampling gives none."""
    if options["n_resamples"] == 0:
        return np.nan, np.nan
    try:
        _, low, high = bootstrap_interval(metric, y, risk, random_state=0, **options)
    except UndefinedMetricError:
        return np.nan, np.nan
    # An area that is the same in every resample is not certain for that.
    return np.where(low < high, [low, high], np.nan)
