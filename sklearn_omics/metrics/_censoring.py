"""Weights that make up for patients lost to follow-up."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.follow_up import CensoringCurve
from sklearn_omics._core.outcome import Outcome, as_outcome, check_same_time_scale


def censoring_curve(outcome: Outcome) -> CensoringCurve:
    """Estimate the chance of being followed, by Kaplan and Meier's method."""
    order = outcome.time.argsort()
    return CensoringCurve(outcome.time[order], _followed(outcome, order)[1][order])


def reference_censoring(outcome: Outcome, y_train: Any) -> CensoringCurve:
    """Estimate censoring from other outcomes, which must be in the same unit."""
    reference = as_outcome(y_train, require_event=False)
    check_same_time_scale(outcome.time, reference.time)
    return censoring_curve(reference)


def event_weights(
    outcome: Outcome, y_train: Any, order: NDArray | None = None
) -> NDArray[np.float64]:
    """Return 1 / G(T-) for each event, and zero for the censored.

    G(T-) is the chance of being followed up to the event. Those censored at the same
    time were followed that long too, so they do not lower it.
    """
    if y_train is not None:
        curve = reference_censoring(outcome, y_train)
        return outcome.event / curve.at(outcome.time, "left")
    order = outcome.time.argsort() if order is None else order
    return outcome.event / _followed(outcome, order)[0]


def _followed(outcome: Outcome, order: NDArray) -> NDArray:
    """Return each patient's chance of being followed up to their time, and past it."""
    from sklearn_omics.metrics._kernels import reverse_kaplan_meier

    followed = np.empty((2, len(order)))
    reverse_kaplan_meier(outcome.event, outcome.time, order, followed[0], followed[1])
    return followed
