"""A univariate selector that accepts missing values and keeps names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.blocks import as_list, block_columns
from sklearn_omics._core.linalg import column_moments
from sklearn_omics._core.messages import check_count, check_number, check_option
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics._core.table import Table
from sklearn_omics._core.transformer import Selector, best_features

_DEFAULT_K = 10


class SelectFeatures(Selector):
    """Keep the features with the best univariate scores.

    Unlike scikit-learn's selectors, it accepts NaN, keeps a DataFrame's names and can
    work within blocks. Categorical columns pass through; constant ones never do.

    Parameters
    ----------
    score_func : callable
        ``score_func(X, y)`` returns scores, or scores and p-values, such as
        :func:`cox_score` or scikit-learn's ``f_classif``. Functions from other
        libraries get the training means in place of missing values.
    k : int, default=None
        Keep at most this many. With neither `k` nor `alpha`, ten.
    alpha : float, default=None
        Keep only features with a p-value under this.
    block : str or list of str, default=None
        Select within this block, or within each of these, and pass the others
        through. By default all columns compete.
    adjust : {None, "fdr"}, default=None
        With ``"fdr"``, `alpha` is a false discovery rate (Benjamini-Hochberg).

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
    ) -> None:
        self.score_func = score_func
        self.k = k
        self.alpha = alpha
        self.block = block
        self.adjust = adjust

    def _select(self, table: Table, y: Any) -> NDArray[np.bool_]:
        self._check_parameters()
        self.scores_, self.pvalues_ = np.full((2, table.shape[1]), np.nan)
        support = np.ones(table.shape[1], dtype=bool)
        for block in as_list(self.block):
            positions = block_columns(block, table)
            positions = positions[table.is_numeric[positions]]
            support[positions] = False
            self._score(table.take(positions), positions, y)
            chosen = positions[self._choose(positions)]
            if not len(chosen) and block is not None:
                raise ValueError(
                    f"No feature of block '{block}' was selected, which empties it. "
                    "Raise alpha, or select with k instead."
                )
            support[chosen] = True
        return support

    def _score(self, table: Table, positions: NDArray, y: Any) -> None:
        moments = column_moments(table.values, complete=table.complete)
        if not (varying := (moments.std > 0).nonzero()[0]).size:
            return
        table, positions = table.take(varying), positions[varying]
        function = getattr(self.score_func, "func", self.score_func)
        if getattr(function, "__module__", "").startswith("sklearn_omics."):
            result = self.score_func(table, y)
        else:
            filled = np.where(
                np.isnan(table.values), moments.mean[varying], table.values
            )
            result = self.score_func(filled, y)
        if isinstance(result, tuple):
            self.scores_[positions], self.pvalues_[positions] = result
        elif self.alpha is None:
            self.scores_[positions] = result
        else:
            raise ValueError("alpha needs p-values, and score_func gives none. Use k.")

    def _choose(self, positions: NDArray) -> NDArray:
        scores, p_values = self.scores_[positions], self.pvalues_[positions]
        if self.alpha is None:
            return best_features(scores, self.k or _DEFAULT_K)
        if self.adjust:
            p_values = adjust_p_values(p_values)
        scores = np.where(p_values < self.alpha, scores, np.nan)
        return best_features(scores, self.k or len(scores))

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
