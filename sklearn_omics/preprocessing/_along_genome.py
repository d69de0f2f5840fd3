"""The base of the transformers that work along each sample's genome."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.genome import Loci
from sklearn_omics._core.genome_order import require_genome_order
from sklearn_omics._core.linalg import as_slice
from sklearn_omics._core.table import Table
from sklearn_omics.preprocessing._block_step import BlockTransformer


class GenomeTransformer(BlockTransformer):
    """Transform the located features in genome order, and leave the others alone."""

    positions: pd.DataFrame | None

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _transform_ordered(self, values: NDArray) -> NDArray:
        raise NotImplementedError

    def _fit(self, table: Table, y: Any) -> None:
        self._check_parameters()
        if self.positions is None:
            require_genome_order(table, type(self).__name__)
            self._loci_ = Loci.in_given_order(table.shape[1])
        else:
            self._loci_ = Loci.find(self.positions, table.names)

    def _transform(self, table: Table) -> NDArray:
        columns = as_slice(self._loci_.features)
        ordered = table.values[:, columns]
        transformed = self._transform_ordered(ordered)
        if not table.complete:
            np.copyto(transformed, np.nan, where=np.isnan(ordered))
        if isinstance(columns, slice) and ordered.shape == table.shape:
            return transformed
        values = table.values.copy(order="K")
        values[:, columns] = transformed
        return values
