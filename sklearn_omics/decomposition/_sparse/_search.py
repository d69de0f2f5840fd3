"""The structure search: which factors exist, and which features are modelled."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.parallel import progress
from sklearn_omics.decomposition._sparse import _moves
from sklearn_omics.decomposition._sparse._prior import Sparsity
from sklearn_omics.decomposition._sparse._variational import (
    Data,
    Fit,
    Loadings,
    completed_values,
    infer_scores,
    sweep,
    update_loadings,
)

MIN_MEMBERS = 5
_MOVES: tuple[_moves.Move, ...] = (
    _moves.births,
    _moves.splits,
    partial(_moves.births, size=6),
    _moves.turns,
    _moves.merges,
)
_MAX_ROUNDS = 12
_SWEEPS_PER_MOVE = 30
# After a move, the factors get this many sweeps to earn their place.
_GRACE_SWEEPS = 7
_GRACE_NATS = 40.0
_RECRUITS_PER_STEP = 50


@dataclass
class Search:
    """The settings of a search, and its count of sweeps."""

    max_factors: int
    tol: float
    rng: np.random.Generator
    verbose: bool = False
    n_sweeps: int = 0
    converged: bool = False

    def run(self, data: Data) -> Fit:
        """Start from principal components, and keep every move that helps."""
        fit = self.refine(data, _moves.start(data, self.max_factors))
        n_idle = 0
        moves = islice(cycle(_MOVES), _MAX_ROUNDS * len(_MOVES))
        for move in progress(moves, "Structure search", self.verbose):
            before, fit = fit, self._attempt(move, data, fit)
            resized = len(fit.loadings) != len(before.loadings)
            # Mere sweeps gain a little too, and that is no reason to go on.
            helped = fit.bound - before.bound > 20 * self.tol * data.values.size
            n_idle = 0 if resized or helped else n_idle + 1
            if n_idle == len(_MOVES):
                break
        return fit

    def refine(self, data: Data, fit: Fit, max_sweeps: int = _SWEEPS_PER_MOVE) -> Fit:
        """Sweep until the bound settles, dropping the factors that do not pay."""
        for step in range(1, max_sweeps + 1):
            previous, fit = fit.bound, sweep(data, fit)
            self.n_sweeps += 1
            settled = fit.bound - previous < self.tol * data.values.size
            grace = step < _GRACE_SWEEPS
            self.converged = settled and not grace
            if (step % 3 == 0 or self.converged) and step < max_sweeps:
                n_members = (fit.loadings.inclusion > 0.7).sum(axis=1)
                kept = n_members >= (2 if grace else MIN_MEMBERS)
                kept &= fit.support(data) > (-_GRACE_NATS if grace else 0)
                kept[: data.n_known] = True
                if not kept.all():
                    fit, self.converged = _restart(data, fit, fit.loadings[kept]), False
            if self.converged:
                break
        return fit

    def evolve(
        self, data: Data, seeds: NDArray, max_features: int
    ) -> tuple[Fit, NDArray]:
        """Fit the seeds, then recruit the features that their factors explain."""
        modelled, part = seeds, data.take(seeds)
        fit = replace(self, verbose=False).run(part)
        steps = range(data.n_features)
        for _ in progress(iter(steps), "Evolutionary search", self.verbose):
            room = min(_RECRUITS_PER_STEP, max_features - len(modelled))
            recruits = _recruits(data, fit, modelled)[: max(room, 0)]
            if not len(recruits):
                break
            modelled = np.concatenate([modelled, recruits])
            part = data.take(modelled)
            fit = self.refine(part, _extend(part, fit))
            for move in (_moves.births, _moves.splits):
                fit = self._attempt(move, part, fit)
        return fit, modelled

    def _attempt(self, move: _moves.Move, data: Data, fit: Fit) -> Fit:
        room = self.max_factors + data.n_known - len(fit.loadings)
        if (proposal := move(data, fit, room, self.rng)) is None:
            return fit
        trial = self.refine(data, _restart(data, fit, proposal))
        return trial if trial.evidence(data) > fit.evidence(data) else fit


def _restart(data: Data, fit: Fit, loadings: Loadings) -> Fit:
    return infer_scores(data, completed_values(data, fit), loadings, fit.noise)


def _recruits(data: Data, fit: Fit, modelled: NDArray) -> NDArray:
    """Rank the outsiders that one latent factor explains with probability over 0.95."""
    latent = slice(data.n_known, None)
    scores = fit.scores[:, latent].astype(data.values.dtype)
    if not scores.size:
        return np.empty(0, dtype=np.intp)
    cross, squares = scores.T @ data.values.T, np.vecdot(scores.T, scores.T)
    explained = np.square(cross) / squares[:, None]
    # The evidence of a regression whose noise variance is integrated out.
    unexplained = np.maximum(
        1 - explained / np.maximum(data.sum_of_squares, 1e-9), 1e-9
    )
    sparsity = fit.loadings[latent].sparsity(data.n_features - len(modelled))
    log_odds = -data.n_free / 2 * np.log(unexplained)
    log_odds += (sparsity.log_odds - np.log(squares) / 2)[:, None]
    best = log_odds.max(axis=0)
    best[modelled] = -np.inf
    return np.argsort(-best)[: np.count_nonzero(best > np.log(0.95 / 0.05))]


def _extend(data: Data, fit: Fit) -> Fit:
    """Give the features that `data` adds zero loadings, for a sweep to update."""
    n_new = data.n_features - len(fit.noise)
    loadings = Loadings.from_guess(np.pad(fit.loadings.mean, [(0, 0), (0, n_new)]))
    noise = np.append(fit.noise, np.ones(n_new))
    return replace(fit, loadings=loadings, noise=noise, bound=-np.inf)


def pad(data: Data, fit: Fit, count: int) -> Fit:
    """Append the residuals' principal components, as far as their rank allows."""
    residuals = fit.residuals(data)
    eigenvalues, axes = _moves.leading_axes(residuals, count)
    scores = axes[:, eigenvalues > 1e-6 * data.n_free].T * data.n_free**0.5
    cross, ones = scores @ residuals.T, np.ones(len(scores))
    sparsity = Sparsity.from_counts(ones, ones / 4, data.n_features)
    gram = data.n_free * np.eye(len(scores))
    judged = update_loadings(cross, gram, fit.noise, np.zeros_like(cross), sparsity)
    extra = replace(judged, mean=cross / data.n_free)
    return _restart(data, fit, fit.loadings.join(extra))
