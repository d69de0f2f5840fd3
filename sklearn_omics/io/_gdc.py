"""The GDC's ``clinical.tsv``, which has a row for each treatment of each diagnosis."""

from __future__ import annotations

import re
from collections import defaultdict

from sklearn_omics._core.messages import preview, warn
from sklearn_omics.io._fields import Field
from sklearn_omics.io._values import NumberReader

_ENTITY = re.compile(
    r"^(project|cases|demographic|diagnoses|treatments)\.", re.IGNORECASE
)
_OF_A_TREATMENT = re.compile(
    r"treatment(s\.|_)|days_to_treatment|therapeutic_|regimen_|initial_disease_status"
    r"|chemo_concurrent|number_of_cycles|reason_treatment|route_of_administration",
    re.IGNORECASE,
)


def one_row_a_case(
    fields: dict[str, Field], cases: Field, numbers: NumberReader
) -> tuple[dict[str, Field], Field]:
    """Keep the primary diagnosis of each case, and leave the treatments out."""
    rows_of = defaultdict(list)
    for row, case in enumerate(cases.cells):
        rows_of[case].append(row)
    if len(rows_of) < len(cases.cells):
        fields = {
            name: field
            for name, field in fields.items()
            if not _OF_A_TREATMENT.match(name)
        }
    is_primary = _marks(fields, "diagnosis_is_primary_disease", len(cases.cells))
    kinds = _marks(fields, "classification_of_tumor", len(cases.cells))
    groups = []
    for rows in rows_of.values():
        marked = [row for row in rows if is_primary[row] == "true"]
        classified = [row for row in rows if kinds[row] == "primary"]
        groups.append(marked or classified or rows)
    firsts = [rows[0] for rows in groups]

    merged = {}
    conflicts: dict[str, list[str]] = defaultdict(list)
    for name, field in fields.items():
        # The stage of an earlier cancer must not stand in for a missing primary's.
        is_diagnosis = name.lower().startswith("diagnoses.")
        cells = []
        for case, rows in zip(rows_of, groups, strict=True):
            values = {
                field.cells[row]
                for row in rows
                if field.cells[row].lower() not in numbers.markers
                and not (is_diagnosis and is_primary[row] == "false")
            }
            if len(values) > 1:
                conflicts[case].append(name)
            cells.append(values.pop() if len(values) == 1 else "")
        merged[name] = Field(field.take(firsts).lines, cells)
    if conflicts:
        columns = dict.fromkeys(name for names in conflicts.values() for name in names)
        warn(
            f"{numbers.source.where()}: case(s) {preview(conflicts, 3)} have several "
            "diagnoses, and no single one is marked as primary. Where they differ "
            f"({preview(columns, 3)}), the value is missing."
        )
    return _without_entities(merged), cases.take(firsts)


def _marks(fields: dict[str, Field], heading: str, n_rows: int) -> list[str]:
    for name, field in fields.items():
        if _ENTITY.sub("", name).lower() == heading:
            return [cell.lower() for cell in field.cells]
    return [""] * n_rows


def _without_entities(fields: dict[str, Field]) -> dict[str, Field]:
    """Call ``demographic.vital_status`` ``vital_status``, as the older layouts do."""
    renamed: dict[str, Field] = {}
    for name, field in fields.items():
        short = _ENTITY.sub("", name)
        is_taken = short in renamed or short.lower() == "submitter_id"
        renamed[name if is_taken else short] = field
    return renamed
