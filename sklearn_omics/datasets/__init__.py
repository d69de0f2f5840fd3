"""Simulators that return their truth, and public cohorts."""

from sklearn_omics.datasets._cohorts import load_cohort
from sklearn_omics.datasets._multiomics import make_multiomics

__all__ = ["load_cohort", "make_multiomics"]
