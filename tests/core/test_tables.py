from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import VarianceThreshold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_omics import (
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    join_blocks,
)
from sklearn_omics._core.blocks import feature_lookup, resolve_blocks, split_name
from sklearn_omics._core.linalg import Standardized, column_moments, with_fewest_rows
from sklearn_omics._core.table import as_table
from sklearn_omics.survival import Pelora


@pytest.fixture
def blocks():
    ids = [f"TCGA-AA-000{i}" for i in range(4)]
    expression = pd.DataFrame(np.arange(8.0).reshape(4, 2), ids, ["TP53", "MYC"])
    return {"expr": expression, "cna": -expression}


def test_join_matches_by_id(blocks):
    X = join_blocks({"expr": blocks["expr"], "cna": blocks["cna"][::-1]})
    assert X.columns.tolist() == ["expr:TP53", "expr:MYC", "cna:TP53", "cna:MYC"]
    assert_array_equal(X["cna:MYC"], -X["expr:MYC"])
    assert not np.shares_memory(X.to_numpy(), blocks["expr"].to_numpy())


def test_join_says_what_it_dropped(blocks):
    blocks = {"expr": blocks["expr"][1:], "cna": blocks["cna"][:3]}
    with pytest.warns(
        UserWarning, match=r"kept the 2 .*'TCGA-AA-0003'.*0000"
    ) as caught:
        assert len(join_blocks(blocks)) == 2
    assert caught[0].filename == __file__
    outer = join_blocks(blocks, how="outer")
    assert outer.loc["TCGA-AA-0000"].isna().tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda table: table.T, "'cna' is transposed"),
        (lambda table: table.rename(index=lambda i: i.replace("-", ".")), "dots"),
        (lambda table: table.rename(index=lambda i: i + "-01A"), "barcodes"),
        (lambda table: table.rename(index=str.lower), "letter case"),
        (lambda table: table.reset_index(drop=True), "set_index"),
        (lambda table: table.iloc[[0, 0, 1]], "duplicated sample ids: 'TCGA-AA-0000'"),
        (lambda table: table.iloc[:, [0, 0]], "Block 'cna'.*duplicated: 'TP53'"),
    ],
)
def test_join_names_the_cause(blocks, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        join_blocks({"expr": blocks["expr"], "cna": spoil(blocks["cna"])})


def test_join_keeps_categories_float32_and_integer_ids():
    numbers = pd.DataFrame({"a": [1, 2]}, [7, 3], dtype="float32")
    assert join_blocks({"x": numbers, "y": numbers}).dtypes.eq("float32").all()
    stage = pd.Series(pd.Categorical(["II", "I"], ["II", "I"]), [3, 7], name="stage")
    X = join_blocks({"x": numbers, "clin": stage})
    assert X["clin:stage"].to_dict() == {7: "I", 3: "II"}
    assert X["clin:stage"].cat.categories.tolist() == ["II", "I"]


def test_containers_of_blocks_are_refused_with_the_remedy(blocks):
    for container in (blocks, list(blocks.values()), SimpleNamespace(obs_names=[])):
        with pytest.raises(TypeError, match="join_blocks"):
            MultipleFactorAnalysis().fit(container)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("expr:TP53", ("expr", "TP53")),
        ("scaler__cna:chr1:5", ("cna", "chr1:5")),
        ("chr1:12345", (None, "chr1:12345")),
        ("X:100-200", (None, "X:100-200")),
        ("X:TP53", ("X", "TP53")),
        ("TP53", (None, "TP53")),
    ],
)
def test_split_name(column, expected):
    assert split_name(column) == expected


def test_every_form_of_blocks(blocks):
    table = as_table(join_blocks(blocks))
    forms = [None, ["expr", "cna"], [2, 2], 2, {"a": "expr", "b": ["cna:TP53", 3]}]
    for form in forms:
        assert_array_equal(list(resolve_blocks(form, table).values()), [[0, 1], [2, 3]])
    for form, cause in [
        ([1, 2], "add up"),
        (["rna"], "'rna'"),
        ({"a": [0], "b": [0]}, "repeats"),
    ]:
        with pytest.raises(ValueError, match=cause):
            resolve_blocks(form, table)


