"""The blocks of a flat table, and the columns that parameters name."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.messages import preview, suggest
from sklearn_omics._core.names import cache_by_names
from sklearn_omics._core.table import Table

Blocks = dict[str, NDArray[np.intp]]

_LOCUS = re.compile(r"(?i:chr(\d+|X|Y|MT?|Un)(_\w+)?):|(\d+|X|Y|MT):\d{3}")
# Colons inside a feature's own name: within brackets, as in PC(30:0); after a lipid's
# chain length, as in LPC 18:1 or C16:0; and in alleles such as HLA-A*02:01.
_NOT_A_BLOCK = re.compile(
    r"[^:]*(?:\([^:)]*|\[[^:\]]*|\*\d+):"
    r"|(?:C\d{1,2}|[^:]*(?:[ ._-][A-Za-z]?|[A-Z]{2})\d\d):\d{1,2}(?!\d)"
)
# A block with one of these names holds covariates, whatever the steps declare.
COVARIATE_BLOCKS = ("clin", "clinical", "covar", "covariates")
# More prefixes than this are part of the features' own names, as in TP53:R175H.
MAX_PREFIXES = 20
_HOW_TO_NAME = (
    "Build the table with join_blocks, whose columns are 'block:feature'. In a "
    "Pipeline, keep those names with set_output(transform='pandas'). For an array, "
    "give blocks= a list of widths."
)


def split_name(column: str) -> tuple[str | None, str]:
    """Split ``step__block:feature`` into its block, if any, and its feature."""
    head, colon, feature = column.partition(":")
    block = head.rpartition("__")[2]
    if not colon or not block:
        return None, column
    name = f"{block}:{feature}"
    if _LOCUS.match(name) or (not block.isalpha() and _NOT_A_BLOCK.match(name)):
        return None, column
    return block, feature


def prefix_blocks(columns: NDArray | None) -> Blocks:
    """Group the columns that have a block prefix, in order of appearance."""
    return {} if columns is None else dict(_parse(columns)[0])


def bare_names(columns: NDArray) -> NDArray:
    """Return the names without their block prefixes."""
    return _parse(columns)[1]


def covering_blocks(table: Table) -> Blocks:
    """Group every column: by prefix, and those without one as ``"features"``."""
    blocks = prefix_blocks(table.columns)
    rest = uncovered(blocks, table.shape[1])
    if len(rest):
        blocks["features"] = np.union1d(blocks.get("features", rest), rest)
    return blocks


def named_covariates(table: Table) -> NDArray[np.intp]:
    """Return the columns of the blocks whose very name makes them covariates."""
    blocks = prefix_blocks(table.columns)
    found = [blocks[name] for name in blocks if name.lower() in COVARIATE_BLOCKS]
    return np.sort(np.concatenate(found)) if found else np.empty(0, dtype=np.intp)


def covered(blocks: Blocks) -> NDArray[np.intp]:
    """Return the columns of all the blocks."""
    return np.concatenate([*blocks.values()])


def uncovered(blocks: Blocks, n_features: int) -> NDArray[np.intp]:
    """Return the columns that are in no block."""
    free = np.ones(n_features, dtype=bool)
    for positions in blocks.values():
        free[positions] = False
    return free.nonzero()[0]


def resolve_blocks(blocks: Any, table: Table) -> Blocks:
    """Turn any form of the ``blocks`` parameter into each block's columns."""
    if blocks is None:
        return _blocks_from_prefixes(table)
    if isinstance(blocks, Mapping):
        resolved = {
            str(name): _declared_block(name, columns, table)
            for name, columns in blocks.items()
        }
    elif isinstance(blocks, Integral):
        resolved = _equal_parts(int(blocks), table.shape[1])
    else:
        items = as_list(blocks)
        if items and all(isinstance(item, Integral) for item in items):
            resolved = _blocks_of_widths(items, table.shape[1])
        else:
            resolved = {str(name): block_columns(name, table) for name in items}
    if not resolved:
        raise ValueError(f"blocks= names no block. {_HOW_TO_NAME}")
    shared = np.bincount(covered(resolved)) > 1
    if shared.any():
        raise ValueError(
            f"A feature belongs to one block, but blocks= repeats "
            f"{preview(table.names[shared.nonzero()[0]])}."
        )
    return resolved


