import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_omics.datasets import make_multiomics
from sklearn_omics.interpret import phenotype_association


def clinical_table(rng, index):
    n = len(index)
    return pd.DataFrame(
        {
            "sex": rng.choice(["f", "m"], n),
            "stage": rng.choice(["I", "II", "III", None], n),
            "age": rng.normal(60, 9, n).round(),
            "days": rng.exponential(size=n),
            "dead": rng.integers(2, size=n),
        },
        index,
    )


def test_p_values_equal_the_classical_tests(study):
    clinical = clinical_table(np.random.default_rng(0), study.X.index).fillna(
        {"stage": "IV"}
    )
    table = phenotype_association(study.factors, clinical[::-1], n_permutations=9)
    rows, score = (
        table[table["component"] == 1].set_index("phenotype"),
        study.factors[1],
    )
    for name in ("sex", "stage"):
        classes = [part for _, part in score.groupby(clinical[name])]
        assert rows.loc[name, "p_value"] == pytest.approx(
            stats.kruskal(*classes).pvalue
        )
    assert rows.loc["age", "effect"] == pytest.approx(
        stats.spearmanr(score, clinical["age"]).statistic
    )


def test_survival_is_found_with_its_sign():
    data = make_multiomics(n_factors=1, random_state=0)
    clinical = pd.DataFrame(data.y, data.X.index).astype(float)
    clinical.iloc[:5] = np.nan
    row = phenotype_association(
        data.factors, clinical, survival={"os": ("time", "event")}
    ).iloc[0]
    assert (row["kind"], row["n_samples"]) == ("survival", 95)
    assert row["effect"] > 0.4
    assert row["p_adjusted"] < 0.001


@pytest.mark.parametrize("paired", [False, True])
def test_the_family_wise_error_holds(paired):
    rng, patient = np.random.default_rng(0), np.arange(60) // (1 + paired)
    rejected = []
    for seed in range(200):
        scores = 2 * rng.standard_normal((60, 4))[patient] + rng.standard_normal(
            (60, 4)
        )
        clinical = clinical_table(rng, range(60)).iloc[patient].reset_index(drop=True)
        table = phenotype_association(
            scores,
            clinical.assign(tissue=np.arange(60) % 2),
            survival={"os": ("days", "dead")},
            groups=patient,
            n_permutations=99,
            random_state=seed,
        )
        rejected.append(table["p_adjusted"].min() <= 0.05)
    assert 0.01 <= np.mean(rejected) <= 0.09  # 0.05, give or take 2.6 standard errors


def test_pairing_finds_a_shift_that_patients_drown():
    rng, patient, tumour = (
        np.random.default_rng(0),
        np.arange(60) // 2,
        np.arange(60) % 2,
    )
    scores = (
        3 * rng.standard_normal(30)[patient] + tumour + 0.2 * rng.standard_normal(60)
    )
    assert phenotype_association(scores, tumour)["p_adjusted"][0] > 0.05
    assert (
        phenotype_association(scores, tumour, groups=patient)["p_adjusted"][0] < 0.001
    )


def test_useless_columns_are_named(study):
    clinical = pd.DataFrame({"id": study.X.index, "age": study.risk, "site": "skin"})
    with pytest.warns(UserWarning, match="Skipped 'id', 'site'"):
        assert len(phenotype_association(study.factors, clinical)) == 3
    with pytest.raises(ValueError, match="no column 'os'"):
        phenotype_association(study.factors, clinical, survival={"os": ("os", "age")})


def test_a_partly_paired_column_does_not_drown_the_others():
    rng, patient = np.random.default_rng(0), np.r_[0:100, 0:15]
    clinical = pd.DataFrame(
        {"tumour": np.r_[np.arange(100) < 60, [False] * 15], "sex": patient % 2}
    )
    scores = rng.standard_normal((115, 2)) + clinical.to_numpy(float) * [5, 1.5]
    table = phenotype_association(scores, clinical, groups=patient)[:2].set_index(
        "phenotype"
    )
    assert table[["paired", "n_samples"]].T.to_dict("list") == {
        "sex": [False, 100],
        "tumour": [True, 30],
    }
    assert table["p_adjusted"].max() < 0.01


