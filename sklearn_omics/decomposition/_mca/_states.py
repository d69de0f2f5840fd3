"""Categorical variables as small codes, and as orthonormal contrasts."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sklearn_omics._core.linalg import Standardized, as_slice, chunks, reciprocal
from sklearn_omics._core.saving import saved_as

MAX_STATES = 100
# Codes that are no state's slot.
UNSEEN = 126
GAP = 127


class TooManyStatesError(ValueError):
    """A variable has more distinct values than categories can have."""

    def __init__(self, variable: int) -> None:
        self.variable = variable


@saved_as("MCA states")
@dataclass(frozen=True)
class States:
    """Each variable's values in increasing order, one a slot. Infinity is missing."""

    values: NDArray  # slots x variables; NaN in the slots that a variable does not use
    shares: NDArray  # their weighted frequencies

    @classmethod
    def learn(cls, table: NDArray, weights: NDArray) -> tuple[Self, NDArray]:
        """Find the states of every column, and return the table's codes too."""
        codes = np.empty(table.shape, dtype=np.int8, order="F")
        found: list[NDArray] = []
        table = _narrowed(table)
        for columns in chunks(*table.shape[::-1]):
            try:
                slots = _peel(table[:, columns], codes[:, columns])
            except TooManyStatesError as error:
                error.variable += columns.start
                raise
            while len(found) < len(slots):
                found.append(np.full(table.shape[1], np.nan))
            for slot, values in zip(found, slots, strict=False):
                slot[columns] = values
        values = np.array(found).reshape(len(found), table.shape[1])
        shares = weighted_sums(codes, len(values), weights[:, None])[..., 0]
        return cls(values, shares), codes

    def recounted(self, codes: NDArray, weights: NDArray) -> Self:
        """Count the states again, among the cells that are not `GAP`."""
        shares = weighted_sums(codes, len(self.values), weights[:, None])[..., 0]
        return replace(self, shares=shares * reciprocal(shares.sum(axis=0)))

    @property
    def used(self) -> NDArray[np.bool_]:
        """Mark the slots that hold a state: variables x slots."""
        return (self.shares > 0).T

    def encode(self, table: NDArray) -> NDArray:
        """Return each cell's slot, or `UNSEEN`, or `GAP` where it is missing."""
        codes = np.empty(table.shape, dtype=np.int8, order="F")
        known = np.where(self.shares > 0, self.values, np.nan).astype(table.dtype)
        for columns in chunks(*table.shape[::-1]):
            cells = table[:, columns]
            found = np.where(np.isnan(cells), np.int8(GAP), np.int8(UNSEEN))
            for slot, values in enumerate(known[:, columns]):
                # A cell matches one slot at most. This is much quicker than a mask.
                found -= (cells == values) * np.int8(UNSEEN - slot)
            codes[:, columns] = found
        return codes

    @property
    def missing_slot(self) -> NDArray:
        """Return the slot of each variable's missing values, or else `GAP`."""
        is_missing = np.isinf(self.values) & (self.shares > 0)
        slots = np.where(is_missing.any(axis=0), is_missing.argmax(axis=0), GAP)
        return slots.astype(np.int8)

    def contrasts(self, codes: NDArray, row_factor: NDArray | None = None) -> Contrasts:
        """Set each state against the earlier ones of its variable.

        These columns have the same row products as the scaled indicators
        ``(z - p) / sqrt(Q p)`` of all the states, and there is one fewer a variable.
        """
        cumulative = self.shares.cumsum(axis=0) - self.shares
        variable, slot = np.nonzero(self.used & (cumulative.T > 1e-14))
        share = self.shares[slot, variable]
        earlier = cumulative[slot, variable]
        n_variables = self.shares.shape[1]
        return Contrasts(
            values=codes[:, variable],
            mean=share / earlier,
            factor=np.sqrt(earlier / (share * (share + earlier) * n_variables)),
            row_factor=row_factor,
            complete=True,
            slot=slot.astype(np.int8),
            variable=variable,
        )

    def standard_coordinates(self, contrasts: Contrasts, loadings: NDArray) -> NDArray:
        """Return the score of a row made of one state alone: states x components."""
        n_slots, n_variables = self.shares.shape
        cells = contrasts.slot, contrasts.variable
        coordinates = np.zeros((n_slots, n_variables, loadings.shape[1]))
        coordinates[cells] = loadings * (n_variables * contrasts.factor)[:, None]
        # Each contrast also counts against every earlier state of its variable.
        against = np.zeros_like(coordinates)
        against[cells] = coordinates[cells] * contrasts.mean[:, None]
        coordinates += against - against[::-1].cumsum(axis=0)[::-1]
        return coordinates.transpose(1, 0, 2)[self.used]

    def barycentres(self, codes: NDArray, weights: NDArray, scores: NDArray) -> NDArray:
        """Return the weighted mean score of each state's rows: states x components."""
        sums = weighted_sums(codes, len(self.shares), weights[:, None] * scores)
        return (sums * reciprocal(self.shares)[..., None]).transpose(1, 0, 2)[self.used]


