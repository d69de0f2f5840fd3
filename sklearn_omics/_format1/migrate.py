"""Bringing an estimator of format 1 up to date.

Each family's module has ``UPGRADES``, which maps an estimator class to a function. That
function gets a fitted estimator with its old attributes, and changes them in place. The
old private classes reach it as `OldRecord`, with their old fields as attributes.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from importlib import import_module
from typing import Any

from sklearn.base import BaseEstimator

from sklearn_omics._core.categories import CovariateEncoding
from sklearn_omics._core.levels import is_marker, level_key
from sklearn_omics._core.messages import preview, warn
from sklearn_omics._core.saving import class_saved_as, public_path, rewrite
from sklearn_omics._format1.layout import RECORDS, OldRecord, record_class

_FAMILIES = {
    "survival": "BlockRidgeCox CoxRegression Pelora",
    "sparse": "SparseFactorModel",
    "decomposition": (
        "EnsembleICA MCASupplementary MultipleFactorAnalysis SparseFactorModel "
        "WaveletGSVDShaving"
    ),
    "preprocessing": "CircularBinarySegmentation LogCPM SelectFeatures WaveletDenoiser",
    "cohorts": "CohortAligner SelectCisCorrelated SelectFeatures WithCovariates",
}
# The names in saved files of the classes that took over the old ones' fields.
_SUCCESSORS = {
    "BlockScorer": "block scorer",
    "Categories": "MCA categories",
    "CovariateEncoding": "covariate encoding",
    "Loci": "loci",
    "Moments": "moments",
    "States": "MCA states",
}


def migrate(model: Any) -> None:
    """Change an object with the state of format 1 into one of format 2."""
    if not isinstance(model, BaseEstimator):
        return
    state = vars(model)
    for name, parameter in inspect.signature(type(model)).parameters.items():
        if parameter.default is not parameter.empty:
            state.setdefault(name, parameter.default)
    if "format_version_" not in state:  # not fitted, as inside a search
        return
    state.update(rewrite(state, _as_old_record))
    for upgrade in _upgrades(type(model)):
        upgrade(model)
    state.update(renewed(state))
    _upgrade_levels(model)
    state["format_version_"] = 2


def renewed(value: Any) -> Any:
    """Turn the old records in a value into their successors, with the same fields."""
    return rewrite(value, _as_successor)


def _upgrade_levels(model: Any) -> None:
    """Identify levels as today, and warn of those that are now read as missing."""
    state = vars(model)
    if "strata_" in state:
        state["strata_"] = [list(map(level_key, key)) for key in state["strata_"]]
    lists = [*state.get("strata_", []), *state.get("levels_", {}).values()]
    for value in state.values():
        if isinstance(value, CovariateEncoding):
            lists += value.levels.values()
    markers = {level for levels in lists for level in levels if is_marker(level)}
    if markers:
        warn(
            f"This {type(model).__name__} was fitted with {preview(sorted(markers))} "
            "as a category. That now counts as a missing value, so samples that have "
            "it get other results than when the model was saved. Fit it again."
        )


def _upgrades(cls: type) -> list[Callable[[Any], None]]:
    """Return the upgrade of a class, or of the one of ours that it derives from."""
    found = []
    for parent in filter(public_path, cls.__mro__):
        for family, names in _FAMILIES.items():
            if parent.__name__ in names.split():
                upgrades = import_module(f"sklearn_omics._format1.{family}").UPGRADES
                found.append(upgrades[parent])
    return found


def _as_old_record(value: Any, visit: Callable[[Any], Any]) -> Any:
    """Read an old class that still exists in the same way as one that has gone."""
    if isinstance(value, OldRecord):
        path = value.path
    else:
        cls = type(value)
        if not cls.__module__.startswith("sklearn_omics."):
            return value
        paths = [path for path in RECORDS if path.endswith(f".{cls.__name__}")]
        if not paths:
            return value
        [path] = paths
    names = RECORDS[path].split()
    cells = value if isinstance(value, tuple) else [vars(value)[name] for name in names]
    record = record_class(path)()
    vars(record).update(zip(names, map(visit, cells), strict=False))
    return record


def _as_successor(value: Any, visit: Callable[[Any], Any]) -> Any:
    if not isinstance(value, OldRecord):
        return value
    return class_saved_as(_SUCCESSORS[type(value).__name__])(**visit(vars(value)))
