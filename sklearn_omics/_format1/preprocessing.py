"""Upgrades of the selectors and the preprocessors of one block."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from sklearn_omics.feature_selection import SelectFeatures
from sklearn_omics.preprocessing import (
    CircularBinarySegmentation,
    LogCPM,
    WaveletDenoiser,
)


def upgrade_selector(model: Any) -> None:
    """Record that the selector set no covariates aside."""
    model._covariate_columns_ = np.empty(0, dtype=np.intp)


def upgrade_denoiser(model: Any) -> None:
    """Make the features' places private."""
    model._loci_ = vars(model).pop("loci_")


def upgrade_segmentation(model: Any) -> None:
    """Make the probes' places and the seed private."""
    model._loci_ = vars(model).pop("loci_")
    model._seed_ = vars(model).pop("seed_")


def upgrade_log_cpm(model: Any) -> None:
    """Keep the pseudocount as it was given. The depth of training is unknown."""
    model.pseudocount_ = float(model.pseudocount)
    model._shallow_size_ = 0.0


UPGRADES: dict[type, Callable[[Any], None]] = {
    CircularBinarySegmentation: upgrade_segmentation,
    LogCPM: upgrade_log_cpm,
    SelectFeatures: upgrade_selector,
    WaveletDenoiser: upgrade_denoiser,
}
