"""The one entry point for tables: arrays, pandas and polars become a `Table`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array

from sklearn_omics._core.linalg import as_slice, chunks, group_equal_rows
from sklearn_omics._core.messages import preview

Levels = dict[int, list]

# In lower case: those of R, pandas and spreadsheets, then of GEO, TCGA, the GDC and
# GCT.
MISSING_MARKERS = (
    *("", "na", "n/a", "n.a.", "nan", "<na>", "#n/a", "null", "--", "'--"),
    *("[not available]", "[not applicable]", "[not evaluated]", "[not reported]"),
    *("[unknown]", "[discrepancy]", "[pending]", "[completed]", "not reported"),
)

# Text among more distinct numbers than this is a typing slip, not one more category.
_MAX_NUMERIC_LEVELS = 10
_MAX_LABELS_TO_GROUP = 200


@dataclass(frozen=True)
class Table:
    """Samples in rows, as one float matrix that may be the caller's: never write to it.

    The columns in `levels` are categorical, and hold positions in their list of
    levels. NaN is missing. `complete` promises that there is none. After a
    CohortAligner that rescales each cohort, `spared` names the columns that it leaves.
    """

    values: NDArray
    columns: NDArray | None = None
    index: pd.Index | None = None
    levels: Levels = field(default_factory=dict)
    complete: bool = False
    spared: tuple[str, ...] | None = None

    @classmethod
    def header(cls, names: NDArray, levels: Levels | None = None) -> Table:
        """Make a table without samples, to ask questions about its columns."""
        return cls(np.empty((0, len(names))), names, levels=levels or {})

    @property
    def shape(self) -> tuple[int, int]:
        """Return the numbers of samples and of features."""
        return self.values.shape

    @cached_property
    def names(self) -> NDArray:
        """Return the column names, or scikit-learn's ``x0, x1...`` without any."""
        return default_names(self.shape[1]) if self.columns is None else self.columns

    @property
    def samples(self) -> pd.Index:
        """Return the sample ids, or the row numbers without any."""
        return pd.RangeIndex(self.shape[0]) if self.index is None else self.index

    @property
    def is_numeric(self) -> NDArray[np.bool_]:
        """Mark the columns that are not categorical."""
        numeric = np.ones(self.shape[1], dtype=bool)
        numeric[list(self.levels)] = False
        return numeric

    def take(self, positions: NDArray) -> Table:
        """Return some columns, without a copy where they are consecutive."""
        selection = as_slice(positions)
        levels = {
            int(new): self.levels[positions[new]]
            for new in np.flatnonzero(~self.is_numeric[selection])
        }
        columns = None if self.columns is None else self.columns[selection]
        values = self.values[:, selection]
        return replace(self, values=values, columns=columns, levels=levels)

    def copy(self) -> Table:
        """Return the table in memory of its own, which a caller may be given."""
        return replace(self, values=self.values.copy(order="K"))

    def named(self) -> Table:
        """Give an array's columns their default names, so that subsets keep them."""
        return replace(self, columns=self.names)

    def keys(self, position: int) -> list:
        """Return what identifies each value of a complete column, text or number."""
        column = self.values[:, position].tolist()
        if position not in self.levels:
            return column
        keys = [level_key(level) for level in self.levels[position]]
        return [keys[int(code)] for code in column]

    def with_values(self, values: NDArray) -> Table:
        """Return the same samples and features with other values."""
        return replace(self, values=values, complete=False)

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame whose numeric columns are one block of memory."""
        columns = pd.Index(self.names, dtype=object, copy=False)
        frame = pd.DataFrame(self.values, self.index, columns, copy=False)
        if not self.levels:
            return frame
        categorical = {
            columns[position]: pd.Categorical.from_codes(
                np.nan_to_num(self.values[:, position], nan=-1).astype(int), levels
            )
            for position, levels in self.levels.items()
        }
        parts = [frame.loc[:, self.is_numeric], pd.DataFrame(categorical, frame.index)]
        return pd.concat(parts, axis=1)[columns].set_axis(columns, axis=1)

    def to_output(self) -> pd.DataFrame | NDArray:
        """Return a DataFrame if one came in, and else an array."""
        if self.columns is not None:
            return self.to_frame()
        return self.to_frame().to_numpy() if self.levels else self.values

    def beside(self, other: Table) -> Table:
        """Return these columns followed by those of another table of the same rows."""
        shifted = {self.shape[1] + key: found for key, found in other.levels.items()}
        return Table(
            np.hstack([self.values, other.values]),
            np.concatenate([self.names, other.names]),
            self.index,
            self.levels | shifted,
            self.complete and other.complete,
        )

    def locate(self, row: int, column: int) -> str:
        """Name a cell in a message."""
        return f"sample '{self.samples[row]}', feature '{self.names[column]}'"

    def require_observed(self, columns: NDArray | None = None) -> None:
        """Refuse rows that have no value in the given columns, by default in any."""
        if self.complete:
            return
        values = (self if columns is None else self.take(columns)).values
        empty = np.ones(len(values), dtype=bool)
        for part in chunks(*values.shape[::-1]):
            empty &= np.isnan(values[:, part]).all(axis=1)
            if not empty.any():
                return
        raise ValueError(
            f"Nothing is observed for sample(s) {preview(self.samples[empty])}: every "
            "feature that the model uses is missing. Drop them."
        )

    def require_numeric(self, user: str) -> None:
        """Refuse categorical columns, on behalf of a named estimator or function."""
        if self.levels:
            first = next(iter(self.levels))
            raise ValueError(
                f"{user} needs numbers, but {preview(self.names[list(self.levels)])} "
                f"hold text or categories, such as '{self.levels[first][0]}'. Correct "
                "or drop them. Clinical columns go round a decomposition with "
                "WithCovariates, and round a preprocessor with block=."
            )


def level_key(level: Any) -> Any:
    """Return what identifies a level, so that 1, 1.0 and "1" are one."""
    try:
        number = float(level)
    except (TypeError, ValueError):
        return str(level)
    return number if number == number else str(level)


def default_names(n_features: int) -> NDArray:
    """Return scikit-learn's names for the columns of an array."""
    return np.array([f"x{position}" for position in range(n_features)], dtype=object)


