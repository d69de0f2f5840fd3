"""Upgrades of CohortAligner, WithCovariates, and what all the selectors share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sklearn_omics._core.covariates import covariate_columns, doubtful_blocks
from sklearn_omics._core.table import Table
from sklearn_omics.feature_selection import SelectCisCorrelated, SelectFeatures
from sklearn_omics.preprocessing import CohortAligner, WithCovariates


def forget_levels(model: Any) -> None:
    """Keep which columns were numeric, in place of every value of the others."""
    levels = vars(model).pop("levels_")
    model._is_numeric_ = ~np.isin(np.arange(model.n_features_in_), list(levels))


def upgrade_aligner(model: Any) -> None:
    """Declare the blocks that were covariates because of how their names start."""
    forget_levels(model)
    header = Table.header(model._input_names())
    doubtful = doubtful_blocks(header, np.empty(0, dtype=np.intp))
    model.covariates = doubtful or None
    model.covariate_columns_ = covariate_columns(header, doubtful)
    model.count_blocks_ = []


def upgrade_with_covariates(model: Any) -> None:
    """Make the undocumented attributes private."""
    for name in ("encoding_", "other_names_"):
        vars(model)[f"_{name}"] = vars(model).pop(name)


UPGRADES: dict[type, Callable[[Any], None]] = {
    CohortAligner: upgrade_aligner,
    SelectCisCorrelated: forget_levels,
    SelectFeatures: forget_levels,
    WithCovariates: upgrade_with_covariates,
}
