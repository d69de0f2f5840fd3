"""The one validator of survival outcomes."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sklearn_omics._core.ids import check_same_order, has_ids

_HOW_TO_BUILD = (
    "Build it with X, y = survival_target(X, clinical, time=..., event=...), "
    "from sklearn_omics.survival."
)


class Outcome(NamedTuple):
    """Follow-up of each patient, as two contiguous arrays."""

    event: NDArray[np.bool_]
    time: NDArray[np.float64]

    def take(self, rows: Any) -> Outcome:
        """Return the outcome of some rows."""
        return Outcome(self.event[rows], self.time[rows])

    def to_structured(self) -> NDArray[np.void]:
        """Return scikit-survival's structured array."""
        y = np.empty(len(self.time), dtype=[("event", "?"), ("time", "f8")])
        y["event"], y["time"] = self
        return y


def as_outcome(y: Any, X: Any = None, *, require_event: bool = True) -> Outcome:
    """Validate a structured array or a two-column table of status and time.

    `X`, when given, is whatever has one row for each outcome. Held-out patients
    may all be censored, hence `require_event`.
    """
    if isinstance(y, Outcome):
        event, time = y
    else:
        status, follow_up = _status_and_time(y)
        time = as_times(follow_up, y)
        event = as_events(status, y)
    if len(time) == 0:
        raise ValueError("y is empty: at least one patient is needed.")
    if require_event and not event.any():
        raise ValueError(
            f"y has no events: all {len(event)} patients are censored. Check the "
            "status coding (event_value= in survival_target), or use an endpoint "
            "with events."
        )
    if X is not None:
        check_same_patients(X, y, len(time))
    return Outcome(event, time)


def check_same_patients(X: Any, y: Any, n_outcomes: int) -> None:
    """Refuse rows that differ from the outcomes in number or, if both have ids, id."""
    n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
    if n_rows != n_outcomes:
        raise ValueError(
            f"Found inconsistent numbers of samples: {n_rows} rows and {n_outcomes} "
            f"outcomes. Patients belong in rows, one outcome each. {_HOW_TO_BUILD}"
        )
    check_same_order(X, y)


def check_same_time_scale(time: NDArray, training_time: NDArray) -> None:
    """Refuse follow-up that is grossly longer or shorter than in training."""
    if min(len(time), len(training_time)) < 10:
        return
    own, known = (np.quantile(times, [0.5, 1]) for times in (time, training_time))
    if (own > 8 * known).all() or (8 * own < known).all():
        raise ValueError(
            f"Follow-up is on another scale than in training: its median is "
            f"{own[0]:.4g}, against {known[0]:.4g}. Convert it to the same unit with "
            "time_scale= in survival_target (365.25 turns years into days)."
        )


def as_times(values: ArrayLike, source: Any = None) -> NDArray[np.float64]:
    """Return finite, non-negative times; `source` lends its ids to the errors."""
    values = np.asarray(values)
    if values.dtype.kind in "mM":
        raise ValueError(
            "Follow-up times must be numbers, not dates or durations. For days, use "
            "(end - start).dt.days."
        )
    if values.dtype.kind not in "fiu":
        values = pd.to_numeric(values.astype(object), errors="coerce")
    time = np.array(values, dtype=np.float64)
    if len(time) and not 0 <= time.min() <= time.max() < np.inf:
        row = np.flatnonzero(~np.isfinite(time) | (time < 0))[0]
        if np.isnan(time[row]):
            raise _missing("time", source, row)
        fault = "negative" if time[row] < 0 else "non-finite"
        raise ValueError(
            f"{_patient(source, row)} has a {fault} time, {time[row]:g}. Times count "
            "from the start of follow-up: correct it or drop the patient."
        )
    return time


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
        raise _missing("status", source, int(codes.argmin()))
    meanings = [_is_event(level) for level in levels]
    if None in meanings:
        shown = sorted(levels.tolist(), key=str)[:6]
        raise ValueError(
            f"The status holds {shown}, which does not say what an event is. Code it "
            "as 0/1 or booleans, or name the event: survival_target(X, clinical, "
            "time=..., event=..., event_value=...)."
        )
    return np.array(meanings, dtype=bool)[codes]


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
    if isinstance(y, pd.DataFrame):
        columns = [column.to_numpy() for _, column in y.items()]
    elif hasattr(y, "columns"):
        columns = [np.asarray(y[name]) for name in y.columns]
    elif (y := np.asarray(y)).dtype.names and y.ndim == 1:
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
        return first, second
    return second, first


def _status_likeness(column: NDArray) -> tuple[bool, bool, int]:
    """Rank a column as the status: boolean, then decodable, then of few levels."""
    levels = pd.factorize(column)[1]
    decodable = all(_is_event(level) is not None for level in levels)
    return column.dtype.kind == "b", decodable, -len(levels)


def _patient(source: Any, row: int) -> str:
    return f"Patient '{source.index[row]}'" if has_ids(source) else f"Row {row} of y"


def _missing(what: str, source: Any, row: int) -> ValueError:
    return ValueError(
        f"{_patient(source, row)} has a missing or unreadable {what}. Correct it, or "
        "make it NaN: survival_target drops the patients without an outcome."
    )
