"""Decompositions with ``fit``, ``transform`` and ``project``."""

from sklearn_omics.decomposition._ica._estimator import EnsembleICA
from sklearn_omics.decomposition._mca._estimator import MCASupplementary
from sklearn_omics.decomposition._mca._tables import MCATables
from sklearn_omics.decomposition._mfa._estimator import MultipleFactorAnalysis
from sklearn_omics.decomposition._mfa._tables import MFATables
from sklearn_omics.decomposition._shaving._estimator import WaveletGSVDShaving
from sklearn_omics.decomposition._shaving._gsvd import gsvd
from sklearn_omics.decomposition._sparse._estimator import SparseFactorModel

__all__ = [
    "EnsembleICA",
    "MCASupplementary",
    "MCATables",
    "MFATables",
    "MultipleFactorAnalysis",
    "SparseFactorModel",
    "WaveletGSVDShaving",
    "gsvd",
]
