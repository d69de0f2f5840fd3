"""Readers for the files that public archives publish."""

from sklearn_omics.io._gene_sets import read_gaf, read_gmt, read_obo
from sklearn_omics.io._source import FileFormatError

__all__ = ["FileFormatError", "read_gaf", "read_gmt", "read_obo"]
