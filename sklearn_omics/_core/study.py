"""The samples, outcomes and patients of an evaluation, and a model's fit on a fold."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import check_cv

from sklearn_omics._core.blocks import as_list
from sklearn_omics._core.classes import as_classes, outcome_kind
from sklearn_omics._core.evaluating import evaluating
from sklearn_omics._core.folds import EventStratifiedKFold, Split, stratum_codes
from sklearn_omics._core.ids import has_ids, sample_labels
from sklearn_omics._core.messages import preview
from sklearn_omics._core.models import check_size, takes_tables
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.patients import first_rows, has_repeats, patient_codes
from sklearn_omics._core.table import Table, as_pandas, as_table, consolidated


@dataclass(frozen=True)
class Study:
    """Samples and what is known of them, matched once.

    `y` is a structured array or an array of class labels, without ids. `patient` comes
    from the ids alone, and `group` merges it with the caller's groups, if any.
    """

    X: Any
    y: NDArray
    kind: Literal["survival", "classes"]
    patient: NDArray
    group: NDArray
    has_groups: bool = False
    stratum: NDArray | None = None
    table: Table | None = None  # `X` as our own steps read it, once it is converted

    @classmethod
    def of(cls, X: Any, y: Any, groups: Any = None, strata: Any = None) -> Study:
        """Check and match the inputs of an evaluation."""
        X = as_pandas(X)
        if not isinstance(X, pd.DataFrame | np.ndarray) or X.ndim != 2:
            X = consolidated(X)  # A table is copied only after its limits are checked.
        kind = outcome_kind(y, X)
        if kind == "survival":
            outcomes = as_outcome(y, X).to_structured()
        else:
            outcomes = as_classes(y, X).labels
        labelled = y if _lends_its_ids(y, X) else X
        return cls(
            X,
            outcomes,
            kind,
            patient_codes(labelled),
            patient_codes(labelled, groups),
            groups is not None,
            None if strata is None else stratum_codes(strata, X, labelled),
        )

    @property
    def ids(self) -> pd.Index | None:
        """The ids of the samples, if they have any."""
        return self.X.index if has_ids(self.X) else None

    def differs_within_patient(self) -> NDArray[np.bool_]:
        """Mark the samples whose outcome is not that of their patient's first."""
        return self.y != self.y[first_rows(self.group)][self.group]

    def ready_for(self, models: Collection[Any], splits: list[Split]) -> Study:
        """Check the models' limits, and convert the table once for all their folds."""
        n_training = max(len(train) for train, _ in splits)
        for model in models:
            check_size(model, (n_training, self.X.shape[1]))
        is_frame = isinstance(self.X, pd.DataFrame)
        are_ours = [is_frame and takes_tables(model) for model in models]
        X = self.X if all(are_ours) else consolidated(self.X)
        table = replace(as_table(X), in_transit=True) if any(are_ours) else None
        return replace(self, X=X, table=table)

    def as_read_by(self, model: Any) -> Study:
        """Spare a model of our own steps the conversion of each fold's DataFrame."""
        if self.table is not None and takes_tables(model):
            return replace(self, X=self.table)
        return self

    def take(self, rows: NDArray) -> Study:
        """Return the study of some samples."""
        return replace(
            self,
            X=take_rows(self.X, rows),
            y=self.y[rows],
            patient=pd.factorize(self.patient[rows])[0],
            group=pd.factorize(self.group[rows])[0],
            stratum=None if self.stratum is None else self.stratum[rows],
            table=None,
        )

    def splits(
        self, cv: Any, *, n_repeats: int = 1, cover: bool = False
    ) -> list[Split]:
        """List the folds, and refuse any that has a patient on both sides.

        With `cover`, every sample must be held out at some point.
        """
        if isinstance(cv, Integral | None):
            n_splits = 5 if cv is None else int(cv)
            self._check_class_sizes(n_splits)
            cv = EventStratifiedKFold(
                n_splits, n_repeats=n_repeats, strata=self.stratum
            )
        if isinstance(cv, EventStratifiedKFold):
            splits = list(cv.split(self.X, self.y, self.group))
        elif hasattr(cv, "split") and has_repeats(self.patient):
            splits = self._split_patients(cv)
        else:
            groups = self.group if self.has_groups else None
            splits = list(check_cv(cv).split(self.X, self.y, groups))
        splits = [(np.asarray(train), np.asarray(test)) for train, test in splits]
        for train, test in splits:
            self._check_fold(train, test)
        never = np.setdiff1d(np.arange(len(self.y)), held_out_rows(splits))
        if cover and len(never):
            raise ValueError(
                f"cv never holds out {preview(self.names(never))}, so they get no "
                "prediction. Use folds that cover every sample."
            )
        return splits

    def fit(self, estimator: Any) -> Any:
        """Fit a fresh copy of a model."""
        return self.with_whole_patients(estimator).fit(self.X, self.y)

    def with_whole_patients(self, estimator: Any) -> Any:
        """Return a fresh copy, in which no step's own folds split a patient."""
        model = clone(estimator)
        if has_repeats(self.group):
            for step in steps_with_folds(model):
                if len(steps_with_folds(step)) > 1:
                    raise ValueError(
                        f"{type(step).__name__} holds another step with folds of its "
                        "own, which would split a patient's samples. Tune all "
                        "parameters in one search, or keep one sample a patient."
                    )
                step.set_params(cv=self.splits(step.cv))
        return model

    @contextmanager
    def naming_fold(
        self, number: int, test: NDArray, model: str = ""
    ) -> Iterator[None]:
        """Run the work of a fold, numbered from zero, and name it in any error."""
        try:
            with evaluating():
                yield
        except Exception as error:
            held_out = preview(self.names(test), 3)
            where = f"model '{model}', " if model else ""
            place = f"In {where}fold {number + 1}, which holds out {held_out}"
            if type(error) is ValueError and len(error.args) == 1:
                error.args = (f"{place}: {error.args[0]}",)
            else:
                error.add_note(f"{place}.")
            raise

    def names(self, rows: NDArray) -> list:
        """Name some samples in a message."""
        if self.ids is None:
            return [f"row {row}" for row in rows]
        return self.ids[rows].tolist()

    def _split_patients(self, cv: Any) -> list[Split]:
        """Apply a splitter to one row a patient, so that any splitter serves."""
        rows = first_rows(self.patient)
        wants_groups = "groups" in _requests(cv) or self.has_groups
        groups = self.group[rows] if wants_groups else None
        return [
            (
                np.flatnonzero(np.isin(self.patient, train)),
                np.flatnonzero(np.isin(self.patient, test)),
            )
            for train, test in cv.split(take_rows(self.X, rows), self.y[rows], groups)
        ]

    def _check_class_sizes(self, n_splits: int) -> None:
        if self.kind != "classes":
            return
        sizes = pd.Series(self.group).groupby(self.y).nunique()
        if sizes.min() < n_splits:
            raise ValueError(
                f"Class '{sizes.idxmin()}' is too rare for {n_splits} folds: it has "
                f"{sizes.min()} patient(s). Use fewer folds or LeaveOneOut, or merge "
                "the class with another, or drop it."
            )

    def _check_fold(self, train: NDArray, test: NDArray) -> None:
        trained = np.zeros(len(self.y), dtype=bool)
        trained[self.group[train]] = True
        leaked = test[trained[self.group[test]]]
        if len(leaked):
            raise ValueError(
                f"cv puts the patients of {preview(self.names(leaked))} both in "
                "training and held out. Use a splitter that respects groups, such as "
                "EventStratifiedKFold or LeaveOneGroupOut."
            )
        if self.kind == "survival" and not self.y["event"][train].any():
            raise ValueError(
                "There are too few events for these folds: holding out "
                f"{preview(self.names(test), 3)} leaves none to train on. With two "
                "events or more, use LeaveOneOut or EventStratifiedKFold."
            )
        if self.kind == "classes":
            untrained = set(self.y[test].tolist()) - set(self.y[train].tolist())
            if untrained:
                raise ValueError(
                    f"Class {preview(sorted(untrained))} is too rare for these folds: "
                    f"holding out {preview(self.names(test), 3)} leaves none of it to "
                    "train on. Use stratified folds, or merge the class with another, "
                    "or drop it."
                )


