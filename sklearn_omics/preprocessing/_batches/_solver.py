"""ComBat (Johnson, Li and Rabinovic 2007), on arrays.

The value of gene g in a sample of batch b, with covariates c, is modelled as

    x = mean_g + c . coef_g + sd_g (gamma_bg + sqrt(delta_bg) noise)

Over the genes of a batch, gamma is normal and delta is inverse gamma, with parameters
that match the moments of their plain estimates. The posterior means then solve

    gamma = (n tau^2 gamma_hat + delta gamma_bar) / (n tau^2 + delta)
    delta = (squares / 2 + weight delta_bar) / (n / 2 + weight)

where squares sums the batch's standardised values' squared distances from gamma, and
weight is one less than the shape of the inverse gamma.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import chunks, reciprocal

_MAX_ITER = 500
_TOLERANCE = 1e-7
# It settles the coefficients that a gene's observed samples leave undetermined.
_RIDGE = 1e-9


class GeneModel(NamedTuple):
    """What all batches share. A gene with an SD of zero is left as it is."""

    mean: NDArray
    std: NDArray
    coef: NDArray  # covariates by genes


class BatchMoments(NamedTuple):
    """The observed values of each gene in each batch, as batches by genes."""

    counts: NDArray
    mean: NDArray
    squares: NDArray  # of the distances from that mean


def fit_genes(
    values: NDArray, batch: NDArray, design: NDArray
) -> tuple[GeneModel, BatchMoments]:
    """Regress each gene on the batches, coded from zero, and on centred covariates.

    Also return each batch's moments once the covariates' effects are taken out.
    """
    indicators = _indicators(batch)
    sizes = indicators.sum(axis=0)[:, None]
    moments = _empty_moments(len(sizes), values.shape[1])
    coef = np.zeros((design.shape[1], values.shape[1]))
    is_flat = np.zeros(values.shape[1], dtype=bool)
    for genes, rows in _gene_rows(values):
        found, deviations = _moments(rows, indicators)
        is_constant = found.squares <= 1e-26 * sizes * found.mean**2
        is_flat[genes] = (is_constant & (found.counts == sizes) & (sizes > 1)).any(
            axis=0
        )
        if design.shape[1]:
            coef[:, genes] = _regress(deviations, ~np.isnan(rows), indicators, design)
            found, _ = _moments(rows - coef[:, genes].T @ design.T, indicators)
        _store(moments, genes, found)

    n_observed = moments.counts.sum(axis=0)
    weights = sizes * (moments.counts > 0)
    mean = (weights * moments.mean).sum(axis=0) * reciprocal(weights.sum(axis=0))
    # sva divides by n, but by n - 1 as soon as any gene has a gap.
    has_gaps = (n_observed[~is_flat] < len(values)).any()
    divisor = np.maximum(n_observed - 1, 1) if has_gaps else n_observed
    std = np.sqrt(moments.squares.sum(axis=0) * reciprocal(divisor))
    # A gene that is constant in a batch, as when filled with zeros, fits no such model.
    std[is_flat | (std <= 1e-7 * np.abs(moments.mean).max(axis=0))] = 0
    return GeneModel(mean, std, coef), moments


def measure_batches(
    values: NDArray, batch: NDArray, design: NDArray, model: GeneModel
) -> BatchMoments:
    """Return the moments of further batches, without the covariates' known effects."""
    indicators = _indicators(batch)
    moments = _empty_moments(indicators.shape[1], values.shape[1])
    for genes, rows in _gene_rows(values):
        adjusted = rows - model.coef[:, genes].T @ design.T
        _store(moments, genes, _moments(adjusted, indicators)[0])
    return moments


def batch_effects(moments: BatchMoments, model: GeneModel) -> tuple[NDArray, NDArray]:
    """Return each batch's shift of each gene, and the factor on its SD."""
    shifts = np.zeros(moments.mean.shape)
    scales = np.ones(moments.mean.shape)
    genes = np.flatnonzero(model.std > 0)
    std = model.std[genes]
    for number, (count, mean, squares) in enumerate(zip(*moments, strict=True)):
        if count[genes].any():
            location = (mean[genes] - model.mean[genes]) / std
            gamma, delta = _posterior(count[genes], location, squares[genes] / std**2)
            shifts[number, genes] = gamma * std
            scales[number, genes] = np.sqrt(delta)
    return shifts, scales


