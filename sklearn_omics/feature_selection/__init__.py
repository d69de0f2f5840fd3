"""Selectors and score functions that accept missing values."""

from sklearn_omics.feature_selection._scores import cox_score, variance_score
from sklearn_omics.feature_selection._select import SelectFeatures

__all__ = ["SelectFeatures", "cox_score", "variance_score"]
