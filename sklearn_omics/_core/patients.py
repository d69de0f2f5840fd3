"""Which rows belong to one patient."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from sklearn_omics._core.ids import as_text, sample_labels, values_for
from sklearn_omics._core.messages import preview

# A barcode names its patient, and may go on with the two digits of a sample type.
_BARCODE = re.compile(
    r"(TCGA[-._][A-Z0-9]{2}[-._][A-Z0-9]{4}|TARGET[-._]\d\d[-._][A-Z0-9]{6})"
    r"(?:[-._](\d\d)|$)",
    re.IGNORECASE,
)
_NORMAL_TYPES = range(10, 30)


def parse_barcodes(ids: Iterable[Any]) -> pd.DataFrame:
    """Return the ``patient`` and the ``sample_type`` of TCGA and TARGET barcodes.

    Both are missing for any other id, and the type for a patient's own barcode.
    """
    patients: list[str | None] = []
    sample_types = []
    for name in ids:
        match = _BARCODE.match(str(name))
        patients.append(_patient_of(str(name)) if match else None)
        sample_types.append(float(match[2]) if match and match[2] else np.nan)
    columns = {"patient": pd.array(patients, dtype=object), "sample_type": sample_types}
    return pd.DataFrame(columns)


def is_normal_tissue(ids: Iterable[Any]) -> NDArray[np.bool_]:
    """Mark the barcodes of normal tissue and of controls."""
    return parse_barcodes(ids)["sample_type"].isin(_NORMAL_TYPES).to_numpy()


def patient_codes(X: Any, groups: Any = None) -> NDArray[np.intp]:
    """Return each row's patient as a code from zero, in order of appearance.

    Rows are one patient's if they share an id, the patient's part of a barcode, or a
    label in `groups`. `X` is anything with one row a sample.
    """
    codes = _codes_from_ids(X)
    if groups is None:
        return codes
    declared = label_codes(groups, X, "groups")
    if not has_repeats(codes):
        return declared
    # Each row links its id to its group, and whatever is linked stays together.
    n_samples = len(codes)
    links = coo_array(
        (np.ones(n_samples), (codes, n_samples + declared)), (2 * n_samples,) * 2
    )
    return pd.factorize(connected_components(links, directed=False)[1][codes])[0]


def label_codes(labels: Any, X: Any, name: str) -> NDArray[np.intp]:
    """Return each row's label, such as its group or stratum, as a code from zero."""
    matched = values_for(labels, X, name)
    codes = pd.factorize(matched)[0]
    if (codes < 0).any():
        raise ValueError(
            f"{name} needs a label for each of the {len(codes)} samples, but has none "
            f"for {preview(matched.index[codes < 0])}."
        )
    return codes


def unit_codes(patient: NDArray, y: NDArray) -> NDArray[np.intp]:
    """Code the rows that count as one observation: one patient with one outcome."""
    if not has_repeats(patient):
        return patient
    outcome = np.unique(y, return_inverse=True)[1]
    return pd.factorize(patient * len(y) + outcome)[0]


def has_repeats(patient: NDArray) -> bool:
    """Say whether any patient has several rows."""
    return len(patient) > 0 and patient.max() + 1 < len(patient)


def first_rows(patient: NDArray) -> NDArray[np.intp]:
    """Return the first row of each patient."""
    return np.unique(patient, return_index=True)[1]


def mean_by_patient(values: NDArray, patient: NDArray) -> NDArray:
    """Average each patient's rows, over the values that are observed."""
    means = pd.DataFrame(values).groupby(patient).mean().to_numpy()
    return means[:, 0] if np.ndim(values) == 1 else means


def _codes_from_ids(X: Any) -> NDArray[np.intp]:
    labels = sample_labels(X)
    if labels is None:
        return np.arange(np.shape(X)[0])
    if labels.dtype.kind in "iu":
        return pd.factorize(labels)[0]
    names = (labels if labels.inferred_type == "string" else as_text(labels)).tolist()
    patients = list(map(_patient_of, map(str, names)))
    if len(set(patients)) == len(patients):
        return np.arange(len(patients))
    return pd.factorize(np.array(patients, dtype=object))[0]


# Every fold of an evaluation asks about the same ids again.
@lru_cache(maxsize=4096)
def _patient_of(name: str) -> str:
    """Return the patient's part of a barcode, and any other id as it is."""
    match = _BARCODE.match(name)
    return re.sub("[._]", "-", match[1]).upper() if match else name
