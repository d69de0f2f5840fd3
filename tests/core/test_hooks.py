"""Models say what they are: a user's own, scikit-learn's and scikit-survival's."""

import pickle
import re
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline, make_union
from sksurv import ensemble, linear_model, meta, metrics, svm

from sklearn_omics import MultipleFactorAnalysis
from sklearn_omics._core.predictions import predict_risk
from sklearn_omics.base import (
    Components,
    ComponentsMixin,
    CovariatesMixin,
    LinearForm,
    LinearModelMixin,
    LinearTransformerMixin,
    SurvivalMixin,
)
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.interpret import describe_components, risk_report, signature_table
from sklearn_omics.metrics import concordance_index, concordance_scorer
from sklearn_omics.preprocessing import CohortAligner, adapt_to_cohort


class BlockMeans(
    ComponentsMixin, LinearTransformerMixin, TransformerMixin, BaseEstimator
):
    """The mean of each omics block, beside the age."""

    def fit(self, X, y=None):
        self.feature_names_in_ = X.columns.to_numpy()
        blocks = pd.get_dummies(X.columns.str.partition(":").get_level_values(0))
        self.weights_ = (blocks / blocks.sum()).set_axis(X.columns)
        return self

    def transform(self, X):
        return X @ self.weights_

    def get_components(self):
        return Components(self.weights_, members=self.weights_.to_numpy() > 0)

    def fold_linear_form(self, form):
        return LinearForm(self.weights_.to_numpy() @ form.weights, form.intercept)


class Exponential(CovariatesMixin, LinearModelMixin, SurvivalMixin, BaseEstimator):
    """Constant hazards, by least squares on the log times."""

    def fit(self, X, y):
        self.feature_names_in_ = X.columns.to_numpy()
        design = np.column_stack([np.ones(len(X)), X])
        solution = np.linalg.lstsq(design, -np.log(y[y.dtype.names[1]]))[0]
        self.intercept_, self.coef_ = solution[0], solution[1:]
        self.risk_quantiles_ = np.percentile(self.predict(X), range(101))
        return self

    def predict(self, X):
        return X.to_numpy() @ self.coef_ + self.intercept_

    def predict_survival_function(self, X, *, times):
        return np.exp(-np.outer(np.exp(self.predict(X)), times))

    def get_covariate_columns(self):
        return np.flatnonzero(self.feature_names_in_ == "age")

    def get_linear_forms(self):
        return [LinearForm(self.coef_, self.intercept_)]


@pytest.fixture(scope="module")
def data():
    cohort = make_multiomics(
        60, n_features={"expr": 14, "cna": 12}, clinical=True, random_state=0
    )
    X = cohort.X.drop(columns="clin:stage").rename(columns={"clin:age": "age"})
    return X, cohort.y, cohort.risk


def test_steps_written_outside_the_package_work_everywhere(data):
    X, y, _ = data
    model = make_pipeline(CohortAligner(), BlockMeans(), Exponential()).fit(X, y)
    older = X.assign(age=X["age"] + 19)
    elsewhere = (3 * older + 8).assign(age=older["age"])
    adapted = adapt_to_cohort(model, elsewhere)
    assert_allclose(adapted.predict(elsewhere), model.predict(older))

    described = describe_components(adapted, elsewhere)
    assert described.index.tolist() == ["age", "cna", "expr"]
    assert described.loc["cna"].astype(str).str.contains("cna:gene").any()

    table = signature_table(adapted, times=300)
    risk = elsewhere[table.index] @ table["weight"] + table["intercept"].iloc[0]
    assert_allclose(risk, model.predict(older))
    survival = np.exp(-300 * np.exp(risk))
    assert_allclose(table["baseline_survival_300"].iloc[0], np.exp(-300), rtol=1e-6)

    report = risk_report(adapted, elsewhere, times=300)
    assert_allclose(report["event_by_300"], 1 - survival)
    groups = risk_report(model, X, times=300)["risk_group"]
    assert groups.value_counts().tolist() == [30, 30]
    assert_allclose(pickle.loads(pickle.dumps(adapted)).predict(elsewhere), risk)


def test_the_manual_adds_a_step_in_thirty_lines():
    page = Path(__file__).parents[2] / "docs" / "guide" / "extending.rst"
    block = re.search(r"code-block:: python\n\n((?:   .*\n|\n)+)", page.read_text())[1]
    assert "Mixin" in block
    assert len(dedent(block).strip().splitlines()) <= 30


class MyRidge(linear_model.IPCRidge):
    pass


def stacking(final, *inner):
    return meta.Stacking(final, [(f"m{i}", model) for i, model in enumerate(inner)])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        svm.NaiveSurvivalSVM(random_state=0),
        svm.FastSurvivalSVM(rank_ratio=0, fit_intercept=True, random_state=0),
        svm.FastSurvivalSVM(random_state=0),
        MyRidge(),
        metrics.as_concordance_index_ipcw_scorer(MyRidge()),
        stacking(MyRidge(), linear_model.CoxPHSurvivalAnalysis()),
        stacking(linear_model.CoxPHSurvivalAnalysis(), MyRidge()),
        stacking(meta.MeanEstimator(), MyRidge(), MyRidge(5)),
        ensemble.GradientBoostingSurvivalAnalysis(loss="ipcwls", n_estimators=3),
        ensemble.ComponentwiseGradientBoostingSurvivalAnalysis(n_estimators=3),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_higher_risk_is_an_earlier_event_for_every_model(data, model):
    _, y, risk = data
    X, y = np.asarray(risk)[:, None], np.array(y)
    best = concordance_index(y, X[:, 0])
    assert best > 0.65
    assert concordance_scorer(model.fit(X, y), X, y) == pytest.approx(best, abs=0.06)


def test_an_average_of_times_and_risks_is_refused(data):
    X, y = np.asarray(data[2])[:, None], np.array(data[1])
    mixed = stacking(meta.MeanEstimator(), MyRidge(), svm.FastSurvivalSVM())
    with pytest.raises(ValueError, match="no direction"):
        predict_risk(mixed.fit(X, y), X)


def test_a_decomposition_is_found_inside_a_column_transformer(data):
    X = data[0]
    inside = make_column_transformer(
        (MultipleFactorAnalysis(2), X.columns[:-1]), remainder="passthrough"
    )
    alone = MultipleFactorAnalysis(2).fit(X.iloc[:, :-1])
    pd.testing.assert_frame_equal(
        describe_components(inside.fit(X), X),
        describe_components(alone, X.iloc[:, :-1]),
    )
    with pytest.raises(ValueError, match="side by side"):
        describe_components(make_union(PCA(1), PCA(2)).fit(X), X)
    with pytest.raises(ValueError, match="Fit it first"):
        describe_components(MultipleFactorAnalysis(2), X)
