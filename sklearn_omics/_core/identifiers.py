"""Identifiers as text, and mappings from one kind of identifier to another."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import show_both_kinds
from sklearn_omics._core.messages import preview


def as_name(value: Any) -> str:
    """Write an identifier as text; pandas turns integers with gaps into floats."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def look_up(spellings: list[NDArray], mapping: Any, parameter: str) -> NDArray:
    """Map some names, by the first of their spellings that is known; else to None."""
    pairs = pd.Series(mapping).dropna()
    known: dict[str, str] = {}
    for key, value in zip(map(as_name, pairs.index), map(as_name, pairs), strict=True):
        if value and known.setdefault(key, value) != value:
            raise ValueError(
                f"{parameter} maps '{key}' to {preview([known[key], value])}. Keep one."
            )
    found = [
        next(filter(None, map(known.get, own)), None)
        for own in zip(*spellings, strict=True)
    ]
    if not any(found):
        raise ValueError(
            f"The keys of {parameter} match nothing. "
            f"{show_both_kinds(known, spellings[0])}"
        )
    return np.array(found, dtype=object)
