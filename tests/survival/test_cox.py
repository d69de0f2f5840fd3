import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import chi2
from sklearn import clone, config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.datasets import load_whas500
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import kaplan_meier_estimator, nelson_aalen_estimator

from sklearn_omics.datasets import make_multiomics
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target
from tests.survival.checks import SurvivalChecks


class TestChecks(SurvivalChecks):
    estimator = CoxRegression(5.0)


@pytest.fixture(scope="module")
def whas():
    return load_whas500()


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize(
    ("model", "strata"), [("full", None), ("strata_gender", "gender")]
)
def test_tables_equal_r(model, strata, ties, whas, reference):
    def read(name):
        path = reference / f"reference/survival/coxph_whas500_{name}.tsv"
        return pd.read_csv(path, sep="\t").query(
            "model == @model and ties == @ties", local_dict=key
        )

    key = {"model": model, "ties": ties}
    cox = CoxRegression(ties=ties, strata=strata).fit(whas[0].astype(float), whas[1])
    expected = read("coefficients").set_index("term")[["coef", "se", "z", "p"]]
    assert_allclose(
        cox.summary().loc[expected.index, ["coef", "se", "z", "p_value"]],
        expected,
        rtol=0,
        atol=1e-7,
    )
    tests = cox.global_tests()["statistic"]
    assert_allclose(
        [cox.null_log_likelihood_, cox.log_likelihood_, tests["score"], tests["wald"]],
        read("fit").iloc[0, 2:6].astype(float),
        rtol=0,
        atol=1e-7,
    )


def test_curves_and_hazard_check_equal_r(whas):
    # From survfit and cox.zph of R's survival 3.5-3.
    X, y = whas[0][["age", "hr", "chf", "gender"]], whas[1]
    cox = CoxRegression(strata="gender").fit(X, y)
    assert_allclose(
        cox.predict_survival_function(X.iloc[[0, 3]], times=[100, 1000]),
        [[0.785539636355, 0.501011600880], [0.821656500947, 0.569827315071]],
        rtol=1e-7,
    )
    for transform, expected in {
        "km": [0.330787127323, 0.627764190607, 0.106544130098, 0.976502065204],
        "rank": [0.101374032336, 0.233972863386, 0.007689833523, 0.429990382556],
        "identity": [0.094985567083, 0.001368359053, 0.238003249057, 0.425165218854],
    }.items():
        tests = cox.check_proportional_hazards(X, y, transform=transform)
        assert_allclose(tests["statistic"], expected, atol=1e-7)


@given(st.integers(15, 40), st.integers(2, 60), st.floats(0.5, 50), st.integers(0, 999))
def test_ridge_equals_scikit_survival_wide_or_not(n_samples, n_features, alpha, seed):
    data = make_multiomics(n_samples, n_features={"a": n_features}, random_state=seed)
    X, y = data.X.to_numpy(), data.y
    y["time"] = np.ceil(y["time"] / 100)
    penalty = np.append(1e-9, np.full(n_features - 1, alpha))
    peer = CoxPHSurvivalAnalysis(penalty, ties="efron", tol=1e-14).fit(X, y)
    ours = CoxRegression(alpha, unpenalized=[0]).fit(X, y)
    assert_allclose(ours.coef_, peer.coef_, atol=1e-5)


def test_score_is_the_likelihood_of_the_predicted_curves_less_the_nulls(study):
    X, y = study.factors.to_numpy(), study.y

    def likelihoods(model, rows):
        """Score the training patients, whose events are steps of the curves."""
        hazards = model.fit(rows, y).predict_cumulative_hazard_function(rows, True)
        cells = np.arange(80), model.unique_times_.searchsorted(y["time"])
        steps = np.diff(hazards, prepend=0)[cells]
        return np.log(np.where(y["event"], steps, 1)) - hazards[cells]

    cox = CoxRegression()
    gains = likelihoods(cox, X) - likelihoods(CoxRegression(), X[:, :0])
    alone = [cox.score(X[[row]], y[[row]]) for row in range(80)]
    assert_allclose(alone, gains, atol=1e-10)
    weights = np.arange(80)
    assert cox.score(X, y, weights) == pytest.approx(np.average(gains, weights=weights))
    # On the training patients it is also the gain in partial likelihood.
    partial = cox.log_likelihood_ - cox.null_log_likelihood_
    assert 80 * cox.score(X, y) == pytest.approx(partial)


