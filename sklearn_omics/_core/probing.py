"""Passing made-up patients through a model, to see what it computes."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_PROBING = ContextVar("probing", default=False)


@contextmanager
def probing() -> Iterator[None]:
    """Suspend the checks of scale and units, which made-up values would not pass."""
    token = _PROBING.set(True)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        _PROBING.reset(token)


def is_probing() -> bool:
    """Say whether the rows being read are made up."""
    return _PROBING.get()
