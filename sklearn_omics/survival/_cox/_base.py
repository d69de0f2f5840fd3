"""What the Cox estimators share: predictions, curves, scores and summaries."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sksurv.functions import StepFunction

from sklearn_omics._core.blocks import select_columns
from sklearn_omics._core.categories import reference_levels
from sklearn_omics._core.estimator import OmicsEstimator
from sklearn_omics._core.hooks import CovariatesMixin, LinearModelMixin, SurvivalMixin
from sklearn_omics._core.messages import check_number, preview, warn
from sklearn_omics._core.outcome import as_horizons, as_outcome, check_same_time_scale
from sklearn_omics._core.ridge.cases import patients_of
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.stats import quantiles
from sklearn_omics._core.table import Levels, Table
from sklearn_omics._core.weights import sample_weights
from sklearn_omics.survival._cox import _tables
from sklearn_omics.survival._cox._baseline import (
    Baseline,
    CensoringCurve,
    hazard_ratios,
)
from sklearn_omics.survival._cox._inference import CoxTests, assess
from sklearn_omics.survival._cox._sample import Sample
from sklearn_omics.survival._cox._solver import CoxFit, NoMaximumError, fit_cox
from sklearn_omics.survival._cox._strata import (
    UNSEEN,
    find_strata,
    number_strata,
    stratum_keys,
)

_PERCENTILES = np.linspace(0, 1, 101)


class BaseCox(SurvivalMixin, LinearModelMixin, CovariatesMixin, OmicsEstimator):
    """A proportional hazards model whose risk is linear in its terms."""

    strata: Any
    coef_: NDArray
    mean_: NDArray
    terms_: NDArray
    levels_: Levels
    _tests_: CoxTests | None = None  # only an unpenalised fit has any
    # A decomposition may find nothing, and the null model is then the answer.
    _min_features = 0

    @abstractmethod
    def _risk(self, table: Table) -> NDArray:
        """Return each row's risk."""

    @abstractmethod
    def _centered_terms(self, table: Table) -> NDArray:
        """Return each row's terms less their training means, with zero for a gap."""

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
            The risk: higher means an earlier event. With strata, it compares patients
            within a stratum.
        """
        return self._risk(self._read(X))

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
        if return_array or times is not None:
            return hazards
        return self._step_functions(hazards, initial=0)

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
        if return_array or times is not None:
            return curves
        return self._step_functions(curves, initial=1)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score held-out samples by their log-likelihood, less the null model's.

        The likelihood is that of the predicted survival curves. One sample is enough,
        so leave-one-out searches work. It is meant for tuning within a cohort.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Held-out samples.
        y : structured array or DataFrame of shape (n_samples,)
            Their status and follow-up time.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the samples in the mean.

        Returns
        -------
        float
            The mean gain a sample. Zero is no better than a model without terms.
        """
        table = self._read(X)
        outcome = as_outcome(y, X, require_event=False)
        check_same_time_scale(outcome.time, self.follow_up_quantiles_)
        gains = self._baseline_.gain_over_null(
            outcome, self._risk(table), self._strata_of(table)
        )
        return float(gains @ sample_weights(sample_weight, X, len(gains)).shares)

    def summary(
        self, X: Any = None, y: Any = None, *, confidence_level: float = 0.95
    ) -> pd.DataFrame:
        """Tabulate the hazard ratios, with intervals and tests where they are valid.

        The tests on training data assume that the features were chosen without the
        outcome, and a penalised fit has none. In both cases, pass independent patients.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features), default=None
            Independent patients, on whom the terms are refitted without a penalty.
            In a Pipeline, pass ``model[:-1].transform(X)``.
        y : structured array or DataFrame of shape (n_samples,), default=None
            Their outcomes.
        confidence_level : float, default=0.95
            The coverage of the intervals.

        Returns
        -------
        DataFrame
            One row a term: ``coef`` and ``hazard_ratio``, for one input unit or against
            the ``reference`` level. Without a penalty, also ``ci_low``, ``ci_high``,
            ``se``, ``z``, ``p_value``, the ``test`` that gave it, and the likelihood
            ratio's ``model_p_value`` for all the terms together. A constant term has
            no estimate. ``attrs["tests"]`` repeats ``global_tests`` as a dict. Block
            ridge adds ``coef_per_sd``, by which features of any unit compare.
        """
        check_number(confidence_level, "confidence_level", 0, 1, closed=False)
        tests, patients = self._tested(X, y)
        references = reference_levels(len(self.terms_), self.levels_)
        if tests is None:
            return self._penalized_table().assign(reference=references)
        return _tables.tested_table(
            self.terms_, references, tests, patients, confidence_level
        )

    @property
    def unique_times_(self) -> NDArray:
        """The distinct follow-up times of training."""
        return np.union1d(self._baseline_.times, self._censoring_.times)

    @property
    def baseline_hazard_(self) -> NDArray:
        """The cumulative hazard at zero risk: strata by ``unique_times_``."""
        strata = np.arange(max(len(self.strata_), 1))
        return self._baseline_.at(self.unique_times_, strata)

    @property
    def censoring_curve_(self) -> NDArray:
        """The chance in training of being followed past each of ``unique_times_``."""
        return self._censoring_.at(self.unique_times_)

    @property
    def _ties(self) -> str:
        return "efron"

    def _learn_strata(self, table: Table) -> NDArray | None:
        """Record the strata, and return each row's if there are any."""
        self.strata_columns_ = select_columns(self.strata, table, "strata")
        self.strata_ = find_strata(table, self.strata_columns_)
        return self._strata_of(table) if self.strata_ else None

    def _learn_curves(self, risk_sets: RiskSets, risk: NDArray) -> None:
        """Summarise training, from risks that are in the order of `risk_sets`."""
        sums = risk_sets.sums(risk)
        self.log_likelihood_ = sums.log_likelihood
        self.null_log_likelihood_ = risk_sets.null_sums.log_likelihood
        self.risk_quantiles_ = quantiles(risk, _PERCENTILES)
        centered = risk - risk.sum() / len(risk)
        self.risk_std_ = math.sqrt(centered @ centered / len(risk))
        self.follow_up_quantiles_ = quantiles(risk_sets.time, _PERCENTILES[::50])
        self._baseline_ = Baseline.estimate(risk_sets, risk, sums)
        self._censoring_ = CensoringCurve.estimate(risk_sets)

    def _strata_of(self, table: Table) -> NDArray:
        strata = number_strata(table, self.strata_columns_, self.strata_)
        if self.strata_ and (strata == UNSEEN).any():
            unseen = set(stratum_keys(table, self.strata_columns_))
            unseen -= set(map(tuple, self.strata_))
            names = sorted(", ".join(map(str, key)) for key in unseen)
            warn(
                f"Training did not have the strata {preview(names)}. Their samples get "
                "the baseline hazard of all the training patients together. Check "
                "their spelling, or merge rare strata."
            )
        return strata

    def _hazards(self, X: Any, times: ArrayLike | None) -> NDArray:
        table = self._read(X)
        horizons = self.unique_times_ if times is None else as_horizons(times)
        longest = self.follow_up_quantiles_[-1]
        if horizons.max() > longest:
            raise ValueError(
                f"Time {horizons.max():g} is past the longest follow-up in training, "
                f"{longest:g}. Choose an earlier one, in the same unit "
                "(time_scale= in survival_target converts units)."
            )
        baseline = self._baseline_.at(horizons, self._strata_of(table))
        return baseline * hazard_ratios(self._risk(table))[:, None]

    def _step_functions(self, curves: NDArray, initial: float) -> NDArray:
        times = self.unique_times_
        # StepFunction extends its first value back to zero, so that must be the start.
        if times[0] > 0:
            times = np.append(0, times)
            curves = np.insert(curves, 0, initial, axis=1)
        return np.array([StepFunction(times, curve) for curve in curves], dtype=object)

    def _penalized_table(self) -> pd.DataFrame:
        return _tables.penalized_table(self.terms_, self.coef_)

    def _tested(self, X: Any, y: Any) -> tuple[CoxTests | None, _tables.Patients]:
        """Return the tests on the given patients, or else those of training."""
        self._check_fitted()
        if X is None and y is None:
            return self._tests_, _tables.TRAINING
        return assess(*self._refit(X, y)), _tables.INDEPENDENT

    def _refit(self, X: Any, y: Any) -> tuple[Sample, CoxFit]:
        """Fit the model's terms to some patients, without a penalty."""
        table = self._read(X)
        columns = self.strata_columns_
        stratum = number_strata(table, columns, find_strata(table, columns))
        risk_sets = RiskSets(*as_outcome(y, X), stratum, ties=self._ties)
        values = self._centered_terms(table)
        sample = Sample.arrange(values, risk_sets, patients_of(table, y))
        try:
            solution = fit_cox(sample.design, risk_sets, np.zeros(len(sample.terms)))
        except NoMaximumError as error:
            raise ValueError(
                f"{sample.explain(error, self.terms_)} Tests need an unpenalised "
                "refit; survival_calibration tests the risk as a whole."
            ) from None
        return sample, solution
