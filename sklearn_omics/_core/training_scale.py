"""Finding the steps of a fitted model that know the scale of their training."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from sklearn_omics._core.estimator import OmicsEstimator
from sklearn_omics._core.linalg import Moments
from sklearn_omics._core.models import Visit, walk
from sklearn_omics._core.sklearn_steps import training_moments


def first_with_moments(model: Any) -> Iterator[tuple[Visit, Moments]]:
    """Yield the first step of each branch that keeps its input's means and SDs."""
    found: list[Visit] = []
    for visit in walk(model):
        if isinstance(visit.step, OmicsEstimator):
            moments = vars(visit.step).get("moments_")
        else:
            moments = training_moments(visit.step)
        if moments is not None and not any(map(visit.follows, found)):
            found.append(visit)
            yield visit, moments
