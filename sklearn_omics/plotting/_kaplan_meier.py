"""Kaplan-Meier curves of groups of patients."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri
from sksurv.nonparametric import kaplan_meier_estimator

from sklearn_omics._core.held_out import variance_inflation
from sklearn_omics._core.ids import has_ids, rows_for, sample_labels
from sklearn_omics._core.outcome import Outcome, as_outcome, match_outcome
from sklearn_omics._core.risk_groups import (
    groups_by_patient,
    risk_by_patient,
    risk_cutoffs,
    risk_groups,
    training_cutoffs,
)
from sklearn_omics.metrics import logrank_test
from sklearn_omics.plotting._base import Display
from sklearn_omics.plotting._numbers import format_interval, ratio_format, state_p
from sklearn_omics.plotting._samples import (
    labelled_risk,
    only_column,
    require_finite,
    with_ids_of,
)
from sklearn_omics.plotting._style import (
    AMBER,
    BLUE,
    RED,
    distinct_colors,
    legend_below,
)
from sklearn_omics.plotting._text import label_text, line_height, text_width, wrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RISK_COLORS = {"low": BLUE, "middle": AMBER, "high": RED}
_MAX_BANDS = 2  # more would hide each other
_MAX_GROUPS = 20


@dataclass(eq=False)
class KaplanMeierDisplay(Display):
    """Survival by group, with numbers at risk, medians, hazard ratios and a test.

    A patient with several rows counts once. One or two curves have 95% bands;
    ``plot(bands=True)`` or ``plot(bands=False)`` overrules that.

    Parameters
    ----------
    curves : DataFrame
        ``group``, ``time``, ``survival``, ``ci_low``, ``ci_high`` and ``censored``.
    at_risk : DataFrame of shape (n_groups, n_times)
        How many of each group are still followed at the times on the axis.
    p_value : float, default=None
        Of the log-rank test.
    hazard_ratios : DataFrame, default=None
        By group, the ``hazard_ratio`` against the first, ``ci_low`` and ``ci_high``.
    time_unit : str, default=None
        The unit of follow-up, such as ``"years"``.
    cross_validated : bool, default=False
        Whether the test and the intervals allow for cross-validated risks.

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
    hazard_ratios: pd.DataFrame | None = None
    time_unit: str | None = None
    cross_validated: bool = False

    @property
    def medians(self) -> pd.DataFrame:
        """Each group's ``median``, ``ci_low`` and ``ci_high``; NaN if not reached."""
        columns = {"survival": "median", "ci_low": "ci_low", "ci_high": "ci_high"}
        rows = [
            [_median(curve["time"], curve[column]) for column in columns]
            for curve in map(self._curve, self.at_risk.index)
        ]
        return pd.DataFrame(rows, self.at_risk.index, list(columns.values()))

    @classmethod
    def from_groups(
        cls,
        y: Any,
        groups: ArrayLike,
        *,
        time_unit: str | None = None,
        cross_validated: bool | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw one curve for each label.

        Parameters
        ----------
        y : structured array or DataFrame of shape (n_samples,)
            Status and follow-up time.
        groups : Series or array-like of shape (n_samples,)
            Each patient's label, matched by id. Patients without one are left out.
            The first label in sorted order, or the first category, is the reference.
        time_unit : str, default=None
            The unit of follow-up, such as ``"years"``, for the labels.
        cross_validated : bool, default=None
            Whether the groups were cut from cross-validated risks, which needs a
            stricter test. A Series cut from the result of
            :func:`~sklearn_omics.model_selection.cross_val_risk` is recognised.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        KaplanMeierDisplay
            The display, drawn.
        """
        inflation = variance_inflation(groups, cross_validated)
        outcome, labels = _one_row_a_patient(y, groups)
        codes, names = pd.factorize(labels, sort=True)
        if len(names) > _MAX_GROUPS:
            raise ValueError(
                f"groups has {len(names)} labels, and a figure holds {_MAX_GROUPS}. "
                "To cut a number into groups, use KaplanMeierDisplay.from_predictions."
            )
        ticks = _time_ticks(outcome.time.max(), time_unit)
        curves = []
        at_risk = []
        for code, name in enumerate(names):
            group = outcome.take(codes == code)
            curves.append(_estimate_curve(name, group, inflation))
            at_risk.append(np.count_nonzero(group.time[:, None] >= ticks, axis=0))
        display = cls(
            pd.concat(curves, ignore_index=True),
            pd.DataFrame(at_risk, list(names), ticks),
            time_unit=time_unit,
            cross_validated=inflation > 1,
        )
        if len(names) > 1:
            test = logrank_test(
                outcome.to_structured(), codes, cross_validated=display.cross_validated
            ).set_axis(list(names))
            display.p_value = float(test["p_value"].iloc[0])
            display.hazard_ratios = test[["hazard_ratio", "ci_low", "ci_high"]]
        return display.plot(ax)

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        risk: ArrayLike,
        *,
        n_groups: int = 2,
        cutoffs: ArrayLike | None = None,
        time_unit: str | None = None,
        cross_validated: bool | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Cut held-out risks into groups, and draw their curves.

        Parameters
        ----------
        y : structured array or DataFrame of shape (n_samples,)
            Status and follow-up time.
        risk : Series or array-like of shape (n_samples,)
            Held-out risks or a numeric marker, matched by id. A patient with several
            rows gets their mean.
        n_groups : int, default=2
            Cut at the quantiles of `risk` into this many groups.
        cutoffs : array-like, default=None
            Cut at these risks instead, such as those of ``risk_report``.
        time_unit : str, default=None
            The unit of follow-up, such as ``"years"``, for the labels.
        cross_validated : bool, default=None
            Whether the risks come from cross-validation, which needs wider intervals.
            What :func:`~sklearn_omics.model_selection.cross_val_risk` returned is
            recognised.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        KaplanMeierDisplay
            The display, drawn.
        """
        _require_numbers(y, risk)
        outcome, by_patient = risk_by_patient(y, risk)
        cutoffs = risk_cutoffs(by_patient, n_groups) if cutoffs is None else cutoffs
        return cls.from_groups(
            outcome.to_structured(),
            risk_groups(by_patient, cutoffs),
            time_unit=time_unit,
            cross_validated=variance_inflation(risk, cross_validated) > 1,
            ax=ax,
        )

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        n_groups: int = 2,
        cutoffs: ArrayLike | None = None,
        time_unit: str | None = None,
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
        time_unit : str, default=None
            The unit of follow-up, such as ``"years"``, for the labels.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        KaplanMeierDisplay
            The display, drawn.
        """
        cutoffs = training_cutoffs(estimator, n_groups) if cutoffs is None else cutoffs
        risk = labelled_risk(estimator, with_ids_of(y, X))
        return cls.from_predictions(
            y, risk, cutoffs=cutoffs, time_unit=time_unit, cross_validated=False, ax=ax
        )

    def _curve(self, group: Any) -> pd.DataFrame:
        return self.curves[self.curves["group"] == group]

    def _area(self) -> tuple[float, float]:
        return 5.2, 3.2

    def _draw(self, ax: Axes, bands: bool | None = None, **style: Any) -> None:
        groups = self.at_risk.index
        colors = _group_colors(groups)
        if bands is None:
            bands = len(groups) <= _MAX_BANDS
        for group, color, text in zip(groups, colors, self._captions(), strict=True):
            line = {"color": color, "label": text} | style
            _draw_curve(ax, self._curve(group), line, with_band=bands)
        unit = "" if self.time_unit is None else f" ({self.time_unit})"
        ax.set_xticks(self.at_risk.columns)
        ax.set(xlabel=f"Time{unit}", xlim=(0, 1.02 * self.curves["time"].max()))
        ax.set(ylabel="Share free of the event", ylim=(0, 1.02))
        table_height = _write_numbers_at_risk(ax, self.at_risk, colors)
        legend_below(ax, title=self._heading(), drop=table_height + 0.6 * line_height())

    def _heading(self) -> str:
        if self.p_value is None or np.isnan(self.p_value):
            return "95% CI in brackets"
        allowance = ", allowing for cross-validation" if self.cross_validated else ""
        return f"Log-rank {state_p(self.p_value)}{allowance}; 95% CI in brackets"

    def _captions(self) -> list[str]:
        """Describe each group by its median and its hazard ratio."""
        unit = "" if self.time_unit is None else f" {self.time_unit}"
        captions = []
        for place, (group, times) in enumerate(self.medians.iterrows()):
            median, low, high = map(_format_time, times)
            facts = [f"median {median}"]
            if not np.isnan(times["median"]):
                facts[0] += unit
            if not times[["median", "ci_low"]].hasnans:
                facts[0] += f" ({low} to {high})"
            if self.hazard_ratios is not None:
                ratio = self.hazard_ratios.iloc[place]
                facts.append(_describe_ratio(ratio) if place else "reference")
            captions.append(f"{label_text(group)}: {'; '.join(facts)}")
        return captions


def _one_row_a_patient(y: Any, groups: Any) -> tuple[Outcome, pd.Series]:
    """Return the outcome and the label of each patient who has a label."""
    samples = sample_labels(y)
    if has_ids(y) and samples is not None and samples.is_unique:
        table = rows_for(groups, y, "groups")  # which may lack some patients
    else:
        _, table = match_outcome(y, groups, "groups")
    labels = only_column(table, "groups")
    if samples is None and has_ids(groups):
        labels = labels.set_axis(sample_labels(groups))
    is_labelled = labels.notna().to_numpy()
    if not is_labelled.any():
        raise ValueError("groups has no label for any patient.")
    outcome = as_outcome(y).take(is_labelled)
    return groups_by_patient(outcome.to_structured(), labels[is_labelled])


def _require_numbers(y: Any, risk: Any) -> None:
    _, table = match_outcome(y, risk, "risk")
    values = only_column(table, "risk").infer_objects()
    if not pd.api.types.is_numeric_dtype(values):
        raise ValueError(
            "risk must hold numbers. For classes, such as a subtype or a mutation "
            "status, use KaplanMeierDisplay.from_groups."
        )
    require_finite(values.to_numpy(float, na_value=np.nan), values.index)


def _time_ticks(longest: float, unit: str | None) -> NDArray:
    from matplotlib.ticker import MaxNLocator

    # Months are counted in half years, years and their multiples.
    steps = [1, 1.2, 2.4, 3.6, 6, 10] if unit == "months" else [1, 2, 5, 10]
    ticks = MaxNLocator(8, steps=steps, integer=longest > 3).tick_values(0, longest)
    return ticks[(ticks >= 0) & (ticks <= longest)]


def _estimate_curve(name: Any, group: Outcome, inflation: float) -> pd.DataFrame:
    # The nominal level whose band covers 95% once the variance is inflated.
    level = 2 * ndtr(ndtri(0.975) * np.sqrt(inflation)) - 1
    times, survival, (low, high) = kaplan_meier_estimator(
        group.event, group.time, conf_level=level, conf_type="log-log"
    )
    # With nobody left, Greenwood's variance is undefined, and so is the band.
    is_defined = survival > 0
    return pd.DataFrame(
        {
            "group": name,
            "time": times,
            "survival": survival,
            "ci_low": np.where(is_defined, low, np.nan),
            "ci_high": np.where(is_defined, high, np.nan),
            "censored": np.isin(times, group.time[~group.event]),
        }
    )


def _median(times: pd.Series, survival: pd.Series) -> float:
    """Return when a curve falls to a half, or the middle of its stay there."""
    reached = times[survival <= 0.5 + 1e-9]
    passed = times[survival < 0.5 - 1e-9]
    return reached.min() if passed.empty else (reached.min() + passed.min()) / 2


def _format_time(time: float) -> str:
    if np.isnan(time):
        return "not reached"
    if time >= 100:
        return f"{time:,.0f}"
    return f"{time:.1f}" if time >= 1 else f"{time:.2f}"


def _describe_ratio(ratio: pd.Series) -> str:
    if not 0 < ratio["hazard_ratio"] < np.inf:
        return "too few events for a hazard ratio"
    spec = ratio_format(*ratio)
    return f"HR {format_interval(*ratio, spec=spec)}"


def _group_colors(groups: pd.Index) -> list[Any]:
    if groups.isin(list(_RISK_COLORS)).all():
        return [_RISK_COLORS[group] for group in groups]
    return distinct_colors(len(groups))


def _draw_curve(
    ax: Axes, curve: pd.DataFrame, style: dict[str, Any], *, with_band: bool
) -> None:
    color = style["color"]
    times = np.append(0, curve["time"])
    ax.step(times, np.append(1, curve["survival"]), where="post", **style)
    censored = curve[curve["censored"]]
    ticks = {"color": color, "markersize": 4, "markeredgewidth": 0.8}
    ax.plot(censored["time"], censored["survival"], "|", **ticks)
    if with_band:
        # Filling forward lets the band run up to the last event.
        band = curve.loc[curve["survival"] < 1, ["time", "ci_low", "ci_high"]].ffill()
        ax.fill_between(*band.to_numpy().T, step="post", fc=color, alpha=0.13)


def _write_numbers_at_risk(ax: Axes, at_risk: pd.DataFrame, colors: list[Any]) -> float:
    """Write the table under the time axis, and return its height in points."""
    font = {"textcoords": "offset points", "fontsize": "small", "va": "top"}
    by_time = ax.get_xaxis_transform()
    left = -text_width([str(at_risk.to_numpy().max())]) / 2 - 8
    top = -3 * line_height()
    ax.annotate(
        "At risk", (0, 0), (left, top), by_time, ha="right", weight="bold", **font
    )
    height = line_height()
    for (group, counts), color in zip(at_risk.iterrows(), colors, strict=True):
        name = wrap(label_text(group), 28)
        row = top - height
        ax.annotate(name, (0, 0), (left, row), by_time, ha="right", color=color, **font)
        for time, count in counts.items():
            ax.annotate(str(count), (time, 0), (0, row), by_time, ha="center", **font)
        height += len(name.splitlines()) * line_height()
    return height
