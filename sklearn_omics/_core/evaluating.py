"""Whether a model is being fitted or scored on a fold of a cross-validation.

A fold can look just like another cohort: its patients may come from centres that
training lacks, and lack a covariate. What is refused in a cohort must pass in a fold.
"""

from __future__ import annotations

import inspect
import sys
import traceback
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


def in_our_fold() -> bool:
    """Say whether the rows at hand are a fold of one of our own evaluations."""
    return _EVALUATING.get()


def is_evaluating() -> bool:
    """Say whether the rows at hand are a fold, of ours or of scikit-learn's.

    scikit-learn tells an estimator nothing, so only the callers show it. Searches fit
    and score their folds in the module of ``cross_validate``, in workers too, but they
    refit and predict outside it.
    """
    if in_our_fold():
        return True
    from sklearn.model_selection import cross_validate

    validation = vars(sys.modules[cross_validate.__module__])
    callers = traceback.walk_stack(inspect.currentframe())
    return any(frame.f_globals is validation for frame, _ in callers)
