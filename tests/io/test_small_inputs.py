"""Small files that imitate what people have, from the reference folder."""

import pytest
from numpy.testing import assert_allclose

from sklearn_omics import io
from sklearn_omics.preprocessing import LogCPM
from sklearn_omics.survival import survival_target


@pytest.fixture
def inputs(reference):
    return reference / "inputs"


def test_row_numbers_do_not_swap_outcomes(inputs):
    X, y = survival_target(
        io.read_matrix(inputs / "01_rownumbers_expr.csv"),
        io.read_clinical(inputs / "01_rownumbers_clinical.csv"),
        time="days",
        event="dead",
    )
    assert X.index.tolist() == ["1", "2", "3", "4"]
    assert y.tolist() == [(False, 2000), (False, 1500), (True, 100), (True, 300)]


def test_counter_rows_do_not_shift_log_cpm(inputs):
    counts = io.read_matrix(inputs / "02_counter_rows.tsv")
    assert_allclose(LogCPM().fit_transform(counts)["GENEA"], 16.61, atol=0.005)


def test_genes_without_symbols_take_their_entrez_ids(inputs):
    X = io.read_matrix(inputs / "08_na_symbols.tsv", duplicates="mean")
    assert X.loc["S1"].to_dict() == {"GENEA": 1, "100": 10, "200": 0, "300": 5}


def test_versions_may_differ(inputs):
    X = io.read_matrix(inputs / "12_versions_expr.tsv")
    genes = io.read_clinical(inputs / "12_versions_map.tsv")
    assert list(io.aggregate_features(X, genes.symbol)) == ["GENEA", "GENEB", "GENEC"]


@pytest.mark.parametrize(
    ("name", "column", "expected"),
    [
        (
            "13_gdc_two_rows.tsv",
            "vital_status",
            {"TCGA-ZZ-0001": "Dead", "TCGA-ZZ-0002": "Alive"},
        ),
        ("14_text_named.xls", "futime", {"A": 100, "B": 200}),
        ("14_text_named.xls", "fustat", {"A": 1, "B": 0}),
        ("26_geo_transposed.tsv", "age", {"GSM1": 50, "GSM2": 60}),
    ],
)
def test_clinical_tables(inputs, name, column, expected):
    assert io.read_clinical(inputs / name)[column].to_dict() == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("16_two_headers.txt", [[0.5, 5.5], [1.5, 6.5]]),
        ("32_geo_broken_line.txt", [[1.5], [2.5], [3.5]]),
    ],
)
def test_matrices(inputs, name, expected):
    assert io.read_matrix(inputs / name).to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("17_one_sample.cns", [["17_one_sample", 0.25], ["17_one_sample", -0.5]]),
        ("19_median_heading.seg", [["S1", 0.1]]),
    ],
)
def test_segments(inputs, name, expected):
    segments = io.read_segments(inputs / name)
    assert segments[["sample", "segment_mean"]].to_numpy().tolist() == expected


def test_mutations(inputs):
    X = io.read_maf(inputs / "25_mutations.maf")
    assert X.to_dict() == {"GENEA": {"S1": 1, "S2": 0}, "GENEB": {"S1": 0, "S2": 1}}
    with pytest.raises(io.FileFormatError, match="is a MAF"):
        io.read_matrix(inputs / "25_mutations.maf")


def test_dates_for_symbols(inputs):
    with pytest.warns(UserWarning, match="'Sep-02', '3/1/2019', '43160' look like"):
        io.read_matrix(inputs / "30_other_date_spellings.tsv")
