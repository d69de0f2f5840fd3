"""What the Displays share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from sklearn_omics._core.messages import component_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GREY, RED, BLUE = "0.65", "#c0392b", "#2166ac"


class Display:
    """Holds computed numbers, and draws them on request."""

    def _draw(self, ax: Any, **style: Any) -> None:
        raise NotImplementedError

    def _layout(self) -> dict[str, Any]:
        """Return the arguments of ``plt.subplots`` for a new figure."""
        return {"figsize": (6, 4.5)}

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes or sequence of Axes, default=None
            Where to draw, one a panel. By default, a new figure.
        **style
            Passed to the matplotlib call that draws the main element.

        Returns
        -------
        self
            The display, with ``ax_`` and ``figure_`` set.
        """
        import matplotlib.pyplot as plt
        from matplotlib.text import Text

        if ax is None:
            _, ax = plt.subplots(layout="constrained", **self._layout())
        panels = np.ravel(np.array(ax, dtype=object))
        earlier = {text for panel in panels for text in panel.findobj(Text)}
        with plt.rc_context({"text.parse_math": False}):
            self._draw(ax, **style)
        for panel in panels:
            # Titles and first ticks predate the context; a $ in a name is no markup.
            for text in earlier:
                if "$" in text.get_text() and not text.get_text().startswith("$\\math"):
                    text.set_parse_math(False)
            panel.spines[["top", "right"]].set_visible(False)
        self.ax_, self.figure_ = ax, panels[0].figure
        return self


def pick_components(table: pd.DataFrame, components: Sequence[Any]) -> pd.DataFrame:
    """Return the columns of some components, given by number or by name."""
    return table[[component_name(table.columns, wanted) for wanted in components]]


def draw_origin(ax: Axes) -> None:
    """Draw the two axes of a map."""
    ax.axhline(0, color="0.85", linewidth=0.8, zorder=0)
    ax.axvline(0, color="0.85", linewidth=0.8, zorder=0)


def label_points(ax: Axes, points: pd.DataFrame, **style: Any) -> None:
    """Write each row's name beside its first two columns, moving those that collide."""
    from matplotlib.transforms import Bbox

    ax.autoscale_view()
    ax.apply_aspect()
    taken: list[Bbox] = []
    middle = np.mean(ax.get_xlim())
    for name, (x, y) in zip(points.index, points.to_numpy()[:, :2], strict=True):
        side = 1 if x < middle else -1
        text = ax.annotate(
            str(name),
            (x, y),
            (5 * side, 4),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            **({"fontsize": "small"} | style),
        )
        for lift in (4, -10, 14, -20, 24, -30, 34, -40):
            text.set_position((5 * side, lift))
            if not text.get_window_extent().count_overlaps(taken):
                break
        taken.append(text.get_window_extent())
        if abs(lift) > 10:
            leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5}
            ax.annotate(
                "", (x, y), text.xyann, textcoords="offset points", arrowprops=leader
            )


def format_p(p_value: float) -> str:
    """Write a p-value for a plot."""
    return "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.2g}"
