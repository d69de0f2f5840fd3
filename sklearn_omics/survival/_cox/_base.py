"""What the Cox estimators share: predictions, curves and the held-out likelihood."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sksurv.functions import StepFunction

from sklearn_omics._core.estimator import OmicsEstimator
from sklearn_omics._core.outcome import (
    Outcome,
    as_horizons,
    as_outcome,
    check_same_time_scale,
)
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.saving import saved_as
from sklearn_omics._core.table import Levels


@saved_as("training record")
class TrainingRecord(NamedTuple):
    """Training outcomes and risks, unlabelled and sorted by time."""

    event: NDArray
    time: NDArray
    risk: NDArray
    stratum: NDArray | None
    ties: str


class BaseCox(OmicsEstimator):
    """A proportional hazards model whose risk is linear in its terms."""

    coef_: NDArray
    mean_: NDArray
    terms_: NDArray
    levels_: Levels
    # A decomposition may find nothing, and the null model is then the answer.
    _min_features = 0

    def _risk(self, X: Any) -> tuple[NDArray, NDArray | None]:
        """Return each row's risk, and its stratum if there are strata."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def predict(self, X: Any) -> NDArray:
        """Predict the log hazard ratio against the average training patient.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        ndarray of shape (n_samples,)
            The risk: higher means an earlier event.
        """
        return self._risk(X)[0]

    def predict_cumulative_hazard_function(
        self, X: Any, return_array: bool = False, *, times: ArrayLike | None = None
    ) -> NDArray:
        """Predict each sample's cumulative hazard over time.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.
        return_array : bool, default=False
            Return the values at ``unique_times_``, in place of functions.
        times : float or array-like of shape (n_times,), default=None
            Return the values at these times, which follow-up must reach.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_times)
            scikit-survival's step functions, or their values.
        """
        hazards = self._hazards(X, times)
        return hazards if return_array or times is not None else self._steps(hazards, 0)

    def predict_survival_function(
        self, X: Any, return_array: bool = False, *, times: ArrayLike | None = None
    ) -> NDArray:
        """Predict each sample's chance of being free of the event over time.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.
        return_array : bool, default=False
            Return the values at ``unique_times_``, in place of functions.
        times : float or array-like of shape (n_times,), default=None
            Return the values at these times, which follow-up must reach.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_times)
            scikit-survival's step functions, or their values.
        """
        curves = np.exp(-self._hazards(X, times))
        return curves if return_array or times is not None else self._steps(curves, 1)

    def score(self, X: Any, y: Any) -> float:
        """Score held-out samples by their partial log-likelihood, less the null's.

        The samples join the training risk sets, so one is enough, and leave-one-out
        searches work. It is meant for tuning within a cohort.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Held-out samples.
        y : structured array or DataFrame of shape (n_samples,)
            Their status and follow-up time.

        Returns
        -------
        float
            The gain per sample. Zero is no better than no model.
        """
        risk, stratum = self._risk(X)
        outcome, known = as_outcome(y, X, require_event=False), self.training_
        check_same_time_scale(outcome.time, known.time)
        pooled = RiskSets(
            np.concatenate([known.event, outcome.event]),
            np.concatenate([known.time, outcome.time]),
            None if stratum is None else np.concatenate([known.stratum, stratum]),
            ties=known.ties,
        )
        gain = pooled.gain_over_null(np.concatenate([known.risk, risk])[pooled.order])
        training_gain = self.log_likelihood_ - self.null_log_likelihood_
        return float(gain - training_gain) / len(risk)

    @property
    def unique_times_(self) -> NDArray:
        """The distinct follow-up times of training."""
        return np.unique(self.training_.time)

    @property
    def training_outcome_(self) -> Outcome:
        """The outcomes of training, sorted by time."""
        return Outcome(self.training_.event, self.training_.time)

    def _record(self, risk_sets: RiskSets, risk: NDArray) -> None:
        """Keep what scores and curves need; `risk` is in the order of `risk_sets`."""
        # Sorting ties by risk leaves no trace of the order of the rows.
        order = np.lexsort((risk, risk_sets.time))
        self.training_ = TrainingRecord(
            risk_sets.event[order],
            risk_sets.time[order],
            risk[order],
            None if risk_sets.stratum is None else risk_sets.stratum[order],
            "efron" if risk_sets.efron else "breslow",
        )

    def _baseline(self, times: ArrayLike | None) -> NDArray:
        """Return the cumulative hazard at zero risk: strata x times."""
        known = self.training_
        horizons = self.unique_times_ if times is None else as_horizons(times)
        if horizons.max() > known.time[-1]:
            raise ValueError(
                f"Time {horizons.max():g} is past the longest follow-up in training, "
                f"{known.time[-1]:g}. Choose an earlier one, in the same unit "
                "(time_scale= in survival_target converts units)."
            )
        strata = (
            np.zeros(len(known.time), int) if known.stratum is None else known.stratum
        )
        curves = []
        for stratum in range(strata.max() + 1):
            rows = strata == stratum
            risk_sets = RiskSets(known.event[rows], known.time[rows], ties=known.ties)
            hazard = risk_sets.sums(known.risk[rows][risk_sets.order]).hazard[::-1]
            steps = np.unique(known.time[rows]).searchsorted(horizons, side="right")
            curves.append(np.append(0, hazard)[steps])
        return np.array(curves)

    def _hazards(self, X: Any, times: ArrayLike | None) -> NDArray:
        risk, stratum = self._risk(X)
        baseline = self._baseline(times)[0 if stratum is None else stratum]
        return baseline * np.exp(risk.clip(max=500))[:, None]

    def _steps(self, curves: NDArray, initial: float) -> NDArray:
        times = self.unique_times_
        # StepFunction extends its first value back to zero, so that must be the start.
        if times[0] > 0:
            times, curves = np.append(0, times), np.insert(curves, 0, initial, axis=1)
        return np.array([StepFunction(times, curve) for curve in curves], dtype=object)
