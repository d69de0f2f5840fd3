"""The loop of variational ICA: momentum, pruning and error bars."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.linalg import Standardized, spectrum, with_fewest_rows
from sklearn_omics._core.parallel import progress
from sklearn_omics.decomposition._ica._start import Subspace, rotate, sample_weights
from sklearn_omics.decomposition._ica._updates import (
    Posterior,
    Problem,
    State,
    infer_sources,
    update_parameters,
)

_WINDOW = 5  # iterations over which the gain is judged
_PRUNE_EVERY = 10


class ICASolution(NamedTuple):
    """A fit, in the units of the scaled table."""

    signatures: NDArray  # components x genes, less their Gaussian part's mean
    signature_variance: NDArray
    mixing_variance: NDArray  # of the share of the row's amount in the column's
    amounts: NDArray
    gene_means: NDArray
    noise: NDArray
    bounds: list[float]
    converged: bool


def solve_ica(
    values: NDArray,
    gaps: tuple[NDArray, ...],
    center: bool,
    subspace: Subspace,
    max_iter: int,
    tol: float,
    verbose: bool,
    seed: int,
) -> ICASolution:
    """Fit from one random rotation of the subspace. The `gaps` hold first guesses."""
    problem = Problem(values.copy() if len(gaps[0]) else values, gaps, center)
    sources = rotate(subspace.sources, np.random.default_rng(seed))
    previous = State.start(problem, sources, subspace.noise)
    posterior = infer_sources(problem, previous)
    bounds, streak, converged = [posterior.bound], 0, False
    for iteration in progress(range(1, max_iter + 1), "Iterations", verbose):
        state = update_parameters(problem, posterior)
        ahead = state.beyond(previous, streak / (streak + 3)) if streak else state
        trial = infer_sources(problem, ahead)
        if streak and not trial.bound >= posterior.bound:
            trial, streak = infer_sources(problem, state), 0
        if not np.isfinite(trial.bound):
            raise FloatingPointError(
                "The objective is no longer finite. Look for extreme values, or take "
                "logarithms."
            )
        posterior, previous, streak = trial, state, streak + 1
        bounds.append(posterior.bound)
        enough = tol * values.shape[1] * max(len(state.offset), 1)
        converged = iteration >= _WINDOW and bounds[-1] - bounds[-1 - _WINDOW] < enough
        if converged or iteration % _PRUNE_EVERY == 0:
            if (pruned := _prune(problem, posterior, converged)) is not None:
                posterior, streak, converged = pruned, 0, False
                bounds[-1] = posterior.bound
            problem.fill(posterior.state)
        if converged:
            break
    return _summarize(problem, posterior.state, bounds, converged)


def _prune(problem: Problem, posterior: Posterior, weakest: bool) -> Posterior | None:
    """Return the fit without its faint components, or its weakest, if it is better."""
    if not len(posterior.sources):
        return None
    n_samples, n_genes = problem.values.shape
    power = (
        posterior.sources.var(axis=1) / np.linalg.inv(posterior.information).diagonal()
    )
    edge = np.sqrt(n_samples / n_genes)  # the least power that stands out of noise
    faint = power < edge / 2
    candidates = [faint] if faint.any() else []
    if weakest and faint.sum() != 1 and power.min() < 10 * edge:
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
    posterior = infer_sources(problem, state, by_gene=True)
    sources, pull, passing = posterior.sources, posterior.pull, posterior.passing
    n_genes = sources.shape[1]
    curve = np.outer(np.square(pull).mean(axis=1), sources.var(axis=1))
    slope = (pull * sources).mean(axis=1)
    determinant = np.maximum(curve * curve.T - np.outer(slope, slope), 1 / n_genes)
    mixing = curve.T / (n_genes * determinant)
    np.fill_diagonal(mixing, 0)
    signatures = sources - state.offset[:, None]
    variance = np.square(passing) @ posterior.sparse_variance
    variance += (passing.diagonal() * state.variance)[:, None]
    mean_amounts = sample_weights(state.precision, problem.center) @ state.amounts
    return ICASolution(
        signatures,
        variance,
        mixing,
        state.amounts,
        posterior.gene_means - mean_amounts @ sources,
        1 / state.precision,
        bounds,
        converged,
    )


def pad_solution(
    solution: ICASolution, values: NDArray, gaps: tuple, count: int
) -> ICASolution:
    """Append the residuals' principal components, as far as their rank allows."""
    n_genes = values.shape[1]
    residuals = values - solution.gene_means
    residuals[gaps] = 0
    known = np.linalg.qr(np.vstack([solution.signatures, np.ones(n_genes)]).T)[0]
    residuals -= residuals @ known @ known.T
    short = with_fewest_rows(Standardized.of(residuals))
    eigenvalues, axes = spectrum(short.gram())
    extra = short.transposed_dot(axes[:, :count] / eigenvalues[:count] ** 0.5).T
    extra = extra[eigenvalues[:count] > 1e-9 * np.vdot(values, values)] * n_genes**0.5
    return solution._replace(
        signatures=np.vstack([solution.signatures, extra]),
        signature_variance=np.vstack(
            [solution.signature_variance, np.ones_like(extra)]
        ),
        mixing_variance=np.pad(solution.mixing_variance, (0, len(extra))),
        amounts=np.hstack([solution.amounts, residuals @ extra.T / n_genes]),
    )
