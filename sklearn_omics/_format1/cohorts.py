"""Upgrades of CohortAligner, WithCovariates and SignatureScorer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

UPGRADES: dict[type, Callable[[Any], None]] = {}