def test_searches_work_with_metadata_routing(study):
    model = make_pipeline(StandardScaler(), CoxRegression())
    search = GridSearchCV(model, {"coxregression__alpha": [1, 1e4]}, cv=3)
    expected = search.fit(study.factors, study.y).cv_results_["mean_test_score"]
    with config_context(enable_metadata_routing=True):
        routed = search.fit(study.factors, study.y).cv_results_["mean_test_score"]
        assert search.best_estimator_.score(study.factors, study.y) > 0
    assert_allclose(routed, expected)


def test_no_features_give_the_null_model(study):
    nothing = np.empty((80, 0))
    cox = CoxRegression().fit(nothing, study.y)
    assert not cox.predict(nothing).any()
    assert cox.score(nothing[:3], study.y[:3]) == pytest.approx(0, abs=1e-12)
    assert cox.summary().empty
    hazard = cox.predict_cumulative_hazard_function(nothing[:1], return_array=True)[0]
    assert_allclose(
        hazard, nelson_aalen_estimator(study.y["event"], study.y["time"])[1]
    )


def test_summary_says_what_it_assumes(study):
    X, y = study.factors, study.y
    assert "chosen without the outcome" in str(CoxRegression().fit(X, y).summary())
    ridge = CoxRegression(1.0).fit(X[:40], y[:40])
    assert "p_value" not in ridge.summary()
    with pytest.raises(ValueError, match="penalised"):
        ridge.global_tests()
    refitted = ridge.summary(X[40:], y[40:])
    direct = CoxRegression().fit(X[40:], y[40:])
    assert_allclose(refitted.loc[:, :"p_value"], direct.summary().loc[:, :"p_value"])
    written = pd.read_csv(io.StringIO(refitted.to_csv()))
    assert set(written["test"]) == {"Wald on new patients"}
    assert_allclose(written["model_p_value"], direct.global_tests()["p_value"].iloc[0])


def test_unfit_designs_name_the_terms_and_alpha(study):
    X, y = study.factors.set_axis(list("abc"), axis=1), study.y
    for design, cause in [
        (X.assign(d=0.1), "constant.*'d'.*alpha"),
        (X.assign(d=X.a - X.c), "collinear.*'a', 'c', 'd'.*alpha"),
        (X.assign(d=y["time"].argsort().argsort()), "diverges.*'d'.*alpha"),
        (X.assign(d=~y["event"]), "diverges.*'d'.*alpha"),
        (study.X, "too many.*alpha"),
        (X.assign(d=np.nan), "NaN at sample 'patient0', feature 'd'"),
    ]:
        with pytest.raises(ValueError, match=cause):
            CoxRegression(0).fit(design, y)
    with pytest.warns(ConvergenceWarning):
        CoxRegression(max_iter=1).fit(X, y)


def test_the_default_falls_back_to_auto_with_one_wording(study):
    X, y = study.factors.set_axis(list("abc"), axis=1), study.y
    assert CoxRegression().fit(X, y).alpha_ == 0
    messages = set()
    for design in (X.assign(d=X.a - X.c), X.assign(d=~y["event"]), study.X):
        with pytest.warns(UserWarning, match="alpha='auto'") as caught:
            model = CoxRegression().fit(design, y)
        messages.update(str(warning.message) for warning in caught)
        auto = CoxRegression("auto").fit(design, y)
        assert model.alpha_ == auto.alpha_ > 0
        assert_allclose(model.coef_, auto.coef_)
        assert "p_value" not in model.summary()
    assert len(messages) == 1


