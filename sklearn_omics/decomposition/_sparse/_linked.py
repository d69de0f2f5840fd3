"""The closing sweeps, in which blocks that are not Gaussian get their own likelihood.

The search takes every block for Gaussian. These sweeps then raise the same bound with
``E log p(x | predictor)`` in such a block's place, by damped Newton steps. The
expectation is taken by quadrature: the usual quadratic bounds on a Bernoulli
likelihood overstate what a rare feature knows.

In such a block each sample has a Gaussian intercept of its own, its burden. Without it,
a hypermutated tumour makes many genes members of any factor in which it is extreme.
"""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from numpy.typing import NDArray
from scipy.special import expit

from sklearn_omics._core.linalg import chunks, reciprocal
from sklearn_omics.decomposition._sparse._axes import unit_rows
from sklearn_omics.decomposition._sparse._data import Data
from sklearn_omics.decomposition._sparse._likelihoods import Likelihood
from sklearn_omics.decomposition._sparse._prior import Sparsity
from sklearn_omics.decomposition._sparse._search import prune
from sklearn_omics.decomposition._sparse._support import support
from sklearn_omics.decomposition._sparse._variational import (
    Fit,
    Loadings,
    update_features,
    update_scores,
)

_N_CLOSING_SWEEPS = 13
_PRUNE_EVERY = 4
_N_CONTEST_SWEEPS = 4
_CLEAR_SUPPORT = 40.0  # nats; beyond it, a factor needs no contest
_OWN_SHARE = 0.75  # of its members in linked blocks, which makes a factor theirs
_MIN_CORRELATION = 0.5
_DAMPING = 0.5
_MAX_STEP = 1.0  # of an intercept
_FIRST_BURDEN_VARIANCE = 0.1
_N_TEMPORARIES = 8  # arrays that a likelihood holds at once, which the cache must fit
_NODES, _WEIGHTS = hermegauss(5)
_WEIGHTS /= _WEIGHTS.sum()
# A smaller change in a loading is not passed on to the later factors of its sweep.
_NEGLIGIBLE_STEP = 1e-3


