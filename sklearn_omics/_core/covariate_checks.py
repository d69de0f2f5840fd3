"""Checking new covariates against training, since they are never rescaled.

Changed units, a changed coding and an empty column are refused. Another case mix, an
extreme patient, a rare level and a missing value are not. Nothing is refused in a fold
of a cross-validation, whose rows have the units and the coding of its training rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.blocks import COVARIATE_BLOCKS, split_name
from sklearn_omics._core.evaluating import in_our_fold, is_evaluating
from sklearn_omics._core.levels import level_key
from sklearn_omics._core.messages import preview, warn
from sklearn_omics._core.probing import is_probing
from sklearn_omics._core.saving import saved_as
from sklearn_omics._core.stats import median
from sklearn_omics._core.table import Table

_MAX_CODES = 10  # A column with more distinct values is a measurement.
_MIN_COHORT = 10  # Fewer values say nothing about a spread or about an absence.
_MIN_MEDIAN = 5  # Fewer values can all be extreme patients.
_IMPROBABLE = 1e-4
# The SD over the mean: under the first for age or weight, the second for tumour size.
_NARROW, _MODERATE = 0.35, 0.75
_FAR_SDS = 30
_SUSPECT_SDS = 10


@saved_as("covariate summary")
@dataclass(frozen=True)
class CovariateSummary:
    """One covariate in training."""

    column: int
    observed: float  # the share of samples with a value
    shares: dict[Any, float]  # of each level or code, if there are few
    is_text: bool
    mean: float
    std: float
    skewness: float


def summarize_covariates(table: Table, columns: Any) -> list[CovariateSummary]:
    """Describe those of some columns that vary."""
    summaries = []
    for column in np.asarray(columns, dtype=np.intp).tolist():
        values = _observed(table, column)
        codes, counts = np.unique(values, return_counts=True)
        if len(codes) < 2:
            continue
        shares = {}
        # Values that do not repeat are single patients', and no coding.
        if len(codes) <= min(_MAX_CODES, len(values) / 2):
            keys = _keys(table, column, codes)
            shares = dict(zip(keys, (counts / len(values)).tolist(), strict=True))
        observed = len(values) / table.shape[0]
        is_text = column in table.levels
        summaries.append(
            CovariateSummary(column, observed, shares, is_text, *_moments(values))
        )
    return summaries


def check_covariates(table: Table, summaries: Sequence[CovariateSummary]) -> None:
    """Refuse covariates that cannot mean what they meant in training."""
    for training in summaries:
        values = _observed(table, training.column)
        name = table.names[training.column]
        if not len(values):
            _check_empty(name, table.shape[0], training)
            continue
        counts = _count_codes(table, values, training) if training.shares else {}
        has_new_codes = not counts.keys() <= training.shares.keys()
        if not training.is_text:
            numbers = _as_numbers(table, training.column, values)
            _check_not_rescaled(name, numbers, training)
            if has_new_codes or not training.shares:
                check_units(name, numbers, training.mean, training.std)
        # The folds of one table have one coding, whichever levels each of them lacks.
        if has_new_codes and not in_our_fold():
            _check_coding(name, counts, training)


def refuse_rescaled(table: Table, columns: Any) -> None:
    """Refuse covariates that an earlier CohortAligner says it rescales."""
    if table.spared is None:
        return
    columns = np.asarray(columns, dtype=np.intp)
    names = table.names[columns[table.is_numeric[columns]]]
    rescaled = [name for name in names if not _is_spared(name, table.spared)]
    if rescaled:
        raise _rescaled_error(rescaled)


def check_units(name: str, values: NDArray, mean: float, std: float) -> None:
    """Refuse the observed values of a covariate if they are in another unit."""
    # A zero is the same in every unit, and often stands for a missing value.
    sizes = np.abs(values[values != 0])
    if is_probing() or not len(sizes):
        return
    # Ratios mean little for signed values, or for those that span magnitudes.
    ratio = median(sizes) / mean if std < _MODERATE * mean else 1.0
    is_narrow = std < _NARROW * mean
    several = len(values) >= _MIN_MEDIAN
    gross = 50 if several else 100
    shifted = several and abs(median(values) - mean) > _FAR_SDS * std
    far = shifted or (is_narrow and not 1 / gross < ratio < gross)
    # A unit multiplies the level and the spread alike. Children's ages do not.
    multiplied = (
        len(values) >= _MIN_COHORT
        and not 1 / 4 < ratio < 4
        and 1 / 2 < values.std() / std / ratio < 2
    )
    if not (far or multiplied):
        if is_narrow:
            _warn_of_stray_value(name, values, mean, std)
        return
    detail = (
        f"it is about {median(values):.4g} here, and was {mean:.4g} (SD {std:.3g}). "
        "Covariates are never rescaled, so convert it to the unit of training."
    )
    # The lowest patients of one cohort also look divided.
    if far or ratio > 1 or (is_narrow and ratio < 1 / 8):
        _refuse(f"Covariate '{name}' is in another unit than in training: {detail}")
    else:
        warn(f"Covariate '{name}' may be in another unit than in training: {detail}")


def _refuse(message: str) -> None:
    """Raise for a cohort, but only warn for a fold."""
    if not is_evaluating():
        raise ValueError(message)
    warn(message)


def _warn_of_stray_value(name: str, values: NDArray, mean: float, std: float) -> None:
    """Point out one patient's age in months, or a 999 that stands for unknown."""
    highest = values.max()
    if highest > max(mean + _SUSPECT_SDS * std, 2 * mean):
        warn(
            f"Covariate '{name}' has the value {highest:.4g}, and was {mean:.4g} (SD "
            f"{std:.3g}) in training. Check its unit. If it is a code for an unknown "
            "value, replace it with NaN."
        )


