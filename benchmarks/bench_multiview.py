"""The sparse model on several kinds of block, beside mofapy2.

mofapy2 has 15 factors, ARD and spike-and-slab weights. Where its Gaussian and its
Bernoulli mode for mutations both apply, the better one counts.
"""

import warnings
from functools import cache

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.model_selection import KFold

from benchmarks.harness import Row, race, seconds, timed
from benchmarks.peers import run_mofa
from sklearn_omics import SparseFactorModel, join_blocks
from sklearn_omics.datasets import load_cohort, make_multiview_factors
from sklearn_omics.interpret import variance_explained
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.survival import CoxRegression, survival_target
from tests.decomposition.recovery import activity_errors, score_recovery

SEEDS = range(3000, 3050)
BLOCKS = (
    *("drugs", "methylation", "expression", "copy_number"),
    *("protein", "mirna", "mutations"),
)
# The most error allowed, for scattered cells and for whole blocks.
IMPUTATION_TARGETS = {
    "cll/5": (0.60, 0.92),
    "breast_diablo": (0.50, 0.78),
    "breast_jive": (0.54, 0.79),
    "adrenal_tcga": (0.56, 0.95),
}
SUBTYPES = {
    "cll": "ighv",
    "breast_diablo": "subtype",
    "breast_jive": "pam50",
    "adrenal_tcga": "coc",
    "breast_tcga": "pam50",
}


@cache
def cohort(name):
    """Return the joined blocks and the clinical table. cll/5 has every fifth probe."""
    data = load_cohort(name.removesuffix("/5"))
    blocks = {block: data[block] for block in BLOCKS if block in data}
    if name.startswith("cll"):
        blocks["mutations"] = data.mutations.drop(columns=["IGHV", "trisomy12"])
    if name == "cll/5":
        for block in ("methylation", "expression"):
            blocks[block] = data[block].iloc[:, ::5]
    if name == "adrenal_tcga":
        per_million = 1e6 * data.mirna.div(data.mirna.sum(axis=1), axis=0)
        blocks["mirna"] = np.log2(per_million + 1)
        blocks["expression"] = np.log2(data.expression + 1)
    X = join_blocks(blocks, how="outer")
    return X.loc[:, X.std() > 0], data.clinical.loc[X.index]


def ours(X, **options):
    return SparseFactorModel(**options, random_state=0).fit(X)


@cache
def default_fit(name):
    """Return the default model of a cohort, and whether it converged."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = ours(cohort(name)[0])
    return model, not any(each.category is ConvergenceWarning for each in caught)


def block_names(X):
    return X.columns.str.partition(":").get_level_values(0)


def mofa(X, binary="gaussian"):
    """Return mofapy2's scores, and its weights by block."""
    names = block_names(X)
    run = run_mofa(
        [X.loc[:, names == name] for name in names.unique()],
        [binary if name == "mutations" else "gaussian" for name in names.unique()],
        15,
    )
    nodes = run.model.getExpectations()
    return nodes["Z"]["E"], [weights["E"] for weights in nodes["W"]]


def speed():
    X, _ = cohort("cll")
    mofa(X.iloc[:, :100])  # its imports are not timed
    peer = min(timed(lambda b=b: mofa(X, b))[1] for b in ("gaussian", "bernoulli"))
    capped = seconds(lambda: ours(X, max_components=15))
    yield race("cll, 15 factors each", capped, {"mofapy2": peer}, 10)
    model, elapsed = timed(lambda: ours(X))
    what = f"cll, the default fit with {model.n_components_} factors against its 15"
    yield race(what, elapsed, {"mofapy2": peer}, 2)


def simulation():
    for difficulty, target in [("easy", 0.95), ("hard", 0.85)]:
        cohorts = [
            make_multiview_factors(difficulty=difficulty, random_state=seed)
            for seed in SEEDS
        ]
        found = []
        errors = []
        for data in cohorts:
            model = ours(data.X)
            scores = model.transform(data.X)
            found.append(score_recovery(scores, data))
            errors.append(activity_errors(model.block_activity(), scores, data))
        peer = max(
            np.mean([score_recovery(mofa(d.X, binary)[0], d) for d in cohorts[:3]])
            for binary in ("gaussian", "bernoulli")
        )
        detail = f"first three seeds: ours {np.mean(found[:3]):.3f}, mofapy2 {peer:.3f}"
        what = f"{difficulty} design, {len(SEEDS)} seeds"
        yield Row(
            f"Mean r of 11 factors, {what}", np.mean(found), f">= {target}", detail
        )
        yield Row(
            f"Wrong cells of {44 * len(SEEDS):,} in the activity tables, {what}",
            sum(errors),
            "<= 0" if difficulty == "easy" else "",
            f"in {np.count_nonzero(errors)} fits",
        )


def noise():
    rng = np.random.default_rng(SEEDS[0])
    for name in ("cll/5", "breast_jive", "adrenal_tcga"):
        X, _ = cohort(name)
        mutated = block_names(X) == "mutations"
        counts = []
        for _ in range(5):
            values = np.where(mutated, rng.permutation(X.to_numpy()), X)
            model = ours(pd.DataFrame(values, X.index, X.columns), max_components=30)
            counts.append(
                (model.inclusion_probability_[:, mutated] > 0.95).sum().item()
            )
        what = f"Members among shuffled mutations, {name}, 30 factors"
        yield Row(what, np.mean(counts), "<= 1", f"five shuffles: {counts}")

    def any_factor(**options):
        expression = pd.DataFrame(rng.standard_normal((150, 1000)))
        mutations = pd.DataFrame(rng.binomial(1, 0.05, (150, 100)))
        X = join_blocks({"expression": expression, "mutations": mutations})
        return ours(X, **options).n_components_ > 0

    what = "Fits with a factor, of 100 on noise with rare binary columns"
    for where, blocks in [("in their own block", None), ("in a Gaussian block", 1)]:
        count = sum(any_factor(blocks=blocks) for _ in range(100))
        yield Row(f"{what} {where}", count, "<= 5")


