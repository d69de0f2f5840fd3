"""The forest plot that hazard ratios and validation cohorts share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from sklearn_omics.plotting._base import Display
from sklearn_omics.plotting._style import BLUE, GREY
from sklearn_omics.plotting._text import (
    label_axes,
    line_height,
    row_height,
    text_width,
    wrap,
    write_footnote,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_INDENT = "   "
_COLUMN_GAP = 10  # points
_WIDEST_RATIO = 200  # an interval that passes this, or its inverse, ends in an arrow


class Row(NamedTuple):
    """One line of a forest. A heading has no estimate; a summary is a diamond."""

    label: str
    kind: Literal["estimate", "heading", "reference", "summary"] = "estimate"
    estimate: float = np.nan
    low: float = np.nan
    high: float = np.nan
    cells: tuple[str, ...] = ()  # the text to the right, one a column
    is_indented: bool = False


class Scale(NamedTuple):
    """The horizontal axis of a forest."""

    label: str
    null: float | None  # the value that means no effect
    is_ratio: bool = False


class Forest(Display):
    """Estimates and their intervals, one a row, between columns of text."""

    def _rows(self) -> list[Row]:
        raise NotImplementedError

    def _scale(self) -> Scale:
        raise NotImplementedError

    def _headings(self) -> list[str]:
        """Return the headings of the columns to the right."""
        raise NotImplementedError

    def _note(self) -> str:
        """Return what a reader must know about the estimates, if anything."""
        return ""

    def _area(self) -> tuple[float, float]:
        rows = self._rows()
        return 3.0, float(_heights(rows).sum() + 0.1)

    def _draw(self, ax: Axes, **style: Any) -> None:
        rows = self._rows()
        scale = self._scale()
        heights = _heights(rows)
        places = heights.cumsum() - heights / 2
        ax.set_ylim(heights.sum() + 0.1, 0)
        _set_scale(ax, rows, scale)
        if scale.null is not None:
            ax.axvline(scale.null, color=GREY, linestyle=":", zorder=0)
        for row, place in zip(rows, places, strict=True):
            _draw_row(ax, row, place, {"color": BLUE} | style)
        _write_labels(ax, rows, places)
        _write_columns(ax, rows, places, self._headings())
        label_axes(ax, x=scale.label)
        write_footnote(ax, self._note())


def _label(row: Row) -> str:
    indent = _INDENT if row.is_indented else ""
    return "\n".join(indent + line for line in wrap(row.label).splitlines())


def _heights(rows: Sequence[Row]) -> np.ndarray:
    """Return the inches that each row takes."""
    return np.array([row_height([_label(row)]) + 0.06 for row in rows])


def _set_scale(ax: Axes, rows: Sequence[Row], scale: Scale) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

    values = np.array([[row.estimate, row.low, row.high] for row in rows], dtype=float)
    values = np.append(values, np.nan if scale.null is None else scale.null)
    values = values[~np.isnan(values)]
    if scale.is_ratio:
        values = np.log(values.clip(1 / _WIDEST_RATIO, _WIDEST_RATIO))
    margin = 0.07 * np.ptp(values) or 0.1
    limits = np.array([values.min() - margin, values.max() + margin])
    ticks = MaxNLocator(4, steps=[1, 2, 5, 10])
    if scale.is_ratio:
        ax.set_xscale("log")
        limits = np.exp(limits)
        if limits[1] > 5 * limits[0]:
            ticks = LogLocator(subs=(1, 2, 5) if limits[1] < 100 * limits[0] else (1,))
    ax.set_xlim(limits)
    ax.xaxis.set_major_locator(ticks)
    ax.xaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.tick_params(axis="x", labelsize="small")


def _draw_row(ax: Axes, row: Row, place: float, style: dict[str, Any]) -> None:
    if np.isnan(row.estimate):
        return
    left, right = ax.get_xlim()
    estimate, low, high = np.clip([row.estimate, row.low, row.high], left, right)
    color = style["color"]
    if row.kind == "summary" and not np.isnan(low):
        color = "0.15"
        heights = place + np.array([0, -0.08, 0, 0.08])
        ax.fill([low, estimate, high, estimate], heights, color=color, linewidth=0)
    else:
        marker = {"marker": "s", "markersize": 5, "linestyle": ""}
        if row.kind == "reference":
            marker["markerfacecolor"] = "white"
        if left < row.estimate < right:
            ax.plot([estimate], [place], **(marker | style))
        if not np.isnan(low):
            ax.hlines(place, low, high, color=color, linewidth=1.2)
    arrow = {"color": color, "markersize": 4, "clip_on": False}
    if row.low < left or row.estimate < left:
        ax.plot([left], [place], "<", **arrow)
    if row.high > right or row.estimate > right:
        ax.plot([right], [place], ">", **arrow)


def _write_labels(ax: Axes, rows: Sequence[Row], places: np.ndarray) -> None:
    """Name the rows flush left, as in a table."""
    labels = [_label(row) for row in rows]
    weights = ["bold" if row.kind == "heading" else "normal" for row in rows]
    widest = max(map(text_width, [[label] for label in labels], weights))
    ax.set_yticks(places, labels, fontsize="small", ha="left")
    ax.tick_params(axis="y", length=0, pad=widest + _COLUMN_GAP)
    for text, weight in zip(ax.get_yticklabels(), weights, strict=True):
        text.set_fontweight(weight)
    ax.spines["left"].set_visible(False)


def _write_columns(
    ax: Axes, rows: Sequence[Row], places: np.ndarray, headings: Sequence[str]
) -> None:
    font = {"textcoords": "offset points", "fontsize": "small"}
    by_row = ax.get_yaxis_transform()
    offset: float = _COLUMN_GAP
    for column, heading in enumerate(headings):
        cells = {
            place: row.cells[column]
            for row, place in zip(rows, places, strict=True)
            if column < len(row.cells)
        }
        above = (offset, 0.3 * line_height())
        ax.annotate(heading, (1, 1), above, ax.transAxes, fontweight="bold", **font)
        for place, cell in cells.items():
            ax.annotate(cell, (1, place), (offset, 0), by_row, va="center", **font)
        width = max(text_width(cells.values()), text_width([heading], "bold"))
        offset += width + _COLUMN_GAP
