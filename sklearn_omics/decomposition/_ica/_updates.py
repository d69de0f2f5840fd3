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
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sklearn_omics.decomposition._ica._start import NOISE_FLOOR, mean_weights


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
    squares: NDArray  # of each sample's values


def infer_sources(
    problem: Problem, state: State, *, by_gene: bool = False
) -> Posterior:
    """Update the sparse parts in turn, and evaluate the bound."""
    squares = problem.fill(state)
    n_genes = problem.values.shape[1]
    weights = mean_weights(state.precision)
    amounts = state.amounts - weights @ state.amounts
    weighted = amounts.T * state.precision
    information = weighted @ amounts
    information += (state.basis * (state.precision @ state.spread)) @ state.basis.T
    inverse = np.linalg.inv(information)
    # One pass over the table gives the least-squares sources and the gene means.
    unmixing = np.vstack([inverse @ weighted, weights]).astype(problem.values.dtype)
    products = (unmixing @ problem.values).astype(np.float64, copy=False)
    estimates = products[:-1]
    gene_means = products[-1]
    explained = np.vdot(information, estimates @ estimates.T)

    # The estimates are readings of the sparse parts, with this precision.
    coupling = np.linalg.inv(inverse + np.diag(state.variance))
    sparse = state.sparse.copy()
    residual = estimates  # its memory is reused
    residual -= sparse
    residual -= state.offset[:, None]
    mixtures = _Mixtures(state, coupling.diagonal(), n_genes, by_gene)
    for component, row in enumerate(coupling / coupling.diagonal()[:, None]):
        updated = mixtures.update(component, sparse[component] + row @ residual)
        residual[component] += sparse[component] - updated
        sparse[component] = updated
    pull = coupling @ residual
    state, sparse_variance, divergence = mixtures.summarize(
        replace(state, sparse=sparse)
    )

    misfit = (
        state.precision @ squares
        - state.precision.sum() * (gene_means @ gene_means)
        - explained
        + np.vdot(pull, residual)
        + coupling.diagonal() @ sparse_variance.sum(axis=1)
    )
    sources = state.variance[:, None] * pull
    sources += sparse
    sources += state.offset[:, None]
    return Posterior(
        state=state,
        bound=_log_normalizers(problem, state, information) - misfit / 2 - divergence,
        sources=sources,
        pull=pull,
        sparse_variance=sparse_variance,
        passing=np.eye(len(sparse)) - state.variance[:, None] * coupling,
        information=information,
        gene_means=gene_means,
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
        n_samples * np.log(n_samples / state.amount_moments().diagonal()).sum()
        + 2 * n_samples * np.linalg.slogdet(state.basis)[1]
        + np.log(state.spread).sum()
    )
    of_gaps = problem.n_gaps @ np.log(2 * np.pi * np.e * state.guess_variance)
    # Each mixture has six fitted parameters, which cost what they would in the BIC.
    of_mixtures = -6 * n_components * np.log(n_genes)
    return (n_genes * of_each_gene + of_amounts + of_gaps + of_mixtures) / 2


class _Mixtures:
    """The sparse parts' posteriors, given one noisy reading of each.

    Log weights and moments are polynomials in the reading, so products with its
    powers give them all at once.
    """

    def __init__(
        self, state: State, precision: NDArray, n_genes: int, by_gene: bool
    ) -> None:
        self.precision = precision
        self.by_gene = by_gene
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
            coefficients = self.second[component] @ shares
            self.squares[component] = (coefficients * self.powers).sum(axis=0)
        intercept, slope = self.first[component] @ shares
        return intercept + slope * reading

    def summarize(self, state: State) -> tuple[State, NDArray, float]:
        """Return the refitted mixtures, the sparse parts' variances and divergence."""
        counts = self.sums[:, 0]
        n_genes = self.powers.shape[1]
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
            variance = second.sum(axis=1) - np.vecdot(state.sparse, state.sparse)
            variance = variance[:, None]
        means = first / counts
        widths = np.maximum(second / counts - means**2, 0)
        refitted = replace(state, weights=counts / n_genes, means=means, widths=widths)
        return refitted, np.maximum(variance, 0), divergence


def update_parameters(problem: Problem, posterior: Posterior) -> State:
    """Update the amounts, the noise and the gaps, then turn the sources."""
    state = posterior.state
    sources = posterior.sources
    gene_means = posterior.gene_means
    n_samples, n_genes = problem.values.shape
    dtype = problem.values.dtype
    # Sums over genes of the covariance of sources with sparse parts, and of E[b b'].
    covariance = posterior.passing * posterior.sparse_variance.sum(axis=1)
    moments = sources @ sources.T + n_genes * posterior.passing * state.variance
    moments += covariance @ posterior.passing.T

    products = problem.values @ np.vstack([sources, gene_means]).T.astype(dtype)
    cross = products[:, :-1] - sources @ gene_means
    squares = posterior.squares - 2 * products[:, -1] + gene_means @ gene_means
    # One eigendecomposition inverts alpha + precision_t * moments for every sample.
    prior_sd = np.sqrt(state.amount_moments().diagonal() / n_samples)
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
        fitted = centred.astype(dtype) @ sources.astype(dtype)
        guesses = fitted[problem.gaps] + gene_means[problem.gaps[1]]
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
    sparse = state.sparse
    n_samples = len(state.amounts)
    n_components, n_genes = sources.shape
    source_mean = sources.mean(axis=1)
    sparse_mean = sparse.mean(axis=1)
    source_moments = moments - n_genes * np.outer(source_mean, source_mean)
    cross_moments = sources @ sparse.T + covariance
    cross_moments -= n_genes * np.outer(source_mean, sparse_mean)
    sparse_moments = np.vecdot(sparse, sparse) - n_genes * sparse_mean**2
    sparse_moments += posterior.sparse_variance.sum(axis=1)
    amount_moments = state.amount_moments()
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
    curve += n_samples * powers[:, None] / powers
    # The Hessian is taken to couple R[m, j] with R[j, m] alone.
    determinant = np.maximum(curve * curve.T - excess**2, n_genes**2 / 100)
    step = (curve.T * slope - excess * slope.T) / determinant
    np.fill_diagonal(step, slope.diagonal() / (curve.diagonal() + n_genes))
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
