import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.decomposition import PCA

from sklearn_omics import SparseFactorModel
from sklearn_omics.datasets import make_amplicons, make_multiomics
from sklearn_omics.interpret import (
    coherence_test,
    component_genes,
    copy_number_scan,
    local_enrichment,
)


def driven_cohort(seed):
    """Copy number drives genes 100-129 in cis, and from 700-709 scattered ones."""
    rng, data = (
        np.random.default_rng(seed),
        make_amplicons(120, n_amplicons=0, random_state=seed),
    )
    copy_number, expression = (
        pd.DataFrame(
            0.5 * rng.standard_normal((120, 1500)), data.X.index, data.positions.index
        )
        for _ in range(2)
    )
    cis, trans, free = rng.standard_normal((3, 120, 1))
    copy_number.iloc[:, 100:130] += cis
    copy_number.iloc[:, 700:710] += trans
    expression.iloc[:, 100:130] += cis
    expression.iloc[:, 5::30] += trans
    expression.iloc[:, 11::75] += free
    return expression, copy_number, data.positions


@pytest.fixture(scope="module")
def driven():
    expression, copy_number, positions = driven_cohort(0)
    return SparseFactorModel().fit(expression), expression, copy_number, positions


def random_lists(genes, count, rng):
    return {
        i: rng.choice(genes, rng.integers(5, 60), replace=False) for i in range(count)
    }


def test_cis_trans_and_free_factors_are_called_and_recur(driven):
    model, expression, copy_number, positions = driven
    second, second_copy_number, _ = driven_cohort(1)
    second_copy_number.iloc[:, 700:710] *= -1
    replication = second, second_copy_number.iloc[::-1, ::2]
    table = copy_number_scan(
        model, copy_number, positions, X=expression, replication=replication
    )
    assert table["call"].tolist() == ["trans", "cis", "none"]
    assert table["recurs"].tolist() == [False, True, False]
    assert table["n_hits"].tolist() == [10, 30, 0]
    plain = copy_number_scan(model.project(expression), copy_number[::-1], positions)
    assert plain["call"].tolist() == ["linked", "linked", "none"]


def test_every_probe_equals_scipy(driven):
    model, expression, copy_number, positions = driven
    scores = model.project(expression)
    table = copy_number_scan(
        scores, copy_number, positions, per="probe", method="pearson"
    )
    for row in table[::311].itertuples():
        expected = stats.pearsonr(scores[row.component], copy_number[row.probe])
        assert_allclose([row.correlation, row.p_value], expected, rtol=1e-6)


def test_the_peak_ignores_spelling_order_and_blocks(driven):
    model, expression, _, positions = driven
    peak = local_enrichment(model, positions).iloc[1]
    assert (peak["chromosome"], peak["start"], peak["end"]) == (
        "1",
        101 * 5e5,
        130 * 5e5,
    )
    respelt = positions[::-1].assign(
        chromosome=lambda p: "chr" + p["chromosome"].astype(str)
    )
    prefixed = SparseFactorModel().fit(expression.add_prefix("expr:"))
    again = local_enrichment(prefixed, respelt).iloc[1]
    assert again["block"] == "expr"
    pd.testing.assert_series_equal(again.drop("block"), peak.drop("block"))
    assert (
        local_enrichment(PCA(2).fit(expression), positions, n_top=30)["p_value"][1]
        < 1e-3
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda p: p.reset_index(), "locates no feature"),
        (lambda p: p.drop(columns="position"), "chromosome and position"),
        (lambda p: p.assign(position="1,000"), "'gene0' is no number"),
        (lambda p: pd.concat([p, p[:1] + 1]), "several places for 'gene0'"),
    ],
)
def test_bad_positions_are_named(driven, change, message):
    with pytest.raises(ValueError, match=message):
        local_enrichment(driven[0], change(driven[3]))


def test_the_three_tests_hold_their_level(driven):
    _, _, copy_number, positions = driven
    rng = np.random.default_rng(0)
    local = local_enrichment(random_lists(positions.index, 1000, rng), positions)
    X = make_multiomics(40, n_features={"expr": 400}, random_state=0).X
    coherent = coherence_test(random_lists(X.columns, 1000, rng), X, n_random=999)
    scan = copy_number_scan(rng.standard_normal((120, 1000)), copy_number, positions)
    for p_values in (local["p_value"], coherent["p_value"], scan["p_adjusted"]):
        assert 0.02 < (p_values <= 0.05).mean() <= 0.07


