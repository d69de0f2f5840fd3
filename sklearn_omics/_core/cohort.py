"""Bringing another cohort onto the columns and the scale of training."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import bare_names, covering_blocks
from sklearn_omics._core.linalg import Moments, chunks, column_moments, reciprocal
from sklearn_omics._core.messages import check_number, check_option, preview, warn
from sklearn_omics._core.names import same_names
from sklearn_omics._core.probing import is_probing
from sklearn_omics._core.stats import median
from sklearn_omics._core.table import Table

MIN_COHORT_SIZE = 20
_MIN_OBSERVED = 9.5  # fewer values give no usable SD
_MIN_FEATURES = 10  # fewer give no reliable median
_MIN_FAR = 3  # one or two rare mutations are as many SDs off
_MAX_FEATURES = 2000  # more add nothing to it
_GROSSLY_OFF = 10  # training SDs
_MAX_SHIFT = 1
_MAX_SPREAD_RATIO = 2
_MIN_COUNT_FEATURES = 20
_MIN_LARGEST_COUNT = 200  # Calls, copies and scores stay below it.

_SCALE_REMEDIES = (
    "Check that both cohorts are logged alike. For another platform, pass "
    "standardize='cohort' with 20 samples or more, or use adapt_to_cohort. If the "
    "difference is real, or a BatchCorrector follows, pass check_scale=False."
)


def match_columns(
    table: Table,
    names: NDArray | None,
    min_coverage: float,
    needed: NDArray | None = None,
) -> Table:
    """Put the columns in the order of `names`, with NaN for the absent ones.

    Coverage counts the `needed` positions, by default all.
    """
    check_number(min_coverage, "min_coverage", 0, 1)
    if names is None or table.columns is None:
        return table
    if same_names(names, table.columns):
        if not table.complete and table.shape[0] >= MIN_COHORT_SIZE:
            _refuse_empty_columns(
                table if needed is None else table.take(needed), min_coverage
            )
        return table
    sources = pd.Index(table.columns, dtype=object).get_indexer(names)
    aligned = replace(table.take(np.maximum(sources, 0)), columns=names)
    absent = sources < 0
    if absent.any():
        values = np.where(absent, np.nan, aligned.values)
        levels = {
            key: found for key, found in aligned.levels.items() if not absent[key]
        }
        aligned = replace(aligned.with_values(values), levels=levels)
    # A column of NaN is as absent as one that is not there.
    present = ~absent
    if not table.complete and table.shape[0] >= MIN_COHORT_SIZE:
        present &= ~np.isnan(aligned.values).all(axis=0)
    counted = slice(None) if needed is None else needed
    _check_coverage(table, names[counted], present[counted], min_coverage)
    return aligned


def align_cohort(
    table: Table,
    training: Moments,
    *,
    standardize: str,
    check_scale: bool,
    covariates: NDArray,
    needed: NDArray | None = None,
    reference: Moments | None = None,
    counts: Collection[str] = (),
) -> Table:
    """Bring matched columns to the scale of training, or check that they have it.

    `covariates` are the columns to leave alone, `reference` holds the frozen moments of
    the table's platform, and `counts` names the blocks of read counts.
    """
    check_option(standardize, "standardize", ("training", "cohort"))
    measured = measured_columns(table, covariates)
    if reference is None and standardize == "cohort":
        reference = platform_moments(table, training, measured, counts)
    if reference is not None:
        slope, shift = rescaling(reference, training, measured)
        table = _rescaled(table, slope, shift)
    if check_scale and not is_probing():
        if needed is not None:
            measured &= np.isin(np.arange(len(measured)), needed)
        _check_same_scale(table, training, measured, counts)
    return table


def measured_columns(table: Table, covariates: NDArray) -> NDArray[np.bool_]:
    """Mark the columns that depend on the platform: numeric, and not covariates."""
    measured = table.is_numeric
    measured[covariates] = False
    return measured


def count_blocks(table: Table) -> list[str]:
    """Name the blocks that look like raw read counts, judging by a few cells."""
    found = []
    for name, positions in covering_blocks(table).items():
        cells = table.values[:20, positions[:: max(1, len(positions) // 500)]]
        cells = cells[~np.isnan(cells)]
        if len(positions) < _MIN_COUNT_FEATURES or not cells.size:
            continue
        whole = cells.min() >= 0 and (cells == cells.round()).all()
        if whole and cells.max() >= _MIN_LARGEST_COUNT:
            found.append(name)
    return found


def platform_moments(
    table: Table, training: Moments, measured: NDArray, counts: Collection[str] = ()
) -> Moments:
    """Measure the means and SDs from which a cohort's features are moved to training's.

    Columns that are not `measured` get those of training, and so stay as they are.
    """
    if table.shape[0] < MIN_COHORT_SIZE:
        raise ValueError(
            f"Standardising a cohort needs at least {MIN_COHORT_SIZE} samples; got "
            f"{table.shape[0]}. To score fewer, freeze a reference cohort from the "
            "same platform with adapt_to_cohort."
        )
    mean, std, observed = column_moments(table.values, complete=table.complete)
    scarce = observed * table.shape[0] < _MIN_OBSERVED
    # Genes that a platform lacks are often filled with zeros.
    scarce |= (std == 0) & (training.std > 0)
    blocks = covering_blocks(table)
    for positions in (blocks[name] for name in counts):
        # An SD in proportion to the mean makes the rescaling a mere factor, which
        # keeps counts non-negative and zeros at zero.
        ratio = mean[positions] * reciprocal(training.mean[positions])
        std[positions] = training.std[positions] * ratio
    scarce &= (observed > 0) & measured
    if scarce.any():
        warn(
            f"{preview(table.names[scarce])} have too few values, or only one, in this "
            "cohort to be standardised, and count as missing."
        )
        observed[scarce] = 0
    return Moments(*np.where(measured, (mean, std, observed), training))


def rescaling(
    platform: Moments, training: Moments, measured: NDArray
) -> tuple[NDArray, NDArray]:
    """Return the slope and the shift that take each column to the scale of training.

    They are NaN for a feature that the platform lacks.
    """
    slope = training.std * reciprocal(platform.std)
    shift = training.mean - slope * platform.mean
    shift[np.abs(shift) < 1e-12 * np.abs(training.mean)] = 0  # only rounding is left
    slope[platform.observed == 0] = np.nan
    moved = measured & ~_is_unchanged(platform, training)
    return np.where(moved, slope, 1.0), np.where(moved, shift, 0.0)


def _is_unchanged(platform: Moments, training: Moments) -> NDArray[np.bool_]:
    """Mark the columns that were left with the moments of training."""
    return (platform.mean == training.mean) & (platform.std == training.std)


def _rescaled(table: Table, slope: NDArray, shift: NDArray) -> Table:
    values = np.empty_like(table.values)
    for run in chunks(*table.shape[::-1]):
        values[:, run] = table.values[:, run] * slope[run] + shift[run]
    return replace(table.with_values(values), borrowed=False)


def _check_same_scale(
    table: Table, training: Moments, measured: NDArray, counts: Collection[str]
) -> None:
    """Refuse a row that is grossly off, or a cohort that has moved as a whole."""
    blocks = covering_blocks(table)
    checked = measured & (training.std > 0)
    for name, positions in blocks.items():
        positions = positions[checked[positions]]
        if len(positions) < _MIN_FAR:
            continue
        positions = positions[:: ceil(len(positions) / _MAX_FEATURES)]
        values = table.values[:, positions]
        if name in counts:
            values = at_training_depth(values, training.mean[positions])
        scores = (values - training.mean[positions]) / training.std[positions]
        where = "" if len(blocks) == 1 else f" in block '{name}'"
        _check_rows(scores, table.samples, where)
        if len(scores) >= MIN_COHORT_SIZE:
            # The spread of counts is largely that of the libraries' depths.
            _check_cohort(scores, where, check_spread=name not in counts)


def at_training_depth(counts: NDArray, training_mean: NDArray) -> NDArray:
    """Scale each library to the usual total: depth is no change of scale."""
    expected = ~np.isnan(counts) @ training_mean
    return counts * (expected * reciprocal(np.nansum(counts, axis=1)))[:, None]


def _check_rows(scores: NDArray, samples: pd.Index, where: str) -> None:
    is_far = np.abs(scores) > _GROSSLY_OFF
    if not is_far.any():
        return
    n_observed = np.count_nonzero(~np.isnan(scores), axis=1)
    n_far = np.count_nonzero(is_far, axis=1)
    off = (2 * n_far > n_observed) & (n_far >= _MIN_FAR)
    if off.any():
        raise ValueError(
            f"The data are on another scale than in training: most values of sample(s) "
            f"{preview(samples[off], 3)}{where} are over {_GROSSLY_OFF} training SDs "
            f"from the mean. {_SCALE_REMEDIES}"
        )


def _check_cohort(scores: NDArray, where: str, *, check_spread: bool) -> None:
    moments = column_moments(scores)
    usable = moments.observed * len(scores) > MIN_COHORT_SIZE - 0.5
    if np.count_nonzero(usable) < _MIN_FEATURES:
        return
    shifts = np.abs(moments.mean[usable])
    if not _is_another_scale(shifts, moments.std[usable]).any():
        return  # No feature is off, and so no median can be.
    shift = median(shifts)
    # Calls and mutations are mostly one value; their spread is chance in a small fold.
    head = np.sort(scores[:MIN_COHORT_SIZE], axis=0)
    graded = usable & ((head[1:] == head[:-1]).mean(axis=0) < 0.5)
    ratio = 1.0
    if check_spread and np.count_nonzero(graded) >= _MIN_FEATURES:
        ratio = median(moments.std[graded])
    if _is_another_scale(shift, ratio):
        raise ValueError(
            f"This cohort is on another scale than the training one: its median "
            f"feature{where} has moved by {shift:.2g} training SDs and has "
            f"{ratio:.2g} times its spread. {_SCALE_REMEDIES}"
        )


def _is_another_scale(shift: Any, ratio: Any) -> Any:
    """Judge shifts of the mean in training SDs, and ratios of the spread."""
    has_other_spread = (ratio < 1 / _MAX_SPREAD_RATIO) | (ratio > _MAX_SPREAD_RATIO)
    return (shift > _MAX_SHIFT) | has_other_spread


def _refuse_empty_columns(table: Table, min_coverage: float) -> None:
    # Most columns show a value within a few rows.
    present = ~np.isnan(table.values[:3]).all(axis=0)
    if present.mean() < min_coverage:
        present = ~np.isnan(table.values).all(axis=0)
    if present.mean() < min_coverage:
        _check_coverage(table, table.names, present, min_coverage)


def _check_coverage(
    table: Table, names: NDArray, present: NDArray, min_coverage: float
) -> None:
    if present.all():
        return
    blocks = covering_blocks(Table.header(names))
    by_block = ", ".join(
        f"'{name}' {present[positions].mean():.0%}"
        for name, positions in blocks.items()
    )
    detail = f": {by_block}" if len(blocks) > 1 else ""
    found = (
        f"X has {present.sum():,} of the {len(names):,} training features (coverage "
        f"{present.mean():.0%}{detail})"
    )
    if present.any() and present.mean() >= min_coverage:
        warn(f"{found}. The others count as missing.")
        return
    known = {*names, *bare_names(names)}
    if table.samples.astype(str).isin(known).mean() > 0.25:
        remedy = "X looks transposed: samples belong in rows, so pass X.T."
    elif 2 * pd.Index(names[~present]).isin(table.names).sum() > (~present).sum():
        remedy = (
            "Most of the others are there, but empty. Fill them, or lower min_coverage."
        )
    elif len(known.intersection(bare_names(table.names))) > 2 * present.sum():
        remedy = "The block prefixes differ: use join_blocks with the training names."
    else:
        remedy = (
            "Rename the features alike, refit on shared ones, or lower min_coverage."
        )
    raise ValueError(
        f"{found}, under min_coverage={min_coverage}. Training had "
        f"{preview(names[~present][:3])}; X has {preview(table.names[:3])}. {remedy}"
    )
