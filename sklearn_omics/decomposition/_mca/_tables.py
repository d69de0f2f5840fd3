"""The tables that describe a multiple correspondence analysis."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.categories import state_name
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.saving import saved_as
from sklearn_omics._core.table import Levels, Table
from sklearn_omics.decomposition._mca._states import States


@dataclass(frozen=True)
class MCATables:
    """Samples, categories and variables on the axes of a fitted MCA.

    It comes from :meth:`MCASupplementary.tables`. Each table is a DataFrame with one
    column an axis. Contributions are percentages. The tables of rows and of
    supplementary variables describe the samples given; the others describe training.

    Parameters
    ----------
    row_coordinates : DataFrame
        The scores.
    row_contributions : DataFrame
        Each sample's share of an axis.
    row_cos2 : DataFrame
        Each axis's share of a sample's squared distance from the centre.
    category_coordinates : DataFrame
        Of the active categories, indexed ``column=state``.
    category_contributions : DataFrame
        Each active category's share of an axis.
    category_cos2 : DataFrame
        Each axis's share of a category's squared distance from the centre.
    category_v_tests : DataFrame
        How far a category's samples lie from the centre, as a z-score. It is only a
        test for supplementary categories.
    eta2 : DataFrame
        The share of an axis's variance between each active variable's categories.
    supplementary_coordinates : DataFrame
        Of the supplementary categories.
    supplementary_cos2 : DataFrame
        As for the active ones.
    supplementary_v_tests : DataFrame
        As for the active ones.
    supplementary_eta2 : DataFrame
        As for the active variables.
    supplementary_correlations : DataFrame
        Of the numeric supplementary variables with the axes.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics import MCASupplementary
    >>> X = pd.DataFrame({"MYC": [1, 1, 0, 0], "TP53": [-1, -1, 0, 0]})
    >>> MCASupplementary(1).fit(X).tables(X).eta2.round(2)
          mca0
    MYC    1.0
    TP53   1.0
    """

    row_coordinates: pd.DataFrame
    row_contributions: pd.DataFrame
    row_cos2: pd.DataFrame
    category_coordinates: pd.DataFrame
    category_contributions: pd.DataFrame
    category_cos2: pd.DataFrame
    category_v_tests: pd.DataFrame
    eta2: pd.DataFrame
    supplementary_coordinates: pd.DataFrame
    supplementary_cos2: pd.DataFrame
    supplementary_v_tests: pd.DataFrame
    supplementary_eta2: pd.DataFrame
    supplementary_correlations: pd.DataFrame


@saved_as("MCA categories")
@dataclass(frozen=True)
class Categories:
    """The categories of some variables, at the mean of their rows' unit scores."""

    states: States
    variables: NDArray
    levels: Levels
    centres: NDArray  # categories x components

    @classmethod
    def place(cls, table: Table, weights: NDArray, unit_scores: NDArray) -> Categories:
        """Place the categories of supplementary columns."""
        states, codes = States.learn(table.values, weights)
        return cls(
            states,
            table.names,
            table.levels,
            states.barycentres(codes, weights, unit_scores),
        )

    @property
    def owners(self) -> NDArray:
        """Return each category's variable, by position."""
        return self.states.used.nonzero()[0]

    @property
    def labels(self) -> list:
        """Return each category's own value or text; ``"NA"`` for missing values."""
        values = self.states.values.T[self.states.used].tolist()
        return [
            "NA"
            if value == np.inf
            else self.levels[owner][int(value)]
            if owner in self.levels
            else value + 0
            for owner, value in zip(self.owners.tolist(), values, strict=True)
        ]

    @property
    def names(self) -> pd.Index:
        """Return ``column=state`` for each category."""
        return pd.Index(
            list(map(state_name, self.variables[self.owners], self.labels)),
            dtype=object,
        )

    @property
    def shares(self) -> NDArray:
        """Return each category's weighted frequency, as a column."""
        return self.states.shares.T[self.states.used][:, None]

    @property
    def correlations(self) -> NDArray:
        """Return the correlation of each category's indicator with each axis."""
        shares = self.shares
        return self.centres * np.sqrt(
            shares * reciprocal((1 - shares) * (shares < 1 - 1e-12))
        )

    @property
    def eta2(self) -> NDArray:
        """Return the variance between each variable's categories, on each axis."""
        between = np.zeros((len(self.variables), self.centres.shape[1]))
        np.add.at(between, self.owners, self.shares * self.centres**2)
        return between

    def burt_distances(self, codes: NDArray, design: Standardized) -> NDArray:
        """Return each category's squared distance in the Burt table, as a column."""
        owners, slots = self.states.used.nonzero()
        indicators = (
            (codes[:, owners] == slots)
            * np.asarray(design.row_factor)[:, None]
            / self.shares.T
        )
        if design.shape[0] <= design.shape[1]:
            return np.vecdot(indicators.T @ design.gram(), indicators.T)[:, None]
        return np.square(design.transposed_dot(indicators)).sum(axis=0)[:, None]


def numeric_correlations(
    table: Table, weights: NDArray, unit_scores: NDArray
) -> NDArray:
    """Correlate numeric columns with the axes; a missing value counts as the mean."""
    moments = column_moments(table.values, weights)
    factor = reciprocal(moments.std * np.sqrt(moments.observed))
    return Standardized(table.values, moments.mean, factor).transposed_dot(
        weights[:, None] * unit_scores
    )
