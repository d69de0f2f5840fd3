"""From log ratios to gene states."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.linalg import chunks
from sklearn_omics._core.messages import check_number, check_option, preview
from sklearn_omics._core.stats import row_medians
from sklearn_omics._core.table import Table, as_rows, as_table
from sklearn_omics._core.transformer import BlockTransformer

# A value on a cut counts as altered, also after rounding.
_ROUNDING = 1e-9
_MAX_LOG_VALUE = 100
_MAX_LOG_CHANGE = 10


class FoldChangeDiscretizer(BlockTransformer):
    """Call each gene down (-1), unchanged (0) or up (1), by its fold change.

    Missing values stay missing.

    Parameters
    ----------
    fold : float, default=2.0
        The change that counts. The data must be on a log2 scale.
    reference : "median", DataFrame, Series or None, default="median"
        What a gene is compared with: its median in training, its median in a table of
        control samples, or a value by gene. ``None`` takes the data as log ratios.
    block : str, default=None
        Discretise this block, and pass the others through.

    Attributes
    ----------
    reference_ : ndarray of shape (n_features_in_block,)
        Each gene's reference level.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn_omics.preprocessing import FoldChangeDiscretizer
    >>> FoldChangeDiscretizer().fit_transform([[6], [7.5], [8], [8.2], [9]]).ravel()
    array([-1.,  0.,  0.,  0.,  1.])
    """

    def __init__(
        self, fold: float = 2.0, *, reference: Any = "median", block: Any = None
    ) -> None:
        self.fold = fold
        self.reference = reference
        self.block = block

    def _fit(self, table: Table, y: Any) -> None:
        check_number(self.fold, "fold", 1, closed=False)
        if isinstance(self.reference, pd.DataFrame | pd.Series):
            self.reference_ = self._control_levels(table)
        else:
            check_option(self.reference, "reference", ("median", None))
            self.reference_ = (
                _medians(table.values) if self.reference else np.zeros(table.shape[1])
            )
        typical = _medians(table.values[:50, :: table.shape[1] // 500 + 1])
        if len(typical) > 20 and (typical > _MAX_LOG_VALUE).mean() > 0.25:
            raise ValueError(
                f"Many features have medians over {_MAX_LOG_VALUE}, so they are not on "
                "a log2 scale. Take logarithms first, with LogCPM for read counts."
            )
        if self.reference is None and len(typical) > 20 and (typical > 3).mean() > 0.5:
            raise ValueError(
                "reference=None needs log ratios, but most features have medians over "
                "3. For log intensities, use reference='median'."
            )

    def _transform(self, table: Table) -> NDArray:
        cut = np.log2(self.fold)
        changes = table.values - self.reference_
        far = np.abs(changes[:, :: table.shape[1] // 500 + 1]) > _MAX_LOG_CHANGE
        if table.shape[1] > 20 and (off := far.mean(axis=1) > 0.5).any():
            raise ValueError(
                f"Most genes of sample(s) {preview(table.samples[off], 3)} are over a "
                "thousandfold from their reference. Put them on training's log2 scale."
            )
        return _states(changes, [-cut, cut])

    def _control_levels(self, table: Table) -> NDArray:
        controls = as_table(as_rows(self.reference))
        controls.require_numeric("reference=")
        known = pd.Index(controls.names)
        columns = known.get_indexer(table.names)
        columns = np.where(
            columns < 0, known.get_indexer(bare_names(table.names)), columns
        )
        if (columns < 0).any():
            raise ValueError(
                f"reference lacks {preview(table.names[columns < 0])}. It needs "
                "control samples in rows, and every gene of the block in its columns."
            )
        return _medians(controls.values)[columns]


class CopyNumberDiscretizer(BlockTransformer):
    """Call each segmented log ratio a loss (-1), neutral (0) or a gain (1).

    Missing values stay missing.

    Parameters
    ----------
    threshold : float or sequence of float, default=0.2
        Cut at minus and plus this. Or all the cuts: ``[-1, -0.2, 0.2, 1]`` adds deep
        deletions (-2) and amplifications (2).
    block : str, default=None
        Discretise this block, and pass the others through.

    Attributes
    ----------
    thresholds_ : ndarray
        The cuts, increasing.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn_omics.preprocessing import CopyNumberDiscretizer
    >>> CopyNumberDiscretizer().fit_transform([[-0.5, 0.1, 0.2]])
    array([[-1.,  0.,  1.]])
    """

    def __init__(self, threshold: Any = 0.2, *, block: Any = None) -> None:
        self.threshold = threshold
        self.block = block

    def _fit(self, table: Table, y: Any) -> None:
        cuts = np.array(self.threshold, dtype=np.float64)
        cuts = cuts * [-1, 1] if cuts.ndim == 0 else cuts
        if not (
            cuts.size
            and np.isfinite(cuts).all()
            and cuts.all()
            and (np.diff(cuts) > 0).all()
        ):
            raise ValueError(
                "threshold must be a positive number, or increasing cuts other than "
                f"zero; got {self.threshold!r}."
            )
        self.thresholds_ = cuts
        seen = table.values[:50, :: table.shape[1] // 500 + 1]
        seen = seen[~np.isnan(seen)]
        if len(seen) > 500 and seen.min() >= 0 and np.median(seen) > 0.8:
            raise ValueError(
                f"These values centre on {np.median(seen):.2g} and are never negative, "
                "so they are no log ratios. For copies, take log2(copies / 2); with "
                "several blocks, name the copy number with block=."
            )

    def _transform(self, table: Table) -> NDArray:
        return _states(table.values, self.thresholds_.tolist())


def _states(values: NDArray, cuts: list[float]) -> NDArray:
    states = np.zeros(values.shape, dtype=np.int8)
    for cut in cuts:
        if cut > 0:
            states += values >= cut - _ROUNDING
        else:
            states -= values <= cut + _ROUNDING
    return np.where(np.isnan(values), np.nan, states)


def _medians(values: NDArray) -> NDArray:
    return np.concatenate(
        [row_medians(values[:, part].T) for part in chunks(*values.shape[::-1])]
    )
