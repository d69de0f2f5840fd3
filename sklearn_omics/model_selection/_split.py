"""Holding out every pair of patients."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator

from sklearn_omics._core.folds import Split
from sklearn_omics._core.saving import PlainState

_MAX_SAMPLES = 500


class LeavePairOut(PlainState, BaseCrossValidator):
    """Hold out every pair of samples: n (n - 1) / 2 fits, for up to 500 samples.

    Both members of a pair are scored by one model, so their order is unbiased even in
    very small cohorts. :func:`cross_val_risk` turns the results into a tournament.

    Examples
    --------
    >>> from sklearn_omics.model_selection import LeavePairOut
    >>> [test.tolist() for _, test in LeavePairOut().split([[0], [1], [2]])]
    [[0, 1], [0, 2], [1, 2]]
    """

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Generate the folds.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Only its length is used.
        y : ignored
            Accepted for compatibility.
        groups : ignored
            Accepted for compatibility.

        Yields
        ------
        train : ndarray
            Positions of the training samples.
        test : ndarray of shape (2,)
            Positions of the pair.
        """
        if not 3 <= len(X) <= _MAX_SAMPLES:
            raise ValueError(
                f"LeavePairOut takes 3 to {_MAX_SAMPLES} samples; {len(X)} would need "
                f"{self.get_n_splits(X):,} fits. Use EventStratifiedKFold."
            )
        rows = np.arange(len(X))
        for pair in combinations(range(len(X)), 2):
            yield np.delete(rows, pair), np.array(pair)

    def get_n_splits(self, X: Any, y: Any = None, groups: Any = None) -> int:
        """Count the pairs.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Only its length is used.
        y : ignored
            Accepted for compatibility.
        groups : ignored
            Accepted for compatibility.

        Returns
        -------
        int
            The count.
        """
        return comb(len(X), 2)
