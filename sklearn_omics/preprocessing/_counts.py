"""From read counts to log counts per million."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from sklearn_omics._core.linalg import chunks, column_moments
from sklearn_omics._core.messages import check_number, check_option, preview, warn
from sklearn_omics._core.stats import row_medians
from sklearn_omics._core.table import Table
from sklearn_omics.preprocessing._block_step import BlockTransformer

# No gene of a real library stays under this many reads; every logarithm does.
_MAX_LOGARITHM = 30
# A table with fewer genes than this can be a panel, of which less can be assumed.
_MIN_LIBRARY_GENES = 100
_PRIOR_READS = 2
# With fewer zeros than this, even the shallowest libraries resolve their genes.
_MIN_ZERO_SHARE = 0.02


class LogCPM(BlockTransformer):
    """Turn raw read counts into ``log2(counts per million + pseudocount)``.

    A sample's result never depends on its batch. Missing values stay missing, and the
    library size makes up for them by those genes' share of the reads in training.

    Parameters
    ----------
    method : {"total", "median_ratio"}, default="total"
        A sample's library size is its own total; or comes from its median ratio to the
        training profile, as in DESeq2, which a few dominant genes cannot sway.
    pseudocount : float or "auto", default="auto"
        Added to the counts per million. Where it is worth much less than a read, zeros
        lie far from single reads, and depth becomes the main axis of the data. So
        ``"auto"`` is one, or else two reads of a shallow training library (the tenth
        percentile) if that is more and such libraries miss genes.
    block : str, default=None
        Transform this block, and pass the others through.

    Attributes
    ----------
    pseudocount_ : float
        The pseudocount used, in counts per million.
    shares_ : ndarray of shape (n_features_in_block,)
        Each gene's mean share of a training library.
    profile_ : ndarray of shape (n_features_in_block,)
        With ``"median_ratio"``, the geometric mean share of each gene that is never
        zero in training.
    block_columns_ : ndarray of int
        The positions of the columns that are transformed.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> from sklearn_omics.preprocessing import LogCPM
    >>> LogCPM().fit_transform([[0, 10, 990], [0, 20, 1980]]).round(1)
    array([[ 0. , 13.3, 19.9],
           [ 0. , 13.3, 19.9]])
    """

    def __init__(
        self,
        method: str = "total",
        *,
        pseudocount: float | str = "auto",
        block: Any = None,
    ) -> None:
        self.method = method
        self.pseudocount = pseudocount
        self.block = block

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _fit(self, table: Table, y: Any) -> None:
        check_option(self.method, "method", ("total", "median_ratio"))
        if isinstance(self.pseudocount, str):
            check_option(self.pseudocount, "pseudocount", ("auto",))
        else:
            check_number(self.pseudocount, "pseudocount", closed=False)
        totals = _checked_totals(table)
        self.shares_ = np.zeros(table.shape[1])
        self.profile_ = np.zeros(table.shape[1])
        for genes in chunks(*table.shape[::-1]):
            shares = table.values[:, genes] / np.maximum(totals[:, None], 1e-300)
            self.shares_[genes] = column_moments(shares, complete=table.complete).mean
            if self.method == "median_ratio":
                logs = column_moments(np.log(np.maximum(shares, 1e-300)))
                is_usable = (logs.observed > 0) & ~(shares == 0).any(axis=0)
                self.profile_[genes] = np.where(is_usable, np.exp(logs.mean), 0)
        if self.method == "median_ratio" and not self.profile_.any():
            raise ValueError(
                "Every gene is zero in some sample, so use method='total'."
            )
        sizes = self._make_up_for_gaps(table, totals)
        self._shallow_size_ = _shallow_size(sizes)
        if isinstance(self.pseudocount, str):
            self.pseudocount_ = self._choose_pseudocount(table, sizes)
        else:
            self.pseudocount_ = float(self.pseudocount)

    def _transform(self, table: Table) -> NDArray:
        sizes = self._make_up_for_gaps(table, _checked_totals(table))
        self._warn_if_too_shallow(table, sizes)
        if self.method == "median_ratio":
            used = self.profile_ > 0
            medians = np.empty(len(sizes))
            for rows in chunks(*table.shape):
                ratios = table.values[rows, used] / self.profile_[used]
                medians[rows] = row_medians(ratios)
            sizes = np.where(medians > 0, medians, sizes)
        factors = 1e6 / np.where(sizes > 0, sizes, np.inf)
        values = table.values * factors[:, None].astype(table.values.dtype)
        values += self.pseudocount_
        return np.log2(values, out=values)

    def _make_up_for_gaps(self, table: Table, totals: NDArray) -> NDArray:
        """Return the totals that the samples would have with all their genes."""
        if table.complete:
            return totals
        share_observed = np.zeros(len(totals))
        shares = self.shares_ / self.shares_.sum()
        for genes in chunks(*table.shape[::-1]):
            share_observed += ~np.isnan(table.values[:, genes]) @ shares[genes]
        return totals / np.maximum(share_observed, 1e-300)

    def _choose_pseudocount(self, table: Table, sizes: NDArray) -> float:
        if not 0 < self._shallow_size_ < 1e6 * _PRIOR_READS:
            return 1.0
        is_shallow = (sizes > 0) & (sizes <= self._shallow_size_)
        counts = table.values[is_shallow][:, self.shares_ > 0]
        if np.sum(counts == 0) < _MIN_ZERO_SHARE * np.sum(counts >= 0):
            return 1.0
        return 1e6 * _PRIOR_READS / self._shallow_size_

    def _warn_if_too_shallow(self, table: Table, sizes: NDArray) -> None:
        half_a_read = 0.5e6 / self.pseudocount_
        is_far = (sizes > 0) & (sizes < min(self._shallow_size_ / 10, half_a_read))
        if table.shape[1] > _MIN_LIBRARY_GENES and is_far.any():
            warn(
                f"Sample(s) {preview(table.samples[is_far], 3)} have under a tenth of "
                "the reads of a shallow training library, so their rare genes read "
                "low. Drop them, or refit with "
                f"pseudocount={round(1e6 / sizes[is_far].min())}."
            )


def _shallow_size(sizes: NDArray) -> float:
    """Return the size of a shallow library, which a few failed ones cannot sway."""
    ordered = np.sort(sizes[sizes > 0])
    if not len(ordered):
        return 0.0
    return float(max(ordered[len(ordered) // 10], ordered[len(ordered) // 2] / 5))


def _checked_totals(table: Table) -> NDArray:
    """Return each sample's total, refusing what cannot be raw counts."""
    values = table.values
    if np.fmin.reduce(values, axis=None) < 0:
        raise ValueError(
            "Negative values in data, as at "
            f"{table.locate(*np.argwhere(values < 0)[0])}. LogCPM needs raw counts; "
            "name their block with block=."
        )
    observed = True if table.complete else ~np.isnan(values)
    totals = values.sum(axis=1, dtype=np.float64, where=observed)
    if table.shape[1] <= _MIN_LIBRARY_GENES:
        return totals
    is_small = np.fmax.reduce(values, axis=None) < _MAX_LOGARITHM
    if is_small and (values % 1 > 0).any():
        raise ValueError(
            f"These values have fractions and stay under {_MAX_LOGARITHM}, so they "
            "look logged already. LogCPM needs raw counts."
        )
    # A sample that lacks the whole block is missing, not empty.
    is_empty = totals == 0
    is_empty[is_empty] = ~np.isnan(values[is_empty]).all(axis=1)
    if is_empty.any():
        raise ValueError(
            f"Sample(s) {preview(table.samples[is_empty])} have no reads. Drop them."
        )
    return totals
