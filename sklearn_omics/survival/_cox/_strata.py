"""Strata: groups of patients that each have a baseline hazard of their own."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.table import Table

UNSEEN = -1


def find_strata(table: Table, columns: NDArray) -> list[list]:
    """List the combinations of the columns' values, in order of appearance."""
    return [list(key) for key in dict.fromkeys(stratum_keys(table, columns))]


def number_strata(table: Table, columns: NDArray, strata: Sequence[list]) -> NDArray:
    """Return each sample's position in `strata`, or `UNSEEN`; zero without strata."""
    if not len(columns):
        return np.zeros(table.shape[0], dtype=np.intp)
    known = {tuple(key): number for number, key in enumerate(strata)}
    return np.array(
        [known.get(key, UNSEEN) for key in stratum_keys(table, columns)], dtype=np.intp
    )


def stratum_keys(table: Table, columns: NDArray) -> list[tuple]:
    """Return each sample's values in the columns."""
    if not len(columns):
        return []
    if not table.complete:
        for row, column in np.argwhere(np.isnan(table.values[:, columns]))[:1]:
            raise ValueError(
                f"The stratum is missing (NaN) at {table.locate(row, columns[column])}."
                " Drop such samples, or give them a stratum of their own with fillna."
            )
    return list(zip(*map(table.keys, columns), strict=True))
