"""Shaving blocks, each features by samples, down to one pattern's features.

For a unit pattern ``x`` and the retained rows ``r`` of all blocks, shaving alternates
between the two halves of::

    maximise sum_r (r . x)^2

It picks ``x`` from the rows in play, and then drops the tenth with the least
``|r . x|``. An `angle` other than the dominant one picks another ``x``.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr

from sklearn_omics._core.linalg import chunks
from sklearn_omics.decomposition._shaving._patterns import Choice, choose_pattern

_SHAVED_SHARE = 0.1
# A pattern is a lone sample's if that sample has this share of its sum of squares.
_LONE_SHARE = 0.5
_MIN_SAMPLES_TO_LEAVE_OUT = 8
_MAX_LEFT_OUT_SHARE = 0.2

# From a pattern over all samples to each block's further evidence on its loadings.
Evidence = Callable[[NDArray], list[NDArray | None]]


class Shave(NamedTuple):
    """One component, over the features of all blocks in turn."""

    retained: NDArray
    weights: NDArray  # of the retained features, once earlier patterns are removed
    loadings: NDArray  # of every feature, for a score of one
    angle: float


class Shaver:
    """Finds one component after another, and removes each from the blocks in place.

    A sample that makes a pattern nearly by itself is left out from then on, except at
    full rank, which is the paper's method. The blocks must be centred if `center`.
    """

    def __init__(
        self,
        blocks: list[NDArray],
        targets: list[int],
        *,
        angle: str,
        rank: int | None,
        center: bool,
        evidence: Evidence | None = None,
    ) -> None:
        self.blocks = blocks
        self.targets = targets
        self.angle = angle
        self.rank = rank
        self.center = center
        self.evidence = evidence
        self.in_use = np.ones(blocks[0].shape[1], dtype=bool)
        # What each block was multiplied by to stay balanced without those samples.
        self.boosts = np.ones(len(blocks))

    def next_component(self) -> Shave | None:
        """Return the next component, or nothing if the blocks are spent."""
        while True:
            found = _shave_down(self.blocks, self.targets, self.angle, self.rank)
            if found is None:
                return None
            kept, choice = found
            strongest = int(np.abs(choice.pattern).argmax())
            is_lone = choice.pattern[strongest] ** 2 > _LONE_SHARE
            if not (is_lone and self._may_leave_out()):
                break
            self._leave_out(strongest)
        if self.evidence is not None:
            kept, choice = self._reselect(kept, choice, self.evidence)
        return self._remove(kept, choice)

    def _may_leave_out(self) -> bool:
        n_samples = len(self.in_use)
        if self.rank is None or n_samples < _MIN_SAMPLES_TO_LEAVE_OUT:
            return False
        n_left_out = n_samples - int(self.in_use.sum())
        return n_left_out + 1 <= _MAX_LEFT_OUT_SHARE * n_samples

    def _leave_out(self, sample: int) -> None:
        self.in_use[np.flatnonzero(self.in_use)[sample]] = False
        for number, rows in enumerate(self.blocks):
            before = np.linalg.norm(rows)
            rows = np.delete(rows, sample, axis=1)
            if self.center:
                rows -= rows.mean(axis=1, keepdims=True)
            after = np.linalg.norm(rows)
            # A block in which that sample alone varied has only rounding left.
            if after > 1e-5 * before:
                rows *= before / after
                self.boosts[number] *= before / after
            self.blocks[number] = rows

    def _reselect(
        self, kept: list[NDArray], choice: Choice, evidence: Evidence
    ) -> tuple[list[NDArray], Choice]:
        """Choose each block's features afresh, with the further evidence on them."""
        pattern = np.zeros(len(self.in_use))
        pattern[self.in_use] = choice.pattern
        kept = list(kept)
        for number, further in enumerate(evidence(pattern)):
            if further is not None:
                rows = self.blocks[number]
                loadings = rows @ choice.pattern.astype(rows.dtype)
                strength = np.abs(loadings + self.boosts[number] * further)
                kept[number] = np.flatnonzero(_strongest(strength, len(kept[number])))
        retained = [
            rows[features] for rows, features in zip(self.blocks, kept, strict=True)
        ]
        final = _shave_down(
            retained, self.targets, self.angle, self.rank, choice.pattern
        )
        return kept, choice if final is None else final[1]

    def _remove(self, kept: list[NDArray], choice: Choice) -> Shave:
        """Express a pattern in its retained features, and take it out of all."""
        retained = np.vstack(
            [rows[features] for rows, features in zip(self.blocks, kept, strict=True)]
        )
        weights = np.linalg.lstsq(
            retained.T.astype(np.float64), choice.pattern, rcond=1e-6
        )[0]
        sign = np.sign(weights[np.abs(weights).argmax()])
        pattern = (sign * choice.pattern).astype(retained.dtype)
        loadings = [rows @ pattern for rows in self.blocks]
        for rows, along in zip(self.blocks, loadings, strict=True):
            for run in chunks(*rows.shape):
                rows[run] -= np.outer(along[run], pattern)

        widths = [len(rows) for rows in self.blocks]
        starts = np.cumsum([0, *widths[:-1]])
        features = np.concatenate(
            [start + positions for start, positions in zip(starts, kept, strict=True)]
        )
        # Back to the units of the blocks as given, for scores of unit variance.
        units = self.boosts.repeat(widths) * np.sqrt(len(pattern))
        return Shave(
            retained=features,
            weights=sign * weights * units[features],
            loadings=np.concatenate(loadings) / units,
            angle=choice.angle,
        )


