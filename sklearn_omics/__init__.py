"""Scikit-learn estimators for cancer cohorts with matched omics and clinical data."""

# It comes first, because it also serves the modules that the others load.
from sklearn_omics import _format1  # noqa: F401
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

__version__ = "0.2.0"
