import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.decomposition import PCA

from sklearn_omics import MultipleFactorAnalysis, SparseFactorModel
from sklearn_omics.datasets import make_multiomics, make_sparse_factors
from sklearn_omics.interpret import (
    describe_components,
    over_representation,
    ranked_enrichment,
)
from sklearn_omics.interpret._enrichment._kernels import running_extremes
from sklearn_omics.io import read_gmt
from tests.decomposition.factominer import module_errors

GENES = np.array([f"g{number}" for number in range(600)], dtype=object)


def random_sets(count, rng, genes=GENES):
    return {
        f"s{i}": rng.choice(genes, rng.integers(5, 90), replace=False)
        for i in range(count)
    }


@given(seed=st.integers(0, 999))
def test_overlaps_equal_fishers_test_on_the_measured_genes(seed):
    rng = np.random.default_rng(seed)
    sets, chosen, measured = random_sets(5, rng), rng.choice(GENES, 80), {*GENES[:500]}
    table = over_representation(chosen, sets, universe=GENES[:500], min_size=1)
    for row in table.itertuples():
        a, b = {*sets[row.gene_set]} & measured, {*chosen} & measured
        counts = [[len(a & b), len(a - b)], [len(b - a), len(measured - a - b)]]
        assert row.p_value == pytest.approx(
            stats.fisher_exact(counts, "greater").pvalue
        )
        assert set(row.genes) == a & b
    assert_allclose(
        table["p_adjusted"], stats.false_discovery_control(table["p_value"])
    )


@given(seed=st.integers(0, 999))
def test_scores_and_leading_edges_follow_the_running_sum(seed):
    rng = np.random.default_rng(seed)
    weights, sets = pd.Series(rng.standard_normal(600), GENES), random_sets(5, rng)
    ranked = weights.sort_values(ascending=False)
    for row in ranked_enrichment(weights, sets, n_random=10).itertuples():
        hit = ranked.index.isin(sets[row.gene_set])
        steps = np.where(hit, ranked.abs() / ranked[hit].abs().sum(), -1 / (~hit).sum())
        peak = np.abs(steps.cumsum()).argmax()
        assert row.score == pytest.approx(steps.cumsum()[peak])
        side = np.arange(600) <= peak if row.score > 0 else np.arange(600) > peak
        assert set(row.genes) == set(ranked.index[hit & side])


def test_set_tests_hold_their_level():
    rng = np.random.default_rng(0)
    weights, sets = pd.Series(rng.standard_t(3, 600), GENES), random_sets(1000, rng)
    assert 0.03 < (ranked_enrichment(weights, sets)["p_value"] <= 0.05).mean() <= 0.07
    assert (over_representation(weights, sets)["p_value"] <= 0.05).mean() <= 0.07
    X = make_multiomics(30, n_features={"expr": 300, "cna": 200}, random_state=0).X
    sets = random_sets(1000, rng, [f"gene{number}" for number in range(300)])
    modules = MultipleFactorAnalysis(3).fit(X).project_gene_sets(X, sets)
    assert 0.03 < (modules.filter(like="p_value") <= 0.05).to_numpy().mean() <= 0.07


def test_a_genes_probes_and_blocks_count_once():
    probes = pd.Series(GENES.repeat(2), [f"probe{number}" for number in range(1200)])
    weights = pd.Series(np.linspace(2, 0, 1200), "expr:" + probes.index)
    row = over_representation(
        weights, {"top": GENES[:10]}, n_top=20, probe_to_gene=probes
    ).iloc[0]
    assert (row["n_overlap"], row["n_genes"], row["expected"]) == (
        10,
        10,
        pytest.approx(1 / 3),
    )


def test_names_that_do_not_match_are_shown():
    weights = pd.Series(np.arange(600.0), GENES)
    with pytest.raises(ValueError, match=r"'TP53'.*'g0'"):
        over_representation(weights, {"a": ["TP53"]})
    with pytest.warns(UserWarning, match="Only 5 of 205"):
        ranked_enrichment(weights, {"a": [*GENES[:5], *map(str, range(200))]})
    with pytest.raises(ValueError, match="universe="):
        over_representation(["g1"], {"a": GENES})
    with pytest.raises(ValueError, match="over_representation"):
        ranked_enrichment(["g1"], {"a": GENES})


