"""Fitted models on other cohorts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, ndtr, ndtri

from sklearn_omics._core.blocks import as_list
from sklearn_omics._core.messages import (
    check_count,
    check_number,
    check_option,
    preview,
    warn,
)
from sklearn_omics._core.parallel import parallel_map
from sklearn_omics._core.study import Study, declared_strata
from sklearn_omics.model_selection._compare import check_models, is_fitted
from sklearn_omics.model_selection._external import Measured, measure_cohort
from sklearn_omics.model_selection._inference import holm, random_effects
from sklearn_omics.model_selection._judges import judge_of
from sklearn_omics.preprocessing import adapt_to_cohort

_POOLED = "pooled"
_COLUMNS = [
    *("metric", "cohort", "model", "n_patients", "n_events"),
    *("score", "score_low", "score_high", "difference", "ci_low", "ci_high"),
    *("p_value", "p_adjusted", "i_squared", "time", "confidence_level"),
]


class _Scale(NamedTuple):
    """The scale on which a metric's errors are near normal, and the way back."""

    forward: Callable[[Any], Any]
    back: Callable[[Any], Any]


_PLAIN = _Scale(np.asarray, np.asarray)
_RATIO = _Scale(lambda ratio: np.log(np.maximum(ratio, 1e-3)), np.exp)
_SHARE = _Scale(lambda share: logit(np.clip(share, 1e-3, 1 - 1e-3)), expit)
_SCALES = {
    "calibration_slope": _PLAIN,
    "observed_over_expected": _RATIO,
    "hazard_ratio": _RATIO,
    "odds_ratio": _RATIO,
    "log_loss": _RATIO,
}


