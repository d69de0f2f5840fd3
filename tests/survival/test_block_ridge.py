import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis

from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.interpret import signature_table
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.survival import BlockRidgeCox, CoxRegression
from sklearn_omics.survival._block_ridge._likelihood import CoxLikelihood
from sklearn_omics.survival._cox._solver import fit_cox
from tests.survival.checks import SurvivalChecks


class TestCommonChecks(SurvivalChecks):
    estimator = BlockRidgeCox()


@pytest.fixture
def tied():
    data = make_multiomics(70, n_features={"expr": 40, "cna": 20}, random_state=1)
    data.y["time"] = np.ceil(data.y["time"] / 100)
    return data.X, data.y


@pytest.mark.parametrize("n_strata", [1, 3])
@pytest.mark.parametrize(("ties", "tol"), [("breslow", 1e-12), ("efron", 0.03)])
def test_the_root_squares_to_the_information(tied, n_strata, ties, tol):
    y = tied[1]
    risk_sets = RiskSets(y["event"], y["time"], np.arange(70) % n_strata, ties=ties)
    risk = 0.5 * np.random.default_rng(0).standard_normal(70)
    information = risk_sets.derivatives(risk_sets.sums(risk, np.eye(70)), np.eye(70))[1]
    expansion = CoxLikelihood(risk_sets).expand(risk)
    square = expansion.transposed_root(expansion.root(np.eye(70)))
    assert np.linalg.norm(square - information) < tol * np.linalg.norm(information)


def test_coefficients_equal_scikit_survivals_ridge_at_the_chosen_penalties(tied):
    X, y = tied
    model = BlockRidgeCox().fit(X, y)
    penalties = model.alpha_.to_numpy().repeat([40, 20])
    peer = CoxPHSurvivalAnalysis(penalties, ties="efron", tol=1e-13)
    peer.fit(X / X.std(ddof=0), y)
    assert_allclose(model.coef_ * X.std(ddof=0), peer.coef_, atol=1e-6)


def test_the_penalties_are_near_the_best_laplace_evidence(tied):
    X, y = tied
    risk_sets = RiskSets(y["event"], y["time"])
    design = ((X - X.mean()) / X.std(ddof=0)).to_numpy()[risk_sets.order]

    def loss(logs):
        penalties = (np.array([40, 20]) / np.exp(logs)).repeat([40, 20])
        coef = fit_cox(design, risk_sets, penalties).coef
        sums = risk_sets.sums(design @ coef, design)
        spread = np.eye(60) + risk_sets.derivatives(sums, design)[1] / penalties
        prior = np.square((logs - np.log(0.1)) / 1.5).sum()
        return (
            -sums.log_likelihood
            + (penalties @ coef**2 + np.linalg.slogdet(spread)[1] + prior) / 2
        )

    ours = np.log([40, 20] / BlockRidgeCox().fit(X, y).alpha_.to_numpy())
    best = minimize(loss, ours, method="Nelder-Mead", options={"maxfev": 30}).fun
    assert loss(ours) - best < 0.05 < loss(np.log([0.1, 0.1])) - best


def test_a_block_of_noise_gets_little_weight():
    data = make_multiomics(500, clinical=True, missing=0.05, random_state=0)
    noise = pd.DataFrame(
        np.random.default_rng(0).standard_normal((500, 2000)), data.X.index
    )
    X = data.X.join(noise.add_prefix("noise:"))
    plain, model = (
        BlockRidgeCox().fit(table[:250], data.y[:250]) for table in (data.X, X)
    )
    assert model.block_weights_.sum() == pytest.approx(1)
    assert model.block_weights_["noise"] < 0.1
    scores = [
        concordance_index(data.y[250:], fit.predict(table[250:]))
        for fit, table in ((plain, data.X), (model, X))
    ]
    assert scores[1] > scores[0] - 0.01 > 0.68
    assert model.summary().loc["clin:stage=III", "hazard_ratio"] > 1


def test_absent_features_do_not_shrink_the_risks(study):
    model = BlockRidgeCox().fit(study.X, study.y)
    half = study.X.copy()
    half.iloc[:, ::2] = np.nan
    assert 0.8 < model.predict(half).std() / model.predict(study.X).std() < 1.1
    one_gap = study.X.assign(**{"expr:gene0": np.nan})
    assert_allclose(
        model.predict(one_gap), model.predict(one_gap.fillna(study.X.mean()))
    )
    with pytest.raises(ValueError, match=r"Nothing is observed.*patient0"):
        model.predict(half[:1] * np.nan)


