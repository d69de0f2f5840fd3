"""Selecting the genes whose expression follows their own copy number."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    Blocks,
    bare_names,
    resolve_blocks,
    show_both_kinds,
)
from sklearn_omics._core.linalg import Standardized, chunks, column_moments, reciprocal
from sklearn_omics._core.messages import check_count, check_number, preview
from sklearn_omics._core.table import Table
from sklearn_omics._core.transformer import Selector, best_features

_MIN_PAIRS = 3


class SelectCisCorrelated(Selector):
    """Keep, in two blocks, the genes whose two measurements correlate most.

    Genes are paired by name, and ranked by their signed Pearson correlation over the
    training samples that have both values. Other blocks pass through.

    Parameters
    ----------
    k : int or None, default=100
        The most genes to keep; each has a column in both blocks.
    min_correlation : float, default=None
        Keep only genes that reach this.
    block : pair of str, default=None
        The two blocks. By default, the two that share feature names.

    Attributes
    ----------
    correlations_ : Series
        The correlation of every gene that both blocks have.
    support_ : ndarray of bool, of shape (n_features,)
        The columns kept.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.feature_selection import SelectCisCorrelated
    >>> data = make_amplicons(noise=0.1, random_state=0)
    >>> SelectCisCorrelated(10).fit_transform(data.X).shape
    (20, 20)
    """

    def __init__(
        self,
        k: int | None = 100,
        *,
        min_correlation: float | None = None,
        block: Any = None,
    ) -> None:
        self.k = k
        self.min_correlation = min_correlation
        self.block = block

    def _select(self, table: Table, y: Any) -> NDArray[np.bool_]:
        if self.k is not None:
            check_count(self.k, "k")
        if self.min_correlation is not None:
            check_number(self.min_correlation, "min_correlation", -1, 1)
        names = bare_names(table.names)
        first, second = self._pair(resolve_blocks(self.block, table), names).values()
        if table.columns is None and len(first) == len(second):
            twins = np.arange(len(first))  # an array's blocks pair by position
        else:
            twins = pd.Index(names[second]).get_indexer(names[first])
        pairs = np.array([first[twins >= 0], second[twins[twins >= 0]]])
        if not pairs.size:
            raise ValueError(
                "The two blocks share no feature name. "
                + show_both_kinds(names[first], names[second])
            )
        table.take(pairs.ravel()).require_numeric("SelectCisCorrelated")
        scores = np.concatenate(
            [
                _correlations(*(table.values[:, side] for side in pairs[:, part]))
                for part in chunks(pairs.shape[1], table.shape[0])
            ]
        )
        self.correlations_ = pd.Series(scores, names[pairs[0]], name="correlation")
        if np.isnan(scores).all():
            raise ValueError(
                "No gene has a correlation: it needs three samples or more in which "
                "both blocks are observed and vary."
            )
        if self.min_correlation is not None:
            scores = np.where(scores >= self.min_correlation, scores, np.nan)
        if not len(chosen := best_features(scores, self.k or len(scores))):
            raise ValueError(
                "No gene was selected, which empties both blocks: the best correlation "
                f"is {self.correlations_.max():.2f}. Lower min_correlation."
            )
        support = np.ones(table.shape[1], dtype=bool)
        support[first] = support[second] = False
        support[pairs[:, chosen]] = True
        return support

    def _pair(self, blocks: Blocks, names: NDArray) -> Blocks:
        if self.block is None and len(blocks) > 2:
            repeated = pd.Index(names).duplicated(keep=False)
            blocks = {
                name: part for name, part in blocks.items() if repeated[part].any()
            }
        if len(blocks) != 2:
            raise ValueError(
                f"Expected two blocks with the same genes, but found {len(blocks)}: "
                f"{preview(blocks)}. Name them, as in block=('expr', 'cna')."
            )
        return blocks


def _correlations(first: NDArray, second: NDArray) -> NDArray:
    missing, units = np.isnan(first + second), []
    for values in (np.where(missing, np.nan, side) for side in (first, second)):
        moments = column_moments(values)
        units.append(
            Standardized(values, moments.mean, reciprocal(moments.std)).dense()
        )
    counts = len(missing) - missing.sum(axis=0)
    usable = (counts >= _MIN_PAIRS) & units[0].any(axis=0) & units[1].any(axis=0)
    return np.einsum("ij,ij->j", *units) / np.where(usable, counts, np.nan)
