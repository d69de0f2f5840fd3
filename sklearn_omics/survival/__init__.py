"""Survival outcomes and the models that predict them."""

from sklearn_omics._core.survival_array import SurvivalArray
from sklearn_omics.survival._block_ridge._estimator import BlockRidgeCox
from sklearn_omics.survival._cox._regression import CoxRegression
from sklearn_omics.survival._meta_analysis import meta_analysis
from sklearn_omics.survival._pelora._estimator import Pelora
from sklearn_omics.survival._target import survival_target

__all__ = [
    "BlockRidgeCox",
    "CoxRegression",
    "Pelora",
    "SurvivalArray",
    "meta_analysis",
    "survival_target",
]
