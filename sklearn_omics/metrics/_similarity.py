"""Agreement between two selections of features."""

from __future__ import annotations

from typing import Any

import numpy as np


def percentage_similarity(reference: Any, other: Any) -> float:
    """Give the percentage of one selection's features that another one has too.

    Parameters
    ----------
    reference : array-like
        Feature names, column numbers or a boolean mask: say, the features that shaving
        retains from data without noise.
    other : array-like
        Another selection, in the same form.

    Returns
    -------
    float
        From 0 to 100.

    Examples
    --------
    >>> from sklearn_omics.metrics import percentage_similarity
    >>> percentage_similarity(["MYC", "ERBB2"], ["ERBB2", "GRB7"])
    50.0
    """
    selected = _as_set(reference)
    if not selected:
        raise ValueError("reference selects no feature, so there is nothing to share.")
    return 100 * len(selected & _as_set(other)) / len(selected)


def _as_set(selection: Any) -> set:
    array = np.asarray(list(selection))
    features = np.flatnonzero(array) if array.dtype == bool else array.ravel()
    return set(features.tolist())
