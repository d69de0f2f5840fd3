"""One iteration of variational ICA, on a table of samples by genes.

For sample t, gene g and component m, the model is::

    x_tg = mu_g + sum_m a_tm b_mg + N(0, 1 / precision_t)
    a_tm ~ N(0, 1 / alpha_m)                        the amounts
    b_mg = u_mg + N(offset_m, variance_m)           the sources
    u_mg ~ zero, or one of two Gaussians            their sparse parts

Every step raises the variational bound ``E log p(x, a, b, u, mu) - E log q``, where::

    q = prod_t q(a_t)  prod_mg q(u_mg)  prod_g q(b_g, mu_g | u_g)

The last factor is exact, which lets the amounts correlate. The other parameters are
point estimates.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sklearn_omics.decomposition._ica._start import (
    NOISE_FLOOR,
    guess_cells,
    mean_weights,
)


class Problem:
    """The scaled table. Its gaps are overwritten with each state's guesses."""

    def __init__(self, values: NDArray, gaps: tuple[NDArray, ...]) -> None:
        self.values = values
        self.gaps = gaps
        self.n_gaps = np.bincount(gaps[0], minlength=len(values))
        self.squares = np.einsum("tg,tg->t", values, values, dtype=np.float64)
        self.squares -= np.bincount(gaps[0], np.square(values[gaps]), len(values))
        self.noise_floor = NOISE_FLOOR * self.squares.mean() / values.shape[1] + 1e-30
        if values.dtype == np.float32:
            self.noise_floor *= 1e4  # its products round that much sooner

    def fill(self, state: State) -> NDArray:
        """Write in the guesses, and return each sample's expected sum of squares."""
        from sklearn_omics.decomposition._ica._kernels import write_cells

        if not len(state.guesses):
            return self.squares
        added = write_cells(self.values, *self.gaps, state.guesses)
        return self.squares + added + self.n_gaps * state.guess_variance


@dataclass(frozen=True)
class State:
    """What an iteration starts from."""

    amounts: NDArray  # samples x components
    # A sample's amounts have the covariance basis @ diag(its spread) @ basis.T.
    basis: NDArray
    spread: NDArray
    precision: NDArray  # of each sample's noise
    sparse: NDArray  # components x genes: the mean of the sparse part
    offset: NDArray  # the mean of the Gaussian part
    variance: NDArray  # and its variance
    weights: NDArray  # components x 3: the spike, then the two slabs
    means: NDArray
    widths: NDArray  # their variances
    guesses: NDArray  # of the missing values
    guess_variance: NDArray

    @classmethod
    def start(cls, problem: Problem, sources: NDArray, noise: NDArray) -> Self:
        """Begin from white sources."""
        n_components, n_genes = sources.shape
        amounts = problem.values @ sources.T.astype(problem.values.dtype) / n_genes
        # Slabs that start at zero stay there, and could never fit a flat source.
        squares = np.square(sources)
        kurtosis = np.vecdot(squares, squares)[:, None] / n_genes - 3
        is_flat = kurtosis < -3 * np.sqrt(24 / n_genes)  # three standard errors
        return cls(
            amounts=amounts.astype(np.float64),
            basis=np.eye(n_components),
            spread=np.outer(noise / n_genes, np.ones(n_components)),
            precision=1 / noise,
            sparse=sources * (is_flat | (np.abs(sources) > 1.5)),
            offset=np.zeros(n_components),
            variance=np.full(n_components, 0.3),
            weights=np.where(is_flat, [0.2, 0.4, 0.4], [0.8, 0.16, 0.04]),
            means=np.where(is_flat, [0.0, -1.0, 1.0], 0.0),
            widths=np.where(is_flat, [0, 0.05, 0.05], [0, 1.5, 10]),
            guesses=problem.values[problem.gaps].astype(np.float64),
            guess_variance=noise,
        )

    def keep(self, kept: NDArray) -> Self:
        """Return some components, with their amounts' errors made independent."""
        names = ("sparse", "offset", "variance", "weights", "means", "widths")
        return replace(
            self,
            amounts=self.amounts[:, kept],
            basis=np.eye(len(self.offset[kept])),
            spread=self.spread @ np.square(self.basis[kept]).T,
            **{name: getattr(self, name)[kept] for name in names},
        )

    def beyond(self, previous: State, step: float) -> Self:
        """Go on in the direction of the last move."""
        moved = {}
        for name in ("amounts", "sparse", "offset", "means", "guesses"):
            now = getattr(self, name)
            moved[name] = now - getattr(previous, name)
            moved[name] *= step
            moved[name] += now
        for name in ("precision", "variance", "weights", "widths"):
            now = getattr(self, name)
            ratio = (now + 1e-300) / (getattr(previous, name) + 1e-300)
            moved[name] = now * ratio.clip(0.5, 2) ** step
        moved["weights"] /= moved["weights"].sum(axis=1, keepdims=True)
        return replace(self, **moved)

    @cached_property
    def amount_moments(self) -> NDArray:
        """The expected products of the amounts, summed over samples."""
        covariance = (self.basis * self.spread.sum(axis=0)) @ self.basis.T
        return self.amounts.T @ self.amounts + covariance


