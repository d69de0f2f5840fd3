"""Multiple factor analysis, and the main job built on it."""

import os
from pathlib import Path

import numpy as np
import prince
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sksurv.linear_model import CoxPHSurvivalAnalysis

from benchmarks.harness import (
    Row,
    duration,
    peak_bytes,
    r_seconds,
    race,
    seconds,
    timed,
)
from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics._core.table import as_table
from sklearn_omics.datasets import load_cohort, make_multiomics
from sklearn_omics.preprocessing import CohortAligner
from sklearn_omics.survival import CoxRegression, survival_target
from tests.decomposition.factominer import mfa_errors


def simulate(n_samples, n_features):
    widths = {"expr": n_features // 2, "cna": n_features // 2}
    return make_multiomics(n_samples, n_features=widths, n_factors=5, random_state=7).X


def matched(name):
    data = load_cohort(name)
    X = join_blocks({"expr": data.expression, "cna": data.copy_number})
    return survival_target(X, data.clinical, time="os_days", event="os_event")


class PrinceMFA(TransformerMixin, BaseEstimator):
    """The MFA of prince, with the mean filling and the column lists that it needs."""

    def __init__(self, n_components=5):
        self.n_components = n_components

    def fit(self, X, y=None):
        """Fit prince."""
        groups = {
            block: X.filter(like=block).columns.tolist() for block in ("expr:", "cna:")
        }
        self.mean_ = np.nanmean(X.to_numpy(), axis=0)
        self.mfa_ = prince.MFA(n_components=self.n_components).fit(
            self._filled(X), groups=groups
        )
        return self

    def transform(self, X):
        """Score rows."""
        return self.mfa_.transform(self._filled(X)).to_numpy()

    def _filled(self, X):
        return X.where(X.notna(), np.broadcast_to(self.mean_, X.shape))


def main_tables(X):
    """Fit an MFA, and make the tables that the fits of ade4 and FactoMineR return."""
    tables = MultipleFactorAnalysis(5).fit(X).tables(X)
    return (
        tables.row_coordinates,
        tables.partial_points,
        tables.feature_correlations,
        tables.block_coordinates,
        tables.partial_axes,
    )


def prince_tables(X, groups):
    mfa = prince.MFA(n_components=5).fit(X, groups=groups)
    return (
        mfa.row_coordinates(X),
        mfa.partial_row_coordinates(X),
        mfa.column_correlations,
        mfa.group_coordinates_,
        mfa.partial_correlations_,
    )


def peer_seconds(X):
    halves = "c(ncol(X) / 2, ncol(X) / 2)"
    groups = {
        block: X.filter(like=block).columns.tolist() for block in ("expr:", "cna:")
    }
    return {
        "ade4": r_seconds(
            "library(ade4); X <- as.data.frame(X)",
            f"mfa(ktab.data.frame(as.data.frame(scalewt(X)), {halves}), "
            "scannf=FALSE, nf=5)",
            X=X,
        ),
        "prince": seconds(lambda: prince_tables(X, groups), warm_up=False),
        "FactoMineR": r_seconds(
            "library(FactoMineR); X <- as.data.frame(X)",
            f'MFA(X, {halves}, c("s", "s"), ncp=5, graph=FALSE)',
            X=X,
        ),
    }


def speed():
    for shape, target in {(43, 432): 8, (200, 20_000): 20, (20_000, 300): 2}.items():
        X = simulate(*shape)
        what = "MFA with its five main tables, {:,} x {:,}".format(*shape)
        yield race(what, seconds(lambda X=X: main_tables(X)), peer_seconds(X), target)

    mfa = MultipleFactorAnalysis(5)
    X = simulate(500, 100_000)
    values = X.to_numpy()
    ours, floor = seconds(lambda: mfa.fit(X), 3), seconds(lambda: values @ values.T, 3)
    detail = f"ours {duration(ours)}; Gram {duration(floor)}"
    yield Row(
        "MFA fit, 500 x 100,000: over one Gram product", ours / floor, "<= 2.5", detail
    )
    extra = peak_bytes(lambda: mfa.fit(X)) / values.nbytes
    yield Row("MFA fit, 500 x 100,000: extra memory over input", extra, "<= 0.25")
    yield from search_speed()


def search_speed():
    X, y = matched("liver_tcga")
    sizes, folds = [2, 5, 10], list(LeaveOneOut().split(X))
    model = make_pipeline(CohortAligner(), MultipleFactorAnalysis(), CoxRegression())
    grid = {"multiplefactoranalysis__n_components": sizes}
    ours = seconds(lambda: GridSearchCV(model, grid, cv=LeaveOneOut()).fit(X, y), 15)

    def peer_folds():
        for size in sizes:
            for train, test in folds[::13]:
                peer = make_pipeline(
                    PrinceMFA(size), CoxPHSurvivalAnalysis(ties="efron")
                )
                peer.fit(X.iloc[train], y[train]).predict(X.iloc[test])

    peers = {
        "prince and scikit-survival (from every 13th fold)": 13 * timed(peer_folds)[1]
    }
    yield race("Leave-one-out search of the main job, liver_tcga", ours, peers, 10)

    # The same fits and scores on checked arrays, with no Pipeline, search or frame.
    train, test = (as_table(X.iloc[rows]) for rows in folds[0])

    def arithmetic():
        for size in sizes * len(folds):
            CohortAligner().fit(train)
            mfa = MultipleFactorAnalysis(size)
            cox = CoxRegression().fit(mfa.fit_transform(train), y[1:])
            cox.score(mfa.transform(test), y[:1])

    outside = 1 - seconds(arithmetic, 10) / ours
    yield Row("The same search: share outside our fits and scores", outside, "<= 0.4")


def quality():
    reference = Path(os.environ["SKLEARN_OMICS_REFERENCE"])
    error = max(
        mfa_errors(case, reference).max() for case in ("paper", "heldout", "mixed")
    )
    yield Row("Largest difference from FactoMineR's tables", error, "<= 1e-8")

    X, _ = matched("melanoma_tcga")
    errors, spreads = {"expr:": [], "cna:": []}, []
    for fold, (train, test) in enumerate(
        KFold(5, shuffle=True, random_state=7).split(X)
    ):
        mfa, held_out = MultipleFactorAnalysis(10).fit(X.iloc[train]), X.iloc[test]
        whole = mfa.project(held_out)
        half = mfa.project(held_out.sample(frac=0.5, axis=1, random_state=fold))
        spreads.append(half.std() / whole.std())
        for block, found in errors.items():
            part = mfa.project(held_out.filter(like=block))
            found.append(np.square(part - whole).mean() / np.square(whole).mean())
    yield Row(
        "Half the features absent, melanoma_tcga: least spread kept",
        np.min(spreads),
        ">= 0.9",
    )
    for block, found in errors.items():
        yield Row(
            f"Only block {block[:-1]}, melanoma_tcga: relative error",
            np.mean(found),
            "<= 0.3",
        )
