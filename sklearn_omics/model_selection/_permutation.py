"""The permutation test of held-out risks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.folds import Split
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.parallel import draw_seeds, parallel_map
from sklearn_omics._core.stats import permutation_p_values
from sklearn_omics._core.study import Study, declared_strata, held_out_rows
from sklearn_omics._core.survival_array import SurvivalArray
from sklearn_omics.metrics import concordance_index
from sklearn_omics.model_selection._fold_fits import Fold
from sklearn_omics.model_selection._judges import judge_of
from sklearn_omics.model_selection._pooling import FoldRisks
from sklearn_omics.model_selection._rebalancing import (
    holds_out_single_patients,
    needs_rebalancing,
    rebalanced,
)
from sklearn_omics.model_selection._risk import pool, score_fold, score_split
from sklearn_omics.model_selection._shuffling import Shuffler

# Shuffling within folds smaller than this would leave too much of the outcome in place.
_MIN_PATIENTS_A_CELL = 10
# The risks of this many cells, over all folds and shuffles, are held at once.
_MAX_RISKS_HELD = 2**24


class PermutationTest(NamedTuple):
    """What a permutation test returns.

    Parameters
    ----------
    score : float
        The score under the true outcomes.
    permutation_scores : ndarray of shape (n_permutations,)
        The scores under shuffled outcomes.
    p_value : float
        The share of all these scores that reach the true one.

    Examples
    --------
    >>> from sklearn_omics.model_selection import PermutationTest
    >>> PermutationTest._fields
    ('score', 'permutation_scores', 'p_value')
    """

    score: float
    permutation_scores: NDArray
    p_value: float


def permutation_test_risk(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    strata: Any = None,
    metric: Callable[[Any, NDArray], float] = concordance_index,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool | None = None,
) -> PermutationTest:
    """Test held-out risks against chance, by repeating everything on shuffled outcomes.

    It stays valid after feature selection and tuning, as long as those are inside
    `estimator`. The leading steps of a Pipeline that never look at the outcome, such as
    a decomposition, are fitted once a fold. Folds that were balanced by the outcome
    keep their patients, and outcomes are then shuffled within them.

    Parameters
    ----------
    estimator : estimator
        A survival model, classifier, Pipeline or search.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples.
    y : structured array, DataFrame or array-like of shape (n_samples,)
        Status and follow-up time, or class labels.
    cv : int, splitter or iterable, default=None
        As in :func:`cross_val_risk`.
    groups : array-like of shape (n_samples,), default=None
        The patient of each sample, where the ids do not say. Outcomes are shuffled
        between patients, and also within one whose samples are of different classes.
    strata : str, list of str, Series or array-like, default=None
        Columns of `X`, or a label for each sample, such as its cohort. Outcomes are
        shuffled, and concordance is counted, within the strata. By default they are
        the strata that the model declares, if any.
    metric : callable, default=concordance_index
        ``metric(y, risk)``, higher being better. For classes the default is the AUC.
        For the AUC of survival, use ``functools.partial(time_dependent_auc, times=)``.
    n_permutations : int, default=100
        The smallest p-value is one over one more than this.
    n_jobs : int, default=None
        Folds to fit at once, through joblib.
    random_state : int, RandomState or Generator, default=0
        Seeds the shuffling.
    verbose : bool, default=None
        Show a progress bar. By default it appears after five seconds.

    Returns
    -------
    PermutationTest
        A named tuple of ``score``, ``permutation_scores`` and ``p_value``.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.model_selection import permutation_test_risk
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = load_whas500()
    >>> permutation_test_risk(CoxRegression(), X[["age"]], y, n_permutations=19).p_value
    0.05
    """
    check_count(n_permutations, "n_permutations")
    if strata is None:
        strata = declared_strata([estimator], X)
    study = Study.of(X, y, groups, strata)
    _require_one_survival_each(study)
    if isinstance(cv, Iterator):
        cv = list(cv)
    if metric is concordance_index and study.stratum is not None:
        metric = partial(concordance_index, strata=study.stratum)
    run = partial(parallel_map, n_jobs=n_jobs, label="Permutations", verbose=verbose)
    seeds = draw_seeds(random_state, n_permutations)

    splits = study.splits(cv, cover=True)
    study = study.ready_for([estimator], splits)
    evaluation = _Evaluation(estimator, study, cv, metric)
    shuffler = _shuffler_for_fixed_folds(study, cv, splits)
    if shuffler is None:
        outcomes = [study.y, *map(Shuffler.of(study).shuffle, seeds)]
        scores = run(evaluation.score_on_new_folds, outcomes)
    else:
        outcomes = [study.y, *map(shuffler.shuffle, seeds)]
        scores = evaluation.scores_on_fixed_folds(splits, outcomes, run)
    null = np.array(scores[1:])
    return PermutationTest(
        scores[0], null, float(permutation_p_values(scores[0], null))
    )


@dataclass(frozen=True)
class _Evaluation:
    """A cross-validation that is to be repeated with other outcomes."""

    estimator: Any
    study: Study
    cv: Any
    metric: Callable[[Any, NDArray], float]

    def score_on_new_folds(self, y: NDArray) -> float:
        """Cut the folds by these outcomes, and fit every step."""
        study = replace(self.study, y=y)
        splits = rebalanced(study, study.splits(self.cv, cover=True))
        score = partial(score_split, self.estimator, study, judge_of(study))
        return self._score(y, splits, list(map(score, enumerate(splits))))

    def scores_on_fixed_folds(
        self, splits: list[Split], outcomes: list[NDArray], run: Callable
    ) -> list[float]:
        """Take each fold through many outcomes, so that its blind steps fit once."""
        batch_size = max(_MAX_RISKS_HELD // (len(splits) * len(self.study.y)), 1)
        scores = []
        for start in range(0, len(outcomes), batch_size):
            batch = outcomes[start : start + batch_size]
            by_fold = run(partial(self._refit_fold, batch), list(enumerate(splits)))
            for y, *folds in zip(batch, *by_fold, strict=True):
                scores.append(self._score(y, splits, folds))
        return scores

    def _refit_fold(
        self, outcomes: list[NDArray], split: tuple[int, Split]
    ) -> list[FoldRisks]:
        number, (train, test) = split
        judge = judge_of(self.study)
        with self.study.naming_fold(number, test):
            fold = Fold.of(self.estimator, self.study, train, test).past_blind_steps()
            return [score_fold(fold.with_outcomes(y[train]), judge) for y in outcomes]

    def _score(self, y: NDArray, splits: list[Split], folds: list[FoldRisks]) -> float:
        risk = pool(self.study, self.cv, splits, folds)
        # With ids, a metric can match labelled arguments of its own, such as strata.
        ids = self.study.ids
        if ids is not None:
            y = SurvivalArray(y, ids) if y.dtype.names else pd.Series(y, ids)
        return float(np.mean(self.metric(y, risk)))


def _shuffler_for_fixed_folds(
    study: Study, cv: Any, splits: list[Split]
) -> Shuffler | None:
    """Return a shuffle under which the folds can stay as they are, if there is one."""
    free = Shuffler.of(study)
    if needs_rebalancing(study, splits):  # who sits out depends on the classes
        return None
    if holds_out_single_patients(study, splits) or _ignores_outcome(
        study, cv, splits, free
    ):
        return free
    rows = held_out_rows(splits)
    if len(rows) > len(study.y):  # repeated folds cross each other
        return None
    fold = np.empty(len(rows), dtype=np.intp)
    fold[rows] = np.arange(len(splits)).repeat([len(test) for _, test in splits])
    within_folds = Shuffler.of(study, fold)
    return within_folds if within_folds.cell_size >= _MIN_PATIENTS_A_CELL else None


def _ignores_outcome(
    study: Study, cv: Any, splits: list[Split], shuffler: Shuffler
) -> bool:
    """Say whether the splitter cuts the same folds whatever the outcomes are."""
    for seed in range(3):
        others = replace(study, y=shuffler.shuffle(seed)).splits(cv)
        if not np.array_equal(held_out_rows(splits), held_out_rows(others)):
            return False
    return True


def _require_one_survival_each(study: Study) -> None:
    differs = study.differs_within_patient()
    if study.kind == "survival" and differs.any():
        raise ValueError(
            f"The samples of the patient of '{study.names(differs.nonzero()[0])[0]}' "
            "have different outcomes, so outcomes cannot be shuffled between patients. "
            "Give each patient one outcome, and different patients different ids."
        )