def composed_weights(shaves: list[Shave]) -> NDArray:
    """Return weights that need no removal of earlier patterns: features x shaves."""
    weights = np.zeros((len(shaves[0].loadings), len(shaves)))
    for number, shave in enumerate(shaves):
        overlaps = [
            earlier.loadings[shave.retained] @ shave.weights
            for earlier in shaves[:number]
        ]
        weights[:, number] = -weights[:, :number] @ overlaps
        weights[shave.retained, number] += shave.weights
    return weights


class _Block:
    """The rows of a block that are still in play, and their Gram matrix."""

    def __init__(self, rows: NDArray, target: int) -> None:
        self.rows = rows
        self.target = min(target, len(rows))
        self.features = np.arange(len(rows))  # each row's place in the whole block
        self.alive = np.arange(len(rows))  # the rows in play

    @cached_property
    def gram(self) -> NDArray:
        """The Gram matrix. A tall block is narrowed before it is first needed."""
        return _gram(self.rows)

    def compact(self) -> None:
        """Forget the rows that are out of play."""
        self.rows = self.rows[self.alive]
        self.features = self.features[self.alive]
        self.alive = np.arange(len(self.rows))

    def shave(self, guide: NDArray) -> None:
        """Drop the tenth of the rows that follow a pattern least."""
        n_kept = max(int((1 - _SHAVED_SHARE) * len(self.alive)), self.target)
        if n_kept == len(self.alive):
            return
        strength = np.abs(self.rows @ guide.astype(self.rows.dtype))[self.alive]
        kept = _strongest(strength, n_kept)
        dropped = self.alive[~kept]
        self.alive = self.alive[kept]
        if n_kept < 2 * len(self.gram):
            # Subtraction leaves the Gram matrix less and less exact.
            self.compact()
            self.gram = _gram(self.rows)
            return
        self.gram -= _gram(self.rows[dropped])
        if 2 * n_kept < len(self.rows):
            self.compact()


def _shave_down(
    matrices: list[NDArray],
    targets: list[int],
    angle: str,
    rank: int | None,
    pattern: NDArray | None = None,
) -> tuple[list[NDArray], Choice] | None:
    """Return the features that each block retains, and their pattern.

    A `pattern` to follow may be given.
    """
    blocks = list(map(_Block, matrices, targets))
    basis = None  # of the space in which the rows are now written, if not the samples'
    while True:
        n_rows = sum(len(block.alive) for block in blocks)
        if 2 * n_rows < blocks[0].rows.shape[1]:
            narrower = _narrow(blocks)
            basis = narrower if basis is None else basis @ narrower
            pattern = None if pattern is None else pattern @ narrower
        choice = choose_pattern([block.gram for block in blocks], angle, rank, pattern)
        if choice is None:
            return None
        pattern = choice.pattern
        if all(len(block.alive) == block.target for block in blocks):
            break
        for block, guide in zip(blocks, choice.guides, strict=True):
            block.shave(guide)
    if basis is not None:
        choice = choice._replace(pattern=basis @ pattern)
    return [block.features[block.alive] for block in blocks], choice


def _narrow(blocks: list[_Block]) -> NDArray:
    """Rewrite few rows in the few dimensions that they span, and return that basis."""
    for block in blocks:
        block.compact()
    # In single precision, equal rows would come out unequal enough to break a tie.
    stacked = np.vstack([block.rows for block in blocks], dtype=np.float64)
    basis, triangle = qr(stacked.T, overwrite_a=True, mode="economic")
    bounds = np.cumsum([len(block.rows) for block in blocks])
    for block, rows in zip(blocks, np.split(triangle.T, bounds[:-1]), strict=True):
        block.rows = rows
        block.gram = _gram(rows)
    return basis


def _strongest(strength: NDArray, count: int) -> NDArray[np.bool_]:
    """Mark the largest values. Of equal ones, common in copy number, the first win."""
    n_dropped = len(strength) - count
    limit = np.partition(strength, n_dropped)[n_dropped]
    kept = strength > limit * (1 + 1e-9)
    tied = np.flatnonzero(~kept & (strength >= limit * (1 - 1e-9)))
    kept[tied[: count - np.count_nonzero(kept)]] = True
    return kept


def _gram(rows: NDArray) -> NDArray:
    gram = np.zeros((rows.shape[1], rows.shape[1]))
    for features in chunks(len(rows), rows.shape[1], 2048):
        piece = rows[features].astype(np.float64, copy=False)
        gram += piece.T @ piece
    return gram
