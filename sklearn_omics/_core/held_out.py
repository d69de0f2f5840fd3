"""Recognising cross-validated risks, whose tests and intervals must be wider.

Each patient's outcome helps to fit the models that score the other patients. On noise,
the agreement between pooled risks and outcomes is therefore a sum over pairs of
patients in which every pair stands twice, once in each patient's risk. That doubles
its variance against what a test of fixed risks assumes.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

# A name follows a Series through sorting, cutting into groups, and to_csv.
HELD_OUT_NAME = "held_out_risk"
HELD_OUT_INFLATION = 2.0


class HeldOutRisk(np.ndarray):
    """The cross-validated risks of samples that have no ids."""

    def __array_wrap__(
        self, array: NDArray, context: Any = None, return_scalar: bool = False
    ) -> Any:
        return array[()] if return_scalar else array.view(HeldOutRisk)


def mark_held_out(risk: NDArray, ids: pd.Index | None, classes: Any = None) -> Any:
    """Label cross-validated risks; several classes get one column each."""
    if risk.ndim == 2:
        return pd.DataFrame(risk, ids, pd.Index(classes, name=HELD_OUT_NAME))
    if ids is None:
        return risk.view(HeldOutRisk)
    return pd.Series(risk, ids, name=HELD_OUT_NAME)


def variance_inflation(risk: Any, cross_validated: bool | None = None) -> float:
    """Return the factor on the variance of a statistic that takes risks as fixed."""
    if cross_validated is None:
        cross_validated = _is_held_out(risk)
    return HELD_OUT_INFLATION if cross_validated else 1.0


def _is_held_out(risk: Any) -> bool:
    if isinstance(risk, pd.Series):
        return risk.name == HELD_OUT_NAME
    if isinstance(risk, pd.DataFrame):
        return risk.columns.name == HELD_OUT_NAME or HELD_OUT_NAME in risk.columns
    return isinstance(risk, HeldOutRisk)
