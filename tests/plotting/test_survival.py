"""Kaplan-Meier curves and forests, against closed forms and scikit-survival."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sksurv.compare import compare_survival
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from sklearn_omics.datasets import make_multiomics
from sklearn_omics.model_selection import cross_val_risk, validate_models
from sklearn_omics.plotting import (
    HazardRatioDisplay,
    KaplanMeierDisplay,
    ValidationDisplay,
)
from sklearn_omics.preprocessing import WithCovariates
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target


def labels(texts):
    return [text.get_text().strip() for text in texts]


def with_ids(X, y):
    outcomes = pd.DataFrame(np.array(y), X.index)
    return survival_target(X, outcomes, time="time", event="event")


@pytest.fixture(scope="module")
def patients():
    data = make_multiomics(
        120, n_features={"expr": 20, "cna": 10}, clinical=True, random_state=0
    )
    X, y = with_ids(data.X, data.y)
    return X, y, data.risk


def test_groups_are_matched_by_id_or_refused(patients):
    X, y, risk = patients
    groups = pd.qcut(risk, 3, ["a", "b", "c"])
    expected = compare_survival(np.array(y), groups.to_numpy())[1]
    shuffled = groups.sample(frac=1, random_state=0)
    for given in (shuffled, shuffled.reset_index(), groups.to_numpy()):
        assert_allclose(KaplanMeierDisplay.from_groups(y, given).p_value, expected)
    with pytest.raises(ValueError, match="row numbers"):
        KaplanMeierDisplay.from_groups(y, shuffled.reset_index(drop=True))
    with pytest.raises(ValueError, match="from_predictions"):
        KaplanMeierDisplay.from_groups(y, X["clin:age"].round())


def test_patients_without_a_label_are_left_out(patients):
    _, y, risk = patients
    groups = (risk > 0).astype(object).mask(np.arange(len(risk)) < 30)
    expected = compare_survival(np.array(y)[30:], groups[30:].to_numpy(bool))[1]
    for given in (groups, groups.dropna()[::-1], groups.to_numpy()):
        display = KaplanMeierDisplay.from_groups(y, given)
        assert display.at_risk[0].sum() == 90
        assert_allclose(display.p_value, expected)


def test_risks_and_new_patients_are_matched_by_id(patients):
    X, y, risk = patients
    expected = compare_survival(np.array(y), risk > risk.median())[1]
    display = KaplanMeierDisplay.from_predictions(y, risk.sort_values())
    assert_allclose(display.p_value, expected)
    model = CoxRegression().fit(risk.to_frame(), y)
    display = KaplanMeierDisplay.from_estimator(model, risk.sort_values().to_frame(), y)
    assert_allclose(display.p_value, expected)
    cox = CoxRegression().fit(X[["clin:age"]], y)
    refitted = HazardRatioDisplay.from_estimator(cox, X[["clin:age"]][::-1], y)
    assert_allclose(refitted.summary["coef"], cox.coef_)


@pytest.mark.parametrize("second_id", ["TCGA-AA-{:04}-01", "TCGA-AA-{:04}-06"])
def test_a_patients_second_row_changes_nothing(patients, second_id):
    _, y, risk = patients
    once = pd.DataFrame(np.array(y)).assign(risk=risk.to_numpy())
    twice = pd.concat(
        [
            once.rename(index="TCGA-AA-{:04}-01".format),
            once.rename(index=second_id.format),
        ]
    )
    expected = KaplanMeierDisplay.from_predictions(y, risk)
    for display in (
        KaplanMeierDisplay.from_predictions(twice[["event", "time"]], twice["risk"]),
        KaplanMeierDisplay.from_groups(
            twice[["event", "time"]], twice["risk"] > risk.median()
        ),
    ):
        assert_allclose(display.p_value, expected.p_value)
        assert_allclose(display.at_risk, expected.at_risk)
        assert_allclose(display.hazard_ratios, expected.hazard_ratios)
        assert_allclose(display.curves["ci_low"], expected.curves["ci_low"])


@pytest.mark.parametrize("n_carriers", [1, 3, 7, 9])
def test_a_binary_marker_gives_two_curves_however_common(n_carriers):
    marker = (np.arange(10) < n_carriers).astype(int)
    y = Surv.from_arrays(np.ones(10, dtype=bool), np.arange(1, 11))
    display = KaplanMeierDisplay.from_predictions(y, marker)
    assert display.at_risk[0].to_dict() == {"low": 10 - n_carriers, "high": n_carriers}
    assert_allclose(display.p_value, compare_survival(y, marker)[1])


def test_a_marker_that_seven_of_ten_have(reference):
    table = pd.read_csv(reference / "inputs" / "09_groups.csv")
    y = Surv.from_arrays(table["dead"] == 1, table["days"])
    display = KaplanMeierDisplay.from_predictions(y, table["mutated"])
    assert display.at_risk[0].tolist() == [3, 7]
    assert display.p_value == pytest.approx(0.00912, abs=5e-6)


@pytest.mark.parametrize("kind", [list, pd.Series, pd.Categorical])
def test_text_for_a_risk_points_to_from_groups(kind):
    y = Surv.from_arrays([True] * 4, [1, 2, 3, 4])
    with pytest.raises(ValueError, match="from_groups"):
        KaplanMeierDisplay.from_predictions(y, kind(["mutant", "wild"] * 2))


def test_a_risk_must_be_one_finite_number(patients):
    X, y, risk = patients
    with pytest.raises(ValueError, match="one value a sample"):
        KaplanMeierDisplay.from_predictions(y, X.iloc[:, :2])
    with pytest.raises(ValueError, match=f"'{risk.idxmax()}' have no finite risk"):
        KaplanMeierDisplay.from_predictions(y, risk.where(risk < risk.max()))


def test_medians_and_hazard_ratios_are_printed():
    times = np.array([1, 2, 4, 7, 3, 5, 6, 8, 9, 2.5, 10, 11])
    groups = np.repeat(["even", "odd", "survivors"], [4, 5, 3])
    y = Surv.from_arrays(times < 10, times)
    display = KaplanMeierDisplay.from_groups(y, groups, time_unit="years")
    assert_allclose(display.medians["median"], [3, 6, np.nan])
    indicators = pd.get_dummies(groups, drop_first=True, dtype=float)
    ratios = np.exp(CoxPHSurvivalAnalysis().fit(indicators, y).coef_)
    even, odd, survivors = labels(display.ax_.get_legend().get_texts())
    assert even.startswith("even: median 3.0 years (1.0 to not reached); reference")
    assert f"HR {ratios[0]:.2f} (" in odd
    assert survivors.startswith(f"survivors: median not reached; HR {ratios[1]:.2f}")
    assert display.ax_.get_xlabel() == "Time (years)"


def test_many_curves_have_no_bands_unless_asked(patients):
    _, y, risk = patients
    assert len(KaplanMeierDisplay.from_predictions(y, risk).ax_.collections) == 2
    display = KaplanMeierDisplay.from_predictions(y, risk, n_groups=4)
    assert len(display.ax_.collections) == 0
    assert len(display.plot(bands=True).ax_.collections) == 4


def test_cross_validated_risks_get_a_stricter_test_and_wider_intervals(patients):
    X, y, _ = patients
    risk = cross_val_risk(CoxRegression(1), X.iloc[:, :5], y, cv=3)
    fixed = KaplanMeierDisplay.from_predictions(y, risk, cross_validated=False)
    statistic = compare_survival(np.array(y), risk > risk.median())[0]
    assert_allclose(fixed.p_value, chi2.sf(statistic, 1))
    for display in (
        KaplanMeierDisplay.from_predictions(y, risk.sort_values()),
        KaplanMeierDisplay.from_groups(y, pd.qcut(risk, 2)),
    ):
        assert_allclose(display.p_value, chi2.sf(statistic / (1 + 2 / np.pi), 1))
        wide, narrow = (
            np.log(each.hazard_ratios.iloc[1, 1:]).diff().iloc[-1]
            for each in (display, fixed)
        )
        assert_allclose(wide, np.sqrt(1 + 2 / np.pi) * narrow)
        assert not (display.curves["ci_low"] > fixed.curves["ci_low"]).any()
        assert (display.curves["ci_low"] < fixed.curves["ci_low"]).mean() > 0.9
        assert "cross-validation" in display.ax_.get_legend().get_title().get_text()


@pytest.mark.parametrize(
    "model",
    [
        CoxRegression(),
        BlockRidgeCox(),
        make_pipeline(WithCovariates(PCA(1)), CoxRegression()),
    ],
    ids=["cox", "ridge", "encoded"],
)
def test_a_forest_shows_levels_under_their_feature_with_the_reference(patients, model):
    X, y, _ = patients
    X = X[[X.columns[0], "clin:age", "clin:stage"]]
    display = HazardRatioDisplay.from_estimator(model.fit(X, y))
    names = labels(display.ax_.get_yticklabels())
    assert names[1:] == ["age", "stage", "I", "II", "III"]
    drawn = [
        line.get_xdata()[0] for line in display.ax_.lines if line.get_marker() == "s"
    ]
    assert_allclose(drawn, np.insert(display.summary["hazard_ratio"].to_numpy(), 2, 1))
    texts = labels(display.ax_.texts)
    assert "reference" in texts
    assert ("Hazard ratio (95% CI)" in texts) != isinstance(model, BlockRidgeCox)


def test_a_level_may_hold_an_equals_sign():
    summary = pd.DataFrame(
        {"hazard_ratio": [2.0, 3.0], "reference": ["<65", "no"]},
        ["age=>=65", "size>=2=yes"],
    )
    names = labels(HazardRatioDisplay(summary).plot().ax_.get_yticklabels())
    assert names == ["age", "<65", ">=65", "size>=2", "no", "yes"]


def test_a_ridge_shows_its_largest_terms_whatever_their_unit(patients):
    X, y, _ = patients
    shown = [
        HazardRatioDisplay.from_estimator(BlockRidgeCox().fit(table, y), max_terms=5)
        for table in (X, X.assign(**{X.columns[-5]: X.iloc[:, -5] / 1000}))
    ]
    assert shown[0].summary.index.equals(shown[1].summary.index)
    assert "The largest 5 of 33 terms" in labels(shown[0].ax_.texts)[-1]


def test_a_model_without_hazard_ratios_is_refused(patients):
    X, y, _ = patients
    with pytest.raises(TypeError, match="End it with CoxRegression"):
        HazardRatioDisplay.from_estimator(CoxPHSurvivalAnalysis().fit(X.iloc[:, :2], y))


def test_the_forest_of_a_validation_draws_its_table(patients):
    X, y, _ = patients
    models = {
        "clinical": make_pipeline(WithCovariates("drop"), CoxRegression()),
        "ridge": BlockRidgeCox(),
    }
    for model in models.values():
        model.fit(X[:40], y[:40])
    cohorts = {"north": (X[40:80], y[40:80]), "south": (X[80:], y[80:])}
    table = validate_models(models, cohorts, n_resamples=20)
    for metric, rows in table.groupby("metric"):
        ax = ValidationDisplay(table, metric).plot().ax_
        rows = rows.sort_values("model", kind="stable").query("cohort != 'pooled'")
        drawn = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "s"]
        assert_allclose(drawn, rows["score"].dropna())
        is_ratio = metric in ("hazard_ratio", "observed_over_expected")
        assert ax.get_xscale() == ("log" if is_ratio else "linear")

    ax = ValidationDisplay(table, difference=True).plot().ax_
    assert labels(ax.get_yticklabels()) == ["ridge", "north", "south", "Pooled"]
    pooled = table.query("metric == 'concordance' and model == 'ridge'").iloc[-1]
    corners = ax.patches[0].get_xy()[:3, 0]
    assert_allclose(corners, pooled[["ci_low", "difference", "ci_high"]].astype(float))
    with pytest.raises(ValueError, match="no difference between models"):
        ValidationDisplay(table.query("model == 'clinical'"), difference=True).plot()
    with pytest.raises(ValueError, match="metric must be one of 'concordance'"):
        ValidationDisplay(table, "accuracy").plot()
