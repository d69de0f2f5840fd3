"""A table that passes between our steps unconverted gives what a DataFrame gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from sklearn_omics import MCASupplementary, MultipleFactorAnalysis
from sklearn_omics._core.models import takes_tables
from sklearn_omics.classification import BlockRidgeClassifier
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.feature_selection import SelectFeatures, cox_score
from sklearn_omics.model_selection import cross_val_risk
from sklearn_omics.preprocessing import (
    CohortAligner,
    FoldChangeDiscretizer,
    SignatureScorer,
    WithCovariates,
)
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, Pelora

COX = CoxRegression(1)
STEPS = {
    "main job": [CohortAligner(), WithCovariates(MultipleFactorAnalysis(2)), COX],
    "foreign inside": [WithCovariates(PCA(2)), COX],
    "ridge": [CohortAligner(), BlockRidgeCox(strata="clin:stage")],
    "selector": [SelectFeatures(cox_score, k=3, block="expr"), BlockRidgeCox()],
    "states": [
        FoldChangeDiscretizer(block="expr"),
        FoldChangeDiscretizer(block="cna"),
        WithCovariates(MCASupplementary(2)),
        COX,
    ],
    "signature": [SignatureScorer({"a": ["gene1"]}, block="expr"), COX],
    "pelora": [Pelora(2, clinical="clin", horizon=500)],
    "classes": [CohortAligner(), BlockRidgeClassifier()],
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", STEPS)
def test_held_out_risks_are_the_same_either_way(name):
    data = make_multiomics(
        45, n_features={"expr": 14, "cna": 12}, clinical=True, random_state=0
    )
    X = data.X.assign(**{"clin:site": ["a rare one", None, *["b", "c"] * 21, "b"]})
    y = np.asarray(data.risk) > 0 if name == "classes" else data.y
    model = make_pipeline(*STEPS[name])
    assert takes_tables(model)
    found = cross_val_risk(model, X, y, cv=3)
    with config_context(transform_output="pandas"):
        assert not takes_tables(model)
        assert_allclose(found, cross_val_risk(model, X, y, cv=3), atol=1e-9)
