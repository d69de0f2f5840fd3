"""The v-tests of MFA and MCA: how far a category lies from the centre of an axis."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.linalg import column_moments, reciprocal
from sklearn_omics._core.patients import patient_codes
from sklearn_omics._core.weights import SampleWeights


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
