"""Pairing the components of two fits."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from sklearn_omics._core.linalg import reciprocal


def matched_correlations(reference: NDArray, other: NDArray) -> NDArray:
    """Match rows one to one; return each reference row's absolute correlation.

    A row that is left without a partner gets zero.
    """
    first = reference - reference.mean(axis=1, keepdims=True)
    second = other - other.mean(axis=1, keepdims=True)
    lengths = np.outer(np.linalg.norm(first, axis=1), np.linalg.norm(second, axis=1))
    correlations = np.minimum(np.abs(first @ second.T) * reciprocal(lengths), 1)
    rows, partners = linear_sum_assignment(correlations, maximize=True)
    matched = np.zeros(len(reference))
    matched[rows] = correlations[rows, partners]
    return matched
