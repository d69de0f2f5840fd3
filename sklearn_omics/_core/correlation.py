"""Ranking and correlating many rows at once, gaps allowed."""

import numpy as np
from numpy.typing import NDArray

MIN_SAMPLES = 8  # with fewer, no ranking is rare enough to survive a scan


def rank_rows(values: NDArray) -> NDArray[np.float64]:
    """Rank within each row from zero; ties share their mean rank, NaN stays NaN.

    This is several times as fast as ``scipy.stats.rankdata``.
    """
    n_columns = values.shape[1]
    missing = np.isnan(values)
    # numpy's vectorised sort gives up on a row that holds NaN.
    values = np.ascontiguousarray(np.where(missing, np.inf, values))
    order = np.argsort(values, axis=1)
    order += np.arange(0, values.size, n_columns)[:, None]
    ordered = values.take(order)
    starts_run = np.ones(values.shape, dtype=bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=starts_run[:, 1:])
    ranks = np.empty(values.shape)
    ranks.ravel()[order] = np.arange(n_columns, dtype=float)

    tied = np.flatnonzero(~starts_run.all(axis=1))
    starts = np.flatnonzero(starts_run[tied])
    lengths = np.diff(starts, append=len(tied) * n_columns)
    shared = np.repeat(starts % n_columns + (lengths - 1) / 2, lengths)
    ranks.ravel()[order[tied].ravel()] = shared
    ranks[missing] = np.nan
    return ranks


def correlate(scores: NDArray, probes: NDArray) -> tuple[NDArray, NDArray]:
    """Correlate each row of `scores` with each row of `probes`.

    Scores are complete; each probe uses the samples it has. Returns the
    correlations (NaN where either side is constant or samples are too few) and
    each probe's number of samples.
    """
    scores = scores - scores[:, :1]  # makes a constant row exactly zero
    scores -= scores.mean(axis=1, keepdims=True)
    observed = ~np.isnan(probes)
    counts = observed.sum(axis=1)
    gapped = np.flatnonzero(counts < probes.shape[1])
    divisor = np.maximum(counts, 1)

    first = np.take_along_axis(probes, observed.argmax(axis=1)[:, None], axis=1)
    centred = np.subtract(probes, first, dtype=float)
    centred[~observed] = 0
    centred -= (centred.sum(axis=1) / divisor)[:, None]
    centred[~observed] = 0

    # A probe with gaps sees only part of each score's sum of squares.
    total = np.einsum("ij,ij->i", scores, scores)[:, None]
    spread = np.repeat(total, len(probes), axis=1)
    mask = observed[gapped].T.astype(float)
    partial = scores**2 @ mask - (scores @ mask) ** 2 / divisor[gapped]
    spread[:, gapped] = np.where(partial > 1e-12 * total, partial, 0)
    spread *= np.einsum("ij,ij->i", centred, centred)
    spread[:, counts < MIN_SAMPLES] = np.nan
    spread[spread == 0] = np.nan
    return np.clip(scores @ centred.T / np.sqrt(spread), -1, 1), counts
