"""The one rule for sample weights.

Only their ratios matter to a fit. Where the lightest row weighs exactly one, weights
are numbers of patients, and tests count those, as FactoMineR's do. Any other weights
tell nothing of the number of patients, and tests use the effective number.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.ids import values_for


class SampleWeights(NamedTuple):
    """Each row's share of the total weight, and the patients that weights count."""

    shares: NDArray
    n_counted: float | None = None

    @property
    def effective_size(self) -> float:
        """Return the patients counted, or else Kish's number of equal rows."""
        if self.n_counted is not None:
            return self.n_counted
        return float(1 / np.square(self.shares).sum())


def sample_weights(sample_weight: Any, X: Any, n_samples: int) -> SampleWeights:
    """Check the weights of the rows of `X`; a Series is matched by id."""
    if sample_weight is None:
        return SampleWeights(np.full(n_samples, 1 / n_samples))
    if isinstance(sample_weight, pd.Series | pd.DataFrame | Mapping):
        sample_weight = values_for(sample_weight, X, "sample_weight")
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape != (n_samples,):
        raise ValueError(
            f"sample_weight needs one number for each of the {n_samples} samples; "
            f"got shape {weights.shape}."
        )
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise ValueError(
            "sample_weight must be finite and non-negative for every sample, and not "
            "all weights zero."
        )
    are_counts = weights[weights > 0].min() == 1
    total = float(weights.sum())
    return SampleWeights(weights / total, total if are_counts else None)
