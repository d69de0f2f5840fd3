"""Block ridge against tuned ridge and Coxnet, and the tools of a prognostic study."""

from contextlib import suppress

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sksurv.datasets import load_breast_cancer
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis

from benchmarks.harness import Row, race, seconds, timed
from sklearn_omics import join_blocks
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics.datasets import load_cohort, make_multiomics
from sklearn_omics.interpret import risk_report, signature_table
from sklearn_omics.metrics import brier_score, concordance_index
from sklearn_omics.model_selection import EventStratifiedKFold, compare_models
from sklearn_omics.preprocessing import CohortAligner, adapt_to_cohort
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target
from tests.metrics.test_calibration import coverage

# Each cohort's follow-up, and its covariates.
COHORTS = {
    "melanoma_tcga": ("os_days", ["age", "sex", "stage"]),
    "breast_chemo": ("drfs_years", ["taxane"]),
    "breast_nki": ("dmfs_days", ["age", "size_cm", "grade", "er", "node"]),
    "liver_tcga": ("os_days", ["age", "sex", "stage", "grade"]),
    "breast_vdx": ("dmfs_days", ["age", "size_class", "grade", "er"]),
    "breast_miller": ("rfs_days", ["age", "size_cm", "grade", "er", "pgr", "node"]),
    "GSE7390": None,
}
INNER = EventStratifiedKFold()


def study(name):
    """Return the omics blocks, then numeric covariates; and the outcome."""
    if name == "GSE7390":
        X, y = load_breast_cancer()
        grades = {"well diff": 1, "intermediate": 2, "poorly diff": 3}
        clinical = X[["age", "size"]].assign(
            er=1.0 * (X["er"] == "positive"), grade=X["grade"].astype(str).map(grades)
        )
        return join_blocks(
            {"expr": X.filter(regex="^X"), "clin": clinical}
        ), as_outcome(y).to_structured()
    data, (time, covariates) = load_cohort(name), COHORTS[name]
    clinical = data.clinical[covariates].copy()
    if "stage" in clinical:
        stage = clinical["stage"].str.extract(r"Stage (0|IV|I+)[ABC]?$")[0]
        clinical["stage"] = stage.map({"0": 0, "I": 1, "II": 2, "III": 3, "IV": 4})
        clinical["sex"] = 1.0 * (clinical["sex"] == "male")
    if name == "liver_tcga":
        clinical["grade"] = clinical["grade"].str[1].astype(float)
    blocks = {"expr": data.expression} | (
        {"cna": data.copy_number} if "copy_number" in data else {}
    )
    X = join_blocks(blocks | {"clin": clinical})
    return survival_target(
        X, data.clinical, time=time, event=time.partition("_")[0] + "_event"
    )


def standardised(train, *others):
    return [
        ((X - train.mean()) / train.std(ddof=0).replace(0, 1)).fillna(0).to_numpy()
        for X in (train, *others)
    ]


def best_on_path(path, Z, y):
    """Return the coefficients with the best cross-validated partial likelihood."""

    def likelihoods(rows, coefs):
        risk_sets = RiskSets(y["event"][rows], y["time"][rows])
        return np.array(
            [
                risk_sets.sums(risk).log_likelihood
                for risk in coefs @ Z[rows][risk_sets.order].T
            ]
        )

    whole, everyone = path(Z, y), np.arange(len(y))
    scores = np.zeros(len(whole))
    for train, _ in INNER.split(Z, y):
        coefs = path(Z[train], y[train])
        gains = likelihoods(everyone, coefs) - likelihoods(train, coefs)
        scores = scores[: len(gains)] + gains[: len(scores)]
    return whole[scores.argmax()]


def tuned_ridge(Z, y, n_free):
    """Search 13 penalties, on principal scores, which for a ridge is exact."""
    n_omics = Z.shape[1] - n_free
    axes = np.linalg.svd(Z[:, :n_omics], full_matrices=False)[2]
    scores = np.hstack([Z[:, :n_omics] @ axes.T, Z[:, n_omics:]])
    # A trace of penalty keeps a free covariate finite where it is constant in a fold.
    scores[:, len(axes) :] *= 1e3

    def path(rows, outcome):
        alphas = n_omics * np.geomspace(0.1, 300, 13)
        return np.array(
            [
                CoxRegression(alpha, tol=1e-4).fit(rows, outcome).coef_
                for alpha in alphas
            ]
        )

    coef = best_on_path(path, scores, y)
    return np.append(coef[: len(axes)] @ axes, 1e3 * coef[len(axes) :])


