"""Choosing one round's pattern over the samples, from the blocks' Gram matrices.

The generalised SVD writes the Gram matrices of two blocks as ``X diag(c^2) X'`` and
``X diag(s^2) X'``, with ``c^2 + s^2 = 1``. Each column of ``X`` is a pattern, whose
angle is ``atan(c / s) - pi / 4``.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.linalg import eigsh

from sklearn_omics._core.linalg import reciprocal
from sklearn_omics.decomposition._axes import leading_axes
from sklearn_omics.decomposition._shaving._gsvd import diagonalize
from sklearn_omics.decomposition._spectra import RANK_TOLERANCE, spectrum

_MIN_SAMPLES_FOR_LANCZOS = 150
_SIDES = {"max": 1, "min": -1}


class Choice(NamedTuple):
    """A pattern of unit length, and what each block's features are ranked against."""

    pattern: NDArray
    angle: float
    guides: list[NDArray]


def choose_pattern(
    grams: list[NDArray], angle: str, rank: int | None, previous: NDArray | None
) -> Choice | None:
    """Return the pattern that `angle` asks for, or nothing if the blocks are spent.

    `rank` is how many dimensions of the stacked blocks the GSVD sees; ``None`` means
    all. It is doubled until some pattern leans to the block that `angle` asks for.
    `previous` is the last round's pattern.
    """
    total = sum(grams[1:], grams[0])
    if total.trace() < 1e-10:
        return None
    eigenvalues, axes = _strongest_dimensions(total, rank, previous)
    squares, patterns, _ = diagonalize(grams[0], eigenvalues, axes)
    angles = np.arcsin(np.sqrt(squares)) - np.pi / 4
    lengths = np.linalg.norm(patterns, axis=0)
    patterns /= lengths
    if angle == "zero" and rank is not None:
        # The harmonic mean of the variances that a pattern has in the two blocks.
        shared = lengths**2 * squares * (1 - squares)
        return _evenly_shared(grams, patterns[:, shared.argmax()])
    if angle == "dominant":
        merit = lengths
    elif rank is not None and previous is not None:
        # Choosing by angle in every round would jump between patterns.
        merit = np.abs(previous @ patterns)
    else:
        merit = {"max": angles, "zero": -np.abs(angles), "min": -angles}[angle]
    if angle in _SIDES and rank is not None:
        leans = _SIDES[angle] * angles > 0
        if leans.any():
            merit = np.where(leans, merit, -np.inf)
        elif len(eigenvalues) == rank < len(total):
            # The strongest dimensions all belong to the other block.
            return choose_pattern(grams, angle, 2 * rank, previous)
    best = merit.argmax()
    pattern = patterns[:, best]
    return Choice(pattern, float(angles[best]), [pattern] * len(grams))


def _strongest_dimensions(
    gram: NDArray, rank: int | None, previous: NDArray | None
) -> tuple[NDArray, NDArray]:
    size = len(gram)
    if rank is None or rank >= size:
        return spectrum(gram)
    if previous is None or size < max(_MIN_SAMPLES_FOR_LANCZOS, 20 * rank):
        return leading_axes(gram, rank)
    # The ripple keeps the start from being orthogonal to any of the axes.
    start = previous + 0.01 * np.sin(np.arange(size))
    eigenvalues, axes = eigsh(gram, rank, v0=start)
    positive = eigenvalues > RANK_TOLERANCE * eigenvalues.max()
    return eigenvalues[positive], axes[:, positive]


def _evenly_shared(grams: list[NDArray], pattern: NDArray) -> Choice:
    """Settle a shared pattern between the two blocks' own views of it.

    Real blocks seldom have a generalised singular vector at an angle of zero, and
    shaving along the nearest one drifts to whichever block is stronger. So each block
    keeps the features that follow the other block's view, which makes the views agree,
    and the pattern is the blend of the views that is most nearly equal in both.
    """
    views = np.array([gram @ pattern for gram in grams])
    views *= reciprocal(np.linalg.norm(views, axis=1))[:, None]
    if not views.any(axis=1).all():  # one block is constant
        angle = np.pi / 4 if views[0].any() else -np.pi / 4
        return Choice(pattern, angle, [pattern, pattern])
    # A block can be the stronger even in the other's view, so go a little past both.
    mixes = np.linspace([-0.5, 1.5], [1.5, -0.5], 2001)
    first, second = (
        np.sqrt(np.vecdot(mixes @ (views @ gram @ views.T), mixes).clip(0))
        for gram in grams
    )
    angles = np.arctan2(first, second) - np.pi / 4
    best = np.abs(angles).argmin()
    blend = mixes[best] @ views
    return Choice(blend / np.linalg.norm(blend), float(angles[best]), [*views[::-1]])
