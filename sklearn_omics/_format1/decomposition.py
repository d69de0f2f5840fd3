"""Upgrades of MFA, MCA, ICA and shaving, and of what the sparse model shares."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.blocks import covered
from sklearn_omics._format1.migrate import renewed
from sklearn_omics.decomposition import (
    EnsembleICA,
    MCASupplementary,
    MultipleFactorAnalysis,
    SparseFactorModel,
    WaveletGSVDShaving,
)
from sklearn_omics.decomposition._mca._categories import Categories, names_patients
from sklearn_omics.decomposition._mca._states import States
from sklearn_omics.decomposition._spectra import spectrum


def upgrade_shared(model: Any, used: NDArray | None = None) -> None:
    """Upgrade the state that all five have, and forget the text of unused columns."""
    state = vars(model)
    if used is not None and len(used) == model.n_features_in_:
        used = None
    state["_used_columns_"] = used
    levels = model.levels_
    unused = [] if used is None else np.setdiff1d(list(levels), used).tolist()
    model.levels_ = {key: levels[key] for key in levels if key not in unused}
    scorers = renewed(state.pop("scorers_"))
    state["_scorers_"] = _without_faint_directions(scorers)


def _without_faint_directions(scorers: list) -> list:
    """Stop blocks from predicting what another block hardly carries.

    Format 1 predicted each component alone. The errors did not cancel in those
    directions, and spoilt the scores of rows with gaps.
    """
    predictors = [scorer.predictors.copy() for scorer in scorers]
    for target in scorers:
        _, carried = spectrum(target.weights.T @ target.weights, tolerance=1e-4)
        for source in scorers:
            if source is not target:
                predictors[source.own][:, target.own] @= carried @ carried.T
    return [replace(scorer, predictors=predictors[scorer.own]) for scorer in scorers]


def _make_private(model: Any, **new_names: str) -> None:
    for old, new in new_names.items():
        vars(model)[new] = vars(model).pop(old)


def upgrade_mfa(model: Any) -> None:
    """Give each unused text column one term, in place of one a category."""
    widths = np.ones(model.n_features_in_, dtype=int)
    for column, levels in model.levels_.items():
        widths[column] = len(levels)
    sources = np.arange(model.n_features_in_).repeat(widths)
    used = covered(model.blocks_)
    kept = np.isin(sources, used) | (np.diff(sources, prepend=-1) > 0)
    upgrade_shared(model, used)
    model.components_ = model.components_[:, kept]
    model.scale_ = model.scale_[kept]
    new_places = np.cumsum(kept) - 1
    model._scorers_ = [
        replace(scorer, columns=new_places[scorer.columns])
        for scorer in model._scorers_
    ]


def upgrade_mca(model: Any) -> None:
    """Make the undocumented attributes private."""
    upgrade_shared(model, vars(model).pop("active_columns_"))
    _make_private(
        model,
        categories_="_active_",
        supplementary_categories_="_supplementary_",
        numeric_correlations_="_correlations_",
        effective_size_="_effective_size_",
        most_missing_="_most_missing_",
        variances_="_variances_",
    )
    if model._supplementary_ is not None:
        placed = renewed(model._supplementary_)
        model._supplementary_ = _without_names(placed, model._effective_size_)


def _without_names(placed: Categories, n_samples: int) -> Categories:
    """Drop the supplementary columns whose categories are single patients."""
    kept = [
        variable
        for variable, levels in sorted(placed.levels.items())
        if not names_patients(len(levels), n_samples)
    ]
    return Categories(
        States(placed.states.values[:, kept], placed.states.shares[:, kept]),
        placed.variables[kept],
        {new: placed.levels[old] for new, old in enumerate(kept)},
        placed.centres[np.isin(placed.owners, kept)],
    )


def upgrade_ica(model: Any) -> None:
    """Make the undocumented attributes private."""
    upgrade_shared(model)
    _make_private(
        model,
        mixing_variance_="_mixing_variance_",
        noise_inflation_="_noise_inflation_",
    )


def upgrade_shaving(model: Any) -> None:
    """Make the undocumented attributes private. No sample was ever left out."""
    upgrade_shared(model, covered(model.blocks_))
    _make_private(model, loci_="_loci_", denoised_mean_="_denoised_mean_")
    model.n_left_out_ = 0


UPGRADES: dict[type, Callable[[Any], None]] = {
    EnsembleICA: upgrade_ica,
    MCASupplementary: upgrade_mca,
    MultipleFactorAnalysis: upgrade_mfa,
    SparseFactorModel: upgrade_shared,
    WaveletGSVDShaving: upgrade_shaving,
}