def hide(X, whole_blocks, rng):
    """Mark a tenth of the cells, or one measured block of 30% of the patients."""
    observed = X.notna().to_numpy()
    if not whole_blocks:
        return observed & (rng.random(X.shape) < 0.1)
    names = block_names(X)
    hidden = np.zeros(X.shape, dtype=bool)
    for row in rng.choice(len(X), round(0.3 * len(X)), replace=False):
        present = names[observed[row]].unique().drop("mutations", errors="ignore")
        if len(present) > 1:
            hidden[row] = names == rng.choice(present)
    return hidden & observed


def imputation_errors(X, hidden):
    """Return both programs' squared errors over the mean's, averaged over blocks.

    Features are standardised, for mofapy2's fit too, and mutations are not scored.
    """
    gapped = X.mask(hidden)
    varies = (gapped.std() > 0).to_numpy()
    gapped = gapped.loc[:, varies]
    hidden = hidden[:, varies]
    mean = gapped.mean()
    std = gapped.std()
    truth = ((X.loc[:, varies] - mean) / std).to_numpy()
    scores, weights = mofa((gapped - mean) / std)
    guesses = [
        (ours(gapped).impute(gapped) - mean) / std,
        scores @ np.vstack(weights).T,
    ]
    names = block_names(gapped)
    errors = []
    for name in names.unique().drop("mutations", errors="ignore"):
        cells = hidden & (names == name)
        misses = [(np.asarray(guess) - truth)[cells] for guess in guesses]
        errors.append(np.square(misses).sum(axis=1) / np.square(truth[cells]).sum())
    return np.mean(errors, axis=0)


def imputation():
    for name, targets in IMPUTATION_TARGETS.items():
        X, _ = cohort(name)
        for whole_blocks, target in zip((False, True), targets, strict=True):
            masks = [hide(X, whole_blocks, np.random.default_rng(s)) for s in SEEDS[:2]]
            error, peer = np.mean(
                [imputation_errors(X, mask) for mask in masks], axis=0
            )
            what = "whole blocks" if whole_blocks else "cells"
            yield Row(
                f"Imputation error over the mean's, {what}, {name}",
                error,
                f"<= {target}",
                f"mofapy2 {peer:.3f}",
            )


def best_auc(scores, labels):
    known = labels.notna().to_numpy()
    areas = np.array([roc_auc_score(labels[known], one[known]) for one in scores.T])
    return np.maximum(areas, 1 - areas).max()


def treatment_concordance(scores, clinical):
    """Cross-validate a ridge Cox model, on factors that were fitted to everyone."""
    known = clinical.dropna(subset=["ttt_years", "ttt_event"])
    scores = pd.DataFrame(scores, clinical.index).loc[known.index]
    scores, y = survival_target(scores, known, time="ttt_years", event="ttt_event")
    splits = [KFold(10, shuffle=True, random_state=seed) for seed in SEEDS[:3]]
    risks = [cross_val_risk(CoxRegression("auto"), scores, y, cv=cv) for cv in splits]
    return np.mean([concordance_index(y, risk) for risk in risks])


def leukaemia():
    X, clinical = cohort("cll")
    model, _ = default_fit("cll")
    fits = [
        model.transform(X),
        ours(X, max_components=30).transform(X),
        *(mofa(X, binary)[0] for binary in ("gaussian", "bernoulli")),
    ]
    for what, measure, target in [
        ("AUC of the best factor, IGHV", lambda Z: best_auc(Z, clinical["ighv"]), 0.96),
        (
            "AUC of the best factor, trisomy 12",
            lambda Z: best_auc(Z, clinical["trisomy12"]),
            0.95,
        ),
        (
            "Concordance, time to treatment",
            lambda Z: treatment_concordance(Z, clinical),
            0.74,
        ),
    ]:
        default, capped, *peers = map(measure, fits)
        detail = f"with 30 factors {capped:.3f}; mofapy2 {max(peers):.3f}"
        yield Row(f"{what}, cll without those two", default, f">= {target}", detail)


def subtypes():
    """Follow the manual's recipe, with the true number of classes."""
    agreement = {}
    for name, column in SUBTYPES.items():
        X, clinical = cohort(name)
        model, _ = default_fit(name)
        shares = variance_explained(model, X).groupby("component", sort=False)["r2"]
        weights = np.sqrt(shares.sum().clip(lower=0).to_numpy())
        known = clinical[column].notna().to_numpy()
        labels = clinical[column][known]
        kmeans = KMeans(labels.nunique(), n_init=20, random_state=SEEDS[0])
        scores = model.transform(X)
        agreement[name] = [
            adjusted_rand_score(labels, kmeans.fit_predict(each)[known])
            for each in (scores * weights, scores)
        ]
    weighted, raw = np.mean(list(agreement.values()), axis=0)
    detail = ", ".join(f"{name} {index:.2f}" for name, (index, _) in agreement.items())
    what = "Adjusted Rand index of k-means, five cohorts"
    yield Row(what, weighted, ">= 0.44", f"{detail}; unweighted {raw:.2f}")
    converged = sum(default_fit(name)[1] for name in SUBTYPES)
    yield Row("Default fits that converge, of those five", converged, ">= 5")


def quality():
    for section in (simulation, noise, imputation, leukaemia, subtypes):
        yield from section()