def test_blocks_and_covariates_in_any_form(study):
    by_name = BlockRidgeCox(covariates="cna").fit(study.X, study.y)
    by_position = BlockRidgeCox(1, covariates=range(60, 100)).fit(
        study.X.to_numpy(), study.y
    )
    assert_allclose(by_position.coef_, by_name.coef_)
    assert not BlockRidgeCox(["expr"]).fit(study.X, study.y).coef_[60:].any()
    assert (
        not BlockRidgeCox()
        .fit(np.empty((80, 0)), study.y)
        .predict(np.empty((3, 0)))
        .any()
    )


def test_gapped_training_rows_get_their_recorded_risks():
    data = make_multiomics(missing=0.4, random_state=0)
    data.X.iloc[:5, :150] = np.nan
    model = BlockRidgeCox().fit(data.X, data.y)
    percentiles = np.percentile(model.predict(data.X), range(101))
    assert_allclose(percentiles, model.risk_quantiles_, atol=1e-10)
    filled = model.predict(data.X.fillna(data.X.mean()))
    assert model.predict(data.X)[5:].std() == pytest.approx(filled[5:].std(), rel=0.03)


def test_a_constant_block_gets_no_weight_and_ends_no_evaluation(study):
    X = study.X.assign(**{"mut:TP53": np.arange(80) == 0})
    with pytest.warns(UserWarning, match="Nothing varies.*'mut'"):
        model = BlockRidgeCox().fit(X[1:], study.y[1:])
    assert model.block_weights_["mut"] == 0
    without = BlockRidgeCox().fit(study.X[1:], study.y[1:])
    assert_allclose(model.predict(X), without.predict(study.X))
    with pytest.warns(UserWarning, match="Nothing varies"):
        risk = cross_val_risk(BlockRidgeCox(), X[:20], study.y[:20], cv=LeaveOneOut())
    assert np.isfinite(risk).all()


def test_an_array_must_say_what_its_blocks_are(study):
    with pytest.raises(ValueError, match=r"no column names.*set_output.*blocks=1"):
        make_pipeline(StandardScaler(), BlockRidgeCox()).fit(study.X, study.y)
    scaled = make_pipeline(StandardScaler(), BlockRidgeCox([60, 40]))
    assert_allclose(
        scaled.fit(study.X, study.y).predict(study.X),
        BlockRidgeCox().fit(study.X, study.y).predict(study.X),
        atol=1e-6,
    )


def test_a_block_that_only_sounds_clinical_is_asked_about(study):
    X = study.X.rename(columns=lambda name: name.replace("cna:", "clinseq:"))
    with pytest.raises(ValueError, match=r"clinseq.*covariates="):
        BlockRidgeCox().fit(X, study.y)
    assert_allclose(
        BlockRidgeCox(covariates=[]).fit(X, study.y).coef_,
        BlockRidgeCox().fit(study.X, study.y).coef_,
    )


def test_a_clinical_block_is_used_unless_both_parameters_leave_it_out():
    data = make_multiomics(clinical=True, random_state=0)
    for blocks, covariates, n_covariates in [
        (["expr"], None, 2),
        (None, [], 2),
        (["expr"], "clin:age", 1),
        (["expr"], [], 0),
    ]:
        model = BlockRidgeCox(blocks, covariates=covariates).fit(data.X, data.y)
        assert len(model.get_covariate_columns()) == n_covariates
        assert model.coef_[-3:].any() == (n_covariates > 0)


