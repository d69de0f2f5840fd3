import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sksurv.linear_model import CoxnetSurvivalAnalysis

from sklearn_omics import MultipleFactorAnalysis
from sklearn_omics._core.study import Study
from sklearn_omics.metrics import concordance_scorer
from sklearn_omics.model_selection import EventStratifiedKFold, compare_models
from sklearn_omics.survival import BlockRidgeCox, CoxRegression

MODELS = {
    "one": make_pipeline(MultipleFactorAnalysis(1), CoxRegression()),
    "ridge": BlockRidgeCox(),
    "coxnet": CoxnetSurvivalAnalysis(alphas=[0.1]),
}


def test_differences_follow_the_corrected_t_test(study):
    cv = EventStratifiedKFold(4, n_repeats=2)
    table = compare_models(MODELS, study.X, study.y, cv=cv).set_index(
        ["metric", "model"]
    )
    one, ridge = (
        cross_val_score(
            MODELS[name], study.X, study.y, cv=cv, scoring=concordance_scorer
        )
        for name in ("one", "ridge")
    )
    gaps = ridge - one
    law = stats.t(7, gaps.mean(), gaps.std(ddof=1) * np.sqrt(1 / 8 + 1 / 3))
    row = table.loc["concordance", "ridge"]
    assert_allclose(
        row[["score", "ci_low", "ci_high"]], [ridge.mean(), *law.interval(0.95)]
    )
    assert row["p_value"] == pytest.approx(2 * min(law.cdf(0), law.sf(0)))
    tests = table.loc["concordance"]
    assert tests["p_adjusted"].min() == pytest.approx(
        min(2 * tests["p_value"].min(), 1)
    )
    assert table.loc["brier", "score"].isna().tolist() == [False, False, True]


def test_folds_that_cannot_compare_are_refused(study):
    with pytest.raises(ValueError, match="cross_val_risk"):
        compare_models(MODELS, study.X, study.y, cv=LeaveOneOut())
    with pytest.raises(ValueError, match="both in training and held out"):
        compare_models(MODELS, study.X, study.y, cv=KFold(), groups=np.arange(80) % 40)
    with pytest.raises(ValueError, match="unit of y"):
        compare_models(MODELS, study.X, study.y, times=1e6)


def test_a_search_inside_a_pipeline_keeps_patients_whole(study):
    search, patient = (
        GridSearchCV(CoxRegression(), {"alpha": [1]}, cv=3),
        np.arange(80) % 40,
    )
    pipeline = make_pipeline(MultipleFactorAnalysis(2), search)
    fitted = Study.of(study.X, study.y, patient).fit(pipeline)
    assert all(
        set(patient[train]).isdisjoint(patient[test]) for train, test in fitted[-1].cv
    )


def test_a_failing_model_is_named(study):
    with pytest.raises(ValueError, match="In model 'plain'"):
        compare_models({"plain": CoxRegression(alpha=0)}, study.X, study.y)
