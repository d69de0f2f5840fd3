"""The one entry point for tables: arrays, pandas and polars become a `Table`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from sklearn_omics._core.frames import as_pandas, read_frame, write_frame
from sklearn_omics._core.levels import Levels, level_key
from sklearn_omics._core.linalg import as_slice, chunks, gapped_columns, take
from sklearn_omics._core.messages import preview
from sklearn_omics._core.names import cache_by_names, column_names, default_names

# The keys in a DataFrame's attrs under which a Table's marks travel between steps.
_MARKS = {
    "spared": "not rescaled by CohortAligner",
    "thinned": "blocks thinned by SelectFeatures",
}
_QUIET_BIT = np.uint64(1 << 51)  # of a NaN in double precision


@dataclass(frozen=True)
class Table:
    """Samples in rows, as one float matrix. Never write to it: it may be `borrowed`.

    The columns in `levels` are categorical, and hold positions in their list of
    levels. NaN is missing. `complete` promises that there is none. After a
    CohortAligner that rescales each cohort, `spared` names the columns that it leaves.
    `thinned` names the blocks from which a selector has dropped columns unasked.
    A table `in_transit` is among our own steps only, which hand it on as it is.
    """

    values: NDArray
    columns: NDArray | None = None
    index: pd.Index | None = None
    levels: Levels = field(default_factory=dict)
    complete: bool = False
    spared: tuple[str, ...] | None = None
    borrowed: bool = True
    in_transit: bool = False
    thinned: tuple[str, ...] | None = None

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
        categorical = np.flatnonzero(~self.is_numeric[selection]).tolist()
        levels = {new: self.levels[positions[new]] for new in categorical}
        columns = None if self.columns is None else self.columns[selection]
        values = self.values[:, selection]
        return replace(self, values=values, columns=columns, levels=levels)

    def take_rows(self, rows: NDArray) -> Table:
        """Return some samples, with only the levels that they have."""
        values = take(self.values, rows, axis=0)
        levels = {}
        for position, labels in self.levels.items():
            codes, used = pd.factorize(values[:, position], sort=True)
            if len(used) < len(labels):
                values[:, position] = np.where(codes < 0, np.nan, codes)
                labels = [labels[int(code)] for code in used]
            if labels:
                levels[position] = labels
        index = None if self.index is None else self.index.take(rows)
        table = replace(self, values=values, index=index, levels=levels)
        return table.rechecked()

    def rechecked(self) -> Table:
        """Notice that a part of a table has no gaps, which spares later steps work."""
        if self.complete:
            return self
        # Covariates stand last and have most gaps, so the search starts there.
        for run in reversed(list(chunks(*self.shape[::-1]))):
            if len(gapped_columns(self.values[:, run])):
                return self
        return replace(self, complete=True)

    def copy(self) -> Table:
        """Return the table in memory of its own, which a caller may be given."""
        base = self.values.base
        is_private = not self.borrowed and base is None
        # A memory-mapped file cannot be written to. A mere read-only view can, since
        # scikit-learn lifts the flag for a step with copy=False.
        owner = base if isinstance(base, np.ndarray) else self.values
        is_protected = self.columns is None and not owner.flags.writeable
        if is_private or is_protected or self.in_transit:
            return self
        return replace(self, values=self.values.copy(order="K"), borrowed=False)

    def named(self) -> Table:
        """Give an array's columns their default names, so that subsets keep them."""
        return replace(self, columns=self.names)

    def keys(self, position: int) -> list:
        """Return what identifies each value of a complete column, text or number."""
        column = self.values[:, position].tolist()
        if position not in self.levels:
            return [level_key(value) for value in column]
        keys = [level_key(level) for level in self.levels[position]]
        return [keys[int(code)] for code in column]

    def with_values(self, values: NDArray) -> Table:
        """Return the same samples and features with other values."""
        return replace(self, values=values, complete=False, borrowed=True)

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame whose numeric columns are views of the values."""
        frame = write_frame(self.values, self.names, self.index, self.levels)
        for mark, key in _MARKS.items():
            if getattr(self, mark) is not None:
                frame.attrs[key] = list(getattr(self, mark))
        return frame

    def to_output(self) -> Any:
        """Return a DataFrame if one came in, and else an array."""
        if self.in_transit:
            return self
        if self.columns is not None:
            return self.to_frame()
        return self.to_frame().to_numpy() if self.levels else self.values

    def beside(self, other: Table) -> Table:
        """Return these columns followed by those of another table of the same rows."""
        shifted = {self.shape[1] + key: labels for key, labels in other.levels.items()}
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
        for run in chunks(*values.shape[::-1]):
            empty &= np.isnan(values[:, run]).all(axis=1)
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


def as_table(X: Any, *, min_samples: int = 1, min_features: int = 1) -> Table:
    """Check what a user passed as a table. Missing values are allowed."""
    table = replace(X, borrowed=True) if isinstance(X, Table) else _convert(X)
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
    # AnnData or MuData, which we do not import. A DataFrame would search its columns.
    if not isinstance(X, pd.DataFrame) and hasattr(X, "obs_names"):
        raise TypeError(
            f"A {type(X).__name__} is not a table. Convert it with join_blocks: "
            "join_blocks({'expr': adata}) or join_blocks(mdata)."
        )
    is_mapping = isinstance(X, Mapping) and not sparse.issparse(X)
    is_list = isinstance(X, list | tuple) and X and isinstance(X[0], pd.DataFrame)
    if is_mapping or is_list:
        raise TypeError(
            "Blocks are passed as one table, with the samples matched by id. Use "
            "X = join_blocks({'expr': expression, 'cna': copy_number})."
        )
    X = as_pandas(X)
    table = _from_frame(X) if isinstance(X, pd.DataFrame) else _from_array(X)
    gapped = _find_gaps(table)
    if not len(gapped):
        return replace(table, complete=True)
    if _holds_r_na(table.values[:, gapped[0]]):
        values = np.where(np.isnan(table.values), np.nan, table.values)
        return replace(table, values=values, borrowed=False)
    return table


def as_rows(X: Any) -> Any:
    """Turn one sample's Series into a table of one row; leave anything else alone."""
    return X.to_frame().T.infer_objects() if isinstance(X, pd.Series) else X


