"""Scikit-learn estimators for cancer cohorts with matched omics and clinical data."""

from sklearn_omics._core.join import join_blocks
from sklearn_omics.decomposition import MultipleFactorAnalysis, SparseFactorModel

__all__ = ["MultipleFactorAnalysis", "SparseFactorModel", "join_blocks"]
