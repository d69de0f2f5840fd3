"""Univariate tests against survival and classes."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control
from sklearn.feature_selection import SelectKBest, f_classif
from sksurv.util import Surv

from sklearn_omics import feature_selection, preprocessing
from tests.calibration import nulls
from tests.calibration.judges import (
    Case,
    Measure,
    discoveries,
    power,
    rejections,
    screen,
)

NULLS = [*nulls.SIMULATED, *nulls.REAL]
WIDE_AND_RARE = nulls.simulated(
    "5,000 mutations of 1%",
    n_patients=200,
    blocks={"mut": (lambda rng, shape: 1.0 * (rng.random(shape) < 0.01), 5000)},
)
ADRENAL_MUTATIONS = nulls.shuffled("adrenal_tcga", "mutations")
SMALL_CLASS = nulls.simulated(
    "rare binaries, a class of 15%", blocks={"m": (nulls.rare, 300)}
)
IN_SMALL_UNITS = nulls.simulated(
    "genes beside CpGs of a tenth their SD",
    n_patients=12,
    blocks={
        "expr": (nulls.gaussian, 100),
        "cpg": (lambda rng, shape: 0.1 * nulls.gaussian(rng, shape), 1000),
    },
)


def ten_tumours(rng):
    """Draw ten real tumours, and call five of them a class."""
    X = nulls.cohort("breast_vdx").expression.sample(10, random_state=rng)
    labels = pd.DataFrame({"label": np.arange(10) % 2}, X.index)
    return nulls.Study(X, labels, rng)


TEN_TUMOURS = nulls.Scenario("breast_vdx, five against five", ten_tumours, True)


def as_screen(p_values):
    p_values = p_values[~np.isnan(p_values)]
    return {"p_value": p_values, "p_adjusted": false_discovery_control(p_values)}


def cox(study):
    return as_screen(feature_selection.cox_score(study.X, study.y)[1])


def anova(X, labels):
    return as_screen(
        feature_selection.SelectFeatures(f_classif).fit(X, labels).pvalues_
    )


def anova_of_two(study):
    return anova(study.X, labels_of(study))


def labels_of(study):
    if study.X.columns[0].startswith("m:"):
        return study.clinical["subtype"] > "B"
    return study.clinical["label"]


def cyber_t(study):
    return feature_selection.cyber_t_test(study.X, labels_of(study))


def sam(study):
    return feature_selection.sam_test(
        study.X, labels_of(study), random_state=study.seed
    )


def of_subtypes(test):
    return lambda study: test(study.X, study.clinical["subtype"])


def of_genes(test):
    return lambda study: test(study)["p_value"].filter(like="expr:")


def marker_in_a_tenth(rng):
    """Draw 200 patients, half with an event; a tenth have 3.3 times the hazard."""
    carrier = np.arange(200) < 20
    death = rng.exponential(np.where(carrier, 1 / 3.3, 1))
    loss = rng.exponential(size=200)
    y = Surv.from_arrays(death <= loss, np.minimum(death, loss))
    return SimpleNamespace(X=1.0 * carrier[:, None], y=y)


def gene_among_mutations(rng):
    """Draw one gene with a hazard ratio of 1.5 an SD, and 1,000 idle mutations."""
    X = np.column_stack([rng.normal(size=200), rng.random((200, 1000)) < 0.01])
    death = rng.exponential(1.5 ** -X[:, 0])
    loss = rng.exponential(size=200)
    y = Surv.from_arrays(death <= loss, np.minimum(death, loss))
    return SimpleNamespace(X=X, y=y)


def raised_genes(n_samples, shift):
    """Raise 50 of the genes of real tumours, in a random half of them."""

    def draw(rng):
        expression = nulls.cohort("breast_vdx").expression.to_numpy()
        X = rng.permutation(expression)[:n_samples, rng.permutation(900)]
        y = np.arange(n_samples) % 2
        X[y == 1, :50] += shift * X[:, :50].std(axis=0)
        return SimpleNamespace(X=X, y=y)

    name = f"breast_vdx, {n_samples} samples, 50 genes raised by {shift} SDs"
    return nulls.Scenario(name, draw, needs_reference=True)


def finds_raised(test, column):
    return lambda data: test(data.X, data.y)[column][:50] <= 0.05


def among_best_five(data):
    selector = feature_selection.SelectFeatures(feature_selection.cox_score, k=5)
    return selector.fit(data.X, data.y).support_[0]


def among_scikit_learns_five(data):
    selector = SelectKBest(feature_selection.cox_score, k=5)
    return selector.fit(data.X, data.y).get_support()[0]


def is_split(noise):
    segmented = preprocessing.CircularBinarySegmentation().fit_transform(noise)
    return np.ptp(segmented, axis=1) > 0


def false_splits(kind, n_probes, draw):
    """Judge segmentation at its default level of 1%, on 20 flat chromosomes a draw."""
    noise = nulls.Scenario(
        f"{n_probes} probes of {kind}", lambda rng: draw(rng, (20, n_probes))
    )
    measure = Measure("p <= 0.01", np.asarray, 0.02)
    return Case("CircularBinarySegmentation", is_split, noise, [measure], 100, 5)


def heavy_tailed(rng, shape):
    return rng.standard_t(3, shape)


CLASS_NULLS = [*NULLS, SMALL_CLASS, TEN_TUMOURS]
RAISED = [raised_genes(40, 1.5), raised_genes(10, 3)]
FEW = {"draws": 200, "quick": 10}
CYBER_T, SAM = feature_selection.cyber_t_test, feature_selection.sam_test
CASES = [
    false_splits("Gaussian noise", 100, nulls.gaussian),
    false_splits("Gaussian noise", 600, nulls.gaussian),
    false_splits("heavy-tailed noise", 100, heavy_tailed),
    false_splits("heavy-tailed noise", 600, heavy_tailed),
    *screen("cox_score", cox, nulls.SIMULATED, draws=400, quick=5),
    *screen("cox_score", cox, [*nulls.REAL, ADRENAL_MUTATIONS], draws=400, quick=3),
    *screen("cox_score", cox, WIDE_AND_RARE, draws=200, quick=3),
    *power(
        "cox_score at p < 0.001",
        lambda data: feature_selection.cox_score(data.X, data.y)[1] < 0.001,
        nulls.Scenario("hazard ratio 3.3 in a tenth of 200", marker_in_a_tenth),
        at_least=0.6,
        quick=200,
    ),
    *power(
        "SelectFeatures(cox_score, k=5)",
        among_best_five,
        nulls.Scenario("a gene among 1,000 rare mutations", gene_among_mutations),
        at_least=0.7,
        draws=200,
        quick=10,
    ),
    *power(
        "SelectKBest(cox_score, k=5)",
        among_scikit_learns_five,
        nulls.Scenario("a gene among 1,000 rare mutations", gene_among_mutations),
        at_least=0.7,
        draws=200,
        quick=5,
    ),
    *screen("SelectFeatures(f_classif)", anova_of_two, CLASS_NULLS, draws=400, quick=3),
    *screen(
        "SelectFeatures(f_classif), four classes",
        of_subtypes(anova),
        [nulls.SKEWED, nulls.RARE, nulls.TIES, WIDE_AND_RARE],
        draws=200,
        quick=3,
    ),
    *screen("cyber_t_test", cyber_t, CLASS_NULLS, draws=300, quick=4),
    *screen("sam_test", sam, CLASS_NULLS, draws=300, quick=4),
    *rejections("cyber_t_test, the genes", of_genes(cyber_t), IN_SMALL_UNITS, **FEW),
    *rejections("sam_test, the genes", of_genes(sam), IN_SMALL_UNITS, **FEW),
    *discoveries(
        "sam_test's q_value",
        lambda study: sam(study)["q_value"] <= 0.05,
        [
            nulls.GAUSSIAN,
            nulls.SKEWED,
            nulls.REPEATED,
            SMALL_CLASS,
            TEN_TUMOURS,
            *nulls.REAL,
        ],
        draws=300,
        quick=4,
    ),
    *screen(
        "cyber_t_test, four classes",
        of_subtypes(CYBER_T),
        [nulls.SKEWED, nulls.RARE],
        draws=200,
        quick=2,
    ),
    *screen(
        "sam_test, four classes",
        of_subtypes(SAM),
        [nulls.SKEWED, nulls.RARE],
        draws=200,
        quick=2,
    ),
    *power(
        "cyber_t_test at FDR 5%",
        finds_raised(CYBER_T, "p_adjusted"),
        RAISED,
        at_least=0.5,
        draws=100,
        quick=2,
    ),
    *power(
        "sam_test's q_value at 5%",
        finds_raised(SAM, "q_value"),
        RAISED,
        at_least=0.5,
        draws=100,
        quick=2,
    ),
]
