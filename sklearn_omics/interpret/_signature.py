"""A linear model as one weight a gene."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from sklearn_omics._core import sksurv_models
from sklearn_omics._core.categories import state_name
from sklearn_omics._core.linear import fold, not_linear
from sklearn_omics._core.models import Visit, fitted_attribute, flat_steps
from sklearn_omics._core.outcome import as_horizons
from sklearn_omics._core.predictions import (
    predict_survival,
    predicts_classes,
    predicts_survival,
    training_summary,
)
from sklearn_omics._core.probing import probing
from sklearn_omics.base import LinearForm, LinearModelMixin

_N_PROBES = 4
_TOLERANCE = 1e-5  # of the terms' sizes, which allows for a step in float32
_MAX_BASELINE_CELLS = 2 * 10**6


class _Baseline(NamedTuple):
    """The chance of being free of the event at zero risk."""

    times: NDArray
    survival: NDArray  # strata x times
    strata: list[tuple]  # empty without strata


def signature_table(model: Any, *, times: ArrayLike | None = None) -> pd.DataFrame:
    """Fold a linear Pipeline into one weight a feature, so that it can be published.

    For a patient with no missing value, the risk is the intercept plus the weighted sum
    of the features, and survival is the baseline to the power ``exp(risk)``. For a
    classifier, that sum is its ``decision_function``. The table is checked against the
    model's own predictions, and its columns alone reproduce them, also after
    ``to_csv``.

    Parameters
    ----------
    model : estimator
        A fitted Cox model or linear classifier, or a Pipeline or search that ends with
        one. Selectors, scalers, covariates, signatures, Pelora and decompositions are
        linear; wavelets, segmentation, discretisers and MCA are not.
    times : float or array-like, default=None
        Where to give the baseline survival. By default at every time at which it drops.

    Returns
    -------
    DataFrame
        One row for each term whose ``weight`` is not zero, indexed by its name. A
        category's term is ``column=level``, and is one for the samples whose
        ``feature`` has that ``level``. Every row repeats the ``intercept``, and the
        survival at zero risk in columns such as ``baseline_survival_365``, or
        ``baseline_survival_365[II]`` in a stratum. A classifier's table has the
        ``class`` that the score speaks for; with three or more, each has its own rows.

        Without `times`, a baseline that would fill over two million cells that way
        runs down the rows instead, over and over: in ``baseline_time``,
        ``baseline_survival`` and, with strata, ``baseline_stratum``.

        ``attrs["intercept"]`` and ``attrs["baseline_survival"]`` hold the same for use
        in code: by class if there are several scores, and by any stratum, then by time.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.interpret import signature_table
    >>> from sklearn_omics.survival import CoxRegression
    >>> cohort = make_multiomics(random_state=0)
    >>> model = make_pipeline(MultipleFactorAnalysis(3), CoxRegression())
    >>> table = signature_table(model.fit(cohort.X, cohort.y), times=365)
    >>> table.columns.tolist()
    ['feature', 'level', 'weight', 'intercept', 'baseline_survival_365']
    >>> risk = cohort.X[table.index] @ table["weight"] + table["intercept"].iloc[0]
    >>> np.allclose(risk, model.predict(cohort.X))
    True
    """
    *transformers, final = steps = flat_steps(model)
    check_is_fitted(final)
    last_forms = _final_forms(final)
    forms = [fold(form, transformers) for form in last_forms]
    _check_against_predictions(steps, forms)
    names = Visit(steps[0], ()).input_names()
    tables = [_terms(form, names) for form in forms]

    if predicts_classes(final):
        # With two classes there is one score, which speaks for the second.
        classes = final.classes_[-len(forms) :].tolist()
        for table, label in zip(tables, classes, strict=True):
            table.insert(0, "class", label)
        table = pd.concat(tables)
        intercepts = [float(form.intercept) for form in forms]
        by_class = dict(zip(classes, intercepts, strict=True))
        table.attrs = {"intercept": by_class if len(forms) > 1 else intercepts[0]}
        return table

    [table] = tables
    baseline = _baseline(final, last_forms[0], times)
    if baseline is not None:
        shown = baseline if times is not None else _where_it_drops(baseline)
        size = shown.survival.size
        too_wide = size * len(table) > _MAX_BASELINE_CELLS and size <= len(table)
        layout = _down_the_rows if too_wide and times is None else _in_every_row
        table = pd.concat([table, layout(shown, table.index)], axis=1)
    table.attrs = {
        "intercept": float(forms[0].intercept),
        "baseline_survival": None if baseline is None else _baseline_as_dict(baseline),
    }
    return table


def _final_forms(final: Any) -> list[LinearForm]:
    """Return the forms of a final step's scores, on its own input."""
    from sklearn_omics._core import sklearn_steps

    if isinstance(final, LinearModelMixin):
        return final.get_linear_forms()
    if sksurv_models.is_survival_model(final):
        form = sksurv_models.linear_form(final)
        forms = None if form is None else [form]
    else:
        forms = sklearn_steps.linear_forms(final)
    if forms is None:
        raise not_linear(final, "End with a Cox model or a linear classifier.")
    return forms


def _terms(form: LinearForm, names: NDArray) -> pd.DataFrame:
    """Tabulate the terms that have a weight."""
    columns = np.flatnonzero(form.weights)
    terms = [(name, name, None) for name in names[columns].tolist()]
    weights = form.weights[columns].tolist()
    for column, effects in form.categories.items():
        for level, effect in effects.items():
            if effect:
                terms.append((state_name(names[column], level), names[column], level))
                weights.append(effect)
    if not terms:  # A null model still needs a row for its intercept and baseline.
        terms = [(names[0], names[0], None)]
        weights = [0.0]
    table = pd.DataFrame(terms, columns=["term", "feature", "level"], dtype=object)
    return table.set_index("term").assign(weight=weights, intercept=form.intercept)


