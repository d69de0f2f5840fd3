"""Whether a block's columns follow the genome, and whether it is segmented."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import Standardized, column_moments, with_fewest_rows

_WINDOW = 8
_MAX_CELLS = 2**21


def is_segmented(values: NDArray) -> bool:
    """Say whether most neighbours are equal, which leaves no noise to remove."""
    steps = np.diff(values[:, :5000], axis=1)
    return bool(2 * np.count_nonzero(steps == 0) > np.count_nonzero(steps == steps))


def order_z_score(values: NDArray) -> float:
    """Compare the agreement of nearby columns with that of shuffled ones.

    The mean and the variance under shuffling are known, so nothing is drawn.
    """
    values = values[:, : max(_MAX_CELLS // len(values), 2000)]
    n_features = values.shape[1]
    if n_features <= 2 * _WINDOW:
        return 0.0
    moments = column_moments(values)
    centred = Standardized(values, moments.mean, 1.0 * (moments.std > 0)).dense()
    centred -= centred.mean(axis=1, keepdims=True)
    if not (
        spread := np.median(np.abs(centred.ravel()[:: centred.size // 50_000 | 1]))
    ):
        return 0.0
    centred /= spread
    np.clip(centred, -2.5 / 0.6745, 2.5 / 0.6745, out=centred)
    centred -= centred.mean(axis=1, keepdims=True)

    squares = np.einsum("tg,tg->g", centred, centred)
    gram = with_fewest_rows(Standardized.of(centred)).gram()
    n_pairs = n_features * (n_features - 1)
    mean = -squares.sum() / n_pairs
    variance = (np.vdot(gram, gram) - squares @ squares) / n_pairs - mean**2
    lags = np.arange(1, _WINDOW)
    products = [
        np.einsum("tg,tg->", centred[:, lag:], centred[:, :-lag]) for lag in lags
    ]
    weights, counts = _WINDOW - lags, n_features - lags
    excess = weights @ (products - counts * mean)
    z_score = excess / np.sqrt(variance * (weights**2 @ counts) + 1e-300)
    # With few strong patterns the null is skewed, like a chi-squared (Wilson-Hilferty).
    freedom = n_features / 4 * gram.trace() ** 2 / np.vdot(gram, gram)
    spread = np.sqrt(2 / (9 * freedom))
    return float((np.cbrt(1 + 3 * z_score * spread) - 1) / spread + spread)
