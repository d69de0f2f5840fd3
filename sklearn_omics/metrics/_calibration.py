"""Whether predicted probabilities come true."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from sklearn_omics._core.folds import Split
from sklearn_omics._core.held_out import HELD_OUT_INFLATION
from sklearn_omics._core.messages import check_count, check_number
from sklearn_omics._core.parallel import parallel_map
from sklearn_omics._core.patients import first_rows, mean_by_patient, unit_codes
from sklearn_omics._core.study import Study, mean_over_folds, take_rows
from sklearn_omics.metrics._calibrators import CALIBRATORS

_MAX_SAMPLES_A_PATIENT = 15  # on average


class Calibration(NamedTuple):
    """What :func:`survival_calibration` returns.

    Parameters
    ----------
    summary : DataFrame
        Calibration as a whole.
    groups : DataFrame
        Calibration by group of predicted risk.
    time : float or None
        The horizon. Classes have none.

    Examples
    --------
    >>> from sklearn_omics.metrics import Calibration
    >>> Calibration._fields
    ('summary', 'groups', 'time')
    """

    summary: pd.DataFrame
    groups: pd.DataFrame
    time: float | None


def survival_calibration(
    model: Any,
    X: Any,
    y: Any,
    *,
    time: float | None = None,
    cv: Any = None,
    groups: Any = None,
    n_bins: int = 4,
    confidence_level: float = 0.95,
    n_jobs: int | None = None,
) -> Calibration:
    """Compare the predicted chance of an event, or of a class, with what happened.

    A patient's samples count as one, with their mean prediction.

    Parameters
    ----------
    model : estimator
        A model, Pipeline or search that predicts survival curves or class
        probabilities. It must be fitted, on other patients, unless `cv` is given.
    X : DataFrame or array-like of shape (n_samples, n_features)
        The samples.
    y : structured array, DataFrame or array-like of shape (n_samples,)
        Status and follow-up time, in the unit of training; or class labels.
    time : float, default=None
        The horizon, which a survival outcome needs.
    cv : int, splitter or iterable, default=None
        Refit the model in these folds, and judge its held-out predictions.
    groups : array-like of shape (n_samples,), default=None
        The patient of each sample, where the ids do not say.
    n_bins : int, default=4
        Number of equal groups of predicted risk.
    confidence_level : float, default=0.95
        The coverage of the intervals.
    n_jobs : int, default=None
        Folds to fit at once, through joblib.

    Returns
    -------
    Calibration
        A named tuple. ``summary`` has an ``estimate``, ``ci_low`` and ``ci_high`` for
        the ``slope`` (the coefficient on the predicted log hazard or log odds: under
        one, the predictions are too extreme), the ``observed`` and ``expected`` chance,
        and their ratio ``observed_over_expected``. ``groups`` has ``n_samples``,
        ``expected``, and ``observed`` with its interval, by bin. Of two classes, the
        second is judged. Of more, each is judged against the rest, and is named in
        the index of ``summary`` and the column ``class`` of ``groups``.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.metrics import survival_calibration
    >>> from sklearn_omics.survival import BlockRidgeCox
    >>> cohort = make_multiomics(400, random_state=0)
    >>> X, y = cohort.X, cohort.y
    >>> model = BlockRidgeCox().fit(X[:200], y[:200])
    >>> calibration = survival_calibration(model, X[200:], y[200:], time=500)
    >>> slope = calibration.summary.loc["slope"]
    >>> bool(slope["ci_low"] < 1 < slope["ci_high"])
    True
    """
    check_count(n_bins, "n_bins")
    check_number(confidence_level, "confidence_level", 0, 1, closed=False)
    study = Study.of(X, y, groups)
    _refuse_cohorts_as_groups(study)
    calibrator = CALIBRATORS[study.kind](study.y, time)
    if cv is None:
        calibrator.check_model(model)
        calibrator.check_horizon()
        expected, score = calibrator.predict(model, study.X)
    else:
        calibrator.check_horizon()
        expected, score = _held_out_predictions(calibrator, model, study, cv, n_jobs)

    unit = unit_codes(study.group, study.y)
    tabulate = partial(
        _tabulate,
        calibrator,
        study.y[first_rows(unit)],
        n_bins=n_bins,
        level=confidence_level,
        inflation=1.0 if cv is None else HELD_OUT_INFLATION,
    )
    expected = mean_by_patient(expected, unit)
    score = mean_by_patient(score, unit)
    summaries = {}
    bins = {}
    for column, target in enumerate(calibrator.targets):
        tables = tabulate(target, expected[:, column], score[:, column])
        summaries[target], bins[target] = tables
    if len(summaries) == 1:
        return Calibration(*tables, time)
    return Calibration(
        pd.concat(summaries, names=["class", "measure"]),
        pd.concat(bins, names=["class", None]).reset_index(0).reset_index(drop=True),
        time,
    )


def _refuse_cohorts_as_groups(study: Study) -> None:
    """Refuse groups that are no patients, since a group's samples count as one."""
    n_groups = study.group.max() + 1
    if study.patient.max() + 1 > _MAX_SAMPLES_A_PATIENT * n_groups:
        raise ValueError(
            f"groups= puts {len(study.y)} samples in {n_groups} groups, but it names "
            "patients, whose samples count as one. To leave out one cohort at a time, "
            "pass cv=list(LeaveOneGroupOut().split(X, groups=cohort)) in its place."
        )


