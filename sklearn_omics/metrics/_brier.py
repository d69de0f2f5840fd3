"""The error of predicted survival probabilities."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.follow_up import CensoringCurve
from sklearn_omics._core.outcome import Outcome, as_horizons, match_predictions
from sklearn_omics._core.saving import saved_under
from sklearn_omics.metrics._censoring import censoring_curve, reference_censoring
from sklearn_omics.metrics._errors import UndefinedMetricError

# A lone held-out patient would otherwise carry an unbounded weight.
_MIN_FOLLOWED = 0.05


@saved_under("sklearn_omics.metrics")
def brier_score(
    y: Any, survival: ArrayLike, times: ArrayLike, *, y_train: Any = None
) -> Any:
    """Compute the mean squared error of predicted survival, allowing for censoring.

    Parameters
    ----------
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    survival : array-like of shape (n_samples,) or (n_samples, n_times)
        The predicted chance of being free of the event at each time. A Series or
        DataFrame is matched by id.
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
    curve = None if y_train is None else reference_censoring(outcome, y_train)
    errors = weighted_errors(outcome, predicted, horizons, curve)
    return errors if np.ndim(times) else float(errors[0])


def weighted_errors(
    outcome: Outcome,
    survival: NDArray,
    horizons: NDArray,
    curve: CensoringCurve | None,
) -> NDArray:
    """Average S^2 1(T <= t, event) / G(T-) + (1 - S)^2 1(T > t) / G(t) at each t.

    G is `curve`, or else the censoring curve of these outcomes.
    """
    floor = _MIN_FOLLOWED
    if curve is None:
        if horizons.max() > outcome.time.max():
            raise UndefinedMetricError(
                f"Nobody is followed until time {horizons.max():g}: follow-up ends at "
                f"{outcome.time.max():g}. Choose an earlier time, in the units of y."
            )
        curve = censoring_curve(outcome)
        floor = 0
    case_weights = outcome.event / np.maximum(curve.at(outcome.time, "left"), floor)
    control_weights = 1 / np.maximum(curve.at(horizons, "right"), floor)
    errors = np.where(
        outcome.time[:, None] > horizons,
        (1 - survival) ** 2 * control_weights,
        survival**2 * case_weights[:, None],
    )
    return errors.mean(axis=0)


def check_survival(
    y: Any, survival: ArrayLike, times: ArrayLike
) -> tuple[Outcome, NDArray, NDArray]:
    """Validate outcomes, times, and one probability for each patient and time."""
    outcome, predicted = match_predictions(y, survival, "survival")
    horizons = as_horizons(times)
    predicted = predicted.reshape(len(outcome.time), -1)
    if predicted.shape[1] != len(horizons) or not (abs(predicted - 0.5) <= 0.5).all():
        raise ValueError(
            f"survival must hold a probability for each patient and each of the "
            f"{len(horizons)} time(s), as from predict_survival_function(X, times=)."
        )
    return outcome, horizons, predicted
