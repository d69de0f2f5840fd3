"""Held-out risks that can be pooled, and their permutation test."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.folds import (
    Split,
    as_group_codes,
    check_study,
    fit_clone,
    make_splits,
    mean_over_folds,
    take_rows,
)
from sklearn_omics._core.messages import check_count
from sklearn_omics._core.parallel import draw_seeds, parallel_map
from sklearn_omics._core.stats import percentile_among, permutation_p_values
from sklearn_omics.metrics import concordance_index
from sklearn_omics.metrics._predictions import predict_risk
from sklearn_omics.model_selection._split import LeavePairOut


class PermutationTest(NamedTuple):
    """A score, the scores under shuffled outcomes, and the p-value."""

    score: float
    permutation_scores: NDArray
    p_value: float


def cross_val_risk(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> NDArray:
    """Give each sample a risk from a model that never saw it.

    Every step is refitted in every fold. Raw risks from different fits have different
    offsets and scales, so each is replaced by its percentile among its own fold's
    training risks. Under :class:`LeavePairOut` it is the share of pairs in which the
    sample got the higher risk. A sample held out several times gets its mean.

    Parameters
    ----------
    estimator : estimator
        A survival model, Pipeline or search. A search is nested inside each fold.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples.
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    cv : int, splitter or iterable, default=None
        An integer, by default five, means :class:`EventStratifiedKFold`.
    groups : array-like of shape (n_samples,), default=None
        The patient of each sample. No fold, inner or outer, splits a patient.
    n_jobs : int, default=None
        Folds to fit at once, through joblib.
    verbose : bool, default=None
        Show a progress bar. By default it appears after five seconds.

    Returns
    -------
    ndarray of shape (n_samples,)
        Risks from 0 to 1, in the order of `X`.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.metrics import concordance_index
    >>> from sklearn_omics.model_selection import cross_val_risk
    >>> from sklearn_omics.survival import CoxRegression
    >>> cohort = make_multiomics(random_state=0)
    >>> model = make_pipeline(MultipleFactorAnalysis(3), CoxRegression())
    >>> risk = cross_val_risk(model, cohort.X, cohort.y)
    >>> concordance_index(cohort.y, risk) > 0.65
    True
    """
    X, y, groups = check_study(X, y, groups)
    splits = make_splits(cv, X, y, groups, cover=True)
    score_fold = partial(
        _fold_risks, estimator, X, y, groups, isinstance(cv, LeavePairOut)
    )
    risks = parallel_map(
        score_fold, splits, n_jobs=n_jobs, label="Folds", verbose=verbose
    )
    return mean_over_folds(splits, risks)


def permutation_test_risk(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    metric: Callable[[Any, NDArray], float] = concordance_index,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool | None = None,
) -> PermutationTest:
    """Test held-out risks against chance, by repeating everything on shuffled outcomes.

    It stays valid after feature selection and tuning, as long as those are inside
    `estimator`.

    Parameters
    ----------
    estimator : estimator
        A survival model, Pipeline or search.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples.
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    cv : int, splitter or iterable, default=None
        As in :func:`cross_val_risk`.
    groups : array-like of shape (n_samples,), default=None
        The patient of each sample. Outcomes are shuffled between patients.
    metric : callable, default=concordance_index
        ``metric(y, risk)``, higher being better. For the AUC, use
        ``functools.partial(time_dependent_auc, times=...)``.
    n_permutations : int, default=100
        The smallest p-value is one over one more than this.
    n_jobs : int, default=None
        Permutations to run at once, through joblib.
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
    X, y, groups = check_study(X, y, groups)
    patient = as_group_codes(groups, len(y))
    outcomes = y[np.unique(patient, return_index=True)[1]]
    if (differs := outcomes[patient] != y).any():
        raise ValueError(
            f"The samples of patient '{groups[differs.argmax()]}' have different "
            "outcomes, so outcomes cannot be shuffled between patients. Give one each."
        )
    if hasattr(cv, "__next__"):
        cv = list(cv)
    evaluate = partial(
        _shuffled_score, estimator, X, outcomes, patient, groups, cv, metric
    )
    score, *null = parallel_map(
        evaluate,
        [None, *draw_seeds(random_state, n_permutations)],
        n_jobs=n_jobs,
        label="Permutations",
        verbose=verbose,
    )
    p_value = permutation_p_values(score, np.array(null))
    return PermutationTest(score, np.array(null), float(p_value))


def _fold_risks(
    estimator: Any, X: Any, y: NDArray, groups: Any, paired: bool, split: Split
) -> NDArray:
    train, test = split
    training = take_rows(X, train)
    model = fit_clone(estimator, training, y[train], groups, train)
    risk = predict_risk(model, take_rows(X, test))
    if paired:
        return 2 * percentile_among(risk, risk) - 0.5
    return percentile_among(risk, predict_risk(model, training))


def _shuffled_score(
    estimator: Any,
    X: Any,
    outcomes: NDArray,
    patient: NDArray,
    groups: Any,
    cv: Any,
    metric: Callable[[Any, NDArray], float],
    seed: int | None,
) -> float:
    if seed is not None:
        outcomes = np.random.default_rng(seed).permutation(outcomes)
    y = outcomes[patient]
    risk = cross_val_risk(estimator, X, y, cv=cv, groups=groups, verbose=False)
    return float(np.mean(metric(y, risk)))