def as_table(X: Any, *, min_samples: int = 1, min_features: int = 1) -> Table:
    """Check what a user passed as a table. Missing values are allowed."""
    table = X if isinstance(X, Table) else _convert(X)
    for size, minimum, noun in zip(
        table.shape, (min_samples, min_features), ("sample", "feature"), strict=True
    ):
        if size < minimum:
            raise ValueError(
                f"Found array with {size} {noun}(s) (shape={table.shape}) while a "
                f"minimum of {minimum} is required."
            )
    return table


def _convert(X: Any) -> Table:
    if hasattr(X, "obs_names"):
        raise TypeError(
            f"A {type(X).__name__} is not a table. Convert it with join_blocks: "
            "join_blocks({'expr': adata}) or join_blocks(mdata)."
        )
    if (isinstance(X, dict) and not hasattr(X, "tocsr")) or (
        isinstance(X, list | tuple) and X and isinstance(X[0], pd.DataFrame)
    ):
        raise TypeError(
            "Blocks are passed as one table, with the samples matched by id. Use "
            "X = join_blocks({'expr': expression, 'cna': copy_number})."
        )
    X = as_pandas(X)
    table = _from_frame(X) if isinstance(X, pd.DataFrame) else _from_array(X)
    return replace(table, complete=_is_complete(table))


def as_rows(X: Any) -> Any:
    """Turn one sample's Series into a table of one row; leave anything else alone."""
    return X.to_frame().T.infer_objects() if isinstance(X, pd.Series) else X


