"""The block ridge classifier against DIABLO's figures and tuned logistic regression."""

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import (
    LeaveOneOut,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Row, race, seconds, timed
from sklearn_omics import join_blocks
from sklearn_omics.classification import BlockRidgeClassifier
from sklearn_omics.datasets import load_cohort
from sklearn_omics.model_selection import cross_val_risk

# Each cohort's classes, and its blocks.
COHORTS = {
    "breast_diablo": ("subtype", ["expression", "mirna", "protein"]),
    "breast_jive": ("pam50", ["expression", "methylation", "mirna"]),
    "breast_miller": ("er", ["expression"]),
    "breast_vdx": ("er", ["expression"]),
    "breast_tcga": ("tp53", ["expression", "copy_number"]),
    "colon_alon": ("tissue", ["expression"]),
    "adrenal_tcga": ("c1a_c1b", ["expression", "copy_number"]),
    "glioma": ("who", ["expression", "cgh"]),
}
FOLDS = StratifiedKFold(shuffle=True, random_state=1000)


def study(name):
    data = load_cohort(name)
    column, blocks = COHORTS[name]
    if name in ("colon_alon", "adrenal_tcga"):
        data["expression"] = np.log2(data.expression + 1)
    X = join_blocks({block: data[block] for block in blocks})
    labels = data.clinical[column].reindex(X.index)
    kept = labels.notna() & (labels != "Normal") & X.notna().any(axis=1)
    return X[kept], labels[kept]


def tuned_logistic():
    search = LogisticRegressionCV(
        l1_ratios=(0,),
        scoring="neg_log_loss",
        max_iter=1000,
        use_legacy_attributes=False,
    )
    return make_pipeline(SimpleImputer(), StandardScaler(), search)


def speed():
    rng = np.random.default_rng(1000)
    X = rng.standard_normal((200, 20_000))
    X += rng.standard_normal((200, 5)) @ rng.normal(0, 0.3, (5, 20_000))
    labels = X[:, :100].sum(axis=1) + rng.normal(0, 5, 200) > 0
    ours = seconds(lambda: BlockRidgeClassifier(2).fit(X, labels))
    search = tuned_logistic()[-1]
    peers = {"LogisticRegressionCV": timed(lambda: search.fit(X, labels))[1]}
    yield race("Block ridge classifier, 200 x 20,000", ours, peers, 20)


def balanced_errors():
    model = BlockRidgeClassifier(class_weight="balanced")

    def cross_validated(X, labels):
        cv = RepeatedStratifiedKFold(n_repeats=4, random_state=1000)
        scores = cross_val_score(model, X, labels, cv=cv, scoring="balanced_accuracy")
        return 1 - scores.mean()

    X, labels = study("breast_diablo")
    train = load_cohort("breast_diablo").clinical["split"] == "train"
    predicted = model.fit(X[train], labels[train]).predict(X[~train])
    yield Row(
        "breast_diablo, test set without proteins: balanced error",
        1 - balanced_accuracy_score(labels[~train], predicted),
        "<= 0.04",
        "DIABLO 0.068",
    )
    yield Row(
        "breast_diablo, cross-validated: balanced error",
        cross_validated(X[train], labels[train]),
        "<= 0.04",
        "DIABLO 0.061",
    )
    yield Row(
        "breast_jive, four subtypes, cross-validated: balanced error",
        cross_validated(*study("breast_jive")),
        "<= 0.13",
        "DIABLO 0.160",
    )


def held_out(model, X, labels):
    return cross_val_predict(model, X, labels, cv=FOLDS, method="predict_proba")


def area(labels, chances):
    scores = chances[:, 1] if chances.shape[1] == 2 else chances
    return roc_auc_score(labels, scores, multi_class="ovr")


def probabilities():
    rng = np.random.default_rng(1000)
    excess = {}
    costs = {}
    for name in COHORTS:
        X, labels = study(name)
        ours = held_out(BlockRidgeClassifier(), X, labels)
        loss = log_loss(labels, ours)
        peer = log_loss(labels, held_out(tuned_logistic(), X.to_numpy(), labels))
        excess[name] = loss - peer
        yield Row(f"{name}: log loss", loss, "", f"LogisticRegressionCV {peer:.3f}")
        noise = pd.DataFrame(rng.standard_normal((len(X), 5000)), X.index)
        noisy = held_out(
            BlockRidgeClassifier(), X.join(noise.add_prefix("noise:")), labels
        )
        costs[name] = area(labels, ours) - area(labels, noisy)
    yield Row(
        "Mean log loss over LogisticRegressionCV's",
        np.mean(list(excess.values())),
        "<= 0",
    )
    worst = max(costs, key=costs.get)
    yield Row(
        "AUC lost to a block of 5,000 features of noise: worst cohort",
        costs[worst],
        "<= 0.01",
        f"{worst}; mean {np.mean(list(costs.values())):.4f}",
    )


def noise():
    rng = np.random.default_rng(1000)
    expression = load_cohort("breast_vdx").expression.to_numpy()
    draws = {
        "50 features of noise": lambda: rng.standard_normal((30, 50)),
        "5,000 features of noise": lambda: rng.standard_normal((30, 5000)),
        "real expression": lambda: rng.permutation(expression)[:30],
    }
    labels = np.arange(30) < 10
    for name, draw in draws.items():
        model = BlockRidgeClassifier(1)
        areas = [
            roc_auc_score(
                labels, cross_val_risk(model, draw(), labels, cv=LeaveOneOut())
            )
            for _ in range(150)
        ]
        yield Row(
            f"10 against 20 samples, {name}: leave-one-out AUC's distance from 0.5",
            abs(np.mean(areas) - 0.5),
            "<= 0.03",
            f"mean AUC {np.mean(areas):.3f} over {len(areas)} cohorts",
        )


def quality():
    yield from balanced_errors()
    yield from probabilities()
    yield from noise()
