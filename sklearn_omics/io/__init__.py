"""Readers for the files that public archives publish."""

from sklearn_omics.io._clinical import read_clinical
from sklearn_omics.io._counts import read_counts
from sklearn_omics.io._features import aggregate_features
from sklearn_omics.io._gene_sets import read_gaf, read_gmt, read_obo
from sklearn_omics.io._matrix import read_matrix
from sklearn_omics.io._mutations import read_maf
from sklearn_omics.io._patients import samples_to_patients
from sklearn_omics.io._segment_means import segments_to_genes
from sklearn_omics.io._segments import read_segments
from sklearn_omics.io._source import FileFormatError

__all__ = [
    "FileFormatError",
    "aggregate_features",
    "read_clinical",
    "read_counts",
    "read_gaf",
    "read_gmt",
    "read_maf",
    "read_matrix",
    "read_obo",
    "read_segments",
    "samples_to_patients",
    "segments_to_genes",
]