@dataclass(frozen=True)
class Contrasts(Standardized):
    """One column for each state but the first of its variable, never formed whole.

    A column is one for its own state, and minus `mean` for the earlier ones.
    """

    slot: NDArray = field(default_factory=lambda: np.empty(0))
    variable: NDArray = field(default_factory=lambda: np.empty(0))

    def take(self, positions: NDArray) -> Contrasts:
        """Return some columns."""
        columns = as_slice(positions)
        return replace(
            self,
            values=self.values[:, columns],
            mean=self.mean[columns],
            factor=self.factor[columns],
            slot=self.slot[columns],
            variable=self.variable[columns],
        )

    @property
    def has_gaps(self) -> bool:
        """Say whether any cell has no state."""
        return bool((self.values == GAP).any())

    def with_gaps(self) -> Standardized:
        """Form the columns, before their factors, with NaN for each `GAP`."""
        values = np.empty(self.shape, dtype=np.float32)
        for rows in chunks(*self.shape):
            values[rows] = self._centered(rows, slice(None))
        values[self.values == GAP] = np.nan
        mean = np.zeros(self.shape[1])
        return Standardized(values, mean, self.factor, self.row_factor)

    def cross_product(self) -> NDArray:
        """Return the products of the columns; with equal weights, from counts."""
        n_rows, n_terms = self.shape
        if self.row_factor is None or np.ptp(self.row_factor):
            return super().cross_product()
        # Counts are exact in single precision, which is twice as fast.
        counts = np.zeros((n_terms, n_terms))
        for rows in chunks(n_rows, n_terms, 4096):
            indicators = (self.values[rows] == self.slot).astype(np.float32)
            counts += indicators.T @ indicators
        shares = counts.diagonal() / n_rows
        covariance = counts - n_rows * np.outer(shares, shares)
        # Up to a constant, a contrast is its indicator plus `mean` times those of its
        # own and the later states.
        same_variable = self.variable == self.variable[:, None]
        later = same_variable & (self.slot >= self.slot[:, None])
        mixing = sparse.csr_array(
            (np.eye(n_terms) + later * self.mean[:, None]) * self.factor[:, None]
        )
        return mixing @ (mixing @ covariance).T * self.row_factor[0] ** 2

    def _centered(self, rows: slice, columns: slice) -> NDArray:
        codes = self.values[rows, columns]
        slot = self.slot[columns]
        piece = (codes < slot).astype(np.float64)
        piece *= -self.mean[columns]
        piece += codes == slot
        return piece


def weighted_sums(codes: NDArray, n_slots: int, weights: NDArray) -> NDArray:
    """Sum `weights` over each state's rows: slots x variables x their columns."""
    sums = np.zeros((n_slots, codes.shape[1], weights.shape[1]))
    for columns in chunks(*codes.shape[::-1]):
        cells = codes[:, columns]
        for slot in range(min(n_slots, int(cells.max(initial=0)) + 1)):
            sums[slot, columns] = (cells == slot).T.astype(np.float64) @ weights
    return sums


def _narrowed(table: NDArray) -> NDArray:
    """Return small integers as bytes, with `GAP` for NaN: they compare much faster."""
    lines = table.T if table.flags.f_contiguous else table
    small = np.empty(lines.shape, dtype=np.int8)
    for run in chunks(*lines.shape):
        cells = np.fmin(lines[run], GAP)
        with np.errstate(invalid="ignore"):
            small[run] = cells
        if (small[run] != cells).any() or (lines[run] >= GAP).any():
            return table
    return np.asfortranarray(small if lines is table else small.T)


def _peel(cells: NDArray, codes: NDArray) -> list[NDArray]:
    """Take off each column's smallest value again and again, and write the codes."""
    small = cells.dtype == np.int8
    rest = cells if small else np.where(np.isnan(cells), np.inf, cells)
    pending = np.ones(cells.shape, dtype=bool, order="F")
    slots: list[NDArray] = []
    codes[:] = 0
    while (active := pending.any(axis=0)).any():
        if len(slots) == MAX_STATES:
            raise TooManyStatesError(int(active.argmax()))
        smallest = rest.min(axis=0)
        value = np.where(smallest == GAP, np.inf, smallest) if small else smallest
        slots.append(np.where(active, value, np.nan))
        pending &= rest > smallest
        codes += pending
        if small:
            # Arithmetic on bytes is several times quicker than a mask.
            rest = rest * pending + np.int8(GAP) * ~pending
        else:
            np.putmask(rest, ~pending, np.inf)
    return slots
