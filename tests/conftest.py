import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from sklearn_omics.datasets import load_cohort, make_multiomics

# Every decomposition inherits the contract's properties, hence several executors.
settings.register_profile(
    "quick",
    max_examples=20,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.differing_executors, HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference():
    """The folder of real cohorts and of other programs' outputs."""
    if "SKLEARN_OMICS_REFERENCE" not in os.environ:
        pytest.skip("SKLEARN_OMICS_REFERENCE is not set")
    return Path(os.environ["SKLEARN_OMICS_REFERENCE"])


@pytest.fixture(scope="session")
def cohort(reference):
    return cache(load_cohort)


@pytest.fixture
def study():
    return make_multiomics(80, n_features={"expr": 60, "cna": 40}, random_state=0)
