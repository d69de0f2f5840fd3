"""Tests and intervals of an unpenalised Cox fit."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr, ndtri

from sklearn_omics._core.messages import check_number
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics.survival._cox._solver import CoxSolution

ASSUMPTION = "p-values assume terms chosen without the outcome"
INDEPENDENT = "refitted on independent patients"
PENALIZED = "no p-values: a penalty makes them false"


def coefficient_table(
    terms: NDArray,
    coef: NDArray,
    information: NDArray | None,
    confidence_level: float,
    note: str,
) -> pd.DataFrame:
    """Tabulate hazard ratios, with Wald tests where there is an information matrix."""
    check_number(confidence_level, "confidence_level", 0, 1, closed=False)
    with np.errstate(over="ignore"):
        columns = {"coef": coef, "hazard_ratio": np.exp(coef)}
        if information is not None:
            error = np.sqrt(np.linalg.inv(information).diagonal())
            margin = ndtri(0.5 + confidence_level / 2) * error
            columns |= {
                "ci_low": np.exp(coef - margin),
                "ci_high": np.exp(coef + margin),
                "se": error,
                "z": coef / error,
                "p_value": 2 * ndtr(-np.abs(coef / error)),
            }
    return with_note(pd.DataFrame(columns, terms), note)


def global_tests(solution: CoxSolution, note: str) -> pd.DataFrame:
    """Tabulate the three tests of all terms against none."""
    statistics = {
        "likelihood_ratio": 2
        * (solution.log_likelihood - solution.null_log_likelihood),
        "wald": solution.coef @ solution.information @ solution.coef,
        "score": solution.score_statistic,
    }
    return with_note(_chi_squared(pd.Series(statistics), len(solution.coef)), note)


def proportional_hazards_tests(
    terms: NDArray, design: NDArray, coef: NDArray, risk_sets: RiskSets, transform: str
) -> pd.DataFrame:
    """Score tests for a trend of each coefficient in transformed time, and of all."""
    trend = _transformed_time(risk_sets, transform)
    trend = trend - trend[risk_sets.event].mean()
    risk = design @ coef
    gradients, blocks = [], []
    for power in range(3):
        weight = trend**power
        sums = risk_sets.sums(risk, design, weight)
        gradients.append((risk_sets.event * weight - sums.expected) @ design)
        blocks.append(
            (design.T * sums.expected) @ design
            - (sums.means.T * weight[risk_sets.event]) @ sums.means
        )
    variance = blocks[2] - blocks[1] @ np.linalg.solve(blocks[0], blocks[1])
    gradient = gradients[1]
    overall = gradient @ np.linalg.solve(variance, gradient)
    statistics = np.append(gradient**2 / variance.diagonal(), overall)
    freedom = np.append(np.ones(len(terms), dtype=int), len(terms))
    return _chi_squared(pd.Series(statistics, [*terms, "global"]), freedom)


def with_note(table: pd.DataFrame, note: str) -> pd.DataFrame:
    """Put a caveat in the table's top left corner, where it prints."""
    table.attrs["note"] = table.columns.name = note
    return table


def _chi_squared(statistics: pd.Series, freedom: int | NDArray) -> pd.DataFrame:
    p_values = chdtrc(freedom, statistics.clip(lower=0))
    return pd.DataFrame({"statistic": statistics, "df": freedom, "p_value": p_values})


def _transformed_time(risk_sets: RiskSets, transform: str) -> NDArray:
    time = risk_sets.time
    if transform == "identity":
        return time
    _, step, n_leaving = np.unique(time, return_inverse=True, return_counts=True)
    n_earlier = n_leaving.cumsum() - n_leaving
    if transform == "rank":
        return (n_earlier + (n_leaving + 1) / 2)[step]
    survival = np.cumprod(
        1 - np.bincount(step, risk_sets.event) / (len(time) - n_earlier)
    )
    return 1 - np.append(1, survival)[step]
