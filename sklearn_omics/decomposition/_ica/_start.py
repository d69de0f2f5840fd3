"""Where the variational fit starts: gene scales, a subspace and a rotation."""

from __future__ import annotations

import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import polygamma
from sklearn.decomposition import fastica
from sklearn.exceptions import ConvergenceWarning

from sklearn_omics._core.linalg import Moments, chunks
from sklearn_omics.decomposition._spectra import spectrum

_GAUSSIAN_LOG_COSH = 0.374567  # the mean of log cosh over a standard normal
# The smallest noise variance, as a share of the mean square of the data.
NOISE_FLOOR = 1e-9


class Subspace(NamedTuple):
    """A factor analysis of the samples' covariance."""

    noise: NDArray  # one variance a sample
    sources: NDArray  # components x genes: white principal scores


def mean_weights(precision: NDArray) -> NDArray:
    """Return the weights of the samples in each gene's mean."""
    return precision / precision.sum()


def find_subspace(values: NDArray, max_rank: int, n_rounds: int = 6) -> Subspace:
    """Alternate between the samples' noise and the eigenvalues above its edge.

    Whitened noise has no eigenvalue much over ``(1 + sqrt(n / p))^2``.
    """
    n_samples, n_genes = values.shape
    gram = None
    if n_samples <= n_genes:
        gram = (values @ values.T).astype(np.float64) / n_genes
    squares = np.vecdot(values, values).astype(np.float64) / n_genes
    floor = NOISE_FLOOR * squares.mean() + 1e-30
    noise = np.maximum(squares, floor)
    edge = 1.01 * (1 + np.sqrt((n_samples - 1) / n_genes)) ** 2
    for _ in range(n_rounds):
        weights = mean_weights(1 / noise)
        whitening = noise[:, None] ** -0.5
        eigenvalues, axes, total = _whitened_spectrum(values, gram, weights, whitening)
        rank = min(np.count_nonzero(eigenvalues > edge), max_rank)
        eigenvalues = eigenvalues[:rank]
        axes = axes[:, :rank]
        # Least squares on what the axes leave converges faster than their EM update.
        residual = total - np.square(axes) @ eigenvalues
        freedom = np.maximum(1 - weights - np.square(axes).sum(axis=1), 0.02)
        noise = np.maximum(noise * residual / freedom, floor)
        noise = np.maximum(noise, 0.02 * np.median(noise))
    # The axes are orthogonal to the weights' roots, so the gene means drop out.
    unmixing = (axes * whitening / np.sqrt(eigenvalues)).T
    sources = (unmixing.astype(values.dtype) @ values).astype(np.float64)
    skew = np.vecdot(sources, np.square(sources))
    return Subspace(noise, sources * np.where(skew < 0, -1, 1)[:, None])