def validate_models(
    models: Mapping[str, Any],
    cohorts: Mapping[str, tuple[Any, Any]],
    *,
    reference: str | None = None,
    times: ArrayLike | None = None,
    covariates: Any = None,
    adapt: Any = False,
    confidence_level: float = 0.95,
    n_resamples: int = 1000,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Judge fitted models on other cohorts, without refitting, and pool the results.

    Each cohort gives the models' discrimination and calibration, their paired gains
    over a reference model, and the effect of their risks beyond the covariates. A
    random-effects summary follows. A patient's samples count as one.

    Parameters
    ----------
    models : mapping of str to estimator
        Fitted survival models or classifiers, by name. Start each Pipeline with
        ``CohortAligner``, which matches the features and refuses another platform.
    cohorts : mapping of str to (X, y)
        The cohorts, by name. None may share patients with the training cohort.
    reference : str, default=None
        The model to beat; by default the first.
    times : float or array-like, default=None
        For survival, the horizons over which AUC and Brier score are averaged; the
        middle one serves for calibration. By default, the median event time of all
        the cohorts together.
    covariates : str or list, default=None
        The block or columns of each `X` that the hazard or odds ratio is adjusted for.
        By default, its clinical block and whatever the models declare as covariates.
    adapt : bool, str or list of str, default=False
        The cohorts that come from another platform, or True for all. Each model is
        then adapted to their means and SDs, as by ``adapt_to_cohort``. That uses no
        outcome, but it also removes a true difference in risk between the cohorts, so
        ``observed_over_expected`` then says little.
    confidence_level : float, default=0.95
        The coverage of the intervals.
    n_resamples : int, default=1000
        Number of bootstrap resamples of each cohort's patients.
    random_state : int, RandomState or Generator, default=0
        Seeds the resampling.
    n_jobs : int, default=None
        Cohorts to measure at once, through joblib.

    Returns
    -------
    DataFrame
        One row a ``metric``, ``cohort`` and ``model``, with the columns of
        :func:`compare_models`, the numbers of patients and events, and the horizon in
        ``time``. Beside that function's metrics are the ``calibration_slope`` and
        ``observed_over_expected``, both ideally one, and the ``hazard_ratio`` or
        ``odds_ratio`` for one SD of risk, whose ``p_value`` tests it against one. With
        three classes or more, those three are given for each class. With two cohorts
        or more, the cohort ``"pooled"`` is the summary, and ``i_squared`` is the share
        of its variation that lies between the cohorts. Its ``difference`` pools the
        cohorts' differences, so it need not equal the gap between two pooled scores.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.model_selection import validate_models
    >>> from sklearn_omics.survival import BlockRidgeCox
    >>> study = make_multiomics(400, random_state=0)
    >>> X, y = study.X, study.y
    >>> model = BlockRidgeCox().fit(X[:200], y[:200])
    >>> cohorts = {"A": (X[200:300], y[200:300]), "B": (X[300:], y[300:])}
    >>> table = validate_models({"omics": model}, cohorts, n_resamples=100)
    >>> table.query("metric == 'concordance' and score > 0.65")["cohort"].tolist()
    ['A', 'B', 'pooled']
    """
    names = check_models(models, reference)
    check_number(confidence_level, "confidence_level", 0, 1, closed=False)
    check_count(n_resamples, "n_resamples", 20)
    for name, model in models.items():
        if not is_fitted(model):
            raise ValueError(
                f"Model '{name}' is not fitted. Fit it on the training cohort first, "
                "or cross-validate it with compare_models."
            )
    studies = _read_cohorts(cohorts, models)
    adapted = _cohorts_to_adapt(adapt, list(studies))
    if times is None:
        times = judge_of(next(iter(studies.values()))).common_time(studies.values())
    _check_times(studies.values(), times)
    _report_absent_classes(studies)
    measure = partial(
        measure_cohort,
        reference=names[0] if reference is None else reference,
        times=times,
        covariates=covariates,
        level=confidence_level,
        n_resamples=n_resamples,
        random_state=random_state,
    )
    results = parallel_map(
        partial(_measure_named, models, adapted, measure),
        list(studies.items()),
        n_jobs=n_jobs,
        label="Cohorts",
        verbose=None,
    )
    table = pd.concat(results, ignore_index=True)
    _test_differences(table, confidence_level)
    if len(studies) > 1:
        pooled = [
            _pool(rows, confidence_level)
            for _, rows in table.groupby(["metric", "model"], sort=False)
        ]
        table = pd.concat([table, pd.DataFrame(pooled)], ignore_index=True)
    tests = table.groupby(["metric", "cohort"], sort=False)["p_value"]
    table["p_adjusted"] = tests.transform(lambda p_values: holm(p_values.to_numpy()))
    table["confidence_level"] = confidence_level
    by_metric = pd.factorize(table["metric"])[0].argsort(kind="stable")
    return table.iloc[by_metric].reindex(columns=_COLUMNS).reset_index(drop=True)


def _read_cohorts(cohorts: Any, models: Mapping[str, Any]) -> dict[str, Study]:
    are_pairs = isinstance(cohorts, Mapping) and all(
        isinstance(cohort, tuple | list) and len(cohort) == 2
        for cohort in cohorts.values()
    )
    if not are_pairs or not cohorts:
        raise ValueError("cohorts must be a dict of name to (X, y).")
    if _POOLED in cohorts:
        raise ValueError(
            f"'{_POOLED}' names the summary. Give that cohort another name."
        )
    studies = {}
    for name, (X, y) in cohorts.items():
        try:
            studies[name] = Study.of(X, y, strata=declared_strata(models.values(), X))
        except ValueError as error:
            raise ValueError(f"In cohort '{name}': {error}") from None
    if len({study.kind for study in studies.values()}) > 1:
        raise ValueError(
            "Some cohorts have a survival outcome and others have classes. Validate "
            "each kind in a call of its own."
        )
    return studies


def _check_times(studies: Iterable[Study], times: Any) -> None:
    """Refuse a horizon that suits no cohort, as one in another unit does."""
    judges = [judge_of(study, times) for study in studies]
    for time in judges[0].times:
        if not any(judge.covers(time) for judge in judges):
            raise ValueError(
                f"times={time:g} lies before the first event, or past the end of "
                "follow-up, in every cohort. Use the unit of y."
            )


def _report_absent_classes(studies: dict[str, Study]) -> None:
    classes = {
        name: set(map(str, study.y))
        for name, study in studies.items()
        if study.kind == "classes"
    }
    for name, present in classes.items():
        absent = set.union(*classes.values()) - present
        if absent:
            warn(
                f"Cohort '{name}' has no patient of class {preview(sorted(absent))}. "
                "Its metrics only tell the other classes apart, so they do not compare "
                "with those of the other cohorts, and the pooled rows mix both."
            )


def _cohorts_to_adapt(adapt: Any, names: list[str]) -> list[str]:
    if isinstance(adapt, bool):
        return names if adapt else []
    for name in as_list(adapt):
        check_option(name, "adapt", names)
    return as_list(adapt)


def _measure_named(
    models: Mapping[str, Any],
    adapted: list[str],
    measure: Callable[..., Measured],
    cohort: tuple[str, Study],
) -> pd.DataFrame:
    name, study = cohort
    try:
        if name in adapted:
            models = {key: adapt_to_cohort(models[key], study.X) for key in models}
        measured = measure(models, study)
    except ValueError as error:
        remedy = ""
        if "another scale than the training" in str(error) and name not in adapted:
            remedy = (
                f" Here, adapt=['{name}'] adapts the models to this cohort, if each is "
                "a Pipeline that starts with CohortAligner()."
            )
        raise ValueError(f"In cohort '{name}': {error}{remedy}") from error
    return pd.DataFrame(measured.rows).assign(
        cohort=name, n_patients=measured.n_patients, n_events=measured.n_events
    )


def _scale_of(metric: str) -> _Scale:
    """Return the scale of a metric, whose name may go on with a class."""
    return _SCALES.get(metric.partition(":")[0], _SHARE)


def _error(low: Any, high: Any, level: float) -> NDArray:
    """Return the standard error that an interval implies."""
    return np.asarray((high - low) / (2 * ndtri((1 + level) / 2)))


def _test_differences(table: pd.DataFrame, level: float) -> None:
    error = np.maximum(_error(table["ci_low"], table["ci_high"], level), 1e-12)
    p_values = 2 * ndtr(-table["difference"].abs() / error)
    table["p_value"] = table["p_value"].fillna(p_values)


def _pool(rows: pd.DataFrame, level: float) -> dict[str, Any]:
    """Summarise one metric of one model over the cohorts in which it is defined."""
    metric = rows["metric"].iloc[0]
    pooled = rows[["metric", "model", "time"]].iloc[0].to_dict() | {"cohort": _POOLED}
    used = rows.dropna(subset=["score", "score_low", "score_high"])
    pooled |= used[["n_patients", "n_events"]].sum(min_count=1).to_dict()
    for columns, scale in [
        (["score", "score_low", "score_high"], _scale_of(metric)),
        (["difference", "ci_low", "ci_high"], _PLAIN),
    ]:
        estimate, low, high = scale.forward(rows[columns].dropna().to_numpy()).T
        if len(estimate) < 2:
            continue
        error = _error(low, high, level)
        # A perfect score has an interval of no width, and would outweigh all others.
        error[error == 0] = max(error.max(), 1e-12)
        summary, i_squared = random_effects(estimate, error, level)
        limits = summary.mean + summary.margin * np.array([0, -1, 1])
        pooled |= zip(columns, scale.back(limits), strict=True)
        pooled.setdefault("i_squared", i_squared)
        if "difference" in columns or metric.partition(":")[0].endswith("_ratio"):
            pooled["p_value"] = summary.p_value
    return pooled
