"""What a new process loads."""

import subprocess
import sys
from importlib.metadata import version

import sklearn_omics


def test_importing_loads_no_heavy_library():
    code = "import sys, sklearn_omics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "numba", "pooch", "rdata", "sksurv", "tqdm"} & set(loaded)


def test_the_version_is_that_of_the_installed_package():
    assert sklearn_omics.__version__ == version("sklearn-omics")
