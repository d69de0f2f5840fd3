import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sksurv.datasets import load_whas500
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.nonparametric import nelson_aalen_estimator

from sklearn_omics.datasets import make_multiomics
from sklearn_omics.survival import CoxRegression
from tests.survival.checks import SurvivalChecks


class TestChecks(SurvivalChecks):
    estimator = CoxRegression(5.0)


@pytest.fixture(scope="module")
def whas():
    return load_whas500()


def breslow_likelihood(y, risk):
    at_risk = y["time"][None, :] >= y["time"][:, None]
    return (risk - np.log(at_risk @ np.exp(risk)))[y["event"]].sum()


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


def test_score_is_the_held_out_partial_likelihood(study):
    X, y = study.factors.to_numpy(), study.y
    cox = CoxRegression().fit(X[7:], y[7:])
    risk = cox.predict(X)
    gains = [
        breslow_likelihood(y, r) - breslow_likelihood(y[7:], r[7:])
        for r in (risk, 0 * risk)
    ]
    assert_allclose(cox.score(X[:7], y[:7]), (gains[0] - gains[1]) / 7)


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
    assert_allclose(
        ridge.summary(X[40:], y[40:]), CoxRegression().fit(X[40:], y[40:]).summary()
    )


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
            CoxRegression().fit(design, y)
    with pytest.warns(ConvergenceWarning):
        CoxRegression(max_iter=1).fit(X, y)


def test_an_unseen_stratum_is_refused(study):
    X = study.factors.assign(site=["a", "b"] * 40)
    cox = CoxRegression(strata="site").fit(X, study.y)
    with pytest.raises(ValueError, match="'patient0' is in stratum 'c'"):
        cox.predict(X.assign(site="c"))