def as_pandas(X: Any) -> Any:
    """Turn a polars DataFrame into a pandas one, and leave anything else alone."""
    if not (type(X).__module__.startswith("polars") and hasattr(X, "columns")):
        return X
    if all(dtype.is_numeric() for dtype in X.dtypes):
        return pd.DataFrame(X.to_numpy(), columns=X.columns, copy=False)
    return pd.DataFrame(X.to_dict(as_series=False))


def consolidated(X: Any) -> Any:
    """Return a table whose rows are quick to slice, for repeated use in folds."""
    X = as_pandas(X)
    if not isinstance(X, pd.DataFrame):
        return X if hasattr(X, "tocsr") else as_table(X).to_output()
    # A copy gathers the columns of each dtype into one block, and changes nothing else.
    return X.copy().set_axis(pd.Index(X.columns, dtype=object), axis=1)


def column_names(columns: pd.Index) -> NDArray:
    """Return labels as strings, so that reordered integers are noticed too."""
    if isinstance(columns, pd.MultiIndex):
        return np.array([":".join(map(str, parts)) for parts in columns], dtype=object)
    if columns.inferred_type == "string" and not columns.hasnans:
        return np.asarray(columns, dtype=object)
    return np.array([str(label) for label in columns], dtype=object)


def same_names(first: NDArray | None, second: NDArray | None) -> bool:
    """Compare column names; lists are quicker than arrays on shared strings."""
    if first is None or second is None:
        return first is second
    return first is second or first.tolist() == second.tolist()


def _from_array(X: Any) -> Table:
    if isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype in ("f8", "f4"):
        return Table(np.asarray(X))
    array = check_array(
        X,
        dtype=None,
        ensure_all_finite=False,
        ensure_min_samples=0,
        ensure_min_features=0,
    )
    try:
        return Table(array if array.dtype == "f4" else array.astype(np.float64))
    except ValueError:
        frame = pd.DataFrame(array, columns=default_names(array.shape[1]))
        return replace(_from_frame(frame), columns=None, index=None)


def _from_frame(frame: pd.DataFrame) -> Table:
    columns = column_names(frame.columns)
    if not frame.columns.is_unique:
        repeated = pd.unique(columns[frame.columns.duplicated()])
        raise ValueError(
            f"Feature names must be unique, but these are duplicated: "
            f"{preview(repeated)}. Keep one of each, or average them with "
            "sklearn_omics.io.aggregate_features."
        )
    dtypes = frame.dtypes.tolist()
    if not dtypes:
        return Table(frame.to_numpy(), columns, frame.index)
    # Comparing pandas' own dtypes is slow, and numpy's are singletons.
    first = dtypes[0]
    if (
        isinstance(first, np.dtype)
        and first.kind in "fiub"
        and len({*map(id, dtypes)}) == 1
    ):
        values = frame.to_numpy()
        values = values if first in ("f8", "f4") else values.astype(np.float64)
        return Table(values, columns, frame.index)

    kinds = np.array([dtype.kind for dtype in dtypes])
    if (unusable := np.isin(kinds, list("mMc"))).any():
        raise ValueError(
            f"{preview(columns[unusable])} hold dates, durations or complex numbers. "
            "Convert them to real numbers, or drop them."
        )
    numeric = np.isin(kinds, list("fiub"))
    if numeric.all():
        single = all(dtype == "f4" for dtype in dtypes)
        return Table(
            frame.to_numpy() if single else _as_floats(frame), columns, frame.index
        )
    table = Table(np.empty(frame.shape, order="F"), columns, frame.index)
    if numeric.any():
        table.values[:, numeric] = _as_floats(frame.iloc[:, numeric])
    declared = np.array([isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes])
    if declared.any():
        _encode_declared(frame, np.flatnonzero(declared), table)
    if (text := ~numeric & ~declared).any():
        _encode_text(frame, np.flatnonzero(text), table)
    return replace(table, levels=dict(sorted(table.levels.items())))