def _held_out_predictions(
    calibrator: Any, model: Any, study: Study, cv: Any, n_jobs: int | None
) -> tuple[NDArray, NDArray]:
    splits = study.splits(cv, cover=True)
    study = study.ready_for([model], splits).as_read_by(model)
    folds = parallel_map(
        partial(_predict_fold, calibrator, model, study),
        list(enumerate(splits)),
        n_jobs=n_jobs,
        label="Folds",
        verbose=None,
    )
    expected, scores = zip(*folds, strict=True)
    return mean_over_folds(splits, expected), mean_over_folds(splits, scores)


def _predict_fold(
    calibrator: Any, model: Any, study: Study, fold: tuple[int, Split]
) -> tuple[NDArray, NDArray]:
    number, (train, test) = fold
    training = study.take(train)
    with study.naming_fold(number, test):
        fitted = training.fit(model)
        expected, score = calibrator.predict(fitted, take_rows(study.X, test))
        _, training_score = calibrator.predict(fitted, training.X)
    # A fold's baseline moves against the outcomes that it leaves out, so it must go.
    return expected, score - training_score.mean(axis=0)


def _tabulate(
    calibrator: Any,
    y: NDArray,
    target: Any,
    expected: NDArray,
    score: NDArray,
    *,
    n_bins: int,
    level: float,
    inflation: float,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the summary and the bins of one target."""
    slope = error = np.nan
    if np.ptp(score) > 1e-9:
        slope, error = calibrator.slope(score, y, target)
    margin = ndtri((1 + level) / 2) * np.sqrt(inflation) * error
    observed = np.array(calibrator.observed(y, target, level))
    measures = {
        "slope": [slope, slope - margin, slope + margin],
        "observed": observed,
        "expected": [expected.mean(), np.nan, np.nan],
        "observed_over_expected": observed / max(expected.mean(), 1e-300),
    }
    summary = pd.DataFrame(measures, ["estimate", "ci_low", "ci_high"]).T

    bins = np.quantile(score, np.arange(1, n_bins) / n_bins).searchsorted(score)
    rows = []
    for number in np.unique(bins):
        members = bins == number
        in_bin = calibrator.observed(y[members], target, level)
        rows.append((members.sum(), expected[members].mean(), *in_bin))
    columns = ["n_samples", "expected", "observed", "ci_low", "ci_high"]
    return summary, pd.DataFrame(rows, columns=columns)
