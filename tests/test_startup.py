"""What a new process loads."""

import subprocess
import sys


def test_importing_loads_no_heavy_library():
    code = "import sys, sklearn_omics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "numba", "pooch", "rdata", "sksurv", "tqdm"} & set(loaded)