def consolidated(X: Any) -> Any:
    """Return a table whose rows are quick to slice, for repeated use in folds."""
    X = as_pandas(X)
    if not isinstance(X, pd.DataFrame):
        return X if sparse.issparse(X) else as_table(X).to_output()
    # A copy gathers the columns of each dtype into one block, and changes nothing else.
    return X.copy().set_axis(pd.Index(X.columns, dtype=object), axis=1)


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
    repeated = _repeated_names(columns)
    if len(repeated):
        raise ValueError(
            f"Feature names must be unique, but these are duplicated: "
            f"{preview(repeated)}. Keep one of each, or average them with "
            "sklearn_omics.io.aggregate_features."
        )
    values, levels, borrowed = read_frame(frame, columns)
    marks: dict[str, Any] = {
        mark: tuple(frame.attrs[key])
        for mark, key in _MARKS.items()
        if key in frame.attrs
    }
    return Table(values, columns, frame.index, levels, borrowed=borrowed, **marks)


@cache_by_names(4)
def _repeated_names(columns: NDArray) -> NDArray:
    return pd.unique(columns[pd.Index(columns, dtype=object).duplicated()])


def _holds_r_na(column: NDArray) -> bool:
    """Notice R's NA: a signalling NaN, on which all of NumPy's arithmetic warns."""
    if column.dtype != np.float64:
        return False
    gaps = column[np.isnan(column)].view(np.uint64)
    return not (gaps & _QUIET_BIT).all()


def _find_gaps(table: Table) -> NDArray:
    """Return the columns that lack a value, and refuse infinities."""
    is_finite = np.isfinite(np.einsum("ij->j", table.values))
    if is_finite.all():
        return np.empty(0, dtype=np.intp)
    for run in chunks(*table.shape[::-1]):
        if is_finite[run].all():
            continue
        infinite = np.isinf(table.values[:, run])
        if infinite.any():
            row, column = np.argwhere(infinite)[0]
            raise ValueError(
                f"Input contains infinity at {table.locate(row, run.start + column)}. "
                "If it is the log of zero, add a small count first; otherwise replace "
                "it with NaN."
            )
    return np.flatnonzero(~is_finite)
