"""Over-representation of gene sets among a component's genes."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.gene_index import MatchedSets
from sklearn_omics.interpret._enrichment._table import (
    BlockTests,
    as_cells,
    enrichment_table,
    sets_by_block,
)
from sklearn_omics.interpret._genes import read_genes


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

    The test is hypergeometric. Each block is tested by itself, among the genes that it
    measures, and a block that no set can match, such as one of CpGs, is left out. So
    are CpG probes and microRNAs among the genes, unless a set holds their kind.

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
        Test this block only. A list of gene names without block prefixes is otherwise
        tested once, among the genes of all the blocks that the sets can match.
    n_top : int, default=None
        Take this many genes of each component in each block. By default these are its
        members (the 300 strongest) if the method has any, and otherwise 50 or a fifth
        of the genes.
    probe_to_gene : mapping or Series, default=None
        The gene of each probe. A gene counts once, by its strongest probe.
    min_size : int, default=5
        Leave out the sets that have fewer measured genes than this.
    max_size : int, default=None
        Leave out the sets that have more measured genes than this.

    Returns
    -------
    DataFrame
        One row a ``component``, ``block`` and ``gene_set``, the most significant
        first: its ``name``, ``n_genes`` measured, the component's ``n_selected``,
        ``n_overlap``, ``expected``, ``fold``, ``p_value``, ``p_adjusted``
        (Benjamini-Hochberg within the component) and the overlapping ``genes``.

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
    genes = read_genes(
        components,
        universe=universe,
        block=block,
        n_top=n_top,
        probe_to_gene=probe_to_gene,
    )
    tests = []
    for measured, sets in sets_by_block(genes, gene_sets, min_size, max_size):
        (chosen,) = genes.choose([measured])
        columns = _overlaps(chosen, genes.index.genes[measured.codes], sets)
        tests.append(BlockTests(measured.name, sets, columns))
    return enrichment_table(genes.names, tests)


def _overlaps(chosen: NDArray, names: NDArray, sets: MatchedSets) -> dict[str, NDArray]:
    """Test one block, whose chosen genes are marked: components by genes."""
    by_gene = sets.members.tocsc()
    n_overlap = np.zeros((len(chosen), len(sets.names)), dtype=int)
    shared = []
    for row, members in enumerate(chosen):
        hits = by_gene[:, members].tocsr()
        n_overlap[row] = np.diff(hits.indptr)
        hit_names = tuple(names[members][hits.indices].tolist())
        bounds = pairwise(hits.indptr.tolist())
        shared += [hit_names[start:stop] for start, stop in bounds]

    n_selected = np.broadcast_to(chosen.sum(axis=1, keepdims=True), n_overlap.shape)
    set_sizes = np.broadcast_to(sets.sizes, n_overlap.shape)
    expected = n_selected * set_sizes / len(names)
    p_values = np.where(n_selected > 0, 1.0, np.nan)
    met = n_overlap > 0
    p_values[met] = _tail(n_overlap[met], set_sizes[met], n_selected[met], len(names))
    return {
        "n_selected": n_selected,
        "n_overlap": n_overlap,
        "expected": expected,
        "fold": n_overlap / np.where(expected > 0, expected, np.nan),
        "p_value": p_values,
        "genes": as_cells(shared, len(sets.names)),
    }


def _tail(
    n_overlap: NDArray, set_sizes: NDArray, n_selected: NDArray, n_genes: int
) -> NDArray:
    """Return the hypergeometric chance of each overlap, or of a larger one."""
    from scipy.stats import hypergeom

    # Few combinations are distinct, and the distribution function is slow.
    shape = (n_genes + 1,) * 3
    combinations = np.ravel_multi_index((n_overlap, set_sizes, n_selected), shape)
    distinct, inverse = np.unique(combinations, return_inverse=True)
    overlap, size, selected = np.unravel_index(distinct, shape)
    return hypergeom.sf(overlap - 1, n_genes, size, selected)[inverse]
