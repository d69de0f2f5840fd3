"""Splitters and evaluations that refit every step in every fold."""

from sklearn_omics._core.folds import EventStratifiedKFold
from sklearn_omics.model_selection._clustering import leave_one_out_clustering
from sklearn_omics.model_selection._compare import compare_models
from sklearn_omics.model_selection._permutation import (
    PermutationTest,
    permutation_test_risk,
)
from sklearn_omics.model_selection._risk import cross_val_risk
from sklearn_omics.model_selection._separation import permutation_test_components
from sklearn_omics.model_selection._split import LeavePairOut
from sklearn_omics.model_selection._stability import component_stability
from sklearn_omics.model_selection._validate import validate_models

__all__ = [
    "EventStratifiedKFold",
    "LeavePairOut",
    "PermutationTest",
    "compare_models",
    "component_stability",
    "cross_val_risk",
    "leave_one_out_clustering",
    "permutation_test_components",
    "permutation_test_risk",
    "validate_models",
]
