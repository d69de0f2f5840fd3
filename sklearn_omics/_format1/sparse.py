"""Upgrades of the sparse factor model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sklearn_omics._core.table import Table
from sklearn_omics.decomposition import SparseFactorModel
from sklearn_omics.decomposition._sparse._inputs import feature_blocks
from sklearn_omics.decomposition._sparse._solver import MAJOR_SHARE


def upgrade_sparse(model: Any) -> None:
    """Name the blocks, all Gaussian, and mark the major factors where they stand."""
    model._design_columns_ = vars(model).pop("design_columns_")
    model._design_encoding_ = vars(model).pop("design_encoding_")
    header = Table(np.empty((0, model.n_features_in_)), model._columns)
    model.blocks_ = feature_blocks(None, header, model._design_columns_)
    model.likelihood = "gaussian"
    model.likelihoods_ = dict.fromkeys(model.blocks_, "gaussian")
    model._link_intercept_ = np.zeros(model.n_features_in_)
    model._link_gain_ = np.zeros(model.n_features_in_)
    squares = np.square(model.components_ / model.scale_)
    model.major_ = np.zeros(model.n_components_, dtype=bool)
    for columns in model.blocks_.values():
        n_modelled = max(model.modelled_[columns].sum(), 1)
        model.major_ |= squares[:, columns].sum(axis=1) / n_modelled >= MAJOR_SHARE


UPGRADES: dict[type, Callable[[Any], None]] = {SparseFactorModel: upgrade_sparse}
