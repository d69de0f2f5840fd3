"""Colours, and the keys that explain them. A key never covers the data."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sklearn_omics._core.messages import preview
from sklearn_omics.plotting._text import (
    POINTS_PER_INCH,
    area_of,
    label_text,
    line_height,
    text_width,
    wrap,
    wrap_to,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY = "0.65"
RED = "#c0392b"
BLUE = "#2166ac"
AMBER = "#e69f00"
# After Okabe and Ito: readers with colour blindness can tell these apart. Red and
# blue come last, since they stand for up and down in the same figures.
PALETTE = ("#009e73", AMBER, "#cc79a7", "#56b4e9", "#222222", "#d55e00", BLUE)

_MISSING_COLOR = "0.8"
_MAX_CLASSES = 40
_KEY_GAP = 0.15  # inches from the axes to the first key
_KEY_WIDTH = 0.95  # inches of a colour bar with its labels
_MAX_NUMBERED_CLASSES = 10
_BAR_HEIGHT = 1.6
_LEGEND: dict[str, Any] = {
    "frameon": False,
    "fontsize": "small",
    "title_fontsize": "small",
    "alignment": "left",
    "borderaxespad": 0,
    "borderpad": 0,
}


def distinct_colors(n_colors: int) -> list[Any]:
    """Return so many colours, all different."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    if n_colors <= len(PALETTE):
        return list(PALETTE[:n_colors])
    return [to_hex(color) for color in colormaps["turbo"](np.linspace(0, 1, n_colors))]


class HueColors:
    """The colours of some samples' classes, or of a measurement on them."""

    def __init__(self, hue: pd.Series) -> None:
        from matplotlib import colormaps
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import Normalize

        self._name = hue.name if isinstance(hue.name, str) else None
        self.is_continuous = (
            hue.dtype.kind in "fiu" and hue.nunique() > _MAX_NUMBERED_CLASSES
        )
        if self.is_continuous:
            colormap = colormaps["viridis"].with_extremes(bad=_MISSING_COLOR)
            self._scale = ScalarMappable(Normalize(hue.min(), hue.max()), colormap)
            return
        _, classes = pd.factorize(hue, sort=True)
        if len(classes) > _MAX_CLASSES:
            raise ValueError(
                f"hue has {len(classes):,} classes, such as {preview(classes[:3])}, "
                f"and colours can tell at most {_MAX_CLASSES} apart. Merge the rare "
                "ones, or give a measurement as numbers."
            )
        names = [label_text(label) for label in classes]
        self._classes = dict(zip(names, distinct_colors(len(names)), strict=True))
        if hue.isna().any():
            self._classes[label_text(None)] = _MISSING_COLOR

    def of(self, hue: pd.Series) -> list[Any]:
        """Return the colour of each value."""
        if self.is_continuous:
            return list(self._scale.to_rgba(hue.to_numpy(float, na_value=np.nan)))
        return [self._classes[label_text(label)] for label in hue]

    def draw_key(
        self, ax: Axes, *, column: int = 0, more: Mapping[str, Any] | None = None
    ) -> None:
        """Explain the colours, and `more` marks, after `column` colour bars."""
        from matplotlib.patches import Patch

        if self.is_continuous:
            draw_colorbar(ax, self._scale, self._name or "", column=column)
            legend_beside(ax, more or {}, column=column + 1)
            return
        keys = {name: Patch(facecolor=color) for name, color in self._classes.items()}
        legend_beside(ax, {**keys, **(more or {})}, title=self._name, column=column)


def _inches_from(ax: Axes, corner: tuple[float, float]) -> Any:
    """Return the coordinates that count inches from a corner of the axes."""
    from matplotlib.transforms import ScaledTranslation

    return ax.figure.dpi_scale_trans + ScaledTranslation(*corner, ax.transAxes)


def _entries(ax: Axes) -> dict[str, Any]:
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


