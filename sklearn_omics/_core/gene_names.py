"""The one matcher of gene names to the columns of a table."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, repeat
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import is_string_dtype

from sklearn_omics._core.blocks import (
    as_list,
    bare_names,
    block_columns,
    feature_lookup,
    show_both_kinds,
)
from sklearn_omics._core.identifiers import ENSEMBL_VERSION, as_name, without_version
from sklearn_omics._core.table import Table

_JOINED_NAMES = re.compile(r"\s*(?:///|\|)\s*")
_ABSENT = -1
_UNSETTLED = -2  # the gene has several columns, or may have one in another spelling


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
        self._positions = block_columns(block, Table.header(columns))

    def find(self, gene: Any) -> tuple[int, ...]:
        """Return the columns of one gene, which may be none or several."""
        name = as_name(gene)
        if name in self._by_name:
            return self._by_name[name]
        for spelling in (name, *_other_spellings(name)):
            found = self._by_name.get(spelling) or self._by_spelling.get(spelling)
            if found:
                return tuple(found)
        return ()

    def pairs(self, genes: Iterable[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return for each match the gene's place in `genes`, and its column."""
        names = _as_names(genes)
        # One lookup settles most genes. Only the rest need the rules of `find`.
        answers = map(self._sole_column.get, names, repeat(_ABSENT))
        column = np.fromiter(answers, np.intp, len(names))
        for place in _with_other_spellings(names):
            if column[place] == _ABSENT:
                column[place] = _UNSETTLED
        unsettled = np.flatnonzero(column == _UNSETTLED)
        found = [self.find(names[place]) for place in unsettled.tolist()]

        n_matches = (column >= 0).astype(np.intp)
        n_matches[unsettled] = [len(columns) for columns in found]
        places = np.arange(len(names)).repeat(n_matches)
        positions = column[places]
        positions[positions == _UNSETTLED] = list(chain.from_iterable(found))
        return places, positions

    @cached_property
    def _bare_names(self) -> list[str]:
        return bare_names(self._columns)[self._positions].tolist()

    @cached_property
    def _sole_column(self) -> dict[str, int]:
        """Map each name to its one column, or else to `_UNSETTLED`."""
        positions = self._positions.tolist()
        sole = dict(zip(self._bare_names, positions, strict=True))
        if len(sole) < len(positions):
            counts = Counter(self._bare_names)
            sole |= {name: _UNSETTLED for name in counts if counts[name] > 1}
        whole_names = self._columns[self._positions].tolist()
        if whole_names != self._bare_names:
            sole.update(zip(whole_names, positions, strict=True))
        for spelling in self._by_spelling:
            sole.setdefault(spelling, _UNSETTLED)
        return sole

    @cached_property
    def _by_name(self) -> dict[str, tuple[int, ...]]:
        return feature_lookup(self._columns, self._block)

    @cached_property
    def _by_spelling(self) -> dict[str, list[int]]:
        by_spelling = defaultdict(list)
        for place in _with_other_spellings(self._bare_names):
            for spelling in _other_spellings(self._bare_names[place]):
                by_spelling[spelling].append(int(self._positions[place]))
        return by_spelling


def _as_names(genes: Iterable[Any]) -> list[str]:
    if isinstance(genes, pd.Index) and is_string_dtype(genes) and not genes.hasnans:
        return genes.tolist()
    return [as_name(gene) for gene in genes]


def _with_other_spellings(names: list[str]) -> list[int]:
    """Return the places of such names. One scan of them all mostly finds none."""
    text = " ".join(names)
    if "|" in text or "///" in text or ENSEMBL_VERSION.search(text):
        return [place for place, name in enumerate(names) if _other_spellings(name)]
    return []


def _other_spellings(name: str) -> list[str]:
    if "|" in name or "///" in name:
        # TCGA writes "?" for the symbol of a gene that has none.
        names = dict.fromkeys(_JOINED_NAMES.split(name))
        return [one for one in names if one not in ("", "?")]
    stable = without_version(name)
    return [] if stable == name else [stable]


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
