import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis

from sklearn_omics import (
    EnsembleICA,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
)
from sklearn_omics._core.predictions import predict_survival
from sklearn_omics.classification import BlockRidgeClassifier
from sklearn_omics.datasets import make_amplicons, make_multiomics
from sklearn_omics.feature_selection import SelectFeatures, cox_score
from sklearn_omics.interpret import risk_report, signature_table
from sklearn_omics.preprocessing import (
    CohortAligner,
    FoldChangeDiscretizer,
    SignatureScorer,
    WithCovariates,
    adapt_to_cohort,
)
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, Pelora

COX = CoxRegression(1.0)
LINEAR = {
    "ridge": [BlockRidgeCox()],
    "clinical": [WithCovariates("drop"), COX],
    "mfa": [MultipleFactorAnalysis(3), COX],
    "sparse": [SparseFactorModel(design="clin"), COX],
    "ica": [WithCovariates(EnsembleICA(random_state=0)), COX],
    "shaving": [WithCovariates(WaveletGSVDShaving(2)), COX],
    "pelora": [
        WithCovariates(WaveletGSVDShaving(output="features")),
        Pelora(3, clinical="clin", horizon=500),
        COX,
    ],
    "signature": [SignatureScorer({"a": {"gene1": 2, "gene2": -1}}, block="expr"), COX],
    "passed": [
        WithCovariates(MultipleFactorAnalysis(2), passthrough="clin:stage"),
        COX,
    ],
    "selector": [SelectFeatures(cox_score, k=5, block=["expr", "cna"]), COX],
    "pca": [
        WithCovariates(make_pipeline(StandardScaler(), PCA(3, whiten=True))),
        CoxPHSurvivalAnalysis(),
    ],
    "columns": [
        make_column_transformer(
            (MultipleFactorAnalysis(2), slice(0, 100)),
            (OneHotEncoder(drop="first"), ["clin:stage"]),
            remainder="passthrough",
            sparse_threshold=0,
        ),
        FeatureUnion(
            [("all", SimpleImputer()), ("pca", PCA(1))], transformer_weights={"pca": 3}
        ),
        COX,
    ],
    "coxnet": [
        WithCovariates(FactorAnalysis(3)),
        RobustScaler(),
        CoxnetSurvivalAnalysis(alphas=[0.01], fit_baseline_model=True),
    ],
}


@pytest.fixture(scope="module")
def data():
    return make_multiomics(
        150, n_features={"expr": 60, "cna": 40}, clinical=True, random_state=0
    )


def other_platform(X):
    measured = X.columns[:100]
    return X.assign(**(3 * X[measured] + 8)).iloc[:, ::-1]


def written(table):
    return pd.read_csv(io.StringIO(table.to_csv()), index_col="term")


def published_risk(table, X):
    terms = [
        X[row.feature] if pd.isna(row.level) else X[row.feature] == row.level
        for row in table.itertuples()
    ]
    weighted = np.array(terms, dtype=float).T @ table["weight"].to_numpy()
    return weighted + table["intercept"].iloc[0]


@pytest.mark.parametrize("name", LINEAR)
def test_the_table_reproduces_risks_and_survival(data, name):
    model = make_pipeline(CohortAligner(), *LINEAR[name]).fit(
        data.X[:100], data.y[:100]
    )
    elsewhere = other_platform(data.X[100:])
    for own, X in (
        (model, data.X[100:]),
        (adapt_to_cohort(model, elsewhere), elsewhere),
    ):
        table = signature_table(own, times=300)
        risk = published_risk(written(table), X)
        assert table.attrs["intercept"] == table["intercept"].iloc[0]
        baseline = written(table)["baseline_survival_300"].iloc[0]
        assert table.attrs["baseline_survival"][300] == pytest.approx(baseline)
        assert_allclose(risk, own.predict(X), rtol=0, atol=1e-10)
        assert_allclose(
            baseline ** np.exp(risk),
            predict_survival(own, X, 300)[:, 0],
        )


