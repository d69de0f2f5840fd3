"""Survival outcomes and the models that predict them."""

from sklearn_omics.survival._cox._regression import CoxRegression
from sklearn_omics.survival._target import survival_target

__all__ = ["CoxRegression", "survival_target"]
