"""From probes and gene identifiers to gene symbols."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.identifiers import as_name, look_up
from sklearn_omics._core.linalg import as_slice, chunks
from sklearn_omics._core.messages import check_option, preview, warn
from sklearn_omics._core.table import as_table

AGGREGATES = ("mean", "median", "sum", "max", "first")
HOW_TO_COMBINE = (
    "To combine them, pass duplicates='mean', 'median', 'sum', 'max' or 'first'."
)
# What publishers write for a feature that has no symbol, in lower case.
NO_SYMBOL = frozenset({"", "na", "nan", "<na>", "none", "null", "?", "-", "--", "---"})

_SYMBOL_AND_ENTREZ = re.compile(r"([^|]*)\|(\d+)")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(
    rf"\d{{4}}-\d\d-\d\d|\d\d?([/.])\d\d?\1(\d\d|\d{{4}})"
    rf"|\d\d?[-. ]+{_MONTH}([-. ]\d+)?|{_MONTH}[-. ]\d\d",
    re.IGNORECASE,
)
# A spreadsheet counts days from the start of 1900; these are in 1995 to 2036.
_DAY_NUMBER = re.compile(r"(3[5-9]|4\d)\d{3}")


def aggregate_features(
    X: pd.DataFrame, probe_to_gene: Any = None, *, how: str = "mean"
) -> pd.DataFrame:
    """Name the columns by gene, and combine the columns of each gene into one.

    Each sample is combined on its own, so nothing leaks between samples. A warning
    counts the columns that reach no gene.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_probes)
        One block.
    probe_to_gene : mapping, Series or DataFrame, default=None
        The gene of each probe; probes without one are dropped. The table of
        :func:`~sklearn_omics.datasets.fetch_genes` maps Ensembl and Entrez ids. By
        default each column's own name is its gene.
    how : {"mean", "median", "sum", "max", "first"}, default="mean"
        How to combine a sample's observed values. Sum counts, and average logarithms.

    Returns
    -------
    DataFrame of shape (n_samples, n_genes)
        The genes, in order of first appearance.

    Notes
    -----
    Ensembl ids match whatever their versions. ``TP53|7157`` is looked up by its Entrez
    id and then by its symbol; without a mapping it is ``TP53``, and ``?|7157`` is
    ``7157``. A probe of several genes, ``A///B``, stands for each of them that has no
    probe of its own.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.io import aggregate_features
    >>> X = pd.DataFrame({"p1": [1.0], "p2": [2.0], "p3": [9.0]})
    >>> aggregate_features(X, {"p1": "ESR1", "p2": "ESR1", "p3": "ESR1///ESR2"})
       ESR1  ESR2
    0   1.5   9.0
    """
    check_option(how, "how", AGGREGATES)
    probes = np.array([as_name(name) for name in X.columns.tolist()], dtype=object)
    # Numbered, because repeated names are what this function is for.
    numbered = [f"{probe} ({position})" for position, probe in enumerate(probes)]
    table = as_table(X.set_axis(pd.Index(numbered, dtype=object), axis=1))
    table.require_numeric("aggregate_features")

    pairs = _genes_of(probes, probe_to_gene)
    if pairs.empty:
        raise ValueError(f"No column names a gene; they are like {preview(probes, 3)}.")
    lost = np.delete(probes, pairs.index)
    if len(lost):
        warn(
            f"Dropped {len(lost):,} of {len(probes):,} columns, which reach no gene: "
            f"{preview(lost, 3)}."
        )
    warn_of_dates([*pairs.tolist(), *lost], "")

    is_shared = pairs.index.duplicated(keep=False)
    pairs = pairs[~(is_shared & pairs.isin(pairs[~is_shared]))]
    return combine_columns(
        table.values[:, as_slice(pairs.index.to_numpy())],
        pairs.to_numpy(),
        X.index,
        how,
    )


def _genes_of(probes: NDArray, probe_to_gene: Any) -> pd.Series:
    """Return the genes, indexed by the position of their probe, which may repeat."""
    if probe_to_gene is None:
        labels = pd.Series(probes, dtype=object)
    else:
        labels = _mapped(probes, probe_to_gene)
    genes = _pieces(labels).map(_symbol).astype(object)
    genes = genes[~genes.str.lower().isin(NO_SYMBOL)]
    return genes[~genes.reset_index().duplicated().to_numpy()]


def _mapped(probes: NDArray, probe_to_gene: Any) -> pd.Series:
    """Look up each name whole or, failing that, by the identifiers that it joins."""
    pieces = _pieces(pd.Series(probes, dtype=object))
    joined = [piece.split("|") for piece in pieces]
    spellings = [
        probes[pieces.index],
        np.array([ids[-1] for ids in joined], dtype=object),  # Entrez ids are stable
        np.array([ids[0] for ids in joined], dtype=object),
    ]
    genes = look_up(spellings, probe_to_gene, "probe_to_gene")
    return pd.Series(genes, pieces.index, dtype=object).dropna()


def _pieces(labels: pd.Series) -> pd.Series:
    """Give each of the names in ``A /// B`` a row, under the same index."""
    split = [label.split("///") for label in labels.tolist()]
    pieces = [piece.strip() for names in split for piece in names]
    return pd.Series(pieces, labels.index.repeat(list(map(len, split))), dtype=object)


def _symbol(label: str) -> str:
    match = _SYMBOL_AND_ENTREZ.fullmatch(label)
    if not match:
        return label
    symbol, entrez = match.groups()
    return entrez if symbol.lower() in NO_SYMBOL else symbol


def symbol_or(symbol: str, other: str) -> str:
    """Return a gene's symbol or, if it has none, its other id."""
    is_usable = other != "0" and other.lower() not in NO_SYMBOL  # 0 is no Entrez id
    return other if is_usable and symbol.lower() in NO_SYMBOL else symbol


def combine_rows(rows: pd.DataFrame, labels: Any, how: str) -> pd.DataFrame:
    """Combine the observed values of the rows that share a label."""
    groups = rows.groupby(labels, sort=False)
    return groups.sum(min_count=1) if how == "sum" else groups.agg(how)


def combine_columns(
    values: NDArray, labels: Any, samples: pd.Index, how: str
) -> pd.DataFrame:
    """Combine the observed values of the columns that share a label."""
    codes, names = pd.factorize(np.asarray(labels, dtype=object))
    combined = values[:, np.unique(codes, return_index=True)[1]]
    # Most genes have one column, which needs no arithmetic.
    shared = np.flatnonzero(np.bincount(codes)[codes] > 1)
    for rows in chunks(len(values), len(shared)) if len(shared) else ():
        columns = pd.DataFrame(values[rows, shared].T, copy=False)
        found = combine_rows(columns, codes[shared], how)
        combined[rows, found.index] = found.to_numpy().T
    return pd.DataFrame(combined, samples, pd.Index(names, dtype=object), copy=False)


def warn_of_dates(genes: Iterable[str], where: str) -> None:
    """Report symbols such as SEPT2 and MARCH1 that a spreadsheet took for dates."""
    # The cheap test first: there may be half a million names.
    suspects = [gene for gene in genes if gene[:1].isdigit() or gene[3:4] in "-. "]
    dates = list(filter(_DATE.fullmatch, suspects))
    numbers = list(filter(str.isdigit, suspects))
    # Among other numbers, one that could be a day is rather an Entrez id.
    if all(map(_DAY_NUMBER.fullmatch, numbers)):
        dates += numbers
    if dates:
        warn(
            f"{where}{preview(dates)} look like gene names that a spreadsheet turned "
            "into dates. Restore them from the original file."
        )
