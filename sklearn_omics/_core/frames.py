"""Between a DataFrame and one matrix of floats, with as few copies as can be.

A wide DataFrame costs by the column, so everything here works on runs of consecutive
columns of one kind.
"""

from __future__ import annotations

from functools import lru_cache
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.levels import Levels, encode_categorical, encode_text
from sklearn_omics._core.linalg import as_slice
from sklearn_omics._core.messages import preview

_SINGLE, _DOUBLE, _OTHER_NUMBER, _CATEGORICAL, _TEXT, _UNUSABLE = range(6)
# A few covariates do not double the memory of a float32 table, if they lose no digit
# down to the third decimal.
_MIN_SINGLE_SHARE = 0.9
_MAX_ROUNDING = 5e-4
_MAX_SINGLE_VALUE = 2**24
_MAX_RUNS = 32  # Over more runs, one indexing of the frame is quicker than slices.


class Matrix(NamedTuple):
    """A DataFrame's cells. They are `borrowed` if they may be the frame's memory."""

    values: NDArray
    levels: Levels
    borrowed: bool


def read_frame(frame: pd.DataFrame, names: NDArray) -> Matrix:
    """Return a frame's numbers, with codes for its text and its categories."""
    kinds = _column_kinds(frame)
    if (kinds == _UNUSABLE).any():
        raise ValueError(
            f"{preview(names[kinds == _UNUSABLE])} hold dates, durations or complex "
            "numbers. Convert them to real numbers, or drop them."
        )
    if (kinds == _SINGLE).all() or (kinds == _DOUBLE).all():
        return Matrix(frame.to_numpy(), {}, borrowed=True)

    pieces = []  # pairs of columns and their values
    levels: Levels = {}
    for kind in np.flatnonzero(np.bincount(kinds)):
        columns = np.flatnonzero(kinds == kind)
        if kind in (_CATEGORICAL, _TEXT):
            cells = _columns_of(frame, columns)
            if kind == _CATEGORICAL:
                codes, found = encode_categorical(cells)
            else:
                codes, found = encode_text(cells, names[columns])
            pieces.append((columns, codes))
            levels |= {int(columns[key]): labels for key, labels in found.items()}
        else:
            dtype = np.float32 if kind == _SINGLE else np.float64
            for run in _runs(columns):
                pieces.append((run, _columns_of(frame, run).to_numpy(dtype)))
    levels = dict(sorted(levels.items()))
    _, widest = max(pieces, key=lambda piece: len(piece[0]))
    original = _matrix_behind(widest, pieces, frame.shape)
    if original is not None:
        return Matrix(original, levels, borrowed=True)
    # Keeping the widest piece's order in memory makes its copy several times quicker.
    values: NDArray = np.empty_like(
        widest, _storage_dtype(pieces, kinds), shape=frame.shape
    )
    for columns, cells in pieces:
        values[:, as_slice(columns)] = cells
    return Matrix(values, levels, borrowed=False)


def write_frame(
    values: NDArray, names: NDArray, index: pd.Index | None, levels: Levels
) -> pd.DataFrame:
    """Return a DataFrame whose numeric columns are views of `values`."""
    columns = pd.Index(names, dtype=object, copy=False)
    if not levels:
        return pd.DataFrame(values, index, columns, copy=False)
    is_categorical = np.zeros(len(names), dtype=bool)
    is_categorical[list(levels)] = True
    changes = np.flatnonzero(np.diff(is_categorical)) + 1
    dtypes = {id(labels): labels for labels in levels.values()}
    dtypes = {key: _categories(*labels) for key, labels in dtypes.items()}
    pieces = []
    for start, stop in pairwise([0, *changes.tolist(), len(names)]):
        cells: Any = values[:, start:stop]
        if is_categorical[start]:
            codes = np.where(np.isnan(cells), -1, cells).astype(np.intp)
            cells = {
                column: pd.Categorical.from_codes(
                    codes[:, column - start], dtype=dtypes[id(levels[column])]
                )
                for column in range(start, stop)
            }
        pieces.append(pd.DataFrame(cells, copy=False))
    frame = pd.concat(pieces, axis=1, ignore_index=True)
    frame.columns = columns
    if index is not None:
        frame.index = index
    return frame


# Every step of every fold writes the same few lists of levels.
@lru_cache(maxsize=256, typed=True)
def _categories(*labels: Any) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(list(labels))


