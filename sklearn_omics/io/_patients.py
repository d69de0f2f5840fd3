"""From samples to patients."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.identifiers import look_up
from sklearn_omics._core.messages import check_option, preview, warn
from sklearn_omics._core.names import column_names
from sklearn_omics._core.patients import is_normal_tissue, parse_barcodes
from sklearn_omics._core.table import as_table
from sklearn_omics.io._features import AGGREGATES, combine_rows
from sklearn_omics.io._headings import plain_name
from sklearn_omics.io._sample_sheet import (
    NORMAL_TISSUE,
    TISSUE_HEADINGS,
    one_tumour_a_row,
    read_sheet,
)

# TCGA's sample types: solid tumour, then blood cancer from blood and from marrow.
_PRIMARY_TYPES = (1, 3, 9)
_LATER = 100  # added to the rank of a recurrence, a metastasis or a xenograft
# Headings of cBioPortal's sample table and the GDC's sheet, as `plain_name` has them.
_PATIENT_HEADINGS = ("patientid", "patient", "caseid")


def samples_to_patients(
    X: pd.DataFrame, sample_to_patient: Any = None, *, duplicates: str = "error"
) -> pd.DataFrame:
    """Index a table by patient, with one tumour each.

    Normal tissue is dropped, and a primary tumour is preferred to a recurrence or a
    metastasis, wherever a TCGA or TARGET barcode or the sample table says which is
    which. What is dropped is reported.

    Parameters
    ----------
    X : DataFrame
        Indexed by sample.
    sample_to_patient : mapping, Series, DataFrame or path, default=None
        Each sample's patient; cBioPortal's sample table; or the GDC's sample sheet or
        its path. Without it the ids must be barcodes.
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
    ranks = _ranks_of_barcodes(samples)
    if sample_to_patient is None:
        patients = _patients_of_barcodes(samples)
    else:
        if isinstance(sample_to_patient, str | os.PathLike):
            sample_to_patient = read_sheet(sample_to_patient)
        if isinstance(sample_to_patient, pd.DataFrame):
            table = _by_sample(sample_to_patient, samples)
            sample_to_patient = _patient_column(table)
            ranks = np.where(np.isnan(ranks), _ranks_in_table(table, samples), ranks)
        patients = look_up([samples], sample_to_patient, "sample_to_patient")

    kept, dropped = _best_tumours(patients, np.where(np.isnan(ranks), 0, ranks))
    X = X[kept].set_axis(pd.Index(patients[kept].tolist(), name="patient"))
    if not X.index.is_unique:
        X = _one_row_each(X, duplicates)
    if not kept.all():
        reasons = [
            f"{reason} ({preview(samples[marked], 3)})"
            for reason, marked in dropped.items()
            if marked.any()
        ]
        warn(f"Dropped {(~kept).sum()} sample(s): {'; '.join(reasons)}.")
    return X


def _patients_of_barcodes(samples: NDArray) -> NDArray:
    patients = parse_barcodes(map(str.strip, samples))["patient"]
    if patients.isna().any():
        raise ValueError(
            f"{preview(samples[patients.isna()], 3)} are no TCGA barcodes. Give each "
            "sample's patient with sample_to_patient, such as cBioPortal's sample "
            "table."
        )
    return patients.to_numpy(object)


def _ranks_of_barcodes(samples: NDArray) -> NDArray:
    """Rank tumours, the best first: infinite for normal tissue, NaN if unknown."""
    barcodes = [sample.strip() for sample in samples]
    types = parse_barcodes(barcodes)["sample_type"].to_numpy()
    ranks = np.where(np.isin(types, _PRIMARY_TYPES), types - 1, types + _LATER)
    return np.where(is_normal_tissue(barcodes), np.inf, ranks)


def _ranks_in_table(table: pd.DataFrame, samples: NDArray) -> NDArray:
    """Rank samples in the same way, by the words that describe their tissue."""
    table = table.set_axis(column_names(table.index))
    table = table[~table.index.duplicated()].reindex(samples)
    ranks = np.zeros(len(samples))
    for heading, column in table.items():
        if plain_name(str(heading)) in TISSUE_HEADINGS:
            words = column.astype("string").fillna("").str.lower()
            is_later = words.str.contains("metasta|recurr|relapse").to_numpy(bool)
            is_normal = words.str.contains(NORMAL_TISSUE.pattern).to_numpy(bool)
            ranks = np.maximum(
                ranks, np.select([is_normal, is_later], [np.inf, _LATER])
            )
    return ranks


def _by_sample(table: pd.DataFrame, samples: NDArray) -> pd.DataFrame:
    """Index a sample table by its ids, if it has them in a column."""
    if plain_name(str(table.index.name)) == "sampleid" and "File Name" in table:
        table = table.reset_index(drop=table.index.name in table)
    table = one_tumour_a_row(table)
    is_numbered = isinstance(table.index, pd.RangeIndex)
    if not is_numbered and table.index.astype(str).isin(samples).any():
        return table
    n_matches = table.astype(str).isin(samples).sum()
    return table.set_index(n_matches.idxmax(), drop=False) if n_matches.any() else table


def _patient_column(table: pd.DataFrame) -> pd.Series:
    for name in table:
        if plain_name(str(name)) in _PATIENT_HEADINGS:
            return table[name]
    raise ValueError(
        f"sample_to_patient has no column PATIENT_ID among {preview(table)}. Pass the "
        "column itself."
    )


def _best_tumours(
    patients: NDArray, ranks: NDArray
) -> tuple[NDArray, dict[str, NDArray]]:
    """Mark each patient's samples of the best rank, and the others by reason."""
    is_normal = np.isinf(ranks)
    has_patient = pd.notna(patients)
    best = pd.Series(ranks).groupby(patients).transform("min").to_numpy()
    kept = has_patient & ~is_normal & (ranks == best)
    if not kept.any():
        raise ValueError(
            "Every sample is of normal tissue. To analyse such samples by patient, "
            "rename them yourself, as with X.rename(index=mapping)."
        )
    return kept, {
        "normal tissue": is_normal,
        "no patient": ~has_patient & ~is_normal,
        "a further tumour": has_patient & ~is_normal & ~kept,
    }


def _one_row_each(X: pd.DataFrame, duplicates: str) -> pd.DataFrame:
    if duplicates == "error":
        raise ValueError(
            f"Patient(s) {preview(X.index[X.index.duplicated()].unique())} have "
            "several samples. Pass duplicates='first' or 'mean'; or keep the "
            "samples, and cross-validate with groups=."
        )
    if duplicates == "first":
        return X[~X.index.duplicated()]
    as_table(X).require_numeric(f"duplicates='{duplicates}'")
    return combine_rows(X, X.index, duplicates)
