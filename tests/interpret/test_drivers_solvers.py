from itertools import permutations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from sklearn_omics._core.correlation import correlate, rank_rows
from sklearn_omics._core.random_sets import draw_sets
from sklearn_omics.interpret._drivers._density import LocusDensity
from sklearn_omics.interpret._drivers._p_values import (
    correlation_p_value,
    critical_correlation,
)

quick = settings(max_examples=40, deadline=None, derandomize=True)


@quick
@given(arrays(float, (4, 9), elements=st.sampled_from([-1, 0, 0.5, 2, 7, np.nan])))
def test_ranks_match_scipy(values):
    expected = stats.rankdata(values, axis=1, nan_policy="omit") - 1
    assert_array_equal(rank_rows(values), expected)


def test_each_probe_is_correlated_over_its_own_samples():
    rng = np.random.default_rng(0)
    scores, probes = rng.normal(1e6, 1, (3, 30)), rng.normal(5, 1, (20, 30))
    probes[rng.random(probes.shape) < 0.05] = np.nan
    correlation, counts = correlate(scores, probes)
    p_value = correlation_p_value(correlation, counts, "pearson")
    for row, column in np.ndindex(correlation.shape):
        seen = ~np.isnan(probes[column])
        expected = stats.pearsonr(scores[row, seen], probes[column, seen])
        assert_allclose(
            [correlation[row, column], p_value[row, column]], expected, 1e-6
        )


def test_constant_and_barely_measured_rows_have_no_correlation():
    scores = np.array([np.arange(12.0), np.full(12, 0.1)])
    probes = np.array([np.full(12, 0.3), *[np.arange(12.0)] * 2, np.full(12, np.nan)])
    probes[2, 5:] = np.nan
    expected = [[np.nan, 1, np.nan, np.nan], [np.nan] * 4]
    assert_allclose(correlate(scores, probes)[0], expected)


def test_rank_p_values_follow_the_enumerated_null():
    shuffles = np.array(list(permutations(range(8))), dtype=float)
    null = np.abs(correlate(np.arange(8.0)[None], shuffles)[0][0])
    for level in [0.2, 0.05, 0.01]:
        rejected = np.mean(null >= critical_correlation(level, 8, "spearman"))
        assert rejected == pytest.approx(level, rel=0.3)


@pytest.mark.parametrize("method", ["pearson", "spearman"])
@pytest.mark.parametrize("n_samples", [8, 9, 20, 1000])
def test_p_values_and_critical_values_are_inverses(method, n_samples):
    critical = critical_correlation(1e-3, n_samples, method)
    assert correlation_p_value(critical, n_samples, method) == pytest.approx(1e-3)
    assert 0 <= correlation_p_value(1.0, n_samples, method) < 1e-3


@pytest.fixture
def density():
    position = np.sort(np.random.default_rng(0).beta(0.6, 1, (3, 100)) * 1e8)
    return LocusDensity(np.repeat([0, 1, 2], 100), position.ravel(), 0.05)


def test_ratio_and_deviance_follow_their_formulas(density):
    members = np.r_[3, 110:120, 180, 250]
    ratio, deviance = density.profile(members)
    on_second = density.chromosome == 1
    width = 0.05 * np.ptp(density.position[on_second])
    kernel = stats.norm.pdf(density.position[:, None], density.grid[1], width)
    kernel *= on_second[:, None]
    observed, expected = kernel[members].sum(axis=0), len(members) * kernel.mean(axis=0)
    excess = observed * np.log(observed / expected) - observed + expected
    excess *= (observed > expected) * kernel.mean(axis=0) / (kernel**2).mean(axis=0)
    assert_allclose(ratio[1], observed / expected, atol=1e-5)
    assert_allclose(deviance[1], excess, atol=1e-5)


def test_nested_null_equals_scoring_each_random_set(density):
    null = density.null_deviances([20, 5], 30, np.random.default_rng(1))
    sets = draw_sets(300, 20, 30, np.random.default_rng(1))
    for size in (5, 20):
        expected = [density.peak(members[:size]).deviance for members in sets]
        assert_allclose(null[size], expected, atol=1e-4)
