"""Comparing fitted components with planted ones, for tests and benchmarks."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment


def one_factor_in_three_blocks(seed=0, n_samples=200, width=100):
    """Return three equal blocks, of which one factor explains half, and the factor."""
    rng = np.random.default_rng(seed)
    factor = rng.standard_normal(n_samples)
    values = np.outer(factor, rng.choice([-1, 1], 3 * width))
    values += rng.standard_normal(values.shape)
    names = [f"{block}:g{number}" for block in "abc" for number in range(width)]
    return pd.DataFrame(values, columns=names), factor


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


def separation_errors(signatures, amounts, rebuilt, data):
    """Return 1 - r² of the signatures and of the amounts, and the denoising error."""
    ours, theirs, r = match(signatures, data.signatures.T)
    truth = data.amounts.to_numpy()
    fits = [
        np.corrcoef(amounts[:, j], truth[:, k])[0, 1]
        for j, k in zip(ours, theirs, strict=True)
    ]
    missed = 1 - np.square([r, fits]).sum(axis=1) / truth.shape[1]
    return [*missed, np.square(rebuilt - data.signal).mean(axis=None)]


def amount_intervals(ica, data, rows=slice(None), mean=0):
    """Return the 95% intervals of the amounts, and the planted amounts."""
    ours, theirs, r = match(ica.components_, data.signatures.T)
    estimate = ica.transform(data.X[rows])[:, ours] * np.sign(r)
    margin = 1.96 * ica.scores_std(data.X[rows]).to_numpy()[:, ours]
    truth = (data.amounts[rows] - mean).to_numpy()[:, theirs]
    return estimate - margin, estimate + margin, truth


def amount_coverage(ica, data, rows=slice(None), mean=0):
    """Return the share of the true amounts that the 95% intervals hold."""
    low, high, truth = amount_intervals(ica, data, rows, mean)
    return np.mean((low < truth) & (truth < high))


def loading_intervals(ica, data):
    """Return the 95% intervals of the planted non-zero loadings, and those loadings."""
    ours, theirs, r = match(ica.components_, data.signatures.T)
    truth = data.signatures.to_numpy().T[theirs]
    estimate = (ica.components_[ours] * np.sign(r)[:, None])[truth != 0]
    margin = 1.96 * ica.components_std_[ours][truth != 0]
    return estimate - margin, estimate + margin, truth[truth != 0]


def score_recovery(scores, data):
    """Return the mean |r| of the planted factors' scores; one not found counts as 0."""
    return np.abs(match(scores.T, data.factors.T)[2]).sum() / data.factors.shape[1]


def activity_errors(activity, scores, data):
    """Count the wrong cells in the planted factors' table of activity by block."""
    ours, theirs, _ = match(scores.T, data.factors.T)
    found = np.zeros(data.activity.shape, dtype=bool)
    found[theirs] = np.asarray(activity)[ours]
    return np.count_nonzero(found != data.activity.to_numpy())
