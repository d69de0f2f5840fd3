"""A text file or a spreadsheet as numbered rows of cells."""

import csv
import datetime
import lzma
import os
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import pandas as pd
from fsspec.core import OpenFile
from fsspec.implementations.local import LocalFileSystem

from sklearn_omics._core.messages import preview, warn

FilePath = str | os.PathLike[str]

# ASCII's unit separator stands between cells, whatever the file had, so that a row
# of a matrix stays one string. Python counts it as white space.
UNIT = "\x1f"
COMMENT_MARKS = ("#", "!")
N_PREVIEW_ROWS = 30

_SEPARATORS = "\t;,|"
_QUOTED = re.compile(r'"[^"]*"')
_WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
_WORKBOOK_SIGNATURES = (b"PK", b"\xd0\xcf")
_UNPACKING_ERRORS = (EOFError, OSError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


class FileFormatError(ValueError):
    """A file is malformed, or can be read in more than one way.

    The message names the file, the line where there is one, and the remedy.

    Examples
    --------
    >>> from sklearn_omics.io import FileFormatError
    >>> issubclass(FileFormatError, ValueError)
    True
    """


class Row(NamedTuple):
    """The cells of one row, joined by `UNIT`, and the line where it starts."""

    line: int
    text: str

    @property
    def cells(self) -> list[str]:
        """The cells up to the last filled one, without surrounding spaces."""
        return list(map(str.strip, self.text.rstrip().split(UNIT)))

    @property
    def first(self) -> str:
        """The first cell."""
        return self.text.partition(UNIT)[0].strip()

    @property
    def extent(self) -> int:
        """The number of cells up to the last filled one."""
        return self.text.rstrip().count(UNIT) + 1


@dataclass
class Source:
    """A file, and how to split it. Reading fills in `sep` where it was not given."""

    path: FilePath
    encoding: str = "utf-8"
    sep: str | None = None
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.path, str | os.PathLike):
            raise TypeError(f"Expected a file's path, got {type(self.path).__name__}.")
        if self.sep is not None and (len(self.sep) != 1 or self.sep in '"\r\n'):
            raise ValueError(f"sep must be one separating character, got {self.sep!r}.")
        self.file = Path(self.path).expanduser()
        # Fail here on a missing file, so that a later OSError means a damaged one.
        self.file.open("rb").close()
        self.n_lines = 0  # read so far
        self.ends_in_a_line = False

    def where(self, line: int | None = None) -> str:
        """Name the file, and a line of it."""
        return self.file.name if line is None else f"{self.file.name}, line {line}"

    def error(self, problem: str, line: int | None = None) -> FileFormatError:
        """Make the error for a problem with the file."""
        return FileFormatError(f"{self.where(line)}: {problem}")

    @contextmanager
    def open(self, mode: str = "rt") -> Iterator[IO]:
        """Open the file, and explain a failure to unpack or to decode it."""
        try:
            if self.file.suffix.lower() == ".zip":
                _check_holds_one_file(self.file)
            with OpenFile(
                LocalFileSystem(), str(self.file), mode, "infer", self.encoding
            ) as file:
                yield file
        except UnicodeError as error:
            raise self.error(
                f"this is not {self.encoding} text ({error}). Pass encoding=, such as "
                "'cp1252' or 'utf-16' for a file that Excel saved. A compressed file "
                "or a workbook needs its extension, such as .gz or .xlsx."
            ) from None
        except _UNPACKING_ERRORS as error:
            raise self.error(
                f"cannot unpack the file from here on ({error}). It may be truncated, "
                "hold several files, or have the wrong extension.",
                self.n_lines + 1,
            ) from None

    def check_text(self, text: str, line: int | None = None) -> None:
        """Refuse binary data, and note whether the text so far ends with a line."""
        if "\0" in text:
            raise self.error(
                "found a NUL character. The file is damaged, is a tar archive that "
                "must be unpacked, or needs encoding='utf-16'.",
                line,
            )
        self.ends_in_a_line = not text.endswith("\n")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, and without its line end."""
        with self.open() as text:
            for self.n_lines, line in enumerate(text, start=1):
                self.check_text(line, self.n_lines)
                yield self.n_lines, line.lstrip("\ufeff").rstrip("\n")

    def rows(self) -> Iterator[Row]:
        """Yield the rows that are not empty."""
        rows = self._sheet_rows() if self._is_workbook() else self._text_rows()
        return (row for row in rows if row.text and not row.text.isspace())

    def _is_workbook(self) -> bool:
        if _WORKBOOK_SUFFIXES.isdisjoint(map(str.lower, self.file.suffixes)):
            return False
        # Many pipelines give their tab-separated text the extension .xls.
        with self.open("rb") as data:
            return data.read(2) in _WORKBOOK_SIGNATURES

    def _text_rows(self) -> Iterator[Row]:
        lines = self.lines()
        start: list[tuple[int, str]] = []
        plain: list[str] = []
        for number, line in lines:
            start.append((number, line))
            if line.strip() and not line.lstrip('"').startswith(COMMENT_MARKS):
                plain.append(line)
            if len(plain) == N_PREVIEW_ROWS:
                break
        self.sep = self.sep or _find_separator(plain)
        lines = chain(start, lines)
        following = (text for _, text in lines)
        for number, line in lines:
            yield self.split(number, line, following)

    def split(self, number: int, line: str, following: Iterable[str] = ()) -> Row:
        """Cut a line into cells, reading on if a quoted cell spans lines."""
        sep = str(self.sep)
        if '"' not in line:
            return Row(number, line.replace(sep, UNIT))
        try:
            return Row(number, _unquote(line, following, sep))
        except csv.Error as error:
            raise self.error(
                f"a quotation mark is not closed properly ({error}). Is the file "
                "truncated?",
                number,
            ) from None

    def _sheet_rows(self) -> Iterator[Row]:
        self.sep = None
        with self.open("rb") as data:
            workbook = BytesIO(data.read())
        try:
            sheets = pd.read_excel(
                workbook,
                sheet_name=None if self.sheet is None else [self.sheet],
                header=None,
                dtype=object,
                na_filter=False,
            )
        except ImportError:
            raise
        except Exception as error:  # Each engine has errors of its own.
            raise self.error(f"cannot read the workbook ({error}).") from error
        filled = {name: sheet for name, sheet in sheets.items() if not sheet.empty}
        if len(filled) > 1:
            raise self.error(f"the workbook has sheets {list(filled)}. Pass sheet=.")
        for sheet in filled.values():
            # An empty cell is "" here. NaN is how pandas gives an error cell.
            if len(broken := sheet.index[sheet.isna().any(axis=1)] + 1):
                warn(
                    f"{self.where()}: row(s) {preview(broken)} hold spreadsheet "
                    "errors, such as #DIV/0! or #N/A, which are read as missing."
                )
            for number, cells in enumerate(sheet.to_numpy().tolist(), start=1):
                yield Row(number, UNIT.join(map(_as_text, cells)))


def _check_holds_one_file(file: Path) -> None:
    """Refuse an archive of which fsspec would read the first file alone."""
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise OSError(f"it holds {len(names)} files")


def _find_separator(lines: list[str]) -> str:
    """Choose the character that cuts the most lines into equally many cells."""
    lines = [_QUOTED.sub("", line) for line in lines]
    if 2 * sum("\t" in line for line in lines) > len(lines):
        return "\t"

    def agreement(sep: str) -> int:
        widths = Counter(line.count(sep) for line in lines if sep in line)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    # Spaces are what R's write.table puts between cells.
    return best if agreement(best) else " "


def _unquote(line: str, following: Iterable[str], sep: str) -> str:
    """Join the cells of a line with quotes."""
    # GEO does not escape the quotes inside its descriptions.
    is_geo = line.startswith("!")
    is_whole = line.count('"') % 2 == 0 or (is_geo and line.endswith('"'))
    if is_whole or line.startswith("#"):
        # Most often only the id is quoted, and the numbers need no splitting.
        cut = line.find(sep, line.rfind('"'))
        head = line if cut < 0 else line[:cut]
        cells = next(csv.reader([head], delimiter=sep, skipinitialspace=True))
        return UNIT.join(cells) + line[len(head) :].replace(sep, UNIT)
    lines = (text + "\n" for text in chain([line], following))
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=not is_geo)
    return UNIT.join(next(reader))


def _as_text(cell: object) -> str:
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)