def test_modules_equal_supplementary_blocks(study):
    mfa = MultipleFactorAnalysis(3).fit(study.X)
    genes = [f"gene{number}" for number in range(7)]
    table = mfa.project_gene_sets(study.X, {"m": genes}, block=["expr", "cna"])
    blocks = {
        f"m_{b}": study.X[[f"{b}:{gene}" for gene in genes]] for b in ("expr", "cna")
    }
    expected = mfa.tables(study.X, supplementary=blocks).block_coordinates.loc[
        list(blocks)
    ]
    assert_allclose(table[expected.columns], expected)
    assert table["block"].tolist() == ["expr", "cna"]


def test_modules_equal_factominer(reference):
    assert module_errors(reference) < 1e-8


def test_one_call_describes_pca_and_an_empty_model(study):
    sets = {"strong": study.loadings[0].abs().nlargest(10).index}
    clinical = pd.DataFrame(
        {"grade": study.factors[0], **{n: study.y[n] for n in ("time", "event")}}
    )
    positions = pd.DataFrame(
        {"chromosome": 1, "position": range(60)}, [f"gene{i}" for i in range(60)]
    )
    options = {
        "gene_sets": sets,
        "phenotypes": clinical,
        "survival": {"os": ("time", "event")},
        "positions": positions,
    }
    table = describe_components(PCA(2).fit(study.X), study.X, **options)
    assert table.loc["pca0", "gene_sets"] == "strong"
    assert table.loc["pca0", "phenotypes"].startswith("grade (")
    assert table.loc["pca0", "region"] == ""
    assert {"r2_expr", "r2_cna", "top_genes"} < set(table)
    noise = study.X * 0 + np.random.default_rng(0).standard_normal(study.X.shape)
    assert describe_components(SparseFactorModel().fit(noise), noise, **options).empty


def test_hallmarks_mark_breast_factors(breast_factors, reference):
    hallmarks = read_gmt(reference / "data/formats/gmt/h.all.v7.0.symbols.gmt")
    table = over_representation(breast_factors, hallmarks)
    best = table.groupby("gene_set")["p_adjusted"].min()
    for name in ("E2F_TARGETS", "INTERFERON_GAMMA_RESPONSE", "ESTROGEN_RESPONSE_EARLY"):
        assert best[f"HALLMARK_{name}"] < 0.01


def test_genes_without_a_weight_stay_in_the_background():
    row = over_representation(
        pd.Series(1.0, GENES[:10]), {"a": GENES[:20]}, universe=GENES
    ).iloc[0]
    assert (row["n_selected"], row["n_genes"]) == (10, 20)
    assert row["p_value"] == pytest.approx(stats.hypergeom.sf(9, 600, 20, 10))


def test_the_largest_of_sparse_weights_are_found(reference):
    file = reference / "inputs/10_sparse_weights.csv"
    weights = pd.read_csv(file, index_col=0)["weight"]
    table = ranked_enrichment(weights, {"own": weights.nlargest(10).index})
    assert table["p_value"][0] < 1e-10


def test_a_sparse_factors_own_members_are_found_and_no_others():
    data = make_sparse_factors(100, n_features=600, n_factors=3, random_state=0)
    sets = {k: data.X.columns[data.loadings[k] != 0] for k in range(3)}
    sets |= random_sets(100, np.random.default_rng(0), data.X.columns)
    table = ranked_enrichment(SparseFactorModel().fit(data.X), sets)
    found = table[table["p_adjusted"] < 1e-3]
    assert sorted(found["gene_set"]) == [0, 1, 2]
    assert found["component"].is_unique


@pytest.mark.parametrize("n_hits", [1, 2, 3, 5, 9])
def test_ranked_p_values_follow_the_exact_ones_of_two_valued_weights(n_hits):
    weights = pd.Series(1.0 * (np.arange(600) < 12), GENES)
    members = [*GENES[:n_hits], *GENES[-(10 - n_hits) :]]
    p_value = ranked_enrichment(weights, {"a": members})["p_value"][0]
    exact = 2 * stats.hypergeom.sf(n_hits - 1, 600, 12, 10)
    assert 0.6 * exact < p_value < exact**0.8


def test_normalized_scores_average_one_on_either_side():
    rng = np.random.default_rng(0)
    table = ranked_enrichment(
        pd.Series(rng.random(600) - 0.4, GENES), random_sets(600, rng)
    )
    means = table.groupby(table["score"] > 0)["normalized_score"].mean()
    assert_allclose(means, [-1, 1], atol=0.04)


def test_rounding_does_not_give_a_central_set_its_sign():
    # Three genes lie above the set and three below, so both excursions are one half.
    ranks = np.arange(3, 10)
    for weights in np.random.default_rng(0).random((200, 13)):
        [score], _ = running_extremes(weights, ranks, np.array([0, 7]))
        assert score == pytest.approx(0.5)
