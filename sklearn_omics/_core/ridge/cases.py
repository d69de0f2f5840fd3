"""The independent cases of a training table.

A patient's second row is predicted perfectly from the first. The evidence would take
that for signal, and choose far too weak a penalty, so such rows are averaged.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.ids import has_ids
from sklearn_omics._core.patients import has_repeats, patient_codes
from sklearn_omics._core.table import Table


def patients_of(table: Table, y: Any) -> NDArray:
    """Return each row's patient. After a step that gives an array, only `y` has ids."""
    for source in (table, y):
        if has_ids(source):
            return patient_codes(source)
    return np.arange(table.shape[0])


def case_codes(patients: NDArray, *outcomes: NDArray | None) -> NDArray:
    """Give one code to the rows that share a patient and an outcome.

    A tumour and its patient's normal tissue, in two classes, stay apart.
    """
    if not has_repeats(patients):
        return np.arange(len(patients))
    keys = [patients, *(values for values in outcomes if values is not None)]
    return pd.MultiIndex.from_arrays(keys).factorize()[0]