def legend_beside(
    ax: Axes,
    entries: Mapping[str, Any] | None = None,
    *,
    title: Any = None,
    column: int = 0,
) -> None:
    """Put a legend to the right, after `column` colour bars, as tall as the axes."""
    entries = _entries(ax) if entries is None else entries
    if not entries:
        return
    labels = [wrap(label, 30) for label in entries]
    title = None if title is None else wrap(title, 30)
    n_lines = sum(label.count("\n") + 1.2 for label in labels)
    height = area_of(ax)[1]
    lines_per_inch = POINTS_PER_INCH / line_height()
    if n_lines + 4 < (height - _BAR_HEIGHT) * lines_per_inch:
        column = 0  # it fits above the colour bars
    room = max(height * lines_per_inch - 2, 4)
    ax.legend(
        entries.values(),
        labels,
        title=title,
        ncols=int(np.ceil(n_lines / room)),
        loc="upper left",
        bbox_to_anchor=(_KEY_GAP + column * _KEY_WIDTH, 0),
        bbox_transform=_inches_from(ax, (1, 1)),
        **_LEGEND,
    )


def legend_below(
    ax: Axes, *, title: str | None = None, drop: float = 0, n_columns: int = 1
) -> None:
    """Put a legend beneath the axis label, and a further `drop` points down."""
    entries = _entries(ax)
    if not entries:
        return
    width, _ = area_of(ax)
    handle = 2.8 * line_height() / POINTS_PER_INCH
    drop += 3.2 * line_height()
    ax.legend(
        entries.values(),
        [wrap_to(label, width / n_columns - handle) for label in entries],
        title=None if title is None else wrap_to(title, width),
        ncols=n_columns,
        loc="upper center",
        bbox_to_anchor=(0, -drop / POINTS_PER_INCH),
        bbox_transform=_inches_from(ax, (0.5, 0)),
        **_LEGEND,
    )


def legend_under_curves(ax: Axes, *, title: str | None = None) -> bool:
    """Put a legend in the lower right corner of a unit square of rising curves.

    Return whether it fits beneath all of them. If not, nothing is drawn.
    """
    if len(ax.figure.axes) > 1:
        return False  # a neighbour's labels may yet shrink these axes
    entries = _entries(ax)
    texts = [*entries, title or ""]
    n_lines = sum(len(text.splitlines()) for text in texts) + 0.3 * len(entries)
    side = POINTS_PER_INCH * min(area_of(ax))
    left = 1 - (text_width(texts) + 3.2 * line_height()) / side
    top = (n_lines + 0.5) * line_height() / side
    if left < 0 or any(np.interp(left, *line.get_data()) < top for line in ax.lines):
        return False
    style = _LEGEND | {"borderaxespad": 0.5}
    ax.legend(entries.values(), entries, title=title, loc="lower right", **style)
    return True


def draw_colorbar(
    ax: Axes, mappable: Any, label: Any, *, column: int = 0, **options: Any
) -> None:
    """Put a colour bar to the right, after `column` others."""
    height = min(area_of(ax)[1], _BAR_HEIGHT)
    bounds = (_KEY_GAP + column * _KEY_WIDTH, 0, 0.13, height)
    bar = ax.inset_axes(bounds, transform=_inches_from(ax, (1, 0)))
    colorbar = ax.figure.colorbar(mappable, cax=bar, **options)
    colorbar.set_label(wrap_to(label, height), fontsize="small")
    colorbar.outline.set_visible(False)
    bar.tick_params(labelsize="small")
    bar.locator_params(nbins=4)


def draw_origin(ax: Axes) -> None:
    """Draw the two axes of a map."""
    ax.axhline(0, color="0.85", linewidth=0.8, zorder=0)
    ax.axvline(0, color="0.85", linewidth=0.8, zorder=0)


def sign_colors(values: Any) -> Any:
    """Return red for each positive value and blue for each other."""
    return np.where(np.asarray(values) > 0, RED, BLUE)