def _as_floats(frame: pd.DataFrame) -> NDArray:
    return frame.astype(np.float64).to_numpy()


def _columns_of(frame: pd.DataFrame, positions: NDArray) -> pd.DataFrame:
    return frame if len(positions) == frame.shape[1] else frame.iloc[:, positions]


def _encode_declared(frame: pd.DataFrame, positions: NDArray, table: Table) -> None:
    """Fill a new table's categorical columns with the codes of the levels in use."""
    arrays = [column.array for _, column in _columns_of(frame, positions).items()]
    codes = np.array([array.codes for array in arrays])
    alike = defaultdict(list)
    for row, array in enumerate(arrays):
        alike[tuple(array.categories.tolist())].append(row)
    for labels, rows in alike.items():
        for own, seen in _by_labels_used(codes[rows], len(labels)):
            own = np.array(rows)[own]
            _store_levels(table, positions[own], codes[own], seen, labels)


def _encode_text(frame: pd.DataFrame, positions: NDArray, table: Table) -> None:
    """Fill a new table's text columns with codes, or with numbers where all are."""
    cells = _columns_of(frame, positions).to_numpy(dtype=object).T
    codes, labels = pd.factorize(cells.ravel())
    codes = codes.reshape(cells.shape)
    numbers = np.append(
        pd.to_numeric(labels, errors="coerce").astype(np.float64), np.nan
    )
    is_text, spellings = np.isnan(numbers), labels.astype(str)
    for own, seen in _by_labels_used(codes, len(labels)):
        n_text = int(is_text[seen].sum())
        if not n_text:
            table.values[:, positions[own]] = numbers[codes[own]].T
        elif len(seen) - n_text > max(_MAX_NUMERIC_LEVELS, n_text):
            column = codes[own[0]]
            row = np.flatnonzero(is_text[column] & (column >= 0))[0]
            raise ValueError(
                f"Found the text '{labels[column[row]]}' among numbers, at "
                f"{table.locate(row, positions[own[0]])}. Correct it, or replace it "
                "with NaN."
            )
        else:
            seen = seen[spellings[seen].argsort()]
            _store_levels(table, positions[own], codes[own], seen, labels)


def _by_labels_used(codes: NDArray, n_labels: int) -> Iterator[tuple[NDArray, NDArray]]:
    """Group the rows of `codes` that use the same labels, and give those labels."""
    if n_labels > _MAX_LABELS_TO_GROUP:
        for row, own in enumerate(codes):
            yield np.array([row]), np.unique(own[own >= 0])
        return
    used = np.zeros((len(codes), n_labels + 1), dtype=bool)
    used[np.arange(len(codes))[:, None], codes] = True
    for rows in group_equal_rows(used[:, :-1]):
        yield rows, np.flatnonzero(used[rows[0], :-1])


def _store_levels(
    table: Table, positions: NDArray, codes: NDArray, seen: NDArray, labels: Any
) -> None:
    meaning = np.full(len(labels) + 1, np.nan)  # the last entry serves code -1
    meaning[seen] = np.arange(len(seen))
    table.values[:, as_slice(positions)] = meaning[codes].T
    if len(seen):
        shared = [labels[code] for code in seen]
        table.levels.update(dict.fromkeys(positions.tolist(), shared))


def _is_complete(table: Table) -> bool:
    """Say whether nothing is missing, and refuse infinities."""
    if np.isfinite(np.einsum("ij->", table.values)):
        return True
    for part in chunks(*table.shape[::-1]):
        if (infinite := np.isinf(table.values[:, part])).any():
            row, column = np.argwhere(infinite)[0]
            raise ValueError(
                f"Input contains infinity at {table.locate(row, part.start + column)}. "
                "If it is the log of zero, add a small count first; otherwise replace "
                "it with NaN."
            )
    return False
