"""What a Display is told about its samples, matched to them by id."""

from __future__ import annotations

from typing import Any

import pandas as pd

from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.messages import preview


def hue_for(hue: Any, X: Any) -> pd.Series | None:
    """Return the class or the number of each sample of `X`; it may be missing."""
    if hue is None:
        return None
    table = rows_for(hue, X, "hue")
    if table.shape[1] != 1:
        raise ValueError(
            f"hue must hold one value a sample, but it has the columns "
            f"{preview(table.columns)}. Pass one of them."
        )
    return table.iloc[:, 0]
