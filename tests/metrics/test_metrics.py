import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sksurv import metrics as peer
from sksurv.compare import compare_survival
from sksurv.datasets import load_whas500
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis, IPCRidge

from sklearn_omics import MultipleFactorAnalysis, metrics
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.model_selection import EventStratifiedKFold, cross_val_risk
from sklearn_omics.survival import CoxRegression


def simulate(n_samples, seed):
    data = make_multiomics(n_samples, n_features={"a": 1}, random_state=seed)
    return data.y, data.risk.to_numpy()


@given(st.integers(40, 150), st.integers(0, 9999), st.booleans())
def test_metrics_equal_scikit_survival(n_samples, seed, tied):
    y, risk = simulate(n_samples, seed)
    if tied:
        y["time"], risk = np.ceil(y["time"] / 50), risk.round(1)
    y["event"][y["time"] == y["time"].max()] = True
    times = np.unique(np.quantile(y["time"], [0.3, 0.5, 0.7]))
    survival = 1 / (1 + np.exp(risk[:, None]) * np.arange(1, len(times) + 1))

    harrell = peer.concordance_index_censored(y["event"], y["time"], risk)[0]
    assert_allclose(metrics.concordance_index(y, risk), harrell)
    # At a tie, scikit-survival weighs an event by G(T), so censoring is moved after.
    y["time"] += 1e-6 * ~y["event"]
    times += 1e-3
    uno = peer.concordance_index_ipcw(y, y, risk, tau=times[-1])[0]
    assert_allclose(metrics.uno_concordance_index(y, risk, horizon=times[-1]), uno)
    areas = peer.cumulative_dynamic_auc(y, y, risk, times)[0]
    assert_allclose(metrics.time_dependent_auc(y, risk, times), areas)
    fpr, tpr, _ = metrics.time_dependent_roc_curve(y, risk, times[0])
    assert_allclose(np.trapezoid(tpr, fpr), areas[0])
    brier = peer.brier_score(y, y, survival, times)[1]
    assert_allclose(metrics.brier_score(y, survival, times), brier)


def test_follow_up_may_outlast_training():
    y, risk = simulate(200, 0)
    short = y[y["time"] < 2000]
    short["event"][short["time"].argmax()] = False
    area = metrics.time_dependent_auc(y, risk, 500, y_train=short)
    assert area == pytest.approx(metrics.time_dependent_auc(y, risk, 500), abs=0.01)


def test_undefined_metrics_name_the_cause():
    y, risk = simulate(30, 0)
    with pytest.raises(ValueError, match="nobody is followed longer"):
        metrics.time_dependent_auc(y, risk, 1e9)
    with pytest.raises(ValueError, match="no pair"):
        metrics.concordance_index(y[:1], risk[:1])
    with pytest.raises(ValueError, match="row 0 is nan"):
        metrics.concordance_index(y, risk * np.nan)
    with pytest.raises(ValueError, match="probability"):
        metrics.brier_score(y, risk, 100)


def test_bootstrap_intervals_cover_the_truth():
    truth = metrics.concordance_index(*simulate(100_000, 0))
    intervals = np.array(
        [
            metrics.bootstrap_interval(
                metrics.concordance_index,
                *simulate(120, seed),
                n_resamples=200,
                random_state=0,
            )
            for seed in range(1, 151)
        ]
    )
    assert np.mean((intervals[:, 1] < truth) & (truth < intervals[:, 2])) > 0.89


def test_repeated_samples_of_a_patient_do_not_narrow_the_interval():
    y, risk = simulate(60, 0)
    options = {"n_resamples": 100, "random_state": 0, "times": [300, 600]}
    once = metrics.bootstrap_interval(metrics.time_dependent_auc, y, risk, **options)
    options["groups"] = np.arange(60).repeat(3)
    thrice = metrics.bootstrap_interval(
        metrics.time_dependent_auc, y.repeat(3), risk.repeat(3), **options
    )
    assert_allclose(once, thrice)


