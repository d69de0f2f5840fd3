"""How well unsupervised components separate known classes."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.optimize import linear_sum_assignment
from sklearn.base import clone

from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.correlation import rank_rows
from sklearn_omics._core.folds import take_rows
from sklearn_omics._core.ids import check_same_order
from sklearn_omics._core.linalg import (
    Standardized,
    column_moments,
    reciprocal,
    spectrum,
)
from sklearn_omics._core.messages import check_count, check_option
from sklearn_omics._core.models import last_step
from sklearn_omics._core.parallel import draw_seeds, parallel_map
from sklearn_omics._core.stats import permutation_p_values
from sklearn_omics._core.table import as_table, consolidated
from sklearn_omics.interpret import component_genes
from sklearn_omics.model_selection._risk import PermutationTest


def leave_one_out_clustering(
    X: Any,
    y: Any,
    *,
    transformer: Any = None,
    use: str = "transform",
    n_jobs: int | None = None,
    verbose: bool | None = None,
) -> pd.DataFrame:
    """Drop each sample in turn, cluster the others by Ward's method, and count errors.

    The tree is cut into as many clusters as there are classes, which are paired with
    the classes in the best way. The transformer is refitted in every fold.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples. In distances, a missing value counts as its feature's mean.
    y : array-like of shape (n_samples,)
        Their classes.
    transformer : estimator, default=None
        A decomposition, a selector or a Pipeline. By default the raw data are used.
    use : {"transform", "denoise", "members"}, default="transform"
        Cluster its output, the data that it denoises, or the genes of its component
        that best separates the classes.
    n_jobs : int, default=None
        Folds to run at once, through joblib.
    verbose : bool, default=None
        Show a progress bar. By default it appears after five seconds.

    Returns
    -------
    DataFrame
        One row a dropped sample. ``n_errors`` counts the other samples in the wrong
        cluster: the measure of Saidi and others, which flatters genes chosen by class.
        ``held_out_error`` says whether the dropped sample lies nearest a wrong
        cluster's centre, and is honest for every method. Both are NaN where the fold's
        model finds no component.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from sklearn_omics.model_selection import leave_one_out_clustering
    >>> X, y = make_blobs(20, n_features=50, centers=2, random_state=0)
    >>> leave_one_out_clustering(X, y).mean().to_dict()
    {'n_errors': 0.0, 'held_out_error': 0.0}
    """
    check_option(use, "use", ("transform", "denoise", "members"))
    if use != "transform" and transformer is None:
        raise ValueError(f"use='{use}' needs a transformer, such as EnsembleICA().")
    X, classes = _check_classes(X, y)
    rows = parallel_map(
        partial(_cluster_without, transformer, use, X, classes),
        range(len(classes)),
        n_jobs=n_jobs,
        label="Folds",
        verbose=verbose,
    )
    return pd.DataFrame(
        rows, getattr(X, "index", None), ["n_errors", "held_out_error"], float
    )


def permutation_test_components(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    permute: str = "labels",
    n_permutations: int = 1000,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool | None = None,
) -> PermutationTest:
    """Test whether the best component separates the classes more than by chance.

    The score is the largest Kruskal-Wallis statistic over the components.

    Parameters
    ----------
    estimator : estimator
        A decomposition, or a Pipeline that ends with one. It is fitted without `y`.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples.
    y : array-like of shape (n_samples,)
        Their classes.
    permute : {"labels", "genes"}, default="labels"
        Shuffling the labels needs no refit, and tests for association. Shuffling each
        sample's genes, and refitting, is the test of Saidi and others. Its refits keep
        the observed number of components: left free they would find none, and any
        score would pass.
    n_permutations : int, default=1000
        Number of shuffles.
    n_jobs : int, default=None
        Refits to run at once, through joblib.
    random_state : int, RandomState or Generator, default=0
        Seeds the shuffles.
    verbose : bool, default=None
        Show a progress bar. By default it appears after five seconds.

    Returns
    -------
    PermutationTest
        A named tuple of ``score``, ``permutation_scores`` and ``p_value``.

    Examples
    --------
    >>> from sklearn_omics import EnsembleICA
    >>> from sklearn_omics.datasets import make_independent_signatures
    >>> from sklearn_omics.model_selection import permutation_test_components
    >>> data = make_independent_signatures(random_state=0)
    >>> test = permutation_test_components(EnsembleICA(), data.X, data.amounts[1] > 0)
    >>> test.p_value < 0.01
    True
    """
    check_option(permute, "permute", ("labels", "genes"))
    check_count(n_permutations, "n_permutations")
    X, classes = _check_classes(X, y)
    scores = np.asarray(clone(estimator).fit_transform(X))
    seeds, score = (
        draw_seeds(random_state, n_permutations),
        _separation(scores, classes),
    )
    if permute == "labels" or not scores.size:
        shuffled = [np.random.default_rng(seed).permutation(classes) for seed in seeds]
        null = _separation(scores, np.array(shuffled)).max(axis=1, initial=0)
    else:
        fixed = clone(estimator)
        last_step(fixed)[0].set_params(n_components=scores.shape[1])
        refit = partial(_refit_shuffled, fixed, X, classes)
        null = np.array(
            parallel_map(refit, seeds, n_jobs=n_jobs, label="Refits", verbose=verbose)
        )
    best = float(score.max(initial=0))
    return PermutationTest(best, null, float(permutation_p_values(best, null)))


def _check_classes(X: Any, y: Any) -> tuple[Any, NDArray]:
    X = consolidated(X)
    check_same_order(X, y)
    classes = pd.factorize(np.ravel(y), sort=True)[0]
    if len(classes) != len(X) or classes.min() < 0:
        raise ValueError(f"y needs a class for each of the {len(X)} samples.")
    if classes.max() < 1 or np.bincount(classes).min() < 2:
        raise ValueError("y needs at least two classes, each of two samples or more.")
    return X, classes


def _separation(scores: NDArray, classes: NDArray) -> NDArray:
    """Return each component's Kruskal-Wallis statistic, for one labelling or many."""
    ranks = rank_rows(scores.T).T - (len(scores) - 1) / 2
    between = 0
    for code in range(classes.max() + 1):
        members = classes == code
        between += np.square(members @ ranks) / members.sum(axis=-1, keepdims=True)
    return (len(scores) - 1) * between * reciprocal(np.square(ranks).sum(axis=0))


