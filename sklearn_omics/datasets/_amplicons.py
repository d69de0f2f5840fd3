"""Simulated copy number with amplicons, and the expression that follows it."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import Bunch

from sklearn_omics._core.join import join_blocks
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.parallel import make_rng
from sklearn_omics.datasets._multiomics import gene_ids, sample_ids

_N_CHROMOSOMES = 5
_GENE_SPACING = 500_000


def make_amplicons(
    n_samples: int = 20,
    *,
    n_features: int = 1500,
    n_amplicons: int = 3,
    amplicon_size: int = 25,
    amplitude: float = 1.5,
    noise: float = 1.0,
    random_state: Any = None,
) -> Bunch:
    """Simulate two blocks on five chromosomes, in which some samples share amplicons.

    The first third of the samples carry every amplicon. Each sample's chromosomes also
    get, half of the time, a passenger gain or loss of 0.5. Expression is copy number
    times a dosage from 0.4 to 1.2, with biological scatter of SD 0.5.

    Parameters
    ----------
    n_samples : int, default=20
        Number of samples.
    n_features : int, default=1500
        Number of genes in each block.
    n_amplicons : int, default=3
        Number of amplicons.
    amplicon_size : int, default=25
        Genes in each.
    amplitude : float, default=1.5
        Their log ratio.
    noise : float, default=1.0
        Variance of the measurement noise in both blocks. One seed gives the same
        cohort at every noise level.
    random_state : int, RandomState or Generator, default=None
        Seeds the simulation.

    Returns
    -------
    Bunch
        ``expression``, ``copy_number``, the two joined as ``X`` (blocks ``expr`` and
        ``cna``), ``positions``, and the truth: the amplified ``genes``, the
        ``carriers`` and the ``true_copy_number``.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> data = make_amplicons(random_state=0)
    >>> data.X.shape, len(data.genes)
    ((20, 3000), 75)
    """
    check_count(n_samples, "n_samples")
    check_count(n_amplicons, "n_amplicons", 0)
    check_count(amplicon_size, "amplicon_size")
    check_count(n_features, "n_features", max(n_amplicons * amplicon_size, 5))
    check_number(noise, "noise")
    rng = make_rng(random_state)
    shape = (n_samples, n_features)
    chromosome = np.arange(n_features) * _N_CHROMOSOMES // n_features
    slots = np.sort(rng.choice(n_features // amplicon_size, n_amplicons, replace=False))
    planted = (amplicon_size * slots[:, None] + np.arange(amplicon_size)).ravel()
    carriers = np.arange(n_samples) < max(n_samples // 3, 1)
    truth = np.zeros(shape)
    truth[np.ix_(carriers, planted)] = amplitude
    has_passenger = rng.random((n_samples, _N_CHROMOSOMES)) < 0.5
    for row, code in np.argwhere(has_passenger):
        start, end = np.sort(rng.choice(np.flatnonzero(chromosome == code), 2))
        truth[row, start : end + 1] += rng.choice([-0.5, 0.5])
    dosed = truth * rng.uniform(0.4, 1.2, n_features) + rng.normal(0, 0.5, shape)

    samples = sample_ids(n_samples)
    genes = gene_ids(n_features)

    def measured(values: np.ndarray) -> pd.DataFrame:
        errors = np.sqrt(noise) * rng.standard_normal(shape)
        return pd.DataFrame(values + errors, samples, genes)

    expression = measured(dosed)
    copy_number = measured(truth)
    # Each gene's place on its chromosome, from one.
    rank = np.arange(n_features) - chromosome.searchsorted(chromosome) + 1
    return Bunch(
        X=join_blocks({"expr": expression, "cna": copy_number}),
        expression=expression,
        copy_number=copy_number,
        positions=pd.DataFrame(
            {"chromosome": chromosome + 1, "position": rank * _GENE_SPACING}, genes
        ),
        genes=genes[planted].tolist(),
        carriers=pd.Series(carriers, samples),
        true_copy_number=pd.DataFrame(truth, samples, genes),
    )
