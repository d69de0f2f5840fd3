"""The path under which models of format 1 name their ``Loci``."""

from sklearn_omics._core.genome import Loci

__all__ = ["Loci"]
