"""Every estimator through every door, on shapes that no default was set on.

A row gives an estimator's worst speed-up over its peer, among `fit`, `transform` and
one row. Its detail has our times, and what other kinds of input cost.
"""

from functools import partial

import numpy as np
import pandas as pd
import prince
from sklearn.base import clone
from sklearn.decomposition import SparsePCA
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sksurv.linear_model import CoxPHSurvivalAnalysis

from benchmarks.bench_mfa import PrinceMFA
from benchmarks.harness import Row, duration, seconds
from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    feature_selection,
    interpret,
    io,
    join_blocks,
    preprocessing,
    survival,
)
from sklearn_omics.datasets import make_sparse_factors
from sklearn_omics.datasets._multiomics import simulate_survival

SHAPES = {"small": (35, 700), "wide": (110, 24_000), "tall": (1500, 160)}
GENES = [f"gene{number}" for number in range(40)]
# Each estimator, the kind of values that it takes, and its peer in Python if it has
# one.
ESTIMATORS = {
    "MultipleFactorAnalysis": (MultipleFactorAnalysis(), "values", PrinceMFA()),
    "MCASupplementary": (MCASupplementary(), "states", prince.MCA(5)),
    "SparseFactorModel": (
        SparseFactorModel(random_state=0),
        "values",
        SparsePCA(6, alpha=2, method="cd", tol=1e-4),
    ),
    "EnsembleICA": (EnsembleICA(random_state=0), "values", None),
    "WaveletGSVDShaving": (WaveletGSVDShaving(denoise=True), "values", None),
    "SelectFeatures": (
        feature_selection.SelectFeatures(feature_selection.cox_score, k=20),
        "values",
        SelectKBest(feature_selection.cox_score, k=20).set_output(transform="pandas"),
    ),
    "SelectCisCorrelated": (feature_selection.SelectCisCorrelated(20), "values", None),
    "CohortAligner": (preprocessing.CohortAligner(), "values", None),
    "WithCovariates": (preprocessing.WithCovariates(covariates=[0, 1]), "values", None),
    "LogCPM": (preprocessing.LogCPM(block="cna"), "counts", None),
    "FoldChangeDiscretizer": (
        preprocessing.FoldChangeDiscretizer(block="cna"),
        "values",
        None,
    ),
    "CopyNumberDiscretizer": (
        preprocessing.CopyNumberDiscretizer(block="cna"),
        "values",
        None,
    ),
    "CircularBinarySegmentation": (
        preprocessing.CircularBinarySegmentation(block="cna"),
        "values",
        None,
    ),
    "WaveletDenoiser": (preprocessing.WaveletDenoiser(block="cna"), "values", None),
    "SignatureScorer": (
        preprocessing.SignatureScorer(
            {"a": GENES + [f"x{i}" for i in range(40)]}, block="expr"
        ),
        "values",
        None,
    ),
    "CoxRegression": (
        survival.CoxRegression(100),
        "values",
        CoxPHSurvivalAnalysis(100),
    ),
    "BlockRidgeCox": (survival.BlockRidgeCox(), "values", None),
    "Pelora": (survival.Pelora(2, horizon="median"), "values", None),
}
ALONG_THE_GENOME = (
    WaveletGSVDShaving,
    preprocessing.CircularBinarySegmentation,
    preprocessing.WaveletDenoiser,
)
quickly = partial(seconds, budget=0.1)