def test_strata_get_a_baseline_each(data):
    X = data.X.iloc[:, -4:]
    model = CoxRegression(strata="clin:stage").fit(X, data.y)
    table = signature_table(model, times=300)
    assert_allclose(published_risk(table, X), model.predict(X))
    assert sorted(table.attrs["baseline_survival"]) == [("I",), ("II",), ("III",)]
    baselines = [
        table[f"baseline_survival_300[{stage}]"].iloc[0] for stage in X.iloc[:, -1]
    ]
    survival = baselines ** np.exp(model.predict(X))
    assert_allclose(survival, predict_survival(model, X, 300)[:, 0])


def test_by_default_the_written_baseline_has_every_step(data):
    model = CoxRegression().fit(data.X.iloc[:, :2], data.y)
    baseline = written(signature_table(model)).filter(like="baseline").iloc[0]
    times = baseline.index.str.removeprefix("baseline_survival_").astype(float)
    event, time = (data.y[name] for name in data.y.dtype.names)
    assert_allclose(times, np.unique(time[event]))
    average = data.X.iloc[:, :2].mean().to_frame().T
    assert_allclose(baseline, predict_survival(model, average, times)[0])


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "steps",
    [
        [
            WithCovariates(MultipleFactorAnalysis(3)),
            StandardScaler(),
            LogisticRegression(),
        ],
        [BlockRidgeClassifier()],
    ],
    ids=["logistic", "ridge"],
)
def test_the_table_reproduces_a_classifier(data, steps, n_classes):
    labels = pd.qcut(data.risk, n_classes, list("abc")[:n_classes]).astype(str)
    model = make_pipeline(*steps).fit(data.X, labels)
    by_class = written(signature_table(model)).groupby("class")
    assert list(by_class.groups) == (["b"] if n_classes == 2 else ["a", "b", "c"])
    scores = np.column_stack([published_risk(rows, data.X) for _, rows in by_class])
    assert_allclose(scores.squeeze(), model.decision_function(data.X), atol=1e-9)


def test_the_table_reproduces_pelora(data):
    model = Pelora(2, clinical="clin", horizon=500).fit(data.X, data.y)
    risk = published_risk(signature_table(model), data.X)
    assert_allclose(risk, model.decision_function(data.X), atol=1e-9)


class ClippedScaler(StandardScaler):
    def transform(self, X, copy=None):
        return super().transform(X).clip(-3, 3)


class RenamedScaler(StandardScaler):
    pass


def test_a_subclass_that_computes_something_else_is_refused(data):
    X = data.X.iloc[:, :5]
    with pytest.raises(ValueError, match=r"No table.*ClippedScaler"):
        signature_table(make_pipeline(ClippedScaler(), COX).fit(X, data.y))
    model = make_pipeline(RenamedScaler(), COX).fit(X, data.y)
    assert_allclose(published_risk(signature_table(model), X), model.predict(X))


def test_a_shifted_patient_is_flagged_after_a_selector_or_else_is_unknown(data):
    X = data.X.iloc[:, :100]
    selector = SelectFeatures(cox_score, k=30, block="expr")
    patients = X[:2].copy()
    patients.iloc[0, :60] += 5
    model = make_pipeline(selector, MultipleFactorAnalysis(2), COX).fit(X, data.y)
    assert risk_report(model, patients, times=300)["unusual"].tolist() == [True, False]
    unchecked = make_pipeline(selector, CoxRegression(1e3)).fit(X, data.y)
    report = risk_report(unchecked, patients[1:], times=300)
    assert report[["distance", "unusual"]].isna().all(axis=None)


@pytest.mark.parametrize(
    "step",
    [
        FoldChangeDiscretizer(block="expr"),
        WithCovariates(WaveletGSVDShaving(positions=make_amplicons(2).positions)),
    ],
)
def test_a_step_that_is_not_linear_is_named(data, step):
    with pytest.raises(ValueError, match=r"(Discretizer|Shaving) is not linear"):
        signature_table(make_pipeline(step, CoxRegression(1.0)).fit(data.X, data.y))


