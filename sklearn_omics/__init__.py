"""Scikit-learn estimators for cancer cohorts with matched omics and clinical data."""

from sklearn_omics._core.join import join_blocks
from sklearn_omics.decomposition import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
)

__all__ = [
    "EnsembleICA",
    "MCASupplementary",
    "MultipleFactorAnalysis",
    "SparseFactorModel",
    "WaveletGSVDShaving",
    "join_blocks",
]

__version__ = "0.1.0"
