"""Simulators that return their truth, and public cohorts."""

from sklearn_omics.datasets._amplicons import make_amplicons
from sklearn_omics.datasets._cohorts import load_cohort
from sklearn_omics.datasets._fetch import (
    fetch_breast_chemo,
    fetch_breast_diablo,
    fetch_breast_pollack,
    fetch_glioma,
    fetch_ovary,
)
from sklearn_omics.datasets._genes import fetch_genes, fetch_hallmarks
from sklearn_omics.datasets._multiomics import make_multiomics
from sklearn_omics.datasets._multiview import make_multiview_factors
from sklearn_omics.datasets._signatures import make_independent_signatures
from sklearn_omics.datasets._sparse import make_sparse_factors
from sklearn_omics.datasets._tcga import (
    fetch_bladder_tcga,
    fetch_breast_tcga,
    fetch_liver_tcga,
)

__all__ = [
    "fetch_bladder_tcga",
    "fetch_breast_chemo",
    "fetch_breast_diablo",
    "fetch_breast_pollack",
    "fetch_breast_tcga",
    "fetch_genes",
    "fetch_glioma",
    "fetch_hallmarks",
    "fetch_liver_tcga",
    "fetch_ovary",
    "load_cohort",
    "make_amplicons",
    "make_independent_signatures",
    "make_multiomics",
    "make_multiview_factors",
    "make_sparse_factors",
]
