import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_omics import join_blocks
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import (
    BatchCorrector,
    CohortAligner,
    adapt_to_cohort,
    add_batch,
)
from sklearn_omics.survival import BlockRidgeCox
from tests.preprocessing.combat import ANSWERS, simulate, variants


def error(corrected, truth):
    """Return the root mean squared error, whatever each gene's overall mean is."""
    return np.sqrt((corrected[truth.columns] - truth).var(ddof=0).mean())


@pytest.mark.parametrize("name", variants(simulate((12, 8, 4), 30)[0]))
def test_it_equals_sva(name):
    genes, _, clinical = simulate((12, 8, 4), 30)
    table, covariates = variants(genes)[name]
    X = table.join(clinical[["batch", *covariates]])
    corrected = BatchCorrector("batch", covariates=covariates).fit_transform(X)
    assert corrected.columns.tolist() == [*genes, *covariates]
    assert_allclose(corrected[genes.columns], np.load(ANSWERS)[name], rtol=0, atol=1e-4)


def test_held_out_patients_lose_their_batch_and_keep_their_covariates():
    genes, truth, clinical = simulate((120, 80, 60))
    X = genes.join(clinical)
    protecting = BatchCorrector("batch", covariates=["age", "stage"]).fit(X[::2])
    careless = BatchCorrector("batch").fit(X[::2].drop(columns="age"))
    found = error(protecting.transform(X[1::2]), truth[1::2])
    assert found < 0.25 * error(genes[1::2], truth[1::2])
    assert found < 0.8 * error(
        careless.transform(X[1::2].drop(columns="age")), truth[1::2]
    )


@given(
    sizes=st.lists(st.integers(1, 6), max_size=3),
    n_genes=st.integers(1, 12),
    missing=st.sampled_from([0, 0.5]),
    seed=st.integers(0, 99),
)
def test_a_row_is_corrected_alone_and_gaps_stay(sizes, n_genes, missing, seed):
    genes, _, clinical = simulate([7, *sizes], n_genes, seed)
    genes = genes.mask(np.random.default_rng(seed).random(genes.shape) < missing)
    X = genes.join(clinical[["batch", "age"]])
    before = X.copy()
    corrector = BatchCorrector("batch", covariates="age")
    corrected = corrector.fit_transform(X)
    pd.testing.assert_frame_equal(X, before)
    assert_array_equal(np.isfinite(corrected[genes.columns]), genes.notna())
    assert_allclose(corrector.transform(X[-1:]), corrected[-1:])
    assert_allclose(corrector.fit_transform(X[::-1])[::-1], corrected, atol=1e-4)


def test_a_batch_of_one_spoils_no_other_and_keeps_its_own_profile():
    genes, truth, clinical = simulate((30, 20, 1))
    X = genes.join(clinical["batch"])
    corrected = BatchCorrector("batch").fit_transform(X)
    without = BatchCorrector("batch").fit_transform(X[:-1])
    assert error(corrected[:-1], without) < 0.03
    deviations = [
        (table - table[:-1].mean()).iloc[-1] for table in (truth, genes, corrected)
    ]
    true, raw, found = deviations
    assert np.square(found - true).mean() < 0.6 * np.square(raw - true).mean()
    assert found.corr(true) > 0.5


def test_genes_that_a_batch_lacks_or_that_are_constant_spoil_no_others():
    genes, _, clinical = simulate()
    expected = BatchCorrector("batch").fit_transform(genes.join(clinical["batch"]))
    first = clinical["batch"] == "run0"
    extra = {"flat": 5.0, "empty": np.nan, "filled": genes["gene0"].mask(first, 0)}
    X = genes.assign(
        **extra, partial=genes["gene1"].mask(first), batch=clinical["batch"]
    )
    corrected = BatchCorrector("batch").fit_transform(X)
    assert_allclose(corrected[list(extra)], X[list(extra)])
    assert error(corrected, expected) < 0.02
    means = corrected["partial"].groupby(clinical["batch"]).mean()
    assert abs(means["run1"] - means["run2"]) < 0.3


def test_one_batch_changes_nothing():
    genes = simulate((20,))[0]
    assert_allclose(BatchCorrector("batch").fit_transform(genes.assign(batch=1)), genes)


