"""Products of large tables, standardised a cache-sized piece at a time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.saving import saved_as

_CHUNK_CELLS = 2**17
# A symmetric product needs this many lines at once to run at full speed.
_MIN_GRAM_LINES = 1024


@saved_as("moments")
class Moments(NamedTuple):
    """Mean and SD of each column's observed values, and the share observed."""

    mean: NDArray
    std: NDArray
    observed: NDArray

    def take(self, columns: NDArray) -> Moments:
        """Return the moments of some columns."""
        return Moments(self.mean[columns], self.std[columns], self.observed[columns])


def chunks(n_lines: int, line_length: int, min_lines: int = 16) -> Iterator[slice]:
    """Cut lines into runs that fit in the cache."""
    step = max(min_lines, _CHUNK_CELLS // max(line_length, 1))
    for start in range(0, n_lines, step):
        yield slice(start, min(start + step, n_lines))


def as_slice(positions: NDArray) -> slice | NDArray:
    """Return consecutive positions as a slice, which indexes without a copy."""
    if len(positions) and (positions[1:] - positions[:-1] == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions


def take(values: NDArray, positions: NDArray, axis: int) -> NDArray:
    """Copy some rows or columns in the order of memory, which is much the quickest."""
    if values.flags.f_contiguous:
        return values.T.take(positions, axis=1 - axis).T
    return values.take(positions, axis=axis)


def gapped_columns(values: NDArray) -> NDArray:
    """Return the columns that lack a value. Their sums tell, in one quick pass."""
    return np.isnan(np.einsum("ij->j", values)).nonzero()[0]


def group_equal_rows(mask: NDArray) -> list[NDArray]:
    """Group the equal rows of a boolean matrix."""
    groups = defaultdict(list)
    for row, pattern in enumerate(np.packbits(mask, axis=1)):
        groups[pattern.tobytes()].append(row)
    return [np.array(rows) for rows in groups.values()]


def column_moments(
    values: NDArray, weights: NDArray | None = None, *, complete: bool = False
) -> Moments:
    """Compute weighted moments, dividing by n. Constant columns get an SD of 0.

    A column with nothing observed has a mean and an SD of 0.
    """
    n_samples, n_features = values.shape
    weights = np.full(n_samples, 1 / n_samples) if weights is None else weights
    mean = np.empty(n_features)
    variance = np.empty(n_features)
    observed = np.ones(n_features)
    with np.errstate(over="ignore", invalid="ignore"):
        for run in chunks(n_features, n_samples):
            piece = values[:, run].astype(np.float64, copy=False)
            mean[run] = weights @ piece
            # A gap makes its column's mean NaN, and only those columns need more work.
            gapped = np.flatnonzero([] if complete else np.isnan(mean[run]))
            if len(gapped) < piece.shape[1]:
                deviations = piece - mean[run]
                variance[run] = weights @ np.square(deviations, out=deviations)
            if len(gapped):
                columns = run.start + gapped
                found = _moments_with_gaps(piece[:, gapped], weights)
                mean[columns], variance[columns], observed[columns] = found
    if not np.isfinite(variance).all():
        raise ValueError(
            f"The column at position {np.isfinite(variance).argmin()} holds values too "
            "large to square (over 1e150). Take logarithms or change its unit."
        )
    std = np.sqrt(variance)
    std[std <= 1e-13 * np.abs(mean)] = 0  # only the mean's rounding is left
    return Moments(mean, std, observed)


def _moments_with_gaps(cells: NDArray, weights: NDArray) -> tuple[NDArray, ...]:
    """Return the mean, the variance and the share observed. `cells` is overwritten."""
    missing = np.isnan(cells)
    observed = weights @ ~missing
    total = np.maximum(observed, 1e-300)
    np.copyto(cells, 0, where=missing)
    mean = weights @ cells / total
    cells -= mean
    np.copyto(cells, 0, where=missing)
    return mean, weights @ np.square(cells, out=cells) / total, observed


def reciprocal(values: NDArray) -> NDArray:
    """Return one over each value, and zero for zero."""
    return np.divide(1, values, out=np.zeros(np.shape(values)), where=values != 0)


@dataclass(frozen=True)
class Standardized:
    """The matrix ``row_factor * (values - mean) * factor``, never formed whole.

    Missing values count as zero.
    """

    values: NDArray
    mean: NDArray
    factor: NDArray
    row_factor: NDArray | None = None
    complete: bool = False

    @classmethod
    def of(cls, matrix: NDArray) -> Standardized:
        """Wrap a complete matrix that needs no standardising."""
        return cls(
            matrix, np.zeros(matrix.shape[1]), np.ones(matrix.shape[1]), None, True
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Return the numbers of rows and of columns."""
        return self.values.shape

    def take(self, positions: NDArray) -> Standardized:
        """Return some columns."""
        columns = as_slice(positions)
        return replace(
            self,
            values=self.values[:, columns],
            mean=self.mean[columns],
            factor=self.factor[columns],
        )

    def dense(self, rows: slice = slice(None), columns: slice = slice(None)) -> NDArray:
        """Form the matrix, or a piece of it."""
        piece = self._centered(rows, columns)
        piece *= self.factor[columns]
        if self.row_factor is not None:
            piece *= self.row_factor[rows, None]
        return piece

    def gram(self) -> NDArray:
        """Return the products of the rows."""
        n_rows, n_columns = self.shape
        unweighted = replace(self, row_factor=None)
        gram = np.zeros((n_rows, n_rows))
        for run in chunks(n_columns, n_rows, _MIN_GRAM_LINES):
            piece = unweighted.dense(columns=run)
            gram += piece @ piece.T
        if self.row_factor is not None:
            gram *= self.row_factor
            gram *= self.row_factor[:, None]
        return gram

    def cross_product(self) -> NDArray:
        """Return the products of the columns."""
        n_rows, n_columns = self.shape
        products = np.zeros((n_columns, n_columns))
        for run in chunks(n_rows, n_columns, _MIN_GRAM_LINES):
            piece = self.dense(rows=run)
            products += piece.T @ piece
        return products

    def dot(self, right: NDArray) -> NDArray:
        """Multiply by a matrix with one row for each column."""
        right = right * self.factor[:, None]
        product = np.zeros((self.shape[0], right.shape[1]))
        for rows, columns in self._pieces():
            product[rows] += self._centered(rows, columns) @ right[columns]
        if self.row_factor is not None:
            product *= self.row_factor[:, None]
        return product

    def transposed_dot(self, left: NDArray) -> NDArray:
        """Multiply the transpose by a matrix with one row for each row."""
        if self.row_factor is not None:
            left = left * self.row_factor[:, None]
        product = np.zeros((left.shape[1], self.shape[1]))
        for rows, columns in self._pieces():
            product[:, columns] += left[rows].T @ self._centered(rows, columns)
        product *= self.factor
        return product.T

    def squared_norms(self, axis: int) -> NDArray:
        """Sum the squares along an axis."""
        norms = np.zeros(self.shape[1 - axis])
        summation = "ij,ij->i" if axis else "ij,ij->j"
        for where in self._pieces():
            piece = self.dense(*where)
            norms[where[1 - axis]] += np.einsum(summation, piece, piece)
        return norms

    def _pieces(self) -> Iterator[tuple[slice, slice]]:
        n_rows, n_columns = self.shape
        if n_rows > n_columns:
            return ((run, slice(None)) for run in chunks(n_rows, n_columns))
        return ((slice(None), run) for run in chunks(n_columns, n_rows, 256))

    def _centered(self, rows: slice, columns: slice) -> NDArray:
        piece = self.values[rows, columns] - self.mean[columns]
        if not self.complete:
            np.copyto(piece, 0, where=np.isnan(piece))
        return piece


def sum_signs(loadings: NDArray) -> NDArray:
    """Return the signs that make each column's sum positive, as FactoMineR has them.

    Where the sum vanishes, the first large loading decides.
    """
    ones = np.ones(len(loadings))
    sums = ones @ loadings
    sizes = np.abs(loadings)
    for column in (np.abs(sums) <= 1e-9 * (ones @ sizes)).nonzero()[0]:
        first_large = np.argmax(sizes[:, column] >= 0.61 * sizes[:, column].max())
        sums[column] = loadings[first_large, column]
    return np.where(sums < 0, -1.0, 1.0)
