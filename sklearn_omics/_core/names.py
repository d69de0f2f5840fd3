"""Arrays of column names, which every step of every fold compares and parses again."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Result = TypeVar("Result")
OfNames = Callable[[NDArray], Result]


def default_names(n_features: int) -> NDArray:
    """Return scikit-learn's names for the columns of an array."""
    return _numbered_names(n_features).copy()


@lru_cache(maxsize=4)
def _numbered_names(n_features: int) -> NDArray:
    return np.array([f"x{position}" for position in range(n_features)], dtype=object)


def column_names(columns: pd.Index) -> NDArray:
    """Return labels as strings, so that reordered integers are noticed too."""
    if isinstance(columns, pd.MultiIndex):
        return np.array([":".join(map(str, parts)) for parts in columns], dtype=object)
    # Only pandas' own dtype for text is inferred as such when a label is missing.
    if columns.inferred_type == "string" and (
        columns.dtype == object or not columns.hasnans
    ):
        return np.asarray(columns, dtype=object)
    return np.array([str(label) for label in columns], dtype=object)


def same_names(first: NDArray | None, second: NDArray | None) -> bool:
    """Compare column names."""
    if first is None or second is None:
        return first is second
    if len(first) != len(second):
        return False
    # The bytes of an array of objects are their addresses, and steps share the strings.
    return first.tobytes() == second.tobytes() or first.tolist() == second.tolist()


def cache_by_names(size: int) -> Callable[[OfNames[Result]], OfNames[Result]]:
    """Do as `lru_cache` does for a function of names, without hashing them all."""

    def decorate(function: OfNames[Result]) -> OfNames[Result]:
        recent: list[tuple[NDArray, Result]] = []

        @wraps(function)
        def cached(names: NDArray) -> Result:
            entries = recent.copy()  # Another thread may replace them meanwhile.
            for entry in entries:
                if same_names(entry[0], names):
                    break
            else:
                entry = names.copy(), function(names)
            others = [other for other in entries if other is not entry]
            recent[:] = [entry, *others][:size]
            return entry[1]

        return cached

    return decorate
