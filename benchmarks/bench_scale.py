"""Start-up, very wide data, growth with the features, and a second core."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline

from benchmarks.bench_mca import long_genomes
from benchmarks.bench_sweep import ESTIMATORS, inputs, prepared
from benchmarks.harness import Row, duration, peak_bytes, seconds, timed
from sklearn_omics import EnsembleICA, MultipleFactorAnalysis
from sklearn_omics.datasets import (
    load_cohort,
    make_independent_signatures,
    make_multiomics,
)
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import CircularBinarySegmentation
from sklearn_omics.survival import CoxRegression

SETUP = """
import time, numba, pandas, sklearn.decomposition
from sklearn_omics import datasets, interpret, metrics, preprocessing, survival
data = datasets.make_multiomics(random_state=0)
X, y, sets = data.X, data.y, {"a": data.X.columns[:20]}
walks = X.to_numpy().cumsum(axis=1)[:5]
"""
FIRST_CALLS = {
    "CoxRegression": "survival.CoxRegression(1).fit(X, y)",
    "BlockRidgeCox": "survival.BlockRidgeCox().fit(X, y)",
    "Pelora": "survival.Pelora(1, horizon=500).fit(X, y)",
    "segmentation": "preprocessing.CircularBinarySegmentation().fit_transform(walks)",
    "the AUC": "metrics.time_dependent_auc(y, data.risk, 500)",
    "coherence_test": "interpret.coherence_test(sets, X, block='expr')",
    "ranked_enrichment": "interpret.ranked_enrichment(data.loadings, sets)",
}


def in_new_process(setup, statement, **environment):
    clock = "time.process_time()"
    code = f"{setup}\nstart = {clock}\n{statement}\nprint({clock} - start)"
    return float(
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | environment
        )
    )


def start_up():
    setup = "import time, pandas, sklearn.decomposition"
    extra = min(in_new_process(setup, "import sklearn_omics") for _ in range(5))
    yield Row(
        "Import: seconds more than pandas and sklearn.decomposition", extra, "<= 0.15"
    )
    for name, call in FIRST_CALLS.items():
        with tempfile.TemporaryDirectory() as cache:
            first = in_new_process(SETUP, call, NUMBA_CACHE_DIR=cache)
            compiled = {
                path: path.stat().st_mtime_ns for path in Path(cache).rglob("*.nb?")
            }
            second = in_new_process(SETUP, call, NUMBA_CACHE_DIR=cache)
            again = compiled != {
                path: path.stat().st_mtime_ns for path in Path(cache).rglob("*.nb?")
            }
        detail = f"the next process takes {duration(second)}, and compiles "
        detail += "again" if again else "nothing"
        yield Row(f"First call of {name}: seconds", first, "<= 10", detail)


def memory_map():
    rng, shape = np.random.default_rng(1000), (1000, 485_000)
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(Path(folder, "X.npy"), "w+", np.float32, shape)
        for row in X:
            row[:] = rng.random(shape[1], np.float32)
        X = np.load(Path(folder, "X.npy"), mmap_mode="r")
        peak, elapsed = timed(
            lambda: peak_bytes(lambda: MultipleFactorAnalysis(blocks=2).fit(X))
        )
    return Row(
        "MFA of 1,000 x 485,000 float32, memory-mapped: extra MB",
        peak / 1e6,
        "<= 500",
        duration(elapsed),
    )


def growth():
    for name, (estimator, kind, _) in ESTIMATORS.items():
        costs = []
        for n_features in (5000, 50_000):
            X, y = inputs(kind, 80, n_features)

            fresh = prepared(estimator, X)

            def work(X=X, y=y, estimator=fresh):
                model = clone(estimator).fit(X, y)
                return getattr(model, "transform", None) and model.transform(X)

            costs.append([seconds(work, 0.5), peak_bytes(work)])
        ratios = np.divide(*costs[::-1])
        yield Row(
            f"{name}, ten times the features: times the cost",
            ratios.max(),
            "<= 12",
            "time {:.1f}, memory {:.1f}".format(*ratios),
        )


def second_core():
    study = make_multiomics(
        200, n_features={"expr": 5000, "cna": 5000}, random_state=1000
    )
    model = make_pipeline(MultipleFactorAnalysis(), CoxRegression())
    signatures = make_independent_signatures(
        100, n_features=8000, n_components=15, random_state=1000
    ).X
    probes, positions = long_genomes()
    colon = np.log2(load_cohort("colon_alon").expression)
    for name, work in {
        "folds": lambda n: cross_val_risk(
            model, study.X, study.y, cv=LeaveOneOut(), n_jobs=n, verbose=False
        ),
        "restarts, clear signatures": lambda n: EnsembleICA(
            n_init=16, n_jobs=n, random_state=0
        ).fit(signatures),
        "restarts, colon_alon": lambda n: EnsembleICA(
            n_init=16, n_jobs=n, random_state=0
        ).fit(colon),
        "segmentation": lambda n: CircularBinarySegmentation(
            positions, n_jobs=n
        ).fit_transform(probes),
    }.items():
        elapsed = {1: [], 2: []}
        for n_jobs in (2, 1, 2, 1, 2):
            start = time.perf_counter()
            work(n_jobs)
            elapsed[n_jobs].append(time.perf_counter() - start)
        one, two = map(min, elapsed.values())
        yield Row(
            f"Two cores on {name}: speed-up by the clock",
            one / two,
            ">= 1.6",
            f"{duration(one)}, then {duration(two)}",
        )


def speed():
    yield from start_up()
    yield memory_map()
    yield from growth()
    yield from second_core()