def test_coherence_is_the_first_eigenvalue_share(driven):
    second = driven_cohort(1)[0]
    genes = second.columns[100:130]
    table = coherence_test({"amplicon": genes, "lone": genes[:1]}, second)
    assert table["share"][0] == pytest.approx(
        np.linalg.eigvalsh(second[genes].corr())[-1] / 30
    )
    assert table["p_value"][0] < 1e-3
    assert np.isnan(table["p_value"][1])


def test_copy_number_drives_breast_factors(cohort, breast_factors):
    data = cohort("breast_tcga")
    model = breast_factors
    positions = data.expression_features
    table = copy_number_scan(
        model, data.copy_number, positions, X=data.expression, n_top=30
    )
    assert (table["call"] == "cis").sum() >= 35
    shuffled = data.copy_number.sample(frac=1, random_state=0).set_axis(
        data.copy_number.index
    )
    null = copy_number_scan(model, shuffled, positions, X=data.expression, n_top=30)
    assert (null["call"] == "cis").sum() == 0


@pytest.mark.parametrize(
    ("unlocated", "calls"),
    [
        (slice(0), ["cis", "trans"]),
        (slice(100, 130), ["undetermined", "trans"]),
        (slice(150, 1400), ["cis", "undetermined"]),
    ],
)
def test_trans_needs_enough_located_genes(driven, unlocated, calls):
    _, expression, copy_number, positions = driven
    genes = {"cis": expression.columns[100:130], "trans": expression.columns[5::30]}
    scores = pd.DataFrame({k: expression[genes[k]].mean(axis=1) for k in genes})
    known = positions.drop(positions.index[unlocated])
    table = copy_number_scan(
        scores, copy_number, positions, genes=genes, gene_positions=known
    )
    assert table["call"].tolist() == calls


def test_a_factor_with_no_located_gene_is_undetermined(driven):
    model, expression, copy_number, positions = driven
    known = positions.drop(component_genes(model)["gene"])
    table = copy_number_scan(
        model, copy_number, positions, X=expression, gene_positions=known
    )
    assert sorted(table["call"]) == ["none", "undetermined", "undetermined"]


def test_a_scan_of_few_patients_says_that_it_could_find_nothing(driven):
    _, expression, copy_number, positions = driven
    scores = expression.iloc[:, [100]]
    with pytest.warns(
        UserWarning, match=r"14 patients.*nothing could have been signif"
    ):
        row = copy_number_scan(scores[:14], copy_number, positions).iloc[0]
    assert row["critical_correlation"] > 0.95
    table = copy_number_scan(scores, copy_number, positions, per="probe")
    reached = table["correlation"].abs() >= table["critical_correlation"]
    assert reached.tolist() == (table["p_adjusted"] <= 0.01).tolist()


def test_a_scan_counts_a_patient_once(driven):
    _, expression, copy_number, positions = driven
    scores = expression.iloc[:, [11, 100]]
    pd.testing.assert_frame_equal(
        copy_number_scan(pd.concat([scores, scores[:70]]), copy_number, positions),
        copy_number_scan(scores, copy_number.reset_index()[::-1], positions),
    )


def test_tied_scores_are_not_scanned_against_tied_calls(driven):
    _, expression, copy_number, positions = driven
    carriers = (expression.iloc[:, [100]] > 2).astype(float)
    assert len(copy_number_scan(carriers, copy_number, positions)) == 1
    with pytest.raises(ValueError, match=r"'gene100'.*phenotype_association"):
        copy_number_scan(carriers, (copy_number > 1).astype(float), positions)


def test_a_scan_finds_the_ids_of_both_tables_in_their_columns(driven):
    model, expression, copy_number, positions = driven
    X = expression.reset_index(names="sample")
    probes = copy_number[::-1].reset_index(names="sample")
    scores = model.project(expression).reset_index(names="sample")
    for second in (X, scores):
        table = copy_number_scan(
            model, probes, positions, X=X, replication=(second, probes)
        )
        assert sorted(table["call"][table["recurs"]]) == ["cis", "trans"]
