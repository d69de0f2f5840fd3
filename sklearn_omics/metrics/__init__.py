"""Survival metrics and their scorers."""

from sklearn_omics.metrics._bootstrap import Interval, bootstrap_interval
from sklearn_omics.metrics._brier import brier_score
from sklearn_omics.metrics._calibration import Calibration, survival_calibration
from sklearn_omics.metrics._discrimination import (
    concordance_index,
    time_dependent_auc,
    time_dependent_roc_curve,
    uno_concordance_index,
)
from sklearn_omics.metrics._errors import UndefinedMetricError
from sklearn_omics.metrics._logrank import logrank_test
from sklearn_omics.metrics._scorers import (
    concordance_scorer,
    make_auc_scorer,
    make_brier_scorer,
    make_uno_scorer,
)
from sklearn_omics.metrics._similarity import percentage_similarity

__all__ = [
    "Calibration",
    "Interval",
    "UndefinedMetricError",
    "bootstrap_interval",
    "brier_score",
    "concordance_index",
    "concordance_scorer",
    "logrank_test",
    "make_auc_scorer",
    "make_brier_scorer",
    "make_uno_scorer",
    "percentage_similarity",
    "survival_calibration",
    "time_dependent_auc",
    "time_dependent_roc_curve",
    "uno_concordance_index",
]
