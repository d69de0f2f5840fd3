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

both = pytest.mark.parametrize("test", [cyber_t_test, sam_test])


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
    with pytest.raises(ValueError, match="two classes of at least two patients"):
        score(X, np.arange(16) > 0)


def subtypes(seed=0):
    """Draw four unequal classes, of which the first three have a marker each."""
    labels = pd.Series(np.repeat(list("ABCD"), [20, 12, 7, 6])).rename("p{}".format)
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(45, 200)), labels.index)
    for gene, name in enumerate("ABC"):
        X.loc[labels == name, gene] += 4
    return X.add_prefix("g"), labels


@both
def test_each_of_several_classes_is_set_against_the_rest(test):
    X, labels = subtypes()
    table = test(X, labels)
    assert table.index.names == ["class", "feature"]
    markers = table.query("p_adjusted < 0.05 and statistic > 0").index
    assert markers.tolist() == [("A", "g0"), ("B", "g1"), ("C", "g2")]
    assert_allclose(table.loc["B", "statistic"], test(X, labels == "B")["statistic"])
    assert set(table.loc["B", "contrast"]) == {"B - rest"}
    assert_allclose(
        table["p_adjusted"], stats.false_discovery_control(table["p_value"])
    )


@pytest.mark.parametrize("score", [cyber_t_score, sam_score])
def test_a_selector_takes_several_classes_and_one_of_a_single_patient(score):
    X, labels = subtypes()
    labels.iloc[-1] = "E"
    with pytest.warns(UserWarning, match="'E' have one patient only"):
        selector = SelectFeatures(score, k=3).fit(X, labels)
    assert selector.get_feature_names_out().tolist() == ["g0", "g1", "g2"]


@both
def test_classes_are_matched_by_id(test):
    X, labels = subtypes()
    expected = test(X, labels)
    pd.testing.assert_frame_equal(test(X, labels[::-1]), expected)
    pd.testing.assert_frame_equal(test(X[::-1], labels), expected)
    in_a_column = labels[::-1].rename_axis("patient").reset_index()
    pd.testing.assert_frame_equal(test(X, in_a_column), expected)


@both
def test_a_second_sample_of_each_patient_adds_no_evidence(test):
    X, labels = subtypes()
    twice = X.index.repeat(2)
    pd.testing.assert_frame_equal(test(X.loc[twice], labels[twice]), test(X, labels))


def test_pairs_of_tumour_and_normal_are_shuffled_within_patients():
    rng = np.random.default_rng(0)
    ids = [f"TCGA-AA-{case:04d}-{kind}" for case in range(12) for kind in ("01", "11")]
    is_tumour = np.arange(24) % 2 == 0
    X = 3 * rng.normal(size=(12, 300)).repeat(2, axis=0) + rng.normal(size=(24, 300))
    X[is_tumour, :20] += 3
    found = sam_test(pd.DataFrame(X, ids), is_tumour)["p_adjusted"] < 0.05
    assert found[:20].sum() >= 16
    assert found[20:].sum() <= 3
    assert (sam_test(X, is_tumour)["p_adjusted"] < 0.05).sum() < 5


@both
def test_two_carriers_in_a_small_class_are_no_discovery(test):
    rng = np.random.default_rng(0)
    X = (rng.random((200, 1000)) < 0.01).astype(float)
    assert test(X, np.arange(200) < 20)["p_adjusted"].min() > 0.05


def test_cyber_t_uses_the_samples_that_each_gene_has():
    X, y = two_classes(0, n_changed=4, n_features=40)
    gapped = np.vstack([X, np.full((2, 40), np.nan)])
    table = cyber_t_test(gapped, np.append(y, [0, 1]), window=8)
    assert_allclose(table["statistic"], cyber_t_test(X, y, window=8)["statistic"])


def test_a_written_table_says_what_was_compared():
    X, y = two_classes(0)
    table = sam_test(X, np.array(["normal", "tumour"])[y], false_calls="median")
    assert set(table["contrast"]) == {"tumour - normal"}
    assert set(table["s0"]) == {table.attrs["s0"]}
    assert table["q_value"][:100].median() < 0.05 < table["q_value"][100:].median()
    with pytest.warns(UserWarning, match="look unlogged"):
        assert sam_test(2**X, y)["fold_change"].isna().all()
