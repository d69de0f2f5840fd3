"""The v-tests of MFA and MCA: how far a category lies from the centre of an axis."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.fft import fft, fftfreq, irfft, next_fast_len
from scipy.special import ndtri

from sklearn_omics._core.linalg import column_moments, reciprocal
from sklearn_omics._core.patients import patient_codes
from sklearn_omics._core.weights import SampleWeights

# A v-test may pass its true z-score by this, which turns a level of 1% into 2% at most.
_TOLERANCE = 0.25
_MAX_KURTOSIS = 0.5  # a mean with less excess kurtosis is taken to be normal
_MAX_FREQUENCY = 1 / 3  # so large a category has tails no heavier than normal
_GRID_STEP = 0.02  # in SDs of a sum of scores
_LEAST_P_VALUE = 1e-12  # smaller ones are lost in a Fourier transform's rounding


def effective_patients(
    weights: SampleWeights, samples: pd.Index, standard: NDArray
) -> NDArray:
    """Return the n of a test on each axis, from the samples' `standard` scores.

    It is Kish's ``1 / sum w^2`` with each weight multiplied by its sample's score,
    because heavy samples pull the axes towards themselves. A patient's several rows add
    up first. With equal weights and one row a patient, it is the number of samples.
    """
    shares = weights.shares
    patient = patient_codes(pd.Series(shares, samples))
    influence = np.zeros(standard.shape)
    np.add.at(influence, patient, shares[:, None] * np.abs(standard))
    n_effective = reciprocal(np.square(influence).sum(axis=0))
    if weights.n_counted is not None:
        # Counted patients are independent, so only the repeated rows reduce them.
        n_effective *= weights.n_counted * (shares**2 @ standard**2)
    return np.maximum(n_effective, 1)


def standard_scores(scores: NDArray, weights: NDArray) -> NDArray:
    """Centre and scale scores on these samples, which need not be the training ones."""
    moments = column_moments(scores, weights, complete=True)
    return (scores - moments.mean) * reciprocal(moments.std)


def indicator_correlations(centres: NDArray, frequencies: NDArray) -> NDArray:
    """Turn each category's mean standard score into its indicator's correlation."""
    others = np.where(frequencies < 1 - 1e-12, 1 - frequencies, 0)
    return centres * np.sqrt(frequencies * reciprocal(others))[:, None]


def v_tests(correlations: NDArray, n_patients: NDArray | float) -> NDArray:
    """Divide correlations by their SD when the categories are dealt out at random."""
    return correlations * np.sqrt(n_patients - 1)


def held_to_level(
    tests: NDArray,
    frequencies: NDArray,
    standard: NDArray,
    shares: NDArray,
    n_patients: NDArray,
) -> NDArray:
    """Lower the v-tests, categories x axes, that the normal curve would overstate.

    The mean of a few `standard` scores from a heavy-tailed axis is far from normal. Its
    test then becomes the z-score of the chance that a random one lies as far out.
    """
    tests = tests.copy()
    # A category and the rest of the samples have the same test, but for its sign.
    smaller = np.minimum(frequencies, 1 - frequencies)[:, None]
    sizes = np.maximum(np.round(smaller * n_patients), 1).astype(int)
    variances = (1 - smaller) * reciprocal(smaller * (n_patients - 1))
    distances = np.abs(tests) * np.sqrt(np.abs(variances))
    kurtosis = shares @ standard**4 - 3
    doubtful = (_MAX_KURTOSIS * sizes < kurtosis) & (smaller < _MAX_FREQUENCY)
    for axis, count in enumerate(np.broadcast_to(n_patients, kurtosis.shape)):
        for size in np.unique(sizes[doubtful[:, axis], axis]):
            rows = doubtful[:, axis] & (sizes[:, axis] == size)
            p_values = _tail_of_mean(
                standard[:, axis], shares, count, size, distances[rows, axis]
            )
            z_scores = -ndtri(p_values / 2)
            plain = tests[rows, axis]
            overstated = np.abs(plain) > z_scores + _TOLERANCE
            tests[rows, axis] = np.where(
                overstated, np.copysign(z_scores, plain), plain
            )
    return tests


def _tail_of_mean(
    scores: NDArray, shares: NDArray, n_patients: float, size: int, distances: NDArray
) -> NDArray:
    """Return the chance that the mean score of `size` patients is so far from zero."""
    step = _GRID_STEP * np.sqrt(size)
    cells = np.round(scores / step).astype(int)
    # No sum of distinct standard scores passes sqrt(size * n_patients).
    farthest = np.sqrt(n_patients) / _GRID_STEP + np.abs(cells).max() + size
    length = next_fast_len(2 * int(farthest), real=True)
    one_draw = fft(np.bincount(cells % length, shares, length))
    chances = irfft(_without_replacement(one_draw, n_patients, size), length)
    sums = fftfreq(length, 1 / length) - size * (shares @ cells)
    tail = np.bincount(np.abs(sums).round().astype(int), chances)[::-1].cumsum()[::-1]
    tail = tail[: np.argmax(np.append(tail, 0) < _LEAST_P_VALUE)]
    # Rounding to the grid must not keep a category from being as far out as itself.
    reached = np.floor(size * distances / step - np.sqrt(size) / 2).astype(int)
    return tail[reached.clip(0, len(tail) - 1)].clip(max=1)


def _without_replacement(one_draw: NDArray, n_patients: float, size: int) -> NDArray:
    """Turn the Fourier transform of one draw into the real one of a sum of `size`.

    The latter is a mean of products over distinct patients. Newton's identities give it
    from the means of powers, which are the transforms of one patient drawn repeatedly.
    """
    length = len(one_draw)
    repeats = np.arange(1, size + 1)
    repeated = one_draw[np.outer(repeats, np.arange(length // 2 + 1)) % length]
    sums = np.ones((size + 1, repeated.shape[1]), dtype=complex)
    for count in repeats:
        left = np.arange(count, 0, -1)
        factors = -n_patients / count * np.cumprod(-left / (n_patients - left + 1))
        sums[count] = factors @ (repeated[:count] * sums[count - 1 :: -1])
    return sums[size]
