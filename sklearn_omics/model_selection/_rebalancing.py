"""Giving every fold the same class counts to train on.

Leaving out one patient leaves that patient's class one short, and so does a stratified
fold that gets a class's odd patient. A classifier's offset follows the class counts.
Centring removes most of that, but not in a model whose new scores lie elsewhere than
its training scores, such as one that separates the classes. With equal counts no offset
can tell the held-out class.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.folds import Split
from sklearn_omics._core.patients import first_rows
from sklearn_omics._core.study import Study

# Among this many held-out patients or more, one patient's class moves no score.
_LARGE_FOLD = 10


def needs_rebalancing(study: Study, splits: list[Split]) -> bool:
    """Say whether the folds are small, and differ by one patient of a class."""
    if study.kind != "classes" or study.differs_within_patient().any():
        return False
    if min(len(set(study.group[test])) for _, test in splits) >= _LARGE_FOLD:
        return False
    return bool(_surplus(study, splits).max() == 1)


def holds_out_single_patients(study: Study, splits: list[Split]) -> bool:
    """Say whether the folds are those of leave-one-out."""
    return all(len(set(study.group[test])) == 1 for _, test in splits)


def rebalanced(study: Study, splits: list[Split]) -> list[Split]:
    """Have a patient sit out, in turn, of each class of which a fold has one more."""
    if not needs_rebalancing(study, splits):
        return splits
    rows = first_rows(study.group)
    # Turns go by id, so that the order of the rows changes nothing.
    patients = np.arange(len(rows))
    if study.ids is not None:
        patients = np.argsort(study.ids[rows].map(str))
    turns = patients.argsort()
    classes = _class_codes(study)
    result = []
    for (train, test), surplus in zip(splits, _surplus(study, splits), strict=True):
        trained = patients[np.isin(patients, study.group[train])]
        turn = turns[study.group[test]].min()
        resting = []
        for code in surplus.nonzero()[0]:
            members = trained[classes[trained] == code]
            resting.append(members[turn % len(members)])
        result.append((train[~np.isin(study.group[train], resting)], test))
    return result


def _class_codes(study: Study) -> NDArray:
    """Return each patient's class as a code."""
    return np.unique(study.y[first_rows(study.group)], return_inverse=True)[1]


def _surplus(study: Study, splits: list[Split]) -> NDArray:
    """Count the training patients over the fewest of any fold: folds x classes."""
    classes = _class_codes(study)
    is_trained = np.zeros((len(splits), len(classes)), dtype=bool)
    for number, (train, _) in enumerate(splits):
        is_trained[number, study.group[train]] = True
    counts = np.column_stack(
        [is_trained[:, classes == code].sum(axis=1) for code in np.unique(classes)]
    )
    return counts - counts.min(axis=0)
