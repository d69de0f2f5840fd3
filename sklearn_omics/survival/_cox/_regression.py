"""The CoxRegression estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from sklearn_omics._core.blocks import select_columns
from sklearn_omics._core.categories import match_levels, one_hot, refuse_id_columns
from sklearn_omics._core.covariates import covariate_columns
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.hooks import LinearForm
from sklearn_omics._core.linear import form_of_terms
from sklearn_omics._core.messages import (
    check_count,
    check_number,
    check_option,
    preview,
    warn,
)
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.ridge.cases import patients_of
from sklearn_omics._core.ridge.evidence import VariancePrior
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.table import Table
from sklearn_omics.survival._cox import _tables
from sklearn_omics.survival._cox._base import BaseCox
from sklearn_omics.survival._cox._inference import assess, drift_tests
from sklearn_omics.survival._cox._sample import Sample
from sklearn_omics.survival._cox._solver import CoxFit, NoMaximumError, fit_cox

# On the variance of the risks, which the penalised terms share equally.
_RISK_PRIOR = VariancePrior(median=0.2, spread=1.5)
_REMEDY = "Remove them, merge rare categories, or leave alpha at its default."
# These name no term, so that they are alike in every fold and show once.
_NO_PLAIN_FIT = (
    "CoxRegression has no finite, unique fit without a penalty, so it used "
    "alpha='auto'. The terms are collinear, too many for the events, or include a "
    "level without events. Pass alpha='auto' to ask for that ridge, or alpha=0 for an "
    "error that names the terms."
)
_NONE_SPARED = (
    "The terms in unpenalized= have no finite, unique fit, so CoxRegression gave them "
    "a ridge too. They are collinear, or include a level without events. Merge rare "
    "levels to avoid that."
)


class CoxRegression(BaseCox):
    """Cox's proportional hazards model, with a ridge penalty where one is needed.

    It maximises the partial log-likelihood less ``alpha / 2`` times the squared
    coefficients. With a penalty there may be more features than patients. Text and
    categorical columns become indicators against their first level.

    Parameters
    ----------
    alpha : float, "auto" or None, default=None
        The ridge penalty. A number is in the units of the features as given, and zero
        raises an error if the fit diverges. ``"auto"`` penalises the standardised
        terms, as strongly as the marginal likelihood favours. None is no penalty, as
        in R's ``coxph``, wherever that fit is finite and unique; elsewhere it is
        ``"auto"``, with a warning.
    ties : {"efron", "breslow"}, default="efron"
        The rule for tied event times.
    unpenalized : str or list, default=None
        Covariates that the penalty spares: blocks, or columns by name or position. If
        they diverge they get a ridge after all, with a warning.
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
        Log hazard ratios. A constant term gets zero.
    terms_ : ndarray of shape (n_terms,)
        Their names: the features, with ``column=level`` for categories.
    mean_ : ndarray of shape (n_terms,)
        The training means, at which the risk is zero.
    levels_ : dict of int to list
        The levels of each categorical column, by its position among those that are
        not strata. The first is the reference.
    alpha_ : float
        The penalty that was used: zero for none, and for ``"auto"`` the one on the
        standardised terms.
    log_likelihood_ : float
        The partial log-likelihood in training, without the penalty.
    null_log_likelihood_ : float
        The same with every coefficient zero.
    strata_ : list of list
        The values that define each stratum. It is empty without strata.
    strata_columns_ : ndarray of int
        The positions of their columns.
    risk_quantiles_ : ndarray of shape (101,)
        The percentiles 0 to 100 of the training risks.
    risk_std_ : float
        Their standard deviation.
    follow_up_quantiles_ : ndarray of shape (3,)
        The shortest, median and longest follow-up in training.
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
        alpha: float | str | None = None,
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
        self._check_parameters()
        table = self._read_training(X)
        outcome = as_outcome(y, X)
        _refuse_missing(table)
        risk_sets = RiskSets(*outcome, self._learn_strata(table), ties=self.ties)
        spared = np.zeros(table.shape[1], dtype=bool)
        spared[select_columns(self.unpenalized, table, "unpenalized")] = True
        covariates = spared.copy()
        covariates[covariate_columns(table, ask=None)] = True
        covariates[self.strata_columns_] = False
        self._covariate_columns_ = covariates.nonzero()[0]
        self._learn_covariates(table, self._covariate_columns_)

        features = self._features(table)
        refuse_id_columns(features)
        terms, sources = one_hot(features, drop_first=True)
        self.levels_ = features.levels
        self.terms_ = terms.names
        self.mean_ = terms.values.mean(axis=0, dtype=np.float64)
        sample = Sample.arrange(terms.values, risk_sets, patients_of(table, y))

        solution = self._solve(sample, spared[self._kept][sources[sample.terms]])
        if not solution.converged:
            warn(
                f"CoxRegression did not converge in {self.max_iter} steps. Raise "
                "max_iter or alpha.",
                ConvergenceWarning,
            )
        self.coef_ = np.zeros(len(sources))
        self.coef_[sample.terms] = solution.coef
        self.n_iter_ = solution.n_iter
        self._tests_ = None if self.alpha_ else assess(sample, solution)
        self._learn_curves(risk_sets, solution.risk)
        return self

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
        tests, patients = self._tested(X, y)
        if tests is None:
            raise ValueError(
                "A penalised fit has no valid tests. Pass independent patients, refit "
                "with alpha=0, or use permutation_test_risk."
            )
        return _tables.global_table(tests, patients)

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
        sample, solution = self._refit(X, y)
        if not len(sample.terms):
            raise ValueError("No term varies among these patients, so none can drift.")
        columns = drift_tests(sample, solution, transform)
        table = pd.DataFrame(columns, np.append(sample.terms, len(self.terms_)))
        names = [*self.terms_, "global"]
        return table.reindex(range(len(names))).set_axis(names)

    def get_covariate_columns(self) -> NDArray:
        """Say which columns are covariates.

        Returns
        -------
        ndarray of int
            The positions of those in `unpenalized`, `strata` and any clinical block.
        """
        return np.union1d(self._covariate_columns_, self.strata_columns_)

    def get_linear_forms(self) -> list[LinearForm]:
        """Express the risk in terms of the input columns.

        Returns
        -------
        list of LinearForm
            The one form that gives :meth:`predict`.
        """
        columns = np.arange(self.n_features_in_)[self._kept]
        form = form_of_terms(
            self.coef_, self.mean_, len(columns), self.levels_, drop_first=True
        )
        return [form.placed(columns, self.n_features_in_)]

    def _check_parameters(self) -> None:
        if self.alpha is None or isinstance(self.alpha, str):
            check_option(self.alpha, "alpha", (None, "auto"))
        else:
            check_number(self.alpha, "alpha")
        check_option(self.ties, "ties", ("efron", "breslow"))
        check_count(self.max_iter, "max_iter")
        check_number(self.tol, "tol", closed=False)

    def _solve(self, sample: Sample, spared: NDArray) -> CoxFit:
        """Fit as `alpha` asks, or with the nearest penalty that gives a finite fit."""
        if self.alpha == 0:
            return self._solve_or_refuse(sample)
        fixed = None if self.alpha in (None, "auto") else float(self.alpha)
        # With every term spared, or with no term at all, there is nothing to penalise.
        if self.alpha is None or spared.all():
            try:
                return self._solve_plain(sample)
            except NoMaximumError:
                warn(_NO_PLAIN_FIT if self.alpha is None else _NONE_SPARED)

        variances = sample.variances()
        penalty = variances if fixed is None else fixed
        if spared.any() and not spared.all():
            try:
                return self._solve_ridge(sample, np.where(spared, 0, penalty), fixed)
            except NoMaximumError:
                warn(_NONE_SPARED)
        return self._solve_ridge(sample, np.where(spared, variances, penalty), fixed)

    def _solve_or_refuse(self, sample: Sample) -> CoxFit:
        if len(sample.terms) < len(self.terms_):
            constant = preview(np.delete(self.terms_, sample.terms))
            raise ValueError(f"These terms are constant: {constant}. {_REMEDY}")
        try:
            return self._solve_plain(sample)
        except NoMaximumError as error:
            cause = sample.explain(error, self.terms_)
            raise ValueError(f"{cause} {_REMEDY}") from None

    def _solve_plain(self, sample: Sample) -> CoxFit:
        self.alpha_ = 0.0
        return self._maximize(sample, np.zeros(len(sample.terms)))

    def _solve_ridge(
        self, sample: Sample, penalty: NDArray, fixed: float | None
    ) -> CoxFit:
        """Apply a `fixed` alpha's penalty, or else choose a multiple of `penalty`."""
        if fixed is not None:
            self.alpha_ = fixed
            return self._maximize(sample, penalty)
        median = _RISK_PRIOR.median / np.count_nonzero(penalty)
        prior = _RISK_PRIOR._replace(median=median)
        solution = self._maximize(sample.by_patient(), penalty, prior)
        self.alpha_ = solution.strength
        return solution._replace(risk=sample.design @ solution.coef)

    def _maximize(
        self, sample: Sample, penalty: NDArray, prior: VariancePrior | None = None
    ) -> CoxFit:
        return fit_cox(
            sample.design,
            sample.risk_sets,
            penalty,
            prior=prior,
            max_iter=self.max_iter,
            tol=self.tol,
        )

    @property
    def _ties(self) -> str:
        return self.ties

    @property
    def _kept(self) -> NDArray | slice:
        """The columns that are not strata."""
        if not len(self.strata_columns_):
            return slice(None)
        return np.delete(np.arange(self.n_features_in_), self.strata_columns_)

    def _features(self, table: Table) -> Table:
        kept = self._kept
        return table if isinstance(kept, slice) else table.named().take(kept)

    def _risk(self, table: Table) -> NDArray:
        return self._centered_terms(table) @ self.coef_

    def _centered_terms(self, table: Table) -> NDArray:
        features = self._features(table)
        _refuse_missing(features)
        features = match_levels(features, self.levels_)
        terms, _ = one_hot(features, drop_first=True)
        centered = terms.values - self.mean_
        if not features.complete:
            np.nan_to_num(centered, copy=False)  # unseen categories
        return centered


def _refuse_missing(table: Table) -> None:
    if table.complete:
        return
    missing = np.isnan(table.values)
    if missing.any():
        raise ValueError(
            f"Input contains NaN at {table.locate(*np.argwhere(missing)[0])}, and "
            "CoxRegression needs complete rows. Put a decomposition, WithCovariates "
            "or SimpleImputer before it, or use BlockRidgeCox."
        )
