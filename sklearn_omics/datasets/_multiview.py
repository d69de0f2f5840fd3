"""Simulated blocks of several kinds and widths, some of them absent."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.utils import Bunch

from sklearn_omics._core.join import join_blocks
from sklearn_omics._core.messages import check_count, check_number, check_option
from sklearn_omics._core.parallel import make_rng
from sklearn_omics.datasets._multiomics import gene_ids, sample_ids

# Each block's width, the share of it that an active factor has, and its loadings' SD.
_DESIGNS = {
    "easy": {
        "wide": (1500, 0.12, 0.4),
        "narrow": (40, 0.35, 0.9),
        "mutations": (60, 0.3, 1.5),
        "counts": (300, 0.25, 0.35),
    },
    "hard": {
        "wide": (6000, 0.02, 0.4),
        "narrow": (30, 0.5, 0.35),
        "mutations": (60, 0.3, 1.0),
        "counts": (300, 0.25, 0.2),
    },
}
# The blocks in which each factor is active.
_FACTORS = (
    ("wide", "narrow", "mutations", "counts"),
    ("wide", "narrow", "mutations", "counts"),
    ("wide", "counts"),
    ("wide", "mutations"),
    ("narrow", "mutations"),
    ("narrow", "counts"),
    ("wide",),
    ("wide",),
    ("narrow",),
    ("mutations",),
    ("counts",),
)
_COUNT_SIZE = 5  # of the negative binomial


def make_multiview_factors(
    n_samples: int = 150,
    *,
    difficulty: str = "easy",
    absent: float = 0.3,
    random_state: Any = None,
) -> Bunch:
    """Simulate eleven sparse factors in four blocks of different kinds.

    The blocks are ``wide`` and ``narrow``, which are Gaussian, ``mutations``, which
    are 0 or 1, and ``counts``, which are negative binomial and come normalised and
    logged. Two factors are active in every block, four in two, and five in one.

    Parameters
    ----------
    n_samples : int, default=150
        Number of samples.
    difficulty : {"easy", "hard"}, default="easy"
        The easy blocks have 1,500, 40, 60 and 300 features. The hard design has 6,000
        in the wide block and 30 in the narrow one, and weaker loadings outside the
        wide block.
    absent : float, default=0.3
        Share of the samples that lack one block, chosen at random.
    random_state : int, RandomState or Generator, default=None
        Seeds the simulation.

    Returns
    -------
    Bunch
        ``X``, and the truth: ``factors``, ``loadings`` (features by factors, on the
        scale of each block's linear predictor) and ``activity`` (factors by blocks).

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiview_factors
    >>> data = make_multiview_factors(random_state=0)
    >>> data.X.shape
    (150, 1900)
    >>> data.activity.sum().to_dict()
    {'wide': 6, 'narrow': 5, 'mutations': 5, 'counts': 5}
    """
    check_count(n_samples, "n_samples")
    check_option(difficulty, "difficulty", _DESIGNS)
    check_number(absent, "absent", 0, 1)
    rng = make_rng(random_state)
    design = _DESIGNS[difficulty]
    samples = sample_ids(n_samples)
    factors = rng.standard_normal((n_samples, len(_FACTORS)))
    activity = pd.DataFrame(
        {name: [name in active for active in _FACTORS] for name in design}
    )
    incomplete = rng.permutation(n_samples) < round(absent * n_samples)
    lacking = rng.choice(list(design), n_samples)

    blocks = {}
    loadings = []
    for name, (width, rate, sd) in design.items():
        shape = (width, len(_FACTORS))
        included = (rng.random(shape) < rate) & activity[name].to_numpy()
        loadings.append(included * rng.normal(0, sd, shape))
        values = _measure(name, factors @ loadings[-1].T, rng)
        values[incomplete & (lacking == name)] = np.nan
        blocks[name] = pd.DataFrame(values, samples, gene_ids(width))
    X = join_blocks(blocks, how="outer")
    return Bunch(
        X=X,
        factors=pd.DataFrame(factors, samples),
        loadings=pd.DataFrame(np.vstack(loadings), X.columns),
        activity=activity,
    )


def _measure(block: str, signal: NDArray, rng: np.random.Generator) -> NDArray:
    """Draw a block's values around its linear predictor."""
    n_samples, width = signal.shape
    if block == "wide":
        return rng.normal(signal, rng.uniform(0.8, 1.5, width))
    if block == "narrow":
        return 5 * rng.normal(signal, rng.uniform(0.4, 0.9, width))
    if block == "mutations":
        probability = expit(signal + rng.uniform(-3.5, -1, width))
        return rng.binomial(1, probability).astype(float)
    log_depth = rng.normal(0, 0.5, (n_samples, 1))
    mean = np.exp(signal + rng.normal(3, 1.5, width) + log_depth)
    counts = rng.negative_binomial(_COUNT_SIZE, _COUNT_SIZE / (_COUNT_SIZE + mean))
    library = counts.sum(axis=1, keepdims=True)
    return np.log2(counts / (library / library.mean()) + 1)
