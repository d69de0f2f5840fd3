"""The WaveletDenoiser transformer."""

from __future__ import annotations

from typing import Any

import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.messages import check_option
from sklearn_omics._core.wavelets import WAVELETS, denoise_rows
from sklearn_omics.preprocessing._along_genome import GenomeTransformer


class WaveletDenoiser(GenomeTransformer):
    """Smooth each sample along the genome, keeping its steps and dropping outliers.

    Every sample is treated on its own, chromosome by chromosome, with a noise level
    taken from its neighbouring differences. Missing values stay missing, and segmented
    rows are unchanged.

    Parameters
    ----------
    wavelet : {"haar", "spline"}, default="haar"
        ``"haar"`` removes outliers once, then shrinks an undecimated Haar transform.
        ``"spline"`` is the paper's robust smoother-cleaner, as far as it can be
        reconstructed; it blurs short runs more.
    n_levels : int, default=None
        The depth of the transform: by default three for Haar and four for splines.
        Fewer levels keep shorter runs of features.
    positions : DataFrame, default=None
        By feature: ``chromosome``, and ``position`` or ``start`` and ``end``. Features
        that it lacks pass through. Named features need it; the columns of an array
        count as one chromosome, in their order.
    block : str, default=None
        Denoise this block, and pass the others through.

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
    >>> from sklearn_omics.datasets import make_amplicons
    >>> from sklearn_omics.preprocessing import WaveletDenoiser
    >>> data = make_amplicons(noise=1, random_state=0)
    >>> denoiser = WaveletDenoiser(positions=data.positions)
    >>> smooth = denoiser.fit_transform(data.copy_number)
    >>> bool(((smooth - data.true_copy_number) ** 2).mean(axis=None) < 0.15)
    True
    """

    def __init__(
        self,
        wavelet: str = "haar",
        *,
        n_levels: int | None = None,
        positions: pd.DataFrame | None = None,
        block: Any = None,
    ) -> None:
        self.wavelet = wavelet
        self.n_levels = n_levels
        self.positions = positions
        self.block = block

    def _check_parameters(self) -> None:
        check_option(self.wavelet, "wavelet", WAVELETS)
        check_option(self.n_levels, "n_levels", (None, *range(1, 9)))

    def _transform_ordered(self, values: NDArray) -> NDArray:
        return denoise_rows(
            values, self._loci_.by_chromosome, self.wavelet, self.n_levels
        )
