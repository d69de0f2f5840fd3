"""Proposals of the structure search: a start, births, splits, merges and turns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from sklearn.utils import gen_batches, gen_even_slices

from sklearn_omics.decomposition._sparse._prior import Sparsity
from sklearn_omics.decomposition._sparse._variational import (
    CHUNK_SIZE,
    Data,
    Fit,
    Loadings,
    infer_scores,
    sweep,
    update_loadings,
)

# A move gets the data, the fit, the room for more factors and a random generator.
Move = Callable[[Data, Fit, int, np.random.Generator], Loadings | None]

N_CANDIDATES = 60

# A proposal is judged before the other factors adapt to it, so it may lose a little.
BIRTH_SLACK = 35.0
SPLIT_SLACK = 10.0
_OFFSHOOT_SIZE = 5


def leading_axes(values: NDArray, n_axes: int) -> tuple[NDArray, NDArray]:
    """Return the leading eigenvalues of ``values.T @ values`` and unit scores."""
    n_features, n_samples = values.shape
    gram = values.T @ values if n_samples <= n_features else values @ values.T
    n_axes = min(n_axes, len(gram))
    eigenvalues, vectors = eigh(
        gram, subset_by_index=(len(gram) - n_axes, len(gram) - 1)
    )
    if n_samples > n_features:
        vectors = unit_rows(vectors.T @ values).T
    return eigenvalues[::-1], np.ascontiguousarray(vectors[:, ::-1])


def unit_rows(values: NDArray) -> NDArray:
    """Scale rows to unit length in place, leaving rows of zeros alone."""
    values /= np.sqrt(np.vecdot(values, values) + 1e-20)[:, None]
    return values


def varimax(loadings: NDArray, max_iter: int = 30) -> NDArray:
    """Return the rotation that makes the rows of `loadings` most nearly sparse."""
    rotation = np.eye(len(loadings), dtype=loadings.dtype)
    previous = 0.0
    for _ in range(max_iter):
        rotated = rotation @ loadings
        squares = np.square(rotated)
        rotated *= squares - squares.mean(axis=1, keepdims=True)
        left, singular_values, right = np.linalg.svd(rotated @ loadings.T)
        rotation = left @ right
        if singular_values.sum() < previous * (1 + 1e-4):
            break
        previous = singular_values.sum()
    return rotation


def start(data: Data, max_factors: int) -> Fit:
    """Rotate and threshold the principal components that stand above the noise."""
    dtype, n_free = data.values.dtype, data.n_free
    effects = np.linalg.pinv(data.design).astype(dtype) @ data.values.T
    values = effects.T @ data.design.T.astype(dtype)
    np.subtract(data.values, values, out=values)
    total = np.vecdot(values, values) / n_free

    edge = (np.sqrt(n_free) + np.sqrt(data.n_features)) ** 2
    n_axes = max(min(max_factors, n_free // 5), 1)

    noise, applied = np.maximum(total, 0.05), np.ones_like(total)
    for _ in range(2):
        values *= np.sqrt(applied / noise)[:, None]
        applied = noise
        eigenvalues, axes = leading_axes(values, n_axes)
        axes = axes[:, eigenvalues > edge][:, :max_factors]
        z_scores = axes.T @ values.T
        explained = np.square(z_scores).sum(axis=0) * applied / n_free
        noise = np.maximum(total - explained, 0.05) * (
            n_free / (n_free - len(z_scores))
        )
    if len(z_scores) > 1:
        z_scores = varimax(z_scores) @ z_scores
    z_scores[np.abs(z_scores) < 2] = 0
    mean = np.vstack([effects, z_scores * np.sqrt(applied / n_free)])
    noise = noise / data.observed_share
    return infer_scores(data, data.values, Loadings.from_guess(mean), noise)


def _connectivity(unit: NDArray, n_free: int, rng: np.random.Generator) -> NDArray:
    """Sum each feature's squared correlations with others, beyond chance.

    Many features are dealt into random groups, so that the cost stays linear.
    """
    n_features = len(unit)
    n_groups = -(-n_features // CHUNK_SIZE)
    order = rng.permutation(n_features) if n_groups > 1 else np.arange(n_features)
    # The cap keeps a pair of duplicates from outranking a loosely knit set.
    low, high = 2.5**2 / n_free, 5.0**2 / n_free
    connectivity = np.zeros(n_features)
    for group in gen_even_slices(n_features, n_groups):
        features = order[group]
        rows = unit[features]
        ones = np.ones(len(rows), dtype=unit.dtype)
        for batch in gen_batches(len(rows), 256):
            excess = rows[batch] @ rows[batch.start :].T
            np.square(excess, out=excess)
            np.clip(excess, low, high, out=excess)
            excess -= low
            connectivity[features[batch]] += excess @ ones[batch.start :]
            later = ones[: len(excess)] @ excess
            connectivity[features[batch.stop :]] += later[len(excess) :]
    return connectivity


def _seed_scores(
    unit: NDArray, n_free: int, n_neighbours: int, rng: np.random.Generator
) -> NDArray:
    """Average the neighbourhoods of the best connected features."""
    hubs = np.argsort(-_connectivity(unit, n_free, rng))[: 4 * N_CANDIDATES]
    correlations = unit[hubs] @ unit.T
    n_neighbours = min(n_neighbours, len(unit) - 1)
    taken = np.zeros(len(unit), dtype=bool)
    seeds = []
    for hub, correlation in zip(hubs, correlations, strict=True):
        if taken[hub]:
            continue
        nearest = np.argpartition(-np.abs(correlation), n_neighbours)[
            : n_neighbours + 1
        ]
        taken[nearest] = True
        seeds.append(np.clip(correlation[nearest], -0.5, 0.5) @ unit[nearest])
        if len(seeds) == N_CANDIDATES:
            break
    return unit_rows(np.array(seeds))


def births(
    data: Data, fit: Fit, room: int, rng: np.random.Generator, size: int = 20
) -> Loadings | None:
    """Add factors that each explain a knot of about `size` correlated residuals."""
    if room < 1:
        return None
    residuals, n_free = fit.residuals(data), data.n_free
    scores = _seed_scores(unit_rows(residuals.copy()), n_free, size, rng) * n_free**0.5
    gram = np.full(len(scores), float(n_free))
    noise = fit.noise / data.observed_share
    noise_precision = (1 / noise).astype(residuals.dtype)
    sizes = np.full(len(scores), min(size, data.n_features), dtype=float)
    sparsity = Sparsity.from_counts(sizes, 0.15 * sizes, data.n_features)
    # Each candidate is a model of one factor; they run side by side.
    for _ in range(8):
        cross = scores @ residuals.T
        born = update_loadings(
            cross, np.diag(gram), noise, np.zeros_like(cross), sparsity
        )
        projections = (born.mean * noise_precision) @ residuals
        precision = 1 + (np.square(born.mean) + born.variance) @ noise_precision
        scores = projections / precision[:, None]
        gain = (np.vecdot(scores, projections) - n_free * np.log(precision)) / 2
        gain = gain - born.divergence - sparsity.divergence
        gram = np.vecdot(scores, scores) + n_free / precision
        alive = (born.inclusion > 0.5).sum(axis=1) >= 2
        if not alive.any():
            return None
        born, scores, gram, gain = born[alive], scores[alive], gram[alive], gain[alive]
        sparsity = born.sparsity()

    overlap = np.abs(unit_rows(scores) @ scores.T)
    admitted: list[int] = []
    for candidate in np.argsort(-gain)[: np.count_nonzero(gain > -BIRTH_SLACK)]:
        if (overlap[candidate, admitted] < 0.4).all():
            admitted.append(candidate)
    return fit.loadings.join(born[np.array(admitted[:room])]) if admitted else None


class _Neighbourhood:
    """The members of a few factors, with those factors added back to the residuals."""

    def __init__(
        self, data: Data, fit: Fit, residuals: NDArray, factors: list[int]
    ) -> None:
        self.members = np.flatnonzero((fit.loadings.inclusion[factors] > 0.5).any(0))
        self.current = fit.loadings.mean[factors][:, self.members]
        self.noise = (fit.noise / data.observed_share)[self.members]
        self.noise_sd = np.sqrt(self.noise).astype(residuals.dtype)
        scores = fit.scores[:, factors].T.astype(residuals.dtype)
        self.values = residuals[self.members] + self.current.T @ scores
        self.n_features, self.n_free = data.n_features, data.n_free

    @property
    def whitened(self) -> NDArray:
        """The values over their noise SDs."""
        return self.values / self.noise_sd[:, None]

    def contest(self, rival: NDArray) -> tuple[float, NDArray]:
        """Refit the current and the rival loadings; return the gain, and the rival."""
        data = replace(
            Data.from_values(self.values),
            n_outside=self.n_features - len(self.members),
            n_free=self.n_free,
        )
        fits = []
        for mean in (self.current, rival):
            fit = infer_scores(data, data.values, Loadings.from_guess(mean), self.noise)
            for _ in range(3):
                fit = sweep(data, fit)
            fits.append(fit)
        gain = fits[1].evidence(data) - fits[0].evidence(data)
        return gain, self.widen(fits[1].loadings.mean)

    def widen(self, mean: NDArray) -> NDArray:
        """Give every other feature a zero loading."""
        widened = np.zeros((len(mean), self.n_features), dtype=self.values.dtype)
        widened[:, self.members] = mean
        return widened


def _exchange(fit: Fit, old: list[int], new: list[NDArray]) -> Loadings | None:
    if not old:
        return None
    kept = np.delete(np.arange(len(fit.loadings)), old)
    return fit.loadings[kept].join(Loadings.from_guess(np.vstack(new)))


def _first_loadings(values: NDArray, n_free: int) -> NDArray:
    return values @ leading_axes(values, 1)[1][:, 0] / n_free**0.5


def _partition(values: NDArray, n_free: int) -> NDArray | None:
    """Return two factors' loadings if these whitened features hold a second."""
    eigenvalues, axes = leading_axes(values, 2)
    if eigenvalues[1] < (np.sqrt(n_free) + np.sqrt(len(values))) ** 2:
        return None
    loadings = axes.T @ values.T
    rotated = varimax(unit_rows(loadings.T.copy()).T) @ loadings
    side = np.abs(rotated).argmax(axis=0)
    if np.bincount(side, minlength=2).min() < 3:
        return None
    return _halves(values, side, n_free)


