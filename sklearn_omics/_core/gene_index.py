"""Matching the names in gene sets to the columns of a table."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from sklearn_omics._core.blocks import (
    bare_names,
    block_columns,
    covering_blocks,
    show_both_kinds,
)
from sklearn_omics._core.gene_lists import GeneLists, check_size_range, group_by_label
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.identifiers import look_up
from sklearn_omics._core.messages import warn
from sklearn_omics._core.table import Table

_FEW_MATCHES = 0.1


class MatchedSets(NamedTuple):
    """The gene sets that have enough measured genes."""

    names: NDArray
    descriptions: NDArray
    members: sparse.csr_array  # sets x genes

    @property
    def sizes(self) -> NDArray:
        """Count each set's measured genes."""
        return np.diff(self.members.indptr)


class GeneIndex:
    """The genes behind some columns. A gene's probes and blocks count as one gene."""

    def __init__(
        self, columns: NDArray, block: Any = None, probe_to_gene: Any = None
    ) -> None:
        self.columns = block_columns(block, Table.header(columns))
        names = columns[self.columns]
        bare = bare_names(columns)[self.columns]
        genes = bare
        if probe_to_gene is not None:
            genes = look_up([names, bare], probe_to_gene, "probe_to_gene")
        self.codes, self.genes = pd.factorize(genes)
        mapped = self.codes >= 0
        blocks = covering_blocks(Table.header(names)).values()
        self._genes_by_block = [self.codes[found[mapped[found]]] for found in blocks]
        self.columns = self.columns[mapped]
        self.codes = self.codes[mapped]
        self.lookup: dict[str, int] = {}
        for spelling in (bare[mapped], genes[mapped], names[mapped]):
            self.lookup.update(zip(spelling.tolist(), self.codes.tolist(), strict=True))

    def __len__(self) -> int:
        return len(self.genes)

    def incidence(self, n_columns: int) -> sparse.csr_array:
        """Mark each gene's columns: genes x columns."""
        cells = np.ones(len(self.codes)), (self.codes, self.columns)
        return sparse.csr_array(cells, shape=(len(self), n_columns))

    def membership(self, lists: Iterable[tuple[str, ...]]) -> sparse.csr_array:
        """Mark each list's genes, and say so if few names match: lists x genes."""
        lists = list(lists)
        rows = np.arange(len(lists)).repeat([len(genes) for genes in lists])
        # An ontology names each gene about a hundred times, and it is looked up once.
        named, distinct = pd.factorize(np.fromiter(chain.from_iterable(lists), object))
        names = distinct.tolist()
        places, codes = self._find(names)
        self._report_few_matches(names, codes)
        names_by_list = _marks(rows, named, (len(lists), len(names)))
        members = names_by_list @ _marks(places, codes, (len(names), len(self)))
        return members.sorted_indices()

    def _find(self, names: list[str]) -> tuple[NDArray, NDArray]:
        """Return for each match the place in `names`, and the gene."""
        codes = np.array([self.lookup.get(name, -1) for name in names], dtype=np.intp)
        known = np.flatnonzero(codes >= 0)
        unknown = np.flatnonzero(codes < 0)
        if not len(unknown):
            return known, codes
        places, respelt = self._matcher.pairs(names[place] for place in unknown)
        return np.append(known, unknown[places]), np.append(codes[known], respelt)

    def _report_few_matches(self, names: list[str], codes: NDArray) -> None:
        matched = np.zeros(len(self), dtype=bool)
        matched[codes] = True
        n_matched = np.count_nonzero(matched)
        # One block of genes is enough, beside any number of CpGs.
        shares = [matched[genes].mean() for genes in self._genes_by_block if len(genes)]
        if max(shares, default=0) >= _FEW_MATCHES:
            return
        n_named = len(names)
        if n_matched >= _FEW_MATCHES * n_named:
            return
        problem = (
            f"Only {n_matched} of {n_named:,} gene names match a feature. "
            f"{show_both_kinds(names, self.genes)} probe_to_gene= maps probes."
        )
        if not n_matched:
            raise ValueError(problem)
        warn(problem)

    @cached_property
    def _matcher(self) -> GeneMatcher:
        return GeneMatcher(self.genes)

    def match(self, gene_sets: Any, min_size: int, max_size: int | None) -> MatchedSets:
        """Keep the sets whose number of measured genes lies in a range."""
        largest = check_size_range(min_size, max_size)
        if isinstance(gene_sets, pd.Series):
            gene_sets = group_by_label(gene_sets)
        if not isinstance(gene_sets, GeneLists):
            gene_sets = GeneLists(gene_sets)
        members = self.membership(gene_sets.values())
        sizes = np.diff(members.indptr)
        kept = np.flatnonzero((sizes >= max(min_size, 1)) & (sizes <= largest))
        if not len(kept):
            raise ValueError(
                f"No gene set has between min_size={min_size} and max_size={max_size} "
                f"measured genes; they have {sizes.min(initial=len(self))} to "
                f"{sizes.max(initial=0)}. Widen the range."
            )
        names = pd.Index(list(gene_sets), dtype=object).to_numpy()[kept]
        descriptions = [gene_sets.descriptions.get(name, name) for name in names]
        return MatchedSets(names, np.array(descriptions, dtype=object), members[kept])


def _marks(rows: NDArray, columns: NDArray, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape)