@pytest.mark.parametrize(
    "last",
    [
        CoxRegression(),
        CoxPHSurvivalAnalysis(),
        CoxnetSurvivalAnalysis(fit_baseline_model=True),
    ],
)
def test_scorers_take_any_last_step(last):
    data = make_multiomics(200, random_state=0)
    model = make_pipeline(MultipleFactorAnalysis(3), last)
    for scorer, floor in [
        (metrics.concordance_scorer, 0.65),
        (metrics.make_uno_scorer(1000), 0.65),
        (metrics.make_auc_scorer([300, 600]), 0.7),
        (metrics.make_brier_scorer(500), -0.22),
    ]:
        scores = cross_val_score(
            model, data.X, data.y, cv=EventStratifiedKFold(3), scoring=scorer
        )
        assert scores.mean() > floor


def test_a_model_of_time_is_not_read_as_a_model_of_risk(study):
    model = IPCRidge().fit(study.factors, study.y)
    assert metrics.concordance_scorer(model, study.factors, study.y) > 0.6


def test_the_brier_scorer_is_defined_on_one_row(study):
    scorer = metrics.make_brier_scorer(500)
    scores = cross_val_score(
        CoxRegression(), study.factors, study.y, cv=LeaveOneOut(), scoring=scorer
    )
    assert -0.25 < scores.mean() < 0


def test_a_coin_has_a_brier_score_of_a_quarter_whatever_the_ties():
    y = [(True, 1), (False, 1), (True, 1), (False, 1), (False, 3), (True, 3)]
    assert metrics.brier_score(y, np.full(6, 0.5), 2) == pytest.approx(0.25)


def test_unos_concordance_on_yearly_data_equals_rs():
    X, y = load_whas500()
    y["lenfol"] = np.ceil(y["lenfol"] / 365.25)
    # survival 3.5: concordance(Surv(...) ~ age, reverse = TRUE, timewt = "n/G2")
    assert metrics.uno_concordance_index(y, X["age"]) == pytest.approx(
        0.784593064, abs=1e-7
    )


def test_the_logrank_test_equals_scikit_survivals():
    X, y = load_whas500()
    groups = pd.cut(X["age"], [0, 60, 75, 120], labels=["young", "middle", "old"])
    table = metrics.logrank_test(y, groups)
    assert table.index.tolist() == ["young", "middle", "old"]
    assert_allclose(
        table[["statistic", "p_value"]].iloc[0], compare_survival(y, groups)
    )
    cox = CoxPHSurvivalAnalysis(ties="efron").fit(pd.get_dummies(groups).iloc[:, 1:], y)
    assert_allclose(table["hazard_ratio"], [1, *np.exp(cox.coef_)], rtol=1e-6)


@pytest.mark.parametrize("as_input", [pd.DataFrame.copy, np.array])
def test_cross_validated_risks_are_recognised_after_sorting_and_cutting(
    study, as_input
):
    risk = cross_val_risk(CoxRegression(), as_input(study.factors), study.y)
    fixed = np.array(risk) - 1e-3 / 3
    tests = [metrics.logrank_test(study.y, one > 0.5) for one in (risk, fixed)]
    assert_allclose((1 + 2 / np.pi) * tests[0]["statistic"], tests[1]["statistic"])
    wide, narrow = (
        metrics.bootstrap_interval(
            metrics.concordance_index, study.y, one, n_resamples=50, random_state=0
        )
        for one in (risk, fixed)
    )
    assert wide.high - wide.low == pytest.approx(2**0.5 * (narrow.high - narrow.low))


def test_cross_validated_risks_are_recognised_under_another_name(study, tmp_path):
    risk = cross_val_risk(CoxRegression(), study.factors, study.y)
    risk.rename("score").to_csv(tmp_path / "risks.csv")
    saved = pd.read_csv(tmp_path / "risks.csv", index_col=0)["score"]
    options = {"n_resamples": 20, "random_state": 0}
    intervals = [
        metrics.bootstrap_interval(metrics.concordance_index, study.y, each, **options)
        for each in (risk, saved, risk.to_numpy())
    ]
    assert intervals[0] == intervals[1] == intervals[2]
