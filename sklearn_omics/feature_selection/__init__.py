"""Selectors and score functions that accept missing values."""

from sklearn_omics.feature_selection._cis import SelectCisCorrelated
from sklearn_omics.feature_selection._cyber_t import cyber_t_score, cyber_t_test
from sklearn_omics.feature_selection._sam import sam_score, sam_test
from sklearn_omics.feature_selection._scores import cox_score, variance_score
from sklearn_omics.feature_selection._select import SelectFeatures

__all__ = [
    "SelectCisCorrelated",
    "SelectFeatures",
    "cox_score",
    "cyber_t_score",
    "cyber_t_test",
    "sam_score",
    "sam_test",
    "variance_score",
]
