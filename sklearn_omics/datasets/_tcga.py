"""Three cohorts of The Cancer Genome Atlas, with copy number and survival."""

from __future__ import annotations

from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from sklearn_omics._core.genome import chromosome_names
from sklearn_omics.datasets._download import Downloader, Folder, as_block
from sklearn_omics.datasets._genes import fetch_genes
from sklearn_omics.io import segments_to_genes

_SAMPLE_BARCODE_LENGTH = len("TCGA-A1-A0SD-01")
_DAYS_A_MONTH = 365.25 / 12
_COVARIATES = {
    "age_at_initial_pathologic_diagnosis": "age",
    "gender": "sex",
    "ajcc_pathologic_tumor_stage": "stage",
    "histological_grade": "grade",
    "histological_type": "histology",
    "BatchId": "batch",
}
_OUTCOMES = {
    "OS": "os_event",
    "OS.time": "os_days",
    "PFI": "pfi_event",
    "PFI.time": "pfi_days",
}


def fetch_liver_tcga(
    *, data_home: Folder = None, mirror: Folder = None, verbose: bool = True
) -> Bunch:
    """Fetch 78 liver cancers with expression, copy-number segments and survival.

    The data are from TCGA (2017), Cell 169:1327. Log expression of 4,898 genes is from
    the R package AMARETTO (MIT), segments from RTCGA.CNV (GPL-2), and outcomes (Liu and
    others 2018) from UCSCXenaShiny (GPL-3). The downloads are 6 MB.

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
        ``expression``; ``segments``; ``copy_number``, their mean over each of those
        genes; the genes' ``positions`` on GRCh37; and ``clinical``: ``age``, ``sex``,
        ``stage``, ``grade``, ``histology``, ``batch``, overall survival (``os_event``,
        ``os_days``) and the progression-free interval (``pfi_event``, ``pfi_days``).

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_liver_tcga
    >>> fetch_liver_tcga().expression.shape  # doctest: +SKIP
    (78, 4898)
    """
    files = Downloader(data_home, mirror, verbose)
    study = files.r_objects("ProcessedDataLIHC.rda")["ProcessedDataLIHC"]
    return _with_segments(_by_sample(study["MA_matrix"]), "LIHC.CNV", files)


def fetch_breast_tcga(
    *, data_home: Folder = None, mirror: Folder = None, verbose: bool = True
) -> Bunch:
    """Fetch 198 breast cancers with expression, copy-number segments and survival.

    The data are from TCGA (2012), Nature 490:61. Log expression of 3,437 genes is from
    the R package NGCHMDemoData (GPL-3), segments from RTCGA.CNV (GPL-2), and outcomes
    (Liu and others 2018) and subtypes from UCSCXenaShiny (GPL-3). Only 17 patients
    died. The downloads are 7 MB.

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
        As from :func:`fetch_liver_tcga`. ``clinical`` has no grade, and also has the
        ``pam50`` subtype and ``tp53`` (``"MUT"`` or ``"WT"``).

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_breast_tcga
    >>> fetch_breast_tcga().expression.shape  # doctest: +SKIP
    (198, 3437)
    """
    files = Downloader(data_home, mirror, verbose)
    study = files.r_objects("TCGA.BRCA.Demo.rda")
    expression = _by_sample(study["TCGA.BRCA.ExpressionData"])
    cohort = _with_segments(expression, "BRCA.CNV", files)
    subtypes = files.r_table("tcga_subtypes.rda").set_index("sampleID")
    cohort.clinical["pam50"] = subtypes["Subtype_mRNA"]
    tp53 = study["TCGA.BRCA.TP53MutationData"].tolist()
    cohort.clinical["tp53"] = pd.Series(tp53, expression.index)
    return cohort


