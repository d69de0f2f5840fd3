"""How well clusters of the samples recover known classes."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import ward
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.ids import sample_labels
from sklearn_omics._core.linalg import Standardized, column_moments
from sklearn_omics._core.messages import check_option
from sklearn_omics._core.models import fitted_attribute, last_step
from sklearn_omics._core.parallel import parallel_map
from sklearn_omics._core.study import Study
from sklearn_omics._core.table import as_table
from sklearn_omics.interpret import component_genes
from sklearn_omics.model_selection._separation import kruskal_wallis, study_of_classes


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
    the classes in the best way. The transformer is refitted in every fold, and a
    patient's samples are dropped together.

    Parameters
    ----------
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples. In distances, a missing value counts as its feature's mean.
    y : array-like of shape (n_samples,)
        Their classes. A Series is matched by id.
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
    study = study_of_classes(transformer, X, y)
    distances = None
    if transformer is None and as_table(study.X).complete:
        # Without gaps to fill, no distance depends on which sample is dropped.
        distances = _squared_distances(study.X, np.arange(len(study.y)))
    by_patient = parallel_map(
        partial(_cluster_without, transformer, use, study, distances),
        range(study.group.max() + 1),
        n_jobs=n_jobs,
        label="Folds",
        verbose=verbose,
    )
    errors = np.empty((len(study.y), 2))
    errors[study.group.argsort(kind="stable")] = np.concatenate(by_patient)
    return pd.DataFrame(errors, sample_labels(study.X), ["n_errors", "held_out_error"])


def _cluster_without(
    transformer: Any, use: str, study: Study, distances: NDArray | None, patient: int
) -> NDArray:
    """Return both errors for each sample of the patient who is dropped."""
    train = np.flatnonzero(study.group != patient)
    dropped = np.flatnonzero(study.group == patient)
    if distances is None:
        with study.naming_fold(patient, dropped):
            represented = _represent(transformer, use, study, train)
        distances = _squared_distances(represented, train)
    if not distances.any():
        return np.full((len(dropped), 2), np.nan)
    n_classes = study.y.max() + 1
    among_training = distances.take(train, axis=0).take(train, axis=1)
    clusters = _ward_clusters(among_training, n_classes)
    counts = np.zeros((n_classes, n_classes), dtype=int)
    np.add.at(counts, (clusters, study.y[train]), 1)
    paired_clusters, class_of_cluster = linear_sum_assignment(counts, maximize=True)
    n_errors = len(train) - counts[paired_clusters, class_of_cluster].sum()

    # The squared distance to a centre is the mean one to the cluster's members, less
    # half the mean one among them.
    shares = np.eye(n_classes)[clusters] / counts.sum(axis=1)
    spreads = np.einsum("ic,ic->c", among_training @ shares, shares) / 2
    nearest = (distances[dropped][:, train] @ shares - spreads).argmin(axis=1)
    is_wrong = class_of_cluster[nearest] != study.y[dropped]
    return np.column_stack([np.full(len(dropped), n_errors), is_wrong])


def _ward_clusters(squared_distances: NDArray, n_clusters: int) -> NDArray[np.intp]:
    """Cut Ward's tree into exactly so many clusters. SciPy's cut_tree is quadratic."""
    n_samples = len(squared_distances)
    merges = ward(np.sqrt(squareform(squared_distances, checks=False)))
    children = merges[: n_samples - n_clusters, :2].astype(np.intp)
    root = np.arange(2 * n_samples - n_clusters)
    root[children] = n_samples + np.arange(len(children))[:, None]
    while not np.array_equal(root, root[root]):
        root = root[root]
    return pd.factorize(root[:n_samples])[0]


def _squared_distances(X: Any, train: NDArray) -> NDArray:
    """Return those between all the rows, with gaps at their training means."""
    table = as_table(X, min_features=0)
    table.require_numeric("leave_one_out_clustering")
    moments = column_moments(table.values[train], complete=table.complete)
    varies = 1.0 * (moments.std > 0)
    gram = Standardized(table.values, moments.mean, varies, None, table.complete).gram()
    return np.maximum(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram, 0)


def _represent(transformer: Any, use: str, study: Study, train: NDArray) -> Any:
    """Return every sample as it is seen by a transformer fitted on `train`."""
    if transformer is None:
        return study.X
    model = study.take(train).fit(transformer)
    if use == "transform":
        return model.transform(study.X)
    if use == "denoise":
        final, reaching = last_step(model, study.X)
        if not hasattr(final, "denoise"):
            raise ValueError(f"{type(final).__name__} cannot denoise. Use EnsembleICA.")
        if fitted_attribute(final, "n_components_") == 0:
            return np.empty((len(study.y), 0))
        return final.denoise(reaching)
    table, scores = FittedComponents(model).read(study.X)
    if scores.empty:
        return scores
    separation = kruskal_wallis(scores.to_numpy()[train], study.y[train])
    genes = component_genes(model)
    of_best = genes["component"] == scores.columns[separation.argmax()]
    return table.values[:, pd.Index(table.names).isin(genes.loc[of_best, "feature"])]
