"""Pelora's greedy search, on standardised genes and covariates.

With ``F`` the intercept, the finished predictors and one candidate, and
``P = n alpha diag(0, var(F_1), var(F_2), ...)``, the coefficients ``theta`` come from
exactly two Newton steps on ``log loss + theta'P theta / 2``. The search minimises::

    criterion = log loss(theta) + theta'P theta

The criterion lacks the half, as supclust's does.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from sklearn_omics._core.parallel import progress

_CELLS_PER_BATCH = 2**15
_TIE = 1e-10


@dataclass
class Group:
    """One predictor: signed genes in order of entry, or a single covariate."""

    columns: list[int] = field(default_factory=list)
    signs: list[int] = field(default_factory=list)
    criteria: list[float] = field(default_factory=list)  # when each one entered
    is_covariate: bool = False


class _Criterion:
    """The penalised loss after two Newton steps, with one more predictor.

    Predictors are centred. Their scale does not matter, since each is penalised by
    its variance.
    """

    def __init__(self, finished: NDArray, y: NDArray, alpha: float) -> None:
        n_samples = len(y)
        self.y = y
        self.design = np.column_stack([np.ones(n_samples), finished])
        self.unit_penalty = alpha * n_samples / (n_samples - 1)
        self.penalty = self.unit_penalty * np.append(0, np.square(finished).sum(axis=0))
        # The products of every two columns give the lower triangle of a Hessian.
        rows, columns = np.tril_indices(len(self.penalty))
        self.pairs = (self.design[:, rows] * self.design[:, columns]).T.copy()
        self.diagonal = np.flatnonzero(rows == columns)

        # The first step starts from equal probabilities, so it has a closed form.
        share = y.mean()
        self.weight = share * (1 - share)
        self.residuals = y - share
        curvature = self.weight * self.design.T @ self.design + np.diag(self.penalty)
        self.inverse = np.linalg.inv(curvature)
        self.step = self.inverse @ (self.residuals @ self.design)
        self.start = self.step.copy()
        self.start[0] += logit(share)

    def fit(self, candidates: NDArray) -> tuple[NDArray, NDArray]:
        """Return each column's criterion, and its coefficients with its slope last."""
        from sklearn_omics.survival._pelora import _kernels

        squares = np.einsum("ij,ij->j", candidates, candidates)
        constant = squares < 1e-10
        # Any penalty keeps the steps of a constant candidate finite.
        slope_penalty = np.where(constant, 1.0, self.unit_penalty * squares)
        first = self._first_step(candidates, self.weight * squares + slope_penalty)
        theta = self._second_step(candidates, *first, slope_penalty)

        coef = theta[:-1]
        slopes = theta[-1]
        criteria = self.penalty @ np.square(coef) + slope_penalty * np.square(slopes)
        _kernels.add_log_loss(self.design @ coef, candidates, slopes, self.y, criteria)
        criteria[constant] = np.inf
        return criteria, theta

    def _first_step(
        self, candidates: NDArray, curvatures: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Return the finished predictors' coefficients, and the candidates' slopes."""
        cross = self.weight * (self.design.T @ candidates)
        pull = self.inverse @ cross
        slopes = self.residuals @ candidates - self.step @ cross
        slopes /= curvatures - np.einsum("kj,kj->j", cross, pull)
        return self.start[:, None] - pull * slopes, slopes

    def _second_step(
        self,
        candidates: NDArray,
        coef: NDArray,
        slopes: NDArray,
        slope_penalty: NDArray,
    ) -> NDArray:
        """Return all the coefficients, one column a candidate, with its slope last."""
        from sklearn_omics.survival._pelora import _kernels

        design = self.design
        work = np.empty((3, *candidates.shape))
        sums = np.empty((2, len(slopes)))
        _kernels.linearize(design @ coef, candidates, slopes, self.y, work, sums)
        weights, weighted_candidates, residuals = work
        slope_curvature, slope_gradient = sums

        n_pairs = len(self.pairs)
        hessians = np.empty((n_pairs + len(coef) + 1, len(slopes)))
        np.matmul(self.pairs, weights, out=hessians[:n_pairs])
        np.matmul(design.T, weighted_candidates, out=hessians[n_pairs:-1])
        hessians[self.diagonal] += self.penalty[:, None]
        hessians[-1] = slope_curvature + slope_penalty

        # One array holds the gradients, then the steps, then the coefficients.
        theta = np.empty((len(coef) + 1, len(slopes)))
        theta[:-1] = design.T @ residuals - self.penalty[:, None] * coef
        theta[-1] = slope_gradient - slope_penalty * slopes
        _kernels.solve_each(hessians, theta)
        theta[:-1] += coef
        theta[-1] += slopes
        return theta

    def __call__(
        self, total: NDArray, columns: NDArray, signs: tuple[int, ...] = (1,)
    ) -> NDArray:
        """Return the criterion of `total` plus each signed column: columns x signs."""
        criteria = np.empty((columns.shape[1], len(signs)))
        size = max(_CELLS_PER_BATCH // (len(total) * len(signs)), 64)
        for start in range(0, len(criteria), size):
            batch = columns[:, start : start + size]
            candidates = np.empty((len(total), len(signs), batch.shape[1]))
            for side, sign in enumerate(signs):
                combine = np.add if sign > 0 else np.subtract
                combine(total[:, None], batch, out=candidates[:, side])
            found, _ = self.fit(candidates.reshape(len(total), -1))
            criteria[start : start + size] = found.reshape(len(signs), -1).T
        return criteria


def find_groups(
    genes: NDArray,
    covariates: NDArray,
    y: NDArray,
    n_groups: int,
    alpha: float,
    flip: str,
    verbose: bool,
) -> tuple[list[Group], NDArray]:
    """Return the groups, and the intercept and coefficients of their means.

    With ``flip="cor"``, `genes` is overwritten.
    """
    n_samples, n_genes = genes.shape
    orientation = np.ones(n_genes, dtype=int)
    if flip == "cor":
        orientation[(y - y.mean()).astype(genes.dtype) @ genes < 0] = -1
        genes *= orientation
    groups: list[Group] = []
    finished = np.empty((n_samples, 0))
    coef = np.empty(0)
    nothing = np.zeros(n_samples)
    for _ in progress(range(n_groups), "Groups", verbose):
        criterion = _Criterion(finished, y, alpha)
        # Any gene may open a group, and any covariate that has not been used.
        of_covariates = criterion(nothing, covariates)
        used = [group.columns[0] for group in groups if group.is_covariate]
        of_covariates[used] = np.inf
        openers = np.append(criterion(nothing, genes), of_covariates)
        first = _first_best(openers)
        if not np.isfinite(openers[first]):
            break
        if first < n_genes:
            group = _grow(criterion, genes, Group([first], [1], [openers[first]]), flip)
            predictor = genes[:, group.columns] @ group.signs / len(group.signs)
            group.signs = (orientation[group.columns] * group.signs).tolist()
        else:
            group = Group([first - n_genes], [1], [openers[first]], is_covariate=True)
            predictor = covariates[:, group.columns[0]]
        groups.append(group)
        finished = np.column_stack([finished, predictor])
        _, theta = criterion.fit(predictor[:, None].astype(np.float64))
        coef = theta[:, 0]
    return groups, coef


def _grow(criterion: _Criterion, genes: NDArray, group: Group, flip: str) -> Group:
    """Add the best gene while that helps, and after each try dropping an older one."""
    signs = (1, -1) if flip == "pm" else (1,)
    best = group.criteria[0]
    while True:
        criteria = criterion(genes[:, group.columns] @ group.signs, genes, signs)
        criteria[group.columns] = np.inf
        column, side = divmod(_first_best(criteria.ravel()), len(signs))
        if not criteria[column, side] < best - _TIE:
            return group
        best = criteria[column, side]
        group.columns.append(column)
        group.signs.append(signs[side])
        group.criteria.append(best)
        if len(group.columns) > 2:  # the two newest stay
            members = genes[:, group.columns] * group.signs
            without = criterion(members.sum(axis=1), members[:, :-2], (-1,))[:, 0]
            worst = _first_best(without)
            if without[worst] < best - _TIE:
                best = without[worst]
                del group.columns[worst], group.signs[worst], group.criteria[worst]


def _first_best(criteria: NDArray) -> int:
    """Return where the least criterion is; ties, up to rounding, go to the first."""
    return int(np.argmax(criteria <= criteria.min() + _TIE))
