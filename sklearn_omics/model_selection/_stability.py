"""How well each component recurs when the fit is repeated."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from sklearn_omics._core.components import FittedComponents
from sklearn_omics._core.ids import check_same_order
from sklearn_omics._core.matching import matched_correlations
from sklearn_omics._core.messages import check_count, check_number, check_option
from sklearn_omics._core.models import check_size
from sklearn_omics._core.parallel import draw_seeds, parallel_map
from sklearn_omics._core.patients import patient_codes
from sklearn_omics._core.study import take_rows
from sklearn_omics._core.table import consolidated
from sklearn_omics.model_selection._compare import is_fitted


def component_stability(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    resampling: str = "subsample",
    fraction: float = 0.8,
    n_repeats: int = 20,
    threshold: float = 0.7,
    groups: Any = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: bool | None = None,
) -> pd.DataFrame:
    """Refit a decomposition, and report how well each component recurs.

    Each refit's components are matched one to one with the reference's, by the
    absolute correlation of their loadings.

    Parameters
    ----------
    estimator : estimator
        A decomposition, ours or scikit-learn's, or a Pipeline that holds one. A fitted
        one is the reference; otherwise a copy is fitted on all samples.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The training samples.
    y : array-like of shape (n_samples,), default=None
        The outcome, if a step needs one.
    resampling : {"subsample", "bootstrap", "seed"}, default="subsample"
        ``"seed"`` keeps every sample and changes only ``random_state``, as the other
        two do as well. The bootstrap's repeated samples can create components.
    fraction : float, default=0.8
        The share of the patients in a subsample. Subsamples share patients, so even
        noise recurs in part; 0.5 is the stricter choice.
    n_repeats : int, default=20
        Number of refits.
    threshold : float, default=0.7
        The correlation at which a component counts as found again.
    groups : array-like of shape (n_samples,), default=None
        The patient of each sample, where the ids do not say. A patient's samples are
        drawn together.
    n_jobs : int, default=None
        Refits to run at once, through joblib.
    random_state : int, RandomState or Generator, default=0
        Seeds the resampling and the refits.
    verbose : bool, default=None
        Show a progress bar. By default it appears after five seconds.

    Returns
    -------
    DataFrame
        One row a ``component``: its ``mean_correlation`` and ``min_correlation`` over
        the refits, and its ``recurrence``, the share of them above `threshold`. A
        component without a partner counts as zero.

    Examples
    --------
    >>> from sklearn.decomposition import PCA
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.model_selection import component_stability
    >>> X = make_multiomics(n_factors=2, random_state=0).X
    >>> table = component_stability(PCA(5), X, fraction=0.5, threshold=0.9)
    >>> table["recurrence"].tolist()
    [1.0, 1.0, 0.0, 0.0, 0.0]
    """
    check_option(resampling, "resampling", ("subsample", "bootstrap", "seed"))
    check_number(fraction, "fraction", 0, 1, closed=False)
    check_number(threshold, "threshold", 0, 1)
    check_count(n_repeats, "n_repeats")
    check_size(estimator, np.shape(X))
    X = consolidated(X)
    check_same_order(X, y)
    y = y if y is None or isinstance(y, pd.DataFrame) else np.asarray(y)
    if not is_fitted(estimator):
        estimator = clone(estimator).fit(X, y)
    reference = _weights(estimator)
    draw = partial(_draw_rows, patient_codes(X, groups), resampling, fraction)
    correlations = np.array(
        parallel_map(
            partial(_refit, clone(estimator), X, y, reference, draw),
            draw_seeds(random_state, n_repeats),
            n_jobs=n_jobs,
            label="Refits",
            verbose=verbose,
        )
    )
    return pd.DataFrame(
        {
            "component": reference.columns,
            "mean_correlation": correlations.mean(axis=0),
            "min_correlation": correlations.min(axis=0),
            "recurrence": (correlations > threshold).mean(axis=0),
        }
    )


def _weights(model: Any) -> pd.DataFrame:
    fitted = FittedComponents(model)
    weights = fitted.feature_weights()[0]
    # The states of a categorical feature share its name.
    return weights if weights.index.is_unique else fitted.loadings


def _draw_rows(
    patient: NDArray, resampling: str, fraction: float, seed: int
) -> NDArray:
    rng = np.random.default_rng(seed)
    n_patients = patient.max() + 1
    counts = np.ones(n_patients, dtype=int)
    if resampling == "bootstrap":
        counts = rng.multinomial(n_patients, counts / n_patients)
    elif resampling == "subsample":
        counts[rng.permutation(n_patients)[round(fraction * n_patients) :]] = 0
    return np.arange(len(patient)).repeat(counts[patient])


def _refit(
    estimator: Any, X: Any, y: Any, reference: pd.DataFrame, draw: Any, seed: int
) -> NDArray:
    rows = draw(seed)
    model = clone(estimator)
    seeded = [name for name in model.get_params() if name.endswith("random_state")]
    model.set_params(**dict.fromkeys(seeded, int(seed)))
    model.fit(take_rows(X, rows), None if y is None else take_rows(y, rows))
    # A selector may keep other features each time; those left out weigh nothing.
    weights = _weights(model)
    if not weights.index.isin(reference.index).any() and len(weights) == X.shape[1]:
        raise ValueError(
            "X does not have the feature names that the fitted model has. Pass the "
            "training table, or an unfitted estimator."
        )
    first, second = reference.align(weights, axis=0, fill_value=0)
    return matched_correlations(first.to_numpy().T, second.to_numpy().T)