@pytest.mark.filterwarnings("ignore:X has")
@pytest.mark.parametrize("name", ["ridge", "mfa"])
def test_an_adapted_report_is_the_same_alone(data, name):
    model = make_pipeline(CohortAligner(), *LINEAR[name])
    search = GridSearchCV(model, {"cohortaligner__min_coverage": [0.2]}, cv=2).fit(
        data.X[:100], data.y[:100]
    )
    elsewhere = other_platform(data.X[100:]).drop(columns=data.X.columns[:15])
    with pytest.raises(ValueError, match="another scale"):
        risk_report(search, elsewhere, times=300)
    adapted = adapt_to_cohort(search, elsewhere)
    report = risk_report(adapted, elsewhere, times=[300, 600], n_groups=3)
    pd.testing.assert_frame_equal(
        risk_report(adapted, elsewhere.iloc[7], times=[300, 600], n_groups=3),
        report[7:8],
        check_names=False,
    )
    assert (report["coverage_expr"] == 0.75).all()
    assert (report["event_by_600"] > report["event_by_300"]).all()
    assert report["risk"].corr(data.risk) > 0.75


@pytest.mark.filterwarnings("ignore:Covariate 'clin.age' has the value")
def test_groups_are_frozen_and_strange_profiles_flagged(data):
    model = make_pipeline(CohortAligner(), BlockRidgeCox()).fit(data.X, data.y)
    report = risk_report(model, data.X, times=300, n_groups=3)
    assert report["risk_group"].value_counts().between(48, 52).all()
    assert report["unusual"].mean() < 0.03
    strange = data.X[:3].copy()
    strange.iloc[0, :60] += 5
    strange.iloc[1, 100] = 160
    assert risk_report(model, strange, times=300)["unusual"].tolist() == [
        True,
        True,
        False,
    ]


def test_adapting_leaves_declared_covariates_and_drops_scarce_genes(data):
    X = data.X.rename(columns=lambda name: name.replace("clin:", "patient:"))
    model = make_pipeline(CohortAligner(), BlockRidgeCox(covariates="patient")).fit(
        X, data.y
    )
    older = X.assign(**{"patient:age": X["patient:age"] + 20})
    older.iloc[2:, 0] = np.nan
    with pytest.warns(UserWarning, match="'expr:gene0' have too few values"):
        aligned = adapt_to_cohort(model, older)[0].transform(older)
    assert_allclose(aligned["patient:age"], older["patient:age"])
    assert aligned["expr:gene0"].isna().all()


def test_empty_columns_count_as_absent(data):
    model = make_pipeline(CohortAligner(), BlockRidgeCox()).fit(data.X, data.y)
    sparse = data.X.iloc[:, :3].reindex(columns=data.X.columns)
    with pytest.raises(ValueError, match="there, but empty"):
        model.predict(sparse)
    with pytest.warns(UserWarning, match="unit of training"):
        assert risk_report(model, sparse[:1], times=1e-3)["unusual"].all()


def test_a_long_written_table_has_the_whole_baseline(monkeypatch):
    monkeypatch.setattr("sklearn_omics.interpret._signature._MAX_BASELINE_CELLS", 100)
    cohort = make_multiomics(30, n_features={"expr": 50, "cna": 20}, random_state=0)
    X = cohort.X.assign(site=["a", "b"] * 15)
    model = CoxRegression(50, strata="site").fit(X, cohort.y)
    table = written(signature_table(model))
    baseline = table.filter(like="baseline").drop_duplicates()
    baseline = baseline.pivot(index="baseline_stratum", columns="baseline_time")
    event, time = (cohort.y[name] for name in cohort.y.dtype.names)
    times = np.unique(time[event])
    assert_allclose(baseline["baseline_survival"].columns, times)
    risk = X[table.index] @ table["weight"] + table["intercept"].iloc[0]
    survival = baseline.loc[X["site"]] ** np.exp(risk.to_numpy())[:, None]
    assert_allclose(survival, predict_survival(model, X, times))


def test_a_written_report_has_its_cutoffs(data):
    X = data.X.iloc[:, :3]
    model = CoxRegression().fit(X, data.y)
    report = risk_report(model, X, times=365, n_groups=4)
    report = pd.read_csv(io.StringIO(report.to_csv()))
    cutoffs = report[["cutoff_1", "cutoff_2", "cutoff_3"]].iloc[0]
    assert_allclose(cutoffs, np.percentile(model.predict(X), [25, 50, 75]))


def test_the_table_looks_through_a_scaler_by_the_largest_value(data):
    X = data.X.iloc[:, :3]
    model = make_pipeline(MaxAbsScaler(), CoxRegression()).fit(X, data.y)
    table = signature_table(model, times=365)
    assert_allclose(X @ table["weight"] + table["intercept"].iloc[0], model.predict(X))
