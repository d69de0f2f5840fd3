"""The one validator of survival outcomes."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.ids import (
    as_text,
    check_same_order,
    complete_rows_for,
    has_ids,
    only_row_numbers,
    sample_labels,
)
from sklearn_omics._core.messages import preview
from sklearn_omics._core.stats import quantiles
from sklearn_omics._core.survival_array import SurvivalArray
from sklearn_omics._core.table import as_pandas

_HOW_TO_BUILD = (
    "Build it with X, y = survival_target(X, clinical, time=..., event=...), "
    "from sklearn_omics.survival."
)
# Under such a heading, archives write 1 sometimes for censoring, sometimes for events.
_MARKS_CENSORING = re.compile(
    r"cens|cnsr|alive|living|^surviv(ed|or)$|free$", re.IGNORECASE
)
_DATE = re.compile(r"\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}")
_MAX_PATIENTS_NAMED = 20


class Outcome(NamedTuple):
    """Follow-up of each patient, as two contiguous arrays."""

    event: NDArray[np.bool_]
    time: NDArray[np.float64]

    def take(self, rows: Any) -> Outcome:
        """Return the outcome of some rows."""
        return Outcome(self.event[rows], self.time[rows])

    def to_structured(self, ids: pd.Index | None = None) -> NDArray[np.void]:
        """Return scikit-survival's structured array, with the ids if there are any."""
        y = np.empty(len(self.time), dtype=[("event", "?"), ("time", "f8")])
        y["event"] = self.event
        y["time"] = self.time
        return y if ids is None else SurvivalArray(y, ids)


def as_outcome(y: Any, X: Any = None, *, require_event: bool = True) -> Outcome:
    """Validate a structured array or a two-column table of status and time.

    `X`, when given, is whatever has one row for each outcome, and must be in the same
    order. Held-out patients may all be censored, hence `require_event`.
    """
    if isinstance(y, Outcome):
        outcome = y
    else:
        status, follow_up = _status_and_time(y)
        time = as_times(follow_up, y)
        outcome = Outcome(as_events(status, y), time)
    if len(outcome.time) == 0:
        raise ValueError("y is empty: at least one patient is needed.")
    if require_event and not outcome.event.any():
        raise ValueError(
            f"y has no events: all {len(outcome.time)} patients are censored. Check "
            "the status coding (event_value= in survival_target), or use an endpoint "
            "with events."
        )
    if X is not None:
        _check_same_length(X, len(outcome.time))
        check_same_order(X, y)
    return outcome


def match_outcome(y: Any, values: Any, label: str) -> tuple[Outcome, pd.DataFrame]:
    """Validate an outcome, and put each patient's predictions beside it, by id."""
    outcome = as_outcome(y, require_event=False)
    if sample_labels(y) is None:
        _check_same_length(values, len(outcome.time))
        y = outcome.time
    return outcome, predictions_for(values, y, label)


def match_predictions(y: Any, values: Any, label: str) -> tuple[Outcome, NDArray]:
    """Match numbers to an outcome as `match_outcome` does, but quickly for arrays."""
    if isinstance(values, np.ndarray | list | tuple):
        outcome = as_outcome(y, require_event=False)
        _check_same_length(values, len(outcome.time))
    else:
        outcome, values = match_outcome(y, values, label)
    return outcome, np.array(values, dtype=np.float64)


def predictions_for(values: Any, y: Any, label: str) -> pd.DataFrame:
    """Return the prediction, or the group, of each sample of an outcome of any kind."""
    samples = sample_labels(y)
    given = sample_labels(values)
    if samples is not None and given is not None and not samples.equals(given):
        if not has_ids(y) and not as_text(given).isin(as_text(samples)).any():
            raise only_row_numbers("y", given)
        if not samples.is_unique and _have_one_outcome_each(y, samples):
            values = _pair_repeated_ids(values, samples)
    return complete_rows_for(values, y, label, "y")


def check_same_time_scale(time: NDArray, training_time: NDArray) -> None:
    """Refuse follow-up that is grossly longer or shorter than in training.

    `training_time` holds the times of training, or their least, median and greatest.
    """
    if len(time) < 10:
        return
    new = quantiles(time, [0.5, 1])
    known = quantiles(training_time, [0.5, 1])
    if (new > 8 * known).all() or (8 * new < known).all():
        raise ValueError(
            f"Follow-up is on another scale than in training: its median is "
            f"{new[0]:.4g}, against {known[0]:.4g}. Convert it to the same unit with "
            "time_scale= in survival_target (365.25 turns years into days)."
        )


def as_times(values: ArrayLike, source: Any = None) -> NDArray[np.float64]:
    """Return finite, non-negative times; `source` lends its ids to the errors."""
    values = np.asarray(values)
    if values.dtype.kind in "fiu":
        time = values.astype(np.float64)
    else:
        time = _read_times(values)
    if len(time) == 0 or 0 <= time.min() <= time.max() < np.inf:
        return time
    if np.isnan(time).any():
        raise _missing("time", source, np.isnan(time))
    impossible = (time < 0) | np.isinf(time)
    fault = "negative" if np.isfinite(time).all() else "negative or infinite"
    raise ValueError(
        f"{_who_has(source, impossible)} a {fault} time "
        f"({', '.join(f'{value:g}' for value in time[impossible][:5])}). Times count "
        "from the start of follow-up: correct them, or drop those patients."
    )


