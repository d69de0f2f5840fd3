"""Matching another cohort to the training one, as a Pipeline's first step."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import TransformerMixin

from sklearn_omics._core.categories import match_kinds
from sklearn_omics._core.cohort import (
    align_cohort,
    count_blocks,
    measured_columns,
    platform_moments,
    rescaling,
)
from sklearn_omics._core.covariate_checks import check_units
from sklearn_omics._core.covariates import (
    ask_about_doubtful_blocks,
    covariate_columns,
    declared_covariates,
)
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.linalg import Moments, column_moments
from sklearn_omics._core.linear import not_linear
from sklearn_omics._core.messages import check_number, check_option
from sklearn_omics._core.models import flat_steps
from sklearn_omics._core.table import Table
from sklearn_omics.base import CovariatesMixin, LinearForm, LinearTransformerMixin


class CohortAligner(
    CovariatesMixin, LinearTransformerMixin, TransformerMixin, OmicsEstimator
):
    """Give another cohort the training columns, and check its scale.

    As the first step of a Pipeline, it lets the whole model accept a table with
    reordered, extra or absent features. The absent ones become NaN.

    Parameters
    ----------
    standardize : {"training", "cohort"}, default="training"
        ``"cohort"`` gives each feature of a new table its training mean and SD, so a
        sample's result then depends on its batch. It needs 20 samples.
    covariates : str or list, default=None
        Blocks, or columns by name or position, that mean the same in every cohort and
        are never rescaled. A block named ``clin``, ``clinical``, ``covar`` or
        ``covariates`` always is one. With ``"cohort"``, repeat here what later steps
        declare, or they will refuse.
    min_coverage : float, default=0.25
        Refuse a table with a smaller share of the training features.
    check_scale : bool, default=True
        Refuse a sample that is grossly off, or 20 and more whose median feature has
        moved by over one training SD or changed its spread over twofold. Also
        refuse a covariate in another unit. The depth of read counts is not checked, so
        follow with :class:`LogCPM`.

    Attributes
    ----------
    moments_ : named tuple of ndarray
        The ``mean`` and ``std`` of each feature in training.
    reference_ : named tuple of ndarray, or None
        Those of another platform, set by :func:`adapt_to_cohort`.
    covariate_columns_ : ndarray of int
        The positions of the covariates.
    count_blocks_ : list of str
        The blocks that held raw read counts in training.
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

    _keeps_shape = True

    def __init__(
        self,
        standardize: str = "training",
        *,
        covariates: Any = None,
        min_coverage: float = 0.25,
        check_scale: bool = True,
    ) -> None:
        self.standardize = standardize
        self.covariates = covariates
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
        return self._output(self._fit(X, y))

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
        table = self._match(X)
        if self._depends_on_batch:  # set_params may have chosen it since the fit
            _ask_unless_declared(self, table, self.covariate_columns_)
        if self.check_scale:
            self._check_units(table)
        aligned = align_cohort(
            table,
            self.moments_,
            standardize=self.standardize,
            check_scale=self.check_scale,
            covariates=self.covariate_columns_,
            reference=self.reference_,
            counts=self.count_blocks_,
        )
        return self._output(aligned)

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

    def get_covariate_columns(self) -> NDArray[np.intp]:
        """Say which columns are never rescaled.

        Returns
        -------
        ndarray of int
            The positions of the covariates.
        """
        self._check_fitted()
        return self.covariate_columns_.copy()

    def fold_linear_form(self, form: LinearForm) -> LinearForm:
        """Express a score of the aligned features in terms of the given ones.

        Parameters
        ----------
        form : LinearForm
            A form on the output columns.

        Returns
        -------
        LinearForm
            The form on the input columns, in the units of the adapted platform if any.
        """
        self._check_fitted()
        if self._depends_on_batch:
            raise not_linear(self, "Freeze a reference cohort with adapt_to_cohort.")
        if self.reference_ is None:
            return form
        measured = self._is_numeric_.copy()
        measured[self.covariate_columns_] = False
        slope, shift = rescaling(self.reference_, self.moments_, measured)
        if form.weights[np.isnan(slope)].any():
            raise not_linear(
                self,
                "The model estimates the features that this platform lacks: refit on "
                "the shared ones.",
            )
        return form.rescaled(np.nan_to_num(slope), shift)

    @property
    def _depends_on_batch(self) -> bool:
        return self.standardize == "cohort" and self.reference_ is None

    @atomic_fit
    def _fit(self, X: Any, y: Any) -> Table:
        check_option(self.standardize, "standardize", ("training", "cohort"))
        check_number(self.min_coverage, "min_coverage", 0, 1)
        table = self._read_training(X, y, min_samples=1)
        # A doubtful block can count as measured for as long as nothing is rescaled.
        ask = "covariates" if self.standardize == "cohort" else None
        self.covariate_columns_ = covariate_columns(table, self.covariates, ask=ask)
        self.count_blocks_ = count_blocks(table)
        self.moments_ = column_moments(table.values, complete=table.complete)
        self.reference_: Moments | None = None
        self._is_numeric_ = table.is_numeric
        return table

    def _match(self, X: Any) -> Table:
        # Categories are passed on as they are: their meaning is for later steps to say.
        return match_kinds(self._read_by_name(X, self.min_coverage), self._is_numeric_)

    def _check_units(self, table: Table) -> None:
        """Check the covariates, for the sake of later steps that cannot."""
        mean, std, _ = self.moments_
        for column in self.covariate_columns_:
            if self._is_numeric_[column] and std[column] > 0:
                values = table.values[:, column]
                values = values[~np.isnan(values)]
                check_units(table.names[column], values, mean[column], std[column])

    def _output(self, table: Table) -> pd.DataFrame | NDArray:
        spared = None
        if self._depends_on_batch:
            spared = tuple(table.names[self.covariate_columns_])
        return replace(table.copy(), spared=spared).to_output()


def _ask_unless_declared(aligner: CohortAligner, table: Table, known: NDArray) -> None:
    """Before rescaling, ask about a block that may or may not hold covariates."""
    if aligner.covariates is None:
        ask_about_doubtful_blocks(table, known, "CohortAligner(covariates={})")


def adapt_to_cohort(model: Any, reference: Any) -> Any:
    """Freeze another platform's means and SDs into a copy of a fitted Pipeline.

    The copy scores that platform's patients one at a time, each the same alone as in
    any batch. No outcome is used. A clinical block, and the covariates that any step
    declares, are left as they are.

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
    aligner = flat_steps(adapted)[0]
    if not isinstance(aligner, CohortAligner):
        raise ValueError(
            f"The model starts with {type(aligner).__name__}. Fit a Pipeline whose "
            "first step is CohortAligner()."
        )
    table = aligner._match(reference)
    covariates = declared_covariates(
        adapted, table.names, require_traced=aligner.covariates is None
    )
    _ask_unless_declared(aligner, table, covariates)
    aligner.covariate_columns_ = covariates
    aligner.reference_ = platform_moments(
        table,
        aligner.moments_,
        measured_columns(table, covariates),
        aligner.count_blocks_,
    )
    return adapted
