"""Displays of survival models: ROC curve, Kaplan-Meier curves and hazard ratios."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sksurv.compare import compare_survival
from sksurv.nonparametric import kaplan_meier_estimator

from sklearn_omics._core.follow_up import check_model_time_scale
from sklearn_omics._core.ids import check_same_order
from sklearn_omics._core.models import last_step
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.predictions import predict_risk
from sklearn_omics._core.risk_groups import (
    risk_cutoffs,
    risk_groups,
    training_cutoffs,
)
from sklearn_omics.metrics import time_dependent_auc, time_dependent_roc_curve
from sklearn_omics.metrics._discrimination import check_predictions
from sklearn_omics.plotting._base import Display
from sklearn_omics.plotting._style import BLUE, GREY, RED
from sklearn_omics.plotting._text import state_p as format_p

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RISK_COLORS = {"low": BLUE, "middle": "#e69f00", "high": RED}


@dataclass(eq=False)
class SurvivalRocDisplay(Display):
    """The ROC curve for having had the event by a given time.

    Parameters
    ----------
    fpr : ndarray
        False positive rates.
    tpr : ndarray
        True positive rates.
    roc_auc : float
        The area under the curve.
    time : float
        The horizon.
    name : str, default=None
        The curve's label.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.plotting import SurvivalRocDisplay
    >>> X, y = load_whas500()
    >>> round(SurvivalRocDisplay.from_predictions(y, X["age"], time=365).roc_auc, 1)
    0.8
    """

    fpr: NDArray
    tpr: NDArray
    roc_auc: float
    time: float
    name: str | None = None

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        risk: ArrayLike,
        *,
        time: float,
        name: str | None = None,
        ax: Axes | None = None,
        **style: Any,
    ) -> Self:
        """Draw the curve of held-out risks.

        Parameters
        ----------
        y : structured array or DataFrame of shape (n_samples,)
            Status and follow-up time.
        risk : array-like of shape (n_samples,)
            As from :func:`~sklearn_omics.model_selection.cross_val_risk`.
        time : float
            The horizon, in the units of `y`.
        name : str, default=None
            The curve's label.
        ax : Axes, default=None
            Where to draw; several curves can share it.
        **style
            Passed to matplotlib's ``plot``.

        Returns
        -------
        SurvivalRocDisplay
            The display, drawn.
        """
        fpr, tpr, _ = time_dependent_roc_curve(y, risk, time)
        return cls(fpr, tpr, time_dependent_auc(y, risk, time), time, name).plot(
            ax, **style
        )

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, time: float, **kwargs: Any
    ) -> Self:
        """Draw the curve of a fitted model on patients that it has not seen.

        Parameters
        ----------
        estimator : estimator
            A fitted survival model, Pipeline or search.
        X : DataFrame or array-like of shape (n_samples, n_features)
            The patients.
        y : structured array or DataFrame of shape (n_samples,)
            Their outcomes.
        time : float
            The horizon, in the units of `y`.
        **kwargs
            Passed to :meth:`from_predictions`.

        Returns
        -------
        SurvivalRocDisplay
            The display, drawn.
        """
        check_same_order(X, y)
        check_model_time_scale(estimator, y)
        return cls.from_predictions(y, predict_risk(estimator, X), time=time, **kwargs)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (4.8, 4.8)}

    def _draw(self, ax: Axes, **style: Any) -> None:
        area = f"AUC {self.roc_auc:.2f} at time {self.time:,.6g}"
        label = area if self.name is None else f"{self.name} ({area})"
        ax.plot([0, 1], [0, 1], color=GREY, linestyle=":", zorder=0)
        (self.line_,) = ax.plot(self.fpr, self.tpr, **({"label": label} | style))
        ax.set(xlabel="False positive rate", ylabel="True positive rate", aspect=1)
        ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01))
        ax.legend(loc="lower right", frameon=False, fontsize="small")


@dataclass(eq=False)
class KaplanMeierDisplay(Display):
    """Survival by risk group, with 95% bands, a log-rank test and numbers at risk.

    Parameters
    ----------
    curves : DataFrame
        ``group``, ``time``, ``survival``, ``ci_low``, ``ci_high`` and ``censored``.
    at_risk : DataFrame of shape (n_groups, n_times)
        How many of each group are still followed at the times on the axis.
    p_value : float, default=None
        Of the log-rank test.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.plotting import KaplanMeierDisplay
    >>> X, y = load_whas500()
    >>> display = KaplanMeierDisplay.from_predictions(y, X["age"], cutoffs=[65, 80])
    >>> display.at_risk.index.tolist()
    ['low', 'middle', 'high']
    """

    curves: pd.DataFrame
    at_risk: pd.DataFrame
    p_value: float | None = None

    @classmethod
    def from_groups(cls, y: Any, groups: ArrayLike, *, ax: Axes | None = None) -> Self:
        """Draw one curve for each label.

        Parameters
        ----------
        y : structured array or DataFrame of shape (n_samples,)
            Status and follow-up time.
        groups : array-like of shape (n_samples,)
            Each patient's label. Patients without one are left out.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        KaplanMeierDisplay
            The display, drawn.
        """
        from matplotlib.ticker import MaxNLocator

        outcome = as_outcome(y, groups)
        codes, labels = pd.factorize(pd.Series(groups), sort=True)
        ticks = MaxNLocator(6).tick_values(0, outcome.time.max())
        ticks = ticks[ticks <= outcome.time.max()]
        curves, at_risk = [], []
        for code, label in enumerate(labels):
            event, time = outcome.take(codes == code)
            steps, survival, (low, high) = kaplan_meier_estimator(
                event, time, conf_type="log-log"
            )
            columns = {
                "time": steps,
                "survival": survival,
                "ci_low": low,
                "ci_high": high,
            }
            censored = np.isin(steps, time[~event])
            curves.append(
                pd.DataFrame({"group": label, **columns, "censored": censored})
            )
            at_risk.append((time[:, None] >= ticks).sum(axis=0))
        p_value = None
        if len(labels) > 1:
            labelled = outcome.take(codes >= 0).to_structured()
            p_value = float(compare_survival(labelled, codes[codes >= 0])[1])
        table = pd.DataFrame(at_risk, list(labels), ticks)
        return cls(pd.concat(curves, ignore_index=True), table, p_value).plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        risk: ArrayLike,
        *,
        n_groups: int = 2,
        cutoffs: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Cut held-out risks into groups, and draw their curves.

        Parameters
        ----------
        y : structured array or DataFrame of shape (n_samples,)
            Status and follow-up time.
        risk : array-like of shape (n_samples,)
            The test is only valid if these outcomes had no part in the risks; for
            cross-validated risks it is approximate.
        n_groups : int, default=2
            Cut at the quantiles of `risk` into this many groups.
        cutoffs : array-like, default=None
            Cut at these risks instead, such as those of ``risk_report``.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        KaplanMeierDisplay
            The display, drawn.
        """
        _, values = check_predictions(y, risk)
        cutoffs = risk_cutoffs(values, n_groups) if cutoffs is None else cutoffs
        return cls.from_groups(y, risk_groups(values, cutoffs), ax=ax)

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        n_groups: int = 2,
        cutoffs: ArrayLike | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the risk groups of new patients, by cut-offs frozen in training.

        Parameters
        ----------
        estimator : estimator
            A fitted survival model, Pipeline or search.
        X : DataFrame or array-like of shape (n_samples, n_features)
            Patients that it has not seen.
        y : structured array or DataFrame of shape (n_samples,)
            Their outcomes.
        n_groups : int, default=2
            Cut at the quantiles of the training risks, as ``risk_report`` does.
        cutoffs : array-like, default=None
            Cut at these risks instead. Other libraries' models need them.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        KaplanMeierDisplay
            The display, drawn.
        """
        check_same_order(X, y)
        cutoffs = training_cutoffs(estimator, n_groups) if cutoffs is None else cutoffs
        return cls.from_predictions(
            y, predict_risk(estimator, X), cutoffs=cutoffs, ax=ax
        )

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (6.5, 4.4 + 0.2 * len(self.at_risk))}

    def _draw(self, ax: Axes, **style: Any) -> None:
        self._write_row(ax, 0, "At risk", [], "black")
        for number, (label, counts) in enumerate(self.at_risk.iterrows()):
            curve = self.curves[self.curves["group"] == label]
            color = _RISK_COLORS.get(str(label), f"C{number}")
            time, survival = (
                np.append(0, curve["time"]),
                np.append(1, curve["survival"]),
            )
            own = {"color": color, "label": str(label)} | style
            ax.step(time, survival, where="post", **own)
            band = curve[curve["survival"] < 1][
                ["time", "ci_low", "ci_high"]
            ].to_numpy()
            ax.fill_between(*band.T, step="post", color=color, alpha=0.12, linewidth=0)
            marks = curve[curve["censored"]]
            ax.plot(marks["time"], marks["survival"], "|", color=color, markersize=5)
            self._write_row(ax, number + 1, str(label), counts.items(), color)
        ax.set(xticks=self.at_risk.columns, xlabel="Time", ylabel="Free of the event")
        ax.set(xlim=(0, None), ylim=(0, 1.02))
        title = None if self.p_value is None else f"log-rank {format_p(self.p_value)}"
        ax.legend(frameon=False, title=title)

    @staticmethod
    def _write_row(ax: Axes, row: int, label: str, counts: Any, color: str) -> None:
        drop = -44 - 13 * row
        style: Any = {
            "textcoords": "offset points",
            "color": color,
            "fontsize": "small",
        }
        ax.annotate(label, (0, 0), (-18, drop), "axes fraction", ha="right", **style)
        for time, count in counts:
            where = ax.get_xaxis_transform()
            ax.annotate(str(count), (time, 0), (0, drop), where, ha="center", **style)


@dataclass(eq=False)
class HazardRatioDisplay(Display):
    """A forest plot of hazard ratios and their intervals.

    Parameters
    ----------
    summary : DataFrame
        As from :meth:`~sklearn_omics.survival.CoxRegression.summary`.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.plotting import HazardRatioDisplay
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = load_whas500()
    >>> len(HazardRatioDisplay.from_estimator(CoxRegression().fit(X, y)).summary)
    14
    """

    summary: pd.DataFrame

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        max_terms: int = 30,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a Cox model's summary.

        Parameters
        ----------
        estimator : estimator
            A fitted Cox model, or a Pipeline or search that ends in one.
        X : DataFrame or array-like of shape (n_samples, n_features), default=None
            Independent patients on whom to refit the terms.
        y : structured array or DataFrame of shape (n_samples,), default=None
            Their outcomes.
        max_terms : int, default=30
            Of more terms than this, show those with the largest coefficients.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        HazardRatioDisplay
            The display, drawn.
        """
        check_same_order(X, y)
        cox, terms = last_step(estimator, X)
        summary = cox.summary(terms, y)
        largest = summary["coef"].abs().rank(method="first", ascending=False)
        return cls(summary[largest <= max_terms]).plot(ax)

    def _layout(self) -> dict[str, Any]:
        return {"figsize": (7, 1.3 + 0.3 * len(self.summary))}

    def _draw(self, ax: Axes, **style: Any) -> None:
        from matplotlib.ticker import (
            FuncFormatter,
            LogLocator,
            MaxNLocator,
            NullFormatter,
        )

        table, rows = self.summary, np.arange(len(self.summary))
        ax.axvline(1, color=GREY, linestyle=":")
        ax.plot(table["hazard_ratio"], rows, "s", **({"color": BLUE} | style))
        texts = [f"{ratio:.3g}" for ratio in table["hazard_ratio"]]
        if "p_value" in table:
            ax.hlines(rows, table["ci_low"], table["ci_high"], color=BLUE)
            texts = [
                f"{text} ({row.ci_low:.3g} to {row.ci_high:.3g}), "
                + format_p(row.p_value)
                for text, row in zip(texts, table.itertuples(), strict=True)
            ]
        for row, text in enumerate(texts):
            where = ax.get_yaxis_transform()
            ax.text(1.02, row, text, transform=where, va="center", fontsize="small")
        ax.set(xscale="log", xlabel="Hazard ratio", ylim=(len(rows) - 0.4, -0.6))
        low, high = ax.get_xlim()
        ticks = LogLocator(subs=(1, 2, 5) if high < 500 * low else (1,))
        ax.xaxis.set_major_locator(MaxNLocator(6) if high < 8 * low else ticks)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.set_yticks(rows, table.index)
        ax.set_title(table.attrs.get("note", ""), fontsize="small", color="0.4")