def coxnet_penalties(Z, y, n_free):
    weights = np.append(np.ones(Z.shape[1] - n_free), np.zeros(n_free))
    first = CoxnetSurvivalAnalysis(
        l1_ratio=0.5, n_alphas=2, alpha_min_ratio=0.99, penalty_factor=weights
    )
    return first.fit(Z, y).alphas_[0] * np.geomspace(1, 0.15, 25), weights


def tuned_coxnet(Z, y, n_free):
    alphas, weights = coxnet_penalties(Z, y, n_free)

    def path(rows, outcome):
        for count in (25, 12, 1):
            with suppress(ArithmeticError):
                model = CoxnetSurvivalAnalysis(
                    l1_ratio=0.5, alphas=alphas[:count], penalty_factor=weights
                )
                return model.fit(rows, outcome).coef_.T
        return np.zeros((1, rows.shape[1]))

    return best_on_path(path, Z, y)


def speed():
    for name in COHORTS:
        X, y = study(name)
        (Z,) = standardised(X)
        ours = seconds(lambda X=X, y=y: BlockRidgeCox().fit(X, y))
        peers = {"Coxnet path search": seconds(lambda Z=Z, y=y: tuned_coxnet(Z, y, 0))}
        yield race(f"Block ridge, {name}", ours, peers, 2)
        ridge = make_pipeline(
            PCA(min(150, len(y) // 2, Z.shape[1])), CoxPHSurvivalAnalysis()
        )
        searches = {
            "ridge": GridSearchCV(
                ridge,
                {"coxphsurvivalanalysis__alpha": np.geomspace(10, 1e5, 10)},
                cv=INNER,
            )
        }
        # Cold starts take minutes on the three small, wide cohorts.
        if name not in ("liver_tcga", "breast_vdx", "breast_miller"):
            grid = {"alphas": coxnet_penalties(Z, y, 0)[0][:, None].tolist()}
            searches["Coxnet"] = GridSearchCV(
                CoxnetSurvivalAnalysis(l1_ratio=0.5), grid, cv=INNER
            )
        peers = {
            f"{kind} grid search": timed(lambda s=search, Z=Z, y=y: s.fit(Z, y))[1]
            for kind, search in searches.items()
        }
        yield race(f"Block ridge, {name}", ours, peers, 25)
    data = make_multiomics(
        5000, n_features={"expr": 1000, "cna": 1000}, random_state=1000
    )
    yield Row(
        "Block ridge, 5,000 x 2,000: seconds",
        timed(lambda: BlockRidgeCox().fit(data.X, data.y))[1],
        "<= 60",
    )


def fold_scores(X, y, train, test, rng):
    omics = ~X.columns.str.startswith("clin:")
    noise = pd.DataFrame(rng.standard_normal((len(X), 10_000)), X.index).add_prefix(
        "noise:"
    )
    risks = {}
    for name, table in {
        "ours, omics": X.loc[:, omics],
        "ours": X,
        "ours, with noise": X.join(noise),
    }.items():
        model = BlockRidgeCox().fit(table.iloc[train], y[train])
        risks[name] = model.predict(table.iloc[train]), model.predict(table.iloc[test])
    Z, held_out = standardised(X.iloc[train], X.iloc[test])
    for name, coef in {
        "ridge, omics": np.append(
            tuned_ridge(Z[:, omics], y[train], 0), np.zeros((~omics).sum())
        ),
        "ridge": tuned_ridge(Z, y[train], (~omics).sum()),
        "Coxnet": tuned_coxnet(Z, y[train], (~omics).sum()),
    }.items():
        risks[name] = Z @ coef, held_out @ coef
    times, scores = np.quantile(y["time"][y["event"]], np.arange(1, 10) / 10), {}
    for name, (known, new) in risks.items():
        risk_sets = RiskSets(y["event"][train], y["time"][train])
        hazard = np.append(0, risk_sets.sums(known[risk_sets.order]).hazard[::-1])
        baseline = hazard[np.unique(risk_sets.time).searchsorted(times, "right")]
        survival = np.exp(-np.outer(np.exp(new), baseline))
        scores["C", name] = concordance_index(y[test], new)
        scores["Brier", name] = brier_score(y[test], survival, times, y_train=y).mean()
    return scores


def accuracy():
    rng, means, shuffled = np.random.default_rng(1000), {}, []
    for name in COHORTS:
        X, y = study(name)
        cv = EventStratifiedKFold(n_repeats=1 if len(y) > 400 else 4, random_state=1000)
        scores = [fold_scores(X, y, *split, rng) for split in cv.split(X, y)]
        means[name] = pd.DataFrame(map(pd.Series, scores)).mean()
        for _ in range(10 if len(y) > 400 else 40):
            fake = rng.permutation(y)
            for train, test in INNER.split(X, fake):
                risk = (
                    BlockRidgeCox()
                    .fit(X.iloc[train], fake[train])
                    .predict(X.iloc[test])
                )
                shuffled.append(concordance_index(fake[test], risk))
        own = means[name]["C"]
        detail = "; ".join(f"{model} {score:.3f}" for model, score in own.items())
        yield Row(
            f"{name}: concordance over tuned ridge, omics alone",
            own["ours, omics"] - own["ridge, omics"],
            ">= -0.01",
            detail,
        )
    concordance, brier = (pd.DataFrame(means).loc[metric] for metric in ("C", "Brier"))
    for peer in ("ridge", "Coxnet"):
        yield Row(
            f"With covariates: mean concordance over {peer}",
            (concordance.loc["ours"] - concordance.loc[peer]).mean(),
            ">= 0.02",
        )
        yield Row(
            f"With covariates: mean Brier score over {peer}",
            (brier.loc["ours"] - brier.loc[peer]).mean(),
            "<= 0",
        )
    cost = concordance.loc["ours"] - concordance.loc["ours, with noise"]
    yield Row(
        "Concordance lost to 10,000 features of noise: worst cohort",
        cost.max(),
        "<= 0.015",
        f"mean {cost.mean():.3f}",
    )
    yield Row(
        "Shuffled outcomes: concordance's distance from 0.5",
        abs(np.mean(shuffled) - 0.5),
        "<= 0.01",
    )


def quality():
    yield from accuracy()
    gains = []
    for seed in range(1000, 1200):
        X = make_multiomics(100, n_features={"noise": 200}, random_state=seed + 1000).X
        data = make_multiomics(100, n_features={"expr": 50}, random_state=seed)
        models = {"without": BlockRidgeCox(["expr"]), "with": BlockRidgeCox()}
        table = compare_models(
            models, data.X.join(X), data.y, cv=EventStratifiedKFold(n_repeats=2)
        ).dropna()
        gains.append(
            (table["p_value"] <= 0.05) & (table["difference"] * [1, 1, -1] > 0)
        )
    yield Row(
        "compare_models: gains found from a block of noise, worst metric",
        np.mean(gains, axis=0).max(),
        "<= 0.07",
    )
    yield Row(
        "Coverage of the calibration slope's interval, 1,000 cohorts",
        coverage(range(1000, 2000))[0],
        ">= 0.92",
    )

    data = make_multiomics(200, random_state=1000)
    elsewhere = 2 * data.X[100:] + 5
    model = adapt_to_cohort(
        make_pipeline(CohortAligner(), BlockRidgeCox()).fit(data.X[:100], data.y[:100]),
        elsewhere,
    )
    alone = pd.concat(
        risk_report(model, patient, times=365) for _, patient in elsewhere.iterrows()
    )
    together = risk_report(model, elsewhere, times=365)
    yield Row(
        "A report alone and in a batch: largest difference",
        (alone.select_dtypes(float) - together.select_dtypes(float))
        .abs()
        .max(axis=None),
        "<= 1e-12",
    )
    table = signature_table(model)
    published = elsewhere[table.index] @ table["weight"] + table.attrs["intercept"]
    yield Row(
        "signature_table against predict: largest difference",
        np.abs(published - together["risk"]).max(),
        "<= 1e-10",
    )
