"""Active and supplementary categories on the axes of a correspondence analysis."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.categories import state_name
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.saving import saved_as
from sklearn_omics._core.table import Levels, Table
from sklearn_omics.decomposition._mca._states import States, TooManyStatesError
from sklearn_omics.decomposition._v_tests import indicator_correlations

# Text with more values than this, and than half the samples, names patients.
_MAX_CLASSES = 10


@saved_as("MCA categories")
@dataclass(frozen=True)
class Categories:
    """The categories of some variables, at the mean of their rows' unit scores."""

    states: States
    variables: NDArray
    levels: Levels
    centres: NDArray  # categories x components

    @property
    def owners(self) -> NDArray:
        """Return each category's variable, by position."""
        return self.states.used.nonzero()[0]

    @property
    def labels(self) -> NDArray:
        """Return each category's own value or text; ``"NA"`` for missing values."""
        values = self.states.values.T[self.states.used] + 0  # -0.0 becomes 0.0
        labels = values.astype(object)
        missing = np.isinf(values)
        labels[missing] = "NA"
        owners = self.owners
        is_text = np.isin(owners, list(self.levels)) & ~missing
        cells = zip(owners[is_text].tolist(), values[is_text].tolist(), strict=True)
        texts = (self.levels[variable][int(code)] for variable, code in cells)
        labels[is_text] = np.fromiter(texts, dtype=object)
        return labels

    @property
    def names(self) -> pd.Index:
        """Return ``column=state`` for each category."""
        # Thousands of genes share a few states, which are slow to format.
        ending = lru_cache(typed=True)(partial(state_name, ""))
        endings = np.fromiter(map(ending, self.labels), dtype=object)
        return pd.Index(self.variables[self.owners] + endings, dtype=object)

    @property
    def frequencies(self) -> NDArray:
        """Return each category's weighted frequency."""
        return self.states.shares.T[self.states.used]

    @property
    def correlations(self) -> NDArray:
        """Return the correlation of each category's indicator with each axis."""
        return indicator_correlations(self.centres, self.frequencies)

    @property
    def eta2(self) -> NDArray:
        """Return the variance between each variable's categories, on each axis."""
        between = np.zeros((len(self.variables), self.centres.shape[1]))
        np.add.at(between, self.owners, self.frequencies[:, None] * self.centres**2)
        return between

    def to_frame(self) -> pd.DataFrame:
        """Tabulate each category's ``feature``, ``value`` and ``frequency``."""
        columns = {
            "feature": self.variables[self.owners],
            "value": self.labels,
            "frequency": self.frequencies,
        }
        return pd.DataFrame(columns, self.names)

    def burt_distances(self, codes: NDArray, design: Standardized) -> NDArray:
        """Return each category's squared distance in the Burt table, as a column."""
        owners, slots = self.states.used.nonzero()
        row_factor = np.asarray(design.row_factor)[:, None]
        indicators = (codes[:, owners] == slots) * row_factor / self.frequencies
        if design.shape[0] <= design.shape[1]:
            return np.vecdot(indicators.T @ design.gram(), indicators.T)[:, None]
        return np.square(design.transposed_dot(indicators)).sum(axis=0)[:, None]


def names_patients(n_values: int, n_samples: int) -> bool:
    """Say whether a text column has so many values that each stands for a patient."""
    return n_values > max(_MAX_CLASSES, n_samples / 2)


def place_categories(
    table: Table, weights: NDArray, unit_scores: NDArray
) -> tuple[Categories, NDArray]:
    """Place the categories of supplementary text columns; also return their codes."""
    columns = [
        column
        for column, levels in sorted(table.levels.items())
        if not names_patients(len(levels), table.shape[0])
    ]
    classes = table.take(np.array(columns, dtype=np.intp))
    try:
        states, codes = States.learn(classes.values, weights)
    except TooManyStatesError as error:
        raise ValueError(
            f"Supplementary column '{classes.names[error.variable]}' has too many "
            "categories. Merge the rare ones, or drop it."
        ) from None
    centres = states.barycentres(codes, weights, unit_scores)
    return Categories(states, classes.names, classes.levels, centres), codes


def correlate_numbers(
    table: Table, weights: NDArray, unit_scores: NDArray
) -> dict[str, NDArray]:
    """Correlate numeric columns with the axes; a missing value counts as the mean."""
    numbers = table.take(np.flatnonzero(table.is_numeric))
    moments = column_moments(numbers.values, weights)
    factor = reciprocal(moments.std * np.sqrt(moments.observed))
    matrix = Standardized(numbers.values, moments.mean, factor)
    correlations = matrix.transposed_dot(weights[:, None] * unit_scores)
    return dict(zip(numbers.names, correlations, strict=True))
