"""The tests and intervals that the figures print."""

import numpy as np
from sklearn.linear_model import RidgeClassifier

from sklearn_omics import model_selection, plotting, survival
from tests.calibration import nulls
from tests.calibration.judges import coverage, rejections

MEAN_SURVIVAL = 6  # of the simulated studies' exponential times


class _Undrawn:
    def plot(self, ax=None, **style):
        return self


class KaplanMeier(_Undrawn, plotting.KaplanMeierDisplay):
    pass


class Roc(_Undrawn, plotting.SurvivalRocDisplay):
    pass


def marker(study):
    return study.X.iloc[:, 0]


def held_out_risk(study):
    return model_selection.cross_val_risk(
        survival.CoxRegression(100), study.X, study.y, cv=5
    )


def estimates_of_curves(risk):
    """Judge each curve's band at time 2, and the interval of its median."""

    def intervals(study):
        display = KaplanMeier.from_predictions(study.y, risk(study))
        bands = display.curves.query("time <= 2").groupby("group").last()
        medians = display.medians.fillna(np.inf)
        truth = np.repeat([np.exp(-2 / MEAN_SURVIVAL), np.log(2) * MEAN_SURVIVAL], 2)
        low = np.append(bands["ci_low"], medians["ci_low"])
        return low, np.append(bands["ci_high"], medians["ci_high"]), truth

    return intervals


def areas_of_classes(study):
    labels = study.clinical["subtype"]
    scores = model_selection.cross_val_risk(RidgeClassifier(100), study.X, labels, cv=3)
    areas = Roc.from_predictions(labels, scores, n_resamples=200).classes
    return areas["ci_low"], areas["ci_high"], 0.5


CASES = [
    *rejections(
        "Kaplan-Meier log-rank test of a marker",
        lambda study: KaplanMeier.from_predictions(study.y, marker(study)).p_value,
        [nulls.REPEATED],
        quick=10,
    ),
    *rejections(
        "Kaplan-Meier log-rank test of cross-validated risks",
        lambda s: KaplanMeier.from_predictions(s.y, held_out_risk(s)).p_value,
        [nulls.GAUSSIAN],
        quick=0,
    ),
    *coverage(
        "Kaplan-Meier bands and medians of a marker",
        estimates_of_curves(marker),
        [nulls.GAUSSIAN, nulls.REPEATED],
        draws=250,
        quick=10,
    ),
    *coverage(
        "Kaplan-Meier bands and medians of cross-validated risks",
        estimates_of_curves(held_out_risk),
        [nulls.GAUSSIAN],
        draws=250,
        quick=5,
    ),
    *coverage(
        "ROC areas of four cross-validated classes",
        areas_of_classes,
        [nulls.GAUSSIAN, nulls.REPEATED],
        draws=250,
        quick=3,
    ),
]
