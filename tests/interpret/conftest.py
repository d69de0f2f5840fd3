import pytest

from sklearn_omics import SparseFactorModel


@pytest.fixture(scope="package")
def breast_factors(cohort):
    return SparseFactorModel(max_components=80).fit(cohort("breast_tcga").expression)
