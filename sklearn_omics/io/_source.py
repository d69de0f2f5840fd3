"""A text file or a spreadsheet as numbered rows of cells."""

import csv
import datetime
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO, TextIOWrapper
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from pandas.io.common import get_handle

FilePath = str | os.PathLike[str]

# ASCII's unit separator stands between cells, whatever the file had, so that a row
# of a matrix stays one string. Python counts it as white space.
UNIT = "\x1f"
COMMENT_MARKS = ("#", "!")
N_PREVIEW_ROWS = 30

_SEPARATORS = "\t;,|"
_QUOTED = re.compile(r'"[^"]*"')
_EXCEL_SUFFIXES = {".xlsx", ".xlsm", ".xls", ".ods"}
_ARCHIVE_ERRORS = (
    EOFError,
    OSError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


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
        return [cell.strip() for cell in self.text.rstrip().split(UNIT)]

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

    def where(self, line: int | None = None) -> str:
        """Name the file, and a line of it."""
        return self.file.name if line is None else f"{self.file.name}, line {line}"

    def error(self, problem: str, line: int | None = None) -> FileFormatError:
        """Make the error for a problem with the file."""
        return FileFormatError(f"{self.where(line)}: {problem}")

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, and without its line end."""
        number = 0
        try:
            with (
                get_handle(self.file, "rb", compression="infer", is_text=False) as raw,
                TextIOWrapper(raw.handle, self.encoding) as text,
            ):
                for number, line in enumerate(text, start=1):
                    if "\0" in line:
                        break
                    yield number, line.lstrip("\ufeff").rstrip("\r\n")
                else:
                    return
        except UnicodeError as error:
            raise self.error(
                f"this is not {self.encoding} text ({error}). Pass encoding=, such as "
                "'cp1252' or 'utf-16' for a file that Excel saved. A compressed file "
                "or a workbook needs its extension, such as .gz or .xlsx."
            ) from None
        except (*_ARCHIVE_ERRORS, ValueError) as error:
            raise self.error(
                f"cannot unpack the file from here on ({error}). It may be truncated, "
                "hold several files, or have the wrong extension.",
                number + 1,
            ) from None
        raise self.error(
            "found a NUL character. The file is damaged, or needs encoding='utf-16'.",
            number,
        )

    def rows(self) -> Iterator[Row]:
        """Yield the rows that are not empty."""
        is_workbook = _EXCEL_SUFFIXES.intersection(map(str.lower, self.file.suffixes))
        rows = self._sheet_rows() if is_workbook else self._text_rows()
        return (row for row in rows if row.text and not row.text.isspace())

    def _text_rows(self) -> Iterator[Row]:
        lines = self.lines()
        start: list[tuple[int, str]] = []
        preview: list[str] = []
        for number, line in lines:
            start.append((number, line))
            if line.strip() and not line.lstrip('"').startswith(COMMENT_MARKS):
                preview.append(line)
            if len(preview) == N_PREVIEW_ROWS:
                break
        sep = self.sep = self.sep or _find_separator(preview)
        lines = chain(start, lines)
        for number, line in lines:
            if '"' not in line:
                yield Row(number, line.replace(sep, UNIT))
                continue
            try:
                yield Row(number, _unquote(line, (text for _, text in lines), sep))
            except csv.Error as error:
                raise self.error(
                    f"a quotation mark is not closed properly ({error}). Is the file "
                    "truncated?",
                    number,
                ) from None

    def _sheet_rows(self) -> Iterator[Row]:
        try:
            with get_handle(
                self.file, "rb", compression="infer", is_text=False
            ) as opened:
                sheets = pd.read_excel(
                    BytesIO(opened.handle.read()),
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
            for number, cells in enumerate(sheet.to_numpy().tolist(), start=1):
                yield Row(number, UNIT.join(map(_as_text, cells)))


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


def _unquote(line: str, following: Iterator[str], sep: str) -> str:
    """Join the cells of a line with quotes, reading on if a cell spans lines."""
    # GEO does not escape the quotes inside its descriptions.
    if line.count('"') % 2 == 0 or line.startswith(COMMENT_MARKS):
        # Most often only the id is quoted, and the numbers need no splitting.
        cut = line.find(sep, line.rfind('"'))
        head, tail = (line, "") if cut < 0 else (line[:cut], line[cut:])
        cells = next(csv.reader([head], delimiter=sep, skipinitialspace=True))
        return UNIT.join(cells) + tail.replace(sep, UNIT)
    lines = (text + "\n" for text in chain([line], following))
    return UNIT.join(
        next(csv.reader(lines, delimiter=sep, skipinitialspace=True, strict=True))
    )


def _as_text(cell: object) -> str:
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)
