"""Simulated expression with sparse factors."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from sklearn_omics._core.messages import check_count, check_number, check_option
from sklearn_omics._core.parallel import make_rng
from sklearn_omics.datasets._multiomics import gene_ids, sample_ids

# The range of a factor's size, and of its loadings' strength.
_DESIGNS = {"easy": ((10, 200), (0.3, 0.9)), "hard": ((8, 100), (0.25, 0.7))}
_FAMILY_SIZE = 4


def make_sparse_factors(
    n_samples: int = 251,
    *,
    n_features: int = 2984,
    n_factors: int = 56,
    difficulty: str = "easy",
    missing: float = 0.0,
    random_state: Any = None,
) -> Bunch:
    """Simulate genes that each follow a few factors, with unequal noise.

    The default sizes are those of Lucas, Kung and Chi (2010).

    Parameters
    ----------
    n_samples : int, default=251
        Number of samples.
    n_features : int, default=2984
        Number of genes.
    n_factors : int, default=56
        Number of factors.
    difficulty : {"easy", "hard"}, default="easy"
        Easy factors are independent and have 10 to 200 genes. Hard ones are weaker,
        have 8 to 100 genes and come in families of four, correlated at 0.5; each of
        the first four families has one factor on 40% of the genes.
    missing : float, default=0.0
        Share of the values set to NaN.
    random_state : int, RandomState or Generator, default=None
        Seeds the simulation.

    Returns
    -------
    Bunch
        ``X``, and the truth: ``factors``, ``loadings`` (genes by factors) and
        ``noise_variance``.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_sparse_factors
    >>> make_sparse_factors(50, n_features=300, n_factors=4).loadings.shape
    (300, 4)
    """
    check_count(n_factors, "n_factors", 0)
    check_option(difficulty, "difficulty", _DESIGNS)
    check_number(missing, "missing", 0, 1)
    rng = make_rng(random_state)
    sizes, strengths = _DESIGNS[difficulty]
    noise_sd = 0.5 * np.exp(0.4 * rng.standard_normal(n_features))
    loadings = np.zeros((n_factors, n_features))
    for factor, row in enumerate(loadings):
        size = min(round(np.exp(rng.uniform(*np.log(sizes)))), n_features)
        if difficulty == "hard" and factor in range(0, 16, _FAMILY_SIZE):
            size = int(0.4 * n_features)
        genes = rng.choice(n_features, size, replace=False)
        row[genes] = rng.choice([-1, 1], size) * rng.uniform(*strengths, size)
    loadings *= np.sqrt(0.5 * noise_sd)

    factors = rng.standard_normal((n_samples, n_factors))
    if difficulty == "hard":
        families = rng.standard_normal(factors.shape)
        factors += families[:, np.arange(n_factors) // _FAMILY_SIZE]
        factors *= np.sqrt(0.5)
    values = factors @ loadings + noise_sd * rng.standard_normal(
        (n_samples, n_features)
    )
    values[rng.random(values.shape) < missing] = np.nan
    samples = sample_ids(n_samples)
    names = gene_ids(n_features)
    return Bunch(
        X=pd.DataFrame(values, samples, names),
        factors=pd.DataFrame(factors, samples),
        loadings=pd.DataFrame(loadings.T, names),
        noise_variance=pd.Series(noise_sd**2, names),
    )
