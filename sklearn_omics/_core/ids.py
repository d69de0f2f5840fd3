"""The one way in which two things about the same samples are matched.

Two things that both have labels are matched by label, integers included. Ids that one
of them holds in a column are used. Position pairs only what has no labels at all. The
row numbers of a pandas table beside real ids are refused, because such a table usually
comes straight from a file, in an order of its own.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from sklearn_omics._core.messages import preview, warn
from sklearn_omics._core.mismatch import explain_mismatch, likely_spelling
from sklearn_omics._core.survival_array import SurvivalArray
from sklearn_omics._core.table import Table, as_pandas

# Any column of whole numbers can overlap integer ids by chance, so its name must agree.
_NAME_OF_IDS = re.compile(
    r"(^|[\W_])(ids?|index|barcode)$|unnamed: 0|^(level_0|pid|mrn|)$"
    r"|^(patient|sample|case|subject|donor|participant)s?"
    r"[\W_]?(id|no|nr|number|name|code)?$",
    re.IGNORECASE,
)
# Ids stand first in a table of measurements, whose other columns are not searched.
_MAX_COLUMNS_SEARCHED = 500


def sample_labels(source: Any) -> pd.Index | None:
    """Return the labels of the rows, be they ids or row numbers; arrays have none."""
    if isinstance(source, pd.DataFrame | pd.Series | Table):
        return source.index
    return source.ids if isinstance(source, SurvivalArray) else None


def has_ids(source: Any) -> bool:
    """Say whether the rows have labels other than pandas' own, unnamed numbering."""
    labels = sample_labels(source)
    return labels is not None and not _are_row_numbers(labels)


def is_numbered_beside(labels: pd.Index, other: pd.Index) -> bool:
    """Say whether `labels` are mere row numbers, sorted or not, and `other` real ids.

    Row numbers do serve as labels between rows that were taken from one table. Patients
    numbered from one beside rows numbered from zero would all be off by one.
    """
    if labels.dtype.kind != "i" or not _are_row_numbers(labels.sort_values()):
        return False
    if _is_numbered(other) and (
        _are_row_numbers(other.sort_values()) or other.isin(labels).all()
    ):
        return False
    return set(as_text(other)) != set(as_text(labels))


def as_text(labels: pd.Index) -> pd.Index:
    """Write ids so that 7, 7.0 and "7" are one."""
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(np.int64)
    return pd.Index([str(label) for label in labels.tolist()], dtype=object)


def unique_ids(table: pd.DataFrame | pd.Series, label: str) -> pd.Index:
    """Return the sample ids as text, refusing repeated and missing ones."""
    if isinstance(table.index, pd.MultiIndex) or table.index.hasnans:
        raise ValueError(
            f"{label} needs one sample id in every row of its index. Drop the rows "
            "without one, or the extra index levels."
        )
    ids = as_text(table.index)
    if not ids.is_unique:
        raise ValueError(
            f"{label} has duplicated sample ids: "
            f"{preview(ids[ids.duplicated()].unique())}. Keep one row of each, or "
            "average them with groupby(level=0).mean()."
        )
    return ids


def check_same_order(X: Any, y: Any, label: str = "y") -> None:
    """Refuse a `y` whose labels are not those of `X`, row by row.

    Fitting and scoring check, and never reorder: that would undo a permutation test.
    """
    given = sample_labels(y)
    if given is None:
        return
    expected = sample_labels(X)
    if expected is not None and expected.equals(given):
        return
    _refuse_ids_among_features(X, given)
    if expected is None or len(given) != len(expected):
        return
    expected_text = as_text(expected)
    given_text = as_text(given)
    if expected_text.equals(given_text):
        return
    shared = expected_text.isin(given_text)
    if _are_row_numbers(expected) and not shared.all():
        return
    if expected.dtype.kind == "i" and given.dtype.kind != "i" and not shared.any():
        return  # X is some rows of a table that never had ids.
    is_outcome = isinstance(y, SurvivalArray)
    if given.dtype.kind == "i" and not shared.any() and not is_outcome:
        raise only_row_numbers(label, expected)
    row = (expected_text != given_text).argmax()
    by_id = "survival_target" if is_outcome else f"{label}.loc[X.index]"
    raise ValueError(
        f"The rows and {label} are not the same samples in the same order: row {row} "
        f"is '{expected[row]}', but '{given[row]}' in {label}. Match them by id, with "
        f"{by_id}. To pair them by position, as in a deliberate shuffle, pass "
        f"np.array({label})."
    )


