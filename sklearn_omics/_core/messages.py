"""Warnings, parameter checks and the pieces of error messages."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

from sklearn.utils import check_scalar

_LIBRARIES = ("sklearn_omics", "sklearn", "sksurv", "joblib")


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in a Pipeline we are."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").split(".")[0] in _LIBRARIES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def preview(items: Iterable[Any], limit: int = 5) -> str:
    """Quote the first few items, and count the rest."""
    items = list(items)
    shown = ", ".join(f"'{item}'" for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def suggest(name: Any, known: Iterable[Any]) -> str:
    """Return a sentence that offers the closest known name, or else lists them."""
    names = [str(candidate) for candidate in known]
    close = get_close_matches(str(name), names[:5000], n=1)
    return (
        f"Did you mean '{close[0]}'?"
        if close
        else f"There are {preview(names, 8) or 'none'}."
    )


def component_name(names: Iterable[Any], wanted: Any) -> Any:
    """Return the name of a component given by number or by name."""
    names = list(names)
    if isinstance(wanted, Integral) and 0 <= int(wanted) < len(names):
        return names[int(wanted)]
    if wanted not in names:
        raise ValueError(
            f"There is no component {wanted!r} among {len(names)}, numbered from zero. "
            + suggest(wanted, names)
        )
    return wanted


def check_option(value: Any, name: str, options: Collection[Any]) -> None:
    """Refuse a value that is not one of a few."""
    if not isinstance(value, str | Real | None) or value not in options:
        listed = ", ".join(map(repr, options))
        raise ValueError(f"{name} must be one of {listed}; got {value!r}.")


def check_count(value: Any, name: str, minimum: int = 1) -> None:
    """Refuse anything but an integer of at least `minimum`."""
    check_scalar(value, name, Integral, min_val=minimum)


def check_number(
    value: Any,
    name: str,
    low: float = 0,
    high: float | None = None,
    *,
    closed: bool = True,
) -> None:
    """Refuse anything but a finite number between bounds, which `closed` includes."""
    boundaries = ("left" if high is None else "both") if closed else "neither"
    check_scalar(
        value, name, Real, min_val=low, max_val=high, include_boundaries=boundaries
    )
    if not abs(value) < float("inf"):
        raise ValueError(f"{name} must be a finite number; got {value}.")
