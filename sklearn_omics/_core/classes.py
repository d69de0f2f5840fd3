"""The validator of class labels, and the one place that tells them from survival."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.ids import index_by_ids, sample_labels, values_for
from sklearn_omics._core.messages import preview
from sklearn_omics._core.table import as_pandas

# More distinct numbers than this, most of them seen once or twice, are a measurement.
_MAX_NUMBERED_CLASSES = 10


class Classes(NamedTuple):
    """Each sample's class, as a position among the sorted names of the classes."""

    codes: NDArray[np.intp]
    names: NDArray

    @property
    def labels(self) -> NDArray:
        """Return the name of each sample's class."""
        return self.names[self.codes]

    def indicators(self) -> NDArray[np.bool_]:
        """Mark the members of each class that has a score: of two, the second only."""
        members = self.codes[:, None] == np.arange(len(self.names))
        return members[:, 1:] if len(self.names) == 2 else members


def outcome_kind(y: Any, X: Any = None) -> Literal["survival", "classes"]:
    """Decide what an outcome is: one column holds classes, and two hold survival."""
    if y is None:
        return "survival"  # whose validator says how to build one
    y = as_pandas(y)
    samples = sample_labels(X)
    if isinstance(y, pd.DataFrame) and y.shape[1] == 2 and samples is not None:
        y = index_by_ids(y, samples, "y")
    values = y if isinstance(y, pd.DataFrame) else np.asarray(y)
    is_structured = isinstance(values, np.ndarray) and values.dtype.names is not None
    has_one_column = values.shape[1:] in ((), (1,))
    return "classes" if has_one_column and not is_structured else "survival"


def as_classes(y: Any, X: Any = None, *, min_classes: int = 2) -> Classes:
    """Validate class labels, and match them to the samples of `X` by id."""
    labels = values_for(y, y if X is None else X, "y")
    if labels.isna().any():
        raise ValueError(
            f"Sample(s) {preview(labels.index[labels.isna()])} have no class in y. "
            "Give them one, or drop them from X."
        )
    codes, names = pd.factorize(labels.astype(object).infer_objects(), sort=True)
    names = np.asarray(names)
    if _are_measurements(names, len(codes)):
        raise ValueError(
            f"y holds continuous values, such as {preview(names[:3])}, and not "
            "classes. Cut them into classes, or build a survival outcome with "
            "survival_target."
        )
    if len(names) < min_classes:
        raise ValueError(
            f"y holds one class only, {preview(names)}, and at least two are needed."
        )
    return Classes(codes, names)


def _are_measurements(names: NDArray, n_samples: int) -> bool:
    if names.dtype.kind not in "iuf":
        return False
    has_fractions = bool((names % 1 != 0).any())
    return has_fractions or len(names) > max(_MAX_NUMBERED_CLASSES, n_samples / 3)
