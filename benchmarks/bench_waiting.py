"""Whole evaluations, on a table with text covariates, beside version 0.1.0.

Run as a script, this file times one piece of work with whichever version is importable.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline

from benchmarks.harness import race, seconds
from sklearn_omics import MultipleFactorAnalysis, join_blocks
from sklearn_omics.datasets import load_cohort
from sklearn_omics.model_selection import (
    cross_val_risk,
    leave_one_out_clustering,
    permutation_test_risk,
)
from sklearn_omics.preprocessing import CohortAligner, WithCovariates
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target

FACTORS = make_pipeline(
    CohortAligner(), WithCovariates(MultipleFactorAnalysis(5)), CoxRegression(1.0)
)


def liver():
    data = load_cohort("liver_tcga")
    covariates = data.clinical[["age", "sex", "stage", "grade"]]
    blocks = {"expr": data.expression, "cna": data.copy_number, "clin": covariates}
    X = join_blocks(blocks)
    return survival_target(X, data.clinical, time="os_days", event="os_event")


def leave_one_out(model):
    return partial(cross_val_risk, model, *liver(), cv=LeaveOneOut(), verbose=False)


def search():
    grid = {"withcovariates__transformer__n_components": [2, 5, 10]}
    return partial(GridSearchCV(FACTORS, grid, error_score="raise").fit, *liver())


def clustering():
    classes = np.arange(400) % 3
    X = np.random.default_rng(0).standard_normal((400, 2000)) + 0.2 * classes[:, None]
    return partial(leave_one_out_clustering, X, classes, verbose=False)


WORK = {
    "Leave-one-out of aligner, MFA with covariates and Cox, liver_tcga": (
        lambda: leave_one_out(FACTORS),
        4,
    ),
    "Leave-one-out of aligner and BlockRidgeCox, liver_tcga": (
        lambda: leave_one_out(make_pipeline(CohortAligner(), BlockRidgeCox())),
        4,
    ),
    "100 permutations of the first Pipeline": (
        lambda: partial(permutation_test_risk, FACTORS, *liver(), verbose=False),
        20,
    ),
    "scikit-learn's five-fold search of the first Pipeline": (search, 0),
    "leave_one_out_clustering, 400 x 2,000": (clustering, 10),
}


def time_in(checkout, what):
    """Time the work in a new process that imports the package from a checkout."""
    root = Path(__file__).parents[1]
    environment = os.environ | {"PYTHONPATH": f"{checkout}{os.pathsep}{root}"}
    command = [sys.executable, __file__, what]
    return float(subprocess.check_output(command, env=environment))


def speed():
    released = os.environ["SKLEARN_OMICS_RELEASED"]
    for what, (_, target) in WORK.items():
        ours = time_in(Path(__file__).parents[1], what)
        yield race(what, ours, {"version 0.1.0": time_in(released, what)}, target)


if __name__ == "__main__":
    # A short evaluation first loads the compiled code.
    seconds(lambda: cross_val_risk(BlockRidgeCox(), *liver(), cv=2), 0, warm_up=False)
    print(seconds(WORK[sys.argv[1]][0](), budget=4, warm_up=False))