def test_one_discordant_patient_is_left_out():
    classes = np.arange(101) % 2
    row = phenotype_association(
        classes + np.linspace(0, 1, 101), classes, groups=np.r_[0:100, 1]
    ).iloc[0]
    assert (row["paired"], row["n_samples"], row["p_value"] < 1e-10) == (
        False,
        99,
        True,
    )


def associate(scores, clinical, **options):
    endpoints = {"os": ("days", "dead")}
    return phenotype_association(
        scores, clinical, survival=endpoints, n_permutations=99, **options
    )


def test_clinical_rows_are_matched_wherever_their_ids_are(study):
    clinical = clinical_table(np.random.default_rng(0), study.X.index)
    expected = associate(study.factors, clinical)
    from_file = clinical.sort_values("age").reset_index(names="sample")
    for table in (from_file, pl.from_pandas(from_file)):
        assert_frame_equal(associate(study.factors, table), expected)
    with pytest.raises(ValueError, match="row numbers"):
        associate(study.factors, from_file.drop(columns="sample"))

    numbered = clinical.reset_index(drop=True).sort_values("age")
    scores = study.factors.reset_index(drop=True)
    assert_frame_equal(associate(scores, numbered), expected)


def test_repeated_rows_of_a_patient_count_once(study):
    patients = pd.Index(f"TCGA-AA-{number:04d}" for number in range(80))
    scores = study.factors.set_axis(patients)
    clinical = clinical_table(np.random.default_rng(0), patients)
    columns = ["component", "phenotype", "n_samples", "effect", "p_value"]
    expected = associate(scores, clinical)[columns]
    repeated = pd.concat([scores, scores[:30]])
    assert_frame_equal(associate(repeated, clinical)[columns], expected)

    barcodes = repeated.index + np.where(repeated.index.duplicated(), "-06", "-01")
    by_sample = clinical.loc[repeated.index].set_axis(barcodes)
    assert_frame_equal(
        associate(repeated.set_axis(barcodes), by_sample)[columns], expected
    )


@pytest.mark.parametrize("form", ["string", "category", "polars"])
def test_classes_coded_as_digits_stay_classes(form):
    cluster = np.arange(200) % 4 + 1
    scores = np.isin(cluster, [1, 4]) + np.linspace(0, 0.5, 200)
    if form == "polars":
        labels = pl.DataFrame({"cluster": cluster.astype(str)}).cast(pl.Categorical)
    else:
        labels = pd.Series(cluster.astype(str), name="cluster").astype(form)
    row = phenotype_association(scores, labels, n_permutations=9).iloc[0]
    assert (row["kind"], row["n_classes"]) == ("classes", 4)
    assert row["p_value"] < 1e-30


def test_a_rare_class_that_meets_a_rare_score_gets_its_exact_chance():
    carriers = np.arange(100) < 3
    table = phenotype_association(np.roll(carriers, 2).astype(float), carriers)
    exact = stats.hypergeom.sf(0, 100, 3, 3)
    assert table["p_value"][0] == pytest.approx(exact, abs=0.01)


def test_a_column_that_marks_censoring_is_refused(study):
    clinical = clinical_table(np.random.default_rng(0), study.X.index)
    with pytest.raises(ValueError, match="'censored' marks"):
        phenotype_association(
            study.factors,
            clinical.rename(columns={"dead": "censored"}),
            survival={"os": ("days", "censored")},
        )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_the_samples_may_hold_their_ids_in_a_column_too(study, convert):
    clinical = clinical_table(np.random.default_rng(0), study.X.index)
    model = make_pipeline(StandardScaler(), PCA(2)).set_output(transform="pandas")
    scores = model.fit_transform(study.X)
    expected = associate(scores, clinical)
    from_file = clinical.sort_values("age").reset_index(names="id")
    X = convert(study.X.reset_index(names="sample"))
    assert_frame_equal(associate(model, from_file, X=X), expected)
    assert_frame_equal(associate(convert(scores.reset_index()), from_file), expected)
