"""All that we know about scikit-learn's steps, which have none of our hooks."""

from __future__ import annotations

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import decomposition, linear_model, preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.pipeline import FeatureUnion
from sklearn.svm import LinearSVC

from sklearn_omics._core.hooks import LinearForm
from sklearn_omics._core.linalg import Moments
from sklearn_omics._core.names import default_names

_LINEAR_CLASSIFIERS = (
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.RidgeClassifier,
    linear_model.RidgeClassifierCV,
    linear_model.SGDClassifier,
    LinearDiscriminantAnalysis,
    LinearSVC,
)


class Branch(NamedTuple):
    """A fitted transformer inside another, with its columns in that one's input."""

    name: str
    step: Any
    columns: NDArray


def branches(step: Any) -> list[Branch]:
    """List the branches of a ColumnTransformer or FeatureUnion, in order of output."""
    if isinstance(step, FeatureUnion):
        kept = [pair for pair in step.transformer_list if pair[1] != "drop"]
        widths = [getattr(inner, "n_features_in_", 0) for _, inner in kept]
        return [Branch(name, inner, np.arange(max(widths))) for name, inner in kept]
    if not isinstance(step, ColumnTransformer) or "transformers_" not in vars(step):
        return []
    found = [
        Branch(name, inner, _selected_columns(step, selection))
        for name, inner, selection in step.transformers_
        if inner != "drop"
    ]
    return [branch for branch in found if len(branch.columns)]


def branch_outputs(step: Any, branch: Branch) -> tuple[int, float]:
    """Return how many columns a branch puts out, and the weight that they get."""
    weight = (step.transformer_weights or {}).get(branch.name, 1.0)
    if isinstance(step, ColumnTransformer):
        outputs = step.output_indices_[branch.name]
        return outputs.stop - outputs.start, weight
    if branch.step == "passthrough":
        return len(branch.columns), weight
    return len(branch.step.get_feature_names_out()), weight


def _selected_columns(step: ColumnTransformer, selection: Any) -> NDArray:
    positions = pd.Series(
        range(step.n_features_in_), vars(step).get("feature_names_in_")
    )
    if isinstance(selection, slice):
        keys = [selection.start, selection.stop]
    else:
        selection = keys = np.ravel(selection).tolist()
    by_name = any(isinstance(key, str) for key in keys)
    return (positions.loc if by_name else positions.iloc)[selection].to_numpy()


def has_components(step: Any) -> bool:
    """Recognise a fitted decomposition by ``components_``, as its conventions say."""
    return hasattr(step, "components_")


def patterns(step: Any) -> NDArray | None:
    """Return what a score of one on each component adds to the rebuilt features."""
    if isinstance(step, decomposition.FactorAnalysis):
        return step.components_
    if not hasattr(step, "inverse_transform"):
        return None
    n_components = len(step.components_)
    # The first row has no score at all, and so rebuilds the mean.
    rebuilt = np.asarray(step.inverse_transform(np.eye(n_components + 1)[:, 1:]))
    return rebuilt[1:] - rebuilt[0]


def training_moments(step: Any) -> Moments | None:
    """Return the means and SDs of a StandardScaler, or None for another step."""
    if not isinstance(step, preprocessing.StandardScaler) or step.var_ is None:
        return None
    return Moments(step.mean_, np.sqrt(step.var_), np.ones(step.n_features_in_))


def linear_forms(final: Any) -> list[LinearForm] | None:
    """Return the forms of a linear classifier's decision function, or else None."""
    if not isinstance(final, _LINEAR_CLASSIFIERS):
        return None
    weights = np.atleast_2d(final.coef_)
    intercepts = np.broadcast_to(final.intercept_, len(weights))
    return [
        LinearForm(row, float(intercept))
        for row, intercept in zip(weights, intercepts, strict=True)
    ]


@singledispatch
def fold_linear_form(step: Any, form: LinearForm) -> LinearForm | None:
    """Express a form on a transformer's output in its input; None if not linear."""
    return None


