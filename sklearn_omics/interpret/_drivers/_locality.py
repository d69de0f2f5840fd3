"""Whether a component's genes crowd into one stretch of the genome."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.genome import Loci, check_positions
from sklearn_omics._core.linalg import group_equal_rows
from sklearn_omics._core.messages import check_count, check_number, component_name
from sklearn_omics._core.models import is_model
from sklearn_omics._core.parallel import make_rng
from sklearn_omics._core.random_sets import tail_p_values
from sklearn_omics.interpret._drivers._blocks import best_block
from sklearn_omics.interpret._drivers._density import LocusDensity
from sklearn_omics.interpret._genes import read_genes

BANDWIDTH = 0.05
N_RANDOM = 999
_PEAK = ["chromosome", "position", "start", "end", "n_local", "ratio", "statistic"]
_FLOAT32_TIE = 1e-4  # The null is summed in single precision.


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

    The genes are those of :func:`component_genes`, from the blocks that `positions`
    locates. Blocks that measure different genes are tested apart, and each component's
    best is reported, with Bonferroni's correction.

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
        Take this many genes of each component. By default these are its members (the
        300 strongest) if the method has any, and otherwise 50 or a fifth of the genes.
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
        One row a ``component``: the ``block``, and its ``n_genes`` located; the peak's
        ``chromosome`` and ``position``; the ``start``, ``end`` and number (``n_local``)
        of the genes under it; its ``ratio`` and ``statistic``; ``p_value`` and
        ``p_adjusted`` (Benjamini-Hochberg).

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
    located = LocatedGenes(
        components,
        positions,
        bandwidth,
        universe=universe,
        block=block,
        n_top=n_top,
        probe_to_gene=probe_to_gene,
    )
    return located.test(n_random, make_rng(random_state))


def local_enrichment_profile(
    components: Any,
    positions: pd.DataFrame,
    *,
    component: Any = 0,
    universe: Any = None,
    block: Any = None,
    n_top: int | None = None,
    probe_to_gene: Any = None,
    bandwidth: float = 0.05,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Give the curve along the genome whose peak :func:`local_enrichment` tests.

    Parameters
    ----------
    components : estimator, DataFrame, mapping or list
        A fitted decomposition or Pipeline, weights with features in the index, named
        gene lists, or one list.
    positions : DataFrame
        By feature or gene: ``chromosome``, and ``position`` or ``start`` and ``end``.
    component : int or str, default=0
        The number or the name of the component.
    universe : list of str, default=None
        The genes that were measured, as in :func:`local_enrichment`.
    block : str, default=None
        Use this block's features. By default it is the block with the best test.
    n_top : int, default=None
        Take this many genes of the component, as in :func:`local_enrichment`.
    probe_to_gene : mapping or Series, default=None
        The gene of each probe, so that a gene's probes count once.
    bandwidth : float, default=0.05
        The Gaussian kernel's SD, as a share of the chromosome.

    Returns
    -------
    profile : DataFrame
        One row a point of a grid: the ``component``, ``chromosome``, ``position``,
        ``ratio`` and ``statistic``. The peak is the point of the largest statistic,
        and ``attrs["peak"]`` holds its row of :func:`local_enrichment`, as a dict.
    genes : DataFrame
        The ``chromosome`` and ``position`` of the component's genes, by name.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.interpret import local_enrichment_profile
    >>> data = make_amplicons(random_state=0)
    >>> profile, genes = local_enrichment_profile(data.genes, data.positions)
    >>> len(genes), bool(profile["ratio"].max() > 3)
    (75, True)
    """
    located = LocatedGenes(
        components,
        positions,
        bandwidth,
        universe=universe,
        block=block,
        n_top=n_top,
        probe_to_gene=probe_to_gene,
    )
    names = located.names.tolist()
    name = component_name(names, component)
    row = names.index(name)
    peak = located.test(N_RANDOM, make_rng(0)).loc[row]
    track = located.tracks[peak["block"]]
    members = track.sets[row]
    if not len(members):
        raise ValueError(f"Component '{name}' has no located gene.")
    ratio, deviance = track.density.profile(members)
    codes = np.arange(len(ratio)).repeat(ratio.shape[1])
    columns = {
        "component": name,
        "chromosome": pd.Categorical.from_codes(codes, track.loci.chromosomes),
        "position": track.density.grid.ravel(),
        "ratio": ratio.ravel(),
        "statistic": deviance.ravel(),
    }
    profile = pd.DataFrame(columns)
    profile.attrs["peak"] = peak.to_dict()
    return profile, track.loci.to_frame(located.genes).iloc[members]


