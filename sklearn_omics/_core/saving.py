"""The saved format: plain state under public paths.

A saved estimator is a call of ``sklearn_omics.base.restore`` with its public name, and
a dict of arrays, numbers, strings, lists and dicts. Whatever else it holds, such as a
DataFrame or one of our private records, is packed as a dict that names its kind. So
modules and classes can move, and pandas can change its own pickles.
"""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable
from importlib import import_module
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

# Raise it, and write a migration, when fitted attributes change their meaning.
FORMAT_VERSION = 2
# By format, what brings an object with that format's state up to date.
MIGRATIONS: dict[int, Callable[[Any], None]] = {}

_PACKAGE = "sklearn_omics"
_KIND = "saved as"
_FORMAT = "saved in format"
_SCALARS = {str, int, float, bool, type(None)}
_CLASS_OF_KIND: dict[str, type] = {}
_KIND_OF_CLASS: dict[type, str] = {}

Named = TypeVar("Named", bound=Callable[..., Any])


def saved_as(kind: str) -> Callable[[Named], Named]:
    """Give a private class a name in saved files, which must never change.

    The class is a dataclass or a named tuple, whose fields are saved, or `PlainState`.
    """

    def register(cls: Any) -> Any:
        _CLASS_OF_KIND[kind] = cls
        _KIND_OF_CLASS[cls] = kind
        return cls

    return register


def class_saved_as(kind: str) -> type:
    """Return the private class that now has a name in saved files."""
    return _CLASS_OF_KIND[kind]


def saved_under(module: str) -> Callable[[Named], Named]:
    """Have pickle name a function by the public module that exports it."""

    def rename(function: Named) -> Named:
        function.__module__ = module
        return function

    return rename


@saved_under("sklearn_omics.base")
def restore(module: str, name: str) -> Any:
    """Make an empty object for a saved file to fill. ``joblib.load`` calls it.

    Parameters
    ----------
    module : str
        The public module of the object's class.
    name : str
        The name of the class there.

    Returns
    -------
    object
        An instance without any state.

    Examples
    --------
    >>> from sklearn_omics.base import restore
    >>> type(restore("sklearn_omics.preprocessing", "LogCPM")).__name__
    'LogCPM'
    """
    cls = vars(import_module(module)).get(name) or _CLASS_OF_KIND.get(name)
    if cls is None:
        raise ValueError(
            f"This file holds a {module}.{name}, from a newer sklearn_omics. Upgrade "
            "sklearn_omics to open it."
        )
    return object.__new__(cls)


def public_path(cls: type) -> tuple[str, str] | None:
    """Return the module and name that a class is saved by, if it is one of ours."""
    root, *rest = cls.__module__.split(".")
    if root != _PACKAGE or not rest:
        return None
    module = f"{root}.{rest[0]}"
    if vars(import_module(module)).get(cls.__name__) is cls:
        return module, cls.__name__
    return (module, _KIND_OF_CLASS[cls]) if cls in _KIND_OF_CLASS else None


class PlainState:
    """Base of the classes whose instances end up in saved models.

    A subclass that holds something which must not be saved overrides `__getstate__`.
    """

    def __reduce_ex__(self, protocol: Any) -> tuple:
        state = rewrite(self.__getstate__() or {}, _pack)
        state[_FORMAT] = FORMAT_VERSION
        path = public_path(type(self))
        if path is None:  # a user's subclass
            return *super().__reduce_ex__(protocol)[:2], state
        return restore, path, state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop(_FORMAT, 1)
        newest = max(version, state.get("format_version_", 0))
        if newest > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {newest} by a newer "
                f"sklearn_omics; this one reads up to format {FORMAT_VERSION}. Upgrade "
                "sklearn_omics to open it."
            )
        vars(self).update(rewrite(state, _unpack))
        for older in range(version, FORMAT_VERSION):
            MIGRATIONS[older](self)

    # A copy stays in memory, so it keeps everything and needs no packing.
    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict) -> Self:
        twin = memo[id(self)] = object.__new__(type(self))
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin


def fields_of(record: Any) -> dict[str, Any]:
    """Return the fields of a named tuple or a dataclass."""
    if isinstance(record, tuple):
        return record._asdict()  # type: ignore[attr-defined]
    return {
        field.name: vars(record)[field.name] for field in dataclasses.fields(record)
    }


