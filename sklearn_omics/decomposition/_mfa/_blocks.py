"""How one block of a multiple factor analysis is standardised."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.categories import one_hot
from sklearn_omics._core.linalg import Moments, Standardized, column_moments, reciprocal
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._absent import Absence
from sklearn_omics.decomposition._completion import BlockScorer, on_rows
from sklearn_omics.decomposition._spectra import with_fewest_rows


def column_factors(
    moments: Moments,
    scale: bool,
    *,
    is_category: NDArray | None = None,
    n_variables: int = 1,
    present_share: NDArray | float = 1.0,
) -> NDArray:
    """Return what multiplies each centred term of one block.

    Scattered gaps count as the mean, also in the SD; the samples that lack the block do
    not count. Beside numbers, a categorical variable weighs as in the factor analysis
    of mixed data.
    """
    varies = moments.std > 0
    if scale:
        observed = moments.observed * reciprocal(np.maximum(present_share, 0))
        factors = reciprocal(moments.std * np.sqrt(observed))
    else:
        factors = varies.astype(np.float64)
    if is_category is None or not is_category.any():
        return factors
    divisor = n_variables if is_category.all() else 1
    frequencies = np.where(is_category & varies, moments.mean, 0)
    return np.where(is_category, reciprocal(np.sqrt(divisor * frequencies)), factors)


@dataclass(frozen=True)
class BlockData:
    """One block of the samples being described."""

    matrix: Standardized  # its rows are weighted
    names: NDArray  # of its terms
    is_category: NDArray
    absent: NDArray  # the samples that lack it, or share a large gap in it
    first_eigenvalue: float
    score_weights: NDArray | None = None  # none for a supplementary block

    @classmethod
    def active(
        cls,
        table: Table,
        weights: NDArray,
        scorer: BlockScorer,
        first_eigenvalue: float,
    ) -> Self:
        """Standardise an active block as in training."""
        terms, sources = one_hot(table)
        matrix = Standardized(
            terms.values, scorer.mean, scorer.factor, np.sqrt(weights), terms.complete
        )
        return cls(
            matrix=matrix,
            names=terms.names,
            is_category=~table.is_numeric[sources],
            absent=Absence.of(table).rows,
            first_eigenvalue=first_eigenvalue,
            score_weights=scorer.weights,
        )

    @classmethod
    def supplementary(cls, table: Table, weights: NDArray, scale: bool) -> Self:
        """Standardise a supplementary block on its own rows."""
        terms, sources = one_hot(table)
        moments = column_moments(terms.values, weights, complete=terms.complete)
        is_category = ~table.is_numeric[sources]
        absence = Absence.of(table)
        absent = absence.rows
        factor = column_factors(
            moments,
            scale,
            is_category=is_category,
            n_variables=table.shape[1],
            present_share=absence.present_shares(weights)[sources],
        )
        matrix = Standardized(
            terms.values, moments.mean, factor, np.sqrt(weights), terms.complete
        )
        gram = with_fewest_rows(on_rows(matrix, ~absent)).gram()
        return cls(
            matrix, terms.names, is_category, absent, np.linalg.eigvalsh(gram)[-1]
        )
