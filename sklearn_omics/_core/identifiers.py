"""Identifiers as text, and mappings from one kind of identifier to another."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import show_both_kinds
from sklearn_omics._core.messages import preview

ENSEMBL_VERSION = re.compile(r"(ENS[A-Z]*\d+)\.\d+")


def as_name(value: Any) -> str:
    """Write an identifier as text; pandas turns integers with gaps into floats."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def look_up(spellings: list[NDArray], mapping: Any, parameter: str) -> NDArray:
    """Map some names, by the first of their spellings that is known; else to None.

    An Ensembl id that is unknown as it stands is looked up without its version.
    `mapping` may also be a table of genes, as from ``fetch_genes``.
    """
    if isinstance(mapping, pd.DataFrame):
        mapping = _symbols_by_id(mapping, parameter)
    known = _as_dict(mapping, parameter)
    unversioned = _without_versions(known)

    def first_known(names: tuple[str, ...]) -> str | None:
        for name in names:
            if value := known.get(name) or unversioned.get(without_version(name)):
                return value
        return None

    found = [first_known(names) for names in zip(*spellings, strict=True)]
    if not any(found):
        raise ValueError(
            f"The keys of {parameter} match nothing. "
            f"{show_both_kinds(known, spellings[0])}"
        )
    return np.array(found, dtype=object)


def _as_dict(mapping: Any, parameter: str) -> dict[str, str]:
    pairs = pd.Series(mapping).dropna()
    keys = map(as_name, pairs.index.tolist())
    values = map(as_name, pairs.tolist())
    known: dict[str, str] = {}
    for key, value in zip(keys, values, strict=True):
        if value and known.setdefault(key, value) != value:
            raise ValueError(
                f"{parameter} maps '{key}' to {preview([known[key], value])}. Keep one."
            )
    return known


def without_version(name: str) -> str:
    """Return an Ensembl id without its version, and any other name as it is."""
    match = name.startswith("ENS") and ENSEMBL_VERSION.fullmatch(name)
    return match[1] if match else name


def _without_versions(known: dict[str, str]) -> dict[str, str | None]:
    """Map the Ensembl ids without their versions; to None where versions disagree."""
    values: dict[str, str | None] = {}
    for key, value in known.items():
        if key.startswith("ENS"):
            stable = without_version(key)
            values[stable] = value if values.get(stable, value) == value else None
    return values


def _symbols_by_id(genes: pd.DataFrame, parameter: str) -> pd.Series:
    """Map every identifier in a table of genes to the symbol in its row."""
    if "symbol" not in genes:
        raise ValueError(
            f"{parameter} is a table without a column 'symbol'; it has "
            f"{preview(genes.columns)}. Pass the column of genes, indexed by probe."
        )
    symbols = genes["symbol"]
    columns = [genes[name] for name in ("ensembl", "entrez") if name in genes]
    by_id = [symbols.set_axis(ids.astype(object)) for ids in columns]
    # Row numbers must not pass for Entrez ids.
    if genes.index.name is not None or genes.index.dtype.kind != "i":
        by_id.append(symbols)
    if "other_ensembl" in genes:
        others = genes["other_ensembl"].set_axis(symbols).dropna().astype(str)
        others = others.str.split().explode()
        by_id.append(pd.Series(others.index, others.to_numpy(object)))
    pairs = pd.concat([symbols.iloc[:0], *by_id])
    return pairs[pairs.index.notna()]
