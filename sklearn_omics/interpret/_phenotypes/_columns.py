"""The columns of a clinical table, as classes, numbers and survival endpoints."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.correlation import rank_rows
from sklearn_omics._core.ids import rows_for
from sklearn_omics._core.messages import preview, suggest, warn
from sklearn_omics._core.outcome import as_events, as_times, refuse_censoring_column
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics._core.table import as_table

_MIN_PAIRS = 10


@dataclass(frozen=True)
class Phenotype:
    """One clinical column, or one endpoint."""

    name: Any
    kind: str
    values: NDArray  # class codes, numbers or log-rank scores; NaN where missing
    levels: list | None = None
    paired: bool = False

    def by_patient(self, patient: NDArray) -> Phenotype:
        """Keep the samples to compare within patients, or else one value a patient."""
        lowest = np.full(patient.max() + 1, np.nan)
        np.fmin.at(lowest, patient, self.values)
        varies = np.bincount(patient, self.values > lowest[patient]) > 0
        enough_pairs = min(_MIN_PAIRS, np.count_nonzero(~np.isnan(lowest)) / 2)
        if varies.any() and varies.sum() >= enough_pairs:
            within = np.where(varies[patient], self.values, np.nan)
            return replace(self, values=within, paired=True)
        return replace(self, values=np.where(varies, np.nan, lowest))

    def contrasts(self, strata: NDArray) -> NDArray:
        """Return orthonormal columns, centred within strata and zero where missing."""
        observed = ~np.isnan(self.values)
        terms = self.values[observed, None]
        if self.kind == "classes":
            terms = (terms == np.unique(terms)[1:]).astype(np.float64)
        elif self.kind == "numeric":
            terms = rank_rows(terms.T).T
        left, lengths, right = np.linalg.svd(
            centred_within(terms, strata[observed]), full_matrices=False
        )
        rank = np.count_nonzero(lengths > 1e-9 * lengths[0])
        # A lone contrast rises with its term, so that the effect has the right sign.
        signs = np.where(right[:rank, 0] < 0, -1, 1)
        contrasts = np.zeros((len(observed), rank))
        contrasts[observed] = left[:, :rank] * signs
        return contrasts


def centred_within(values: NDArray, strata: NDArray) -> NDArray:
    """Subtract from each row the mean of its stratum."""
    _, codes, sizes = np.unique(strata, return_inverse=True, return_counts=True)
    sums = np.zeros((len(sizes), values.shape[1]))
    np.add.at(sums, codes, values)
    return values - (sums / sizes[:, None])[codes]


def read_phenotypes(
    phenotypes: Any,
    scores: pd.DataFrame,
    survival: Mapping[str, tuple[str, str]],
    patient: NDArray,
) -> list[Phenotype]:
    """Match a clinical table to the scores, and keep the columns that can be tested."""
    if not isinstance(survival, Mapping) or any(
        np.shape(pair) != (2,) for pair in survival.values()
    ):
        raise ValueError(
            "survival must map each endpoint to its time and status columns, as in "
            "{'os': ('os_days', 'os_event')}."
        )
    in_endpoints = [column for pair in survival.values() for column in pair]
    frame = rows_for(phenotypes, scores, "phenotypes", spare=in_endpoints)
    for name in in_endpoints:
        if name not in frame:
            raise ValueError(
                f"phenotypes has no column '{name}'. {suggest(name, frame)}"
            )
    columns = [
        _endpoint(name, frame[time], frame[status], patient)
        for name, (time, status) in survival.items()
    ]
    columns += _plain_columns(frame.drop(columns=in_endpoints))

    usable = []
    skipped = []
    for column in columns:
        if _is_testable(column, patient):
            usable.append(column)
        else:
            skipped.append(column.name)
    if skipped:
        reason = "each is constant or empty, or has nearly a class for every patient."
        if not usable:
            raise ValueError(
                f"No phenotype can be tested. Of {preview(skipped)}, {reason}"
            )
        warn(f"Skipped {preview(skipped)}: {reason}")
    return usable


def _is_testable(column: Phenotype, patient: NDArray) -> bool:
    observed = ~np.isnan(column.values)
    n_levels = len(np.unique(column.values[observed]))
    if column.kind != "classes":
        return n_levels > 1
    n_cells = len({*zip(patient[observed], column.values[observed], strict=True)})
    return 1 < n_levels <= n_cells / 2


def _plain_columns(frame: pd.DataFrame) -> Iterator[Phenotype]:
    table = as_table(frame, min_features=0)
    for position, (name, values) in enumerate(zip(frame, table.values.T, strict=True)):
        distinct = np.unique(values[~np.isnan(values)])
        if position in table.levels:
            yield Phenotype(name, "classes", values, table.levels[position])
        elif len(distinct) == 2:
            codes = np.where(np.isnan(values), np.nan, values == distinct[1])
            yield Phenotype(name, "classes", codes, distinct.tolist())
        else:
            yield Phenotype(name, "numeric", values)


def _endpoint(
    name: str, time: pd.Series, status: pd.Series, patient: NDArray
) -> Phenotype:
    """Give each patient a log-rank score: the events observed less those expected."""
    known = (time.notna() & status.notna()).to_numpy()
    scores = np.full(len(known), np.nan)
    if not known.any():
        return Phenotype(name, "survival", scores)
    try:
        refuse_censoring_column(status.name)
    except ValueError:
        raise ValueError(
            f"By its name, '{status.name}' marks the patients without an event. For "
            f"the endpoint '{name}', add a column such as 'event', in which 1 is one."
        ) from None
    outcomes = np.column_stack(
        [
            patient[known],
            as_times(time[known], time[known]),
            as_events(status[known], status[known]),
        ]
    )
    # A patient with several samples stands in the risk sets once.
    distinct, inverse = np.unique(outcomes, axis=0, return_inverse=True)
    risk_sets = RiskSets(distinct[:, 2] == 1, distinct[:, 1], ties="breslow")
    expected = risk_sets.sums(np.zeros(len(distinct))).expected
    residuals = np.empty(len(distinct))
    residuals[risk_sets.order] = risk_sets.event - expected
    scores[known] = residuals[inverse.ravel()]
    return Phenotype(name, "survival", scores)
