"""Putting features in the order of the genome."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import bare_names, show_both_kinds
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.identifiers import as_name
from sklearn_omics._core.messages import preview
from sklearn_omics._core.names import column_names
from sklearn_omics._core.saving import saved_as

# DNAcopy, GISTIC and PLINK number X and Y on from the autosomes, and PLINK goes up to
# 26. A higher number shows another species, whose chromosome 23 is an autosome.
_NUMBERED_SEX_CHROMOSOMES = {"23": "X", "24": "Y"}
_HIGHEST_HUMAN_CODE = 26


class NothingLocatedError(ValueError):
    """The table of positions holds none of the features."""


def chromosome_names(labels: Any) -> pd.Categorical:
    """Spell chromosomes one way, and order them 1, 2, ..., 22, X, Y."""
    codes, distinct = pd.factorize(pd.Series(labels).astype(object))
    names = [_plain_chromosome(label) for label in distinct]
    highest = max((int(name) for name in names if name.isdecimal()), default=0)
    if highest <= _HIGHEST_HUMAN_CODE:
        names = [_NUMBERED_SEX_CHROMOSOMES.get(name, name) for name in names]
    order = sorted(set(names) - {""}, key=_genome_order)
    # The appended -1 is what the code -1, a missing label, picks.
    recode = np.append(pd.Index(order, dtype=object).get_indexer(names), -1)
    return pd.Categorical.from_codes(recode[codes], order, ordered=True)


def _genome_order(name: str) -> tuple[float, bool, str]:
    number = int(name) if name.isdecimal() else np.inf
    return number, not name.startswith(("X", "Y")), name


def _plain_chromosome(label: Any) -> str:
    name = as_name(label).strip().upper().removeprefix("CHR")
    if name.isdecimal():
        return str(int(name))
    return "MT" if name == "M" else name


def check_positions(positions: Any) -> pd.DataFrame:
    """Return ``chromosome``, ``start`` and ``end`` of the features that have them."""
    is_table = isinstance(positions, pd.DataFrame)
    columns = [str(name).lower() for name in positions.columns] if is_table else []
    span = ["start", "end"] if {"start", "end"} <= set(columns) else ["position"] * 2
    if not {"chromosome", *span} <= set(columns):
        raise ValueError(
            "positions must be a DataFrame indexed by feature, with the columns "
            "chromosome and position, or chromosome, start and end; got "
            f"{preview(columns) if columns else type(positions).__name__}."
        )
    positions = positions.set_axis(columns, axis=1)
    names = pd.Index(column_names(positions.index), dtype=object)
    table = pd.DataFrame(
        {"chromosome": chromosome_names(positions["chromosome"])}, names
    )
    for name, source in zip(("start", "end"), span, strict=True):
        values = pd.to_numeric(positions[source], errors="coerce")
        unread = (values.isna() & positions[source].notna()).to_numpy()
        if unread.any():
            raise ValueError(
                f"The {source} of feature '{names[unread.argmax()]}' is no number: "
                f"'{positions[source].iloc[unread.argmax()]}'. Correct it, or use NaN."
            )
        table[name] = values.to_numpy(np.float64, na_value=np.nan)
    table = table.dropna()
    if not table.index.is_unique:
        table = table[~table.reset_index(names="name").duplicated().to_numpy()]
        repeated = table.index[table.index.duplicated()].unique()
        if len(repeated):
            raise ValueError(
                f"positions gives several places for {preview(repeated)}. Keep one."
            )
    return table


def _locate_other_spellings(rows: NDArray, names: NDArray, located: pd.Index) -> None:
    """Fill in the rows of names such as ``ENSG00000141510.18`` and ``TP53|7157``."""
    unlocated = np.flatnonzero(rows < 0)
    respelt = [
        feature
        for feature, name in zip(unlocated, names[unlocated].tolist(), strict=True)
        if name.startswith("ENS") or "|" in name or "///" in name
    ]
    if respelt:
        matcher = GeneMatcher(located.to_numpy(object))
        for feature in respelt:
            found = matcher.find(names[feature])
            if len(found) == 1:
                rows[feature] = found[0]


@saved_as("loci")
@dataclass(frozen=True)
class Loci:
    """The features that have a position, sorted by chromosome and midpoint."""

    features: NDArray  # their places among the names asked for
    chromosome: NDArray  # codes from zero, with none unused
    start: NDArray
    end: NDArray
    chromosomes: NDArray  # the name of each code

    @classmethod
    def find(
        cls, positions: Any, names: NDArray, aliases: Mapping[str, int] | None = None
    ) -> Self:
        """Locate each name, as it stands or without its block, or by an alias."""
        table = check_positions(positions)
        rows = table.index.get_indexer(names)
        rows = np.where(rows < 0, table.index.get_indexer(bare_names(names)), rows)
        _locate_other_spellings(rows, bare_names(names), table.index)
        if aliases and (rows < 0).any():
            found = table.index.get_indexer(list(aliases))
            owners = np.fromiter(aliases.values(), int)
            usable = (found >= 0) & (rows[owners] < 0)
            rows[owners[usable]] = found[usable]
        features = np.flatnonzero(rows >= 0)
        if not len(features):
            raise NothingLocatedError(
                "positions locates no feature; its index must hold their names. "
                + show_both_kinds(positions.index, names)
            )
        table = table.iloc[rows[features]]
        chromosome = table["chromosome"].array.remove_unused_categories()
        start = table["start"].to_numpy()
        end = table["end"].to_numpy()
        order = np.lexsort((start + end, chromosome.codes))
        return cls(
            features[order],
            chromosome.codes[order].astype(np.intp),
            start[order],
            end[order],
            chromosome.categories.to_numpy(dtype=object),
        )

    @classmethod
    def in_given_order(cls, n_features: int) -> Self:
        """Take the features as one chromosome, numbered from one."""
        features = np.arange(n_features)
        place = features + 1.0
        chromosome = np.zeros_like(features)
        return cls(features, chromosome, place, place, np.array(["1"], dtype=object))

    @property
    def position(self) -> NDArray:
        """Return the midpoints."""
        return (self.start + self.end) / 2

    @property
    def by_chromosome(self) -> list[slice]:
        """Return each chromosome's stretch of the sorted features."""
        bounds = self.chromosome.searchsorted(np.arange(len(self.chromosomes) + 1))
        return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]

    def to_frame(self, names: NDArray) -> pd.DataFrame:
        """Tabulate ``chromosome`` and ``position`` by feature, in genome order."""
        chromosome = pd.Categorical.from_codes(self.chromosome, self.chromosomes, True)
        return pd.DataFrame(
            {"chromosome": chromosome, "position": self.position}, names[self.features]
        )
