"""Public cohorts, downloaded once from the R packages that publish them."""

from __future__ import annotations

import pandas as pd
from sklearn.utils import Bunch

from sklearn_omics._core.messages import check_option
from sklearn_omics.datasets._download import Downloader, Folder, as_block
from sklearn_omics.io import aggregate_features

_OVARIAN_FILES = {
    "GSE51088": "GSE51088_eset.rda",
    "GSE8842": "GSE8842_eset.rda",
    "GSE19829": "GSE19829.GPL8300_eset.rda",
}
_N_GLIOMA_PROBES = 76
_N_POLLACK_CONTROLS = 5


def fetch_glioma(
    *, data_home: Folder = None, mirror: Folder = None, verbose: bool = True
) -> Bunch:
    """Fetch 54 gliomas with copy number; 43 of them have expression too.

    The data are from Bredel and others (2005), as de Tayrac and others (2009) selected
    them and the R package missMDA (GPL) has them. The genes were chosen for differing
    between the WHO classes. The download is 150 kB.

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
    Bunch
        ``cgh`` (76 features), ``expression`` (356) and ``clinical`` (``who``).

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_glioma
    >>> fetch_glioma().expression.dropna(how="all").shape  # doctest: +SKIP
    (43, 356)
    """
    files = Downloader(data_home, mirror, verbose)
    table = files.r_objects("gene.rda")["gene"]
    return Bunch(
        cgh=as_block(table.iloc[:, 1 : 1 + _N_GLIOMA_PROBES]),
        expression=as_block(table.iloc[:, 1 + _N_GLIOMA_PROBES :]),
        clinical=as_block(table[["WHO"]].astype(str)).set_axis(["who"], axis=1),
    )


def fetch_breast_pollack(
    *, data_home: Folder = None, mirror: Folder = None, verbose: bool = True
) -> Bunch:
    """Fetch 37 breast tumours and 4 cell lines, with copy number and expression.

    The data are from Pollack and others (2002), PNAS 99:12963, as the R package intcomp
    (FreeBSD licence) has them. Both blocks are log ratios of the same 6,095 clones, in
    genome order. There is no survival. The download is 1.1 MB.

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
    Bunch
        ``cgh``, ``expression``, and ``positions``: each clone's ``chromosome`` and
        ``position`` on the paper's draft assembly, and its ``symbol`` of 2002.

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_breast_pollack
    >>> fetch_breast_pollack().cgh.shape  # doctest: +SKIP
    (41, 6095)
    """
    files = Downloader(data_home, mirror, verbose)
    table = files.r_objects("pollack.rda")["CopyNoGeneDataset4719"]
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
        cgh=as_block(values[~is_expression]),
        expression=as_block(values[is_expression]),
        positions=pd.DataFrame(positions),
    )


def fetch_breast_chemo(
    *, data_home: Folder = None, mirror: Folder = None, verbose: bool = True
) -> Bunch:
    """Fetch 614 breast cancers under chemotherapy, with expression and relapse.

    The data are from Desmedt and others (2011), JCO 29:1578, and Hatzis and others
    (2011), JAMA 305:1873, as the R package biospear (GPL-2) has them: 1,689 z-scored
    probes. The download is 2.2 MB.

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
    Bunch
        ``expression``, and ``clinical``: ``taxane``, and distant relapse as
        ``drfs_event`` and ``drfs_years``.

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_breast_chemo
    >>> fetch_breast_chemo().expression.shape  # doctest: +SKIP
    (614, 1689)
    """
    files = Downloader(data_home, mirror, verbose)
    table = as_block(files.r_objects("Breast.rda")["Breast"])
    clinical = {
        "taxane": (table["treat"] > 0).astype(int),
        "drfs_event": table["status"].astype(int),
        "drfs_years": table["time"],
    }
    return Bunch(
        expression=as_block(table.iloc[:, 3:]), clinical=pd.DataFrame(clinical)
    )


