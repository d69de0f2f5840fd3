"""BatchCorrector beside sva, inmoose and scanpy, LogCPM, and the steps' memory.

inmoose and scanpy need pandas 2. Where they are installed in an environment of their
own, name its interpreter in ``SKLEARN_OMICS_PEER_PYTHON``.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sksurv.util import Surv

from benchmarks.harness import Row, duration, peak_bytes, r_seconds, race, seconds
from sklearn_omics import feature_selection, join_blocks, preprocessing
from sklearn_omics.datasets import load_cohort
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import BatchCorrector, CohortAligner, LogCPM
from sklearn_omics.survival import BlockRidgeCox, survival_target
from tests.preprocessing.combat import run_sva, simulate, variants
from tests.preprocessing.test_counts import shallow_libraries

PYTHON_PEERS = """
import anndata, numpy as np, pandas as pd, scanpy
from inmoose.pycombat import pycombat_norm
from benchmarks.harness import seconds

values, batch = np.load({path!r}).values()
cells = anndata.AnnData(values, pd.DataFrame({{"batch": pd.Categorical(batch)}}))
by_gene = pd.DataFrame(values.T)
print(
    seconds(lambda: pycombat_norm(by_gene, batch), warm_up=False),
    seconds(lambda: scanpy.pp.combat(cells, inplace=False), warm_up=False),
)
"""


def python_peers(values, batch):
    """Time inmoose and scanpy, in the interpreter that has them."""
    python = os.environ.get("SKLEARN_OMICS_PEER_PYTHON", sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "study.npz"))
        np.savez(path, values, batch)
        script = PYTHON_PEERS.format(path=path)
        printed = subprocess.check_output([python, "-W", "ignore", "-c", script])
    return dict(
        zip(["inmoose", "scanpy"], map(float, printed.split()[-2:]), strict=True)
    )


def speed():
    genes, _, clinical = simulate((200, 150, 100, 50), 20_000)
    batch = pd.factorize(clinical["batch"])[0]
    peers = python_peers(genes.to_numpy(), batch)
    peers["sva"] = r_seconds(
        "library(sva); genes <- t(X)", "ComBat(genes, runs)", X=genes, runs=batch
    )
    X = genes.join(clinical["batch"])
    ours = seconds(lambda: BatchCorrector("batch").fit_transform(X))
    yield race("BatchCorrector, 500 x 20,000 in four batches", ours, peers, 5)

    gapped = variants(genes)["gaps"][0].join(clinical)
    corrector = BatchCorrector("batch", covariates=["age", "stage"])
    ours = seconds(lambda: corrector.fit_transform(gapped))
    yield Row("The same with covariates and 5% gaps: seconds", ours)
    yield from memory()


def memory():
    """Run steps on float32 blocks beside a clinical one with text and a gap."""
    rng = np.random.default_rng(1000)
    ids = pd.Index(f"p{number}" for number in range(300))
    noise = pd.DataFrame(rng.standard_normal((300, 100_000), np.float32), ids)
    clinical = pd.DataFrame(
        {"age": [np.nan, *rng.normal(60, 9, 299)], "stage": ["I", "II"] * 150}, ids
    )
    counts = np.exp(noise + 5).round()
    X = join_blocks({"expr": counts, "cna": noise / 10, "clin": clinical})
    y = Surv.from_arrays(rng.random(300) < 0.5, rng.exponential(size=300))
    steps = [
        feature_selection.SelectFeatures(feature_selection.cox_score, k=50),
        feature_selection.SelectCisCorrelated(),
        LogCPM(block="expr"),
        preprocessing.FoldChangeDiscretizer(block="cna"),
        preprocessing.CopyNumberDiscretizer(block="cna"),
    ]
    for step in steps:
        work = partial(step.fit_transform, X, y)
        elapsed = seconds(work, budget=0)
        yield Row(
            f"{type(step).__name__}, 300 x 200,000 in float32 with covariates: peak "
            "memory over the input",
            peak_bytes(work) / (4 * X.size),
            "<= 2",
            duration(elapsed),
        )


def pooled_cohorts():
    """Pool three breast cohorts, of three platforms, on their shared genes."""
    names = ["breast_gse1992", "breast_gse3143", "breast_gse4335"]
    cohorts = [load_cohort(f"prognosis/{name}") for name in names]
    genes = pd.concat([data.expression for data in cohorts], join="inner")
    clinical = pd.concat(
        data.clinical.assign(batch=name)
        for name, data in zip(names, cohorts, strict=True)
    )
    return genes, clinical


def distance_from_sva(genes, clinical, covariates):
    X = genes.join(clinical[["batch", *covariates]])
    ours = BatchCorrector("batch", covariates=covariates).fit_transform(X)
    return np.nanmax(np.abs(ours[genes.columns] - run_sva(genes, clinical, covariates)))


def concordance_within_cohorts(model, X, y):
    risk = cross_val_risk(model, X, y, cv=5)
    cohorts = X.groupby("clin:batch").indices.values()
    return np.mean([concordance_index(y[rows], risk.iloc[rows]) for rows in cohorts])


def quality():
    genes, _, clinical = simulate((40, 25, 10, 8), 2000, seed=1000)
    tables = variants(genes)
    distance = max(
        distance_from_sva(tables[name][0], clinical, tables[name][1])
        for name in ("covariates", "gaps and covariates")
    )
    what = "Largest difference from sva::ComBat"
    yield Row(f"{what}, with covariates and gaps", distance, "<= 1e-4")

    genes, clinical = pooled_cohorts()
    shape = "{} x {:,}".format(*genes.shape)
    distance = distance_from_sva(genes, clinical, [])
    yield Row(f"{what}, three breast cohorts", distance, "<= 1e-4", shape)

    X = join_blocks({"expr": genes.fillna(genes.mean()), "clin": clinical[["batch"]]})
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    labels = X["clin:batch"].to_numpy()
    raw = cross_val_score(RidgeClassifier(), X.filter(like="expr"), labels, cv=folds)
    model = make_pipeline(BatchCorrector("batch"), RidgeClassifier())
    yield Row(
        "Those cohorts: accuracy in telling a held-out patient's cohort",
        cross_val_score(model, X, labels, cv=folds).mean(),
        "<= 0.5",
        f"uncorrected {raw.mean():.2f}",
    )

    X, y = survival_target(X, clinical, time="time", event="event")
    model = make_pipeline(CohortAligner(), BatchCorrector("batch"), BlockRidgeCox())
    uncorrected = concordance_within_cohorts(BlockRidgeCox(), X, y)
    yield Row(
        "Those cohorts: held-out concordance within cohorts, of BlockRidgeCox",
        concordance_within_cohorts(model, X, y),
        detail=f"uncorrected, with the cohort as a covariate {uncorrected:.3f}",
    )

    correlations = []
    for seed in range(1000, 1020):
        counts, factor, log_depth = shallow_libraries(seed)
        axes = [
            PCA(1).fit_transform(scaler.fit_transform(counts))[:, 0]
            for scaler in (LogCPM(), LogCPM(pseudocount=1))
        ]
        correlations.append(np.abs(np.corrcoef([*axes, log_depth, factor]))[:2, 2:])
    (depth, planted), (fixed_depth, fixed_planted) = np.mean(correlations, axis=0)
    what = "LogCPM, 70,000 reads: correlation of the first axis with"
    yield Row(f"{what} depth", depth, "<= 0.2", f"pseudocount=1: {fixed_depth:.2f}")
    yield Row(
        f"{what} the planted factor",
        planted,
        ">= 0.95",
        f"pseudocount=1: {fixed_planted:.2f}",
    )
