"""Tests and intervals of the metrics and of the evaluations."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sksurv.util import Surv

from sklearn_omics import (
    MultipleFactorAnalysis,
    feature_selection,
    metrics,
    model_selection,
    survival,
)
from tests.calibration import nulls
from tests.calibration.judges import coverage, power, rejections

FACTORS = make_pipeline(MultipleFactorAnalysis(5), survival.CoxRegression(1))
SELECTING = make_pipeline(
    feature_selection.SelectFeatures(feature_selection.cox_score, k=5),
    survival.CoxRegression(1),
)
RIDGE = survival.BlockRidgeCox()
LOGISTIC = make_pipeline(MultipleFactorAnalysis(3), LogisticRegression())
LIVER = nulls.shuffled("liver_tcga", ["expression", "copy_number"], width=60)
HARD = [nulls.SMALL, nulls.TIES, nulls.REPEATED]
EFFECT = 0.6  # the log hazard or log odds ratio of the planted feature


def planted(rng, n_patients=100, effect=EFFECT):
    """Draw one feature, and the survival and the class that it causes."""
    X = rng.standard_normal((n_patients, 1))
    death = rng.exponential(np.exp(-effect * X[:, 0]))
    loss = rng.exponential(2, n_patients)
    y = Surv.from_arrays(death < loss, np.minimum(death, loss))
    return X, y, rng.logistic(size=n_patients) < effect * X[:, 0] - 0.5


@cache
def population():
    """Return the true models, and their concordance and AUC."""
    X, y, label = planted(np.random.default_rng(0), 50_000)
    return {
        "cox": survival.CoxRegression().fit(X, y),
        "logistic": LogisticRegression().fit(X, label),
        "concordance": metrics.concordance_index(y, X),
        "auc": metrics.concordance_index(label, X),
    }


def cohorts_of(n_patients, n_cohorts=1, **options):
    def draw(rng):
        return [planted(rng, n_patients, **options) for _ in range(n_cohorts)]

    title = "a cohort" if n_cohorts == 1 else f"{n_cohorts} cohorts"
    return nulls.Scenario(f"planted effect, {title} of {n_patients}", draw)


def held_out(model, study, y=None):
    y = study.y if y is None else y
    return model_selection.cross_val_risk(model, study.X, y, verbose=False)


def interval(y, risk, truth, metric=metrics.concordance_index, **options):
    options |= {"n_resamples": 300, "random_state": 0}
    return *metrics.bootstrap_interval(metric, y, risk, **options)[1:], truth


def logrank(y, risk, **options):
    """Split the patients at the median risk, as a Kaplan-Meier plot does."""
    by_patient = risk.groupby(risk.index.str[:12]).transform("mean")
    return metrics.logrank_test(y, by_patient > by_patient.median(), **options).iloc[-1]


def hazard_ratio(y, risk):
    return *logrank(y, risk)[["ci_low", "ci_high"]], 1


def held_out_auc(study):
    time = np.median(study.y["time"])
    risk = held_out(FACTORS, study)
    return interval(study.y, risk, 0.5, metrics.time_dependent_auc, times=time)


def fixed_concordance(cohorts):
    [(X, y, _)] = cohorts
    return interval(y, X, population()["concordance"])


def fixed_auc(cohorts):
    [(X, _, label)] = cohorts
    return interval(label, X, population()["auc"])


def held_out_signal(cohorts):
    [(X, y, _)] = cohorts
    X = np.column_stack([X, np.random.default_rng(0).standard_normal((len(X), 4))])
    X = pd.DataFrame(X, [f"P{number}" for number in range(len(X))])
    return y, model_selection.cross_val_risk(survival.CoxRegression(), X, y)


def permutation(model, study, y):
    options = {"cv": 2, "n_permutations": 19, "random_state": study.seed}
    return model_selection.permutation_test_risk(model, study.X, y, **options).p_value


def two_cohorts(rng):
    """Draw cohorts that differ in profile and in survival, with no link within one."""
    cohort = np.arange(60) % 2
    X = rng.standard_normal((60, 3)) + cohort[:, None]
    y = Surv.from_arrays(rng.random(60) < 0.7, rng.exponential(np.exp(-cohort)))
    return X, y, cohort, int(rng.integers(2**31))


def stratified_permutation(draw):
    X, y, cohort, seed = draw
    options = {"cv": 2, "n_permutations": 19, "random_state": seed, "strata": cohort}
    model = survival.CoxRegression(1)
    return model_selection.permutation_test_risk(model, X, y, **options).p_value


def comparison(study, last_step, y):
    """Compare two models of noise, which are equally useless."""
    models = {
        block: make_pipeline(MultipleFactorAnalysis(2, blocks=[block]), last_step)
        for block in ("expr", "cna")
    }
    cv = model_selection.EventStratifiedKFold(n_repeats=2)
    return model_selection.compare_models(models, study.X, y, cv=cv)


def compared_concordance(study):
    row = comparison(study, survival.CoxRegression(1), study.y).iloc[:2]
    return row["score_low"], row["score_high"], 0.5


def calibration(cohorts, model):
    [(X, y, label)] = cohorts
    outcome = {"y": y, "time": 0.7} if model == "cox" else {"y": label}
    summary, bins, _ = metrics.survival_calibration(population()[model], X, **outcome)
    rows = pd.concat([summary.loc[["slope", "observed_over_expected"]], bins])
    return rows["ci_low"], rows["ci_high"], [1, 1, *bins["expected"]]


def held_out_slope(study):
    time = np.median(study.y["time"])
    result = metrics.survival_calibration(FACTORS, study.X, study.y, time=time, cv=5)
    return *result.summary.loc["slope", ["ci_low", "ci_high"]], 0


def validation(cohorts, model):
    outcomes = {
        f"cohort {number}": (X, y if model == "cox" else label)
        for number, (X, y, label) in enumerate(cohorts)
    }
    models = {model: population()[model]}
    table = model_selection.validate_models(models, outcomes, n_resamples=100)
    discrimination = "concordance" if model == "cox" else "auc"
    truths = {
        discrimination: population()[discrimination],
        "calibration_slope": 1,
        "observed_over_expected": 1,
        "hazard_ratio": np.exp(EFFECT),
        "odds_ratio": np.exp(EFFECT),
    }
    table = table[table["metric"].isin(truths)]
    return table["score_low"], table["score_high"], table["metric"].map(truths)


def external_p_values(study):
    """Validate two models of noise on three more cohorts of the same noise."""
    X = study.X.iloc[:, :2]
    rows = np.arange(len(X)) % 4
    models = {
        name: make_pipeline(PCA(1), survival.CoxRegression(1)) for name in ("a", "b")
    }
    models["b"].set_params(pca__n_components=2)
    for model in models.values():
        model.fit(X[rows == 0], study.y[rows == 0])
    cohorts = {f"{n}": (X[rows == n], study.y[rows == n]) for n in (1, 2, 3)}
    table = model_selection.validate_models(models, cohorts, n_resamples=100)
    return table.query("metric != 'brier'")["p_value"]


def separation(study):
    options = {"n_permutations": 99, "random_state": study.seed}
    return model_selection.permutation_test_components(
        PCA(3), study.X, study.clinical["label"], **options
    ).p_value


LARGE = nulls.simulated(
    "240 patients", n_patients=240, blocks={"e": (nulls.gaussian, 2)}
)
POOLED = nulls.Scenario("pooled cohorts", two_cohorts)
CASES = [
    *rejections(
        "log-rank test of a marker",
        lambda s: logrank(s.y, s.X.iloc[:, 0])["p_value"],
        HARD,
    ),
    *coverage(
        "hazard ratio of a marker",
        lambda s: hazard_ratio(s.y, s.X.iloc[:, 0]),
        HARD,
        quick=0,
    ),
    *rejections(
        "log-rank test of cross-validated risks",
        lambda s: logrank(s.y, held_out(FACTORS, s))["p_value"],
        [nulls.GAUSSIAN, LIVER, *HARD],
        quick=8,
    ),
    *rejections(
        "log-rank test of block ridge's cross-validated risks",
        lambda s: logrank(s.y, held_out(RIDGE, s))["p_value"],
        nulls.GAUSSIAN,
        quick=0,
    ),
    *rejections(
        "log-rank test of cross-validated risks after selection",
        lambda s: logrank(s.y, held_out(SELECTING, s))["p_value"],
        nulls.GAUSSIAN,
        quick=0,
    ),
    *coverage(
        "hazard ratio of cross-validated risks",
        lambda s: hazard_ratio(s.y, held_out(FACTORS, s)),
        nulls.GAUSSIAN,
        quick=0,
    ),
    *power(
        "log-rank test that takes such risks as fixed, and is invalid",
        lambda c: logrank(*held_out_signal(c), cross_validated=False)["p_value"] < 0.05,
        cohorts_of(100),
        at_least=0.7,
        draws=300,
        quick=0,
    ),
    *power(
        "log-rank test of cross-validated risks",
        lambda c: logrank(*held_out_signal(c))["p_value"] < 0.05,
        cohorts_of(100),
        at_least=0.7,
        draws=300,
        quick=0,
    ),
    *coverage(
        "bootstrap of concordance",
        fixed_concordance,
        [cohorts_of(20), cohorts_of(100)],
        quick=8,
    ),
    *coverage("bootstrap of the AUC of classes", fixed_auc, cohorts_of(40), quick=8),
    *coverage(
        "bootstrap of cross-validated concordance",
        lambda s: interval(s.y, held_out(FACTORS, s), 0.5),
        [nulls.GAUSSIAN, LIVER, *HARD],
        quick=4,
    ),
    *coverage(
        "bootstrap of the cross-validated AUC of survival",
        held_out_auc,
        nulls.GAUSSIAN,
        quick=0,
    ),
    *coverage(
        "bootstrap of the cross-validated AUC of classes",
        lambda s: interval(
            s.clinical["label"], held_out(LOGISTIC, s, s.clinical["label"]), 0.5
        ),
        nulls.GAUSSIAN,
        quick=0,
    ),
    *power(
        "bootstrap of cross-validated concordance",
        lambda c: interval(*held_out_signal(c), 0.5)[0] > 0.5,
        cohorts_of(100),
        at_least=0.7,
        draws=300,
        quick=0,
    ),
    *rejections(
        "permutation test of survival",
        lambda s: permutation(FACTORS, s, s.y),
        nulls.REPEATED,
        quick=4,
    ),
    *rejections(
        "permutation test of classes",
        lambda s: permutation(LOGISTIC, s, s.clinical["label"]),
        nulls.SMALL,
        quick=0,
    ),
    *rejections(
        "permutation test within strata", stratified_permutation, POOLED, quick=4
    ),
    *rejections(
        "permutation test of components",
        separation,
        [nulls.SKEWED, nulls.REPEATED],
        quick=8,
    ),
    *rejections(
        "compare_models on survival",
        lambda s: comparison(s, survival.CoxRegression(1), s.y)["p_value"],
        nulls.TIES,
        draws=340,
        quick=2,
    ),
    *rejections(
        "compare_models on classes",
        lambda s: comparison(s, LogisticRegression(), s.clinical["label"])["p_value"],
        nulls.GAUSSIAN,
        draws=250,
        quick=0,
    ),
    *coverage(
        "compare_models' concordance",
        compared_concordance,
        nulls.GAUSSIAN,
        draws=500,
        quick=0,
    ),
    *coverage(
        "calibration of survival",
        lambda c: calibration(c, "cox"),
        cohorts_of(100),
        draws=400,
        quick=8,
    ),
    *coverage(
        "calibration of classes",
        lambda c: calibration(c, "logistic"),
        cohorts_of(100),
        draws=400,
        quick=8,
    ),
    *coverage(
        "cross-validated calibration slope", held_out_slope, nulls.GAUSSIAN, quick=0
    ),
    *coverage(
        "validate_models on survival",
        lambda c: validation(c, "cox"),
        cohorts_of(60, 3),
        draws=150,
        quick=2,
    ),
    *coverage(
        "validate_models on classes",
        lambda c: validation(c, "logistic"),
        cohorts_of(60, 3),
        draws=150,
        quick=0,
    ),
    *rejections(
        "validate_models' gains and hazard ratios",
        external_p_values,
        LARGE,
        draws=150,
        quick=0,
    ),
]
