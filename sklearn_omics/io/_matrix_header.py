"""Which rows and columns of a matrix are data, and where its samples are."""

from __future__ import annotations

import re
from itertools import takewhile

from sklearn_omics._core.messages import check_count, preview, warn
from sklearn_omics.io._grid import Grid
from sklearn_omics.io._headings import (
    ANNOTATION_HEADING,
    DOUBTFUL_HEADING,
    FEATURE_HEADING,
    FIREHOSE,
    ID_HEADING,
    NUMBER,
    PATIENT_HEADING,
    SAMPLE_HEADING,
    are_accessions,
    are_row_numbers,
    find_publisher,
    is_accession,
    plain_name,
)
from sklearn_omics.io._layouts import Layout

_MEASURED = re.compile(r"-?\d*[.,]\d+|-\d+")
_ID_ENDING = re.compile(r"[\W_](id|no|nr|number|barcode)\.?$", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]")


def read_header(
    layout: Layout,
    markers: set[str],
    *,
    samples: str | None,
    index: str | int | None,
    column: str | None,
    n_annotations: int | None,
    n_header_rows: int | None,
    is_line_given: bool,
) -> tuple[Grid, int, str]:
    """Arrange a table as its ids, its annotations and then its values.

    Return it, the number of columns before the values, and where the samples are.
    """
    grid = layout.grid
    if layout.name and samples == "rows":
        raise grid.source.error(
            f"a {layout.name} file has its samples in columns. Drop samples=."
        )
    if not layout.name and not is_line_given:
        _check_is_header(grid)
    head = _head(grid, markers)
    quantities = _second_header(grid, head, n_header_rows, is_line_given)
    if quantities:
        head = _head(grid, markers)
    has_row_numbers = _has_ids_after_row_numbers(grid, head)
    id_place = 1 if has_row_numbers else 0
    if index is not None:
        id_place = grid.position(index, "index")
    others = [place for place in range(len(grid.names)) if place != id_place]
    if has_row_numbers and id_place != 0:
        others.remove(0)
    if layout.name:
        samples = "columns"
    samples = samples or _orientation(grid, head, id_place, others)

    if n_annotations is None:
        n_annotations = layout.n_annotations
    if n_annotations is None:
        described = _annotations(grid, others, samples)
    else:
        check_count(n_annotations, "n_annotations", 0)
        described = others[:n_annotations]
    measured = sorted(set(others) - set(described))
    measured = _of_one_quantity(grid, measured, quantities, column)
    if not measured:
        raise grid.source.error(
            "expected a header that names columns of values, but found "
            f"{preview(grid.names, 4)}. Add one, or give its line with header=; "
            "n_annotations= says how many columns hold no values.",
            grid.line,
        )
    if n_annotations is None:
        _check_are_measured(grid, head, measured, len(described), samples)
    return grid.select([id_place, *described, *measured]), 1 + len(described), samples


def _head(grid: Grid, markers: set[str]) -> list[list[str]]:
    """Return the next rows, with "" for a missing value after the first column."""
    return [
        [first, *("" if cell.lower() in markers else cell for cell in cells)]
        for first, *cells in grid.peek()
    ]


def _is_word(cell: str) -> bool:
    return bool(_WORD.search(cell)) and not NUMBER.fullmatch(cell)


def _check_is_header(grid: Grid) -> None:
    """Refuse a table whose supposed header is rather a row of values."""
    corner, *names = grid.names
    n_measured = len(list(filter(_MEASURED.fullmatch, names)))
    is_usual = not corner or ID_HEADING.fullmatch(plain_name(corner))
    if 2 * n_measured > len(names) or (not is_usual and all(map(str.isdigit, names))):
        raise grid.source.error(
            "expected a header that names columns of values, but found "
            f"{preview(grid.names, 4)}. Add one, or give its line with header=. For "
            "one sample's counts, use read_counts.",
            grid.line,
        )


def _second_header(
    grid: Grid, head: list[list[str]], n_rows: int | None, is_line_given: bool
) -> list[str]:
    """Pass over the further rows of the header, and return the second, if any."""
    if n_rows is not None:
        check_count(n_rows, "n_header_rows")
        grid.skip(n_rows - 1)
        return head[0] if head and n_rows > 1 else []
    if not head:
        return []
    first, *cells = head[0]
    is_heading = ID_HEADING.fullmatch(plain_name(first))
    is_text = all(map(_is_word, cells))
    is_firehose = find_publisher(grid.names[:1]).kind == FIREHOSE
    repeats = len(set(cells)) < len(cells)
    if is_text and (is_firehose or (is_heading and repeats)):
        grid.skip(1)
        return head[0]
    is_rival = is_heading and not ID_HEADING.fullmatch(plain_name(grid.names[0]))
    if is_rival and not is_line_given:
        raise grid.source.error(
            f"the next row starts with {first!r}, as a header does, but this line "
            "could be the header too. Say which with header=.",
            grid.line,
        )
    if is_text and len(cells) > 1 and len(head) > 1 and not _is_word(head[-1][-1]):
        raise grid.source.error(
            f"the row under this header, {first!r}, holds text such as {cells[-1]!r}. "
            "Count it with n_header_rows=, or make it the header with header=.",
            grid.line,
        )
    return []


