"""Enrichment of gene sets at either end of a component's loadings."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.gene_index import MatchedSets
from sklearn_omics._core.linalg import chunks, reciprocal
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.random_sets import draw_sets, size_grid
from sklearn_omics.interpret._enrichment._table import (
    BlockTests,
    as_cells,
    enrichment_table,
    sets_by_block,
)
from sklearn_omics.interpret._genes import read_weights

# Chernoff's bound holds at any rate. These suit values that are at most one.
_RATES = np.geomspace(0.5, 200, 30)
_N_LEVELS = 256
_GROWTH = np.expm1(np.outer(_RATES, np.arange(_N_LEVELS + 2) / _N_LEVELS))
# The bound is some ten times the true chance, so it can only beat a count this small.
_FEW_REACHED = 3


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

    Each block is tested by itself, and one that no set can match is left out. The
    score is the weighted running sum of GSEA, and says at which end a set lies.

    The p-value is not GSEA's. That score ignores how much weight a set holds, so on
    sparse loadings any set with one member of the factor scores nearly one. The test
    here sums the square roots of a set's weights beyond the median, at its end of the
    ranking, and compares the sum with those of random sets of equal size. It is the
    maxmean statistic of Efron and Tibshirani, with roots to temper outlying genes.

    Parameters
    ----------
    components : estimator, DataFrame or Series
        A fitted decomposition or Pipeline, or weights with features in the index.
    gene_sets : GeneSets, mapping or Series
        The sets, or a Series of each gene's label.
    block : str, default=None
        Test this block only.
    probe_to_gene : mapping or Series, default=None
        The gene of each probe. A gene counts once, by its strongest probe.
    min_size : int, default=5
        Leave out the sets that have fewer measured genes than this.
    max_size : int or None, default=500
        Leave out the sets that have more measured genes than this.
    n_random : int, default=1000
        Number of random sets of each size. A p-value too small for them to resolve is
        Chernoff's upper bound on it.
    random_state : int, RandomState or Generator, default=0
        Seeds the random sets, and the order of genes with equal weights.

    Returns
    -------
    DataFrame
        One row a ``component``, ``block`` and ``gene_set``, the most significant
        first: its ``name``, ``n_genes`` measured, GSEA's ``score`` and
        ``normalized_score``, the two-sided ``p_value``, ``p_adjusted``
        (Benjamini-Hochberg within the component) and the leading-edge ``genes``,
        strongest first.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.interpret import ranked_enrichment
    >>> weights = pd.Series({f"g{number}": 50.0 - number for number in range(100)})
    >>> sets = {"low": ["g99", "g98", "g96", "g95", "g40"]}
    >>> ranked_enrichment(weights, sets)["genes"][0]
    ('g99', 'g98', 'g96', 'g95')
    """
    check_count(n_random, "n_random")
    genes = read_weights(components, block=block, probe_to_gene=probe_to_gene)
    rng = make_rng(random_state)
    tests = []
    for measured, sets in sets_by_block(genes, gene_sets, min_size, max_size):
        names = genes.index.genes[measured.codes]
        columns = _test_block(measured.weights, names, sets, n_random, rng)
        tests.append(BlockTests(measured.name, sets, columns))
    return enrichment_table(genes.names, tests)


