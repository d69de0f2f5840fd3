import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_omics.preprocessing import LogCPM


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    return rng.poisson(
        np.outer(rng.uniform(1, 5, 20), rng.lognormal(4, 1.5, 300))
    ).astype(float)


def test_totals_follow_the_formula(counts):
    expected = np.log2(1e6 * counts / counts.sum(axis=1, keepdims=True) + 1)
    assert_allclose(LogCPM().fit(counts[:5]).transform(counts), expected)


def test_the_median_ratio_ignores_a_dominant_gene(counts):
    scaler, swamped = LogCPM("median_ratio").fit(counts), counts[:1].copy()
    swamped[0, 0] = 1e7
    assert_allclose(
        scaler.transform(swamped)[:, 1:], scaler.transform(counts)[:1, 1:], atol=0.01
    )


@pytest.mark.parametrize("method", ["total", "median_ratio"])
def test_depth_and_absent_genes_change_little(counts, method):
    scaler, deeper = LogCPM(method).fit(counts), 3 * counts
    deeper[:, :150] = np.nan
    assert_allclose(
        scaler.transform(deeper)[:, 150:], scaler.transform(counts)[:, 150:], atol=0.05
    )


def test_what_is_no_count_is_refused(counts):
    for table, message in [
        (counts - 1, "Negative"),
        (np.log1p(counts), "logged"),
        (counts * (np.arange(20) > 0)[:, None], "'0' have no reads"),
    ]:
        with pytest.raises(ValueError, match=message):
            LogCPM().fit(table)