def as_pandas(X: Any) -> Any:
    """Turn a polars or Arrow table into a DataFrame, and leave anything else alone."""
    if isinstance(X, pd.DataFrame | np.ndarray):
        return X
    if not nw.dependencies.is_into_dataframe(X):
        return X
    table = nw.from_native(X, eager_only=True)
    schema = table.schema
    if all(dtype.is_numeric() for dtype in schema.values()):
        return pd.DataFrame(table.to_numpy(), columns=table.columns, copy=False)
    pieces = []
    start = 0
    for dtype, fields in groupby(schema.items(), key=itemgetter(1)):
        names = [name for name, _ in fields]
        if dtype.is_numeric():
            cells = table[:, start : start + len(names)].to_numpy()
            pieces.append(pd.DataFrame(cells, columns=names, copy=False))
        else:
            pieces.append(pd.DataFrame({name: _cells(table[name]) for name in names}))
        start += len(names)
    return pd.concat(pieces, axis=1)


def _cells(column: Any) -> Any:
    if isinstance(column.dtype, nw.Enum):
        return pd.Categorical(column.to_list(), list(column.dtype.categories))
    if column.dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    return column.to_numpy()


def _column_kinds(frame: pd.DataFrame) -> NDArray:
    """Classify each column, looking at each run of one dtype only once."""
    dtypes = frame.dtypes.to_numpy()
    # Comparing pandas' dtypes is slow, but the columns of one block share one object,
    # and the bytes of an array of objects are their addresses.
    addresses = np.frombuffer(dtypes.tobytes(), np.uintp)
    if len(dtypes) and (addresses == addresses[0]).all():
        return np.full(len(dtypes), _kind(dtypes[0]), dtype=np.int8)
    starts = np.flatnonzero(np.diff(addresses, prepend=np.uintp(0)))
    kinds = np.array([_kind(dtype) for dtype in dtypes[starts]], dtype=np.int8)
    return kinds.repeat(np.diff(starts, append=len(dtypes)))


def _kind(dtype: Any) -> int:
    if isinstance(dtype, pd.CategoricalDtype):
        return _CATEGORICAL
    if isinstance(dtype, np.dtype) and dtype in (np.float32, np.float64):
        return _SINGLE if dtype == np.float32 else _DOUBLE
    if dtype.kind in "fiub":
        return _OTHER_NUMBER
    return _UNUSABLE if dtype.kind in "mMc" else _TEXT


def _runs(columns: NDArray) -> list[NDArray]:
    runs = np.flatnonzero(np.diff(columns) > 1) + 1
    return np.split(columns, runs) if len(runs) < _MAX_RUNS else [columns]


def _columns_of(frame: pd.DataFrame, columns: NDArray) -> pd.DataFrame:
    return frame if len(columns) == frame.shape[1] else frame.iloc[:, as_slice(columns)]


def _matrix_behind(
    widest: NDArray, pieces: list[tuple[NDArray, NDArray]], shape: tuple[int, int]
) -> NDArray | None:
    """Return the matrix of which `write_frame` made this frame, if it still agrees."""
    matrix = widest.base
    if not (isinstance(matrix, np.ndarray) and matrix.shape == shape):
        return None
    if matrix.dtype != widest.dtype or matrix.dtype not in (np.float32, np.float64):
        return None
    for columns, cells in pieces:
        held = matrix[:, as_slice(columns)]
        if not _is_same_view(held, cells) and (
            cells is widest or not np.array_equal(held, cells, equal_nan=True)
        ):
            return None
    return np.asarray(matrix)


def _is_same_view(first: NDArray, second: NDArray) -> bool:
    return (
        first.ctypes.data == second.ctypes.data
        and first.strides == second.strides
        and first.dtype == second.dtype
    )


def _storage_dtype(pieces: list[tuple[NDArray, NDArray]], kinds: NDArray) -> type:
    if np.mean(kinds == _SINGLE) < _MIN_SINGLE_SHARE:
        return np.float64
    others = [cells for _, cells in pieces if cells.dtype != np.float32]
    return np.float64 if any(map(_needs_double, others)) else np.float32


def _needs_double(cells: NDArray) -> bool:
    """Say whether float32 could merge two ids or codes, or blur two dates."""
    if (np.abs(cells) > _MAX_SINGLE_VALUE).any():
        return True
    return bool((np.abs(cells.astype(np.float32) - cells) > _MAX_ROUNDING).any())
