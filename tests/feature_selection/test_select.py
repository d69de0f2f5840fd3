import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats
from sklearn.decomposition import PCA
from sklearn.feature_selection import (
    SelectFdr,
    SelectKBest,
    chi2,
    f_classif,
    f_regression,
)
from sklearn.pipeline import make_pipeline
from sksurv.datasets import load_whas500
from sksurv.util import Surv

from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.feature_selection import SelectFeatures, cox_score, variance_score
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import CohortAligner, WithCovariates
from sklearn_omics.survival import BlockRidgeCox, CoxRegression


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_score_equals_r(ties, reference):
    path = reference / "reference/survival/coxph_whas500_univariate.tsv"
    expected = pd.read_csv(path, sep="\t").set_index(["ties", "term"]).loc[ties]
    X, y = load_whas500()
    X = X[expected.index].astype(float)
    score, p_values = cox_score(X, y, ties=ties, statistic="score")
    assert_allclose(score, expected["score_chi2"], atol=1e-7)
    assert_allclose(p_values, stats.chi2.sf(cox_score(X, y, ties=ties)[0], 1))
    alone = [CoxRegression(ties=ties).fit(X[[term]], y).summary() for term in X]
    assert_allclose(
        pd.concat(alone)[["coef", "se", "p_value"]], expected.iloc[:, :3], atol=1e-7
    )


def test_cox_score_holds_its_level_with_gaps_and_constants():
    data = make_multiomics(150, random_state=0)
    rng = np.random.default_rng(0)
    X = np.where(rng.random((150, 4000)) < 0.2, np.nan, rng.normal(9, 1, (150, 4000)))
    X[:, 0], X[:, 1] = 0.1, np.nan
    statistic, p_values = cox_score(X, data.y)
    assert_array_equal(statistic[:2], 0)
    assert 0.035 < np.mean(p_values < 0.05) < 0.07


def test_selection_equals_scikit_learn(study):
    X, labels = study.X, study.factors[0] > 0
    best = SelectKBest(f_classif, k=7).fit(X, labels)
    assert_array_equal(
        SelectFeatures(f_classif, k=7).fit(X, labels).support_, best.get_support()
    )
    ours = SelectFeatures(f_classif, alpha=0.01, adjust="fdr").fit(X, labels)
    assert_array_equal(
        ours.support_, SelectFdr(alpha=0.01).fit(X, labels).get_support()
    )


def test_it_takes_nan_keeps_names_and_passes_other_blocks():
    data = make_multiomics(missing=0.1, clinical=True, random_state=0)
    for score, y in [
        (cox_score, data.y),
        (f_classif, data.risk > 0),
        (variance_score, None),
    ]:
        kept = SelectFeatures(score, k=5, block="expr").fit_transform(data.X, y)
        assert kept.shape == (100, 5 + 100 + 2)
        pd.testing.assert_frame_equal(kept, data.X[kept.columns])


def test_an_emptied_block_and_misordered_labels_are_refused(study):
    with pytest.raises(ValueError, match="block 'cna'"):
        SelectFeatures(cox_score, alpha=1e-200, block="cna").fit(study.X, study.y)
    with pytest.raises(ValueError, match="same order"):
        SelectFeatures(f_classif).fit(study.X, (study.risk > 0)[::-1])


def survival(rng, log_hazard):
    death = rng.exponential(np.exp(-log_hazard))
    loss = rng.exponential(size=len(death))
    return Surv.from_arrays(death <= loss, np.minimum(death, loss))


