"""A univariate selector that accepts missing values and keeps names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    MAX_PREFIXES,
    as_list,
    block_columns,
    prefix_blocks,
    select_columns,
)
from sklearn_omics._core.covariates import covariate_columns
from sklearn_omics._core.hooks import CovariatesMixin
from sklearn_omics._core.linalg import as_slice, chunks, column_moments
from sklearn_omics._core.messages import (
    check_count,
    check_number,
    check_option,
    preview,
)
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics._core.table import Table
from sklearn_omics.feature_selection._cyber_t import cyber_t_score
from sklearn_omics.feature_selection._foreign import foreign_scores
from sklearn_omics.feature_selection._sam import sam_score
from sklearn_omics.feature_selection._scores import cox_score, variance_score
from sklearn_omics.feature_selection._selector import Selector

_DEFAULT_K = 10
_FIRST_ROWS = 4
_NARROW_WIDTH = 20
_MAX_CLINICAL_WIDTH = 200
# These deal with gaps and with a patient's several samples themselves.
_OUR_SCORES = (cox_score, cyber_t_score, sam_score, variance_score)


class SelectFeatures(CovariatesMixin, Selector):
    """Keep the features with the smallest p-values, or else the highest scores.

    Unlike scikit-learn's selectors, it accepts NaN, keeps a DataFrame's names and can
    work within blocks. Covariates and categorical columns pass through unscored.
    Constant features are dropped.

    Parameters
    ----------
    score_func : callable
        ``score_func(X, y)`` returns scores, or scores and p-values, such as
        :func:`cox_score` or scikit-learn's ``f_classif``. Any function but ours
        gets an array, with the training means in place of missing values and a
        patient's samples of the same outcome averaged. Where a class is small, the
        p-values of ``f_classif``, ``f_regression`` and ``chi2`` are too small for rare
        mutations and other skewed features, and are raised to hold their level.
    k : int, default=None
        Keep at most this many. With neither `k` nor `alpha`, ten.
    alpha : float, default=None
        Keep only features with a p-value under this.
    block : str or list of str, default=None
        Select within this block, or within each of these, and pass the others
        through. By default all features compete.
    adjust : {None, "fdr"}, default=None
        With ``"fdr"``, `alpha` is a false discovery rate (Benjamini-Hochberg).
    covariates : str or list, default=None
        Blocks or columns to pass through, beside a block named ``clin``, ``clinical``,
        ``covar`` or ``covariates``. Name here whatever a later step treats as one:
        it refuses a block that was thinned. ``[]`` says that there are none.

    Attributes
    ----------
    scores_ : ndarray of shape (n_features,)
        NaN for the columns that were not scored.
    pvalues_ : ndarray of shape (n_features,)
        Unadjusted p-values, or NaN.
    support_ : ndarray of bool, of shape (n_features,)
        The columns kept.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.feature_selection import SelectFeatures, cox_score
    >>> cohort = make_multiomics(random_state=0)
    >>> selector = SelectFeatures(cox_score, k=5, block=["expr", "cna"])
    >>> selector.fit_transform(cohort.X, cohort.y).shape
    (100, 10)
    """

    def __init__(
        self,
        score_func: Callable,
        *,
        k: int | None = None,
        alpha: float | None = None,
        block: Any = None,
        adjust: str | None = None,
        covariates: Any = None,
    ) -> None:
        self.score_func = score_func
        self.k = k
        self.alpha = alpha
        self.block = block
        self.adjust = adjust
        self.covariates = covariates

    def get_covariate_columns(self) -> NDArray[np.intp]:
        """Say which columns were passed through as covariates.

        Returns
        -------
        ndarray of int
            Their positions in the input.
        """
        self._check_fitted()
        return self._covariate_columns_

    def _select(self, table: Table, y: Any) -> NDArray[np.bool_]:
        self._check_parameters()
        self._covariate_columns_ = self._find_covariates(table)
        is_candidate = table.is_numeric
        is_candidate[self._covariate_columns_] = False
        self.scores_ = np.full(table.shape[1], np.nan)
        self.pvalues_ = np.full(table.shape[1], np.nan)
        support = np.ones(table.shape[1], dtype=bool)
        for block in as_list(self.block):
            positions = block_columns(block, table)
            positions = positions[is_candidate[positions]]
            if not len(positions):
                raise ValueError(
                    "There is no feature to select among: every column is categorical "
                    "or a covariate. To select covariates, name their block in block=."
                )
            support[positions] = False
            ranking = self._score(table.take(positions).rechecked(), positions, y)
            chosen = positions[self._choose(positions, ranking)]
            if not len(chosen) and block is not None:
                raise ValueError(
                    f"No feature of block '{block}' was selected, which empties it. "
                    "Raise alpha, or select with k instead."
                )
            support[chosen] = True
        return support

    def _keep(self, table: Table) -> Any:
        """Mark the blocks that are thinned, lest a later step take one as whole."""
        blocks = prefix_blocks(table.columns)
        is_meant = self.block is not None or not as_list(self.covariates)
        if is_meant or len(blocks) > MAX_PREFIXES:
            return super()._keep(table)
        thinned = [name for name in blocks if not self.support_[blocks[name]].all()]
        marks = (*(table.thinned or ()), *thinned)
        return super()._keep(replace(table, thinned=marks or None))

    def _find_covariates(self, table: Table) -> NDArray[np.intp]:
        if self.block is None:
            covariates = covariate_columns(table, self.covariates)
            if self.covariates is None:
                _ask_about_clinical_blocks(table, covariates)
            return covariates
        # Whoever names a clinical block in block= means to select within it.
        by_name = covariate_columns(table, ask=None)
        passed = np.setdiff1d(by_name, block_columns(self.block, table))
        return np.union1d(passed, select_columns(self.covariates, table, "covariates"))

    def _score(self, table: Table, positions: NDArray, y: Any) -> NDArray:
        """Record the scores and the p-values; return the p-values to rank by."""
        function = self.score_func
        bare_function = function.func if isinstance(function, partial) else function
        varies = _varies(table)
        ranking = np.full(len(positions), np.nan)
        if not varies.any():
            return ranking
        if bare_function in _OUR_SCORES:
            # They pass over constant features, which saves a copy without those.
            result = function(table, y)
        else:
            result = foreign_scores(function, table, varies, y)
        if isinstance(result, tuple):
            self.scores_[positions], self.pvalues_[positions] = result[:2]
            ranking = result[-1]
        elif self.alpha is None:
            self.scores_[positions] = result
        else:
            raise ValueError("alpha needs p-values, and score_func gives none. Use k.")
        self.scores_[positions[~varies]] = np.nan
        self.pvalues_[positions[~varies]] = np.nan
        return ranking

    def _choose(self, positions: NDArray, ranking: NDArray) -> NDArray:
        scores = self.scores_[positions]
        p_values = self.pvalues_[positions]
        is_eligible = ~np.isnan(scores)
        count = self.k or _DEFAULT_K
        if self.alpha is not None:
            adjusted = adjust_p_values(p_values) if self.adjust else p_values
            is_eligible &= adjusted < self.alpha
            count = self.k or len(scores)
        eligible = np.flatnonzero(is_eligible)
        if len(eligible) > count:  # Sorting them all would take as long as scoring.
            cutoff = np.partition(ranking[eligible], count - 1)[count - 1]
            eligible = eligible[~(ranking[eligible] > cutoff)]
        # Scores order the features whose p-values are tied, or absent.
        return eligible[np.lexsort((-scores[eligible], ranking[eligible]))[:count]]

    def _check_parameters(self) -> None:
        if not callable(self.score_func):
            raise TypeError(
                f"score_func must be a function, such as cox_score; got "
                f"{self.score_func!r}."
            )
        if self.k is not None:
            check_count(self.k, "k")
        if self.alpha is not None:
            check_number(self.alpha, "alpha", 0, 1)
        check_option(self.adjust, "adjust", (None, "fdr"))


def _ask_about_clinical_blocks(table: Table, covariates: NDArray) -> None:
    """Refuse to thin out a block that looks clinical, since later steps cannot tell."""
    blocks = prefix_blocks(table.columns)
    if not 1 < len(blocks) <= MAX_PREFIXES:
        return
    is_numeric = table.is_numeric
    for name, positions in blocks.items():
        numbers = positions[is_numeric[positions]]
        if not len(numbers) or numbers[0] in covariates:
            continue
        has_text = len(numbers) < len(positions)
        is_narrow = len(positions) <= min(_NARROW_WIDTH, table.shape[1] / 20)
        if has_text or is_narrow or _mixes_flags_and_measurements(table.take(numbers)):
            raise ValueError(
                f"Block '{name}' may hold covariates, such as "
                f"{preview(table.names[numbers[:2]])}, which selection would drop. "
                f"Pass covariates='{name}' to keep it whole, or covariates=[] to "
                "select among its features too."
            )


def _mixes_flags_and_measurements(block: Table) -> bool:
    """Notice columns of 0 and 1 beside fractions, which no one assay gives."""
    if block.shape[1] > _MAX_CLINICAL_WIDTH:
        return False
    values = np.nan_to_num(block.values)
    is_flag = np.isin(values, (0, 1)).all(axis=0) & values.any(axis=0)
    return bool(is_flag.any() and (values != values.round()).any())


def _varies(table: Table) -> NDArray[np.bool_]:
    """Mark the columns that are not constant."""
    # A few rows settle it for most features, but not for mutations.
    varies = column_moments(table.values[:_FIRST_ROWS]).std > 0
    doubtful = np.flatnonzero(~varies)
    for run in chunks(len(doubtful), table.shape[0]):
        values = table.values[:, as_slice(doubtful[run])]
        varies[doubtful[run]] = column_moments(values, complete=table.complete).std > 0
    return varies
