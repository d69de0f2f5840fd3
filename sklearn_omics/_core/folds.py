"""Dealing patients into folds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.model_selection import BaseCrossValidator

from sklearn_omics._core.blocks import as_list, select_columns
from sklearn_omics._core.classes import as_classes, outcome_kind
from sklearn_omics._core.ids import sample_labels
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.names import column_names
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.patients import first_rows, label_codes, patient_codes
from sklearn_omics._core.saving import PlainState, saved_under
from sklearn_omics._core.table import Table, as_pandas

Split = tuple[NDArray, NDArray]


@saved_under("sklearn_omics.model_selection")
class EventStratifiedKFold(PlainState, BaseCrossValidator):
    """K folds with nearly equal numbers of events and of censored patients.

    Given class labels, it balances the classes. A patient's samples stay in one fold:
    those that share an id, the patient's part of a TCGA barcode, or a label in
    ``groups``.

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
    strata : str, list of str, Series or array-like, default=None
        Columns of `X`, or a label for each sample, such as its cohort. Every fold then
        gets its share of each stratum.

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
        strata: Any = None,
    ) -> None:
        self.n_splits = n_splits
        self.n_repeats = n_repeats
        self.shuffle = shuffle
        self.random_state = random_state
        self.strata = strata

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Generate the folds.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The samples. Only their ids and strata are used.
        y : structured array, DataFrame or array-like of shape (n_samples,)
            Status and follow-up time, or class labels.
        groups : array-like of shape (n_samples,), default=None
            The patient of each sample, where the ids do not say.

        Yields
        ------
        train : ndarray
            Positions of the training samples.
        test : ndarray
            Positions of the held-out samples.
        """
        check_count(self.n_splits, "n_splits", 2)
        check_count(self.n_repeats, "n_repeats")
        if self.n_repeats > 1 and not self.shuffle:
            raise ValueError("Repeats without shuffle=True would all be the same.")
        if outcome_kind(y, X) == "survival":
            category = (~as_outcome(y, X).event).astype(np.intp)
        else:
            category = as_classes(y, X).codes
        labelled = y if sample_labels(X) is None else X
        patient = patient_codes(labelled, groups)
        # A patient with several outcomes counts as the first: an event, if any.
        piles = pd.Series(category).groupby(patient).min().to_numpy(int)
        if self.strata is not None:
            stratum = stratum_codes(self.strata, X, labelled)[first_rows(patient)]
            piles = stratum * (piles.max() + 1) + piles
        n_patients = len(piles)
        if n_patients < self.n_splits:
            raise ValueError(
                f"n_splits={self.n_splits} is more than the {n_patients} patients."
            )
        rng = make_rng(self.random_state)
        fold = np.empty(n_patients, dtype=int)
        for _ in range(self.n_repeats):
            order = np.arange(n_patients)
            if self.shuffle:
                order = rng.permutation(n_patients)
            # The piles are stacked, and dealt round like cards.
            order = order[piles[order].argsort(kind="stable")]
            fold[order] = np.arange(n_patients) % self.n_splits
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


def stratum_codes(strata: Any, X: Any, labelled: Any = None) -> NDArray[np.intp]:
    """Return each sample's stratum, from columns of `X` or from a label a sample.

    Labels are matched to the ids of `labelled`, where `X` has none of its own.
    """
    is_one_a_sample = np.ndim(strata) == 1 and len(strata) == np.shape(X)[0]
    if is_one_a_sample or isinstance(strata, pd.Series | pd.DataFrame | dict):
        return label_codes(strata, X if labelled is None else labelled, "strata")
    frame = pd.DataFrame(as_pandas(X))
    header = Table.header(column_names(frame.columns))
    columns = select_columns(as_list(strata), header, "strata")
    labels = frame.iloc[:, columns].reset_index(drop=True)
    combined = labels.groupby(list(labels.columns), observed=True).ngroup()
    return label_codes(combined.where(combined >= 0).to_numpy(), X, "strata")
