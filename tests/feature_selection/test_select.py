import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import SelectFdr, SelectKBest, f_classif
from sksurv.datasets import load_whas500

from sklearn_omics.datasets import make_multiomics
from sklearn_omics.feature_selection import SelectFeatures, cox_score, variance_score
from sklearn_omics.survival import CoxRegression


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_score_equals_r(ties, reference):
    path = reference / "reference/survival/coxph_whas500_univariate.tsv"
    expected = pd.read_csv(path, sep="\t").set_index(["ties", "term"]).loc[ties]
    X, y = load_whas500()
    X = X[expected.index].astype(float)
    assert_allclose(cox_score(X, y, ties=ties)[0], expected["score_chi2"], atol=1e-7)
    alone = [CoxRegression(ties=ties).fit(X[[term]], y).summary() for term in X]
    assert_allclose(
        pd.concat(alone)[["coef", "se", "p_value"]], expected.iloc[:, :3], atol=1e-7
    )


def test_cox_score_holds_its_level_with_gaps_and_constants():
    data = make_multiomics(150, random_state=0)
    rng = np.random.default_rng(0)
    X = np.where(rng.random((150, 4000)) < 0.2, np.nan, rng.normal(9, 1, (150, 4000)))
    X[:, 0], X[:, 1] = 0.1, np.nan
    statistic, p_values = cox_score(X, data.y)
    assert_array_equal(statistic[:2], 0)
    assert 0.035 < np.mean(p_values < 0.05) < 0.07


def test_selection_equals_scikit_learn(study):
    X, labels = study.X, study.factors[0] > 0
    best = SelectKBest(cox_score, k=7).fit(X, study.y)
    assert_array_equal(
        SelectFeatures(cox_score, k=7).fit(X, study.y).support_, best.get_support()
    )
    ours = SelectFeatures(f_classif, alpha=0.01, adjust="fdr").fit(X, labels)
    assert_array_equal(
        ours.support_, SelectFdr(alpha=0.01).fit(X, labels).get_support()
    )


def test_it_takes_nan_keeps_names_and_passes_other_blocks():
    data = make_multiomics(missing=0.1, clinical=True, random_state=0)
    for score, y in [
        (cox_score, data.y),
        (f_classif, data.risk > 0),
        (variance_score, None),
    ]:
        kept = SelectFeatures(score, k=5, block="expr").fit_transform(data.X, y)
        assert kept.shape == (100, 5 + 100 + 2)
        pd.testing.assert_frame_equal(kept, data.X[kept.columns])


def test_an_emptied_block_and_misordered_labels_are_refused(study):
    with pytest.raises(ValueError, match="block 'cna'"):
        SelectFeatures(cox_score, alpha=1e-200, block="cna").fit(study.X, study.y)
    with pytest.raises(ValueError, match="same order"):
        SelectFeatures(f_classif).fit(study.X, (study.risk > 0)[::-1])
