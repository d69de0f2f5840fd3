import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import rel_entr
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

from sklearn_omics import EnsembleICA
from sklearn_omics._core.matching import matched_correlations
from sklearn_omics.datasets import make_independent_signatures, make_sparse_factors
from sklearn_omics.decomposition._ica._kernels import sweep
from sklearn_omics.decomposition._ica._start import rotate
from sklearn_omics.interpret import duplicate_agreement
from tests.contract import Contract
from tests.decomposition.recovery import (
    amount_coverage,
    loading_intervals,
    match,
    separation_errors,
)


class TestContract(Contract):
    estimator = EnsembleICA(2, random_state=0)
    refit_tolerance = 2e-3

    def test_the_order_of_columns_does_not_matter(self, planted, ica):
        # The common cohort has Gaussian loadings, which leave the rotation free.
        shuffled = planted.X.sample(frac=1, axis=1, random_state=0)
        scores = EnsembleICA(random_state=0).fit_transform(shuffled)
        assert_allclose(scores, ica.transform(planted.X), atol=self.refit_tolerance)


@pytest.fixture(scope="module")
def planted():
    return make_independent_signatures(random_state=11)


@pytest.fixture(scope="module")
def ica(planted):
    return EnsembleICA(random_state=0).fit(planted.X)


def errors(ica, data):
    return np.array(
        separation_errors(
            ica.components_, ica.transform(data.X), ica.denoise(data.X), data
        )
    )


def test_it_beats_fastica_that_is_told_the_number(planted, ica):
    centred = (planted.X - planted.X.mean()).to_numpy()
    peer = FastICA(8, random_state=0)
    signatures = peer.fit_transform(centred.T)
    rebuilt = peer.inverse_transform(signatures).T + planted.X.mean().to_numpy()
    assert ica.n_components_ == 8
    assert (
        np.array([8, 2.5, 5]) * errors(ica, planted)
        < separation_errors(signatures.T, peer.mixing_, rebuilt, planted)
    ).all()


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.uniform(-2, 2, shape),
        lambda rng, shape: rng.choice([-1, 1], shape),
        lambda rng, shape: rng.exponential(1, shape),
        lambda rng, shape: rng.standard_t(3, shape),
    ],
    ids=["flat", "two-valued", "skewed", "heavy-tailed"],
)
def test_signatures_of_any_shape_are_separated(draw):
    rng = np.random.default_rng(0)
    signatures = draw(rng, (4, 1500))
    X = rng.normal(size=(30, 4)) @ signatures + rng.normal(0, 0.5, (30, 1500))
    ica = EnsembleICA(random_state=0).fit(X)
    assert matched_correlations(signatures, ica.components_).min() > 0.98


@given(seed=st.integers(0, 999), count=st.integers(2, 30))
def test_every_start_is_white(seed, count):
    rng = np.random.default_rng(seed)
    sources = rng.normal(size=(200, count)) ** rng.choice([1, 3, 9], count)
    turned = rotate(np.linalg.qr(sources)[0].T * 200**0.5, rng)
    assert_allclose(turned @ turned.T / 200, np.eye(count), atol=1e-9)


def test_the_sweep_equals_numerical_integration():
    rng = np.random.default_rng(0)
    estimates = rng.normal(0, 2, (2, 150))
    coupling = np.array([[4.0, 1.0], [1.0, 2.0]])
    mixture = np.array([[0.7, 0.2, 0.1], [0, 0.5, -1], [0, 1.5, 6]])
    sparse, variance = np.zeros((2, 2, 150))
    sums = np.zeros((2, 3, 3))
    divergence = sweep(
        estimates.copy(), sparse, variance, coupling, np.array([mixture] * 2), sums
    )

    grid, step = np.linspace(-20, 20, 801, retstep=True)
    slabs = stats.norm.pdf(grid[:, None], mixture[1, 1:], mixture[2, 1:] ** 0.5)
    prior = np.append(0.7, step * slabs @ mixture[0, 1:])
    values = np.append(0, grid)
    readings = [
        estimates[0] + estimates[1] / 4,
        estimates[1] + (estimates[0] - sparse[0]) / 2,
    ]
    for m, reading in enumerate(readings):
        shares = prior * np.exp(-coupling[m, m] / 2 * (reading[:, None] - values) ** 2)
        shares /= shares.sum(axis=1, keepdims=True)
        assert_allclose(sparse[m], shares @ values, atol=1e-9)
        assert_allclose(variance[m], shares @ values**2 - sparse[m] ** 2, atol=1e-9)
        assert_allclose(sums[m, 0, 0], shares[:, 0].sum())
        assert_allclose(sums[m, 2].sum(), (shares @ values**2).sum())
        divergence -= rel_entr(shares, prior).sum()
    assert divergence == pytest.approx(0, abs=1e-7)


