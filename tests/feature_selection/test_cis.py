import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_omics import join_blocks
from sklearn_omics.datasets import make_amplicons
from sklearn_omics.feature_selection import SelectCisCorrelated


def test_cis_correlations_use_the_samples_with_both_values():
    data = make_amplicons(40, noise=0.05, random_state=0)
    X = data.X.mask(np.random.default_rng(0).random(data.X.shape) < 0.1).iloc[:, :0:-1]
    selector = SelectCisCorrelated(30).fit(X.assign(**{"clin:age": 60.0}))
    for gene in ("gene1", "gene700"):
        assert_allclose(
            selector.correlations_[gene], X[f"expr:{gene}"].corr(X[f"cna:{gene}"])
        )
    names = pd.Series(selector.get_feature_names_out()).str.partition(":")
    assert names[0].value_counts().to_dict() == {"cna": 30, "expr": 30, "clin": 1}
    assert set(names[2]) - {"age"} == set(selector.correlations_.nlargest(30).index)
    with pytest.raises(ValueError, match="Lower min_correlation"):
        SelectCisCorrelated(min_correlation=1).fit(X)


@pytest.fixture
def blocks():
    """Two blocks of 100 genes, of which the first ten correlate at about 0.7."""
    rng = np.random.default_rng(0)
    cna = pd.DataFrame(rng.normal(size=(80, 100))).add_prefix("g").rename("p{}".format)
    expr = cna * (np.arange(100) < 10) + rng.normal(size=cna.shape)
    return {"expr": expr, "cna": cna}


def selected(blocks):
    return SelectCisCorrelated(10).fit(join_blocks(blocks)).support_[:100].nonzero()[0]


def test_chance_correlations_among_a_few_patients_do_not_lead(blocks):
    blocks["cna"].iloc[4:, 10:] = np.nan
    assert selected(blocks).tolist() == list(range(10))


def test_a_patient_with_many_samples_counts_once(blocks):
    X = join_blocks(blocks)
    repeated = pd.concat([X, *[X[:1]] * 30])
    assert_allclose(
        SelectCisCorrelated().fit(repeated).correlations_,
        SelectCisCorrelated().fit(X).correlations_,
    )


def test_genes_are_paired_across_spellings_and_never_with_covariates(blocks):
    blocks["clin"] = blocks["cna"][["g50"]]
    assert selected(blocks).tolist() == list(range(10))
    del blocks["clin"]
    blocks["expr"] = blocks["expr"].rename(columns=lambda gene: f"{gene}|7{gene[1:]}")
    assert selected(blocks).tolist() == list(range(10))
