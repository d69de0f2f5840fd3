"""Upgrades of the selectors and the preprocessors of one block."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sklearn_omics.feature_selection import SelectFeatures
from sklearn_omics.preprocessing import CircularBinarySegmentation


def upgrade_selector(model: Any) -> None:
    """Record that the selector set no covariates aside."""
    model._covariate_columns_ = np.empty(0, dtype=np.intp)


def upgrade_segmentation(model: Any) -> None:
    """Make the seed private."""
    model._seed_ = vars(model).pop("seed_")


UPGRADES: dict[type, Callable[[Any], None]] = {
    CircularBinarySegmentation: upgrade_segmentation,
    SelectFeatures: upgrade_selector,
}
