"""What both enrichment tests share: the sets of each block, and the table of tests."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.gene_index import MatchedSets
from sklearn_omics._core.gene_lists import check_size_range
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics.interpret._genes import BlockGenes, ComponentGenes

# The names of CpG probes and of microRNAs, which sets of genes cannot hold.
_OTHER_KINDS = (re.compile(r"cg\d+|ch\.\w+\.\d+[FR]"), re.compile(r"hsa\W.+|MIMAT\d+"))


class BlockTests(NamedTuple):
    """The tests of one block. Each of the `columns` is components by sets."""

    block: str
    sets: MatchedSets
    columns: dict[str, NDArray]


def sets_by_block(
    genes: ComponentGenes, gene_sets: Any, min_size: int, max_size: int | None
) -> list[tuple[BlockGenes, MatchedSets]]:
    """Pair each block with the sets of which it measures a number within the range.

    A block that has no such set, as one of CpGs or miRNAs, takes no part in any test.
    """
    largest = check_size_range(min_size, max_size)
    matched = genes.index.match(gene_sets, 1, None)
    pairs = []
    sizes_seen = []
    for whole in genes.blocks_with(matched.members.indices):
        block = _without_other_kinds(whole, genes.index.genes, matched.members.indices)
        members = matched.members[:, block.codes]
        sizes = np.diff(members.indptr)
        sizes_seen += sizes.tolist()
        kept = np.flatnonzero((sizes >= max(min_size, 1)) & (sizes <= largest))
        if len(kept):
            names = matched.names[kept]
            sets = MatchedSets(names, matched.descriptions[kept], members[kept])
            pairs.append((block, sets))
    if not pairs:
        raise ValueError(
            f"No gene set has between min_size={min_size} and max_size={max_size} "
            f"measured genes in one block; they have {min(sizes_seen)} to "
            f"{max(sizes_seen)}. Widen the range."
        )
    return pairs


def _without_other_kinds(
    block: BlockGenes, names: NDArray, held: NDArray
) -> BlockGenes:
    """Drop the CpGs and microRNAs among a block's genes, unless sets hold such too."""
    measured = pd.Index(names[block.codes], dtype=object)
    kept = np.ones(len(measured), dtype=bool)
    for kind in _OTHER_KINDS:
        found = list(filter(kind.fullmatch, measured.tolist()))
        if found and not any(map(kind.fullmatch, names[held])):
            kept &= ~measured.isin(found)
    return block if kept.all() else block.take(kept)


def as_cells(tuples: list[tuple], n_sets: int) -> NDArray:
    """Arrange one tuple of genes for each component and set."""
    return np.fromiter(tuples, dtype=object, count=len(tuples)).reshape(-1, n_sets)


def enrichment_table(components: NDArray, tests: list[BlockTests]) -> pd.DataFrame:
    """Stack the tests, each component's best first, and adjust within components.

    A p-value of NaN was no test. It is shown as one, and costs the others nothing.
    """
    measures = {
        name: np.hstack([test.columns[name] for test in tests])
        for name in tests[0].columns
    }
    p_values = measures["p_value"]
    adjusted = np.reshape([adjust_p_values(row) for row in p_values], p_values.shape)
    measures["p_value"] = np.nan_to_num(p_values, nan=1)
    measures["p_adjusted"] = np.nan_to_num(adjusted, nan=1)
    measures["genes"] = measures.pop("genes")  # The widest column reads best last.

    blocks = np.array([test.block for test in tests], dtype=object)
    labels = {
        "block": blocks.repeat([len(test.sets.names) for test in tests]),
        "gene_set": np.concatenate([test.sets.names for test in tests]),
        "name": np.concatenate([test.sets.descriptions for test in tests]),
        "n_genes": np.concatenate([test.sets.sizes for test in tests]),
    }
    order = measures["p_value"].argsort(axis=1, kind="stable")
    table = {"component": components.repeat(order.shape[1])}
    for name, values in labels.items():
        table[name] = values[order.ravel()]
    for name, values in measures.items():
        table[name] = np.take_along_axis(values, order, axis=1).ravel()
    return pd.DataFrame(table)
