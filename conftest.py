"""Settings shared by the tests and the docstring examples."""

import gc
import os
import sys

import pytest

# Before NumPy loads: each of xdist's workers has a core, so its BLAS gets one thread.
for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
os.environ["MPLBACKEND"] = "Agg"


def pytest_collection_finish():
    """Keep the garbage collector from going through every module again and again."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
