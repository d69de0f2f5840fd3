"""Genes of several blocks, which differ in width and in kind."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from sklearn_omics import MultipleFactorAnalysis, SparseFactorModel, join_blocks
from sklearn_omics.base import Components, ComponentsMixin
from sklearn_omics.datasets import make_sparse_factors
from sklearn_omics.interpret import (
    coherence_test,
    component_genes,
    describe_components,
    duplicate_agreement,
    local_enrichment,
    local_enrichment_profile,
    over_representation,
    ranked_enrichment,
)
from sklearn_omics.io import read_gmt

GENES = [f"g{number}" for number in range(200)]
CPGS = [f"cg{number}" for number in range(2000)]
COLUMNS = [f"expr:{gene}" for gene in GENES] + [f"meth:{site}" for site in CPGS]
SETS = {f"set{start}": GENES[start : start + 20] for start in range(0, 200, 10)}


@pytest.fixture(scope="module")
def noise():
    values = np.random.default_rng(0).standard_normal((50, 2200))
    return pd.DataFrame(values, columns=COLUMNS)


@pytest.mark.parametrize("test", [over_representation, ranked_enrichment])
def test_cpgs_are_no_background_for_genes(test, noise):
    model = MultipleFactorAnalysis(5).fit(noise)
    table = test(model, SETS)
    assert table.query("p_adjusted < 0.05")["component"].nunique() <= 1
    assert_frame_equal(table, test(model, SETS, block="expr"))

    plain = noise.set_axis(GENES + CPGS, axis=1)
    declared = MultipleFactorAnalysis(5, blocks={"expr": GENES, "meth": CPGS})
    assert_frame_equal(table, test(declared.fit(plain), SETS))


def test_each_block_is_tested_as_it_would_be_alone(cohort, reference):
    data = cohort("adrenal_tcga")
    X = join_blocks(
        {
            "expr": np.log2(data.expression + 1),
            "mirna": np.log2(data.mirna + 1),
            "cna": data.copy_number,
        }
    )
    model = MultipleFactorAnalysis(5).fit(X.dropna(how="all"))
    hallmarks = read_gmt(reference / "data/formats/gmt/h.all.v7.0.symbols.gmt")
    table = over_representation(model, hallmarks)
    assert set(table["block"]) == {"expr", "cna"}
    assert (table["p_adjusted"] < 0.05).sum() <= 2
    alone = over_representation(model, hallmarks, block="cna")
    assert (
        table.query("block == 'cna'")["p_value"].tolist() == alone["p_value"].tolist()
    )


def test_a_list_is_tested_among_the_features_that_a_set_could_hold():
    expected = stats.hypergeom.sf(9, 200, 20, 10)
    columns = [*COLUMNS, *(f"cna:{gene}" for gene in GENES[:100])]
    row = over_representation(GENES[:10], SETS, universe=columns).iloc[0]
    assert (row["block"], row["p_value"]) == (
        "expr+cna",
        pytest.approx(expected, abs=0),
    )

    row = over_representation(columns[-100:-90], SETS, universe=columns).iloc[0]
    assert (row["block"], row["expected"]) == ("cna", 2)

    weights = pd.Series(1.0, GENES[:10])
    row = over_representation(weights, SETS, universe=COLUMNS).iloc[0]
    assert row["p_value"] == pytest.approx(expected, abs=0)


def test_top_genes_come_from_the_block_that_an_axis_explains():
    rng = np.random.default_rng(0)
    factor = rng.standard_normal((80, 1))
    columns = COLUMNS[:10] + COLUMNS[-2000:]
    X = pd.DataFrame(rng.standard_normal((80, 2010)), columns=columns)
    X += factor * np.where(np.arange(2010) < 10, 0.3, 1.0)
    model = MultipleFactorAnalysis(1).fit(X)
    top = component_genes(model, n_top=5)
    strongest = X.corrwith(model.project(X)["mfa0"]).abs().nlargest(5).index
    assert top["feature"].tolist() == strongest.tolist()
    assert describe_components(model)["top_genes"].iloc[0].count("meth:") == 5


def test_a_gene_is_listed_for_each_block_in_which_it_is_strong():
    weights = pd.Series(
        {"e:A1": 1, "e:A2": -9, "e:B1": 5, "c:A1": 6, "c:B1": 2, "c:C1": 4}
    )
    probes = {"A1": "A", "A2": "A", "B1": "B", "C1": "C"}
    table = component_genes(weights, n_top=2, probe_to_gene=probes)
    assert table[["gene", "feature", "weight"]].to_numpy().tolist() == [
        ["A", "e:A2", -9],
        ["A", "c:A1", 6],
        ["B", "e:B1", 5],
    ]


def test_a_narrow_panel_is_no_region_and_a_real_one_is_found():
    rng = np.random.default_rng(0)
    positions = pd.DataFrame(
        {"chromosome": np.r_[[1] * 200, np.arange(2000) // 200 + 1]}, GENES + CPGS
    ).assign(position=np.arange(2200) % 200)
    panel = np.r_[rng.standard_normal(200) * 9, rng.standard_normal(2000)]
    region = rng.standard_normal(2200) + 9 * (np.abs(np.arange(2200) - 900) < 10)
    weights = pd.DataFrame({"panel": panel, "region": region}, COLUMNS)
    table = local_enrichment(weights, positions).set_index("component")
    assert table.loc["panel", "p_value"] > 0.05
    assert table.loc["region", ["block", "chromosome"]].tolist() == ["meth", "4"]
    assert table.loc["region", "p_value"] < 1e-4

    profile, genes = local_enrichment_profile(weights, positions, component="region")
    assert profile["statistic"].max() == table.loc["region", "statistic"]
    assert len(genes) == table.loc["region", "n_genes"]


def test_coherence_is_judged_among_the_genes_of_the_same_block(noise):
    X = noise + np.outer(noise.iloc[:, -1], np.arange(2200) < 200)
    row = coherence_test(GENES[:20], X).iloc[0]
    assert row["block"] == "expr"
    assert row["share"] == pytest.approx(row["expected"], abs=0.05)


def test_genes_are_found_under_another_ensembl_version(noise):
    ids = pd.Index(f"ENSG{number:011d}" for number in range(200))
    X = noise.iloc[:, :200].set_axis(ids + ".7", axis=1)
    weights = pd.Series(np.arange(200.0), ids + ".2")
    assert coherence_test(weights, X, n_top=9, n_random=9)["n_genes"].tolist() == [9]


@pytest.mark.parametrize("prefixes", [[""], ["expr:", "cgh:"]])
def test_duplicate_spots_may_have_colons_in_their_names(cohort, prefixes):
    symbols = cohort("breast_pollack").expression_features["symbol"]
    twins = symbols.dropna()[lambda known: known.duplicated(keep=False)].sort_values()
    assert twins.index[0].startswith("IMAGE:")
    pairs = twins[twins.map(twins.value_counts()) == 2].index
    chosen = [*pairs[:8], pairs[8], pairs[10]]
    weights = pd.Series(symbols.index.isin(chosen), symbols.index, dtype=float)
    weights = pd.concat([weights.add_prefix(prefix) for prefix in prefixes])
    table = duplicate_agreement(weights, symbols)
    assert table["n_selected"].tolist() == [10] * len(prefixes)
    assert table["agreement"].tolist() == [0.8] * len(prefixes)


def test_expected_agreement_is_that_of_random_spots():
    rng = np.random.default_rng(0)
    genes = pd.Series(rng.integers(60, size=200), GENES)
    genes = genes[genes.duplicated(keep=False)]
    lists = {k: rng.choice(genes.index, 30, replace=False) for k in range(400)}
    table = duplicate_agreement(lists, genes)
    assert table["agreement"].mean() == pytest.approx(
        table["expected"].mean(), abs=0.02
    )


class GeneMeans(ComponentsMixin, BaseEstimator):
    """A user's own step, which calls only its second component major."""

    def fit(self, X, y=None):
        validate_data(self, X)
        self.weights_ = pd.DataFrame(
            {name: X.columns.isin(genes) / 20 for name, genes in SETS.items()},
            X.columns,
        ).iloc[:, :3]
        return self

    def transform(self, X):
        return X @ self.weights_

    def get_components(self):
        return Components(self.weights_, major=np.array([False, True, False]))


