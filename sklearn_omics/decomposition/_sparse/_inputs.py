"""From a user's table to the solver's data: design, blocks, likelihoods and scale."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    Blocks,
    covering_blocks,
    resolve_blocks,
    select_columns,
)
from sklearn_omics._core.linalg import Moments, as_slice, chunks
from sklearn_omics._core.messages import check_option, preview, suggest
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._sparse._likelihoods import LIKELIHOODS
from sklearn_omics.decomposition._sparse._search import MIN_MEMBERS

_CLIP = 4  # SDs; heavier tails would each become a factor of one sample
_MAX_CODES = 10  # a column of more whole numbers than this is taken for a quantity
_MAX_PREFIXES = 30  # more are part of the features' own names, as in TP53:R175H
_LIKELIHOOD_OPTIONS = ("auto", "gaussian", *LIKELIHOODS)
_RARE = 0.1  # share of the samples


class Part(NamedTuple):
    """Columns of one block that vary and share a likelihood: a block to the solvers."""

    block: str
    likelihood: str
    columns: NDArray


def design_columns(design: Any, table: Table) -> NDArray:
    """Return the positions of the known covariates."""
    names = list(design) if isinstance(design, Mapping) else design
    return select_columns(names, table, "design")


def with_declared_classes(design: Any, table: Table) -> Table:
    """Make categories of the numbers that `design` calls so, or ask where it must."""
    kinds: dict[int, str] = {}
    if isinstance(design, Mapping):
        for name, kind in design.items():
            check_option(kind, f"design[{name!r}]", ("categorical", "numeric"))
            kinds |= dict.fromkeys(select_columns(name, table, "design").tolist(), kind)

    coded = []
    for column in design_columns(design, table).tolist():
        kind = kinds.get(column)
        if column in table.levels:
            if kind == "numeric":
                raise ValueError(
                    f"design= calls '{table.names[column]}' numeric, but it holds text "
                    "or categories. Convert it with pandas.to_numeric, or call it "
                    "'categorical'."
                )
        elif kind == "categorical":
            coded.append(column)
        elif kind is None:
            _ask_about_codes(table, column)
    if not coded:
        return table
    values = table.values.copy()
    levels = dict(table.levels)
    for column in coded:
        codes, classes = pd.factorize(values[:, column], sort=True)
        values[:, column] = np.where(codes < 0, np.nan, codes)
        levels[column] = classes.tolist()
    return replace(table, values=values, levels=levels)


def _ask_about_codes(table: Table, column: int) -> None:
    """Refuse a few whole numbers. Two of them give the same fit either way."""
    values = table.values[:, column]
    name = column if table.columns is None else table.columns[column]
    distinct = np.unique(values[~np.isnan(values)])
    few = 2 < len(distinct) <= min(_MAX_CODES, len(values) / 2)
    if few and (distinct == distinct.round()).all():
        raise ValueError(
            f"The design column {name!r} holds only {preview(distinct.astype(int))}, "
            "which may be classes, such as batches, or amounts. Say which, with "
            f"design={{{name!r}: 'categorical'}} or design={{{name!r}: 'numeric'}}."
        )


def feature_blocks(blocks: Any, table: Table, design: NDArray) -> Blocks:
    """Return the blocks to model, without the design's columns."""
    found = covering_blocks(table) if blocks is None else resolve_blocks(blocks, table)
    if blocks is None and len(found) > _MAX_PREFIXES:
        found = {"features": np.arange(table.shape[1])}
    kept = {name: columns[~np.isin(columns, design)] for name, columns in found.items()}
    return {name: columns for name, columns in kept.items() if len(columns)}


def choose_likelihoods(
    likelihood: Any, table: Table, blocks: Blocks, varies: NDArray[np.bool_]
) -> tuple[dict[str, str], list[Part]]:
    """Name each block's likelihood, and list the parts that the solvers fit.

    Under a Gaussian likelihood, a few rare events that share two carriers by chance
    pass for a factor. So by default those in a Gaussian block are a part of their own.
    """
    chosen = {}
    parts = []
    for name, option in _likelihoods_asked_for(likelihood, blocks).items():
        check_option(option, "likelihood", _LIKELIHOOD_OPTIONS)
        chosen[name] = option
        if option == "auto":
            chosen[name] = _default_likelihood(table, blocks[name])
        elif option != "gaussian":
            require_support(table, blocks[name], option)
        columns = blocks[name][varies[blocks[name]]]
        if option == "auto" and chosen[name] == "gaussian":
            rare = _rare_events(table, columns)
            if rare.sum() >= MIN_MEMBERS:
                parts.append(Part(name, "bernoulli", columns[rare]))
                columns = columns[~rare]
        parts.append(Part(name, chosen[name], columns))
    return chosen, parts


