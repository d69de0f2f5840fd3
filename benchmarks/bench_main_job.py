"""The README's Pipeline, with each of the five decompositions in the middle."""

import numpy as np
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline

from benchmarks.harness import Row
from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    join_blocks,
)
from sklearn_omics.datasets import load_cohort, make_multiomics
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import (
    CohortAligner,
    CopyNumberDiscretizer,
    FoldChangeDiscretizer,
)
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, survival_target

MIDDLES = {
    "MFA": [MultipleFactorAnalysis(5)],
    "ICA": [EnsembleICA(random_state=0)],
    "sparse factors": [SparseFactorModel(random_state=0)],
    "shaving": [WaveletGSVDShaving()],
    "MCA": [
        FoldChangeDiscretizer(block="expr"),
        CopyNumberDiscretizer(block="cna"),
        MCASupplementary(),
    ],
}
COHORTS = ("liver_tcga", "melanoma_tcga", "breast_tcga", "adrenal_tcga")


def pipeline(middle, alpha="auto"):
    return make_pipeline(CohortAligner(), *MIDDLES[middle], CoxRegression(alpha))


def real_study(name):
    data = load_cohort(name)
    expression = data.expression.dropna(how="all")
    if name == "adrenal_tcga":  # the only one whose expression is not logged
        expression = np.log2(expression + 1)
    X = join_blocks({"expr": expression, "cna": data.copy_number.dropna(how="all")})
    clinical = data.clinical[~(data.clinical["os_days"] < 0)]
    return survival_target(X, clinical, time="os_days", event="os_event")


def held_out(model, X, y):
    return concordance_index(y, cross_val_risk(model, X, y, verbose=False))


def small_cohorts(count):
    """Yield cohorts of 20 patients with 30% events, and at least two."""
    seed = 0
    while count:
        seed += 1
        features = {"expr": 100, "cna": 100}
        data = make_multiomics(
            20, n_features=features, censoring=0.7, random_state=seed
        )
        if data.y["event"].sum() >= 2:
            count -= 1
            yield data.X, data.y


def finishes(model, X, y):
    try:
        cross_val_risk(model, X, y, cv=LeaveOneOut(), verbose=False)
    except ValueError:
        return False
    return True


def quality():
    for name in COHORTS:
        X, y = real_study(name)
        what = f"{name}, five folds"
        yield Row(
            f"{what}, BlockRidgeCox: concordance", held_out(BlockRidgeCox(), X, y)
        )
        for middle in MIDDLES:
            yield Row(
                f"{what}, {middle}: concordance", held_out(pipeline(middle), X, y)
            )
    for middle in MIDDLES:
        # The default is the harder case: it must notice for itself that a fit diverges.
        model = pipeline(middle, alpha=None)
        yield Row(
            f"Leave-one-out on 20 patients with 30% events, {middle}: cohorts finished",
            sum(finishes(model, X, y) for X, y in small_cohorts(200)),
            ">= 200",
        )
