"""Categorical columns: matching levels by value, and indicator columns."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.messages import preview, warn
from sklearn_omics._core.table import Levels, Table

# With this many rows, a column that never repeats a value holds ids.
_MIN_ROWS_OF_IDS = 15


def level_key(level: Any) -> Any:
    """Return what identifies a level, so that 1, 1.0 and "1" are one."""
    try:
        return float(level)
    except (TypeError, ValueError):
        return str(level)


def level_label(level: Any) -> str:
    """Write a level as users expect it: 1, not 1.0."""
    return f"{level:.12g}" if isinstance(level, float) else str(level)


def match_levels(table: Table, levels: Levels, *, refuse_unseen: bool = False) -> Table:
    """Recode a table to the levels of training. Unseen ones become missing."""
    if table.levels == levels:
        return table
    for position in table.levels.keys() - levels.keys():
        _require_numbers(table, position)
    values, unseen = table.values.astype(np.float64), []
    for position in table.levels.keys() | levels.keys():
        column = values[:, position]
        observed = ~np.isnan(column)
        found, codes = np.unique(column[observed], return_inverse=True)
        labels = found.tolist()
        if position in table.levels:
            labels = [table.levels[position][int(code)] for code in found]
        meanings = [level_key(label) for label in labels]
        if position in levels:
            known = {level_key(level): i for i, level in enumerate(levels[position])}
            unseen += [
                f"{table.names[position]}={level_label(label)}"
                for label in labels
                if level_key(label) not in known
            ]
            meanings = [known.get(key, np.nan) for key in meanings]
        column[observed] = np.array(meanings, dtype=np.float64)[codes]
    if unseen:
        report_unseen(unseen, refuse=refuse_unseen)
    complete = table.complete and not unseen
    return replace(table, values=values, levels=levels, complete=complete)


def report_unseen(states: list[str], *, refuse: bool = False) -> None:
    """Warn about, or refuse, categories that training did not have."""
    problem = f"These categories were not seen in training: {preview(states)}."
    remedy = "Check their spelling, or merge rare categories beforehand."
    if refuse:
        raise ValueError(f"{problem} {remedy}")
    warn(f"{problem} They carry no information. {remedy}")


def one_hot(table: Table, *, drop_first: bool = False) -> tuple[Table, NDArray]:
    """Replace each categorical column with indicators named ``column=level``.

    Also return the column of `table` that each new column comes from.
    """
    sources = np.arange(table.shape[1])
    if not table.levels:
        return table, sources
    widths = np.ones(table.shape[1], dtype=int)
    for position, levels in table.levels.items():
        widths[position] = len(levels) - drop_first
    sources = sources.repeat(widths)
    values, names = table.values[:, sources], table.names[sources]
    for position, levels in table.levels.items():
        part = slice(*sources.searchsorted([position, position + 1]))
        codes = table.values[:, [position]]
        indicators = codes == np.arange(drop_first, len(levels))
        values[:, part] = np.where(np.isnan(codes), np.nan, indicators)
        names[part] = [
            f"{table.names[position]}={level_label(level)}"
            for level in levels[drop_first:]
        ]
    return Table(values, names, table.index, complete=table.complete), sources


def refuse_id_columns(table: Table) -> None:
    """Refuse text columns with another value in every row."""
    for position, levels in table.levels.items():
        if len(levels) == table.shape[0] >= _MIN_ROWS_OF_IDS:
            raise ValueError(
                f"Column '{table.names[position]}' has another text in every row, "
                f"such as {preview(levels[:2])}. Sample ids belong in the index "
                "(set_index); numbers written with decimal commas need converting."
            )


def _require_numbers(table: Table, position: int) -> None:
    for code, level in enumerate(table.levels[position]):
        if isinstance(level_key(level), str):
            row = int(np.argmax(table.values[:, position] == code))
            raise ValueError(
                f"Found the text '{level}' at {table.locate(row, position)}, which "
                "was numeric in training. Correct it, or replace it with NaN."
            )
