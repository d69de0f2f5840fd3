"""Scikit-learn estimators for cancer cohorts with matched omics and clinical data."""

from sklearn_omics._core.join import join_blocks
from sklearn_omics.decomposition import MultipleFactorAnalysis

__all__ = ["MultipleFactorAnalysis", "join_blocks"]
