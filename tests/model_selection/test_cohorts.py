"""Strata of pooled cohorts, and validation in other cohorts."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

from sklearn_omics import join_blocks, metrics
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.model_selection import (
    EventStratifiedKFold,
    LeavePairOut,
    compare_models,
    cross_val_risk,
    permutation_test_risk,
    validate_models,
)
from sklearn_omics.model_selection._inference import random_effects
from sklearn_omics.preprocessing import CohortAligner, WithCovariates
from sklearn_omics.survival import (
    BlockRidgeCox,
    CoxRegression,
    SurvivalArray,
    survival_target,
)


def pooled(seed, n_each=30):
    """Pool three cohorts that differ in their profiles and their survival alone."""
    rng = np.random.default_rng(seed)
    cohort = np.repeat([0, 1, 2], n_each)
    values = rng.standard_normal((3, 20))[cohort] + rng.standard_normal(
        (len(cohort), 20)
    )
    death = rng.exponential(np.exp(-cohort))
    loss = rng.exponential(2, len(cohort))
    y = Surv.from_arrays(death < loss, np.minimum(death, loss))
    return pd.DataFrame(values).add_prefix("G"), y, np.array(["a", "b", "c"])[cohort]


def test_stratified_concordance_counts_pairs_within_cohorts():
    X, y, cohort = pooled(0)
    risk = X["G0"].to_numpy()
    pairs = sum(
        np.array(concordance_index_censored(y["event"][own], y["time"][own], risk[own]))
        for own in (cohort == name for name in "abc")
    )
    assert_allclose(
        metrics.concordance_index(y, risk, strata=cohort), pairs[1] / pairs[1:3].sum()
    )


def test_a_difference_between_cohorts_is_not_prognosis():
    plain = []
    within = []
    p_values = []
    for seed in range(25):
        X, y, cohort = pooled(seed)
        risk = cross_val_risk(CoxRegression(10), X, y)
        plain.append(metrics.concordance_index(y, risk))
        risk = cross_val_risk(CoxRegression(10), X, y, strata=cohort)
        within.append(metrics.concordance_index(y, risk, strata=cohort))
        test = permutation_test_risk(
            CoxRegression(10), X, y, strata=cohort, cv=2, n_permutations=9
        )
        p_values.append(test.p_value)
    assert np.mean(plain) > 0.63
    assert abs(np.mean(within) - 0.5) < 0.03
    assert np.mean(p_values) > 0.4


def test_the_strata_that_a_model_declares_are_used_unasked():
    X, y, cohort = pooled(0)
    X["cohort"] = cohort
    model = make_pipeline(CohortAligner(), BlockRidgeCox(strata="cohort"))
    options = {"cv": 2, "n_permutations": 2}
    assert_allclose(
        permutation_test_risk(model, X, y, **options).permutation_scores,
        permutation_test_risk(model, X, y, strata=cohort, **options).permutation_scores,
    )
    models = {"ridge": model}
    assert compare_models(models, X, y, cv=2).equals(
        compare_models(models, X, y, cv=2, strata="cohort")
    )


def test_every_fold_gets_its_share_of_each_cohort():
    X, y, cohort = pooled(0)
    X["cohort"] = cohort
    for _, test in EventStratifiedKFold(strata="cohort").split(X, y):
        assert pd.Series(cohort[test]).value_counts().tolist() == [6, 6, 6]


@pytest.fixture(scope="module")
def trial():
    features = {"expr": 30, "cna": 20}
    data = make_multiomics(450, n_features=features, clinical=True, random_state=0)
    recipes = {
        "clinical": [WithCovariates("drop"), CoxRegression()],
        "omics": [BlockRidgeCox()],
    }
    models = {
        name: make_pipeline(CohortAligner(), *steps).fit(data.X[:150], data.y[:150])
        for name, steps in recipes.items()
    }
    cohorts = {
        "A": (data.X[150:300], data.y[150:300]),
        "B": (data.X[300:], data.y[300:]),
    }
    return models, cohorts


def validate(models, cohorts, **options):
    table = validate_models(models, cohorts, n_resamples=40, **options)
    return table.set_index(["metric", "cohort", "model"]).sort_index()


def test_each_figure_is_that_of_the_fitted_model(trial):
    models, cohorts = trial
    table = validate(models, cohorts, times=500)
    X, y = cohorts["B"]
    risks = {name: model.predict(X) for name, model in models.items()}
    scores = {name: metrics.concordance_index(y, risk) for name, risk in risks.items()}
    row = table.loc["concordance", "B", "omics"]
    assert row["score"] == scores["omics"]
    assert row["difference"] == pytest.approx(scores["omics"] - scores["clinical"])
    assert (row["n_patients"], row["n_events"]) == (150, y["event"].sum())

    calibration = metrics.survival_calibration(models["omics"], X, y, time=500).summary
    limits = ["score", "score_low", "score_high"]
    assert_allclose(
        table.loc["calibration_slope", "B", "omics"][limits], calibration.loc["slope"]
    )
    terms = X.filter(like="clin:").assign(risk=risks["omics"] / risks["omics"].std())
    adjusted = CoxRegression().fit(terms, y).summary().loc["risk"]
    assert_allclose(
        table.loc["hazard_ratio", "B", "omics"][[*limits, "p_value"]],
        adjusted[["hazard_ratio", "ci_low", "ci_high", "p_value"]].astype(float),
        rtol=1e-5,
    )
    # A model of the covariates alone can say nothing beyond them.
    assert np.isnan(table.loc["hazard_ratio", "B", "clinical"]["score"])
    by_cohort = table.loc["concordance", :, "omics"]["score"]
    assert (
        by_cohort[["A", "B"]].min() < by_cohort["pooled"] < by_cohort[["A", "B"]].max()
    )


def test_the_summary_of_equally_precise_cohorts_is_students_interval():
    estimates = np.array([0.1, 0.9, 0.4, 1.6])
    summary, i_squared = random_effects(estimates, np.full(4, 0.1), 0.95)
    test = stats.ttest_1samp(estimates, 0)
    assert_allclose(summary.mean + summary.margin, test.confidence_interval().high)
    assert_allclose(summary.p_value, test.pvalue)
    assert_allclose(i_squared, 1 - 0.01 / estimates.var(ddof=1))


def test_another_platform_is_refused_until_it_is_adapted(trial):
    models, cohorts = trial
    X, y = cohorts["A"]
    measured = X.columns[~X.columns.str.startswith("clin:")]
    moved = {"A": (X.assign(**(3 * X[measured] + 8)), y)}
    omics = {"omics": models["omics"]}
    with pytest.raises(ValueError, match=r"cohort 'A'.*'omics'.*adapt=\['A'\]"):
        validate(omics, moved)
    assert_allclose(
        validate(omics, moved, adapt="A")["score"],
        validate(omics, {"A": (X, y)}, adapt=True)["score"],
    )
    genes = X[measured]
    for bare in [BlockRidgeCox(), make_pipeline(StandardScaler(), CoxRegression(1))]:
        with pytest.raises(ValueError, match="another scale"):
            validate({"bare": bare.fit(genes, y)}, {"A": (3 * genes + 8, y)})


def test_unusable_input_says_why(trial):
    models, cohorts = trial
    X, y = cohorts["A"]
    years = Surv.from_arrays(y["event"], y["time"] / 365)
    for arguments, cause in [
        (({"raw": CoxRegression()}, cohorts), "'raw' is not fitted"),
        ((models, {"A": X}), r"name to \(X, y\)"),
        ((models, {"A": (X, y[1:])}), "cohort 'A'.*inconsistent"),
        ((models, {"A": (X, years)}), "time_scale"),
    ]:
        with pytest.raises(ValueError, match=cause):
            validate(*arguments)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_classifiers_are_validated_alike(n_classes):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((900, n_classes))
    y = np.array(list("abc"))[(X + rng.gumbel(size=X.shape)).argmax(axis=1)]
    model = LogisticRegression().fit(X[:500], y[:500])
    cohorts = {"A": (X[500:700], y[500:700]), "B": (X[700:], y[700:])}
    table = validate({"logistic": model}, cohorts).xs("logistic", level="model")
    expected = metrics.concordance_scorer(model, *cohorts["A"])
    assert table.loc[("auc", "A"), "score"] == pytest.approx(expected)
    suffix = "" if n_classes == 2 else ":c"
    slope = table.loc[f"calibration_slope{suffix}", "B"]
    assert slope["score_low"] < 1 < slope["score_high"]
    assert table.loc[(f"odds_ratio{suffix}", "B"), "score_low"] > 1.5


def test_strata_are_matched_to_the_ids_of_y_beside_a_bare_array():
    X, y, cohort = pooled(0)
    y = SurvivalArray(y, [f"P{number}" for number in range(len(y))])
    labels = pd.Series(cohort, y.ids).sample(frac=1, random_state=0)
    run = partial(cross_val_risk, CoxRegression(10.0), X.to_numpy(), y, cv=2)
    assert_allclose(run(strata=labels), run(strata=cohort))


@pytest.mark.parametrize(
    ("scorer", "metric"),
    [
        (metrics.concordance_scorer, metrics.concordance_index),
        (metrics.make_uno_scorer(), metrics.uno_concordance_index),
        (metrics.make_auc_scorer(0.3), partial(metrics.time_dependent_auc, times=0.3)),
    ],
)
def test_scorers_compare_within_the_strata_of_the_model(scorer, metric):
    X, y, cohort = pooled(0)
    X = X.assign(cohort=cohort)
    model = CoxRegression(10.0, strata="cohort").fit(X, y)
    within = metric(y, model.predict(X), strata=cohort)
    assert scorer(model, X, y) == within != metric(y, model.predict(X))


def test_models_are_compared_by_leaving_out_one_cohort():
    X, y, cohort = pooled(0)
    model = CoxRegression(10.0)
    table = compare_models({"cox": model}, X, y, cv=LeaveOneGroupOut(), groups=cohort)
    scores = [
        metrics.concordance_scorer(model.fit(X[~out], y[~out]), X[out], y[out])
        for out in (cohort == name for name in "abc")
    ]
    assert_allclose(table["score"][0], np.mean(scores))


def test_calibration_does_not_count_a_cohort_as_one_patient():
    X, y, cohort = pooled(0)
    run = partial(metrics.survival_calibration, LogisticRegression(), X, y["event"])
    with pytest.raises(ValueError, match="names patients"):
        run(cv=LeaveOneGroupOut(), groups=cohort)
    folds = list(LeaveOneGroupOut().split(X, groups=cohort))
    assert run(cv=folds).groups["n_samples"].sum() == len(X)


def test_validation_refuses_a_horizon_that_suits_no_cohort():
    X, y, _ = pooled(0)
    models = {"cox": CoxRegression(10.0).fit(X, y)}
    with pytest.raises(ValueError, match="in every cohort"):
        validate_models(models, {"a": (X, y)}, times=y["time"].min() / 2)


def test_validation_names_a_class_that_a_cohort_lacks():
    X, _, labels = pooled(0)
    models = {"lr": LogisticRegression().fit(X, labels)}
    cohorts = {"whole": (X, labels), "part": (X[:60], labels[:60])}
    with pytest.warns(UserWarning, match="'part' has no patient of class 'c'"):
        validate_models(models, cohorts, n_resamples=20)


def test_the_metric_of_a_permutation_test_matches_its_strata_by_id():
    X, y, cohort = pooled(0)
    X = X.rename(index="P{}".format)
    labels = pd.Series(cohort, X.index).sample(frac=1, random_state=0)
    within = partial(metrics.concordance_index, strata=labels)
    model = CoxRegression(10.0)
    test = permutation_test_risk(model, X, y, cv=2, metric=within, n_permutations=1)
    assert test.score == within(y, cross_val_risk(model, X, y, cv=2))


def test_the_interval_of_a_concordance_stays_between_zero_and_one():
    X, y, _ = pooled(0, n_each=4)
    table = compare_models(
        {"cox": CoxRegression(10.0)}, X, y, cv=2, confidence_level=0.9999
    )
    assert table.loc[0, ["score_low", "score_high"]].tolist() == [0, 1]


def test_folds_that_leave_no_event_to_train_on_say_so():
    y = Surv.from_arrays([True, True, False, False, False], [1, 2, 3, 4, 5])
    with pytest.raises(ValueError, match="too few events for these folds"):
        cross_val_risk(CoxRegression(1.0), np.eye(5), y, cv=LeavePairOut())


def test_the_only_carrier_of_a_mutation_ties_with_those_who_have_none():
    # A model that never saw the mutation cannot tell, so any other rank is a leak.
    X = np.eye(20)[:, [0, 2, 17, 19]]
    y = Surv.from_arrays(np.arange(20) % 2 == 0, np.arange(1, 21))
    assert_allclose(cross_val_risk(CoxRegression(1.0), X, y, cv=LeaveOneOut()), 0.5)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", ["breast_tcga", "liver_tcga", "adrenal_tcga"])
def test_rare_stages_leave_the_adjusted_hazard_ratio_defined(cohort, name):
    data = cohort(name)
    genes = data.expression.dropna(how="all").iloc[:, :50].rank()
    covariates = data.clinical.filter(regex="^(age|sex|stage|grade)$")
    X = join_blocks({"expr": genes, "clin": covariates})
    X, y = survival_target(X, data.clinical, time="os_days", event="os_event")
    model = make_pipeline(CohortAligner(), BlockRidgeCox()).fit(X[::2], y[::2])
    row = validate({"ridge": model}, {"half": (X[1::2], y[1::2])}).loc["hazard_ratio"]
    assert 0 < row["score_low"].item() < row["score_high"].item() < 100
