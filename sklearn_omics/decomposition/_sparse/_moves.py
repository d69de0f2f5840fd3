"""Proposals that rearrange the factors of a fit: splits, merges and turns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sklearn_omics.decomposition._sparse._axes import (
    leading_axes,
    unit_rows,
    varimax,
)
from sklearn_omics.decomposition._sparse._births import births
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._unmixing import CLEAR_GAIN, membership_cost
from sklearn_omics.decomposition._sparse._variational import (
    Fit,
    Loadings,
    infer_scores,
    sweep,
)

# A split is judged before the other factors adapt to it, so it may lose a little.
SPLIT_SLACK = 10.0
_OFFSHOOT_SIZE = 5
_CONTEST_SWEEPS = 2


@dataclass
class Proposal:
    """Changes to a fit, gathered from several moves so that one refit judges them."""

    data: Data
    fit: Fit
    residuals: NDArray
    room: int  # for more factors
    rng: np.random.Generator
    removed: set[int] = field(default_factory=set)
    added: list[Loadings] = field(default_factory=list)

    def exchange(self, old: list[int], new: Loadings) -> None:
        """Put new factors in the place of those numbered in `old`."""
        self.removed.update(old)
        self.added.append(new)
        self.room += len(old) - new.n_factors

    def start(self) -> Fit:
        """Return a starting point with these changes made."""
        kept = np.delete(np.arange(self.fit.n_factors), list(self.removed))
        return self.fit.restart(self.data, kept, *self.added)


class _Neighbourhood:
    """The members of a few factors, with those factors added back to the residuals."""

    def __init__(self, proposal: Proposal, factors: list[int]) -> None:
        data = proposal.data
        fit = proposal.fit
        residuals = proposal.residuals
        self.members = np.flatnonzero((fit.loadings.inclusion[factors] > 0.5).any(0))
        self.current = fit.loadings.mean[factors][:, self.members]
        self.noise = fit.noise[self.members] / data.observed_share[self.members]
        self.noise_sd = np.sqrt(self.noise).astype(residuals.dtype)
        scores = fit.scores[:, factors].T.astype(residuals.dtype)
        values = residuals[self.members] + self.current.T @ scores
        self.data = data.complete_part(self.members, values)
        self.whitened = values / self.noise_sd[:, None]

    def contest(self, rival: NDArray) -> tuple[float, NDArray]:
        """Refit the current and the rival loadings; return the gain, and the rival.

        The rival comes in units of the noise.
        """
        challenger = self._refit(rival * self.noise_sd)
        gain = challenger.evidence(self.data) - self._current_evidence
        return gain, challenger.loadings.mean

    @cached_property
    def _current_evidence(self) -> float:
        return self._refit(self.current).evidence(self.data)

    def _refit(self, mean: NDArray) -> Fit:
        fit = infer_scores(self.data, Loadings.from_guess(self.data, mean), self.noise)
        for _ in range(_CONTEST_SWEEPS):
            fit = sweep(self.data, fit)
        return fit


def add(proposal: Proposal) -> None:
    """Add factors that explain some of the residuals."""
    born = births(
        proposal.data, proposal.fit, proposal.residuals, proposal.room, proposal.rng
    )
    if born is not None:
        proposal.exchange([], born)


def split(proposal: Proposal) -> None:
    """Halve the factors whose members fall into two correlated groups."""
    data = proposal.data
    sizes = proposal.fit.loadings.count_members(0.5)
    for factor in range(data.n_known, len(sizes)):
        if proposal.room < 1:
            return
        if factor in proposal.removed or not 8 <= sizes[factor] <= data.n_free:
            continue
        local = _Neighbourhood(proposal, [factor])
        for side in _divisions(local):
            gain, halves = local.contest(_halves(local.whitened, side, data.n_free))
            if gain > -SPLIT_SLACK:
                proposal.exchange([factor], _widen(data, halves, local.members))
                break


def _divisions(local: _Neighbourhood) -> Iterator[NDArray]:
    """Yield the plausible ways to divide a factor's members in two, as masks."""
    yield from _second_axis(local.whitened, local.data.n_free)
    loadings = local.current[0] / local.noise_sd
    yield from _offshoot(local.whitened, loadings, local.data.n_free)