def fetch_bladder_tcga(
    *, data_home: Folder = None, mirror: Folder = None, verbose: bool = True
) -> Bunch:
    """Fetch 373 bladder cancers with expression, copy number, mutations and survival.

    The data are from TCGA, as Chen and others (2022) selected them for PORPOISE (GPL),
    with outcomes (Liu and others 2018) from the R package UCSCXenaShiny (GPL-3). The
    downloads are 2 MB.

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
        By patient: ``expression`` (1,554 right-skewed z-scores), ``copy_number`` (256
        calls from -2 to 2), ``mutation`` (371 genes, 0 or 1), and ``clinical``: overall
        survival as ``time`` in days and ``event``, ``age``, ``male``, ``stage`` (1 to
        4) and ``grade`` (1 for low, 3 for high).

    Examples
    --------
    >>> from sklearn_omics.datasets import fetch_bladder_tcga
    >>> fetch_bladder_tcga().mutation.shape  # doctest: +SKIP
    (373, 371)
    """
    files = Downloader(data_home, mirror, verbose)
    slides = pd.read_csv(files.path("tcga_blca_all_clean.csv.zip"))
    # A patient has a row for each tissue slide, all with the same measurements.
    table = slides.drop_duplicates("case_id").set_index("case_id")

    def block(suffix: str) -> pd.DataFrame:
        columns = table.loc[:, table.columns.str.endswith(suffix)]
        return as_block(columns.rename(columns=lambda name: name.removesuffix(suffix)))

    expression = block("_rnaseq")
    records = _clinical(expression.index + "-01", files).set_axis(expression.index)
    stages = {"Stage I": 1, "Stage II": 2, "Stage III": 3, "Stage IV": 4}
    # One patient is in PORPOISE's own copy of the outcomes alone.
    days = (table["survival_months"] * _DAYS_A_MONTH).round()
    clinical = {
        "time": records["os_days"].fillna(days),
        "event": records["os_event"].fillna(1 - table["censorship"]).astype(int),
        "age": records["age"],
        "male": records["sex"].map({"female": 0, "male": 1}),
        "stage": records["stage"].map(stages),
        "grade": records["grade"].map({"Low Grade": 1, "High Grade": 3}),
    }
    return Bunch(
        expression=expression,
        copy_number=block("_cnv"),
        mutation=block("_mut"),
        clinical=pd.DataFrame(clinical),
    )


def _by_sample(matrix: Any) -> pd.DataFrame:
    """Turn an R matrix of genes by barcodes into a block."""
    block = as_block(matrix.to_pandas().T)
    return block.set_axis(block.index.str[:_SAMPLE_BARCODE_LENGTH])


def _with_segments(expression: pd.DataFrame, name: str, files: Downloader) -> Bunch:
    """Keep the samples that have segments, and put the genes in genome order."""
    published = files.r_objects(f"{name}.rda")[name]
    columns = {
        "sample": published["Sample"].astype(str).str[:_SAMPLE_BARCODE_LENGTH],
        "chromosome": list(chromosome_names(published["Chromosome"])),
        "start": published["Start"].astype("int64"),
        "end": published["End"].astype("int64"),
        "n_probes": published["Num_Probes"].astype("int64"),
        "segment_mean": published["Segment_Mean"],
    }
    segments = pd.DataFrame(columns)
    segments = segments[segments["sample"].isin(expression.index)]
    samples = pd.Index(sorted(segments["sample"].unique()), name="sample")

    genes = fetch_genes(
        "GRCh37", data_home=files.data_home, mirror=files.mirror, verbose=files.verbose
    )
    genes = genes.loc[genes.index.isin(expression.columns)]
    positions = genes[["chromosome", "start", "end"]].dropna()
    unplaced = expression.columns.difference(positions.index)
    return Bunch(
        expression=expression.loc[samples, [*positions.index, *unplaced]],
        copy_number=segments_to_genes(segments, positions).loc[samples],
        segments=segments.reset_index(drop=True),
        positions=positions,
        clinical=_clinical(samples, files),
    )


def _clinical(samples: pd.Index, files: Downloader) -> pd.DataFrame:
    """Return the covariates and outcomes of TCGA's Clinical Data Resource."""

    def columns_of(file: str, names: dict[str, str]) -> pd.DataFrame:
        table = files.r_table(file).drop_duplicates().set_index("sample")
        return table[list(names)].rename(columns=names).reindex(samples)

    covariates = columns_of("tcga_clinical.rda", _COVARIATES)
    covariates = covariates.mask(covariates.isin(["[Unknown]", "[Discrepancy]"]))
    covariates["sex"] = covariates["sex"].str.lower()
    outcomes = columns_of("tcga_surv.rda", _OUTCOMES)
    return covariates.dropna(axis=1, how="all").join(outcomes)
