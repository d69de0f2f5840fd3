from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_omics.datasets import make_sparse_factors
from sklearn_omics.decomposition._sparse import _prior
from sklearn_omics.decomposition._sparse._births import start
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._forest import Forest
from sklearn_omics.decomposition._sparse._gibbs import diagnose, sample
from sklearn_omics.decomposition._sparse._likelihoods import Bernoulli
from sklearn_omics.decomposition._sparse._linked import _divergence
from sklearn_omics.decomposition._sparse._support import support
from sklearn_omics.decomposition._sparse._variational import (
    Loadings,
    infer_scores,
    sweep,
)


def standardised(seed, missing=0.0, n_known=0, widths=None):
    X = make_sparse_factors(
        80,
        n_features=300,
        n_factors=8,
        difficulty="hard",
        missing=missing,
        random_state=seed,
    ).X
    design = np.random.default_rng(seed).standard_normal((80, n_known))
    values = ((X - X.mean()) / X.std()).to_numpy().T.copy()
    return Data.from_values(values, design - design.mean(axis=0), widths)


@given(
    seed=st.integers(0, 999),
    missing=st.sampled_from([0, 0.3]),
    n_known=st.integers(0, 2),
    widths=st.sampled_from([[300], [270, 1, 0, 29]]),
)
def test_the_bound_never_falls(seed, missing, n_known, widths):
    data = standardised(seed, missing, n_known, widths)
    fit, bounds = start(data, 10), []
    for _ in range(25):
        fit = sweep(data, fit)
        bounds.append(fit.bound)
    assert np.diff(bounds).min() > -1e-6


@pytest.mark.parametrize("n_known", [0, 2])
def test_a_condensed_table_gives_the_fit_of_its_samples(n_known):
    X = make_sparse_factors(300, n_features=40, n_factors=3, random_state=0).X
    design = np.random.default_rng(0).standard_normal((300, n_known))
    X += design.sum(axis=1, keepdims=True) / 2
    X.iloc[:, -1] = X.iloc[:, 0]  # which makes the products singular
    values = ((X - X.mean()) / X.std()).to_numpy().T.copy()
    data = Data.from_values(values, design - design.mean(axis=0), [30, 10])
    condensed = data.condensed()
    assert condensed.values.shape == (40, 40 + n_known)
    plain = start(data, 10)
    short = infer_scores(condensed, plain.loadings, plain.noise)
    for _ in range(5):
        plain = sweep(data, plain)
        short = sweep(condensed, short)
    assert short.bound == pytest.approx(plain.bound)
    assert_allclose(support(condensed, short), support(data, plain), rtol=1e-5)
    assert_allclose(short.expanded(condensed).scores, plain.scores, atol=1e-5)


def test_the_divergence_of_a_scan_equals_its_closed_form():
    data = standardised(0, widths=[260, 40])
    fit = sweep(data, start(data, 10))
    sparsity = fit.loadings.sparsity(data.widths)
    new = sweep(data, fit).loadings
    for block, rows in enumerate(data.blocks):
        mean = new.mean[:, rows]
        square = new.variance[:, rows] + mean**2
        expected = _divergence(sparsity, block, mean, square, new.inclusion[:, rows])
        assert_allclose(new.divergence[:, block], expected, rtol=1e-6)


@given(value=st.sampled_from([0.0, 1.0]), predictor=st.floats(-6, 6))
def test_the_bernoulli_derivatives_are_those_of_its_logarithm(value, predictor):
    law, step = Bernoulli(), 1e-4
    points = predictor + step * np.array([-1, 0, 1])
    logs = law.log_probability(np.array(value), points)
    log, slope, curvature = law.expansion(np.array(value), points[1])
    assert log == pytest.approx(logs[1])
    assert slope == pytest.approx((logs[2] - logs[0]) / (2 * step), abs=1e-6)
    assert curvature == pytest.approx(-np.diff(logs, 2)[0] / step**2, abs=1e-4)


@pytest.mark.parametrize(("value", "limits"), [(1, (0, np.inf)), (0, (-np.inf, 0))])
def test_latent_values_follow_the_truncated_gaussian(value, limits):
    law, predictor = Bernoulli(), -1.5
    draws = law.draw_latent(np.full(2000, value), predictor, np.random.default_rng(0))
    sd = law.latent_variance**0.5
    truncated = stats.truncnorm(*(np.array(limits) - predictor) / sd, predictor, sd)
    assert stats.kstest(draws, truncated.cdf).pvalue > 0.01


