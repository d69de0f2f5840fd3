import pandas as pd
import pytest
from sklearn.feature_selection import f_classif
from sklearn.pipeline import make_pipeline

from sklearn_omics import MultipleFactorAnalysis
from sklearn_omics.feature_selection import SelectFeatures
from sklearn_omics.model_selection import component_stability


@pytest.mark.parametrize("resampling", ["subsample", "bootstrap"])
def test_planted_axes_recur_and_noise_does_not(study, resampling):
    table = component_stability(
        MultipleFactorAnalysis(6), study.X, resampling=resampling, fraction=0.5
    )
    assert table["mean_correlation"][:3].min() > 0.85
    assert table["mean_correlation"][3:].max() < 0.7


def test_an_exact_method_does_not_depend_on_the_seed(study):
    fitted = MultipleFactorAnalysis(6).fit(study.X)
    table = component_stability(fitted, study.X, resampling="seed", n_repeats=2)
    assert table["min_correlation"].min() == pytest.approx(1)


def test_an_anova_filter_is_refitted_and_jobs_change_nothing(study):
    selector = SelectFeatures(f_classif, alpha=0.05, block="expr")
    arguments = (
        make_pipeline(selector, MultipleFactorAnalysis(2)),
        study.X,
        study.factors[0] > 0,
    )
    table = component_stability(*arguments, n_repeats=4)
    assert 0.7 < table["mean_correlation"][0] < 1
    pd.testing.assert_frame_equal(
        table, component_stability(*arguments, n_repeats=4, n_jobs=2)
    )
