"""No patient gets another's outcome."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import permutation_test_score, train_test_split
from sksurv.linear_model import CoxPHSurvivalAnalysis

from sklearn_omics import join_blocks
from sklearn_omics.metrics import concordance_index, concordance_scorer, logrank_test
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target

COLUMNS = {"time": "days", "event": "dead"}
IDS = {
    "text": [f"P{number}" for number in range(30)],
    "from zero": list(range(30)),
    "from one": list(range(1, 31)),
    "scattered": list(range(1000, 1090, 3)),
}


def tables(ids):
    rng = np.random.default_rng(0)
    index = pd.Index(ids, name="patient")
    X = pd.DataFrame(rng.normal(size=(30, 2)), index, ["A", "B"])
    days = np.ceil(1000 * rng.exponential(np.exp(-X["A"])))
    return X, pd.DataFrame({"days": days, "dead": rng.random(30) < 0.7}, index)


def shuffled(table):
    return table.sample(frac=1, random_state=0)


FORMS = {
    "index": shuffled,
    "column": lambda table: shuffled(table).reset_index(),
    "column, then sorted": lambda table: shuffled(shuffled(table).reset_index()),
    "polars": lambda table: pl.from_pandas(shuffled(table).reset_index()),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ids", IDS)
def test_the_clinical_table_is_matched_wherever_its_ids_are(ids, form):
    X, clinical = tables(IDS[ids])
    kept, y = survival_target(X, FORMS[form](clinical), **COLUMNS)
    assert kept.equals(X)
    assert_array_equal(y["time"], clinical["days"])
    assert y.ids.tolist() == IDS[ids]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ids", IDS)
def test_both_tables_may_hold_their_ids_in_a_column(ids, form):
    X, clinical = tables(IDS[ids])
    kept, y = survival_target(X.reset_index(), FORMS[form](clinical), **COLUMNS)
    assert kept.equals(X)
    assert_array_equal(y["time"], clinical["days"])


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize("first", [lambda X: X, pd.DataFrame.reset_index])
def test_blocks_are_matched_wherever_their_ids_are(ids, form, first):
    X, _ = tables(IDS[ids])
    joined = join_blocks({"a": first(X), "b": FORMS[form](X)})
    assert joined.index.tolist() == IDS[ids]
    assert_array_equal(joined, np.hstack([X, X]))


def test_sorted_row_numbers_are_labels():
    X, clinical = (table.reset_index(drop=True) for table in tables(IDS["text"]))
    _, y = survival_target(X, clinical.sort_values("days"), **COLUMNS)
    assert_array_equal(y["time"], clinical["days"])
    with pytest.raises(ValueError, match="same order"):
        CoxRegression().fit(X.sort_values("A"), y)


@pytest.mark.parametrize("ids", ["text", "from one", "scattered"])
def test_a_table_without_ids_is_refused_beside_one_with_them(ids):
    X, clinical = tables(IDS[ids])
    bare_X = X.reset_index(drop=True)
    bare_clinical = clinical.reset_index(drop=True)
    _, y = survival_target(X, clinical, **COLUMNS)
    for call in [
        lambda: survival_target(X, bare_clinical, **COLUMNS),
        lambda: survival_target(X, shuffled(bare_clinical), **COLUMNS),
        lambda: survival_target(bare_X, clinical, **COLUMNS),
        lambda: join_blocks({"a": X, "b": bare_X}),
        lambda: concordance_index(y, bare_X["A"]),
        lambda: concordance_index(bare_clinical, X["A"]),
        lambda: cross_val_risk(CoxRegression(), X, y, groups=bare_clinical["days"]),
    ]:
        with pytest.raises(ValueError, match="row numbers in place of sample ids"):
            call()


def test_a_plain_csv_keeps_the_signal_of_melanoma(cohort, tmp_path):
    data = cohort("melanoma_tcga")
    known = data.clinical[data.clinical["os_days"] > 0].dropna(subset="os_event")
    X = data.expression.loc[known.index].iloc[:, ::4]
    shuffled(known).to_csv(tmp_path / "clinical.csv")
    clinical = pd.read_csv(tmp_path / "clinical.csv")
    X, y = survival_target(X, clinical, time="os_days", event="os_event")
    assert concordance_index(y, cross_val_risk(BlockRidgeCox(), X, y, cv=3)) > 0.6


@pytest.mark.parametrize(
    "select",
    [
        lambda y: y[::-2],
        lambda y: y[y["event"]],
        lambda y: y[[3, 1, 1]],
        lambda y: y.take([5, 2]),
        lambda y: y.repeat(2),
        lambda y: np.sort(y, order="time"),
        lambda y: np.delete(y, 4),
        lambda y: np.concatenate([y[20:], y[:5]]),
        lambda y: train_test_split(y, random_state=0)[0],
        lambda y: pickle.loads(pickle.dumps(y[::-1])),
        lambda y: copy.deepcopy(y[::-1]).copy(),
    ],
)
def test_ids_follow_their_outcomes(select):
    X, clinical = tables(IDS["text"])
    selected = select(survival_target(X, clinical, **COLUMNS)[1])
    assert_array_equal(selected["time"], clinical.loc[selected.ids, "days"])


def test_the_outcome_is_still_scikit_survivals():
    X, y = survival_target(*tables(IDS["text"]), **COLUMNS)
    assert y.dtype.names == ("event", "time")
    assert CoxPHSurvivalAnalysis().fit(X, y).coef_ == pytest.approx(
        CoxRegression(ties="breslow").fit(X, y).coef_, rel=1e-5
    )


def test_fitting_refuses_another_order_and_never_undoes_a_shuffle():
    X, y = survival_target(*tables(IDS["text"]), **COLUMNS)
    model = CoxRegression().fit(X, y)
    for call in (CoxRegression().fit, model.score):
        with pytest.raises(ValueError, match=r"np\.array\(y\)"):
            call(shuffled(X), y)
    with pytest.raises(ValueError, match=r"np\.array\(y\)"):
        cross_val_risk(model, shuffled(X), y)
    options = {"cv": 2, "n_permutations": 9, "scoring": concordance_scorer}
    *_, p_value = permutation_test_score(model, X, np.array(y), **options)
    assert p_value == 0.1


def test_metrics_match_by_id():
    X, y = survival_target(*tables(IDS["text"]), **COLUMNS)
    risk = X["A"]
    assert concordance_index(y, risk.sort_values()) == concordance_index(
        y, risk.to_numpy()
    )
    assert logrank_test(y, risk.sort_values() > 0).equals(logrank_test(y, risk > 0))
    twice = pd.concat([risk, risk + 0.5])
    y_twice = np.concatenate([y, y])
    assert concordance_index(y_twice, twice.sort_values()) == concordance_index(
        y_twice, twice
    )
    with pytest.raises(ValueError, match="lacks 1 of the 30 samples: 'P0'"):
        concordance_index(y, risk.iloc[1:])


def test_normal_tissue_is_named_and_dropped():
    samples = ["TCGA-AA-0001-01A", "TCGA-AA-0001-11A", "TCGA-AA-0002-06"]
    X = pd.DataFrame({"A": [1.0, 2, 4]}, samples)
    clinical = pd.DataFrame({"days": [50, 50, 80], "dead": [1, 1, 0]}, samples)
    told = r"2 patients, with 1 events.*1 of normal tissue: 'TCGA-AA-0001-11A'"
    with pytest.warns(UserWarning, match=told):
        kept, _ = survival_target(X, clinical, **COLUMNS)
    assert kept["A"].tolist() == [1, 4]


@pytest.mark.parametrize("how", ["inner", "outer"])
def test_ids_spelt_in_two_ways_are_named(how):
    expression = pd.DataFrame({"A": [1.0, 2, 3]}, ["AB-001", "AB002", "AB003"])
    clinical = pd.DataFrame({"age": [50, 60, 70]}, ["AB-001", "AB-002", "AB-003"])
    with pytest.warns(UserWarning, match="'AB002' and 'AB-002'.*punctuation") as caught:
        join_blocks({"expr": expression, "clin": clinical}, how=how)
    assert "outer" not in str(caught[0].message)


def pair_with(function, X, clinical):
    if function == "join_blocks":
        return join_blocks({"expr": X, "clin": clinical})
    return survival_target(X, clinical, **COLUMNS)


@pytest.mark.parametrize("function", ["survival_target", "join_blocks"])
class TestTablesStraightFromFiles:
    def test_id_columns_spelt_differently_are_not_paired_by_position(self, function):
        X, clinical = tables(IDS["text"])
        X = X.rename(index=str.lower).reset_index()
        with pytest.raises(ValueError, match="letter case"):
            pair_with(function, X, shuffled(clinical).reset_index())

    def test_numbers_under_any_heading_are_not_paired_by_position(self, function):
        X, clinical = (t.rename_axis("No.") for t in tables(IDS["scattered"]))
        with pytest.raises(ValueError, match=r"set_index\('No.'\)"):
            pair_with(function, X.reset_index(), shuffled(clinical).reset_index())

    def test_a_table_without_ids_is_refused_beside_a_column_of_them(self, function):
        X, clinical = tables(IDS["text"])
        clinical = shuffled(clinical).reset_index()
        with pytest.raises(ValueError, match="row numbers in place of sample ids"):
            pair_with(function, X.reset_index(drop=True), clinical)


def test_features_cut_from_the_clinical_table_keep_their_rows():
    X, clinical = tables(IDS["text"])
    whole = X.join(clinical).reset_index()
    _, y = survival_target(whole[["A", "B"]], whole, **COLUMNS)
    assert_array_equal(y["time"], clinical["days"])


def test_the_row_numbers_of_a_filtered_table_are_not_taken_for_ids():
    X, clinical = tables(IDS["from one"])
    filtered = shuffled(clinical).rename_axis("No.").reset_index().drop(index=[0, 7])
    with pytest.raises(ValueError, match=r"set_index\('No.'\)"):
        survival_target(X, filtered, **COLUMNS)


def test_an_id_column_for_each_assay_is_no_conflict():
    X, clinical = tables(IDS["text"])
    archive = shuffled(clinical).rename_axis("sampleID").reset_index()
    archive["assay_id"] = archive["sampleID"].where(archive["sampleID"] != "P29")
    _, y = survival_target(X[:29], archive, **COLUMNS)
    assert_array_equal(y["time"], clinical["days"][:29])


def test_clinical_rows_that_repeat_an_outcome_are_one_patient():
    X, clinical = tables(IDS["text"])
    treatments = [clinical.assign(treatment=name) for name in ["drug", "radiation"]]
    _, y = survival_target(X, shuffled(pd.concat(treatments)).reset_index(), **COLUMNS)
    assert_array_equal(y["time"], clinical["days"])
    treatments[1]["days"] += 1
    with pytest.raises(ValueError, match="duplicated sample ids"):
        survival_target(X, pd.concat(treatments), **COLUMNS)
