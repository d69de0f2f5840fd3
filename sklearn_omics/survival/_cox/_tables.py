"""The tables of a Cox model's hazard ratios and tests."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sklearn_omics.survival._cox._inference import GLOBAL_TESTS, CoxTests


class Patients(NamedTuple):
    """Whom a table was estimated on: in a cell of it, and in its heading."""

    label: str
    caveat: str


TRAINING = Patients("in training", "p-values assume terms chosen without the outcome")
INDEPENDENT = Patients("on new patients", "refitted on independent patients")

# Naming a table's columns one by one would take a quarter of a small analysis.
_NUMBERS = ("coef", "hazard_ratio", "ci_low", "ci_high", "se", "z", "p_value")
_COLUMNS = pd.Index([*_NUMBERS, "model_p_value", "test", "reference"], dtype=object)


def penalized_table(terms: NDArray, coef: NDArray) -> pd.DataFrame:
    """Tabulate hazard ratios that have no tests."""
    with np.errstate(over="ignore"):
        table = pd.DataFrame({"coef": coef, "hazard_ratio": np.exp(coef)}, terms)
    return _headed(table, "no p-values: a penalty makes them false")


def tested_table(
    terms: NDArray,
    references: NDArray,
    tests: CoxTests,
    patients: Patients,
    confidence_level: float,
) -> pd.DataFrame:
    """Tabulate hazard ratios with their intervals and tests."""
    coef = tests.coef
    z = coef / tests.errors
    margin = ndtri(0.5 + confidence_level / 2) * tests.errors * tests.widening
    with np.errstate(over="ignore"):
        ratios = np.exp([coef, coef - margin, coef + margin])
    p_values = 2 * ndtr(-np.abs(z) / tests.widening)
    numbers = np.full((len(_NUMBERS) + 1, len(terms)), np.nan)
    numbers[:-1, tests.terms] = [coef, *ratios, tests.errors, z, p_values]
    numbers[-1, tests.terms] = tests.p_values[0]
    methods = np.full(len(terms), np.nan, dtype=object)
    methods[tests.terms] = f"Wald {patients.label}"
    methods[tests.terms[tests.widening > 1]] = f"likelihood ratio {patients.label}"
    index = pd.Index(terms, dtype=object, copy=True)
    sides = [
        pd.DataFrame(cells.T, index, dtype=cells.dtype, copy=False)
        for cells in (numbers, np.array([methods, references]))
    ]
    table = pd.concat(sides, axis=1, ignore_index=True)
    table.columns = _COLUMNS.copy(deep=True)
    table.attrs["tests"] = _global_tests(tests)
    return _headed(table, patients.caveat)


def global_table(tests: CoxTests, patients: Patients) -> pd.DataFrame:
    """Tabulate the three tests of all terms against none."""
    table = pd.DataFrame.from_dict(_global_tests(tests), orient="index")
    return _headed(table, patients.caveat)


def _global_tests(tests: CoxTests) -> dict[str, dict[str, float]]:
    rows = zip(
        GLOBAL_TESTS, tests.statistics.tolist(), tests.p_values.tolist(), strict=True
    )
    return {
        name: {"statistic": statistic, "df": len(tests.terms), "p_value": p_value}
        for name, statistic, p_value in rows
    }


def _headed(table: pd.DataFrame, caveat: str) -> pd.DataFrame:
    """Put a caveat in the table's top left corner, where it prints."""
    table.columns.name = caveat
    return table
