"""Size limits are met before any copy, and a table is converted once."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_omics import EnsembleICA, MultipleFactorAnalysis
from sklearn_omics._core import table
from sklearn_omics.classification import BlockRidgeClassifier
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.feature_selection import SelectFeatures, variance_score
from sklearn_omics.metrics import survival_calibration
from sklearn_omics.model_selection import (
    compare_models,
    component_stability,
    cross_val_risk,
    leave_one_out_clustering,
    permutation_test_components,
    permutation_test_risk,
)
from sklearn_omics.preprocessing import CohortAligner, WithCovariates
from sklearn_omics.survival import BlockRidgeCox, CoxRegression

CLASSES = np.arange(60) % 2
EVALUATIONS = {
    "risk": lambda model, X, y: cross_val_risk(model, X, y, cv=LeaveOneOut()),
    "comparison": lambda model, X, y: compare_models({"a": model}, X, y, cv=2),
    "permutations": lambda model, X, y: permutation_test_risk(
        model, X, y, cv=30, n_permutations=2
    ),
    "calibration": lambda model, X, y: survival_calibration(
        model, X, y, time=300, cv=3
    ),
}
OF_COMPONENTS = {
    "stability": lambda model, X, y: component_stability(model, X),
    "clustering": lambda model, X, y: leave_one_out_clustering(
        X, CLASSES, transformer=model
    ),
    "separation": lambda model, X, y: permutation_test_components(model, X, CLASSES),
}


@pytest.fixture(scope="module")
def data():
    return make_multiomics(
        60, n_features={"expr": 8, "cna": 8}, clinical=True, random_state=0
    )


def peak_of_refusal(work):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"(ICA|Ridge.*) takes up to"):
            work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", EVALUATIONS | OF_COMPONENTS)
def test_an_evaluation_refuses_for_a_later_step_before_any_copy(name, data):
    huge = np.broadcast_to(np.int8(0), (60, 5 * 10**7))
    step = WithCovariates(EnsembleICA(), covariates=[0])
    model = make_pipeline(CohortAligner(), step, CoxRegression())
    evaluate = (EVALUATIONS | OF_COMPONENTS)[name]
    assert peak_of_refusal(lambda: evaluate(model, huge, np.array(data.y))) < 10**6


@pytest.mark.parametrize("ridge", [BlockRidgeCox, BlockRidgeClassifier])
def test_block_ridge_refuses_too_many_samples_before_any_copy(ridge, data):
    tall = np.broadcast_to(np.int8(0), (10_200, 2000))
    y = np.tile(np.array(data.y) if ridge is BlockRidgeCox else CLASSES, 170)
    model = make_pipeline(CohortAligner(), ridge(blocks=1))
    assert peak_of_refusal(lambda: model[-1].fit(tall, y)) < tall.size / 4
    assert peak_of_refusal(lambda: cross_val_risk(model, tall, y)) < tall.size / 4


def test_a_selector_may_bring_a_table_under_the_limit(data, monkeypatch):
    monkeypatch.setattr(MultipleFactorAnalysis, "_max_cells", 500)
    steps = [MultipleFactorAnalysis(2, blocks=1), CoxRegression()]
    X = data.X.filter(like="expr").to_numpy().repeat(2, axis=1)
    with pytest.raises(ValueError, match="takes up to"):
        cross_val_risk(make_pipeline(*steps), X, data.y)
    model = make_pipeline(SelectFeatures(variance_score, k=8), *steps)
    assert len(cross_val_risk(model, X, data.y)) == 60


def test_the_aligner_copies_no_file_before_a_later_step_refuses(monkeypatch, tmp_path):
    monkeypatch.setattr(EnsembleICA, "_max_cells", 10**6)
    np.save(tmp_path / "X.npy", np.ones((4000, 1000)))
    values = np.load(tmp_path / "X.npy", mmap_mode="r")
    model = make_pipeline(CohortAligner(), EnsembleICA())
    assert peak_of_refusal(lambda: model.fit(values)) < values.nbytes / 8


@pytest.mark.parametrize("container", [pd.DataFrame, pd.DataFrame.to_numpy])
def test_a_step_that_works_in_place_leaves_the_input_alone(data, container):
    X = container(data.X.iloc[:, :16].copy())
    model = make_pipeline(CohortAligner(), StandardScaler(copy=False))
    model.fit_transform(X)
    model.set_output(transform="pandas").fit_transform(X)
    np.testing.assert_array_equal(X, data.X.iloc[:, :16])


@pytest.mark.parametrize("name", EVALUATIONS)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_evaluation_reads_its_table_once(name, data, monkeypatch):
    widths = []

    def counted(frame, names, read_frame=table.read_frame):
        widths.append(frame.shape[1])
        return read_frame(frame, names)

    monkeypatch.setattr(table, "read_frame", counted)
    factors = WithCovariates(MultipleFactorAnalysis(2))
    model = make_pipeline(CohortAligner(), factors, CoxRegression(1))
    EVALUATIONS[name](model, data.X, data.y)
    assert widths.count(data.X.shape[1]) == 1
