"""From read counts to log counts per million."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from sklearn_omics._core.linalg import chunks, column_moments
from sklearn_omics._core.messages import check_number, check_option, preview
from sklearn_omics._core.stats import row_medians
from sklearn_omics._core.table import Table
from sklearn_omics._core.transformer import BlockTransformer

# No gene of a real library stays under this many reads; every logarithm does.
_MAX_LOGARITHM = 30


class LogCPM(BlockTransformer):
    """Turn raw read counts into ``log2(counts per million + pseudocount)``.

    A sample's result never depends on its batch. Missing values stay missing, and the
    library size makes up for them by those genes' share of the reads in training.

    Parameters
    ----------
    method : {"total", "median_ratio"}, default="total"
        A sample's library size is its own total; or comes from its median ratio to the
        training profile, as in DESeq2, which a few dominant genes cannot sway.
    pseudocount : float, default=1.0
        Added to the counts per million.
    block : str, default=None
        Transform this block, and pass the others through.

    Attributes
    ----------
    shares_ : ndarray of shape (n_features_in_block,)
        Each gene's mean share of a training library.
    profile_ : ndarray of shape (n_features_in_block,)
        With ``"median_ratio"``, the geometric mean share of each gene that is never
        zero in training.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    Raw counts differ in scale from one run to the next. To score other cohorts, start
    the Pipeline with ``CohortAligner(check_scale=False), LogCPM(), CohortAligner()``.

    Examples
    --------
    >>> from sklearn_omics.preprocessing import LogCPM
    >>> LogCPM().fit_transform([[0, 10, 990], [0, 20, 1980]]).round(1)
    array([[ 0. , 13.3, 19.9],
           [ 0. , 13.3, 19.9]])
    """

    def __init__(
        self, method: str = "total", *, pseudocount: float = 1.0, block: Any = None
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
        check_number(self.pseudocount, "pseudocount", closed=False)
        totals = _checked_totals(table)[:, None]
        self.shares_, self.profile_ = np.zeros((2, table.shape[1]))
        for part in chunks(*table.shape[::-1]):
            shares = table.values[:, part] / np.maximum(totals, 1e-300)
            self.shares_[part] = column_moments(shares).mean
            if self.method == "median_ratio":
                logs = column_moments(np.log(np.maximum(shares, 1e-300)))
                self.profile_[part] = (
                    np.exp(logs.mean)
                    * logs.observed.astype(bool)
                    * ~(shares == 0).any(axis=0)
                )
        if self.method == "median_ratio" and not self.profile_.any():
            raise ValueError(
                "Every gene is zero in some sample, so use method='total'."
            )

    def _transform(self, table: Table) -> NDArray:
        sizes = _checked_totals(table)
        if not table.complete:
            sizes /= np.maximum(
                ~np.isnan(table.values) @ self.shares_ / self.shares_.sum(), 1e-300
            )
        if self.method == "median_ratio":
            used = self.profile_ > 0
            medians = row_medians(table.values[:, used] / self.profile_[used])
            sizes = np.where(medians > 0, medians, sizes)
        values = table.values * (1e6 / np.where(sizes > 0, sizes, np.inf))[
            :, None
        ].astype(table.values.dtype)
        values += self.pseudocount
        return np.log2(values, out=values)


def _checked_totals(table: Table) -> NDArray:
    values = table.values
    if np.fmin.reduce(values, axis=None) < 0:
        raise ValueError(
            "Negative values in data, as at "
            f"{table.locate(*np.argwhere(values < 0)[0])}. LogCPM needs raw counts; "
            "name their block with block=."
        )
    totals = values.sum(1, np.float64, where=table.complete or values == values)
    if table.shape[1] > 100:
        if (
            np.fmax.reduce(values, axis=None) < _MAX_LOGARITHM
            and (values[0] % 1 > 0).any()
        ):
            raise ValueError(
                f"These values have fractions and stay under {_MAX_LOGARITHM}, so they "
                "look logged already. LogCPM needs raw counts."
            )
        if (empty := (totals == 0) & ~np.isnan(values).all(axis=1)).any():
            raise ValueError(
                f"Sample(s) {preview(table.samples[empty])} have no reads. Drop them."
            )
    return totals
