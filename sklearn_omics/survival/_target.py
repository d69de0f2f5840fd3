"""Building a survival outcome from a clinical table."""

from __future__ import annotations

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import as_list, bare_names
from sklearn_omics._core.ids import (
    check_row_numbers,
    index_by_ids,
    index_by_shared_ids,
    is_numbered_beside,
    only_row_numbers,
    rows_for,
    sample_labels,
)
from sklearn_omics._core.levels import MISSING_MARKERS
from sklearn_omics._core.messages import check_number, preview, suggest, warn
from sklearn_omics._core.names import column_names
from sklearn_omics._core.outcome import (
    Outcome,
    as_events,
    as_outcome,
    as_times,
    refuse_censoring_column,
)
from sklearn_omics._core.patients import first_rows, is_normal_tissue, patient_codes
from sklearn_omics._core.table import as_pandas, level_key
from sklearn_omics.survival._endpoints import find_endpoints

_UNKNOWN = {*MISSING_MARKERS, "unknown"}
# Between events and censored patients, in the share without a time. In sound cohorts
# the two shares differ by under 0.08.
_MAX_MISSING_GAP = 0.25


def survival_target(
    X: Any,
    clinical: Any,
    *,
    time: str | list[str],
    event: str,
    event_value: Any = None,
    time_scale: float = 1.0,
    not_endpoints: Any = None,
) -> tuple[Any, NDArray]:
    """Return the samples that have a usable outcome, and that outcome.

    Samples are matched by id, which either table may hold in its index or in a
    column. Those without an outcome are dropped, and so is normal tissue among TCGA
    barcodes. A warning then names them, and says how many patients and events remain.

    Parameters
    ----------
    X : DataFrame or array of shape (n_samples, n_features)
        The features. An array has no ids, and is paired by position.
    clinical : DataFrame
        The clinical data, in any order.
    time : str or list of str
        The column of follow-up times. Of several, each patient gets the first that is
        present, as with ``["days_to_death", "days_to_last_follow_up"]``. Zero is kept;
        a negative time is an error.
    event : str
        The column that says whether the event was seen: booleans, 0/1, or
        cBioPortal's ``1:DECEASED``.
    event_value : scalar or list, default=None
        The status, or statuses, that mean an event. It is needed for any other coding,
        and for a column whose name says that it marks censoring.
    time_scale : float, default=1.0
        Multiplies the times: 365.25 turns years into days.
    not_endpoints : str or list of str, default=None
        Columns of `X` that look like another endpoint, but were known when follow-up
        began. Any other such column is refused.

    Returns
    -------
    X : DataFrame or array of shape (n_kept, n_features)
        The rows with an outcome, in their order, indexed by id.
    y : SurvivalArray of shape (n_kept,)
        scikit-survival's structured array, with fields ``event`` and ``time``. It
        keeps the ids, so that fitting refuses rows in another order, and metrics and
        Displays match by id.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.survival import survival_target
    >>> X = pd.DataFrame({"TP53": [7.1, 5.2]}, index=["p1", "p2"])
    >>> clinical = pd.DataFrame(
    ...     {"id": ["p2", "p1"], "days": [90, 400], "status": ["Dead", "Alive"]}
    ... )
    >>> X, y = survival_target(
    ...     X, clinical, time="days", event="status", event_value="Dead"
    ... )
    >>> y.tolist()
    [(False, 400.0), (True, 90.0)]
    """
    check_number(time_scale, "time_scale", closed=False)
    time_columns = as_list(time)
    clinical = _check_clinical(clinical, time_columns, event)
    if event_value is None:
        refuse_censoring_column(event)
    X, rows = _match_tables(as_pandas(X), clinical, [*time_columns, event])

    status = _without_markers(rows[event])
    given_times = [_without_markers(rows[name]) for name in time_columns]
    follow_up = _first_present(given_times)
    normal = is_normal_tissue(rows.index)
    if normal.all():
        normal[:] = False  # a study of normal tissue alone is meant as such
    has_status = status.notna().to_numpy() & ~normal
    has_time = follow_up.notna().to_numpy() & ~normal
    if not has_status.any():
        raise ValueError(f"No sample has a status in '{event}'. Check that column.")
    is_event = np.zeros(len(rows), dtype=bool)
    is_event[has_status] = _decode(status[has_status], event_value)
    _refuse_informative_gaps(is_event, has_status, has_time, time_columns, event)
    _refuse_overruled_event_times(given_times, is_event, has_status)

    kept = has_status & has_time
    times = as_times(follow_up[kept], follow_up[kept]) * time_scale
    outcome = as_outcome(Outcome(is_event[kept], times))
    X = X[kept] if isinstance(X, pd.DataFrame) else np.asarray(X)[kept]
    if isinstance(X, pd.DataFrame):
        allowed = [] if not_endpoints is None else as_list(not_endpoints)
        _refuse_endpoints(X, rows[kept], outcome, [*time_columns, event], allowed)
    if not kept.all():
        _report_dropped(rows.index, kept, normal, outcome)
    # Beside an array, the clinical table's ids would be labels that nothing else has.
    return X, outcome.to_structured(sample_labels(X))


