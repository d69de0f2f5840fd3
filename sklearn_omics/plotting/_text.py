"""Names as a figure prints them: wrapped, measured, and set along its axes."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sklearn_omics._core.blocks import split_name
from sklearn_omics._core.covariates import covariate_columns
from sklearn_omics._core.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS_PER_INCH = 72
_SHORTEST_LINE = 14  # characters
# An estimate stays on one line with its interval.
_INTERVAL = re.compile(r"(HR )?\S+ \([-\d][^()]*\)|\S+% CI in brackets")


def label_text(label: Any) -> str:
    """Write a class as text: grade 2.0, from a column with gaps, is ``2``."""
    if pd.isna(label):
        return "not known"
    return f"{label:.12g}" if isinstance(label, float) else str(label)


def wrap(name: Any, width: int = 40) -> str:
    """Break a long name into lines, at spaces, hyphens or underscores. None is cut."""
    lines = []
    for line in str(name).splitlines():
        if len(line) > width:
            # textwrap breaks at white space: a form feed adds a place, and a
            # no-break space takes one away.
            line = line.replace("_", "_\f")
            line = _INTERVAL.sub(lambda found: found[0].replace(" ", "\xa0"), line)
        lines += textwrap.wrap(line, width, replace_whitespace=False)
    return "\n".join(lines).replace("\f", "").replace("\xa0", " ")


def wrap_to(name: Any, inches: float, size: str = "small") -> str:
    """Break a text into lines no longer than this, in a font of that size."""
    n_characters = max(map(len, str(name).splitlines()), default=0)
    while True:
        text = wrap(name, max(n_characters, _SHORTEST_LINE))
        length = text_width([text], size=size) / POINTS_PER_INCH
        if length <= inches or n_characters <= _SHORTEST_LINE:
            return text
        n_characters = int(n_characters * inches / length)


def area_of(ax: Axes) -> tuple[float, float]:
    """Return the width and height of a plotting area, in inches."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def label_axes(ax: Axes, x: Any = None, y: Any = None, title: Any = None) -> None:
    """Set the axis labels and the title, in lines no longer than the axes."""
    width, height = area_of(ax)
    if x is not None:
        ax.set_xlabel(wrap_to(x, width, "medium"))
    if y is not None:
        ax.set_ylabel(wrap_to(y, height, "medium"))
    if title is not None:
        ax.set_title(wrap_to(title, width, "medium"), fontsize="medium")


def write_note(ax: Axes, note: str) -> None:
    """Explain a figure's marks in a grey line above it."""
    width, _ = area_of(ax)
    ax.set_title(wrap_to(note, width), fontsize="small", color="0.35")


def write_footnote(ax: Axes, note: str) -> None:
    """Qualify a figure's numbers in a grey line under the label of its axis."""
    if note:
        text = wrap_to(note, 1.3 * area_of(ax)[0])
        font = {"fontsize": "small", "color": "0.35", "ha": "center", "va": "top"}
        ax.annotate(text, (0.5, 0), (0, -4), ax.xaxis.label, "offset points", **font)


def font_size() -> float:
    """Return the size of small text, in points."""
    from matplotlib.font_manager import FontProperties

    return FontProperties(size="small").get_size_in_points()


def line_height() -> float:
    """Return the distance between lines of small text, in points."""
    return 1.4 * font_size()


def row_height(labels: Iterable[str]) -> float:
    """Return the inches that each row needs for the tallest of its labels."""
    n_lines = max((label.count("\n") + 1 for label in labels), default=1)
    return n_lines * line_height() / POINTS_PER_INCH


def text_width(
    texts: Iterable[str], weight: str = "normal", size: str = "small"
) -> float:
    """Return the length of the longest line of some texts, in points."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=size, weight=weight)
    lines = {line for text in texts for line in text.splitlines()}
    widths = (
        text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]
        for line in lines
    )
    # Letters are rounded to whole pixels when drawn, which can lengthen a line.
    return 1.05 * max(widths, default=0.0)


def name_columns(ax: Axes, labels: Sequence[str]) -> None:
    """Name the positions 0, 1, ... along the bottom, upright if they are crowded."""
    room = POINTS_PER_INCH * area_of(ax)[0] / max(len(labels), 1)
    rotation = 0 if text_width(labels) + 3 < room else 90
    ax.set_xticks(range(len(labels)), labels, fontsize="small", rotation=rotation)


def name_rows(ax: Axes, labels: Sequence[str]) -> None:
    """Name the positions 0, 1, ... down the left side."""
    ax.set_yticks(range(len(labels)), labels, fontsize="small")


def readable(column: Any) -> str:
    """Write ``expr:TP53`` as ``TP53 (expr)``, and ``clin:age`` as ``age``."""
    block, feature = split_name(str(column))
    if block is None or _holds_covariates(block):
        return feature
    return f"{feature} ({block})"


@lru_cache
def _holds_covariates(block: str) -> bool:
    header = Table.header(np.array([f"{block}:feature"], dtype=object))
    return len(covariate_columns(header, ask=None)) > 0
