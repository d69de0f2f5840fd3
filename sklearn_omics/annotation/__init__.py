"""Gene sets and ontologies."""

from sklearn_omics.annotation._gene_sets import GeneSets
from sklearn_omics.annotation._ontology import Ontology

__all__ = ["GeneSets", "Ontology"]
