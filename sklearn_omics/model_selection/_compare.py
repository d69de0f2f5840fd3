"""Several survival models on the same folds."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from sklearn_omics._core.folds import (
    EventStratifiedKFold,
    Split,
    check_study,
    fit_clone,
    make_splits,
    take_rows,
)
from sklearn_omics._core.messages import check_number, check_option, preview
from sklearn_omics._core.models import last_step
from sklearn_omics._core.outcome import as_horizons
from sklearn_omics._core.parallel import parallel_map
from sklearn_omics.metrics import brier_score, concordance_index, time_dependent_auc
from sklearn_omics.metrics._censoring import UndefinedMetricError
from sklearn_omics.metrics._predictions import (
    predict_risk,
    predict_survival,
    predicts_survival,
)

_METRICS = ("concordance", "auc", "brier")


def compare_models(
    models: Mapping[str, Any],
    X: Any,
    y: Any,
    *,
    reference: str | None = None,
    times: ArrayLike | None = None,
    cv: Any = None,
    groups: Any = None,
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
        Survival models, Pipelines or searches, by name. A search is nested inside each
        fold. For covariates alone, start a Pipeline with ``WithCovariates("drop")``.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples.
    y : structured array or DataFrame of shape (n_samples,)
        Status and follow-up time.
    reference : str, default=None
        The model to beat; by default the first.
    times : float or array-like, default=None
        The horizons over which AUC and Brier score are averaged. By default the
        quartiles of the event times.
    cv : int, splitter or iterable, default=None
        By default, five repeats of five-fold :class:`EventStratifiedKFold`. Each fold
        needs events of its own, so leave-one-out will not do.
    groups : array-like of shape (n_samples,), default=None
        The patient of each sample. No fold, inner or outer, splits a patient.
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
        within the metric. A lower Brier score is better, and a model that predicts no
        probabilities has none.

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
    if not isinstance(models, Mapping) or not models:
        raise ValueError("models must be a dict of name to estimator.")
    names = list(models)
    reference = names[0] if reference is None else reference
    check_option(reference, "reference", names)
    check_number(confidence_level, "confidence_level", 0, 1, closed=False)
    X, y, groups = check_study(X, y, groups)
    if times is None:
        times = np.quantile(y["time"][y["event"]], [0.25, 0.5, 0.75])
    horizons = as_horizons(times)
    if (
        not y["time"][y["event"]].min()
        <= horizons.min()
        <= horizons.max()
        < y["time"].max()
    ):
        raise ValueError(
            f"times must lie between the first event, {y['time'][y['event']].min():g}, "
            f"and the end of follow-up, {y['time'].max():g}. Use the unit of y."
        )
    splits = make_splits(
        EventStratifiedKFold(n_repeats=5) if cv is None else cv, X, y, groups
    )
    if sum(len(test) > 1 and y["event"][test].any() for _, test in splits) < 2:
        raise ValueError(
            "Comparing needs two folds or more that each hold out several samples and "
            "an event. Use EventStratifiedKFold; for leave-one-out, cross_val_risk."
        )
    score_fold = partial(_score_fold, models, X, y, groups, horizons)
    scores = np.array(
        parallel_map(score_fold, splits, n_jobs=n_jobs, label="Folds", verbose=verbose)
    )
    overlap = sum(len(test) / len(train) for train, test in splits) / len(splits)

    tables = []
    for metric, by_fold in zip(_METRICS, scores.transpose(2, 0, 1), strict=True):
        mean, margin, _ = _corrected_t(by_fold, overlap, confidence_level)
        gaps = by_fold - by_fold[:, [names.index(reference)]]
        gaps[:, names.index(reference)] = np.nan
        gap, gap_margin, p_value = _corrected_t(gaps, overlap, confidence_level)
        columns = {
            "metric": metric,
            "model": names,
            "score": mean,
            "score_low": mean - margin,
            "score_high": mean + margin,
            "difference": gap,
            "ci_low": gap - gap_margin,
            "ci_high": gap + gap_margin,
            "p_value": p_value,
            "p_adjusted": _holm(p_value),
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def _score_fold(
    models: Mapping[str, Any],
    X: Any,
    y: NDArray,
    groups: Any,
    times: NDArray,
    split: Split,
) -> NDArray:
    """Return models x metrics, with NaN where the fold cannot say."""
    train, test = split
    training, held_out, outcome = take_rows(X, train), take_rows(X, test), y[test]
    scores = np.full((len(models), len(_METRICS)), np.nan)
    for row, (name, model) in zip(scores, models.items(), strict=True):
        try:
            fitted = fit_clone(model, training, y[train], groups, train)
        except Exception as error:
            error.add_note(f"In model '{name}', holding out rows {preview(test, 3)}.")
            raise
        final, reaching = last_step(fitted, held_out)
        risk, areas = predict_risk(final, reaching), []
        if outcome["event"].any():
            with suppress(UndefinedMetricError):
                row[0] = concordance_index(outcome, risk)
            for time in times:
                with suppress(UndefinedMetricError):
                    areas.append(time_dependent_auc(outcome, risk, time, y_train=y))
        row[1] = np.mean(areas) if areas else np.nan
        if predicts_survival(final) and times.max() <= y["time"][train].max():
            survival = predict_survival(final, reaching, times)
            row[2] = brier_score(outcome, survival, times, y_train=y).mean()
    return scores


def _corrected_t(by_fold: NDArray, overlap: float, level: float) -> tuple[NDArray, ...]:
    """Return each column's mean, the half-width of its interval, and its p-value."""
    folds = pd.DataFrame(by_fold)
    mean, counts = folds.mean().to_numpy(), folds.count().to_numpy()
    error = folds.std().to_numpy() * np.sqrt(1 / np.maximum(counts, 1) + overlap)
    freedom = np.maximum(counts - 1, 1)
    p_value = 2 * stdtr(freedom, -np.abs(mean) / np.maximum(error, 1e-12))
    return mean, stdtrit(freedom, (1 + level) / 2) * error, p_value


def _holm(p_values: NDArray) -> NDArray:
    adjusted, order = (
        p_values.copy(),
        p_values.argsort()[: np.count_nonzero(p_values >= 0)],
    )
    adjusted[order] = np.maximum.accumulate(
        p_values[order] * np.arange(len(order), 0, -1)
    )
    return np.minimum(adjusted, 1)