def _check_clinical(clinical: Any, time_columns: list, event: str) -> pd.DataFrame:
    clinical = as_pandas(clinical)
    if not isinstance(clinical, pd.DataFrame):
        raise TypeError(
            "clinical must be a DataFrame, with the sample ids in its index or in a "
            "column."
        )
    if not time_columns:
        raise ValueError("time= names no column. Give the column of follow-up times.")
    for parameter, names in {"time": time_columns, "event": [event]}.items():
        for name in names:
            if name not in clinical.columns:
                raise ValueError(
                    f"{parameter}='{name}' is no column of the clinical table. "
                    + suggest(name, clinical.columns)
                )
    return clinical


def _match_tables(
    X: Any, clinical: pd.DataFrame, outcome_columns: list
) -> tuple[Any, pd.DataFrame]:
    """Return `X` under its ids, and the clinical row of each of its samples."""
    if isinstance(X, pd.Series):
        X = X.to_frame()
    label = "the clinical table"
    if isinstance(X, pd.DataFrame):
        X = index_by_shared_ids(X, clinical, "X", spare=outcome_columns)
        check_row_numbers({"X": X, label: clinical}, spare=outcome_columns)
        if is_numbered_beside(X.index, clinical.index):
            raise only_row_numbers("X", clinical.index)
        clinical = index_by_ids(clinical, X.index, label, spare=outcome_columns)
        if not clinical.index.equals(X.index):
            # The GDC gives a patient one row a treatment, each with the same outcome.
            outcomes = clinical[outcome_columns].reset_index(allow_duplicates=True)
            clinical = clinical[~outcomes.duplicated().to_numpy()]
    return X, rows_for(clinical, X, label, spare=outcome_columns)


def _without_markers(column: pd.Series) -> pd.Series:
    """Turn the ways in which archives write an unknown value into NaN."""
    if column.dtype.kind in "fiubmM":
        return column
    cells = column.astype(object)
    is_unknown = [str(cell).strip().lower() in _UNKNOWN for cell in cells]
    return cells.mask(is_unknown)


def _first_present(columns: list[pd.Series]) -> pd.Series:
    first, *others = columns
    for column in others:
        first = first.astype(object).where(first.notna(), column.to_numpy(object))
    return first


def _decode(status: pd.Series, event_value: Any) -> NDArray[np.bool_]:
    if event_value is None:
        return as_events(status, status)
    keys = status.astype(object).map(level_key)
    events = keys.isin([level_key(value) for value in as_list(event_value)]).to_numpy()
    if not events.any():
        raise ValueError(
            f"No patient has event_value={event_value!r}, so there are no events: "
            f"'{status.name}' holds {preview(status.unique())}."
        )
    spellings = status.astype(str).str.strip().str.lower()
    variants = ~events & spellings.isin(spellings[events])
    if variants.any():
        raise ValueError(
            f"'{status.name}' also holds {preview(status[variants].unique())}, which "
            "would count as censored. List every spelling in event_value."
        )
    censored = status[~events].unique()
    if len(censored) > 1:
        warn(f"{preview(censored)} in '{status.name}' all count as censored.")
    return events


