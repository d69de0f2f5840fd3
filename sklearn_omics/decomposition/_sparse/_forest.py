"""A sparse prior correlation between the factors: a forest of linked pairs.

Under independent scores, two small factors that correlate cost more than one merged
factor. A full covariance matrix mends that, but charges every factor for every pair.
"""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_CORRELATIONS = np.linspace(0.05, 0.8, 16)


class Forest(NamedTuple):
    """Unit-variance Gaussian scores that are Markov on a forest."""

    precision: NDArray
    log_determinant: float  # of the precision
    link_cost: float  # nats, to name a pair and its correlation

    @classmethod
    def independent(cls, n_factors: int) -> Self:
        """Return the prior without links."""
        return cls(np.eye(n_factors), 0.0, 0.0)

    @classmethod
    def learn(cls, gram: NDArray, n_free: int, link_cost: float) -> Self:
        """Return the likeliest forest for these expected products of the scores."""
        squares = gram.diagonal()
        # No weaker pair can pay for its link.
        strong = np.square(gram) * n_free > link_cost * np.outer(squares, squares)
        first, second = np.nonzero(strong)
        first, second = first[first < second], second[first < second]
        if not len(first):
            return cls.independent(len(gram))
        cross = gram[first, second, None]
        total = (squares[first] + squares[second])[:, None]
        unshared = 1 - _CORRELATIONS**2
        misfit = (total - 2 * _CORRELATIONS * np.abs(cross)) / unshared - total
        gains = -(misfit + n_free * np.log(unshared)) / 2
        correlations = _CORRELATIONS[gains.argmax(axis=1)] * np.sign(cross[:, 0])
        gains = gains.max(axis=1)

        # Kruskal's algorithm: link the best pairs first, and never close a loop.
        precision = np.eye(len(gram))
        log_determinant = 0.0
        tree = np.arange(len(gram))
        for pair in np.argsort(-gains)[: np.count_nonzero(gains > link_cost)].tolist():
            j = first[pair]
            k = second[pair]
            if tree[j] != tree[k]:
                correlation = correlations[pair]
                tree[tree == tree[k]] = tree[j]
                weight = correlation / (1 - correlation**2)
                precision[j, k] = precision[k, j] = -weight
                precision[j, j] += weight * correlation
                precision[k, k] += weight * correlation
                log_determinant -= np.log1p(-(correlation**2))
        return cls(precision, log_determinant, link_cost)

    @property
    def n_links(self) -> NDArray:
        """Count each factor's links."""
        return np.count_nonzero(self.precision, axis=0) - 1

    def log_weight(self, n_free: int) -> float:
        """Return the prior's share of the bound that does not involve the scores."""
        return (n_free * self.log_determinant - self.link_cost * self.n_links.sum()) / 2