def _offshoot(values: NDArray, loadings: NDArray, n_free: int) -> NDArray | None:
    """Return two factors' loadings if a few of these whitened features hang together.

    The genes of a small factor hide among the members of a correlated one. They are
    too few to raise an eigenvalue, but their residuals agree in sign with `loadings`.
    """
    axis = unit_rows((loadings @ values)[None])[0]
    residuals = values - np.outer(values @ axis, axis)
    unit = unit_rows(residuals) * np.sign(loadings)[:, None]
    affinity = unit @ unit.T * n_free**0.5
    np.fill_diagonal(affinity, 0)
    size = min(_OFFSHOOT_SIZE, len(values) // 2)
    pull = affinity + 10 * np.eye(len(values), dtype=values.dtype)
    for _ in range(4):  # grow a clique from every member at once
        cliques = pull >= np.partition(pull, -size, axis=1)[:, [-size]]
        pull = cliques.astype(values.dtype) @ affinity
    cohesion = (pull * cliques).sum(axis=1) / np.sqrt(2 * size * (size - 1))
    # The best of so many cliques of noise scores about this.
    if cohesion.max() < np.sqrt(2 * size * np.log(len(values) / size)):
        return None
    return _halves(values, cliques[cohesion.argmax()], n_free)


def _halves(values: NDArray, side: NDArray, n_free: int) -> NDArray:
    halves = np.zeros((2, len(values)), dtype=values.dtype)
    for half in range(2):
        halves[half, side == half] = _first_loadings(values[side == half], n_free)
    return halves


def splits(data: Data, fit: Fit, room: int, rng: object) -> Loadings | None:
    """Halve the factors whose members fall into two correlated groups."""
    residuals, sizes = fit.residuals(data), (fit.loadings.inclusion > 0.5).sum(axis=1)
    old: list[int] = []
    new = []
    for factor in range(data.n_known, len(sizes)):
        if not 8 <= sizes[factor] <= data.n_free or len(old) >= room:
            continue
        local = _Neighbourhood(data, fit, residuals, [factor])
        values, loadings = local.whitened, local.current[0] / local.noise_sd
        for pair in (
            _partition(values, data.n_free),
            _offshoot(values, loadings, data.n_free),
        ):
            if pair is None:
                continue
            gain, halves = local.contest(pair * local.noise_sd)
            if gain > -SPLIT_SLACK:
                old.append(factor)
                new.append(halves)
                break
    return _exchange(fit, old, new)


def _close_pairs(closeness: NDArray, threshold: float, first: int) -> list[list[int]]:
    """List the pairs of latent factors above a threshold, closest first."""
    closeness = np.triu(closeness, 1)
    closeness[:first] = 0
    pairs = np.argwhere(closeness > threshold)
    return pairs[np.argsort(-closeness[tuple(pairs.T)])].tolist()


def merges(data: Data, fit: Fit, room: int, rng: object) -> Loadings | None:
    """Join pairs of factors whose scores nearly agree."""
    residuals, unit = fit.residuals(data), unit_rows(fit.scores.T.copy())
    old: list[int] = []
    new = []
    for pair in _close_pairs(np.abs(unit @ unit.T), 0.6, data.n_known):
        if set(pair).isdisjoint(old):
            local = _Neighbourhood(data, fit, residuals, pair)
            joined = _first_loadings(local.whitened, data.n_free) * local.noise_sd
            gain, merged = local.contest(joined[None])
            if gain > 0:
                old += pair
                new.append(merged)
    return _exchange(fit, old, new)


def turns(data: Data, fit: Fit, room: int, rng: object) -> Loadings | None:
    """Turn pairs of factors that share many members to a sparser angle.

    Varimax cannot part two broad factors, whose loadings look nearly Gaussian.
    """
    members = (fit.loadings.inclusion > 0.5).astype(data.values.dtype)
    shared = members @ members.T
    sizes = np.maximum(shared.diagonal(), 1)
    overlap = shared / np.sqrt(np.outer(sizes, sizes)) * (shared >= 20)
    residuals = fit.residuals(data)
    angles = np.linspace(0, np.pi, 24, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)])
    old: list[int] = []
    new = []
    for pair in _close_pairs(overlap, 0.25, data.n_known):
        if not set(pair).isdisjoint(old):
            continue
        local = _Neighbourhood(data, fit, residuals, pair)
        axes = np.linalg.qr(fit.scores[:, pair])[0]
        z_scores = directions @ (local.whitened @ axes).T
        cost = np.minimum(np.square(z_scores), 9).sum(axis=1).reshape(2, -1).sum(axis=0)
        if cost[0] - cost.min() > len(local.members) / 4:
            turned = z_scores[cost.argmin() :: len(cost)]
            turned[np.abs(turned) < 2] = 0
            old += pair
            new.append(local.widen(turned * local.noise_sd / data.n_free**0.5))
    return _exchange(fit, old, new)
