"""What the differential tests share: classes, patients, shuffles and their table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import MAX_PREFIXES, covering_blocks
from sklearn_omics._core.classes import Classes, as_classes
from sklearn_omics._core.ids import as_text, has_ids
from sklearn_omics._core.messages import preview, warn
from sklearn_omics._core.patients import (
    first_rows,
    has_repeats,
    mean_by_patient,
    patient_codes,
)
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics._core.table import Table, as_table

# Genes that are discovered at this rate count as changed, in a second pass.
FIRST_STAGE_RATE = 0.05
# No two classes are a millionfold apart in many genes, so these are no logarithms.
_MAX_LOG_DIFFERENCE = 20
_MAX_SHARE_BEYOND = 0.1


@dataclass(frozen=True)
class Contrast:
    """One class against the others, with at most one row a patient on each side."""

    table: Table
    member: NDArray[np.bool_]
    patient: NDArray[np.intp]

    @classmethod
    def of_samples(cls, table: Table, member: NDArray, patient: NDArray) -> Contrast:
        """Average the samples that one patient has on the same side."""
        if has_repeats(patient):
            unit = pd.factorize(2 * patient + member)[0]
            rows = first_rows(unit)
            means = mean_by_patient(table.values, unit)
            table = Table(
                means, table.columns, table.samples[rows], complete=table.complete
            )
            return cls(table, member[rows], patient[rows])
        return cls(table, member, patient)

    def shuffles(self, n_permutations: int, rng: np.random.Generator) -> NDArray:
        """Shuffle the classes between patients, or within one who is on both sides.

        Small classes have few splits, so fewer may come back than were asked for.
        """
        rows = np.arange(len(self.member))
        if has_ids(self.table):  # The draws then do not depend on the order of rows.
            rows = as_text(self.table.samples).argsort()
        shuffles = np.tile(self.member, (n_permutations, 1))
        is_paired = np.bincount(self.patient)[self.patient[rows]] > 1
        single = rows[~is_paired]
        shuffles[:, single] = rng.permuted(shuffles[:, single], axis=1)
        paired = rows[is_paired]
        pair = pd.factorize(self.patient[paired])[0]
        is_swapped = rng.random((n_permutations, len(paired) // 2)) < 0.5
        shuffles[:, paired] ^= is_swapped[:, pair]
        return _other_splits(shuffles, self.member)


def compare_classes(
    X: Any, y: Any, test: Callable[[Contrast], dict[str, Any]], user: str
) -> pd.DataFrame:
    """Test the second of two classes against the first, or each against the rest.

    `test` returns the columns of one contrast, with ``difference`` and ``p_value``.
    """
    table = as_table(X)
    table.require_numeric(user)
    classes = as_classes(y, table)
    patient = patient_codes(table)
    features = pd.Index(table.names, name="feature")
    results = {}
    for code in _testable_classes(classes, patient, user):
        contrast = Contrast.of_samples(table, classes.codes == code, patient)
        results[classes.names[code]] = pd.DataFrame(test(contrast), features)
    if len(classes.names) == 2:
        first, second = classes.names
        result = results[second]
        names = [f"{second} - {first}"]
    else:
        result = pd.concat(results, names=["class"])
        names = [f"{name} - rest" for name in results]
    result.insert(1, "fold_change", _fold_changes(result["difference"].to_numpy()))
    result["p_adjusted"] = adjust_p_values(result["p_value"])
    result["contrast"] = pd.Index(names).repeat(len(features))
    return result


def as_scores(result: pd.DataFrame) -> tuple[NDArray, NDArray]:
    """Reduce a test's table to each feature's largest statistic, and its p-value."""
    n_contrasts = result["contrast"].nunique()
    statistics = result["statistic"].abs().fillna(0).to_numpy().reshape(n_contrasts, -1)
    p_values = result["p_value"].fillna(1).to_numpy().reshape(n_contrasts, -1)
    # Bonferroni's correction pays for the choice of the best class.
    return statistics.max(axis=0), np.minimum(n_contrasts * p_values.min(axis=0), 1)


def kinds_of_measurement(names: NDArray) -> list[NDArray]:
    """Return the columns of each block, or else all columns together."""
    blocks = list(covering_blocks(Table.header(names)).values())
    return blocks if len(blocks) <= MAX_PREFIXES else [np.arange(len(names))]


def with_slack(statistics: NDArray) -> NDArray:
    """Move statistics just towards zero, so that single-precision ties reach them."""
    return (statistics * (1 - 1e-6)).astype(np.float32)


def count_reaching(sorted_null: NDArray, sizes: NDArray) -> NDArray:
    """Count the single-precision null values that reach each size."""
    return len(sorted_null) - sorted_null.searchsorted(with_slack(sizes))


def _other_splits(shuffles: NDArray, member: NDArray) -> NDArray:
    """Keep one shuffle of each split, other than the observed one."""
    # A split and its mirror image are one, so each is written with its first row out.
    splits = np.packbits(shuffles ^ shuffles[:, :1], axis=1)
    distinct = {split.tobytes(): row for row, split in enumerate(splits)}
    distinct.pop(np.packbits(member ^ member[0]).tobytes(), None)
    return shuffles[list(distinct.values())]


def _testable_classes(classes: Classes, patient: NDArray, user: str) -> NDArray:
    """Return the classes to set against the rest: those of two patients or more."""
    memberships = np.unique(np.column_stack([classes.codes, patient]), axis=0)
    n_patients = np.bincount(memberships[:, 0])
    is_large = n_patients >= 2
    if np.count_nonzero(is_large) < 2:
        raise ValueError(
            f"{user} needs two classes of at least two patients each; y has "
            f"{preview(classes.names)}, with {n_patients[:5].tolist()} patients."
        )
    if not is_large.all():
        warn(
            f"Class(es) {preview(classes.names[~is_large])} have one patient only. "
            "They get no test of their own, and count among the rest."
        )
    return np.array([1]) if len(is_large) == 2 else np.flatnonzero(is_large)


def _fold_changes(difference: NDArray) -> NDArray:
    if np.mean(np.abs(difference) > _MAX_LOG_DIFFERENCE) > _MAX_SHARE_BEYOND:
        warn(
            f"Many class means differ by over {_MAX_LOG_DIFFERENCE}, so the data look "
            "unlogged, and get no fold changes. Take log2 first."
        )
        return np.full(len(difference), np.nan)
    with np.errstate(over="ignore"):
        return np.exp2(difference)
