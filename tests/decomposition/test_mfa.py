import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_omics import MCASupplementary, MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.interpret import variance_explained
from tests.contract import Contract
from tests.decomposition.factominer import mfa_errors
from tests.decomposition.recovery import one_factor_in_three_blocks


class TestContract(Contract):
    estimator = MultipleFactorAnalysis(2)


@pytest.mark.parametrize("case", ["paper", "heldout", "mixed"])
def test_every_table_equals_factominer(case, reference):
    errors = mfa_errors(case, reference)
    assert len(errors) >= 25
    assert errors.max() < 1e-8, errors.nlargest(5)


@given(
    n_samples=st.integers(5, 40),
    widths=st.lists(st.integers(1, 15), min_size=2, max_size=4),
    seed=st.integers(0, 1000),
)
def test_it_is_a_pca_of_the_weighted_blocks(n_samples, widths, seed):
    X = np.random.default_rng(seed).normal(3, 2, (n_samples, sum(widths)))
    blocks = np.split(StandardScaler().fit_transform(X), np.cumsum(widths)[:-1], axis=1)
    weighted = np.hstack([block / np.linalg.norm(block, 2) for block in blocks])
    expected = PCA(2, svd_solver="full").fit_transform(weighted * np.sqrt(n_samples))

    mfa = MultipleFactorAnalysis(2, blocks=widths).fit(X)
    tables = mfa.tables(X)
    assert_allclose(np.abs(mfa.transform(X)), np.abs(expected), atol=1e-8)
    assert_allclose(mfa.eigenvalues_, expected.var(axis=0))
    assert_allclose(tables.block_coordinates.sum(), mfa.eigenvalues_)
    assert_allclose(tables.feature_contributions.sum(), 100)
    assert_allclose(
        tables.partial_points.groupby("sample").mean(), mfa.transform(X), atol=1e-9
    )
    first, second = (block / np.linalg.norm(block, 2) for block in blocks[:2])
    assert_allclose(tables.lg.iloc[0, 1], np.square(first.T @ second).sum())
    own_axis = PCA(1, svd_solver="full").fit_transform(first)[:, 0]
    correlation = np.corrcoef(own_axis, expected[:, 0])[0, 1]
    if widths[0] > 1:
        assert_allclose(
            abs(tables.partial_axes.iloc[0, 0]), abs(correlation), atol=1e-7
        )


def test_supplementary_blocks_never_shape_the_axes():
    X = make_multiomics(clinical=True, random_state=0).X
    omics, clinical = X.iloc[:, :-2], X.iloc[:, -2:]
    declared = MultipleFactorAnalysis(2, supplementary="clin").fit(X)
    plain = MultipleFactorAnalysis(2).fit(omics)
    assert_allclose(declared.project(omics), plain.transform(omics), atol=1e-12)
    added = plain.tables(omics, supplementary={"clin": clinical[::-1]})
    for name in ("block_coordinates", "category_v_tests", "feature_correlations", "rv"):
        pd.testing.assert_frame_equal(
            getattr(added, name), getattr(declared.tables(X), name)
        )
    assert_allclose(declared.tables(X[:1]).row_cos2, declared.tables(X).row_cos2[:1])
    declared.set_params(supplementary=None).fit(X)
    assert list(declared.blocks_) == ["expr", "cna", "clin"]
    assert not declared.supplementary_blocks_


def test_an_unseen_category_counts_as_missing():
    X = make_multiomics(clinical=True, random_state=0).X
    mfa = MultipleFactorAnalysis(2).fit(X)
    with pytest.warns(UserWarning, match="clin:stage=IV"):
        unseen = mfa.transform(X[:1].assign(**{"clin:stage": "IV"}))
    assert_allclose(unseen, mfa.transform(X[:1].assign(**{"clin:stage": np.nan})))


@pytest.mark.filterwarnings("ignore:X has")
@pytest.mark.parametrize("block", ["expr:", "cna:"])
def test_a_whole_block_absent_on_melanoma(block, cohort):
    data = cohort("melanoma_tcga")
    X = join_blocks({"expr": data.expression, "cna": data.copy_number})
    errors = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        mfa = MultipleFactorAnalysis(10).fit(X.iloc[train])
        whole = mfa.project(X.iloc[test])
        part = mfa.project(X.iloc[test].filter(like=block))
        errors.append(np.square(part - whole).mean() / np.square(whole).mean())
    assert np.mean(errors) <= 0.30


@pytest.mark.parametrize("shape", [(200, 100), (400, 40)], ids=["wide", "tall"])
@pytest.mark.parametrize("informative", [False, True])
def test_a_block_absent_in_most_patients_makes_no_false_axis(shape, informative):
    X, factor = one_factor_in_three_blocks(0, *shape)
    chance = np.random.default_rng(1).standard_normal(len(X)) + informative * factor
    X.loc[chance < np.quantile(chance, 0.7), "c:g0":] = np.nan
    mfa = MultipleFactorAnalysis(2).fit(X)
    assert mfa.explained_variance_ratio_[1] < 0.03
    scores = mfa.transform(X)
    assert abs(np.corrcoef(scores[:, 0], factor)[0, 1]) > 0.99
    assert scores[:, 0].var() == pytest.approx(mfa.eigenvalues_[0], rel=0.02)
    tables = mfa.tables(X)
    assert_allclose(tables.block_coordinates.sum(), mfa.eigenvalues_)
    passive = MultipleFactorAnalysis(2, supplementary="c").fit(X).tables(X)
    for described in (tables, passive):
        assert described.block_coordinates["mfa0"].between(0.8, 1).all()
    observed = X.corrwith(pd.Series(scores[:, 0]))
    assert_allclose(tables.feature_correlations["mfa0"], observed, atol=0.01)
    if not informative:
        r2 = variance_explained(mfa, X).query("component == 'mfa0'")["r2"]
        assert np.ptp(r2) < 0.05


