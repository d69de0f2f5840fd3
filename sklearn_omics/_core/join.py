"""Joining blocks into one flat table."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations, groupby, permutations
from typing import Any

import numpy as np
import pandas as pd

from sklearn_omics._core.blocks import split_name
from sklearn_omics._core.ids import (
    as_text,
    check_row_numbers,
    has_ids,
    index_by_shared_ids,
    is_numbered_beside,
    only_row_numbers,
    unique_ids,
)
from sklearn_omics._core.messages import check_option, preview, warn
from sklearn_omics._core.mismatch import explain_mismatch, likely_spelling
from sklearn_omics._core.table import Levels, Table, as_pandas, as_table


def join_blocks(blocks: Mapping[str, Any] | Any, *, how: str = "inner") -> pd.DataFrame:
    """Join blocks of features into one table, matching the samples by id.

    Parameters
    ----------
    blocks : mapping of str to DataFrame, Series or AnnData, or one MuData
        Each block has samples in rows, and their ids in the index or in a column. Text
        columns become categorical.
    how : {"inner", "outer"}, default="inner"
        Keep the samples that every block has, with a warning that names the others,
        or keep all, with NaN where a block lacks a sample.

    Returns
    -------
    DataFrame of shape (n_samples, n_features)
        Columns are named ``block:feature``; rows follow the first block. A float32
        block stays float32.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics import join_blocks
    >>> expression = pd.DataFrame({"TP53": [7.1, 5.2]}, index=["p1", "p2"])
    >>> copy_number = pd.DataFrame({"TP53": [-0.8, 0.1]}, index=["p2", "p1"])
    >>> join_blocks({"expr": expression, "cna": copy_number})
        expr:TP53  cna:TP53
    p1        7.1       0.1
    p2        5.2      -0.8
    """
    check_option(how, "how", ("inner", "outer"))
    blocks = getattr(blocks, "mod", blocks)
    if not isinstance(blocks, Mapping) or not blocks:
        raise TypeError(
            "join_blocks takes a mapping of names to tables, such as "
            "{'expr': expression, 'cna': copy_number}, or one MuData."
        )
    frames = _with_ids({name: _as_frame(name, block) for name, block in blocks.items()})
    ids = {name: unique_ids(frame, f"Block '{name}'") for name, frame in frames.items()}
    samples = _shared_samples(frames, ids, how)
    _report_unmatched(ids, samples)
    index = _callers_labels(samples, [frame.index for frame in frames.values()])
    tables = {name: _read_block(name, frame) for name, frame in frames.items()}
    # Neighbouring blocks of one precision share their memory, which is quick to slice.
    runs = [
        _side_by_side({name: tables[name] for name in names}, ids, samples).to_frame()
        for _, names in groupby(tables, key=lambda name: tables[name].values.dtype)
    ]
    joined = pd.concat(runs, axis=1, ignore_index=True) if runs[1:] else runs[0]
    # pandas' own dtype for text would make every step build the strings anew.
    names = np.concatenate([run.columns for run in runs])
    joined.columns = pd.Index(names, dtype=object)
    joined.index = index
    return joined


def _side_by_side(
    tables: dict[str, Table], ids: dict[str, pd.Index], samples: pd.Index
) -> Table:
    """Put the rows of some blocks in the order of `samples`, with NaN where absent."""
    columns = [f"{name}:{column}" for name in tables for column in tables[name].names]
    dtype = np.result_type(*(table.values for table in tables.values()))
    values = np.full((len(samples), len(columns)), np.nan, dtype=dtype)
    levels: Levels = {}
    start = 0
    for name, table in tables.items():
        targets = samples.get_indexer(ids[name])
        kept = slice(None) if targets.min() >= 0 else targets >= 0
        values[targets[kept], start : start + table.shape[1]] = table.values[kept]
        levels |= {start + column: found for column, found in table.levels.items()}
        start += table.shape[1]
    return Table(values, np.array(columns, dtype=object), None, levels)


def _as_frame(name: Any, block: Any) -> pd.DataFrame:
    if not isinstance(name, str) or split_name(f"{name}:gene") != (name, "gene"):
        raise ValueError(
            f"{name!r} cannot name a block. Use a word such as 'expr', without ':' or "
            "'__', that does not look like a chromosome."
        )
    if hasattr(block, "mod") and hasattr(block, "obs_names"):
        raise TypeError(
            f"Block '{name}' is a MuData. Pass it alone: join_blocks(mdata)."
        )
    if hasattr(block, "obs_names"):
        frame = (block.to_memory() if block.isbacked else block).to_df()
        # AnnData numbers its rows, as text, when it is given no ids.
        numbered = frame.index.equals(pd.RangeIndex(len(frame)).astype(str))
        return frame.reset_index(drop=True) if numbered else frame
    block = as_pandas(block)
    if isinstance(block, pd.Series):
        return block.to_frame()
    if not isinstance(block, pd.DataFrame):
        raise TypeError(
            f"Block '{name}' is a {type(block).__name__}, which has no sample ids. "
            "Pass a DataFrame with the ids in its index."
        )
    return block


def _with_ids(frames: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Move ids from columns into the index, and refuse a block left without any."""
    frames = dict(frames)
    for name, other in permutations(frames, 2):
        label = f"block '{name}'"
        frames[name] = index_by_shared_ids(frames[name], frames[other], label)
    for pair in combinations(frames, 2):
        check_row_numbers({f"block '{name}'": frames[name] for name in pair})
    for name, other in permutations(frames, 2):
        if is_numbered_beside(frames[name].index, frames[other].index):
            raise only_row_numbers(f"Block '{name}'", frames[other].index)
        neither_has_ids = not has_ids(frames[name]) and not has_ids(frames[other])
        if neither_has_ids and len(frames[name]) != len(frames[other]):
            raise ValueError(
                f"Blocks '{name}' and '{other}' have no sample ids and differ in "
                "length. Put the ids in the index with set_index."
            )
    return frames


