"""The WaveletGSVDShaving estimator."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    as_list,
    bare_names,
    covered,
    require_variation,
    resolve_blocks,
)
from sklearn_omics._core.genome import Loci, NothingLocatedError
from sklearn_omics._core.linalg import Standardized, as_slice, chunks, column_moments
from sklearn_omics._core.messages import check_count, check_option, preview
from sklearn_omics._core.parallel import progress
from sklearn_omics._core.table import Table, same_names
from sklearn_omics.decomposition._base import (
    LinearDecomposition,
    resolve_n_components,
)
from sklearn_omics.decomposition._shaving._order import is_segmented, order_z_score
from sklearn_omics.decomposition._shaving._solver import Shave, composed_weights, shave
from sklearn_omics.preprocessing._wavelet._solver import WAVELETS, denoise_rows

_MIN_ORDER_Z_SCORE = 3


class WaveletGSVDShaving(LinearDecomposition):
    """Shave two blocks down to the features that carry one pattern over the samples.

    Each sample is denoised along the genome. A generalised SVD then picks a pattern,
    each block drops the tenth of its features that follow it least, and so on.

    Parameters
    ----------
    n_components : int, default=1
        Number of patterns. Each is sought after the earlier ones are removed.
    blocks : list, dict or int, default=None
        Exactly two blocks; by default the column prefixes. Other columns are ignored.
    n_features_to_select : int or pair of int, default=50
        How many features each block keeps for each component.
    angle : {"dominant", "max", "zero", "min"}, default="dominant"
        The strongest joint pattern, which is ordinary gene shaving of the balanced
        blocks; or the one most specific to the first block, most evenly shared, or
        most specific to the second.
    rank : int, "auto" or "full", default="auto"
        How many of the strongest dimensions the GSVD sees: one for ``"dominant"``, and
        else three. ``"full"`` is the paper's choice, in which noise competes too.
    denoise : "auto" or bool, default="auto"
        ``"auto"`` denoises a block that `positions` locates, or whose neighbouring
        columns agree beyond chance, unless it is already segmented.
    wavelet : {"haar", "spline"}, default="haar"
        As in :class:`~sklearn_omics.preprocessing.WaveletDenoiser`.
    positions : DataFrame, default=None
        By feature: ``chromosome``, and ``position`` or ``start`` and ``end``. Without
        it, a block's columns are one chromosome, in their order.
    center : bool, default=True
        Subtract each feature's mean.
    output : {"scores", "features"}, default="scores"
        One score a component, or the retained features, denoised, in input units and
        with their gaps filled.
    verbose : bool, default=False
        Show progress.

    Attributes
    ----------
    support_ : ndarray of bool, of shape (n_components, n_features)
        The features that each component retains.
    angles_ : ndarray of shape (n_components,)
        From pi/4, a pattern of the first block alone, to -pi/4, one of the second.
    components_ : ndarray of shape (n_components, n_features)
        Each retained feature's loading, in input units for a score of one.
        ``loadings_`` is its labelled transpose.
    blocks_ : dict of str to ndarray
        The columns of the two blocks.
    denoised_ : dict of str to bool
        Whether each block is denoised.
    n_components_ : int
        Number of components.
    n_features_in_ : int
        Number of columns seen in :meth:`fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if they had any.

    Notes
    -----
    The paper's supplement is lost, so the ranking of features, the wavelet's settings
    and the scores of new samples are reconstructions.

    Examples
    --------
    >>> from sklearn_omics import WaveletGSVDShaving
    >>> from sklearn_omics.datasets import make_amplicons
    >>> data = make_amplicons(random_state=0)
    >>> model = WaveletGSVDShaving(n_features_to_select=75).fit(data.X)
    >>> kept = data.X.columns[model.get_support()].str.partition(":")
    >>> bool(kept.isin(data.genes, level=2).mean() > 0.9)
    True
    """

    _prefix = "gsvd"

    def __init__(
        self,
        n_components: int = 1,
        *,
        blocks: Any = None,
        n_features_to_select: Any = 50,
        angle: str = "dominant",
        rank: int | str = "auto",
        denoise: bool | str = "auto",
        wavelet: str = "haar",
        positions: pd.DataFrame | None = None,
        center: bool = True,
        output: str = "scores",
        verbose: bool = False,
    ) -> None:
        self.n_components = n_components
        self.blocks = blocks
        self.n_features_to_select = n_features_to_select
        self.angle = angle
        self.rank = rank
        self.denoise = denoise
        self.wavelet = wavelet
        self.positions = positions
        self.center = center
        self.output = output
        self.verbose = verbose

    def get_support(self, indices: bool = False) -> NDArray:
        """Say which columns any component retains.

        Parameters
        ----------
        indices : bool, default=False
            Return positions in place of a mask.

        Returns
        -------
        ndarray
            The mask, or the positions.
        """
        self._check_fitted()
        support = self.support_.max(axis=0)
        return support.nonzero()[0] if indices else support

    def get_feature_names_out(self, input_features: Any = None) -> NDArray:
        """Name the components, or the retained features.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in :meth:`fit`.

        Returns
        -------
        ndarray of str
            The names.
        """
        if self.output == "features":
            return self._input_names(input_features)[self.get_support()]
        return super().get_feature_names_out(input_features)

    def members(self) -> pd.DataFrame:
        """List each component's retained features, strongest first.

        Returns
        -------
        DataFrame
            ``component``, ``feature`` and ``loading``.
        """
        self._check_fitted()
        cells = self._member_cells(self.support_)
        return self._member_table(cells, loading=self.components_[cells])

    @property
    def _needed(self) -> NDArray | None:
        return self._unless_all(covered(self.blocks_))

    def _members(self) -> NDArray:
        return self.support_

    def _feature_weights(self) -> pd.DataFrame:
        return super()._feature_weights() / self.scale_[:, None]

    def _scores(self, table: Table) -> NDArray:
        return super()._scores(self._denoised(table))

    def _output(self, table: Table) -> Any:
        if self.output == "scores":
            return self._checked_scores(table)
        table.require_observed(self._needed)
        support = self.get_support(indices=True)
        kept = self._denoised(table).take(support)
        filled = np.where(
            np.isnan(kept.values), self.denoised_mean_[support], kept.values
        )
        return kept.with_values(filled).to_output()

    def _denoised(self, table: Table) -> Table:
        if not self.loci_:
            return table
        values = table.values.copy()
        # A feature that training never saw has no mean, and takes the typical one.
        seen = self.moments_.observed > 0
        means = self.mean_.copy()
        for part in self.blocks_.values():
            means[part[~seen[part]]] = np.median(means[part])
        for name, loci in self.loci_.items():
            columns = as_slice(self.blocks_[name][loci.features])
            values[:, columns] = denoise_rows(
                values[:, columns],
                loci.by_chromosome,
                self.wavelet,
                means=means[columns],
            )
        return Table(values, table.columns, table.index, table.levels, table.complete)

    def _fit(self, table: Table) -> None:
        targets, rank = self._check_parameters()
        self.blocks_ = resolve_blocks(self.blocks, table)
        if len(self.blocks_) != 2:
            raise ValueError(
                f"Shaving takes two blocks, but got {preview(self.blocks_)}. Choose "
                "two with blocks=, and pass clinical columns round with WithCovariates."
            )
        for part in self.blocks_.values():
            table.take(part).require_numeric("WaveletGSVDShaving")
        table.require_observed(self._needed)
        resolve_n_components(
            self.n_components, table.shape[0] - self.center, table.shape
        )
        self.loci_ = self._blocks_to_denoise(table)
        self.denoised_ = {name: name in self.loci_ for name in self.blocks_}

        table = self._denoised(table)
        design, columns = self._balance(table)
        pair = [_transposed(design.take(part)) for part in columns]
        shaves: list[Shave] = []
        for _ in progress(range(self.n_components), "Components", self.verbose):
            if (found := shave(pair, targets, self.angle, rank)) is None:
                resolve_n_components(self.n_components, len(shaves), table.shape)
                break
            shaves.append(found)
        del pair

        features, root = np.concatenate(columns), np.sqrt(table.shape[0])
        self.n_components_ = len(shaves)
        self.angles_ = np.array([own.angle for own in shaves])
        self.support_ = np.zeros((len(shaves), table.shape[1]), dtype=bool)
        self.components_ = np.zeros(self.support_.shape)
        for number, own in enumerate(shaves):
            kept = features[own.retained]
            self.support_[number, kept] = True
            self.components_[number, kept] = (
                own.loadings[own.retained] / design.factor[kept] / root
            )
        weights = np.zeros(self.components_.T.shape)
        weights[features] = composed_weights(shaves) * root
        self._learn_scorers(design, table, weights)

    def _balance(self, table: Table) -> tuple[Standardized, list[NDArray]]:
        """Give each block a unit sum of squares; also return its varying columns."""
        moments = self.moments_
        if self.loci_:
            moments = column_moments(table.values, complete=table.complete)
        self.denoised_mean_, mean = moments.mean, self.center * moments.mean
        self.scale_, factor, columns = (
            np.ones(table.shape[1]),
            np.zeros(table.shape[1]),
            [],
        )
        for name, part in self.blocks_.items():
            part = part[(self.moments_.std[part] > 0) & (moments.std[part] > 0)]
            require_variation(name, len(part) > 0)
            squares = moments.std[part] ** 2 + (moments.mean - mean)[part] ** 2
            self.scale_[part] = np.sqrt(
                table.shape[0] * squares @ moments.observed[part]
            )
            factor[part] = 1 / self.scale_[part]
            columns.append(part)
        return Standardized(table.values, mean, factor, None, table.complete), columns

    def _blocks_to_denoise(self, table: Table) -> dict[str, Loci]:
        if not self.denoise:
            return {}
        blocks = {name: table.named().take(part) for name, part in self.blocks_.items()}
        if self.positions is None:
            loci = {
                name: Loci.in_given_order(own.shape[1]) for name, own in blocks.items()
            }
        else:
            loci = _locate(self.positions, blocks)
        if self.denoise != "auto":
            return loci
        loci = {
            name: own
            for name, own in loci.items()
            if not is_segmented(blocks[name].values[:, own.features[:5000]])
        }
        if self.positions is not None or not loci:
            return loci
        ordered = {
            name: order_z_score(own.values) > _MIN_ORDER_Z_SCORE
            for name, own in blocks.items()
        }
        # The same features in the same order: either block vouches for both.
        if same_names(*(bare_names(own.names) for own in blocks.values())):
            return loci if any(ordered.values()) else {}
        return {name: own for name, own in loci.items() if ordered[name]}

    def _check_parameters(self) -> tuple[list[int], int | None]:
        """Return each block's number of features, and the rank of the GSVD."""
        check_count(self.n_components, "n_components")
        check_option(self.angle, "angle", ("dominant", "max", "zero", "min"))
        check_option(self.denoise, "denoise", ("auto", True, False))
        check_option(self.wavelet, "wavelet", WAVELETS)
        check_option(self.center, "center", (True, False))
        check_option(self.output, "output", ("scores", "features"))
        targets = as_list(self.n_features_to_select)
        if len(targets) not in (1, 2):
            raise ValueError("n_features_to_select must be one count, or one a block.")
        for target in targets:
            check_count(target, "n_features_to_select")
        ranks: dict[Any, int | None] = {
            "auto": 1 if self.angle == "dominant" else 3,
            "full": None,
        }
        if isinstance(self.rank, str):
            check_option(self.rank, "rank", ranks)
        else:
            check_count(self.rank, "rank")
            ranks[self.rank] = self.rank
        return (2 * targets)[:2], ranks[self.rank]


def _transposed(matrix: Standardized) -> NDArray:
    rows = np.empty(matrix.shape[::-1], dtype=matrix.values.dtype)
    for part in chunks(*rows.shape):
        rows[part] = matrix.dense(columns=part).T
    return rows


def _locate(positions: pd.DataFrame, blocks: dict[str, Table]) -> dict[str, Loci]:
    """Locate the features of each block. One block may have none that are listed."""
    loci = {}
    for number, (name, own) in enumerate(blocks.items()):
        try:
            loci[name] = Loci.find(positions, own.names)
        except NothingLocatedError:
            if number and not loci:
                raise
    return loci