class Posterior(NamedTuple):
    """The sources under one state, and the bound there."""

    state: State  # with the sparse parts and their mixtures updated
    bound: float
    stacked: NDArray  # the sources, above the gene means
    pull: NDArray  # the slope of the log evidence in the sparse part
    sparse_variance: NDArray
    total_sparse_variance: NDArray  # over the genes
    passing: NDArray  # how the sparse part passes into the sources
    information: NDArray  # of the data, on a gene's sources
    squares: NDArray  # of each sample's values

    @property
    def sources(self) -> NDArray:
        """Return the posterior means of the sources."""
        return self.stacked[:-1]

    @property
    def gene_means(self) -> NDArray:
        """Return the means weighted by precision, before the components."""
        return self.stacked[-1]


def infer_sources(problem: Problem, state: State) -> Posterior:
    """Update the sparse parts in turn, and evaluate the bound."""
    squares = problem.fill(state)
    weights = mean_weights(state.precision)
    amounts = state.amounts - weights @ state.amounts
    weighted = amounts.T * state.precision
    information = weighted @ amounts
    information += (state.basis * (state.precision @ state.spread)) @ state.basis.T
    inverse = np.linalg.inv(information)
    # One pass over the table gives the least-squares sources and the gene means.
    unmixing = np.vstack([inverse @ weighted, weights]).astype(problem.values.dtype)
    stacked = (unmixing @ problem.values).astype(np.float64, copy=False)
    estimates = stacked[:-1]
    gene_means = stacked[-1]
    explained = np.vdot(information, estimates @ estimates.T)

    # The estimates are readings of the sparse parts, with this precision.
    coupling = np.linalg.inv(inverse + np.diag(state.variance))
    residual = estimates  # its memory is reused
    residual -= state.sparse
    residual -= state.offset[:, None]
    state, sparse_variance, divergence = _update_sparse_parts(state, coupling, residual)
    total_sparse_variance = sparse_variance.sum(axis=1)
    pull = coupling @ residual

    misfit = (
        state.precision @ squares
        - state.precision.sum() * (gene_means @ gene_means)
        - explained
        + np.vdot(pull, residual)
        + coupling.diagonal() @ total_sparse_variance
    )
    sources = np.multiply(state.variance[:, None], pull, out=estimates)
    sources += state.sparse
    sources += state.offset[:, None]
    return Posterior(
        state=state,
        bound=_log_normalizers(problem, state, information) - misfit / 2 - divergence,
        stacked=stacked,
        pull=pull,
        sparse_variance=sparse_variance,
        total_sparse_variance=total_sparse_variance,
        passing=np.eye(len(sources)) - state.variance[:, None] * coupling,
        information=information,
        squares=squares,
    )


def _log_normalizers(problem: Problem, state: State, information: NDArray) -> float:
    """Return the terms of the bound that are logarithms of variances."""
    n_samples, n_genes = problem.values.shape
    n_components = len(state.offset)
    widening = np.eye(n_components) + state.variance[:, None] * information
    of_each_gene = (
        np.log(state.precision / (2 * np.pi)).sum()
        - np.log(state.precision.sum() / (2 * np.pi))
        - np.linalg.slogdet(widening)[1]
    )
    of_amounts = (
        n_samples * np.log(n_samples / state.amount_moments.diagonal()).sum()
        + 2 * n_samples * np.linalg.slogdet(state.basis)[1]
        + np.log(state.spread).sum()
    )
    of_gaps = problem.n_gaps @ np.log(2 * np.pi * np.e * state.guess_variance)
    # Each mixture has six fitted parameters, which cost what they would in the BIC.
    of_mixtures = -6 * n_components * np.log(n_genes)
    return (n_genes * of_each_gene + of_amounts + of_gaps + of_mixtures) / 2


def _update_sparse_parts(
    state: State, coupling: NDArray, residual: NDArray
) -> tuple[State, NDArray, float]:
    """Return new sparse parts and mixtures, the parts' variances and their divergence.

    The `residual` of the estimates is kept up to date, in place.
    """
    from sklearn_omics.decomposition._ica._kernels import sweep

    sparse = state.sparse.copy()
    variance = np.empty(sparse.shape)
    mixtures = np.stack([state.weights, state.means, state.widths], axis=1)
    sums = np.zeros(mixtures.shape)
    divergence = sweep(residual, sparse, variance, coupling, mixtures, sums)
    counts, first, second = sums.swapaxes(0, 1)
    means = first / counts
    refitted = replace(
        state,
        sparse=sparse,
        weights=counts / sparse.shape[1],
        means=means,
        widths=np.maximum(second / counts - means**2, 0),
    )
    return refitted, variance, divergence