def remove_effects(
    values: NDArray,
    batch: NDArray,
    design: NDArray,
    model: GeneModel,
    shifts: NDArray,
    scales: NDArray,
) -> None:
    """Replace x by ``expected + (x - expected - shift) / scale``, in place."""
    slopes = 1 / scales
    intercepts = model.mean * (1 - slopes) - shifts * slopes
    for genes in chunks(*values.shape[::-1]):
        rows = values[:, genes].T
        slope = slopes[:, genes].T.take(batch, axis=1)
        rows *= slope
        rows += intercepts[:, genes].T.take(batch, axis=1)
        if design.shape[1]:
            rows += (1 - slope) * (model.coef[:, genes].T @ design.T)


def _posterior(
    count: NDArray, location: NDArray, squares: NDArray
) -> tuple[NDArray, NDArray]:
    """Shrink one batch's standardised means and variances towards their priors."""
    locations = location[count > 0]
    variances = squares[count > 1] / (count[count > 1] - 1)
    gamma_bar = locations.mean()
    # A lone gene has nothing to borrow from, so its priors are vague.
    tau_squared = locations.var(ddof=1) if len(locations) > 1 else 1e12
    if not variances.any():
        # One sample shows no spread, and its own noise is no effect of the batch.
        tau_squared = max(tau_squared - np.mean(1 / count[count > 0]), 0)
        share = count * tau_squared / (count * tau_squared + 1)
        return gamma_bar + share * (location - gamma_bar), np.ones(len(count))

    delta_bar = variances.mean()
    spread = variances.var(ddof=1) if len(variances) > 1 else np.inf
    weight = 1 + delta_bar**2 / max(spread, 1e-12 * delta_bar**2)
    precision = count * tau_squared
    gamma = location
    for _ in range(_MAX_ITER):
        around_gamma = squares + count * (location - gamma) ** 2
        delta = (around_gamma / 2 + weight * delta_bar) / (count / 2 + weight)
        previous = gamma
        gamma = (precision * location + delta * gamma_bar) / (precision + delta)
        if np.abs(gamma - previous).max() < _TOLERANCE:
            break
    return gamma, delta


def _indicators(batch: NDArray) -> NDArray:
    return (batch[:, None] == np.arange(batch.max() + 1)).astype(np.float64)


def _gene_rows(values: NDArray) -> Iterator[tuple[slice, NDArray]]:
    """Yield runs of genes that fit in the cache, with one gene a row."""
    for genes in chunks(*values.shape[::-1]):
        yield genes, np.ascontiguousarray(values[:, genes].T, dtype=np.float64)


def _empty_moments(n_batches: int, n_genes: int) -> BatchMoments:
    return BatchMoments(*np.empty((3, n_batches, n_genes)))


def _store(moments: BatchMoments, genes: slice, found: BatchMoments) -> None:
    for whole, piece in zip(moments, found, strict=True):
        whole[:, genes] = piece


def _moments(rows: NDArray, indicators: NDArray) -> tuple[BatchMoments, NDArray]:
    """Return the moments, and each value's distance from its batch's mean, or zero."""
    missing = np.isnan(rows)
    has_gaps = missing.any()
    if has_gaps:
        rows = np.where(missing, 0, rows)
        count = ~missing @ indicators
    else:
        count = indicators.sum(axis=0, keepdims=True)
    mean = rows @ indicators / np.maximum(count, 1)
    deviations = mean @ indicators.T
    np.subtract(rows, deviations, out=deviations)
    if has_gaps:
        deviations[missing] = 0
    squares = np.square(deviations) @ indicators
    return BatchMoments(count.T, mean.T, squares.T), deviations


def _regress(
    deviations: NDArray, observed: NDArray, indicators: NDArray, design: NDArray
) -> NDArray:
    """Solve each gene's least squares on the covariates, within batches."""
    n_samples, n_terms = design.shape
    # Complete genes share their normal equations.
    weights = (observed[:1] if observed.all() else observed).astype(np.float64)
    products = (design[:, :, None] * design[:, None]).reshape(n_samples, -1)
    gram = (weights @ products).reshape(-1, n_terms, n_terms)
    by_batch = (indicators[:, :, None] * design[:, None]).reshape(n_samples, -1)
    sums = (weights @ by_batch).reshape(len(weights), -1, n_terms)
    means = sums / np.maximum(weights @ indicators, 1)[:, :, None]
    gram -= sums.mT @ means
    gram += _RIDGE * np.diag(np.square(design).sum(axis=0))
    return (np.linalg.inv(gram) @ (deviations @ design)[:, :, None])[:, :, 0].T
