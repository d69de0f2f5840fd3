"""Upgrades of MFA, MCA, ICA and shaving."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

UPGRADES: dict[type, Callable[[Any], None]] = {}
