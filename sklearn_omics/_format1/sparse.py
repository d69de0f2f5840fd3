"""Upgrades of the sparse factor model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

UPGRADES: dict[type, Callable[[Any], None]] = {}
