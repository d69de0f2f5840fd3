"""The BlockRidgeClassifier estimator."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from sklearn_omics._core.categories import reference_levels
from sklearn_omics._core.classifiers import accuracy, training_classes
from sklearn_omics._core.estimator import atomic_fit
from sklearn_omics._core.hooks import LinearForm, LinearModelMixin
from sklearn_omics._core.linalg import reciprocal
from sklearn_omics._core.linear import form_of_terms
from sklearn_omics._core.messages import check_number, check_option, preview
from sklearn_omics._core.patients import first_rows
from sklearn_omics._core.ridge.cases import case_codes, patients_of
from sklearn_omics._core.ridge.estimator import BaseBlockRidge, Design
from sklearn_omics._core.ridge.evidence import VariancePrior
from sklearn_omics._core.ridge.solver import KernelRidge
from sklearn_omics.classification._likelihood import MultinomialLikelihood


class BlockRidgeClassifier(LinearModelMixin, ClassifierMixin, BaseBlockRidge):
    """Logistic regression on every feature, with one ridge penalty a block.

    It takes two classes or more, and needs no tuning. Features are standardised, and
    the penalties maximise the marginal likelihood under a weak prior. The logits are
    then multiplied by the one number that best predicts left-out training samples.

    Parameters
    ----------
    blocks : list, dict or int, default=None
        The omics blocks. By default they are the column prefixes, and named columns
        without one are a block. An array needs it, if only as ``blocks=1``. Columns in
        no block are ignored.
    covariates : str or list, default=None
        The clinical block, or its columns. It has a penalty of its own, so that the
        omics neither drown it nor leave it to overfit. A block named ``clin``,
        ``clinical``, ``covar`` or ``covariates`` belongs to it too. For omics alone,
        name them in `blocks`, and pass ``covariates=[]``.
    class_weight : "balanced" or dict, default=None
        What multiplies each class's probability, before they are made to add up to
        one again. By default the classes keep their shares of the training samples.
        ``"balanced"`` makes them equally likely beforehand, which gives the lowest
        balanced error.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    coef_ : ndarray of shape (1, n_terms) or (n_classes, n_terms)
        The log odds ratios of the second class, or with more classes the weights in
        each one's logit. They are in input units. Ignored columns get zero.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The decision function where every term is zero.
    terms_ : ndarray of shape (n_terms,)
        The names of the terms: the features, with ``column=level`` for categories.
    mean_ : ndarray of shape (n_terms,)
        Their training means.
    levels_ : dict of int to list
        The levels of each categorical column, by position. The first is the reference.
    moments_ : named tuple of ndarray
        The ``mean``, ``std`` and ``observed`` share in training of each column in use.
    block_weights_ : Series
        Each block's share of the variance of the training logits. They add up to one.
    alpha_ : Series
        Each block's penalty on the standardised features' weights in all the classes'
        logits. It is infinite for a block in which nothing varies.
    sharpness_ : float
        What the penalised coefficients were multiplied by to give ``coef_``.
    blocks_ : dict of str to ndarray
        The columns of each block, the clinical one included.
    n_iter_ : int
        Updates of the penalties.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    A patient's several rows of one class are averaged for training. A missing value
    counts as its training mean. When a sample has a tenth less of an omics block than
    is usual in training, the rest is scaled up. Time grows with the cube of the samples
    times one less than the classes, and that product may be 8,000.

    Examples
    --------
    >>> from sklearn_omics.classification import BlockRidgeClassifier
    >>> from sklearn_omics.datasets import make_multiomics
    >>> cohort = make_multiomics(clinical=True, missing=0.05, random_state=0)
    >>> responds = cohort.risk < 0
    >>> model = BlockRidgeClassifier().fit(cohort.X[:70], responds[:70])
    >>> model.block_weights_.index.tolist()
    ['expr', 'cna', 'clin']
    >>> model.score(cohort.X[70:], responds[70:]) > 0.7
    True
    """

    _omics_prior = VariancePrior(median=2.0, spread=2.0)
    _covariate_prior = VariancePrior(median=0.05, spread=1.5)
    _model_for_many_samples = "LogisticRegression"

    def __init__(
        self, blocks: Any = None, *, covariates: Any = None, class_weight: Any = None
    ) -> None:
        self.blocks = blocks
        self.covariates = covariates
        self.class_weight = class_weight

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Choose the penalties, and fit the coefficients.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples. NaN is a missing value.
        y : array-like of shape (n_samples,)
            Their classes. A Series must have the ids of `X`, in the same order.

        Returns
        -------
        self
            The fitted estimator.
        """
        table = self._read_training(X)
        codes, self.classes_ = training_classes(X, y)
        self._check_samples(len(codes), len(self.classes_) - 1)
        self._learn_blocks(table)
        cases = case_codes(patients_of(table, y), codes)
        codes = codes[first_rows(cases)]
        log_weights = self._log_class_weights(codes)

        design = self._learn_design(table, cases, np.arange(len(codes)))
        coef, logits_at_mean = self._solve(design, MultinomialLikelihood(codes))
        logits_at_mean += log_weights
        if len(self.classes_) == 2:
            coef = np.diff(coef, axis=0)
            logits_at_mean = np.diff(logits_at_mean)
        self.coef_ = self._in_input_units(coef, design)
        self.intercept_ = logits_at_mean - self.coef_ @ self.mean_
        return self

    def decision_function(self, X: Any) -> NDArray:
        """Predict the log odds of the second class, or with more each class's logit.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            Higher means likelier.
        """
        scores = self._predictors(self._read(X))
        scores += self.intercept_ + self.coef_ @ self.mean_
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> NDArray:
        """Predict each class's probability.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``.
        """
        return softmax(self._logits(X), axis=1)

    def predict(self, X: Any) -> NDArray:
        """Predict the likeliest class.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        ndarray of shape (n_samples,)
            The classes.
        """
        likeliest = self._logits(X).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of samples whose class is predicted.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.
        y : array-like of shape (n_samples,)
            Their classes. A Series must have the ids of `X`, in the same order.
        sample_weight : array-like of shape (n_samples,), default=None
            Weights of the samples.

        Returns
        -------
        float
            The accuracy.
        """
        return accuracy(self, X, y, sample_weight)

    def summary(self) -> pd.DataFrame:
        """Tabulate the odds ratios. A penalised fit has no valid tests of them.

        Returns
        -------
        DataFrame
            One row a term: ``coef`` and ``odds_ratio`` of the ``class``, for one input
            unit or against the ``reference`` level, and ``coef_per_sd``, by which
            features of any unit compare. With three classes or more each has its own
            rows, and its odds are against the geometric mean of all the classes.
        """
        self._check_fitted()
        # The importance is the squared length of a term's standardised weights.
        lengths = np.linalg.norm(self.coef_, axis=0)
        std = np.sqrt(self._importance_) * reciprocal(lengths)
        references = reference_levels(len(self.terms_), self.levels_)
        with np.errstate(over="ignore"):
            columns = {
                "class": self.classes_[-len(self.coef_) :].repeat(len(self.terms_)),
                "coef": self.coef_.ravel(),
                "odds_ratio": np.exp(self.coef_).ravel(),
                "coef_per_sd": (self.coef_ * std).ravel(),
                "reference": np.tile(references, len(self.coef_)),
            }
        return pd.DataFrame(columns, np.tile(self.terms_, len(self.coef_)))

    def get_linear_forms(self) -> list[LinearForm]:
        """Express the decision function in terms of the input columns.

        Returns
        -------
        list of LinearForm
            One form for two classes, and else one a class. They give
            :meth:`decision_function` for a complete row.
        """
        forms = []
        for coef, intercept in zip(self.coef_, self.intercept_, strict=True):
            form = form_of_terms(
                coef, self.mean_, self.n_features_in_, self.levels_, True
            )
            form.intercept = float(intercept)
            forms.append(form)
        return forms

    def _solve(
        self, design: Design, likelihood: MultinomialLikelihood
    ) -> tuple[NDArray, NDArray]:
        """Return each class's weights on the standardised terms, and its constant."""
        ridge = KernelRidge(design.kernels, likelihood)
        null = likelihood.null_predictors
        ridge.offset = np.tile(null, len(design.order))
        solution = ridge.solve(ridge.choose_variances(design.priors))
        coef = self._learn_penalties(design, solution)
        self._learn_weights(
            dict(zip(design.matrices, solution.contributions, strict=True))
        )

        shift = likelihood.intercept_variance * solution.dual.sum(axis=0)
        fitted = null + shift + solution.contributions.sum(axis=0)
        ridge.approach(solution.chosen.variances)
        self.sharpness_ = likelihood.sharpness(fitted, solution.dual, ridge.influence)
        to_logits = likelihood.contrasts.T
        return (
            to_logits @ (self.sharpness_ * coef),
            to_logits @ (null + self.sharpness_ * shift),
        )

    def _log_class_weights(self, codes: NDArray) -> NDArray:
        if not isinstance(self.class_weight, dict):
            check_option(self.class_weight, "class_weight", (None, "balanced"))
            sizes = np.bincount(codes)
            balancing = np.log(sizes.mean() / sizes)
            return balancing if self.class_weight else np.zeros(len(sizes))
        names = self.classes_.tolist()
        for name, weight in self.class_weight.items():
            check_number(weight, f"class_weight[{name!r}]", closed=False)
        # A fold may lack a rare class, so a spare weight is only a fault beside a gap.
        unknown = self.class_weight.keys() - names
        if unknown and names - self.class_weight.keys():
            raise ValueError(
                f"class_weight names {preview(unknown)}, but the classes are "
                f"{preview(names)}. Correct it, or give every class a weight."
            )
        return np.log([self.class_weight.get(name, 1.0) for name in names])

    def _logits(self, X: Any) -> NDArray:
        scores = self.decision_function(X)
        return np.outer(scores, [0, 1]) if scores.ndim == 1 else scores
