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

# A block counts if sets name this much of it, relative to the block they name most.
_MIN_NAMED_RATIO = 0.1


def project_modules(
    profiles: NDArray,
    axes: pd.DataFrame,
    index: GeneIndex,
    sets: MatchedSets,
    *,
    block_widths: list[int],
    n_random: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Place each set on the axes, beside random sets of as many genes.

    `profiles` has one weighted, standardised feature a row, block after block; `axes`
    has unit columns. A set's coordinate is its features' summed squared covariance
    with an axis, over their first eigenvalue.
    """
    from sklearn_omics._core.set_spectra import set_spectra

    squared_covariances = np.square(profiles @ axes.to_numpy())
    incidence = index.incidence(len(profiles))
    pool = _eligible_genes(sets, incidence, block_widths)

    def place(genes: sparse.csr_array, tol: float) -> tuple[NDArray, NDArray]:
        features = genes @ incidence
        first, squares = set_spectra(profiles, features.indptr, features.indices, tol)
        inertia = features @ squared_covariances
        coordinates = inertia * reciprocal(first)[:, None]
        return coordinates, inertia**2 * reciprocal(squares)[:, None]

    def random_coordinates(draws: NDArray) -> NDArray:
        bounds = np.arange(0, draws.size + 1, draws.shape[1])
        cells = np.ones(draws.size), pool[draws.ravel()], bounds
        return place(sparse.csr_array(cells, shape=(len(draws), len(index))), 1e-6)[0]

    coordinates, cos2 = place(sets.members, 1e-13)
    results = {"": coordinates, "_cos2": cos2}
    if n_random:
        expected = np.empty(coordinates.shape)
        p_values = np.empty(coordinates.shape)
        for rows, null in size_matched_nulls(
            random_coordinates, sets.sizes, len(pool), n_random, rng
        ):
            expected[rows] = null.mean(axis=0)
            for axis, draws in enumerate(null.T):
                observed = coordinates[rows, axis]
                p_values[rows, axis] = tail_p_values(observed, draws, 1e-5)
        results["_expected"] = expected
        results["_p_value"] = p_values
        results["_p_adjusted"] = np.apply_along_axis(adjust_p_values, 0, p_values)
    columns = {
        f"{name}{suffix}": values[:, axis]
        for suffix, values in results.items()
        for axis, name in enumerate(axes.columns)
    }
    described = {"name": sets.descriptions, "n_genes": sets.sizes}
    return pd.DataFrame(described | columns, pd.Index(sets.names, name="gene_set"))


def _eligible_genes(
    sets: MatchedSets, incidence: sparse.csr_array, block_widths: list[int]
) -> NDArray[np.intp]:
    """Return the genes that a set could hold, from which random sets are drawn.

    Features of a block that the sets hardly name, such as CpGs or microRNAs, follow the
    axes more or less closely than genes do, and would make every set look special.
    """
    is_member = sets.members.sum(axis=0) > 0
    is_named = is_member @ incidence > 0
    named_by_block = np.split(is_named, np.cumsum(block_widths)[:-1])
    shares = np.array([named.sum() / max(len(named), 1) for named in named_by_block])
    eligible = np.repeat(shares >= _MIN_NAMED_RATIO * shares.max(), block_widths)
    return np.flatnonzero(is_member | (incidence @ eligible > 0))
