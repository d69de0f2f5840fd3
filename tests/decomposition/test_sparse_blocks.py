"""The sparse model on several blocks, some of them binary."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.exceptions import ConvergenceWarning

from sklearn_omics import SparseFactorModel, join_blocks
from sklearn_omics.datasets import make_multiview_factors, make_sparse_factors
from sklearn_omics.interpret import variance_explained
from tests.calibration.cases_sparse import rare_calls, zero_inflated
from tests.decomposition.recovery import activity_errors, match, score_recovery


@pytest.fixture(scope="module")
def planted():
    return make_multiview_factors(random_state=0)


@pytest.fixture(scope="module")
def model(planted):
    return SparseFactorModel().fit(planted.X)


def joined(**blocks):
    return join_blocks({name: pd.DataFrame(values) for name, values in blocks.items()})


def probit_cohort(n_samples, seed=0):
    """Return a table whose factor drives 15 of 40 mutations, and their chances."""
    rng = np.random.default_rng(seed)
    factor = rng.standard_normal((n_samples, 1))
    slopes = np.where(np.arange(40) < 15, rng.choice([-1, 1], 40), 0)
    chances = stats.norm.cdf(factor * slopes - 1.2)
    expression = factor * (np.arange(100) < 30) + rng.standard_normal((n_samples, 100))
    return joined(expr=expression, mut=rng.binomial(1, chances)), chances


def test_factors_and_their_blocks_are_recovered(planted, model):
    assert score_recovery(model.transform(planted.X), planted) > 0.94
    activity = model.block_activity()
    assert activity.columns.tolist() == ["wide", "narrow", "mutations", "counts"]
    assert activity_errors(activity, model.transform(planted.X), planted) == 0
    assert model.likelihoods_ == {
        "wide": "gaussian",
        "narrow": "gaussian",
        "mutations": "bernoulli",
        "counts": "gaussian",
    }


def test_a_weak_factor_of_a_narrow_block_is_found():
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((150, 1))
    narrow = 0.45 * factor * (np.arange(30) < 15) + rng.standard_normal((150, 30))
    wide = make_sparse_factors(150, n_features=3000, n_factors=2, random_state=0).X
    X = joined(wide=wide.to_numpy(), narrow=narrow)
    assert abs(match(SparseFactorModel().fit_transform(X).T, factor.T)[2][0]) > 0.75


def test_the_order_is_fair_to_narrow_blocks_and_major_factors_come_first():
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((3, 120, 1))
    wide = rng.standard_normal((120, 1000))
    wide[:, :200] += factors[0]  # a tenth of its block's variance
    wide[:, 200:212] += factors[1]  # under one hundredth
    narrow = rng.standard_normal((120, 20))
    narrow[:, :10] += factors[2]  # a quarter
    X = joined(wide=wide, narrow=narrow)
    model = SparseFactorModel().fit(X)
    assert match(model.transform(X).T, factors[:, :, 0])[1].tolist() == [2, 0, 1]
    assert model.major_.tolist() == [True, True, False]
    assert_array_equal(model.get_components().major, model.major_)
    by_widths = SparseFactorModel(blocks=[1000, 20]).fit(X.to_numpy())
    assert_allclose(by_widths.components_, model.components_, atol=1e-5)


def test_columns_of_blocks_may_be_interleaved(planted, model):
    X = planted.X.sample(frac=1, axis=1, random_state=0)
    scores = SparseFactorModel().fit_transform(X)
    assert np.abs(match(scores.T, model.transform(planted.X).T)[2]).min() > 0.95


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["variational", "gibbs"])
def test_a_broad_factor_does_not_recruit_a_block_of_noise(solver):
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((100, 2))
    wide = factors @ rng.standard_normal((2, 400)) + rng.standard_normal((100, 400))
    X = joined(
        wide=wide,
        noise=rng.standard_normal((100, 100)),
        rare=rng.binomial(1, 0.05, (100, 100)),
    )
    model = SparseFactorModel(solver=solver, n_draws=100, n_chains=1, random_state=0)
    assert model.fit(X).members()["feature"].str.startswith("wide").all()
    shares = variance_explained(model, X).groupby("block")["r2"].sum()
    assert shares[["noise", "rare"]].abs().max() < 0.01


@pytest.mark.filterwarnings("error")
def test_a_hypermutated_sample_makes_no_members():
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((90, 1))
    factor[:3] = 3
    expression = factor * (np.arange(200) < 40) + rng.standard_normal((90, 200))
    mutations = rng.binomial(1, 0.03, (90, 120))
    mutations[2:10] = rng.binomial(1, 0.5, (8, 120))
    model = SparseFactorModel().fit(joined(expr=expression, mut=mutations))
    assert model.block_activity().to_numpy().tolist() == [[True, False]]
    # Nor does its burden take the place of the one factor that is asked for.
    scores = SparseFactorModel(1).fit_transform(joined(expr=expression, mut=mutations))
    assert abs(match(scores.T, factor.T)[2][0]) > 0.95


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["variational", "gibbs"])
def test_binary_loadings_are_changes_in_probability(solver):
    X, _ = probit_cohort(400)
    model = SparseFactorModel(solver=solver, n_draws=100, n_chains=1, random_state=0)
    loadings = np.abs(model.fit(X).components_[0, 100:])
    mean_slope = stats.norm.pdf(-1.2 / np.sqrt(2)) / np.sqrt(2)
    assert loadings[:15].mean() == pytest.approx(mean_slope, rel=0.1)
    assert loadings[15:].max() < 0.04


def test_mutations_are_imputed_and_scored_as_probabilities():
    X, chances = probit_cohort(600)
    train, test = X[:300], X[300:]
    hidden = test.copy().astype(float)
    hidden.iloc[:, 100:] = np.nan
    errors = {}
    for likelihood in ("auto", "gaussian"):
        model = SparseFactorModel(likelihood=likelihood).fit(train)
        imputed = model.impute(hidden).to_numpy()[:, 100:]
        errors[likelihood] = np.square(imputed - chances[300:])[:, :15].mean()
    assert errors["auto"] < 0.5 * errors["gaussian"]

    model = SparseFactorModel().fit(train)
    gain = model.score(test) - model.score(hidden)
    truth = stats.bernoulli.logpmf(test.iloc[:, 100:], chances[300:]).sum(axis=1).mean()
    assert truth - 0.6 < gain < truth


def test_the_chances_of_all_outcomes_add_up_to_one():
    X, _ = probit_cohort(200)
    model = SparseFactorModel().fit(X)
    rows = X.iloc[[0] * 5].astype(float).reset_index(drop=True)
    rows.iloc[:, 100:] = np.nan
    rows.iloc[:4, 100:102] = [[0, 0], [0, 1], [1, 0], [1, 1]]
    scores = model.score_samples(rows)
    assert np.exp(scores[:4] - scores[4]).sum() == pytest.approx(1, abs=0.03)


def test_one_gaussian_block_is_fitted_the_same_with_or_without_a_name():
    X = make_sparse_factors(80, n_features=300, n_factors=3, random_state=0).X
    # Both tables are made alike, since a copy in another memory order rounds otherwise.
    plain = SparseFactorModel(likelihood="gaussian").fit(X.add_prefix("expr_"))
    named = SparseFactorModel().fit(X.add_prefix("expr:"))
    assert_array_equal(named.components_, plain.components_)
    assert named.block_activity().columns.tolist() == ["expr"]


def test_a_prefix_on_every_variant_makes_no_blocks():
    X, _ = probit_cohort(60)
    variants = X.iloc[:, 100:].set_axis([f"GENE{i}:R{i}H" for i in range(40)], axis=1)
    assert SparseFactorModel().fit(variants).likelihoods_ == {"features": "bernoulli"}


def test_seeds_recruit_across_blocks():
    X, _ = probit_cohort(300)
    model = SparseFactorModel(seed_features=X.columns[:8]).fit(X)
    assert model.modelled_[:30].all()
    assert model.modelled_[100:115].all()
    assert model.modelled_.sum() <= 47
    assert model.block_activity().to_numpy().all()


def test_blocks_left_out_are_neither_modelled_nor_kept():
    X, _ = probit_cohort(60)
    X = X.assign(**{"notes:ward": ["north ward", "south ward"] * 30, "notes:age": 50.0})
    model = SparseFactorModel(blocks=["expr", "mut"]).fit(X)
    assert b"north ward" not in pickle.dumps(model)
    alone = SparseFactorModel().fit_transform(X.iloc[:, :140])
    assert_allclose(model.transform(X.assign(**{"notes:ward": "east ward"})), alone)
    assert model.impute(X)["notes:ward"].tolist() == X["notes:ward"].tolist()
    assert np.isfinite(model.score(X))


def test_bad_likelihoods_are_refused():
    X, _ = probit_cohort(30)
    with pytest.raises(ValueError, match=r"allows 0 and 1.*feature 'expr:0'"):
        SparseFactorModel(likelihood="bernoulli").fit(X)
    with pytest.raises(ValueError, match=r"'muts'.*Did you mean 'mut'"):
        SparseFactorModel(likelihood={"muts": "bernoulli"}).fit(X)
    with pytest.raises(ValueError, match="likelihood must be one of"):
        SparseFactorModel(likelihood={"mut": "poisson"}).fit(X)
    with pytest.raises(ValueError, match=r"found 2 at sample '0', feature 'mut:3'"):
        SparseFactorModel().fit(X).score(X.assign(**{"mut:3": 2}))


def test_reaching_the_limit_is_said(planted):
    with pytest.warns(UserWarning, match="reached max_components=4"):
        assert SparseFactorModel(max_components=4).fit(planted.X).n_components_ == 4
    with warnings.catch_warnings(action="error"):
        assert SparseFactorModel(4).fit(planted.X).n_components_ == 4
        SparseFactorModel(max_components=30).fit(planted.X)


def test_the_leukaemia_drivers_are_major_factors(cohort):
    data = cohort("cll")
    blocks = {
        "drugs": data.drugs,
        "methylation": data.methylation.iloc[:, ::10],
        "expression": data.expression.iloc[:, ::10],
        "mutations": data.mutations,
    }
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        model = SparseFactorModel(15).fit(join_blocks(blocks, how="outer"))
    members = model.members().query("feature.str.startswith('mutations')")
    for driver in ("mutations:IGHV", "mutations:trisomy12"):
        factors = members.loc[members["feature"] == driver, "component"]
        assert factors.isin(model.get_feature_names_out()[model.major_]).any()


@pytest.mark.parametrize("step", [1, -2.5])
def test_rare_events_in_a_gaussian_block_make_no_factor(step):
    rng = np.random.default_rng(0)
    events = step * rng.binomial(1, 0.01, (200, 300))
    X = np.hstack([rng.standard_normal((200, 50)), events])
    assert SparseFactorModel(likelihood="gaussian").fit(X).n_components_ == 0
    assert SparseFactorModel().fit(X).n_components_ == 0


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("solver", ["variational", "gibbs"])
def test_rare_events_in_a_gaussian_block_keep_their_block_and_units(solver, seed):
    # In one table of four, the search gives the events a factor, which must then go.
    rng = np.random.default_rng(seed)
    factor = rng.standard_normal((400, 1))
    expression = factor * (np.arange(100) < 30) + rng.standard_normal((400, 100))
    deleted = factor * (np.arange(40) < 15) + rng.standard_normal((400, 40)) > 2.2
    # A few carriers can follow the factor by chance, and are then rightly members. In
    # the other events, therefore, each high carrier is balanced by a low one.
    low, high = np.split(factor[:, 0].argsort(), 2)
    unrelated = deleted[:200, 15:].copy()
    deleted[low, 15:] = deleted[high[::-1], 15:] = unrelated
    X = np.hstack([expression, -2.0 * deleted])
    model = SparseFactorModel(solver=solver, n_draws=100, n_chains=1, random_state=seed)
    assert model.fit(X).n_components_ == 1
    members = model.inclusion_probability_[0, 100:] > 0.95
    assert members.tolist() == [True] * 15 + [False] * 25
    slopes = np.polyfit(factor[:, 0], X[:, 100:115], 1)[0]
    loadings = model.components_[0, 100:115] * np.sign(model.components_[0, 0])
    assert loadings.mean() == pytest.approx(slopes.mean(), rel=0.15)
    assert model.likelihoods_ == {"features": "gaussian"}
    X[0, 100] = -1  # a value that training did not have
    assert np.isfinite(model.score(X))


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("draw", [rare_calls, zero_inflated])
def test_columns_that_vary_in_a_handful_of_samples_make_no_factor(draw, missing):
    rng = np.random.default_rng(0)
    X = draw(rng, (500, 300))
    X[rng.random(X.shape) < missing] = np.nan
    assert SparseFactorModel().fit(X).n_components_ == 0


def test_a_rare_amplicon_is_a_factor_without_the_calls_that_share_one_carrier():
    rng = np.random.default_rng(0)
    X = rare_calls(rng, (500, 300))
    X[:4, :10] = 1
    X[rng.integers(4, 500, 10), np.arange(10)] = -1
    assert X[:4, 10:].any(axis=0).sum() >= 5
    model = SparseFactorModel().fit(X)
    assert model.n_components_ == 1
    members = np.flatnonzero(model.inclusion_probability_[0] > 0.95)
    assert members.tolist() == list(range(10))


@pytest.mark.parametrize("seed", range(4))
def test_an_amplicon_outweighs_the_chance_calls_that_it_draws_in(seed):
    X = rare_calls(np.random.default_rng(seed), (500, 300))
    X[:3, :8] = 1
    model = SparseFactorModel().fit(X)
    assert model.n_components_ == 1
    members = model.inclusion_probability_[0] > 0.95
    assert members[:8].all()
    assert members[8:].sum() <= 2


def test_twenty_samples_of_rare_counts_do_not_get_a_factor_each():
    rng = np.random.default_rng(1)
    for _ in range(10):
        X = rng.poisson(5, (20, 200)) * (rng.random((20, 200)) < 0.05)
        assert SparseFactorModel().fit(X).n_components_ == 0


def test_the_bound_stays_finite_when_the_last_factor_of_mutations_is_dropped():
    rng = np.random.default_rng(0)
    burden = rng.choice([0.02, 0.3], (200, 1), p=[0.9, 0.1])
    model = SparseFactorModel().fit(rng.binomial(1, burden, (200, 60)))
    assert model.n_components_ == 0
    assert np.isfinite(model.lower_bound_)


def test_real_calls_make_no_factor_once_each_gene_is_shuffled(cohort):
    ratios = cohort("breast_tcga").copy_number.to_numpy()[:, ::6]
    calls = np.sign(ratios) * (np.abs(ratios) > 0.7)
    rng = np.random.default_rng(0)
    for _ in range(3):
        assert SparseFactorModel().fit(rng.permuted(calls, axis=0)).n_components_ == 0


@pytest.mark.parametrize("seed", [52, 98])
def test_no_chance_factor_stays_when_one_of_rare_mutations_is_dropped(seed):
    # With these seeds the search admits one of each kind, in the same batch.
    rng = np.random.default_rng(seed)
    expression = rng.standard_normal((150, 1000))
    X = joined(expr=expression, mut=rng.binomial(1, 0.05, (150, 100)))
    assert SparseFactorModel().fit(X).n_components_ == 0