def rewrite(value: Any, convert: Callable[[Any, Callable[[Any], Any]], Any]) -> Any:
    """Convert the items of nested lists, tuples and dicts, innermost first.

    `convert` gets a value, and this function for whatever is inside that value. What
    was shared stays shared: thousands of columns may have one list of levels.
    """
    # Each entry keeps its original alive, so that no other object gets its id.
    done: dict[int, tuple[Any, Any]] = {}

    def visit(original: Any) -> Any:
        if type(original) in _SCALARS:
            return original
        if id(original) not in done:
            inner = original
            if type(original) is dict:
                inner = {key: visit(item) for key, item in original.items()}
            elif type(original) in (list, tuple):
                inner = type(original)(map(visit, original))
            done[id(original)] = original, convert(inner, visit)
        return done[id(original)][1]

    return visit(value)


def _pack(value: Any, visit: Callable[[Any], Any]) -> Any:
    described = _describe(value)
    if described is None:
        return value
    kind, fields = described
    return {_KIND: kind, **visit(fields)}


def _unpack(value: Any, visit: Callable[[Any], Any]) -> Any:
    if type(value) is not dict or _KIND not in value:
        return value
    kind = value.pop(_KIND)
    return (_BUILDERS.get(kind) or _CLASS_OF_KIND[kind])(**value)


def _describe(value: Any) -> tuple[str, dict[str, Any]] | None:
    """Return the kind and the fields of a value that is not plain."""
    if type(value) in _KIND_OF_CLASS and not isinstance(value, PlainState):
        return _KIND_OF_CLASS[type(value)], fields_of(value)
    if isinstance(value, pd.DataFrame):
        labels = {"index": value.index, "columns": value.columns}
        dtypes = set(value.dtypes)
        if all(isinstance(dtype, np.dtype) for dtype in dtypes) and len(dtypes) < 2:
            return "matrix", {"data": value.to_numpy(), **labels}
        return "table", {
            "data": [_cells(cells) for _, cells in value.items()],
            **labels,
        }
    if isinstance(value, pd.Series):
        return "series", {
            "data": _cells(value),
            "index": value.index,
            "name": value.name,
        }
    if isinstance(value, pd.MultiIndex):
        arrays = [value.get_level_values(level) for level in range(value.nlevels)]
        return "multi-index", {"arrays": arrays, "names": list(value.names)}
    if isinstance(value, pd.Index):
        return "index", {"data": _cells(value), "name": value.name}
    if isinstance(value, pd.Categorical):
        fields = {"codes": value.codes, "categories": value.categories}
        return "categorical", {**fields, "ordered": value.ordered}
    if isinstance(value, pd.api.extensions.ExtensionArray):
        cells = value.to_numpy(dtype=object, na_value=None).tolist()
        is_text = pd.api.types.is_string_dtype(value.dtype)
        return "cells", {"cells": cells, "dtype": None if is_text else str(value.dtype)}
    if isinstance(value, pd.Interval):
        ends = {"left": value.left, "right": value.right}
        return "interval", {**ends, "closed": value.closed}
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        arrays = [rows.data, rows.indices, rows.indptr]
        return "sparse", {"arrays": arrays, "shape": rows.shape}
    return None


def _cells(column: pd.Series | pd.Index) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _build_cells(cells: list, dtype: str | None) -> Any:
    if dtype is None:  # Each pandas has its own dtype for text, and infers it.
        return pd.Series(cells).array if cells else np.empty(0, dtype=object)
    return pd.array(cells, dtype=dtype)


def _build_table(data: list, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(data)), index).set_axis(columns, axis=1)


def _build_index(data: Any, name: Any) -> pd.Index:
    dtype = object if pd.api.types.is_object_dtype(data) else None
    return pd.Index(data, dtype=dtype, name=name, tupleize_cols=False)


_BUILDERS: dict[str, Callable[..., Any]] = {
    "matrix": pd.DataFrame,
    "table": _build_table,
    "series": pd.Series,
    "multi-index": pd.MultiIndex.from_arrays,
    "index": _build_index,
    "categorical": pd.Categorical.from_codes,
    "cells": _build_cells,
    "interval": pd.Interval,
    "sparse": lambda arrays, shape: sparse.csr_array(tuple(arrays), shape=shape),
}
