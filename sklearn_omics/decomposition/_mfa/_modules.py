"""Gene sets as supplementary blocks of a multiple factor analysis."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sklearn_omics._core.gene_index import GeneIndex, MatchedSets
from sklearn_omics._core.linalg import reciprocal
from sklearn_omics._core.random_sets import size_matched_nulls, tail_p_values
from sklearn_omics._core.stats import adjust_p_values


def project_modules(
    profiles: NDArray,
    axes: pd.DataFrame,
    index: GeneIndex,
    sets: MatchedSets,
    n_random: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Place each set on the axes, beside random sets of as many genes.

    `profiles` has one weighted, standardised feature a row; `axes` has unit columns.
    """
    from sklearn_omics._core.set_spectra import set_spectra

    squared_covariances = np.square(profiles @ axes.to_numpy())
    incidence = index.incidence(len(profiles))

    def place(genes: sparse.csr_array, tol: float) -> tuple[NDArray, NDArray]:
        features = genes @ incidence
        first, squares = set_spectra(profiles, features.indptr, features.indices, tol)
        inertia = features @ squared_covariances
        return inertia * reciprocal(first)[:, None], inertia**2 * reciprocal(squares)[
            :, None
        ]

    def random_coordinates(genes: NDArray) -> NDArray:
        bounds = np.arange(0, genes.size + 1, genes.shape[1])
        cells = np.ones(genes.size), genes.ravel(), bounds
        return place(sparse.csr_array(cells, shape=(len(genes), len(index))), 1e-6)[0]

    coordinates, cos2 = place(sets.members, 1e-13)
    results = {"": coordinates, "_cos2": cos2}
    if n_random:
        expected, p_values = np.empty((2, *coordinates.shape))
        for rows, null in size_matched_nulls(
            random_coordinates, sets.sizes, len(index), n_random, rng
        ):
            expected[rows] = null.mean(axis=0)
            for axis, draws in enumerate(null.T):
                p_values[rows, axis] = tail_p_values(
                    coordinates[rows, axis], draws, 1e-5
                )
        adjusted = np.apply_along_axis(adjust_p_values, 0, p_values)
        results |= {
            "_expected": expected,
            "_p_value": p_values,
            "_p_adjusted": adjusted,
        }
    columns = {
        f"{name}{suffix}": values[:, axis]
        for suffix, values in results.items()
        for axis, name in enumerate(axes.columns)
    }
    described = {"name": sets.descriptions, "n_genes": sets.sizes}
    return pd.DataFrame(described | columns, pd.Index(sets.names, name="gene_set"))
