"""Public cohorts, downloaded once from the R packages that publish them."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from sklearn.utils import Bunch

from sklearn_omics._core.table import as_table

Folder = str | os.PathLike | None


class _Remote(NamedTuple):
    file: str
    folder: str  # repository, commit and path on GitHub
    sha256: str


_GLIOMA = _Remote(
    "gene.rda",
    "cran/missMDA/2208957ad27eff5d8e15ac4f8f5471f20b27c77a/data",
    "dc0ab8ae88dd56e58ac1d5d2dc7d5f7b6e02f9882f158029579de3860176690f",
)
_POLLACK = _Remote(
    "pollack.rda",
    "r-forge/intcomp/810cb6b3f624912514b91cbd23e86512afbd1b24/pkg/data",
    "79fac90a6b1156b5ea91c19fbb4502e10a9bf62d6415f0c82bb7a21ab40f14f4",
)
_CHEMO = _Remote(
    "Breast.rda",
    "cran/biospear/45bd46eaa0e17d6f3be87c722d9b2a1c6a5b4d0f/data",
    "ad66bcc806898d2349cf90adf31403c3f33b9ed807d30ebcdb88a2b2416e355a",
)
_N_GLIOMA_PROBES = 76
_N_POLLACK_CONTROLS = 5


def fetch_glioma(
    *, data_home: Folder = None, mirror: str | None = None, verbose: bool = True
) -> Bunch:
    """Fetch 54 gliomas with copy number; 43 of them have expression too.

    The data are from Bredel and others (2005), as de Tayrac and others (2009) selected
    them and the R package missMDA (GPL) has them. The genes were chosen for differing
    between the WHO classes. The download is 150 kB.

    Parameters
    ----------
    data_home : path, default=None
        The cache. By default ``SKLEARN_OMICS_DATA``, or else the user's cache folder.
    mirror : str, default=None
        The address of a folder that holds the same file, in place of GitHub.
    verbose : bool, default=True
        Show a progress bar while downloading.

    Returns
    -------
    Bunch
        ``cgh`` (76 features), ``expression`` (356) and ``clinical`` (``who``).

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_glioma
    >>> fetch_glioma().expression.dropna(how="all").shape  # doctest: +SKIP
    (43, 356)
    """
    table = _fetch(_GLIOMA, data_home, mirror, verbose)["gene"]
    return Bunch(
        cgh=_block(table.iloc[:, 1 : 1 + _N_GLIOMA_PROBES]),
        expression=_block(table.iloc[:, 1 + _N_GLIOMA_PROBES :]),
        clinical=_block(table[["WHO"]].astype(str)).set_axis(["who"], axis=1),
    )


def fetch_breast_pollack(
    *, data_home: Folder = None, mirror: str | None = None, verbose: bool = True
) -> Bunch:
    """Fetch 37 breast tumours and 4 cell lines, with copy number and expression.

    The data are from Pollack and others (2002), PNAS 99:12963, as the R package intcomp
    (FreeBSD licence) has them. Both blocks are log ratios of the same 6,095 clones, in
    genome order. There is no survival. The download is 1.1 MB.

    Parameters
    ----------
    data_home : path, default=None
        The cache. By default ``SKLEARN_OMICS_DATA``, or else the user's cache folder.
    mirror : str, default=None
        The address of a folder that holds the same file, in place of GitHub.
    verbose : bool, default=True
        Show a progress bar while downloading.

    Returns
    -------
    Bunch
        ``cgh``, ``expression``, and ``positions``: each clone's ``chromosome`` and
        ``position`` on the paper's draft assembly, and its ``symbol`` of 2002.

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_breast_pollack
    >>> fetch_breast_pollack().cgh.shape  # doctest: +SKIP
    (41, 6095)
    """
    table = _fetch(_POLLACK, data_home, mirror, verbose)["CopyNoGeneDataset4719"]
    clones = [f"IMAGE:{clone.removeprefix('IMAGE:')}" for clone in table.pop("CLID")]
    table = table.set_index(pd.Index(clones, name="feature"))
    fields = table.pop("NAME").str.split("|", expand=True)
    values = table.iloc[:, _N_POLLACK_CONTROLS:].T
    is_expression = values.index.str.endswith("mRNA.")
    values.index = values.index.str.removesuffix("..mRNA.").str.replace(".", "_")
    positions = {
        "chromosome": fields[0].str.removeprefix("chr").astype(str),
        "position": fields[1].str.removeprefix("nt").astype(int),
        "symbol": fields[4].astype(str).where(fields[4] != ""),
    }
    return Bunch(
        cgh=_block(values[~is_expression]),
        expression=_block(values[is_expression]),
        positions=pd.DataFrame(positions),
    )


def fetch_breast_chemo(
    *, data_home: Folder = None, mirror: str | None = None, verbose: bool = True
) -> Bunch:
    """Fetch 614 breast cancers under chemotherapy, with expression and relapse.

    The data are from Desmedt and others (2011), JCO 29:1578, and Hatzis and others
    (2011), JAMA 305:1873, as the R package biospear (GPL-2) has them: 1,689 z-scored
    probes. The download is 2.2 MB.

    Parameters
    ----------
    data_home : path, default=None
        The cache. By default ``SKLEARN_OMICS_DATA``, or else the user's cache folder.
    mirror : str, default=None
        The address of a folder that holds the same file, in place of GitHub.
    verbose : bool, default=True
        Show a progress bar while downloading.

    Returns
    -------
    Bunch
        ``expression``, and ``clinical``: ``taxane``, and distant relapse as
        ``drfs_event`` and ``drfs_years``.

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_breast_chemo
    >>> fetch_breast_chemo().expression.shape  # doctest: +SKIP
    (614, 1689)
    """
    table = _block(_fetch(_CHEMO, data_home, mirror, verbose)["Breast"])
    clinical = {
        "taxane": (table["treat"] > 0).astype(int),
        "drfs_event": table["status"].astype(int),
        "drfs_years": table["time"],
    }
    return Bunch(expression=_block(table.iloc[:, 3:]), clinical=pd.DataFrame(clinical))


def _block(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table that is quick to slice, with plain text for its labels."""
    samples = pd.Index([str(name) for name in frame.index], name="sample")
    names = [str(name) for name in frame.columns]
    return as_table(frame.set_axis(samples).set_axis(names, axis=1)).to_frame()


def _fetch(
    remote: _Remote, data_home: Folder, mirror: str | None, verbose: bool
) -> dict[str, Any]:
    import pooch
    import rdata

    cache = Path(
        data_home
        or os.environ.get("SKLEARN_OMICS_DATA")
        or pooch.os_cache("sklearn_omics")
    ).expanduser()
    folder = mirror or f"https://raw.githubusercontent.com/{remote.folder}"
    url = f"{folder.rstrip('/')}/{remote.file}"
    try:
        path = pooch.retrieve(
            url, f"sha256:{remote.sha256}", remote.file, cache, progressbar=verbose
        )
    except OSError as error:
        raise OSError(
            f"Could not download {url} ({type(error).__name__}). If this machine is "
            f"offline, save that file as {cache / remote.file}, or pass mirror=."
        ) from error
    return rdata.read_rda(path, default_encoding="latin-1")
