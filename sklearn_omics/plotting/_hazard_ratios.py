"""The forest plot of a Cox model."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.messages import check_count
from sklearn_omics._core.models import last_step, walk
from sklearn_omics.plotting._forest import Forest, Row, Scale
from sklearn_omics.plotting._numbers import (
    format_interval,
    format_p,
    interval_name,
    ratio_format,
)
from sklearn_omics.plotting._samples import outcomes_for, with_ids_of
from sklearn_omics.plotting._text import label_text, readable
from sklearn_omics.preprocessing import WithCovariates
from sklearn_omics.survival import BlockRidgeCox, CoxRegression

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The sign between a feature and its level, which is not the one in "age>=65".
_LEVEL_SIGN = re.compile(r"(?<![<>!])=")


@dataclass(eq=False)
class HazardRatioDisplay(Forest):
    """A forest plot of hazard ratios and their intervals.

    The levels of a categorical feature stand under its name, the reference first.

    Parameters
    ----------
    summary : DataFrame
        As from :meth:`~sklearn_omics.survival.CoxRegression.summary`.
    confidence_level : float, default=None
        The coverage of its intervals, for the heading.
    n_terms : int, default=None
        How many terms the model has, if `summary` holds only some.

    Examples
    --------
    >>> from sksurv.datasets import load_whas500
    >>> from sklearn_omics.plotting import HazardRatioDisplay
    >>> from sklearn_omics.survival import CoxRegression
    >>> X, y = load_whas500()
    >>> len(HazardRatioDisplay.from_estimator(CoxRegression().fit(X, y)).summary)
    14
    """

    summary: pd.DataFrame
    confidence_level: float | None = None
    n_terms: int | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any = None,
        y: Any = None,
        *,
        max_terms: int = 30,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a Cox model's summary.

        Parameters
        ----------
        estimator : estimator
            A fitted :class:`~sklearn_omics.survival.CoxRegression` or
            :class:`~sklearn_omics.survival.BlockRidgeCox`, or a Pipeline or search
            that ends in one. A penalised fit has no intervals.
        X : DataFrame or array-like of shape (n_samples, n_features), default=None
            Independent patients on whom to refit the terms.
        y : structured array or DataFrame of shape (n_samples,), default=None
            Their outcomes, matched by id.
        max_terms : int, default=30
            Of more terms than this, show those with the largest coefficients: for a
            penalised fit, the largest for one SD of the feature.
        ax : Axes, default=None
            Where to draw.

        Returns
        -------
        HazardRatioDisplay
            The display, drawn.
        """
        check_count(max_terms, "max_terms")
        X = with_ids_of(y, X)
        cox, terms = last_step(estimator, X)
        if not isinstance(cox, CoxRegression | BlockRidgeCox):
            raise TypeError(
                f"The model ends in {type(cox).__name__}, which has no table of hazard "
                "ratios. End it with CoxRegression or BlockRidgeCox."
            )
        if X is not None and y is not None:
            y = outcomes_for(y, X)
        summary = cox.summary(terms, y, confidence_level=0.95)
        summary["reference"] = _with_encoded_references(summary["reference"], estimator)
        sizes = summary.get("coef_per_sd", summary["coef"]).abs()
        ranks = sizes.rank(method="first", ascending=False, na_option="bottom")
        return cls(summary[ranks <= max_terms], 0.95, len(summary)).plot(ax)

    def _is_tested(self) -> bool:
        return "p_value" in self.summary

    def _scale(self) -> Scale:
        return Scale("Hazard ratio", null=1, is_ratio=True)

    def _headings(self) -> list[str]:
        if not self._is_tested():
            return ["Hazard ratio"]
        return [f"Hazard ratio ({interval_name(self.confidence_level)})", "p"]

    def _note(self) -> str:
        notes = []
        if (self.n_terms or 0) > len(self.summary):
            notes.append(f"The largest {len(self.summary)} of {self.n_terms:,} terms")
        if self.summary.columns.name:
            notes.append(self.summary.columns.name)
        return "; ".join(notes)

    def _rows(self) -> list[Row]:
        columns = ["hazard_ratio", "ci_low", "ci_high", "p_value", "reference"]
        table = self.summary.reindex(columns=columns)
        rows = []
        heading = None
        for term, *numbers, reference in table.itertuples():
            if pd.isna(reference):
                rows.append(_estimate(readable(term), *numbers))
                heading = None
                continue
            feature, level = _LEVEL_SIGN.split(term, maxsplit=1)
            if feature != heading:
                heading = feature
                rows.append(Row(readable(feature), "heading"))
                rows.append(_reference(reference))
            rows.append(_estimate(level, *numbers)._replace(is_indented=True))
        return rows


def _with_encoded_references(references: pd.Series, model: Any) -> pd.Series:
    """Add the reference levels of the terms that an earlier step made indicators."""
    encoded: dict[str, Any] = {}
    for visit in walk(model):
        if isinstance(visit.step, WithCovariates):
            encoded |= visit.step.reference_levels_
    levels = [encoded.get(term, level) for term, level in references.items()]
    return pd.Series(levels, references.index, dtype=object)


def _reference(level: Any) -> Row:
    return Row(
        label_text(level), "reference", 1, cells=("reference",), is_indented=True
    )


def _estimate(label: str, ratio: float, low: float, high: float, p_value: float) -> Row:
    cells = [format_interval(ratio, low, high, spec=ratio_format(ratio, low, high))]
    if not np.isnan(p_value):
        cells.append(format_p(p_value))
    return Row(label, "estimate", ratio, low, high, tuple(cells))
