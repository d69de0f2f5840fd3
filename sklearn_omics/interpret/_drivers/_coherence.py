"""Whether a component's genes still move together in another cohort."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import covering_blocks
from sklearn_omics._core.gene_index import GeneIndex
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.models import is_model
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.random_sets import size_matched_nulls, tail_p_values
from sklearn_omics._core.table import as_table
from sklearn_omics.interpret._drivers._blocks import best_block
from sklearn_omics.interpret._genes import read_genes, read_weights

_EIGENVALUE_TOLERANCE = 1e-8
_TIE = 1e-6  # Shares this close are equal within that tolerance.


def coherence_test(
    components: Any,
    X: Any,
    *,
    block: Any = None,
    n_top: int | None = None,
    n_random: int = 200,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Test whether each component's genes are co-expressed in another cohort.

    The share of their variance on their first principal component is compared with
    that of random sets of equal size. Shuffling samples would be too weak a null:
    nearly any set of real genes beats it. Each block of `X` is tested by itself, and
    each component's best is reported, with Bonferroni's correction.

    Parameters
    ----------
    components : estimator, DataFrame, mapping or list
        A fitted decomposition or Pipeline, weights with features in the index, named
        gene lists, or one list.
    X : DataFrame of shape (n_samples, n_features)
        A cohort that did not choose the genes, on any scale. A missing value counts
        as its feature's mean.
    block : str, default=None
        The block of `X` to use. It is needed if several measure the same genes.
    n_top : int, default=None
        Take this many genes of each component, as in :func:`local_enrichment`.
    n_random : int, default=200
        Number of random sets of each size, drawn from the genes of `X` that the model
        has too.
    random_state : int, RandomState or Generator, default=0
        Seeds them.

    Returns
    -------
    DataFrame
        One row a ``component``: the ``block``, the ``n_genes`` found there, their
        ``share``, the ``expected`` share, ``p_value`` and ``p_adjusted``
        (Benjamini-Hochberg). Fewer than two genes get no test.

    Examples
    --------
    >>> from sklearn_omics import SparseFactorModel
    >>> from sklearn_omics.datasets import make_sparse_factors
    >>> from sklearn_omics.interpret import coherence_test
    >>> X = make_sparse_factors(200, n_features=900, n_factors=3, random_state=0).X
    >>> table = coherence_test(SparseFactorModel().fit(X[:120]), X[120:])
    >>> (table["p_adjusted"] < 0.01).tolist()
    [True, True, True]
    """
    check_count(n_random, "n_random")
    table = as_table(X, min_samples=3).named()
    columns = GeneIndex(table.names, block).columns
    table = table.take(columns[table.is_numeric[columns]])
    moments = column_moments(table.values, complete=table.complete)
    varying = np.flatnonzero(moments.std > 0)
    universe = table.names[varying]
    if len(GeneIndex(universe)) < len(varying):
        raise ValueError("X measures some genes in several blocks. Choose one: block=.")
    if is_model(components):
        # A gene that the model never saw could not have been chosen.
        genes = read_weights(components, universe=universe, n_top=n_top, widen=False)
    else:
        genes = read_genes(components, universe=universe, n_top=n_top)

    chosen = np.zeros((len(genes.names), len(genes.index)), dtype=bool)
    for source, marked in zip(genes.blocks, genes.choose(genes.blocks), strict=True):
        chosen[:, source.codes] |= marked
    matcher = GeneMatcher(universe)
    columns = varying[[matcher.find(gene)[0] for gene in genes.index.genes]]
    lengths = moments.std * np.sqrt(moments.observed * table.shape[0])
    unit = Standardized(
        table.values, moments.mean, reciprocal(lengths), None, table.complete
    )
    rng = make_rng(random_state)
    tests = {}
    for name, block_columns in covering_blocks(table).items():
        in_block = np.isin(columns, block_columns)
        if in_block.any():
            profiles = np.ascontiguousarray(unit.take(columns[in_block]).dense().T)
            tests[name] = _test_block(profiles, chosen[:, in_block], n_random, rng)
    return best_block(genes.names, pd.concat(tests, names=["block"]).reset_index(0))


def _test_block(
    profiles: NDArray, chosen: NDArray, n_random: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Test each row of `chosen`, given every gene's centred profile of unit length."""
    from sklearn_omics._core.set_spectra import set_spectra

    def shares(sets: NDArray) -> NDArray:
        size = sets.shape[1]
        bounds = np.arange(0, sets.size + 1, size)
        first, _ = set_spectra(profiles, bounds, sets.ravel(), _EIGENVALUE_TOLERANCE)
        return first / size

    sizes = chosen.sum(axis=1)
    tested = np.flatnonzero(sizes > 1)
    share, expected, p_value = np.full((3, len(sizes)), np.nan)
    for row in tested:
        share[row] = shares(np.flatnonzero(chosen[row])[None])[0]
    nulls = size_matched_nulls(shares, sizes[tested], len(profiles), n_random, rng)
    for places, null in nulls:
        rows = tested[places]
        expected[rows] = null.mean()
        p_value[rows] = tail_p_values(share[rows], null, _TIE)
    return pd.DataFrame(
        {"n_genes": sizes, "share": share, "expected": expected, "p_value": p_value}
    )
