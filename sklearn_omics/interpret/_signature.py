"""A linear survival model as one weight a gene."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from sklearn_omics._core.categories import state_name
from sklearn_omics._core.hooks import LinearForm
from sklearn_omics._core.linear import fold, form_of_terms, not_linear
from sklearn_omics._core.models import flat_steps
from sklearn_omics._core.outcome import as_horizons
from sklearn_omics._core.predictions import predict_survival, predicts_survival
from sklearn_omics._core.table import default_names
from sklearn_omics.survival._cox._base import BaseCox


def signature_table(model: Any, *, times: ArrayLike | None = None) -> pd.DataFrame:
    """Fold a linear Pipeline into one weight a feature, so that it can be published.

    For a patient with no missing value, ``predict`` is the intercept plus the weighted
    sum of the features, and survival is the baseline to the power ``exp(risk)``.

    Parameters
    ----------
    model : estimator
        A fitted Cox model, ours or scikit-survival's, or a Pipeline or search that ends
        with one. Selectors, scalers, covariates, signatures, Pelora and decompositions
        are linear; wavelets, segmentation, discretisers and MCA are not.
    times : float or array-like, default=None
        Where to give the baseline survival; by default at every training time.

    Returns
    -------
    DataFrame
        One row for each term whose ``weight`` is not zero, indexed by its name. A
        category's term is ``column=level``, and is one for the samples whose
        ``feature`` has that ``level``. ``attrs["intercept"]`` holds the intercept, and
        ``attrs["baseline_survival"]`` the survival at zero risk by time (with strata,
        by stratum and then by time).

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.pipeline import make_pipeline
    >>> from sklearn_omics import MultipleFactorAnalysis
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.interpret import signature_table
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = (data := make_multiomics(random_state=0)).X, data.y
    >>> model = make_pipeline(MultipleFactorAnalysis(3), CoxRegression()).fit(X, y)
    >>> table = signature_table(model, times=365)
    >>> risk = X[table.index] @ table["weight"] + table.attrs["intercept"]
    >>> np.allclose(risk, model.predict(X))
    True
    """
    *transformers, final = steps = flat_steps(model)
    if not hasattr(final, "n_features_in_") and not hasattr(final, "coef_"):
        check_is_fitted(final)
    form = fold(_final_form(final), transformers)
    names = getattr(steps[0], "feature_names_in_", default_names(len(form.weights)))
    table = pd.DataFrame(
        {"feature": names, "level": None, "weight": form.weights}, names
    )
    categories = [
        pd.DataFrame(
            {
                "feature": names[column],
                "level": pd.Series(list(own), dtype=object).array,
                "weight": own.values(),
            },
            [state_name(names[column], level) for level in own],
        )
        for column, own in form.categories.items()
    ]
    table = pd.concat([table, *categories]).query("weight != 0").rename_axis("term")
    table.attrs = {
        "intercept": float(form.intercept),
        "baseline_survival": _baseline(final, times),
    }
    return table


def _final_form(final: Any) -> LinearForm:
    if isinstance(final, BaseCox):
        strata = getattr(final, "strata_columns_", [])
        columns = np.delete(np.arange(final.n_features_in_), strata)
        form = form_of_terms(
            final.coef_, final.mean_, len(columns), final.levels_, True
        )
        return form.placed(columns, final.n_features_in_)
    if type(final).__name__ not in ("CoxPHSurvivalAnalysis", "CoxnetSurvivalAnalysis"):
        raise not_linear(final, "End the Pipeline with a Cox model.")
    coef = final.coef_ if final.coef_.ndim == 1 else final.coef_[:, -1]
    return LinearForm(coef, -np.ravel(getattr(final, "offset_", 0))[-1])


def _baseline(final: Any, times: ArrayLike | None) -> dict | None:
    def by_time(horizons: NDArray, survival: NDArray) -> dict[float, float]:
        return dict(zip(horizons.tolist(), survival.tolist(), strict=True))

    if not predicts_survival(final):
        return None
    horizons = final.unique_times_ if times is None else as_horizons(times)
    if isinstance(final, BaseCox):
        steps = final.unique_times_.searchsorted(horizons, "right")
        hazards = np.insert(final.baseline_hazard_, 0, 0, axis=1)[:, steps]
        curves = [by_time(horizons, np.exp(-row)) for row in hazards]
        strata = list(map(tuple, final.strata_))
        return dict(zip(strata, curves, strict=True)) if strata else curves[0]
    origin = np.zeros((1, final.n_features_in_))
    if hasattr(final, "feature_names_in_"):
        origin = pd.DataFrame(origin, columns=final.feature_names_in_)
    survival = predict_survival(final, origin, horizons)[0]
    return by_time(horizons, survival ** np.exp(-final.predict(origin)[0]))
