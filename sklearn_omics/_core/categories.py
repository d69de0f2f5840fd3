"""Categorical columns: matching levels by value, and indicator columns."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.evaluating import in_our_fold
from sklearn_omics._core.levels import Levels, level_key
from sklearn_omics._core.linalg import column_moments, take
from sklearn_omics._core.messages import preview, warn
from sklearn_omics._core.saving import saved_as
from sklearn_omics._core.table import Table

# With this many rows, a column that never repeats a value holds ids.
_MIN_ROWS_OF_IDS = 15


def state_name(column: str, level: Any) -> str:
    """Name a category, writing 1 for 1.0."""
    return f"{column}={level:.12g}" if isinstance(level, float) else f"{column}={level}"


def match_levels(
    table: Table, levels: Levels, *, unseen: Literal["warn", "raise", "keep"] = "warn"
) -> Table:
    """Recode a table to the levels of training.

    Unseen levels become missing with a warning, are refused, or are appended.
    """
    if table.levels == levels:
        return table
    for position in table.levels.keys() - levels.keys():
        _require_numbers(table, position)
    # Thousands of gene states share a few lists of levels, and are recoded together.
    alike = defaultdict(list)
    for position in sorted(table.levels.keys() | levels.keys()):
        alike[id(table.levels.get(position)), id(levels.get(position))].append(position)
    values = table.values.copy(order="K")
    levels = dict(levels)
    new_states = []
    for positions in alike.values():
        codes, labels = _distinct_values(table, positions)
        meanings = [level_key(label) for label in labels]
        if positions[0] in levels:
            known = _places(levels[positions[0]])
            new = [code for code, key in enumerate(meanings) if key not in known]
            if new and unseen == "keep":
                extended = levels[positions[0]] + [labels[code] for code in new]
                levels.update(dict.fromkeys(positions, extended))
                known = _places(extended)
            else:
                new_states += [
                    state_name(name, labels[code])
                    for code in new
                    for name in table.names[positions][(codes == code).any(axis=0)]
                ]
            meanings = [known.get(key, np.nan) for key in meanings]
        # The code of a missing value is -1, which picks the last entry.
        values[:, positions] = np.array([*meanings, np.nan])[codes]
    if new_states:
        report_unseen(new_states, refuse=unseen == "raise")
    complete = table.complete and not new_states
    return replace(table, values=values, levels=levels, complete=complete)


def match_kinds(table: Table, was_numeric: NDArray[np.bool_]) -> Table:
    """Require numbers where training had them, and pass other columns on as they are.

    This serves the steps that only hand text on, and so need not keep its values.
    """
    levels = {key: found for key, found in table.levels.items() if not was_numeric[key]}
    return match_levels(table, levels)


def _distinct_values(table: Table, positions: list[int]) -> tuple[NDArray, list]:
    """Return the codes of some columns' cells, and the value or level of each code."""
    cells = table.values[:, positions]
    codes, found = pd.factorize(cells.ravel(), sort=True)
    labels = found.tolist()
    if positions[0] in table.levels:
        labels = [table.levels[positions[0]][int(code)] for code in labels]
    return codes.reshape(cells.shape), labels


def _places(levels: list) -> dict[Any, int]:
    return {level_key(level): place for place, level in enumerate(levels)}


def report_unseen(states: list[str], *, refuse: bool = False) -> None:
    """Warn about, or refuse, categories that training did not have."""
    problem = f"These categories were not seen in training: {preview(states)}."
    remedy = "Check their spelling, or merge rare categories beforehand."
    if refuse:
        raise ValueError(f"{problem} {remedy}")
    # A fold is part of one table, so a level that its training lacks is only rare.
    if not in_our_fold():
        warn(f"{problem} They carry no information. {remedy}")


def one_hot(table: Table, *, drop_first: bool = False) -> tuple[Table, NDArray]:
    """Replace each categorical column with indicators named ``column=level``.

    Also return the column of `table` that each new column comes from.
    """
    sources = term_sources(table.shape[1], table.levels, drop_first=drop_first)
    if not table.levels:
        return table, sources
    first = 1 if drop_first else 0
    values = take(table.values, sources, axis=1)
    names = table.names[sources]
    for position, levels in table.levels.items():
        terms = slice(*sources.searchsorted([position, position + 1]))
        codes = table.values[:, [position]]
        indicators = codes == np.arange(first, len(levels))
        values[:, terms] = np.where(np.isnan(codes), np.nan, indicators)
        names[terms] = [
            state_name(table.names[position], level) for level in levels[first:]
        ]
    return Table(values, names, table.index, complete=table.complete), sources


def term_sources(n_columns: int, levels: Levels, *, drop_first: bool) -> NDArray:
    """Return the column that each term of `one_hot` comes from."""
    sources = np.arange(n_columns)
    if not levels:
        return sources
    widths = np.ones(n_columns, dtype=int)
    for position, labels in levels.items():
        widths[position] = len(labels) - 1 if drop_first else len(labels)
    return sources.repeat(widths)


def reference_levels(n_terms: int, levels: Levels) -> NDArray:
    """Return the first level that each term is compared with, or None for a number."""
    references = np.full(n_terms, None)
    extra_terms = 0  # how far the terms have run ahead of the columns
    for column, labels in sorted(levels.items()):
        start = column + extra_terms
        references[start : start + len(labels) - 1] = labels[0]
        extra_terms += len(labels) - 2
    return references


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


@saved_as("covariate encoding")
@dataclass(frozen=True)
class CovariateEncoding:
    """Indicators against a reference level, with gaps at their training means."""

    levels: Levels
    names: NDArray
    mean: NDArray
    varies: NDArray
    sources: NDArray  # the column that each term comes from

    @classmethod
    def learn(cls, table: Table) -> CovariateEncoding:
        """Learn the levels and the means. Terms that never vary are left out."""
        refuse_id_columns(table)
        terms, sources = one_hot(table, drop_first=True)
        moments = column_moments(terms.values)
        varies = moments.std > 0
        return cls(
            table.levels,
            terms.names[varies],
            moments.mean[varies],
            varies,
            sources[varies],
        )

    def encode(self, table: Table) -> Table:
        """Return the complete, numeric terms of any samples."""
        gapped = np.isnan(table.values).any(axis=0)
        if gapped.any():
            warn(
                f"Missing values of {preview(table.names[gapped])} were replaced by "
                "their training means, so their own effect is not accounted for."
            )
        terms, _ = one_hot(match_levels(table, self.levels), drop_first=True)
        values = terms.values[:, self.varies]
        values = np.where(np.isnan(values), self.mean, values)
        return Table(values, self.names, table.index, complete=True)
