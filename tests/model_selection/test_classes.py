import numpy as np
import pytest
from scipy import stats
from sklearn.cluster import AgglomerativeClustering
from sklearn.decomposition import PCA

from sklearn_omics import EnsembleICA
from sklearn_omics.datasets import make_independent_signatures
from sklearn_omics.feature_selection import SelectFeatures, cyber_t_score
from sklearn_omics.model_selection import (
    leave_one_out_clustering,
    permutation_test_components,
)

Y = np.arange(20) % 2


def tumours():
    X = make_independent_signatures(
        20, n_features=300, n_components=1, random_state=0
    ).X
    return X + np.outer(Y, np.arange(300) < 20) * 20


def test_raw_errors_equal_scikit_learns_ward():
    X = np.random.default_rng(0).standard_normal((20, 30)) + 0.6 * Y[:, None]
    for row, found in enumerate(leave_one_out_clustering(X, Y)["n_errors"]):
        wrong = AgglomerativeClustering().fit_predict(
            np.delete(X, row, 0)
        ) != np.delete(Y, row)
        assert found == min(wrong.sum(), 19 - wrong.sum())


@pytest.mark.parametrize("use", ["transform", "denoise", "members"])
def test_every_view_of_ica_separates_clear_classes(use):
    table = leave_one_out_clustering(
        tumours(), Y, transformer=EnsembleICA(random_state=0), use=use
    )
    assert not table.any(axis=None)


def test_only_the_held_out_error_is_honest_on_noise():
    rng, selector = np.random.default_rng(0), SelectFeatures(cyber_t_score, k=20)
    means = np.mean(
        [
            leave_one_out_clustering(
                rng.standard_normal((20, 1000)), Y, transformer=selector
            ).mean()
            for _ in range(6)
        ],
        axis=0,
    )
    assert means[0] < 1
    assert means[1] > 0.35


@pytest.mark.parametrize("permute", ["labels", "genes"])
def test_the_permutation_test_finds_classes_and_holds_its_level(permute):
    options = {"permute": permute, "n_permutations": 19}
    assert (
        permutation_test_components(EnsembleICA(), tumours(), Y, **options).p_value
        == 0.05
    )
    rng, X = np.random.default_rng(0), tumours().to_numpy()[:, 200:]
    tests = [
        permutation_test_components(
            PCA(2), X, rng.permutation(Y), random_state=seed, **options
        )
        for seed in range(60)
    ]
    assert 0.4 < np.mean([test.p_value for test in tests]) < 0.65


def test_the_score_is_kruskal_wallis_and_an_empty_fit_is_not_significant():
    X = np.random.default_rng(0).standard_normal((20, 300))
    first = PCA(1).fit_transform(X)[:, 0]
    expected = stats.kruskal(first[Y == 0], first[Y == 1]).statistic
    assert permutation_test_components(PCA(1), X, Y).score == pytest.approx(expected)
    assert (
        permutation_test_components(EnsembleICA(), X, Y, permute="genes").p_value == 1
    )
