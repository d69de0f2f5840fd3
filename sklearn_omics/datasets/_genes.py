"""Public annotation of human genes: identifiers, positions and gene sets."""

from __future__ import annotations

import pandas as pd

from sklearn_omics._core.genome import chromosome_names
from sklearn_omics._core.messages import check_option
from sklearn_omics.annotation import GeneSets
from sklearn_omics.datasets._download import Downloader, Folder
from sklearn_omics.io import read_gmt

_PRIMARY_ASSEMBLY = r"\d+|X|Y|MT"


def fetch_genes(
    build: str,
    *,
    data_home: Folder = None,
    mirror: Folder = None,
    verbose: bool = True,
) -> pd.DataFrame:
    """Fetch the symbols, identifiers and positions of human genes.

    The table serves as ``positions=``, and as the mapping of
    :func:`~sklearn_omics.io.aggregate_features`. It is Ensembl's, as the R package
    annotables (GPL-3) has it. The download is 1.1 MB.

    Parameters
    ----------
    build : {"GRCh38", "GRCh37"}
        The genome build, which must be that of your segments: GRCh38 (hg38) for the
        GDC, and GRCh37 (hg19) for Firehose and most of cBioPortal. GRCh37 has the
        symbols of 2014.
    data_home : path, default=None
        The cache. By default ``SKLEARN_OMICS_DATA``, or else the user's cache folder.
    mirror : str or path, default=None
        A folder that holds the same files, or its web address. By default
        ``SKLEARN_OMICS_MIRROR``, or else GitHub.
    verbose : bool, default=True
        Show a progress bar while downloading.

    Returns
    -------
    DataFrame
        One row a symbol, indexed by it, in genome order: ``symbol``, ``ensembl``,
        ``entrez`` (as text), ``chromosome``, ``start``, ``end``, ``strand``,
        ``biotype``, ``description``, and ``other_ensembl``, the ids of its further
        copies with spaces between them.

    Notes
    -----
    Of a symbol's copies, the row describes one on the primary assembly, protein-coding
    if there is one, with the oldest id. A symbol that lies only on a patch, or on
    several chromosomes as ``Y_RNA`` does, has no position.

    Ensembl links a gene to the Entrez ids of overlapping genes too. Only the oldest is
    kept, and only if no other symbol claims it.

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_genes
    >>> fetch_genes("GRCh38").loc["TP53", "ensembl"]  # doctest: +SKIP
    'ENSG00000141510'
    """
    check_option(build, "build", ("GRCh38", "GRCh37"))
    files = Downloader(data_home, mirror, verbose)
    copies = files.r_table(f"{build.lower()}.rda").dropna(subset="symbol")
    copies = copies.rename(columns={"ensgene": "ensembl", "chr": "chromosome"})
    copies["on_patch"] = ~copies["chromosome"].str.fullmatch(_PRIMARY_ASSEMBLY)
    copies["noncoding"] = copies["biotype"] != "protein_coding"
    copies = copies.sort_values(["on_patch", "noncoding", "ensembl", "entrez"])
    copies = copies.drop_duplicates("ensembl")
    is_further = copies["symbol"].duplicated()

    genes = copies[~is_further].set_index("symbol", drop=False).rename_axis("feature")
    genes["other_ensembl"] = (
        copies[is_further].groupby("symbol")["ensembl"].agg(" ".join)
    )
    genes["entrez"] = _unshared_entrez_ids(genes)
    genes = _in_genome_order(genes, copies)
    identifiers = ["symbol", "ensembl", "entrez"]
    place = ["chromosome", "start", "end", "strand"]
    return genes[[*identifiers, *place, "biotype", "description", "other_ensembl"]]


def _unshared_entrez_ids(genes: pd.DataFrame) -> pd.Series:
    """Give an id to the one symbol with the best claim, or on a tie to none."""
    claims = genes.dropna(subset="entrez")
    weakness = claims["on_patch"].map({True: 2, False: 0}) + claims["noncoding"]
    best = claims.loc[weakness == weakness.groupby(claims["entrez"]).transform("min")]
    return best["entrez"].drop_duplicates(keep=False).astype(int).astype(str)


def _in_genome_order(genes: pd.DataFrame, copies: pd.DataFrame) -> pd.DataFrame:
    """Sort the genes, having withdrawn the positions that say nothing."""
    placed = copies[~copies["on_patch"]]
    # A coding gene keeps its place beside its pseudogenes on other chromosomes.
    is_like_main = placed["noncoding"] == placed["symbol"].map(genes["noncoding"])
    n_chromosomes = placed[is_like_main].groupby("symbol")["chromosome"].nunique()
    is_located = n_chromosomes.reindex(genes.index) == 1
    place = genes[["chromosome", "start", "end"]].where(is_located, axis=0)
    genes = genes.assign(**place, rank=chromosome_names(place["chromosome"]))
    return genes.sort_values(["rank", "start"])


def fetch_hallmarks(
    *, data_home: Folder = None, mirror: Folder = None, verbose: bool = True
) -> GeneSets:
    """Fetch the 50 hallmark gene sets of MSigDB, by gene symbol.

    They are version 7.0 (CC BY 4.0) of the sets of Liberzon and others (2015), Cell
    Systems 1:417. The download is 50 kB.

    Parameters
    ----------
    data_home : path, default=None
        The cache. By default ``SKLEARN_OMICS_DATA``, or else the user's cache folder.
    mirror : str or path, default=None
        A folder that holds the same files, or its web address. By default
        ``SKLEARN_OMICS_MIRROR``, or else GitHub.
    verbose : bool, default=True
        Show a progress bar while downloading.

    Returns
    -------
    GeneSets
        The sets, named like ``HALLMARK_HYPOXIA``.

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_hallmarks
    >>> len(fetch_hallmarks())  # doctest: +SKIP
    50
    """
    files = Downloader(data_home, mirror, verbose)
    return read_gmt(files.path("h.all.v7.0.symbols.gmt"))
