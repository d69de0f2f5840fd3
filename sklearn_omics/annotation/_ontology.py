"""A hierarchy of terms, such as the Gene Ontology."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter

import pandas as pd

GO_RELATIONS = (
    "is_a",
    "part_of",
    "regulates",
    "positively_regulates",
    "negatively_regulates",
)


class Ontology:
    """A hierarchy of terms, such as the Gene Ontology.

    Parameters
    ----------
    terms : mapping or Series
        The name of each term, by identifier.
    parents : iterable of (str, str, str) or DataFrame, default=()
        Edges as ``(term, parent, relation)``. A DataFrame has these three
        columns in this order.
    alt_ids : mapping, default=None
        The current identifier for each identifier that was merged into it.
    obsolete : iterable of str or mapping, default=()
        Identifiers withdrawn from use. A mapping gives the term that replaces
        each one, or None.

    Attributes
    ----------
    terms : dict
        The name of each term in use, by identifier.
    parents : list of (str, str, str)
        The edges between terms in use.
    alt_ids : dict
        The current identifier for each merged one.
    obsolete : dict
        The replacement for each obsolete identifier, or None.

    See Also
    --------
    GeneSets.from_go : One gene set for each term.

    Notes
    -----
    A cycle through ``is_a``, ``part_of`` and the three ``regulates`` relations
    is refused at once. Others, like ``has_part``, point downwards and close
    cycles in a sound ontology, so they are checked only when followed.

    Examples
    --------
    >>> from sklearn_omics.annotation import Ontology
    >>> ontology = Ontology(
    ...     {"GO:1": "cell cycle", "GO:2": "mitosis", "GO:3": "anaphase"},
    ...     parents=[("GO:2", "GO:1", "is_a"), ("GO:3", "GO:2", "part_of")],
    ... )
    >>> sorted(ontology.ancestors("GO:3"))
    ['GO:1', 'GO:2']
    """

    def __init__(
        self,
        terms: Mapping[str, str] | pd.Series,
        *,
        parents: Iterable[tuple[str, str, str]] | pd.DataFrame = (),
        alt_ids: Mapping[str, str] | None = None,
        obsolete: Iterable[str] | Mapping[str, str | None] = (),
    ) -> None:
        if isinstance(parents, pd.DataFrame):
            parents = parents.itertuples(index=False, name=None)
        self.alt_ids = {} if alt_ids is None else dict(alt_ids)
        self.obsolete = (
            dict(obsolete) if isinstance(obsolete, Mapping) else dict.fromkeys(obsolete)
        )
        self.terms = {
            term: name for term, name in terms.items() if term not in self.obsolete
        }
        self.parents = self._edges_in_use(parents)
        self._parents_by_term(GO_RELATIONS)  # refuses a cycle

    def __len__(self) -> int:
        return len(self.terms)

    def __contains__(self, term: object) -> bool:
        return term in self.terms

    def __repr__(self) -> str:
        return f"Ontology({len(self):,} terms, {len(self.parents):,} edges)"

    def resolve(self, term: str) -> str | None:
        """Find the term in use that an identifier stands for.

        Parameters
        ----------
        term : str
            A current, merged or obsolete identifier.

        Returns
        -------
        str or None
            None if the identifier is unknown, or obsolete with no replacement.
        """
        visited = set()
        current: str | None = term
        while current is not None and current not in visited:
            if current in self.terms:
                return current
            visited.add(current)
            current = self.alt_ids.get(current) or self.obsolete.get(current)
        return None

    def ancestors(
        self, term: str, *, relations: Iterable[str] | str = ("is_a", "part_of")
    ) -> set[str]:
        """Find every term above a term.

        Parameters
        ----------
        term : str
            An identifier.
        relations : iterable of str or "all", default=("is_a", "part_of")
            The edges to follow. ``"all"`` adds the three ``regulates`` relations.

        Returns
        -------
        set of str
            The identifiers above `term`, which is not among them.
        """
        current = self.resolve(term)
        if current is None:
            raise KeyError(f"{term!r} is not a term in use in this ontology.")
        inherited = self.propagate({current: [current]}, relations=relations)
        return set(inherited) - {current}

    def propagate(
        self,
        genes: Mapping[str, Iterable[str]],
        *,
        relations: Iterable[str] | str = ("is_a", "part_of"),
    ) -> dict[str, set[str]]:
        """Give each term the genes of every term below it: the true path rule.

        Parameters
        ----------
        genes : mapping
            The genes annotated directly to each term in use.
        relations : iterable of str or "all", default=("is_a", "part_of")
            The edges to follow. ``"all"`` adds the three ``regulates`` relations.

        Returns
        -------
        dict of set
            The genes of each term that has any.
        """
        inherited = {term: set(members) for term, members in genes.items()}
        for term, parents in self._parents_by_term(self._check(relations)).items():
            if term in inherited:
                for parent in parents:
                    inherited.setdefault(parent, set()).update(inherited[term])
        return inherited

    def _edges_in_use(
        self, edges: Iterable[tuple[str, str, str]]
    ) -> list[tuple[str, str, str]]:
        kept = []
        for term, parent, relation in edges:
            ends = [self.alt_ids.get(end, end) for end in (term, parent)]
            absent = [end for end in ends if end not in self.terms]
            unknown = [end for end in absent if end not in self.obsolete]
            # Other relations may point into other ontologies, such as ChEBI.
            if unknown and relation in GO_RELATIONS:
                raise ValueError(
                    f"The edge '{term} {relation} {parent}' names {unknown[0]}, which "
                    "is not among the terms. Is the ontology complete?"
                )
            if not absent:
                kept.append((ends[0], ends[1], relation))
        return kept

    def _check(self, relations: Iterable[str] | str) -> list[str]:
        if isinstance(relations, str):
            relations = GO_RELATIONS if relations == "all" else [relations]
        relations = list(relations)
        known = {*GO_RELATIONS, *(relation for _, _, relation in self.parents)}
        for relation in relations:
            if relation not in known:
                raise ValueError(
                    f"Unknown relation {relation!r}. Choose among {sorted(known)}."
                )
        return relations

    def _parents_by_term(self, relations: Iterable[str]) -> dict[str, list[str]]:
        """List each term's parents, with every term ahead of its ancestors."""
        followed = set(relations)
        parents = defaultdict(list)
        for term, parent, relation in self.parents:
            if relation in followed:
                parents[term].append(parent)
        try:
            downwards = list(TopologicalSorter(parents).static_order())
        except CycleError as error:
            cycle = " -> ".join(reversed(error.args[1]))
            raise ValueError(
                f"The ontology has a cycle: {cycle}. No term can be its own ancestor; "
                "remove one of these edges."
            ) from None
        return {term: parents[term] for term in reversed(downwards)}
