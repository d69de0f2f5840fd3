"""How the columns of one block are scaled."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import Moments, reciprocal


def column_factors(
    moments: Moments, indicator: NDArray, n_variables: int, scale: bool
) -> NDArray:
    """Return what multiplies each centred column of one block.

    Gaps count as the mean, also in the SD. Beside numbers, a categorical variable
    weighs as in the factor analysis of mixed data.
    """
    varies = moments.std > 0
    factors = reciprocal(moments.std * np.sqrt(moments.observed)) if scale else varies
    if not indicator.any():
        return factors.astype(np.float64)
    divisor = n_variables if indicator.all() else 1
    frequencies = np.where(indicator & varies, moments.mean, 0)
    return np.where(indicator, reciprocal(np.sqrt(divisor * frequencies)), factors)
