"""scikit-learn's own checks, over every estimator that takes an ordinary target."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from sklearn_omics import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
)
from sklearn_omics.feature_selection import SelectFeatures, variance_score
from sklearn_omics.preprocessing import (
    CircularBinarySegmentation,
    CohortAligner,
    CopyNumberDiscretizer,
    FoldChangeDiscretizer,
    LogCPM,
    SignatureScorer,
    WaveletDenoiser,
    WithCovariates,
)
from sklearn_omics.survival import Pelora
from tests.contract import run_name_checks

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Variance:
    """A score function without an address in its repr, which names the tests."""

    __call__ = staticmethod(variance_score)

    def __repr__(self):
        return "variance_score"


TRANSFORMERS = [
    MultipleFactorAnalysis(blocks=2),
    SelectFeatures(Variance(), k=2),
    EnsembleICA(1, random_state=0),
    SparseFactorModel(1, random_state=0),
    SignatureScorer(
        {"first": [f"{p}{i}" for p in ("x", "col", "col_") for i in range(3)]},
        min_coverage=0,
    ),
    WithCovariates(covariates=[0]),
    MCASupplementary(1),
    WaveletGSVDShaving(blocks=2),
    WaveletDenoiser(),
    CircularBinarySegmentation(),
    FoldChangeDiscretizer(),
    CopyNumberDiscretizer(),
    Pelora(2),
    LogCPM(),
]


def expected_failures(estimator):
    if isinstance(estimator, MCASupplementary):
        reason = "this check ignores the categorical tag, and passes continuous values"
        return {"check_sample_weight_equivalence_on_dense_data": reason}
    return {}


@parametrize_with_checks(
    [*TRANSFORMERS, CohortAligner()], expected_failed_checks=expected_failures
)
def test_common_checks(estimator, check):
    check(estimator)


# CohortAligner is left out: it exists to accept the columns that these checks reorder.
@pytest.mark.parametrize("estimator", TRANSFORMERS, ids=lambda e: type(e).__name__)
def test_names_and_containers(estimator):
    run_name_checks(estimator)
