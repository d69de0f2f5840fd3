"""ROC and calibration curves, for survival and for classes."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score, roc_curve
from sklearn.naive_bayes import GaussianNB

from sklearn_omics.metrics import time_dependent_auc
from sklearn_omics.model_selection import cross_val_risk, validate_models
from sklearn_omics.plotting import (
    SurvivalCalibrationDisplay,
    SurvivalRocDisplay,
    ValidationDisplay,
)
from sklearn_omics.survival import CoxRegression

QUICK = {"n_resamples": 40}


def make_classes(n_classes, n_samples=90):
    rng = np.random.default_rng(0)
    ids = [f"p{number}" for number in range(n_samples)]
    y = pd.Series(np.resize(list("ABCDEF")[:n_classes], n_samples), ids)
    noise = rng.normal(size=(n_samples, n_classes))
    return (pd.get_dummies(y) + noise).round(1), y  # rounding makes ties


def legend(display):
    return [text.get_text() for text in display.ax_.get_legend().get_texts()]


def test_the_curve_of_survival_has_its_area_and_an_interval(study):
    y = pd.DataFrame(np.array(study.y), study.X.index)
    display = SurvivalRocDisplay.from_predictions(
        y, study.risk.sort_values(), time=500, time_unit="days", **QUICK
    )
    fpr, tpr = display.line_.get_data()
    area = time_dependent_auc(np.array(study.y), study.risk.to_numpy(), 500)
    assert_allclose([np.trapezoid(tpr, fpr), display.roc_auc], area)
    low, high = display.interval
    assert low < area < high
    expected = f"At 500 days\nAUC {area:.2f} (95% CI {low:.2f} to {high:.2f})"
    assert legend(display) == [expected]
    model = CoxRegression().fit(study.risk.to_frame(), y)
    display = SurvivalRocDisplay.from_estimator(
        model, study.risk[::-1].to_frame(), y, time=500, n_resamples=0
    )
    assert legend(display) == [f"At time 500\nAUC {area:.2f}"]


def test_two_classes_give_scikit_learns_curve():
    X, y = make_classes(2)
    display = SurvivalRocDisplay.from_predictions(y[::-1], X["B"], **QUICK)
    fpr, tpr, _ = roc_curve(y, X["B"], pos_label="B")
    assert_allclose(display.line_.get_data(), [fpr, tpr])
    assert_allclose(display.roc_auc, roc_auc_score(y, X["B"]))
    assert legend(display)[0].startswith("Positive class: B\nAUC")


@pytest.mark.parametrize("n_classes", [3, 6])
def test_more_classes_have_a_curve_each_against_the_rest(n_classes):
    X, y = make_classes(n_classes)
    display = SurvivalRocDisplay.from_predictions(y, X.iloc[::-1, ::-1], **QUICK)
    areas = [roc_auc_score(y == name, X[name]) for name in X]
    assert_allclose(display.classes["roc_auc"], areas)
    assert_allclose(display.roc_auc, np.mean(areas))
    assert display.classes.eval("ci_low < roc_auc < ci_high").all()
    for name, line in zip(X, display.line_, strict=True):
        assert_allclose(line.get_data(), roc_curve(y == name, X[name])[:2])
        assert line.get_label().startswith(name)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("as_table", [pd.DataFrame, np.array])
def test_a_fitted_classifier_is_judged_by_its_own_scores(n_classes, as_table):
    X, y = make_classes(n_classes)
    model = GaussianNB().fit(as_table(X), y)
    chances = model.predict_proba(as_table(X))
    expected = roc_auc_score(
        y, chances[:, 1] if n_classes == 2 else chances, multi_class="ovr"
    )
    labels = y[::-1] if as_table is pd.DataFrame else y
    display = SurvivalRocDisplay.from_estimator(model, as_table(X), labels, **QUICK)
    assert_allclose(display.roc_auc, expected)


def test_the_interval_is_as_wide_as_hanley_and_mcneil_say():
    X, y = make_classes(2, 200)
    display = SurvivalRocDisplay.from_predictions(y, X["B"])
    area = display.roc_auc
    overlaps = area / (2 - area) + 2 * area**2 / (1 + area) - 2 * area**2
    error = np.sqrt((area * (1 - area) + 99 * overlaps) / 100**2)
    assert np.ptp(display.interval) == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_a_patients_second_row_does_not_narrow_the_interval():
    X, y = make_classes(2)
    once = SurvivalRocDisplay.from_predictions(y, X["B"], **QUICK)
    for labels in (y, np.tile(y, 2)):
        twice = SurvivalRocDisplay.from_predictions(
            labels, pd.concat([X["B"]] * 2), **QUICK
        )
        assert_allclose(twice.interval, once.interval)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_cross_validated_scores_get_a_wider_interval(n_classes):
    X, y = make_classes(n_classes)
    risk = cross_val_risk(LogisticRegression(), X, y, cv=3)
    held_out = SurvivalRocDisplay.from_predictions(y, risk, **QUICK)
    fixed = SurvivalRocDisplay.from_predictions(y, risk, cross_validated=False, **QUICK)
    assert_allclose(np.ptp(held_out.interval), np.sqrt(2) * np.ptp(fixed.interval))


def test_no_interval_of_zero_width_is_printed():
    perfect = SurvivalRocDisplay.from_predictions([0, 1] * 5, [0.1, 0.9] * 5, **QUICK)
    assert_allclose(perfect.interval, [0.025 ** (1 / 5), 1])
    backwards = SurvivalRocDisplay.from_predictions([0, 1] * 5, [0.9, 0.1] * 5, **QUICK)
    assert legend(backwards) == ["Positive class: 1\nAUC 0.00"]


def test_areas_have_two_decimals_and_only_a_perfect_one_reads_as_one():
    classes = pd.DataFrame(
        {"roc_auc": [0.991, 0.998, 1], "ci_low": 0.953, "ci_high": 1}, list("ABC")
    )
    rates = [np.array([0, 1])] * 3
    display = SurvivalRocDisplay(rates, rates, 0.996, classes=classes).plot()
    assert legend(display) == [
        "A: 0.99 (0.95 to 1.00)",
        "B: > 0.99 (0.95 to 1.00)",
        "C: 1.00 (0.95 to 1.00)",
    ]


def test_the_horizon_must_suit_the_outcome(study):
    with pytest.raises(ValueError, match="needs a horizon"):
        SurvivalRocDisplay.from_predictions(study.y, study.risk)
    with pytest.raises(ValueError, match="classes, which have no horizon"):
        SurvivalRocDisplay.from_predictions(study.risk > 0, study.risk, time=5)
    with pytest.raises(ValueError, match="have no finite risk"):
        SurvivalRocDisplay.from_predictions(study.risk > 0, study.risk.shift())
    with pytest.raises(ValueError, match="one class only"):
        SurvivalRocDisplay.from_predictions(study.risk > 99, study.risk)


def test_calibration_draws_observed_against_expected(study):
    y = pd.DataFrame(np.array(study.y), study.X.index)
    model = CoxRegression(10).fit(study.X, y)
    displays = [
        SurvivalCalibrationDisplay.from_estimator(model, study.X, given, time=500)
        for given in (y, y[::-1])
    ]
    expected = displays[0].calibration.groups[["expected", "observed"]]
    for display in displays:
        assert_allclose(display.ax_.lines[-1].get_xydata(), expected)


@pytest.mark.parametrize(("n_classes", "judged"), [(2, "B"), (3, "ABC")])
def test_calibration_of_classes_counts_each_bins_members(n_classes, judged):
    X, y = make_classes(n_classes, 96)
    model = LogisticRegression().fit(X, y)
    display = SurvivalCalibrationDisplay.from_estimator(model, X, y[::-1])
    chances = pd.DataFrame(model.predict_proba(X), X.index, model.classes_)
    for name, line in zip(judged, display.ax_.lines[1:], strict=True):
        table = pd.DataFrame({"expected": chances[name], "observed": y == name})
        assert_allclose(
            line.get_xydata(),
            table.groupby(pd.qcut(chances[name], 4, labels=False)).mean(),
        )
    assert display.ax_.get_xlabel().endswith("of B" if n_classes == 2 else "the class")


def test_every_metric_of_a_validated_classifier_has_a_forest():
    X, y = make_classes(3)
    cohorts = {"north": (X[:45], y[:45]), "south": (X[45:], y[45:])}
    models = {"logistic": LogisticRegression().fit(X, y)}
    table = validate_models(models, cohorts, n_resamples=20)
    metrics = [
        name for name in table["metric"].unique() if name[-2:] not in (":A", ":B")
    ]
    _, ax = plt.subplots()
    names = {
        ValidationDisplay(table, name).plot(ax).ax_.get_xlabel() for name in metrics
    }
    assert len(names) == len(metrics)
    assert "Odds ratio per SD, for C" in names
