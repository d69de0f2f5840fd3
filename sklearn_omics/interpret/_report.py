"""A model's verdict on each patient."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.blocks import covering_blocks
from sklearn_omics._core.cohort import at_training_depth
from sklearn_omics._core.linalg import Moments, Standardized, reciprocal
from sklearn_omics._core.messages import warn
from sklearn_omics._core.models import first_with_moments, flat_steps, walk
from sklearn_omics._core.outcome import as_horizons
from sklearn_omics._core.predictions import (
    predict_risk,
    predict_survival,
    training_summary,
)
from sklearn_omics._core.risk_groups import risk_groups, training_cutoffs
from sklearn_omics._core.table import Table, as_rows, as_table
from sklearn_omics.base import SurvivalMixin
from sklearn_omics.preprocessing import CohortAligner

# Training samples lie about one SD from the mean, over a block of many features.
_FAR_BLOCK = 2.0
_FAR_FEATURE = 4.0
_MANY_FEATURES = 10
_MIN_COVERAGE = 0.25


def risk_report(
    model: Any,
    X: Any,
    *,
    times: ArrayLike,
    n_groups: int = 2,
    cutoffs: ArrayLike | None = None,
) -> pd.DataFrame:
    """Report each patient's absolute risks and risk group, and how far to trust them.

    Nothing is learnt from `X`, so a patient's row is the same alone as in any batch.
    For another platform, use :func:`~sklearn_omics.preprocessing.adapt_to_cohort`
    first.

    Parameters
    ----------
    model : estimator
        A fitted survival model, Pipeline or search. Start it with ``CohortAligner`` to
        accept other columns, and to have the whole profile checked.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The patients. One of them may come as a Series.
    times : float or array-like of shape (n_times,)
        Horizons, in the unit of training.
    n_groups : int, default=2
        Cut at the quantiles of the training risks into this many groups.
    cutoffs : array-like, default=None
        Cut at these risks instead. Other libraries' models need them.

    Returns
    -------
    DataFrame
        One row a patient: ``risk`` (the model's score) and its ``percentile`` in
        training; ``risk_group``; the chance of an event by each time, as in
        ``event_by_365``; the share of each block's features observed, as in
        ``coverage_expr``; the ``distance`` of the farthest block, as a root mean square
        of training z-scores; and ``unusual``. That flags a distance over 2 (4 in a
        block of under ten features), a patient with under a quarter of the features, or
        a risk more than one SD outside the training range. Distances are measured at
        the first step that keeps its features' means and SDs. Without one they are
        missing, and so is ``unusual`` unless something else flags the patient.
        Every row repeats the risks that part the groups, from ``cutoff_1`` upwards.
        ``attrs["cutoffs"]`` lists them, as the Kaplan-Meier Display takes them.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.interpret import risk_report
    >>> from sklearn_omics.survival import BlockRidgeCox
    >>> cohort = make_multiomics(random_state=0)
    >>> model = BlockRidgeCox().fit(cohort.X[1:], cohort.y[1:])
    >>> risk_report(model, cohort.X[:1], times=365).columns.tolist()
    ['risk', 'percentile', 'risk_group', 'event_by_365', 'coverage_expr',
     'coverage_cna', 'distance', 'unusual', 'cutoff_1']
    """
    X = as_rows(X)
    horizons = as_horizons(times)
    _refuse_dependence_on_batch(model)
    *transformers, final = flat_steps(model)
    aligner = None
    if transformers and isinstance(transformers[0], CohortAligner):
        aligner = transformers.pop(0)
        X = aligner.transform(X)
    table = as_table(X)
    reaching = X
    for step in transformers:
        reaching = step.transform(reaching)

    risk = predict_risk(final, reaching)
    report = pd.DataFrame({"risk": risk}, table.samples)
    unusual = np.zeros(len(risk), dtype=bool)
    training = training_summary(final)
    if training.risk_quantiles_ is not None:
        report["percentile"] = _percentiles(risk, training.risk_quantiles_)
        unusual |= _outside_training(risk, training)
    cutoffs = training_cutoffs(final, n_groups) if cutoffs is None else cutoffs
    report["risk_group"] = risk_groups(risk, cutoffs)
    _warn_of_early_horizon(horizons.min(), training)
    survival = predict_survival(final, reaching, horizons)
    for time, free_of_event in zip(horizons, survival.T, strict=True):
        report[f"event_by_{time:g}"] = 1 - free_of_event

    observed = ~np.isnan(table.values)
    for name, columns in covering_blocks(table).items():
        report[f"coverage_{name}"] = observed[:, columns].mean(axis=1)
    least = _MIN_COVERAGE if aligner is None else aligner.min_coverage
    unusual |= observed.mean(axis=1) < least
    if aligner is None:
        distance, far = _distances_inside(model, X)
    else:
        distance, far = _distances(table, aligner.moments_, aligner.count_blocks_)
    report["distance"] = distance
    report["unusual"] = unusual | far
    unchecked = np.isnan(distance) & ~unusual
    if unchecked.any():
        report["unusual"] = report["unusual"].astype("boolean").mask(unchecked)
    report.attrs["cutoffs"] = np.ravel(cutoffs).tolist()
    for number, cutoff in enumerate(report.attrs["cutoffs"], start=1):
        report[f"cutoff_{number}"] = cutoff
    return report


def _refuse_dependence_on_batch(model: Any) -> None:
    for step, _ in walk(model):
        rescales = isinstance(step, CohortAligner) and step.standardize == "cohort"
        if rescales and step.reference_ is None:
            raise ValueError(
                "With standardize='cohort', a patient's risk depends on the batch. "
                "Freeze a reference cohort first, with adapt_to_cohort."
            )


def _percentiles(risk: NDArray, quantiles: NDArray) -> NDArray:
    """Place risks among the percentiles of training; ties count half."""
    percents = np.linspace(0, 100, len(quantiles))
    # Identical rows can get risks that differ in the last digits between two calls.
    slack = 1e-10 * (quantiles[-1] - quantiles[0]) + 1e-300
    below = np.interp(risk - slack, quantiles, percents)
    return (below + np.interp(risk + slack, quantiles, percents)) / 2


def _outside_training(risk: NDArray, training: SurvivalMixin) -> NDArray[np.bool_]:
    quantiles = training.risk_quantiles_
    margin = np.std(quantiles) if training.risk_std_ is None else training.risk_std_
    return (risk < quantiles[0] - margin) | (risk > quantiles[-1] + margin)


def _warn_of_early_horizon(horizon: float, training: SurvivalMixin) -> None:
    if training.baseline_hazard_ is None:
        return
    earliest = training.unique_times_[training.baseline_hazard_.any(axis=0).argmax()]
    if horizon < earliest:
        warn(
            f"Time {horizon:g} is before the first event in training, at "
            f"{earliest:g}. Is it in the unit of training?"
        )


def _distances_inside(model: Any, X: Any) -> tuple[NDArray, NDArray]:
    """Measure the rows at the first step of each branch that knows its training."""
    distance = np.full(len(X), np.nan)
    far = np.zeros(len(X), dtype=bool)
    for visit, training in first_with_moments(model):
        step_distance, step_far = _distances(as_table(visit.reaching(X)), training, [])
        distance = np.fmax(distance, step_distance)
        far |= step_far
    return distance, far


def _distances(
    table: Table, training: Moments, count_blocks: list[str]
) -> tuple[NDArray, NDArray]:
    """Return the distance of each row's farthest block, and whether any is far."""
    farthest = np.full(table.shape[0], np.nan)
    far = np.zeros(table.shape[0], dtype=bool)
    comparable = table.is_numeric & (training.std > 0)
    for name, columns in covering_blocks(table).items():
        columns = columns[comparable[columns]]
        values = table.take(columns).values
        mean, std, _ = training.take(columns)
        if name in count_blocks:
            values = at_training_depth(values, mean)
        scores = Standardized(values, mean, reciprocal(std))
        n_observed = np.count_nonzero(~np.isnan(values), axis=1)
        mean_square = scores.squared_norms(1) / np.where(n_observed, n_observed, np.nan)
        farthest = np.fmax(farthest, np.sqrt(mean_square))
        if len(columns) >= _MANY_FEATURES:
            far |= np.sqrt(mean_square) > _FAR_BLOCK
        else:
            far |= (np.abs(scores.dense()) > _FAR_FEATURE).any(axis=1)
    return farthest, far