def _whitened_spectrum(
    values: NDArray, gram: NDArray | None, weights: NDArray, whitening: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Return the eigenvalues, axes and diagonal of the centred, whitened covariance."""
    if gram is not None:
        centred = gram - weights @ gram
        centred = (centred - (centred @ weights)[:, None]) * whitening * whitening.T
        return *spectrum(centred), centred.diagonal()
    whitened = (values - weights @ values) * whitening / np.sqrt(values.shape[1])
    eigenvalues, gene_axes = spectrum(whitened.T @ whitened)
    axes = whitened @ gene_axes / np.sqrt(eigenvalues)
    return eigenvalues, axes, np.vecdot(whitened, whitened)


def equalize_noise(
    values: NDArray, gaps: tuple[NDArray, ...], moments: Moments
) -> NDArray:
    """Rescale standardised genes, in place, to equal noise; return their new scales.

    Each sample loses its mean, and the gaps get a low-rank guess.
    """
    n_samples, n_genes = values.shape
    max_rank = min(n_samples // 2, n_genes // 2, 100)
    scale = moments.std
    for _ in range(3):
        offsets = values.mean(axis=1, keepdims=True)
        values -= offsets
        subspace = find_subspace(values, max_rank, n_rounds=3)
        if len(gaps[0]):
            _guess_gaps(values, gaps, subspace.sources.astype(values.dtype))
        variance, freedom = _residual_variances(values, subspace, moments.observed)
        log_variance = _shrink(np.log(variance) + 2 * np.log(scale), freedom)
        new_scale = np.exp(log_variance / 2)
        values += offsets
        values *= (scale / new_scale).astype(values.dtype)
        scale = new_scale
    values -= values.mean(axis=1, keepdims=True)
    return scale


def remove_profile(values: NDArray, profile: NDArray) -> NDArray | None:
    """Take the gene means' `profile` out of centred genes of unit noise, in place.

    Return each sample's amount of it, which is one on average; or ``None`` if the
    profile does not stand out of the noise. Left to compete with the other sources, it
    would be spread over several of them.
    """
    centred = profile - profile.mean()
    if centred.var() < 2 / len(values):
        return None
    excess = values @ (centred / (centred @ centred)).astype(values.dtype)
    for rows in chunks(*values.shape):
        values[rows] -= np.outer(excess[rows], centred)
    return 1 + excess


def _guess_gaps(values: NDArray, gaps: tuple[NDArray, ...], sources: NDArray) -> None:
    """Fill the gaps, in place, by a few rounds of alternating least squares."""
    n_genes = values.shape[1]
    for _ in range(3):
        amounts = values @ sources.T / n_genes
        sources = np.linalg.pinv(amounts) @ values
        values[gaps] = (amounts @ sources)[gaps]
        sources = np.linalg.qr(sources.T)[0].T * n_genes**0.5


def _residual_variances(
    values: NDArray, subspace: Subspace, observed: NDArray
) -> tuple[NDArray, NDArray]:
    """Return each gene's variance outside the subspace, and its degrees of freedom."""
    n_samples, n_genes = values.shape
    whitening = np.sqrt(subspace.noise.mean() / subspace.noise)[:, None]
    amounts = values @ subspace.sources.T.astype(values.dtype)
    terms = np.column_stack([np.ones(n_samples), amounts])
    basis = (np.linalg.qr(terms * whitening)[0] * whitening).astype(values.dtype)
    total = np.einsum("t,tg,tg->g", np.square(whitening[:, 0]), values, values)
    residual = total - np.square(basis.T @ values).sum(axis=0)
    residual = np.maximum(residual, 100 * np.finfo(values.dtype).eps * total + 1e-12)
    # A gene that shapes the subspace is fitted too well by it.
    leverage = np.square(subspace.sources).sum(axis=0) / n_genes
    freedom = np.maximum(observed * n_samples - terms.shape[1], 1)
    return residual / np.maximum(1 - leverage, 0.1) / freedom, freedom


def _shrink(log_variances: NDArray, freedom: NDArray) -> NDArray:
    """Pull estimates together, as far as chance explains their spread."""
    chance = polygamma(1, freedom.mean() / 2)  # the variance of a log chi-squared
    center = log_variances.mean()
    excess = max(log_variances.var() - chance, 0)
    trust = excess / (excess + chance * freedom.mean() / freedom)
    return center + trust * (log_variances - center)


def rotate(sources: NDArray, rng: np.random.Generator) -> NDArray:
    """Turn white sources towards independence, and off any saddle between two."""
    n_components = len(sources)
    if n_components < 2:
        return sources
    with warnings.catch_warnings():
        # It is only a start: the variational fit goes on turning.
        warnings.simplefilter("ignore", ConvergenceWarning)
        unmixing = fastica(
            sources.T.astype(np.float32),
            whiten=False,
            w_init=rng.standard_normal((n_components, n_components)).astype(np.float32),
            max_iter=40,
            tol=1e-3,
            compute_sources=False,
        )[1]
    sources = unmixing @ sources
    # At a saddle two sources are equal mixes of the true ones, so their squares agree.
    half_turn = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    dependence = np.triu(np.corrcoef(np.square(sources) + 1e-9 * sources), 1)
    for pair in np.argwhere(dependence > 0.1)[: 3 * n_components]:
        turned = half_turn @ sources[pair]
        if _contrast(turned) > _contrast(sources[pair]):
            sources[pair] = turned
    return sources


def _contrast(sources: NDArray) -> float:
    """Measure how far white sources are from Gaussian ones."""
    log_cosh = np.logaddexp(sources, -sources).mean(axis=1) - np.log(2)
    return np.square(log_cosh - _GAUSSIAN_LOG_COSH).sum()
