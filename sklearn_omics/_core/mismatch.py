"""Explaining why the sample ids of two tables do not match."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from itertools import permutations
from typing import Any

import pandas as pd

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.messages import preview
from sklearn_omics._core.names import column_names


def _without_punctuation(name: str) -> str:
    # R also puts an X before a name that starts with a digit.
    return re.sub(r"^X(?=\d)|[-._ ]", "", name)


def _tcga_patient(name: str) -> str:
    return _without_punctuation(name)[:10] if name.startswith("TCGA") else name


# Each entry undoes one way of spelling an id, and tells the user how to do the same.
_SPELLINGS: list[tuple[Callable[[str], str], str]] = [
    (
        lambda name: name.strip().lower(),
        "They differ only in letter case or spaces: use index.str.strip().str.upper().",
    ),
    (
        lambda name: name.lstrip("0").removesuffix(".0"),
        "One side seems to have been read as numbers: read the ids as text.",
    ),
    (
        lambda name: _without_punctuation(name).lower(),
        "They differ only in punctuation, as when R turns dashes into dots: spell both "
        "alike, for instance with index.str.replace('[-._ ]', '', regex=True).",
    ),
    (
        _tcga_patient,
        "They look like TCGA barcodes of different lengths, such as samples against "
        "patients: use sklearn_omics.io.samples_to_patients.",
    ),
]


def likely_spelling(first: Iterable[Any], second: Iterable[Any]) -> str:
    """Say how the unmatched ids of two tables seem to be spelt differently, if so."""
    first_ids = set(map(str, first))
    second_ids = set(map(str, second))
    only_first = sorted(first_ids - second_ids)
    only_second = sorted(second_ids - first_ids)
    for simplify, remedy in _SPELLINGS:
        spelt = {simplify(name): name for name in only_second}
        for name in only_first:
            if simplify(name) in spelt:
                twin = spelt[simplify(name)]
                return f"Ids such as '{name}' and '{twin}' do not match. {remedy}"
    return ""


def explain_mismatch(tables: dict[str, pd.DataFrame]) -> str:
    """Show the ids of two tables that share too few, and the likely cause."""
    examples = "; ".join(
        f"{label} has {preview(table.index[:3])}" for label, table in tables.items()
    )
    return f"{examples}. {_likely_cause(tables)}"


def _likely_cause(tables: dict[str, pd.DataFrame]) -> str:
    pairs = list(permutations(tables, 2))
    transposed = [
        label for label, other in pairs if _has_in_header(tables[label], tables[other])
    ]
    if transposed:
        return (
            f"It seems that {' or '.join(transposed)} is transposed: samples belong in "
            "rows, so pass its .T."
        )
    for label, other in pairs:
        ids = list(map(str, tables[other].index))
        for name, column in tables[label].iloc[:, :20].items():
            if column.dtype.kind != "f" and column.astype(str).isin(ids).mean() > 0.5:
                return f"The ids of {label} are in a column: use set_index({name!r})."
    first, second = tables.values()
    spelling = likely_spelling(first.index, second.index)
    if spelling:
        return spelling
    if first.columns.isin(second.columns).sum() > max(1, first.shape[1] / 2):
        return (
            "Their columns match instead, so both may be transposed: samples go in "
            "rows."
        )
    return "Both need the same sample ids in their index."


def _has_in_header(table: pd.DataFrame, other: pd.DataFrame) -> bool:
    """Say whether the other table's ids are among this one's column names."""
    header = bare_names(column_names(table.columns))
    return len(set(map(str, other.index)).intersection(header)) > 1