def _lends_its_ids(y: Any, X: Any) -> bool:
    """Say whether `y` has ids that `X` lacks, and so is paired with it by position."""
    if has_ids(X) or not has_ids(y):
        return False
    # Labels that are row numbers of X were matched to it, and may be in another order.
    row_numbers = sample_labels(X)
    return row_numbers is None or not row_numbers.isin(sample_labels(y)).all()


def declared_strata(models: Iterable[Any], X: Any) -> Any:
    """Return the first strata that a model declares, if they are columns of `X`."""
    for model in models:
        if isinstance(model, FrozenEstimator):
            model = model.estimator
        parameters = model.get_params() if isinstance(model, BaseEstimator) else {}
        for name, strata in parameters.items():
            if strata is None or name.rpartition("__")[2] != "strata":
                continue
            # Inside a Pipeline, positions count the columns of an earlier step.
            if name == "strata" or all(isinstance(s, str) for s in as_list(strata)):
                with suppress(ValueError):
                    return stratum_codes(strata, X)
    return None


def take_rows(X: Any, rows: NDArray) -> Any:
    """Return some rows of a DataFrame or an array."""
    if isinstance(X, Table):
        return X.take_rows(rows)
    return X.take(rows) if isinstance(X, pd.DataFrame | pd.Series) else X[rows]


def held_out_rows(splits: list[Split]) -> NDArray:
    """Return the held-out rows of every fold, one after another."""
    return np.concatenate([test for _, test in splits])


def mean_over_folds(splits: list[Split], predictions: Sequence[NDArray]) -> NDArray:
    """Give each sample the mean of its held-out predictions, in rows."""
    rows = held_out_rows(splits)
    stacked = np.concatenate(predictions)
    totals = np.zeros((rows.max() + 1, *stacked.shape[1:]))
    np.add.at(totals, rows, stacked)
    return (totals.T / np.bincount(rows)).T


def _requests(cv: Any) -> set[str]:
    """Return the metadata that a scikit-learn splitter asks for."""
    if not hasattr(cv, "get_metadata_routing"):
        return set()
    return cv.get_metadata_routing().consumes("split", ["groups"])


def steps_with_folds(model: Any) -> list[Any]:
    """List the estimators within a model that cut folds of their own."""
    steps = {id(step): step for step in [model, *model.get_params(deep=True).values()]}
    for step in list(steps.values()):
        if isinstance(step, FrozenEstimator):  # never refitted, and the caller's own
            steps.pop(id(step.estimator), None)
            del steps[id(step)]
    return [
        step
        for step in steps.values()
        if hasattr(step, "fit") and not isinstance(getattr(step, "cv", "none"), str)
    ]
