"""How much of each block the components explain."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from sklearn_omics._core.blocks import covering_blocks, resolve_blocks
from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.linalg import reciprocal


def variance_explained(model: Any, X: Any, *, blocks: Any = None) -> pd.DataFrame:
    """Give the share of each block's variance that each component explains.

    Features are weighted as the model weighs them, and regressed on the scores. A
    missing value counts as its feature's mean.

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
        equal for uncorrelated scores.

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
    components = FittedComponents(model)
    table, scores = components.read(X)
    if blocks is not None:
        groups = resolve_blocks(blocks, table)
    else:
        groups = getattr(components.estimator, "blocks_", None) or covering_blocks(
            table
        )
    matrix, sources = components.standardize(table)

    centered = (scores - scores.mean()).to_numpy()
    alone = centered * reciprocal(np.linalg.norm(centered, axis=0))
    directions = np.hstack([_successive_directions(alone), alone])
    explained, totals = matrix.transposed_dot(directions) ** 2, matrix.squared_norms(0)
    rows = []
    for name, positions in groups.items():
        if not totals[terms := np.isin(sources, positions)].any():
            continue
        r2, r2_alone = np.split(
            explained[terms].sum(0) * reciprocal(totals[terms].sum()), 2
        )
        rows.append(
            pd.DataFrame(
                {
                    "block": name,
                    "component": scores.columns,
                    "r2": r2,
                    "r2_alone": r2_alone,
                }
            )
        )
    return pd.concat(rows, ignore_index=True)


def _successive_directions(unit_columns: np.ndarray) -> np.ndarray:
    """Orthonormalise in order. Unlike in QR, a column that adds nothing is zero."""
    directions = np.zeros_like(unit_columns)
    for position, column in enumerate(unit_columns.T):
        for _ in range(2):
            column = column - directions @ (column @ directions)
        if (length := np.linalg.norm(column)) > 1e-8:
            directions[:, position] = column / length
    return directions
