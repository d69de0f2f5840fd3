"""Carrying a linear score back through the steps of a model."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.categories import CovariateEncoding, term_sources
from sklearn_omics._core.hooks import (
    LinearForm,
    LinearTransformerMixin,
)
from sklearn_omics._core.models import flat_steps
from sklearn_omics._core.table import Levels


def not_linear(
    step: Any, remedy: str = "Publish the saved model instead."
) -> ValueError:
    """Make the error for a step that has no weights."""
    return ValueError(
        f"{type(step).__name__} is not linear in its features, or is not a step "
        f"that can be folded into a table of weights. {remedy}"
    )


def form_of_terms(
    weights: NDArray, mean: NDArray, n_columns: int, levels: Levels, drop_first: bool
) -> LinearForm:
    """Gather by column the weights of centred terms, which `one_hot` made."""
    sources = term_sources(n_columns, levels, drop_first=drop_first)
    form = LinearForm(np.zeros(n_columns), -float(weights @ mean))
    numeric = ~np.isin(sources, list(levels))
    form.weights[sources[numeric]] = weights[numeric]
    reference = [0.0] if drop_first else []
    for column, labels in levels.items():
        effects = reference + weights[sources == column].tolist()
        form.categories[column] = dict(zip(labels, effects, strict=True))
    return form


def form_of_covariates(
    weights: NDArray, encoding: CovariateEncoding, n_columns: int
) -> LinearForm:
    """Gather by column the weights of encoded covariates, which are not centred."""
    every_term = np.zeros(len(encoding.varies))
    every_term[encoding.varies] = weights
    mean = np.zeros(len(every_term))
    return form_of_terms(every_term, mean, n_columns, encoding.levels, drop_first=True)


def columns_of_form(form: LinearForm, start: int, stop: int) -> LinearForm:
    """Return the share of a run of columns in a form, without its intercept."""
    categories = {
        column - start: effects
        for column, effects in form.categories.items()
        if start <= column < stop
    }
    return LinearForm(form.weights[start:stop], 0.0, categories)


def fold(form: LinearForm, steps: list[Any]) -> LinearForm:
    """Express a form on the output of some transformers in terms of their input."""
    for step in reversed(steps):
        form = _fold_step(step, form)
    return form


def _fold_step(step: Any, form: LinearForm) -> LinearForm:
    # It imports much of scikit-learn, which fitting a model does not need.
    from sklearn_omics._core import sklearn_steps

    if isinstance(step, LinearTransformerMixin):
        return step.fold_linear_form(form)
    branches = sklearn_steps.branches(step)
    if not branches:
        folded = sklearn_steps.fold_linear_form(step, form)
        if folded is None:
            raise not_linear(step)
        return folded
    n_columns = max(branch.columns.max() for branch in branches) + 1
    n_columns = vars(step).get("n_features_in_", n_columns)
    total = LinearForm(np.zeros(n_columns), form.intercept)
    start = 0
    for branch in branches:
        width, weight = sklearn_steps.branch_outputs(step, branch)
        share = columns_of_form(form, start, start + width).rescaled(weight, 0.0)
        share = fold(share, flat_steps(branch.step))
        total = total.plus(share.placed(branch.columns, n_columns))
        start += width
    return total
