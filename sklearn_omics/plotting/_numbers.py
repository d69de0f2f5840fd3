"""Estimates, intervals and p-values as a figure prints them."""

import numpy as np


def format_p(p_value: float) -> str:
    """Write a p-value without its name, as in a column of a table."""
    return "< 0.0001" if p_value < 1e-4 else f"{p_value:#.2g}"


def state_p(p_value: float) -> str:
    """Write a p-value with its name, as in a sentence."""
    return "p < 0.0001" if p_value < 1e-4 else f"p = {format_p(p_value)}"


def state_time(time: float, unit: str | None) -> str:
    """Write a horizon: ``5 years``, or ``time 5`` if its unit is not known."""
    if unit is None:
        return f"time {time:,.6g}"
    return f"{time:,.6g} {unit.removesuffix('s') if time == 1 else unit}"


def interval_name(confidence_level: float | None) -> str:
    """Write ``95% CI``, or ``CI`` if the level is not known."""
    return "CI" if confidence_level is None else f"{100 * confidence_level:g}% CI"


def format_interval(
    estimate: float, low: float = np.nan, high: float = np.nan, *, spec: str = ".2f"
) -> str:
    """Write an estimate, with its interval if it has one."""
    if np.isnan(estimate):
        return "not defined"
    if np.isnan(low) or np.isnan(high):
        return f"{estimate:{spec}}"
    return f"{estimate:{spec}} ({low:{spec}} to {high:{spec}})"


def ratio_format(*ratios: float) -> str:
    """Choose two decimals, unless they would print a ratio as 0.00 or 1.00."""
    distances = np.abs(np.log([ratio for ratio in ratios if 0 < ratio < np.inf]))
    if distances.max(initial=0) > np.log(50):
        return ".3g"
    if distances.max(initial=0) < 0.001:
        return ".5f"
    return ".3f" if distances.max() < 0.05 else ".2f"
