"""Cutting risks into named groups."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.classes import is_unknown
from sklearn_omics._core.ids import has_ids, sample_labels
from sklearn_omics._core.messages import check_count, preview
from sklearn_omics._core.models import last_step
from sklearn_omics._core.outcome import Outcome, match_outcome, match_predictions
from sklearn_omics._core.patients import (
    first_rows,
    mean_by_patient,
    patient_codes,
    unit_codes,
)
from sklearn_omics._core.predictions import training_summary

_NAMES = {2: ["low", "high"], 3: ["low", "middle", "high"]}
_MAX_GROUPS = 50


def risk_cutoffs(risk: NDArray, n_groups: int) -> NDArray:
    """Return the quantiles that cut risks into groups as equal as their ties allow."""
    check_count(n_groups, "n_groups", 2)
    cutoffs = np.quantile(risk, np.arange(1, n_groups) / n_groups)
    # A risk on a cut-off goes below it, so cutting at the highest empties a group.
    lower = risk[risk < risk.max() - 1e-10 * np.ptp(risk)]
    if len(lower):
        cutoffs[cutoffs >= risk.max() - 1e-10 * np.ptp(risk)] = lower.max()
    return np.unique(cutoffs)


def training_cutoffs(model: Any, n_groups: int) -> NDArray:
    """Return the cut-offs that the model's training risks give."""
    quantiles = training_summary(model).risk_quantiles_
    if quantiles is None:
        final, _ = last_step(model)
        raise ValueError(
            f"{type(final).__name__} keeps no quantiles of its training risks. Pass "
            "cutoffs=, such as the median of its predictions for the training patients."
        )
    return risk_cutoffs(quantiles, n_groups)


def risk_groups(risk: NDArray, cutoffs: ArrayLike) -> pd.Categorical:
    """Name each risk's group. A risk on a cut-off, up to rounding, goes below it."""
    bounds = np.array(cutoffs, dtype=np.float64, ndmin=1)
    if not (len(bounds) and np.isfinite(bounds).all() and (np.diff(bounds) > 0).all()):
        raise ValueError(f"cutoffs must be increasing risks; got {cutoffs!r}.")
    n_groups = len(bounds) + 1
    names = _NAMES.get(n_groups, [f"group {number + 1}" for number in range(n_groups)])
    codes = (bounds + 1e-10 * np.abs(bounds)).searchsorted(risk)
    return pd.Categorical.from_codes(codes, names, ordered=True)


def risk_by_patient(y: Any, risk: Any) -> tuple[Outcome, NDArray]:
    """Match risks to outcomes, and give each patient the mean of their samples."""
    outcome, values = match_predictions(y, risk, "risk")
    unit = _units(y, risk, outcome)
    return outcome.take(first_rows(unit)), mean_by_patient(values.ravel(), unit)


def groups_by_patient(y: Any, groups: Any) -> tuple[Outcome, pd.Series]:
    """Match group labels to outcomes, and keep one row of each patient."""
    outcome, table = match_outcome(y, groups, "groups")
    labels = table.iloc[:, 0]
    codes, names = pd.factorize(labels)
    unknown = is_unknown(codes, names)
    if unknown.any():
        raise ValueError(
            f"Sample(s) {preview(table.index[unknown])} have no group. Give them "
            "one, or drop them from y."
        )
    if len(names) > _MAX_GROUPS:
        raise ValueError(
            f"groups has {len(names)} labels, and the limit is {_MAX_GROUPS}. Cut a "
            "continuous marker into groups first, for instance with pd.qcut."
        )
    unit = _units(y, groups, outcome)
    rows = first_rows(unit)
    straddles = codes != codes[rows][unit]
    if straddles.any():
        raise ValueError(
            f"{preview(table.index[straddles])} are in another group than their "
            "patient's first sample, and a patient counts once. Keep one sample each."
        )
    return outcome.take(rows), labels.iloc[rows]


def _units(y: Any, values: Any, outcome: Outcome) -> NDArray[np.intp]:
    labelled = values if sample_labels(y) is None and has_ids(values) else y
    return unit_codes(patient_codes(labelled), outcome.to_structured())
