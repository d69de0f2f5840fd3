"""Cox regression's summary, automatic ridge and score; block ridge on tied times."""

from functools import partial

import lifelines
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline

from benchmarks.bench_prognosis import best_on_path, standardised, tuned_ridge
from benchmarks.harness import Row, r_seconds, race, seconds
from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import load_cohort, make_multiomics
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection import EventStratifiedKFold
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target

COHORTS = ("liver_tcga", "melanoma_tcga", "breast_tcga", "adrenal_tcga")


def study(name):
    data = load_cohort(name)
    if name == "adrenal_tcga":
        data["expression"] = np.log2(data.expression + 1)
    X = join_blocks({"expr": data.expression, "cna": data.copy_number})
    return survival_target(
        X.dropna(how="all"), data.clinical, time="os_days", event="os_event"
    )


def analyse(X, y):
    model = CoxRegression().fit(X, y)
    return model.summary(), concordance_index(y, model.predict(X))


def analyse_with_lifelines(frame):
    model = lifelines.CoxPHFitter().fit(frame, "time", "event")
    return model.summary, model.concordance_index_


def whole_analysis(n_samples, n_terms):
    """Race to the hazard ratios, their intervals and tests, and the concordance."""
    rng = np.random.default_rng(1000)
    X = pd.DataFrame(rng.standard_normal((n_samples, n_terms)))
    X = X.add_prefix("gene").add_prefix("patient", axis=0)
    days = np.ceil(365 * rng.exponential(np.exp(-0.3 * X.iloc[:, :5].sum(axis=1))))
    clinical = pd.DataFrame({"time": days.clip(max=365), "event": days < 365}, X.index)
    X, y = survival_target(X, clinical, time="time", event="event")
    what = f"Cox fit with its summary and concordance, {n_samples:,} x {n_terms}"

    # R's summary holds the concordance, which coxph has computed.
    setup = "library(survival); y <- Surv(time, event); frame <- data.frame(X)"
    in_r = partial(r_seconds, setup, X=X, time=y["time"], event=y["event"])
    frame = X.join(clinical)
    peers = {
        "coxph": in_r("summary(coxph(y ~ ., frame))"),
        "lifelines": seconds(lambda: analyse_with_lifelines(frame)),
    }
    yield race(f"{what}, from data frames", seconds(partial(analyse, X, y)), peers, 4)
    ours = seconds(partial(analyse, X.to_numpy(), np.array(y)))
    peers = {"coxph": in_r("summary(coxph(y ~ X))")}
    yield race(f"{what}, from matrices", ours, peers, 4)


def speed():
    yield from whole_analysis(200, 10)
    yield from whole_analysis(2000, 50)
    rng = np.random.default_rng(1000)
    for n_samples, n_terms in [(80, 5), (200, 10), (450, 50), (2000, 50), (20_000, 10)]:
        X = rng.standard_normal((n_samples, n_terms))
        time = rng.exponential(np.exp(-0.3 * X[:, :5].sum(axis=1)))
        y = np.column_stack([time < 1, time.clip(max=1)])
        plain, auto = (
            seconds(lambda model=model, X=X, y=y: model.fit(X, y), budget=0.3)
            for model in (CoxRegression(0), CoxRegression("auto"))
        )
        what = f'alpha="auto", {n_samples:,} x {n_terms}: time in plain fits'
        yield Row(what, auto / plain, "<= 5")


def ridge_path(Z, y):
    alphas = np.geomspace(0.1, 1e4, 16)
    return np.array([CoxRegression(alpha).fit(Z, y).coef_ for alpha in alphas])


def auto_against_tuned(X, y, train, test):
    factors = MultipleFactorAnalysis(25).set_output(transform="pandas")
    scores = factors.fit(X.iloc[train]).transform(X)
    results = {}
    for name, table in {
        "5 factors": scores.iloc[:, :5],
        "25 factors": scores,
        "every feature": X,
    }.items():
        Z, held_out = standardised(table.iloc[train], table.iloc[test])
        auto = CoxRegression("auto").fit(Z, y[train]).coef_
        if name == "every feature":
            tuned = tuned_ridge(Z, y[train], 0)
        else:
            tuned = best_on_path(ridge_path, Z, y[train])
        results[name, "auto"] = concordance_index(y[test], held_out @ auto)
        results[name, "tuned"] = concordance_index(y[test], held_out @ tuned)
    return pd.Series(results)


def automatic_ridge():
    means = {}
    for name in COHORTS:
        X, y = study(name)
        cv = EventStratifiedKFold(n_repeats=1 if len(y) > 400 else 3, random_state=1000)
        folds = [auto_against_tuned(X, y, *split) for split in cv.split(X, y)]
        means[name] = pd.DataFrame(folds).mean()
    for terms, table in pd.DataFrame(means).groupby(level=0, sort=False):
        auto, tuned = table.to_numpy()
        pairs = zip(COHORTS, auto, tuned, strict=True)
        yield Row(
            f'alpha="auto" on {terms}: mean concordance over a tuned ridge',
            np.mean(auto - tuned),
            ">= -0.01",
            "; ".join(f"{name} {a:.3f} and {b:.3f}" for name, a, b in pairs),
        )


def tuning_by_score():
    model = make_pipeline(MultipleFactorAnalysis(), CoxRegression())
    grid = {"multiplefactoranalysis__n_components": [1, 2, 3, 6, 12]}
    chosen = []
    for seed in range(1000, 1020):
        data = make_multiomics(
            60, n_features={"expr": 60, "cna": 40}, effect=1.5, random_state=seed
        )
        search = GridSearchCV(model, grid, cv=LeaveOneOut(), refit=False)
        chosen += search.fit(data.X, data.y).best_params_.values()
    yield Row(
        "Leave-one-out searches of 1 to 12 factors that choose the 3 planted ones",
        np.mean(np.equal(chosen, 3)),
        "",
        f"60 patients; choices {pd.Series(chosen).value_counts().to_dict()}",
    )


def tied_times():
    slopes = {"days": [], "whole years": []}
    for seed in range(1000, 1030):
        data = make_multiomics(1500, random_state=seed)
        for unit, found in slopes.items():
            y = np.array(data.y)
            if unit == "whole years":
                y["time"] = np.ceil(y["time"] / 365.25)
            risk = BlockRidgeCox().fit(data.X[:300], y[:300]).predict(data.X[300:])
            found.append(CoxRegression().fit(risk[:, None], y[300:]).coef_[0])
    slope = np.mean(slopes["whole years"])
    yield Row(
        "Block ridge, follow-up in whole years: calibration slope's distance from 1",
        abs(slope - 1),
        "<= 0.1",
        f"slope {slope:.3f}; in days {np.mean(slopes['days']):.3f}",
    )


def quality():
    yield from automatic_ridge()
    yield from tuning_by_score()
    yield from tied_times()
