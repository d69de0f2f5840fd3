"""The Pelora estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_consistent_length,
    column_or_1d,
)

from sklearn_omics._core.blocks import select_columns, uncovered
from sklearn_omics._core.categories import CovariateEncoding, match_levels
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.ids import check_same_order
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.messages import (
    check_count,
    check_number,
    check_option,
    preview,
)
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.table import Table
from sklearn_omics.survival._pelora._solver import find_groups


class Pelora(ClassifierMixin, TransformerMixin, OmicsEstimator):
    """Group genes so that the groups' means predict a binary outcome.

    Groups grow one gene at a time under a penalised logistic likelihood (Dettling and
    Bühlmann 2004), and a clinical covariate may take the place of a group. The result
    equals supclust's. It fits its training samples almost perfectly, even on noise,
    so judge it only by cross-validation that refits it.

    Parameters
    ----------
    n_groups : int, default=10
        Number of predictors.
    alpha : float, default=1/32
        The ridge penalty, for each sample.
    flip : {"pm", "cor", "none"}, default="pm"
        Try each gene with both signs, with the sign of its covariance with the
        outcome, or as it is.
    clinical : str or list, default=None
        Blocks or columns of covariates. They are encoded and imputed from training.
    horizon : float or "median", default=None
        For a survival outcome: the class is an event by this time, and samples
        censored earlier are left out. ``"median"`` is that of training follow-up.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    groups_ : list of ndarray
        Each predictor's columns, in order of entry.
    signs_ : list of ndarray
        Their signs.
    criteria_ : list of ndarray
        The criterion when each of them entered.
    is_clinical_ : ndarray of bool, of shape (n_groups,)
        Which predictors are covariates.
    coef_ : ndarray of shape (1, n_groups)
        Log odds ratios of the predictors: means of standardised genes, or covariates
        in their own units.
    intercept_ : ndarray of shape (1,)
        The log odds where they are all zero.
    classes_ : ndarray of shape (2,)
        The classes; with a horizon, 1 is an event by then.
    horizon_ : float or None
        The horizon used.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.survival import CoxRegression, Pelora
    >>> cohort = make_multiomics(random_state=0)
    >>> model = make_pipeline(Pelora(2, horizon=365), CoxRegression(1.0))
    >>> model.fit(cohort.X, cohort.y)[-1].terms_.tolist()
    ['pelora0', 'pelora1']
    """

    _max_cells = 10**8  # every step tries every gene, so more would take hours

    def __init__(
        self,
        n_groups: int = 10,
        *,
        alpha: float = 1 / 32,
        flip: str = "pm",
        clinical: Any = None,
        horizon: float | str | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_groups = n_groups
        self.alpha = alpha
        self.flip = flip
        self.clinical = clinical
        self.horizon = horizon
        self.verbose = verbose

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        if self.horizon is not None:
            # Searches would otherwise try to stratify on the survival outcome.
            tags.estimator_type = None
        return tags

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Find the groups.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples. A missing value counts as its feature's mean.
        y : array-like of shape (n_samples,)
            Two classes or, with `horizon`, a survival outcome.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_count(self.n_groups, "n_groups")
        check_number(self.alpha, "alpha", closed=False)
        check_option(self.flip, "flip", ("pm", "cor", "none"))
        table = self._read_training(X, y).named()

        rows, labels = self._learn_classes(X, y)
        self.clinical_columns_ = select_columns(self.clinical, table, "clinical")
        features = uncovered({"clinical": self.clinical_columns_}, table.shape[1])
        table.take(features).require_numeric("Pelora, outside clinical=,")
        self.encoding_ = CovariateEncoding.learn(table.take(self.clinical_columns_))
        covariates = self._covariates(table)[rows]
        genes, terms = (
            _standardized(table.take(features).values[rows]),
            _standardized(covariates),
        )
        groups, coef = find_groups(
            genes.dense(),
            terms.dense(),
            labels,
            self.n_groups,
            self.alpha,
            self.flip,
            self.verbose,
        )
        if not groups:
            raise ValueError(
                "Every feature is constant among the samples with a class."
            )

        self.is_clinical_ = np.array([group.is_covariate for group in groups])
        self.signs_ = [np.array(group.signs) for group in groups]
        self.criteria_ = [np.array(group.criteria) for group in groups]
        self.terms_ = [group.columns[0] for group in groups if group.is_covariate]
        sources = self.clinical_columns_[self.encoding_.sources]
        self.groups_ = [
            (sources if own.is_covariate else features)[own.columns] for own in groups
        ]
        self.mean_, self.factor_ = np.zeros((2, table.shape[1]))
        self.mean_[features], self.factor_[features] = genes.mean, genes.factor
        coef[1:][self.is_clinical_] *= terms.factor[self.terms_]
        self.coef_ = coef[None, 1:]
        self.intercept_ = (
            coef[:1] - coef[1:][self.is_clinical_] @ terms.mean[self.terms_]
        )
        return self

    def transform(self, X: Any) -> pd.DataFrame | NDArray:
        """Compute the predictors, with the means and scales of training.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns. A group's mean is over the genes that
            the sample has.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_groups)
            A DataFrame if `X` is one.
        """
        table = self._read(X)
        names = None if table.columns is None else self.get_feature_names_out()
        return Table(self._predictors(table), names, table.index).to_output()

    def decision_function(self, X: Any) -> NDArray:
        """Predict the log odds of the second class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        ndarray of shape (n_samples,)
            With a horizon, a risk score.
        """
        return self._predictors(self._read(X)) @ self.coef_[0] + self.intercept_

    def predict_proba(self, X: Any) -> NDArray:
        """Predict each class's probability.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        ndarray of shape (n_samples, 2)
            In the order of ``classes_``.
        """
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> NDArray:
        """Predict the likelier class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        ndarray of shape (n_samples,)
            The classes.
        """
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of samples whose class is predicted.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.
        y : array-like of shape (n_samples,)
            Their classes or, with a horizon, their survival outcomes.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the samples.

        Returns
        -------
        float
            The accuracy. A sample censored before the horizon counts as half right.
        """
        self._check_fitted()
        if self.horizon_ is None:
            check_same_order(X, y)
            return super().score(X, y, sample_weight)
        known, failed = _status_at(
            self.horizon_, *as_outcome(y, X, require_event=False)
        )
        right = np.where(known, self.predict(X) == failed, 0.5)
        return float(np.average(right, weights=sample_weight))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Name the predictors.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in :meth:`fit`.

        Returns
        -------
        ndarray of str
            ``pelora0``, ``pelora1`` and so on; a covariate keeps its own name.
        """
        self._check_fitted()
        if input_features is not None:
            self._input_names(input_features)
        names = np.array(
            [f"pelora{number}" for number in range(len(self.groups_))], object
        )
        names[self.is_clinical_] = self.encoding_.names[self.terms_]
        return names

    @property
    def _covariate_columns(self) -> NDArray:
        return self.clinical_columns_

    def _covariates(self, table: Table) -> NDArray:
        return self.encoding_.encode(table.named().take(self.clinical_columns_)).values

    def _predictors(self, table: Table) -> NDArray:
        table.require_observed()
        predictors = np.empty((table.shape[0], len(self.groups_)))
        if self.terms_:
            predictors[:, self.is_clinical_] = self._covariates(table)[:, self.terms_]
        for number in np.flatnonzero(~self.is_clinical_):
            columns = self.groups_[number]
            genes = match_levels(table.take(columns), {}).values - self.mean_[columns]
            genes *= self.signs_[number] * self.factor_[columns]
            n_observed = np.count_nonzero(genes == genes, axis=1)
            predictors[:, number] = np.nansum(genes, axis=1) / np.maximum(n_observed, 1)
        return predictors

    def _learn_classes(self, X: Any, y: Any) -> tuple[NDArray | slice, NDArray]:
        """Return the rows that have a class, and which are in the second."""
        self.horizon_ = None
        if self.horizon is None:
            if getattr(getattr(y, "dtype", None), "names", None) or np.shape(
                np.asarray(y)
            )[1:] == (2,):
                raise ValueError(
                    "A survival outcome needs horizon=, to become two classes."
                )
            if y is None:
                raise ValueError(
                    "Pelora requires y to be passed, but the target y is None."
                )
            y = column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
            check_consistent_length(X, y)
            self.classes_, labels = np.unique(y, return_inverse=True)
            if len(self.classes_) != 2:
                raise ValueError(
                    "Only binary classification is supported, but y has "
                    f"{len(self.classes_)} class(es): {preview(self.classes_)}."
                )
            return slice(None), labels.astype(np.float64)

        outcome = as_outcome(y, X)
        if isinstance(self.horizon, str):
            check_option(self.horizon, "horizon", ("median",))
            self.horizon_ = float(np.median(outcome.time))
        else:
            check_number(self.horizon, "horizon")
            self.horizon_ = float(self.horizon)
        known, failed = _status_at(self.horizon_, *outcome)
        if not 0 < failed.sum() < known.sum():
            raise ValueError(
                f"At horizon={self.horizon_:g}, {failed.sum()} samples have had the "
                f"event and {(known & ~failed).sum()} are known not to; both must be "
                f"some. Follow-up runs up to {outcome.time.max():g}."
            )
        self.classes_ = np.array([0, 1])
        return known, failed[known].astype(np.float64)


def _status_at(
    horizon: float, event: NDArray, time: NDArray
) -> tuple[NDArray, NDArray]:
    """Mark the samples whose status is known by then, and those with an event."""
    return event | (time >= horizon), event & (time <= horizon)


def _standardized(values: NDArray) -> Standardized:
    """Standardise with n - 1 in the variance, as supclust does."""
    moments, n_samples = column_moments(values), len(values)
    factor = reciprocal(
        moments.std * np.sqrt(moments.observed * n_samples / (n_samples - 1))
    )
    return Standardized(np.ascontiguousarray(values), moments.mean, factor)
