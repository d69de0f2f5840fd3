"""Whether a component's genes still move together in another cohort."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.gene_index import GeneIndex
from sklearn_omics._core.linalg import Standardized, column_moments, reciprocal
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.models import is_model
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.random_sets import size_matched_nulls, tail_p_values
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics._core.table import as_table
from sklearn_omics.interpret._genes import component_genes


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
    nearly any set of real genes beats it.

    Parameters
    ----------
    components : estimator, DataFrame, mapping or list
        A fitted decomposition or Pipeline, weights with features in the index, named
        gene lists, or one list.
    X : DataFrame of shape (n_samples, n_features)
        A cohort that did not choose the genes, on any scale. A missing value counts
        as its feature's mean.
    block : str, default=None
        The block of `X` to use, if it has several.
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
        One row a ``component``: ``n_genes`` found, their ``share``, the ``expected``
        share, ``p_value`` and ``p_adjusted`` (Benjamini-Hochberg). Fewer than two
        genes get no test.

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
    from sklearn_omics._core.set_spectra import set_spectra

    check_count(n_random, "n_random")
    table = as_table(X, min_samples=3).named()
    columns = GeneIndex(table.names, block).columns
    table = table.take(columns[table.is_numeric[columns]])
    moments = column_moments(table.values, complete=table.complete)
    varying = np.flatnonzero(moments.std > 0)
    measured = GeneIndex(table.names[varying])
    if len(measured) < len(varying):
        raise ValueError("X measures some genes in several blocks. Choose one: block=.")
    genes = component_genes(
        components,
        universe=table.names[varying],
        n_top=n_top,
        widen=not is_model(components),
    )
    columns = varying[[measured.lookup[gene] for gene in genes.index.genes]]
    lengths = moments.std * np.sqrt(moments.observed * table.shape[0])
    unit = Standardized(
        table.values, moments.mean, reciprocal(lengths), None, table.complete
    )
    profiles = np.ascontiguousarray(unit.take(columns).dense().T)

    def shares(sets: NDArray) -> NDArray:
        bounds = np.arange(0, sets.size + 1, sets.shape[1])
        return set_spectra(profiles, bounds, sets.ravel(), 1e-8)[0] / sets.shape[1]

    sizes = genes.members.sum(axis=1)
    share, expected, p_value = np.full((3, len(sizes)), np.nan)
    tested, rng = np.flatnonzero(sizes > 1), make_rng(random_state)
    for row in tested:
        share[row] = shares(genes.members[row].nonzero()[0][None])[0]
    for rows, null in size_matched_nulls(
        shares, sizes[tested], len(columns), n_random, rng
    ):
        expected[tested[rows]] = null.mean()
        p_value[tested[rows]] = tail_p_values(share[tested[rows]], null, 1e-6)
    return pd.DataFrame(
        {
            "component": genes.names,
            "n_genes": sizes,
            "share": share,
            "expected": expected,
            "p_value": p_value,
            "p_adjusted": adjust_p_values(p_value),
        }
    )
