"""Robust wavelet shrinkage of rows whose columns are in genome order.

A row is divided by its noise SD and freed of single outliers. Each wavelet detail d
then becomes ``d * max(0, 1 - (2.5 / d)**2)`` under Haar (the garrote), or
``sign(d) * max(0, |d| - sqrt(2 log n))``, in that level's SDs, under splines.
"""

from __future__ import annotations

import numpy as np
import pywt
from numpy.typing import NDArray

from sklearn_omics._core.linalg import chunks
from sklearn_omics._core.stats import row_medians

WAVELETS = {"haar": 3, "spline": 4}  # and their default numbers of levels
_SPLINE = "bior2.2"
_CLEANED_LEVELS = 3
_MIN_FEATURES = 5
# In noise SDs: an outlier starts to go at the first, and is wholly gone at the second.
_OUTLIER_RAMP = (2.5, 3.75)
_GARROTE = 2.5
# The median absolute difference of two independent standard normal values.
_MEDIAN_STEP = 0.6745 * np.sqrt(2)


def denoise_rows(
    values: NDArray,
    chromosomes: list[slice],
    wavelet: str,
    n_levels: int | None = None,
    means: NDArray | float = 0.0,
) -> NDArray:
    """Denoise each row on its own.

    A gap, short of a whole chromosome, lies as far from `means` as its neighbours do.
    """
    n_levels = n_levels or WAVELETS[wavelet]
    lengths = [span.stop - span.start for span in chromosomes]
    starts = np.repeat([span.start for span in chromosomes], lengths)
    stops = starts + np.repeat(lengths, lengths)
    too_short = stops - starts < _MIN_FEATURES
    method = _Haar if wavelet == "haar" else _Spline
    shrink = method(chromosomes, n_levels)
    denoised = np.empty(values.shape, dtype=values.dtype)
    for rows in chunks(len(values), values.shape[1], 1):
        filled, steps = _fill_gaps(
            np.array(values[rows], np.float64, order="C"), starts, stops, means
        )
        noise_sd = row_medians(np.abs(steps)) / _MEDIAN_STEP
        # Segmented rows have no noise, and short chromosomes too little to go on.
        noisy = noise_sd > 0
        if noisy.any():
            unit = noise_sd[noisy, None]
            raw = filled[noisy]
            smooth = shrink(np.nan_to_num(raw, copy=True) / unit) * unit
            filled[noisy] = np.where(np.isnan(raw) | too_short, raw, smooth)
        denoised[rows] = filled
    return denoised


def _fill_gaps(
    rows: NDArray, starts: NDArray, stops: NDArray, means: NDArray | float
) -> tuple[NDArray, NDArray]:
    """Interpolate within chromosomes; also return the steps between observed values."""
    n_columns = rows.shape[1]
    columns = np.arange(n_columns)
    missing = np.isnan(rows)
    if not missing.any():
        return rows, np.where(starts[1:] == columns[1:], np.nan, np.diff(rows))
    # The nearest observed column on each side of every cell.
    previous = np.maximum.accumulate(np.where(missing, -1, columns), axis=1)
    backwards = np.where(missing, n_columns, columns)[:, ::-1]
    following = np.minimum.accumulate(backwards, axis=1)[:, ::-1]
    steps = rows[:, 1:] - np.take_along_axis(rows, previous[:, :-1], 1)
    steps[previous[:, :-1] < starts[1:]] = np.nan

    deviations = rows - means
    row, gap = missing.nonzero()
    before = previous[missing]
    after = following[missing]
    left = np.where(before >= starts[gap], deviations[row, before], np.nan)
    right = np.where(after < stops[gap], deviations[row, after % n_columns], np.nan)
    between = left + (right - left) * (gap - before) / (after - before)
    # At the end of a chromosome, a gap takes the one neighbour that it has.
    between = np.where(np.isnan(between), np.fmax(left, right), between)
    rows[missing] = between + np.broadcast_to(means, n_columns)[gap]
    return rows, steps


def _clean(padded: NDArray, noise_sd: float = 1.0) -> NDArray:
    """Pull outliers to the median of five; the two columns at each end are lost."""
    far_left, left, middle, right, far_right = (
        padded[:, shift : padded.shape[1] - 4 + shift] for shift in range(5)
    )
    # The median of five is the middle value, clipped to the central two of the others.
    first = np.maximum(np.minimum(far_left, left), np.minimum(right, far_right))
    second = np.minimum(np.maximum(far_left, left), np.maximum(right, far_right))
    excess = middle - middle.clip(np.minimum(first, second), np.maximum(first, second))
    low, high = _OUTLIER_RAMP
    share_removed = ((np.abs(excess) / noise_sd - low) / (high - low)).clip(0, 1)
    return middle - excess * share_removed


class _Haar:
    """The undecimated Haar transform with a garrote, on all chromosomes at once."""

    def __init__(self, chromosomes: list[slice], n_levels: int) -> None:
        self.n_levels = n_levels
        # Each chromosome is mirrored at its ends, far enough to hide the next one.
        margin = 2**n_levels + 2
        mirrored = []
        is_real = []
        for span in chromosomes:
            columns = np.arange(span.start, span.stop)
            mirrored.append(np.pad(columns, margin, "symmetric"))
            is_real.append(np.pad(np.ones(len(columns), bool), margin))
        sources = np.concatenate(mirrored)
        # Cleaning costs two columns at each end, and must leave a length that halves.
        self.sources = np.pad(sources, (0, (4 - len(sources)) % 2**n_levels))
        self.targets = np.flatnonzero(np.concatenate(is_real)) - 2

    def __call__(self, rows: NDArray) -> NDArray:
        cleaned = _clean(rows.take(self.sources, axis=1))
        smooth, *details = pywt.swt(cleaned, "haar", self.n_levels, trim_approx=True)
        for detail in details:
            detail *= 1 - _GARROTE**2 / np.maximum(np.square(detail), _GARROTE**2)
        return pywt.iswt([smooth, *details], "haar").take(self.targets, axis=1)


class _Spline:
    """The paper's smoother-cleaner: decimated spline wavelets, soft-thresholded."""

    def __init__(self, chromosomes: list[slice], n_levels: int) -> None:
        self.chromosomes = chromosomes
        # The filters are not orthonormal, so each level has a noise SD of its own.
        self.noise_sds = []
        smooth = np.eye(2 ** (n_levels + 3))
        for _ in range(n_levels):
            entering = float(np.linalg.norm(smooth[:, 0]))
            smooth, detail = pywt.dwt(smooth, _SPLINE, "periodization")
            self.noise_sds.append((entering, np.linalg.norm(detail[:, 0])))

    def __call__(self, rows: NDArray) -> NDArray:
        threshold = np.sqrt(2 * np.log(rows.shape[1]))
        for span in self.chromosomes:
            smooth = rows[:, span]
            details: list[NDArray] = []
            for level, (smooth_sd, detail_sd) in enumerate(self.noise_sds):
                if level < _CLEANED_LEVELS:
                    padded = np.pad(smooth, [(0, 0), (2, 2)], "symmetric")
                    smooth = _clean(padded, smooth_sd)
                smooth, detail = pywt.dwt(smooth, _SPLINE, "symmetric")
                limit = threshold * detail_sd
                details.insert(0, detail - detail.clip(-limit, limit))
            rebuilt = pywt.waverec([smooth, *details], _SPLINE, "symmetric")
            rows[:, span] = rebuilt[:, : span.stop - span.start]
        return rows