def as_horizons(times: ArrayLike) -> NDArray[np.float64]:
    """Return the times at which a model is judged, as a vector."""
    horizons = np.array(times, dtype=np.float64, ndmin=1)
    if horizons.ndim > 1 or not len(horizons) or not (horizons >= 0).all():
        raise ValueError(
            f"Expected a non-negative time, or a list of them, in the units of "
            f"follow-up; got {times!r}."
        )
    return horizons


def as_events(values: ArrayLike, source: Any = None) -> NDArray[np.bool_]:
    """Return the status coded as booleans, 0/1 or cBioPortal's ``1:DECEASED``."""
    values = np.asarray(values)
    if values.dtype.kind == "b":
        return values.copy()
    codes, levels = pd.factorize(values)
    if (codes < 0).any():
        raise _missing("status", source, codes < 0)
    meanings = [_is_event(level) for level in levels]
    if None in meanings:
        shown = sorted(levels.tolist(), key=str)[:6]
        raise ValueError(
            f"The status holds {shown}, which does not say what an event is. Code it "
            "as 0/1 or booleans, or name the event: survival_target(X, clinical, "
            "time=..., event=..., event_value=...)."
        )
    return np.array(meanings, dtype=bool)[codes]


def refuse_censoring_column(name: Any) -> None:
    """Ask what an event is, where the status column's name says that 1 is not one."""
    if _MARKS_CENSORING.search(str(name)):
        raise ValueError(
            f"By its name, '{name}' marks the patients without an event, so 1 may mean "
            "censored. Say which value is an event, with event_value= in "
            "survival_target: event_value=0 if 1 means censored, and 1 otherwise."
        )


def _check_same_length(X: Any, n_outcomes: int) -> None:
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if n_rows != n_outcomes:
        raise ValueError(
            f"Found inconsistent numbers of samples: {n_rows} rows and {n_outcomes} "
            f"outcomes. Patients belong in rows, one outcome each. {_HOW_TO_BUILD}"
        )


def _have_one_outcome_each(y: Any, samples: pd.Index) -> bool:
    outcomes = pd.DataFrame(np.asarray(y)).set_axis(samples).reset_index()
    return len(outcomes.drop_duplicates()) == samples.nunique()


def _pair_repeated_ids(values: Any, samples: pd.Index) -> Any:
    """Order the rows of repeated ids; those of one id share their outcome."""
    wanted = as_text(samples).to_numpy()
    given = as_text(values.index).to_numpy()
    if not np.array_equal(np.sort(wanted), np.sort(given)):
        return values
    place = wanted.argsort(kind="stable").argsort()
    return values.iloc[given.argsort(kind="stable")[place]]


def _read_times(values: NDArray) -> NDArray[np.float64]:
    time = np.full(len(values), np.nan)
    if values.dtype.kind not in "mM":
        time[:] = pd.to_numeric(values.astype(object), errors="coerce")
    unread = values[np.isnan(time)]
    if values.dtype.kind in "mM" or any(_DATE.match(str(cell)) for cell in unread):
        raise ValueError(
            f"Follow-up times must be numbers, not dates or durations such as "
            f"{preview(unread[:1])}. Subtract the date on which follow-up starts: "
            "(pd.to_datetime(end) - pd.to_datetime(start)).dt.days."
        )
    return time


def _is_event(level: Any) -> bool | None:
    if isinstance(level, str):
        code = level.partition(":")[0].strip().lower()
        return {"0": False, "1": True, "false": False, "true": True}.get(code)
    return bool(level) if level in (0, 1) else None


def _status_and_time(y: Any) -> tuple[NDArray, NDArray]:
    if y is None:
        raise ValueError(
            "A survival model requires y to be passed, but the target y is None. "
            + _HOW_TO_BUILD
        )
    y = y if isinstance(y, np.ndarray) else as_pandas(y)
    headings = ["", ""]
    if isinstance(y, pd.DataFrame):
        headings = list(y.columns)
        columns = [column.to_numpy() for _, column in y.items()]
    else:
        y = np.asarray(y)
        if y.dtype.names and y.ndim == 1:
            columns = [y[name] for name in y.dtype.names]
        else:
            columns = list(y.T) if y.ndim == 2 else []
    if len(columns) != 2:
        raise ValueError(
            "y must be a survival outcome: a structured array or a table with two "
            f"columns, status and time. {_HOW_TO_BUILD}"
        )
    first, second = columns
    if first.dtype.kind == "b" or _status_likeness(first) >= _status_likeness(second):
        refuse_censoring_column(headings[0])
        return first, second
    refuse_censoring_column(headings[1])
    return second, first


def _status_likeness(column: NDArray) -> tuple[bool, bool, int]:
    """Rank a column as the status: boolean, then decodable, then of few levels."""
    levels = pd.factorize(column)[1]
    decodable = all(_is_event(level) is not None for level in levels)
    return column.dtype.kind == "b", decodable, -len(levels)


def _who_has(source: Any, faulty: NDArray[np.bool_]) -> str:
    """Begin a sentence about some patients, naming them."""
    labels = sample_labels(source)
    if labels is not None and has_ids(source):
        noun = "Patient"
        names = preview(labels[faulty], _MAX_PATIENTS_NAMED)
    else:
        noun = "Row"
        names = f"{preview(np.flatnonzero(faulty), _MAX_PATIENTS_NAMED)} of y"
    return f"{noun} {names} has" if faulty.sum() == 1 else f"{noun}s {names} have"


def _missing(what: str, source: Any, faulty: NDArray[np.bool_]) -> ValueError:
    return ValueError(
        f"{_who_has(source, faulty)} a missing or unreadable {what}. Correct it, or "
        "make it NaN: survival_target drops the patients without an outcome."
    )
