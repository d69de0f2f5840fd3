from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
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
from sklearn_omics._core.blocks import (
    covering_blocks,
    resolve_blocks,
    select_columns,
    split_name,
)
from sklearn_omics._core.gene_names import GeneMatcher, gene_columns
from sklearn_omics._core.identifiers import as_name
from sklearn_omics._core.linalg import Standardized, column_moments
from sklearn_omics._core.table import Table, as_table
from sklearn_omics._core.weights import sample_weights
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.decomposition._spectra import with_fewest_rows
from sklearn_omics.preprocessing import CohortAligner, WithCovariates
from sklearn_omics.survival import Pelora, survival_target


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
        ("PC(30:0)", (None, "PC(30:0)")),
        ("Cer(d18:1/24:0)", (None, "Cer(d18:1/24:0)")),
        ("LPC 18:1", (None, "LPC 18:1")),
        ("C16:0", (None, "C16:0")),
        ("HLA-A*02:01", (None, "HLA-A*02:01")),
        ("lipid:PC(30:0)", ("lipid", "PC(30:0)")),
        ("view1:0", ("view1", "0")),
        ("HM450:12", ("HM450", "12")),
        ("rna (log):TP53", ("rna (log)", "TP53")),
    ],
)
def test_split_name(column, expected):
    assert split_name(column) == expected


def test_lipids_are_one_block_and_small_gene_ids_stay_in_theirs():
    names = ["PC(30:0)", "PC(32:1)", "TG 52:2", "day_14:7157", "day_14:10"]
    blocks = covering_blocks(Table.header(np.array(names, dtype=object)))
    assert {name: found.tolist() for name, found in blocks.items()} == {
        "day_14": [3, 4],
        "features": [0, 1, 2],
    }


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
    assert GeneMatcher(columns).find("TP53") == (0, 1)
    assert GeneMatcher(columns).find("MYC") == (2,)
    assert GeneMatcher(columns, "cna").find("TP53") == (1,)


def test_gene_names_match_in_their_other_spellings():
    names = [
        "e:ENSG00000141510.16",
        "e:MYC|4609",
        "e:DDR1 /// MIR4640",
        "e:?|1",
        "e:7",
    ]
    matcher = GeneMatcher(np.array(names, dtype=object))
    genes = ["ENSG00000141510", "ENSG00000141510.9", "MYC", 4609, "DDR1", "?", 7.0, 2]
    found = [matcher.find(gene) for gene in genes]
    assert found == [(0,), (0,), (1,), (1,), (2,), (), (4,), ()]


@pytest.mark.parametrize("seed", range(20))
def test_genes_match_in_bulk_as_they_do_one_by_one(seed):
    rng = np.random.default_rng(seed)
    ensembl = "ENSG00000141510"
    names = ["A", "B", "7", "A|7", "B /// C", "?|1", ensembl, f"{ensembl}.2"]
    names = [prefix + name for prefix in ("", "e:", "c:") for name in names]
    columns = np.array(["e:D", *rng.choice(names, seed).tolist()], dtype=object)
    genes = [*names, "C", "D", "?", "absent", "D|9", f"{ensembl}.9", 7, 1.0, np.nan]
    genes = rng.choice(np.array(genes, dtype=object), 3 * seed)
    for block in (None, "e"):
        matcher = GeneMatcher(columns, block)
        expected = [
            (place, column)
            for place, gene in enumerate(genes)
            for column in matcher.find(gene)
        ]
        for form in (genes, pd.Index(genes), pd.Index(map(as_name, genes))):
            assert list(zip(*matcher.pairs(form), strict=True)) == expected


def test_entrez_ids_are_never_taken_for_positions():
    entrez = Table.header(np.array(["2", "9", "1", "7157"], dtype=object))
    assert gene_columns([1, 7157], entrez, "seeds").tolist() == [2, 3]
    assert select_columns([9, 7157], entrez, "covariates").tolist() == [1, 3]
    with pytest.raises(ValueError, match="name of one column and the position"):
        select_columns([1], entrez, "covariates")
    symbols = Table.header(np.array(["A", "B", "C"], dtype=object))
    with pytest.raises(ValueError, match="Numbers are gene ids"):
        gene_columns([1, 2], symbols, "seeds")
    assert gene_columns([1, 2], as_table(np.eye(3)), "seeds").tolist() == [1, 2]


def test_sample_weights_are_ratios_unless_they_count_patients():
    X = pd.DataFrame({"a": [1.0, 2, 3]}, list("pqr"))
    for scale, n_patients in [(0.3, 16 / 6), (1, 4), (1000, 16 / 6)]:
        weights = sample_weights(scale * pd.Series({"r": 2, "p": 1, "q": 1}), X, 3)
        assert_allclose(weights.shares, [0.25, 0.25, 0.5])
        assert weights.effective_size == pytest.approx(n_patients)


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


