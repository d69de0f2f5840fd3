"""Carrying a linear risk back through the steps of a Pipeline."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA, FactorAnalysis, FastICA, TruncatedSVD
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from sklearn_omics._core.categories import CovariateEncoding, one_hot
from sklearn_omics._core.cohort import platform_columns
from sklearn_omics._core.completion import linear_weights
from sklearn_omics._core.linalg import reciprocal
from sklearn_omics._core.models import flat_steps
from sklearn_omics._core.table import Levels, Table
from sklearn_omics._core.transformer import Selector
from sklearn_omics.decomposition import (
    EnsembleICA,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
)
from sklearn_omics.preprocessing import CohortAligner, SignatureScorer, WithCovariates
from sklearn_omics.survival import Pelora


@dataclass
class LinearForm:
    """A weight for each numeric column and for each category, and an intercept."""

    weights: NDArray
    intercept: float = 0.0
    categories: dict[int, dict[Any, float]] = field(default_factory=dict)

    @classmethod
    def of_terms(
        cls,
        weights: NDArray,
        mean: NDArray,
        n_columns: int,
        levels: Levels,
        drop_first: bool,
    ) -> LinearForm:
        """Gather the weights of centred terms, which `one_hot` made, by column."""
        header = Table(np.empty((0, n_columns)), levels=levels)
        sources = one_hot(header, drop_first=drop_first)[1]
        form = cls(np.zeros(n_columns), -float(weights @ mean))
        numeric = header.is_numeric[sources]
        form.weights[sources[numeric]] = weights[numeric]
        for column, own in levels.items():
            values = [0.0] * drop_first + weights[sources == column].tolist()
            form.categories[column] = dict(zip(own, values, strict=True))
        return form

    @classmethod
    def of_covariates(
        cls, weights: NDArray, encoding: CovariateEncoding, n_columns: int
    ) -> LinearForm:
        """Gather the weights of encoded covariates by column."""
        full = np.zeros(len(encoding.varies))
        full[encoding.varies] = weights
        return cls.of_terms(full, 0 * full, n_columns, encoding.levels, True)

    def placed(self, columns: NDArray, n_columns: int) -> LinearForm:
        """Spread the columns out in a wider table."""
        weights = np.zeros(n_columns)
        weights[columns] = self.weights
        categories = {int(columns[key]): own for key, own in self.categories.items()}
        return LinearForm(weights, self.intercept, categories)

    def part(self, start: int, stop: int, intercept: float = 0.0) -> LinearForm:
        """Return the form on a run of the columns."""
        own = {
            key - start: value
            for key, value in self.categories.items()
            if start <= key < stop
        }
        return LinearForm(self.weights[start:stop], intercept, own)

    def plus(self, other: LinearForm) -> LinearForm:
        """Add a form on other columns of the same table."""
        return LinearForm(
            self.weights + other.weights,
            self.intercept + other.intercept,
            self.categories | other.categories,
        )

    def rescaled(self, slope: Any, shift: Any) -> LinearForm:
        """Return the form in x, where this one takes ``slope * x + shift``."""
        intercept = self.intercept + float(np.sum(self.weights * shift))
        return LinearForm(self.weights * slope, intercept, self.categories)


def fold(form: LinearForm, steps: list[Any]) -> LinearForm:
    """Express a form on the output of some steps in terms of their input."""
    for step in reversed(steps):
        form = _before(step, form)
    return form


def not_linear(
    step: Any, remedy: str = "Publish the saved model instead."
) -> ValueError:
    """Make the error for a step that has no weights."""
    return ValueError(
        f"{type(step).__name__} is not linear in its features, or is not a step "
        f"that can be folded into a table of weights. {remedy}"
    )


@singledispatch
def _before(step: Any, form: LinearForm) -> LinearForm:
    raise not_linear(step)


@_before.register
def _(step: CohortAligner, form: LinearForm) -> LinearForm:
    if step.reference_ is None:
        if step.standardize == "cohort":
            raise not_linear(step, "Freeze a reference cohort with adapt_to_cohort.")
        return form
    own, training = step.reference_, step.moments_
    moved = platform_columns(
        Table(np.empty((0, len(own.mean))), step._columns, levels=step.levels_)
    )
    if form.weights[moved & (own.observed == 0)].any():
        raise not_linear(
            step,
            "It estimates the features that this platform lacks: refit on the shared "
            "ones.",
        )
    slope = training.std * reciprocal(own.std)
    return form.rescaled(
        np.where(moved, slope, 1), moved * (training.mean - slope * own.mean)
    )


@_before.register(Selector)
@_before.register(SelectorMixin)
def _(step: Any, form: LinearForm) -> LinearForm:
    return form.placed(step.get_support(indices=True), step.n_features_in_)


@_before.register
def _(step: WithCovariates, form: LinearForm) -> LinearForm:
    start, columns = len(step.other_names_), step.covariate_columns_
    stop, n_columns = start + len(step.encoding_.names), step.n_features_in_
    others = fold(form.part(0, start, form.intercept), flat_steps(step.transformer_))
    covariates = LinearForm.of_covariates(
        form.weights[start:stop], step.encoding_, len(columns)
    )
    passed = form.part(stop, len(form.weights)).placed(step.passed_columns_, n_columns)
    return (
        others.placed(step._rest, n_columns)
        .plus(covariates.placed(columns, n_columns))
        .plus(passed)
    )


def _before_scorers(step: Any, form: LinearForm, levels: Levels) -> LinearForm:
    n_terms, mean = step.components_.shape[1], np.zeros(step.components_.shape[1])
    for scorer in step.scorers_:
        mean[scorer.columns] = scorer.mean
    weights = (
        linear_weights(step.scorers_, n_terms)[:, : step.n_components_] @ form.weights
    )
    result = LinearForm.of_terms(weights, mean, step.n_features_in_, levels, False)
    return result.plus(LinearForm(0 * result.weights, form.intercept))


@_before.register(MultipleFactorAnalysis)
@_before.register(EnsembleICA)
def _(step: Any, form: LinearForm) -> LinearForm:
    return _before_scorers(step, form, step.levels_)


@_before.register
def _(step: SparseFactorModel, form: LinearForm) -> LinearForm:
    genes = _before_scorers(step, form, {})
    weights, columns = (
        -step.design_effects_.to_numpy() @ genes.weights,
        step.design_columns_,
    )
    design = LinearForm.of_covariates(weights, step.design_encoding_, len(columns))
    design.intercept -= weights @ step.design_encoding_.mean
    return genes.plus(design.placed(columns, step.n_features_in_))


@_before.register
def _(step: WaveletGSVDShaving, form: LinearForm) -> LinearForm:
    if any(step.denoised_.values()):
        raise not_linear(step, "Its wavelets are the cause: refit with denoise=False.")
    if step.output == "features":
        return form.placed(step.get_support(indices=True), step.n_features_in_)
    return _before_scorers(step, form, {})


@_before.register
def _(step: SignatureScorer, form: LinearForm) -> LinearForm:
    weights = step.weights_ @ (form.weights / step.weights_.power(2).sum(axis=0))
    factor = reciprocal(step.scale_)
    return LinearForm(weights, form.intercept).rescaled(factor, -factor * step.mean_)


@_before.register
def _(step: Pelora, form: LinearForm) -> LinearForm:
    genes = LinearForm(np.zeros(step.n_features_in_), form.intercept)
    for number in np.flatnonzero(~step.is_clinical_):
        signs = step.signs_[number]
        genes.weights[step.groups_[number]] += form.weights[number] * signs / len(signs)
    weights, columns = np.zeros(len(step.encoding_.names)), step.clinical_columns_
    weights[step.terms_] = form.weights[step.is_clinical_]
    clinical = LinearForm.of_covariates(weights, step.encoding_, len(columns))
    genes = genes.rescaled(step.factor_, -step.factor_ * step.mean_)
    return genes.plus(clinical.placed(columns, step.n_features_in_))


@_before.register(StandardScaler)
@_before.register(RobustScaler)
def _(step: Any, form: LinearForm) -> LinearForm:
    slope = 1.0 if step.scale_ is None else 1 / step.scale_
    center = (
        step.center_
        if isinstance(step, RobustScaler)
        else step.mean_
        if step.with_mean
        else None
    )
    return form.rescaled(slope, 0 if center is None else -slope * center)


@_before.register
def _(step: MinMaxScaler, form: LinearForm) -> LinearForm:
    if step.clip:
        raise not_linear(step)
    return form.rescaled(step.scale_, step.min_)


@_before.register
def _(step: SimpleImputer, form: LinearForm) -> LinearForm:
    if step.add_indicator or len(form.weights) != step.n_features_in_:
        raise not_linear(step)
    return form


@_before.register(PCA)
@_before.register(TruncatedSVD)
@_before.register(FastICA)
@_before.register(FactorAnalysis)
def _(step: Any, form: LinearForm) -> LinearForm:
    matrix = step.components_
    if isinstance(step, FactorAnalysis):
        weighted = matrix / step.noise_variance_
        matrix = np.linalg.solve(np.eye(len(matrix)) + weighted @ matrix.T, weighted)
    elif isinstance(step, PCA) and step.whiten:
        matrix = matrix / np.sqrt(step.explained_variance_)[:, None]
    return LinearForm(form.weights @ matrix, form.intercept).rescaled(
        1, -getattr(step, "mean_", 0)
    )
