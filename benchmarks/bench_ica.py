"""Variational ICA, Cyber-T and SAM."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import cache, partial
from itertools import combinations
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from picard import Picard
from sklearn.decomposition import FastICA

from benchmarks.harness import Row, r_seconds, race, seconds, timed
from benchmarks.peers import mofa
from sklearn_omics import EnsembleICA
from sklearn_omics._core.matching import matched_correlations
from sklearn_omics.datasets import load_cohort, make_independent_signatures
from sklearn_omics.feature_selection import cyber_t_test, sam_test
from tests.decomposition.recovery import amount_coverage, separation_errors
from tests.feature_selection.test_differential import (
    false_discovery_rate,
    samr_error,
    two_classes,
)

SEEDS = range(1000, 1020)
ERRORS = ("signature error", "amount error", "denoising error")
STABILITY_COHORTS = {
    "colon_alon": "expression",
    "liver_tumour_normal": "expression",
    "liver_tcga": "expression",
    "breast_miller": "expression",
    "endometrium_cptac": "protein",
}
STARTS = (2, 3, 5, 10, 20)
RUNS = (2, 3, 5, 10, 20, 30)  # the last is that of stabilized-ica's own examples
CONTRASTS = ("logcosh", "cube")  # its default, and the one that converges soonest
SAME_AGREEMENT = 0.005
# It answers one request a line, because its import takes longer than most fits.
STABILIZED = """
import sys, time, numpy
from sica.base import StabilizedICA
StabilizedICA(2, n_runs=2).fit(numpy.random.laplace(size=(10, 100)))
for line in sys.stdin:
    fun, *numbers = line.split()
    count, n_runs, *seeds = map(int, numbers)
    X, fits = numpy.load("X.npy"), []
    start = time.process_time()
    for seed in seeds:
        numpy.random.seed(seed)
        fits.append(StabilizedICA(count, n_runs=n_runs, fun=fun, n_jobs=1).fit(X).S_)
    elapsed = time.process_time() - start
    numpy.save("fits.npy", fits)
    print(elapsed / len(seeds), flush=True)
"""


class Effort(NamedTuple):
    """A number of starts or runs, its mean time, and the agreement between seeds."""

    count: int
    seconds: float
    agreement: float
    contrast: str = ""

    def reaches(self, other):
        """Say whether its seeds agree as well as another's."""
        return self.agreement >= other.agreement - SAME_AGREEMENT


def agreement(signatures):
    return np.mean(
        [matched_correlations(*pair).mean() for pair in combinations(signatures, 2)]
    )


@contextmanager
def stabilized_ica():
    """Start it in the Python that SICA_PYTHON names: it needs scikit-learn 1.3."""
    command = [
        os.environ.get("SICA_PYTHON", sys.executable),
        "-Wignore",
        "-c",
        STABILIZED,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, **pipes) as peer,
    ):

        def effort(X, n_components, contrast, n_runs):
            np.save(Path(folder, "X.npy"), centred(X))
            request = contrast, n_components, n_runs, *SEEDS[:4]
            print(*request, file=peer.stdin, flush=True)
            elapsed = float(peer.stdout.readline())
            fits = np.load(Path(folder, "fits.npy"))
            return Effort(n_runs, elapsed, agreement(fits), contrast)

        yield effort


def most_variable(name, block="expression"):
    X = load_cohort(name)[block].dropna(axis=1)
    X = np.log2(X) if name == "colon_alon" else X
    return X[X.var().nlargest(3000).index]


def own_effort(X, n_init):
    models = [EnsembleICA(n_init=n_init, random_state=seed) for seed in SEEDS[:4]]
    elapsed = timed(lambda: [model.fit(X) for model in models])[1] / len(models)
    return Effort(n_init, elapsed, agreement([model.components_ for model in models]))


def cheapest(efforts, other):
    """Return the first effort that reaches another's agreement, or else the last."""
    for effort in efforts:
        if effort.reaches(other):
            break
    return effort


def stability_races(X, peer):
    """Yield the fewest starts against the peer's quickest setting that agrees as well.

    If none does, its quickest with the usual number of runs stands in. If that number
    agrees better, yield the starts that match it too.
    """
    n_components = EnsembleICA(random_state=0).fit(X).n_components_
    theirs = cache(partial(peer, X, n_components))
    ours = own_effort(X, STARTS[0])
    rivals = [cheapest(map(partial(theirs, fun), RUNS), ours) for fun in CONTRASTS]
    yield ours, min(rivals, key=lambda rival: (not rival.reaches(ours), rival.seconds))
    usual = max(
        (theirs(fun, RUNS[-1]) for fun in CONTRASTS), key=attrgetter("agreement")
    )
    if not ours.reaches(usual):
        yield cheapest(map(partial(own_effort, X), STARTS[1:]), usual), usual


def stability_speed():
    """Race fits that both say how stable each signature is, over four seeds."""
    tables = {"simulated 31 x 2,112": make_independent_signatures(random_state=1000).X}
    for name, block in STABILITY_COHORTS.items():
        tables[name] = most_variable(name, block)
    with stabilized_ica() as peer:
        for name, X in tables.items():
            for ours, theirs in stability_races(X, peer):
                rival = f"stabilized-ica with {theirs.count} runs of {theirs.contrast}"
                row = race(
                    f"ICA with stability, {name}, {ours.count} starts",
                    ours.seconds,
                    {rival: theirs.seconds},
                )
                detail = f"{row.detail}; agreement of seeds {ours.agreement:.3f} "
                yield row._replace(detail=f"{detail}against {theirs.agreement:.3f}")
                if ours.count == STARTS[-1] and not ours.reaches(theirs):
                    what = f"ICA with stability, {name}: agreement of seeds"
                    yield Row(what, ours.agreement, f">= {theirs.agreement:.3f}")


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
    yield from stability_speed()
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
