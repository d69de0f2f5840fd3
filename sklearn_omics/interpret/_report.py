"""A model's verdict on each patient."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.blocks import covering_blocks
from sklearn_omics._core.linalg import Moments, Standardized, reciprocal
from sklearn_omics._core.messages import warn
from sklearn_omics._core.models import flat_steps
from sklearn_omics._core.outcome import as_horizons
from sklearn_omics._core.predictions import (
    predict_risk,
    predict_survival,
    training_summary,
)
from sklearn_omics._core.risk_groups import risk_groups, training_cutoffs
from sklearn_omics._core.stats import percentile_among
from sklearn_omics._core.table import Table, as_rows, as_table
from sklearn_omics.preprocessing import CohortAligner

# Training samples lie about one SD from the mean, over a block of many features.
_FAR_BLOCK = 2.0
_FAR_FEATURE = 4.0
_MANY_FEATURES = 10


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
        accept other columns, and to have the profile checked.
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
        a risk more than one SD outside the training range. ``attrs["cutoffs"]`` suits
        the Kaplan-Meier Display.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.interpret import risk_report
    >>> from sklearn_omics.survival import BlockRidgeCox
    >>> cohort = make_multiomics(random_state=0)
    >>> model = BlockRidgeCox().fit(cohort.X[1:], cohort.y[1:])
    >>> risk_report(model, cohort.X[:1], times=365).columns.tolist()
    ['risk', 'percentile', 'risk_group', 'event_by_365', 'coverage_expr',
     'coverage_cna', 'distance', 'unusual']
    """
    X = as_rows(X)
    *transformers, final = steps = flat_steps(model)
    first, horizons = steps[0], as_horizons(times)
    if isinstance(first, CohortAligner):
        if first.standardize == "cohort" and first.reference_ is None:
            raise ValueError(
                "With standardize='cohort', a patient's risk depends on the batch. "
                "Freeze a reference cohort first, with adapt_to_cohort."
            )
        X = transformers.pop(0).transform(X)
    table = as_table(X)
    for step in transformers:
        X = step.transform(X)

    risk = predict_risk(final, X)
    report = pd.DataFrame({"risk": risk}, table.samples)
    unusual = np.zeros(len(risk), dtype=bool)
    if training_summary(final).risk_quantiles_ is not None:
        known = final.risk_quantiles_
        earliest = final.unique_times_[final.baseline_hazard_.any(axis=0).argmax()]
        if horizons.min() < earliest:
            warn(
                f"Time {horizons.min():g} is before the first event in training, at "
                f"{earliest:g}. Is it in the unit of training?"
            )
        report["percentile"] = 100 * percentile_among(risk, known)
        unusual = (risk < known.min() - known.std()) | (
            risk > known.max() + known.std()
        )
    cutoffs = training_cutoffs(final, n_groups) if cutoffs is None else cutoffs
    report["risk_group"] = risk_groups(risk, cutoffs)
    for time, survival in zip(
        horizons, predict_survival(final, X, horizons).T, strict=True
    ):
        report[f"event_by_{time:g}"] = 1 - survival

    blocks = covering_blocks(table)
    for name, part in blocks.items():
        report[f"coverage_{name}"] = 1 - np.isnan(table.take(part).values).mean(axis=1)
    unusual |= np.isnan(table.values).mean(axis=1) > 1 - getattr(
        first, "min_coverage", 0.25
    )
    report["distance"] = np.nan
    if hasattr(first, "moments_"):
        for part in blocks.values():
            distance, far = _distances(table, first.moments_, part)
            report["distance"], unusual = (
                np.fmax(report["distance"], distance),
                unusual | far,
            )
    report["unusual"] = unusual
    report.attrs["cutoffs"] = np.ravel(cutoffs).tolist()
    return report


def _distances(
    table: Table, training: Moments, columns: NDArray
) -> tuple[NDArray, NDArray]:
    """Return each row's root mean square z-score, and whether it is far."""
    columns = columns[table.is_numeric[columns] & (training.std[columns] > 0)]
    scores = Standardized(table.values, training.mean, reciprocal(training.std)).take(
        columns
    )
    counts = np.count_nonzero(~np.isnan(scores.values), axis=1)
    distance = np.sqrt(scores.squared_norms(1) / np.where(counts, counts, np.nan))
    if len(columns) >= _MANY_FEATURES:
        return distance, distance > _FAR_BLOCK
    return distance, (np.abs(scores.dense()) > _FAR_FEATURE).any(axis=1)
