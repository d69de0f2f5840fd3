"""Agreement between the duplicate spots of an array."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from sklearn_omics._core.gene_index import GeneIndex
from sklearn_omics.interpret._genes import component_genes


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
        One row a ``component``: ``n_selected`` spots that have a twin, ``n_paired``
        of them with a selected one, their ratio as ``agreement``, and the ratio
        ``expected`` of spots drawn at random.

    Examples
    --------
    >>> from sklearn_omics.interpret import duplicate_agreement
    >>> genes = {"a1": "A", "a2": "A", "b1": "B", "b2": "B", "c1": "C", "c2": "C"}
    >>> duplicate_agreement(["a1", "a2", "b1"], genes).round(2)
      component  n_selected  n_paired  agreement  expected
    0     genes           3         2       0.67       0.4
    """
    from scipy.stats import hypergeom

    universe = pd.Series(probe_to_gene).index
    spots = component_genes(components, universe=universe, block=block, n_top=n_top)
    index = GeneIndex(spots.index.genes, probe_to_gene=probe_to_gene)
    incidence = index.incidence(len(spots.index))
    sizes = incidence.sum(axis=1)
    if sizes.max() < 2:
        raise ValueError("probe_to_gene gives no gene two of the measured spots.")
    counts, sizes = (incidence @ spots.members.T)[sizes > 1], sizes[sizes > 1]
    n_selected, n_paired = counts.sum(axis=0), (counts * (counts > 1)).sum(axis=0)
    distinct, n_genes = np.unique(sizes, return_counts=True)
    others = np.maximum(n_selected - 1, 0)
    alone = hypergeom.pmf(0, sizes.sum() - 1, distinct[:, None] - 1, others)
    return pd.DataFrame(
        {
            "component": spots.names,
            "n_selected": n_selected.astype(int),
            "n_paired": n_paired.astype(int),
            "agreement": n_paired / np.where(n_selected, n_selected, np.nan),
            "expected": 1 - np.average(alone, axis=0, weights=distinct * n_genes),
        }
    )
