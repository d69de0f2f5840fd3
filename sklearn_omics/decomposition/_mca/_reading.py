"""Reading a table as states: what can be a category, and what to make of new ones."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.blocks import covering_blocks
from sklearn_omics._core.categories import refuse_id_columns, report_unseen, state_name
from sklearn_omics._core.messages import preview
from sklearn_omics._core.table import Levels, Table, level_key
from sklearn_omics.decomposition._absent import Absence
from sklearn_omics.decomposition._mca._states import GAP, States, TooManyStatesError

_MAX_INTEGER_STATES = 20
_MAX_FRACTIONAL_STATES = 7
_MIN_COLUMNS_TO_JUDGE_A_ROW = 20
# Fewer unknown values than this, or than this share of all, are merely rare states.
_MIN_SUSPECT_CELLS = 10
_MIN_SUSPECT_SHARE = 0.05
_HOW_TO_DISCRETIZE = (
    "Call gene states first, with FoldChangeDiscretizer or CopyNumberDiscretizer, and "
    "name numeric covariates in supplementary=."
)


def learn_states(table: Table, weights: NDArray) -> tuple[States, NDArray]:
    """Return the active columns' states, and the table's codes.

    The cells of a block that a sample lacks get no state, nor do those of a part that
    several lack. As a category of their own they would make the first axis say no more
    than who was measured.
    """
    refuse_id_columns(table)
    try:
        states, codes = States.learn(table.values, weights)
    except TooManyStatesError as error:
        if error.variable not in table.levels:
            raise _continuous(table.names[[error.variable]]) from None
        raise ValueError(
            f"Column '{table.names[error.variable]}' has "
            f"{len(table.levels[error.variable])} categories, too many for MCA. "
            "Merge the rare ones, or drop it if it holds ids."
        ) from None
    finite = np.isfinite(states.values)
    fractional = (finite & (states.values != np.round(states.values))).any(axis=0)
    most = np.where(fractional, _MAX_FRACTIONAL_STATES, _MAX_INTEGER_STATES)
    continuous = (finite.sum(axis=0) > most) & table.is_numeric
    if continuous.any():
        raise _continuous(table.names[continuous])

    if table.complete:
        return states, codes
    has_absent_rows = False
    for positions in covering_blocks(table).values():
        absence = Absence.of(table.take(positions))
        codes[np.ix_(absence.whole, positions)] = GAP
        part = positions[absence.part]
        codes[:, part] = np.where(np.isnan(table.values[:, part]), GAP, codes[:, part])
        has_absent_rows |= bool(absence.rows.any())
    return (states.recounted(codes, weights) if has_absent_rows else states), codes


def _continuous(names: NDArray) -> ValueError:
    return ValueError(
        f"Column(s) {preview(names)} look continuous: each value would become a "
        f"category. {_HOW_TO_DISCRETIZE}"
    )


def check_unseen(
    table: Table, unseen: NDArray[np.bool_], states: States, levels: Levels
) -> None:
    """Speak up if the `unseen` cells point to another coding or spelling.

    A gene's first gain, or a rare stage, is ordinary in new samples. `states` and
    `levels` are those of training.
    """
    known_numbers = np.unique(np.delete(states.values, list(levels), axis=1))
    known_labels = {level_key(label) for labels in levels.values() for label in labels}
    foreign = unseen & ~(np.isin(table.values, known_numbers) & table.is_numeric)
    respelt = np.zeros_like(unseen)
    for column in np.flatnonzero(unseen.any(axis=0) & ~table.is_numeric).tolist():
        spellings = {_folded(label) for label in levels[column]}
        for code in np.unique(table.values[unseen[:, column], column]):
            label = table.levels[column][int(code)]
            rows = table.values[:, column] == code
            foreign[rows, column] = level_key(label) not in known_labels
            respelt[rows, column] = _folded(label) in spellings

    observed = ~np.isnan(table.values)
    strange = 2 * foreign.sum(axis=1) > observed.sum(axis=1)
    if strange.any() and table.shape[1] >= _MIN_COLUMNS_TO_JUDGE_A_ROW:
        raise ValueError(
            f"Most values of sample(s) {preview(table.samples[strange], 3)} are no "
            f"category of training. {_HOW_TO_DISCRETIZE}"
        )
    if foreign.sum() < max(_MIN_SUSPECT_CELLS, _MIN_SUSPECT_SHARE * observed.sum()):
        counts = foreign.sum(axis=0)
        foreign &= (counts >= _MIN_SUSPECT_CELLS) & (2 * counts > observed.sum(axis=0))
    suspect = foreign | respelt
    names = []
    for column in np.flatnonzero(suspect.any(axis=0)).tolist():
        value = table.values[suspect[:, column].argmax(), column].item()
        label = table.levels[column][int(value)] if column in table.levels else value
        names.append(state_name(table.names[column], label))
    if names:
        report_unseen(names)


def _folded(label: object) -> str:
    return "".join(str(label).split()).casefold()
