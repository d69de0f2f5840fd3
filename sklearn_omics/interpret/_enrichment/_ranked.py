"""Enrichment of gene sets at either end of a component's loadings."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.messages import check_count
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.random_sets import size_matched_nulls, tail_p_values
from sklearn_omics.interpret._enrichment._overlap import enrichment_table
from sklearn_omics.interpret._genes import component_genes


def ranked_enrichment(
    components: Any,
    gene_sets: Any,
    *,
    block: Any = None,
    probe_to_gene: Any = None,
    min_size: int = 5,
    max_size: int | None = 500,
    n_random: int = 1000,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Test whether gene sets gather at either end of each component's loadings.

    The score is the weighted running sum of GSEA. Its null is random sets of equal
    size, as in pre-ranked GSEA.

    Parameters
    ----------
    components : estimator, DataFrame or Series
        A fitted decomposition or Pipeline, or weights with features in the index.
    gene_sets : GeneSets, mapping or Series
        The sets, or a Series of each gene's label.
    block : str, default=None
        Use this block's features only. By default a gene's blocks count as one gene.
    probe_to_gene : mapping or Series, default=None
        The gene of each probe. A gene counts once, by its strongest probe.
    min_size : int, default=5
        The fewest measured genes in a set.
    max_size : int or None, default=500
        The most.
    n_random : int, default=1000
        Number of random sets of each size. Smaller p-values than they resolve come
        from an exponential tail, which errs on the large side.
    random_state : int, RandomState or Generator, default=0
        Seeds the random sets, and the order of genes with equal weights.

    Returns
    -------
    DataFrame
        One row a ``component`` and ``gene_set``, the most significant first: its
        ``name``, ``n_genes`` measured, ``score``, ``normalized_score``, ``p_value``,
        ``p_adjusted`` (Benjamini-Hochberg within the component) and the leading-edge
        ``genes``, strongest first.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.interpret import ranked_enrichment
    >>> weights = pd.Series({f"g{number}": 50.0 - number for number in range(100)})
    >>> sets = {"low": ["g99", "g98", "g96", "g95", "g40"]}
    >>> ranked_enrichment(weights, sets)["genes"][0]
    ('g99', 'g98', 'g96', 'g95')
    """
    from sklearn_omics.interpret._enrichment._kernels import running_extremes

    check_count(n_random, "n_random")
    if isinstance(components, pd.Series) and components.dtype.kind in "iu":
        components = components.astype(float)
    genes = component_genes(
        components, block=block, probe_to_gene=probe_to_gene, ranked=True
    )
    sets, rng = genes.index.match(gene_sets, min_size, max_size), make_rng(random_state)
    weights, n_genes = np.asarray(genes.weights), len(genes.index)
    shuffled = rng.permutation(n_genes)
    orders = shuffled[np.argsort(-weights[:, shuffled], axis=1, kind="stable")]
    magnitudes = np.abs(np.take_along_axis(weights, orders, axis=1))

    by_gene = sets.members.tocsc()
    scores, edges = np.empty((len(orders), len(sets.names))), []
    for row, order in enumerate(orders):
        ranked = by_gene[:, order].tocsr()  # which sorts each set's ranks
        bounds, ranks = ranked.indptr.astype(np.intp), ranked.indices.astype(np.intp)
        scores[row], peaks = running_extremes(magnitudes[row], ranks, bounds)
        edges += _leading_edges(
            genes.index.genes[order][ranks], bounds, scores[row], peaks
        )

    def random_scores(ranks: NDArray) -> NDArray:
        flat, bounds = (
            np.sort(ranks).ravel(),
            np.arange(0, ranks.size + 1, ranks.shape[1]),
        )
        found = [running_extremes(row, flat, bounds)[0] for row in magnitudes]
        return np.reshape(found, (-1, len(ranks))).T

    normalized, p_values = np.zeros(scores.shape), np.ones(scores.shape)
    for columns, nulls in size_matched_nulls(
        random_scores, sets.sizes, n_genes, n_random, rng
    ):
        for row, null in enumerate(nulls.T):
            for sign in (1, -1):
                side = sign * null[::sign]
                side = side[side.searchsorted(0, "right") :]
                cells = row, columns[sign * scores[row, columns] > 0]
                if len(side) and len(cells[1]):
                    normalized[cells] = scores[cells] / side.mean()
                    p_values[cells] = tail_p_values(sign * scores[cells], side)
    measures = {"score": scores, "normalized_score": normalized}
    return enrichment_table(genes.names, sets, measures, p_values, edges)


def _leading_edges(
    members: NDArray, bounds: NDArray, scores: NDArray, peaks: NDArray
) -> list[tuple]:
    names, limits = tuple(members.tolist()), bounds.tolist()
    return [
        names[start : peak + 1] if score >= 0 else names[peak:stop][::-1]
        for start, stop, score, peak in zip(
            limits, limits[1:], scores.tolist(), peaks.tolist(), strict=False
        )
    ]