def rows_for(table: Any, X: Any, label: str, *, spare: Collection = ()) -> pd.DataFrame:
    """Return a side table's row for each sample of `X`, under the labels of `X`.

    Samples that the table lacks get missing values. A column of ids is consumed; the
    columns in `spare` are never taken for ids.
    """
    return _match(table, X, label, "X", spare)[0]


def values_for(values: Any, X: Any, label: str) -> pd.Series:
    """Return one value for each sample of `X`, such as its weight, group or risk."""
    rows = complete_rows_for(values, X, label)
    if rows.shape[1] != 1:
        raise ValueError(
            f"{label} must hold one value a sample, but it has {rows.shape[1]} columns."
        )
    column = rows.iloc[:, 0]
    # pandas heads the column of an array, or of a Series without a name, with a zero.
    return column.rename(None) if column.name == 0 else column


def complete_rows_for(
    table: Any, X: Any, label: str, reference: str = "X"
) -> pd.DataFrame:
    """Match rows as `rows_for` does, but refuse a table that lacks a sample."""
    rows, found = _match(table, X, label, reference, ())
    if not found.all():
        raise ValueError(
            f"{label} lacks {np.count_nonzero(~found)} of the {len(found)} samples: "
            f"{preview(rows.index[~found])}. Add them, or leave them out of the rest."
        )
    return rows


def index_by_ids(
    frame: pd.DataFrame, ids: pd.Index, label: str, *, spare: Collection = ()
) -> pd.DataFrame:
    """Move the column that holds `ids` into the index, unless the index has them."""
    ids_text = as_text(ids).unique()
    index_is_meant = not _is_numbered(frame.index)
    if index_is_meant and as_text(frame.index).isin(ids_text).any():
        return frame
    are_numbers = all(name.isdigit() for name in ids_text)
    n_held = {}
    for name, column in _possible_id_columns(frame, ids.name, spare).items():
        if are_numbers and not _is_named_as_ids(name, ids.name):
            continue
        distinct = as_text(pd.Index(column.dropna().unique()))
        n_shared = distinct.isin(ids_text).sum()
        # Text that equals an id is an id; a number may be anything.
        needed = min(len(distinct), len(ids_text)) / 2 if are_numbers else 0
        mostly_distinct = len(distinct) > column.count() / 5
        if n_shared > needed and mostly_distinct:
            n_held[name] = n_shared
    best = [name for name in n_held if n_held[name] == max(n_held.values())]
    if not best:
        if are_numbers and not index_is_meant:
            _refuse_rival_of_index(frame, ids, label, spare)
        return frame
    if ids.name in best:
        best = [ids.name]
    # Archives repeat the id in one column an assay, empty for the samples without it.
    held = frame[best].astype(str)
    held = held[held.isin(ids_text).any(axis=1)]
    if (held.nunique(axis=1, dropna=False) > 1).any():
        raise ValueError(
            f"Columns {preview(best)} of {label} all hold sample ids, in different "
            "orders. Say which one is meant, with set_index."
        )
    return frame.dropna(subset=best[0]).set_index(best[0]).drop(columns=best[1:])


def index_by_shared_ids(
    frame: pd.DataFrame, other: pd.DataFrame, label: str, *, spare: Collection = ()
) -> pd.DataFrame:
    """Move into the index the ids that `other` has too, in its index or a column."""
    if not _is_numbered(frame.index):
        return frame
    candidates = [other.index] if has_ids(other) else []
    for name, column in _possible_id_columns(other, None, spare).items():
        if _is_named_as_ids(name, None) or column.nunique() == len(column) > 10:
            candidates.append(pd.Index(column.dropna()))
    for ids in candidates:
        indexed = index_by_ids(frame, ids, label, spare=spare)
        if indexed is not frame:
            return indexed
    return frame


def check_row_numbers(
    tables: dict[str, pd.DataFrame], *, spare: Collection = ()
) -> None:
    """Refuse to pair two tables by their row numbers where their columns object.

    It is for tables between which `index_by_shared_ids` has found no shared ids.
    """
    if not all(_is_numbered(frame.index) for frame in tables.values()):
        return
    with_ids = {}
    for label, frame in tables.items():
        name = _own_id_column(frame, spare)
        if name is not None:
            with_ids[label] = frame.set_index(name)
    if len(with_ids) == 2:
        cause = explain_mismatch(with_ids)
        raise ValueError(f"The ids of {' and '.join(tables)} do not match: {cause}")
    if _are_cut_from_one_table(tables, spare):
        return
    for label, other in permutations(tables):
        numbers = tables[label].index
        if other in with_ids and _are_row_numbers(numbers.sort_values()):
            ids = with_ids[other].index
            if not as_text(ids).isin(as_text(numbers)).any():
                raise only_row_numbers(label, ids)


