"""The hooks by which an estimator says what it is. ``sklearn_omics.base`` has them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray


class CovariatesMixin(ABC):
    """Mixin for a step that treats some of its input as covariates.

    A covariate, such as age or stage, means the same in every cohort. A column that any
    step declares one is never rescaled to another platform.

    Examples
    --------
    >>> from sklearn.preprocessing import StandardScaler
    >>> from sklearn_omics.base import CovariatesMixin
    >>> class AgeFirst(CovariatesMixin, StandardScaler):
    ...     def get_covariate_columns(self):
    ...         return [0]
    >>> AgeFirst().fit([[61, 0.2], [74, 1.3]]).get_covariate_columns()
    [0]
    """

    @abstractmethod
    def get_covariate_columns(self) -> ArrayLike:
        """Say which columns the fitted step treats as covariates.

        Returns
        -------
        array-like of int
            Their positions in the step's input.
        """


@dataclass(frozen=True, eq=False)
class Components:
    """What a fitted step says about its components.

    Parameters
    ----------
    weights : DataFrame of shape (n_features, n_components)
        Each modelled feature's weight in each component, in sizes that compare across
        features. The index names the features; a categorical one may have several rows.
    members : ndarray of bool of shape (n_features, n_components), default=None
        The features that belong to each component, if the method defines them.
    major : ndarray of bool of shape (n_components,), default=None
        The components to show first, if the method tells them from minor ones.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.base import Components
    >>> weights = pd.DataFrame({"luminal": [0.8, 0.6, 0.0]}, ["ESR1", "PGR", "MYC"])
    >>> Components(weights, members=weights.to_numpy() != 0).members.sum().item()
    2
    """

    weights: pd.DataFrame
    members: NDArray[np.bool_] | None = None
    major: NDArray[np.bool_] | None = None


class ComponentsMixin(ABC):
    """Mixin for a transformer whose output columns are the scores of components.

    The functions of :mod:`sklearn_omics.interpret`, and the Displays, then accept it.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> mfa = MultipleFactorAnalysis(2).fit(make_multiomics(random_state=0).X)
    >>> mfa.get_components().weights.columns.tolist()
    ['mfa0', 'mfa1']
    """

    @abstractmethod
    def get_components(self) -> Components:
        """Describe the fitted components.

        Returns
        -------
        Components
            The features' weights, and any members.
        """


@dataclass(eq=False)
class LinearForm:
    """A score as ``intercept + weights @ x``, plus one term for each category.

    Parameters
    ----------
    weights : ndarray of shape (n_columns,)
        The weight of each column, which is zero for a categorical one.
    intercept : float, default=0.0
        The score when every column is zero.
    categories : dict, default={}
        By the position of a categorical column, what each of its levels adds.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_omics.base import LinearForm
    >>> LinearForm(np.array([2.0, -1.0])).rescaled(slope=10, shift=1)
    LinearForm(weights=array([ 20., -10.]), intercept=1.0, categories={})
    """

    weights: NDArray
    intercept: float = 0.0
    categories: dict[int, dict[Any, float]] = field(default_factory=dict)

    def placed(self, columns: NDArray, n_columns: int) -> LinearForm:
        """Express the form on a wider table, whose other columns get no weight.

        Parameters
        ----------
        columns : ndarray of int
            Where each of this form's columns stands in the wider table.
        n_columns : int
            The width of that table.

        Returns
        -------
        LinearForm
            The form on the wider table.
        """
        weights = np.zeros(n_columns)
        weights[columns] = self.weights
        categories = {
            int(columns[column]): effects for column, effects in self.categories.items()
        }
        return LinearForm(weights, self.intercept, categories)

    def plus(self, other: LinearForm) -> LinearForm:
        """Add another form on the same table.

        Parameters
        ----------
        other : LinearForm
            A form with as many columns.

        Returns
        -------
        LinearForm
            The form of the sum of the two scores.
        """
        categories = {column: dict(found) for column, found in self.categories.items()}
        for column, effects in other.categories.items():
            total = categories.setdefault(column, {})
            for level, effect in effects.items():
                total[level] = total.get(level, 0.0) + effect
        intercept = self.intercept + other.intercept
        return LinearForm(self.weights + other.weights, intercept, categories)

    def rescaled(self, slope: Any, shift: Any) -> LinearForm:
        """Express the form in ``x``, where it now takes ``slope * x + shift``.

        Parameters
        ----------
        slope : float or ndarray of shape (n_columns,)
            What multiplies each column.
        shift : float or ndarray of shape (n_columns,)
            What is then added to it.

        Returns
        -------
        LinearForm
            The form on the columns before they are rescaled.
        """
        intercept = self.intercept + float(np.sum(self.weights * shift))
        return LinearForm(self.weights * slope, intercept, self.categories)


class LinearTransformerMixin(ABC):
    """Mixin for a transformer that is linear in the features of a complete row.

    :func:`~sklearn_omics.interpret.signature_table` can then look through it.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_omics.base import LinearForm
    >>> from sklearn_omics.preprocessing import SignatureScorer
    >>> scorer = SignatureScorer({"both": ["x0", "x1"]}).fit([[-1, -2], [1, 2]])
    >>> scorer.fold_linear_form(LinearForm(np.array([1.0]))).weights
    array([0.5 , 0.25])
    """

    @abstractmethod
    def fold_linear_form(self, form: LinearForm) -> LinearForm:
        """Express a score of the step's output in terms of its input.

        Parameters
        ----------
        form : LinearForm
            A form on the output columns.

        Returns
        -------
        LinearForm
            The form on the input columns that gives the same score.

        Raises
        ------
        ValueError
            If the step is not linear with the parameters that it has.
        """


class LinearModelMixin(ABC):
    """Mixin for a final step whose risk, or decision function, is linear.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = load_whas500()
    >>> [form] = CoxRegression().fit(X[["age"]], y).get_linear_forms()
    >>> form.weights.round(2)
    array([0.07])
    """

    @abstractmethod
    def get_linear_forms(self) -> list[LinearForm]:
        """Express the fitted model's scores in terms of its input.

        Returns
        -------
        list of LinearForm
            One form for a survival model's ``predict``. For a classifier, one for each
            column of ``decision_function``: one for two classes, else one a class.
        """


class SurvivalMixin:
    """Mixin for a survival model.

    The model has ``predict(X)``. If it has survival curves, they come from
    ``predict_survival_function(X, times=...)`` as an array of samples by times. It
    sets those of the attributes below that it can; each is None until then.

    Attributes
    ----------
    predicts_time : bool
        Whether a higher prediction means a longer survival. By default it means a
        higher risk.
    risk_quantiles_ : ndarray of shape (101,) or None
        The percentiles 0 to 100 of the training risks, for cut-offs and percentiles.
    risk_std_ : float or None
        The standard deviation of the training risks.
    follow_up_quantiles_ : ndarray of shape (3,) or None
        The shortest, median and longest follow-up in training, to check its unit.
    unique_times_ : ndarray of shape (n_times,) or None
        The times at which the curves can change.
    baseline_hazard_ : ndarray of shape (n_strata, n_times) or None
        Under proportional hazards, the cumulative hazard at zero risk at those times.
    strata_ : list or None
        The values that define each stratum, if there are strata.
    censoring_curve_ : ndarray of shape (n_times,) or None
        The chance in training of being followed past each of those times.

    Examples
    --------
    >>> from sklearn.base import BaseEstimator
    >>> from sklearn_omics.base import SurvivalMixin
    >>> from sklearn_omics.metrics import concordance_scorer
    >>> from sksurv.util import Surv
    >>> class YearsLeft(SurvivalMixin, BaseEstimator):
    ...     predicts_time = True
    ...
    ...     def predict(self, X):
    ...         return [90 - age for [age] in X]
    >>> y = Surv.from_arrays([True, True, True], [30, 20, 5])
    >>> concordance_scorer(YearsLeft(), [[50], [60], [80]], y)
    1.0
    """

    predicts_time: bool = False
    risk_quantiles_: Any = None
    risk_std_: Any = None
    follow_up_quantiles_: Any = None
    unique_times_: Any = None
    baseline_hazard_: Any = None
    strata_: Any = None
    censoring_curve_: Any = None


class BranchesMixin(ABC):
    """Mixin for a step that hands some of its columns to other fitted estimators.

    Covariates and components are then looked for inside those too.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sklearn_omics.preprocessing import WithCovariates
    >>> X = [[61, 0.2, 1.0], [74, 1.3, 0.1], [55, 0.7, 0.9]]
    >>> WithCovariates(PCA(1), covariates=[0]).fit(X).get_branches()
    [(PCA(n_components=1), array([1, 2]))]
    """

    @abstractmethod
    def get_branches(self) -> list[tuple[Any, NDArray[np.intp]]]:
        """List the fitted estimators inside this step.

        Returns
        -------
        list of (estimator, ndarray of int)
            Each estimator, with the positions of the input columns that it gets.
        """
