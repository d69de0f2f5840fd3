"""Covariates have one role, and are checked against training."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sksurv.linear_model import CoxPHSurvivalAnalysis

from sklearn_omics import MultipleFactorAnalysis, SparseFactorModel
from sklearn_omics._core.covariate_checks import check_covariates, summarize_covariates
from sklearn_omics._core.table import as_table
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import (
    BatchCorrector,
    CohortAligner,
    WithCovariates,
    adapt_to_cohort,
)
from sklearn_omics.survival import BlockRidgeCox, CoxRegression

AGE, SEX, STAGE = "patient:age", "patient:sex", "patient:stage"


@pytest.fixture(scope="module")
def data():
    cohort = make_multiomics(
        90, n_features={"expr": 20, "cna": 12}, clinical=True, random_state=0
    )
    X = cohort.X.rename(columns=lambda name: name.replace("clin:", "patient:"))
    return X.assign(**{SEX: np.arange(90) % 2}), cohort.y


def older(X):
    return X.assign(**{AGE: X[AGE] + 19})


def main_job(**settings):
    covariates = WithCovariates(MultipleFactorAnalysis(2), covariates="patient")
    return make_pipeline(CohortAligner(**settings), covariates, CoxRegression())


def inside_column_transformer():
    inner = WithCovariates(PCA(2), covariates=[AGE, SEX, STAGE])
    return make_column_transformer((inner, slice(None)))


DECLARING = {
    "covariates": lambda: [BlockRidgeCox(covariates="patient")],
    "unpenalized": lambda: [CoxRegression(5, unpenalized=AGE)],
    "design": lambda: [
        WithCovariates(SparseFactorModel(2, design=AGE), covariates=[SEX, STAGE]),
        CoxRegression(1),
    ],
    "column transformer": lambda: [inside_column_transformer(), CoxRegression(1)],
    "union": lambda: [
        make_union(WithCovariates("drop", covariates="patient")),
        CoxRegression(1),
    ],
    "prefixed": lambda: [
        make_column_transformer((StandardScaler(), [AGE, "expr:gene0"])).set_output(
            transform="pandas"
        ),
        CoxRegression(1, unpenalized=f"standardscaler__{AGE}"),
    ],
    "by position in an array": lambda: [
        make_column_transformer((StandardScaler(), ["expr:gene0", AGE])),
        CoxRegression(1, unpenalized=[1]),
    ],
}


@pytest.mark.parametrize("name", DECLARING)
def test_adapting_never_rescales_a_declared_covariate(data, name):
    X, y = data
    model = make_pipeline(CohortAligner(), *DECLARING[name]()).fit(X, y)
    elsewhere = older(X)
    elsewhere.iloc[:, :32] = 3 * elsewhere.iloc[:, :32] + 8
    adapted = adapt_to_cohort(FrozenEstimator(model), elsewhere)
    assert_allclose(adapted.predict(elsewhere), model.predict(older(X)), atol=1e-9)
    assert np.abs(model.predict(older(X)) - model.predict(X)).min() > 1e-7


def test_a_covariate_whose_name_was_lost_is_asked_for(data):
    X, y = data[0][["expr:gene0", AGE]], data[1]
    later = [FunctionTransformer(np.asarray), CoxRegression(1, unpenalized=[1])]
    with pytest.raises(ValueError, match=r"by position.*covariates="):
        adapt_to_cohort(make_pipeline(CohortAligner(), *later).fit(X, y), older(X))
    model = make_pipeline(CohortAligner(covariates=AGE), *later).fit(X, y)
    adapted = adapt_to_cohort(model, older(X))
    assert_allclose(adapted.predict(older(X)), model.predict(older(X)), atol=1e-9)


def test_adapting_leaves_the_strata(data):
    X, y = data
    model = make_pipeline(CohortAligner(), CoxRegression(5, strata=SEX)).fit(X, y)
    mostly_women = X.assign(**{SEX: (np.arange(90) % 5 == 0).astype(int)})
    aligned = adapt_to_cohort(model, mostly_women)[0].transform(mostly_women)
    assert (aligned[SEX] == mostly_women[SEX]).all()


@pytest.mark.parametrize("name", ["covariates", "unpenalized", "design"])
def test_a_step_refuses_covariates_that_each_cohort_would_rescale(data, name):
    X, y = data
    with pytest.raises(ValueError, match=r"CohortAligner\(\.\.\., covariates="):
        make_pipeline(CohortAligner("cohort"), *DECLARING[name]()).fit(X, y)
    aligner = CohortAligner("cohort", covariates="patient")
    model = make_pipeline(aligner, *DECLARING[name]()).fit(X, y)
    assert_allclose(model.predict(older(X)), model[1:].predict(older(X)), atol=1e-9)


def test_rescaled_covariates_are_recognised_through_another_librarys_step(data):
    X, y = data
    forgetful = FunctionTransformer(lambda X: pd.DataFrame(X.to_dict("series")))
    model = make_pipeline(
        CohortAligner("cohort"), forgetful, BlockRidgeCox(covariates="patient")
    ).fit(X[:50], y[:50])
    with pytest.raises(ValueError, match=f"rescales '{AGE}'"):
        model.predict(older(X[50:]))


def test_a_block_that_only_starts_like_a_clinical_one_is_asked_about(data):
    X = data[0].iloc[:, :32].rename(columns=lambda name: name.replace("cna", "clinseq"))
    asked = r"'clinseq' could hold clinical covariates or measurements"
    plain = make_pipeline(CohortAligner(), MultipleFactorAnalysis(2)).fit(X)
    for call in (
        lambda: BlockRidgeCox().fit(X, data[1]),
        lambda: CohortAligner("cohort").fit(X),
        lambda: adapt_to_cohort(plain, X),
        lambda: plain[-1].project(X, standardize="cohort"),
    ):
        with pytest.raises(ValueError, match=asked):
            call()
    shifted = X + np.repeat([0, 5], [20, 12])
    with pytest.raises(ValueError, match="in block 'clinseq'"):
        plain.transform(shifted)
    assert_allclose(CohortAligner("cohort", covariates=[]).fit(X).transform(shifted), X)


@pytest.fixture(scope="module", params=["main job", "ridge", "cox"])
def model(request, data):
    models = {
        "main job": main_job(),
        "ridge": BlockRidgeCox(covariates="patient"),
        "cox": CoxRegression(5, unpenalized="patient"),
    }
    return models[request.param].fit(data[0][:60], data[1][:60])


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        (AGE, lambda age: age * 365.25, "another unit"),
        (AGE, lambda age: age * 12, "another unit"),
        (AGE, lambda age: (age - age.mean()) / age.std(), "another unit"),
        (SEX, lambda sex: sex + 1, "values '1', '2', but training had '0', '1'"),
        (STAGE, lambda stage: "Stage " + stage.astype(str), "Recode it"),
        (STAGE, lambda stage: np.nan, "empty for all 30"),
    ],
)
def test_changed_units_or_coding_are_refused(data, model, column, change, message):
    new = data[0][60:]
    with pytest.raises(ValueError, match=f"'{column}'.*{message}"):
        model.predict(new.assign(**{column: change(new[column])}))


def test_one_patients_age_in_days_is_refused(data, model):
    with pytest.raises(ValueError, match="another unit"):
        model.predict(data[0][:1].assign(**{AGE: 22000}))


def test_the_aligner_checks_units_for_other_libraries_models(data):
    X = data[0][["expr:gene0", AGE]].rename(columns={AGE: "clin:age"})
    model = make_pipeline(CohortAligner(), CoxPHSurvivalAnalysis()).fit(X, data[1])
    with pytest.raises(ValueError, match="'clin:age' is in another unit"):
        model.predict(X * [1, 365])


def test_another_case_mix_is_accepted_in_silence(data, model):
    new = data[0][60:]
    children = new.assign(**{AGE: np.linspace(0.5, 17, 30)})
    late_men = new.assign(**{SEX: 1, STAGE: "III"})
    with warnings.catch_warnings(action="error"):
        for cohort in (older(new), children, late_men, new[:1].assign(**{AGE: 104})):
            assert np.isfinite(model.predict(cohort)).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("cv", [LeaveOneOut(), KFold(2)], ids=["one out", "halves"])
def test_rare_and_missing_covariates_never_end_a_cross_validation(data, cv):
    X, y = data[0][:24].copy(), data[1][:24]
    X[STAGE] = ["IV", *X[STAGE][1:]]
    X[SEX] = [2, *X[SEX][1:]]
    X["patient:mutation"] = np.arange(24) == 3
    X["patient:marker"] = [5000, *np.linspace(2, 9, 23)]
    X.iloc[5, X.columns.get_loc(AGE)] = np.nan
    assert np.isfinite(cross_val_risk(main_job(), X, y, cv=cv)).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_fold_of_other_centres_without_a_stage_does_not_end_it_either(data):
    X, y = data[0][:60].copy(), data[1][:60]
    X["patient:centre"] = ["a", "b"] * 20 + ["c", "d"] * 10
    X[STAGE] = X[STAGE].where(np.arange(60) < 40)
    assert np.isfinite(cross_val_risk(main_job(), X, y, cv=KFold(3))).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=40)
@given(st.integers(20, 200), st.sampled_from([2, 5, 20]), st.integers(0, 999))
def test_no_fold_of_one_cohort_is_refused(n_samples, n_folds, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 12, n_samples).round(),
            "size": rng.lognormal(1, 0.6, n_samples),
            "marker": rng.lognormal(2, 1.5, n_samples),
            "nodes": rng.negative_binomial(0.5, 0.2, n_samples),
            "performance": rng.choice(4, n_samples, p=[0.6, 0.33, 0.05, 0.02]),
            "stage": rng.choice(
                list("abcde"), n_samples, p=[0.5, 0.3, 0.1, 0.07, 0.03]
            ),
            "patchy": np.where(rng.random(n_samples) < 0.6, np.nan, range(n_samples)),
        }
    )
    for train, test in list(KFold(n_folds).split(frame))[:2]:
        training = summarize_covariates(as_table(frame.iloc[train]), range(7))
        assert len(training) >= 4
        check_covariates(as_table(frame.iloc[test]), training)


def test_an_imputed_value_is_no_new_coding(data):
    X, y = data
    model = main_job().fit(X[:60], y[:60])
    men = X[60:].assign(**{SEX: [np.nan] * 3 + [1] * 27})
    with pytest.warns(UserWarning, match="Missing values") as caught:
        risk = model.predict(men)
    assert len(caught) == 1
    assert_allclose(risk[3:], model.predict(men[3:]))


@pytest.mark.parametrize("age", [999, 12 * 55])
def test_one_stray_value_is_pointed_out(data, model, age):
    new = data[0][60:].copy()
    new.iloc[0, new.columns.get_loc(AGE)] = age
    for patients in (new, new[:1]):
        with pytest.warns(UserWarning, match=f"has the value {age}"):
            model.predict(patients)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "values",
    [
        ["I", "II"] * 20 + [None] * 20,
        ["a", "b"] * 20 + ["c", "d"] * 10,
        [0, 1] * 20 + [1, 2] * 10,
        [*np.linspace(0.7, 0.9, 40), *np.linspace(0.001, 0.005, 20)],
    ],
    ids=["empty", "other centres", "numbered centres", "low"],
)
def test_a_fold_that_looks_like_another_cohort_never_ends_a_search(data, values):
    X, y = data[0][:60].assign(**{"patient:other": values}), data[1][:60]
    folds = [(np.arange(40), np.arange(40, 60))]
    grid = {"coxregression__alpha": [1]}
    search = GridSearchCV(main_job(), grid, cv=folds, error_score="raise").fit(X, y)
    assert np.isfinite(search.best_score_)
    assert np.isfinite(cross_val_risk(main_job(), X, y, cv=KFold(3))).all()

    search.set_params(cv=2).fit(X[:40], y[:40])
    with pytest.raises(ValueError, match="'patient:other'"):
        search.predict(X[40:])
    with pytest.warns(UserWarning, match="Covariate 'patient:other'"):
        cross_val_score(FrozenEstimator(search), X, y, cv=folds)


def test_a_batch_that_only_one_fold_has_never_ends_a_search(data):
    X = data[0].iloc[:, :20].assign(batch=np.repeat(["a", "b", "c"], 30))
    model = make_pipeline(BatchCorrector("batch"), CoxRegression(5))
    with pytest.warns(UserWarning, match="left uncorrected"):
        scores = cross_val_score(model, X, data[1], cv=3, error_score="raise")
    assert np.isfinite(scores).all()


@pytest.mark.parametrize("first", [405.44, 1234567.01])
def test_codes_beside_float32_measurements_keep_their_identity(data, first):
    codes = np.round(first + np.arange(90) % 3 / 100, 2)
    double = data[0].iloc[:, :32].assign(batch=codes)
    single = double.astype(dict.fromkeys(double.columns[:32], np.float32))
    model = BlockRidgeCox(strata="batch", blocks=1).fit(double, data[1])
    expected = model.predict_survival_function(double, times=[300])
    assert_allclose(
        model.predict_survival_function(single, times=[300]), expected, atol=1e-4
    )
    assert model.fit(single, data[1]).strata_ == [[code] for code in codes[:3]]
    corrector = BatchCorrector("batch").fit(single)
    assert_allclose(corrector.transform(double), corrector.transform(single), atol=1e-4)


def test_extra_columns_are_ignored_whatever_they_hold(data):
    X, y = data
    model = main_job().fit(X, y)
    notes = ["<0.1", *map(str, range(89))]
    untidy = X.assign(seen=pd.Timestamp("2020-01-01"), psa=notes, ratio=np.inf)
    assert_allclose(model.predict(untidy), model.predict(X))
    with pytest.raises(ValueError, match=f"'<0.1' among numbers.*'{AGE}'"):
        model.predict(untidy.assign(**{AGE: notes}))
