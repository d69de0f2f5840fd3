import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.feature_selection import SelectKBest

from sklearn_omics.datasets import load_cohort
from sklearn_omics.feature_selection import (
    SelectFeatures,
    cyber_t_score,
    cyber_t_test,
    sam_score,
    sam_test,
)


def two_classes(seed, n_changed=100, n_samples=16, n_features=1000):
    """Genes whose SDs vary, and fall with the mean. The first ones differ by class."""
    rng, y = np.random.default_rng(seed), np.arange(n_samples) % 2
    mean = rng.uniform(4, 12, n_features)
    sd = 4 / mean * np.exp(0.2 * rng.standard_normal(n_features))
    X = mean + sd * rng.standard_normal((n_samples, n_features))
    X[y == 1, :n_changed] += rng.choice([-1, 1], n_changed)
    return X, y


def false_discovery_rate(test, column, n_changed, seeds):
    calls = [
        test(*two_classes(seed, n_changed))[column].to_numpy() <= 0.05 for seed in seeds
    ]
    return np.mean(
        [called[n_changed:].sum() / max(called.sum(), 1) for called in calls]
    )


def samr_error(reference):
    data, folder = load_cohort("glioma"), reference / "reference/differential"
    X = data.expression.dropna(how="all")
    X, y = X.fillna(X.mean()), data.clinical.loc[X.index, "who"] == "GBM"
    expected = pd.read_csv(folder / "samr_statistics.tsv", sep="\t", index_col=0)
    ours = sam_test(X, y).rename(
        columns={"difference": "mean_difference", "statistic": "d_default"}
    )
    ours["d_searched"] = sam_test(X, y, s0="search")["statistic"]
    ours["t"] = sam_test(X, y, s0=0)["statistic"]
    return np.abs(ours[expected.columns].to_numpy() - expected.to_numpy()).max()


def test_sam_equals_samr(reference):
    assert samr_error(reference) < 1e-8


def test_sam_without_its_constant_is_students_t_on_observed_values():
    X, y = two_classes(0, n_features=200)
    X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
    expected = stats.ttest_ind(X[y == 1], X[y == 0], nan_policy="omit").statistic
    assert_allclose(sam_test(X, y, s0=0)["statistic"], expected)


def test_cyber_t_follows_its_formula():
    X, y = two_classes(0, n_changed=0, n_features=30)
    variances = []
    for part in (X[y == 0], X[y == 1]):
        ranks, sd = part.mean(0).argsort().argsort(), part.std(0, ddof=1)
        background = np.array([sd[np.abs(ranks - rank) <= 3].mean() for rank in ranks])
        variances.append((10 * background**2 + 7 * sd**2) / 16)
    t = (X[y == 1].mean(0) - X[y == 0].mean(0)) / np.sqrt(
        np.mean(variances, axis=0) / 4
    )
    table = cyber_t_test(X, y, window=7)
    assert_allclose(table["statistic"], t)
    assert_allclose(table["p_value"], 2 * stats.t.sf(np.abs(t), 32))


@pytest.mark.parametrize(
    ("test", "column"),
    [(cyber_t_test, "p_adjusted"), (sam_test, "p_adjusted"), (sam_test, "q_value")],
)
def test_the_false_discovery_rate_holds(test, column):
    assert 0.01 < false_discovery_rate(test, column, 100, range(30)) < 0.06


@pytest.mark.parametrize("score", [cyber_t_score, sam_score])
def test_scores_suit_both_selectors_and_constant_genes(score):
    X, y = two_classes(0)
    X[:, -1] = 0.1
    assert score(X, y)[0][-1] == 0
    for selector in (SelectKBest(score, k=20), SelectFeatures(score, k=20)):
        assert selector.fit(X, y).get_support(indices=True).max() < 100
    with pytest.raises(ValueError, match="two classes"):
        score(X, np.arange(16) % 3)
