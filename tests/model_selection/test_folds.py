"""Folds that pool without bias, that finish, and that say where they failed."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_validate
from sklearn.pipeline import Pipeline, make_pipeline
from sksurv.util import Surv

from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    join_blocks,
    metrics,
)
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.feature_selection import SelectFeatures, cox_score
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection import (
    EventStratifiedKFold,
    compare_models,
    cross_val_risk,
    permutation_test_risk,
)
from sklearn_omics.preprocessing import (
    CohortAligner,
    CopyNumberDiscretizer,
    FoldChangeDiscretizer,
    WithCovariates,
)
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target

MIDDLES = {
    "mfa": [MultipleFactorAnalysis(5)],
    "ica": [EnsembleICA(random_state=0)],
    "sparse": [SparseFactorModel(random_state=0)],
    "shaving": [WaveletGSVDShaving()],
    "mca": [
        FoldChangeDiscretizer(block="expr"),
        CopyNumberDiscretizer(block="cna"),
        MCASupplementary(),
    ],
}


def noise_outcome(rng, n_patients):
    death, loss = rng.exponential([[1], [2]], (2, n_patients))
    return Surv.from_arrays(death < loss, np.minimum(death, loss))


def test_the_risk_is_the_normal_score_among_the_folds_training_risks(study):
    model = make_pipeline(MultipleFactorAnalysis(2), CoxRegression())
    risk = cross_val_risk(model, study.X, study.y, cv=KFold(2))
    for train, test in KFold(2).split(study.X):
        scores = clone(model).fit(study.X.iloc[train], study.y[train]).predict(study.X)
        expected = norm.cdf(scores[test], scores[train].mean(), scores[train].std())
        assert_allclose(risk.iloc[test], expected, atol=1e-9)


def test_an_overfitted_model_does_not_reveal_the_held_out_outcome():
    # So many features leave every held-out risk near the mean, where a leak dominates.
    scores = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((20, 1000))
        y = noise_outcome(rng, 20)
        risk = cross_val_risk(CoxRegression(1), X, y, cv=LeaveOneOut())
        scores.append(concordance_index(y, risk))
    assert abs(np.mean(scores) - 0.5) < 0.04  # two standard errors


def test_patients_of_one_stage_stay_tied():
    rng = np.random.default_rng(0)
    stage = np.repeat([0, 1, 2], 20)
    y = Surv.from_arrays(np.ones(60, bool), rng.exponential(np.exp(-1.5 * stage)))
    X = pd.DataFrame({"stage": np.array(["I", "II", "III"])[stage]})
    risk = cross_val_risk(CoxRegression(), X, y, cv=LeaveOneOut())
    assert_allclose(risk, 0.5 + (stage - 1) / 6)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("middle", MIDDLES)
def test_the_main_job_runs_on_twenty_patients_with_few_events(middle):
    data = make_multiomics(20, n_features={"expr": 60, "cna": 60}, random_state=1)
    y = data.y.copy()
    y["event"][np.flatnonzero(y["event"])[3:]] = False
    model = make_pipeline(CohortAligner(), *MIDDLES[middle], CoxRegression())
    risk = cross_val_risk(model, data.X, y, cv=LeaveOneOut())
    assert risk.between(0, 1).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("middle", MIDDLES)
def test_the_main_job_runs_on_liver(cohort, middle):
    data = cohort("liver_tcga")
    blocks = {"expr": data.expression, "cna": data.copy_number}
    X = join_blocks({name: block.iloc[:, ::6] for name, block in blocks.items()})
    X, y = survival_target(X, data.clinical, time="os_days", event="os_event")
    model = make_pipeline(CohortAligner(), *MIDDLES[middle], CoxRegression())
    risk = cross_val_risk(model, X, y, cv=2)
    assert risk.between(0, 1).all()
    assert risk.nunique() == len(X)


def test_a_rare_level_and_a_constant_block_end_no_evaluation(study, recwarn):
    X = study.X.assign(**{"mut:A": np.eye(80)[0], "clin:age": study.factors.iloc[:, 0]})
    X["clin:stage"] = ["IV"] + ["I", "II"] * 39 + ["I"]
    for model in [
        make_pipeline(WithCovariates("drop"), CoxRegression()),
        make_pipeline(WithCovariates(MultipleFactorAnalysis(2)), CoxRegression()),
        BlockRidgeCox(),
    ]:
        assert cross_val_risk(model, X, study.y).between(0, 1).all()
    messages = [str(warning.message) for warning in recwarn]
    assert not any("spelling" in message for message in messages)


def test_a_diverging_fit_is_reported_once_for_all_folds(study):
    X = pd.DataFrame({"order": -study.y["time"], "noise": np.cos(np.arange(80))})
    with pytest.warns(UserWarning, match="auto") as caught:
        risk = cross_val_risk(CoxRegression(), X, study.y)
    assert len(caught) == 1
    assert concordance_index(study.y, risk) > 0.9


def test_an_error_names_its_fold(study):
    X = study.factors.assign(rare=np.eye(80)[0])
    told = f"In fold 1, which holds out '{X.index[0]}'.*'rare'"
    with pytest.raises(ValueError, match=told):
        cross_val_risk(CoxRegression(alpha=0), X, study.y, cv=LeaveOneOut())


@pytest.mark.parametrize(
    ("scoring", "cv", "cause"),
    [
        (metrics.concordance_scorer, LeaveOneOut(), "no pair"),
        ({"c": metrics.concordance_scorer}, LeaveOneOut(), "no pair"),
        (metrics.make_uno_scorer(), LeaveOneOut(), "no pair"),
        (metrics.make_auc_scorer(1e6), 3, "nobody is followed"),
        (metrics.make_brier_scorer(1e6), 3, "past the longest follow-up"),
    ],
)
def test_a_search_without_scores_has_no_winner(study, scoring, cv, cause):
    search = GridSearchCV(
        CoxRegression(), {"alpha": [1, 2]}, scoring=scoring, cv=cv, refit=False
    )
    with pytest.raises(ValueError, match=cause):
        search.fit(study.factors, study.y)


def test_a_scorer_that_is_called_directly_raises(study):
    model = CoxRegression().fit(study.factors, study.y)
    with pytest.raises(metrics.UndefinedMetricError):
        metrics.concordance_scorer(model, study.factors[:1], study.y[:1])


@pytest.mark.parametrize("scoring", [None, metrics.concordance_scorer])
def test_metadata_routing_changes_nothing(study, scoring):
    model = make_pipeline(CohortAligner(), MultipleFactorAnalysis(2), CoxRegression())
    grid = {"coxregression__alpha": [1, 100]}
    search = GridSearchCV(model, grid, cv=EventStratifiedKFold(2), scoring=scoring)

    def evaluate():
        scores = cross_validate(model, study.X, study.y, cv=2, scoring=scoring)
        return [*scores["test_score"], *cross_val_risk(search, study.X, study.y, cv=2)]

    expected = evaluate()
    with sklearn.config_context(enable_metadata_routing=True):
        assert_allclose(evaluate(), expected, equal_nan=False)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_every_backend_gives_the_same_risks(study, backend, n_jobs):
    expected = cross_val_risk(CoxRegression(), study.factors, study.y)
    with parallel_config(backend=backend):
        risk = cross_val_risk(CoxRegression(), study.factors, study.y, n_jobs=n_jobs)
    assert risk.equals(expected)


def test_fitted_models_are_not_refitted_in_silence(study):
    fitted = CoxRegression().fit(study.factors, study.y)
    with pytest.raises(ValueError, match=r"validate_models.*clone"):
        compare_models({"fitted": fitted}, study.factors, study.y)


class CountingPCA(PCA):
    n_fits = 0

    def fit_transform(self, X, y=None):
        CountingPCA.n_fits += 1
        return super().fit_transform(X)


class UntaggedSelector(TransformerMixin, BaseEstimator):
    """A user's step that reads the outcome, and swallows any failure to."""

    def fit(self, X, y=None):
        try:
            self.best_ = np.abs(y["event"] @ np.asarray(X)).argmax()
        except LookupError:
            self.best_ = 0
        return self

    def transform(self, X):
        return np.asarray(X)[:, [self.best_]]


class PlainPipeline(Pipeline):
    """A subclass is always fitted whole."""


@pytest.mark.parametrize("cv", [3, KFold(3)], ids=repr)
@pytest.mark.parametrize(
    "supervised", [SelectFeatures(cox_score, k=2), UntaggedSelector()]
)
def test_steps_that_never_see_the_outcome_are_fitted_once_a_fold(study, cv, supervised):
    model = make_pipeline(CohortAligner(), CountingPCA(6), supervised, CoxRegression())
    options = {"X": study.X, "y": study.y, "cv": cv, "n_permutations": 4}
    CountingPCA.n_fits = 0
    quick = permutation_test_risk(model, **options)
    assert CountingPCA.n_fits == 3
    plain = permutation_test_risk(PlainPipeline(model.steps), **options)
    assert CountingPCA.n_fits == 3 + 3 * 5
    assert_array_equal(quick.permutation_scores, plain.permutation_scores)
    risk = cross_val_risk(model, study.X, study.y, cv=cv)
    assert quick.score == plain.score == concordance_index(study.y, risk)