def test_major_components_are_marked_and_come_first(noise):
    X = noise.iloc[:, :200].set_axis(GENES, axis=1)
    table = describe_components(GeneMeans().fit(X), X, gene_sets=SETS, n_shown=1)
    assert (
        table.index.tolist()
        == table["gene_sets"].tolist()
        == ["set10", "set0", "set20"]
    )
    assert table["major"].tolist() == [True, False, False]
    squares = X.corrwith(X[SETS["set0"]].mean(axis=1)) ** 2
    assert table.loc["set0", "r2"] == pytest.approx(
        np.average(squares, weights=X.var())
    )


def test_the_sparse_models_major_factors_are_marked():
    X = make_sparse_factors(100, n_features=600, n_factors=3, random_state=0).X
    model = SparseFactorModel().fit(X)
    assert describe_components(model)["major"].tolist() == model.major_.tolist()


@pytest.mark.parametrize("test", [over_representation, ranked_enrichment])
@pytest.mark.parametrize("kind", ["cg{:08}", "hsa-miR-{}-5p"])
def test_other_kinds_of_feature_in_the_genes_block_are_no_background(test, kind):
    rng = np.random.default_rng(0)
    genes = pd.Series(rng.standard_normal(200)).add_prefix("g")
    others = pd.Series(rng.standard_normal(1000) / 3).rename(kind.format)
    mixed = pd.concat([genes, others])
    sets = {"first": genes.index[:30], "second": genes.index[100:140]}
    assert_frame_equal(test(mixed, sets), test(genes, sets))
    assert test(mixed, {"probes": others.index[:150]})["n_genes"].tolist() == [150]