def block_columns(block: Any, table: Table) -> NDArray[np.intp]:
    """Return the columns of one block or of a list of them; ``None`` means all."""
    if block is None:
        return np.arange(table.shape[1])
    available = prefix_blocks(table.columns)
    for name in as_list(block):
        if not available:
            raise ValueError(f"X has no block '{name}', nor any other. {_HOW_TO_NAME}")
        if name not in available:
            raise ValueError(
                f"X has no block '{name}'; it has {preview(available)}. Check the "
                "name, and that no earlier step removed all its features."
            )
    return np.sort(np.concatenate([available[name] for name in as_list(block)]))


def one_block(block: Any, table: Table, user: str) -> NDArray[np.intp]:
    """Return the columns for a step that must not mix kinds of measurement.

    By default these are all but a block of covariates.
    """
    names = list(prefix_blocks(table.columns)) if block is None else as_list(block)
    if block is None:
        names = [name for name in names if name.lower() not in COVARIATE_BLOCKS]
    if 1 < len(names) <= MAX_PREFIXES:
        raise ValueError(
            f"{user} works on one block at a time, but got {preview(names)}. Name one, "
            f"as in block='{names[0]}', and add a step for each other block."
        )
    columns = block_columns(block, table)
    if block is not None:
        return columns
    measured = np.setdiff1d(columns, named_covariates(table), assume_unique=True)
    return measured if len(measured) else columns


def select_columns(selection: Any, table: Table, parameter: str) -> NDArray[np.intp]:
    """Return the columns that block names, column names or positions stand for."""
    if selection is None:
        return np.empty(0, dtype=np.intp)
    n_features = table.shape[1]
    items = as_list(selection)
    is_mask = all(isinstance(item, bool | np.bool_) for item in items)
    if is_mask and len(items) == n_features:
        return np.flatnonzero(items)
    blocks = prefix_blocks(table.columns)
    lookup: dict[str, tuple[int, ...]] = {}
    if table.columns is not None and not all(item in blocks for item in items):
        lookup = _cached_lookup(table.columns)
    found = [np.empty(0, dtype=np.intp)]
    for item in items:
        named = lookup.get(str(item), ())
        _refuse_thinned(item, table, parameter)
        if item in blocks:
            found.append(blocks[item])
        elif isinstance(item, Integral) and 0 <= int(item) < n_features:
            if "0" not in lookup:  # Names that count from zero are no gene ids.
                _refuse_name_as_position(int(item), named, table, parameter)
            found.append(np.array([item]))
        elif named:
            found.append(np.array(named))
        elif table.columns is None:
            raise ValueError(
                f"{parameter}= names '{item}', but X has {n_features} unnamed columns. "
                f"Give positions, or keep the names. {_HOW_TO_NAME}"
            )
        else:
            raise ValueError(
                f"{parameter}= names '{item}', which is no block or column of X. "
                + suggest(item, [*blocks, *table.columns])
            )
    chosen = np.zeros(n_features, dtype=bool)
    chosen[np.concatenate(found)] = True
    return np.flatnonzero(chosen)


def _refuse_thinned(block: str, table: Table, parameter: str) -> None:
    """Refuse to give a whole block a role when a selector has left only part of it."""
    if block in (table.thinned or ()):
        raise ValueError(
            f"{parameter}= names the block '{block}', but an earlier SelectFeatures "
            "has dropped columns of it. Keep it whole with SelectFeatures(..., "
            f"covariates='{block}'), select within it by naming it in block=, or let "
            "it compete with covariates=[]."
        )


def _refuse_name_as_position(
    number: int, named: tuple[int, ...], table: Table, parameter: str
) -> None:
    """Ask about a number that is one column's position and another's name."""
    if named and number not in named:
        raise ValueError(
            f"{parameter}= holds {number}, which is the name of one column and the "
            f"position of another. Write names as text: '{table.names[named[0]]}' or "
            f"'{table.names[number]}'."
        )


