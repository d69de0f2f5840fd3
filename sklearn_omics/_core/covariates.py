"""Which columns are covariates. That question has its one answer here."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    COVARIATE_BLOCKS,
    named_covariates,
    prefix_blocks,
    select_columns,
)
from sklearn_omics._core.hooks import CovariatesMixin
from sklearn_omics._core.messages import preview
from sklearn_omics._core.models import walk
from sklearn_omics._core.table import Table


def covariate_columns(
    table: Table, declared: Any = None, *, ask: str | None = "covariates"
) -> NDArray[np.intp]:
    """Return the columns that are declared, and those of blocks named as covariates.

    While nothing is `declared`, a block whose name only starts like those is asked
    about; `ask` names the parameter that settles it. With None, it counts as measured.
    """
    columns = select_columns(declared, table, ask or "covariates")
    if declared is None and ask is not None:
        ask_about_doubtful_blocks(table, columns, f"{ask}={{}}")
    return np.union1d(columns, named_covariates(table))


def covariates_of(step: Any) -> NDArray[np.intp]:
    """Return the positions of the covariates that one fitted step declares."""
    columns = step.get_covariate_columns() if isinstance(step, CovariatesMixin) else ()
    return np.asarray(columns, dtype=np.intp)


def doubtful_blocks(table: Table, declared: NDArray) -> list[str]:
    """Name the undeclared blocks such as ``clinical_proteomics`` or ``clin_data``."""
    return [
        name
        for name, positions in prefix_blocks(table.columns).items()
        if name.lower().startswith(COVARIATE_BLOCKS)
        and name.lower() not in COVARIATE_BLOCKS
        and not np.isin(positions, declared).any()
    ]


def ask_about_doubtful_blocks(table: Table, declared: NDArray, setting: str) -> None:
    """Refuse such blocks. `setting` shows the parameter, with {} for its value."""
    doubtful = doubtful_blocks(table, declared)
    if doubtful:
        raise ValueError(
            f"Block {preview(doubtful)} could hold clinical covariates or "
            f"measurements. Say which, with {setting.format(doubtful)} for covariates "
            f"or {setting.format([])} for measurements. Or rename it: "
            f"{preview(COVARIATE_BLOCKS)} always hold covariates."
        )


def declared_covariates(
    model: Any, names: NDArray, *, require_traced: bool = False
) -> NDArray[np.intp]:
    """Return the positions in `names` of what any step of a fitted model declares.

    With `require_traced`, refuse a covariate whose name an earlier step has lost.
    """
    known = set(names.tolist())
    sources = set()
    for visit in walk(model):
        columns = covariates_of(visit.step)
        declared = visit.input_names()[columns].tolist() if len(columns) else []
        for name in (_source_of(name, known) for name in declared):
            if require_traced and name not in known and re.fullmatch(r"x\d+", name):
                raise ValueError(
                    f"{type(visit.step).__name__} declares covariates by position, "
                    "after a step that does not name its output, so they cannot be "
                    "told from measurements. Name them with CohortAligner's "
                    "covariates=."
                )
            sources.add(name)
    return np.flatnonzero(pd.Index(names, dtype=object).isin(sources))


def _source_of(name: str, known: set[str]) -> str:
    """Undo the ``step__`` prefixes that ColumnTransformers gave a column."""
    while name not in known and "__" in name:
        name = name.partition("__")[2]
    return name