def test_the_limit_of_a_wrapped_decomposition_is_checked_before_any_copy():
    huge = np.broadcast_to(np.int8(0), (30_000, 30_000))
    with pytest.raises(ValueError, match="MultipleFactorAnalysis takes up to"):
        WithCovariates(MultipleFactorAnalysis(), covariates=[0]).fit(huge)


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"batch": list("10314")[::-1]}),
        pd.DataFrame({"batch": pd.array(list("41301"), "string")}),
        pl.DataFrame({"batch": list("41301")}),
        pl.DataFrame({"batch": list("41301")}, {"batch": pl.Categorical}),
        pl.DataFrame({"batch": list("41301")}, {"batch": pl.Enum(list("01234"))}),
    ],
)
def test_classes_written_as_numbers_stay_classes(frame):
    table = as_table(frame)
    assert table.levels == {0: ["0", "1", "3", "4"]}
    assert table.values.ravel().tolist() == [3, 1, 2, 0, 1]


def test_measurements_written_as_text_are_numbers():
    ages = pd.DataFrame({"age": map(str, range(40, 60))})
    assert as_table(ages).values.ravel().tolist() == list(range(40, 60))
    counts = np.random.default_rng(0).poisson(1, (20, 150))
    table = as_table(pd.DataFrame(counts.astype(str)))
    assert not table.levels
    assert_array_equal(table.values, counts)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_the_archives_markers_are_missing(dtype):
    frame = pd.DataFrame(
        {
            "stage": ["II", "[Not Available]", "I", "'--"],
            "age": ["61", "[Not Applicable]", "74", "55"],
            "none": ["[Unknown]"] * 4,
        }
    ).astype({"stage": dtype})
    table = as_table(frame)
    assert table.levels == {0: ["I", "II"]}
    nan = np.nan
    assert_array_equal(table.values.T, [[1, nan, 0, nan], [61, nan, 74, 55], [nan] * 4])
    assert WithCovariates(covariates="stage").fit(frame).reference_levels_ == {
        "stage=II": "I"
    }


def mixed_frame(dtype):
    values = np.random.default_rng(0).normal(size=(6, 40)).astype(dtype)
    frame = pd.DataFrame(values).add_prefix("expr:g")
    frame.insert(7, "clin:stage", ["I", "II", None] * 2)
    return frame.assign(
        **{"clin:age": np.linspace(40.1, 80, 6), "clin:sex": [0, 1] * 3}
    )


def test_float32_stays_float32_beside_covariates():
    frame = mixed_frame(np.float32)
    assert CohortAligner().fit_transform(frame).dtypes.eq(np.float32).sum() == 42
    assert as_table(frame.assign(stamp=2**24 + 1)).values.dtype == np.float64
    assert as_table(frame.iloc[:, -6:]).values.dtype == np.float64


def test_a_frame_that_was_edited_between_two_steps_is_read_as_it_now_is():
    frame = as_table(mixed_frame(np.float64)).to_frame()
    edits = [
        lambda X: X.assign(**{"clin:age": X["clin:age"] + 1}),
        lambda X: X.assign(**{"clin:stage": pd.Categorical(["II"] * 6)}),
        lambda X: X[::-1],
        lambda X: X.iloc[:, ::-1],
        lambda X: X.iloc[:, [1, 0, *range(2, 43)]],
        lambda X: X,
    ]
    for edit in edits:
        edited = edit(frame)
        expected = as_table(edited.astype(object).infer_objects())
        assert_array_equal(as_table(edited).values, expected.values)


@given(
    st.lists(st.sampled_from("fFiBcsN"), min_size=1, max_size=80), st.integers(0, 99)
)
def test_any_mix_of_columns_survives_the_way_there_and_back(kinds, seed):
    rng = np.random.default_rng(seed)
    makers = {
        "f": lambda: rng.integers(9, size=5).astype(np.float32),
        "F": lambda: rng.integers(9, size=5) / 4,
        "i": lambda: rng.integers(9, size=5),
        "B": lambda: rng.random(5) < 0.5,
        "c": lambda: pd.Categorical(rng.choice(list("abc"), 5), list("cba")),
        "s": lambda: rng.choice(list("xyz"), 5),
        "N": lambda: pd.array(rng.integers(9, size=5), "Int64"),
    }
    frame = pd.DataFrame({f"c{i}": makers[kind]() for i, kind in enumerate(kinds)})
    back = as_table(as_table(frame).to_frame()).to_frame()
    assert back.to_dict("list") == frame.to_dict("list")


@pytest.mark.filterwarnings("error")
def test_the_na_of_r_is_an_ordinary_gap():
    data = make_multiomics(
        missing=0.05, n_features={"a": 300, "b": 300}, random_state=0
    )
    values = data.X.to_numpy().copy()
    values.view(np.uint64)[np.isnan(values)] = 0x7FF00000000007A2
    from_r = pd.DataFrame(values, data.X.index, data.X.columns)
    clinical = pd.DataFrame(data.y, data.X.index)
    X, _ = survival_target(from_r, clinical, time="time", event="event")
    np.testing.assert_allclose(
        MultipleFactorAnalysis().fit_transform(X),
        MultipleFactorAnalysis().fit_transform(data.X),
    )
