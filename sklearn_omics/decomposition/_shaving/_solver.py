"""Shaving two blocks, each features by samples, down to one pattern's features."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from sklearn_omics._core.linalg import RANK_TOLERANCE, chunks, spectrum
from sklearn_omics.decomposition._shaving._gsvd import diagonalize

_SHAVED_SHARE = 0.1
_MIN_SAMPLES_FOR_LANCZOS = 150


class Shave(NamedTuple):
    """One component, over the features of both blocks in turn."""

    retained: NDArray
    weights: NDArray  # of the retained features, once earlier patterns are removed
    loadings: NDArray  # of every feature on the pattern
    angle: float


class _Block:
    """The rows of a block that are still in play, and their Gram matrix."""

    def __init__(self, rows: NDArray, target: int) -> None:
        self.rows, self.target = rows, min(target, len(rows))
        self.features, self.alive = np.arange(len(rows)), np.arange(len(rows))
        self.gram = np.empty((0, 0))

    def refresh(self) -> None:
        """Recompute the Gram matrix, which subtraction leaves less and less exact."""
        self.gram = _gram(self.rows)

    def compact(self) -> None:
        self.rows, self.features = self.rows[self.alive], self.features[self.alive]
        self.alive = np.arange(len(self.rows))

    def shave(self, pattern: NDArray) -> None:
        n_kept = max(int((1 - _SHAVED_SHARE) * len(self.alive)), self.target)
        if not (n_dropped := len(self.alive) - n_kept):
            return
        strength = np.abs(self.rows @ pattern.astype(self.rows.dtype))[self.alive]
        # Equal columns are common in copy number; the later ones go first.
        limit = np.partition(strength, n_dropped)[n_dropped]
        kept = strength > limit * (1 + 1e-9)
        tied = np.flatnonzero(~kept & (strength >= limit * (1 - 1e-9)))
        kept[tied[: n_kept - np.count_nonzero(kept)]] = True
        self.gram -= _gram(self.rows[self.alive[~kept]])
        self.alive = self.alive[kept]
        if 2 * n_kept < len(self.rows) or n_kept < 2 * len(self.gram):
            self.compact()
        if n_kept < 2 * len(self.gram):
            self.refresh()


def shave(
    pair: list[NDArray], targets: list[int], angle: str, rank: int | None
) -> Shave | None:
    """Find one component, and remove its pattern from `pair` in place.

    `rank` is how many dimensions of the stack the GSVD sees; ``None`` means all.
    """
    blocks = [_Block(rows, target) for rows, target in zip(pair, targets, strict=True)]
    basis, pattern = None, None
    while True:
        n_rows = sum(len(block.alive) for block in blocks)
        if 2 * n_rows < blocks[0].rows.shape[1]:
            # Few rows span few dimensions: go on in those.
            for block in blocks:
                block.compact()
            narrow = np.linalg.qr(
                np.vstack([block.rows for block in blocks]).T.astype(float)
            )[0]
            for block in blocks:
                block.rows = block.rows @ narrow
            basis = narrow if basis is None else basis @ narrow
            pattern = None if pattern is None else pattern @ narrow
        for block in blocks:
            if len(block.gram) != block.rows.shape[1]:
                block.refresh()
        if (
            found := _choose(blocks[0].gram, blocks[1].gram, angle, rank, pattern)
        ) is None:
            return None
        pattern, final_angle = found
        if all(len(block.alive) == block.target for block in blocks):
            break
        for block in blocks:
            block.shave(pattern)

    kept = [block.features[block.alive] for block in blocks]
    pattern = pattern if basis is None else basis @ pattern
    retained = np.vstack([rows[own] for rows, own in zip(pair, kept, strict=True)])
    weights = np.linalg.lstsq(retained.T.astype(float), pattern, rcond=1e-6)[0]
    sign = np.sign(weights[np.abs(weights).argmax()])
    pattern = (sign * pattern).astype(pair[0].dtype)
    loadings = [rows @ pattern for rows in pair]
    for rows, along in zip(pair, loadings, strict=True):
        for part in chunks(*rows.shape):
            rows[part] -= np.outer(along[part], pattern)
    features = np.concatenate([kept[0], len(pair[0]) + kept[1]])
    return Shave(features, sign * weights, np.concatenate(loadings), final_angle)


def composed_weights(shaves: list[Shave]) -> NDArray:
    """Return weights that need no removal of earlier patterns: features x shaves."""
    weights = np.zeros((len(shaves[0].loadings), len(shaves)))
    for number, own in enumerate(shaves):
        overlaps = [
            earlier.loadings[own.retained] @ own.weights for earlier in shaves[:number]
        ]
        weights[:, number] = -weights[:, :number] @ overlaps
        weights[own.retained, number] += own.weights
    return weights


def _gram(rows: NDArray) -> NDArray:
    gram = np.zeros((rows.shape[1], rows.shape[1]))
    for part in chunks(len(rows), rows.shape[1], 2048):
        piece = rows[part].astype(np.float64, copy=False)
        gram += piece.T @ piece
    return gram


def _choose(
    first: NDArray,
    second: NDArray,
    angle: str,
    rank: int | None,
    previous: NDArray | None,
) -> tuple[NDArray, float] | None:
    """Return a unit pattern and its angle, or nothing if the blocks are spent."""
    total, size = first + second, len(first)
    if total.trace() < 1e-10:
        return None
    if rank is None or rank >= size:
        eigenvalues, axes = spectrum(total)
    elif size >= max(_MIN_SAMPLES_FOR_LANCZOS, 20 * rank) and previous is not None:
        eigenvalues, axes = eigsh(
            total, rank, v0=previous + 0.01 * np.sin(np.arange(size))
        )
    else:
        eigenvalues, axes = eigh(
            total, subset_by_index=(size - rank, size - 1), check_finite=False
        )
    real = eigenvalues > RANK_TOLERANCE * eigenvalues.max()
    squares, patterns, _ = diagonalize(first, eigenvalues[real], axes[:, real])
    angles = np.arcsin(np.sqrt(squares)) - np.pi / 4
    lengths = np.linalg.norm(patterns, axis=0)
    if angle == "dominant":
        merit = lengths
    elif rank is not None and previous is not None:
        # Choosing by angle in every round would jump between patterns.
        merit = np.abs(previous @ patterns) / lengths
    else:
        merit = {"max": angles, "zero": -np.abs(angles), "min": -angles}[angle]
    best = merit.argmax()
    return patterns[:, best] / lengths[best], float(angles[best])
