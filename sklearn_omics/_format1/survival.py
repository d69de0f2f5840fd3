"""Upgrades of the Cox models and Pelora."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

UPGRADES: dict[type, Callable[[Any], None]] = {}
