"""Over-representation of gene sets among a component's genes."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.gene_index import MatchedSets
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics.interpret._genes import component_genes


def over_representation(
    components: Any,
    gene_sets: Any,
    *,
    universe: Any = None,
    block: Any = None,
    n_top: int | None = None,
    probe_to_gene: Any = None,
    min_size: int = 5,
    max_size: int | None = None,
) -> pd.DataFrame:
    """Test each gene set for an excess of each component's genes.

    The test is hypergeometric, and its universe is the measured genes.

    Parameters
    ----------
    components : estimator, DataFrame, mapping or list
        A fitted decomposition or Pipeline, weights with features in the index, named
        gene lists, or one list.
    gene_sets : GeneSets, mapping or Series
        The sets, or a Series of each gene's label, such as its chromosome or cytoband.
    universe : list of str or DataFrame, default=None
        The genes that were measured, or the table itself. Plain lists need it.
    block : str, default=None
        Use this block's features only. By default a gene's blocks count as one gene.
    n_top : int, default=None
        Take this many genes of each component. By default its members (the 300
        strongest), where the method has any, and else 50 or a fifth of the genes.
    probe_to_gene : mapping or Series, default=None
        The gene of each probe. A gene counts once, by its strongest probe.
    min_size : int, default=5
        The fewest measured genes in a set.
    max_size : int, default=None
        The most.

    Returns
    -------
    DataFrame
        One row a ``component`` and ``gene_set``, the most significant first: its
        ``name``, ``n_genes`` measured, the component's ``n_selected``, ``n_overlap``,
        ``expected``, ``fold``, ``p_value``, ``p_adjusted`` (Benjamini-Hochberg within
        the component) and the overlapping ``genes``.

    Examples
    --------
    >>> from sklearn_omics.interpret import over_representation
    >>> measured = [f"g{number}" for number in range(100)]
    >>> sets = {"first": measured[:10], "second": measured[10:30]}
    >>> table = over_representation(["g1", "g2", "g3", "g20"], sets, universe=measured)
    >>> table[["gene_set", "genes", "p_value"]].round(3)
      gene_set         genes  p_value
    0    first  (g1, g2, g3)    0.003
    1   second        (g20,)    0.597
    """
    from scipy.stats import hypergeom

    genes = component_genes(
        components,
        universe=universe,
        block=block,
        n_top=n_top,
        probe_to_gene=probe_to_gene,
    )
    sets, n_measured = (
        genes.index.match(gene_sets, min_size, max_size),
        len(genes.index),
    )
    by_gene, sizes = sets.members.tocsc(), sets.sizes
    n_selected = genes.members.sum(axis=1)
    overlaps = np.zeros((len(n_selected), len(sizes)), dtype=int)
    p_values, shared = np.ones(overlaps.shape), []
    for row, members in enumerate(genes.members):
        hits = by_gene[:, members].tocsr()
        overlaps[row] = np.diff(hits.indptr)
        shared += gene_tuples(genes.index.genes[members][hits.indices], hits.indptr)
    # Few combinations are distinct, and the distribution function is slow.
    met = overlaps.nonzero()
    shape = (n_measured + 1,) * 3
    cases = np.ravel_multi_index(
        (overlaps[met], sizes[met[1]], n_selected[met[0]]), shape
    )
    distinct, inverse = np.unique(cases, return_inverse=True)
    overlap, size, selected = np.unravel_index(distinct, shape)
    p_values[met] = hypergeom.sf(overlap - 1, n_measured, size, selected)[inverse]

    expected = np.outer(n_selected, sizes) / n_measured
    measures = {
        "n_selected": n_selected.repeat(len(sizes)),
        "n_overlap": overlaps,
        "expected": expected,
        "fold": overlaps / np.where(expected > 0, expected, np.nan),
    }
    return enrichment_table(genes.names, sets, measures, p_values, shared)


def gene_tuples(names: NDArray, bounds: NDArray) -> list[tuple]:
    """Cut a run of names into tuples."""
    flat = tuple(names.tolist())
    return [
        flat[start:stop]
        for start, stop in zip(bounds[:-1].tolist(), bounds[1:].tolist(), strict=True)
    ]


def enrichment_table(
    components: NDArray,
    sets: MatchedSets,
    measures: dict[str, NDArray],
    p_values: NDArray,
    genes: list[tuple],
) -> pd.DataFrame:
    """Stack arrays of components by sets, each component's best set first."""
    order = p_values.argsort(axis=1, kind="stable")
    which, cells = (
        order.ravel(),
        (order + order.shape[1] * np.arange(len(order))[:, None]).ravel(),
    )
    adjusted = np.array([adjust_p_values(row) for row in p_values])
    measures = measures | {
        "p_value": p_values,
        "p_adjusted": adjusted,
        "genes": np.fromiter(genes, dtype=object, count=len(genes)),
    }
    labels = {
        "component": components.repeat(order.shape[1]),
        "gene_set": sets.names[which],
        "name": sets.descriptions[which],
        "n_genes": sets.sizes[which],
    }
    return pd.DataFrame(
        labels | {key: value.ravel()[cells] for key, value in measures.items()}
    )
