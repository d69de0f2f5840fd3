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
        for part in chunks(*table.shape[::-1]):
            try:
                slots = _peel(table[:, part], codes[:, part])
            except TooManyStatesError as error:
                error.variable += part.start
                raise
            while len(found) < len(slots):
                found.append(np.full(table.shape[1], np.nan))
            for slot, values in zip(found, slots, strict=False):
                slot[part] = values
        values = np.array(found).reshape(len(found), table.shape[1])
        return cls(
            values, weighted_sums(codes, len(values), weights[:, None])[..., 0]
        ), codes

    @property
    def used(self) -> NDArray[np.bool_]:
        """Mark the slots that hold a state: variables x slots."""
        return (self.shares > 0).T

    def encode(self, table: NDArray) -> NDArray:
        """Return each cell's slot, or `UNSEEN`, or `GAP` where it is missing."""
        codes = np.empty(table.shape, dtype=np.int8, order="F")
        for part in chunks(*table.shape[::-1]):
            cells = table[:, part]
            own = np.where(np.isnan(cells), np.int8(GAP), np.int8(UNSEEN))
            for slot, values in enumerate(
                np.where(self.shares > 0, self.values, np.nan)[:, part]
            ):
                own -= (cells == values.astype(cells.dtype)) * np.int8(UNSEEN - slot)
            codes[:, part] = own
        return codes

    @property
    def missing_slot(self) -> NDArray:
        """Return the slot of each variable's missing values, or else `GAP`."""
        is_missing = np.isinf(self.values) & (self.shares > 0)
        return np.where(is_missing.any(axis=0), is_missing.argmax(axis=0), GAP).astype(
            np.int8
        )

    def contrasts(self, codes: NDArray, row_factor: NDArray | None = None) -> Contrasts:
        """Set each state against the earlier ones of its variable."""
        before = self.shares.cumsum(axis=0) - self.shares
        variable, slot = np.nonzero(self.used & (before.T > 1e-14))
        own, before = self.shares[slot, variable], before[slot, variable]
        factor = np.sqrt(before / (own * (own + before) * self.shares.shape[1]))
        return Contrasts(
            codes[:, variable],
            own / before,
            factor,
            row_factor,
            True,
            slot.astype(np.int8),
            variable,
        )

    def standard_coordinates(self, contrasts: Contrasts, loadings: NDArray) -> NDArray:
        """Return the score of a row made of one state alone: states x components."""
        n_slots, n_variables = self.shares.shape
        own, earlier = np.zeros((2, n_slots, n_variables, loadings.shape[1]))
        cells = contrasts.slot, contrasts.variable
        own[cells] = loadings * (n_variables * contrasts.factor)[:, None]
        earlier[cells] = own[cells] * contrasts.mean[:, None]
        own += earlier - earlier[::-1].cumsum(axis=0)[::-1]
        return own.transpose(1, 0, 2)[self.used]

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
        part = as_slice(positions)
        names = ("mean", "factor", "slot", "variable")
        parts = {name: getattr(self, name)[part] for name in names}
        return replace(self, values=self.values[:, part], **parts)

    def cross_product(self) -> NDArray:
        """Return the products of the columns; with equal weights, from counts."""
        n_rows, n_terms = self.shape
        if self.row_factor is None or np.ptp(self.row_factor):
            return super().cross_product()
        # Counts are exact in single precision, which is twice as fast.
        counts = np.zeros((n_terms, n_terms))
        for part in chunks(n_rows, n_terms, 4096):
            indicators = (self.values[part] == self.slot).astype(np.float32)
            counts += indicators.T @ indicators
        shares = counts.diagonal() / n_rows
        covariance = counts - n_rows * np.outer(shares, shares)
        # Up to a constant, a contrast is its indicator plus `mean` times the later
        # ones.
        later = (self.variable == self.variable[:, None]) & (
            self.slot >= self.slot[:, None]
        )
        mixing = sparse.csr_array(
            (np.eye(n_terms) + later * self.mean[:, None]) * self.factor[:, None]
        )
        return mixing @ (mixing @ covariance).T * self.row_factor[0] ** 2

    def _centered(self, rows: slice, columns: slice) -> NDArray:
        codes, slot = self.values[rows, columns], self.slot[columns]
        piece = (codes < slot).astype(np.float64)
        piece *= -self.mean[columns]
        piece += codes == slot
        return piece


def weighted_sums(codes: NDArray, n_slots: int, weights: NDArray) -> NDArray:
    """Sum `weights` over each state's rows: slots x variables x their columns."""
    sums = np.zeros((n_slots, codes.shape[1], weights.shape[1]))
    for part in chunks(*codes.shape[::-1]):
        own = codes[:, part]
        for slot in range(min(n_slots, own.max(initial=0) + 1)):
            sums[slot, part] = (own == slot).T.astype(np.float64) @ weights
    return sums


def _narrowed(table: NDArray) -> NDArray:
    """Return small integers as bytes, with `GAP` for NaN: they compare much faster."""
    lines = table.T if table.flags.f_contiguous else table
    small = np.empty(lines.shape, dtype=np.int8)
    for part in chunks(*lines.shape):
        cells = np.fmin(lines[part], GAP)
        with np.errstate(invalid="ignore"):
            small[part] = cells
        if (small[part] != cells).any() or (lines[part] >= GAP).any():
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
            rest = rest * pending + np.int8(GAP) * ~pending
        else:
            np.putmask(rest, ~pending, np.inf)
    return slots
