"""Which blocks to denoise along the genome, and in what order their features lie."""

from __future__ import annotations

import re
from functools import cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.genome import Loci, NothingLocatedError
from sklearn_omics._core.genome_order import has_feature_names, require_genome_order
from sklearn_omics._core.linalg import Standardized, column_moments
from sklearn_omics._core.names import same_names
from sklearn_omics._core.table import Table
from sklearn_omics.decomposition._spectra import with_fewest_rows

_WINDOW = 8
_MAX_CELLS = 2**21
_MAX_FEATURES = 5000  # more add nothing to a question about neighbours
_MIN_Z_SCORE = 3
_CLIP = 2.5 / 0.6745  # 2.5 SDs, in median absolute deviations
_N_NAMES = 200  # from which to judge how all are sorted
_LAST_NUMBER = re.compile(r"(\d+)\D*$")
_LOCUS = re.compile(r"CHR[\dXY]|[\dXY]{1,2}[:_]\d")


def loci_to_denoise(
    blocks: dict[str, Table], positions: pd.DataFrame | None, denoise: bool | str
) -> dict[str, Loci]:
    """Return the order along the genome of each block that is to be denoised."""
    if not denoise:
        return {}
    if positions is None:
        loci = {
            name: Loci.in_given_order(block.shape[1]) for name, block in blocks.items()
        }
    else:
        loci = _locate(positions, blocks)
    if denoise == "auto":
        loci = {
            name: order
            for name, order in loci.items()
            if not is_segmented(blocks[name].values[:, order.features[:_MAX_FEATURES]])
        }
    if positions is not None:
        return loci

    @cache
    def shows_order(name: str) -> bool:
        return order_z_score(blocks[name].values) > _MIN_Z_SCORE

    def follows_the_genome(name: str) -> bool:
        """Judge a block by its own neighbours, or by a block of the same genes."""
        genes = bare_names(blocks[name].names)
        return not is_sorted_by_name(genes) and any(
            shows_order(other)
            for other, block in blocks.items()
            if same_names(bare_names(block.names), genes)
        )

    if denoise == "auto":
        return {name: order for name, order in loci.items() if follows_the_genome(name)}
    for name, block in blocks.items():
        if has_feature_names(block) and not follows_the_genome(name):
            require_genome_order(block, "WaveletGSVDShaving(denoise=True)")
    return loci


def _locate(positions: pd.DataFrame, blocks: dict[str, Table]) -> dict[str, Loci]:
    """Locate the features of each block. Some blocks may have none that are listed."""
    loci = {}
    failures = []
    for name, block in blocks.items():
        try:
            loci[name] = Loci.find(positions, block.names)
        except NothingLocatedError as error:
            failures.append(error)
    if not loci:
        raise failures[0]
    return loci


def is_sorted_by_name(names: NDArray) -> bool:
    """Say whether features are sorted by a name that tells nothing of their place.

    Neighbours then agree too, being one family's genes or one gene's probes, but
    smoothing them would mix unrelated genes. Serial numbers and loci do tell the place.
    """
    middle = len(names) // 2
    sample = names[max(middle - _N_NAMES // 2, 0) :][:_N_NAMES]
    labels = np.array([name.upper() for name in sample])
    if len(labels) < 2 or np.mean(labels[1:] > labels[:-1]) < 0.9:
        return False
    found = map(_LAST_NUMBER.search, labels)
    steps = np.diff([float(match[1]) if match else np.nan for match in found])
    is_serial = np.mean((steps >= 1) & (steps <= 3)) > 0.8
    are_loci = np.mean([bool(_LOCUS.match(label)) for label in labels]) > 0.9
    return not (is_serial or are_loci)


def is_segmented(values: NDArray) -> bool:
    """Say whether most neighbours are equal, which leaves no noise to remove."""
    steps = np.diff(values, axis=1)
    return bool(2 * np.count_nonzero(steps == 0) > np.count_nonzero(~np.isnan(steps)))


def order_z_score(values: NDArray) -> float:
    """Compare the agreement of nearby columns with that of shuffled ones.

    The statistic is the sum of squared totals of windows of eight columns. Its mean and
    variance under shuffling are known, so nothing is drawn.
    """
    values = values[:, : max(_MAX_CELLS // len(values), 2000)]
    n_features = values.shape[1]
    if n_features <= 2 * _WINDOW:
        return 0.0
    centred = _robustly_centred(values)
    if not centred.any():
        return 0.0

    squares = np.einsum("tg,tg->g", centred, centred)
    gram = with_fewest_rows(Standardized.of(centred)).gram()
    n_pairs = n_features * (n_features - 1)
    mean = -squares.sum() / n_pairs
    variance = (np.vdot(gram, gram) - squares @ squares) / n_pairs - mean**2
    lags = np.arange(1, _WINDOW)
    products = [
        np.einsum("tg,tg->", centred[:, lag:], centred[:, :-lag]) for lag in lags
    ]
    n_windows = _WINDOW - lags  # that hold a given pair of columns
    counts = n_features - lags
    excess = n_windows @ (products - counts * mean)
    z_score = excess / np.sqrt(variance * (n_windows**2 @ counts) + 1e-300)
    # With few strong patterns the null is skewed, like a chi-squared (Wilson-Hilferty).
    freedom = n_features / 4 * gram.trace() ** 2 / np.vdot(gram, gram)
    spread = np.sqrt(2 / (9 * freedom))
    return float((np.cbrt(1 + 3 * z_score * spread) - 1) / spread + spread)


def _robustly_centred(values: NDArray) -> NDArray:
    """Centre both ways, without the wild samples, and clip the outlying values."""
    centred = _double_centred(values)
    lengths = np.linalg.norm(centred, axis=1)
    wild = lengths > 1.5 * np.median(lengths[lengths > 0]) if lengths.any() else False
    if np.any(wild):
        centred = _double_centred(values[~wild])
    # An odd step, so that the sample does not keep to the same few columns.
    step = centred.size // 50_000 | 1
    spread = np.median(np.abs(centred.ravel()[::step]))
    if not spread:
        return np.zeros_like(centred)
    centred = np.clip(centred / spread, -_CLIP, _CLIP)
    return centred - centred.mean(axis=1, keepdims=True)


def _double_centred(values: NDArray) -> NDArray:
    moments = column_moments(values)
    varies = (moments.std > 0).astype(np.float64)
    centred = Standardized(values, moments.mean, varies).dense()
    return centred - centred.mean(axis=1, keepdims=True)
