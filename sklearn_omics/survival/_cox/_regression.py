"""The CoxRegression estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from sklearn_omics._core.blocks import select_columns, uncovered
from sklearn_omics._core.categories import match_levels, one_hot, refuse_id_columns
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.messages import (
    check_count,
    check_number,
    check_option,
    preview,
    warn,
)
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.table import Table
from sklearn_omics.survival._cox import _inference
from sklearn_omics.survival._cox._base import BaseCox
from sklearn_omics.survival._cox._solver import (
    CollinearError,
    CoxSolution,
    DivergenceError,
    fit_cox,
)


class CoxRegression(BaseCox):
    """Cox's proportional hazards model, with an optional ridge penalty.

    It maximises the partial log-likelihood less ``alpha / 2`` times the squared
    coefficients. With a penalty there may be more features than patients. Text and
    categorical columns become indicators against their first level.

    Parameters
    ----------
    alpha : float, default=0.0
        The ridge penalty, in the units of the features as given.
    ties : {"efron", "breslow"}, default="efron"
        The rule for tied event times.
    unpenalized : str or list, default=None
        Blocks, or columns by name or position, that the penalty spares.
    strata : str or list, default=None
        Columns whose values, or their combinations, each get a baseline hazard in
        place of a coefficient.
    max_iter : int, default=100
        The most Newton steps.
    tol : float, default=1e-9
        Stop when a step promises less gain in log-likelihood than this.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        Log hazard ratios.
    terms_ : ndarray of shape (n_terms,)
        Their names: the features, with ``column=level`` for categories.
    mean_ : ndarray of shape (n_terms,)
        The training means, at which the risk is zero.
    log_likelihood_ : float
        The partial log-likelihood in training, without the penalty.
    null_log_likelihood_ : float
        The same with every coefficient zero.
    training_ : named tuple
        Training outcomes and risks, without ids and sorted by time, which
        :meth:`score` and the survival curves need.
    n_iter_ : int
        Newton steps taken.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = load_whas500()
    >>> cox = CoxRegression().fit(X[["age", "chf"]], y)
    >>> cox.summary()["hazard_ratio"].round(2).to_dict()
    {'age': 1.06, 'chf=1': 2.37}
    """

    def __init__(
        self,
        alpha: float = 0.0,
        *,
        ties: str = "efron",
        unpenalized: Any = None,
        strata: Any = None,
        max_iter: int = 100,
        tol: float = 1e-9,
    ) -> None:
        self.alpha = alpha
        self.ties = ties
        self.unpenalized = unpenalized
        self.strata = strata
        self.max_iter = max_iter
        self.tol = tol

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        return tags

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Fit the coefficients.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples, without missing values.
        y : structured array or DataFrame of shape (n_samples,)
            Status and follow-up time, as from :func:`survival_target`.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_number(self.alpha, "alpha")
        check_option(self.ties, "ties", ("efron", "breslow"))
        check_count(self.max_iter, "max_iter")
        check_number(self.tol, "tol", closed=False)
        table = self._read_training(X)
        outcome = as_outcome(y, X)
        _refuse_missing(table)
        self.strata_columns_ = select_columns(self.strata, table, "strata")
        self.strata_: list[tuple] = list(dict.fromkeys(self._stratum_keys(table)))
        features = self._features(table)
        refuse_id_columns(features)
        self.levels_ = features.levels
        terms, sources = one_hot(features, drop_first=True)
        self.terms_ = terms.names
        self.mean_ = terms.values.mean(axis=0, dtype=np.float64)

        penalty = np.full(features.shape[1], float(self.alpha))
        if self.unpenalized is not None:
            spared = np.zeros(table.shape[1], dtype=bool)
            spared[select_columns(self.unpenalized, table, "unpenalized")] = True
            penalty[np.delete(spared, self.strata_columns_)] = 0
        risk_sets = RiskSets(*outcome, self._strata(table), ties=self.ties)
        solution = self._solve(terms.values, risk_sets, penalty[sources])

        self.coef_, self.n_iter_ = solution.coef, solution.n_iter
        self.log_likelihood_ = solution.log_likelihood
        self.null_log_likelihood_ = solution.null_log_likelihood
        self._record(risk_sets, solution.risk)
        self.solution_ = None if penalty.any() else solution._replace(risk=np.empty(0))
        return self

    def summary(
        self, X: Any = None, y: Any = None, *, confidence_level: float = 0.95
    ) -> pd.DataFrame:
        """Tabulate hazard ratios, with their intervals and Wald tests.

        The tests on training data assume that the features were chosen without the
        outcome. After supervised selection, pass independent patients.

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
        DataFrame of shape (n_terms, 7)
            ``coef``, ``hazard_ratio``, ``ci_low``, ``ci_high``, ``se``, ``z`` and
            ``p_value``; for a penalised fit, only the first two. ``attrs["tests"]``
            holds :meth:`global_tests` as a dict.
        """
        solution, note = self._tested(X, y)
        if solution is None:
            return _inference.coefficient_table(
                self.terms_, self.coef_, None, confidence_level, note
            )
        table = _inference.coefficient_table(
            self.terms_, solution.coef, solution.information, confidence_level, note
        )
        table.attrs["tests"] = _inference.global_tests(solution, note).to_dict("index")
        return table

    def global_tests(self, X: Any = None, y: Any = None) -> pd.DataFrame:
        """Test all the terms together against none.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features), default=None
            Independent patients, as in :meth:`summary`.
        y : structured array or DataFrame of shape (n_samples,), default=None
            Their outcomes.

        Returns
        -------
        DataFrame of shape (3, 3)
            ``statistic``, ``df`` and ``p_value`` of the ``likelihood_ratio``,
            ``wald`` and ``score`` tests.
        """
        solution, note = self._tested(X, y)
        if solution is None:
            raise ValueError(
                "A penalised fit has no valid tests. Pass independent patients, refit "
                "with alpha=0, or use permutation_test_risk."
            )
        return _inference.global_tests(solution, note)

    def check_proportional_hazards(
        self, X: Any, y: Any, *, transform: str = "km"
    ) -> pd.DataFrame:
        """Test whether each hazard ratio drifts with time, as R's ``cox.zph`` does.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The training patients, or others. The terms are refitted on them without
            a penalty.
        y : structured array or DataFrame of shape (n_samples,)
            Their outcomes.
        transform : {"km", "rank", "identity"}, default="km"
            The time scale of the drift.

        Returns
        -------
        DataFrame of shape (n_terms + 1, 3)
            ``statistic``, ``df`` and ``p_value`` of each term, and ``global``.
        """
        check_option(transform, "transform", ("km", "rank", "identity"))
        design, risk_sets, solution = self._refit(X, y)
        return _inference.proportional_hazards_tests(
            self.terms_, design[risk_sets.order], solution.coef, risk_sets, transform
        )

    def _risk(self, X: Any) -> tuple[NDArray, NDArray | None]:
        design, stratum = self._design(self._read(X))
        return design @ self.coef_, stratum

    def _design(self, table: Table) -> tuple[NDArray, NDArray | None]:
        _refuse_missing(table)
        features = match_levels(self._features(table), self.levels_)
        design = one_hot(features, drop_first=True)[0].values - self.mean_
        if not features.complete:
            np.nan_to_num(design, copy=False)  # unseen categories
        return design, self._strata(table)

    def _features(self, table: Table) -> Table:
        if not len(self.strata_columns_):
            return table
        kept = uncovered({"strata": self.strata_columns_}, table.shape[1])
        return table.named().take(kept)

    def _stratum_keys(self, table: Table) -> list[tuple]:
        return list(zip(*map(table.keys, self.strata_columns_), strict=True))

    def _strata(self, table: Table) -> NDArray | None:
        if not len(self.strata_columns_):
            return None
        known = {key: number for number, key in enumerate(self.strata_)}
        keys = self._stratum_keys(table)
        for sample, key in zip(table.samples, keys, strict=True):
            if key not in known:
                raise ValueError(
                    f"Sample '{sample}' is in stratum {preview(key)}, which training "
                    "did not have, so it has no baseline hazard. Merge rare strata."
                )
        return np.array([known[key] for key in keys])

    def _tested(self, X: Any, y: Any) -> tuple[CoxSolution | None, str]:
        self._check_fitted()
        if X is not None or y is not None:
            return self._refit(X, y)[2], _inference.INDEPENDENT
        if self.solution_ is None:
            return None, _inference.PENALIZED
        return self.solution_, _inference.ASSUMPTION

    def _refit(self, X: Any, y: Any) -> tuple[NDArray, RiskSets, CoxSolution]:
        design, stratum = self._design(self._read(X))
        risk_sets = RiskSets(*as_outcome(y, X), stratum, ties=self.ties)
        remedy = (
            "Tests need an unpenalised refit, whatever alpha is; survival_calibration "
            "tests the risk as a whole."
        )
        return design, risk_sets, self._solve(design, risk_sets, 0 * self.coef_, remedy)

    def _solve(
        self,
        values: NDArray,
        risk_sets: RiskSets,
        penalty: NDArray,
        remedy: str = "Remove them, merge rare categories, or penalise with alpha > 0.",
    ) -> CoxSolution:
        n_free = np.count_nonzero(penalty == 0)
        if n_free >= len(values):
            raise ValueError(
                f"{n_free:,} unpenalised terms are too many for {len(values)} "
                f"patients. {remedy}"
            )
        design = values[risk_sets.order].astype(np.float64, order="C", copy=False)
        design -= design[0].copy()  # constant terms become exactly zero
        design -= design.mean(axis=0)
        try:
            solution = fit_cox(
                design, risk_sets, penalty, max_iter=self.max_iter, tol=self.tol
            )
        except CollinearError as error:
            fault = "collinear" if len(error.columns) > 1 else "constant"
            raise ValueError(
                f"These terms are {fault} among the patients at risk: "
                f"{preview(self.terms_[error.columns])}. {remedy}"
            ) from None
        except DivergenceError as error:
            raise ValueError(
                f"The fit diverges: {preview(self.terms_[error.columns])} order(s) the "
                f"events perfectly, or mark(s) patients without any. {remedy}"
            ) from None
        if not solution.converged:
            warn(
                f"CoxRegression did not converge in {self.max_iter} steps. Raise "
                "max_iter or alpha.",
                ConvergenceWarning,
            )
        return solution


def _refuse_missing(table: Table) -> None:
    if not table.complete and (missing := np.isnan(table.values)).any():
        raise ValueError(
            f"Input contains NaN at {table.locate(*np.argwhere(missing)[0])}, and "
            "CoxRegression needs complete rows. Put a decomposition, WithCovariates "
            "or SimpleImputer before it, or use BlockRidgeCox."
        )
