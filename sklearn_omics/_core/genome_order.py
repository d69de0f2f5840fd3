"""When the order of a table's columns may stand for the order of the genome."""

from __future__ import annotations

import re
from itertools import pairwise

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.messages import preview
from sklearn_omics._core.table import Table

# What scikit-learn, pandas, polars and R call the columns of an array.
_PLACEHOLDER = re.compile(r"(x|V|col_?|column_)?(\d+)")


def has_feature_names(table: Table) -> bool:
    """Say whether the columns have names that do more than number them in order."""
    if table.columns is None:
        return False
    numbers: list[int] = []
    for name in bare_names(table.columns):
        match = _PLACEHOLDER.fullmatch(name)
        if match is None:
            return True
        # A bare number is a gene's id, unless it is the column's own number.
        if match[1] is None and int(match[2]) - len(numbers) not in (0, 1):
            return True
        numbers.append(int(match[2]))
    return any(later <= earlier for earlier, later in pairwise(numbers))


def require_genome_order(table: Table, user: str) -> None:
    """Refuse named features without positions; an array counts as ordered."""
    if has_feature_names(table):
        raise ValueError(
            f"{user} works along the genome, and cannot tell where "
            f"{preview(table.names[:3])} lie. Pass positions=, a table with the "
            "chromosome and position of each feature. If the columns already run along "
            "one chromosome, that table is pd.DataFrame({'chromosome': 1, 'position': "
            "range(len(names))}, names)."
        )
