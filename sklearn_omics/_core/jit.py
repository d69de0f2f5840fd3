"""The decorator of compiled loops, for kernel modules only: numba imports slowly."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def kernel(function: Callable | None = None, **options: Any) -> Any:
    """Compile a loop on its first call, and keep the machine code on disk."""
    if function is None:
        return partial(kernel, **options)
    njit = partial(numba.njit, function, nogil=True, error_model="numpy", **options)
    try:
        return njit(cache=True)
    except RuntimeError:  # neither the package nor the home folder is writable
        return njit()