@dataclass
class LinkedBlock:
    """A block with its own likelihood, and the intercepts fitted so far."""

    number: int
    likelihood: Likelihood
    values: NDArray  # features by samples, in input units; zero where missing
    observed: NDArray
    intercept: NDArray  # of each feature
    burden: NDArray  # of each sample
    burden_variance: float = _FIRST_BURDEN_VARIANCE

    @classmethod
    def from_values(
        cls, number: int, likelihood: Likelihood, values: NDArray
    ) -> LinkedBlock:
        """Wrap features by samples, with NaN for gaps."""
        observed = ~np.isnan(values)
        values = np.nan_to_num(values).astype(np.float64)
        intercept = likelihood.link(np.asarray(values.mean(axis=1, where=observed)))
        burden = np.zeros(values.shape[1])
        return cls(number, likelihood, values, observed, intercept, burden)

    def update(self, data: Data, fit: Fit, new: Loadings) -> tuple[NDArray, NDArray]:
        """Write the block's loadings to `new`, and its working values to `data`.

        The working values are Gaussian stand-ins whose likelihood has the same slope,
        and the same mean curvature. Return their noise variances, and each feature's
        own term of the bound.
        """
        rows = data.blocks[self.number]
        signal, spread = self._predictor(data, fit)
        log_likelihood, slope, curvature = self._expectations(signal, spread)
        log_likelihood -= self._update_burden(slope, curvature) / len(signal)
        total_curvature = np.maximum(curvature.sum(axis=1), 1e-3)
        shift = slope.sum(axis=1) / total_curvature
        self.intercept += _DAMPING * shift.clip(-_MAX_STEP, _MAX_STEP)
        slope -= curvature * shift[:, None]
        self._update_loadings(data, fit, slope.copy(), curvature, new)

        noise = data.n_samples / total_curvature
        data.values[rows] = working = signal + slope * noise[:, None]
        # With this term, the stand-ins' likelihood equals the true one at `fit`.
        misfit = np.square(working - signal) + spread - np.square(working)
        return noise, log_likelihood + misfit.sum(axis=1) / (2 * noise)

    def marginal(self, data: Data, fit: Fit) -> tuple[NDArray, NDArray]:
        """Return the intercepts and slopes for a sample whose burden is unknown.

        The intercepts give each feature its observed mean. The slopes regress its
        expected value on its predictor.
        """
        signal, spread = self._predictor(data, fit)
        link = self.likelihood.link
        target = link(self.values.sum(axis=1) / self.observed.sum(axis=1))
        intercept = target.copy()
        for _ in range(8):
            expected = self.likelihood.mean(intercept[:, None] + signal)
            intercept += target - link(expected.mean(axis=1))

        covariance = np.zeros(len(signal))
        for node, weight in zip(_NODES, _WEIGHTS, strict=True):
            predictor = signal + node * np.sqrt(spread)
            expected = self.likelihood.mean(intercept[:, None] + predictor)
            centred = predictor - signal.mean(axis=1, keepdims=True)
            covariance += weight * (expected * centred).mean(axis=1)
        variance = signal.var(axis=1) + spread.mean(axis=1)
        return intercept, covariance * reciprocal(variance)

    def standardized(self) -> tuple[NDArray, NDArray]:
        """Return the z-scores, with zeros for gaps, and each feature's SD."""
        mean = self.values.mean(axis=1, where=self.observed, keepdims=True)
        std = self.values.std(axis=1, where=self.observed)
        return (self.values - mean) / std[:, None] * self.observed, std

    def _predictor(self, data: Data, fit: Fit) -> tuple[NDArray, NDArray]:
        """Return the mean and variance of the predictor, without the intercept."""
        rows = data.blocks[self.number]
        mean = fit.loadings.mean[:, rows].T
        squares = np.square(fit.scores) + fit.score_covariance.diagonal()
        spread = fit.loadings.variance[:, rows].T @ squares.T
        spread += np.vecdot(mean @ fit.score_covariance, mean)[:, None]
        return mean @ fit.scores.T, spread.clip(0)

    def _expectations(
        self, signal: NDArray, spread: NDArray
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Return the expected log-likelihoods, and each cell's slope and curvature."""
        sums = np.zeros((3, *signal.shape))
        centre = self.intercept[:, None] + self.burden + signal
        sd = np.sqrt(spread)
        for rows in chunks(len(signal), _N_TEMPORARIES * signal.shape[1], 1):
            for node, weight in zip(_NODES, _WEIGHTS, strict=True):
                predictor = centre[rows] + node * sd[rows]
                terms = self.likelihood.expansion(self.values[rows], predictor)
                for total, term in zip(sums[:, rows], terms, strict=True):
                    total += weight * term
        sums *= self.observed
        return sums[0].sum(axis=1), sums[1], sums[2]

    def _update_burden(self, slope: NDArray, curvature: NDArray) -> float:
        """Step the burdens, and `slope` with them; return their divergence."""
        information = curvature.sum(axis=0)
        variance = 1 / (information + 1 / self.burden_variance)
        step = variance * (slope.sum(axis=0) - self.burden / self.burden_variance)
        step = step.clip(-_MAX_STEP, _MAX_STEP)
        self.burden += step
        slope -= curvature * step
        self.burden_variance = float(np.mean(np.square(self.burden) + variance))
        return float(np.log(self.burden_variance / variance).sum() / 2)

    def _update_loadings(
        self, data: Data, fit: Fit, slope: NDArray, curvature: NDArray, new: Loadings
    ) -> None:
        """Visit one factor after another, with a weight for every cell."""
        rows = data.blocks[self.number]
        old = fit.loadings
        current = old.mean[:, rows].astype(np.float64)
        sparsity = old.sparsity(data.widths)
        log_odds = sparsity.log_odds[:, self.number]
        scores = fit.scores.T
        total = np.maximum(curvature.sum(axis=1), 1e-3)
        # The intercept moves with a loading, as if the scores were centred by weight.
        centres = scores @ curvature.T / total
        information = np.square(scores) @ curvature.T - total * np.square(centres)
        information += np.outer(fit.score_covariance.diagonal(), total)
        held = information * current - total * (fit.score_covariance @ current)
        slab_variance = 1 / (information + sparsity.slab_precision[:, [self.number]])
        slab_mean = np.empty_like(current)
        inclusion = np.empty_like(current)
        for k in range(fit.n_factors):
            pull = slope @ scores[k] + held[k]
            slab_mean[k] = pull * slab_variance[k]
            evidence = (pull * slab_mean[k] + np.log(slab_variance[k])) / 2
            inclusion[k] = expit(log_odds[k] + evidence)
            step = _DAMPING * (inclusion[k] * slab_mean[k] - current[k])
            moved = np.flatnonzero(np.abs(step) > _NEGLIGIBLE_STEP)
            centred = scores[k] - centres[k, moved, None]
            slope[moved] -= step[moved, None] * curvature[moved] * centred
            self.intercept -= step * centres[k]

        square = inclusion * (slab_variance + np.square(slab_mean))
        old_square = old.variance[:, rows] + np.square(current)
        mean = _damped(current, inclusion * slab_mean)
        square = _damped(old_square, square)
        inclusion = _damped(old.inclusion[:, rows], inclusion)
        new.mean[:, rows] = mean
        new.variance[:, rows] = square - np.square(mean)
        new.inclusion[:, rows] = inclusion
        new.n_members[:, self.number] = inclusion.sum(axis=1)
        new.sum_of_squares[:, self.number] = square.sum(axis=1)
        new.divergence[:, self.number] = _divergence(
            sparsity, self.number, mean, square, inclusion
        )


def close(data: Data, fit: Fit, blocks: list[LinkedBlock], max_factors: int) -> Fit:
    """Refit with the blocks' own likelihoods, and drop the factors that then fail.

    No more than `max_factors` latent ones are kept. The blocks' loadings end on the
    predictor's scale, and their values as working values.
    """
    for step in range(1, _N_CLOSING_SWEEPS + 1):
        fit = _sweep(data, fit, blocks)
        if not fit.n_factors:
            break
        if step % _PRUNE_EVERY == 0:
            fit = prune(data, fit)
        if step == 2 * _PRUNE_EVERY:
            fit = _contest(data, fit, _rejoined(data, fit), blocks)
        if step == 2 * _PRUNE_EVERY and fit.n_factors > data.n_known + max_factors:
            best = np.argsort(-support(data, fit))[: data.n_known + max_factors]
            fit = fit.restart(data, np.sort(best))
    # The search admits factors in batches. Chance factors may thus have come in with
    # one that only the Gaussian likelihood supported, and that has since been dropped.
    nats = support(data, fit)[data.n_known :]
    if len(nats) and nats.max() < _CLEAR_SUPPORT:
        return _contest(data, fit, fit.restart(data, np.arange(data.n_known)), blocks)
    return fit


def _rejoined(data: Data, fit: Fit) -> Fit:
    """Fold each factor of the linked blocks alone into one that it follows, if any.

    Rare events rise with a factor along a curve. To the Gaussian search they may thus
    look like a factor of their own, which is only correlated with the true one.
    """
    own = np.flatnonzero(fit.linked_share(data) > _OWN_SHARE)
    own = own[own >= data.n_known]
    if not len(own):
        return fit
    unit = unit_rows(fit.scores.T.copy())
    correlations = unit[own] @ unit.T
    correlations[:, own] = 0
    mean = fit.loadings.mean.copy()
    inclusion = fit.loadings.inclusion.copy()
    folded = []
    for factor, row in zip(own, correlations, strict=True):
        leader = np.abs(row).argmax()
        if abs(row[leader]) > _MIN_CORRELATION:
            mean[leader] += row[leader] * mean[factor]
            inclusion[leader] = np.maximum(inclusion[leader], inclusion[factor])
            folded.append(factor)
    if not folded:
        return fit
    loadings = Loadings.from_moments(data, mean, fit.loadings.variance, inclusion)
    kept = np.delete(np.arange(fit.n_factors), folded)
    return replace(fit, loadings=loadings).restart(data, kept)


def _contest(data: Data, fit: Fit, rival: Fit, blocks: list[LinkedBlock]) -> Fit:
    """Sweep both, and return that with more evidence. `blocks` become the winner's."""
    if rival is fit:
        return fit
    copies = deepcopy(blocks)
    for _ in range(_N_CONTEST_SWEEPS):
        rival = _sweep(data, rival, copies)
        fit = _sweep(data, fit, blocks)
    if fit.evidence(data) > rival.evidence(data):
        return fit
    blocks[:] = copies
    return rival


def _sweep(data: Data, fit: Fit, blocks: list[LinkedBlock]) -> Fit:
    loadings, noise, terms = update_features(data, fit)
    for block in blocks:
        rows = data.blocks[block.number]
        noise[rows], terms[rows] = block.update(data, fit, loadings)
    updated = update_scores(data, fit, loadings, noise, terms)
    return replace(updated, scores=_damped(fit.scores, updated.scores))


def _damped(old: NDArray, new: NDArray) -> NDArray:
    return old + _DAMPING * (new - old)


def _divergence(
    sparsity: Sparsity, block: int, mean: NDArray, square: NDArray, inclusion: NDArray
) -> NDArray:
    """Return each factor's divergence from the prior, given a block's moments."""
    inclusion = inclusion.clip(1e-12, 1 - 1e-12)
    slab_variance = np.maximum(square / inclusion - np.square(mean / inclusion), 1e-12)
    prior_weight = sparsity.log_odds[:, [block]] + (1 + np.log(slab_variance)) / 2
    by_feature = (
        inclusion * (np.log(inclusion) - prior_weight)
        + (1 - inclusion) * np.log1p(-inclusion)
        + square * sparsity.slab_precision[:, [block]] / 2
        - sparsity.log_excluded[:, [block]]
    )
    return sparsity.divergence[:, block] + by_feature.sum(axis=1)