def _refit_shuffled(estimator: Any, X: Any, classes: NDArray, seed: int) -> float:
    table = as_table(X)
    table.require_numeric("Shuffling genes")
    # Unlike the gene means, the deviations from them are what samples differ by.
    mean = column_moments(table.values).mean
    values = np.random.default_rng(seed).permuted(table.values - mean, axis=1) + mean
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The data support")
        scores = clone(estimator).fit_transform(table.with_values(values).to_output())
    return float(_separation(np.asarray(scores), classes).max())


def _represent(
    transformer: Any, use: str, X: Any, classes: NDArray, train: NDArray
) -> Any:
    if transformer is None:
        return X
    model = clone(transformer).fit(take_rows(X, train), classes[train])
    if use == "transform":
        return model.transform(X)
    if use == "denoise" and not getattr(last_step(model)[0], "n_components_", 1):
        return np.empty((len(classes), 0))
    if use == "denoise":
        final, reaching = last_step(model, X)
        if not hasattr(final, "denoise"):
            raise ValueError(f"{type(final).__name__} cannot denoise. Use EnsembleICA.")
        return final.denoise(reaching)
    table, scores = FittedComponents(model).read(X)
    if scores.empty:
        return scores
    best = scores.columns[
        _separation(scores.to_numpy()[train], classes[train]).argmax()
    ]
    genes = component_genes(model)
    features = genes.loc[genes["component"] == best, "feature"]
    return table.values[:, pd.Index(table.names).isin(features)]


def _cluster_without(
    transformer: Any, use: str, X: Any, classes: NDArray, dropped: int
) -> tuple[float, float]:
    train, n_classes = np.delete(np.arange(len(classes)), dropped), classes.max() + 1
    table = as_table(_represent(transformer, use, X, classes, train), min_features=0)
    table.require_numeric("leave_one_out_clustering")
    moments = column_moments(table.values[train], complete=table.complete)
    matrix = Standardized(
        table.values, moments.mean, 1.0 * (moments.std > 0), None, table.complete
    )
    # Principal coordinates keep every distance, in no more columns than samples.
    eigenvalues, axes = spectrum(matrix.gram())
    if not len(eigenvalues):
        return np.nan, np.nan
    points = axes * np.sqrt(eigenvalues)
    clusters = cut_tree(ward(points[train]), n_classes)[:, 0]
    counts = np.zeros((n_classes, n_classes), dtype=int)
    np.add.at(counts, (clusters, classes[train]), 1)
    pairs = linear_sum_assignment(counts, maximize=True)
    centres = pd.DataFrame(points[train]).groupby(clusters).mean().to_numpy()
    nearest = np.square(centres - points[dropped]).sum(axis=1).argmin()
    return len(train) - counts[pairs].sum(), pairs[1][nearest] != classes[dropped]