@fold_linear_form.register
def _fold_selector(step: SelectorMixin, form: LinearForm) -> LinearForm:
    return form.placed(step.get_support(indices=True), step.n_features_in_)


@fold_linear_form.register
def _fold_identity(
    step: preprocessing.FunctionTransformer, form: LinearForm
) -> LinearForm | None:
    return form if step.func is None else None


@fold_linear_form.register
def _fold_standard(step: preprocessing.StandardScaler, form: LinearForm) -> LinearForm:
    slope = 1 / step.scale_ if step.with_std else 1.0
    return form.rescaled(slope, -slope * step.mean_ if step.with_mean else 0.0)


@fold_linear_form.register
def _fold_robust(step: preprocessing.RobustScaler, form: LinearForm) -> LinearForm:
    slope = 1 / step.scale_ if step.with_scaling else 1.0
    return form.rescaled(slope, -slope * step.center_ if step.with_centering else 0.0)


@fold_linear_form.register
def _fold_largest(
    step: preprocessing.MaxAbsScaler, form: LinearForm
) -> LinearForm | None:
    return None if step.clip else form.rescaled(1 / step.scale_, 0.0)


@fold_linear_form.register
def _fold_range(
    step: preprocessing.MinMaxScaler, form: LinearForm
) -> LinearForm | None:
    return None if step.clip else form.rescaled(step.scale_, step.min_)


@fold_linear_form.register(SimpleImputer)
@fold_linear_form.register(KNNImputer)
def _fold_imputer(step: Any, form: LinearForm) -> LinearForm | None:
    if step.add_indicator:
        return None
    # An imputer drops the columns that were empty in training.
    names = vars(step).get("feature_names_in_")
    if names is None:
        names = default_names(step.n_features_in_)
    kept = pd.Index(names).get_indexer(step.get_feature_names_out())
    return form.placed(kept, step.n_features_in_)


@fold_linear_form.register
def _fold_indicators(
    step: preprocessing.OneHotEncoder, form: LinearForm
) -> LinearForm | None:
    if step.min_frequency is not None or step.max_categories is not None:
        return None
    weights = iter(form.weights.tolist())
    categories = {}
    for column, levels in enumerate(step.categories_):
        dropped = None if step.drop_idx_ is None else step.drop_idx_[column]
        categories[column] = {
            level: 0.0 if number == dropped else next(weights)
            for number, level in enumerate(levels.tolist())
        }
    return LinearForm(np.zeros(step.n_features_in_), form.intercept, categories)


@fold_linear_form.register
def _fold_svd(step: decomposition.TruncatedSVD, form: LinearForm) -> LinearForm:
    return _fold_projection(step.components_, 0.0, form)


@fold_linear_form.register
def _fold_ica(step: decomposition.FastICA, form: LinearForm) -> LinearForm:
    return _fold_projection(step.components_, step.mean_ if step.whiten else 0.0, form)


@fold_linear_form.register
def _fold_pca(step: decomposition.PCA, form: LinearForm) -> LinearForm:
    axes = step.components_
    if step.whiten:
        axes = axes / np.sqrt(step.explained_variance_)[:, None]
    return _fold_projection(axes, step.mean_, form)


@fold_linear_form.register
def _fold_factors(step: decomposition.FactorAnalysis, form: LinearForm) -> LinearForm:
    # The scores are the posterior mean (I + W Psi^-1 W')^-1 W Psi^-1 (x - mean).
    weighted = step.components_ / step.noise_variance_
    precision = np.eye(len(weighted)) + weighted @ step.components_.T
    return _fold_projection(np.linalg.solve(precision, weighted), step.mean_, form)


def _fold_projection(axes: NDArray, mean: Any, form: LinearForm) -> LinearForm:
    return LinearForm(form.weights @ axes, form.intercept).rescaled(1.0, -mean)
