"""Pelora's greedy search, on standardised genes and covariates."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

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
        n_samples, self.y = len(y), y
        self.design = np.column_stack([np.ones(n_samples), finished])
        self.unit_penalty = alpha * n_samples / (n_samples - 1)
        self.penalty = self.unit_penalty * np.append(0, np.square(finished).sum(axis=0))
        rows, columns = np.tril_indices(len(self.penalty))
        self.pairs = (self.design[:, rows] * self.design[:, columns]).T.copy()
        self.diagonal = np.flatnonzero(rows == columns)
        # The first step starts from equal probabilities, so it has a closed form.
        self.weight, self.residuals = y.mean() * (1 - y.mean()), y - y.mean()
        curvature = self.weight * self.design.T @ self.design + np.diag(self.penalty)
        self.inverse = np.linalg.inv(curvature)
        self.step = self.inverse @ (self.residuals @ self.design)
        self.start = self.step.copy()
        self.start[0] += np.log(y.mean() / (1 - y.mean()))

    def fit(self, candidates: NDArray) -> tuple[NDArray, NDArray]:
        """Return each column's criterion, and its coefficients with its own last."""
        from sklearn_omics.survival._pelora import _kernels

        design, n_pairs = self.design, len(self.pairs)
        squares = np.einsum("ij,ij->j", candidates, candidates)
        constant = squares < 1e-10
        own_penalty = self.unit_penalty * squares + constant
        cross = self.weight * (design.T @ candidates)
        pull = self.inverse @ cross
        slopes = self.residuals @ candidates - self.step @ cross
        slopes /= (
            self.weight * squares + own_penalty - np.einsum("kj,kj->j", cross, pull)
        )
        coef = self.start[:, None] - pull * slopes

        work, sums = np.empty((3, *candidates.shape)), np.empty((2, len(slopes)))
        _kernels.linearize(design @ coef, candidates, slopes, self.y, work, sums)
        packed = np.empty((n_pairs + len(coef) + 1, len(slopes)))
        step = np.empty((len(coef) + 1, len(slopes)))
        np.matmul(self.pairs, work[0], out=packed[:n_pairs])
        np.matmul(design.T, work[1], out=packed[n_pairs:-1])
        packed[self.diagonal] += self.penalty[:, None]
        packed[-1] = sums[0] + own_penalty
        step[:-1] = design.T @ work[2] - self.penalty[:, None] * coef
        step[-1] = sums[1] - own_penalty * slopes
        _kernels.solve_each(packed, step)
        step[:-1] += coef
        step[-1] += slopes

        criteria = self.penalty @ np.square(step[:-1]) + own_penalty * np.square(
            step[-1]
        )
        _kernels.add_log_loss(
            design @ step[:-1], candidates, step[-1], self.y, criteria
        )
        criteria[constant] = np.inf
        return criteria, step

    def __call__(
        self, total: NDArray, columns: NDArray, signs: tuple[int, ...] = (1,)
    ) -> NDArray:
        """Return the criterion of `total` plus each signed column: columns x signs."""
        criteria = np.empty((columns.shape[1], len(signs)))
        size = max(_CELLS_PER_BATCH // (len(total) * len(signs)), 64)
        for start in range(0, len(criteria), size):
            part = columns[:, start : start + size]
            candidates = np.empty((len(total), len(signs), part.shape[1]))
            for side, sign in enumerate(signs):
                (np.add if sign > 0 else np.subtract)(
                    total[:, None], part, out=candidates[:, side]
                )
            found = self.fit(candidates.reshape(len(total), -1))[0]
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
    """Return the groups, and the intercept and coefficients of their means."""
    orientation = np.ones(genes.shape[1], dtype=int)
    if flip == "cor":
        orientation[(y - y.mean()) @ genes < 0] = -1
        genes = genes * orientation
    groups: list[Group] = []
    finished, coef, nothing = np.empty((len(y), 0)), np.empty(0), np.zeros(len(y))
    for _ in progress(range(n_groups), "Groups", verbose):
        criterion = _Criterion(finished, y, alpha)
        openers = np.append(criterion(nothing, genes), criterion(nothing, covariates))
        openers[
            [genes.shape[1] + one.columns[0] for one in groups if one.is_covariate]
        ] = np.inf
        first = _first_best(openers)
        if not np.isfinite(openers[first]):
            break
        if first < genes.shape[1]:
            group = _grow(criterion, genes, Group([first], [1], [openers[first]]), flip)
            predictor = genes[:, group.columns] @ group.signs / len(group.signs)
            group.signs = (orientation[group.columns] * group.signs).tolist()
        else:
            group = Group([first - genes.shape[1]], [1], [openers[first]], True)
            predictor = covariates[:, group.columns[0]]
        groups.append(group)
        finished = np.column_stack([finished, predictor])
        coef = criterion.fit(predictor[:, None].copy())[1][:, 0]
    return groups, coef


def _grow(criterion: _Criterion, genes: NDArray, group: Group, flip: str) -> Group:
    signs, best = (1, -1) if flip == "pm" else (1,), group.criteria[0]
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
        if len(group.columns) > 2:
            members = genes[:, group.columns] * group.signs
            without = criterion(members.sum(axis=1), members[:, :-2], (-1,))[:, 0]
            if without[worst := _first_best(without)] < best - _TIE:
                best = without[worst]
                del group.columns[worst], group.signs[worst], group.criteria[worst]


def _first_best(criteria: NDArray) -> int:
    return int(np.argmax(criteria <= criteria.min() + _TIE))
