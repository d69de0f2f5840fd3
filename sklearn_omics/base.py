"""The hooks by which an estimator, ours or your own, says what it is."""

from sklearn_omics._core.hooks import (
    BranchesMixin,
    Components,
    ComponentsMixin,
    CovariatesMixin,
    LinearForm,
    LinearModelMixin,
    LinearTransformerMixin,
    SurvivalMixin,
)
from sklearn_omics._core.saving import restore

__all__ = [
    "BranchesMixin",
    "Components",
    "ComponentsMixin",
    "CovariatesMixin",
    "LinearForm",
    "LinearModelMixin",
    "LinearTransformerMixin",
    "SurvivalMixin",
    "restore",
]