def _read_block(name: str, frame: pd.DataFrame) -> Table:
    try:
        return as_table(frame)
    except ValueError as error:
        raise ValueError(f"Block '{name}': {error}") from None


def _shared_samples(
    frames: dict[str, pd.DataFrame], ids: dict[str, pd.Index], how: str
) -> pd.Index:
    def overlaps_another(name: str) -> bool:
        return any(ids[name].isin(ids[other]).any() for other in ids if other != name)

    first, *others = ids
    samples = ids[first]
    for name in others:
        shared = samples.isin(ids[name])
        # In an outer join, a third block may be what ties two together.
        tied = how == "outer" and overlaps_another(first) and overlaps_another(name)
        if not (tied or shared.any()):
            pair = {f"block '{key}'": frames[key] for key in (first, name)}
            raise ValueError(f"No sample is in every block: {explain_mismatch(pair)}")
        if how == "inner":
            samples = samples[shared]
        else:
            samples = samples.union(ids[name], sort=False)
    return samples


def _report_unmatched(ids: dict[str, pd.Index], samples: pd.Index) -> None:
    """Name the samples that were dropped, and ids that are spelt in two ways."""
    spellings = [likely_spelling(*pair) for pair in combinations(ids.values(), 2)]
    spelling = next(filter(None, spellings), "")
    reports = []
    for name, block_ids in ids.items():
        lost = block_ids[~block_ids.isin(samples)]
        if len(lost):
            reports.append(f"{len(lost)} of '{name}' ({preview(lost, 3)})")
    if reports:
        warn(
            f"join_blocks kept the {len(samples)} samples that every block has, and "
            f"dropped {', '.join(reports)}. "
            + (spelling or "Pass how='outer' to keep them.")
        )
    elif spelling:
        warn(f"join_blocks gave some samples two rows. {spelling}")


def _callers_labels(samples: pd.Index, indexes: list[pd.Index]) -> pd.Index:
    """Turn ids, which are compared as text, back into the labels that came in."""
    first, *others = indexes
    labels = first.append([other for other in others if other.dtype == first.dtype])
    labels = labels.unique()
    positions = as_text(labels).get_indexer(samples)
    return (labels[positions] if positions.min() >= 0 else samples).rename(first.name)
