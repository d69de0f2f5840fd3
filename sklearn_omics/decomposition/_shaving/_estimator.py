"""The WaveletGSVDShaving estimator."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import (
    as_list,
    covered,
    named_covariates,
    resolve_blocks,
)
from sklearn_omics._core.hooks import LinearForm
from sklearn_omics._core.linalg import Standardized, as_slice, chunks, column_moments
from sklearn_omics._core.linear import not_linear
from sklearn_omics._core.messages import check_count, check_option, preview
from sklearn_omics._core.parallel import progress
from sklearn_omics._core.table import Table
from sklearn_omics._core.wavelets import WAVELETS, denoise_rows
from sklearn_omics.decomposition._base import (
    LinearDecomposition,
    report_constant_blocks,
    resolve_n_components,
)
from sklearn_omics.decomposition._shaving._gsvd import gsvd
from sklearn_omics.decomposition._shaving._order import loci_to_denoise
from sklearn_omics.decomposition._shaving._solver import Shave, Shaver, composed_weights

# Loadings average the samples' noise away, so they bear coarser wavelets than a sample.
_LOADING_LEVELS = 4


class WaveletGSVDShaving(LinearDecomposition):
    """Shave two blocks down to the features that carry one pattern over the samples.

    Each sample is denoised along the genome. A generalised SVD then picks a pattern,
    each block drops the tenth of its features that follow it least, and so on.

    Parameters
    ----------
    n_components : int, default=1
        Number of patterns. Each is sought after the earlier ones are removed.
    blocks : list, dict or int, default=None
        Two blocks; by default the column prefixes. Other columns are ignored. The
        dominant pattern can also be sought in more than two.
    n_features_to_select : int or list of int, default=50
        How many features a block keeps for each component: one count, or one a block.
    angle : {"dominant", "max", "zero", "min"}, default="dominant"
        The strongest joint pattern, which is ordinary gene shaving of the balanced
        blocks; or the one most specific to the first block, most evenly shared, or
        most specific to the second.
    rank : int, "auto" or "full", default="auto"
        How many of the strongest dimensions the GSVD sees: one for ``"dominant"``, and
        else three. ``"max"`` and ``"min"`` look further if none of them leans to their
        block. ``"full"`` is the paper's choice, in which noise competes too.
    denoise : "auto" or bool, default="auto"
        ``"auto"`` denoises a block that `positions` locates, or whose columns show that
        they follow the genome, unless it is already segmented. ``True`` denoises every
        block, and refuses named features whose order is neither given nor evident.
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
        They are NaN with more than two blocks.
    components_ : ndarray of shape (n_components, n_features)
        Each retained feature's loading, in input units for a score of one.
        ``loadings_`` is its labelled transpose.
    blocks_ : dict of str to ndarray
        The columns of the blocks.
    denoised_ : dict of str to bool
        Whether each block is denoised.
    n_left_out_ : int
        Number of training samples that each made a pattern nearly alone, and were left
        out of the search from then on. They are scored like new samples.
    scale_ : ndarray of shape (n_features,)
        What each feature is divided by, to give its block a unit sum of squares.
    n_components_ : int
        Number of components.
    mean_ : ndarray of shape (n_features,)
        Each feature's mean in training.
    moments_ : named tuple of ndarray
        Their ``mean``, ``std`` and share ``observed``, for checking another cohort.
    levels_ : dict of int to list
        The categories of each categorical column that the model uses, by position.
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

    def smooth(self, X: Any) -> pd.DataFrame:
        """Give samples as the shaving sees them, denoised along the genome.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            Any samples; their features are matched by name.

        Returns
        -------
        DataFrame of shape (n_samples, n_features)
            In input units. A block that ``denoised_`` does not mark is unchanged.
        """
        return self._denoised(self._align(X)).copy().to_frame()

    def angular_spectrum(self, X: Any) -> NDArray:
        """Give the angles of every pattern of the two blocks, before any shaving.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            The training samples.

        Returns
        -------
        ndarray
            The angles of the full :func:`gsvd` of the denoised, balanced blocks.
        """
        values = self._denoised(self._align(X)).values
        if len(self._scorers_) != 2:
            raise ValueError(
                f"Angles compare two blocks, but this model has {len(self._scorers_)} "
                "that vary. Choose two with blocks=."
            )
        first, second = (
            Standardized(values[:, scorer.columns], scorer.mean, scorer.factor).dense()
            for scorer in self._scorers_
        )
        return gsvd(first.T, second.T).angles

    def fold_linear_form(self, form: LinearForm) -> LinearForm:
        """Express a linear score of the output in terms of the input columns.

        Parameters
        ----------
        form : LinearForm
            A form on the scores, or on the retained features.

        Returns
        -------
        LinearForm
            The form that gives a complete row the same score.

        Raises
        ------
        ValueError
            If a block is denoised, since wavelet shrinkage is not linear.
        """
        self._check_fitted()
        if self._loci_:
            raise not_linear(
                self, "Its wavelets are the cause: refit with denoise=False."
            )
        if self.output == "features":
            return form.placed(self.get_support(indices=True), self.n_features_in_)
        return super().fold_linear_form(form)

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
        means = self._denoised_mean_[support]
        filled = np.where(np.isnan(kept.values), means, kept.values)
        return kept.with_values(filled).to_output()

    def _denoised(self, table: Table) -> Table:
        if not self._loci_:
            return table
        values = table.values.copy()
        # A feature that training never saw has no mean, and takes the typical one.
        seen = self.moments_.observed > 0
        means = self.mean_.copy()
        for name, loci in self._loci_.items():
            positions = self.blocks_[name]
            means[positions[~seen[positions]]] = np.median(means[positions])
            columns = as_slice(positions[loci.features])
            values[:, columns] = denoise_rows(
                values[:, columns],
                loci.by_chromosome,
                self.wavelet,
                means=means[columns],
            )
        return replace(table, values=values)

    def _columns_to_use(self, table: Table) -> NDArray:
        self._check_parameters()
        self.blocks_ = resolve_blocks(self.blocks, table)
        columns = covered(self.blocks_)
        more_allowed = self.angle == "dominant" and not (
            np.isin(named_covariates(table), columns).any()
        )
        if len(self.blocks_) < 2 or (len(self.blocks_) > 2 and not more_allowed):
            raise ValueError(
                f"Shaving takes two blocks, but got {preview(self.blocks_)}. Choose "
                "two with blocks=, and pass clinical columns round with WithCovariates."
            )
        for positions in self.blocks_.values():
            table.take(positions).require_numeric("WaveletGSVDShaving")
        return columns

    def _fit(self, table: Table) -> None:
        n_samples = table.shape[0]
        rank = n_samples - 1 if self.center else n_samples
        resolve_n_components(self.n_components, rank, table.shape)
        blocks = {name: table.take(columns) for name, columns in self.blocks_.items()}
        self._loci_ = loci_to_denoise(blocks, self.positions, self.denoise)
        self.denoised_ = {name: name in self._loci_ for name in self.blocks_}

        denoised = self._denoised(table)
        design, columns = self._balance(denoised)
        shaves = self._shave(table, design, columns)
        self.n_components_ = len(shaves)
        self.angles_ = np.array([shave.angle for shave in shaves])
        if len(columns) > 2:
            self.angles_[:] = np.nan
        features = np.concatenate(columns)
        self.support_ = np.zeros((len(shaves), table.shape[1]), dtype=bool)
        self.components_ = np.zeros(self.support_.shape)
        for number, shave in enumerate(shaves):
            kept = features[shave.retained]
            self.support_[number, kept] = True
            loadings = shave.loadings[shave.retained]
            self.components_[number, kept] = loadings * self.scale_[kept]
        weights = np.zeros(self.components_.T.shape)
        weights[features] = composed_weights(shaves)
        self._learn_scorers(design, denoised, weights)

    def _balance(self, table: Table) -> tuple[Standardized, list[NDArray]]:
        """Give each block a unit sum of squares; also return its varying columns."""
        n_samples, n_features = table.shape
        moments = self.moments_
        if self._loci_:
            moments = column_moments(table.values, complete=table.complete)
        self._denoised_mean_ = moments.mean
        mean = moments.mean if self.center else np.zeros(n_features)
        squares = (moments.std**2 + (moments.mean - mean) ** 2) * moments.observed
        varies = (self.moments_.std > 0) & (moments.std > 0)
        columns = {
            name: positions[varies[positions]]
            for name, positions in self.blocks_.items()
        }
        constant = [name for name, positions in columns.items() if not len(positions)]
        report_constant_blocks(constant, len(columns))
        self.scale_ = np.ones(n_features)
        factor = np.zeros(n_features)
        for positions in columns.values():
            self.scale_[positions] = np.sqrt(n_samples * squares[positions].sum())
            factor[positions] = 1 / self.scale_[positions]
        design = Standardized(table.values, mean, factor, complete=table.complete)
        return design, list(columns.values())

    def _shave(
        self, table: Table, design: Standardized, columns: list[NDArray]
    ) -> list[Shave]:
        rank = self._gsvd_rank()
        evidence = None
        if self._loci_ and self.wavelet == "haar" and rank == 1:
            evidence = partial(self._loading_profiles, table, design.factor, columns)
        shaver = Shaver(
            [_transposed(design.take(positions)) for positions in columns],
            self._targets(),
            angle=self.angle,
            rank=rank,
            center=self.center,
            evidence=evidence,
        )
        shaves: list[Shave] = []
        for _ in progress(range(self.n_components), "Components", self.verbose):
            shave = shaver.next_component()
            if shave is None:
                break
            shaves.append(shave)
        resolve_n_components(self.n_components, len(shaves), table.shape)
        self.n_left_out_ = int(np.count_nonzero(~shaver.in_use))
        return shaves

    def _loading_profiles(
        self, table: Table, factor: NDArray, columns: list[NDArray], pattern: NDArray
    ) -> list[NDArray | None]:
        """Denoise the raw features' loadings on a pattern, along the genome.

        A single sample is too noisy to show where a run of features ends. The loadings
        show it better, and are added to those of the denoised samples.
        """
        mean = self.mean_ if self.center else np.zeros(len(factor))
        raw = Standardized(table.values, mean, factor, complete=table.complete)
        loadings = raw.transposed_dot(pattern[:, None]).T
        for name, loci in self._loci_.items():
            located = self.blocks_[name][loci.features]
            loadings[:, located] = denoise_rows(
                loadings[:, located], loci.by_chromosome, "haar", _LOADING_LEVELS
            )
        return [
            loadings[0, positions] if self.denoised_[name] and len(positions) else None
            for name, positions in zip(self.blocks_, columns, strict=True)
        ]

    def _check_parameters(self) -> None:
        check_count(self.n_components, "n_components")
        check_option(self.angle, "angle", ("dominant", "max", "zero", "min"))
        check_option(self.denoise, "denoise", ("auto", True, False))
        check_option(self.wavelet, "wavelet", WAVELETS)
        check_option(self.center, "center", (True, False))
        check_option(self.output, "output", ("scores", "features"))
        if isinstance(self.rank, str):
            check_option(self.rank, "rank", ("auto", "full"))
        else:
            check_count(self.rank, "rank")
        for target in as_list(self.n_features_to_select):
            check_count(target, "n_features_to_select")

    def _gsvd_rank(self) -> int | None:
        """Return how many dimensions the GSVD sees, or ``None`` for all."""
        if self.rank == "auto":
            return 1 if self.angle == "dominant" else 3
        return None if self.rank == "full" else int(self.rank)

    def _targets(self) -> list[int]:
        """Return how many features each block keeps."""
        targets = as_list(self.n_features_to_select)
        if len(targets) == 1:
            return targets * len(self.blocks_)
        if len(targets) != len(self.blocks_):
            raise ValueError("n_features_to_select must be one count, or one a block.")
        return targets


def _transposed(matrix: Standardized) -> NDArray:
    """Form a block as features by samples, in its own precision."""
    rows = np.empty(matrix.shape[::-1], dtype=matrix.values.dtype)
    for columns in chunks(*rows.shape):
        rows[columns] = matrix.dense(columns=columns).T
    return rows
