"""The CircularBinarySegmentation transformer."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import NDArray

from sklearn_omics._core.linalg import as_slice
from sklearn_omics._core.messages import check_count, check_number, check_option
from sklearn_omics._core.parallel import draw_seeds, parallel_map
from sklearn_omics._core.table import Table
from sklearn_omics.preprocessing._along_genome import GenomeTransformer
from sklearn_omics.preprocessing._segmentation._solver import Segmenter, Segments

_MAX_EXCEEDANCES = 1000


class CircularBinarySegmentation(GenomeTransformer):
    """Cut each sample's copy number into segments, and give each probe its mean.

    The method is that of Olshen and others (2004), with the hybrid p-values and early
    stopping of Venkatraman and Olshen (2007). A sample's result does not depend on the
    other samples. Missing probes are skipped, and stay missing.

    Parameters
    ----------
    positions : DataFrame, default=None
        By probe: ``chromosome``, and ``position`` or ``start`` and ``end``. Probes that
        it lacks pass through. Named probes need it; the columns of an array count as
        one chromosome, in their order.
    alpha : float, default=0.01
        The level at which a segment is split.
    n_permutations : int, default=10000
        The largest number of shuffles in one test.
    smooth : bool, default=False
        First pull in single probes that lie four SDs beyond all their neighbours.
    undo_sd : float, default=None
        Merge neighbouring segments whose medians are under this many noise SDs apart.
        Three is usual.
    block : str, default=None
        Segment this block, and pass the others through.
    n_jobs : int, default=None
        The number of samples to segment at once, through joblib.
    verbose : bool, default=False
        Show progress.
    random_state : int, RandomState or Generator, default=0
        Seeds the shuffles.

    Attributes
    ----------
    block_columns_ : ndarray of int
        The positions of the columns that are transformed.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_omics.preprocessing import CircularBinarySegmentation
    >>> X = np.random.default_rng(0).normal(0, 0.1, (1, 100))
    >>> X[0, 40:60] += 1
    >>> CircularBinarySegmentation().fit(X).segments(X).round(1)
       sample chromosome  start  end  n_probes  segment_mean
    0       0          1      1   40        40          -0.0
    1       0          1     41   60        20           1.0
    2       0          1     61  100        40           0.0
    """

    def __init__(
        self,
        positions: pd.DataFrame | None = None,
        *,
        alpha: float = 0.01,
        n_permutations: int = 10_000,
        smooth: bool = False,
        undo_sd: float | None = None,
        block: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        random_state: Any = 0,
    ) -> None:
        self.positions = positions
        self.alpha = alpha
        self.n_permutations = n_permutations
        self.smooth = smooth
        self.undo_sd = undo_sd
        self.block = block
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def segments(self, X: Any) -> pd.DataFrame:
        """Tabulate the segments, in the columns of a SEG file.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        DataFrame
            ``sample``, ``chromosome``, ``start``, ``end``, ``n_probes`` and
            ``segment_mean``. Without positions, probes are numbered from one.
        """
        table = self._take_block(self._read(X))
        loci = self._loci_
        by_sample = self._segment(table.values[:, as_slice(loci.features)])
        first = np.concatenate([found.first_probes for found in by_sample])
        last = np.concatenate([found.last_probes for found in by_sample])
        span = np.array([loci.start[first], loci.end[last]])
        if (span % 1 == 0).all():
            span = span.astype(np.int64)
        n_segments = [len(found.means) for found in by_sample]
        return pd.DataFrame(
            {
                "sample": table.samples.repeat(n_segments),
                "chromosome": loci.chromosomes[loci.chromosome[first]],
                "start": span[0],
                "end": span[1],
                "n_probes": np.concatenate([found.sizes for found in by_sample]),
                "segment_mean": np.concatenate([found.means for found in by_sample]),
            }
        )

    def probes(self, X: Any) -> pd.DataFrame:
        """Tabulate the values that the segments summarise, in the order of the genome.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Samples with the training columns.

        Returns
        -------
        DataFrame
            One row for each sample and located probe, indexed by probe: ``sample``,
            ``chromosome``, ``position`` and ``value``.
        """
        table = self._take_block(self._read(X))
        places = self._loci_.to_frame(table.names)
        probes = pd.concat([places] * table.shape[0])
        probes.insert(0, "sample", table.samples.repeat(len(places)))
        return probes.assign(value=table.values[:, self._loci_.features].ravel())

    def _fit(self, table: Table, y: Any) -> None:
        super()._fit(table, y)
        self._seed_ = int(draw_seeds(self.random_state, 1)[0])

    def _check_parameters(self) -> None:
        check_number(self.alpha, "alpha", 0, 1, closed=False)
        check_count(self.n_permutations, "n_permutations")
        if not 1 <= self.alpha * self.n_permutations <= _MAX_EXCEEDANCES:
            raise ValueError(
                "alpha times n_permutations must lie between 1 and "
                f"{_MAX_EXCEEDANCES}. For alpha={self.alpha}, take "
                f"n_permutations={round(100 / self.alpha)}."
            )
        check_option(self.smooth, "smooth", (True, False))
        if self.undo_sd is not None:
            check_number(self.undo_sd, "undo_sd")

    def _segment(self, values: NDArray) -> list[Segments]:
        segmenter = Segmenter(
            self.alpha, self.n_permutations, self.smooth, self.undo_sd, self._seed_
        )
        return parallel_map(
            partial(segmenter, chromosome=self._loci_.chromosome),
            values,
            n_jobs=min(effective_n_jobs(self.n_jobs), len(values)),
            label="Samples",
            verbose=self.verbose,
            prefer="threads",
        )

    def _transform_ordered(self, values: NDArray) -> NDArray:
        segmented = np.full(values.shape, np.nan, dtype=values.dtype)
        for row, found in zip(segmented, self._segment(values), strict=True):
            row[found.probes] = found.means.repeat(found.sizes)
        return segmented
