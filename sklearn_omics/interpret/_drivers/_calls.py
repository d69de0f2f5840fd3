"""Whether a probe lies at a component's genes, or demonstrably away from them."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.genome import Loci
from sklearn_omics.interpret._drivers._locality import N_RANDOM, LocatedGenes

# The calls, from the one that says least to the one that a component's row prefers.
CALLS = np.array(["none", "linked", "trans", "undetermined", "cis"], dtype=object)
NONE, LINKED, TRANS, UNDETERMINED, CIS = range(len(CALLS))

_LOCALISED = 0.01  # the p-value of local enrichment that a cis call needs
_MAX_SHARE_NEAR = 0.1  # of a component's genes, round a probe that acts in trans
_CONFIDENCE = 0.95


def call_probes(
    significant: NDArray,
    components: pd.Index,
    probes: pd.DataFrame,
    genes: LocatedGenes,
    distance: float,
    rng: np.random.Generator,
) -> NDArray:
    """Return the code of each call, in an array of components by probes."""
    order = pd.Index(genes.names).get_indexer(components)
    if (order < 0).any():
        raise ValueError(
            "genes= must name the scores' columns, such as "
            f"'{components[order.argmin()]}'."
        )
    peaks = genes.test(N_RANDOM, rng).iloc[order]
    cis = significant & _near_peaks(probes, peaks, distance)
    calls = np.where(cis, CIS, NONE)

    rows, columns = np.nonzero(significant & ~cis)
    first, stop = _windows(genes.loci, probes, distance)[:, columns]
    n_before = np.pad(genes.chosen[order].cumsum(axis=1), [(0, 0), (1, 0)])
    far = _few_genes_near(
        n_near=n_before[rows, stop] - n_before[rows, first],
        n_located=n_before[rows, -1],
        n_genes=genes.n_chosen[order][rows],
        chance=(stop - first) / len(genes.loci.features),
    )
    calls[rows, columns] = np.where(far, TRANS, UNDETERMINED)
    return calls


def _near_peaks(probes: pd.DataFrame, peaks: pd.DataFrame, distance: float) -> NDArray:
    """Mark the probes near each component's peak, if that peak is significant."""
    chromosomes = probes["chromosome"].cat
    peak_codes = chromosomes.categories.get_indexer(peaks["chromosome"])
    same_chromosome = peak_codes[:, None] == chromosomes.codes.to_numpy()
    gaps = peaks[["position"]].to_numpy(float) - probes["position"].to_numpy()
    localised = peaks[["p_value"]].to_numpy(float) <= _LOCALISED
    return same_chromosome & localised & (np.abs(gaps) <= distance)


def _windows(genes: Loci, probes: pd.DataFrame, distance: float) -> NDArray:
    """Return the first of the sorted genes near each probe, and one past the last."""
    bounds = np.zeros((2, len(probes)), dtype=int)
    centres = probes["position"].to_numpy()
    positions = genes.position
    for name, stretch in zip(genes.chromosomes, genes.by_chromosome, strict=True):
        on_it = (probes["chromosome"] == name).to_numpy()
        bounds[0, on_it] = positions[stretch].searchsorted(centres[on_it] - distance)
        bounds[1, on_it] = positions[stretch].searchsorted(
            centres[on_it] + distance, "right"
        )
        bounds[:, on_it] += stretch.start
    return bounds


def _few_genes_near(
    n_near: NDArray, n_located: NDArray, n_genes: NDArray, chance: NDArray
) -> NDArray:
    """Say whether we can be confident that few of a component's genes are near a probe.

    Few is a tenth, or as many as chance might put there. The located genes are a sample
    of all the component's, and must show too few near the probe for any more to be
    plausible. When every gene is located, that is a plain count.
    """
    from scipy.stats import binom, hypergeom

    by_chance = binom.ppf(_CONFIDENCE, n_genes, chance)
    few = np.maximum(by_chance, np.floor(_MAX_SHARE_NEAR * n_genes))
    too_many = np.minimum(few + 1, n_genes)
    would_show_more = hypergeom.sf(n_near, n_genes, too_many, n_located)
    return would_show_more >= _CONFIDENCE
