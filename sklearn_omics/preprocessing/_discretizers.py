"""From log ratios to gene states."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import bare_names
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.genome_order import has_feature_names
from sklearn_omics._core.linalg import chunks
from sklearn_omics._core.messages import check_number, check_option, preview
from sklearn_omics._core.stats import row_medians
from sklearn_omics._core.table import Table, as_pandas, as_rows, as_table
from sklearn_omics.preprocessing._block_step import BlockTransformer

# A value on a cut counts as altered, also after rounding.
_ROUNDING = 1e-9
_MAX_LOG_VALUE = 100
_MAX_LOG_CHANGE = 10
# What a table holds is judged by this many of its features, evenly spread.
_FEATURES_JUDGED = 250
# This many samples show where a cohort centres, and this many features where a sample
# does. Fewer features may all lie in one amplicon.
_MIN_SAMPLES = 10
_MIN_GENOME = 500


class FoldChangeDiscretizer(BlockTransformer):
    """Call each gene down (-1), unchanged (0) or up (1), by its fold change.

    Missing values stay missing.

    Parameters
    ----------
    fold : float, default=2.0
        The change that counts. The data must be on a log2 scale.
    reference : "median", DataFrame, Series or None, default="median"
        What a gene is compared with: its median in training, its median in a table of
        control samples, or a value by gene. ``None`` takes the data as log ratios. A
        saved model holds the controls' medians in place of their table.
    block : str, default=None
        Discretise this block, and pass the others through.

    Attributes
    ----------
    reference_ : ndarray of shape (n_features_in_block,)
        Each gene's reference level.
    block_columns_ : ndarray of int
        The positions of the columns that are transformed.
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

    def __getstate__(self) -> dict[str, Any]:
        # Control samples are people too, and their medians give the same results.
        state = dict(super().__getstate__())
        if isinstance(as_pandas(self.reference), pd.DataFrame):
            controls = as_table(self.reference)
            controls = controls.take(np.flatnonzero(controls.is_numeric))
            state["reference"] = pd.Series(_medians(controls.values), controls.names)
        return state

    def _fit(self, table: Table, y: Any) -> None:
        check_number(self.fold, "fold", 1, closed=False)
        if isinstance(as_pandas(self.reference), pd.DataFrame | pd.Series):
            self.reference_ = self._control_levels(table)
        elif self.reference is None:
            self.reference_ = np.zeros(table.shape[1])
        else:
            check_option(self.reference, "reference", ("median", None))
            self.reference_ = _medians(table.values)
        self._check_log_scale(table)

    def _transform(self, table: Table) -> NDArray:
        cut = np.log2(self.fold)
        changes = _some_features(table.values) - _some_features(self.reference_[None])
        is_far = np.abs(changes) > _MAX_LOG_CHANGE
        is_off = is_far.mean(axis=1) > 0.5
        if table.shape[1] > 20 and is_off.any():
            raise ValueError(
                f"Most genes of sample(s) {preview(table.samples[is_off], 3)} are over "
                "a thousandfold from their reference. Put them on the log2 scale of "
                "training."
            )
        return _states(table.values, self.reference_, [-cut, cut])

    def _check_log_scale(self, table: Table) -> None:
        some = _some_features(table.values)
        cells = some[~np.isnan(some)]
        are_shares = len(cells) >= 10 and cells.min() >= 0 and cells.max() <= 1
        # A small fold may be meant as a cut on the differences of such values.
        if are_shares and self.fold > np.sqrt(2) and _is_omics(table):
            raise ValueError(
                "These values lie between 0 and 1, as methylation betas do, so they "
                "are not on a log2 scale, and hardly any would be called changed. "
                "Convert betas to M-values, log2(beta / (1 - beta))."
            )
        if table.shape[1] <= 20:
            return
        typical = _medians(some[:50])
        if (typical > _MAX_LOG_VALUE).mean() > 0.25:
            raise ValueError(
                f"Many features have medians over {_MAX_LOG_VALUE}, so they are not on "
                "a log2 scale. Take logarithms first, with LogCPM for read counts."
            )
        if self.reference is None and (typical > 3).mean() > 0.5:
            raise ValueError(
                "reference=None needs log ratios, but most features have medians over "
                "3. For log intensities, use reference='median'."
            )

    def _control_levels(self, table: Table) -> NDArray:
        """Return each gene's median among the controls."""
        controls = as_table(as_rows(self.reference))
        matcher = GeneMatcher(controls.names)
        genes, columns = matcher.pairs(table.names)
        unmatched = np.delete(np.arange(table.shape[1]), genes)
        by_gene, more_columns = matcher.pairs(bare_names(table.names)[unmatched])
        genes = np.append(genes, unmatched[by_gene])
        n_matches = np.bincount(genes, minlength=table.shape[1])
        if (n_matches == 0).any():
            raise ValueError(
                f"reference lacks {preview(table.names[n_matches == 0])}. It needs "
                "control samples in rows, and every gene of the block in its columns."
            )
        if (n_matches > 1).any():
            raise ValueError(
                "reference has several columns for "
                f"{preview(table.names[n_matches > 1])}. Keep one of each."
            )
        controls = controls.take(np.append(columns, more_columns)[genes.argsort()])
        controls.require_numeric("reference=")
        return _medians(controls.values)


