"""Models of classes, such as a response or a subtype."""

from sklearn_omics.classification._block_ridge import BlockRidgeClassifier

__all__ = ["BlockRidgeClassifier"]
