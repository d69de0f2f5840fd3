"""Cox regression, the survival metrics, and honest evaluation."""

import lifelines
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sksurv import metrics as peer
from sksurv.linear_model import CoxPHSurvivalAnalysis

from benchmarks.harness import Row, r_seconds, race, seconds
from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.datasets._multiomics import simulate_survival
from sklearn_omics.feature_selection import SelectFeatures, cox_score
from sklearn_omics.metrics import concordance_index, time_dependent_auc
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.survival import CoxRegression

R_SETUP = "library(survival); y <- Surv(time, event)"


def simulate(n_samples, n_features, seed=7, effect=0.5):
    rng = np.random.default_rng(seed)
    X = join_blocks(
        {"expr": pd.DataFrame(rng.standard_normal((n_samples, n_features)))}
    )
    risk = effect * X.iloc[:, :5].sum(axis=1).to_numpy()
    y = simulate_survival(risk, 0.33, rng)
    y["time"] = np.ceil(y["time"] / 3)
    return X, y, risk


def cox_speed(n_samples, n_features):
    """Race the bare fit; the peers that add a summary are in bench_cox."""
    X, y, _ = simulate(n_samples, n_features)
    ours = seconds(lambda: CoxRegression().fit(X, y))
    theirs = seconds(lambda: CoxPHSurvivalAnalysis(ties="efron").fit(X, y))
    what = f"Cox fit, {n_samples:,} x {n_features}"
    return race(what, ours, {"scikit-survival": theirs}, 15)


def metric_speed(n_samples):
    _, y, risk = simulate(n_samples, 5)
    event, time = y["event"], y["time"]
    event[time == time.max()] = True
    peers = {
        "R": r_seconds(
            R_SETUP,
            "concordance(y ~ risk, reverse=TRUE)",
            risk=risk,
            time=time,
            event=event,
        ),
        "scikit-survival": seconds(
            lambda: peer.concordance_index_censored(event, time, risk)
        ),
        "lifelines": seconds(
            lambda: lifelines.utils.concordance_index(time, -risk, event)
        ),
    }
    yield race(
        f"Concordance, {n_samples:,} patients",
        seconds(lambda: concordance_index(y, risk)),
        peers,
        8,
    )
    times = np.quantile(time, np.linspace(0.2, 0.8, 10))
    peers = {
        "scikit-survival": seconds(
            lambda: peer.cumulative_dynamic_auc(y, y, risk, times)
        )
    }
    ours = seconds(lambda: time_dependent_auc(y, risk, times))
    yield race(f"AUC at ten times, {n_samples:,} patients", ours, peers, 8)


def speed():
    yield cox_speed(200, 10)
    yield cox_speed(2000, 50)
    X, y, _ = simulate(200, 20_000)
    loop = r_seconds(
        R_SETUP + "; control <- coxph.control()",
        "for (j in 1:ncol(X)) coxph.fit(X[, j, drop=FALSE], y, NULL, NULL, 0, "
        'control, NULL, "efron", NULL, resid=FALSE)',
        X=X,
        time=y["time"],
        event=y["event"],
    )
    yield race(
        "cox_score, 200 x 20,000",
        seconds(lambda: cox_score(X, y)),
        {"coxph.fit": loop},
        25,
    )
    yield from metric_speed(200)
    yield from metric_speed(20_000)


def quality():
    model, areas, shifts = (
        make_pipeline(SelectFeatures(cox_score, k=3), CoxRegression(1.0)),
        [],
        [],
    )
    for seed in range(1000, 1400):
        X, y, _ = simulate(20, 2000, seed, effect=0)
        risk = cross_val_risk(model, X, y, cv=LeaveOneOut())
        areas.append(time_dependent_auc(y, risk, np.median(y["time"])))
        if seed % 10 == 0:
            shifts.append(
                np.abs(cross_val_risk(model, X + 10, y, cv=LeaveOneOut()) - risk).max()
            )
    what = (
        "Best 3 of 2,000 noise genes, 20 patients, 400 cohorts: AUC's distance from 0.5"
    )
    yield Row(
        what, abs(np.mean(areas) - 0.5), "<= 0.03", f"mean AUC {np.mean(areas):.3f}"
    )
    yield Row(
        "Largest change in those risks when 10 is added to the genes",
        max(shifts),
        "<= 0",
    )

    model, right = make_pipeline(MultipleFactorAnalysis(), CoxRegression()), []
    grid = {"multiplefactoranalysis__n_components": [1, 2, 3]}
    for seed in range(1000, 1020):
        data = make_multiomics(100, effect=1.5, random_state=seed)
        right.append(
            GridSearchCV(model, grid, cv=LeaveOneOut()).fit(data.X, data.y).best_index_
            == 2
        )
    yield Row(
        "Leave-one-out searches that prefer the 3 planted factors to fewer",
        np.mean(right),
        ">= 0.9",
    )
