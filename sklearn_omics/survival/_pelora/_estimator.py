"""The Pelora estimator."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import ClassifierMixin, TransformerMixin
from sklearn.utils import Tags

from sklearn_omics._core.categories import CovariateEncoding, match_levels
from sklearn_omics._core.classes import outcome_kind
from sklearn_omics._core.classifiers import accuracy, training_classes
from sklearn_omics._core.covariates import covariate_columns
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.hooks import (
    CovariatesMixin,
    LinearForm,
    LinearModelMixin,
    LinearTransformerMixin,
)
from sklearn_omics._core.linalg import Standardized, chunks, column_moments, reciprocal
from sklearn_omics._core.linear import form_of_covariates
from sklearn_omics._core.messages import (
    check_count,
    check_number,
    check_option,
    preview,
)
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.table import Table
from sklearn_omics._core.weights import sample_weights
from sklearn_omics.survival._pelora._solver import find_groups


class Pelora(
    CovariatesMixin,
    LinearModelMixin,
    LinearTransformerMixin,
    ClassifierMixin,
    TransformerMixin,
    OmicsEstimator,
):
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
        A block named ``clin``, ``clinical``, ``covar`` or ``covariates`` is always one.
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
        self._clinical_columns_ = covariate_columns(
            table, self.clinical, ask="clinical"
        )
        self._learn_covariates(table, self._clinical_columns_)
        self._encoding_ = CovariateEncoding.learn(table.take(self._clinical_columns_))
        gene_columns = np.delete(np.arange(table.shape[1]), self._clinical_columns_)
        measured = table.take(gene_columns)
        measured.require_numeric("Pelora, outside clinical=,")
        genes = _standardized(measured.values, rows)
        terms = _standardized(self._covariates(table), rows)
        groups, coef = find_groups(
            genes.values,
            terms.values,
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
        self._terms_ = [group.columns[0] for group in groups if group.is_covariate]
        term_columns = self._clinical_columns_[self._encoding_.sources]
        self.groups_ = [
            (term_columns if group.is_covariate else gene_columns)[group.columns]
            for group in groups
        ]
        self._mean_ = np.zeros(table.shape[1])
        self._mean_[gene_columns] = genes.mean
        self._factor_ = np.zeros(table.shape[1])
        self._factor_[gene_columns] = genes.factor

        # Covariates were standardised for the search, and are output in their units.
        slopes = coef[1:]
        slopes[self.is_clinical_] *= terms.factor[self._terms_]
        self.coef_ = slopes[None]
        self.intercept_ = (
            coef[:1] - slopes[self.is_clinical_] @ terms.mean[self._terms_]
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
            return accuracy(self, X, y, sample_weight)
        outcome = as_outcome(y, X, require_event=False)
        known, failed = _status_at(self.horizon_, *outcome)
        right = np.where(known, self.predict(X) == failed, 0.5)
        return float(right @ sample_weights(sample_weight, X, len(right)).shares)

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
        names[self.is_clinical_] = self._encoding_.names[self._terms_]
        return names

    def get_covariate_columns(self) -> NDArray:
        """Say which columns are covariates.

        Returns
        -------
        ndarray of int
            Their positions.
        """
        return self._clinical_columns_

    def get_linear_forms(self) -> list[LinearForm]:
        """Express the log odds in terms of the input columns.

        Returns
        -------
        list of LinearForm
            The one form that gives :meth:`decision_function` for a complete row.
        """
        return [
            self.fold_linear_form(LinearForm(self.coef_[0], self.intercept_.item()))
        ]

    def fold_linear_form(self, form: LinearForm) -> LinearForm:
        """Express a score of the predictors in terms of the input columns.

        Parameters
        ----------
        form : LinearForm
            A form on the output of :meth:`transform`.

        Returns
        -------
        LinearForm
            The form on the input that gives the same score.
        """
        genes = LinearForm(np.zeros(self.n_features_in_), form.intercept)
        for number in np.flatnonzero(~self.is_clinical_):
            shares = self.signs_[number] / len(self.signs_[number])
            genes.weights[self.groups_[number]] += form.weights[number] * shares
        genes = genes.rescaled(self._factor_, -self._factor_ * self._mean_)
        weights = np.zeros(len(self._encoding_.names))
        weights[self._terms_] = form.weights[self.is_clinical_]
        columns = self._clinical_columns_
        clinical = form_of_covariates(weights, self._encoding_, len(columns))
        return genes.plus(clinical.placed(columns, self.n_features_in_))

    def _covariates(self, table: Table) -> NDArray:
        return self._encoding_.encode(
            table.named().take(self._clinical_columns_)
        ).values

    def _predictors(self, table: Table) -> NDArray:
        table.require_observed()
        predictors = np.empty((table.shape[0], len(self.groups_)))
        if self._terms_:
            predictors[:, self.is_clinical_] = self._covariates(table)[:, self._terms_]
        for number in np.flatnonzero(~self.is_clinical_):
            columns = self.groups_[number]
            genes = match_levels(table.take(columns), {}).values - self._mean_[columns]
            genes *= self.signs_[number] * self._factor_[columns]
            n_observed = np.count_nonzero(~np.isnan(genes), axis=1)
            predictors[:, number] = np.nansum(genes, axis=1) / np.maximum(n_observed, 1)
        return predictors

    def _two_classes(self, X: Any, y: Any) -> tuple[NDArray, NDArray]:
        """Return the names of the classes, and each sample's position among them."""
        if y is not None and outcome_kind(y, X) == "survival":
            raise ValueError(
                "A survival outcome needs horizon=, to become two classes."
            )
        codes, names = training_classes(X, y)
        if len(names) != 2:
            raise ValueError(
                "Only binary classification is supported, but y has "
                f"{len(names)} classes: {preview(names)}."
            )
        return names, codes

    def _learn_classes(self, X: Any, y: Any) -> tuple[NDArray | slice, NDArray]:
        """Return the rows that have a class, and which are in the second."""
        if self.horizon is None:
            self.horizon_ = None
            self.classes_, codes = self._two_classes(X, y)
            return slice(None), codes.astype(np.float64)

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
                f"event and {(known & ~failed).sum()} are known not to. Choose a "
                "horizon with samples of both kinds; follow-up runs up to "
                f"{outcome.time.max():g}."
            )
        self.classes_ = np.array([0, 1])
        return known, failed[known].astype(np.float64)


def _status_at(
    horizon: float, event: NDArray, time: NDArray
) -> tuple[NDArray, NDArray]:
    """Mark the samples whose status is known by then, and those with an event."""
    return event | (time >= horizon), event & (time <= horizon)


class _Scaled(NamedTuple):
    """Standardised columns, and the mean and the factor that gave them."""

    values: NDArray
    mean: NDArray
    factor: NDArray


def _standardized(values: NDArray, rows: NDArray | slice) -> _Scaled:
    """Standardise some rows with n - 1 in the variance, as supclust does."""
    n_samples = len(values[rows, :0])
    scaled = np.empty((n_samples, values.shape[1]), values.dtype)
    mean, factor = np.empty((2, values.shape[1]))
    for run in chunks(*values.shape[::-1]):
        piece = values[rows, run]
        mean[run], std, observed = column_moments(piece)
        factor[run] = reciprocal(std * np.sqrt(observed * n_samples / (n_samples - 1)))
        scaled[:, run] = Standardized(piece, mean[run], factor[run]).dense()
    return _Scaled(scaled, mean, factor)
