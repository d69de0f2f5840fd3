"""Where the variational fit starts: gene scales, a subspace and a rotation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import polygamma

from sklearn_omics._core.linalg import Moments, Standardized, chunks
from sklearn_omics.decomposition._spectra import spectrum

_MAX_TURNS = 100
_SETTLED_COSINE = 1 - 1e-4
# The smallest noise variance, as a share of the mean square of the data.
NOISE_FLOOR = 1e-9


class Subspace(NamedTuple):
    """A factor analysis of the samples' covariance."""

    noise: NDArray  # one variance a sample
    sources: NDArray  # components x genes: white principal scores


def mean_weights(precision: NDArray) -> NDArray:
    """Return the weights of the samples in each gene's mean."""
    return precision / precision.sum()


def find_subspace(
    values: NDArray, gaps: tuple[NDArray, ...], max_rank: int, n_rounds: int = 6
) -> Subspace:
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
    edge = (1 + np.sqrt((n_samples - 1) / n_genes)) ** 2
    edge *= 1.005 + 2 / n_genes  # dividing by an estimated variance inflates by 2 / p
    for _ in range(n_rounds):
        weights = mean_weights(1 / noise)
        whitening = noise[:, None] ** -0.5
        if gram is None:
            whitened = _whitened(values, weights, whitening[:, 0])
            # Guesses have no noise, which would make the genes without gaps stand out.
            total = whitened.squared_norms(axis=1)
            total += np.bincount(gaps[0], minlength=n_samples) / n_genes
            products = whitened.cross_product()
            products += np.diag(np.bincount(gaps[1], minlength=n_genes) / n_genes)
            eigenvalues, gene_axes = _axes_above(products, edge, max_rank)
            axes = whitened.dot(gene_axes / np.sqrt(eigenvalues))
        else:
            centred = gram - weights @ gram
            centred -= (centred @ weights)[:, None]
            centred *= whitening * whitening.T
            total = centred.diagonal()
            eigenvalues, axes = _axes_above(centred, edge, max_rank)
        # Least squares on what the axes leave converges faster than their EM update.
        residual = total - np.square(axes) @ eigenvalues
        # They use up a share of each sample, and of the genes: much, if those are few.
        freedom = 1 - weights - np.square(axes).sum(axis=1)
        freedom = np.maximum(freedom * (1 - len(eigenvalues) / n_genes), 0.02)
        noise = np.maximum(noise * residual / freedom, floor)
        noise = np.maximum(noise, 0.02 * np.median(noise))
    if gram is None:
        sources = gene_axes.T * np.sqrt(n_genes)
    else:
        # The axes are orthogonal to the weights' roots, so the gene means drop out.
        unmixing = (axes * whitening / np.sqrt(eigenvalues)).T
        sources = (unmixing.astype(values.dtype) @ values).astype(np.float64)
    skew = np.vecdot(sources, np.square(sources))
    return Subspace(noise, sources * np.where(skew < 0, -1, 1)[:, None])


def _whitened(values: NDArray, weights: NDArray, whitening: NDArray) -> Standardized:
    """Centre the genes and weight the samples, without a copy of the table."""
    mean = (weights.astype(values.dtype) @ values).astype(np.float64)
    factor = np.full(len(mean), len(mean) ** -0.5)
    return Standardized(values, mean, factor, whitening, complete=True)


def _axes_above(
    products: NDArray, edge: float, max_rank: int
) -> tuple[NDArray, NDArray]:
    eigenvalues, axes = spectrum(products)
    rank = min(np.count_nonzero(eigenvalues > edge), max_rank)
    return eigenvalues[:rank], axes[:, :rank]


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
        subspace = find_subspace(values, gaps, max_rank, n_rounds=3)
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


def guess_cells(
    amounts: NDArray, sources: NDArray, cells: tuple[NDArray, ...]
) -> NDArray:
    """Return ``(amounts @ sources)[cells]``, without forming the whole product."""
    from sklearn_omics.decomposition._ica._kernels import products_at

    left = np.ascontiguousarray(amounts, dtype=np.float64)
    return products_at(left, np.ascontiguousarray(sources.T, dtype=np.float64), *cells)


def _guess_gaps(values: NDArray, gaps: tuple[NDArray, ...], sources: NDArray) -> None:
    """Fill the gaps, in place, by a few rounds of alternating least squares."""
    n_genes = values.shape[1]
    for _ in range(3):
        amounts = values @ sources.T / n_genes
        sources = np.linalg.pinv(amounts) @ values
        values[gaps] = guess_cells(amounts, sources, gaps)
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
    """Turn white sources from a random rotation towards independence.

    This is FastICA's fixed point, for the sum over the sources of::

        skewness^2 / 12 + excess kurtosis^2 / 48

    Gene signatures are often skewed, which the usual log cosh cannot see. The sum also
    has fewer local maxima, since the clearest sources weigh most in it.
    """
    n_components, n_genes = sources.shape
    if n_components < 2:
        return sources
    white = sources.astype(np.float32)  # it is only a start
    turn = _nearest_rotation(rng.standard_normal((n_components, n_components)))
    for _ in range(_MAX_TURNS):
        turned = turn.astype(np.float32) @ white
        squares = np.square(turned)
        skewness = np.vecdot(squares, turned)[:, None] / n_genes
        kurtosis = np.vecdot(squares, squares)[:, None] / n_genes - 3
        slopes = turned  # its memory is reused
        slopes *= kurtosis / 3
        slopes += skewness
        slopes *= squares
        previous = turn
        turn = _nearest_rotation(slopes @ white.T / n_genes - kurtosis * turn)
        if np.abs(np.vecdot(turn, previous)).min() > _SETTLED_COSINE:
            break
    return turn @ sources


def _nearest_rotation(matrix: NDArray) -> NDArray:
    left, _, right = np.linalg.svd(matrix)
    return left @ right
