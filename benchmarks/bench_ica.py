"""Variational ICA, Cyber-T and SAM."""

import os
from pathlib import Path

import numpy as np
from picard import Picard
from sklearn.decomposition import FastICA

from benchmarks.bench_decomposition import agreement, most_variable
from benchmarks.harness import Row, r_seconds, race, seconds, timed
from benchmarks.peers import mofa
from sklearn_omics import EnsembleICA
from sklearn_omics.datasets import make_independent_signatures
from sklearn_omics.feature_selection import cyber_t_test, sam_test
from tests.decomposition.recovery import amount_coverage, separation_errors
from tests.feature_selection.test_differential import (
    false_discovery_rate,
    samr_error,
    two_classes,
)

SEEDS = range(1000, 1020)
ERRORS = ("signature error", "amount error", "denoising error")


def centred(X):
    return (X - X.mean()).to_numpy()


def speed():
    large = {"n_samples": 200, "n_features": 10_000, "n_components": 20, "noise": 2}
    for options in ({}, large):
        data = make_independent_signatures(**options, random_state=1000)
        X, count = data.X, data.amounts.shape[1]
        what = "ICA, {} x {:,}".format(*X.shape)
        ours = seconds(lambda X=X: EnsembleICA(random_state=0).fit(X))
        yield race(
            what, ours, {"mofapy2": timed(lambda X=X, k=count: mofa(X, k))[1]}, 15
        )
        once = seconds(
            lambda X=X, k=count: FastICA(k, random_state=0).fit(centred(X).T)
        )
        yield race(what, ours, {"one run of FastICA": once}, None)
    X, y = two_classes(1000, n_samples=40, n_features=10_000)
    peer = r_seconds(
        "library(samr); data <- list(x=t(X), y=y + 1, logged2=TRUE)",
        'capture.output(samr(data, resp.type="Two class unpaired", nperms=100))',
        X=X,
        y=y,
    )
    yield race(
        "SAM, 40 x 10,000, 100 permutations",
        seconds(lambda: sam_test(X, y)),
        {"samr": peer},
        10,
    )


def own_errors(data):
    ica = EnsembleICA(random_state=0).fit(data.X)
    return ica, separation_errors(
        ica.components_, ica.transform(data.X), ica.denoise(data.X), data
    )


def peer_errors(peer, data):
    signatures = peer.fit_transform(centred(data.X).T)
    rebuilt = peer.inverse_transform(signatures).T + data.X.mean().to_numpy()
    return separation_errors(signatures.T, peer.mixing_, rebuilt, data)


def mofa_errors(data):
    amounts, signatures, _, _ = mofa(data.X, 8)
    return separation_errors(
        signatures, amounts, amounts @ signatures + data.X.mean().to_numpy(), data
    )


def comparison(what, ours, peers, targets):
    ours, peers = (
        np.mean(ours, axis=0),
        {name: np.mean(found, axis=0) for name, found in peers.items()},
    )
    for k, (error, target) in enumerate(zip(ERRORS, targets, strict=True)):
        detail = ", ".join(
            f"{name} {found[k]:.3g}" for name, found in {"ours": ours, **peers}.items()
        )
        ratio = min(found[k] for found in peers.values()) / ours[k]
        yield Row(f"{what}: times lower {error}", ratio, f">= {target}", detail)


def real_cohorts():
    for name, block in [
        ("colon_alon", "expression"),
        ("liver_tumour_normal", "expression"),
        ("endometrium_cptac", "protein"),
    ]:
        X = most_variable(name, block)
        fits = [EnsembleICA(random_state=seed).fit(X) for seed in SEEDS[:4]]
        count = fits[0].n_components_
        ours = agreement([fit.components_ for fit in fits])
        theirs = agreement(
            [
                FastICA(count, random_state=seed).fit_transform(centred(X).T).T
                for seed in SEEDS[:4]
            ]
        )
        detail = f"ours {ours:.3f}, FastICA {theirs:.3f}; {count} components"
        yield Row(
            f"Agreement across seeds, {name}: lead over FastICA",
            ours - theirs,
            ">= 0",
            detail,
        )


def quality():
    cohorts = [make_independent_signatures(random_state=seed) for seed in SEEDS]
    fits, errors = zip(*map(own_errors, cohorts), strict=True)
    peers = {
        "FastICA": [peer_errors(FastICA(8, random_state=0), data) for data in cohorts],
        "Picard": [peer_errors(Picard(8, random_state=0), data) for data in cohorts],
    }
    yield from comparison("Small design, 20 seeds", errors, peers, (8, 2.5, 5))
    yield Row(
        "Fits with the right number of components",
        np.mean([fit.n_components_ == 8 for fit in fits]),
        ">= 0.95",
    )
    yield Row(
        "Coverage of 95% intervals on the amounts",
        np.mean(list(map(amount_coverage, fits, cohorts))),
        ">= 0.92",
    )
    yield Row(
        "Iterations in which the bound fell",
        sum((np.diff(fit.lower_bounds_) < 0).sum() for fit in fits),
        "<= 0",
    )
    noise = [
        make_independent_signatures(n_components=0, random_state=seed).X
        for seed in SEEDS
    ]
    yield Row(
        "Components found in 20 cohorts of noise",
        sum(EnsembleICA().fit(X).n_components_ for X in noise),
        "<= 0",
    )

    cohorts = [
        make_independent_signatures(correlation=0.6, random_state=seed)
        for seed in SEEDS
    ]
    errors = [own_errors(data)[1] for data in cohorts]
    yield from comparison(
        "Correlated amounts",
        errors,
        {"mofapy2": list(map(mofa_errors, cohorts))},
        (2, 2, 2),
    )
    yield from real_cohorts()

    yield Row(
        "SAM: largest difference from samr",
        samr_error(Path(os.environ["SKLEARN_OMICS_REFERENCE"])),
        "<= 1e-8",
    )
    for name, test, column in [
        ("Cyber-T", cyber_t_test, "p_adjusted"),
        ("SAM", sam_test, "q_value"),
    ]:
        rate = false_discovery_rate(test, column, 100, range(1000, 1200))
        yield Row(f"{name}: false discovery rate at 5%, 200 cohorts", rate, "<= 0.05")
