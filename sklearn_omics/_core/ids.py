"""Matching samples by id, and explaining why they do not match."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.messages import preview
from sklearn_omics._core.table import as_pandas, column_names

_LIKELY_CAUSES: list[tuple[Callable[[str], str], str]] = [
    (
        lambda name: name.strip().lower(),
        "They differ only in letter case or spaces: use index.str.strip().str.upper().",
    ),
    (
        lambda name: re.sub(r"^X(?=\d)", "", re.sub(r"[-._ ]", "-", name)),
        "They differ only in punctuation, as when R turns dashes into dots: use "
        "index.str.replace('.', '-').",
    ),
    (
        lambda name: re.sub(r"[-._]", "-", name)[:12] if name[:4] == "TCGA" else name,
        "They look like TCGA barcodes of different lengths, such as samples against "
        "patients: use sklearn_omics.io.samples_to_patients.",
    ),
    (
        lambda name: name.lstrip("0").removesuffix(".0"),
        "One side seems to have been read as numbers: read the ids as text.",
    ),
]


def has_ids(table: Any) -> bool:
    """Say whether a table has an index of its own, not just row numbers."""
    return isinstance(table, pd.DataFrame | pd.Series) and not table.index.equals(
        pd.RangeIndex(len(table))
    )


def unique_ids(table: pd.DataFrame | pd.Series, label: str) -> pd.Index:
    """Return the sample ids as text, refusing repeated and missing ones."""
    if isinstance(table.index, pd.MultiIndex) or table.index.hasnans:
        raise ValueError(
            f"{label} needs one sample id in every row of its index. Drop the rows "
            "without one, or the extra index levels."
        )
    ids = table.index.astype(str)
    if not ids.is_unique:
        raise ValueError(
            f"{label} has duplicated sample ids: "
            f"{preview(ids[ids.duplicated()].unique())}. Keep one row of each, or "
            "average them with groupby(level=0).mean()."
        )
    return ids


def check_same_order(X: Any, y: Any, label: str = "y") -> None:
    """Refuse two tables of one length whose ids, if both have some, differ."""
    if not (has_ids(y) and has_ids(X)) or len(X) != len(y) or X.index.equals(y.index):
        return
    first, second = X.index.astype(str), y.index.astype(str)
    one_is_numbered = (X.index.dtype.kind == "i") != (y.index.dtype.kind == "i")
    if first.equals(second) or (one_is_numbered and not first.isin(second).any()):
        return
    row = (first != second).argmax()
    raise ValueError(
        f"The rows and {label} are not the same samples in the same order: row {row} "
        f"is '{first[row]}', but '{second[row]}' in {label}. Match them by id, with "
        f"{label}.loc[X.index]{' or survival_target' if label == 'y' else ''}."
    )


def rows_for(table: Any, X: Any, label: str) -> pd.DataFrame:
    """Return a side table's row for each sample of `X`: by id, or else by position.

    Samples that it lacks get missing values.
    """
    frame = pd.DataFrame(as_pandas(table))
    if not (has_ids(frame) and has_ids(X)) and len(frame) == len(X):
        return frame.set_axis(X.index) if has_ids(X) else frame
    if not isinstance(X, pd.DataFrame | pd.Series):
        raise ValueError(
            f"{label} has {len(frame)} rows for {len(X)} samples. Give one row a "
            "sample, or DataFrames with the sample ids in the index."
        )
    sources = unique_ids(frame, label).get_indexer(X.index.astype(str))
    if (sources < 0).all():
        pair = {"X": pd.DataFrame(X), label: frame}
        raise ValueError(f"X and {label} share no sample: {explain_mismatch(pair)}")
    return frame.reset_index(drop=True).reindex(sources).set_axis(X.index)


def explain_mismatch(tables: dict[str, pd.DataFrame]) -> str:
    """Show the ids of two tables that share too few, and the likely cause."""
    examples = "; ".join(
        f"{label} has {preview(table.index[:3])}" for label, table in tables.items()
    )
    return f"{examples}. {_likely_cause(tables)}"


def likely_spelling(first: Any, second: Any) -> str:
    """Return the way in which two sets of ids seem to be spelt differently, if any."""
    sides = [set(map(str, ids)) for ids in (first, second)]
    n_shared = len(sides[0] & sides[1])
    for simplify, cause in _LIKELY_CAUSES:
        if len(set(map(simplify, sides[0])) & set(map(simplify, sides[1]))) > n_shared:
            return cause
    return ""


def _likely_cause(tables: dict[str, pd.DataFrame]) -> str:
    pair = list(tables.items())
    orders = (pair, pair[::-1])
    transposed = [
        label
        for (label, table), (_, other) in orders
        if other.index.astype(str).isin(bare_names(column_names(table.columns))).sum()
        > 1
    ]
    if transposed:
        return (
            f"It seems that {' or '.join(transposed)} is transposed: samples belong in "
            "rows, so pass its .T."
        )
    for (label, table), (_, other) in orders:
        ids = other.index.astype(str)
        for name, column in table.iloc[:, :20].items():
            if column.dtype.kind != "f" and column.astype(str).isin(ids).mean() > 0.5:
                return f"The ids of {label} are in a column: use set_index({name!r})."
    (_, first), (_, second) = pair
    n_shared = first.columns.isin(second.columns).sum()
    return likely_spelling(first.index, second.index) or (
        "Their columns match instead, so both may be transposed: samples go in rows."
        if n_shared > max(1, first.shape[1] / 2)
        else "Both need the same sample ids in their index."
    )
