"""Giving every fold the same class counts to train on.

Leaving out one patient leaves that patient's class one short, and a classifier's offset
follows the class counts. Centring removes most of that, but not in a model whose new
scores lie elsewhere than its training scores, such as one that separates the classes.
With equal counts no offset can tell the held-out class.
"""

from __future__ import annotations

import numpy as np

from sklearn_omics._core.folds import Split
from sklearn_omics._core.patients import first_rows
from sklearn_omics._core.study import Study


def needs_rebalancing(study: Study, splits: list[Split]) -> bool:
    """Say whether the folds each hold out one patient, who has one class."""
    if study.kind != "classes" or study.differs_within_patient().any():
        return False
    return holds_out_single_patients(study, splits)


def holds_out_single_patients(study: Study, splits: list[Split]) -> bool:
    """Say whether the folds are those of leave-one-out."""
    return all(len(set(study.group[test])) == 1 for _, test in splits)


def rebalanced(study: Study, splits: list[Split]) -> list[Split]:
    """Have one patient of each other class sit out too, in turn."""
    if not needs_rebalancing(study, splits):
        return splits
    rows = first_rows(study.group)
    # Turns go by id, so that the order of the rows changes nothing.
    patients = np.arange(len(rows))
    if study.ids is not None:
        patients = np.argsort(study.ids[rows].map(str))
    turn = patients.argsort()
    labels = study.y[rows]
    members = {name: patients[labels[patients] == name] for name in np.unique(labels)}
    result = []
    for train, test in splits:
        held_out = study.group[test[0]]
        resting = [
            in_class[turn[held_out] % len(in_class)]
            for name, in_class in members.items()
            if name != labels[held_out]
        ]
        result.append((train[~np.isin(study.group[train], resting)], test))
    return result
