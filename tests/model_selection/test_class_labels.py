"""The evaluations of survival take class labels too."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, LeaveOneOut, cross_validate
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from sklearn_omics._core.study import Study
from sklearn_omics.classification import BlockRidgeClassifier
from sklearn_omics.metrics import (
    bootstrap_interval,
    concordance_index,
    concordance_scorer,
    survival_calibration,
)
from sklearn_omics.model_selection import (
    EventStratifiedKFold,
    LeavePairOut,
    compare_models,
    cross_val_risk,
    permutation_test_risk,
)
from sklearn_omics.model_selection._rebalancing import rebalanced
from sklearn_omics.survival import CoxRegression, Pelora

NAMES = np.array(["Basal", "Her2", "LumA"])


def subtypes(n_classes, n_samples=60):
    X, codes = make_classification(
        n_samples,
        6,
        n_informative=4,
        n_redundant=0,
        n_classes=n_classes,
        n_clusters_per_class=1,
        class_sep=1.5,
        random_state=0,
    )
    ids = [f"P{number}" for number in range(n_samples)]
    return pd.DataFrame(X, ids).add_prefix("G"), pd.Series(NAMES[codes], ids)


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(), GaussianNB(), SVC(), BlockRidgeClassifier(), Pelora(1)],
    ids=lambda model: type(model).__name__,
)
def test_any_classifier_scores_the_second_class(model):
    X, y = subtypes(2)
    risk = cross_val_risk(model, X, y.sort_values())
    assert risk.index.equals(X.index)
    assert roc_auc_score(y == "Her2", risk) > 0.9
    assert concordance_index(y, risk[::-1]) == pytest.approx(roc_auc_score(y, risk))


@pytest.mark.parametrize("cv", [None, LeavePairOut()], ids=repr)
def test_several_classes_get_a_column_each(cv):
    X, y = subtypes(3, 18)
    risk = cross_val_risk(GaussianNB(), X, y, cv=cv)
    assert risk.columns.tolist() == NAMES.tolist()
    areas = [roc_auc_score(y == name, risk[name]) for name in NAMES]
    assert concordance_index(y, risk.iloc[::-1, ::-1]) == pytest.approx(np.mean(areas))
    assert np.mean(areas) > 0.7


@pytest.mark.parametrize(
    "model",
    [LogisticRegression(C=1e-4), SVC(), DecisionTreeClassifier(random_state=0)],
    ids=lambda model: type(model).__name__,
)
def test_leave_one_out_reads_chance_on_noise(model):
    # Pooled probabilities read 0.0 here with the first model, and percentiles 1.0.
    y = np.arange(18) < 6
    areas = []
    for seed in range(25):
        X = np.random.default_rng(seed).standard_normal((18, 50))
        areas.append(roc_auc_score(y, cross_val_risk(model, X, y, cv=LeaveOneOut())))
    assert abs(np.mean(areas) - 0.5) < 0.09  # two and a half standard errors


def test_a_model_that_separates_noise_reveals_no_held_out_class():
    y = np.arange(15) < 5
    model = LogisticRegression(C=1e4, fit_intercept=False)
    areas = []
    for seed in range(12):
        X = np.random.default_rng(seed).standard_normal((15, 2000))
        areas.append(roc_auc_score(y, cross_val_risk(model, X, y, cv=LeaveOneOut())))
    assert abs(np.mean(areas) - 0.5) < 0.13  # two and a half standard errors


@pytest.mark.parametrize("cv", [5, EventStratifiedKFold(4, n_repeats=2)])
def test_small_stratified_folds_reveal_no_held_out_class(cv):
    # Each sample has a feature of its own, so a new one scores zero, and only the class
    # counts of its fold could rank it.
    y = np.arange(23) < 7
    risk = cross_val_risk(RidgeClassifier(fit_intercept=False), np.eye(23), y, cv=cv)
    assert roc_auc_score(y, risk) == 0.5
    study = Study.of(np.eye(23), y)
    counts = {
        (y[train].sum(), len(train)) for train, _ in rebalanced(study, study.splits(cv))
    }
    assert len(counts) == 1


@pytest.mark.parametrize(("n_samples", "cv"), [(53, 5), (23, KFold(5))])
def test_large_or_unstratified_folds_keep_all_their_patients(n_samples, cv):
    study = Study.of(np.eye(n_samples), np.arange(n_samples) < 7)
    splits = study.splits(cv)
    assert rebalanced(study, splits) is splits


def test_every_fold_of_leave_one_out_has_the_same_class_counts():
    X, y = subtypes(3, 18)
    study = Study.of(X, y)
    for train, _ in rebalanced(study, study.splits(LeaveOneOut())):
        assert (
            y.iloc[train]
            .value_counts()
            .sort_index()
            .equals(y.value_counts().sort_index() - 1)
        )
    risk = cross_val_risk(GaussianNB(), X, y, cv=LeaveOneOut())
    test = permutation_test_risk(GaussianNB(), X, y, cv=LeaveOneOut(), n_permutations=1)
    assert test.score == concordance_index(y, risk)


def test_a_held_out_class_never_reaches_its_own_risk():
    X, y = subtypes(2, 20)
    flipped = y.copy()
    flipped.iloc[0] = "Her2" if y.iloc[0] == "Basal" else "Basal"
    risk = cross_val_risk(GaussianNB(), X, y, cv=KFold(4))
    assert cross_val_risk(GaussianNB(), X, flipped, cv=KFold(4))["P0"] == risk["P0"]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_comparisons_equal_scikit_learns_scores(n_classes):
    X, y = subtypes(n_classes)
    cv = EventStratifiedKFold(3)
    models = {"logistic": LogisticRegression(), "svm": SVC()}
    table = compare_models(models, X, y, cv=cv).set_index(["model", "metric"])["score"]
    scoring = {
        "auc": concordance_scorer if n_classes == 3 else "roc_auc",
        "balanced_accuracy": "balanced_accuracy",
        "log_loss": "neg_log_loss",
        "brier": "neg_brier_score",
    }
    codes = NAMES.searchsorted(y)
    expected = cross_validate(models["logistic"], X, codes, cv=cv, scoring=scoring)
    for metric in scoring:
        assert_allclose(
            table["logistic", metric], abs(expected[f"test_{metric}"].mean())
        )
    assert table["svm"].isna().tolist() == [False, False, True, True]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_tests_and_intervals_find_real_classes(n_classes):
    X, y = subtypes(n_classes)
    assert permutation_test_risk(GaussianNB(), X, y, n_permutations=9).p_value == 0.1
    risk = cross_val_risk(GaussianNB(), X, y)
    interval = bootstrap_interval(concordance_index, y, risk, n_resamples=50)
    assert 0.6 < interval.low < interval.estimate <= interval.high <= 1


def test_the_bootstrap_takes_scikit_learns_metrics():
    X, y = subtypes(2)
    options = {"n_resamples": 20, "random_state": 0}
    assert_allclose(
        bootstrap_interval(roc_auc_score, y, X["G0"].sort_values(), **options),
        bootstrap_interval(concordance_index, y, X["G0"], **options),
    )


def test_calibration_finds_the_planted_slope():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((8000, 1))
    log_odds = np.where(np.arange(8000) < 4000, 2, 1) * X[:, 0]
    y = np.where(rng.logistic(size=8000) < log_odds, "yes", "no")
    model = LogisticRegression().fit(X[:4000], y[:4000])
    summary, groups, _ = survival_calibration(model, X[4000:], y[4000:])
    assert summary.loc["slope", "estimate"] == pytest.approx(0.5, abs=0.05)
    assert summary.loc["observed", "estimate"] == np.mean(y[4000:] == "yes")
    assert groups["observed"].iloc[0] > groups["expected"].iloc[0]


def test_each_of_several_classes_is_calibrated():
    X, y = subtypes(3)
    summary, groups, _ = survival_calibration(
        LogisticRegression(), X, y, cv=3, n_bins=2
    )
    observed = summary.xs("observed", level="measure")["estimate"]
    assert_allclose(observed, y.value_counts(normalize=True)[NAMES])
    assert_array_equal(groups["class"], NAMES.repeat(2))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda y: y.rename(index=lambda name: f"other {name}"), "share no sample"),
        (lambda y: y.iloc[1:], "lacks 1 of the 60 samples: 'P0'"),
        (lambda y: y.mask(y.index == "P3"), "'P3' have no class"),
        (lambda y: y.replace("Her2", "Basal"), "one class only"),
        (lambda y: y.mask(y.index == "P3", "Normal"), "'Normal' is too rare"),
        (lambda y: np.linspace(0, 1, 60), "continuous values"),
        (lambda y: 10 * np.arange(60), "continuous values"),
        (lambda y: np.sqrt(4 * np.arange(60)).astype(int), "continuous values"),
    ],
)
@pytest.mark.parametrize("cv", [None, LeaveOneOut()], ids=repr)
def test_unusable_labels_say_why(spoil, cause, cv):
    X, y = subtypes(2)
    with pytest.raises(ValueError, match=cause):
        cross_val_risk(GaussianNB(), X, spoil(y), cv=cv)


def test_a_survival_model_is_told_that_it_needs_survival():
    with pytest.raises(ValueError, match="y must be a survival outcome"):
        cross_val_risk(CoxRegression(), *subtypes(2))


def test_groups_follow_the_rows_when_numbered_labels_come_in_another_order():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20, 30)).repeat(2, axis=0))
    patient = pd.Series(np.arange(20).repeat(2))
    labels = patient % 2
    shuffled = labels.sample(frac=1, random_state=0)
    assert_array_equal(
        cross_val_risk(GaussianNB(), X, shuffled, groups=patient),
        cross_val_risk(GaussianNB(), X, labels, groups=patient),
    )


def test_an_archives_word_for_missing_is_no_class():
    labels = ["yes", "no"] * 10 + ["[Not Available]"] * 5
    with pytest.raises(ValueError, match=r"no class in y.*Not Available"):
        cross_val_risk(GaussianNB(), np.eye(25), labels)


def test_scores_of_pairs_of_classes_are_not_taken_for_the_classes():
    with pytest.raises(ValueError, match="decision_function_shape='ovr'"):
        cross_val_risk(SVC(decision_function_shape="ovo"), np.eye(15), [0, 1, 2] * 5)


def test_the_name_of_a_column_is_no_list_of_groups():
    with pytest.raises(TypeError, match=r"clinical\['patient'\]"):
        cross_val_risk(GaussianNB(), np.eye(10), [0, 1] * 5, groups="patient")
