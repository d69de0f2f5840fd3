"""Displays in scikit-learn's style."""

from sklearn_omics.plotting._blocks import BlockMapDisplay
from sklearn_omics.plotting._decomposition import (
    FactorMapDisplay,
    LoadingsDisplay,
    ScreeDisplay,
    VarianceDisplay,
)
from sklearn_omics.plotting._survival import (
    HazardRatioDisplay,
    KaplanMeierDisplay,
    SurvivalRocDisplay,
)

__all__ = [
    "BlockMapDisplay",
    "FactorMapDisplay",
    "HazardRatioDisplay",
    "KaplanMeierDisplay",
    "LoadingsDisplay",
    "ScreeDisplay",
    "SurvivalRocDisplay",
    "VarianceDisplay",
]