def _has_ids_after_row_numbers(grid: Grid, head: list[list[str]]) -> bool:
    first, second = grid.names[:2]
    if not are_row_numbers(first, (cells[0] for cells in head)):
        return False
    is_heading = ID_HEADING.fullmatch(plain_name(second)) or _ID_ENDING.search(second)
    has_words = bool(head) and all(_is_word(cells[1]) for cells in head)
    return has_words or (bool(is_heading) and second != "IDS")  # IDS is a gene


def _orientation(
    grid: Grid, head: list[list[str]], id_place: int, others: list[int]
) -> str:
    ids = [cells[id_place] for cells in head]
    names = [grid.names[place] for place in others[:100]]
    corner = plain_name(grid.names[id_place])
    in_rows = are_accessions(ids) or bool(PATIENT_HEADING.fullmatch(corner))
    in_columns = (
        are_accessions([name for name in names if not _is_annotation(name)])
        or bool(FEATURE_HEADING.fullmatch(corner))
        or find_publisher([corner]).kind == FIREHOSE
    )
    if in_rows == in_columns:
        # Xena heads its feature ids "sample", so that word settles nothing.
        raise grid.source.error(
            f"the file does not say where its samples are. Pass samples='rows' if they "
            f"are {preview(ids[:3])}, or samples='columns' if {preview(names[:3])}. "
            "If they are neither, name the column of ids with index=."
        )
    return "rows" if in_rows else "columns"


def _is_annotation(name: str) -> bool:
    return bool(ANNOTATION_HEADING.fullmatch(plain_name(name)))


def _annotations(grid: Grid, places: list[int], samples: str) -> list[int]:
    """Find the columns that describe the rows: ids, positions, lengths and the like."""
    # With the samples in rows, a column headed GC is a gene.
    pattern = SAMPLE_HEADING if samples == "rows" else ANNOTATION_HEADING
    described = [
        place for place in places if pattern.fullmatch(plain_name(grid.names[place]))
    ]
    headings = [grid.names[place] for place in described]
    doubtful = [
        name for name in headings if DOUBTFUL_HEADING.fullmatch(plain_name(name))
    ]
    if doubtful:
        warn(
            f"{grid.source.where()}: left out the column(s) {preview(doubtful)}, which "
            "seem to be no samples. If they are, overrule this with n_annotations=."
        )
    has_row_names = 0 in places and not grid.names[0]  # which index= passed over
    return [0, *described] if has_row_names else described


def _of_one_quantity(
    grid: Grid, places: list[int], quantities: list[str], column: str | None
) -> list[int]:
    """Choose among the several columns that a sample may have."""
    if not quantities and column is None:
        return places
    offered = list(dict.fromkeys(quantities[place] for place in places if quantities))
    names = [grid.names[place] for place in places]
    if column is None and (len(offered) < 2 or len(set(names)) == len(names)):
        return places
    if column not in offered:
        raise grid.source.error(
            "column= must name one of the quantities in a second header row; the file "
            f"has {preview(offered) or 'none'}.",
            grid.line,
        )
    return [place for place in places if quantities[place] == column]


def _check_are_measured(
    grid: Grid, head: list[list[str]], places: list[int], n_described: int, samples: str
) -> None:
    """Refuse first columns that are unlike the others, by their cells or headings."""

    def is_text(place: int) -> bool:
        return len({cells[place] for cells in head if _is_word(cells[place])}) > 1

    odd = list(takewhile(is_text, places))
    if not odd and samples == "columns":
        named = [place for place in places if not is_accession(grid.names[place])]
        if 2 * len(named) < len(places) and named == places[: len(named)]:
            odd = named
    if odd:
        raise grid.source.error(
            f"the column(s) {preview(grid.names[place] for place in odd)} seem to hold "
            "no measurements. Say how many columns after the ids hold none, as in "
            f"n_annotations={n_described + len(odd)}, or make one the ids with index=.",
            grid.line,
        )
