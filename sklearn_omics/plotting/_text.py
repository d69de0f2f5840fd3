"""Names and numbers as a figure prints them, and where they go."""

from __future__ import annotations

import io
import textwrap
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.blocks import split_name
from sklearn_omics._core.covariates import covariate_columns
from sklearn_omics._core.messages import preview, warn
from sklearn_omics._core.table import Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes

POINTS_PER_INCH = 72
_CHARACTERS_PER_INCH = 12  # of matplotlib's default font, with room for capitals


def label_text(label: Any) -> str:
    """Write a class as text: grade 2.0, from a column with gaps, is ``2``."""
    if pd.isna(label):
        return "not known"
    return f"{label:.12g}" if isinstance(label, float) else str(label)


def wrap(name: Any, width: int = 40) -> str:
    """Break a long name into lines, at spaces, hyphens or underscores. None is cut."""
    text = str(name)
    if len(text) <= width:
        return text
    # textwrap breaks at white space, so a form feed marks each further place.
    lines = textwrap.wrap(text.replace("_", "_\f"), width, replace_whitespace=False)
    return "\n".join(lines).replace("\f", "")


def wrap_to(name: Any, inches: float) -> str:
    """Break a title or an axis label into lines of about this length."""
    return wrap(name, max(int(inches * _CHARACTERS_PER_INCH), 12))


def area_of(ax: Axes) -> tuple[float, float]:
    """Return the width and height of a plotting area, in inches."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def label_axes(ax: Axes, x: Any = None, y: Any = None, title: Any = None) -> None:
    """Set the axis labels and the title, in lines no longer than the axes."""
    width, height = area_of(ax)
    if x is not None:
        ax.set_xlabel(wrap_to(x, width))
    if y is not None:
        ax.set_ylabel(wrap_to(y, height))
    if title is not None:
        ax.set_title(wrap_to(title, width), fontsize="medium")


def write_note(ax: Axes, note: str) -> None:
    """Explain a figure's marks in a grey line above it."""
    width, _ = area_of(ax)
    ax.set_title(wrap_to(note, 1.2 * width), fontsize="small", color="0.35")


def write_footnote(ax: Axes, note: str) -> None:
    """Qualify a figure's numbers in a grey line under the label of its axis."""
    if note:
        text = wrap_to(note, 1.6 * area_of(ax)[0])
        font = {"fontsize": "small", "color": "0.35", "ha": "center", "va": "top"}
        ax.annotate(text, (0.5, 0), (0, -4), ax.xaxis.label, "offset points", **font)


def _font_size() -> float:
    from matplotlib.font_manager import FontProperties

    return FontProperties(size="small").get_size_in_points()


def line_height() -> float:
    """Return the distance between lines of small text, in points."""
    return 1.4 * _font_size()


def row_height(labels: Iterable[str]) -> float:
    """Return the inches that each row needs for the tallest of its labels."""
    n_lines = max((label.count("\n") + 1 for label in labels), default=1)
    return n_lines * line_height() / POINTS_PER_INCH


def text_width(texts: Iterable[str], weight: str = "normal") -> float:
    """Return the length of the longest line in small text, in points."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size="small", weight=weight)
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


def format_p(p_value: float) -> str:
    """Write a p-value without its name, as in a column of a table."""
    return "< 0.0001" if p_value < 1e-4 else f"{p_value:#.2g}"


def state_p(p_value: float) -> str:
    """Write a p-value with its name, as in a sentence."""
    return "p < 0.0001" if p_value < 1e-4 else f"p = {format_p(p_value)}"


def format_interval(
    estimate: float, low: float = np.nan, high: float = np.nan, *, spec: str = ".2f"
) -> str:
    """Write an estimate, with its interval if it has one."""
    if np.isnan(low) or np.isnan(high):
        return f"{estimate:{spec}}"
    return f"{estimate:{spec}} ({low:{spec}} to {high:{spec}})"


def ratio_format(*ratios: float) -> str:
    """Choose two decimals, unless they would print a ratio as 0.00 or 1.00."""
    distances = np.abs(np.log([ratio for ratio in ratios if ratio > 0]))
    if distances.max(initial=0) > np.log(200):
        return ".3g"
    if distances.max(initial=0) < 0.002:
        return ".5f"
    return ".3f" if distances.max() < 0.05 else ".2f"


def name_points(
    ax: Axes,
    points: pd.DataFrame,
    *,
    colors: Sequence[Any] | None = None,
    others: Any = None,
) -> None:
    """Write each row's name near its two coordinates, with a line that leads there.

    No name covers another or leaves the axes. Where there is room, none covers
    the `others` either, which are the coordinates of unnamed points.
    """
    if points.empty:
        return
    named = points.to_numpy(float)
    everything = named if others is None else np.vstack([named, np.asarray(others)])
    # Each attempt reaches further than the last, and avoids less.
    attempts = [(everything, 0.2, True), (named, 0.45, True), (named, 1.0, False)]
    for obstacles, reach, untangled in attempts:
        texts, lines = _allocate(ax, points, colors, obstacles, reach, untangled)
        unplaced = points.index[[text is None for text in texts]]
        if unplaced.empty:
            return
        if untangled:
            for artist in filter(None, [*texts, *lines]):
                artist.remove()
    warn(
        f"There is no room to name {preview(unplaced)}. Ask for fewer labels, or pass "
        "a larger ax."
    )


def _allocate(
    ax: Axes,
    points: pd.DataFrame,
    colors: Sequence[Any] | None,
    obstacles: NDArray,
    reach: float,
    untangled: bool,
) -> tuple[list[Any], list[Any]]:
    """Place the names within `reach`, a share of the width; None where none fits."""
    import textalloc

    # The library prints a line when it places nothing, which the caller then mends.
    with redirect_stdout(io.StringIO()):
        _, _, texts, lines = textalloc.allocate(
            ax,
            points.iloc[:, 0].to_numpy(float),
            points.iloc[:, 1].to_numpy(float),
            [wrap(label_text(name), 28) for name in points.index],
            x_scatter=obstacles[:, 0],
            y_scatter=obstacles[:, 1],
            textsize=_font_size(),
            textcolor="black" if colors is None else list(colors),
            linecolor="0.45",
            linewidth=0.5,
            max_distance=reach,
            nbr_candidates=300 if untangled else 2000,
            avoid_label_lines_overlap=untangled,
            draw_all=False,
            plot_kwargs={"scalex": False, "scaley": False, "zorder": 2},
            va="bottom",
            bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
            in_layout=False,
            parse_math=False,
            zorder=5,
        )
    return texts, lines
