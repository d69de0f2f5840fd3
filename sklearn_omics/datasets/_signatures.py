"""Simulated expression with independent signatures."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from sklearn_omics._core.messages import check_count, check_number, check_option
from sklearn_omics._core.parallel import make_rng
from sklearn_omics.datasets._multiomics import gene_ids, sample_ids


def make_independent_signatures(
    n_samples: int = 31,
    *,
    n_features: int = 2112,
    n_components: int = 8,
    noise: float = 1.0,
    sources: str = "sparse",
    correlation: float = 0.0,
    uneven_noise: float = 0.0,
    random_state: Any = None,
) -> Bunch:
    """Simulate samples that mix independent signatures, each with its own noise level.

    The default sizes are those of Saidi and others (2004).

    Parameters
    ----------
    n_samples : int, default=31
        Number of samples.
    n_features : int, default=2112
        Number of genes.
    n_components : int, default=8
        Number of signatures. Their amounts have SDs from 1 down to 0.3.
    noise : float, default=1.0
        The typical noise SD; a sample's lies within 0.7 to 1.4 times it.
    sources : {"sparse", "laplace"}, default="sparse"
        A sparse signature is Gaussian on 5% of the genes, and zero elsewhere.
    correlation : float, default=0.0
        Between any two components' amounts.
    uneven_noise : float, default=0.0
        SD of the logarithm of the genes' noise levels.
    random_state : int, RandomState or Generator, default=None
        Seeds the simulation.

    Returns
    -------
    Bunch
        ``X``, and the truth: ``signatures`` (genes by components, of unit variance),
        ``amounts``, each sample's ``noise_sd``, and the ``signal`` without noise.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_independent_signatures
    >>> make_independent_signatures(random_state=0).signatures.shape
    (2112, 8)
    """
    check_count(n_samples, "n_samples", 2)
    check_count(n_features, "n_features", 2)
    check_count(n_components, "n_components", 0)
    check_option(sources, "sources", ("sparse", "laplace"))
    check_number(correlation, "correlation", 0, 1)
    rng = make_rng(random_state)
    shape = (n_components, n_features)
    if sources == "sparse":
        draws = rng.random(shape)
        # At least one gene, however few there are.
        active = draws <= np.maximum(draws.min(axis=1, keepdims=True), 0.05)
        signatures = rng.standard_normal(shape) * active
    else:
        signatures = rng.laplace(size=shape)
    signatures /= signatures.std(axis=1, keepdims=True)
    amounts = np.sqrt(1 - correlation) * rng.standard_normal((n_samples, n_components))
    amounts += np.sqrt(correlation) * rng.standard_normal((n_samples, 1))
    amounts -= amounts.mean(axis=0)
    amounts *= np.geomspace(1, 0.3, n_components) / amounts.std(axis=0)
    noise_sd = noise * np.exp(rng.uniform(-0.35, 0.35, n_samples))
    signal = rng.normal(8, 2, n_features) + amounts @ signatures
    gene_noise = np.exp(uneven_noise * rng.standard_normal(n_features))
    gene_noise /= np.sqrt(np.mean(gene_noise**2))
    errors = np.outer(noise_sd, gene_noise) * rng.standard_normal(signal.shape)
    samples = sample_ids(n_samples)
    genes = gene_ids(n_features)
    return Bunch(
        X=pd.DataFrame(signal + errors, samples, genes),
        signatures=pd.DataFrame(signatures.T, genes),
        amounts=pd.DataFrame(amounts, samples),
        noise_sd=pd.Series(noise_sd, samples),
        signal=pd.DataFrame(signal, samples, genes),
    )
