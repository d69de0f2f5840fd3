import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from sklearn_omics.preprocessing import CohortAligner, LogCPM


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


def shallow_libraries(seed=0):
    """Draw libraries of about 70,000 reads, from tumours that differ along one axis."""
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=60)
    log_levels = rng.normal(0, 2, 2000) + np.outer(factor, rng.normal(0, 0.15, 2000))
    levels = np.exp(log_levels + rng.normal(0, 0.3, log_levels.shape))
    depth = 70_000 * rng.lognormal(0, 0.8, 60)
    counts = rng.poisson(levels * (depth / levels.sum(axis=1))[:, None])
    return counts, factor, np.log(depth)


@pytest.mark.parametrize("method", ["total", "median_ratio"])
def test_the_first_axis_of_shallow_libraries_is_not_their_depth(method):
    counts, factor, log_depth = shallow_libraries()

    def first_axis_follows(values, **options):
        axis = PCA(1).fit_transform(LogCPM(method, **options).fit_transform(counts))
        return abs(np.corrcoef(axis[:, 0], values)[0, 1])

    assert first_axis_follows(log_depth, pseudocount=1) > 0.8
    by_chance = abs(np.corrcoef(factor, log_depth)[0, 1])
    assert first_axis_follows(log_depth) < by_chance + 0.05
    assert first_axis_follows(factor) > 0.98


def test_deep_libraries_keep_a_pseudocount_of_one(cohort):
    counts = cohort("adrenal_tcga").mirna
    scaler = LogCPM().fit(counts)
    assert scaler.pseudocount_ == 1
    with pytest.warns(UserWarning, match="under a tenth of the reads"):
        scaler.transform(counts.dropna()[:1] // 100)


def test_a_failed_library_does_not_set_the_pseudocount():
    counts = shallow_libraries()[0][:6]
    failed = np.vstack([counts, counts[0] // 100])
    reads = LogCPM().fit(failed).pseudocount_ * np.median(failed.sum(axis=1)) / 1e6
    assert 2 < reads < 11


def test_a_deeper_cohort_passes_the_aligner(counts):
    X = pd.DataFrame(counts).add_prefix("gene")
    model = make_pipeline(CohortAligner(), LogCPM()).fit(X)
    deeper = 30 * X.iloc[:, ::-1]
    assert_allclose(model.transform(deeper), model.transform(X))
