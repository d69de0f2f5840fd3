"""Scores of gene signatures that are known beforehand."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin

from sklearn_omics._core.blocks import as_list, show_both_kinds, split_name
from sklearn_omics._core.estimator import OmicsEstimator, atomic_fit
from sklearn_omics._core.gene_names import GeneMatcher
from sklearn_omics._core.identifiers import as_name
from sklearn_omics._core.linalg import (
    Standardized,
    column_moments,
    reciprocal,
    sum_signs,
)
from sklearn_omics._core.messages import check_number, check_option, preview, warn
from sklearn_omics._core.table import Table
from sklearn_omics.base import LinearForm, LinearTransformerMixin


class SignatureScorer(LinearTransformerMixin, TransformerMixin, OmicsEstimator):
    """Score gene signatures: one column each, from the genes that a sample has.

    Genes are standardised on the training samples. A score is the least-squares
    amount of the signature, ``sum(w * z) / sum(w**2)`` over the observed genes, which
    for equal weights is their mean z-score. Fit it on any cohort that you score.

    Parameters
    ----------
    signatures : mapping or DataFrame
        By name, a list of genes or a mapping of gene to weight. Or a table with genes
        in the index and one column of weights a signature, such as ``loadings_``.
    learn_weights : bool, default=False
        Replace the weights with the genes' first principal component in training,
        signed to agree with them. Use it when a list mixes up and down genes.
    block : str, default=None
        Match the genes in this block only.
    min_coverage : float, default=0.25
        Leave out, with a warning, a signature with a smaller share of its genes.

    Attributes
    ----------
    weights_ : sparse array of shape (n_features, n_signatures)
        The weight of each standardised feature.
    coverage_ : Series
        The share of each signature's genes that were found and vary.
    signature_names_ : ndarray of shape (n_signatures,)
        The signatures that are scored.
    mean_, scale_ : ndarray of shape (n_features,)
        Each feature's mean and SD in training.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.preprocessing import SignatureScorer
    >>> X = pd.DataFrame({"ESR1": [1.0, 3.0], "PGR": [0.0, 8.0], "MKI67": [5.0, 2.0]})
    >>> signatures = {"luminal": ["ESR1", "PGR"], "slow": {"MKI67": -2}}
    >>> SignatureScorer(signatures).fit_transform(X)
       luminal  slow
    0     -1.0  -0.5
    1      1.0   0.5
    """

    def __init__(
        self,
        signatures: Any,
        *,
        learn_weights: bool = False,
        block: Any = None,
        min_coverage: float = 0.25,
    ) -> None:
        self.signatures = signatures
        self.learn_weights = learn_weights
        self.block = block
        self.min_coverage = min_coverage

    @atomic_fit
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the signatures' genes, and learn their means and SDs.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Training samples. NaN is a missing value.
        y : ignored
            Accepted for Pipelines.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_number(self.min_coverage, "min_coverage", 0, 1)
        check_option(self.learn_weights, "learn_weights", (True, False))
        table = self._read_training(X, y)
        moments = column_moments(table.values, complete=table.complete)
        self.mean_ = moments.mean
        self.scale_ = np.where(table.is_numeric, moments.std, 0.0)
        matcher = GeneMatcher(table.names, self.block)
        signatures = self._weights()
        coverage = {}
        columns = {}
        for name, weights in signatures.items():
            genes, positions = matcher.pairs(weights)
            varies = self.scale_[positions] > 0
            genes = genes[varies]
            positions = positions[varies]
            n_found = len(set(genes.tolist()))
            if n_found < len(genes):
                _refuse_several_blocks(name, genes, table.names[positions])
            coverage[name] = n_found / max(len(weights), 1)
            if len(genes) and coverage[name] >= self.min_coverage:
                found = np.array(list(weights.values()))[genes]
                if self.learn_weights:
                    found = self._first_axis(table, positions, found)
                columns[name] = positions, found
        self.coverage_ = pd.Series(coverage, dtype=float)
        dropped = [name for name in signatures if name not in columns]
        if dropped:
            problem = (
                f"Signature(s) {preview(dropped)} have under min_coverage="
                f"{self.min_coverage} of their genes among the {table.shape[1]} "
                "feature(s), constant ones aside. "
                f"{show_both_kinds(signatures[dropped[0]], table.names)}"
            )
            if not columns:
                raise ValueError(problem)
            warn(f"{problem} They are left out.")
        self.signature_names_ = np.array(list(columns), dtype=object)
        rows, values = zip(*columns.values(), strict=True)
        owners = np.arange(len(rows)).repeat([len(each) for each in rows])
        self.weights_ = sparse.csr_array(
            (np.concatenate(values), (np.concatenate(rows), owners)),
            shape=(table.shape[1], len(rows)),
        )
        return self

    def transform(self, X: Any) -> pd.DataFrame | NDArray:
        """Score samples that have the training columns.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            NaN is a missing value.

        Returns
        -------
        DataFrame or ndarray of shape (n_samples, n_signatures)
            A DataFrame if `X` is one.
        """
        table = self._read(X)
        used = np.flatnonzero(np.diff(self.weights_.indptr))
        genes = table.take(used)
        weights = self.weights_[used]
        genes.require_numeric("SignatureScorer")
        squares = ~np.isnan(genes.values) @ weights.power(2)
        if not squares.all():
            row, signature = np.argwhere(squares == 0)[0]
            raise ValueError(
                f"Sample '{table.samples[row]}' has none of the genes of signature "
                f"'{self.signature_names_[signature]}'. Drop one or the other."
            )
        scores = self._standardized(table).take(used).dense() @ weights / squares
        names = None if table.columns is None else self.signature_names_
        return Table(scores, names, table.index).to_output()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Name the signatures that are scored.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in :meth:`fit`.

        Returns
        -------
        ndarray of str
            The names.
        """
        self._input_names(input_features)
        return self.signature_names_.copy()

    def fold_linear_form(self, form: LinearForm) -> LinearForm:
        """Express a score of the output in terms of the input.

        Parameters
        ----------
        form : LinearForm
            A form on the output columns.

        Returns
        -------
        LinearForm
            The form on the input columns that gives the same score.
        """
        self._check_fitted()
        weights = self.weights_ @ (form.weights / self.weights_.power(2).sum(axis=0))
        factor = reciprocal(self.scale_)
        return LinearForm(weights, form.intercept).rescaled(
            factor, -factor * self.mean_
        )

    def _standardized(self, table: Table) -> Standardized:
        factor = reciprocal(self.scale_)
        return Standardized(table.values, self.mean_, factor, None, table.complete)

    def _first_axis(self, table: Table, positions: NDArray, signs: NDArray) -> NDArray:
        """Return the genes' loadings on their first principal component."""
        values = self._standardized(table).take(positions).dense()
        _, lengths, axes = np.linalg.svd(values, full_matrices=False)
        sign = sum_signs((axes[0] * signs)[:, None])
        return sign * axes[0] * lengths[0] / np.sqrt(len(values))

    def _weights(self) -> dict[str, dict[str, float]]:
        is_named = isinstance(self.signatures, Mapping | pd.DataFrame)
        if not is_named or not len(self.signatures):
            raise ValueError(
                "signatures must map at least one name to genes, as in "
                "{'luminal': ['ESR1', 'PGR']}, or be a DataFrame of weights."
            )
        signatures = {}
        for name, genes in self.signatures.items():
            numeric = isinstance(genes, pd.Series) and genes.dtype.kind in "fiu"
            if numeric or isinstance(genes, Mapping):
                signatures[str(name)] = _checked_weights(name, genes)
            else:
                signatures[str(name)] = dict.fromkeys(map(as_name, as_list(genes)), 1.0)
        return signatures


def _checked_weights(signature: str, genes: Mapping | pd.Series) -> dict[str, float]:
    """Return the weights that are given and not zero, by gene."""
    weights = pd.to_numeric(pd.Series(genes).dropna(), errors="coerce")
    if not np.isfinite(weights.to_numpy(float)).all():
        raise ValueError(
            f"The weights of signature '{signature}' must be finite numbers."
        )
    weights = weights[weights != 0]
    names = map(as_name, weights.index.tolist())
    return dict(zip(names, weights.to_numpy(float).tolist(), strict=True))


def _refuse_several_blocks(signature: str, genes: NDArray, columns: NDArray) -> None:
    """Refuse genes that are found in more than one block."""
    places = set(zip(genes, (split_name(name)[0] for name in columns), strict=True))
    if len(places) > len(set(genes)):
        raise ValueError(
            f"Genes of signature '{signature}' are in several blocks, which should not "
            "be averaged. Choose one with block=."
        )