def test_a_constant_term_has_no_estimate_and_changes_no_other(study):
    X, y = study.factors.set_axis(list("abc"), axis=1), study.y
    wider = X.assign(flat=0.1)[["a", "flat", "b", "c"]]
    cox = CoxRegression().fit(wider, y)
    assert cox.coef_[1] == 0
    assert cox.summary().loc["flat"].isna().all()
    plain = CoxRegression().fit(X, y)
    pd.testing.assert_frame_equal(cox.summary().drop("flat"), plain.summary())
    assert_allclose(
        cox.check_proportional_hazards(wider, y).drop("flat"),
        plain.check_proportional_hazards(X, y),
    )


@pytest.mark.parametrize("n_terms", [6, 100])
def test_auto_is_the_ridge_of_one_block_in_any_units(study, n_terms):
    X = study.X.iloc[:, :n_terms]
    auto = CoxRegression("auto").fit(X * np.geomspace(1e-3, 1e3, n_terms), study.y)
    block = BlockRidgeCox(1).fit(X, study.y)
    assert auto.alpha_ == pytest.approx(block.alpha_.item(), rel=0.05)
    peer = CoxPHSurvivalAnalysis(auto.alpha_, tol=1e-13)
    peer.fit(X / X.std(ddof=0), study.y)
    in_sds = auto.coef_ * np.geomspace(1e-3, 1e3, n_terms) * X.std(ddof=0)
    assert_allclose(in_sds, peer.coef_, atol=1e-6)


@pytest.mark.parametrize("alpha", [None, "auto", 50])
def test_spared_terms_are_free_unless_they_diverge(study, alpha):
    X = study.X.assign(risk=study.risk)
    spared = CoxRegression(alpha or "auto", unpenalized="risk").fit(X, study.y)
    assert spared.coef_[-1] > 0.5 > CoxRegression(50).fit(X, study.y).coef_[-1]
    X["risk"] = ~study.y["event"]
    with pytest.warns(UserWarning, match="no finite") as caught:
        model = CoxRegression(alpha, unpenalized="risk").fit(X, study.y)
    assert "unpenalized=" in str(caught[-1].message)
    assert -10 < model.coef_[-1] < 0


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("strata", [None, "N"])
def test_a_rare_level_or_stratum_ends_no_evaluation(study, strata):
    X = pd.DataFrame({"risk": study.risk, "N": ["N0", "N1"] * 40})[:20]
    X.iloc[:2, 1] = ["N2", "N3"]
    model = CoxRegression(strata=strata)
    assert np.isfinite(cross_val_risk(model, X, study.y[:20], cv=LeaveOneOut())).all()
    scores = cross_val_score(model, X, study.y[:20], cv=LeaveOneOut())
    assert np.isfinite(scores).all()


def test_an_unseen_stratum_gets_the_pooled_curve_and_a_warning(study):
    X = pd.DataFrame({"site": ["a", "b"] * 40}, study.X.index)
    cox = CoxRegression(strata="site").fit(X, study.y)
    with pytest.warns(UserWarning, match="strata 'c'"):
        hazard = cox.predict_cumulative_hazard_function(X.assign(site="c"), True)
    assert_allclose(
        hazard[0], nelson_aalen_estimator(study.y["event"], study.y["time"])[1]
    )
    with pytest.raises(ValueError, match=r"NaN.*'patient0'"):
        cox.predict_survival_function(X.assign(site=np.nan))


def test_the_curves_of_training_equal_scikit_survivals(whas):
    X, y = whas[0][["age", "hr"]], whas[1]
    cox = CoxRegression(ties="breslow").fit(X, y)
    times, followed = kaplan_meier_estimator(y["fstat"], y["lenfol"], reverse=True)
    assert_allclose(cox.unique_times_, times)
    assert_allclose(cox.censoring_curve_, followed)
    peer = CoxPHSurvivalAnalysis(tol=1e-13).fit(X - X.mean(), y)
    assert_allclose(cox.baseline_hazard_, [peer.cum_baseline_hazard_.y], rtol=1e-6)
    assert_allclose(cox.risk_quantiles_, np.percentile(cox.predict(X), range(101)))


