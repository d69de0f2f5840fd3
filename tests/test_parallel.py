"""One job, two jobs and a Dask cluster give the same results."""

import numpy as np
import pytest
from distributed import Client
from joblib import parallel_config
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from sklearn_omics import EnsembleICA, MultipleFactorAnalysis
from sklearn_omics.datasets import (
    make_amplicons,
    make_independent_signatures,
    make_multiomics,
)
from sklearn_omics.model_selection import (
    compare_models,
    cross_val_risk,
    permutation_test_risk,
)
from sklearn_omics.preprocessing import CircularBinarySegmentation
from sklearn_omics.survival import BlockRidgeCox, CoxRegression

STUDY = make_multiomics(50, random_state=0)
MODEL = make_pipeline(MultipleFactorAnalysis(2), CoxRegression())
SIGNATURES = make_independent_signatures(
    n_features=500, n_components=3, random_state=0
).X
PROBES = make_amplicons(6, noise=0.1, random_state=0).copy_number.to_numpy()
JOBS = {
    "folds": lambda **jobs: cross_val_risk(MODEL, STUDY.X, STUDY.y, **jobs),
    "permutations": lambda **jobs: (
        permutation_test_risk(
            MODEL, STUDY.X, STUDY.y, cv=2, n_permutations=4, **jobs
        ).permutation_scores
    ),
    "comparison": lambda **jobs: compare_models(
        {"ridge": BlockRidgeCox()}, STUDY.X, STUDY.y, cv=3, **jobs
    )["score"],
    "restarts": lambda **jobs: (
        EnsembleICA(n_init=3, random_state=0, **jobs).fit(SIGNATURES).components_
    ),
    "segments": lambda **jobs: CircularBinarySegmentation(**jobs).fit_transform(PROBES),
}


@pytest.fixture(scope="module")
def cluster():
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        yield client


@pytest.mark.parametrize("job", JOBS)
def test_results_do_not_depend_on_the_workers(job, cluster):
    expected = np.asarray(JOBS[job]())
    assert_allclose(JOBS[job](n_jobs=2), expected, atol=1e-7)
    with parallel_config(backend="dask"):
        assert_allclose(JOBS[job](n_jobs=-1), expected, atol=1e-7)
