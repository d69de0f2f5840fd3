"""Components as weights and lists of genes, whatever form they were given in."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    as_list,
    bare_names,
    covering_blocks,
    prefix_blocks,
    show_both_kinds,
)
from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.gene_index import GeneIndex
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.models import is_model
from sklearn_omics._core.names import column_names
from sklearn_omics._core.table import Table, as_pandas
from sklearn_omics.annotation import GeneSets

_DEFAULT_TOP = 50
# A broad factor can hold most genes, and then no set stands out among them.
_MAX_MEMBERS = 300


def component_genes(
    components: Any,
    *,
    block: Any = None,
    n_top: int | None = None,
    probe_to_gene: Any = None,
) -> pd.DataFrame:
    """List each component's strongest genes, ranked so that blocks compare.

    Parameters
    ----------
    components : estimator, DataFrame or Series
        A fitted decomposition or Pipeline, or weights with features in the index.
    block : str, default=None
        Use this block's features only.
    n_top : int, default=None
        Take this many genes of each component. By default these are its members (the
        300 strongest) if the method has any, and otherwise 50 or a fifth of the genes.
    probe_to_gene : mapping or Series, default=None
        The gene of each probe. A gene counts once, by its strongest probe.

    Returns
    -------
    DataFrame
        One row a ``component``, ``block`` and ``gene``, the strongest first, with the
        ``feature`` that measures it and its ``weight``. A gene is listed for every
        block in which it is as strong as the weakest gene taken.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.interpret import component_genes
    >>> weights = pd.Series({"expr:ESR1": -0.9, "expr:MYC": 0.1, "cna:ERBB2": 0.7})
    >>> component_genes(weights, n_top=2)[["block", "gene", "weight"]]
      block   gene  weight
    0  expr   ESR1    -0.9
    1   cna  ERBB2     0.7
    """
    genes = read_weights(
        components, block=block, n_top=n_top, probe_to_gene=probe_to_gene
    )
    return genes.tabulate()


@dataclass(frozen=True)
class BlockGenes:
    """The genes of one block. Every array but `codes` is components by genes."""

    name: str
    codes: NDArray  # the genes' places in the index of all blocks
    weights: NDArray
    members: NDArray | None  # None where the method defines no members
    probes: NDArray  # the feature that each weight comes from

    def take(self, genes: NDArray) -> BlockGenes:
        """Return some of the genes."""
        members = None if self.members is None else self.members[:, genes]
        weights = self.weights[:, genes]
        return BlockGenes(
            self.name, self.codes[genes], weights, members, self.probes[:, genes]
        )


@dataclass(frozen=True)
class ComponentGenes:
    """Each component's weights on all the genes that were measured, block by block."""

    names: NDArray
    features: NDArray
    index: GeneIndex
    blocks: list[BlockGenes]
    n_top: int | None = None
    list_sizes: NDArray | None = None  # of plain lists, with their unmeasured genes
    pooled: bool = False  # lists of bare gene names belong to no one block

    def blocks_with(self, codes: NDArray) -> list[BlockGenes]:
        """Return the blocks that measure any of some genes."""
        wanted = np.zeros(len(self.index), dtype=bool)
        wanted[codes] = True
        blocks = [block for block in self.blocks if wanted[block.codes].any()]
        return [_merged(blocks)] if self.pooled and len(blocks) > 1 else blocks

    def choose(self, blocks: list[BlockGenes]) -> list[NDArray]:
        """Mark each component's genes in some blocks, which compete for the places."""
        if self.list_sizes is not None:
            return [block.weights != 0 for block in blocks]
        strengths = [np.abs(block.weights) for block in blocks]
        n_genes = len(np.unique(np.concatenate([block.codes for block in blocks])))
        count = self.n_top or min(_DEFAULT_TOP, max(n_genes // 5, 1))
        if self.n_top is None and blocks[0].members is not None:
            count = _MAX_MEMBERS
            for strength, block in zip(strengths, blocks, strict=True):
                strength *= block.members
        if len(blocks) == 1:
            return [_largest(strengths[0], count)[0]]

        by_gene = np.zeros((len(self.names), len(self.index)))
        for strength, block in zip(strengths, blocks, strict=True):
            by_gene[:, block.codes] = np.maximum(by_gene[:, block.codes], strength)
        taken, weakest = _largest(by_gene, count)
        return [
            taken[:, block.codes] & (strength >= weakest) & (strength > 0)
            for strength, block in zip(strengths, blocks, strict=True)
        ]

    def tabulate(self) -> pd.DataFrame:
        """List the genes that are chosen when all blocks compete."""
        tables = []
        for block, chosen in zip(self.blocks, self.choose(self.blocks), strict=True):
            rows, genes = chosen.nonzero()
            columns = {
                "component": self.names[rows],
                "block": block.name,
                "gene": self.index.genes[block.codes[genes]],
                "feature": self.features[block.probes[chosen]],
                "weight": block.weights[chosen],
            }
            tables.append(pd.DataFrame(columns, index=rows))
        table = pd.concat(tables)
        order = np.lexsort((-table["weight"].abs(), table.index))
        return table.iloc[order].reset_index(drop=True)


def has_weights(source: Any) -> bool:
    """Say whether components are given by weights, and not as lists of genes."""
    if isinstance(source, pd.Series):
        return source.dtype.kind == "f"
    if isinstance(source, np.ndarray):
        return source.ndim > 1
    return is_model(source) or isinstance(as_pandas(source), pd.DataFrame)


def read_genes(
    source: Any,
    *,
    universe: Any = None,
    block: Any = None,
    n_top: int | None = None,
    probe_to_gene: Any = None,
) -> ComponentGenes:
    """Read a fitted model, weights by feature, named gene lists or one list."""
    if has_weights(source):
        return read_weights(
            source,
            universe=universe,
            block=block,
            n_top=n_top,
            probe_to_gene=probe_to_gene,
        )
    if universe is None:
        raise ValueError(
            "A gene list needs universe=: the genes that it could have been drawn "
            "from, such as X.columns."
        )
    lists = GeneSets(source if isinstance(source, Mapping) else {"genes": source})
    return _read_lists(lists, _feature_names(universe), block, probe_to_gene)


def read_weights(
    source: Any,
    *,
    universe: Any = None,
    block: Any = None,
    n_top: int | None = None,
    probe_to_gene: Any = None,
    widen: bool = True,
) -> ComponentGenes:
    """Read a fitted model, or weights by feature.

    Features outside the universe are dropped. With `widen`, those of the universe that
    have no weight get zero, since they still belong to the background.
    """
    if n_top is not None:
        check_count(n_top, "n_top")
    members = None
    if is_model(source):
        fitted = FittedComponents(source)
        table, members = fitted.feature_weights()
        features = column_names(table.index)
        labels = _with_declared_blocks(features, fitted)
    else:
        table = _numeric(source)
        features = labels = column_names(table.index)
    weights = table.to_numpy(np.float64)

    if universe is not None:
        measured = _feature_names(universe)
        kept = _is_among(labels, measured)
        if not kept.any():
            raise ValueError(
                "universe holds none of the components' features. "
                + show_both_kinds(measured, features)
            )
        added = _background(labels[kept], measured) if widen else labels[:0]
        padding = [(0, len(added)), (0, 0)]
        features = np.append(features[kept], added)
        labels = np.append(labels[kept], added)
        weights = np.pad(weights[kept], padding)
        if members is not None:
            members = np.pad(members[kept], padding)

    index = GeneIndex(labels, block, probe_to_gene)
    blocks = _split_by_block(labels, index, weights, members)
    return ComponentGenes(
        table.columns.to_numpy(object), features, index, blocks, n_top
    )


def _read_lists(
    lists: GeneSets, features: NDArray, block: Any, probe_to_gene: Any
) -> ComponentGenes:
    index = GeneIndex(features, block, probe_to_gene)
    listed = np.zeros((len(features), len(lists)), dtype=bool)
    listed[index.columns] = index.membership(lists.values()).toarray().T[index.codes]

    # A name such as "expr:TP53" stands for the gene in that block alone.
    bare = bare_names(features)
    prefixed = set(features[features != bare])
    names_blocks = any(not prefixed.isdisjoint(genes) for genes in lists.values())
    if names_blocks and len(prefix_blocks(features)) > 1:
        full_names = pd.Index(features)
        short_names = pd.Index(bare)
        for column, genes in enumerate(lists.values()):
            listed[:, column] = full_names.isin(genes) | short_names.isin(genes)
    return ComponentGenes(
        pd.Index(list(lists), dtype=object).to_numpy(),
        features,
        index,
        _split_by_block(features, index, listed, None),
        list_sizes=np.array([len(genes) for genes in lists.values()]),
        pooled=not names_blocks,
    )


def _numeric(weights: Any) -> pd.DataFrame:
    if isinstance(weights, pd.Series) and weights.dtype.kind in "fiu":
        weights = weights.to_frame("weights" if weights.name is None else weights.name)
    if not has_weights(weights):
        raise ValueError(
            "A ranking needs a fitted model, or a weight for every gene. To test a "
            "gene list, use over_representation."
        )
    if not isinstance(weights, pd.DataFrame):
        raise ValueError(
            "Weights need their features' names: pass the model, or its loadings_."
        )
    if any(dtype.kind not in "fiu" for dtype in weights.dtypes):
        raise ValueError(
            "A table of components needs features in its index and numeric weights in "
            "its columns. For gene lists, pass a list or a dict of lists."
        )
    weights = weights.dropna(how="all").fillna(0)
    if not np.isfinite(weights.to_numpy(np.float64)).all():
        raise ValueError(
            "The weights contain infinity. Replace it with a large number."
        )
    return weights


def _with_declared_blocks(features: NDArray, fitted: FittedComponents) -> NDArray:
    """Prefix plain feature names with the blocks that the model was told of."""
    blocks = fitted.blocks or {}
    if len(blocks) < 2 or prefix_blocks(features):
        return features
    names = fitted.feature_names()
    labels = {
        feature: f"{block}:{feature}"
        for block, columns in blocks.items()
        for feature in names[columns]
    }
    return np.array([labels.get(name, name) for name in features], dtype=object)


def _feature_names(universe: Any) -> NDArray:
    universe = as_pandas(universe)
    names = (
        universe.columns if isinstance(universe, pd.DataFrame) else as_list(universe)
    )
    return pd.unique(column_names(pd.Index(names).dropna()))


def _is_among(names: NDArray, others: NDArray) -> NDArray:
    """Mark the names that occur among others, with or without a block on either."""
    matcher = GeneMatcher(names)
    among = np.zeros(len(names), dtype=bool)
    among[matcher.pairs({*others, *bare_names(others)})[1]] = True
    return among


def _background(weighted: NDArray, measured: NDArray) -> NDArray:
    """Return the measured features that have no weight, named as their block's are.

    A block draws on the measured block of its own name, or else on those that share
    a gene with it. So CpGs never join the background of genes.
    """
    measured_blocks = covering_blocks(Table.header(measured))
    prefixes = prefix_blocks(weighted)
    added = []
    for name, columns in covering_blocks(Table.header(weighted)).items():
        sources = [name] if name in measured_blocks else list(measured_blocks)
        for source in sources:
            candidates = measured[measured_blocks[source]]
            has_weight = _is_among(candidates, weighted[columns])
            if has_weight.any():
                prefix = f"{name}:" if name in prefixes else ""
                added += [prefix + gene for gene in bare_names(candidates)[~has_weight]]
    return pd.unique(np.array(added, dtype=object))


def _split_by_block(
    features: NDArray, index: GeneIndex, weights: NDArray, members: NDArray | None
) -> list[BlockGenes]:
    """Give each block's genes the weight of their probe farthest from zero."""
    gene_of_feature = np.full(len(features), -1)
    gene_of_feature[index.columns] = index.codes
    blocks = []
    for name, rows in covering_blocks(Table.header(features)).items():
        rows = rows[gene_of_feature[rows] >= 0]
        if not len(rows):
            continue
        owners, codes = pd.factorize(gene_of_feature[rows])
        shape = (weights.shape[1], len(codes))
        in_component = None if members is None else members[rows].T
        if len(codes) == len(rows) or not weights.size:
            probes = np.broadcast_to(rows[: len(codes)], shape)
        else:
            strength = pd.DataFrame(np.abs(weights[rows]), rows, dtype=np.float64)
            probes = strength.groupby(owners).idxmax().to_numpy().T
        if members is not None and len(codes) < len(rows):
            any_probe = pd.DataFrame(members[rows]).groupby(owners).max()
            in_component = any_probe.to_numpy(bool).T
        by_gene = np.take_along_axis(weights.T, probes, axis=1)
        blocks.append(BlockGenes(name, codes, by_gene, in_component, probes))
    return blocks


def _merged(blocks: list[BlockGenes]) -> BlockGenes:
    """Join blocks that agree on every gene they share, as those of plain lists do."""
    codes, first = np.unique(
        np.concatenate([block.codes for block in blocks]), return_index=True
    )
    return BlockGenes(
        "+".join(block.name for block in blocks),
        codes,
        np.hstack([block.weights for block in blocks])[:, first],
        None,
        np.hstack([block.probes for block in blocks])[:, first],
    )


def _largest(strength: NDArray, count: int) -> tuple[NDArray, NDArray]:
    """Mark the largest positive values of each row, and return its cut-off too.

    Of the values that tie at the cut-off, the first are taken.
    """
    place = max(strength.shape[1] - count, 0)
    cutoff = np.partition(strength, place, axis=1)[:, [place]]
    above = strength > cutoff
    tied = (strength == cutoff) & (strength > 0)
    n_left = count - above.sum(axis=1, keepdims=True)
    return above | (tied & (tied.cumsum(axis=1) <= n_left)), cutoff