class LocatedGenes:
    """The components' genes on the genome.

    Attributes
    ----------
    names, genes : ndarray
        The names of the components, and of all the measured genes.
    loci : Loci
        The measured genes that have a position.
    chosen : ndarray of shape (n_components, n_loci)
        Marks each component's genes among them.
    n_chosen : ndarray of shape (n_components,)
        Counts each component's genes, those without a position included.
    tracks : dict
        Maps the name of a block to its own loci and their density.
    """

    def __init__(
        self,
        components: Any,
        positions: Any,
        bandwidth: float,
        *,
        universe: Any = None,
        **selection: Any,
    ) -> None:
        check_number(bandwidth, "bandwidth", 0.002, 1)
        knows_universe = is_model(components) or isinstance(components, pd.DataFrame)
        if universe is None and not knows_universe:
            universe = check_positions(positions).index
        genes = read_genes(components, universe=universe, **selection)
        self.names = genes.names
        self.genes = genes.index.genes
        self.loci = Loci.find(positions, self.genes, genes.index.lookup)

        blocks = genes.blocks_with(self.loci.features)
        shape = (len(blocks), len(self.names), len(self.genes))
        chosen = np.zeros(shape, dtype=bool)
        measured = np.zeros((len(blocks), len(self.genes)), dtype=bool)
        for number, marked in enumerate(genes.choose(blocks)):
            chosen[number][:, blocks[number].codes] = marked
            measured[number, blocks[number].codes] = True

        # Blocks that measure the same genes have one background, and so one test.
        self.tracks = {}
        for alike in group_equal_rows(measured):
            name = "+".join(blocks[number].name for number in alike)
            loci = _among(self.loci, measured[alike[0]])
            self.tracks[name] = _Track(loci, chosen[alike].any(axis=0), bandwidth)

        in_any_block = chosen.max(axis=0)
        self.chosen = in_any_block[:, self.loci.features]
        self.n_chosen = in_any_block.sum(axis=1)
        if genes.list_sizes is not None:
            self.n_chosen = genes.list_sizes

    def test(self, n_random: int, rng: np.random.Generator) -> pd.DataFrame:
        """Return the table of :func:`local_enrichment`."""
        tests = {name: track.test(n_random, rng) for name, track in self.tracks.items()}
        return best_block(self.names, pd.concat(tests, names=["block"]).reset_index(0))


class _Track:
    """The located genes of one block, and each component's set among them."""

    def __init__(self, loci: Loci, chosen: NDArray, bandwidth: float) -> None:
        self.loci = loci
        self.sets = [np.flatnonzero(row) for row in chosen[:, loci.features]]
        self.density = LocusDensity(loci.chromosome, loci.position, bandwidth)

    def test(self, n_random: int, rng: np.random.Generator) -> pd.DataFrame:
        """Compare each set's peak with those of random sets. An empty set has none."""
        sizes = np.array([len(members) for members in self.sets], dtype=int)
        nulls = self.density.null_deviances(sizes[sizes > 0].tolist(), n_random, rng)
        rows = {}
        for row in np.flatnonzero(sizes):
            peak = self.density.peak(self.sets[row])
            null = np.sort(nulls[sizes[row]])
            rows[row] = (
                self.loci.chromosomes[peak.chromosome],
                peak.position,
                self.loci.start[peak.loci].min(),
                self.loci.end[peak.loci].max(),
                len(peak.loci),
                peak.ratio,
                peak.deviance,
                float(tail_p_values(np.array(peak.deviance), null, _FLOAT32_TIE)),
            )
        peaks = pd.DataFrame(list(rows.values()), list(rows), [*_PEAK, "p_value"])
        return pd.DataFrame({"n_genes": sizes}).join(peaks.astype({"p_value": float}))


def _among(loci: Loci, measured: NDArray) -> Loci:
    """Keep the loci of the genes that are marked, and the chromosomes that they use."""
    kept = measured[loci.features]
    used, chromosome = np.unique(loci.chromosome[kept], return_inverse=True)
    return Loci(
        loci.features[kept],
        chromosome,
        loci.start[kept],
        loci.end[kept],
        loci.chromosomes[used],
    )