def _likelihoods_asked_for(likelihood: Any, blocks: Blocks) -> dict[str, str]:
    if not isinstance(likelihood, Mapping):
        return dict.fromkeys(blocks, likelihood)
    for name in likelihood:
        if name not in blocks:
            raise ValueError(
                f"likelihood= names '{name}', which is no block of X. "
                + suggest(name, blocks)
            )
    return {name: likelihood.get(name, "auto") for name in blocks}


def _rare_events(table: Table, columns: NDArray) -> NDArray[np.bool_]:
    """Mark the columns that take two values, of which one is rare."""
    rare = np.empty(len(columns), dtype=bool)
    for run in chunks(len(columns), table.shape[0]):
        values = table.values[:, as_slice(columns[run])]
        n_low = (values == np.fmin.reduce(values)).sum(axis=0)
        n_high = (values == np.fmax.reduce(values)).sum(axis=0)
        n_observed = (~np.isnan(values)).sum(axis=0)
        two_values = n_low + n_high == n_observed
        rare[run] = two_values & (np.minimum(n_low, n_high) <= _RARE * n_observed)
    return rare


def linked_values(table: Table, likelihood: str, columns: NDArray) -> NDArray:
    """Return a part's values, unclipped. Any two values become zeros and ones."""
    values = table.values[:, columns]
    if likelihood == "bernoulli":
        return np.sign(values - np.fmin.reduce(values))
    return values


def require_support(table: Table, columns: NDArray, likelihood: str) -> None:
    """Refuse a value that a likelihood cannot give."""
    cell = _first_impossible(table, columns, likelihood)
    if cell:
        raise ValueError(
            f"The {likelihood} likelihood allows {LIKELIHOODS[likelihood].support}, "
            f"but found {table.values[cell]:g} at {table.locate(*cell)}. Recode the "
            "value, or give its block 'gaussian' in likelihood=."
        )


def _default_likelihood(table: Table, columns: NDArray) -> str:
    for name in LIKELIHOODS:
        if not _first_impossible(table, columns, name):
            return name
    return "gaussian"


def _first_impossible(
    table: Table, columns: NDArray, likelihood: str
) -> tuple[int, int] | None:
    for run in chunks(len(columns), table.shape[0]):
        values = table.values[:, as_slice(columns[run])]
        possible = LIKELIHOODS[likelihood].allows(values) | np.isnan(values)
        if not possible.all():
            row, column = np.unravel_index(possible.argmin(), possible.shape)
            return int(row), int(columns[run][column])
    return None


def standardize(
    table: Table, features: NDArray, moments: Moments
) -> tuple[NDArray, NDArray, NDArray]:
    """Return clipped z-scores, what scales them back, and the order of their samples.

    The z-scores are features by samples. The search amplifies rounding, so the samples
    get an order that does not depend on the table's.
    """
    values = np.empty((len(features), table.shape[0]), dtype=np.float32)
    scale = moments.std[features]
    for run in chunks(*values.shape):
        piece = table.values[:, as_slice(features[run])] - moments.mean[features[run]]
        piece = (piece / scale[run]).clip(-_CLIP, _CLIP)
        piece -= np.nanmean(piece, axis=0)
        spread = np.sqrt(np.nanmean(np.square(piece), axis=0))
        values[run] = (piece / spread).T
        scale[run] *= spread
    # Every block counts, since some samples may lack the first.
    spaced = values[:: max(len(values) // 1000, 1)]
    order = np.argsort(np.nansum(np.abs(spaced), axis=0, dtype=np.float64))
    for run in chunks(*values.shape):
        values[run] = values[run][:, order]
    return values, scale, order
