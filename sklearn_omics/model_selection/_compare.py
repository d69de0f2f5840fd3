"""Several models on the same folds."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from sklearn_omics._core.folds import Split
from sklearn_omics._core.messages import check_number, check_option
from sklearn_omics._core.parallel import parallel_map
from sklearn_omics._core.patients import unit_codes
from sklearn_omics._core.study import Study, declared_strata
from sklearn_omics.model_selection._fold_fits import Fold
from sklearn_omics.model_selection._inference import corrected_t, holm
from sklearn_omics.model_selection._judges import Judge, judge_of


def compare_models(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    reference: str | None = None,
    times: ArrayLike | None = None,
    cv: Any = None,
    groups: Any = None,
    strata: Any = None,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> pd.DataFrame:
    """Cross-validate several models on the same folds, and test each against one.

    Folds share training samples, so their scores agree more than independent ones
    would. Intervals and tests are corrected for that (Nadeau and Bengio 2003).

    Parameters
    ----------
    models : mapping of str to estimator
        Unfitted survival models or classifiers, by name. Pipelines serve too, and a
        search is nested inside each fold. For covariates alone, start a Pipeline with
        ``WithCovariates("drop")``. To judge fitted models, use :func:`validate_models`.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples.
    y : structured array, DataFrame or array-like of shape (n_samples,)
        Status and follow-up time, or class labels.
    reference : str, default=None
        The model to beat; by default the first.
    times : float or array-like, default=None
        For survival, the horizons over which AUC and Brier score are averaged. By
        default the quartiles of the event times.
    cv : int, splitter or iterable, default=None
        By default, five repeats of five-fold :class:`EventStratifiedKFold`. Each fold
        needs events, or every class, of its own, so leave-one-out will not do.
    groups : array-like of shape (n_samples,), default=None
        The patient of each sample, where the ids do not say. No fold, inner or outer,
        splits a patient.
    strata : str, list of str, Series or array-like, default=None
        Columns of `X`, or a label for each sample, such as its cohort. Concordance and
        AUC then compare patients within a stratum. By default they are the strata that
        one of the models declares, if any.
    confidence_level : float, default=0.95
        The coverage of the intervals.
    n_jobs : int, default=None
        Folds to fit at once, through joblib.
    verbose : bool, default=None
        Show a progress bar. By default it appears after five seconds.

    Returns
    -------
    DataFrame
        One row a ``metric`` and ``model``: the mean ``score`` with ``score_low`` and
        ``score_high``; its ``difference`` from the reference with ``ci_low`` and
        ``ci_high``; a two-sided ``p_value``; and ``p_adjusted``, by Holm's method
        within the metric. The metrics of survival are ``concordance``, ``auc`` and
        ``brier``; those of classes are ``auc``, ``balanced_accuracy``, ``log_loss`` and
        ``brier``. A lower Brier score or log loss is better, and a model that predicts
        no probabilities has neither.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.model_selection import compare_models
    >>> from sklearn_omics.preprocessing import WithCovariates
    >>> from sklearn_omics.survival import BlockRidgeCox, CoxRegression
    >>> cohort = make_multiomics(200, clinical=True, random_state=0)
    >>> models = {
    ...     "clinical": make_pipeline(WithCovariates("drop"), CoxRegression()),
    ...     "with omics": BlockRidgeCox(),
    ... }
    >>> table = compare_models(models, cohort.X, cohort.y)
    >>> table.query("p_adjusted < 0.05")["metric"].tolist()
    ['concordance', 'auc', 'brier']
    """
    names = check_models(models, reference)
    reference = names[0] if reference is None else reference
    check_number(confidence_level, "confidence_level", 0, 1, closed=False)
    _refuse_fitted(models)
    if strata is None:
        strata = declared_strata(models.values(), X)
    study = Study.of(X, y, groups, strata)
    judge = judge_of(study, times)
    judge.check_times()
    splits = study.splits(cv, n_repeats=5)
    _require_comparable_folds(study, judge, splits)
    study = study.ready_for(models.values(), splits)
    scores = parallel_map(
        partial(_score_fold, models, study, judge),
        list(enumerate(splits)),
        n_jobs=n_jobs,
        label="Folds",
        verbose=verbose,
    )
    overlap = np.mean([len(test) / len(train) for train, test in splits]).item()

    tables = []
    by_metric = np.transpose(scores, (2, 0, 1))
    for metric, by_fold in zip(judge.metrics, by_metric, strict=True):
        score = corrected_t(by_fold, overlap, confidence_level)
        gaps = by_fold - by_fold[:, [names.index(reference)]]
        gaps[:, names.index(reference)] = np.nan
        gap = corrected_t(gaps, overlap, confidence_level)
        highest = np.inf if metric in ("brier", "log_loss") else 1
        columns = {
            "metric": metric,
            "model": names,
            "score": score.mean,
            "score_low": np.maximum(score.mean - score.margin, 0),
            "score_high": np.minimum(score.mean + score.margin, highest),
            "difference": gap.mean,
            "ci_low": gap.mean - gap.margin,
            "ci_high": gap.mean + gap.margin,
            "p_value": gap.p_value,
            "p_adjusted": holm(gap.p_value),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def check_models(models: Any, reference: str | None) -> list[str]:
    """Return the names of the models, of which the reference must be one."""
    if not isinstance(models, Mapping) or not models:
        raise ValueError("models must be a dict of name to estimator.")
    if reference is not None:
        check_option(reference, "reference", list(models))
    return list(models)


def is_fitted(model: Any) -> bool:
    """Say whether a model has been fitted."""
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _refuse_fitted(models: Mapping[str, Any]) -> None:
    for name, model in models.items():
        # A frozen model stays fitted in its clones, and is judged as it is.
        if is_fitted(model) and not is_fitted(clone(model)):
            raise ValueError(
                f"Model '{name}' is fitted, but compare_models would refit it in every "
                "fold. To judge it as it is on another cohort, use validate_models. To "
                "cross-validate its recipe here, pass sklearn.base.clone(model)."
            )


def _require_comparable_folds(study: Study, judge: Judge, splits: list[Split]) -> None:
    unit = unit_codes(study.group, study.y)
    n_usable = sum(
        len(set(unit[test])) > 1 and judge.is_case(study.y[test]).any()
        for _, test in splits
    )
    if n_usable < 2:
        raise ValueError(
            "Comparing needs two folds or more that each hold out several patients, "
            "with an event or with every class among them. Use EventStratifiedKFold; "
            "for leave-one-out, cross_val_risk."
        )


def _score_fold(
    models: Mapping[str, Any], study: Study, judge: Judge, split: tuple[int, Split]
) -> NDArray:
    """Return models x metrics, with NaN where the fold cannot say."""
    number, (train, test) = split
    y = study.y[test]
    strata = None if study.stratum is None else study.stratum[test]
    scores = []
    for name, model in models.items():
        with study.naming_fold(number, test, name):
            fitted = Fold.of(model, study, train, test).fit()
            prediction = judge.predict(fitted.model, fitted.held_out)
        scores.append(judge.measure(y, prediction, strata, is_fold=True))
    return np.array(scores)
