"""Measuring fitted models on one other cohort."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from sklearn_omics._core.blocks import select_columns
from sklearn_omics._core.categories import one_hot
from sklearn_omics._core.cohort import align_cohort
from sklearn_omics._core.covariates import covariate_columns, declared_covariates
from sklearn_omics._core.linalg import column_moments
from sklearn_omics._core.models import first_with_moments
from sklearn_omics._core.patients import first_rows, mean_by_patient, unit_codes
from sklearn_omics._core.study import Study
from sklearn_omics._core.table import Table, as_table
from sklearn_omics.metrics import (
    UndefinedMetricError,
    bootstrap_interval,
    survival_calibration,
)
from sklearn_omics.model_selection._judges import Judge, Prediction, judge_of
from sklearn_omics.preprocessing import CohortAligner

Row = dict[str, Any]


class Measured(NamedTuple):
    """One row for each metric and model, and the size of the cohort."""

    rows: list[Row]
    n_patients: int
    n_events: float


def measure_cohort(
    models: Mapping[str, Any],
    study: Study,
    *,
    reference: str,
    times: Any,
    covariates: Any,
    level: float,
    n_resamples: int,
    random_state: Any,
) -> Measured:
    """Measure every model on one cohort, with intervals."""
    judge = judge_of(study, times)
    predictions = {}
    for name, model in models.items():
        try:
            judge.check_model(model)
            predictions[name] = judge.predict(model, study.X)
            _check_platform(model, study.X)
        except ValueError as error:
            raise ValueError(f"Model '{name}' refuses it. {error}") from error
    interval = partial(
        bootstrap_interval,
        confidence_level=level,
        n_resamples=n_resamples,
        groups=study.group,
        random_state=random_state,
    )
    rows = list(_scores(judge, study, predictions, reference, interval))
    adjustment = _covariate_terms(models, study, covariates)
    for name, model in models.items():
        prediction = predictions[name]
        found = [
            *_calibration(judge, study, model, prediction, level),
            *_effects(judge, study, prediction, adjustment, level),
        ]
        rows += [row | {"model": name} for row in found]
    first = first_rows(unit_codes(study.group, study.y))
    n_events = np.nan  # among several classes, none is the event
    if judge.columns is None or len(judge.columns) == 1:
        n_events = int(np.count_nonzero(judge.is_case(study.y[first])))
    return Measured(rows, study.group.max() + 1, n_events)


def _check_platform(model: Any, X: Any) -> None:
    """Refuse another scale on behalf of a model that has no CohortAligner."""
    for visit, training in first_with_moments(model):
        if not isinstance(visit.step, CohortAligner):
            table = as_table(visit.reaching(X))
            align_cohort(
                table,
                training,
                standardize="training",
                check_scale=True,
                covariates=_covariates_of([model], table),
            )


def _covariates_of(models: Iterable[Any], table: Table) -> NDArray[np.intp]:
    declared = [declared_covariates(model, table.names) for model in models]
    return np.union1d(covariate_columns(table, ask=None), np.concatenate(declared))


def _scores(
    judge: Judge,
    study: Study,
    predictions: dict[str, Prediction],
    reference: str,
    interval: Any,
) -> Iterator[Row]:
    """Bootstrap all models on the same resamples, so that their gaps are paired."""
    names = list(predictions)

    def scores_and_gaps(y: NDArray, rows: NDArray) -> NDArray:
        strata = None if study.stratum is None else study.stratum[rows]
        scores = np.array(
            [
                judge.measure(y, prediction.take(rows), strata, is_fold=False)
                for prediction in predictions.values()
            ]
        )
        gaps = scores - scores[names.index(reference)]
        gaps[names.index(reference)] = np.nan
        return np.array([scores, gaps])

    def where_defined(y: NDArray, rows: NDArray) -> NDArray:
        values = scores_and_gaps(y, rows)[defined]
        if np.isnan(values).any():
            raise UndefinedMetricError("This resample has too few events.")
        return values

    rows = np.arange(len(study.y))
    defined = ~np.isnan(scores_and_gaps(study.y, rows))
    table = np.full((3, *defined.shape), np.nan)
    table[:, defined] = interval(where_defined, study.y, rows)
    for column, metric in enumerate(judge.metrics):
        for place, name in enumerate(names):
            score, (gap, low, high) = table[:, :, place, column].T
            # A symmetric interval agrees with the p-value that is drawn from its width.
            limits = gap + (high - low) / 2 * np.array([0, -1, 1])
            yield _row(metric, score, judge.horizon_of(metric)) | {
                "model": name,
                **dict(zip(["difference", "ci_low", "ci_high"], limits, strict=True)),
            }


def _calibration(
    judge: Judge, study: Study, model: Any, prediction: Prediction, level: float
) -> Iterator[Row]:
    time = judge.times[len(judge.times) // 2]
    summary = None
    if not np.isnan(prediction.probability).any() and judge.covers(time):
        summary = survival_calibration(
            model,
            study.X,
            study.y,
            time=time,
            groups=study.group,
            confidence_level=level,
        ).summary
    measures = {
        "calibration_slope": "slope",
        "observed_over_expected": "observed_over_expected",
    }
    for metric, measure in measures.items():
        values = np.full((prediction.risk.shape[1], 3), np.nan)
        if summary is not None:
            values = summary[summary.index.get_level_values(-1) == measure].to_numpy()
        for name, estimate in zip(_per_class(metric, judge), values, strict=True):
            yield _row(name, estimate, time)


def _effects(
    judge: Judge, study: Study, prediction: Prediction, terms: NDArray, level: float
) -> Iterator[Row]:
    """Estimate the effect of one SD of risk, given the covariates."""
    unit = unit_codes(study.group, study.y)
    y = study.y[first_rows(unit)]
    risks = mean_by_patient(prediction.risk, unit)
    terms = terms[first_rows(unit)]
    for column, name in enumerate(_per_class(judge.effect, judge)):
        coef, error = _adjusted_effect(judge, y, column, risks[:, column], terms)
        limits = coef + ndtri((1 + level) / 2) * error * np.array([0, -1, 1])
        with np.errstate(over="ignore"):
            row = _row(name, np.exp(limits), None)
        yield row | {"p_value": 2 * ndtr(-abs(coef / error))}


def _covariate_terms(
    models: Mapping[str, Any], study: Study, covariates: Any
) -> NDArray:
    """Encode the cohort's own covariates and strata, with gaps at their means."""
    table = as_table(study.X).named()
    if covariates is None:
        columns = _covariates_of(models.values(), table)
    else:
        columns = select_columns(covariates, table, "covariates")
    terms = one_hot(table.take(columns))[0].values
    if study.stratum is not None:
        terms = np.hstack([terms, pd.get_dummies(study.stratum, dtype=float)])
    return np.where(np.isnan(terms), column_moments(terms).mean, terms)