def test_gene_names_match_exactly_first():
    columns = np.array(["expr:TP53", "cna:TP53", "MYC", "expr:MYC"], dtype=object)
    assert feature_lookup(columns)["TP53"] == (0, 1)
    assert feature_lookup(columns)["MYC"] == (2,)
    assert feature_lookup(columns, "cna")["TP53"] == (1,)


@pytest.mark.parametrize(
    "labels", [pd.RangeIndex(100), pd.MultiIndex.from_product([["a", "b"], range(50)])]
)
def test_reordered_integer_and_multi_index_columns_are_noticed(study, labels):
    X = study.X.set_axis(labels, axis=1)
    mfa = MultipleFactorAnalysis(blocks=2).fit(X)
    with pytest.raises(ValueError, match="same order"):
        mfa.transform(X.iloc[:, ::-1])
    assert_allclose(mfa.project(X.iloc[:, ::-1]), mfa.transform(X))


def test_blocks_survive_a_column_transformer_and_an_emptied_one_is_reported(study):
    scaler = make_column_transformer((StandardScaler(), slice(None)))
    model = make_pipeline(scaler, MultipleFactorAnalysis()).set_output(
        transform="pandas"
    )
    assert list(model.fit(study.X)[-1].blocks_) == ["expr", "cna"]
    model = make_pipeline(VarianceThreshold(), MultipleFactorAnalysis())
    with pytest.raises(ValueError, match=r"'expr' alone.*selector"):
        model.set_output(transform="pandas").fit(study.X * np.repeat([1, 0], [60, 40]))


def test_nullable_and_object_columns_are_numbers():
    frame = pd.DataFrame(
        {"a": pd.array([1, None], "Int64"), "b": ["1.5", None], "c": [True, False]}
    )
    table = as_table(frame)
    assert not table.levels
    assert_array_equal(table.values, [[1, 1.5, 1], [np.nan, np.nan, 0]])


@given(st.integers(2, 30), st.integers(1, 30), st.integers(0, 99))
def test_chunked_products_equal_dense_ones(n_rows, n_columns, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(5, 1, (n_rows, n_columns))
    values[1:][rng.random((n_rows - 1, n_columns)) < 0.2] = np.nan
    moments, rows = column_moments(values), rng.random(n_rows)
    assert_allclose(moments.std, np.nanstd(values, axis=0), atol=1e-12)
    matrix = Standardized(values, moments.mean, rng.random(n_columns), rows)
    dense = (
        np.nan_to_num(values - np.nanmean(values, 0)) * matrix.factor * rows[:, None]
    )
    assert_allclose(matrix.gram(), dense @ dense.T, atol=1e-10)
    assert_allclose(matrix.dot(dense.T), dense @ dense.T, atol=1e-10)
    assert_allclose(matrix.transposed_dot(dense), dense.T @ dense, atol=1e-10)
    assert_allclose(
        with_fewest_rows(matrix).cross_product(), dense.T @ dense, atol=1e-10
    )


@pytest.mark.parametrize("order", ["abc", "cab", "bca"])
def test_an_outer_join_takes_blocks_that_only_a_third_ties_together(order):
    whole = pd.DataFrame({"gene": [1.0, 2, 3, 4]}, list("pqrs"))
    blocks = {"a": whole[:2], "b": whole[2:], "c": whole}
    joined = join_blocks({name: blocks[name] for name in order}, how="outer")
    assert joined.count().to_dict() == {"a:gene": 2, "b:gene": 2, "c:gene": 4}
    with pytest.raises(ValueError, match="No sample"):
        join_blocks(blocks | {"d": whole.add_prefix("x", axis=0)}, how="outer")


@pytest.mark.parametrize(
    "estimator",
    [MultipleFactorAnalysis(), MCASupplementary(), SparseFactorModel(), Pelora()],
)
def test_a_table_past_the_limit_is_refused_before_it_is_converted(estimator):
    huge = np.broadcast_to(np.int8(0), (10**6, 10**6))
    with pytest.raises(ValueError, match=r"takes up to .*SelectFeatures"):
        estimator.fit_transform(huge, np.arange(10**6) % 2)