def _second_axis(values: NDArray, n_free: int) -> Iterator[NDArray]:
    """Divide whitened features between two axes, if the second tops the noise."""
    eigenvalues, axes = leading_axes(values, 2)
    if eigenvalues[1] < (np.sqrt(n_free) + np.sqrt(len(values))) ** 2:
        return
    loadings = axes.T @ values.T
    rotated = varimax(unit_rows(loadings.T.copy()).T) @ loadings
    side = np.abs(rotated).argmax(axis=0)
    if np.bincount(side, minlength=2).min() >= 3:
        yield side == 1


def _offshoot(values: NDArray, loadings: NDArray, n_free: int) -> Iterator[NDArray]:
    """Set apart a few whitened features, if they hang together.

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
    best_of_noise = np.sqrt(2 * size * np.log(len(values) / size))
    clique = cliques[cohesion.argmax()]
    # Copies of one feature tie, and then a clique may take them all.
    if cohesion.max() >= best_of_noise and not clique.all():
        yield clique


def _halves(values: NDArray, side: NDArray, n_free: int) -> NDArray:
    halves = np.zeros((2, len(values)), dtype=values.dtype)
    for half, members in zip(halves, (~side, side), strict=True):
        half[members] = _first_loadings(values[members], n_free)
    return halves


def _first_loadings(values: NDArray, n_free: int) -> NDArray:
    return values @ leading_axes(values, 1)[1][:, 0] / n_free**0.5


def merge(proposal: Proposal) -> None:
    """Join pairs of factors whose scores nearly agree."""
    data = proposal.data
    unit = unit_rows(proposal.fit.scores.T.copy())
    for pair in _close_pairs(proposal, np.abs(unit @ unit.T), 0.6):
        local = _Neighbourhood(proposal, pair)
        joined = _first_loadings(local.whitened, data.n_free)
        gain, merged = local.contest(joined[None])
        if gain > 0:
            proposal.exchange(pair, _widen(data, merged, local.members))


def turn(proposal: Proposal) -> None:
    """Turn pairs of factors that share many members to a sparser angle.

    Varimax cannot part two broad factors, whose loadings look nearly Gaussian.
    """
    data = proposal.data
    fit = proposal.fit
    dtype = data.values.dtype
    is_member = fit.loadings.inclusion > 0.5
    members = is_member.astype(dtype)
    shared = members @ members.T
    sizes = np.maximum(shared.diagonal(), 1)
    overlap = np.where(shared >= 20, shared / np.sqrt(np.outer(sizes, sizes)), 0)
    noise_sd = np.sqrt(fit.noise / data.observed_share).astype(dtype)
    residual_cross = fit.scores.T.astype(dtype) @ proposal.residuals.T
    angles = np.linspace(0, np.pi, 24, endpoint=False)
    directions = np.column_stack([np.cos(angles), np.sin(angles)]).astype(dtype)
    for pair in _close_pairs(proposal, overlap, 0.25):
        either = np.flatnonzero(is_member[pair].any(axis=0))
        cells = np.ix_(np.array(pair), either)
        # Products with an orthonormal basis of the two scores, the pair added back.
        root = np.linalg.qr(fit.scores[:, pair]).R.astype(dtype)
        products = np.linalg.pinv(root.T) @ residual_cross[cells]
        products += root @ fit.loadings.mean[cells]
        z_scores = directions @ (products / noise_sd[either])
        by_turn = membership_cost(z_scores).reshape(2, -1).sum(axis=0)
        if by_turn[0] - by_turn.min() > CLEAR_GAIN * len(either):
            turned = z_scores[by_turn.argmin() :: len(by_turn)]
            turned[np.abs(turned) < 2] = 0
            mean = turned * noise_sd[either] / data.n_free**0.5
            proposal.exchange(pair, _widen(data, mean, either))


def _close_pairs(
    proposal: Proposal, closeness: NDArray, threshold: float
) -> Iterator[list[int]]:
    """Yield the closest pairs of latent factors that no move has taken yet.

    There are no more pairs than factors, so that the cost stays that of a few sweeps.
    """
    closeness = np.triu(closeness, 1)
    closeness[: proposal.data.n_known] = 0
    pairs = np.argwhere(closeness > threshold)
    closest = np.argsort(-closeness[tuple(pairs.T)])[: len(closeness)]
    for pair in pairs[closest].tolist():
        if proposal.removed.isdisjoint(pair):
            yield pair


def _widen(data: Data, mean: NDArray, features: NDArray) -> Loadings:
    """Return guesses that have these loadings on some features, and no others."""
    widened = np.zeros((len(mean), data.n_features), dtype=data.values.dtype)
    widened[:, features] = mean
    return Loadings.from_guess(data, widened)
