"""The table as the solvers see it: standardised, features by samples, in blocks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import chunks

_TALL = 2  # samples for each feature


@dataclass(frozen=True)
class Data:
    """Standardised values, features by samples, and the known factors.

    The gaps of `values` start at zero, and are the solver's scratch space: whatever
    reads them calls `fill_gaps` first.
    """

    values: NDArray
    missing: NDArray | None
    design: NDArray  # samples by known factors
    n_free: int  # degrees of freedom of a complete feature
    bounds: NDArray  # block b is the rows from bounds[b] to bounds[b + 1]
    widths: NDArray  # of the blocks, with the features left out, whose loadings are 0
    linked: tuple[int, ...] = ()  # the blocks whose likelihood is not Gaussian
    source: Data | None = None  # the samples themselves, if these are `condensed`

    @classmethod
    def from_values(
        cls,
        values: NDArray,
        design: NDArray | None = None,
        widths: list[int] | None = None,
        *,
        centred: bool = True,
    ) -> Self:
        """Wrap features by samples with NaN for gaps, which are overwritten."""
        n_features, n_samples = values.shape
        missing = np.isnan(values)
        values[missing] = 0
        bounds = np.cumsum([0, *(widths or [n_features])])
        return cls(
            values=values,
            missing=missing if missing.any() else None,
            design=np.empty((n_samples, 0)) if design is None else design,
            n_free=n_samples - 1 if centred else n_samples,
            bounds=bounds,
            widths=np.diff(bounds),
        )

    @property
    def n_features(self) -> int:
        """Number of features."""
        return self.values.shape[0]

    @property
    def n_samples(self) -> int:
        """Number of samples."""
        return (self.source or self).values.shape[1]

    @property
    def n_cells(self) -> int:
        """Number of values in the table."""
        return self.n_features * self.n_samples

    @property
    def n_known(self) -> int:
        """Number of known factors."""
        return self.design.shape[1]

    @cached_property
    def blocks(self) -> list[slice]:
        """The rows of each block."""
        return [slice(start, stop) for start, stop in pairwise(self.bounds.tolist())]

    @cached_property
    def sizes(self) -> NDArray:
        """Each block's number of rows."""
        return self.bounds[1:] - self.bounds[:-1]

    @cached_property
    def n_missing(self) -> NDArray:
        """Each feature's number of gaps."""
        if self.missing is None:
            return np.zeros(self.n_features)
        return self.missing.sum(axis=1, dtype=np.float64)

    @cached_property
    def observed_share(self) -> NDArray:
        """Share of the samples that have each feature."""
        return 1 - self.n_missing / self.n_samples

    @cached_property
    def n_present(self) -> list[int]:
        """Each block's number of samples that have some of it."""
        if self.missing is None:
            return [self.n_samples] * len(self.blocks)
        return [int((~self.missing[rows].all(axis=0)).sum()) for rows in self.blocks]

    def condensed(self) -> Self:
        """Replace the samples of a tall, complete table with one for each column.

        The bound depends on the samples only through the products of the features and
        the design, which a square root of those products shares.
        """
        n_columns = self.n_known + self.n_features
        if self.missing is not None or self.n_samples < _TALL * n_columns:
            return self
        products = np.zeros((n_columns, n_columns))
        for run in chunks(self.n_samples, n_columns, 512):
            columns = np.vstack([self.design[run].T, self.values[:, run]])
            products += columns @ columns.T
        # The ridge allows for columns that repeat others.
        products += 1e-9 * self.n_samples * np.eye(n_columns)
        design, values = np.vsplit(np.linalg.cholesky(products), [self.n_known])
        values = values.astype(self.values.dtype)
        return replace(self, values=values, design=design.T, source=self)

    def block_sums(self, by_feature: NDArray) -> NDArray:
        """Sum the last axis within each block."""
        sums = np.empty((*by_feature.shape[:-1], len(self.blocks)))
        for block, rows in enumerate(self.blocks):
            sums[..., block] = by_feature[..., rows].sum(axis=-1)
        return sums

    def take(self, features: NDArray) -> Self:
        """Return the data of some features, given in increasing order."""
        bounds = features.searchsorted(self.bounds)
        return replace(
            self,
            values=self.values[features],
            missing=None if self.missing is None else self.missing[features],
            bounds=bounds,
            widths=np.diff(bounds),
            source=self.source and self.source.take(features),
        )

    def complete_part(self, features: NDArray, values: NDArray) -> Self:
        """Wrap other values for some features, in blocks that keep their widths."""
        bounds = features.searchsorted(self.bounds)
        design = self.design[:, :0]
        return replace(self, values=values, missing=None, design=design, bounds=bounds)

    def fill_gaps(self, loadings: NDArray, scores: NDArray) -> None:
        """Put each gap at its expectation."""
        from sklearn_omics.decomposition._sparse._kernels import copy_to_gaps

        if self.missing is None:
            return
        for rows, samples in self._gapped_parts:
            fitted = loadings[:, rows].T @ scores[samples].T.astype(loadings.dtype)
            copy_to_gaps(self.values[rows], self.missing[rows], samples, fitted)

    @cached_property
    def _gapped_parts(self) -> list[tuple[slice, NDArray]]:
        """The blocks that have gaps, each with the samples that have them."""
        assert self.missing is not None
        parts = [(rows, self.missing[rows].any(axis=0)) for rows in self.blocks]
        return [(rows, np.flatnonzero(gaps)) for rows, gaps in parts if gaps.any()]
