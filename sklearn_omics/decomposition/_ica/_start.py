"""Where the variational fit starts: gene scales, a subspace and a rotation."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import polygamma
from sklearn.decomposition import fastica
from sklearn.exceptions import ConvergenceWarning

from sklearn_omics._core.linalg import Moments, spectrum

_GAUSSIAN_LOG_COSH = 0.374567
# The smallest noise variance, as a share of the mean square of the data.
NOISE_FLOOR = 1e-9


class Subspace(NamedTuple):
    """A factor analysis of the samples' covariance."""

    noise: NDArray  # one variance a sample
    sources: NDArray  # components x genes: white principal scores


def sample_weights(precision: NDArray, center: bool) -> NDArray:
    """Return the weights of the samples in each gene's mean; zero without means."""
    return precision / precision.sum() * center


def find_subspace(
    values: NDArray, center: bool, max_rank: int, n_rounds: int = 6
) -> Subspace:
    """Alternate between the samples' noise and the eigenvalues above its edge."""
    n_samples, n_genes = values.shape
    wide = n_samples <= n_genes
    gram = (values @ values.T).astype(np.float64) / n_genes if wide else np.empty(0)
    squares = np.vecdot(values, values).astype(np.float64) / n_genes
    floor = NOISE_FLOOR * squares.mean() + 1e-30
    noise = np.maximum(squares, floor)
    edge = 1.01 * (1 + np.sqrt((n_samples - center) / n_genes)) ** 2
    for _ in range(n_rounds):
        weights, root = sample_weights(1 / noise, center), noise[:, None] ** -0.5
        if wide:
            centred = gram - weights @ gram
            centred = (centred - (centred @ weights)[:, None]) * root * root.T
            (eigenvalues, axes), total = spectrum(centred), centred.diagonal()
        else:
            whitened = (values - weights @ values) * root / np.sqrt(n_genes)
            eigenvalues, axes = spectrum(whitened.T @ whitened)
            axes, total = (
                whitened @ axes / eigenvalues**0.5,
                np.vecdot(whitened, whitened),
            )
        rank = min(np.count_nonzero(eigenvalues > edge), max_rank)
        eigenvalues, axes = eigenvalues[:rank], axes[:, :rank]
        # Least squares on what the axes leave converges faster than their EM update.
        left = total - np.square(axes) @ eigenvalues
        freedom = np.maximum(1 - weights - np.square(axes).sum(axis=1), 0.02)
        noise = np.maximum(noise * left / freedom, floor)
        noise = np.maximum(noise, 0.02 * np.median(noise))
    # The axes are orthogonal to the weights' roots, so the gene means drop out.
    sources = ((axes * root / eigenvalues**0.5).T.astype(values.dtype) @ values).astype(
        float
    )
    skew = np.vecdot(sources, np.square(sources))
    return Subspace(noise, sources * np.where(skew < 0, -1, 1)[:, None])


def equalize_noise(
    values: NDArray, gaps: tuple[NDArray, ...], moments: Moments, center: bool
) -> NDArray:
    """Rescale standardised genes, in place, to equal noise; return their new scales.

    Each sample loses its mean, and the gaps get a low-rank guess.
    """
    (n_samples, n_genes), dtype = values.shape, values.dtype
    scale, max_rank = moments.std, min(n_samples // 2, n_genes // 2, 100)
    for _ in range(3):
        offsets = values.mean(axis=1, keepdims=True)
        values -= offsets
        subspace = find_subspace(values, center, max_rank, n_rounds=3)
        sources = subspace.sources.astype(dtype)
        for _ in range(3 if len(gaps[0]) else 0):
            amounts = values @ sources.T / n_genes
            sources = np.linalg.pinv(amounts) @ values
            values[gaps] = (amounts @ sources)[gaps]
            sources = np.linalg.qr(sources.T)[0].T * n_genes**0.5
        variance, freedom = _residual_variances(
            values, subspace, center, moments.observed
        )
        new_scale = np.exp(_shrink(np.log(variance) + 2 * np.log(scale), freedom) / 2)
        change = scale / new_scale
        values += offsets
        values *= change.astype(dtype)
        scale = new_scale
    values -= values.mean(axis=1, keepdims=True)
    return scale


def _residual_variances(
    values: NDArray, subspace: Subspace, center: bool, observed: NDArray
) -> tuple[NDArray, NDArray]:
    """Return each gene's variance outside the subspace, and its degrees of freedom."""
    n_samples, n_genes = values.shape
    root = np.sqrt(subspace.noise.mean() / subspace.noise)[:, None]
    amounts = values @ subspace.sources.T.astype(values.dtype)
    terms = np.column_stack([np.ones((n_samples, int(center))), amounts])
    basis = (np.linalg.qr(terms * root)[0] * root).astype(values.dtype)
    total = np.einsum("t,tg,tg->g", np.square(root[:, 0]), values, values)
    residual = total - np.square(basis.T @ values).sum(axis=0)
    residual = np.maximum(residual, 100 * np.finfo(values.dtype).eps * total + 1e-12)
    # A gene that shapes the subspace is fitted too well by it.
    leverage = np.square(subspace.sources).sum(axis=0) / n_genes
    freedom = np.maximum(observed * n_samples - terms.shape[1], 1)
    return residual / np.maximum(1 - leverage, 0.1) / freedom, freedom


def _shrink(log_variances: NDArray, freedom: NDArray) -> NDArray:
    """Pull estimates together, as far as chance explains their spread."""
    chance, center = polygamma(1, freedom.mean() / 2), log_variances.mean()
    excess = max(log_variances.var() - chance, 0)
    trust = excess / (excess + chance * freedom.mean() / freedom)
    return center + trust * (log_variances - center)


def rotate(sources: NDArray, rng: np.random.Generator) -> NDArray:
    """Turn white sources towards independence, and off any saddle between two."""
    if len(sources) < 2:
        return sources
    with warnings.catch_warnings():
        # It is only a start: the variational fit goes on turning.
        warnings.simplefilter("ignore", ConvergenceWarning)
        unmixing = fastica(
            sources.T.astype(np.float32),
            whiten=False,
            w_init=rng.standard_normal((len(sources), len(sources))).astype(np.float32),
            max_iter=40,
            tol=1e-3,
            compute_sources=False,
        )[1]
    sources = unmixing @ sources
    turn = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    dependence = np.triu(np.corrcoef(np.square(sources) + 1e-9 * sources), 1)
    for pair in np.argwhere(dependence > 0.1)[: 3 * len(sources)]:
        if _contrast(turned := turn @ sources[pair]) > _contrast(sources[pair]):
            sources[pair] = turned
    return sources


def _contrast(sources: NDArray) -> float:
    log_cosh = np.logaddexp(sources, -sources).mean(axis=1) - np.log(2)
    return np.square(log_cosh - _GAUSSIAN_LOG_COSH).sum()
