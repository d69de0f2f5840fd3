"""The loop of variational ICA: momentum, pruning and error bars."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import Standardized
from sklearn_omics._core.matching import matched_correlations
from sklearn_omics._core.parallel import progress
from sklearn_omics.decomposition._ica._start import Subspace, mean_weights, rotate
from sklearn_omics.decomposition._ica._updates import (
    Posterior,
    Problem,
    State,
    infer_sources,
    update_parameters,
)
from sklearn_omics.decomposition._spectra import spectrum, with_fewest_rows

_WINDOW = 5  # iterations over which the gain is judged
_PRUNE_EVERY = 10
_SAME_SIGNATURE = 0.995  # a correlation


class ICASolution(NamedTuple):
    """A fit, in the units of the scaled table."""

    signatures: NDArray  # components x genes, less their Gaussian part's mean
    signature_variance: NDArray  # in the posterior, given the rotation
    sampling_variance: NDArray  # their squared error over repeated experiments
    mixing_variance: NDArray  # of the share of the row's amount in the column's
    amounts: NDArray
    gene_means: NDArray
    noise: NDArray
    bounds: list[float]
    converged: bool


def solve_ica(
    values: NDArray,
    gaps: tuple[NDArray, ...],
    subspace: Subspace,
    seed: int,
    *,
    max_iter: int,
    tol: float,
    verbose: bool = False,
    known: NDArray | None = None,
) -> ICASolution:
    """Raise the bound from one random rotation of the subspace.

    The `gaps` of `values` hold first guesses. `_updates` has the model and the bound.
    The fit stops early if it reaches the `known` signatures of another start.
    """
    problem = Problem(values.copy() if len(gaps[0]) else values, gaps)
    sources = rotate(subspace.sources, np.random.default_rng(seed))
    previous = State.start(problem, sources, subspace.noise)
    posterior = infer_sources(problem, previous)
    bounds = [posterior.bound]
    streak = 0  # iterations since the momentum was last reset
    converged = False
    for iteration in progress(range(1, max_iter + 1), "Iterations", verbose):
        plain = update_parameters(problem, posterior)
        state = ahead = plain
        if streak:
            state = _hurried(plain, posterior)
            ahead = state.beyond(previous, streak / (streak + 3))
        posterior = infer_sources(problem, ahead)
        if streak and not posterior.bound >= bounds[-1]:
            state = plain
            posterior = infer_sources(problem, state)
            streak = 0
        if not np.isfinite(posterior.bound):
            raise FloatingPointError(
                "The objective is no longer finite. Look for extreme values, or take "
                "logarithms."
            )
        previous = state
        streak += 1
        bounds.append(posterior.bound)
        enough = tol * sum(values.shape) * max(len(state.offset), 1)
        converged = iteration >= _WINDOW and bounds[-1] - bounds[-1 - _WINDOW] < enough
        if converged or iteration % _PRUNE_EVERY == 0:
            pruned = _prune(problem, posterior, weakest=converged)
            if pruned is not None:
                posterior = pruned
                bounds[-1] = posterior.bound
                streak = 0
                converged = False
            problem.fill(posterior.state)
        # A start that is going to arrive mostly does so early, so look ever less often.
        if known is not None and iteration.bit_count() == 1:
            converged |= _are_same(posterior.sources, known)
        if converged:
            break
    return _summarize(problem, posterior.state, bounds, converged)


def _hurried(state: State, posterior: Posterior) -> State:
    """Lengthen the last step of the variances that are small beside the noise.

    A variance that is the share ``s`` of a reading's moves only ``s^2`` times as far as
    Fisher scoring would take it, so that of a sparse source creeps towards zero.
    """
    share = 1 - posterior.passing.diagonal()
    stretch = 1 / np.clip(4 * np.square(share), 1e-3, 1)
    before = posterior.state.variance
    step = stretch * np.log(state.variance / before)
    return replace(state, variance=before * np.exp(step.clip(-0.7, 0.7)))


def _are_same(sources: NDArray, known: NDArray) -> bool:
    if len(sources) != len(known) or not len(known):
        return False
    return bool(matched_correlations(known, sources).min() > _SAME_SIGNATURE)


def _prune(problem: Problem, posterior: Posterior, weakest: bool) -> Posterior | None:
    """Return the fit without its faint components, or its weakest, if it is better."""
    if not len(posterior.sources):
        return None
    n_samples, n_genes = problem.values.shape
    noise = np.linalg.inv(posterior.information).diagonal()
    power = posterior.sources.var(axis=1) / noise
    edge = np.sqrt(n_samples / n_genes)  # the least power that stands out of noise
    faint = power < edge / 2
    candidates = [faint] if faint.any() else []
    # Beside strong components, a weak one is often the noise of a single sample.
    doubtful = max(10 * edge, np.median(power) / 50)
    if weakest and faint.sum() != 1 and power.min() < doubtful:
        candidates.append(power == power.min())
    for dropped in candidates:
        trial = infer_sources(problem, posterior.state.keep(~dropped))
        for _ in range(3):
            trial = infer_sources(problem, update_parameters(problem, trial))
        if trial.bound >= posterior.bound:
            return trial
    return None


def _summarize(
    problem: Problem, state: State, bounds: list[float], converged: bool
) -> ICASolution:
    """Add the uncertainty of the rotation, which the factorised posterior ignores."""
    posterior = infer_sources(problem, state)
    sources = posterior.sources
    n_genes = sources.shape[1]
    # The inverse of the Fisher information of each pair of sources on their mixing.
    curve = np.outer(np.square(posterior.pull).mean(axis=1), sources.var(axis=1))
    slope = (posterior.pull * sources).mean(axis=1)
    determinant = np.maximum(curve * curve.T - np.outer(slope, slope), 1 / n_genes)
    mixing = curve.T / (n_genes * determinant)
    np.fill_diagonal(mixing, 0)

    variance = np.square(posterior.passing) @ posterior.sparse_variance
    variance += (posterior.passing.diagonal() * state.variance)[:, None]
    # The posterior is sure that small loadings are zero, and is right on average, but
    # wrong about those that are not. The error of least squares holds for every gene,
    # once it is widened for the distance by which the prior moved the estimate.
    covariance = np.linalg.inv(posterior.information)
    shrinkage = covariance @ posterior.pull
    sampling_variance = covariance.diagonal()[:, None] + np.square(shrinkage) / 2

    mean_amounts = mean_weights(state.precision) @ state.amounts
    return ICASolution(
        signatures=sources - state.offset[:, None],
        signature_variance=variance,
        sampling_variance=np.maximum(sampling_variance, variance),
        mixing_variance=mixing,
        amounts=state.amounts,
        gene_means=posterior.gene_means - mean_amounts @ sources,
        noise=1 / state.precision,
        bounds=bounds,
        converged=converged,
    )


def residual_components(
    solution: ICASolution, values: NDArray, gaps: tuple[NDArray, ...], count: int
) -> tuple[NDArray, NDArray]:
    """Return the residuals' white principal components, and their amounts.

    There are fewer than `count` if the residuals' rank is lower.
    """
    n_genes = values.shape[1]
    residuals = values - solution.gene_means.astype(values.dtype)
    residuals[gaps] = 0
    known = np.linalg.qr(np.vstack([solution.signatures, np.ones(n_genes)]).T)[0]
    known = known.astype(values.dtype)
    residuals -= residuals @ known @ known.T
    matrix = Standardized.of(residuals)
    short = with_fewest_rows(matrix)
    eigenvalues, axes = spectrum(short.gram())
    rank = np.count_nonzero(eigenvalues[:count] > 1e-9 * np.vdot(values, values))
    dual = axes[:, :rank] * np.sqrt(n_genes / eigenvalues[:rank])
    signatures = short.transposed_dot(dual).T
    return signatures, matrix.dot(signatures.T) / n_genes


def with_components(
    solution: ICASolution, signatures: NDArray, amounts: NDArray, variance: float
) -> ICASolution:
    """Append components that take no part in the rotation."""
    variances = np.full(signatures.shape, variance)
    return solution._replace(
        signatures=np.vstack([solution.signatures, signatures]),
        signature_variance=np.vstack([solution.signature_variance, variances]),
        sampling_variance=np.vstack([solution.sampling_variance, variances]),
        mixing_variance=np.pad(solution.mixing_variance, (0, len(signatures))),
        amounts=np.hstack([solution.amounts, amounts]),
    )
