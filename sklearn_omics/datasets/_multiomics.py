"""A simulated cohort with several blocks and survival."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import Bunch

from sklearn_omics._core.join import join_blocks
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.outcome import Outcome
from sklearn_omics._core.parallel import make_rng


def make_multiomics(
    n_samples: int = 100,
    *,
    n_features: Mapping[str, int] | None = None,
    n_factors: int = 3,
    noise: float = 1.0,
    effect: float = 1.0,
    censoring: float = 0.3,
    missing: float = 0.0,
    clinical: bool = False,
    random_state: Any = None,
) -> Bunch:
    """Simulate blocks that share Gaussian factors, and survival that depends on them.

    Parameters
    ----------
    n_samples : int, default=100
        Number of patients.
    n_features : mapping of str to int, default=None
        Each block's name and width; by default 200 ``expr`` and 100 ``cna``.
    n_factors : int, default=3
        Number of factors. The last is half as strong as the first.
    noise : float, default=1.0
        SD of the noise in each feature.
    effect : float, default=1.0
        SD of the log hazard, to which all factors add equally.
    censoring : float, default=0.3
        Roughly the share of patients censored.
    missing : float, default=0.0
        Share of the values set to NaN.
    clinical : bool, default=False
        Add a ``clin`` block with an age and a stage, which also raise the hazard.
    random_state : int, RandomState or Generator, default=None
        Seeds the simulation.

    Returns
    -------
    Bunch
        ``X``, the joined blocks; ``y``, with times in days; and the truth:
        ``factors``, ``loadings`` and ``risk``.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> cohort = make_multiomics(50, n_features={"rna": 30, "meth": 80}, random_state=0)
    >>> cohort.X.shape, cohort.factors.shape
    ((50, 110), (50, 3))
    """
    check_count(n_samples, "n_samples")
    check_count(n_factors, "n_factors")
    check_number(missing, "missing", 0, 1)
    rng = make_rng(random_state)
    samples = sample_ids(n_samples)
    factors = rng.standard_normal((n_samples, n_factors))
    strengths = np.geomspace(1, 0.5, n_factors)
    blocks = {}
    loadings = []
    for name, width in (n_features or {"expr": 200, "cna": 100}).items():
        block_loadings = rng.standard_normal((width, n_factors)) * strengths
        loadings.append(block_loadings)
        values = factors @ block_loadings.T + rng.normal(0, noise, (n_samples, width))
        if missing:
            values[rng.random(values.shape) < missing] = np.nan
        blocks[name] = pd.DataFrame(values, samples, gene_ids(width))

    risk = effect * factors.sum(axis=1) / np.sqrt(n_factors)
    if clinical:
        age = rng.normal(60, 10, n_samples).round()
        stage = rng.integers(3, size=n_samples)
        risk += 0.03 * (age - 60) + 0.4 * (stage - 1)
        stages = np.array(["I", "II", "III"])[stage]
        blocks["clin"] = pd.DataFrame({"age": age, "stage": stages}, samples)
    X = join_blocks(blocks)
    truth = np.vstack(loadings)
    return Bunch(
        X=X,
        y=simulate_survival(risk, censoring, rng),
        factors=pd.DataFrame(factors, samples),
        loadings=pd.DataFrame(truth, X.columns[: len(truth)]),
        risk=pd.Series(risk, samples),
    )


def simulate_survival(
    risk: NDArray, censoring: float, rng: np.random.Generator
) -> NDArray:
    """Draw exponential event times, of mean 1,000 at zero risk, and censor them."""
    check_number(censoring, "censoring", 0, 0.99)
    event_time = rng.exponential(1000 * np.exp(-risk))
    # At zero risk, the share of follow-ups that end first is then `censoring`.
    end = rng.exponential(1000 * (1 - censoring) / max(censoring, 1e-12), len(risk))
    return Outcome(event_time <= end, np.minimum(event_time, end)).to_structured()


def sample_ids(count: int) -> pd.Index:
    """Name simulated patients."""
    return pd.Index([f"patient{number}" for number in range(count)], name="sample")


def gene_ids(count: int) -> pd.Index:
    """Name simulated genes."""
    return pd.Index([f"gene{number}" for number in range(count)], dtype=object)
