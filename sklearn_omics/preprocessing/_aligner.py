"""Matching another cohort to the training one, as a Pipeline's first step."""

from __future__ import annotations

from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from sklearn_omics._core.categories import match_levels
from sklearn_omics._core.cohort import align_cohort, cohort_moments
from sklearn_omics._core.covariates import declared_covariates
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.linalg import Moments, column_moments
from sklearn_omics._core.messages import check_number, check_option
from sklearn_omics._core.models import flat_steps
from sklearn_omics._core.table import Table


class CohortAligner(TransformerMixin, OmicsEstimator):
    """Give another cohort the training columns, and check its scale.

    As the first step of a Pipeline, it lets the whole model accept a table with
    reordered, extra or absent features. The absent ones become NaN.

    Parameters
    ----------
    standardize : {"training", "cohort"}, default="training"
        ``"cohort"`` gives each feature of a new table its training mean and SD, so a
        sample's result then depends on its batch. It needs 20 samples. A clinical
        block (``clin...`` or ``covar...``) is left as it is.
    min_coverage : float, default=0.25
        Refuse a table with a smaller share of the training features.
    check_scale : bool, default=True
        Refuse a sample that is grossly off, or 20 and more whose median feature has
        moved by over one training SD or changed its spread over twofold.

    Attributes
    ----------
    moments_ : named tuple of ndarray
        The ``mean`` and ``std`` of each feature in training.
    reference_ : named tuple of ndarray, or None
        Those of another platform, set by :func:`adapt_to_cohort`.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.preprocessing import CohortAligner
    >>> aligner = CohortAligner().fit(pd.DataFrame({"A": [1.0, 2], "B": [3.0, 5]}))
    >>> aligner.transform(pd.DataFrame({"B": [4.0], "C": [0.0], "A": [1.5]}))
         A    B
    0  1.5  4.0
    """

    def __init__(
        self,
        standardize: str = "training",
        *,
        min_coverage: float = 0.25,
        check_scale: bool = True,
    ) -> None:
        self.standardize = standardize
        self.min_coverage = min_coverage
        self.check_scale = check_scale

    def fit(self, X: Any, y: Any = None) -> Self:
        """Record the columns, with their means and SDs.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples.
        y : ignored
            Accepted for Pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> pd.DataFrame | NDArray:
        """Record the columns, and pass the training samples on unchanged.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples.
        y : ignored
            Accepted for Pipelines.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features)
            The same values.
        """
        return self._fit(X, y).copy().to_output()

    def transform(self, X: Any) -> pd.DataFrame | NDArray:
        """Match the columns by name, and check the scale.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            Samples of any cohort.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_features)
            The training columns, in their order.
        """
        table = align_cohort(
            self._match(X),
            self.moments_,
            standardize=self.standardize,
            check_scale=self.check_scale,
            reference=self.reference_,
        )
        return table.copy().to_output()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Return the training columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in :meth:`fit`.

        Returns
        -------
        ndarray of str
            The names.
        """
        return self._input_names(input_features)

    @atomic_fit
    def _fit(self, X: Any, y: Any) -> Table:
        check_option(self.standardize, "standardize", ("training", "cohort"))
        check_number(self.min_coverage, "min_coverage", 0, 1)
        table = self._read_training(X, y, min_samples=1)
        self.moments_ = column_moments(table.values, complete=table.complete)
        self.levels_ = table.levels
        self.reference_: Moments | None = None
        return table

    def _match(self, X: Any) -> Table:
        table = self._read_by_name(X, self.min_coverage)
        # Unseen categories are passed on: what they mean is for later steps to say.
        return match_levels(table, self.levels_, unseen="keep")


def adapt_to_cohort(model: Any, reference: Any) -> Any:
    """Freeze another platform's means and SDs into a copy of a fitted Pipeline.

    The copy scores that platform's patients one at a time, each the same alone as in
    any batch. No outcome is used. A clinical block, and the covariates that later steps
    declare, are left as they are.

    Parameters
    ----------
    model : Pipeline or fitted search
        A fitted model whose first step is a :class:`CohortAligner`.
    reference : DataFrame of shape (n_samples, n_columns)
        At least 20 samples of the new platform, with a case mix like that of
        training.

    Returns
    -------
    Pipeline or fitted search
        The adapted copy.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.preprocessing import CohortAligner, adapt_to_cohort
    >>> X = make_multiomics(random_state=0).X
    >>> model = make_pipeline(CohortAligner(), MultipleFactorAnalysis(2)).fit(X)
    >>> other_platform = 3 * X + 8
    >>> adapted = adapt_to_cohort(model, other_platform)
    >>> np.allclose(adapted.transform(other_platform[:1]), model.transform(X[:1]))
    True
    """
    adapted = deepcopy(model)
    aligner, *later = flat_steps(adapted)
    if not isinstance(aligner, CohortAligner):
        raise ValueError(
            f"The model starts with {type(aligner).__name__}. Fit a Pipeline whose "
            "first step is CohortAligner()."
        )
    table = aligner._match(reference)
    own, training = cohort_moments(table, aligner.moments_), aligner.moments_
    # Giving covariates their training moments leaves them as they are.
    kept = np.zeros(table.shape[1], dtype=bool)
    kept[declared_covariates(adapted, table.names)] = True
    for step in later:
        if len(columns := getattr(step, "_covariate_columns", ())):
            kept |= pd.Index(table.names).isin(step._input_names()[columns])
    aligner.reference_ = Moments(*np.where(kept, training, own))
    return adapted