def update_parameters(problem: Problem, posterior: Posterior) -> State:
    """Update the amounts, the noise and the gaps, then turn the sources."""
    state = posterior.state
    sources = posterior.sources
    gene_means = posterior.gene_means
    n_samples, n_genes = problem.values.shape
    dtype = problem.values.dtype
    # Sums over genes of the covariance of sources with sparse parts, and of E[b b'].
    covariance = posterior.passing * posterior.total_sparse_variance
    moments = sources @ sources.T + n_genes * posterior.passing * state.variance
    moments += covariance @ posterior.passing.T

    products = problem.values @ posterior.stacked.T.astype(dtype, copy=False)
    cross = products[:, :-1] - sources @ gene_means
    squares = posterior.squares - 2 * products[:, -1] + gene_means @ gene_means
    # One eigendecomposition inverts alpha + precision_t * moments for every sample.
    prior_sd = np.sqrt(state.amount_moments.diagonal() / n_samples)
    eigenvalues, axes = np.linalg.eigh(moments * np.outer(prior_sd, prior_sd))
    basis = prior_sd[:, None] * axes
    spread = 1 / (1 + np.outer(state.precision, eigenvalues.clip(0)))
    mean_amounts = mean_weights(state.precision) @ state.amounts
    evidence = (cross + moments @ mean_amounts) * state.precision[:, None]
    amounts = (evidence @ basis * spread) @ basis.T
    centred = amounts - mean_amounts
    squares += np.vecdot(centred @ moments - 2 * cross, centred) + spread @ eigenvalues
    noise = squares / n_genes + 1 / state.precision.sum()
    noise = np.maximum(noise, problem.noise_floor)

    guesses = state.guesses
    if len(guesses):
        with_means = np.column_stack([centred, np.ones(n_samples)])
        guesses = guess_cells(with_means, posterior.stacked, problem.gaps)
    state = replace(
        state,
        amounts=amounts - amounts.mean(axis=0),
        basis=basis,
        spread=spread,
        precision=1 / noise,
        guesses=guesses,
        guess_variance=noise,
    )
    return _turn(state, posterior, moments, covariance)


def _turn(
    state: State, posterior: Posterior, moments: NDArray, covariance: NDArray
) -> State:
    """Take a Newton step in the mixing of the sources, with their sparse parts fixed.

    Without it, amounts and sources only creep round together. Replacing the sources
    by ``R b`` and the amounts by ``a R^-1`` changes twice the bound by::

        2 (p - n) log|R| - p sum_m log |R b - u|_m^2 - n sum_m log |a R^-1|_m^2
    """
    sources = posterior.sources
    n_samples = len(state.amounts)
    n_components, n_genes = sources.shape
    source_mean = sources.mean(axis=1)
    sparse_mean = np.vecdot(state.weights, state.means)
    source_moments = moments - n_genes * np.outer(source_mean, source_mean)
    cross_moments = sources @ state.sparse.T + covariance
    cross_moments -= n_genes * np.outer(source_mean, sparse_mean)
    squares = state.widths + np.square(state.means - sparse_mean[:, None])
    sparse_moments = n_genes * np.vecdot(state.weights, squares)
    amount_moments = state.amount_moments
    excess = n_genes - n_samples

    def misfit_of(turn: NDArray) -> NDArray:
        misfit = np.vecdot(turn @ source_moments - 2 * cross_moments.T, turn)
        return np.maximum(misfit + sparse_moments, 1e-9 * n_genes)

    def objective(turn: NDArray) -> float:
        inverse = np.linalg.inv(turn)
        powers = np.vecdot(inverse.T @ amount_moments, inverse.T)
        return (
            2 * excess * np.linalg.slogdet(turn)[1]
            - n_genes * np.log(misfit_of(turn)).sum()
            - n_samples * np.log(powers).sum()
        )

    identity = np.eye(n_components)
    misfit = misfit_of(identity)[:, None]
    powers = amount_moments.diagonal()
    slope = excess * identity - n_genes * (source_moments - cross_moments.T) / misfit
    slope += n_samples * amount_moments / powers
    curve = n_genes * source_moments.diagonal() / misfit
    stretch = slope.diagonal() / (curve.diagonal() + n_genes)
    curve += n_samples * powers[:, None] / powers
    # The Hessian is taken to couple R[m, j] with R[j, m] alone.
    coupling = n_genes + n_samples
    determinant = np.maximum(curve * curve.T - coupling**2, n_genes**2 / 100)
    step = (curve.T * slope - coupling * slope.T) / determinant
    np.fill_diagonal(step, stretch)
    step /= max(1, 2 * np.abs(step).max(initial=0))

    current = -n_genes * np.log(misfit).sum() - n_samples * np.log(powers).sum()
    trials = (identity + step / 2**halvings for halvings in range(8))
    turn = next((trial for trial in trials if objective(trial) > current), identity)
    inverse = np.linalg.inv(turn)
    return replace(
        state,
        amounts=state.amounts @ inverse,
        basis=inverse.T @ state.basis,
        variance=misfit_of(turn) / n_genes,
        offset=turn @ source_mean - sparse_mean,
    )