def _adjusted_effect(
    judge: Judge, y: NDArray, column: int, risk: NDArray, terms: NDArray
) -> tuple[float, float]:
    """Return the log effect of a risk given every term that can be estimated."""
    if _rank(np.column_stack([risk, terms])) == _rank(terms):
        return np.nan, np.nan  # The risk says nothing that the covariates do not.
    kept = _estimable(terms, judge.is_case(y, column))
    # A level of a few patients can still diverge; the last term rests on the fewest.
    for n_terms in range(len(kept), -1, -1):
        design = np.column_stack([risk / risk.std(), terms[:, kept[:n_terms]]])
        coef, error = judge.log_effect(design, y, column)
        if np.isfinite(error):
            break
    return coef, error


def _estimable(terms: NDArray, is_case: NDArray[np.bool_]) -> list[int]:
    """Choose terms that vary independently among the cases, the best supported first.

    Any other term has a level without a single case, and an infinite coefficient.
    """
    cases = terms[is_case]
    support = [
        len(values) - np.unique(values, return_counts=True)[1].max()
        for values in cases.T
    ]
    kept: list[int] = []
    for column in np.argsort(np.negative(support), kind="stable"):
        if _rank(cases[:, [*kept, column]]) > len(kept):
            kept.append(column)
    return kept


def _rank(terms: NDArray) -> int:
    varying = terms[:, np.ptp(terms, axis=0) > 0]
    if not varying.size:
        return 0
    standard = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    return np.linalg.matrix_rank(standard, rtol=1e-9)


def _per_class(metric: str, judge: Judge) -> list[str]:
    if judge.columns is None or len(judge.columns) == 1:
        return [metric]
    return [f"{metric}:{name}" for name in judge.columns]


def _row(metric: str, estimate: NDArray, time: float | None) -> Row:
    limits = dict(zip(["score", "score_low", "score_high"], estimate, strict=True))
    time = np.nan if time is None else time
    return {"metric": metric, **limits, "p_value": np.nan, "time": time}
