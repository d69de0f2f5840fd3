import pytest

from sklearn_omics import SparseFactorModel


@pytest.fixture(scope="package")
def breast_factors(cohort):
    return SparseFactorModel().fit(cohort("breast_tcga").expression)
