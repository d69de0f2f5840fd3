import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sksurv.linear_model import CoxPHSurvivalAnalysis

from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.metrics import concordance_index
from sklearn_omics.survival import BlockRidgeCox
from sklearn_omics.survival._block_ridge._solver import _Root
from tests.survival.checks import SurvivalChecks


class TestCommonChecks(SurvivalChecks):
    estimator = BlockRidgeCox()


@pytest.fixture
def tied():
    data = make_multiomics(70, n_features={"expr": 40, "cna": 20}, random_state=1)
    data.y["time"] = np.ceil(data.y["time"] / 100)
    return data.X, data.y


def test_the_root_squares_to_the_information(tied):
    risk_sets = RiskSets(tied[1]["event"], tied[1]["time"], ties="breslow")
    risk, identity = np.random.default_rng(0).standard_normal(70), np.eye(70)
    sums = risk_sets.sums(risk, identity)
    root = _Root(risk, sums)
    assert_allclose(
        root.apply(root.apply(identity.copy()), transposed=True),
        risk_sets.derivatives(sums, identity)[1],
        atol=1e-12,
    )


def test_coefficients_equal_scikit_survivals_ridge_at_the_chosen_penalties(tied):
    X, y = tied
    model = BlockRidgeCox().fit(X, y)
    penalties = model.alpha_.to_numpy().repeat([40, 20])
    peer = CoxPHSurvivalAnalysis(penalties, tol=1e-13).fit(X / X.std(ddof=0), y)
    assert_allclose(model.coef_ * X.std(ddof=0), peer.coef_, atol=1e-6)


def test_the_penalties_are_near_the_best_laplace_evidence(tied):
    X, y = tied
    risk_sets = RiskSets(y["event"], y["time"], ties="breslow")
    design = ((X - X.mean()) / X.std(ddof=0)).to_numpy()[risk_sets.order]

    def loss(logs):
        penalties = (np.array([40, 20]) / np.exp(logs)).repeat([40, 20])
        coef = CoxPHSurvivalAnalysis(penalties).fit(design, y[risk_sets.order]).coef_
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
    by_position = BlockRidgeCox(covariates=range(60, 100)).fit(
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
    with pytest.raises(ValueError, match="'flat' is constant"):
        BlockRidgeCox().fit(study.X.assign(**{"flat:a": 1.0}), study.y)


def test_gapped_training_rows_get_their_recorded_risks():
    data = make_multiomics(missing=0.4, random_state=0)
    data.X.iloc[:5, :150] = np.nan
    model = BlockRidgeCox().fit(data.X, data.y)
    assert_allclose(np.sort(model.predict(data.X)), np.sort(model.training_.risk))
    filled = model.predict(data.X.fillna(data.X.mean()))
    assert model.predict(data.X)[5:].std() == pytest.approx(filled[5:].std(), rel=0.03)
