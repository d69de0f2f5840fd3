"""Bringing another cohort onto the columns and the scale of training."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import Blocks, bare_names, covering_blocks, is_clinical
from sklearn_omics._core.linalg import Moments, chunks, column_moments, reciprocal
from sklearn_omics._core.messages import check_number, check_option, preview, warn
from sklearn_omics._core.table import Table, same_names

MIN_COHORT_SIZE = 20
_MIN_OBSERVED = 9.5  # fewer values give no usable SD
_MIN_FEATURES = 10  # fewer give no reliable median
_MIN_FAR = 3  # one or two rare mutations are as many SDs off
_MAX_FEATURES = 2000  # more add nothing to it
_GROSSLY_OFF = 10  # training SDs
_MAX_SHIFT = 1
_MAX_SPREAD_RATIO = 2

_SCALE_REMEDIES = (
    "Check that both cohorts are logged alike. For another platform, pass "
    "standardize='cohort' with 20 samples or more, or use adapt_to_cohort. If the "
    "difference is real, pass check_scale=False."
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
    if (absent := sources < 0).any():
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
    needed: NDArray | None = None,
    reference: Moments | None = None,
) -> Table:
    """Bring matched columns to the scale of training, or check that they have it.

    `reference` holds the frozen moments of the platform that the table comes from.
    """
    check_option(standardize, "standardize", ("training", "cohort"))
    if reference is None and standardize == "cohort":
        reference = cohort_moments(table, training)
    if reference is not None:
        table = _restandardize(table, reference, training)
    if check_scale:
        blocks = covering_blocks(table)
        if needed is not None:
            blocks = {
                name: part[np.isin(part, needed)] for name, part in blocks.items()
            }
        _check_same_scale(table, training, blocks)
    return table


def cohort_moments(table: Table, training: Moments) -> Moments:
    """Measure the means and SDs of a cohort that is large enough to have its own."""
    if table.shape[0] < MIN_COHORT_SIZE:
        raise ValueError(
            f"Standardising a cohort needs at least {MIN_COHORT_SIZE} samples; got "
            f"{table.shape[0]}. To score fewer, freeze a reference cohort from the "
            "same platform with adapt_to_cohort."
        )
    moments = column_moments(table.values, complete=table.complete)
    scarce = moments.observed * table.shape[0] < _MIN_OBSERVED
    # Genes that a platform lacks are often filled with zeros.
    scarce |= (moments.std == 0) & (training.std > 0)
    if (scarce := scarce & (moments.observed > 0) & platform_columns(table)).any():
        warn(
            f"{preview(table.names[scarce])} have too few values, or only one, in this "
            "cohort to be standardised, and count as missing."
        )
        moments.observed[scarce] = 0
    return moments


def platform_columns(table: Table) -> NDArray[np.bool_]:
    """Mark the columns that depend on the platform. A cohort that is older stays so."""
    moved = table.is_numeric
    for name, positions in covering_blocks(table).items():
        moved[positions] &= not is_clinical(name)
    return moved


def _restandardize(table: Table, own: Moments, training: Moments) -> Table:
    """Move the measured features from one mean and SD to those of training."""
    moved = platform_columns(table)
    ratio = np.where(own.observed > 0, training.std * reciprocal(own.std), np.nan)
    values = table.values.copy(order="K")
    for part in chunks(*table.shape[::-1]):
        piece = (values[:, part] - own.mean[part]) * ratio[part] + training.mean[part]
        np.copyto(values[:, part], piece, where=moved[part])
    return table.with_values(values)


def _check_same_scale(table: Table, training: Moments, blocks: Blocks) -> None:
    """Refuse a row that is grossly off, or a cohort that has moved as a whole."""
    for name, positions in _measured_blocks(table, blocks).items():
        positions = positions[training.std[positions] > 0]
        positions = positions[:: -(-len(positions) // _MAX_FEATURES) or 1]
        scores = table.values[:, positions] - training.mean[positions]
        scores /= training.std[positions]
        where = "" if len(blocks) == 1 else f" in block '{name}'"
        _check_rows(scores, table.samples, where)
        if len(scores) >= MIN_COHORT_SIZE:
            _check_cohort(scores, where)


def _measured_blocks(table: Table, blocks: Blocks) -> Blocks:
    numeric = table.is_numeric
    kept = {
        name: positions[numeric[positions]]
        for name, positions in blocks.items()
        if not is_clinical(name)
    }
    return {name: part for name, part in kept.items() if len(part) >= _MIN_FAR}


def _check_rows(scores: NDArray, samples: pd.Index, where: str) -> None:
    n_observed = np.count_nonzero(scores == scores, axis=1)
    n_far = np.count_nonzero(np.abs(scores) > _GROSSLY_OFF, axis=1)
    off = (2 * n_far > n_observed) & (n_far >= _MIN_FAR)
    if off.any():
        raise ValueError(
            f"The data are on another scale than in training: most values of sample(s) "
            f"{preview(samples[off], 3)}{where} are over {_GROSSLY_OFF} training SDs "
            f"from the mean. {_SCALE_REMEDIES}"
        )


def _check_cohort(scores: NDArray, where: str) -> None:
    own = column_moments(scores)
    usable = own.observed * len(scores) > MIN_COHORT_SIZE - 0.5
    if np.count_nonzero(usable) < _MIN_FEATURES:
        return
    shift = np.median(np.abs(own.mean[usable]))
    # Calls and mutations are mostly one value; their spread is chance in a small fold.
    head = np.sort(scores[:MIN_COHORT_SIZE], axis=0)
    graded = usable & ((head[1:] == head[:-1]).mean(axis=0) < 0.5)
    enough = np.count_nonzero(graded) >= _MIN_FEATURES
    ratio = np.median(own.std[graded]) if enough else 1.0
    if shift > _MAX_SHIFT or not 1 / _MAX_SPREAD_RATIO <= ratio <= _MAX_SPREAD_RATIO:
        raise ValueError(
            f"This cohort is on another scale than the training one: its median "
            f"feature{where} has moved by {shift:.2g} training SDs and has "
            f"{ratio:.2g} times its spread. {_SCALE_REMEDIES}"
        )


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
    found = (
        f"X has {present.sum():,} of the {len(names):,} training features (coverage "
        f"{present.mean():.0%}{f': {by_block}' if len(blocks) > 1 else ''})"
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
