"""The reader of somatic mutations."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import as_list
from sklearn_omics._core.identifiers import as_name
from sklearn_omics._core.messages import preview, suggest, warn
from sklearn_omics.io._chunks import Labels, read_chunks
from sklearn_omics.io._features import NO_SYMBOL, warn_of_dates
from sklearn_omics.io._grid import Grid
from sklearn_omics.io._headings import is_accession, plain_name
from sklearn_omics.io._sample_sheet import file_key, read_sheet, sheet_in
from sklearn_omics.io._source import (
    N_PREVIEW_ROWS,
    UNIT,
    FileFormatError,
    FilePath,
    Source,
)

_NON_SILENT = (
    "Frame_Shift_Del",
    "Frame_Shift_Ins",
    "In_Frame_Del",
    "In_Frame_Ins",
    "Missense_Mutation",
    "Nonsense_Mutation",
    "Nonstop_Mutation",
    "Splice_Site",
    "Translation_Start_Site",
)
_OTHER_CLASSES = (
    *("Silent", "Intron", "IGR", "RNA", "lincRNA", "Splice_Region", "Targeted_Region"),
    *("3'UTR", "5'UTR", "3'Flank", "5'Flank", "Fusion", "Unknown"),
    *("De_novo_Start_InFrame", "De_novo_Start_OutOfFrame"),
    *("Start_Codon_SNP", "Start_Codon_Del", "Start_Codon_Ins"),
    *("Stop_Codon_Del", "Stop_Codon_Ins"),
)
_USUAL_CLASSES = {name.lower() for name in (*_NON_SILENT, *_OTHER_CLASSES)}
# With more calls than this in other classes, the file has a vocabulary of its own.
_RARE = 0.01
_NO_GENE = NO_SYMBOL | {"unknown", "."}
_MAF_FILE = re.compile(r"[^.].*\.maf(\.txt)?(\.(gz|bz2|xz|zip))?", re.IGNORECASE)
_SAMPLE = "Tumor_Sample_Barcode"
_SEQUENCED_TAG = "#sequenced_samples:"


def read_maf(
    path: FilePath | Iterable[FilePath],
    *,
    classes: Iterable[str] | str | None = None,
    sequenced: Iterable[str] | None = None,
    sample_sheet: FilePath | None = None,
    return_burden: bool = False,
    index: str | int = _SAMPLE,
    header: int | None = None,
    sep: str | None = None,
    sheet: str | int | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame | tuple[pd.DataFrame, pd.Series]:
    r"""Read which genes are mutated in which samples, from Mutation Annotation Format.

    Parameters
    ----------
    path : str, path-like or list of them
        A file, which may be compressed; several; or a folder, such as a download from
        the GDC, which is searched for ``.maf`` files.
    classes : list of str or "all", default=None
        The values of ``Variant_Classification`` that count. By default the nine that
        change the protein: missense, nonsense, nonstop, splice-site and
        translation-start changes, and insertions and deletions in or out of frame.
    sequenced : list of str, default=None
        Every sample that was sequenced, so that one without any call gets a row of
        zeros. By default those with a call of any class, those on cBioPortal's
        ``#sequenced_samples`` line, and those with an empty file in the sample sheet.
    sample_sheet : path, default=None
        The GDC's sample sheet. By default a ``gdc_sample_sheet*`` in the folder. It
        names the tumour of each one-sample file as :func:`read_counts` does, unless
        the file has a TCGA or TARGET barcode or you pass `index`.
    return_burden : bool, default=False
        Return the mutation burden too.
    index : str or int, default="Tumor_Sample_Barcode"
        The column of sample ids, by heading or by position from zero.
    header : int, default=None
        The header's line, from one. By default a title and comments are skipped.
    sep : str, default=None
        The separator. By default a tab, semicolon, comma, bar or space is recognised.
    sheet : str or int, default=None
        The sheet of a workbook that has several.
    encoding : str, default="utf-8"
        The file's text encoding.

    Returns
    -------
    X : DataFrame of shape (n_samples, n_genes)
        1 where a gene has a call that counts, and else 0. The genes are those with
        such a call, in alphabetical order. A MAF does not say which genes a panel
        covered, so keep only those on every panel that was used.
    burden : Series
        With `return_burden`, each sample's number of calls that count. Divide it by
        the megabases sequenced to compare assays. Every row is a call, whatever its
        ``Mutation_Status`` or ``FILTER``, so remove germline and failed calls first.

    Raises
    ------
    FileFormatError
        If a file is malformed. The message names the line.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_omics.io import read_maf
    >>> path = pathlib.Path(tempfile.mkdtemp(), "calls.maf")
    >>> _ = path.write_text(
    ...     "Hugo_Symbol\tVariant_Classification\tTumor_Sample_Barcode\n"
    ...     "TP53\tMissense_Mutation\tp1\nKRAS\tSilent\tp2\n"
    ... )
    >>> read_maf(path)
            TP53
    sample
    p1         1
    p2         0
    """
    calls = _Calls(classes)
    files = _maf_files(path)
    tumour_of = _tumours_in_sheet(path, sample_sheet) if index == _SAMPLE else {}
    empty = []
    for file in files:
        source = Source(file, encoding, sep, sheet)
        tumour = tumour_of.get(file_key(file))
        if calls.read(source, header, index, tumour):
            continue
        if tumour and sequenced is None:
            calls.named[tumour] = None
        else:
            empty.append(source.where())
    if len(empty) == len(files) and sequenced is None:
        raise source.error("the file has a header, but no calls.")
    if empty and sequenced is None:
        warn(
            f"{preview(empty, 3)} hold no call, and so name no sample. To have rows of "
            "zeros for them, list every sample in sequenced=."
        )
    calls.check_classes()
    X, burden = calls.tabulate(sequenced)
    if burden.any() and X.columns.empty:
        raise source.error("no call names its gene in Hugo_Symbol.")
    repeated = [name for name, n_files in calls.n_files.items() if n_files > 1]
    if return_burden and repeated:
        warn(
            f"Sample(s) {preview(repeated, 3)} have calls in several files, and their "
            "burden adds them up. If the files are those of several callers or "
            "aliquots, read one of them."
        )
    warn_of_dates(X.columns.tolist(), f"{source.where()}: ")
    return (X, burden) if return_burden else X


def _maf_files(path: FilePath | Iterable[FilePath]) -> list[FilePath]:
    files: list[FilePath]
    if not isinstance(path, str | os.PathLike):
        files = list(path)
    elif (folder := Path(path).expanduser()).is_dir():
        found = sorted(folder.rglob("*"))
        files = [file for file in found if _MAF_FILE.fullmatch(file.name)]
    else:
        files = [path]
    if not files:
        raise FileNotFoundError(f"Found no .maf file in {path}. Pass the file itself.")
    return files


def _tumours_in_sheet(
    path: FilePath | Iterable[FilePath], sample_sheet: FilePath | None
) -> dict[str, str]:
    """Map the files that the sample sheet gives to a single tumour."""
    if sample_sheet is None and isinstance(path, str | os.PathLike):
        sample_sheet = sheet_in(Path(path).expanduser())
    if sample_sheet is None:
        return {}
    samples = read_sheet(sample_sheet)["Sample ID"]
    return {file: name for file, name in samples.items() if ", " not in name}


class _Calls:
    """The sample and gene of each call that counts, gathered a chunk at a time."""

    def __init__(self, classes: Iterable[str] | str | None) -> None:
        self.counts_all = isinstance(classes, str) and classes == "all"
        self.is_default = classes is None
        self.wanted = as_list(_NON_SILENT if classes is None else classes)
        nothing = Labels.of(pd.Series([], dtype=str))
        self.samples = [nothing]
        self.genes = [nothing]
        self.named: dict[str, None] = {}  # every sample, in order of appearance
        self.n_files: Counter[str] = Counter()  # with a call of each sample
        self.classes: Counter[str] = Counter()
        self.first_seen: dict[str, str] = {}  # the file and line of each class

    def read(
        self, source: Source, header: int | None, index: str | int, tumour: str | None
    ) -> bool:
        """Add the calls of one file, and say whether it named any sample.

        `tumour` is the sample that the sample sheet gives the file to.
        """
        rows = source.rows()
        head = list(islice(rows, N_PREVIEW_ROWS))
        has_samples = False
        for row in head:
            if row.first.lower().startswith(_SEQUENCED_TAG):
                listed = row.text[len(_SEQUENCED_TAG) :].replace(UNIT, " ").split()
                self.named.update(dict.fromkeys(listed))
                has_samples = True
        grid = Grid.find(source, chain(head, rows), header)
        places = [*_gene_and_class(grid), grid.position(index, "index")]
        called: dict[str, None] = {}
        for chunk in read_chunks(grid, places):
            genes, classes, samples = (Labels.of(chunk[place]) for place in places)
            is_call = _mark_calls(grid, chunk[places], genes, classes, samples)
            if tumour:
                samples = _as_tumour(samples, is_call, tumour)
            named = samples.names[pd.unique(samples.codes[is_call])].tolist()
            called.update(dict.fromkeys(map(str.strip, named)))
            self._tally(classes, is_call, chunk.index, source)
            if not self.counts_all:
                is_call &= classes.among({name.lower() for name in self.wanted})
            self.samples.append(samples.where(is_call))
            self.genes.append(genes.where(is_call))
        self.named.update(called)
        self.n_files.update(called.keys())
        return has_samples or bool(called)

    def _tally(
        self, classes: Labels, is_call: NDArray, lines: pd.Index, source: Source
    ) -> None:
        n_calls = np.bincount(classes.codes[is_call])
        for code in np.flatnonzero(n_calls):
            name = classes.names[code].strip()
            if name not in self.classes:
                row = (is_call & (classes.codes == code)).argmax()
                self.first_seen[name] = source.where(lines[row])
            self.classes[name] += n_calls[code]

    def check_classes(self) -> None:
        """Say so where a class is spelt in a way that could lose calls."""
        if self.counts_all:
            return
        if not self.is_default:
            known = _USUAL_CLASSES | {name.lower() for name in self.classes}
            for name in self.wanted:
                if name.lower() not in known:
                    raise ValueError(
                        f"classes= names '{name}', which no call has. "
                        + suggest(name, self.classes)
                    )
            return
        unusual = [name for name in self.classes if name.lower() not in _USUAL_CLASSES]
        if not unusual:
            return
        n_unusual = sum(self.classes[name] for name in unusual)
        problem = (
            f"{self.first_seen[unusual[0]]}: {n_unusual:,} call(s) have a class that "
            f"the MAF format lacks ({preview(unusual)})"
        )
        remedy = f"Say which count with classes=; the default is {list(_NON_SILENT)}."
        if n_unusual > _RARE * self.classes.total():
            raise FileFormatError(f"{problem}. {remedy}")
        warn(f"{problem}, and do not count. {remedy}")

    def tabulate(
        self, sequenced: Iterable[str] | None
    ) -> tuple[pd.DataFrame, pd.Series]:
        """Return the table of zeros and ones, and the burden."""
        samples = list(self.named)
        if sequenced is not None:
            samples = list(dict.fromkeys(map(as_name, as_list(sequenced))))
            # With ids spelt another way, every sample would look free of mutations.
            if unlisted := sorted(self.named.keys() - samples):
                raise ValueError(
                    f"The MAF has calls for {preview(unlisted, 3)}, which are not in "
                    f"sequenced= ({preview(samples, 3)}). List every sample as the MAF "
                    "spells it, and select rows afterwards."
                )
        ids = pd.Index(samples, name="sample")
        called = Labels.join(self.samples)
        rows = ids.get_indexer(called.names).astype(np.int32)[called.codes]
        burden = pd.Series(np.bincount(rows, minlength=len(ids)), ids, name="burden")

        genes = Labels.join(self.genes)
        symbols = [
            name for name in genes.names.tolist() if name.lower() not in _NO_GENE
        ]
        names = pd.Index(sorted(symbols), dtype=object)
        columns = names.get_indexer(genes.names).astype(np.int32)[genes.codes]
        has_gene = columns >= 0
        # Small, yet wide enough that X.T @ X cannot overflow.
        mutated = np.zeros((len(ids), len(names)), dtype=np.int16)
        mutated[rows[has_gene], columns[has_gene]] = 1
        return pd.DataFrame(mutated, ids, names, copy=False), burden


def _as_tumour(samples: Labels, is_call: NDArray, tumour: str) -> Labels:
    """Rename a file's one aliquot, such as CPT0001, whose id no other file has."""
    aliquots = samples.names[pd.unique(samples.codes[is_call])]
    if len(aliquots) != 1 or is_accession(aliquots[0]):
        return samples
    return Labels(np.zeros_like(samples.codes), pd.Index([tumour]))


