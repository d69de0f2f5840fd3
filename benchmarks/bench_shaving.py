"""The GSVD, shaving and Pelora."""

import os
from pathlib import Path

import easygsvd
import gsvd4py
import numpy as np
from sklearn.pipeline import make_pipeline

from benchmarks.harness import Row, duration, r_seconds, race, seconds
from sklearn_omics import WaveletGSVDShaving
from sklearn_omics.datasets import load_cohort, make_amplicons, make_multiomics
from sklearn_omics.decomposition import gsvd
from sklearn_omics.metrics import percentage_similarity, time_dependent_auc
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.survival import CoxRegression, Pelora
from tests.decomposition.test_gsvd import planted_pair
from tests.decomposition.test_shaving import plain_shave, recall
from tests.survival.test_pelora import CASES, same_groups, supclust_case


def lapack(A, B):
    """Return LAPACK's patterns and angles, without the two large factors."""
    C, S, X = gsvd4py.gsvd(A, B, mode="econ", compute_u=False, compute_v=False)
    return X, np.arctan2(
        np.linalg.norm(C, axis=0), np.linalg.norm(S, axis=0)
    ) - np.pi / 4


def pelora_speed(X, y, target):
    what, ours = (
        "Pelora, {} x {:,}".format(*X.shape),
        seconds(lambda: Pelora().fit(X, y)),
    )
    try:
        peer = r_seconds("library(supclust)", "pelora(X, y, noc=10, trace=0)", X=X, y=y)
    except RuntimeError:  # it is on CRAN only
        return Row(f"{what}: seconds", ours, "", "supclust was not installed")
    return race(what, ours, {"supclust": peer}, target)


def speed():
    rng = np.random.default_rng(1000)
    A, B = rng.standard_normal((2, 20_000, 100))
    peers = {
        "gsvd4py, without U and V": seconds(lambda: lapack(A, B)),
        "easygsvd": seconds(lambda: easygsvd.gsvd(A, B)),
    }
    yield race(
        "gsvd with all factors, 2 x 20,000 x 100", seconds(lambda: gsvd(A, B)), peers, 3
    )
    X = np.hstack([A.T, B.T])
    model = WaveletGSVDShaving(
        blocks=2, n_features_to_select=100, angle="min", rank="full", denoise=False
    )
    peers = {
        "gsvd4py inside": seconds(lambda: plain_shave(A, B, 100, lapack, np.argmin))
    }
    yield race(
        "A whole shave at full rank, from table to retained features, the same size",
        seconds(lambda: model.fit(X)),
        peers,
        5,
    )
    default = seconds(lambda: WaveletGSVDShaving(blocks=2, denoise=True).fit(X))
    yield Row(
        "The default shave with denoising: seconds", default, "", duration(default)
    )
    data = load_cohort("leukemia_supclust")
    yield pelora_speed(data.expression, data.clinical["y"], 10)
    X = rng.standard_normal((100, 2000))
    yield pelora_speed(X, X[:, :5].sum(axis=1) + rng.standard_normal(100) > 0, 25)


def similarity(seeds, **options):
    shares = []
    for seed in seeds:
        cohorts = [
            make_amplicons(3, amplitude=5, noise=noise, random_state=seed)
            for noise in range(6)
        ]
        model = WaveletGSVDShaving(
            n_features_to_select=75,
            center=False,
            angle="min",
            rank="full",
            positions=cohorts[0].positions.assign(chromosome=1, position=range(1500)),
            **options,
        )
        clean, *noisy = (model.fit(data.X).support_.reshape(2, -1) for data in cohorts)
        shares += [list(map(percentage_similarity, clean, kept)) for kept in noisy]
    return np.mean(shares, axis=0)


def quality():
    for conditions, most in [
        ((1, 1e1, 1e2, 1e3, 1e4), 1e-9),
        ((1e5, 1e6, 1e7, 1e8), 1e-8),
    ]:
        pairs = [
            planted_pair(one, seed, 2000, 40)[:2]
            for one in conditions
            for seed in range(1000, 1005)
        ]
        error = max(
            np.abs(gsvd(*pair).angles[::-1] - np.sort(lapack(*pair)[1])).max()
            for pair in pairs
        )
        yield Row(
            f"Angles against LAPACK, condition up to {conditions[-1]:.0e}",
            error,
            f"<= {most}",
        )
    fits = [
        supclust_case(Path(os.environ["SKLEARN_OMICS_REFERENCE"]), case)
        for case in CASES
    ]
    yield Row(
        "Pelora cases with supclust's genes, order and signs",
        sum(same_groups(a, b) for a, _, b in fits),
        ">= 4",
    )

    seeds, blocks = range(1000, 1200), ("expression", "copy number")
    shuffled = recall(seeds, shuffle=True) - recall(seeds, shuffle=True, denoise=False)
    yield Row(
        "Columns shuffled: recall lost against plain shaving",
        -shuffled.min(),
        "<= 0.005",
    )
    with_wavelet, plain = (
        similarity(seeds[:50], denoise=True, wavelet="spline"),
        similarity(seeds[:50], denoise=False),
    )
    for block, ours, without, least in zip(
        blocks, with_wavelet, plain, (8, 12), strict=True
    ):
        detail = f"{ours:.0f}% against {without:.0f}%"
        yield Row(
            f"Gain in similarity from spline wavelets, {block}",
            ours - without,
            f">= {least}",
            detail,
        )

    model = make_pipeline(
        WaveletGSVDShaving(output="features"),
        Pelora(1, horizon="median"),
        CoxRegression(1.0),
    )
    areas = []
    for seed in seeds:
        data = make_multiomics(
            20,
            n_features={"expr": 2050, "cna": 858},
            noise=1e6,
            effect=0,
            random_state=seed,
        )
        risks = (
            cross_val_risk(model, data.X, data.y, cv=10),
            model.fit(data.X, data.y).predict(data.X),
        )
        areas.append(
            [
                time_dependent_auc(data.y, risk, np.median(data.y["time"]))
                for risk in risks
            ]
        )
    held_out, training = np.mean(areas, axis=0)
    detail = f"held out {held_out:.3f}; in training {training:.3f}"
    yield Row(
        "The whole Pipeline on noise, 200 cohorts: AUC's distance from 0.5",
        abs(held_out - 0.5),
        "<= 0.05",
        detail,
    )
