"""Selecting the genes whose expression follows their own copy number."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    Blocks,
    bare_names,
    prefix_blocks,
    resolve_blocks,
    show_both_kinds,
)
from sklearn_omics._core.covariates import covariate_columns
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.linalg import as_slice, chunks, reciprocal
from sklearn_omics._core.messages import check_count, check_number, preview
from sklearn_omics._core.patients import has_repeats, mean_by_patient, patient_codes
from sklearn_omics._core.table import Table
from sklearn_omics.feature_selection._selector import Selector, best_features

_MIN_PAIRS = 3


class SelectCisCorrelated(Selector):
    """Keep, in two blocks, the genes whose two measurements correlate most.

    Genes are paired by name, and ranked by their signed Pearson correlation over the
    training patients that have both values; a patient's samples are averaged. A gene
    that under half as many patients have as the best-covered one is ranked by the
    correlation that would be as significant in that half. Covariates and other blocks
    pass through.

    Parameters
    ----------
    k : int or None, default=100
        The largest number of genes to keep; each has a column in both blocks.
    min_correlation : float, default=None
        Keep only the genes whose correlation reaches this.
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
        first, second = self._two_blocks(table).values()
        pairs = _pair_genes(table, first, second)
        paired_text = pairs[~table.is_numeric[pairs]]
        table.take(paired_text).require_numeric("SelectCisCorrelated")
        correlations, n_patients = _correlate_pairs(table, pairs)
        genes = _index(bare_names(table.names)[pairs[0]])
        self.correlations_ = pd.Series(correlations, genes, name="correlation")
        if np.isnan(correlations).all():
            raise ValueError(
                "No gene has a correlation: it needs three patients or more in which "
                "both blocks are observed and vary."
            )
        scores = _discount_scarce_genes(correlations, n_patients)
        if self.min_correlation is not None:
            scores = np.where(correlations >= self.min_correlation, scores, np.nan)
        chosen = best_features(scores, self.k or len(scores))
        if not len(chosen):
            raise ValueError(
                "No gene was selected, which empties both blocks: the best correlation "
                f"is {self.correlations_.max():.2f}. Lower min_correlation."
            )
        support = np.ones(table.shape[1], dtype=bool)
        support[first] = False
        support[second] = False
        support[pairs[:, chosen]] = True
        return support

    def _two_blocks(self, table: Table) -> Blocks:
        if self.block is not None:
            blocks = resolve_blocks(self.block, table)
        else:
            # A covariate may be named after a gene, as the status of TP53 is.
            covariates = covariate_columns(table, ask=None)
            blocks = {
                name: positions
                for name, positions in prefix_blocks(table.columns).items()
                if positions[0] not in covariates
            }
            blocks = blocks or resolve_blocks(None, table)
            if len(blocks) > 2:
                blocks = _sharing_names(blocks, bare_names(table.names))
        if len(blocks) != 2:
            raise ValueError(
                f"Expected two blocks with the same genes, but found {len(blocks)}: "
                f"{preview(blocks)}. Name them, as in block=('expr', 'cna')."
            )
        return blocks


def _index(names: NDArray) -> pd.Index:
    return pd.Index(names, dtype=object)  # pandas' own type for text is a slow copy.


def _sharing_names(blocks: Blocks, names: NDArray) -> Blocks:
    """Keep the blocks that have a feature name in common with another."""
    columns = np.concatenate(list(blocks.values()))
    is_shared = np.zeros(len(names), dtype=bool)
    is_shared[columns] = _index(names[columns]).duplicated(keep=False)
    return {
        name: positions
        for name, positions in blocks.items()
        if is_shared[positions].any()
    }


def _pair_genes(table: Table, first: NDArray, second: NDArray) -> NDArray:
    """Return each gene's column in the first block, over its column in the second."""
    if table.columns is None and len(first) == len(second):
        return np.array([first, second])  # An array's blocks pair by position.
    names = bare_names(table.names)
    twins = _index(names[second]).get_indexer(_index(names[first]))
    # The matcher knows other spellings, and is slower, so it gets what is left.
    unpaired = np.flatnonzero(twins < 0)
    if len(unpaired):
        free = np.setdiff1d(np.arange(len(second)), twins)
        matcher = GeneMatcher(table.names[second[free]])
        genes, found = matcher.pairs(names[first[unpaired]])
        twins[unpaired[genes]] = free[found]
    is_paired = twins >= 0
    if not is_paired.any():
        raise ValueError(
            "The two blocks share no feature name. "
            + show_both_kinds(names[first], names[second])
        )
    return np.array([first[is_paired], second[twins[is_paired]]])


def _correlate_pairs(table: Table, pairs: NDArray) -> tuple[NDArray, NDArray]:
    """Return each pair's correlation, and the number of patients that it rests on."""
    patient = patient_codes(table)
    values = table.values
    if has_repeats(patient):
        values = mean_by_patient(values, patient)
    correlations = np.empty(pairs.shape[1])
    counts = np.empty(pairs.shape[1])
    for genes in chunks(pairs.shape[1], len(values)):
        first = values[:, as_slice(pairs[0, genes])].astype(np.float64)
        second = values[:, as_slice(pairs[1, genes])].astype(np.float64)
        missing = np.isnan(first) | np.isnan(second)
        counts[genes] = len(values) - np.count_nonzero(missing, axis=0)
        lengths = _center(first, missing, counts[genes])
        lengths *= _center(second, missing, counts[genes])
        usable = (counts[genes] >= _MIN_PAIRS) & (lengths > 0)
        products = np.einsum("ij,ij->j", first, second)
        correlations[genes] = products / np.where(usable, lengths, np.nan)
    return correlations, counts


def _center(values: NDArray, missing: NDArray, counts: NDArray) -> NDArray:
    """Centre columns in place, with zero in the gaps; return their lengths."""
    np.copyto(values, 0, where=missing)
    mean = values.sum(axis=0) * reciprocal(counts)
    values -= mean
    np.copyto(values, 0, where=missing)
    lengths = np.sqrt(np.einsum("ij,ij->j", values, values))
    return np.where(lengths > 1e-13 * np.abs(mean) * np.sqrt(counts), lengths, 0)


def _discount_scarce_genes(correlations: NDArray, n_patients: NDArray) -> NDArray:
    """Shrink correlations among few patients, which are often large by chance.

    Fisher's z has a variance of 1 / (n - 3), and keeps its ratio to its SD.
    """
    enough = max(n_patients.max() / 2, _MIN_PAIRS + 1)
    shrinkage = np.sqrt(np.maximum(n_patients - 3, 0) / (enough - 3))
    fisher_z = np.arctanh(correlations.clip(-0.999, 0.999))
    is_scarce = n_patients < n_patients.max() / 2
    return np.where(is_scarce, np.tanh(fisher_z * shrinkage), correlations)
