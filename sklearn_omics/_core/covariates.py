"""Which columns are covariates. That question has its one answer here."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import prefix_blocks, select_columns
from sklearn_omics._core.hooks import CovariatesMixin
from sklearn_omics._core.messages import preview
from sklearn_omics._core.models import walk
from sklearn_omics._core.table import Table

_COVARIATE_BLOCKS = ("clin", "clinical", "covar", "covariates")


def covariate_columns(
    table: Table, declared: Any = None, *, ask: str | None = "covariates"
) -> NDArray[np.intp]:
    """Return the columns that are declared, and those of blocks named as covariates.

    While nothing is `declared`, a block whose name only starts like those is asked
    about; `ask` names the parameter that settles it. With None, it counts as measured.
    """
    found = [select_columns(declared, table, ask or "covariates")]
    for name, positions in prefix_blocks(table.columns).items():
        if name.lower() in _COVARIATE_BLOCKS:
            found.append(positions)
    if declared is None and ask is not None:
        ask_about_doubtful_blocks(table, found[0], f"{ask}=")
    return np.unique(np.concatenate(found))


def ask_about_doubtful_blocks(table: Table, declared: NDArray, setting: str) -> None:
    """Refuse an undeclared block such as ``clinical_proteomics`` or ``clin_data``."""
    doubtful = [
        name
        for name, positions in prefix_blocks(table.columns).items()
        if name.lower().startswith(_COVARIATE_BLOCKS)
        and name.lower() not in _COVARIATE_BLOCKS
        and not np.isin(positions, declared).any()
    ]
    if doubtful:
        raise ValueError(
            f"Block {preview(doubtful)} could hold clinical covariates or measurements. "
            f"Say which: {setting}{doubtful} if covariates, {setting}[] if measurements. "
            f"Or rename it; {preview(_COVARIATE_BLOCKS)} always hold covariates."
        )


def declared_covariates(model: Any, names: NDArray) -> NDArray[np.intp]:
    """Return the positions in `names` of what any step of a fitted model declares."""
    declared = set()
    for visit in walk(model):
        if isinstance(visit.step, CovariatesMixin):
            columns = np.asarray(visit.step.get_covariate_columns(), dtype=np.intp)
            declared.update(visit.input_names()[columns].tolist())
    known = set(names.tolist())
    sources = {_source_of(name, known) for name in declared}
    return np.flatnonzero(pd.Index(names, dtype=object).isin(sources))


def _source_of(name: str, known: set[str]) -> str:
    """Undo the ``step__`` prefixes that ColumnTransformers gave a column."""
    while name not in known and "__" in name:
        name = name.partition("__")[2]
    return name