@given(
    seed=st.integers(0, 999),
    kind=st.sampled_from(["normal", "skewed", "rare"]),
    ties=st.sampled_from(["efron", "breslow"]),
)
def test_p_values_come_from_the_corrected_likelihood_ratio(seed, kind, ties):
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(60, 30))
    X = {"normal": normal, "skewed": np.exp(2 * normal), "rare": normal > 1.8}[kind]
    X = X[:, X.std(axis=0) > 0].astype(float)
    y = survival(rng, normal[:, :3].sum(axis=1))
    y["time"] = y["time"].round(1)
    statistic, p_values = cox_score(X, y, ties=ties, statistic="score")
    risk_sets = RiskSets(y["event"], y["time"], ties=ties)
    for column in np.flatnonzero(statistic > 3)[:3]:
        values = stats.zscore(X[risk_sets.order, column])
        best = optimize.minimize_scalar(
            lambda beta, values=values: -risk_sets.sums(beta * values).log_likelihood,
            bounds=(-30, 30),
        )
        correction = 1 + np.mean(values**4) / 180 + 1 / y["event"].sum()
        found = stats.chi2.isf(p_values[column], 1) * correction
        null = risk_sets.sums(0 * values).log_likelihood
        assert found == pytest.approx(-2 * (best.fun + null), abs=5e-3)


def test_null_mutations_are_neither_discovered_nor_ranked_first():
    rng = np.random.default_rng(0)
    X = (rng.random((200, 5000)) < 0.01).astype(float)
    X[:, 0] = rng.normal(size=200)
    y = survival(rng, 0.5 * X[:, 0])
    assert cox_score(X, y, statistic="score")[0].argmax() != 0
    for selector in (
        SelectFeatures(cox_score, alpha=0.05, adjust="fdr"),
        SelectFeatures(cox_score, k=1),
        SelectKBest(cox_score, k=1),
    ):
        assert selector.fit(X, y).get_support(indices=True).tolist() == [0]


@pytest.mark.parametrize("score", [f_classif, f_regression, chi2])
def test_null_mutations_are_no_markers_of_a_small_class(score):
    rng = np.random.default_rng(0)
    X = (rng.random((200, 5000)) < 0.01).astype(float)
    y = 1 * (np.arange(200) < 20)
    X[:12, 0] = 1
    assert SelectFdr(score).fit(X[:, X.any(axis=0)], y).get_support().sum() > 5
    selector = SelectFeatures(score, alpha=0.05, adjust="fdr").fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0]


@pytest.mark.parametrize("carriers", [(0, 0, 3), (1, 2, 3), (0, 6, 1), (2, 0, 4)])
def test_a_rare_mutation_gets_the_g_test(carriers):
    sizes = np.array([156, 40, 4])
    classes = np.repeat(list("ABC"), sizes)
    X = np.concatenate([np.arange(n) < k for n, k in zip(sizes, carriers, strict=True)])
    counts = np.array([carriers, sizes - carriers])
    g = stats.chi2_contingency(counts, lambda_="log-likelihood").statistic
    by_status = np.sum(200 / counts.sum(axis=1)) - 1
    williams = 1 + by_status * (np.sum(200 / sizes) - 1) / (6 * 200 * 2)
    p_value = SelectFeatures(f_classif).fit(X[:, None], classes).pvalues_[0]
    assert stats.chi2.isf(p_value, 2) == pytest.approx(g / williams, rel=1e-3)


def test_the_strongest_markers_of_a_small_class_rank_first():
    y = np.arange(200) < 40
    X = np.random.default_rng(0).normal(size=(200, 4)) + np.outer(y, [2, 4, 6, 20])
    selector = SelectFeatures(f_classif, k=2).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [2, 3]
    assert_allclose(selector.pvalues_, f_classif(X, y)[1])


def test_measurements_rank_as_in_scikit_learn_however_small_the_class():
    rng = np.random.default_rng(0)
    y = np.arange(35) < 5
    X = rng.normal(size=(35, 500)) + np.outer(y, rng.exponential(2, 500))
    selector = SelectFeatures(f_classif, k=20).fit(X, y)
    assert (selector.pvalues_ > f_classif(X, y)[1]).any()
    assert_array_equal(selector.support_, SelectKBest(k=20).fit(X, y).get_support())


