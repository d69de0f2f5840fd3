"""The one matcher of gene names to the columns of a table."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    as_list,
    bare_names,
    block_columns,
    feature_lookup,
    show_both_kinds,
)
from sklearn_omics._core.identifiers import as_name
from sklearn_omics._core.table import Table

_ENSEMBL_VERSION = re.compile(r"(ENS[A-Z]*\d{11})\.\d+")
_JOINED_NAMES = re.compile(r"\s*(?:///|\|)\s*")


class GeneMatcher:
    """Finds a gene's columns by the first of these that matches any.

    1. The column's whole name, ``expr:TP53``.
    2. Its name without the block, ``TP53``.
    3. Another spelling: without an Ensembl version, or one of the names in
       ``TP53|7157`` or ``A /// B``.

    Numbers are names, such as Entrez ids. They are never positions.
    """

    def __init__(self, columns: NDArray, block: Any = None) -> None:
        self._columns = columns
        self._block = block
        self._by_name = feature_lookup(columns, block)
        self._by_spelling: dict[str, list[int]] | None = None

    def find(self, gene: Any) -> tuple[int, ...]:
        """Return the columns of one gene, which may be none or several."""
        name = as_name(gene)
        if name in self._by_name:
            return self._by_name[name]
        if self._by_spelling is None:
            self._by_spelling = self._index_other_spellings()
        for spelling in (name, *_other_spellings(name)):
            found = self._by_name.get(spelling) or self._by_spelling.get(spelling)
            if found:
                return tuple(found)
        return ()

    def pairs(self, genes: Iterable[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return for each match the gene's place in `genes`, and its column."""
        found = [self.find(gene) for gene in genes]
        places = np.arange(len(found)).repeat([len(columns) for columns in found])
        positions = [position for columns in found for position in columns]
        return places, np.array(positions, dtype=np.intp)

    def _index_other_spellings(self) -> dict[str, list[int]]:
        positions = block_columns(self._block, Table.header(self._columns))
        names = bare_names(self._columns)[positions]
        by_spelling = defaultdict(list)
        for position, name in zip(positions.tolist(), names.tolist(), strict=True):
            for spelling in _other_spellings(name):
                by_spelling[spelling].append(position)
        return by_spelling


def _other_spellings(name: str) -> list[str]:
    if "|" in name or "///" in name:
        # TCGA writes "?" for the symbol of a gene that has none.
        names = dict.fromkeys(_JOINED_NAMES.split(name))
        return [one for one in names if one not in ("", "?")]
    versioned = name.startswith("ENS") and _ENSEMBL_VERSION.fullmatch(name)
    return [versioned[1]] if versioned else []


def gene_columns(
    genes: Any, table: Table, label: str, *, block: Any = None, minimum: int = 1
) -> NDArray[np.intp]:
    """Return the columns of a list of genes, of which some may be absent.

    Only where the table has no names at all are integers its positions.
    """
    genes = as_list(genes)
    numbered = all(isinstance(gene, Integral) for gene in genes)
    names = (
        [f"x{gene}" for gene in genes] if numbered and table.columns is None else genes
    )
    found = np.unique(GeneMatcher(table.names, block).pairs(names)[1])
    if len(found) < minimum:
        remedy = " Numbers are gene ids here; for positions, pass X.columns[positions]."
        raise ValueError(
            f"{label} matches {len(found)} usable feature(s), and needs {minimum}. "
            + show_both_kinds(genes, table.names)
            + (remedy if numbered and table.columns is not None else "")
        )
    return found
