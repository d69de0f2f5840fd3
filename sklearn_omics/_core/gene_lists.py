"""Named lists of genes, in whichever form a user gives them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from sklearn_omics._core.identifiers import as_name
from sklearn_omics._core.saving import PlainState


class GeneLists(PlainState, Mapping[str, tuple[str, ...]]):
    """Distinct genes, as text, by the name of their set. The base of ``GeneSets``."""

    def __init__(
        self,
        sets: Mapping[str, Iterable[Any]],
        *,
        descriptions: Mapping[str, str] | None = None,
    ) -> None:
        if not isinstance(sets, Mapping):
            raise TypeError(
                "Gene sets must be a mapping of name to genes, not "
                f"{type(sets).__name__}. Use read_gmt for a file, or "
                "GeneSets.from_labels for a Series of chromosomes or cytobands."
            )
        if descriptions is None:
            descriptions = sets.descriptions if isinstance(sets, GeneLists) else {}
        self._sets = {name: _distinct(name, genes) for name, genes in sets.items()}
        self.descriptions: dict[str, str] = {
            name: text for name, text in descriptions.items() if name in self._sets
        }

    def __getitem__(self, name: str) -> tuple[str, ...]:
        return self._sets[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._sets)

    def __len__(self) -> int:
        return len(self._sets)


def group_by_label(labels: pd.Series | Mapping[str, Any]) -> dict[str, list]:
    """List the genes that have each label."""
    sets = defaultdict(list)
    for gene, label in pd.Series(labels).dropna().items():
        sets[as_name(label)].append(gene)
    return sets


def check_size_range(min_size: int, max_size: int | None) -> float:
    """Check the bounds on a set's size, and return the upper one as a number."""
    if max_size is None:
        return float("inf")
    if max_size < min_size:
        raise ValueError(f"max_size={max_size} is below min_size={min_size}.")
    return max_size


def _distinct(name: str, genes: Iterable[Any]) -> tuple[str, ...]:
    if isinstance(genes, str | bytes) or not isinstance(genes, Iterable):
        raise TypeError(f"Gene set {name!r} must be a list of genes, got {genes!r}.")
    members = list(genes)
    if set(map(type, members)) - {str}:
        members = [as_name(gene) for gene in members if not pd.isna(gene)]
    if isinstance(genes, set | frozenset):
        members.sort()  # Their own order changes from one process to the next.
    return tuple(dict.fromkeys(members))
