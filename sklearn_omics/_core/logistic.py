"""Wald's estimate of one log odds ratio."""

from __future__ import annotations

import warnings

import numpy as np
from numpy.typing import NDArray

# Log odds this far apart mean that the classes are separated, and no estimate exists.
_MAX_SPREAD = 200


def log_odds_ratio(design: NDArray, member: NDArray[np.bool_]) -> tuple[float, float]:
    """Return the first column's logistic coefficient and its standard error.

    Both are NaN where the columns separate the classes, or are collinear.
    """
    from sklearn.linear_model import LogisticRegression

    if member.all() or not member.any() or np.ptp(design[:, 0]) < 1e-9:
        return np.nan, np.nan
    scale = design.std(axis=0)
    design = (design - design.mean(axis=0)) / scale
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # separation is judged below
        model.fit(design, member)
    log_odds = model.decision_function(design)
    if ((log_odds > 0) == member).all() or np.ptp(log_odds) > _MAX_SPREAD:
        return np.nan, np.nan
    variance = model.predict_proba(design).prod(axis=1)
    terms = np.column_stack([design, np.ones(len(design))])
    information = (terms.T * variance) @ terms
    if np.linalg.cond(information) > 1e12:
        return np.nan, np.nan
    error = np.sqrt(np.linalg.inv(information)[0, 0])
    return model.coef_[0, 0] / scale[0], error / scale[0]
