"""A table of features meets its outcomes and hues by id, wherever it holds them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from sklearn_omics import MultipleFactorAnalysis, plotting
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.preprocessing import CohortAligner
from sklearn_omics.survival import CoxRegression, survival_target


def class_means(model, X, y):
    hue = pd.Series(y["event"], y.ids)
    display = plotting.FactorMapDisplay.from_estimator
    return display(model, X, hue=hue, class_means=True).class_means


def logrank(model, X, y):
    return plotting.KaplanMeierDisplay.from_estimator(model, X, y).p_value


def area(model, X, y):
    display = plotting.SurvivalRocDisplay.from_estimator
    return display(model, X, y, time=500, n_resamples=0).roc_auc


def coefficients(model, X, y):
    return plotting.HazardRatioDisplay.from_estimator(model, X, y).summary["coef"]


def observed_shares(model, X, y):
    display = plotting.SurvivalCalibrationDisplay.from_estimator(model, X, y, time=500)
    return display.calibration.groups["observed"]


@pytest.fixture(scope="module")
def fitted():
    data = make_multiomics(60, n_features={"expr": 20, "cna": 10}, random_state=0)
    outcomes = pd.DataFrame(np.array(data.y), data.X.index)
    X, y = survival_target(data.X, outcomes, time="time", event="event")
    model = make_pipeline(CohortAligner(), MultipleFactorAnalysis(2), CoxRegression())
    return model.fit(X, y), X, y


@pytest.mark.parametrize(
    "numbers", [class_means, logrank, area, coefficients, observed_shares]
)
def test_shuffled_rows_with_their_ids_in_a_column_change_nothing(fitted, numbers):
    model, X, y = fitted
    shuffled = X.sample(frac=1, random_state=0).reset_index(names="sample")
    expected = numbers(model, X, y)
    for table in (shuffled, pl.DataFrame(shuffled.to_dict("list"))):
        assert_allclose(numbers(model, table, y), expected)
