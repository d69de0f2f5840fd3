"""Gene sets. The calibration suite has the tests' levels and power."""

import os
from pathlib import Path

import gseapy
import numpy as np
import pandas as pd

from benchmarks.bench_mfa import simulate
from benchmarks.harness import Row, duration, r_seconds, race, seconds, timed
from sklearn_omics import MultipleFactorAnalysis, SparseFactorModel
from sklearn_omics.datasets import load_cohort
from sklearn_omics.interpret import (
    over_representation,
    ranked_enrichment,
)
from sklearn_omics.io import read_gmt
from tests.decomposition.factominer import glioma, module_errors

REFERENCE = Path(os.environ["SKLEARN_OMICS_REFERENCE"])


def random_sets(genes, count, rng, largest=500):
    """Draw sets sized like GO terms: mostly small, with a mean near 53."""
    sizes = np.clip(rng.lognormal(3.3, 1.2, count), 5, largest).astype(int)
    genes = np.asarray(genes, dtype=object)
    return {
        f"S{i}": rng.choice(genes, size, replace=False).tolist()
        for i, size in enumerate(sizes)
    }


def prerank(weights, sets, n_permutations):
    return gseapy.prerank(
        weights,
        sets,
        min_size=5,
        max_size=500,
        permutation_num=n_permutations,
        threads=1,
        outdir=None,
    ).res2d


def ranking(n_components, rng):
    genes = [f"G{number}" for number in range(10_000)]
    return pd.DataFrame(rng.standard_t(5, (len(genes), n_components)), genes)


def speed():
    rng, X = np.random.default_rng(1000), simulate(200, 20_000)
    mfa, sets = (
        MultipleFactorAnalysis(5).fit(X),
        random_sets(X.columns[:10_000], 5000, rng),
    )
    fit = seconds(lambda: mfa.fit(X))
    for what, n_random, most in [("", 0, 25), (" with their null", 200, 100)]:
        ours = seconds(
            lambda n=n_random: mfa.project_gene_sets(X, sets, block="expr", n_random=n)
        )
        yield Row(
            f"5,000 modules{what}, 200 x 20,000: in MFA fits",
            ours / fit,
            f"<= {most}",
            duration(ours),
        )

    X = glioma(REFERENCE, "paper")[0].iloc[:, :432]
    sets = random_sets(X.columns[76:], 100, rng, 100)
    sizes = [76, 356, *map(len, sets.values())]
    peer = r_seconds(
        "library(FactoMineR); X <- as.data.frame(X)",
        'MFA(X, sizes, rep("s", 102), num.group.sup=3:102, ncp=5, graph=FALSE)',
        X=np.hstack([X, *(X[genes] for genes in sets.values())]),
        sizes=sizes,
    )
    ours = seconds(
        lambda: mfa.fit(X).project_gene_sets(X, sets, block="expression", n_random=0)
    )
    yield race("MFA and 100 modules, glioma", ours, {"FactoMineR": peer}, 100)

    weights = ranking(50, rng)
    sets, genes = random_sets(weights.index, 5000, rng), weights.index.tolist()
    top = weights[0].abs().nlargest(50).index.tolist()
    peer = seconds(lambda: gseapy.enrich(top, sets, background=genes, outdir=None))
    ours = seconds(lambda: over_representation(weights, sets))
    label = "gseapy (50 times one component)"
    yield race(
        "Over-representation, 50 components x 5,000 sets", ours, {label: 50 * peer}, 10
    )
    peer = timed(lambda: prerank(weights[0], sets, 1000))[1]
    ours = seconds(lambda: ranked_enrichment(weights, sets))
    yield race(
        "Ranked enrichment, 50 components x 5,000 sets", ours, {label: 50 * peer}, 10
    )


def quality():
    rng = np.random.default_rng(1000)
    yield Row(
        "30 modules: largest difference from FactoMineR",
        module_errors(REFERENCE),
        "<= 1e-8",
    )
    weights = ranking(1, rng)[0]
    sets = random_sets(weights.index, 1000, rng)
    ours = ranked_enrichment(weights, sets).set_index("gene_set")
    theirs = prerank(weights, sets, 2).set_index("Term")["ES"].astype(float)
    yield Row(
        "Enrichment scores: largest difference from gseapy",
        (ours["score"] - theirs).abs().max(),
        "<= 1e-8",
    )

    model = SparseFactorModel().fit(load_cohort("breast_tcga").expression)
    table = over_representation(
        model, read_gmt(REFERENCE / "data/formats/gmt/h.all.v7.0.symbols.gmt")
    )
    best = table.groupby("gene_set")["p_adjusted"].min()
    for name in ("E2F_TARGETS", "INTERFERON_GAMMA_RESPONSE", "ESTROGEN_RESPONSE_EARLY"):
        yield Row(
            f"Best adjusted p-value of {name}, breast_tcga",
            best[f"HALLMARK_{name}"],
            "<= 0.01",
        )
