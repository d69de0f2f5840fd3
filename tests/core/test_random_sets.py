import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_omics._core.random_sets import size_matched_nulls, tail_p_values
from sklearn_omics._core.set_spectra import set_spectra


def test_ties_count_against_the_observation():
    assert tail_p_values(np.array(2.0), np.array([1, 2 - 1e-12, 3])) == 0.75
    assert tail_p_values(np.array(1.0), np.ones(200)) == 1


def test_the_extended_tail_falls_but_stays_above_a_gaussian_one():
    null = np.sort(np.random.default_rng(0).standard_normal(1000))
    observed = np.linspace(0, 8, 200)
    p_values = tail_p_values(observed, null)
    assert (np.diff(p_values) <= 0).all()
    assert p_values[-1] < 1e-6
    assert (p_values[observed > 3.5] > stats.norm.sf(observed[observed > 3.5])).all()


def test_interpolated_nulls_match_the_closed_form():
    rng = np.random.default_rng(0)
    values, sizes = rng.standard_normal(20_000), np.arange(5, 120)
    nulls = list(
        size_matched_nulls(lambda sets: values[sets].mean(1), sizes, 20_000, 3000, rng)
    )
    assert len(nulls) == len(sizes)
    for rows, null in nulls:
        assert null.std() == pytest.approx(sizes[rows[0]] ** -0.5, rel=0.06)


@given(n_samples=st.integers(1, 90), seed=st.integers(0, 999), rank=st.integers(1, 90))
def test_set_spectra_equal_lapack(n_samples, seed, rank):
    rng = np.random.default_rng(seed)
    profiles = rng.standard_normal((200, rank)) @ rng.standard_normal((rank, n_samples))
    profiles[:3] = 0
    sets = [np.arange(3), *(rng.choice(200, size) for size in (1, 2, 7, 40, 150))]
    bounds = np.cumsum([0, *map(len, sets)])
    first, squares = set_spectra(profiles, bounds, np.concatenate(sets))
    spectra = [np.linalg.svdvals(profiles[rows]) ** 2 for rows in sets]
    assert_allclose(first, [values[0] for values in spectra], rtol=1e-10)
    assert_allclose(squares, [values @ values for values in spectra], rtol=1e-10)
