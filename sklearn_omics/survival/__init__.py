"""Survival outcomes and the models that predict them."""

from sklearn_omics.survival._cox._regression import CoxRegression
from sklearn_omics.survival._pelora._estimator import Pelora
from sklearn_omics.survival._target import survival_target

__all__ = ["CoxRegression", "Pelora", "survival_target"]
