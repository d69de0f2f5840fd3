"""Held-out risks that can be pooled."""

from __future__ import annotations

from functools import partial
from typing import Any

from numpy.typing import NDArray

from sklearn_omics._core.folds import Split
from sklearn_omics._core.held_out import mark_held_out, rounded
from sklearn_omics._core.parallel import parallel_map
from sklearn_omics._core.study import Study, declared_strata
from sklearn_omics.model_selection._fold_fits import Fold
from sklearn_omics.model_selection._judges import Judge, judge_of
from sklearn_omics.model_selection._pooling import (
    FoldRisks,
    pool_risks,
    pool_tournament,
)
from sklearn_omics.model_selection._rebalancing import rebalanced
from sklearn_omics.model_selection._split import LeavePairOut


def cross_val_risk(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    groups: Any = None,
    strata: Any = None,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> Any:
    """Give each sample a risk from a model that never saw its patient.

    Every step is refitted in every fold. Risks from different fits have different
    offsets and scales, so each is standardised by the mean and SD of its own fold's
    training risks, and mapped to the range 0 to 1 by the normal distribution. The
    result ranks patients; it is not a probability.

    A model with only a few distinct risks, such as one of stage alone, gives the rank
    of the level, so that equal patients stay tied. :class:`LeavePairOut` gives the
    share of pairs in which the sample got the higher risk. A sample that is held out
    several times gets its mean. With classes, in leave-one-out and in small stratified
    folds, up to one patient of each class sits out, so that every fold trains on the
    same class counts.

    Parameters
    ----------
    estimator : estimator
        A survival model, classifier, Pipeline or search. A search is nested inside
        each fold.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples.
    y : structured array, DataFrame or array-like of shape (n_samples,)
        Status and follow-up time, or class labels. A Series of labels is matched by id.
    cv : int, splitter or iterable, default=None
        An integer, by default five, means :class:`EventStratifiedKFold`. Any splitter
        deals out whole patients, so ``LeaveOneOut`` leaves one patient out.
    groups : array-like of shape (n_samples,), default=None
        The patient of each sample, where the ids do not say. Rows with one id, or with
        TCGA barcodes of one patient, are always one group. No fold, inner or outer,
        splits a group.
    strata : str, list of str, Series or array-like, default=None
        Columns of `X`, or a label for each sample, such as its cohort. The default
        folds then balance the strata, and risks are centred within each. By default
        they are the strata that the model declares, if any.
    n_jobs : int, default=None
        Folds to fit at once, through joblib.
    verbose : bool, default=None
        Show a progress bar. By default it appears after five seconds.

    Returns
    -------
    Series or ndarray of shape (n_samples,), or DataFrame
        Risks from 0 to 1, in the order of `X`: a Series if `X` has ids. Of two classes
        the second, in sorted order, is scored; more get a column each.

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
    if strata is None:
        strata = declared_strata([estimator], X)
    study = Study.of(X, y, groups, strata)
    judge = judge_of(study)
    splits = rebalanced(study, study.splits(cv, cover=True))
    study = study.ready_for([estimator], splits)
    folds = parallel_map(
        partial(score_split, estimator, study, judge),
        list(enumerate(splits)),
        n_jobs=n_jobs,
        label="Folds",
        verbose=verbose,
    )
    return mark_held_out(pool(study, cv, splits, folds), study.ids, judge.columns)


def score_split(
    estimator: Any, study: Study, judge: Judge, split: tuple[int, Split]
) -> FoldRisks:
    """Fit a model on a numbered split of a study, and return its risks."""
    number, (train, test) = split
    with study.naming_fold(number, test):
        return score_fold(Fold.of(estimator, study, train, test), judge)


def score_fold(fold: Fold, judge: Judge) -> FoldRisks:
    """Fit a fold's model, and return its risks."""
    fitted = fold.fit()
    return FoldRisks(
        judge.risk(fitted.model, fitted.training.X),
        judge.risk(fitted.model, fitted.held_out),
    )


def pool(study: Study, cv: Any, splits: list[Split], folds: list[FoldRisks]) -> NDArray:
    """Return one held-out risk a sample, or a row of them for several classes."""
    combine = pool_tournament if isinstance(cv, LeavePairOut) else pool_risks
    risk = rounded(combine(study, splits, folds))
    return risk[:, 0] if risk.shape[1] == 1 else risk