def test_signatures_are_normalised_and_ordered(planted, ica):
    assert_allclose(ica.components_.std(axis=1), 1)
    assert (stats.skew(ica.components_, axis=1) > 0).all()
    assert (np.diff(ica.explained_variance_ratio_) < 0).all()
    assert ica.noise_variance_.mean() == pytest.approx(
        (planted.noise_sd**2).mean(), rel=0.03
    )
    assert ica.noise_level(planted.X).corr(planted.noise_sd) > 0.98


@given(
    seed=st.integers(0, 999),
    center=st.booleans(),
    missing=st.sampled_from([0, 0.2]),
    sources=st.sampled_from(["sparse", "laplace"]),
)
def test_the_bound_never_falls(seed, center, missing, sources):
    X = make_independent_signatures(
        15, n_features=300, n_components=3, sources=sources, random_state=seed
    ).X
    X = X.mask(np.random.default_rng(seed).random(X.shape) < missing)
    bounds = EnsembleICA(center=center, random_state=0).fit(X).lower_bounds_
    assert np.diff(bounds).min() > -1e-6


@pytest.mark.parametrize("shape", [(31, 2112), (10, 100), (200, 40), (1000, 30)])
def test_noise_has_no_components(shape):
    X = np.random.default_rng(0).standard_normal(shape)
    ica = EnsembleICA().fit(X)
    assert ica.transform(X).shape == ica.scores_std(X).shape == (shape[0], 0)
    assert ica.denoise(X).std(axis=0).mean() < 0.2
    assert ica.members().empty


@pytest.mark.parametrize("absent", [False, True])
def test_a_tall_table_with_uneven_noise_has_no_flood_of_components(absent):
    X = make_sparse_factors(1500, n_features=160, n_factors=6, random_state=1).X
    if absent:
        X.iloc[::4, 80:] = np.nan
    assert 6 <= EnsembleICA(random_state=0).fit(X).n_components_ <= 6 + absent


def test_few_genes_do_not_each_become_a_component():
    X = make_sparse_factors(1000, n_features=50, n_factors=6, random_state=4).X
    assert 5 <= EnsembleICA(random_state=0).fit(X).n_components_ <= 8


def test_error_bars_cover_training_and_new_amounts():
    covered = []
    for seed in range(4):
        data = make_independent_signatures(62, random_state=seed)
        ica, mean = (
            EnsembleICA(random_state=0).fit(data.X[:31]),
            data.amounts[:31].mean(),
        )
        covered.append(
            [
                amount_coverage(ica, data, rows, mean)
                for rows in (slice(31), slice(31, None))
            ]
        )
    assert (np.mean(covered, axis=0) >= 0.92).all()
    assert (np.mean(covered, axis=0) < 0.995).all()


def test_gaps_are_filled_and_widen_the_error_bars(planted, ica):
    gapped = planted.X.mask(np.random.default_rng(0).random(planted.X.shape) < 0.2)
    refit = EnsembleICA(random_state=0).fit(gapped)
    assert refit.n_components_ == 8
    assert np.square(refit.denoise(gapped) - planted.signal).mean(axis=None) < 0.1
    assert (ica.scores_std(gapped) > ica.scores_std(planted.X)).mean(axis=None) > 0.9