def _refuse_informative_gaps(
    is_event: NDArray,
    has_status: NDArray,
    has_time: NDArray,
    time_columns: list,
    event: str,
) -> None:
    """Refuse to drop patients according to their status, which biases survival."""
    is_censored = has_status & ~is_event
    n_without_status = np.count_nonzero(has_time & ~has_status)
    if not is_censored.any():
        if n_without_status > max(1, _MAX_MISSING_GAP * has_time.sum()):
            raise ValueError(
                f"'{event}' is given only for events, and is empty for "
                f"{n_without_status} patients who have a time. If they are censored, "
                "fill it in for them; otherwise drop those rows."
            )
        return
    if not is_event.any():
        return
    sizes = np.array([is_event.sum(), is_censored.sum()])
    lacking = np.array([is_event[~has_time].sum(), is_censored[~has_time].sum()])
    shares = lacking / sizes
    # One patient alone is no pattern, however small the cohort.
    if np.ptp(shares) > _MAX_MISSING_GAP and lacking[shares.argmax()] > 1:
        raise ValueError(
            f"{preview(time_columns)} is missing for {lacking[0]} of {sizes[0]} events "
            f"and {lacking[1]} of {sizes[1]} censored patients, so dropping them would "
            "bias survival. If their time is in another column, list both, as in "
            "time=['days_to_death', 'days_to_last_follow_up']. If it is truly unknown, "
            "drop those rows yourself."
        )


def _refuse_overruled_event_times(
    columns: list[pd.Series], is_event: NDArray, has_status: NDArray
) -> None:
    """Refuse an order of time columns in which a last visit hides a later death."""
    is_censored = has_status & ~is_event
    for earlier, later in combinations(columns, 2):
        has_later = later.notna().to_numpy()
        if not is_censored.any() or has_later[is_censored].any():
            continue
        taken = pd.to_numeric(earlier, errors="coerce").to_numpy(np.float64)
        hidden = pd.to_numeric(later, errors="coerce").to_numpy(np.float64)
        n_early = np.count_nonzero(is_event & (taken < hidden))
        if n_early and earlier[is_censored].notna().any():
            raise ValueError(
                f"'{later.name}' is given only for events, yet {n_early} of them would "
                f"get the earlier time in '{earlier.name}', since each patient gets "
                f"the first that is present. List '{later.name}' first in time=."
            )


def _refuse_endpoints(
    X: pd.DataFrame,
    clinical: pd.DataFrame,
    outcome: Outcome,
    outcome_columns: list,
    allowed: list,
) -> None:
    columns = column_names(X.columns)
    features = pd.Index(bare_names(columns), dtype=object)
    outcome_itself = columns[features.isin(outcome_columns)]
    if len(outcome_itself):
        raise ValueError(
            f"X holds the outcome itself, as {preview(outcome_itself)}, and a model "
            "would learn it. Drop these columns, and any other endpoint, from X."
        )
    exempt = {*allowed, *columns[features.isin(allowed)]}
    endpoints = [
        name for name in find_endpoints(X, clinical, outcome) if name not in exempt
    ]
    if endpoints:
        raise ValueError(
            f"By their values, {preview(endpoints, 10)} in X belong to another "
            "endpoint, such as progression-free survival, and would give the outcome "
            "away. Drop them from X. If they were known when follow-up began, list "
            "them in not_endpoints=."
        )


def _report_dropped(
    samples: pd.Index, kept: NDArray, normal: NDArray, outcome: Outcome
) -> None:
    patients = first_rows(patient_codes(pd.DataFrame(index=samples[kept])))
    sentences = [
        f"survival_target kept {kept.sum()} of {len(kept)} samples: {len(patients)} "
        f"patients, with {outcome.event[patients].sum()} events."
    ]
    if normal.any():
        sentences.append(
            f"It dropped {normal.sum()} of normal tissue: {preview(samples[normal])}."
        )
    unknown = ~kept & ~normal
    if unknown.any():
        sentences.append(
            f"It dropped {preview(samples[unknown])}, which the clinical table lacks "
            "or gives no time or no status."
        )
    warn(" ".join(sentences))
