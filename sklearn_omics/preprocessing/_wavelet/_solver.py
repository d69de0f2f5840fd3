"""Robust wavelet shrinkage of rows whose columns are in genome order."""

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
    lengths = [part.stop - part.start for part in chromosomes]
    starts = np.repeat([part.start for part in chromosomes], lengths)
    stops = starts + np.repeat(lengths, lengths)
    shrink = (_Haar if wavelet == "haar" else _Spline)(chromosomes, n_levels)
    denoised = np.empty(values.shape, dtype=values.dtype)
    for rows in chunks(len(values), values.shape[1], 1):
        filled, steps = _fill_gaps(
            np.array(values[rows], np.float64, order="C"), starts, stops, means
        )
        noise_sd = row_medians(np.abs(steps)) / (0.6745 * np.sqrt(2))
        # Segmented rows have no noise, and short chromosomes too little to go on.
        noisy = noise_sd > 0
        if noisy.any():
            unit = noise_sd[noisy, None]
            own = filled[noisy]
            result = shrink(np.nan_to_num(own, copy=True) / unit) * unit
            filled[noisy] = np.where(
                np.isnan(own) | (stops - starts < _MIN_FEATURES), own, result
            )
        denoised[rows] = filled
    return denoised


def _fill_gaps(
    rows: NDArray, starts: NDArray, stops: NDArray, means: NDArray | float
) -> tuple[NDArray, NDArray]:
    """Interpolate within chromosomes; also return the steps between observed values."""
    columns, missing = np.arange(rows.shape[1]), np.isnan(rows)
    if not missing.any():
        return rows, np.where(starts[1:] == columns[1:], np.nan, np.diff(rows))
    before = np.maximum.accumulate(np.where(missing, -1, columns), axis=1)
    after = np.minimum.accumulate(
        np.where(missing, len(columns), columns)[:, ::-1], axis=1
    )[:, ::-1]
    steps = rows[:, 1:] - np.take_along_axis(rows, before[:, :-1], 1)
    steps[before[:, :-1] < starts[1:]] = np.nan
    deviations, (row, gap) = rows - means, missing.nonzero()
    before, after = before[missing], after[missing]
    left = np.where(before >= starts[gap], deviations[row, before], np.nan)
    right = np.where(after < stops[gap], deviations[row, after % len(columns)], np.nan)
    between = left + (right - left) * (gap - before) / (after - before)
    between = np.where(np.isnan(between), np.fmax(left, right), between)
    rows[missing] = between + np.broadcast_to(means, len(columns))[gap]
    return rows, steps


def _clean(padded: NDArray, noise_sd: float = 1.0) -> NDArray:
    """Pull outliers to the median of five; the two columns at each end are lost."""
    a, b, middle, c, d = (
        padded[:, shift : padded.shape[1] - 4 + shift] for shift in range(5)
    )
    first = np.maximum(np.minimum(a, b), np.minimum(c, d))
    second = np.minimum(np.maximum(a, b), np.maximum(c, d))
    excess = middle - middle.clip(np.minimum(first, second), np.maximum(first, second))
    low, high = _OUTLIER_RAMP
    return middle - excess * ((np.abs(excess) / noise_sd - low) / (high - low)).clip(
        0, 1
    )


class _Haar:
    """The undecimated Haar transform with a garrote, on all chromosomes at once."""

    def __init__(self, chromosomes: list[slice], n_levels: int) -> None:
        self.n_levels, margin = n_levels, 2**n_levels + 2
        pieces = [
            np.pad(np.arange(part.start, part.stop), margin, "symmetric")
            for part in chromosomes
        ]
        real = [
            np.pad(np.ones(part.stop - part.start, bool), margin)
            for part in chromosomes
        ]
        sources = np.concatenate(pieces)
        self.sources = np.pad(sources, (0, (4 - len(sources)) % 2**n_levels))
        self.targets = np.flatnonzero(np.concatenate(real)) - 2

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
        smooth, self.noise_sds = np.eye(2 ** (n_levels + 3)), []
        for _ in range(n_levels):
            entering = float(np.linalg.norm(smooth[:, 0]))
            smooth, detail = pywt.dwt(smooth, _SPLINE, "periodization")
            self.noise_sds.append((entering, np.linalg.norm(detail[:, 0])))

    def __call__(self, rows: NDArray) -> NDArray:
        threshold = np.sqrt(2 * np.log(rows.shape[1]))
        for part in self.chromosomes:
            smooth = rows[:, part]
            details: list[NDArray] = []
            for level, (smooth_sd, detail_sd) in enumerate(self.noise_sds):
                if level < _CLEANED_LEVELS:
                    smooth = _clean(
                        np.pad(smooth, [(0, 0), (2, 2)], "symmetric"), smooth_sd
                    )
                smooth, detail = pywt.dwt(smooth, _SPLINE, "symmetric")
                details.insert(
                    0,
                    detail - detail.clip(-threshold * detail_sd, threshold * detail_sd),
                )
            rebuilt = pywt.waverec([smooth, *details], _SPLINE, "symmetric")
            rows[:, part] = rebuilt[:, : part.stop - part.start]
        return rows
