"""No decomposition at its default settings ends a cross-validation."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline

from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
    join_blocks,
)
from sklearn_omics.datasets import make_multiomics
from sklearn_omics.preprocessing import CohortAligner

each_decomposition = pytest.mark.parametrize(
    "estimator",
    [
        MultipleFactorAnalysis(),
        MCASupplementary(),
        EnsembleICA(random_state=0),
        SparseFactorModel(random_state=0),
        WaveletGSVDShaving(),
    ],
    ids=lambda estimator: type(estimator).__name__,
)


def check_folds(estimator, X, folds):
    if isinstance(estimator, MCASupplementary):
        X = np.sign(((X - X.median()) / (X.std() + 1e-9)).round())
    for train, test in folds:
        model = make_pipeline(CohortAligner(), clone(estimator)).fit(X.iloc[train])
        assert np.isfinite(np.asarray(model.transform(X.iloc[test]))).all()


@each_decomposition
@pytest.mark.parametrize("block", ["constant", "empty"])
@pytest.mark.filterwarnings("ignore:Block 'mut' is constant", "error:These categories")
def test_twenty_patients_with_a_block_that_only_one_has(estimator, block):
    X = make_multiomics(20, n_features={"expr": 60}, random_state=0).X
    mutations = pd.DataFrame(
        0.0 if block == "constant" else np.nan, X.index, ["a", "b"]
    )
    mutations.iloc[0] = [1, 0]
    X = X.join(mutations.add_prefix("mut:"))
    check_folds(estimator, X, list(LeaveOneOut().split(X))[:3])


@pytest.mark.parametrize("kind", [MultipleFactorAnalysis, WaveletGSVDShaving])
def test_a_constant_block_is_named_and_changes_nothing(kind, study):
    X = study.X.assign(**{"mut:TP53": 0.0, "mut:KRAS": np.nan})
    with pytest.warns(UserWarning, match="Block 'mut' is constant or empty"):
        model = kind(2).fit(X)
    new = X.assign(**{"mut:TP53": 1.0})
    np.testing.assert_allclose(model.transform(new), kind(2).fit_transform(study.X))
    assert not model.loadings_.filter(like="mut:", axis=0).any(axis=None)


@each_decomposition
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_real_cohort_with_absent_blocks(estimator, cohort):
    data = cohort("adrenal_tcga")
    blocks = ("expression", "copy_number", "protein", "mirna", "mutations")
    X = join_blocks({name: data[name].iloc[:, :60] for name in blocks}, how="outer")
    check_folds(estimator, X, list(KFold(5).split(X))[:1])
