"""Shuffling one labelled input, or moving its ids into a column, changes no result.

A call may instead be refused, with a message about the samples' ids.
"""

import importlib
import inspect
import pkgutil
import zlib
from functools import cache
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut

import sklearn_omics
from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    interpret,
    join_blocks,
    metrics,
    plotting,
)
from sklearn_omics import feature_selection as selection
from sklearn_omics import model_selection as evaluation
from sklearn_omics.classification import BlockRidgeClassifier
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.preprocessing import WithCovariates
from sklearn_omics.survival import (
    BlockRidgeCox,
    CoxRegression,
    Pelora,
    meta_analysis,
    survival_target,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N = 24
IDS = {"text": [f"P{row:02d}" for row in range(N)], "integers": list(range(1, N + 1))}
OUTCOME = {"time": "days", "event": "dead"}
SEEDED = {"random_state": 0}


@cache
def study(ids):
    """Return the inputs that have a row a sample, and models fitted on them."""
    data = make_multiomics(N, n_features={"expr": 24, "cna": 24}, random_state=0)
    index = pd.Index(IDS[ids], name="patient")
    rng = np.random.default_rng(0)
    X = data.X.set_axis(index)
    clinical = pd.DataFrame({"days": data.y["time"], "dead": data.y["event"]}, index)
    risk = data.risk.set_axis(index)
    copy_number = X.filter(like="cna:").rename(columns=lambda name: name[4:])
    inputs = {
        "X": X,
        "few": X.iloc[:, :2],
        "states": np.sign(X.round()),
        "copy_number": copy_number,
        "clinical": clinical,
        "y": survival_target(X, clinical, **OUTCOME)[1],
        "risk": risk,
        "chance": 1 / (1 + np.exp(risk)),
        "label": (risk > risk.median()).map({True: "high", False: "low"}),
        "site": pd.Series(rng.permutation(np.arange(N) % 2), index).map(
            "site {}".format
        ),
        "pair": pd.Series(rng.permutation(np.arange(N) // 2), index).map("{}th".format),
        "weight": pd.Series(rng.uniform(1, 3, N), index),
        "scores": data.factors.set_axis(index),
    }
    fitted = SimpleNamespace(
        cox=CoxRegression().fit(inputs["few"], inputs["y"]),
        ridge=BlockRidgeCox().fit(inputs["few"], inputs["y"]),
        classifier=BlockRidgeClassifier().fit(X, inputs["label"]),
        pelora=Pelora(1).fit(X, inputs["label"]),
        mfa=MultipleFactorAnalysis(2).fit(X),
        mca=MCASupplementary(2).fit(inputs["states"]),
        ica=EnsembleICA(2, **SEEDED).fit(X),
        sparse=SparseFactorModel(2, **SEEDED).fit(X),
        shaving=WaveletGSVDShaving(denoise=False).fit(X),
        positions=pd.DataFrame(
            {"chromosome": 1, "position": 1e6 * np.arange(24)}, copy_number.columns
        ),
        sets={"first": list(copy_number.columns[:10])},
        time=clinical["days"].median(),
    )
    return inputs, fitted


# After the fitted models, each function's parameters name the inputs that it takes.
# The order of an input whose name ends in "_" seeds folds or resamples, so it stays.
CALLS = {
    "join_blocks": lambda m, few, copy_number: join_blocks(
        {"a": few, "b": copy_number}
    ),
    "survival_target": lambda m, X, clinical: pd.DataFrame(
        (y := survival_target(X, clinical, **OUTCOME)[1]), y.ids
    ),
    "meta_analysis": lambda m, X, y: meta_analysis({"a": (X, y)}),
    "CoxRegression.fit": lambda m, few, y: CoxRegression().fit(few, y).coef_,
    "CoxRegression.score": lambda m, few, y, weight: m.cox.score(few, y, weight),
    "CoxRegression.summary": lambda m, few, y: m.cox.summary(few, y),
    "CoxRegression.global_tests": lambda m, few, y: m.cox.global_tests(few, y),
    "CoxRegression.check_proportional_hazards": lambda m, few, y: (
        m.cox.check_proportional_hazards(few, y)
    ),
    "BlockRidgeCox.fit": lambda m, few, y: BlockRidgeCox().fit(few, y).coef_,
    "BlockRidgeCox.score": lambda m, few, y, weight: m.ridge.score(few, y, weight),
    "BlockRidgeCox.summary": lambda m, few, y: m.ridge.summary(few, y),
    "BlockRidgeClassifier.fit": lambda m, few, label: (
        BlockRidgeClassifier().fit(few, label).coef_
    ),
    "BlockRidgeClassifier.score": lambda m, X, site, weight: m.classifier.score(
        X, site.replace({"site 0": "low", "site 1": "high"}), weight
    ),
    "Pelora.fit": lambda m, X, label: Pelora(1).fit(X, label).coef_,
    "Pelora.score": lambda m, X, site, weight: m.pelora.score(
        X, site.replace({"site 0": "low", "site 1": "high"}), weight
    ),
    "MultipleFactorAnalysis.fit": lambda m, X, weight: (
        clone(m.mfa).fit(X, sample_weight=weight).components_
    ),
    "MultipleFactorAnalysis.tables": lambda m, X, site, weight: (
        m.mfa.tables(
            X, supplementary={"s": site}, sample_weight=weight
        ).category_coordinates
    ),
    "MultipleFactorAnalysis.project_gene_sets": lambda m, X, weight: (
        m.mfa.project_gene_sets(X, m.sets, sample_weight=weight, n_random=20, **SEEDED)
    ),
    "MCASupplementary.fit": lambda m, states, weight: (
        clone(m.mca).fit(states, sample_weight=weight).components_
    ),
    "MCASupplementary.tables": lambda m, states, site, weight: (
        m.mca.tables(
            states, supplementary=site, sample_weight=weight
        ).supplementary_coordinates
    ),
    "SelectFeatures.fit": lambda m, X, y: (
        selection.SelectFeatures(selection.cox_score, k=3).fit(X, y).get_support()
    ),
    "cox_score": lambda m, X, y: selection.cox_score(X, y),
    "cyber_t_score": lambda m, X, label: selection.cyber_t_score(X, label),
    "cyber_t_test": lambda m, X_, label: selection.cyber_t_test(X_, label, **SEEDED),
    "sam_score": lambda m, X_, label: selection.sam_score(X_, label),
    "sam_test": lambda m, X_, label: selection.sam_test(
        X_, label, n_permutations=20, **SEEDED
    ),
    "copy_number_scan": lambda m, scores_, copy_number: interpret.copy_number_scan(
        scores_, copy_number, m.positions
    ),
    "describe_components": lambda m, X_, site: interpret.describe_components(
        m.mfa, X_, phenotypes=site
    ),
    "phenotype_association": lambda m, scores_, clinical, pair: (
        interpret.phenotype_association(scores_, clinical, groups=pair, **SEEDED)
    ),
    "concordance_index": lambda m, y, risk, site: metrics.concordance_index(
        y, risk, strata=site
    ),
    "concordance_index of classes": lambda m, site, risk: metrics.concordance_index(
        site, risk
    ),
    "uno_concordance_index": lambda m, y, risk, site: metrics.uno_concordance_index(
        y, risk, strata=site
    ),
    "time_dependent_auc": lambda m, clinical, risk, site: metrics.time_dependent_auc(
        clinical, risk, m.time, strata=site
    ),
    "time_dependent_roc_curve": lambda m, y, risk: metrics.time_dependent_roc_curve(
        y, risk, m.time
    ),
    "brier_score": lambda m, y, chance: metrics.brier_score(y, chance, m.time),
    "logrank_test": lambda m, y, site: metrics.logrank_test(y, site),
    "bootstrap_interval": lambda m, y_, risk, pair: metrics.bootstrap_interval(
        metrics.concordance_index, y_, risk, groups=pair, n_resamples=9, **SEEDED
    ),
    "concordance_scorer": lambda m, few, y: metrics.concordance_scorer(m.cox, few, y),
    "make_auc_scorer": lambda m, few, y: metrics.make_auc_scorer(m.time)(m.cox, few, y),
    "survival_calibration": lambda m, few, y, pair: (
        metrics.survival_calibration(m.cox, few, y, time=m.time, groups=pair).summary
    ),
    "EventStratifiedKFold.split": lambda m, few_, label, pair: next(
        evaluation.EventStratifiedKFold(2).split(few_, label, pair)
    )[0],
    "cross_val_risk": lambda m, few_, y, pair, site: evaluation.cross_val_risk(
        m.cox, few_, y, cv=2, groups=pair, strata=site
    ),
    "cross_val_risk of classes": lambda m, few, label: evaluation.cross_val_risk(
        Pelora(1), few, label, cv=LeaveOneOut()
    ),
    "permutation_test_risk": lambda m, few_, y, site: (
        evaluation.permutation_test_risk(
            m.cox, few_, y, cv=2, strata=site, n_permutations=2
        ).permutation_scores
    ),
    "compare_models": lambda m, few_, y, pair: evaluation.compare_models(
        {"cox": clone(m.cox)}, few_, y, cv=2, groups=pair
    ),
    "validate_models": lambda m, few_, y: evaluation.validate_models(
        {"cox": m.cox}, {"a": (few_, y)}, n_resamples=20
    ),
    "component_stability": lambda m, X_, pair: evaluation.component_stability(
        m.mfa, X_, groups=pair, n_repeats=2
    ),
    "leave_one_out_clustering": lambda m, X, label: evaluation.leave_one_out_clustering(
        X, label
    ),
    "permutation_test_components": lambda m, X, label: (
        evaluation.permutation_test_components(m.mfa, X, label, n_permutations=2).score
    ),
    "CopyNumberScanDisplay.from_estimator": lambda m, X_, copy_number: (
        plotting.CopyNumberScanDisplay.from_estimator(
            m.sparse, copy_number, m.positions, X=X_
        )
    ),
    "BlockMapDisplay.from_estimator": lambda m, X, site: (
        plotting.BlockMapDisplay.from_estimator(m.mfa, X, supplementary={"s": site})
    ),
    "WithCovariates.fit": lambda m, few, y: (
        WithCovariates(covariates=[0]).fit(few, y).n_features_in_
    ),
    "WithCovariates.fit_transform": lambda m, few, y: WithCovariates(
        covariates=[0]
    ).fit_transform(few, y),
    "DenoisingDisplay.from_estimator": lambda m, X_, site: (
        plotting.DenoisingDisplay.from_estimator(m.ica, X_, hue=site)
    ),
    "FactorAssociationDisplay.from_estimator": lambda m, X_, weight: (
        plotting.FactorAssociationDisplay.from_estimator(m.mfa, weight, X=X_)
    ),
    "FactorHeatmapDisplay.from_estimator": lambda m, X_, site: (
        plotting.FactorHeatmapDisplay.from_estimator(m.sparse, X_, hue=site)
    ),
    "FactorMapDisplay.from_estimator": lambda m, X_, site: (
        plotting.FactorMapDisplay.from_estimator(m.mfa, X_, hue=site)
    ),
    "HintonDisplay.from_estimator": lambda m, X_, site: (
        plotting.HintonDisplay.from_estimator(m.ica, X_, hue=site)
    ),
    "RetainedHeatmapDisplay.from_estimator": lambda m, X_, site: (
        plotting.RetainedHeatmapDisplay.from_estimator(m.shaving, X_, hue=site)
    ),
    "HazardRatioDisplay.from_estimator": lambda m, few, y: (
        plotting.HazardRatioDisplay.from_estimator(m.cox, few, y)
    ),
    "KaplanMeierDisplay.from_estimator": lambda m, few, y: (
        plotting.KaplanMeierDisplay.from_estimator(m.cox, few, y)
    ),
    "KaplanMeierDisplay.from_groups": lambda m, y, site: (
        plotting.KaplanMeierDisplay.from_groups(y, site)
    ),
    "KaplanMeierDisplay.from_predictions": lambda m, y, risk: (
        plotting.KaplanMeierDisplay.from_predictions(y, risk)
    ),
    "SurvivalCalibrationDisplay.from_estimator": lambda m, few, y: (
        plotting.SurvivalCalibrationDisplay.from_estimator(m.cox, few, y, time=m.time)
    ),
    "SurvivalRocDisplay.from_estimator": lambda m, few, y: (
        plotting.SurvivalRocDisplay.from_estimator(m.cox, few, y, time=m.time)
    ),
    "SurvivalRocDisplay.from_predictions": lambda m, y, risk: (
        plotting.SurvivalRocDisplay.from_predictions(y, risk, time=m.time)
    ),
}


def numbers(result):
    """Flatten a result. A Display is what it draws."""
    if isinstance(result, pd.DataFrame | pd.Series):
        return (
            pd.DataFrame(result)
            .sort_index()
            .select_dtypes(["number", bool])
            .to_numpy(float)
        )
    if not hasattr(result, "figure_"):
        return np.asarray(result, dtype=float)
    drawn = []
    for ax in result.figure_.axes:
        drawn += [line.get_xydata() for line in ax.lines]
        drawn += [points.get_offsets() for points in ax.collections]
        drawn += [image.get_array() for image in ax.images]
        drawn += [image.get_array() for image in ax.collections]
    plt.close(result.figure_)
    return np.concatenate([np.ravel(each) for each in drawn if each is not None])


def inputs_of(name):
    return list(inspect.signature(CALLS[name]).parameters)[1:]


def run(name, ids, **replaced):
    inputs, fitted = study(ids)
    given = inputs | replaced
    return numbers(
        CALLS[name](fitted, *(given[key.rstrip("_")] for key in inputs_of(name)))
    )


expected = cache(run)


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("ids", IDS)
def test_no_patient_gets_anothers_data(name, ids):
    rng = np.random.default_rng(zlib.crc32(f"{name} {ids}".encode()))
    for key in [key for key in inputs_of(name) if not key.endswith("_")]:
        original = study(ids)[0][key]
        shuffled = original.take(rng.permutation(N))
        forms = [shuffled]
        if not isinstance(original, np.ndarray):
            forms.append(shuffled.reset_index())
        wanted = expected(name, ids)
        for form in forms:
            try:
                found = run(name, ids, **{key: form})
            except ValueError as error:
                refusal = str(error)
            else:
                assert_allclose(found, wanted, rtol=1e-4, atol=1e-7, err_msg=key)
                continue
            # A table with a column of ids may be refused for that column.
            causes = ("same order", "sample ids", "patient", "two columns", "status")
            assert any(cause in refusal for cause in causes), refusal


def test_every_function_of_two_labelled_inputs_is_tried():
    labelled = {
        *("X", "y", "risk", "prediction", "groups", "strata", "sample_weight", "hue"),
        *("clinical", "phenotypes", "measurements", "copy_number", "supplementary"),
    }
    untried = set()
    for module in pkgutil.iter_modules(sklearn_omics.__path__):
        if module.name.startswith("_"):
            continue
        package = importlib.import_module(f"sklearn_omics.{module.name}")
        for name in package.__all__:
            value = getattr(package, name)
            functions = {name: value} if inspect.isfunction(value) else vars(value)
            for key, function in functions.items():
                function = getattr(function, "__func__", function)
                if key.startswith("_") or not inspect.isfunction(function):
                    continue
                takes = labelled & set(inspect.signature(function).parameters)
                doc = function.__doc__ or ""
                if sum(f"{each} : ignored" not in doc for each in takes) > 1:
                    untried.add(name if key == name else f"{name}.{key}")
    assert not untried - set(CALLS), sorted(untried - set(CALLS))
