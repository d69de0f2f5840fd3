"""One iteration of variational ICA, on a table of samples by genes.

The table is ``gene means + amounts @ sources + noise``. Each source is a Gaussian part
plus a sparse part, which is zero or drawn from one of two Gaussians. The sparse parts
are factorised; given them, the sources and the means are exact.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sklearn_omics.decomposition._ica._start import NOISE_FLOOR, sample_weights


class Problem:
    """The scaled table. Its gaps are overwritten with each state's guesses."""

    def __init__(
        self, values: NDArray, gaps: tuple[NDArray, ...], center: bool
    ) -> None:
        self.values, self.gaps, self.center = values, gaps, center
        self.n_gaps = np.bincount(gaps[0], minlength=len(values))
        self.squares = np.einsum("tg,tg->t", values, values, dtype=np.float64)
        self.squares -= np.bincount(gaps[0], np.square(values[gaps]), len(values))
        self.noise_floor = NOISE_FLOOR * self.squares.mean() / values.shape[1] + 1e-30
        if values.dtype == np.float32:
            self.noise_floor *= 1e4

    def fill(self, state: State) -> NDArray:
        """Write in the guesses, and return each sample's expected sum of squares."""
        if not len(state.guesses):
            return self.squares
        self.values[self.gaps] = state.guesses
        added = np.bincount(self.gaps[0], state.guesses**2, len(self.values))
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
        return cls(
            amounts=amounts.astype(np.float64),
            basis=np.eye(n_components),
            spread=np.outer(noise / n_genes, np.ones(n_components)),
            precision=1 / noise,
            sparse=sources * (np.abs(sources) > 1.5),
            offset=np.zeros(n_components),
            variance=np.full(n_components, 0.3),
            weights=np.tile([0.8, 0.16, 0.04], (n_components, 1)),
            means=np.zeros((n_components, 3)),
            widths=np.tile([0, 1.5, 10], (n_components, 1)),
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
            moved[name] = now + step * (now - getattr(previous, name))
        for name in ("precision", "variance", "weights", "widths"):
            now = getattr(self, name)
            ratio = (now + 1e-300) / (getattr(previous, name) + 1e-300)
            moved[name] = now * ratio.clip(0.5, 2) ** step
        moved["weights"] /= moved["weights"].sum(axis=1, keepdims=True)
        return replace(self, **moved)

    def amount_moments(self) -> NDArray:
        """Return the expected products of the amounts, summed over samples."""
        covariance = (self.basis * self.spread.sum(axis=0)) @ self.basis.T
        return self.amounts.T @ self.amounts + covariance


class Posterior(NamedTuple):
    """The sources under one state, and the bound there."""

    state: State  # with the sparse parts and their mixtures updated
    bound: float
    sources: NDArray
    pull: NDArray  # the slope of the log evidence in the sparse part
    sparse_variance: NDArray  # components x genes if asked for, else one column of sums
    passing: NDArray  # how the sparse part passes into the sources
    information: NDArray  # of the data, on a gene's sources
    gene_means: NDArray  # weighted by precision, before the components
    squares: NDArray


def infer_sources(
    problem: Problem, state: State, *, by_gene: bool = False
) -> Posterior:
    """Update the sparse parts in turn, and evaluate the bound."""
    squares, precision = problem.fill(state), state.precision
    (n_samples, n_genes), dtype = problem.values.shape, problem.values.dtype
    weights = sample_weights(precision, problem.center)
    amounts = state.amounts - weights @ state.amounts
    weighted = amounts.T * precision
    information = weighted @ amounts
    information += (state.basis * (precision @ state.spread)) @ state.basis.T
    inverse = np.linalg.inv(information)
    products = np.vstack([inverse @ weighted, weights]).astype(dtype) @ problem.values
    estimates, gene_means = products[:-1].astype(np.float64), products[-1].astype(float)
    coupling = np.linalg.inv(inverse + np.diag(state.variance))
    bound = np.vdot(information, estimates @ estimates.T) / 2

    sparse, gap = state.sparse.copy(), estimates
    gap -= sparse
    gap -= state.offset[:, None]
    mixture = _Mixtures(state, coupling.diagonal(), n_genes, by_gene)
    for component, row in enumerate(coupling / coupling.diagonal()[:, None]):
        updated = mixture.update(component, sparse[component] + row @ gap)
        gap[component] += sparse[component] - updated
        sparse[component] = updated
    pull = coupling @ gap
    state, sparse_variance, divergence = mixture.summarize(
        replace(state, sparse=sparse)
    )

    identity = np.eye(len(sparse))
    bound += (
        n_genes / 2 * np.log(precision / (2 * np.pi)).sum()
        - (precision @ squares - precision.sum() * (gene_means @ gene_means)) / 2
        - n_genes
        / 2
        * np.linalg.slogdet(identity + state.variance[:, None] * information)[1]
        - (np.vdot(pull, gap) + coupling.diagonal() @ sparse_variance.sum(axis=1)) / 2
        - divergence
        - len(sparse) * 3 * np.log(n_genes)  # for each mixture's fitted parameters
        + n_samples / 2 * np.log(n_samples / state.amount_moments().diagonal()).sum()
        + n_samples * np.linalg.slogdet(state.basis)[1]
        + np.log(state.spread).sum() / 2
        - problem.center * n_genes / 2 * np.log(precision.sum() / (2 * np.pi))
        + problem.n_gaps @ np.log(2 * np.pi * np.e * state.guess_variance) / 2
    )
    sources = state.variance[:, None] * pull
    sources += sparse
    sources += state.offset[:, None]
    passing = identity - state.variance[:, None] * coupling
    return Posterior(
        state,
        bound,
        sources,
        pull,
        sparse_variance,
        passing,
        information,
        gene_means,
        squares,
    )


class _Mixtures:
    """The sparse parts' posteriors, given one noisy reading of each.

    Log weights and moments are polynomials in the reading, so products with its
    powers give them all at once.
    """

    def __init__(
        self, state: State, precision: NDArray, n_genes: int, by_gene: bool
    ) -> None:
        self.precision, self.by_gene = precision, by_gene
        total = state.widths + 1 / precision[:, None]
        slope = state.widths / total
        intercept = state.means * (1 - slope)
        log_weight = np.log(state.weights / np.sqrt(2 * np.pi * total))
        self.logits = np.stack(
            [
                log_weight - state.means**2 / (2 * total),
                state.means / total,
                -0.5 / total,
            ],
            -1,
        )
        self.first = np.stack([intercept, slope], axis=1)
        constant = intercept**2 + slope / precision[:, None]
        self.second = np.stack([constant, 2 * intercept * slope, slope**2], axis=1)
        self.powers = np.ones((3, n_genes))
        self.sums = np.empty((len(precision), 3, 3))  # components x powers x states
        self.log_evidence = np.empty(len(precision))
        self.squares = np.empty((len(precision), n_genes if by_gene else 1))

    def update(self, component: int, reading: NDArray) -> NDArray:
        """Return the posterior mean of one component's sparse part."""
        self.powers[1] = reading
        np.square(reading, out=self.powers[2])
        shares = self.logits[component] @ self.powers
        top = shares.max(axis=0)
        shares -= top
        np.exp(np.maximum(shares, -60, out=shares), out=shares)
        total = shares.sum(axis=0)
        shares /= total
        self.log_evidence[component] = top.sum() + np.log(total).sum()
        self.sums[component] = self.powers @ shares.T
        if self.by_gene:
            self.squares[component] = (
                self.second[component] @ shares * self.powers
            ).sum(0)
        intercept, slope = self.first[component] @ shares
        return intercept + slope * reading

    def summarize(self, state: State) -> tuple[State, NDArray, float]:
        """Return the refitted mixtures, the sparse parts' variances and divergence."""
        counts, n_genes = self.sums[:, 0], self.powers.shape[1]
        first = (self.first * self.sums[:, :2]).sum(axis=1)
        second = (self.second * self.sums).sum(axis=1)
        cross = (self.first * self.sums[:, 1:]).sum(axis=(1, 2))
        misfit = self.sums[:, 2].sum(axis=1) - 2 * cross + second.sum(axis=1)
        expected = (
            n_genes * np.log(self.precision / (2 * np.pi)) - self.precision * misfit
        )
        divergence = np.sum(expected / 2 - self.log_evidence)
        if self.by_gene:
            variance = self.squares - np.square(state.sparse)
        else:
            variance = (second.sum(axis=1) - np.vecdot(state.sparse, state.sparse))[
                :, None
            ]
        means = first / counts
        widths = np.maximum(second / counts - means**2, 0)
        refitted = replace(state, weights=counts / n_genes, means=means, widths=widths)
        return refitted, np.maximum(variance, 0), divergence


def update_parameters(problem: Problem, posterior: Posterior) -> State:
    """Update the amounts, the noise and the gaps, then turn the sources."""
    state, sources, passing = posterior.state, posterior.sources, posterior.passing
    (n_samples, n_genes), dtype = problem.values.shape, problem.values.dtype
    gene_means, precision = posterior.gene_means, state.precision
    leak = passing * posterior.sparse_variance.sum(axis=1)
    moments = (
        sources @ sources.T + n_genes * passing * state.variance + leak @ passing.T
    )

    products = problem.values @ np.vstack([sources, gene_means]).T.astype(dtype)
    cross = products[:, :-1] - sources @ gene_means
    squares = posterior.squares - 2 * products[:, -1] + gene_means @ gene_means
    prior_sd = np.sqrt(state.amount_moments().diagonal() / n_samples)
    eigenvalues, axes = np.linalg.eigh(moments * np.outer(prior_sd, prior_sd))
    basis, spread = (
        prior_sd[:, None] * axes,
        1 / (1 + np.outer(precision, eigenvalues.clip(0))),
    )
    mean_amounts = sample_weights(precision, problem.center) @ state.amounts
    evidence = (cross + moments @ mean_amounts) * precision[:, None]
    amounts = (evidence @ basis * spread) @ basis.T
    centred = amounts - mean_amounts
    squares += np.vecdot(centred @ moments - 2 * cross, centred) + spread @ eigenvalues
    noise = squares / n_genes + problem.center / precision.sum()
    noise = np.maximum(noise, problem.noise_floor)

    guesses = state.guesses
    if len(guesses):
        fitted = centred.astype(dtype) @ sources.astype(dtype)
        guesses = fitted[problem.gaps] + gene_means[problem.gaps[1]]
    state = replace(
        state,
        amounts=amounts - problem.center * amounts.mean(axis=0),
        basis=basis,
        spread=spread,
        precision=1 / noise,
        guesses=guesses,
        guess_variance=noise,
    )
    return _turn(state, posterior, moments, leak)


def _turn(state: State, posterior: Posterior, moments: NDArray, leak: NDArray) -> State:
    """Take a Newton step in the mixing of the sources, with their sparse parts fixed.

    Without it, amounts and sources only creep round together.
    """
    sources, sparse = posterior.sources, state.sparse
    n_samples, (n_components, n_genes) = len(state.amounts), sources.shape
    source_mean, sparse_mean = sources.mean(axis=1), sparse.mean(axis=1)
    own = moments - n_genes * np.outer(source_mean, source_mean)
    shared = sources @ sparse.T + leak - n_genes * np.outer(source_mean, sparse_mean)
    target = np.vecdot(sparse, sparse) - n_genes * sparse_mean**2
    target += posterior.sparse_variance.sum(axis=1)
    amount_moments, excess = state.amount_moments(), n_genes - n_samples

    def judge(turn: NDArray) -> tuple[float, NDArray, NDArray]:
        misfit = np.vecdot(turn @ own - 2 * shared.T, turn) + target
        misfit, inverse = np.maximum(misfit, 1e-9 * n_genes), np.linalg.inv(turn)
        powers = np.vecdot(inverse.T @ amount_moments, inverse.T)
        gain = 2 * excess * np.linalg.slogdet(turn)[1] - n_genes * np.log(misfit).sum()
        return gain - n_samples * np.log(powers).sum(), misfit, inverse

    turn = identity = np.eye(n_components)
    current, misfit, inverse = judge(turn)
    powers = amount_moments.diagonal()
    slope = excess * identity - n_genes * (own - shared.T) / misfit[:, None]
    slope += n_samples * amount_moments / powers
    curve = (
        n_genes * own.diagonal() / misfit[:, None]
        + n_samples * powers[:, None] / powers
    )
    determinant = np.maximum(curve * curve.T - excess**2, n_genes**2 / 100)
    step = (curve.T * slope - excess * slope.T) / determinant
    np.fill_diagonal(step, slope.diagonal() / (curve.diagonal() + n_genes))
    step /= max(1, 2 * np.abs(step).max(initial=0))
    for length in 0.5 ** np.arange(8):
        if (trial := judge(identity + length * step))[0] > current:
            turn, (_, misfit, inverse) = identity + length * step, trial
            break
    return replace(
        state,
        amounts=state.amounts @ inverse,
        basis=inverse.T @ state.basis,
        variance=misfit / n_genes,
        offset=turn @ source_mean - sparse_mean,
    )
