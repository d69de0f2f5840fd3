"""The error of predicted survival probabilities."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.outcome import Outcome, as_horizons, as_outcome
from sklearn_omics.metrics._censoring import (
    UndefinedMetricError,
    event_weights,
    followed_until,
)

# A lone held-out patient would otherwise carry an unbounded weight.
_MIN_FOLLOWED = 0.05


def brier_score(
    y: Any, survival: ArrayLike, times: ArrayLike, *, y_train: Any = None
) -> Any:
    """Compute the mean squared error of predicted survival, allowing for censoring.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    survival : array-like of shape (n_samples,) or (n_samples, n_times)
        The predicted chance of being free of the event at each time.
    times : float or array-like of shape (n_times,)
        Horizons, in the units of `y`.
    y_train : structured array or DataFrame, default=None
        Outcomes from which to estimate censoring; `y` by default. With them, no
        patient weighs more than 20.

    Returns
    -------
    float or ndarray of shape (n_times,)
        Lower is better; 0.25 is a coin toss. Shaped as `times`.

    Examples
    --------
    >>> from sklearn_omics.metrics import brier_score
    >>> y = [(True, 2), (True, 5), (False, 7), (True, 9)]
    >>> round(brier_score(y, [0.1, 0.5, 0.8, 0.9], 6), 4)
    0.0775
    """
    outcome, horizons, predicted = check_survival(y, survival, times)
    reference = outcome if y_train is None else as_outcome(y_train, require_event=False)
    floor = 1e-300 if y_train is None else _MIN_FOLLOWED
    if y_train is None and horizons.max() > outcome.time.max():
        raise UndefinedMetricError(
            f"Nobody is followed until time {horizons.max():g}: follow-up ends at "
            f"{outcome.time.max():g}. Choose an earlier time, in the units of y."
        )
    case_weights = np.minimum(event_weights(outcome, y_train), 1 / floor)
    control_weights = 1 / np.maximum(followed_until(reference, horizons), floor)
    errors = np.where(
        outcome.time[:, None] > horizons,
        (1 - predicted) ** 2 * control_weights,
        predicted**2 * case_weights[:, None],
    ).mean(axis=0)
    return errors if np.ndim(times) else float(errors[0])


def check_survival(
    y: Any, survival: ArrayLike, times: ArrayLike
) -> tuple[Outcome, NDArray, NDArray]:
    """Validate outcomes, times, and one probability for each patient and time."""
    outcome, horizons = as_outcome(y, survival, require_event=False), as_horizons(times)
    predicted = np.asarray(survival, dtype=np.float64).reshape(len(outcome.time), -1)
    if predicted.shape[1] != len(horizons) or not (abs(predicted - 0.5) <= 0.5).all():
        raise ValueError(
            f"survival must hold a probability for each patient and each of the "
            f"{len(horizons)} time(s), as from predict_survival_function(X, times=)."
        )
    return outcome, horizons, predicted
