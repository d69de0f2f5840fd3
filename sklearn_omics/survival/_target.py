"""Building a survival outcome from a clinical table."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import as_list, bare_names
from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.messages import check_number, preview, suggest, warn
from sklearn_omics._core.outcome import Outcome, as_events, as_outcome, as_times
from sklearn_omics._core.table import (
    MISSING_MARKERS,
    as_pandas,
    column_names,
    level_key,
)

_UNKNOWN = {*MISSING_MARKERS, "unknown"}


def survival_target(
    X: Any,
    clinical: pd.DataFrame,
    *,
    time: str,
    event: str,
    event_value: Any = None,
    time_scale: float = 1.0,
) -> tuple[Any, NDArray]:
    """Return the samples that have a usable outcome, and that outcome.

    Samples are matched by id. A warning names those that were dropped.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_features)
        Features, indexed by sample id.
    clinical : DataFrame
        Clinical data, indexed by sample id, in any order.
    time : str
        The column of follow-up times. Zero is kept; a negative time is an error.
    event : str
        The column that says whether the event was seen: booleans, 0/1, or
        cBioPortal's ``1:DECEASED``.
    event_value : scalar or list, default=None
        The status, or statuses, that mean an event, for any other coding.
    time_scale : float, default=1.0
        Multiplies the times: 365.25 turns years into days.

    Returns
    -------
    X : DataFrame of shape (n_kept, n_features)
        The rows with an outcome, in their order.
    y : structured array of shape (n_kept,)
        Fields ``event`` and ``time``, as scikit-survival has them.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn_omics.survival import survival_target
    >>> X = pd.DataFrame({"TP53": [7.1, 5.2]}, index=["p1", "p2"])
    >>> clinical = pd.DataFrame(
    ...     {"days": [90, 400], "status": ["Dead", "Alive"]}, index=["p2", "p1"]
    ... )
    >>> X, y = survival_target(
    ...     X, clinical, time="days", event="status", event_value="Dead"
    ... )
    >>> y.tolist()
    [(False, 400.0), (True, 90.0)]
    """
    check_number(time_scale, "time_scale", closed=False)
    X, clinical = as_pandas(X), as_pandas(clinical)
    if not isinstance(clinical, pd.DataFrame):
        raise TypeError(
            "clinical must be a DataFrame with the sample ids in its index."
        )
    for parameter, name in {"time": time, "event": event}.items():
        if name not in clinical.columns:
            raise ValueError(
                f"{parameter}='{name}' is no column of the clinical table. "
                + suggest(name, clinical.columns)
            )
    _refuse_outcome_among_features(X, [time, event])

    rows = rows_for(clinical, X, "the clinical table")
    rows = rows[[event, time]]
    unknown = rows.astype(object).map(
        lambda cell: str(cell).strip().lower() in _UNKNOWN
    )
    usable = (rows.notna() & ~unknown).all(axis=1).to_numpy(bool)
    kept = rows[usable]
    status = _decode(kept[event], event_value)
    outcome = as_outcome(Outcome(status, as_times(kept[time], kept) * time_scale))
    if not usable.all():
        warn(
            f"survival_target kept {usable.sum()} of {len(usable)} samples. It dropped "
            f"{preview(rows.index[~usable])}, which the clinical table lacks or gives "
            f"no '{time}' or no '{event}'."
        )
    return X[usable], outcome.to_structured()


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
    if (variants := ~events & spellings.isin(spellings[events])).any():
        raise ValueError(
            f"'{status.name}' also holds {preview(status[variants].unique())}, which "
            "would count as censored. List every spelling in event_value."
        )
    if len(censored := status[~events].unique()) > 1:
        warn(f"{preview(censored)} in '{status.name}' all count as censored.")
    return events


def _refuse_outcome_among_features(X: Any, names: list[str]) -> None:
    if not isinstance(X, pd.DataFrame):
        return
    columns = column_names(X.columns)
    if len(leaked := columns[np.isin(bare_names(columns), names)]):
        raise ValueError(
            f"X holds the outcome itself, as {preview(leaked)}, and a model would "
            "learn it. Drop these columns, and any other endpoint, from X."
        )