def test_worth_is_the_fall_of_the_bound_without_a_factor():
    data = standardised(0)
    fit = start(data, 10)
    for _ in range(10):
        fit = sweep(data, fit)
    precision = np.eye(fit.n_factors)
    precision[:2, :2] = np.linalg.inv([[1, 0.5], [0.5, 1]])
    prior = Forest(precision, np.linalg.slogdet(precision)[1], 7.0)
    whole = infer_scores(data, fit.loadings, fit.noise, prior, 0)
    rest = Forest.independent(len(precision) - 1)
    without = infer_scores(data, fit.loadings.take(slice(1, None)), fit.noise, rest, 0)
    assert whole.worth(data)[0] == pytest.approx(whole.bound - without.bound)


def test_the_forest_links_only_correlated_factors():
    correlation = np.eye(4)
    correlation[1, 3] = correlation[3, 1] = -0.5
    prior = Forest.learn(200 * correlation, 200, 7.0)
    assert_allclose(np.linalg.inv(prior.precision), correlation, atol=1e-12)
    assert prior.log_determinant == pytest.approx(np.linalg.slogdet(prior.precision)[1])


def test_overflow_raises_at_once():
    data = standardised(0)
    with pytest.raises(FloatingPointError, match="no longer finite"):
        infer_scores(
            data,
            Loadings.from_guess(data, np.ones((1, 300))),
            np.full(300, np.nan),
        )


@pytest.mark.parametrize("dirichlet", [False, True])
def test_the_sampler_is_calibrated(dirichlet, monkeypatch):
    """The truth, drawn from the prior, has a uniform rank among the posterior draws."""
    # Priors under which so small a model has something to find.
    monkeypatch.setattr(_prior, "RATE_PRIOR", (2.0, 2.0))
    monkeypatch.setattr(_prior, "SLAB_PRIOR", (5.0, 1.0))
    rng, n_samples, n_features, ranks = np.random.default_rng(0), 8, 5, []

    def summaries(scores, loadings, noise):
        fitted = scores @ loadings
        sizes = np.count_nonzero(loadings), np.square(loadings).sum()
        return np.array([noise[0], *sizes, fitted[0, 0]]) + 1e-9 * rng.random(4)

    for _ in range(100):
        included = rng.random((2, n_features)) < 0.9 * rng.beta(2, 2, (2, 1))
        loadings = included * rng.normal(
            0, rng.gamma(5, size=(2, 1)) ** -0.5, included.shape
        )
        noise, scores = (
            1 / rng.gamma(5, size=n_features),
            rng.normal(size=(n_samples, 2)),
        )
        concentration = rng.gamma(1)
        for row in range(1, n_samples if dirichlet else 0):
            if rng.random() < row / (row + concentration):
                scores[row] = scores[rng.integers(row)]
        values = scores @ loadings + rng.normal(0, noise**0.5, (n_samples, n_features))
        values[0, 1] = np.nan
        data = Data.from_values(values.T.copy(), centred=False)
        blank = Loadings.from_guess(data, np.full((2, n_features), 0.1))
        fit = infer_scores(data, blank, np.full(n_features, 0.2))
        draws = islice(sample(data, fit, rng, dirichlet=dirichlet), 30, 102, 8)
        posterior = [
            summaries(draw.scores, draw.loadings, draw.noise) for draw in draws
        ]
        ranks.append((posterior < summaries(scores, loadings, noise)).sum(axis=0))
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 2, minlength=5)).pvalue > 0.002


def test_diagnostics_of_known_chains():
    rng = np.random.default_rng(0)
    traces = rng.standard_normal((4, 4000, 3))
    for step in range(1, 4000):
        traces[:, step, 1] += 0.8 * traces[:, step - 1, 1]
    traces[0, :, 2] += 3
    r_hat, effective = diagnose(traces)
    assert_allclose(effective[:2], [16_000, 16_000 * 0.2 / 1.8], rtol=0.2)
    assert r_hat[:2].max() < 1.01 < 1.5 < r_hat[2]
