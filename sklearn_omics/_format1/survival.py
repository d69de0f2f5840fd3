"""Upgrades of the Cox models and Pelora."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import chdtrc

from sklearn_omics._core.blocks import select_columns
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.table import Table
from sklearn_omics.survival import BlockRidgeCox, CoxRegression, Pelora
from sklearn_omics.survival._cox._inference import CoxTests


def upgrade_cox(model: Any) -> None:
    """Keep an unpenalised fit's tests as they were, and name the covariates."""
    _replace_training_rows(model)
    model.alpha_ = float(model.alpha)
    model.strata_ = [list(key) for key in model.strata_]
    header = Table(np.empty((0, model.n_features_in_)), model._columns)
    model._covariate_columns_ = select_columns(model.unpenalized, header, "unpenalized")
    fit = vars(model).pop("solution_")
    if fit is None:
        return
    likelihood_ratio = 2 * (fit.log_likelihood - fit.null_log_likelihood)
    wald = fit.coef @ fit.information @ fit.coef
    statistics = np.array([likelihood_ratio, wald, fit.score_statistic])
    model.alpha_ = 0.0
    model._tests_ = CoxTests(
        terms=np.arange(len(fit.coef)),
        coef=fit.coef,
        errors=np.sqrt(np.linalg.inv(fit.information).diagonal()),
        widening=np.ones(len(fit.coef)),
        statistics=statistics,
        p_values=chdtrc(len(fit.coef), statistics.clip(min=0)),
    )


def upgrade_block_ridge(model: Any) -> None:
    """Make the undocumented attributes private. The curves keep Breslow's ties."""
    _replace_training_rows(model)
    model.strata_ = []
    model.strata_columns_ = np.empty(0, dtype=np.intp)
    model._covariate_block_ = vars(model).pop("clinical_block_")
    _make_private(model, "block_terms_", "importance_", "usual_coverage_")


def upgrade_pelora(model: Any) -> None:
    """Make the undocumented attributes private."""
    _make_private(model, "clinical_columns_", "encoding_", "terms_", "mean_", "factor_")


def _replace_training_rows(model: Any) -> None:
    """Put curves and quantiles in place of each training patient's risk and outcome."""
    rows = vars(model).pop("training_")
    risk_sets = RiskSets(rows.event, rows.time, rows.stratum, ties=rows.ties)
    model._learn_curves(risk_sets, rows.risk[risk_sets.order])


def _make_private(model: Any, *names: str) -> None:
    for name in names:
        setattr(model, f"_{name}", vars(model).pop(name))


UPGRADES: dict[type, Callable[[Any], None]] = {
    BlockRidgeCox: upgrade_block_ridge,
    CoxRegression: upgrade_cox,
    Pelora: upgrade_pelora,
}
