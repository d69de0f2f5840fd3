"""The parts of a features-by-samples heat map: cells, class track and tree."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster import hierarchy

from sklearn_omics.plotting._base import Display
from sklearn_omics.plotting._style import HueColors, draw_colorbar
from sklearn_omics.plotting._text import (
    POINTS_PER_INCH,
    area_of,
    label_axes,
    line_height,
    name_columns,
    name_rows,
    row_height,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

TRACK_HEIGHT = 0.2  # inches
TREE_HEIGHT = 0.7
_MAX_NAMED_ROWS = 60
_MAX_NAMED_COLUMNS = 32


def draw_cells(ax: Axes, values: pd.DataFrame, **style: Any) -> AxesImage:
    """Draw a table with its first row on top, and its missing values in grey."""
    # Without smoothing, rows thinner than a pixel would be skipped, not averaged.
    interpolation = "nearest" if max(values.shape) <= 400 else "antialiased"
    defaults = {"cmap": "RdBu_r", "aspect": "auto", "interpolation": interpolation}
    image = ax.imshow(values.to_numpy(float, na_value=np.nan), **(defaults | style))
    image.set_cmap(image.get_cmap().with_extremes(bad="0.7"))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return image


def name_samples(ax: Axes, samples: pd.Index) -> None:
    """Name the samples along the bottom if they have room, and else count them."""
    room = POINTS_PER_INCH * area_of(ax)[0] / len(samples)
    if room >= 0.9 * line_height():
        name_columns(ax, [str(sample) for sample in samples])
    else:
        ax.set(xticks=[], xlabel=f"{len(samples):,} samples")


def z_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Give each column a mean of zero and, unless it is constant, an SD of one."""
    spread = table.std()
    return (table - table.mean()) / spread.where(spread > 0, 1)


def ward_tree(rows: pd.DataFrame) -> NDArray | None:
    """Cluster the rows by Ward's method. A missing value counts as zero."""
    return hierarchy.ward(rows.fillna(0).to_numpy()) if len(rows) > 1 else None


def leaf_order(tree: NDArray | None) -> NDArray:
    """Return the rows of a Ward tree, from its first leaf to its last."""
    return np.zeros(1, dtype=int) if tree is None else hierarchy.leaves_list(tree)


class Header:
    """The strip above a heat map, in which a class track and a tree are stacked.

    It lies inside the axes, so that it follows the columns wherever they go.
    """

    def __init__(
        self, ax: Axes, shape: tuple[int, int], *, has_track: bool, has_tree: bool
    ) -> None:
        self._ax = ax
        n_rows, n_columns = shape
        inches = header_height(has_track=has_track, has_tree=has_tree)
        self._rows_per_inch = n_rows / max(area_of(ax)[1] - inches, 0.2)
        self._top = -0.5  # rows count downwards, so the header is at negative rows
        ax.set_xlim(-0.5, n_columns - 0.5)
        ax.set_ylim(n_rows - 0.5, self._top - inches * self._rows_per_inch)

    def draw_track(self, colors: list[Any]) -> None:
        """Colour a cell above each column."""
        from matplotlib.colors import to_rgba_array

        height = TRACK_HEIGHT * self._rows_per_inch
        rows = self._top - height * np.array([0.2, 0.9])
        columns = np.arange(len(colors) + 1) - 0.5
        self._ax.pcolormesh(columns, rows, to_rgba_array(colors)[None])
        self._top -= height

    def draw_tree(self, tree: NDArray) -> None:
        """Draw a linkage whose leaves are the columns, in their order."""
        from matplotlib.collections import LineCollection

        lines = hierarchy.dendrogram(tree, no_plot=True)
        # SciPy puts the leaves at 5, 15, 25 and so on.
        columns = np.array(lines["icoord"]) / 10 - 0.5
        heights = np.array(lines["dcoord"]) / (np.max(lines["dcoord"]) or 1)
        rows = self._top - 0.97 * TREE_HEIGHT * self._rows_per_inch * heights
        branches = list(np.stack([columns, rows], axis=-1))
        self._ax.add_collection(LineCollection(branches, colors="0.25", linewidths=0.7))


def header_height(*, has_track: bool, has_tree: bool) -> float:
    """Return the inches that a header takes."""
    return (TRACK_HEIGHT if has_track else 0) + (TREE_HEIGHT if has_tree else 0)


class HeatmapPanels(Display):
    """Heat maps side by side, on one colour scale that is centred at zero."""

    panels: Mapping[str, pd.DataFrame]
    hues: Mapping[str, pd.Series] | None
    _unit = "z-score"

    def _trees(self) -> Mapping[str, NDArray | None]:
        """Return the linkage of each panel's samples, if they were clustered."""
        return {}

    def _feature_label(self, feature: Any) -> str:
        return str(feature)

    def _n_panels(self) -> int:
        return len(self.panels)

    def _area(self) -> tuple[float, float]:
        n_rows, n_columns = np.max([panel.shape for panel in self.panels.values()], 0)
        cell = row_height([""])
        width = max(3.0, cell * n_columns) if n_columns <= _MAX_NAMED_COLUMNS else 3.4
        height = max(1.8, cell * n_rows) if n_rows <= _MAX_NAMED_ROWS else 4.0
        header = header_height(has_track=bool(self.hues), has_tree=bool(self._trees()))
        return width, height + header

    def _draw(self, ax: Any, limit: float | None = None, **style: Any) -> None:
        limit = limit or self._saturation()
        if "norm" not in style:
            style = {"vmin": -limit, "vmax": limit} | style
        track = HueColors(pd.concat(self.hues.values())) if self.hues else None
        named_rows = pd.Index([])
        for panel, (title, values) in zip(
            np.ravel(ax), self.panels.items(), strict=True
        ):
            image = draw_cells(panel, values, **style)
            label_axes(panel, title=title)
            name_samples(panel, values.columns)
            panel.set_yticks([])
            if not values.index.equals(named_rows):
                self._name_features(panel, values.index)
                named_rows = values.index
            self._draw_header(panel, title, track)
        draw_colorbar(panel, image, self._unit, extend="both")
        if track is not None:
            track.draw_key(panel, column=1)

    def _saturation(self) -> float:
        """Return the size at which colours saturate, so that outliers do not set it."""
        sizes = np.abs(np.concatenate([*self.panels.values()], axis=None))
        sizes = sizes[sizes > 0]
        return float(np.percentile(sizes, 98)) if sizes.size else 1.0

    def _name_features(self, ax: Axes, features: pd.Index) -> None:
        header = header_height(has_track=bool(self.hues), has_tree=bool(self._trees()))
        room = (area_of(ax)[1] - header) / len(features)
        if room >= 0.85 * row_height([""]):
            name_rows(ax, [self._feature_label(feature) for feature in features])
        else:
            ax.set_ylabel(f"{len(features):,} features")

    def _draw_header(self, ax: Axes, title: str, track: HueColors | None) -> None:
        trees = self._trees()
        header = Header(
            ax, self.panels[title].shape, has_track=bool(track), has_tree=bool(trees)
        )
        if track is not None and self.hues and title in self.hues:
            header.draw_track(track.of(self.hues[title]))
        tree = trees.get(title)
        if tree is not None:
            header.draw_tree(tree)