def test_dropping_a_component_removes_just_that(planted, ica):
    kept = ica.denoise(planted.X, drop=["ica0", 2])
    assert kept.index.equals(planted.X.index)
    assert kept.columns.tolist() == planted.X.columns.tolist()
    removed = ica.transform(planted.X)[:, [0, 2]] @ ica.components_[[0, 2]]
    assert_allclose(ica.denoise(planted.X) - kept, removed, atol=1e-9)
    with pytest.raises(ValueError, match="no component 8"):
        ica.denoise(planted.X, drop=8)


def test_without_centring_the_common_profile_comes_first(planted):
    ica = EnsembleICA(center=False, random_state=0).fit(planted.X)
    assert ica.n_components_ == 9
    assert abs(np.corrcoef(ica.components_[0], planted.X.mean())[0, 1]) > 0.99
    assert np.square(ica.denoise(planted.X) - planted.signal).mean(axis=None) < 0.12


def test_members_follow_either_rule(planted, ica):
    first = ica.loadings_["ica0"]
    limits = [np.percentile(side, 95) for side in (first[first > 0], -first[first < 0])]
    listed = ica.members().query("component == 'ica0'")["feature"]
    assert set(listed) == set(first.index[(first > limits[0]) | (-first > limits[1])])
    truth = planted.signatures[match(ica.components_[:1], planted.signatures.T)[1][0]]
    sure = ica.members("interval").query("component == 'ica0'")["feature"]
    assert len(sure) > 60
    assert (truth[sure] != 0).mean() > 0.97


def test_restarts_agree_whatever_the_jobs(planted):
    # Processes are slow to start, and tests/test_parallel.py tries them.
    with parallel_config(backend="threading"):
        one, two = (
            EnsembleICA(n_init=3, n_jobs=jobs, random_state=0).fit(planted.X)
            for jobs in (1, 2)
        )
    assert_allclose(one.components_, two.components_, atol=1e-6)
    assert one.stability_.min() > 0.99


def test_an_integer_is_met_and_slow_fits_warn(planted):
    with pytest.warns(UserWarning, match="support 8"):
        assert np.linalg.matrix_rank(EnsembleICA(10).fit_transform(planted.X)) == 10
    with pytest.warns(ConvergenceWarning):
        EnsembleICA(max_iter=2).fit(planted.X)


@pytest.mark.parametrize("shape", [(31, 600), (300, 60)])
def test_single_precision_gives_the_same_model_and_stays_single(shape):
    X = make_independent_signatures(
        shape[0], n_features=shape[1], n_components=2, random_state=0
    ).X
    X = X.mask(np.random.default_rng(0).random(shape) < 0.1)
    with pytest.warns(UserWarning, match="support"):
        double, single = (
            EnsembleICA(4, random_state=0).fit(X.astype(dtype)).denoise(X.astype(dtype))
            for dtype in ("float64", "float32")
        )
    assert (single.dtypes == "float32").all()
    assert_allclose(single, double, atol=0.05)


def test_duplicate_spots_agree(planted):
    noise = np.random.default_rng(0).standard_normal(planted.X.shape)
    X = pd.concat([planted.X, (planted.signal + noise).add_suffix("b")], axis=1)
    genes = pd.Series(X.columns.str.removesuffix("b"), X.columns)
    table = duplicate_agreement(EnsembleICA(random_state=0).fit(X), genes)
    assert table["agreement"].min() > 0.6
    assert_array_equal(table["expected"] < 0.06, True)


def test_the_common_profile_of_real_arrays_is_one_component(cohort):
    X = cohort("breast_vdx").expression[:32]
    ica = EnsembleICA(center=False, random_state=0).fit(X)
    assert np.corrcoef(ica.components_[0], X.mean())[0, 1] > 0.999
    assert (ica.denoise(X).mean() - X.mean()).std() < 0.02 * X.mean().std()
    assert ica.denoise(X, drop=["ica0"]).mean().std() < 0.02 * X.mean().std()


def test_centred_genes_have_no_common_profile(planted):
    centred = planted.X - planted.X.mean()
    assert EnsembleICA(center=False, random_state=0).fit(centred).n_components_ == 8


def test_error_bars_cover_the_loadings_that_are_not_zero(planted, ica):
    low, high, truth = loading_intervals(ica, planted)
    assert 0.92 < ((low < truth) & (truth < high)).mean() < 0.99
