"""Putting the risks of different folds on one scale.

A fold's offset and scale depend on the outcomes that it was fitted on, and so on the
outcome that it leaves out. Pooled raw risks are therefore biased against the held-out
patient. A percentile among the fold's training risks is biased in that patient's
favour: an overfitted model orders its training risks by outcome, so the percentile
tells which outcome is absent.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from sklearn_omics._core.folds import Split
from sklearn_omics._core.study import Study, mean_over_folds

_ROUNDING = 1e-10
# A model is a grouping if this share of held-out risks repeat a training risk exactly.
_MIN_SHARE_ON_LEVELS = 0.8


class FoldRisks(NamedTuple):
    """One fit's risks for its training and its held-out samples, in columns."""

    training: NDArray
    held_out: NDArray


def pool_risks(study: Study, splits: list[Split], folds: list[FoldRisks]) -> NDArray:
    """Return each sample's held-out risks, from 0 to 1."""
    if _is_grouping(folds):
        return mean_over_folds(splits, _rank_levels(splits, folds))
    scaled = []
    for (train, test), fold in zip(splits, folds, strict=True):
        if study.stratum is not None:
            fold = _centre_strata(fold, study.stratum[train], study.stratum[test])
        scaled.append(_standardize(fold))
    return mean_over_folds(splits, scaled)


def pool_tournament(
    study: Study, splits: list[Split], folds: list[FoldRisks]
) -> NDArray:
    """Return the share of its pairs in which each sample got the higher risk."""
    wins = []
    for (_, test), fold in zip(splits, folds, strict=True):
        gaps = fold.held_out[:, None] - fold.held_out
        gaps[np.abs(gaps) <= _slack(fold.training)] = 0
        rivals = study.group[test, None] != study.group[test]
        won = (1 + np.sign(gaps)) / 2 * rivals[:, :, None]
        wins.append(won.sum(axis=1) / rivals.sum(axis=1, keepdims=True))
    return mean_over_folds(splits, wins)


def _standardize(fold: FoldRisks) -> NDArray:
    """Return Phi((risk - mean) / SD), with the mean and SD of the training risks."""
    spread = fold.training.std(axis=0)
    varies = spread > _slack(fold.training)
    centred = fold.held_out - fold.training.mean(axis=0)
    return ndtr(centred / np.where(varies, spread, np.inf))


def _centre_strata(fold: FoldRisks, trained: NDArray, held_out: NDArray) -> FoldRisks:
    """Take out each stratum's training mean; a new stratum gets the overall one."""
    means = np.tile(fold.training.mean(axis=0), (max(*trained, *held_out) + 1, 1))
    for code in np.unique(trained):
        means[code] = fold.training[trained == code].mean(axis=0)
    return FoldRisks(fold.training - means[trained], fold.held_out - means[held_out])


def _is_grouping(folds: list[FoldRisks]) -> bool:
    """Say whether the model only sorts patients into a few levels, as stage does.

    Patients on one level must then stay tied. Any offset would break their ties by
    fold, and so by their own outcomes.
    """
    on_a_level = []
    for fold in folds:
        for training, held_out in zip(fold.training.T, fold.held_out.T, strict=True):
            levels = _levels(training)
            if 2 * len(levels) > len(training):
                return False
            distance = np.abs(held_out[:, None] - levels).min(axis=1)
            on_a_level.append(distance <= _slack(training))
    return bool(np.concatenate(on_a_level).mean() >= _MIN_SHARE_ON_LEVELS)


def _rank_levels(splits: list[Split], folds: list[FoldRisks]) -> list[NDArray]:
    """Place each held-out risk among the distinct levels, whatever their sizes."""
    by_column = []
    for column in range(folds[0].training.shape[1]):
        places = [_places(*(risks[:, column] for risks in fold)) for fold in folds]
        n_levels = [fold.training.max() + 0.5 for fold in places]
        origins = _places_of_largest_level(splits, places)
        if origins is None:
            origins = [count / 2 for count in n_levels]
            widths = n_levels
        else:
            widths = [2 * max(n_levels)] * len(folds)
        by_column.append(
            [
                0.5 + (fold.held_out - origin) / width
                for fold, origin, width in zip(places, origins, widths, strict=True)
            ]
        )
    return [np.column_stack(columns) for columns in zip(*by_column, strict=True)]


def _places(training: NDArray, held_out: NDArray) -> FoldRisks:
    """Count the training levels under each risk; its own level counts half."""
    levels = _levels(training)
    slack = _slack(training)

    def count(risk: NDArray) -> NDArray:
        n_below = levels.searchsorted(risk - slack, "left")
        return (n_below + levels.searchsorted(risk + slack, "right")) / 2

    return FoldRisks(count(training), count(held_out))


def _places_of_largest_level(
    splits: list[Split], places: list[FoldRisks]
) -> list[float] | None:
    """Return where each fold puts the largest level, if every fold keeps it together.

    Ranks are counted from there. Holding out the one carrier of a mutation removes a
    level, above or below the others, so a count from the bottom would tell its outcome.
    """
    levels, sizes = np.unique(places[0].training, return_counts=True)
    members = splits[0][0][places[0].training == levels[sizes.argmax()]]
    origins = []
    for (train, _), fold in zip(splits, places, strict=True):
        found = np.unique(fold.training[np.isin(train, members)])
        if len(found) != 1:
            return None
        origins.append(found[0])
    return origins


def _levels(risk: NDArray) -> NDArray:
    ordered = np.sort(risk)
    return ordered[np.append(True, np.diff(ordered) > _slack(risk))]


def _slack(risk: NDArray) -> NDArray:
    """Return by how much the risks of identical rows can differ between two calls."""
    return _ROUNDING * np.abs(risk).max(axis=0)
