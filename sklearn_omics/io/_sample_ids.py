"""Which column of a clinical table holds the ids."""

from __future__ import annotations

from sklearn_omics._core.messages import preview, suggest
from sklearn_omics.io._fields import Field
from sklearn_omics.io._headings import (
    ID_COLUMN,
    ID_HEADING,
    NUMBER,
    SAMPLE_HEADING,
    are_accessions,
    are_row_numbers,
    plain_name,
)
from sklearn_omics.io._source import Source

# In order of preference, as `plain_name` spells them.
_ID_HEADINGS = (
    *("sampleid", "sample", "samplesubmitterid", "bcrsamplebarcode"),
    *("patientid", "patient", "bcrpatientbarcode", "patientbcrpatientbarcode"),
)
# These win only where they hold accessions, and the above do not.
_ACCESSION_HEADINGS = (
    *("geoaccession", "barcode", "samplebarcode", "tumorsamplebarcode"),
    *("patientbarcode", "casesubmitterid", "casessubmitterid", "submitterid"),
)


def find_ids(source: Source, fields: dict[str, Field], index: str | int | None) -> str:
    """Return the heading of the column that `index` names, or of the likeliest one."""
    if index is None:
        return _likeliest(source, fields)
    names = list(fields)
    if isinstance(index, int) and 0 <= index < len(names):
        return names[index]
    alike = [name for name in names if plain_name(name) == plain_name(str(index))]
    if not alike:
        raise source.error(f"there is no column '{index}'. {suggest(index, names)}")
    return str(index) if index in alike else alike[0]


def _likeliest(source: Source, fields: dict[str, Field]) -> str:
    """Prefer accessions, then a usual heading, then the first column."""
    first, *others = fields
    usual = _headed(fields, _ID_HEADINGS)
    for name in [*usual, first, *_headed(fields, _ACCESSION_HEADINGS)]:
        # Patients' barcodes do not replace the ids of their several samples.
        is_usable = _is_unique(fields[name]) or name in usual[:1]
        if is_usable and are_accessions(fields[name].cells):
            return name
    if usual:
        return usual[0]
    if are_row_numbers(first, fields[first].cells):
        return _beside_row_numbers(source, fields)
    is_numeric = all(map(NUMBER.fullmatch, fields[first].cells))
    if not _is_id_heading(first) and (is_numeric or not _is_unique(fields[first])):
        for name in others:
            if SAMPLE_HEADING.fullmatch(plain_name(name)):
                return name
    return first


def _beside_row_numbers(source: Source, fields: dict[str, Field]) -> str:
    """Take row numbers for the ids only if no other column could be."""
    first, *others = fields
    unique = [name for name in others if _is_unique(fields[name])]
    named = _headed(fields, ("id",)) or list(filter(_is_id_heading, unique))
    if len(named) == 1:
        return named[0]
    # pandas writes real ids without a heading too, but those seldom count from one.
    numbers = [int(cell[:18]) for cell in fields[first].cells]
    is_counted = max(numbers) <= len(numbers)

    def could_be_ids(name: str) -> bool:
        cells = fields[name].cells
        if any(map(NUMBER.fullmatch, cells)):
            return is_counted and all(map(str.isdigit, cells))
        return is_counted or name == others[0]

    rivals = named or list(filter(could_be_ids, unique))
    if rivals:
        raise source.error(
            "the first column may hold row numbers, and the ids may be in "
            f"{preview(rivals)}. Name that column with index=, or pass index=0 if the "
            "numbers are the ids."
        )
    return first


def _headed(fields: dict[str, Field], headings: tuple[str, ...]) -> list[str]:
    return [
        name for heading in headings for name in fields if plain_name(name) == heading
    ]


def _is_id_heading(name: str) -> bool:
    return bool(ID_COLUMN.search(name) or ID_HEADING.fullmatch(plain_name(name)))


def _is_unique(field: Field) -> bool:
    return len(set(field.cells)) == len(field.cells)
