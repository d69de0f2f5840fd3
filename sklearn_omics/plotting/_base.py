"""The frame of every Display: a figure sized around what is drawn in it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sklearn_omics._core.messages import component_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PADDING = 0.15  # inches of white round each panel's labels


class Display:
    """Holds computed numbers, and draws them on request.

    A subclass says how large its plotting area should be, and draws in it. A new
    figure then grows round the labels, so that long names never squeeze the data.
    """

    def _area(self) -> tuple[float, float]:
        """Return the width and height of one panel without its labels, in inches."""
        return 4.6, 3.6

    def _n_panels(self) -> int:
        return 1

    def _draw(self, ax: Any, **style: Any) -> None:
        raise NotImplementedError

    def _name_points(self, ax: Any) -> None:
        """Add the labels that can only be placed once the layout is settled."""

    def plot(self, ax: Any = None, **style: Any) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : Axes or sequence of Axes, default=None
            Where to draw, one a panel. By default, a new figure that is as large as
            the labels need.
        **style
            Passed to the matplotlib call that draws the main element.

        Returns
        -------
        self
            The display, with ``ax_`` and ``figure_`` set.
        """
        is_new = ax is None
        if is_new:
            ax = self._new_axes()
        panels = np.ravel(np.array(ax, dtype=object))
        if len(panels) != self._n_panels():
            raise ValueError(
                f"ax must hold {self._n_panels()} Axes, one for each panel; got "
                f"{len(panels)}."
            )
        figure = panels[0].figure
        earlier = {} if is_new else _texts(figure)
        self._draw(panels[0] if len(panels) == 1 else panels, **style)
        _keep_new_text_plain(figure, earlier)
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
        if is_new:
            _grow_round_labels(figure, panels)
        self._name_points(panels[0])
        self.ax_ = ax
        self.figure_ = figure
        return self

    def _new_axes(self) -> Any:
        """Make a figure that is all plotting area."""
        import matplotlib.pyplot as plt

        width, height = self._area()
        _, ax = plt.subplots(
            ncols=self._n_panels(),
            figsize=(width * self._n_panels(), height),
            layout="none",
            gridspec_kw={"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0},
        )
        return ax


def _texts(figure: Figure) -> dict[Any, str]:
    from matplotlib.text import Text

    return {text: text.get_text() for text in figure.findobj(Text)}


def _keep_new_text_plain(figure: Figure, earlier: dict[Any, str]) -> None:
    """Stop a dollar sign in a name from being read as markup."""
    for text, content in _texts(figure).items():
        is_tick_number = content.startswith(r"$\mathdefault")
        if "$" in content and content != earlier.get(text) and not is_tick_number:
            text.set_parse_math(False)


def _grow_round_labels(figure: Figure, panels: NDArray) -> None:
    boxes = [panel.get_tightbbox() for panel in panels]
    width = sum(box.width for box in boxes) / figure.dpi
    height = (max(box.y1 for box in boxes) - min(box.y0 for box in boxes)) / figure.dpi
    figure.set_size_inches(width + _PADDING * len(panels), height + _PADDING)
    figure.set_layout_engine("compressed")


def pick_components(table: pd.DataFrame, components: Sequence[Any]) -> pd.DataFrame:
    """Return the columns of some components, given by number or by name."""
    return table[[component_name(table.columns, wanted) for wanted in components]]


def pick_component(table: pd.DataFrame, component: Any) -> pd.Series:
    """Return the column of one component, given by number or by name."""
    return table[component_name(table.columns, component)]


def in_model_order(components: Iterable[Any]) -> list[Any]:
    """Sort names such as ``sfm10`` and ``sfm2`` by number, so major factors lead."""
    return sorted(components, key=lambda name: (len(str(name)), str(name)))