def test_blocks_have_their_own_priors_and_the_rest_passes():
    genes, _, clinical = simulate()
    blocks = {
        "expr": genes.iloc[:, :120],
        "clin": clinical,
        "cna": genes.iloc[:, 120:] / 9,
    }
    X = join_blocks(blocks)
    corrector = BatchCorrector("batch", covariates="clin").fit(X)
    corrected = corrector.transform(X)
    assert X.columns[corrector.get_covariate_columns()].tolist() == [
        *X.filter(like="clin")
    ]
    assert corrected.columns.tolist() == corrector.get_feature_names_out().tolist()
    assert corrected["clin:stage"].tolist() == clinical["stage"].tolist()
    alone = BatchCorrector("batch", covariates="clin", block="cna").fit_transform(X)
    assert_allclose(alone.filter(like="cna:"), corrected.filter(like="cna:"))
    assert_array_equal(alone.filter(like="expr:"), blocks["expr"])
    unprotected = BatchCorrector("clin:batch").fit_transform(X)
    assert_array_equal(unprotected["clin:age"], clinical["age"])


def test_batches_match_as_numbers_or_as_text_and_arrays_work():
    genes, _, clinical = simulate()
    codes = pd.factorize(clinical["batch"])[0]
    corrector = BatchCorrector("batch").fit(genes.assign(batch=codes))
    expected = corrector.transform(genes.assign(batch=codes))
    as_text = genes.assign(batch=pd.Categorical(codes.astype(str)))
    assert_allclose(corrector.transform(as_text[-5:]), expected[-5:])
    array = np.column_stack([codes, genes]).astype(np.float32)
    corrected = BatchCorrector(0).fit_transform(array)
    assert corrected.dtype == np.float32
    assert_allclose(corrected, expected, atol=1e-4)


def test_a_new_batch_is_refused_until_it_is_added():
    genes, truth, clinical = simulate((60, 60, 60))
    X = join_blocks({"expr": genes, "clin": clinical})
    model = make_pipeline(
        CohortAligner(), BatchCorrector("batch", covariates="clin")
    ).fit(X[:120])
    with pytest.raises(ValueError, match=r"'run2' were not in training.*add_batch"):
        model.transform(X[-1:])
    extended = add_batch(model, X[110:165].iloc[:, ::-1])
    assert model[-1].batches_ == ["run0", "run1"]
    assert_array_equal(extended.transform(X[:120]), model.transform(X[:120]))
    reopened = pickle.loads(pickle.dumps(extended))
    corrected = pd.concat([reopened.transform(X[:120]), reopened.transform(X[165:])])
    truth = truth.add_prefix("expr:").loc[corrected.index]
    assert error(corrected, truth) < 0.25 * error(X.loc[truth.index], truth)
    assert b"patient" not in pickle.dumps(extended)
    with pytest.raises(ValueError, match="no new batch"):
        add_batch(extended, X)


def test_an_added_batch_is_estimated_as_a_training_one():
    genes, _, clinical = simulate()
    X = genes.join(clinical)
    corrector = BatchCorrector("batch", covariates=["age", "stage"]).fit(X)
    again = X[-12:].assign(batch="again")
    pd.testing.assert_frame_equal(
        add_batch(corrector, again).transform(again), corrector.transform(X[-12:])
    )


@pytest.fixture
def pooled():
    """Patients of three centres that shift every gene, and one of a fourth."""
    data = make_multiomics(150, effect=1.5, clinical=True, random_state=0)
    rng = np.random.default_rng(0)
    centre = np.append(np.arange(149) % 3, 3)
    genes = data.X.columns[:-2]
    shifted = data.X[genes] + rng.normal(0, 3, (4, len(genes)))[centre]
    X = shifted.join(data.X.iloc[:, -2:]).assign(**{"clin:centre": centre})
    return data, X


def test_an_evaluation_survives_a_batch_that_a_training_fold_lacks(pooled):
    data, X = pooled
    model = make_pipeline(CohortAligner(), BatchCorrector("centre"), BlockRidgeCox())
    with pytest.warns(UserWarning, match="left uncorrected") as caught:
        risk = cross_val_risk(model, X, data.y, cv=3)
    assert len(caught) == 1
    clean = cross_val_risk(BlockRidgeCox(), data.X, data.y, cv=3)
    assert concordance_index(data.y, risk) > concordance_index(data.y, clean) - 0.02


def test_a_search_can_leave_unknown_batches_uncorrected(pooled):
    data, X = pooled
    corrector = BatchCorrector("centre", handle_unknown="ignore")
    grid = {"batchcorrector__covariates": [None, "age"]}
    search = GridSearchCV(make_pipeline(corrector, BlockRidgeCox()), grid, cv=KFold(2))
    with pytest.warns(UserWarning, match="left uncorrected"):
        assert np.isfinite(search.fit(X, data.y).cv_results_["mean_test_score"]).all()
    with pytest.warns(UserWarning, match="left uncorrected"):
        unknown = corrector.fit(X[:-1]).transform(X[-1:])
    assert_array_equal(unknown.iloc[:, :-2], X.iloc[-1:, :-3])


