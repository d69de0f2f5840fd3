"""Analyses that say what a component or a model means."""

from sklearn_omics.interpret._describe import describe_components
from sklearn_omics.interpret._drivers._coherence import coherence_test
from sklearn_omics.interpret._drivers._locality import (
    local_enrichment,
    local_enrichment_profile,
)
from sklearn_omics.interpret._drivers._scan import copy_number_scan
from sklearn_omics.interpret._duplicates import duplicate_agreement
from sklearn_omics.interpret._enrichment._overlap import over_representation
from sklearn_omics.interpret._enrichment._ranked import ranked_enrichment
from sklearn_omics.interpret._genes import component_genes
from sklearn_omics.interpret._phenotypes._association import phenotype_association
from sklearn_omics.interpret._report import risk_report
from sklearn_omics.interpret._signature import signature_table
from sklearn_omics.interpret._states import genes_for_state
from sklearn_omics.interpret._variance import variance_explained

__all__ = [
    "coherence_test",
    "component_genes",
    "copy_number_scan",
    "describe_components",
    "duplicate_agreement",
    "genes_for_state",
    "local_enrichment",
    "local_enrichment_profile",
    "over_representation",
    "phenotype_association",
    "ranked_enrichment",
    "risk_report",
    "signature_table",
    "variance_explained",
]
