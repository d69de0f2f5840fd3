"""How much of each block the components explain."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import covering_blocks, resolve_blocks
from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.linalg import Standardized, chunks, reciprocal


def variance_explained(model: Any, X: Any, *, blocks: Any = None) -> pd.DataFrame:
    """Give the share of each block's variance that each component explains.

    This is the share that the model itself reconstructs from the scores and its own
    loadings, over the observed cells. Features are centred, and weighted as the model
    weighs them. A step that has no reconstruction is credited with a regression of the
    features on its scores.

    Parameters
    ----------
    model : estimator
        A fitted decomposition, ours or scikit-learn's, or a Pipeline that holds one.
    X : DataFrame or array-like of shape (n_samples, n_features)
        Training samples, or others.
    blocks : list, dict or int, default=None
        By default the model's blocks, or else the column prefixes.

    Returns
    -------
    DataFrame
        One row a ``block`` and ``component``. ``r2`` is what the component adds to the
        earlier ones, so it can be summed; ``r2_alone`` ignores the others. They are
        equal for uncorrelated scores, and negative where a component makes a block's
        reconstruction worse.

    Examples
    --------
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.interpret import variance_explained
    >>> X = make_multiomics(noise=0, random_state=0).X
    >>> table = variance_explained(MultipleFactorAnalysis(3).fit(X), X)
    >>> table.groupby("block")["r2"].sum().round(3).to_dict()
    {'cna': 1.0, 'expr': 1.0}
    """
    fitted = FittedComponents(model)
    table, scores = fitted.read(X)
    if blocks is None:
        columns_by_block = fitted.blocks or covering_blocks(table)
    else:
        columns_by_block = resolve_blocks(blocks, table)
    matrix, sources = fitted.standardize(table)
    patterns = fitted.patterns(sources)

    tables = []
    for name, columns in columns_by_block.items():
        terms = np.flatnonzero(np.isin(sources, columns) & (matrix.factor != 0))
        if not len(terms):
            continue
        block, block_scores = _without_absent_rows(
            matrix.take(terms), scores.to_numpy()
        )
        total = block.squared_norms(0).sum()
        if total == 0:
            continue
        if patterns is None:
            added, alone = _regressed(block, block_scores)
        else:
            weighted = patterns[:, terms] * block.factor
            added, alone = _reconstructed(block, block_scores, weighted)
        shares = {"r2": added / total, "r2_alone": alone / total}
        tables.append(
            pd.DataFrame({"block": name, "component": scores.columns} | shares)
        )
    if not tables:
        raise ValueError(
            "No feature varies over these samples, so there is no variance to explain. "
            "Give several samples."
        )
    return pd.concat(tables, ignore_index=True)


def _without_absent_rows(
    block: Standardized, scores: NDArray
) -> tuple[Standardized, NDArray]:
    """Drop the samples that lack the whole block, and centre the others' scores."""
    if not block.complete:
        present = ~np.isnan(block.values).all(axis=1)
        if not present.all():
            block = replace(block, values=block.values[present])
            scores = scores[present]
    return block, scores - scores.mean(axis=0, dtype=np.float64)


def _reconstructed(
    block: Standardized, scores: NDArray, patterns: NDArray
) -> tuple[NDArray, NDArray]:
    """Return the sum of squares that each component removes, in turn and alone.

    Component k rebuilds the layer L_k = outer(scores[:, k], patterns[k]). With products
    taken over the observed cells, it lowers the squared error of the block Z by

        2 <Z, L_k> - <L_k, L_k> - 2 (<L_0, L_k> + ... + <L_(k-1), L_k>).
    """
    with_block = np.einsum("fk,kf->k", block.transposed_dot(scores), patterns)
    between_layers = (scores.T @ scores) * (patterns @ patterns.T)
    if not block.complete:
        rows, terms = np.nonzero(np.isnan(block.values))
        by_term = np.ascontiguousarray(patterns.T)
        for gaps in chunks(len(rows), len(patterns)):
            layers = scores[rows[gaps]] * by_term[terms[gaps]]
            between_layers -= layers.T @ layers
    alone = 2 * with_block - between_layers.diagonal()
    return alone - 2 * np.tril(between_layers, -1).sum(axis=1), alone


def _regressed(block: Standardized, scores: NDArray) -> tuple[NDArray, NDArray]:
    """Return the sums of squares of a regression on each score, in turn and alone."""
    unit = scores * reciprocal(np.linalg.norm(scores, axis=0))
    directions = np.hstack([_successive_directions(unit), unit])
    added, alone = np.split(np.square(block.transposed_dot(directions)).sum(axis=0), 2)
    return added, alone


def _successive_directions(unit_columns: NDArray) -> NDArray:
    """Orthonormalise in order. Unlike in QR, a column that adds nothing is zero."""
    directions = np.zeros_like(unit_columns)
    for position, column in enumerate(unit_columns.T):
        for _ in range(2):  # The second pass removes the rounding of the first.
            column = column - directions @ (column @ directions)
        length = np.linalg.norm(column)
        if length > 1e-8:
            directions[:, position] = column / length
    return directions
