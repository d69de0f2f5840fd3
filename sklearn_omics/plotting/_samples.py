"""What a Display is told about its samples, matched to them by id."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.frames import as_pandas
from sklearn_omics._core.ids import (
    complete_rows_for,
    has_ids,
    index_by_ids,
    rows_for,
    sample_labels,
)
from sklearn_omics._core.messages import preview
from sklearn_omics._core.predictions import predict_risk


def with_ids_of(side: Any, X: Any) -> Any:
    """Move into the index of `X` a column that holds the ids of its outcomes."""
    if has_ids(X) or not has_ids(side):
        return X
    frame = as_pandas(X)
    if not isinstance(frame, pd.DataFrame):
        return X
    indexed = index_by_ids(frame, sample_labels(side), "X")
    return X if indexed is frame else indexed


def hue_for(hue: Any, X: Any) -> pd.Series | None:
    """Return the class or the number of each sample of `X`; it may be missing."""
    if hue is None:
        return None
    return only_column(rows_for(hue, X, "hue"), "hue")


def only_column(table: pd.DataFrame, label: str) -> pd.Series:
    """Return the column of a table that must have just one."""
    if table.shape[1] != 1:
        raise ValueError(
            f"{label} must hold one value a sample, but it has the columns "
            f"{preview(table.columns)}. Pass one of them."
        )
    return table.iloc[:, 0]


def outcomes_for(y: Any, X: Any) -> Any:
    """Return the outcomes in the order of `X`, where both have labels to go by."""
    if sample_labels(y) is None or sample_labels(X) is None:
        return y
    return complete_rows_for(y, X, "y")


def labelled_risk(model: Any, X: Any) -> pd.Series | NDArray:
    """Return a fitted model's risks, under the labels of `X` if it has any."""
    risk = predict_risk(model, X)
    samples = sample_labels(X)
    return risk if samples is None else pd.Series(risk, samples)


def require_finite(risk: NDArray, samples: pd.Index | None) -> None:
    """Refuse risks, one or several a sample, of which any is missing or infinite."""
    is_unusable = ~np.isfinite(risk).reshape(len(risk), -1).all(axis=1)
    if is_unusable.any():
        names = np.flatnonzero(is_unusable) if samples is None else samples[is_unusable]
        raise ValueError(
            f"Sample(s) {preview(names)} have no finite risk. Drop them, from y too."
        )