def test_two_carriers_in_a_small_class_rank_below_a_real_marker():
    y = np.arange(200) < 20
    marker = np.random.default_rng(0).normal(size=200) + 0.8 * y
    X = np.column_stack([np.arange(200) < 2, marker])
    assert SelectKBest(k=1).fit(X, y).get_support().tolist() == [True, False]
    assert SelectFeatures(f_classif, k=1).fit(X, y).support_.tolist() == [False, True]


@pytest.mark.parametrize("score", [cox_score, f_classif, lambda X, y: cox_score(X, y)])
def test_a_patient_counts_once(study, score):
    y = np.array(study.risk > 0 if score is f_classif else study.y)
    once = SelectFeatures(score).fit(study.X, y)
    rows = np.append(np.arange(80), np.arange(0, 80, 2))
    repeated = SelectFeatures(score).fit(study.X.iloc[rows], y[rows])
    assert_allclose(repeated.pvalues_, once.pvalues_)


def test_covariates_are_neither_scored_nor_dropped():
    data = make_multiomics(clinical=True, random_state=0)
    selector = SelectFeatures(variance_score, k=3).fit(data.X)
    assert selector.get_feature_names_out()[3:].tolist() == ["clin:age", "clin:stage"]
    assert np.isnan(selector.scores_[selector.get_covariate_columns()]).all()

    X = data.X.rename(columns=lambda name: name.replace("clin:", "patient:"))
    for undeclared in (X, X.drop(columns="patient:stage")):
        with pytest.raises(ValueError, match="covariates='patient'"):
            SelectFeatures(cox_score, k=3).fit(undeclared, data.y)
    competing = SelectFeatures(cox_score, k=3, covariates=[]).fit(undeclared, data.y)
    assert competing.support_.sum() == 3
    declared = SelectFeatures(cox_score, k=3, covariates="patient").fit(X, data.y)
    assert declared.transform(X).columns[3:].tolist() == X.columns[-2:].tolist()


def test_a_wide_block_of_flags_and_measurements_is_asked_about(study):
    X = study.X.rename(columns=lambda name: name.replace("cna:", "labs:"))
    assert SelectFeatures(variance_score, k=3).fit(X).support_.sum() == 3
    X["labs:smoker"] = np.arange(len(X)) % 2
    with pytest.raises(ValueError, match="covariates='labs'"):
        SelectFeatures(variance_score, k=3).fit(X)


def test_a_clinical_block_is_thinned_only_when_it_is_named(study):
    X = study.X.rename(columns=lambda name: name.replace("cna:", "clin:"))
    assert SelectFeatures(variance_score, k=3).fit(X).support_.sum() == 3 + 40
    within = SelectFeatures(variance_score, k=3, block="clin")
    assert within.fit(X).support_.sum() == 60 + 3


@pytest.mark.parametrize(
    "later",
    [
        [CoxRegression(1.0, unpenalized="labs")],
        [BlockRidgeCox(covariates="labs")],
        [
            CohortAligner(),
            WithCovariates(PCA(1), covariates="labs"),
            CoxRegression(1.0),
        ],
    ],
)
def test_a_later_step_refuses_covariates_that_were_thinned(study, later):
    X = study.X.rename(columns=lambda name: name.replace("cna:", "labs:"))
    X = X / X.std() * np.random.default_rng(0).uniform(1, 2, X.shape[1])
    model = make_pipeline(SelectFeatures(variance_score, k=20), *later)
    with pytest.raises(ValueError, match=r"SelectFeatures.*covariates='labs'"):
        model.fit(X, study.y)
    with pytest.raises(ValueError, match=r"SelectFeatures.*covariates='labs'"):
        cross_val_risk(model, X, study.y)
    emptied = X * np.where(X.columns.str.startswith("labs:"), 0.1, 1)
    with pytest.raises(ValueError, match=r"SelectFeatures.*covariates='labs'"):
        model.fit(emptied, study.y)
    for setting in ({"covariates": "labs"}, {"covariates": []}, {"block": "labs"}):
        selector = SelectFeatures(variance_score, k=20, **setting)
        make_pipeline(selector, *later).fit(X, study.y)
