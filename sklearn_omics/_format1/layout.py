"""The modules, classes and functions that format 1 files name."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType, SimpleNamespace
from typing import Any, Self

# Each of these is still exported by the subpackage that its module was in.
PUBLIC_NAMES = {
    "annotation._gene_sets": "GeneSets",
    "decomposition._ica._estimator": "EnsembleICA",
    "decomposition._mca._estimator": "MCASupplementary",
    "decomposition._mfa._estimator": "MultipleFactorAnalysis",
    "decomposition._shaving._estimator": "WaveletGSVDShaving",
    "decomposition._sparse._estimator": "SparseFactorModel",
    "feature_selection._cis": "SelectCisCorrelated",
    "feature_selection._differential": "cyber_t_score cyber_t_test sam_score sam_test",
    "feature_selection._scores": "cox_score variance_score",
    "feature_selection._select": "SelectFeatures",
    "metrics._discrimination": "concordance_index",
    "metrics._scorers": "concordance_scorer",
    "model_selection._split": "LeavePairOut",
    "preprocessing._aligner": "CohortAligner",
    "preprocessing._counts": "LogCPM",
    "preprocessing._covariates": "WithCovariates",
    "preprocessing._discretizers": "CopyNumberDiscretizer FoldChangeDiscretizer",
    "preprocessing._segmentation._estimator": "CircularBinarySegmentation",
    "preprocessing._signatures": "SignatureScorer",
    "preprocessing._wavelet._estimator": "WaveletDenoiser",
    "survival._block_ridge._estimator": "BlockRidgeCox",
    "survival._cox._regression": "CoxRegression",
    "survival._pelora._estimator": "Pelora",
}
# The private classes, with their fields in order.
RECORDS = {
    "_core.categories.CovariateEncoding": "levels names mean varies sources",
    "_core.completion.BlockScorer": (
        "own columns mean factor predictors errors covariance noise"
    ),
    "_core.linalg.Moments": "mean std observed",
    "annotation._genome.Loci": "features chromosome start end chromosomes",
    "decomposition._mca._states.States": "values shares",
    "decomposition._mca._tables.Categories": "states variables levels centres",
    "survival._cox._base.TrainingRecord": "event time risk stratum ties",
    "survival._cox._solver.CoxSolution": (
        "coef risk log_likelihood null_log_likelihood information score_statistic "
        "n_iter converged"
    ),
}
# A search holds its scorer as a partial of one of these, which these factories made.
SCORERS = {
    "metrics._scorers._auc_score": "make_auc_scorer",
    "metrics._scorers._negative_brier_score": "make_brier_scorer",
    "metrics._scorers._uno_score": "make_uno_scorer",
}

_PREFIX = "sklearn_omics."
_MODULES = {*PUBLIC_NAMES, *(path.rpartition(".")[0] for path in RECORDS)}
_PARENTS = {module.rpartition(".")[0] for module in _MODULES}
_PACKAGES = {parent for parent in _PARENTS if "._" in f".{parent}"}


class OldRecord(SimpleNamespace):
    """The fields of a private class of format 1, as attributes."""

    path: str

    def __new__(cls, *values: Any) -> Self:
        """Take a named tuple's values. Pickle sets a dataclass's fields afterwards."""
        record = super().__new__(cls)
        vars(record).update(zip(RECORDS[cls.path].split(), values, strict=False))
        return record


@cache
def record_class(path: str) -> type[OldRecord]:
    """Return what stands in for one of the private classes."""
    return type(path.rpartition(".")[2], (OldRecord,), {"path": path})


def _score(factory: str, estimator: Any, X: Any, y: Any, **settings: Any) -> float:
    make_scorer: Callable = vars(import_module(f"{_PREFIX}metrics"))[factory]
    return make_scorer(**settings)(estimator, X, y)


def _old_name(module: str, name: str) -> Any:
    """Return what a name that has left a module stands for."""
    path = f"{module}.{name}"
    if path in RECORDS:
        return record_class(path)
    if path in SCORERS:
        return partial(_score, SCORERS[path])
    if name in PUBLIC_NAMES.get(module, "").split():
        return vars(import_module(_PREFIX + module.partition(".")[0]))[name]
    raise AttributeError(f"module '{_PREFIX}{module}' has no attribute '{name}'")


def _answer_to_old_names(module: ModuleType) -> None:
    old_path = module.__name__.removeprefix(_PREFIX)
    vars(module)["__getattr__"] = partial(_old_name, old_path)
    if old_path in _PACKAGES:
        vars(module).setdefault("__path__", [])


class _RemainingModuleLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _answer_to_old_names(module)


class _VanishedModuleLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        _answer_to_old_names(module)


class OldModuleFinder(MetaPathFinder):
    """Makes each old module answer to its old names, whether or not it still exists."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        """Return how to import an old module, and None for any other."""
        old_path = name.removeprefix(_PREFIX)
        if old_path == name or old_path not in _MODULES | _PACKAGES:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _VanishedModuleLoader())
        if isinstance(spec.loader, SourceFileLoader):
            spec.loader = _RemainingModuleLoader(name, spec.origin)
        return spec
