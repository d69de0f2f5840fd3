"""Decompositions with ``fit``, ``transform`` and ``project``."""

from sklearn_omics.decomposition._ica._estimator import EnsembleICA
from sklearn_omics.decomposition._mfa._estimator import MultipleFactorAnalysis
from sklearn_omics.decomposition._mfa._tables import MFATables
from sklearn_omics.decomposition._sparse._estimator import SparseFactorModel

__all__ = ["EnsembleICA", "MFATables", "MultipleFactorAnalysis", "SparseFactorModel"]
