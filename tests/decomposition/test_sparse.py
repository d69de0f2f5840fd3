import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

from sklearn_omics import SparseFactorModel
from sklearn_omics.datasets import make_multiomics, make_sparse_factors
from sklearn_omics.interpret import over_representation, variance_explained
from sklearn_omics.survival import CoxRegression
from tests.contract import Contract
from tests.decomposition.recovery import match, sparse_f1


class TestContract(Contract):
    estimator = SparseFactorModel(2, random_state=0)
    refit_tolerance = 2e-3
    reorder_tolerance = 0.05  # scores have unit variance, and the search is local


@pytest.fixture(scope="module")
def planted():
    return make_sparse_factors(200, n_features=900, n_factors=6, random_state=1)


@pytest.fixture(scope="module")
def model(planted):
    return SparseFactorModel().fit(planted.X[:150])


def noise_ratio(model, data):
    return np.median(model.noise_variance_ / data.noise_variance)


def test_planted_factors_and_noise_are_recovered(planted, model):
    assert model.n_components_ == 6
    assert sparse_f1(model, planted) > 0.92
    assert noise_ratio(model, planted) == pytest.approx(1, abs=0.02)
    members = model.members()
    assert (planted.loadings.loc[members["feature"]] != 0).any(axis=1).mean() > 0.98
    assert (members["ci_low"] < members["loading"]).all()
    assert (members["loading"] < members["ci_high"]).all()


def test_correlated_factors_are_told_apart():
    data = make_sparse_factors(difficulty="hard", random_state=21)
    assert sparse_f1(SparseFactorModel().fit(data.X), data) > 0.78


@pytest.mark.parametrize("seed", [1, 2, 5, 6])
def test_broad_factors_of_a_panel_are_not_mixed(seed):
    data = make_sparse_factors(1500, n_features=160, n_factors=6, random_state=seed)
    assert ((data.loadings != 0).mean() > 0.4).sum() >= 3
    assert sparse_f1(SparseFactorModel().fit(data.X), data) > 0.9


def test_a_broad_factor_does_not_take_the_members_of_correlated_ones():
    data = make_sparse_factors(
        1000, n_features=200, n_factors=8, difficulty="hard", random_state=3
    )
    assert sparse_f1(SparseFactorModel().fit(data.X), data) > 0.92