def feature_lookup(columns: NDArray, block: Any = None) -> dict[str, tuple[int, ...]]:
    """Map each name to its columns: the exact one, or else those of that bare name."""
    positions = block_columns(block, Table.header(columns))
    singles = list(zip(positions.tolist()))
    lookup: dict[str, tuple[int, ...]] = {}
    for name, single in zip(bare_names(columns)[positions], singles, strict=True):
        lookup[name] = lookup.get(name, ()) + single
    lookup.update(zip(columns[positions], singles, strict=True))
    return lookup


def show_both_kinds(genes: Iterable[Any], columns: NDArray) -> str:
    """Show gene names beside the feature names that they fail to match."""
    return (
        f"The names given are like {preview(list(genes)[:3])}; the features are like "
        f"{preview(columns[:3])}. Both need the same kind of identifier and case."
    )


def as_list(value: Any) -> list:
    """Wrap a lone name or number in a list."""
    lone = isinstance(value, str) or not isinstance(value, Iterable)
    return [value] if lone else list(value)


# Folds and search candidates bring the same columns again and again.
_cached_lookup = cache_by_names(2)(feature_lookup)


@cache_by_names(8)
def _parse(columns: NDArray) -> tuple[Blocks, NDArray]:
    pairs = np.array([split_name(column) for column in columns], dtype=object)
    prefixes, features = pairs.reshape(-1, 2).T
    # Beside day_14:7157, day_14:10 is no lipid but a gene of the same block.
    known = set(prefixes.tolist())
    for position in np.flatnonzero(pd.isna(prefixes)):
        head, colon, feature = columns[position].partition(":")
        if colon and head in known and not _LOCUS.match(columns[position]):
            prefixes[position] = head
            features[position] = feature
    codes, names = pd.factorize(prefixes)
    order = codes.argsort(kind="stable")
    order.flags.writeable = features.flags.writeable = False
    bounds = codes[order].searchsorted(np.arange(len(names) + 1))
    positions = (order[start:stop] for start, stop in pairwise(bounds))
    return dict(zip(names, positions, strict=True)), features


def _blocks_from_prefixes(table: Table) -> Blocks:
    blocks = prefix_blocks(table.columns)
    if not blocks:
        raise ValueError(f"X has no blocks. {_HOW_TO_NAME}")
    rest = uncovered(blocks, table.shape[1])
    if len(rest):
        raise ValueError(
            f"{preview(table.names[rest])} belong to no block. Name the blocks to use "
            f"with blocks={list(blocks)[:5]}, or name every column. {_HOW_TO_NAME}"
        )
    if len(blocks) < 2:
        raise ValueError(
            f"X has the block {preview(blocks)} alone, and at least two are needed. "
            "If a selector emptied the others, select within each block: "
            f"SelectFeatures(..., block=...). To use one, pass blocks={list(blocks)}. "
            + _HOW_TO_NAME
        )
    return blocks


def _declared_block(name: Any, columns: Any, table: Table) -> NDArray[np.intp]:
    if isinstance(columns, slice):
        columns = range(table.shape[1])[columns]
    table = replace(table, thinned=None)  # Measurements are there to be selected.
    positions = select_columns(columns, table, f"blocks['{name}']")
    if not len(positions):
        raise ValueError(f"Block '{name}' has no columns. Remove it from blocks=.")
    return positions


def _equal_parts(n_blocks: int, n_features: int) -> Blocks:
    if not 1 <= n_blocks <= n_features:
        raise ValueError(
            f"blocks={n_blocks} cannot be cut from {n_features} feature(s): each "
            "block needs at least one."
        )
    return _numbered(np.array_split(np.arange(n_features), n_blocks))


def _blocks_of_widths(widths: list[int], n_features: int) -> Blocks:
    if min(widths) < 1 or sum(widths) != n_features:
        raise ValueError(
            f"The widths in blocks={widths} must be positive and add up to the "
            f"{n_features} features of X."
        )
    return _numbered(np.split(np.arange(n_features), np.cumsum(widths)[:-1]))


def _numbered(parts: list[NDArray]) -> Blocks:
    return {f"block{number}": columns for number, columns in enumerate(parts)}
