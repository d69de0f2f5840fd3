"""Cohorts kept as a folder of tables."""

from __future__ import annotations

import os
from pathlib import Path

import pandas as pd
from sklearn.utils import Bunch

from sklearn_omics._core.messages import suggest


def load_cohort(name: str, *, data_home: str | os.PathLike | None = None) -> Bunch:
    r"""Load a cohort from a folder of tables, such as those that the tests use.

    A cohort is a folder of tab-separated files: ``<block>.tsv.gz`` with samples in
    rows, ``<block>_features.tsv``, ``clinical.tsv`` and perhaps ``segments.tsv.gz``.
    The manual says where each was published.

    Parameters
    ----------
    name : str
        The folder's name, such as ``"liver_tcga"``.
    data_home : path, default=None
        The folder of cohorts. By default ``data`` inside the folder that the
        environment variable ``SKLEARN_OMICS_REFERENCE`` names.

    Returns
    -------
    Bunch
        One DataFrame a file, under the file's name.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.datasets import load_cohort
    >>> with tempfile.TemporaryDirectory() as home:
    ...     (folder := pathlib.Path(home, "pilot")).mkdir()
    ...     _ = (folder / "clinical.tsv").write_text("sample\tage\np1\t64")
    ...     load_cohort("pilot", data_home=home).clinical.shape
    (1, 1)
    """
    if data_home is None:
        if "SKLEARN_OMICS_REFERENCE" not in os.environ:
            raise FileNotFoundError(
                f"Set SKLEARN_OMICS_REFERENCE to the folder that holds data/{name}, or "
                "pass data_home. The manual says where to get the cohorts."
            )
        data_home = Path(os.environ["SKLEARN_OMICS_REFERENCE"], "data")
    files = sorted(Path(data_home, name).glob("*.tsv*"))
    if not files:
        known = [folder.name for folder in Path(data_home).glob("*") if folder.is_dir()]
        raise FileNotFoundError(
            f"{data_home} has no cohort '{name}'. {suggest(name, known)}"
        )
    return Bunch(**{file.name.partition(".")[0]: _read(file) for file in files})


def _read(file: Path) -> pd.DataFrame:
    table = pd.read_csv(file, sep="\t", dtype={"chromosome": str, "sample": str})
    if file.name.startswith("segments") or not table.iloc[:, 0].is_unique:
        return table
    # The copy gathers the columns into one block, which is quick to slice.
    return table.set_index(table.columns[0]).copy()
