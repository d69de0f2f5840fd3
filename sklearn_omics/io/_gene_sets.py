"""Readers of gene sets, ontologies and their annotations."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

from sklearn_omics.annotation import GeneSets, Ontology
from sklearn_omics.io._features import warn_of_dates
from sklearn_omics.io._source import UNIT, FilePath, Source

_GAF_COLUMNS = (
    "database",
    "object_id",
    "symbol",
    "qualifier",
    "go_id",
    "reference",
    "evidence",
    "with_from",
    "aspect",
    "object_name",
    "synonyms",
    "object_type",
    "taxon",
    "date",
    "assigned_by",
    "extension",
    "product_form",
)
_N_REQUIRED_GAF_COLUMNS = 15
_GENE_WEIGHT = re.compile(r",\s*-?\d+(\.\d+)?([eE][-+]?\d+)?$")  # Enrichr's TP53,1.0
_GO_ID = re.compile(r"GO:\d+")
_OBO_STANZA = re.compile(r"\[(\w+)\]\s*(!.*)?")
_OBO_TAG = re.compile(r"([\w-]+)\s*:(.*)")
_OBO_COMMENT = re.compile(r"(?<!\\)!.*")
_OBO_MODIFIER = re.compile(r"\s\{[^{}=]*=[^{}]*\}$")

# The values of each tag of a term, with their line numbers.
Stanza = dict[str, list[tuple[int, str]]]


def read_gmt(path: FilePath, *, encoding: str = "utf-8") -> GeneSets:
    r"""Read gene sets from a GMT file, such as those of MSigDB or Enrichr.

    Parameters
    ----------
    path : str or path-like
        One set a line: its name, a description, then its genes. May be compressed.
    encoding : str, default="utf-8"
        The file's text encoding.

    Returns
    -------
    GeneSets
        The sets, in the file's order. Links and ``na`` are not kept as descriptions,
        nor the weights that Enrichr puts after a comma.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.io import read_gmt
    >>> path = pathlib.Path(tempfile.mkdtemp(), "sets.gmt")
    >>> _ = path.write_text("cycle\tCell cycle\tCDK1\tMKI67\n")
    >>> read_gmt(path)["cycle"]
    ('CDK1', 'MKI67')
    """
    source = Source(path, encoding=encoding)
    sets: dict[str, list[str]] = {}
    lines: dict[str, int] = {}
    descriptions = {}
    for row in source.rows():
        if row.first.startswith("#"):
            continue
        cells = row.cells
        name = cells[0]
        genes = list(filter(None, cells[2:]))
        if "," in "".join(genes):
            genes = [_GENE_WEIGHT.sub("", gene) for gene in genes]
        if not name or not genes or source.sep == " ":
            raise source.error(
                "expected a set's name, a description and at least one gene, separated "
                f"by tabs, but found {cells[:3]}.",
                row.line,
            )
        if name in sets:
            raise source.error(
                f"the set {name!r} is also on line {lines[name]}. Rename one.",
                row.line,
            )
        sets[name] = genes
        lines[name] = row.line
        if not re.fullmatch(r"|na|https?://\S+", cells[1], flags=re.IGNORECASE):
            descriptions[name] = cells[1]
    if not sets:
        raise source.error("the file has no gene sets.")
    warn_of_dates(sorted(set().union(*sets.values())), f"{source.where()}: ")
    return GeneSets(sets, descriptions=descriptions)


def read_gaf(path: FilePath, *, encoding: str = "utf-8") -> pd.DataFrame:
    r"""Read Gene Ontology annotations from a GAF file, versions 1.0 to 2.2.

    Parameters
    ----------
    path : str or path-like
        The file, which may be compressed.
    encoding : str, default="utf-8"
        The file's text encoding.

    Returns
    -------
    DataFrame
        One row an annotation, with GAF's 17 columns as text, among them ``symbol``,
        ``qualifier``, ``go_id``, ``evidence`` and ``aspect``. Rows qualified by
        ``NOT`` are kept; :meth:`~sklearn_omics.annotation.GeneSets.from_go` leaves
        them out.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.io import read_gaf
    >>> path = pathlib.Path(tempfile.mkdtemp(), "human.gaf")
    >>> _ = path.write_text(
    ...     "UniProtKB\tP04637\tTP53\tinvolved_in\tGO:0006915\tPMID:1\tIDA\t\tP\t"
    ...     "\t\tprotein\ttaxon:9606\t20200101\tUniProt\n"
    ... )
    >>> read_gaf(path)[["symbol", "go_id", "evidence"]]
      symbol       go_id evidence
    0   TP53  GO:0006915      IDA
    """
    source = Source(path, encoding=encoding)
    width = len(_GAF_COLUMNS)
    records = []
    for row in source.rows():
        if row.first.startswith(("!", "#")):
            continue
        # Most cells repeat, and a whole organism has a million rows.
        cells = [sys.intern(cell.strip()) for cell in row.text.split(UNIT)]
        if len(cells) < _N_REQUIRED_GAF_COLUMNS or any(cells[width:]):
            raise source.error(
                f"an annotation has {_N_REQUIRED_GAF_COLUMNS} to {width} tab-separated "
                f"cells, but this row has {len(cells)}. Start a note with '!'; "
                "otherwise the file is damaged or truncated.",
                row.line,
            )
        for column in (4, 6, 8):  # the term, the evidence and the aspect
            cells[column] = sys.intern(cells[column].upper())
        symbol = cells[2]
        go_id = cells[4]
        aspect = cells[8]
        if not (symbol and _GO_ID.fullmatch(go_id) and aspect in ("P", "F", "C")):
            raise source.error(
                "cells 3, 5 and 9 must be a gene, a GO identifier and P, F or C, but "
                f"are {symbol!r}, {go_id!r} and {aspect!r}.",
                row.line,
            )
        records.append([*cells, "", ""][:width])
    if not records:
        raise source.error("the file has no annotations.")
    return pd.DataFrame(records, columns=list(_GAF_COLUMNS))


def read_obo(path: FilePath, *, encoding: str = "utf-8") -> Ontology:
    r"""Read an ontology from an OBO file, such as ``go-basic.obo``.

    Parameters
    ----------
    path : str or path-like
        The file, which may be compressed.
    encoding : str, default="utf-8"
        The file's text encoding.

    Returns
    -------
    Ontology
        The terms, their ``is_a`` and ``relationship`` edges, their ``alt_id``, and
        the obsolete terms with their ``replaced_by``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.io import read_obo
    >>> path = pathlib.Path(tempfile.mkdtemp(), "go.obo")
    >>> _ = path.write_text(
    ...     "[Term]\nid: GO:1\nname: cell cycle\n\n"
    ...     "[Term]\nid: GO:2\nname: mitosis\nis_a: GO:1 ! cell cycle\n"
    ... )
    >>> read_obo(path).ancestors("GO:2")
    {'GO:1'}
    """
    source = Source(path, encoding=encoding)
    terms: dict[str, str] = {}
    alt_ids = {}
    obsolete = {}
    edges = {}  # the line of each
    for line, stanza in _obo_terms(source):
        values = {tag: [value for _, value in found] for tag, found in stanza.items()}
        ids = values.get("id", [])
        if len(ids) != 1 or len(ids[0].split()) != 1:
            raise source.error(f"a [Term] needs one id, but this one has {ids}.", line)
        term = ids[0]
        if term in terms:
            raise source.error(f"the term {term} is defined a second time.", line)
        terms[term] = values.get("name", [term])[0]
        alt_ids.update(dict.fromkeys(values.get("alt_id", []), term))
        if values.get("is_obsolete", [""])[0].lower() == "true":
            replacements = values.get("replaced_by", [])
            obsolete[term] = replacements[0] if len(replacements) == 1 else None
        for edge_line, relation, parent in _obo_edges(source, stanza):
            edges[term, parent, relation] = edge_line
    if not terms:
        raise source.error("the file has no [Term].")

    namespaces = {term.partition(":")[0] for term in terms}
    for (_, parent, _), line in edges.items():
        is_ours = parent.partition(":")[0] in namespaces
        if is_ours and parent not in terms and parent not in alt_ids:
            raise source.error(
                f"the parent {parent} is not defined. Is the file truncated?", line
            )
    try:
        return Ontology(terms, parents=list(edges), alt_ids=alt_ids, obsolete=obsolete)
    except ValueError as error:
        # The message spells out the edges at fault, as "a -> b" or "a is_a b".
        lines = (
            line
            for (term, parent, relation), line in edges.items()
            if f"{term} -> {parent}" in str(error)
            or f"{term} {relation} {parent}" in str(error)
        )
        raise source.error(str(error), next(lines, None)) from None


def _obo_terms(source: Source) -> Iterator[tuple[int, Stanza]]:
    """Yield the first line and the tags of each [Term]."""
    start = None
    stanza: Stanza = defaultdict(list)
    for number, padded in source.lines():
        line = padded.strip()
        if not line or line.startswith(("!", "#")):
            continue
        if heading := _OBO_STANZA.fullmatch(line):
            if start is not None:
                yield start, stanza
            start = number if heading[1].lower() == "term" else None
            stanza = defaultdict(list)
        elif tagged := _OBO_TAG.fullmatch(line):
            stanza[tagged[1].lower()].append((number, _obo_value(tagged[2])))
        else:
            raise source.error(
                f"expected '[Term]' or 'tag: value', but found {line[:60]!r}.", number
            )
    if start is not None:
        yield start, stanza


def _obo_value(text: str) -> str:
    """Drop a value's trailing comment and modifiers, and undo its escapes."""
    value = _OBO_COMMENT.sub("", text).strip()
    return re.sub(r"\\(.)", r"\1", _OBO_MODIFIER.sub("", value)).strip()


def _obo_edges(source: Source, stanza: Stanza) -> Iterator[tuple[int, str, str]]:
    """Yield the line, the relation and the parent of each edge from a term."""
    subclass = [(line, f"is_a {value}") for line, value in stanza.get("is_a", [])]
    for line, edge in [*subclass, *stanza.get("relationship", [])]:
        words = edge.split()
        if len(words) != 2:
            raise source.error(
                f"expected a relation and one parent, but found {edge!r}.", line
            )
        yield line, words[0].lower(), words[1]