def _test_block(
    weights: NDArray,
    names: NDArray,
    sets: MatchedSets,
    n_random: int,
    rng: np.random.Generator,
) -> dict[str, NDArray]:
    """Test one block, whose weights are components by genes."""
    from sklearn_omics.interpret._enrichment._kernels import running_extremes

    shuffled = rng.permutation(len(names))
    null = _RandomSets(len(names), sets.sizes, n_random, rng)
    by_gene = sets.members.tocsc()
    scores, normalized, p_values = np.zeros((3, len(weights), len(sets.names)))
    edges = []
    for row, component in enumerate(weights):
        order = shuffled[_descending(component[shuffled])]
        ranked = component[order]
        members = by_gene[:, order].tocsr()  # The conversion sorts each set's ranks.
        bounds = members.indptr.astype(np.intp)
        ranks = members.indices.astype(np.intp)
        magnitudes = np.abs(ranked)
        scores[row], peaks = running_extremes(magnitudes, ranks, bounds)
        edges += _leading_edges(names[order[ranks]], bounds, scores[row], peaks)
        normalized[row] = null.normalize(scores[row], magnitudes)

        deviations = ranked - ranked[len(ranked) // 2]
        at_top = scores[row] >= 0
        for sign, at_end in ((1, at_top), (-1, ~at_top)):
            roots = np.sqrt(np.maximum(sign * deviations, 0))
            chances = null.chances(roots, (members @ roots)[at_end], sets.sizes[at_end])
            p_values[row, at_end] = np.minimum(2 * chances, 1)
    return {
        "score": scores,
        "normalized_score": normalized,
        "p_value": p_values,
        "genes": as_cells(edges, len(sets.names)),
    }


def _descending(weights: NDArray) -> NDArray:
    """Order the weights from the largest down; equal ones keep their order."""
    order = np.argsort(-weights)
    # The stable sort is several times slower, and only ties need it.
    if (np.diff(weights[order]) == 0).any():
        return np.argsort(-weights, kind="stable")
    return order


class _RandomSets:
    """Random sets of ranks, which serve every component and every size of set."""

    def __init__(
        self, n_genes: int, sizes: NDArray, n_random: int, rng: np.random.Generator
    ) -> None:
        draws = draw_sets(n_genes, sizes.max(), n_random, rng)
        self._sizes = sizes
        self._grid = size_grid(sizes)
        self._sorted_draws = [np.sort(draws[:, :size]) for size in self._grid]
        self._draws_in_columns = np.ascontiguousarray(draws.T)

    def normalize(self, scores: NDArray, magnitudes: NDArray) -> NDArray:
        """Divide each score by the mean of the random scores of its sign and size."""
        from sklearn_omics.interpret._enrichment._kernels import running_extremes

        null = np.empty((len(self._grid), self._draws_in_columns.shape[1]))
        for row, draws in enumerate(self._sorted_draws):
            bounds = np.arange(0, draws.size + 1, draws.shape[1])
            null[row] = running_extremes(magnitudes, draws.ravel(), bounds)[0]
        typical = np.zeros(len(scores))
        for sign in (1, -1):
            side = np.maximum(sign * null, 0)
            means = side.sum(axis=1) * reciprocal(np.count_nonzero(side, axis=1))
            at_end = sign * scores > 0
            log_sizes = np.log(self._sizes[at_end])
            typical[at_end] = np.interp(log_sizes, np.log(self._grid), means)
        return scores * reciprocal(typical)

    def chances(self, values: NDArray, sums: NDArray, sizes: NDArray) -> NDArray:
        """Return the chance that a random set's values reach each of some sums."""
        # Row k holds the sums of the random sets of k + 1 genes.
        null = values[self._draws_in_columns[: sizes.max(initial=0)]]
        for row in range(1, len(null)):
            null[row] += null[row - 1]
        n_reached = np.zeros(len(sums), dtype=int)
        for part in chunks(len(sums), null.shape[1]):
            reached = null[sizes[part] - 1] >= sums[part, None] * (1 - 1e-9)
            n_reached[part] = np.count_nonzero(reached, axis=1)
        chances = (1 + n_reached) / (1 + null.shape[1])
        extreme = (n_reached <= _FEW_REACHED) & (sums > 0)
        if extreme.any():
            bound = _chernoff_bound(values, sums[extreme], sizes[extreme])
            chances[extreme] = np.minimum(chances[extreme], bound)
        return chances


def _chernoff_bound(values: NDArray, sums: NDArray, sizes: NDArray) -> NDArray:
    """Bound the chance that so many random values reach each sum.

    For any rate t > 0, P(sum of m values >= s) <= mean(exp(t * values)) ** m /
    exp(t * s). Hoeffding showed that this holds for draws without replacement too.
    """
    # Sharing each value between the two nearest levels only raises the bound.
    places = values[values > 0] * (_N_LEVELS / values.max())
    lower = places.astype(np.intp)
    counts = np.bincount(lower, lower + 1 - places, _N_LEVELS + 2)
    counts += np.bincount(lower + 1, places - lower, _N_LEVELS + 2)
    log_means = np.log1p(_GROWTH @ counts / len(values))
    exponents = np.outer(sizes, log_means) - np.outer(sums, _RATES / values.max())
    return np.exp(exponents.min(axis=1).clip(-700, 0))


def _leading_edges(
    members: NDArray, bounds: NDArray, scores: NDArray, peaks: NDArray
) -> list[tuple]:
    """Return each set's genes from its end of the ranking up to its peak."""
    names = tuple(members.tolist())
    limits = bounds.tolist()
    return [
        names[start : peak + 1] if score >= 0 else names[peak:stop][::-1]
        for start, stop, score, peak in zip(
            limits, limits[1:], scores.tolist(), peaks.tolist(), strict=False
        )
    ]