@pytest.mark.parametrize("n_measured", [0, 1, 10, 50])
def test_a_smaller_panel_in_most_patients_gives_the_complete_axes(n_measured):
    X, _ = one_factor_in_three_blocks(0, 200, 100)
    complete = MultipleFactorAnalysis(2).fit(X)
    truth = complete.transform(X)[:, 0]
    X.iloc[:140, 200 + n_measured :] = np.nan
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.01)
    mfa = MultipleFactorAnalysis(2).fit(X)
    shares = mfa.explained_variance_ratio_
    assert shares[0] == pytest.approx(complete.explained_variance_ratio_[0], abs=0.02)
    assert shares[1] < 0.02
    scores = mfa.transform(X)[:, 0]
    error = scores * np.sign(scores @ truth) - truth
    assert error.var() < 0.02 * truth.var()
    assert_allclose(mfa.tables(X).block_coordinates.sum(), mfa.eigenvalues_)

    states = MCASupplementary(2).fit_transform(np.sign(X))
    has_panel = np.arange(200) < 140
    assert np.abs(np.corrcoef(states.T, has_panel)[-1, :2]).max() < 0.3


def test_rv_compares_blocks_in_the_samples_that_have_both():
    X, _ = one_factor_in_three_blocks(0, 200, 100)
    X.iloc[:140, 200:] = np.nan
    mfa = MultipleFactorAnalysis(2, scale=False)
    expected = mfa.fit(X[140:]).tables(X[140:]).rv
    assert_allclose(mfa.fit(X).tables(X).rv["c"][:3], expected["c"][:3])


def test_scattered_gaps_count_as_the_mean(study):
    # A block of two columns loses both in some rows by chance.
    X = study.X.iloc[:, :62]
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.3)
    assert X.iloc[:, 60:].isna().all(axis=1).any()
    gapped, filled = (MultipleFactorAnalysis().fit(x) for x in (X, X.fillna(X.mean())))
    assert_allclose(gapped.spectrum_, filled.spectrum_)
    assert_allclose(gapped.components_, filled.components_, atol=1e-10)


@pytest.mark.parametrize("scale", [True, False])
def test_features_are_ranked_by_their_correlation_with_the_axis(scale):
    X, _ = one_factor_in_three_blocks()
    rng = np.random.default_rng(1)
    X = X.copy().assign(
        **{
            "narrow:weak": 5 * (X["a:g0"] + 3 * rng.standard_normal(200)),
            "path:kind": np.where(
                X["a:g1"] + 2 * rng.standard_normal(200) > 0, "x", "y"
            ),
        }
    )
    mfa = MultipleFactorAnalysis(1, scale=scale).fit(X)
    weights = mfa.get_components().weights["mfa0"]
    terms = pd.get_dummies(X, dtype=float)
    assert_allclose(weights, terms.corrwith(mfa.project(X)["mfa0"]), atol=1e-9)
    assert mfa.loadings_["mfa0"].abs().idxmax() in (
        "narrow:weak",
        "path:kind=x",
        "path:kind=y",
    )
    assert weights.abs().nlargest(100).index.str.match("[abc]:").all()


def test_gene_sets_are_not_compared_with_features_that_no_set_names():
    rng = np.random.default_rng(0)
    genes = [f"g{number}" for number in range(100)]
    names = [f"expr:{gene}" for gene in genes] + [f"meth:cg{i}" for i in range(1000)]
    X = pd.DataFrame(rng.standard_normal((60, 1100)), columns=names)
    sets = {f"set{i}": rng.choice(genes, 20, replace=False) for i in range(30)}
    table = MultipleFactorAnalysis(3).fit(X).project_gene_sets(X, sets, n_random=100)
    assert 0.35 < table.filter(like="p_value").mean(axis=None) < 0.65


def test_bad_blocks_are_named(study):
    X = study.X
    with pytest.raises(ValueError, match="'expr', 'cna' is constant"):
        MultipleFactorAnalysis().fit(0 * X)
    with pytest.raises(ValueError, match=r"join_blocks.*set_output"):
        make_pipeline(StandardScaler(), MultipleFactorAnalysis()).fit(X)
    with pytest.raises(ValueError, match="Did you mean 'expr'"):
        MultipleFactorAnalysis(scale={"exp": False}).fit(X)
    with pytest.raises(ValueError, match="another text in every row"):
        MultipleFactorAnalysis().fit(X.assign(**{"clin:id": X.index}))


def test_raw_counts_get_a_warning(study):
    with pytest.warns(UserWarning, match=r"'expr' looks like raw read counts.*LogCPM"):
        MultipleFactorAnalysis().fit((200 * 2**study.X).round())


@pytest.mark.parametrize("shape", [(300, 40_000), (40_000, 300)])
def test_memory_stays_well_under_the_input(shape):
    X = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
    tracemalloc.start()
    MultipleFactorAnalysis(blocks=2).fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * X.nbytes
