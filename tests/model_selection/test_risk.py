import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import cumulative_dynamic_auc

from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.feature_selection import SelectFeatures, cox_score
from sklearn_omics.metrics import concordance_index, time_dependent_auc
from sklearn_omics.model_selection import (
    EventStratifiedKFold,
    LeavePairOut,
    cross_val_risk,
    permutation_test_risk,
)
from sklearn_omics.plotting import SurvivalRocDisplay
from sklearn_omics.preprocessing import CohortAligner, WithCovariates
from sklearn_omics.survival import CoxRegression, survival_target

SELECTING = make_pipeline(SelectFeatures(cox_score, k=3), CoxRegression(1.0))


def noise(seed, n_features):
    y = make_multiomics(20, n_features={"a": 1}, effect=0, random_state=seed).y
    return np.random.default_rng(seed).standard_normal((20, n_features)), y


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_main_job_on_liver(cohort, tmp_path):
    data = cohort("liver_tcga")
    X = join_blocks({"expr": data.expression, "cna": data.copy_number})
    X, y = survival_target(X, data.clinical, time="os_days", event="os_event")
    model = make_pipeline(CohortAligner(), MultipleFactorAnalysis(5), CoxRegression())
    risk = cross_val_risk(model, X, y, cv=LeaveOneOut())
    area = SurvivalRocDisplay.from_predictions(y, risk[::-1], time=5 * 365).roc_auc
    y["time"] += 1e-3 * ~y["event"]  # scikit-survival censors first at a tie
    assert area == pytest.approx(cumulative_dynamic_auc(y, y, risk, 5 * 365)[1])
    joblib.dump(model.fit(X, y), tmp_path / "model.joblib")
    other = X.sample(frac=0.8, axis=1, random_state=0)
    predicted = joblib.load(tmp_path / "model.joblib").predict(other)
    assert np.corrcoef(predicted, model.predict(X))[0, 1] > 0.99


def test_selection_inside_the_folds_reads_chance_on_noise():
    areas = []
    for seed in range(100):
        X, y = noise(seed, 300)
        risk = cross_val_risk(SELECTING, X, y, cv=LeaveOneOut())
        areas.append(time_dependent_auc(y, risk, np.median(y["time"])))
    assert abs(np.mean(areas) - 0.5) < 0.06  # three standard errors


def test_a_shift_of_the_covariates_changes_nothing():
    X, y = noise(0, 50)
    risks = [
        cross_val_risk(SELECTING, X + shift, y, cv=LeaveOneOut()) for shift in (0, 10)
    ]
    assert_array_equal(*risks)


def test_a_held_out_outcome_never_reaches_its_own_risk():
    X, y = noise(0, 50)
    search = GridSearchCV(SELECTING, {"selectfeatures__k": [1, 4]}, cv=KFold(2))
    changed = y.copy()
    changed[:5] = (True, 1.0)
    risks = [
        cross_val_risk(search, X, outcome, cv=KFold(4)) for outcome in (y, changed)
    ]
    assert_array_equal(risks[0][:5], risks[1][:5])
    assert (risks[0] != risks[1]).any()


def test_leave_one_out_search_prefers_enough_factors():
    data = make_multiomics(70, n_features={"a": 30, "b": 30}, effect=2, random_state=1)
    model = make_pipeline(MultipleFactorAnalysis(), CoxRegression())
    grid = {"multiplefactoranalysis__n_components": [1, 2, 3]}
    search = GridSearchCV(model, grid, cv=LeaveOneOut()).fit(data.X, data.y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert search.best_index_ == 2


def test_the_tournament_recovers_the_order_of_a_lone_covariate():
    data = make_multiomics(14, effect=2, random_state=0)
    risk = cross_val_risk(
        CoxRegression(1.0), data.risk.to_frame(), data.y, cv=LeavePairOut()
    )
    assert_allclose(risk, (data.risk.rank() - 1) / 13)


def test_risks_do_not_depend_on_the_library_or_the_jobs(study):
    ours = cross_val_risk(CoxRegression(), study.factors, study.y)
    assert_allclose(
        cross_val_risk(CoxPHSurvivalAnalysis(), study.factors, study.y), ours
    )
    assert_array_equal(
        cross_val_risk(CoxRegression(), study.factors, study.y, n_jobs=2), ours
    )
    assert concordance_index(study.y, ours) > 0.65


def test_folds_balance_events_and_keep_patients_whole(study):
    y, groups = study.y.repeat(2), np.arange(80).repeat(2)
    folds = [test for _, test in EventStratifiedKFold(n_repeats=2).split(y, y, groups)]
    assert_array_equal(np.bincount(np.concatenate(folds)), 2)
    assert np.ptp([y["event"][test].sum() for test in folds]) <= 2
    assert all((np.bincount(groups[test]) % 2 == 0).all() for test in folds)


def test_leaky_or_partial_folds_are_refused(study):
    X, y, groups = study.factors, study.y, np.arange(40).repeat(2)
    with pytest.raises(ValueError, match="both in training and held out"):
        cross_val_risk(CoxRegression(), X, y, cv=LeaveOneOut(), groups=groups)
    search = GridSearchCV(CoxRegression(), {"alpha": [1, 2]}, cv=LeaveOneOut())
    with pytest.raises(ValueError, match="both in training and held out"):
        cross_val_risk(search, X, y, groups=groups)
    with pytest.raises(ValueError, match="never holds out"):
        cross_val_risk(CoxRegression(), X, y, cv=ShuffleSplit(2, random_state=0))


def test_progress_is_shown_on_request(study, capsys):
    cross_val_risk(CoxRegression(), study.factors, study.y, verbose=True)
    assert "5/5" in capsys.readouterr().err


def test_the_permutation_test_finds_signal_and_not_noise(study):
    test = permutation_test_risk(
        CoxRegression(), study.factors, study.y, n_permutations=19
    )
    assert test.p_value == 0.05
    p_values = [
        permutation_test_risk(
            SELECTING, *noise(seed, 100), cv=2, n_permutations=9
        ).p_value
        for seed in range(40)
    ]
    assert np.mean(p_values) > 0.4


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_warning_of_every_fold_is_given_once_at_the_callers_line(study, n_jobs):
    X = study.X.iloc[:, :3].copy()
    X.iloc[::4, 0] = np.nan
    model = make_pipeline(WithCovariates("drop", covariates=[0, 1]), CoxRegression())
    with pytest.warns(UserWarning, match="Missing values") as caught:
        cross_val_risk(model, X, study.y, cv=5, n_jobs=n_jobs)
    assert [one.filename for one in caught] == [__file__]
