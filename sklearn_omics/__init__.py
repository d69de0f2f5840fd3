"""Scikit-learn estimators for cancer cohorts with matched omics and clinical data."""

from sklearn_omics._core.join import join_blocks
from sklearn_omics.decomposition import (
    EnsembleICA,
    MultipleFactorAnalysis,
    SparseFactorModel,
)

__all__ = ["EnsembleICA", "MultipleFactorAnalysis", "SparseFactorModel", "join_blocks"]
