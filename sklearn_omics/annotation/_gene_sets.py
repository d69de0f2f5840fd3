"""Named sets of genes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Self

import pandas as pd

from sklearn_omics._core.blocks import as_list
from sklearn_omics._core.gene_lists import GeneLists, check_size_range, group_by_label
from sklearn_omics._core.identifiers import as_name
from sklearn_omics._core.messages import warn
from sklearn_omics.annotation._ontology import Ontology


class GeneSets(GeneLists):
    """Named sets of genes: a read-only mapping of name to a tuple of genes.

    Parameters
    ----------
    sets : mapping
        The genes of each set, by name. Repeated and missing genes are dropped,
        and numbers, such as Entrez identifiers, become text.
    descriptions : mapping, default=None
        A longer label for some or all of the sets, such as a GO term's name.

    Attributes
    ----------
    descriptions : dict
        The label of each set that has one.

    See Also
    --------
    sklearn_omics.io.read_gmt : Read gene sets from a GMT file.

    Examples
    --------
    >>> from sklearn_omics.annotation import GeneSets
    >>> sets = GeneSets({"cycle": ["CDK1", "CCNB1", "MKI67"], "luminal": ["ESR1"]})
    >>> sets["cycle"]
    ('CDK1', 'CCNB1', 'MKI67')
    >>> list(sets.filter(min_size=2))
    ['cycle']
    """

    def __repr__(self) -> str:
        n_genes = len(set().union(*self._sets.values()))
        return f"GeneSets({len(self):,} sets, {n_genes:,} genes)"

    @classmethod
    def from_labels(cls, labels: pd.Series | Mapping[str, Any]) -> Self:
        """Group genes by a label, such as their chromosome or cytoband.

        Parameters
        ----------
        labels : Series or mapping
            The label of each gene. Genes with a missing label join no set.

        Returns
        -------
        GeneSets
            One set a label, in order of first appearance.

        Examples
        --------
        >>> GeneSets.from_labels({"ERBB2": "17q12", "GRB7": "17q12"})["17q12"]
        ('ERBB2', 'GRB7')
        """
        return cls(group_by_label(labels))

    @classmethod
    def from_go(
        cls,
        annotations: pd.DataFrame,
        ontology: Ontology,
        *,
        relations: Iterable[str] | str = ("is_a", "part_of"),
        aspect: str | None = None,
        evidence: Iterable[str] | str | None = None,
        exclude_evidence: Iterable[str] | str | None = None,
        min_size: int = 1,
        max_size: int | None = None,
    ) -> Self:
        """Make one set for each GO term, by the true path rule.

        A gene annotated to a term also belongs to every term above it.
        ``NOT`` annotations are left out. Merged and replaced identifiers count
        for their current term; other obsolete or unknown ones are dropped, with
        a warning.

        Parameters
        ----------
        annotations : DataFrame
            As from :func:`~sklearn_omics.io.read_gaf`: ``symbol`` and ``go_id``,
            and optionally ``qualifier``, ``evidence`` and ``aspect``.
        ontology : Ontology
            As from :func:`~sklearn_omics.io.read_obo`.
        relations : iterable of str or "all", default=("is_a", "part_of")
            The edges to follow. ``"all"`` adds the three ``regulates`` relations,
            as Bioconductor does; ``()`` keeps the direct annotations.
        aspect : {"P", "F", "C"}, default=None
            Keep only processes, functions or cellular components.
        evidence : iterable of str, default=None
            Keep only annotations with these evidence codes.
        exclude_evidence : iterable of str, default=None
            Drop annotations with these evidence codes, such as ``"IEA"``.
        min_size : int, default=1
            The fewest genes in a set, after propagation.
        max_size : int, default=None
            The most genes in a set, after propagation.

        Returns
        -------
        GeneSets
            Sets named by GO identifier and described by the term's name.

        Examples
        --------
        >>> import pandas as pd
        >>> from sklearn_omics.annotation import Ontology
        >>> ontology = Ontology(
        ...     {"GO:1": "cell cycle", "GO:2": "mitosis"},
        ...     parents=[("GO:2", "GO:1", "is_a")],
        ... )
        >>> direct = {"symbol": ["RB1", "CDK1"], "go_id": ["GO:1", "GO:2"]}
        >>> GeneSets.from_go(pd.DataFrame(direct), ontology)["GO:1"]
        ('CDK1', 'RB1')
        """
        selected = _select_annotations(annotations, aspect, evidence, exclude_evidence)
        inherited = ontology.propagate(
            _direct_genes(selected, ontology), relations=relations
        )
        sets = {term: sorted(inherited[term]) for term in sorted(inherited)}
        return cls(sets, descriptions=ontology.terms).filter(
            min_size=min_size, max_size=max_size
        )

    def filter(self, *, min_size: int = 1, max_size: int | None = None) -> Self:
        """Keep the sets whose number of genes lies in a range.

        Parameters
        ----------
        min_size : int, default=1
            The fewest genes in a set.
        max_size : int, default=None
            The most genes in a set.

        Returns
        -------
        GeneSets
            The sets kept.
        """
        largest = check_size_range(min_size, max_size)
        kept = {
            name: genes
            for name, genes in self._sets.items()
            if min_size <= len(genes) <= largest
        }
        return type(self)(kept, descriptions=self.descriptions)


def _select_annotations(
    annotations: pd.DataFrame,
    aspect: str | None,
    evidence: Iterable[str] | str | None,
    exclude_evidence: Iterable[str] | str | None,
) -> pd.DataFrame:
    filters = [
        ("aspect", aspect, True),
        ("evidence", evidence, True),
        ("evidence", exclude_evidence, False),
    ]
    used = [column for column, values, _ in filters if values is not None]
    for column in ["symbol", "go_id", *used]:
        if column not in annotations:
            raise ValueError(
                f"The annotations have no column {column!r}, only "
                f"{list(annotations.columns)}. read_gaf gives the expected table."
            )
    keep = annotations["symbol"].notna() & annotations["go_id"].notna()
    if "qualifier" in annotations:
        qualifiers = annotations["qualifier"].astype("string")
        keep &= ~qualifiers.str.contains(r"\bNOT\b", case=False, na=False)
    for column, values, wanted in filters:
        if values is None:
            continue
        codes = as_list(values)
        keep &= annotations[column].isin(codes) == wanted
        if not keep.any():
            raise ValueError(
                f"No annotation is left after filtering {column} by {codes}. The "
                f"table's values are {sorted(annotations[column].dropna().unique())}."
            )
    return annotations[keep]


def _direct_genes(annotations: pd.DataFrame, ontology: Ontology) -> dict[str, set[str]]:
    current = {term: ontology.resolve(term) for term in annotations["go_id"].unique()}
    direct = defaultdict(set)
    for term, gene in annotations[["go_id", "symbol"]].to_numpy().tolist():
        resolved = current[term]
        if resolved is not None:
            direct[resolved].add(as_name(gene))
    lost = [term for term, resolved in current.items() if resolved is None]
    if not direct:
        raise ValueError(
            f"No annotated term is in use in the ontology. The annotations have "
            f"{lost[:3]}; the ontology has {list(ontology.terms)[:3]}."
        )
    if lost:
        warn(
            f"Dropped the annotations to {len(lost)} terms that are obsolete or not "
            f"in the ontology: {lost[:5]}. Take both files from one release."
        )
    return direct
