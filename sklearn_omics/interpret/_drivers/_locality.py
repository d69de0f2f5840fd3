"""Whether a component's genes crowd into one stretch of the genome."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from sklearn_omics._core.genome import Loci, check_positions
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.models import is_model
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.random_sets import tail_p_values
from sklearn_omics._core.stats import adjust_p_values
from sklearn_omics.interpret._drivers._density import LocusDensity
from sklearn_omics.interpret._genes import component_genes

_COLUMNS = ["chromosome", "position", "start", "end", "n_local", "ratio", "statistic"]


class GenomicDensity:
    """The components' located genes, and their density along the genome."""

    def __init__(
        self, components: Any, positions: Any, bandwidth: float, **selection: Any
    ) -> None:
        check_number(bandwidth, "bandwidth", 0.002, 1)
        weighted = is_model(components) or isinstance(components, pd.DataFrame)
        if selection.get("universe") is None and not weighted:
            selection["universe"] = check_positions(positions).index
        genes = component_genes(components, **selection)
        self.names, self.genes = genes.names, genes.index.genes
        self.loci = Loci.find(positions, genes.index.genes, genes.index.lookup)
        self.sets = [
            np.flatnonzero(row) for row in genes.members[:, self.loci.features]
        ]
        self.density = LocusDensity(self.loci.chromosome, self.loci.position, bandwidth)

    def profile(self, row: int) -> pd.DataFrame:
        """Tabulate one component's ratio and statistic on the grid."""
        if not len(self.sets[row]):
            raise ValueError(f"Component '{self.names[row]}' has no located gene.")
        ratio, deviance = self.density.profile(self.sets[row])
        codes = np.arange(len(ratio)).repeat(ratio.shape[1])
        return pd.DataFrame(
            {
                "chromosome": pd.Categorical.from_codes(codes, self.loci.chromosomes),
                "position": self.density.grid.ravel(),
                "ratio": ratio.ravel(),
                "statistic": deviance.ravel(),
            }
        )


def local_enrichment(
    components: Any,
    positions: pd.DataFrame,
    *,
    universe: Any = None,
    block: Any = None,
    n_top: int | None = None,
    probe_to_gene: Any = None,
    bandwidth: float = 0.05,
    n_random: int = 999,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Find where each component's genes crowd together, and test it.

    The ratio is the density of the component's genes over that of all modelled genes.
    Lucas, Kung and Chi call a ratio above 3 local, but nearly every random set of 200
    genes or fewer passes that. The test here compares the peak with random sets.

    Parameters
    ----------
    components : estimator, DataFrame, mapping or list
        A fitted decomposition or Pipeline, weights with features in the index, named
        gene lists, or one list.
    positions : DataFrame
        By feature or gene: ``chromosome``, and ``position`` or ``start`` and ``end``.
    universe : list of str, default=None
        The genes that were measured. By default the model's, or for lists all that
        have a position.
    block : str, default=None
        Use this block's features only.
    n_top : int, default=None
        Take this many genes of each component. By default its members (the 300
        strongest), where the method has any, and else 50 or a fifth of the genes.
    probe_to_gene : mapping or Series, default=None
        The gene of each probe, so that a gene's probes count once.
    bandwidth : float, default=0.05
        The Gaussian kernel's SD, as a share of the chromosome.
    n_random : int, default=999
        Number of random sets of each size.
    random_state : int, RandomState or Generator, default=0
        Seeds them.

    Returns
    -------
    DataFrame
        One row a ``component``: ``n_genes`` located; the peak's ``chromosome`` and
        ``position``; the ``start``, ``end`` and number (``n_local``) of the genes
        under it; its ``ratio`` and ``statistic``; ``p_value`` and ``p_adjusted``
        (Benjamini-Hochberg).

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.interpret import local_enrichment
    >>> genes = [f"g{number}" for number in range(1000)]
    >>> positions = pd.DataFrame(
    ...     {"chromosome": [1] * 500 + [2] * 500, "position": range(1000)}, genes
    ... )
    >>> peak = local_enrichment(genes[700:715], positions).iloc[0]
    >>> peak["chromosome"], bool(peak["p_value"] < 0.001)
    ('2', True)
    """
    check_count(n_random, "n_random")
    genome = GenomicDensity(
        components,
        positions,
        bandwidth,
        universe=universe,
        block=block,
        n_top=n_top,
        probe_to_gene=probe_to_gene,
    )
    loci, sizes = genome.loci, [len(members) for members in genome.sets]
    nulls = genome.density.null_deviances(
        [size for size in sizes if size], n_random, make_rng(random_state)
    )
    rows = {}
    for row in np.flatnonzero(sizes):
        peak = genome.density.peak(genome.sets[row])
        rows[row] = (
            loci.chromosomes[peak.chromosome],
            peak.position,
            loci.start[peak.loci].min(),
            loci.end[peak.loci].max(),
            len(peak.loci),
            peak.ratio,
            peak.deviance,
            # The null is in float32, so ties are wide.
            float(
                tail_p_values(np.array(peak.deviance), np.sort(nulls[sizes[row]]), 1e-4)
            ),
        )
    peaks = pd.DataFrame(list(rows.values()), list(rows), [*_COLUMNS, "p_value"])
    table = pd.DataFrame({"component": genome.names, "n_genes": sizes}).join(peaks)
    return table.assign(p_adjusted=adjust_p_values(table["p_value"]))
