"""Carrying a linear risk back through the steps of a Pipeline."""

from __future__ import annotations

from typing import Any

import numpy as np

from sklearn_omics._core.completion import linear_weights
from sklearn_omics._core.hooks import LinearForm
from sklearn_omics._core.linear import form_of_covariates, form_of_terms, not_linear
from sklearn_omics._core.sklearn_steps import fold_linear_form
from sklearn_omics._core.table import Levels
from sklearn_omics.decomposition import (
    EnsembleICA,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
)


def _before_scorers(step: Any, form: LinearForm, levels: Levels) -> LinearForm:
    n_terms, mean = step.components_.shape[1], np.zeros(step.components_.shape[1])
    for scorer in step.scorers_:
        mean[scorer.columns] = scorer.mean
    weights = (
        linear_weights(step.scorers_, n_terms)[:, : step.n_components_] @ form.weights
    )
    result = form_of_terms(weights, mean, step.n_features_in_, levels, False)
    return result.plus(LinearForm(0 * result.weights, form.intercept))


@fold_linear_form.register(MultipleFactorAnalysis)
@fold_linear_form.register(EnsembleICA)
def _(step: Any, form: LinearForm) -> LinearForm:
    return _before_scorers(step, form, step.levels_)


@fold_linear_form.register
def _(step: SparseFactorModel, form: LinearForm) -> LinearForm:
    genes = _before_scorers(step, form, {})
    weights, columns = (
        -step.design_effects_.to_numpy() @ genes.weights,
        step.design_columns_,
    )
    design = form_of_covariates(weights, step.design_encoding_, len(columns))
    design.intercept -= weights @ step.design_encoding_.mean
    return genes.plus(design.placed(columns, step.n_features_in_))


@fold_linear_form.register
def _(step: WaveletGSVDShaving, form: LinearForm) -> LinearForm:
    if any(step.denoised_.values()):
        raise not_linear(step, "Its wavelets are the cause: refit with denoise=False.")
    if step.output == "features":
        return form.placed(step.get_support(indices=True), step.n_features_in_)
    return _before_scorers(step, form, {})