def fetch_breast_diablo(
    *, data_home: Folder = None, mirror: Folder = None, verbose: bool = True
) -> Bunch:
    """Fetch 220 breast cancers of three subtypes, with mRNA, miRNA and protein.

    The data are from TCGA (2012), Nature 490:61, as Singh and others (2019) filtered
    them and the R package mixOmics (GPL) has them. The subtype is itself defined from
    expression. There is no survival. The download is 0.7 MB.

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
    Bunch
        ``expression`` (200 features), ``mirna`` (184), ``protein`` (142) and
        ``clinical``: ``subtype``, and mixOmics' ``split`` into 150 patients to
        ``"train"`` and 70 to ``"test"``. The test patients' proteins are NaN.

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_breast_diablo
    >>> fetch_breast_diablo().protein.dropna().shape  # doctest: +SKIP
    (150, 142)
    """
    files = Downloader(data_home, mirror, verbose)
    study = files.r_objects("breast.TCGA.rda")["breast.TCGA"]
    halves = {split: study[f"data.{split}"] for split in ("train", "test")}

    def stacked(block: str) -> pd.DataFrame:
        measured = [half[block] for half in halves.values() if block in half]
        return as_block(pd.concat([matrix.to_pandas() for matrix in measured]))

    expression = stacked("mrna")
    labels = [
        (str(subtype), split)
        for split, half in halves.items()
        for subtype in half["subtype"]
    ]
    return Bunch(
        expression=expression,
        mirna=stacked("mirna"),
        protein=stacked("protein").reindex(expression.index),
        clinical=pd.DataFrame(labels, expression.index, ["subtype", "split"]),
    )


def fetch_ovary(
    study: str,
    *,
    data_home: Folder = None,
    mirror: Folder = None,
    verbose: bool = True,
) -> Bunch:
    """Fetch one of three ovarian cancer cohorts, with expression and overall survival.

    The data are as the R package curatedOvarianData (Artistic-2.0; Ganzfried and
    others 2013) has them, by gene symbol, each from another kind of array. Benign,
    borderline and healthy samples are left out, as are those without a follow-up. Each
    download is under 4 MB.

    Parameters
    ----------
    study : {"GSE51088", "GSE8842", "GSE19829"}
        The GEO series: 139 patients of Karlan and others (2014), 68 in stage I of
        Marchini and others (2008), or 42 of Konstantinopoulos and others (2010).
    data_home : path, default=None
        The cache. By default ``SKLEARN_OMICS_DATA``, or else the user's cache folder.
    mirror : str or path, default=None
        A folder that holds the same files, or its web address. By default
        ``SKLEARN_OMICS_MIRROR``, or else GitHub.
    verbose : bool, default=True
        Show a progress bar while downloading.

    Returns
    -------
    Bunch
        ``expression``, and ``clinical``: ``time`` in days, ``event`` (death), and
        those of ``age``, ``stage`` and ``grade`` that vary in the study.

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_ovary
    >>> fetch_ovary("GSE51088").clinical.shape  # doctest: +SKIP
    (139, 5)
    """
    check_option(study, "study", _OVARIAN_FILES)
    files = Downloader(data_home, mirror, verbose)
    (expression_set,) = files.r_objects(_OVARIAN_FILES[study]).values()
    samples = expression_set.phenoData.data
    is_cancer = samples["sample_type"].isin(["tumor", "metastatic"])
    samples = samples[is_cancer & samples["days_to_death"].notna()]
    values = expression_set.assayData["exprs"].to_pandas().T
    expression = as_block(aggregate_features(values.loc[samples.index]))
    columns = {
        "time": samples["days_to_death"],  # for the living, the last follow-up
        "event": samples["vital_status"] == "deceased",
        "age": samples["age_at_initial_pathologic_diagnosis"],
        "stage": samples["tumorstage"],
        "grade": samples["grade"],
    }
    varying = {name: values for name, values in columns.items() if values.nunique() > 1}
    clinical = pd.DataFrame(varying).astype(float).astype({"event": int})
    return Bunch(expression=expression, clinical=clinical.set_axis(expression.index))
