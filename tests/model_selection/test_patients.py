"""A patient's several rows are one group in every fold, resample and shuffle."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import RFECV, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
)
from sklearn.pipeline import make_pipeline

from sklearn_omics._core.study import Study
from sklearn_omics.metrics import bootstrap_interval, concordance_index, logrank_test
from sklearn_omics.model_selection import (
    EventStratifiedKFold,
    LeavePairOut,
    cross_val_risk,
    permutation_test_risk,
)
from sklearn_omics.model_selection._shuffling import Shuffler
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target

SAME_ID = "P{patient}"
BARCODE = "TCGA-ZZ-{patient:04d}-01{vial}"


def twice(seed, pattern=BARCODE, n_patients=24, n_features=60):
    """Give every patient a second, noisy row. The outcome is noise."""
    rng = np.random.default_rng(seed)
    ids = [pattern.format(patient=p, vial=v) for v in "AB" for p in range(n_patients)]
    values = np.tile(rng.standard_normal((n_patients, n_features)), (2, 1))
    X = pd.DataFrame(values + 0.2 * rng.standard_normal(values.shape), ids)
    outcome = {
        "days": np.tile(rng.exponential(500, n_patients), 2),
        "dead": np.tile(rng.random(n_patients) < 0.7, 2),
    }
    clinical = pd.DataFrame(outcome, ids)
    return survival_target(X.add_prefix("G"), clinical, time="days", event="dead")


@pytest.mark.parametrize("pattern", [SAME_ID, BARCODE])
def test_a_second_row_leaves_noise_at_chance(pattern):
    scores = []
    for seed in range(60):
        X, y = twice(seed, pattern, n_patients=50)
        scores.append(concordance_index(y, cross_val_risk(CoxRegression(10), X, y)))
    assert abs(np.mean(scores) - 0.5) < 0.03


@pytest.mark.parametrize(
    "cv",
    [
        None,
        LeaveOneOut(),
        LeavePairOut(),
        KFold(3, shuffle=True, random_state=0),
        GroupKFold(3),
        LeaveOneGroupOut(),
    ],
    ids=repr,
)
def test_every_splitter_deals_out_whole_patients(cv):
    X, y = twice(0, n_patients=10)
    for train, test in Study.of(X, y).splits(cv, cover=True):
        assert set(train % 10).isdisjoint(test % 10)
    assert cross_val_risk(CoxRegression(10), X, y, cv=cv).index.equals(X.index)


def test_barcodes_give_what_groups_would(reference):
    X = pd.read_csv(
        reference / "inputs/03_two_barcodes_expr.tsv", sep="\t", index_col=0
    )
    clinical = pd.read_csv(reference / "inputs/03_two_barcodes_survival.tsv", sep="\t")
    X, y = survival_target(X, clinical, time="OS.time", event="OS")
    risk = cross_val_risk(BlockRidgeCox(), X, y)
    declared = cross_val_risk(
        BlockRidgeCox(), X.reset_index(drop=True), np.array(y), groups=X.index.str[:12]
    )
    assert_allclose(risk, declared)
    assert concordance_index(y, risk) < 0.6  # split patients give 0.78


def test_our_splitter_keeps_patients_whole_in_scikit_learns_tools():
    X, y = twice(0)
    for train, test in EventStratifiedKFold().split(X, y):
        assert set(train % 24).isdisjoint(test % 24)


@pytest.mark.parametrize(
    "inner",
    [
        SequentialFeatureSelector(CoxRegression(1), n_features_to_select=1, cv=2),
        RFECV(LogisticRegression(), cv=2),
        GridSearchCV(CoxRegression(), {"alpha": [1]}, cv=LeaveOneOut()),
    ],
    ids=lambda step: type(step).__name__,
)
def test_inner_folds_keep_patients_whole(inner):
    X, y = twice(0, n_features=2)
    outcome = y["event"] if isinstance(inner, RFECV) else y
    fitted = Study.of(X, outcome).fit(make_pipeline(inner))
    for train, test in fitted[0].cv:
        assert set(train % 24).isdisjoint(test % 24)


def test_folds_within_inner_folds_are_refused():
    X, y = twice(0, n_features=2)
    selecting = make_pipeline(RFECV(CoxRegression(1), cv=2), CoxRegression(1))
    search = GridSearchCV(selecting, {"coxregression__alpha": [1]})
    with pytest.raises(ValueError, match="would split a patient's samples"):
        cross_val_risk(search, X, y)


def test_the_permutation_test_holds_its_level():
    p_values = [
        permutation_test_risk(
            CoxRegression(10), *twice(seed, n_features=10), cv=2, n_permutations=9
        ).p_value
        for seed in range(30)
    ]
    assert np.mean(p_values) > 0.4


def test_a_repeated_row_narrows_no_interval():
    X, y = twice(0)
    risk = pd.Series(np.tile(X["G0"].iloc[:24], 2), X.index)
    options = {"n_resamples": 50, "random_state": 0}
    assert_allclose(
        bootstrap_interval(concordance_index, y, risk, **options),
        bootstrap_interval(concordance_index, y[:24], risk.iloc[:24], **options),
    )
    assert logrank_test(y, risk > 0).equals(logrank_test(y[:24], risk.iloc[:24] > 0))


def test_tumour_and_normal_are_shuffled_within_their_patient():
    patients = [*range(10), *range(10), 10, 11, 12, 13]
    labels = np.array(["tumour"] * 10 + ["normal"] * 10 + ["tumour"] * 3 + ["normal"])
    shuffler = Shuffler.of(Study.of(np.zeros((24, 1)), labels, patients))
    draws = np.array([shuffler.shuffle(seed) for seed in range(50)]) == "tumour"
    assert_array_equal(draws[:, :10], ~draws[:, 10:20])
    assert_array_equal(draws[:, 20:].sum(axis=1), 3)
    assert 0.4 < draws[:, :10].mean() < 0.6
