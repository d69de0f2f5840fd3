import numpy as np
import pandas as pd
import pytest

from sklearn_omics.io import (
    FileFormatError,
    aggregate_features,
    read_clinical,
    samples_to_patients,
)
from tests.io.test_matrix import write

CLEAN = """patient,age,weight,zip,therapy
007,61,70.5,01234,None
NA,[Not Available],80,99999,a b
1E3,45,,10115,NA
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffOur cohort\r\n\r\n" + CLEAN.replace("\n", ",\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        ("#Id,Age,Weight,Zip,Therapy\n#1,1,1,1,1\n" + CLEAN).replace(",", "\t"),
    ],
)
def test_columns_are_typed_and_ids_stay_text(tmp_path, text):
    table = read_clinical(write(tmp_path, text))
    assert table.index.tolist() == ["007", "NA", "1E3"]
    assert table.fillna({"age": -1, "weight": -1, "therapy": "?"}).to_dict("list") == {
        "age": [61, -1, 45],
        "weight": [70.5, 80, -1],
        "zip": ["01234", "99999", "10115"],
        "therapy": ["None", "a b", "?"],
    }


def test_faults_name_their_line(tmp_path):
    ages = "id,age\n" + "".join(f"p{age},{age}\n" for age in range(80, 89))
    with pytest.warns(UserWarning, match=r"line 11.*'>89'.*'age'"):
        assert read_clinical(write(tmp_path, ages + "q,>89"))["age"]["p80"] == "80"
    with pytest.raises(FileFormatError, match=r"line 11.*'p80'"):
        read_clinical(write(tmp_path, ages + "p80,3"))
    with pytest.raises(FileFormatError, match=r"line 4.*truncated"):
        read_clinical(write(tmp_path, CLEAN[:-8]))


def test_geo_characteristics_are_sorted_by_key(tmp_path):
    lines = [
        '!Sample_characteristics_ch1\t"age: 50"\t"stage: II"',
        '!Sample_characteristics_ch1\t"stage: I"\t""',
        '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n!series_matrix_table_end',
    ]
    table = read_clinical(write(tmp_path, "\n".join(lines)))
    assert table.fillna({"age": 0}).to_dict() == {
        "age": {"GSM1": 50, "GSM2": 0},
        "stage": {"GSM1": "I", "GSM2": "II"},
    }


@pytest.mark.parametrize(
    ("name", "n_rows", "column", "first"),
    [
        ("geo/GSE19161_series_matrix.txt.gz", 61, "survival in months", 66),
        ("geo/GSE51280_series_matrix.txt", 24, "pam50_call", "Basal"),
        ("geo/GSE99709_series_matrix.txt.gz", 12, "treated with", "Vehicle"),
        ("gct/test_p100.gct", 96, "cell_id", "MCF7"),
        (
            "cbioportal/nsclc_pd1_msk_2018/data_clinical_patient.txt",
            240,
            "PFS_MONTHS",
            27.2,
        ),
        (
            "cbioportal/nsclc_pd1_msk_2018/data_clinical_sample.txt",
            240,
            "PATIENT_ID",
            "P-0000012",
        ),
        ("xena/KIRC_clinicalMatrix.gz", 945, "OS.time", 385),
    ],
)
def test_published_tables(reference, name, n_rows, column, first):
    table = read_clinical(reference / "data/formats" / name)
    assert (len(table), table[column].iloc[0]) == (n_rows, first)


def test_barcodes_become_patients():
    samples = [
        "TCGA-A1-0001-11A",
        "TCGA-A1-0001-06",
        "TCGA.A1.0001.01A.11R",
        "TCGA-A1-0002-06",
    ]
    X = pd.DataFrame({"MYC": [0.0, 1, 2, 3]}, samples)
    with pytest.warns(UserWarning, match="Dropped 2"):
        assert samples_to_patients(X)["MYC"].to_dict() == {
            "TCGA-A1-0001": 2,
            "TCGA-A1-0002": 3,
        }
    mapping = pd.DataFrame({"PATIENT_ID": list("aabb")}, samples)
    with pytest.raises(ValueError, match="'a', 'b' have several"):
        samples_to_patients(X, mapping)
    assert samples_to_patients(X, mapping, duplicates="mean")["MYC"].tolist() == [
        0.5,
        2.5,
    ]


def test_probes_become_genes():
    X = pd.DataFrame(
        [[1, 2, 5, np.nan], [3, np.nan, 5, np.nan]], columns=[10, 11, 12, 13]
    )
    summed = aggregate_features(
        X, pd.Series({10: "A", 11: "A", 12: None, 13: "B"}), how="sum"
    )
    assert summed.fillna(-1).to_dict("list") == {"A": [3, 3], "B": [-1, -1]}
    with pytest.raises(ValueError, match=r"'A'.*'10'"):
        aggregate_features(X, {"A": 10})


@pytest.mark.parametrize("corner", ["", "#id\t"])
def test_a_table_of_text_keeps_its_first_patient(tmp_path, corner):
    table = read_clinical(
        write(tmp_path, f"{corner}sex\ttype\np1\tf\tLumA\np2\tm\tHer2\n")
    )
    assert table.to_dict("index")["p1"] == {"sex": "f", "type": "LumA"}


def test_a_point_among_decimal_commas_is_not_guessed(tmp_path):
    with pytest.warns(UserWarning, match=r"line 2.*'1\.234'"):
        table = read_clinical(write(tmp_path, "id;days;bmi\nA;1.234;22,5\nB;850;27,1"))
    assert table.loc["A"].tolist() == ["1.234", 22.5]


def test_a_label_in_two_letter_cases_is_reported(tmp_path):
    with pytest.warns(
        UserWarning, match="line 4: column 'sex' has both 'male' and 'Male'"
    ):
        read_clinical(write(tmp_path, "id,sex\na,male\nb,female\nc,Male\n"))


def test_a_row_of_totals_is_refused(tmp_path):
    with pytest.raises(FileFormatError, match="line 4: the last row, 'Total'"):
        read_clinical(write(tmp_path, "id,age\na,50\nb,60\nTotal,110\n"))
