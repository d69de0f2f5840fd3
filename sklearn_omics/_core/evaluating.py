"""Whether a model is being fitted or scored on a fold of one of our evaluations."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_EVALUATING = ContextVar("evaluating", default=False)


@contextmanager
def evaluating() -> Iterator[None]:
    """Mark the work on one fold, whose training rows may happen to lack a batch."""
    token = _EVALUATING.set(True)
    try:
        yield
    finally:
        _EVALUATING.reset(token)


def is_evaluating() -> bool:
    """Say whether the rows at hand are those of a fold."""
    return _EVALUATING.get()
