"""The published files behind the ``fetch_*`` functions, and their cache."""

from __future__ import annotations

import os
import shutil
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from sklearn_omics._core.table import as_table

Folder = str | os.PathLike | None

_N_RETRIES = 2


class _Source(NamedTuple):
    repository: str  # on GitHub
    folder: str  # the commit, and the path inside it
    sha256: str


_SOURCES = {
    "gene.rda": _Source(
        "cran/missMDA",
        "2208957ad27eff5d8e15ac4f8f5471f20b27c77a/data",
        "dc0ab8ae88dd56e58ac1d5d2dc7d5f7b6e02f9882f158029579de3860176690f",
    ),
    "pollack.rda": _Source(
        "r-forge/intcomp",
        "810cb6b3f624912514b91cbd23e86512afbd1b24/pkg/data",
        "79fac90a6b1156b5ea91c19fbb4502e10a9bf62d6415f0c82bb7a21ab40f14f4",
    ),
    "Breast.rda": _Source(
        "cran/biospear",
        "45bd46eaa0e17d6f3be87c722d9b2a1c6a5b4d0f/data",
        "ad66bcc806898d2349cf90adf31403c3f33b9ed807d30ebcdb88a2b2416e355a",
    ),
    "grch37.rda": _Source(
        "stephenturner/annotables",
        "d2e86c7e2ca024d332e0b77db208ae685f59a527/data",
        "09bf1a780c2be854b61dcdc676de4320452e338485966cd8c11b4b5ff9497a09",
    ),
    "grch38.rda": _Source(
        "stephenturner/annotables",
        "d2e86c7e2ca024d332e0b77db208ae685f59a527/data",
        "3bc604e67fb1ae4fd51c47612c7dc38f936dd889905724803290e5ff39634c45",
    ),
    "h.all.v7.0.symbols.gmt": _Source(
        "zqfang/GSEApy",
        "08cb2b689def365f7dee1f5da50c49d3a149cf5a/tests/extdata",
        "4803c09aae50bbd96d53fc681bd5545a4c89278993c15145dd7b7c994f893516",
    ),
    "TCGA.BRCA.Demo.rda": _Source(
        "MD-Anderson-Bioinformatics/NGCHMDemoData",
        "a224a5261efbe89c7d1884c1a2fbf6e0d6bc7efa/data",
        "3757e0a75e2af2ffc9483099614025b27f68d0e3831465408597462dcd630dce",
    ),
    "ProcessedDataLIHC.rda": _Source(
        "gevaertlab/AMARETTO",
        "7e44242f05169738140281caab8abb9b8c0dea83/data",
        "afbd37632daf91378e7eab918216110627b8f07401d1578cabc6b5d69730a658",
    ),
    "BRCA.CNV.rda": _Source(
        "RTCGA/RTCGA.CNV",
        "9d2e36de057b190fa99d6a71f51084e610130110/data",
        "968925cdb1ed63bbc17e790080878577960482a68d80c01a42b7e575ccf39829",
    ),
    "LIHC.CNV.rda": _Source(
        "RTCGA/RTCGA.CNV",
        "9d2e36de057b190fa99d6a71f51084e610130110/data",
        "5ac1981a93f165a2bc75163948dd377a65f06a911d0b0949f745a74421ac93e8",
    ),
    "tcga_surv.rda": _Source(
        "cran/UCSCXenaShiny",
        "1bbc64fe9bf5a36572f7d7fb6c29f7583354dd54/data",
        "91ac51a7e22f24d67ee3fddd3a73bd265bb8928ce16d7e22e41b83aad1ef82c1",
    ),
    "tcga_clinical.rda": _Source(
        "cran/UCSCXenaShiny",
        "1bbc64fe9bf5a36572f7d7fb6c29f7583354dd54/data",
        "9bd3b5366f19353628aaedc6b941b6bc19aed7d819de0f3d695c5a6183ff31aa",
    ),
    "tcga_subtypes.rda": _Source(
        "cran/UCSCXenaShiny",
        "1bbc64fe9bf5a36572f7d7fb6c29f7583354dd54/data",
        "5b27037a4954ba21d09d04f48646f1b85fd6e1897b76ed9c9419022e2546120a",
    ),
    "tcga_blca_all_clean.csv.zip": _Source(
        "mahmoodlab/PORPOISE",
        "3390dc40e15995ba852d7a561faf0e996cf20501/datasets_csv_mutsig",
        "d432e00dca23c4c7bc7ad574c69f67dd4e3a4656a2d695ac3420427569e52728",
    ),
    "breast.TCGA.rda": _Source(
        "mixOmicsTeam/mixOmics",
        "d732983ad52fdd7fb2496a7ca8ac1bec501a63ab/data",
        "0812db063ceee018470b59249a27289e8231909b9ec858c9b3e8fc9ead67af48",
    ),
    "GSE51088_eset.rda": _Source(
        "waldronlab/curatedOvarianData",
        "1ef83184773948a02a5f5da214229e281f174f8c/data",
        "20f44d510f06819ebd0fa409cfcfc6a89244f38db5ad00169edea570bc5171de",
    ),
    "GSE8842_eset.rda": _Source(
        "waldronlab/curatedOvarianData",
        "1ef83184773948a02a5f5da214229e281f174f8c/data",
        "311d99f0c18cf012503ab9bd13ddb9c1437e03256394cee2726087b343856746",
    ),
    "GSE19829.GPL8300_eset.rda": _Source(
        "waldronlab/curatedOvarianData",
        "1ef83184773948a02a5f5da214229e281f174f8c/data",
        "bdb9f0c48ed6c3e3d2eb934ec6d3e52ddd60665eb62934c1a92a9c3ee6a6e640",
    ),
}


