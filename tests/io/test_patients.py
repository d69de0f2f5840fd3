import pandas as pd
import pytest

from sklearn_omics.io import samples_to_patients

BARCODES = {
    "TCGA-A1-0001-11A": "normal",
    "TCGA-A1-0001-06": "metastasis",
    "TCGA.A1.0001.01A.11R": "primary",
    "TCGA-A1-0002-06": "only tumour",
    "TCGA-A1-0003-04": "recurrence",
    "TCGA-A1-0003-09": "primary marrow",
    "TCGA-A1-0004-10": "only normal",
}
PATIENTS = {barcode: barcode[:12].replace(".", "-") for barcode in BARCODES}


@pytest.mark.parametrize("duplicates", ["error", "first"])
@pytest.mark.parametrize(
    "mapping",
    [
        None,
        PATIENTS,
        pd.DataFrame({"PATIENT_ID": PATIENTS}),
        pd.DataFrame({"PATIENT_ID": PATIENTS}).reset_index(names="SAMPLE_ID"),
    ],
)
def test_a_patient_gets_the_primary_tumour_and_never_a_normal(mapping, duplicates):
    X = pd.DataFrame({"tissue": BARCODES})
    with pytest.warns(UserWarning, match="Dropped 4.*normal tissue.*further tumour"):
        tissues = samples_to_patients(X, mapping, duplicates=duplicates)["tissue"]
    assert tissues.to_dict() == {
        "TCGA-A1-0001": "primary",
        "TCGA-A1-0002": "only tumour",
        "TCGA-A1-0003": "primary marrow",
    }


def test_a_sample_sheet_says_which_tissue_is_which():
    sheet = {
        "Sample ID": ["s1", "s2", "s3", "s4"],
        "Case ID": ["a", "a", "a", "b"],
        "Sample Type": ["Solid Tissue Normal", "Metastatic", "Primary Tumor", None],
    }
    X = pd.DataFrame({"MYC": [5.0, 4, 3, 2, 1]}, ["s5", "s4", "s3", "s2", "s1"])
    with pytest.warns(UserWarning, match=r"no patient \('s5'\)"):
        by_patient = samples_to_patients(X, pd.DataFrame(sheet), duplicates="mean")
    assert by_patient["MYC"].to_dict() == {"b": 4, "a": 3}


def test_equal_samples_are_combined_on_request():
    X = pd.DataFrame({"MYC": [0.0, 1, 2, 3]}, list("wxyz"))
    mapping = pd.DataFrame({"PATIENT_ID": list("aabb")}, X.index)
    with pytest.raises(ValueError, match="'a', 'b' have several"):
        samples_to_patients(X, mapping)
    means = samples_to_patients(X, mapping, duplicates="mean")
    assert means["MYC"].tolist() == [0.5, 2.5]
    with pytest.raises(ValueError, match="no TCGA barcodes"):
        samples_to_patients(X)
