"""The validator of class labels, and the one place that tells them from survival."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.ids import as_text, index_by_ids, sample_labels, values_for
from sklearn_omics._core.levels import MISSING_MARKERS
from sklearn_omics._core.messages import preview
from sklearn_omics._core.models import last_step
from sklearn_omics._core.outcome import predictions_for
from sklearn_omics._core.table import as_pandas

# More distinct numbers than this, some of them seen once or twice, are a measurement.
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
    is_plain = isinstance(y, np.ndarray) and y.ndim == 1 and X is None
    labels = y if is_plain else values_for(y, y if X is None else X, "y")
    # A resampling loop brings plain arrays by the thousand, so they skip the matching.
    values = labels if is_plain else labels.astype(object).infer_objects()
    codes, names = pd.factorize(values, sort=True)
    unknown = is_unknown(codes, names)
    if unknown.any():
        blanks = pd.Series(labels)[unknown]
        raise ValueError(
            f"Sample(s) {preview(blanks.index)} have no class in y, which holds "
            f"{preview(blanks.unique())} for them. Give them one, or drop them from X."
        )
    names = np.array(names.tolist()) if is_plain else np.asarray(names)
    if _are_measurements(names, np.bincount(codes)):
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


def is_unknown(codes: NDArray, names: Any) -> NDArray[np.bool_]:
    """Mark the factorised labels that are missing, or an archive's word for that."""
    is_marker = [str(name).strip().lower() in MISSING_MARKERS for name in names]
    return np.array([*is_marker, True])[codes]  # a missing label has the code -1


def _are_measurements(names: NDArray, sizes: NDArray) -> bool:
    if names.dtype.kind not in "iuf":
        return False
    has_fractions = bool((names % 1 != 0).any())
    return has_fractions or (len(names) > _MAX_NUMBERED_CLASSES and sizes.min() < 3)


def match_scores(y: Any, scores: Any) -> tuple[Classes, NDArray]:
    """Validate class labels, and line scores up with `Classes.indicators`, by id."""
    classes = as_classes(y, min_classes=1)
    names = classes.names
    n_columns = 1 if len(names) <= 2 else len(names)
    is_lined_up = (
        isinstance(scores, np.ndarray)
        and len(scores) == len(classes.codes)
        and scores.size == n_columns * len(scores)
    )
    if is_lined_up:
        return classes, np.asarray(scores, dtype=np.float64).reshape(-1, n_columns)
    table = predictions_for(scores, y, "risk")
    if table.shape[1] == 1 and len(names) <= 2:
        return classes, table.to_numpy(np.float64)
    headings = as_text(table.columns)
    wanted = as_text(pd.Index(names))
    if isinstance(scores, pd.DataFrame) and wanted.isin(headings).all():
        table = table.iloc[:, headings.get_indexer(wanted)]
    elif table.shape[1] != len(names) or not table.columns.equals(
        pd.RangeIndex(len(names))
    ):
        raise ValueError(
            f"y has {len(names)} classes, {preview(names)}, but the risks have the "
            f"columns {preview(table.columns)}. Give one column a class, as "
            "cross_val_risk and predict_proba do."
        )
    values = table.to_numpy(np.float64)
    return classes, values[:, 1:] if len(names) == 2 else values


def class_scores(model: Any, X: Any) -> pd.DataFrame:
    """Score each class with any fitted classifier: higher means more likely."""
    final, X = last_step(model, X)
    names = final.classes_
    if getattr(final, "decision_function_shape", None) == "ovo" and len(names) > 2:
        raise ValueError(
            f"{type(final).__name__} scores pairs of classes, and one score a class is "
            "needed. Set decision_function_shape='ovr', which changes no prediction."
        )
    if hasattr(final, "decision_function"):
        scores = np.asarray(final.decision_function(X), dtype=np.float64)
        if scores.ndim == 1:
            scores = np.outer(scores, [-1, 1])
        # A softmax ignores what all the classes share.
        scores = scores - scores.mean(axis=1, keepdims=True)
    elif hasattr(final, "predict_proba"):
        scores = np.asarray(final.predict_proba(X), dtype=np.float64)
    else:
        scores = 1.0 * (np.asarray(final.predict(X))[:, None] == names)
    return pd.DataFrame(scores, sample_labels(X), names)


def model_columns(model: Any, names: NDArray) -> NDArray[np.intp]:
    """Return the place of each of some classes among a fitted classifier's."""
    final, _ = last_step(model)
    if not hasattr(final, "classes_"):
        raise TypeError(
            f"y holds classes, but {type(final).__name__} is no fitted classifier. End "
            "the model with one, such as BlockRidgeClassifier."
        )
    places = as_text(pd.Index(final.classes_)).get_indexer(as_text(pd.Index(names)))
    if (places < 0).any():
        raise ValueError(
            f"y has the class(es) {preview(names[places < 0])}, but the model knows "
            f"{preview(final.classes_)}. Name them alike, or drop those samples."
        )
    return places
