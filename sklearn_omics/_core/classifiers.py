"""What our classifiers do with their labels in ``fit`` and ``score``."""

from __future__ import annotations

from typing import Any

from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    assert_all_finite,
    check_consistent_length,
    column_or_1d,
)

from sklearn_omics._core.classes import Classes, as_classes, outcome_kind
from sklearn_omics._core.ids import check_same_order, has_ids
from sklearn_omics._core.weights import sample_weights


def training_classes(X: Any, y: Any) -> Classes:
    """Check the labels of a fit, with the messages that scikit-learn expects too."""
    if y is None:
        raise ValueError(
            "A classifier requires y to be passed, but the target y is None."
        )
    if outcome_kind(y, X) == "survival":
        raise ValueError(
            "y must be one column of class labels. For a survival outcome, use "
            "BlockRidgeCox or CoxRegression."
        )
    check_same_order(X, y)
    labels = column_or_1d(y, warn=True)
    check_consistent_length(X, labels)
    assert_all_finite(labels, allow_nan=True, input_name="y")
    classes = as_classes(labels, X if has_ids(X) else None)
    check_classification_targets(classes.names[:2])
    return classes


def accuracy(classifier: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """Return the weighted share of samples whose class is predicted."""
    predicted = classifier.predict(X)
    check_same_order(X, y)
    labels = as_classes(column_or_1d(y), min_classes=1).labels
    shares = sample_weights(sample_weight, X, len(predicted)).shares
    return float(accuracy_score(labels, predicted, sample_weight=shares))