def _check_empty(name: str, n_samples: int, training: CovariateSummary) -> None:
    if in_our_fold():  # One centre's patients may lack it, and make up a whole fold.
        return
    missing = max(1 - training.observed, 0.1)
    if n_samples >= _MIN_COHORT and missing**n_samples < _IMPROBABLE**2:
        _refuse(
            f"Covariate '{name}' is absent or empty for all {n_samples} samples, but "
            "the model depends on it. Supply it, or refit the model without it."
        )


def _count_codes(
    table: Table, values: NDArray, training: CovariateSummary
) -> dict[Any, int]:
    """Count the samples with each code, leaving out those that a step imputed."""
    codes, counts = np.unique(values, return_counts=True)
    keys = _keys(table, training.column, codes)
    return {
        key: count
        for key, count in zip(keys, counts.tolist(), strict=True)
        if not _is_imputed(key, training)
    }


def _is_imputed(key: Any, training: CovariateSummary) -> bool:
    """Recognise an average of the codes, such as 0.6 for a missing sex."""
    if training.is_text or isinstance(key, str) or key.is_integer():
        return False
    is_between = min(training.shares) < key < max(training.shares)
    return is_between and key not in training.shares


def _check_coding(
    name: str, counts: dict[Any, int], training: CovariateSummary
) -> None:
    unseen = [key for key in counts if key not in training.shares]
    n_values = sum(counts.values())
    n_unseen = sum(counts[key] for key in unseen)
    vanished = sum(share for key, share in training.shares.items() if key not in counts)
    # New codes stand in the place of some that were too common to be absent by chance.
    replaced = n_unseen > 1 and (1 - vanished) ** n_values < 10 * _IMPROBABLE
    found = (
        f"Covariate '{name}' has the values {preview(map(_show, counts))}, but "
        f"training had {preview(map(_show, training.shares))}."
    )
    is_binary = len(training.shares) == 2
    # One new value alone is a new level, such as a centre, rather than a new coding.
    recoded = replaced and len(counts) > 1 and n_values >= _MIN_MEDIAN
    if recoded and (is_binary or (training.is_text and n_unseen == n_values)):
        _refuse(f"{found} Recode it to the values of training.")
    # Whichever step encodes text reports its unseen levels.
    elif not training.is_text and (replaced or is_binary):
        warn(f"{found} They are taken as numbers; recode it if its coding has changed.")


def _check_not_rescaled(name: str, values: NDArray, training: CovariateSummary) -> None:
    """Recognise other values with exactly the training mean and SD.

    `refuse_rescaled` cannot see through another library's step, which drops the mark.
    """
    if len(values) < _MIN_COHORT or (values == values.round()).all():
        return
    mean, std, skewness = _moments(values)
    difference = max(abs(mean - training.mean), abs(std - training.std))
    if difference < 1e-6 * training.std and abs(skewness - training.skewness) > 1e-3:
        raise _rescaled_error([name])


def _is_spared(name: str, spared: tuple[str, ...]) -> bool:
    # A ColumnTransformer may have put its own prefix before the name.
    block = split_name(name)[0] or ""
    return block.lower() in COVARIATE_BLOCKS or any(
        name == other or name.endswith(f"__{other}") for other in spared
    )


def _rescaled_error(names: list[str]) -> ValueError:
    return ValueError(
        f"CohortAligner rescales {preview(names)} to each cohort, which would make an "
        "older cohort look average, but a later step declares it a covariate. Declare "
        f"it there too: CohortAligner(..., covariates={names[:5]})."
    )


def _observed(table: Table, column: int) -> NDArray:
    values = table.values[:, column].astype(np.float64)
    return values[~np.isnan(values)]


def _as_numbers(table: Table, column: int, values: NDArray) -> NDArray:
    """Read a column that was numeric in training. Its step refuses any words in it."""
    if column not in table.levels:
        return values
    return np.array([key for key in _keys(table, column, values) if type(key) is float])


def _keys(table: Table, column: int, codes: NDArray) -> list:
    if column not in table.levels:
        return [level_key(code) for code in codes.tolist()]
    return [level_key(table.levels[column][int(code)]) for code in codes]


def _moments(values: NDArray) -> tuple[float, float, float]:
    mean = float(values.mean())
    centered = values - mean
    std = float(np.sqrt(centered @ centered / len(values)))
    scores = centered / (std or 1)
    skewness = float(np.square(scores) @ scores) / len(values)
    return mean, std, skewness


def _show(key: Any) -> str:
    return f"{key:g}" if isinstance(key, float) else key