def _gene_and_class(grid: Grid) -> list[int]:
    plain = list(map(plain_name, grid.names))
    for heading in ("Hugo_Symbol", "Variant_Classification"):
        if plain_name(heading) not in plain:
            raise grid.source.error(
                f"a MAF has a column {heading}, but this header has "
                f"{preview(grid.names)}. Rename it, or give the header with header=.",
                grid.line,
            )
    return [plain.index("hugosymbol"), plain.index("variantclassification")]


def _mark_calls(
    grid: Grid, chunk: pd.DataFrame, genes: Labels, classes: Labels, samples: Labels
) -> NDArray[np.bool_]:
    """Mark all but empty rows and the heads of further files. A call needs a sample."""
    headings = [grid.names[place] for place in chunk]
    sample_heading = headings[-1]
    has_no_sample = samples.among({""})
    if has_no_sample.any():
        for line, gene, kind, _ in chunk[has_no_sample].itertuples():
            if kind.strip() or gene.strip()[:1] not in ("", "#"):
                raise grid.source.error(
                    f"this row has no {sample_heading}. Give it one or remove it, or "
                    "choose another column of ids with index=.",
                    line,
                )
    pairs = zip((genes, classes, samples), headings, strict=True)
    is_heading = np.array([labels.among({name.lower()}) for labels, name in pairs])
    is_header = is_heading.all(axis=0)
    is_other_header = is_heading.any(axis=0) & ~is_header
    if is_other_header.any():
        raise grid.source.error(
            "this is the header of another MAF, with other columns. Pass the files as "
            "a list instead of joining them.",
            chunk.index[is_other_header.argmax()],
        )
    return ~has_no_sample & ~is_header
