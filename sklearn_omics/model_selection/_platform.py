"""Refusing another platform on behalf of a model that has no CohortAligner."""

from __future__ import annotations

from typing import Any

import numpy as np

from sklearn_omics._core.blocks import named_covariates
from sklearn_omics._core.cohort import align_cohort
from sklearn_omics._core.covariates import declared_covariates
from sklearn_omics._core.models import fitted_attribute, training_moments, walk
from sklearn_omics._core.table import as_table
from sklearn_omics.preprocessing import CohortAligner


def check_platform(model: Any, X: Any) -> None:
    """Check the scale of `X` at the first step that knows the scale of training."""
    for visit in walk(model):
        if isinstance(visit.step, CohortAligner):
            return  # It checks for itself, as its parameters say.
        training = training_moments(visit.step)
        if training is None:
            continue
        table = as_table(visit.reaching(X))
        if table.shape[1] != len(training.mean):
            return  # The step itself words this mismatch.
        covariates = declared_covariates(model, table.names)
        names = fitted_attribute(visit.step, "feature_names_in_")
        if names is None or np.array_equal(names, table.names):
            align_cohort(
                table,
                training,
                standardize="training",
                check_scale=True,
                covariates=np.union1d(covariates, named_covariates(table)),
            )
        return
