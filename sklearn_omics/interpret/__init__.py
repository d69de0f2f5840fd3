"""Analyses that say what a component or a model means."""

from sklearn_omics.interpret._variance import variance_explained

__all__ = ["variance_explained"]
