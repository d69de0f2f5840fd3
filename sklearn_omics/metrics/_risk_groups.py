"""Cutting risks into named groups."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.messages import check_count
from sklearn_omics._core.models import last_step
from sklearn_omics._core.predictions import training_summary

_NAMES = {2: ["low", "high"], 3: ["low", "middle", "high"]}


def risk_cutoffs(risk: NDArray, n_groups: int) -> NDArray:
    """Return the quantiles that cut risks into equal groups."""
    check_count(n_groups, "n_groups", 2)
    return np.unique(np.quantile(risk, np.arange(1, n_groups) / n_groups))


def training_cutoffs(model: Any, n_groups: int) -> NDArray:
    """Return the cut-offs that the model's training risks give."""
    final, _ = last_step(model)
    if training_summary(final).risk_quantiles_ is None:
        raise ValueError(
            f"{type(final).__name__} keeps no training risks. Pass cutoffs=, such as "
            "the median of its predictions for the training patients."
        )
    return risk_cutoffs(final.risk_quantiles_, n_groups)


def risk_groups(risk: NDArray, cutoffs: ArrayLike) -> pd.Categorical:
    """Name each risk's group. A risk on a cut-off, up to rounding, goes below it."""
    bounds = np.array(cutoffs, dtype=np.float64, ndmin=1)
    if not (len(bounds) and np.isfinite(bounds).all() and (np.diff(bounds) > 0).all()):
        raise ValueError(f"cutoffs must be increasing risks; got {cutoffs!r}.")
    n_groups = len(bounds) + 1
    names = _NAMES.get(n_groups, [f"group {number + 1}" for number in range(n_groups)])
    codes = (bounds + 1e-10 * np.abs(bounds)).searchsorted(risk)
    return pd.Categorical.from_codes(codes, names, ordered=True)