def _check_against_predictions(steps: list[Any], forms: list[LinearForm]) -> None:
    """Refuse forms that do not give the model's own scores for made-up patients.

    A subclass may compute something other than the parent whose form it inherits.
    """
    *transformers, final = steps
    rng = np.random.default_rng(0)
    # The rows span several magnitudes, so that clipping is noticed.
    sizes = np.geomspace(0.1, 100, _N_PROBES)[:, None]
    values = sizes * rng.normal(size=(_N_PROBES, len(forms[0].weights)))
    levels = {
        column: [list(effects)[row % len(effects)] for row in range(_N_PROBES)]
        for column, effects in forms[0].categories.items()
    }
    with probing():
        X = _as_input(steps[0], values, levels)
        for transformer in transformers:
            X = transformer.transform(X)
        method = final.decision_function if predicts_classes(final) else final.predict
        scores = np.asarray(method(X), dtype=np.float64).reshape(_N_PROBES, -1)

    for form, predicted in zip(forms, scores.T, strict=True):
        expected = values @ form.weights + form.intercept
        for column, found in levels.items():
            expected += [form.categories[column][level] for level in found]
        size = np.abs(values) @ np.abs(form.weights) + abs(form.intercept) + 1
        if not (np.abs(expected - predicted) <= _TOLERANCE * size).all():
            kinds = ", ".join(type(step).__name__ for step in steps)
            raise ValueError(
                "No table of weights reproduces this model: one of its steps "
                f"({kinds}) is not linear, or computes something other than the class "
                "that it derives from. Give that step its true form, with the linear "
                "mixins of sklearn_omics.base, or publish the saved model."
            )


def _as_input(step: Any, values: NDArray, levels: dict[int, list]) -> Any:
    """Put made-up values, and the levels of some columns, in the form of training."""
    frame = pd.DataFrame(values)
    for column, found in levels.items():
        frame[column] = pd.Categorical(found)
    names = fitted_attribute(step, "feature_names_in_")
    return frame.to_numpy() if names is None else frame.set_axis(names, axis=1)


def _baseline(final: Any, form: LinearForm, times: Any) -> _Baseline | None:
    """Return the baseline of a final step whose risk has the given form."""
    training = training_summary(final)
    if not predicts_survival(final) or (
        times is None and training.unique_times_ is None
    ):
        return None
    horizons = training.unique_times_ if times is None else as_horizons(times)
    if training.baseline_hazard_ is None:
        return _Baseline(horizons, _survival_at_zero_risk(final, form, horizons), [])
    if horizons.max() > training.unique_times_[-1]:
        raise ValueError(
            f"Time {horizons.max():g} is past the longest follow-up in training, "
            f"{training.unique_times_[-1]:g}. Choose an earlier one, in the same unit."
        )
    hazards = np.insert(training.baseline_hazard_, 0, 0, axis=1)
    hazards = hazards[:, training.unique_times_.searchsorted(horizons, side="right")]
    return _Baseline(
        horizons, np.exp(-hazards), list(map(tuple, training.strata_ or []))
    )


def _survival_at_zero_risk(final: Any, form: LinearForm, horizons: NDArray) -> NDArray:
    """Ask a model for the curves at risks 0 and 1, which shows if they are Cox's."""
    length = form.weights @ form.weights
    direction = form.weights / length if length else form.weights
    values = np.outer(np.array([0.0, 1.0]) - form.intercept, direction)
    levels = {
        column: [next(iter(found))] * 2 for column, found in form.categories.items()
    }
    with probing():
        X = _as_input(final, values, levels)
        relative_hazards = np.exp(np.asarray(final.predict(X)))
        curves = predict_survival(final, X, horizons) ** (1 / relative_hazards[:, None])
    if not np.allclose(curves[0], curves[1], atol=_TOLERANCE):
        raise not_linear(final, "Its survival curves do not have proportional hazards.")
    return curves[:1]


def _where_it_drops(baseline: _Baseline) -> _Baseline:
    """Keep the times at which a curve drops."""
    drops = np.diff(baseline.survival, prepend=1, axis=1).any(axis=0)
    return _Baseline(
        baseline.times[drops], baseline.survival[:, drops], baseline.strata
    )


def _in_every_row(baseline: _Baseline, index: pd.Index) -> pd.DataFrame:
    suffixes = [f"[{name}]" for name in _stratum_names(baseline)]
    names = [
        f"baseline_survival_{_show(time)}{suffix}"
        for suffix in suffixes or [""]
        for time in baseline.times.tolist()
    ]
    return pd.DataFrame(
        np.tile(baseline.survival.ravel(), (len(index), 1)), index, names
    )


def _down_the_rows(baseline: _Baseline, index: pd.Index) -> pd.DataFrame:
    columns = {"baseline_time": baseline.times, "baseline_survival": baseline.survival}
    if baseline.strata:
        names = _stratum_names(baseline)
        columns["baseline_stratum"] = np.repeat(names, len(baseline.times))
    return pd.DataFrame(
        {name: np.resize(cells, len(index)) for name, cells in columns.items()}, index
    )


def _stratum_names(baseline: _Baseline) -> list[str]:
    return [", ".join(map(_show, stratum)) for stratum in baseline.strata]


def _baseline_as_dict(baseline: _Baseline) -> dict:
    times = baseline.times.tolist()
    curves = [dict(zip(times, row, strict=True)) for row in baseline.survival.tolist()]
    return (
        dict(zip(baseline.strata, curves, strict=True))
        if baseline.strata
        else curves[0]
    )


def _show(value: Any) -> str:
    """Write a time or a level in full, with 365 for 365.0."""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
