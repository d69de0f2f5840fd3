"""Naming the points of a map, so that no name covers another."""

from __future__ import annotations

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.messages import preview, warn
from sklearn_omics.plotting._text import area_of, font_size, label_text, wrap

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_POINT_NAME: dict[str, Any] = {
    "fontsize": "small",
    "va": "bottom",
    "bbox": {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
    "in_layout": False,
    "parse_math": False,
    "zorder": 5,
}
_LEADER: dict[str, Any] = {
    "color": "0.45",
    "linewidth": 0.5,
    "scalex": False,
    "scaley": False,
}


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
    # Drawing settles the size and the limits of the axes.
    ax.figure.canvas.figure.draw_without_rendering()
    named = points.to_numpy(float)
    names = [wrap(label_text(name), 28) for name in points.index]
    everything = named if others is None else np.vstack([named, np.asarray(others)])
    # Each attempt reaches further than the last, and avoids less.
    for obstacles, reach in ((everything, 0.2), (named, 0.45), (named, 1.0)):
        texts, leaders = _allocate(ax, named, names, obstacles, reach)
        if None not in texts:
            break
    for row, (text, leader) in enumerate(zip(texts, leaders, strict=True)):
        if text is not None:
            color = "black" if colors is None else colors[row]
            alignment = {"ha": text.get_horizontalalignment(), "color": color}
            ax.text(*text.get_position(), names[row], **alignment, **_POINT_NAME)
        if leader is not None:
            ax.plot(*leader.get_data(), **_LEADER)
    unplaced = points.index[[text is None for text in texts]]
    if len(unplaced):
        warn(
            f"There is no room to name {preview(unplaced)}. Ask for fewer labels, or "
            "pass a larger ax."
        )


def _allocate(
    ax: Axes, points: NDArray, names: list[str], obstacles: NDArray, reach: float
) -> tuple[list[Any], list[Any]]:
    """Place names within `reach`, a share of the width, on an empty copy of the axes.

    Return each one's text and leading line, or None where there is no room.
    """
    import textalloc
    from matplotlib.figure import Figure

    figure = Figure(area_of(ax), ax.figure.dpi, layout="none")
    copy = figure.add_axes((0, 0, 1, 1), xlim=ax.get_xlim(), ylim=ax.get_ylim())
    copy.set_axis_off()
    is_last_resort = reach >= 1
    # The library prints a line when it places nothing, which the caller then mends.
    with redirect_stdout(io.StringIO()):
        _, _, texts, leaders = textalloc.allocate(
            copy,
            points[:, 0],
            points[:, 1],
            names,
            x_scatter=obstacles[:, 0],
            y_scatter=obstacles[:, 1],
            textsize=font_size(),
            max_distance=reach,
            nbr_candidates=2000 if is_last_resort else 300,
            avoid_label_lines_overlap=not is_last_resort,
            draw_all=False,
            va="bottom",
            parse_math=False,
        )
    return texts, leaders