def index_by_unused_ids(X: Any, features: Collection | None) -> Any:
    """Move into the index a column of ids that a model would drop as no feature."""
    frame = X if isinstance(X, np.ndarray | Table) else as_pandas(X)
    if not isinstance(frame, pd.DataFrame) or features is None:
        return frame
    if not _is_numbered(frame.index):
        return frame
    for name, column in _possible_id_columns(frame.iloc[:, :5], None, features).items():
        is_text_of_ids = column.dtype.kind not in "iuf" and column.nunique() > 10
        if (_is_named_as_ids(name, None) or is_text_of_ids) and column.is_unique:
            return frame.set_index(name)
    return frame


def _are_row_numbers(labels: pd.Index) -> bool:
    return _is_numbered(labels) and labels.equals(pd.RangeIndex(len(labels)))


def _is_numbered(labels: pd.Index) -> bool:
    """Say whether labels can be row numbers, which filtering may have thinned."""
    return labels.name is None and labels.dtype.kind == "i"


def _own_id_column(frame: pd.DataFrame, spare: Collection) -> Any:
    """Name a column that holds ids by its own look: its name, or its distinct text."""
    for name, column in _possible_id_columns(frame, None, spare).items():
        n_distinct = column.nunique()
        if _is_named_as_ids(name, None):
            if column.dtype.kind != "f" and n_distinct > max(len(column) / 3, 1):
                return name
        elif name == frame.columns[0] and n_distinct == len(column) > 10:
            return name
    return None


def _are_cut_from_one_table(tables: dict[str, pd.DataFrame], spare: Collection) -> bool:
    """Say whether a shared column agrees row by row; refuse one in another order."""
    first, second = (frame.iloc[:, :_MAX_COLUMNS_SEARCHED] for frame in tables.values())
    if not all(f.index.is_unique and f.columns.is_unique for f in (first, second)):
        return False
    first, second = first.align(second, join="inner")
    for name, column in first.items():
        twin = second[name]
        if column.nunique() > 1 and column.equals(twin):
            return True
        may_be_ids = column.dtype.kind != "f" and column.is_unique and twin.is_unique
        if may_be_ids and name not in spare and column.isin(twin).mean() > 0.5:
            raise ValueError(
                f"Column '{name}' has the same values in {' and '.join(tables)}, but "
                "in another order, so the rows cannot be paired by position. If it "
                f"holds the ids, use set_index({name!r}) on both."
            )
    return False


def _refuse_rival_of_index(
    frame: pd.DataFrame, ids: pd.Index, label: str, spare: Collection
) -> None:
    """Ask where numbered ids are, if a column holds as many of them as the index."""
    if _are_row_numbers(ids.sort_values()) or frame.index.equals(ids):
        return
    ids_text = as_text(ids)
    n_in_index = max(ids_text.isin(as_text(frame.index)).sum(), len(frame) / 2)
    for name, column in frame.iloc[:, :5].items():
        if column.dtype.kind not in "iu" or name in spare or not column.is_unique:
            continue
        n_held = ids_text.isin(as_text(pd.Index(column))).sum()
        if n_held >= n_in_index and not np.array_equal(column, frame.index):
            raise ValueError(
                f"Both the index of {label} and its column '{name}' could hold the "
                f"sample ids. Say which, with set_index({name!r}) or rename_axis('id')."
            )


def _is_named_as_ids(name: Any, index_name: Any) -> bool:
    return isinstance(name, str) and (
        name == index_name or _NAME_OF_IDS.search(name) is not None
    )


def _possible_id_columns(
    frame: pd.DataFrame, index_name: Any, spare: Collection
) -> dict[Any, pd.Series]:
    """Return the columns of text, and those of numbers that are named like ids."""
    columns = {}
    for position, dtype in enumerate(frame.dtypes):
        name = frame.columns[position]
        is_text = dtype.kind in "OUT"
        searched = position < _MAX_COLUMNS_SEARCHED or position == frame.shape[1] - 1
        may_hold_ids = searched and (is_text or _is_named_as_ids(name, index_name))
        if may_hold_ids and name not in spare:
            columns[name] = frame.iloc[:, position]
    return columns


