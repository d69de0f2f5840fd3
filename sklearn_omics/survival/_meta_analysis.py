"""Each gene's association with survival, over several cohorts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import kl_div

from sklearn_omics._core.covariates import covariate_columns
from sklearn_omics._core.linalg import Standardized, chunks, column_moments, reciprocal
from sklearn_omics._core.messages import preview
from sklearn_omics._core.outcome import as_outcome
from sklearn_omics._core.patients import first_rows, has_repeats, mean_by_patient
from sklearn_omics._core.ridge.cases import case_codes, patients_of
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.table import as_table

# A score is near enough to normal when it is as symmetric as a count of so many events.
_FEW_EVENTS = 10


def meta_analysis(cohorts: Mapping[Any, tuple[Any, Any]]) -> pd.Series:
    """Combine each gene's Cox z-scores over cohorts, as a prior for block ridge.

    Each cohort gives the signed score test of each gene alone, so platforms and time
    units may differ. With ``D`` a cohort's number of events, the result is
    ``sum(sqrt(D) * z) / sqrt(sum(D))``. A cohort that lacks a gene gives it zero.

    Parameters
    ----------
    cohorts : dict of str to (DataFrame, structured array)
        Each cohort's features and outcome, by name. Features are matched by their
        names, and a missing value counts as its feature's mean. A clinical block is
        left out, and a patient's several rows are averaged.

    Returns
    -------
    Series
        The ``z`` of every feature that any cohort has. Positive means that high values
        go with an earlier event. It suits ``BlockRidgeCox(prior=...)`` on *other*
        patients. To select features by their p-values, use
        :func:`~sklearn_omics.feature_selection.cox_score`.

    Notes
    -----
    The score test is too large for a feature that rests on a few patients, such as a
    rare mutation or unlogged expression. Those z-scores are shrunk to about what the
    likelihood ratio gives.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.survival import BlockRidgeCox, meta_analysis
    >>> cohort = make_multiomics(300, random_state=0)
    >>> X, y = cohort.X, cohort.y
    >>> z = meta_analysis({"a": (X[:150], y[:150]), "b": (X[150:260], y[150:260])})
    >>> BlockRidgeCox(prior=z).fit(X[260:], y[260:]).block_weights_.index.tolist()
    ['expr', 'cna', 'prior']
    """
    if not isinstance(cohorts, Mapping) or not cohorts:
        raise ValueError(
            "cohorts must map each cohort's name to its (X, y), as in "
            "meta_analysis({'first': (X1, y1), 'second': (X2, y2)})."
        )
    z_scores = {}
    n_events = {}
    for name, cohort in cohorts.items():
        if not isinstance(cohort, tuple | list) or len(cohort) != 2:
            raise ValueError(
                f"Cohort '{name}' must be a pair (X, y), as survival_target returns."
            )
        try:
            z_scores[name], n_events[name] = _cohort_z_scores(*cohort)
        except ValueError as error:
            raise ValueError(f"In cohort '{name}': {error}") from None

    table = pd.DataFrame(z_scores)
    _require_shared_names(table.notna())
    shares = pd.Series(n_events) / sum(n_events.values())
    return (table.fillna(0) @ np.sqrt(shares)).rename("z")


def _cohort_z_scores(X: Any, y: Any) -> tuple[pd.Series, int]:
    """Return each feature's z-score, and the number of events."""
    table = as_table(X, min_samples=2)
    if table.columns is None:
        raise ValueError(
            "X must be a DataFrame, whose column names identify the genes."
        )
    outcome = as_outcome(y, X)
    covariates = covariate_columns(table, ask=None)
    table = table.take(np.delete(np.arange(table.shape[1]), covariates)).rechecked()
    table.require_numeric("meta_analysis")

    cases = case_codes(patients_of(table, y), *outcome)
    values = (
        mean_by_patient(table.values, cases) if has_repeats(cases) else table.values
    )
    risk_sets = RiskSets(*outcome.take(first_rows(cases)))
    moments = column_moments(values, complete=table.complete)
    matrix = Standardized(values, moments.mean, reciprocal(moments.std))
    z_scores = np.empty(table.shape[1])
    for columns in chunks(*values.shape[::-1]):
        design = matrix.dense(columns=columns)[risk_sets.order]
        gradient, information = risk_sets.score_tests(design)
        z = gradient * reciprocal(np.sqrt(information))
        z_scores[columns] = _allow_for_skew(z, design, risk_sets.null_sums.expected)
    features = pd.Index(table.columns, dtype=object)
    return pd.Series(z_scores, features), int(risk_sets.n_events)


def _allow_for_skew(z: NDArray, design: NDArray, expected: NDArray) -> NDArray:
    """Shrink the score tests of features that rest on a few patients.

    One early death among the carriers of a rare mutation can give any z. Such a score
    is like a Poisson count whose mean is one over its squared skewness, and the root
    of that count's deviance is much closer to normal.
    """
    centered = design - expected @ design / expected.sum()
    squares = np.square(centered)
    skewness = expected @ (squares * centered) * reciprocal((expected @ squares) ** 1.5)
    inflated = (skewness**2 > 1 / _FEW_EVENTS) & (z * skewness > 0)
    mean = skewness[inflated] ** -2
    count = mean + np.abs(z[inflated]) * np.sqrt(mean)
    sizes = np.abs(z)
    sizes[inflated] = np.sqrt(2 * kl_div(count, mean).clip(min=0))
    return np.copysign(sizes, z)


def _require_shared_names(measured: pd.DataFrame) -> None:
    """Refuse a cohort whose features no other has: it names them in another way."""
    shared = measured[measured.sum(axis=1) > 1].any()
    if len(shared) > 1 and not shared.all():
        alone = measured[shared.idxmin()]
        raise ValueError(
            f"Cohort '{alone.name}' shares no feature with the others. Its names are "
            f"like {preview(alone.index[alone][:3])}, and theirs like "
            f"{preview(alone.index[~alone][:3])}. Give them the same kind of "
            "identifier, and the same block prefix."
        )