@pytest.mark.parametrize("alpha", [None, "auto"])
def test_every_row_twice_tells_no_more(study, alpha):
    X, y = study.factors, study.y
    twice = np.arange(80).repeat(2)
    once = CoxRegression(alpha, ties="breslow").fit(X, y)
    # The ids reach the model through y alone, as after a decomposition.
    y = survival_target(X, pd.DataFrame(y, X.index), time="time", event="event")[1]
    again = clone(once).fit(X.to_numpy()[twice], y[twice])
    numbers = [fit.summary().select_dtypes(float) for fit in (once, again)]
    assert_allclose(*numbers, rtol=1e-6)
    assert_allclose(
        again.check_proportional_hazards(X.to_numpy()[twice], y[twice]),
        once.check_proportional_hazards(X, y),
        rtol=0.01,
    )


def test_two_early_deaths_of_carriers_get_the_likelihood_ratio_test(study):
    early = np.flatnonzero(study.y["event"])[
        study.y["time"][study.y["event"]].argsort()
    ]
    X = pd.DataFrame({"mutated": np.isin(np.arange(80), early[[1, 8]])}, study.X.index)
    cox = CoxRegression().fit(X, study.y)
    row = cox.summary().iloc[0]
    assert row["test"] == "likelihood ratio in training"
    statistic = 2 * (cox.log_likelihood_ - cox.null_log_likelihood_)
    assert row["p_value"] == pytest.approx(chi2.sf(statistic, 1))
    assert row["p_value"] > 5 * chi2.sf(row["z"] ** 2, 1)
    at_its_level = cox.summary(confidence_level=1 - row["p_value"])
    assert at_its_level["ci_low"].item() == pytest.approx(1)


def test_the_summary_names_reference_levels_and_covariates_are_declared(study):
    X = study.factors.add_prefix("f").assign(
        stage=np.resize(["I", "II", "III"], 80),
        site=np.repeat(["a", "b"], 40),
        age=np.arange(80.0) + 30,
        sex=np.resize(["f", "m"], 80),
    )
    cox = CoxRegression(1.0, strata="site", unpenalized="age").fit(X, study.y)
    references = cox.summary()["reference"].dropna().to_dict()
    assert references == {"stage=II": "I", "stage=III": "I", "sex=m": "f"}
    assert X.columns[cox.get_covariate_columns()].tolist() == ["site", "age"]
    with pytest.raises(ValueError, match="another unit"):
        cox.predict(X.assign(age=365 * X["age"]))


def test_a_term_that_varies_at_one_event_time_has_no_test_of_drift():
    rng = np.random.default_rng(0)
    time = np.append([1, 1], np.arange(2, 40))
    y = np.column_stack([np.arange(40) != 1, time])
    # One carrier dies and the other is censored, both at the first time.
    X = pd.DataFrame({"mutated": time == 1, "age": rng.normal(60, 9, 40)})
    y[2] = True, 1
    tests = CoxRegression().fit(X, y).check_proportional_hazards(X, y)
    assert np.isnan(tests.loc["mutated", "p_value"])
    assert tests["df"].tolist() == [0, 1, 1]
    assert tests.loc["global", "statistic"] == pytest.approx(
        tests.loc["age", "statistic"]
    )


def test_a_shift_between_strata_does_not_change_the_automatic_ridge(study):
    site = np.arange(80) % 2
    X = study.factors.add_prefix("factor").assign(site=site, size=3.0 * site)
    shifted = X.copy()
    shifted.iloc[:, :2] += 20.0 * site[:, None]
    near, far = (
        CoxRegression("auto", strata="site").fit(table, study.y).coef_
        for table in (X, shifted)
    )
    assert_allclose(far, near, atol=1e-6)
    assert abs(near[-1]) < 1e-6