def _match(
    table: Any, X: Any, label: str, reference: str, spare: Collection
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the table's row for each sample, and whether it had one."""
    if isinstance(table, str):
        raise TypeError(
            f"{label} takes the values themselves, one a sample, and not the name of "
            f"a column. Pass the column, as in clinical[{table!r}]."
        )
    table = as_pandas(table)
    if isinstance(table, Mapping) and not any(map(np.ndim, table.values())):
        table = pd.Series(table)
    has_labels = sample_labels(table) is not None or _holds_series(table)
    frame = pd.DataFrame(table)
    if isinstance(table, SurvivalArray) and has_labels:
        frame.index = sample_labels(table)
    samples = sample_labels(X)
    if has_labels and (samples is None or not samples.equals(frame.index)):
        _refuse_ids_among_features(X, frame.index)
    if samples is None:
        return _by_position(frame, pd.RangeIndex(np.shape(X)[0]), label)
    if not has_labels:
        return _by_position(frame, samples, label)
    # A lone column is the values themselves, even if they are the patients' ids.
    if frame.shape[1] > 1:
        frame = index_by_ids(frame, samples, label, spare=spare)
    if frame.index.equals(samples):
        return _by_position(frame, samples, label)

    shared = as_text(samples).isin(as_text(frame.index))
    if _are_row_numbers(samples) and not shared.any():
        return _by_position(frame, samples, label)
    if is_numbered_beside(samples, frame.index):
        raise only_row_numbers(reference, frame.index)
    if is_numbered_beside(frame.index, samples):
        raise only_row_numbers(label, samples)
    if not shared.any():
        known = X if isinstance(X, pd.DataFrame) else pd.DataFrame(index=samples)
        cause = explain_mismatch({reference: known, label: frame})
        raise ValueError(f"{reference} and {label} share no sample: {cause}")
    return _by_label(frame, samples, label)


def _refuse_ids_among_features(X: Any, ids: pd.Index) -> None:
    """Refuse to pair by position a table of features that holds `ids` in a column."""
    frame = X if isinstance(X, np.ndarray | Table) else as_pandas(X)
    if not isinstance(frame, pd.DataFrame) or _are_row_numbers(ids):
        return
    if _is_numbered(frame.index):
        name = index_by_ids(frame, ids, "X").index.name
        if name is not None:
            raise ValueError(
                f"X holds the sample ids in its column '{name}', where they are taken "
                f"for a feature. Move them into the index with set_index('{name}')."
            )


def _holds_series(table: Any) -> bool:
    """Say whether a mapping of columns gets its labels from them."""
    return isinstance(table, Mapping) and any(
        isinstance(column, pd.Series) for column in table.values()
    )


def _by_position(
    frame: pd.DataFrame, samples: pd.Index, label: str
) -> tuple[pd.DataFrame, np.ndarray]:
    if len(frame) != len(samples):
        raise ValueError(
            f"{label} has {len(frame)} rows for {len(samples)} samples. Give one row a "
            "sample, or DataFrames with the sample ids in the index."
        )
    return frame.set_axis(samples), np.ones(len(samples), dtype=bool)


def _by_label(
    frame: pd.DataFrame, samples: pd.Index, label: str
) -> tuple[pd.DataFrame, np.ndarray]:
    wanted = as_text(samples)
    given = as_text(frame.index)
    if given.equals(wanted):
        return _by_position(frame, samples, label)
    is_wanted = given.isin(wanted)
    unused_ids = frame.index[~is_wanted]
    frame = frame[is_wanted]
    if not frame.index.is_unique:
        # A row that is repeated whole says nothing new.
        repeats = frame.astype(str).set_index(as_text(frame.index)).reset_index()
        frame = frame[~repeats.duplicated().to_numpy()]
    sources = unique_ids(frame, label).get_indexer(wanted)
    found = sources >= 0
    spelling = likely_spelling(wanted[~found], unused_ids)
    if spelling:
        warn(f"{label} lacks {np.count_nonzero(~found)} sample(s). {spelling}")
    return frame.reset_index(drop=True).reindex(sources).set_axis(samples), found


def only_row_numbers(label: str, ids: pd.Index) -> ValueError:
    """Word the refusal of a table without ids beside one that has them."""
    return ValueError(
        f"{label} has row numbers in place of sample ids such as {preview(ids[:3])}, "
        "so its rows cannot be matched. Put the ids in its index with set_index. If "
        "the rows are known to be in the same order, give it the other table's index "
        "with set_axis, or pass it as an array."
    )
