"""Whether unsupervised components separate known classes more than by chance."""

from __future__ import annotations

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from sklearn_omics._core.classes import as_classes
from sklearn_omics._core.correlation import rank_rows
from sklearn_omics._core.linalg import column_moments, reciprocal
from sklearn_omics._core.messages import check_count, check_option
from sklearn_omics._core.models import check_size, last_step
from sklearn_omics._core.parallel import draw_seeds, parallel_map
from sklearn_omics._core.patients import has_repeats
from sklearn_omics._core.stats import permutation_p_values
from sklearn_omics._core.study import Study
from sklearn_omics._core.table import as_table, consolidated
from sklearn_omics.model_selection._permutation import PermutationTest
from sklearn_omics.model_selection._shuffling import Shuffler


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
        Their classes. A Series is matched by id, and a patient's samples are shuffled
        together.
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
    study = study_of_classes(estimator, X, y)
    scores = np.asarray(clone(estimator).fit_transform(study.X))
    seeds = draw_seeds(random_state, n_permutations)
    if permute == "labels" or not scores.size:
        shuffled = np.array([*map(Shuffler.of(study).shuffle, seeds)])
        null = kruskal_wallis(scores, shuffled).max(axis=1, initial=0)
    elif has_repeats(study.group):
        raise ValueError(
            "Some patients have several samples, whose likeness permute='genes' would "
            "take for a class. Use permute='labels', or keep one sample a patient."
        )
    else:
        fixed = clone(estimator)
        last_step(fixed)[0].set_params(n_components=scores.shape[1])
        refit = partial(_refit_shuffled, fixed, study)
        null = np.array(
            parallel_map(refit, seeds, n_jobs=n_jobs, label="Refits", verbose=verbose)
        )
    best = float(kruskal_wallis(scores, study.y).max(initial=0))
    return PermutationTest(best, null, float(permutation_p_values(best, null)))


def study_of_classes(estimator: Any, X: Any, y: Any) -> Study:
    """Match class labels to the samples, and turn them into codes from zero."""
    study = Study.of(X, y)
    check_size(estimator, study.X.shape)
    if study.kind != "classes":
        raise ValueError(
            "y must hold one class label a sample, not a survival outcome."
        )
    classes = as_classes(study.y)
    sizes = np.bincount(classes.codes)
    if sizes.min() < 2:
        raise ValueError(
            "Each class needs two samples or more, but "
            f"'{classes.names[sizes.argmin()]}' has one. Merge it, or drop it."
        )
    return replace(study, X=consolidated(study.X), y=classes.codes)


def kruskal_wallis(scores: NDArray, classes: NDArray) -> NDArray:
    """Return each component's Kruskal-Wallis statistic, for one labelling or many."""
    n_samples = len(scores)
    ranks = rank_rows(scores.T).T - (n_samples - 1) / 2
    between = 0
    for code in range(classes.max() + 1):
        members = classes == code
        between += np.square(members @ ranks) / members.sum(axis=-1, keepdims=True)
    return (n_samples - 1) * between * reciprocal(np.square(ranks).sum(axis=0))


def _refit_shuffled(estimator: Any, study: Study, seed: int) -> float:
    table = as_table(study.X)
    table.require_numeric("Shuffling genes")
    # Unlike the gene means, the deviations from them are what samples differ by.
    mean = column_moments(table.values).mean
    values = np.random.default_rng(seed).permuted(table.values - mean, axis=1) + mean
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The data support")
        scores = clone(estimator).fit_transform(table.with_values(values).to_output())
    return float(kruskal_wallis(np.asarray(scores), study.y).max())