def inputs(kind, n_samples, n_features):
    data = make_sparse_factors(
        n_samples, n_features=n_features, n_factors=6, random_state=2000
    )
    values = data.X.to_numpy()
    values = {
        "values": values,
        "states": np.sign(values.round()),
        "counts": np.exp(5 + values).round(),
    }[kind]
    halves = (
        pd.DataFrame(half, data.X.index, data.X.columns[: n_features // 2])
        for half in np.hsplit(values, 2)
    )
    y = simulate_survival(data.factors[0].to_numpy(), 0.3, np.random.default_rng(2000))
    return join_blocks(dict(zip(("expr", "cna"), halves, strict=True))), y


def prepared(estimator, X):
    """Return a fresh estimator; one that follows the genome gets X's own order."""
    model = clone(estimator)
    if isinstance(model, ALONG_THE_GENOME) and isinstance(X, pd.DataFrame):
        genes = X.filter(like="cna:").columns.str.removeprefix("cna:")
        places = {"chromosome": 1, "position": range(len(genes))}
        model.set_params(positions=pd.DataFrame(places, genes))
    return model


def doors(estimator, X, y):
    model, first = prepared(estimator, X), X[:1]
    times = {"fit": quickly(lambda: model.fit(X, y), warm_up=False)}
    apply = getattr(model, "transform", None) or model.predict
    apply(first)
    return times | {
        "transform": quickly(lambda: apply(X), warm_up=False),
        "one row": quickly(lambda: apply(first)),
    }, model


def with_gaps(X):
    return X.mask(np.random.default_rng(0).random(X.shape) < 0.1)


def in_pipeline(estimator, X):
    """Return the step behind an aligner, and the table with clinical columns."""
    rng = np.random.default_rng(2000)
    stage = rng.choice(["I", "II", "III"], len(X))
    X = X.assign(**{"clin:age": rng.normal(60, 9, len(X)), "clin:stage": stage})
    step = prepared(estimator, X)
    if hasattr(step, "project"):
        step = preprocessing.WithCovariates(step)
    return make_pipeline(preprocessing.CohortAligner(), step), X


def estimator_row(name, shape):
    estimator, kind, peer = ESTIMATORS[name]
    X, y = inputs(kind, *SHAPES[shape])
    # These load the compiled code, of which some serves only tables with gaps.
    few, their_outcomes = inputs(kind, 30, 160)
    doors(survival.CoxRegression(1000), few, their_outcomes)
    doors(estimator, few, their_outcomes)
    if name != "CoxRegression":
        doors(estimator, with_gaps(few), their_outcomes)
    ours, model = doors(estimator, X, y)
    unnamed = clone(estimator).set_params(
        **{key: 2 for key in ["blocks"] if key in estimator.get_params()}
    )
    if "block" in estimator.get_params():
        unnamed.set_params(block=2 if name == "SelectCisCorrelated" else None)
    # A step that works on one block of a table would work on all of an array.
    worked_on = (
        X.filter(like="cna:") if estimator.get_params().get("block") == "cna" else X
    )
    others = {
        "an array": doors(unnamed, worked_on.to_numpy(), y)[0],
        "float32": doors(estimator, X.astype(np.float32), y)[0],
    }
    others["a Pipeline with text columns"] = doors(*in_pipeline(estimator, X), y)[0]
    if name != "CoxRegression":
        others["10% missing"] = doors(estimator, with_gaps(X), y)[0]
    penalties = {
        kind: sum(times.values()) / sum(ours.values()) for kind, times in others.items()
    }

    extra = {}
    if hasattr(model, "project"):
        reordered = X.iloc[:, ::-1].copy()
        extra["project"] = quickly(lambda: model.project(reordered))
    if shape == "small":
        steps = (
            [estimator]
            if not hasattr(model, "transform")
            else [prepared(estimator, X), survival.CoxRegression(1000)]
        )
        search = GridSearchCV(
            make_pipeline(*steps), {}, cv=LeaveOneOut(), error_score="raise"
        )
        extra["a leave-one-out fold"] = quickly(
            lambda: search.fit(X, y), warm_up=False
        ) / len(X)
    detail = ", ".join(
        f"{door} {duration(time)}" for door, time in (ours | extra).items()
    )
    costs = ", ".join(f"{kind} {cost:.1f}" for kind, cost in penalties.items())
    detail += f"; relative cost of {costs}"
    what = "{}, {:,} x {:,}".format(name, *X.shape)
    # scikit-survival's Cox model forms a matrix of features by features.
    if peer is None or (name, shape) == ("CoxRegression", "wide"):
        return Row(
            f"{what}: seconds to fit and apply",
            ours["fit"] + ours["transform"],
            "",
            detail,
        )
    theirs = doors(peer, X, y)[0]
    door = min(ours, key=lambda door: theirs[door] / ours[door])
    label = type(peer).__name__.replace("PrinceMFA", "prince").replace("MCA", "prince")
    return Row(
        f"{what}: speed-up over {label}, at worst ({door})",
        theirs[door] / ours[door],
        ">= 2",
        detail,
    )


def function_rows():
    X, y = inputs("values", *SHAPES["wide"])
    expression, copy_number = (
        X.filter(like=block).rename(columns=lambda name: name.partition(":")[2])
        for block in ("expr:", "cna:")
    )
    genes, rng = expression.columns, np.random.default_rng(2000)
    positions = pd.DataFrame(
        {
            "chromosome": np.arange(len(genes)) % 22,
            "position": np.arange(len(genes)) * 2e4,
        },
        genes,
    )
    sets = {number: rng.choice(genes, 40, replace=False) for number in range(500)}
    mfa = MultipleFactorAnalysis(10).fit(X)
    model, classes = make_pipeline(mfa, survival.CoxRegression()).fit(X, y), y["event"]
    clinical = pd.DataFrame(y, X.index)
    calls = {
        "join_blocks": lambda: join_blocks({"expr": expression, "cna": copy_number}),
        "survival_target": lambda: survival.survival_target(
            X, clinical, time="time", event="event"
        ),
        "aggregate_features": lambda: io.aggregate_features(
            expression, pd.Series(genes.str[:-1], genes)
        ),
        "cyber_t_test": lambda: feature_selection.cyber_t_test(X, classes),
        "sam_test": lambda: feature_selection.sam_test(X, classes),
        "variance_explained": lambda: interpret.variance_explained(mfa, X),
        "over_representation": lambda: interpret.over_representation(mfa, sets),
        "ranked_enrichment": lambda: interpret.ranked_enrichment(mfa, sets),
        "project_gene_sets": lambda: mfa.project_gene_sets(X, sets),
        "local_enrichment": lambda: interpret.local_enrichment(mfa, positions),
        "copy_number_scan": lambda: interpret.copy_number_scan(
            mfa, copy_number, positions, X=X
        ),
        "coherence_test": lambda: interpret.coherence_test(mfa, expression),
        "phenotype_association": lambda: interpret.phenotype_association(
            mfa, clinical, X=X
        ),
        "describe_components": lambda: interpret.describe_components(
            mfa, X, gene_sets=sets, positions=positions
        ),
        "risk_report": lambda: interpret.risk_report(model, X[:1], times=365),
        "signature_table": lambda: interpret.signature_table(model),
    }
    for name, call in calls.items():
        yield Row("{}, {:,} x {:,}: seconds".format(name, *X.shape), quickly(call))


def speed():
    for name in ESTIMATORS:
        for shape in SHAPES:
            yield estimator_row(name, shape)
    yield from function_rows()