@pytest.mark.parametrize("seed", range(6))
def test_one_factor_of_a_narrow_panel_is_not_found_twice(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((800, 12))
    X[:, :6] += rng.standard_normal((800, 1)) * rng.uniform(0.4, 1.2, 6)
    model = SparseFactorModel().fit(X)
    assert model.n_components_ == 1
    assert (model.inclusion_probability_[0, :6] > 0.95).all()


@pytest.mark.parametrize("seed", range(3))
def test_factors_grown_from_seeds_on_a_panel_are_not_mixed(seed):
    rng = np.random.default_rng(seed)
    planted = rng.random((4, 80)) < 0.3
    loadings = planted * rng.uniform(0.5, 1.2, (4, 80)) * rng.choice([-1, 1], (4, 80))
    X = rng.standard_normal((800, 4)) @ loadings + rng.standard_normal((800, 80))
    model = SparseFactorModel(seed_features=np.flatnonzero(planted[0])[:8]).fit(X)
    assert model.n_components_ == 4
    members = model.inclusion_probability_ > 0.95
    n_wrong = (members[:, None] != planted).sum(axis=2)
    assert n_wrong.min(axis=0).sum() <= 2


def test_missing_values_do_not_bias_the_noise():
    data = make_sparse_factors(n_factors=20, missing=0.3, random_state=0)
    model = SparseFactorModel().fit(data.X)
    assert sparse_f1(model, data) > 0.9
    assert noise_ratio(model, data) == pytest.approx(1, abs=0.02)


def test_noise_gives_the_null_model():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((100, 1000)), make_multiomics(random_state=0).y
    model = make_pipeline(SparseFactorModel(), CoxRegression()).fit(X, y)
    assert model[0].transform(X).shape == (100, 0)
    assert model[0].members().empty
    assert_array_equal(model.predict(X), 0)
    assert np.isfinite(model[0].score(X))
    assert SparseFactorModel().fit(rng.standard_t(3, (100, 1000))).n_components_ <= 2


def test_an_integer_is_filled_with_usable_components(planted):
    with pytest.warns(UserWarning, match="support 6 component"):
        scores = SparseFactorModel(9).fit_transform(planted.X)
    assert np.linalg.matrix_rank(scores, 1) == 9


def test_score_is_the_gaussian_likelihood_of_the_observed_values(planted, model):
    held_out = planted.X[150:153].copy()
    held_out.iloc[1, ::3] = np.nan
    covariance = model.components_.T @ model.factor_covariance_ @ model.components_
    covariance += np.diag(model.noise_variance_ + (model.components_std_**2).sum(0))
    for row, score in zip(
        held_out.to_numpy(), model.score_samples(held_out), strict=True
    ):
        seen = ~np.isnan(row)
        law = stats.multivariate_normal(model.mean_[seen], covariance[seen][:, seen])
        assert score == pytest.approx(law.logpdf(row[seen]))


def test_variance_shares_match_a_regression(planted, model):
    X = planted.X[:150]
    standardised = ((X - X.mean()) / X.std(ddof=0)).to_numpy()
    residual = np.linalg.lstsq(model.transform(X), standardised)[1].sum() / X.size
    chance = model.n_components_ / len(X) * residual
    assert model.explained_variance_ratio_.sum() == pytest.approx(
        1 - residual - chance, abs=0.015
    )


def test_a_known_batch_is_not_a_factor(planted):
    batch = np.tile(["a", "b"], 100)
    effects = np.where(np.arange(900) < 300, 1.5, 0)
    X = planted.X + np.outer(batch == "b", effects)
    assert SparseFactorModel().fit(X).n_components_ == 7
    model = SparseFactorModel(design="batch").fit(X.assign(batch=batch))
    assert model.n_components_ == 6
    assert np.abs(model.design_effects_.loc["batch=b"][:900] - effects).mean() < 0.04
    scores = model.transform(X.assign(batch=batch))
    assert np.abs(match(scores.T, planted.factors.T)[2]).min() > 0.85
    assert 0.1 < variance_explained(model, X.assign(batch=batch))["r2"].sum() < 1
    with pytest.raises(ValueError, match="Covariate 'batch' is absent"):
        model.project(X)


def test_batch_numbers_are_classes_where_declared_and_else_asked_about(planted):
    codes = np.tile([1, 2, 3, 4], 50)
    shifts = np.array([0, 2, 2, 0])[codes - 1]  # no trend with the code
    X = planted.X.iloc[:, :300].add(shifts, axis=0)
    with pytest.raises(ValueError, match=r"design=\{'batch': 'categorical'\}"):
        SparseFactorModel(design="batch").fit(X.assign(batch=codes))

    def leak(design, batch):
        model = SparseFactorModel(design=design)
        scores = model.fit_transform(X.assign(batch=batch))
        assert model.get_covariate_columns().tolist() == [300]
        return np.abs(np.corrcoef(shifts, scores.T)[0, 1:]).max()

    assert leak({"batch": "categorical"}, codes) < 0.25
    assert leak("batch", pd.Categorical(codes)) < 0.25
    assert leak("batch", pd.array(codes.astype(str), dtype="string")) < 0.25
    assert leak({"batch": "numeric"}, codes) > 0.95
    with pytest.raises(ValueError, match="calls 'batch' numeric"):
        leak({"batch": "numeric"}, ["a", "b"] * 100)


def test_imputation_adds_the_design_and_leaves_its_gaps(planted):
    X = planted.X.iloc[:, :300].assign(batch=[0.0, 1.0] * 100)
    X.iloc[1::2, :300] += 5
    model = SparseFactorModel(design="batch").fit(X)
    gapped = X.copy()
    gapped.iloc[:, :20] = np.nan
    errors = (model.impute(gapped) - X).iloc[:, :20]
    assert errors.to_numpy().std() < 1.1 * planted.X.to_numpy()[:, :20].std()


def test_a_float32_table_with_a_design_is_not_copied_to_float64():
    X = make_sparse_factors(100, n_features=2000, n_factors=3, random_state=0).X
    X = np.column_stack([X, [0, 1] * 50]).astype(np.float32)
    model = SparseFactorModel(design=[2000]).fit(X)
    assert_allclose(model.transform(X), model.transform(X.astype(float)), atol=1e-5)
    many = np.tile(X, (20, 1))
    for method in (model.transform, model.score_samples):
        tracemalloc.start()
        result = method(many)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 1.5 * many.nbytes
        assert_allclose(result[-100:], method(X), atol=1e-5)


def test_integer_seeds_are_gene_ids(planted):
    ids = np.random.default_rng(0).permutation(900) + 1
    largest = (planted.loadings != 0).sum().idxmax()
    is_member = (planted.loadings[largest] != 0).to_numpy()
    model = SparseFactorModel(seed_features=ids[is_member][:12].tolist())
    model.fit(planted.X.set_axis(ids.astype(str), axis=1))
    assert model.modelled_[is_member].mean() > 0.9


@pytest.mark.filterwarnings("error")
def test_every_fold_of_twenty_patients_is_fitted():
    X = make_multiomics(20, random_state=0).X
    mutations = np.random.default_rng(0).binomial(1, 0.06, (20, 15))
    X[[f"mut:gene{number}" for number in range(15)]] = mutations
    for patient in X.index:
        model = SparseFactorModel().fit(X.drop(patient))
        assert np.isfinite(model.transform(X.loc[[patient]])).all()


def test_seeds_grow_into_their_factor(planted):
    genes = planted.X.columns[
        planted.loadings.iloc[:, (planted.loadings != 0).sum().argmax()] != 0
    ]
    model = SparseFactorModel(seed_features=genes[:12]).fit(planted.X)
    recruited = planted.X.columns[model.modelled_]
    assert genes.isin(recruited).mean() > 0.9
    assert (planted.loadings.loc[recruited] != 0).any(axis=1).mean() > 0.98
    table = over_representation(model, {"planted": genes})
    assert table["p_value"].min() < 1e-50
    capped = SparseFactorModel(seed_features=genes[:12], max_features=30).fit(planted.X)
    assert capped.modelled_.sum() == 30
    with pytest.raises(ValueError, match=r"'TP53'.*'gene0'"):
        SparseFactorModel(seed_features=["TP53"]).fit(planted.X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_sampled_intervals_cover_the_loadings():
    data = make_sparse_factors(120, n_features=400, n_factors=3, random_state=3)
    model = SparseFactorModel(solver="gibbs", n_draws=200, random_state=0).fit(data.X)
    ours, theirs, r = match(model.components_, data.loadings.T)
    truth = (data.loadings[theirs] * np.sign(r)).set_axis(
        model.get_feature_names_out()[ours], axis=1
    )
    members = model.members()
    true = truth.stack().loc[
        pd.MultiIndex.from_frame(members[["feature", "component"]])
    ]
    assert (
        (members["ci_low"] < true.array) & (true.array < members["ci_high"])
    ).mean() > 0.85
    assert model.diagnostics_.index.tolist() == [
        "log_likelihood",
        "sfm0",
        "sfm1",
        "sfm2",
    ]
    assert model.diagnostics_["r_hat"].max() < 1.1
    again = SparseFactorModel(solver="gibbs", n_draws=200, random_state=0, n_jobs=2)
    with joblib.parallel_config(backend="threading"):
        again.fit(data.X)
    assert_allclose(again.components_, model.components_, atol=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_dirichlet_scores_find_few_clusters_in_discrete_subtypes():
    rng = np.random.default_rng(0)
    X = 0.5 * rng.standard_normal((90, 200))
    X[:, :40] += np.repeat([-1, 0, 1], 30)[:, None]
    model = SparseFactorModel(
        solver="gibbs", score_prior="dirichlet", n_draws=200, n_chains=1, random_state=0
    )
    assert 3 <= model.fit(X).n_clusters_ < 8


@pytest.mark.filterwarnings("ignore:The search reached")
def test_slow_fits_warn_and_bad_settings_are_refused(planted):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        SparseFactorModel(max_iter=1, tol=0, max_components=1).fit(
            planted.X.iloc[:, :200]
        )
    with pytest.raises(ValueError, match="needs solver='gibbs'"):
        SparseFactorModel(score_prior="dirichlet").fit(planted.X)
    with pytest.raises(ValueError, match="design="):
        SparseFactorModel().fit(planted.X.assign(batch=["a", "b"] * 100))
