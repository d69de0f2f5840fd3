"""Comparing fitted components with planted ones, for tests and benchmarks."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def match(found, planted):
    """Pair rows one to one; return both positions and each pair's correlation."""
    correlations = np.nan_to_num(
        np.corrcoef(found, planted)[: len(found), len(found) :]
    )
    ours, theirs = linear_sum_assignment(-np.abs(correlations))
    return ours, theirs, correlations[ours, theirs]


def support_f1(components, support, planted):
    """Sum each matched factor's F1, over the larger number of factors."""
    ours, theirs, _ = match(components, planted)
    found, true = support[ours], planted[theirs] != 0
    scores = 2 * (found & true).sum(axis=1) / (found.sum(axis=1) + true.sum(axis=1))
    return scores.sum() / max(len(components), len(planted))


def sparse_f1(model, data):
    support = model.inclusion_probability_ > 0.5
    return support_f1(model.components_, support, data.loadings.to_numpy().T)
