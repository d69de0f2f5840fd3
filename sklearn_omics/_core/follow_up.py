"""What a fitted survival model remembers of the follow-up in training."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.outcome import as_outcome, check_same_time_scale
from sklearn_omics._core.predictions import training_summary


class CensoringCurve(NamedTuple):
    """The chance of being followed past each of some increasing times."""

    times: NDArray
    followed: NDArray

    def at(self, times: ArrayLike, side: Literal["left", "right"]) -> NDArray:
        """Return the chance of being followed up to `times` (left), or past them.

        Where the curve has reached zero, its last positive value stands in.
        """
        steps = np.append(1.0, self.followed)
        steps[steps == 0] = steps[steps > 0][-1]
        return steps[self.times.searchsorted(times, side)]


def training_censoring(model: Any) -> CensoringCurve | None:
    """Return the censoring curve of training, if the model keeps one."""
    training = training_summary(model)
    if training.censoring_curve_ is None:
        return None
    return CensoringCurve(training.unique_times_, training.censoring_curve_)


def check_model_time_scale(model: Any, y: Any) -> None:
    """Refuse follow-up in another unit than the model was trained in."""
    training = training_summary(model)
    known = training.follow_up_quantiles_
    if known is None:
        known = training.unique_times_
    if known is not None:
        check_same_time_scale(as_outcome(y, require_event=False).time, known)