def test_changed_covariates_are_refused_and_another_case_mix_is_not():
    data = make_multiomics(clinical=True, random_state=0)
    model = BlockRidgeCox().fit(data.X, data.y)
    age = data.X["clin:age"]
    for changed, cause in [
        ({"clin:age": 365.25 * age}, "another unit"),
        ({"clin:stage": np.nan}, "absent or empty"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.predict(data.X.assign(**changed))
    assert np.isfinite(model.predict(data.X.assign(**{"clin:age": age + 15}))).all()


def test_nothing_of_an_ignored_column_is_saved(study):
    names = [f"surname {number % 70}" for number in range(80)]
    X = study.X.assign(name=names, weight=123456.0)
    model = BlockRidgeCox(["expr", "cna"]).fit(X, study.y)
    saved = pickle.dumps(model)
    assert b"surname" not in saved
    assert not model.mean_[-2:].any()
    assert_allclose(
        model.predict(X.assign(name="other")),
        BlockRidgeCox().fit(study.X, study.y).predict(study.X),
    )


def test_a_patients_second_row_is_not_taken_for_evidence(study):
    twice = np.arange(80).repeat(2)
    model = BlockRidgeCox().fit(study.X.iloc[twice], study.y[twice])
    assert_allclose(model.coef_, BlockRidgeCox().fit(study.X, study.y).coef_, atol=1e-7)


def test_risks_are_calibrated_on_follow_up_in_whole_years():
    slopes = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((3000, 10))
        time = np.ceil(rng.exponential(1.5 * np.exp(-0.3 * X.sum(axis=1))))
        y = np.column_stack([time <= 4, time.clip(max=4)])
        risk = BlockRidgeCox(1).fit(X[:500], y[:500]).predict(X[500:])
        slopes.append(CoxRegression().fit(risk[:, None], y[500:]).coef_[0])
    assert 0.9 < np.mean(slopes) < 1.1


def test_strata_equal_those_of_cox_regression(tied):
    X, y = tied
    X = X.filter(like="expr:")
    site = np.resize(["a", "b", "c"], 70)
    within = X - X.groupby(site).transform("mean")
    X = (X / within.std(ddof=0)).assign(site=site)
    model = BlockRidgeCox(strata="site").fit(X, y)
    cox = CoxRegression(model.alpha_["expr"], strata="site").fit(X, y)
    assert model.block_weights_.index.tolist() == ["expr"]
    assert_allclose(
        model.predict_survival_function(X, times=[2, 5]),
        cox.predict_survival_function(X, times=[2, 5]),
        atol=1e-6,
    )
    assert model.score(X, y) == pytest.approx(cox.score(X, y), abs=1e-6)


def test_strata_keep_a_difference_between_cohorts_out_of_the_risk():
    rng = np.random.default_rng(0)
    later = np.arange(200) % 2
    X = pd.DataFrame(rng.standard_normal((200, 100)) + later[:, None]).add_prefix("g")
    y = np.column_stack([np.ones(200), rng.exponential(1 + 4 * later)])
    pooled = BlockRidgeCox().fit(X, y).predict(X)
    X["cohort"] = later
    within = BlockRidgeCox(strata="cohort").fit(X, y).predict(X)
    gaps = [risk[::2].mean() - risk[1::2].mean() for risk in (pooled, within)]
    assert gaps[0] > 1 > 0.3 > abs(gaps[1])


@pytest.mark.parametrize("names", [["north", "south"], [1, 2]])
def test_a_shift_between_strata_changes_no_risk(study, names):
    rng = np.random.default_rng(0)
    later = np.arange(80) % 2
    prior = pd.Series(rng.normal(size=100), study.X.columns)
    gapped = study.X.mask(rng.random(study.X.shape) < 0.2)
    shifts = np.outer(later, rng.normal(8, 2, 100))
    cohort = np.take(names, later)
    alike, apart = (X.assign(cohort=cohort) for X in (gapped, gapped + shifts))
    model = BlockRidgeCox(strata="cohort", prior=prior)
    expected = model.fit(alike, study.y).predict(alike)
    found = model.fit(apart, study.y).predict(apart)
    assert_allclose(found, expected, atol=1e-4)
    assert_allclose(model.predict(apart[-1:]), found[-1:])

    complete = (study.X + shifts).assign(cohort=cohort)
    table = signature_table(model, times=365)
    terms = complete.assign(**{f"cohort={name}": cohort == name for name in names})
    risk = terms[table.index].astype(float) @ table["weight"]
    assert_allclose(risk + table["intercept"].iloc[0], model.predict(complete))


def test_the_means_of_a_small_stratum_are_not_kept(study):
    X = study.X.assign(site=np.repeat(["rare", "common"], [1, 79]))
    model = BlockRidgeCox(strata="site").fit(X, study.y)
    assert model._shifted_strata_ == [["common"]]
    assert_allclose(model.predict(X[:1]), model.predict(X[:1].assign(site=None)))


def test_the_summary_is_that_of_cox_regression_on_new_patients(study):
    X, y = study.factors.add_prefix("factor"), study.y
    model = BlockRidgeCox().fit(X[:40], y[:40])
    assert_allclose(model.summary()["coef_per_sd"], model.coef_ * X[:40].std(ddof=0))
    pd.testing.assert_frame_equal(
        model.summary(X[40:], y[40:], confidence_level=0.9),
        CoxRegression()
        .fit(X[:40], y[:40])
        .summary(X[40:], y[40:], confidence_level=0.9),
    )
