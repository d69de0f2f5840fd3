import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.compare import compare_survival

from sklearn_omics import MultipleFactorAnalysis, plotting
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.interpret import variance_explained
from sklearn_omics.preprocessing import CohortAligner, WithCovariates
from sklearn_omics.survival import CoxRegression

MARKUP = r"$\bad{$"


def test_names_with_dollars_are_drawn_as_text():
    data = make_multiomics(clinical=True, random_state=0)
    X = data.X.rename(columns=lambda name: name.replace("cna", MARKUP) + MARKUP)
    hue = X.iloc[:, -1].astype(str) + MARKUP
    model = make_pipeline(
        CohortAligner(), WithCovariates(MultipleFactorAnalysis(3)), CoxRegression()
    ).fit(X, data.y)
    for display in (
        plotting.FactorMapDisplay.from_estimator(model, X, hue=hue, partial=True),
        plotting.FactorMapDisplay.from_estimator(model, X, hue=X.iloc[:, -2]),
        plotting.BlockMapDisplay.from_estimator(
            model, X, supplementary={MARKUP * 2: hue}
        ),
        plotting.VarianceDisplay.from_estimator(model, X),
        plotting.ScreeDisplay.from_estimator(model),
        plotting.LoadingsDisplay.from_estimator(model, component="mfa1"),
        plotting.HazardRatioDisplay.from_estimator(model),
        plotting.KaplanMeierDisplay.from_groups(data.y, hue),
        plotting.SurvivalRocDisplay.from_estimator(
            model, X, data.y, time=500, name=MARKUP
        ),
    ):
        display.figure_.canvas.draw()
        assert display.ax_.has_data()


def test_scikit_learn_decompositions_work_and_keep_their_names(study):
    model = make_pipeline(StandardScaler(), PCA(3)).fit(study.X)
    table = variance_explained(model, study.X).set_index(["block", "component"])
    assert_allclose(
        0.6 * table["r2"]["expr"] + 0.4 * table["r2"]["cna"],
        model[-1].explained_variance_ratio_,
    )
    assert_allclose(table["r2"], table["r2_alone"])
    assert (
        plotting.LoadingsDisplay.from_estimator(model)
        .loadings.index.isin(study.X.columns)
        .all()
    )
    with pytest.raises(ValueError, match="no component 7"):
        plotting.FactorMapDisplay.from_estimator(model, study.X, components=(0, 7))
    with pytest.raises(ValueError, match="needs a MultipleFactorAnalysis"):
        plotting.FactorMapDisplay.from_estimator(model, study.X, partial=True)


def test_kaplan_meier_groups_use_training_cutoffs(study):
    X, y = study.risk.to_frame(), study.y
    cox = CoxRegression().fit(X[:50], y[:50])
    display = plotting.KaplanMeierDisplay.from_estimator(cox, X[50:], y[50:])
    high = study.risk[50:] > study.risk[:50].median()
    assert display.at_risk[0].to_dict() == {"low": (~high).sum(), "high": high.sum()}
    assert_allclose(display.p_value, compare_survival(y[50:], high)[1])
