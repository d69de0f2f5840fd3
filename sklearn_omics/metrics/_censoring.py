"""Weights that make up for patients lost to follow-up."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.outcome import Outcome, as_outcome, check_same_time_scale


class UndefinedMetricError(ValueError):
    """The patients hold no pair, or no case or control, for the metric to compare."""


def followed_past(outcome: Outcome, order: NDArray) -> NDArray[np.float64]:
    """Return each patient's chance of being followed past their own time."""
    from sklearn_omics.metrics._kernels import censoring_curve

    followed = np.empty(len(order))
    censoring_curve(outcome.event, outcome.time, order, followed)
    return followed


def followed_until(
    outcome: Outcome, times: NDArray, side: Literal["left", "right"] = "right"
) -> NDArray[np.float64]:
    """Return the chance of being followed past `times`, or up to them (left)."""
    order = outcome.time.argsort()
    curve = np.append(1.0, followed_past(outcome, order)[order])
    return curve[outcome.time[order].searchsorted(times, side)]


def event_weights(
    outcome: Outcome, y_train: Any, order: NDArray | None = None
) -> NDArray[np.float64]:
    """Return one over the chance of being followed for each event, and zero otherwise.

    Where the censoring curve has reached zero, its last positive value stands in.
    """
    if y_train is None:
        order = outcome.time.argsort() if order is None else order
        followed = followed_past(outcome, order)
        reference = outcome
    else:
        reference = as_outcome(y_train, require_event=False)
        check_same_time_scale(outcome.time, reference.time)
        followed = followed_until(reference, outcome.time)
    exhausted = followed == 0
    if (exhausted & outcome.event).any():
        followed[exhausted] = followed_until(reference, reference.time.max(), "left")
    else:
        followed[exhausted] = 1.0
    return outcome.event / followed
