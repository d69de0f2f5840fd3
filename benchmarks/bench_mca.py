"""Multiple correspondence analysis, and segmentation."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import prince

from benchmarks.harness import Row, r_seconds, race, seconds
from sklearn_omics import MCASupplementary
from sklearn_omics.datasets import load_cohort, make_amplicons, make_multiomics
from sklearn_omics.preprocessing import CircularBinarySegmentation
from tests.decomposition.test_mca import CASES, basal_phi, mca_error
from tests.preprocessing.test_segmentation import (
    breakpoints,
    numbered_segments,
    pollack_jaccard,
    read,
    split_share,
)

AS_FACTORS = "X <- as.data.frame(lapply(as.data.frame(X), factor))"


def gene_states(n_samples, n_features):
    X = make_multiomics(
        n_samples, n_features={"expr": n_features}, n_factors=5, random_state=1000
    ).X
    return pd.DataFrame(
        np.sign((X.to_numpy() / 2).round()).astype(int), X.index, X.columns
    )


def own_map(X):
    mca = MCASupplementary(5)
    return mca.fit_transform(X), mca.category_coordinates_


def prince_map(X):
    mca = prince.MCA(5).fit(X)
    return mca.row_coordinates(X), mca.column_coordinates(X)


def mca_speed(shape, target):
    """Race to the coordinates of samples and categories, which R's fits return."""
    X = gene_states(*shape)
    in_r = {
        "ade4": r_seconds(
            f"library(ade4); {AS_FACTORS}", "dudi.acm(X, scannf=FALSE, nf=5)", X=X
        ),
        "FactoMineR": r_seconds(
            f"library(FactoMineR); {AS_FACTORS}", "MCA(X, ncp=5, graph=FALSE)", X=X
        ),
    }
    text = pd.DataFrame(
        np.array(["loss", "neutral", "gain"], object)[X + 1], X.index, X.columns
    )
    for kind, table, least in [
        ("integers", X, target),
        ("text", text, 4),
        ("categoricals", text.astype("category"), 4),
    ]:
        peers = in_r | {
            "prince": seconds(lambda table=table: prince_map(table), warm_up=False)
        }
        ours = seconds(lambda table=table: own_map(table))
        what = "MCA with coordinates of samples and categories, {:,} x {:,}, {}"
        yield race(what.format(*shape, kind), ours, peers, least)


def long_genomes():
    data = make_amplicons(
        50, n_features=20_000, noise=0.09, amplitude=0.8, random_state=1000
    )
    return data.copy_number, data.positions.assign(
        chromosome=np.arange(20_000) * 22 // 20_000, position=range(20_000)
    )


def segmentation_speed(name, X, positions, target):
    peer = r_seconds(
        'library(DNAcopy); x <- CNA(t(X), chromosome, seq_len(ncol(X)), "logratio", '
        "presorted=TRUE)",
        "segment(x, verbose=0)",
        X=X,
        chromosome=pd.factorize(positions["chromosome"])[0],
    )
    ours = seconds(lambda: CircularBinarySegmentation(positions).fit_transform(X))
    return race(f"Segmentation, {name}", ours, {"DNAcopy": peer}, target)


def speed():
    for shape, target in {(43, 432): 20, (200, 20_000): 20, (20_000, 300): 10}.items():
        yield from mca_speed(shape, target)
    data = load_cohort("breast_pollack")
    yield segmentation_speed("breast_pollack", data.cgh, data.cgh_features, 3)
    yield segmentation_speed("50 x 20,000", *long_genomes(), 8)


def quality():
    reference = Path(os.environ["SKLEARN_OMICS_REFERENCE"])
    yield Row(
        "Largest difference from FactoMineR's and ca's tables",
        max(mca_error(case, reference) for case in CASES),
        "<= 1e-8",
    )
    yield Row(
        "Top 100 states for Basal: mean phi in the other half, ten splits",
        np.mean(list(map(basal_phi, range(1000, 1010)))),
        ">= 0.5",
    )
    stable = (
        read(reference, "coriell_breakpoint_runs")
        .query("runs == 30")
        .set_index(["sample", "last_probe"])
    )
    found = [
        len(
            breakpoints(numbered_segments("coriell", random_state=seed))
            & set(stable.index)
        )
        for seed in range(1000, 1010)
    ]
    yield Row(
        "Stable breakpoints of coriell: fewest found, ten seeds", min(found), ">= 24"
    )
    yield Row(
        "Jaccard index with DNAcopy, breast_pollack: lowest of five seeds",
        min(pollack_jaccard(reference, seed) for seed in range(1000, 1005)),
        ">= 0.97",
    )
    for n_probes in (100, 1000):
        yield Row(
            f"Chromosomes of {n_probes:,} noise probes that are split",
            split_share(n_probes, 5000, 1000),
            "<= 0.015",
        )
