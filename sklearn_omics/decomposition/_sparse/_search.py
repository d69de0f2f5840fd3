"""The structure search: which factors exist, and which features are modelled."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.parallel import progress
from sklearn_omics.decomposition._sparse._births import start
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._moves import Proposal, add, merge, split, turn
from sklearn_omics.decomposition._sparse._support import support
from sklearn_omics.decomposition._sparse._variational import Fit, Loadings, sweep

Move = Callable[[Proposal], None]

MIN_MEMBERS = 5
# A round has these steps. One refit accepts or rejects all the moves of a step.
_STEPS: tuple[tuple[Move, ...], ...] = ((add,), (merge, turn, split))
# Real cohorts always offer another small factor, so the rounds are counted: each finds
# about thirty.
_MIN_ROUNDS = 5
_FACTORS_PER_ROUND = 30
_SWEEPS_PER_MOVE = 30
# After a move, the factors get this many sweeps to earn their place.
_GRACE_SWEEPS = 6
_GRACE_NATS = 40.0
# A move is given up once so many more sweeps, at its present pace, would not save it.
_PATIENCE = 10
_TOP_UPS = 3
_RECRUITS_PER_STEP = 50


@dataclass
class Search:
    """The settings of a search, and its record."""

    max_factors: int
    tol: float
    rng: np.random.Generator
    verbose: bool = False
    persistent: bool = False  # whether `max_factors` is a goal, and not only a limit
    n_sweeps: int = 0
    converged: bool = False
    reached_limit: bool = False

    def run(self, data: Data) -> Fit:
        """Start from principal components, and keep every move that helps."""
        fit = self.refine(data, start(data, self.max_factors))
        n_idle = 0
        n_rounds = max(_MIN_ROUNDS, self.max_factors // _FACTORS_PER_ROUND)
        if self.persistent:
            n_rounds = max(n_rounds, 3 * self.max_factors // _FACTORS_PER_ROUND)
        steps = _STEPS * n_rounds
        for moves in progress(iter(steps), "Structure search", self.verbose):
            before = fit
            fit = self._attempt(moves, data, fit)
            resized = fit.n_factors != before.n_factors
            # Mere sweeps gain a little too, and that is no reason to go on.
            helped = fit.bound - before.bound > 4 * self.tol * data.n_cells
            n_idle = 0 if resized or helped else n_idle + 1
            if n_idle == len(_STEPS):
                break
        return fit

    def settle(self, data: Data, fit: Fit, max_sweeps: int) -> Fit:
        """Sweep to convergence. If that leaves a goal just short, add factors again."""
        fit = self.refine(data, fit, max_sweeps)
        for _ in range(_TOP_UPS):
            short = fit.n_factors - data.n_known < self.max_factors
            if not (self.persistent and self.reached_limit and short):
                break
            fit = self.refine(data, self._attempt((add, split), data, fit), max_sweeps)
        return fit

    def refine(
        self,
        data: Data,
        fit: Fit,
        max_sweeps: int = _SWEEPS_PER_MOVE,
        rival: float | None = None,
    ) -> Fit:
        """Sweep until the bound settles, dropping the factors that do not pay.

        With the evidence of a `rival`, stop as soon as the fit has passed it or
        plainly will not.
        """
        for step in range(1, max_sweeps + 1):
            previous = fit.bound
            fit = sweep(data, fit)
            self.n_sweeps += 1
            gain = fit.bound - previous
            grace = step < _GRACE_SWEEPS
            self.converged = not grace and gain < self.tol * data.n_cells
            decided = self.converged
            if rival is not None and not grace and not decided:
                deficit = rival - fit.evidence(data)
                decided = deficit < 0 or deficit > _PATIENCE * gain
            if (step % 3 == 0 or decided) and step < max_sweeps:
                pruned = prune(data, fit, lenient=grace)
                if pruned is not fit:
                    fit = pruned
                    self.converged = False
                    continue
            if decided:
                break
        return fit

    def evolve(
        self, data: Data, seeds: NDArray, max_features: int
    ) -> tuple[Fit, NDArray]:
        """Fit the seeds, then recruit the features that their factors explain."""
        modelled = seeds
        quiet = replace(self, verbose=False)
        fit = quiet.run(data.take(seeds))
        self.n_sweeps = quiet.n_sweeps
        steps = iter(range(data.n_features))
        for _ in progress(steps, "Evolutionary search", self.verbose):
            room = min(_RECRUITS_PER_STEP, max_features - len(modelled))
            recruits = _recruits(data, fit, modelled)[: max(room, 0)]
            if not len(recruits):
                break
            modelled = np.union1d(modelled, recruits)
            grown = data.take(modelled)
            fit = self.refine(grown, _extend(grown, fit, ~np.isin(modelled, recruits)))
            for move in (add, split):
                fit = self._attempt((move,), grown, fit)
        # Factors that grew one after another may be mixed, and only a start parts them.
        grown = data.take(modelled)
        return self._challenge(grown, fit, start(grown, self.max_factors)), modelled

    def _attempt(self, moves: tuple[Move, ...], data: Data, fit: Fit) -> Fit:
        room = self.max_factors + data.n_known - fit.n_factors
        if room == 0:
            self.reached_limit = True
        proposal = Proposal(data, fit, fit.residuals(data), room, self.rng)
        for move in moves:
            move(proposal)
        return self._challenge(data, fit, proposal.start()) if proposal.added else fit

    def _challenge(self, data: Data, fit: Fit, guess: Fit) -> Fit:
        """Refine a guess, and return it if it then has more evidence than `fit`."""
        evidence = fit.evidence(data)
        trial = self.refine(data, guess, rival=evidence)
        return trial if trial.evidence(data) > evidence else fit


def prune(data: Data, fit: Fit, *, lenient: bool = False) -> Fit:
    """Drop the latent factors that have too few members or do not pay, if any."""
    kept = fit.loadings.count_members(0.7) >= (2 if lenient else MIN_MEMBERS)
    kept &= support(data, fit) > (-_GRACE_NATS if lenient else 0)
    kept[: data.n_known] = True
    return fit if kept.all() else fit.restart(data, kept.nonzero()[0])


def _recruits(data: Data, fit: Fit, modelled: NDArray) -> NDArray:
    """Rank the outsiders that one latent factor explains with probability over 0.95."""
    latent = slice(data.n_known, None)
    scores = fit.scores[:, latent].astype(data.values.dtype)
    if not scores.size:
        return np.empty(0, dtype=np.intp)
    squares = np.vecdot(scores.T, scores.T)
    explained = np.square(scores.T @ data.values.T) / squares[:, None]
    total = np.maximum(np.vecdot(data.values, data.values), 1e-9)
    # The evidence of a regression whose noise variance is integrated out.
    log_odds = -data.n_free / 2 * np.log(np.maximum(1 - explained / total, 1e-9))
    log_odds -= np.log(squares)[:, None] / 2
    sparsity = fit.loadings.take(latent).sparsity(data.widths)
    log_odds += sparsity.log_odds.repeat(data.sizes, axis=1)
    best = log_odds.max(axis=0)
    best[modelled] = -np.inf
    return np.argsort(-best)[: np.count_nonzero(best > np.log(0.95 / 0.05))]


def _extend(data: Data, fit: Fit, fitted: NDArray) -> Fit:
    """Give the features not yet `fitted` zero loadings, for a sweep to update."""
    mean = np.zeros((fit.n_factors, data.n_features))
    mean[:, fitted] = fit.loadings.mean
    noise = np.ones(data.n_features)
    noise[fitted] = fit.noise
    loadings = Loadings.from_guess(data, mean)
    return replace(fit, loadings=loadings, noise=noise, bound=-np.inf)
