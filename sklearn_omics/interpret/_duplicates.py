"""Agreement between the duplicate spots of an array."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.gene_index import GeneIndex
from sklearn_omics.interpret._genes import read_genes


def duplicate_agreement(
    components: Any, probe_to_gene: Any, *, block: Any = None, n_top: int | None = None
) -> pd.DataFrame:
    """Give the share of each component's selected spots whose twin is selected too.

    Parameters
    ----------
    components : estimator, DataFrame, mapping or list
        A fitted decomposition or Pipeline, weights with spots in the index, named
        lists of spots, or one list.
    probe_to_gene : mapping or Series
        The gene of every spot on the array. Spots of one gene are twins.
    block : str, default=None
        Use this block's features only.
    n_top : int, default=None
        Take this many spots of each component, as in :func:`over_representation`.

    Returns
    -------
    DataFrame
        One row a ``component`` and ``block``: ``n_selected`` spots that have a twin,
        ``n_paired`` of them with a selected one, their ratio as ``agreement``, and the
        ratio ``expected`` of spots drawn at random.

    Examples
    --------
    >>> from sklearn_omics.interpret import duplicate_agreement
    >>> genes = {"a1": "A", "a2": "A", "b1": "B", "b2": "B", "c1": "C", "c2": "C"}
    >>> duplicate_agreement(["a1", "a2", "b1"], genes).round(2)
      component     block  n_selected  n_paired  agreement  expected
    0     genes  features           3         2       0.67       0.4
    """
    universe = pd.Series(probe_to_gene).index
    spots = read_genes(components, universe=universe, block=block, n_top=n_top)
    mapped = GeneIndex(spots.features, probe_to_gene=probe_to_gene)
    gene_of_feature = np.full(len(spots.features), -1)
    gene_of_feature[mapped.columns] = mapped.codes
    gene_of_spot = np.full(len(spots.index), -1)
    np.maximum.at(gene_of_spot, spots.index.codes, gene_of_feature[spots.index.columns])

    tables = []
    for measured in spots.blocks:
        genes = gene_of_spot[measured.codes]
        n_spots = np.bincount(genes + 1)[genes + 1]
        has_twin = (genes >= 0) & (n_spots > 1)
        if has_twin.any():
            (chosen,) = spots.choose([measured])
            columns = _agreement(chosen[:, has_twin], genes[has_twin])
            labels = {"component": spots.names, "block": measured.name}
            tables.append(pd.DataFrame(labels | columns))
    if not tables:
        raise ValueError("probe_to_gene gives no gene two of the measured spots.")
    return pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)


def _agreement(chosen: NDArray, genes: NDArray) -> dict[str, NDArray]:
    """Count the chosen spots, all of which have twins, and those chosen with one."""
    from scipy.stats import hypergeom

    by_gene = pd.DataFrame(chosen.T).groupby(genes)
    counts = by_gene.sum().to_numpy(int)
    n_selected = counts.sum(axis=0)
    n_paired = np.where(counts > 1, counts, 0).sum(axis=0)

    # A chosen spot is alone if none of the other chosen spots is among its twins.
    n_spots, n_genes = np.unique(by_gene.size(), return_counts=True)
    n_others = np.maximum(n_selected - 1, 0)
    alone = hypergeom.pmf(0, len(genes) - 1, n_spots[:, None] - 1, n_others)
    return {
        "n_selected": n_selected,
        "n_paired": n_paired,
        "agreement": n_paired / np.where(n_selected > 0, n_selected, np.nan),
        "expected": 1 - np.average(alone, axis=0, weights=n_spots * n_genes),
    }
