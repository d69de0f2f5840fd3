"""The forest plot of models in other cohorts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from sklearn_omics._core.messages import check_option
from sklearn_omics.plotting._forest import Forest, Row, Scale
from sklearn_omics.plotting._numbers import (
    format_interval,
    format_p,
    interval_name,
    ratio_format,
    state_time,
)

_POOLED = "pooled"
_AT_A_TIME = ("auc", "brier", "observed_over_expected")
_SCALES = {
    "concordance": Scale("Concordance", null=0.5),
    "auc": Scale("AUC", null=0.5),
    "brier": Scale("Brier score", null=None),
    "balanced_accuracy": Scale("Balanced accuracy", null=None),
    "log_loss": Scale("Log loss", null=None),
    "calibration_slope": Scale("Calibration slope", null=1),
    "observed_over_expected": Scale("Observed / expected", null=1, is_ratio=True),
    "hazard_ratio": Scale("Hazard ratio per SD", null=1, is_ratio=True),
    "odds_ratio": Scale("Odds ratio per SD", null=1, is_ratio=True),
}


@dataclass(eq=False)
class ValidationDisplay(Forest):
    """A forest plot of models in other cohorts, with each one's pooled estimate.

    Parameters
    ----------
    table : DataFrame
        From :func:`~sklearn_omics.model_selection.validate_models`. To show some of
        its models, pass their rows.
    metric : str, default=None
        Which of its metrics to draw; by default the first.
    difference : bool, default=False
        Draw each model's difference from the reference model, instead of its score.
    time_unit : str, default=None
        The unit of follow-up, such as ``"years"``, for the label of the axis.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.model_selection import validate_models
    >>> from sklearn_omics.plotting import ValidationDisplay
    >>> from sklearn_omics.survival import BlockRidgeCox
    >>> data = make_multiomics(240, n_features={"expr": 50, "cna": 50}, random_state=0)
    >>> X, y = data.X, data.y
    >>> models = {"ridge": BlockRidgeCox().fit(X[:80], y[:80])}
    >>> cohorts = {"north": (X[80:160], y[80:160]), "south": (X[160:], y[160:])}
    >>> table = validate_models(models, cohorts, n_resamples=50)
    >>> display = ValidationDisplay(table).plot()
    >>> display.estimates["cohort"].tolist()
    ['north', 'south', 'pooled']
    """

    table: pd.DataFrame
    metric: str | None = None
    difference: bool = False
    time_unit: str | None = None

    @property
    def estimates(self) -> pd.DataFrame:
        """The rows that are drawn: those of the models that have the metric."""
        if "cohort" not in self.table:
            raise ValueError("The table must come from validate_models.")
        metrics = self.table["metric"].unique().tolist()
        metric = metrics[0] if self.metric is None else self.metric
        check_option(metric, "metric", metrics)
        rows = self.table[self.table["metric"] == metric]
        # The reference model has no interval of a difference from itself.
        has_difference = rows["ci_low"] < rows["ci_high"]
        has_result = has_difference if self.difference else rows["score"].notna()
        rows = rows[rows["model"].isin(rows.loc[has_result, "model"])]
        if rows.empty:
            what = "difference between models" if self.difference else "score"
            raise ValueError(
                f"The table has no {what} in '{metric}'. Choose another metric, or "
                "give validate_models other models."
            )
        return rows

    def _has_events(self) -> bool:
        """Say whether there is one kind of event to count, unlike with many classes."""
        return not self.table["metric"].str.contains(":").any()

    def _scale(self) -> Scale:
        first = self.estimates.iloc[0]
        # With three classes or more, a metric's name goes on with the class.
        metric, _, judged_class = first["metric"].partition(":")
        scale = _SCALES[metric]
        label = scale.label
        if judged_class:
            label += f", for {judged_class.strip()}"
        if metric in _AT_A_TIME and pd.notna(first["time"]):
            label += f" at {state_time(first['time'], self.time_unit)}"
        if self.difference:
            return Scale(f"{label}: difference from the reference model", null=0)
        return scale._replace(label=label)

    def _headings(self) -> list[str]:
        interval = interval_name(self.table["confidence_level"].iloc[0])
        counts = "Events / patients" if self._has_events() else "Patients"
        if self.difference:
            return [counts, f"Difference ({interval})", "p"]
        return [counts, f"Estimate ({interval})"]

    def _rows(self) -> list[Row]:
        is_ratio = self._scale().is_ratio
        rows = []
        for model, results in self.estimates.groupby("model", sort=False):
            rows.append(Row(str(model), "heading"))
            rows += [self._row(result, is_ratio) for result in results.itertuples()]
        return rows

    def _row(self, result: Any, is_ratio: bool) -> Row:
        if self.difference:
            interval = result.difference, result.ci_low, result.ci_high
        else:
            interval = result.score, result.score_low, result.score_high
        spec = ratio_format(*interval) if is_ratio else ".3f"
        counts = f"{result.n_patients:,.0f}"
        if self._has_events():
            counts = f"{result.n_events:,.0f} / {counts}"
        cells = [counts, format_interval(*interval, spec=spec)]
        if self.difference and not np.isnan(result.p_value):
            cells.append(format_p(result.p_value))
        if result.cohort != _POOLED:
            return Row(str(result.cohort), "estimate", *interval, tuple(cells), True)
        label = "Pooled"
        if not self.difference and not np.isnan(result.i_squared):
            label += f", I² = {result.i_squared:.0%}"
        return Row(label, "summary", *interval, tuple(cells), True)