@dataclass(frozen=True)
class Downloader:
    """Fetches each file once, checks its SHA-256, and keeps it in the cache."""

    data_home: Folder
    mirror: Folder
    verbose: bool

    @property
    def cache(self) -> Path:
        """Return the folder that keeps the files."""
        import pooch

        chosen = self.data_home or os.environ.get("SKLEARN_OMICS_DATA")
        return Path(chosen or pooch.os_cache("sklearn_omics")).expanduser()

    def path(self, name: str) -> Path:
        """Return the cached copy of a file, downloading it if need be."""
        import pooch

        source = _SOURCES[name]
        github = (
            f"https://raw.githubusercontent.com/{source.repository}/{source.folder}"
        )
        mirror = self.mirror or os.environ.get("SKLEARN_OMICS_MIRROR")
        folder = os.fspath(mirror or github)
        address = f"{folder.rstrip('/')}/{name}"
        is_local = "://" not in folder
        registry = pooch.create(
            self.cache,
            base_url="",
            registry={name: f"sha256:{source.sha256}"},
            urls={name: address},
            retry_if_failed=0 if is_local else _N_RETRIES,
        )
        try:
            if is_local:
                return Path(registry.fetch(name, downloader=_copy))
            return Path(registry.fetch(name, progressbar=self.verbose))
        except OSError as error:
            raise OSError(
                f"Could not fetch {address} ({type(error).__name__}). If this machine "
                f"is offline, save that file as {self.cache / name}, or pass mirror=."
            ) from error

    def r_objects(self, name: str) -> dict[str, Any]:
        """Return the objects of an R data file, by name."""
        import rdata

        with warnings.catch_warnings():
            # An R class that rdata does not know arrives as its plain contents.
            warnings.filterwarnings("ignore", "Missing constructor for R class")
            return rdata.read_rda(self.path(name), default_encoding="latin-1")

    def r_table(self, name: str) -> pd.DataFrame:
        """Return the one table of an R data file.

        R's text takes seconds to parse, so the table is kept as tab-separated text,
        which any version of pandas reads.
        """
        parsed = self.cache / f"{name}.{_SOURCES[name].sha256[:8]}.tsv"
        if not parsed.exists():
            (table,) = self.r_objects(name).values()
            # Renamed when whole, so that no other process reads half a file.
            with tempfile.TemporaryDirectory(dir=self.cache) as scratch:
                draft = Path(scratch, parsed.name)
                table.to_csv(draft, sep="\t", index=False)
                draft.replace(parsed)
        return pd.read_csv(
            parsed, sep="\t", keep_default_na=False, na_values=[""], low_memory=False
        )


def _copy(address: str, target: str, registry: Any) -> None:
    shutil.copyfile(Path(address).expanduser(), target)


def as_block(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a table that is quick to slice, with plain text for its labels."""
    samples = pd.Index([str(name) for name in frame.index], name="sample")
    names = [str(name) for name in frame.columns]
    return as_table(frame.set_axis(samples).set_axis(names, axis=1)).to_frame()