class CopyNumberDiscretizer(BlockTransformer):
    """Call each segmented log ratio a loss (-1), neutral (0) or a gain (1).

    Missing values stay missing, and GISTIC's calls keep their signs. Absolute copy
    numbers are refused.

    Parameters
    ----------
    threshold : float or sequence of float, default=0.2
        Cut at minus and plus this. Or all the cuts: ``[-1, -0.2, 0.2, 1]`` adds deep
        deletions (-2) and amplifications (2).
    center : bool, default=None
        ``True`` first subtracts each sample's median, which needs features from all
        over the genome. ``False`` takes zero as neutral. So does the default, but it
        refuses arrays that evidently centre elsewhere.
    block : str, default=None
        Discretise this block, and pass the others through.

    Attributes
    ----------
    thresholds_ : ndarray
        The cuts, increasing.
    block_columns_ : ndarray of int
        The positions of the columns that are transformed.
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

    def __init__(
        self, threshold: Any = 0.2, *, center: bool | None = None, block: Any = None
    ) -> None:
        self.threshold = threshold
        self.center = center
        self.block = block

    def _fit(self, table: Table, y: Any) -> None:
        check_option(self.center, "center", (None, True, False))
        cuts = np.array(self.threshold, dtype=np.float64)
        if cuts.ndim == 0:
            cuts = np.array([-cuts, cuts])
        are_usable = cuts.size and np.isfinite(cuts).all() and cuts.all()
        if not are_usable or (np.diff(cuts) <= 0).any():
            raise ValueError(
                "threshold must be a positive number, or increasing cuts other than "
                f"zero; got {self.threshold!r}."
            )
        self.thresholds_ = cuts
        self._check_log_ratios(table, is_training=True)

    def _transform(self, table: Table) -> NDArray:
        self._check_log_ratios(table, is_training=False)
        neutral = _medians(table.values.T)[:, None] if self.center else 0.0
        return _states(table.values, neutral, self.thresholds_.tolist())

    def _check_log_ratios(self, table: Table, is_training: bool) -> None:
        """Refuse what is not neutral at zero.

        A few held-out samples may all be amplified in a few selected genes, so they
        need stronger evidence against them than training does.
        """
        some = _some_features(table.values)
        cells = some[~np.isnan(some)]
        is_settled = self.center is not None and not self.center
        if is_settled or len(cells) < 5 or not _is_omics(table):
            return
        are_whole = bool((cells == cells.round()).all())
        is_cohort = table.shape[0] >= _MIN_SAMPLES
        is_genome = table.shape[1] >= _MIN_GENOME
        # Copies centre on two, and their ratios on one. GISTIC's calls stop at two.
        if cells.min() >= 0 and np.median(cells) > (1 if are_whole else 0.8):
            exceed_calls = are_whole and cells.max() > 2
            if is_training or is_cohort or is_genome or exceed_calls:
                raise ValueError(
                    f"These values centre on {np.median(cells):.2g} and are never "
                    "negative, so they are no log ratios. For copies, take "
                    "log2(copies / 2); with several blocks, name the copy number with "
                    "block=. If they are amplified genes alone, pass center=False."
                )
        if self.center or are_whole:
            return
        unit = max(0.2, np.abs(self.thresholds_).min())
        if is_genome:
            _check_samples_centred(row_medians(some), table.samples, unit)
        if is_cohort or is_training:
            _check_cohort_centred(some, unit, is_genome and is_cohort)


def _check_samples_centred(medians: NDArray, samples: pd.Index, unit: float) -> None:
    """Refuse one array that is far off, or many that are off by a call."""
    is_off = np.abs(medians) >= unit
    # About 3% of real tumours are so aneuploid that their median is a gain or a loss.
    if is_off.sum() < max(5, len(medians) / 4):
        is_off = np.abs(medians) >= 2 * unit
    if is_off.any():
        raise _not_centred(
            f"the medians of sample(s) {preview(samples[is_off], 3)} reach "
            f"{max(medians[is_off], key=abs):.2g}"
        )


def _check_cohort_centred(values: NDArray, unit: float, is_large: bool) -> None:
    """Refuse values that pile up at their median, and not at zero.

    A few genes that are often altered move the median too, but leave a peak at zero,
    and some samples without the alteration.
    """
    cells = values[~np.isnan(values)]
    if np.mean(cells > unit / 2) < 0.5 and np.mean(cells < -unit / 2) < 0.5:
        return
    median = np.median(cells)
    at_zero = np.count_nonzero(np.abs(cells) < unit / 2)
    at_median = np.count_nonzero(np.abs(cells - median) < unit / 2)
    if is_large:
        is_off = bool(at_zero < at_median)
    else:
        chance = 2 * np.sqrt(at_median)
        lacks_peak = at_zero + chance < 0.4 * at_median
        offsets = np.sign(median) * row_medians(values)
        all_follow = len(values) >= _MIN_SAMPLES and np.mean(offsets < unit / 2) < 0.05
        is_off = bool(abs(median) > unit and (lacks_peak or all_follow))
    if is_off:
        raise _not_centred(f"their median is {median:.2g}")


def _not_centred(evidence: str) -> ValueError:
    return ValueError(
        f"These log ratios are not centred on zero: {evidence}, so neutral genes would "
        "be called altered. Pass center=True to subtract each sample's median, or "
        "center=False if most of these genes really are altered."
    )


def _is_omics(table: Table) -> bool:
    """Say whether the values can be judged; a few bare columns may be anything."""
    return table.shape[1] > 10 or has_feature_names(table)


def _some_features(values: NDArray) -> NDArray:
    return values[:, :: values.shape[1] // _FEATURES_JUDGED + 1]


def _states(values: NDArray, neutral: NDArray | float, cuts: list[float]) -> NDArray:
    """Count the cuts that each value's distance from neutral has passed, with sign."""
    states = np.empty_like(values)
    for genes in chunks(*values.shape[::-1]):
        changes = values[:, genes]
        if np.ndim(neutral):
            changes = changes - np.broadcast_to(neutral, values.shape)[:, genes]
        passed = np.zeros_like(changes, dtype=np.int8)
        for cut in cuts:
            if cut > 0:
                passed += changes >= cut - _ROUNDING
            else:
                passed -= changes <= cut + _ROUNDING
        states[:, genes] = passed
        np.copyto(states[:, genes], np.nan, where=np.isnan(changes))
    return states


def _medians(values: NDArray) -> NDArray:
    runs = chunks(values.shape[1], len(values), min_lines=4)
    return np.concatenate([row_medians(values[:, run].T) for run in runs])
