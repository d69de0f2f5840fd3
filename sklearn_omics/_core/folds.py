"""Splitting patients into folds, and fitting a model on one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.model_selection import BaseCrossValidator, check_cv

from sklearn_omics._core.ids import check_same_order
from sklearn_omics._core.messages import check_count, preview
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.table import consolidated

Split = tuple[NDArray, NDArray]


class EventStratifiedKFold(BaseCrossValidator):
    """K folds with nearly equal numbers of events and of censored patients.

    With ``groups``, a patient's samples stay in one fold.

    Parameters
    ----------
    n_splits : int, default=5
        Number of folds.
    n_repeats : int, default=1
        How many times to split, shuffled anew each time.
    shuffle : bool, default=True
        Without it, patients are dealt to the folds in their order.
    random_state : int, RandomState or Generator, default=0
        Seeds the shuffling. The default gives every model the same folds.

    Examples
    --------
    >>> from sklearn_omics.model_selection import EventStratifiedKFold
    >>> from sksurv.datasets import load_whas500
    >>> X, y = load_whas500()
    >>> [int(y["fstat"][test].sum()) for _, test in EventStratifiedKFold().split(X, y)]
    [43, 43, 43, 43, 43]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        n_splits: int = 5,
        *,
        n_repeats: int = 1,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.shuffle = shuffle
        self.random_state = random_state

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Generate the folds.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Only its length is used.
        y : structured array or DataFrame of shape (n_samples,)
            Status and follow-up time.
        groups : array-like of shape (n_samples,), default=None
            The patient of each sample.

        Yields
        ------
        train : ndarray
            Positions of the training samples.
        test : ndarray
            Positions of the held-out samples.
        """
        check_count(self.n_splits, "n_splits", 2)
        check_count(self.n_repeats, "n_repeats")
        event = as_outcome(y, X).event
        patient = as_group_codes(groups, len(event))
        censored = np.bincount(patient, event) == 0
        if len(censored) < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the {len(censored)} patients."
            )
        if self.n_repeats > 1 and not self.shuffle:
            raise ValueError("Repeats without shuffle=True would all be the same.")
        rng, fold = make_rng(self.random_state), np.empty(len(censored), dtype=int)
        for _ in range(self.n_repeats):
            order = rng.permutation(len(fold)) if self.shuffle else np.arange(len(fold))
            order = order[censored[order].argsort(kind="stable")]
            fold[order] = np.arange(len(fold)) % self.n_splits
            for number in range(self.n_splits):
                held_out = fold[patient] == number
                yield np.flatnonzero(~held_out), np.flatnonzero(held_out)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the folds over all repeats.

        Parameters
        ----------
        X : ignored
            Accepted for compatibility.
        y : ignored
            Accepted for compatibility.
        groups : ignored
            Accepted for compatibility.

        Returns
        -------
        int
            The count.
        """
        return self.n_splits * self.n_repeats


def as_group_codes(groups: Any, n_samples: int) -> NDArray[np.intp]:
    """Return the patients as codes from zero; without groups, each sample is one."""
    if groups is None:
        return np.arange(n_samples)
    codes = pd.factorize(np.asarray(groups).ravel())[0]
    if len(codes) != n_samples or (codes < 0).any():
        raise ValueError(
            f"groups needs a label for each of the {n_samples} samples; it has "
            f"{np.count_nonzero(codes >= 0)}."
        )
    return codes


def check_study(X: Any, y: Any, groups: Any) -> tuple[Any, NDArray, Any]:
    """Check samples, outcomes and groups once, and make them quick to slice."""
    X = consolidated(X)
    y = as_outcome(y, X).to_structured()
    if groups is not None:
        check_same_order(X, groups, "groups")
        as_group_codes(groups, len(y))
        groups = np.asarray(groups).ravel()
    return X, y, groups


def make_splits(
    cv: Any, X: Any, y: Any, groups: Any, *, cover: bool = False
) -> list[Split]:
    """List the folds, and refuse any that has a patient on both sides.

    With `cover`, every sample must be held out at some point.
    """
    if isinstance(cv, Integral | None):
        cv = EventStratifiedKFold(5 if cv is None else int(cv))
    splits = [
        (np.asarray(a), np.asarray(b)) for a, b in check_cv(cv).split(X, y, groups)
    ]
    patient = as_group_codes(groups, len(y))
    for train, test in splits:
        trained = np.zeros(len(y), dtype=bool)
        trained[patient[train]] = True
        if len(leaked := test[trained[patient[test]]]):
            labels = leaked if groups is None else np.asarray(groups)[leaked]
            raise ValueError(
                f"cv puts {preview(pd.unique(labels))} both in training and held out. "
                "Use a splitter that respects groups, such as EventStratifiedKFold or "
                "LeaveOneGroupOut."
            )
    if cover and len(never := np.setdiff1d(np.arange(len(y)), _held_out(splits))):
        raise ValueError(
            f"cv never holds out row(s) {preview(never)}, so they get no prediction. "
            "Use folds that cover every sample."
        )
    return splits


def mean_over_folds(splits: list[Split], predictions: Sequence[NDArray]) -> NDArray:
    """Give each sample the mean of its held-out predictions."""
    rows = _held_out(splits)
    return np.bincount(rows, np.concatenate(predictions)) / np.bincount(rows)


def _held_out(splits: list[Split]) -> NDArray:
    return np.concatenate([test for _, test in splits])


def take_rows(X: Any, rows: NDArray) -> Any:
    """Return some rows of a DataFrame or an array."""
    return X.take(rows) if isinstance(X, pd.DataFrame | pd.Series) else X[rows]


def fit_clone(estimator: Any, X: Any, y: Any, groups: Any, train: NDArray) -> Any:
    """Fit a fresh copy on training rows; a nested search keeps their groups whole."""
    model = clone(estimator)
    for search in _searches(model) if groups is not None else ():
        if _searches(search.estimator):
            raise ValueError(
                "A search inside another search cannot be told the groups. Tune all "
                "parameters in one search."
            )
        search.cv = make_splits(search.cv, X, y, groups[train])
    return model.fit(X, y)


def _searches(model: Any) -> list[Any]:
    parts = [model, *model.get_params(deep=True).values()]
    return [part for part in parts if hasattr(part, "refit") and hasattr(part, "cv")]
