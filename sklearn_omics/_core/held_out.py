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
# Rounding keeps identical rows tied, whatever their place in a matrix product. No other
# risks have just so many decimals, so these also tell risks that have lost their name.
_DECIMALS = 12


class HeldOutRisk(np.ndarray):
    """The cross-validated risks of samples that have no ids."""

    def __array_wrap__(
        self, array: NDArray, context: Any = None, return_scalar: bool = False
    ) -> Any:
        return array[()] if return_scalar else array.view(HeldOutRisk)


def rounded(risk: NDArray) -> NDArray:
    """Round pooled risks to the decimals by which they are known."""
    return risk.round(_DECIMALS)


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
        cross_validated = _is_named_held_out(risk) or _has_held_out_values(risk)
    return HELD_OUT_INFLATION if cross_validated else 1.0


def _has_held_out_values(risk: Any) -> bool:
    values = np.asarray(risk)
    if values.dtype != np.float64 or not ((values >= 0) & (values <= 1)).all():
        return False
    # The tolerance is that of read_csv, whose default parser can miss the last bit.
    is_rounded = np.allclose(values, rounded(values), rtol=0, atol=1e-15)
    return is_rounded and not np.allclose(values, values.round(9), rtol=0, atol=1e-15)


def _is_named_held_out(risk: Any) -> bool:
    if isinstance(risk, pd.Series):
        return risk.name == HELD_OUT_NAME
    if isinstance(risk, pd.DataFrame):
        return risk.columns.name == HELD_OUT_NAME or HELD_OUT_NAME in risk.columns
    return isinstance(risk, HeldOutRisk)
