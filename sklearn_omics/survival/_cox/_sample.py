"""Patients and their terms, arranged as the Cox solver takes them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sklearn_omics._core.messages import preview
from sklearn_omics._core.patients import first_rows, has_repeats, mean_by_patient
from sklearn_omics._core.ridge.cases import case_codes
from sklearn_omics._core.risk_sets import RiskSets
from sklearn_omics.survival._cox._solver import (
    CollinearError,
    NoMaximumError,
    TooManyTermsError,
)


class Sample(NamedTuple):
    """The terms that vary, centred and in the order of the risk sets."""

    terms: NDArray  # their positions among all the terms
    design: NDArray
    risk_sets: RiskSets
    patients: NDArray | None  # each row's patient, if any has several rows

    @classmethod
    def arrange(cls, values: NDArray, risk_sets: RiskSets, patients: NDArray) -> Sample:
        """Arrange complete values, whose rows are in the caller's order."""
        design = values[risk_sets.order].astype(np.float64, order="C", copy=False)
        design -= design[0].copy()  # constant terms become exactly zero
        terms = np.einsum("ij,ij->j", design, design).nonzero()[0]
        if len(terms) < design.shape[1]:
            design = design.take(terms, axis=1)
        design -= np.ones(len(design)) @ design / len(design)
        ordered = patients[risk_sets.order] if has_repeats(patients) else None
        return cls(terms, design, risk_sets, ordered)

    def by_patient(self) -> Sample:
        """Average each patient's rows, which would otherwise pass for replication."""
        if self.patients is None:
            return self
        rows = self.risk_sets
        cases = case_codes(self.patients, rows.event, rows.time, rows.stratum)
        first = first_rows(cases)
        stratum = None if rows.stratum is None else rows.stratum[first]
        merged = RiskSets(rows.event[first], rows.time[first], stratum, ties=rows.ties)
        design = mean_by_patient(self.design, cases)[merged.order]
        return Sample(self.terms, design, merged, None)

    def variances(self) -> NDArray:
        """Return each term's variance within strata, which is all that a fit sees."""
        overall = np.einsum("ij,ij->j", self.design, self.design)
        bounds = self.risk_sets.stratum_bounds
        sums = np.add.reduceat(self.design, bounds[:-1])
        within = overall - (1 / np.diff(bounds)) @ np.square(sums)
        # A term that is constant within every stratum still needs a penalty.
        return np.where(within > 1e-10 * overall, within, overall) / len(self.design)

    def explain(self, error: NoMaximumError, names: NDArray) -> str:
        """Say why the likelihood has no single maximum; `names` has all the terms."""
        if isinstance(error, TooManyTermsError):
            return (
                f"{len(error.columns):,} unpenalised terms are too many for "
                f"{len(self.design)} patients."
            )
        culprits = preview(names[self.terms[error.columns]])
        if isinstance(error, CollinearError):
            fault = "collinear" if len(error.columns) > 1 else "constant"
            return f"These terms are {fault} among the patients at risk: {culprits}."
        return (
            "The fit diverges, because these terms order the events perfectly or mark "
            f"patients without any: {culprits}."
        )