def test_the_batch_and_the_covariates_are_never_rescaled():
    genes, _, clinical = simulate()
    X = genes.assign(batch=pd.factorize(clinical["batch"])[0], age=clinical["age"])
    corrector = BatchCorrector("batch", covariates="age")
    model = make_pipeline(CohortAligner(), corrector).fit(X)
    adapted = adapt_to_cohort(model, X[25:])
    assert_array_equal(adapted.transform(X[25:])["age"], X["age"][25:])
    with pytest.raises(ValueError, match="rescales"):
        make_pipeline(CohortAligner("cohort"), corrector).fit(X)
    with pytest.raises(ValueError, match="another unit"):
        corrector.fit(X).transform(X.assign(age=365 * X["age"]))


def bad_inputs():
    genes, _, clinical = simulate(n_genes=30)
    X = join_blocks({"expr": genes, "clin": clinical})
    batch = clinical["batch"]
    calls = (genes > 8).astype(int).add_prefix("mut:")
    return [
        (X, {"batch": batch}, "must name one column of X"),
        (X, {"batch": "clin"}, "stands for 'clin:batch', 'clin:age'"),
        (
            X.assign(run=batch.mask(X.index == "patient3")),
            {"batch": "run"},
            "'patient3'",
        ),
        (X.assign(run=np.arange(62)), {"batch": "run"}, "a batch of its own"),
        (
            X.assign(site=batch == "run0"),
            {"covariates": "site"},
            "'site' are confounded",
        ),
        (X.assign(weight=genes["gene0"]), {}, "'weight' belong to no block"),
        (X.join(calls), {}, "'mut' holds calls"),
        ((2**genes).round().join(batch), {}, "Put LogCPM before"),
        (X, {"block": "clin"}, "nothing to correct"),
    ]


@pytest.mark.parametrize(("X", "options", "message"), bad_inputs())
def test_bad_input_is_refused(X, options, message):
    with pytest.raises(ValueError, match=message):
        BatchCorrector(**{"batch": "batch", **options}).fit(X)


@parametrize_with_checks(
    [BatchCorrector(0, handle_unknown="ignore")],
    expected_failed_checks=lambda _: {
        "check_estimators_pickle": "it puts NaN among the batches, which is refused"
    },
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_common_checks(estimator, check):
    check(estimator)


def test_a_batch_from_another_platform_is_added_past_the_first_aligner():
    genes, truth, clinical = simulate((40, 40, 40))
    genes[80:] = 3 * genes[80:] + 5
    X = genes.join(clinical["batch"])
    steps = CohortAligner(check_scale=False), BatchCorrector("batch"), CohortAligner()
    model = add_batch(make_pipeline(*steps).fit(X[:80]), X[80:])
    assert error(model.transform(X), truth) < 0.5
    with pytest.raises(ValueError, match="another scale"):
        model.transform((2 ** genes[:1]).join(clinical["batch"]))


def test_far_batches_are_checked_after_their_correction():
    rng = np.random.default_rng(0)
    run = np.repeat([0, 1, 2], 40)
    genes = pd.DataFrame(rng.standard_normal((120, 50))).add_prefix("gene")
    X = genes.add(30.0 * (run == 2), axis=0).assign(run=run)
    model = make_pipeline(CohortAligner(), BatchCorrector("run")).fit(X[:80])
    extended = add_batch(model, X[80:100])
    assert model[0].check_scale
    assert error(extended.transform(X[100:]), genes[100:]) < 0.4
    mislabelled = X[-1:].assign(run=1)
    with pytest.raises(ValueError, match="batch 1 are still on another scale"):
        extended.transform(mislabelled)
    extended.set_params(batchcorrector__check_scale=False)
    assert extended.transform(mislabelled).to_numpy().mean() > 20


def test_a_protected_effect_is_no_change_of_scale():
    rng = np.random.default_rng(0)
    is_tumour = np.arange(120) % 2
    genes = pd.DataFrame(rng.standard_normal((120, 50)) + 5 * is_tumour[:, None])
    X = genes.assign(run=np.repeat([0, 1], 60), tumour=is_tumour)
    corrector = BatchCorrector("run", covariates="tumour").fit(X)
    assert corrector.transform(X[1::2]).iloc[:, :50].to_numpy().mean() > 4.5
