"""From probes to genes, and from samples to patients."""

from __future__ import annotations

from typing import Any

import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.identifiers import look_up
from sklearn_omics._core.messages import check_option, preview, warn
from sklearn_omics._core.table import as_table, column_names
from sklearn_omics.io._features import AGGREGATES, combine_rows
from sklearn_omics.io._grid import plain_name

_BARCODE = r"^(TCGA)[-._](\w\w)[-._](\w{4})(?:[-._](\d\d)|$)"


def samples_to_patients(
    X: pd.DataFrame, sample_to_patient: Any = None, *, duplicates: str = "error"
) -> pd.DataFrame:
    """Index a table by patient, with one row each.

    Parameters
    ----------
    X : DataFrame
        Indexed by sample.
    sample_to_patient : mapping, Series or DataFrame, default=None
        Each sample's patient, or cBioPortal's sample table. Without it the ids must be
        TCGA barcodes: normal tissue is then dropped, and a primary tumour is preferred
        to a recurrence or a metastasis. What is dropped is reported.
    duplicates : {"error", "mean", "median", "sum", "max", "first"}, default="error"
        What to do where a patient still has several samples.

    Returns
    -------
    DataFrame
        Indexed by patient.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.io import samples_to_patients
    >>> X = pd.DataFrame({"MYC": [1.0, 2.0]}, ["TCGA-A1-A0SD-01A", "TCGA.A1.A0SE.06"])
    >>> samples_to_patients(X).index.tolist()
    ['TCGA-A1-A0SD', 'TCGA-A1-A0SE']
    """
    check_option(duplicates, "duplicates", ("error", *AGGREGATES))
    samples = column_names(X.index)
    if sample_to_patient is None:
        patients, reason = _tcga_patients(samples), "normal tissue, or later tumours"
    else:
        if isinstance(sample_to_patient, pd.DataFrame):
            sample_to_patient = _patient_column(sample_to_patient)
        patients, reason = (
            look_up([samples], sample_to_patient, "sample_to_patient"),
            "no patient",
        )
    kept = pd.notna(patients)
    X = X[kept].set_axis(pd.Index(patients[kept].tolist(), name="patient"))
    if not X.index.is_unique:
        if duplicates == "error":
            raise ValueError(
                f"Patient(s) {preview(X.index[X.index.duplicated()].unique())} have "
                "several samples. Pass duplicates='first' or 'mean'; or keep the "
                "samples, and cross-validate with groups=."
            )
        if duplicates != "first":
            as_table(X).require_numeric(f"duplicates='{duplicates}'")
        first = ~X.index.duplicated()
        X = X[first] if duplicates == "first" else combine_rows(X, X.index, duplicates)
    if not kept.all():
        warn(
            f"Dropped {(~kept).sum()} sample(s) ({reason}): "
            f"{preview(samples[~kept], 3)}."
        )
    return X


def _patient_column(table: pd.DataFrame) -> pd.Series:
    for name in table:
        if plain_name(str(name)) in ("patientid", "patient"):
            return table[name]
    raise ValueError(
        f"sample_to_patient has no column PATIENT_ID among {preview(table)}. Pass the "
        "column itself."
    )


def _tcga_patients(samples: NDArray) -> NDArray:
    parts = (
        pd.Series(samples, dtype=object).str.strip().str.upper().str.extract(_BARCODE)
    )
    if (foreign := parts[0].isna().to_numpy()).any():
        raise ValueError(
            f"{preview(samples[foreign], 3)} are no TCGA barcodes. Give each sample's "
            "patient with sample_to_patient, such as cBioPortal's sample table."
        )
    patients, kinds = (
        parts[0] + "-" + parts[1] + "-" + parts[2],
        parts[3].astype(float).fillna(1),
    )
    kept = (kinds < 10) & (kinds == kinds.groupby(patients).transform("min"))
    if not kept.any():
        raise ValueError(
            "Every barcode is of normal tissue. Map them with sample_to_patient."
        )
    return patients.where(kept).to_numpy(object)
