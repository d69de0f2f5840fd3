"""The features-by-samples heat map that several Displays share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.image import AxesImage


def draw_heatmap(
    ax: Axes,
    values: pd.DataFrame,
    *,
    limit: float | None = None,
    title: str | None = None,
    colorbar_label: str | None = None,
    max_labels: int = 50,
    **image_kwargs: Any,
) -> AxesImage:
    """Draw a table in the order given, on a colour scale centred at zero.

    Parameters
    ----------
    ax : Axes
        Where to draw.
    values : DataFrame of shape (n_features, n_samples)
        The first row is drawn on top. Missing values are grey.
    limit : float, default=None
        Colours saturate at plus and minus this. By default, the 99th percentile
        of the absolute values.
    title : str, default=None
        Shown above the map, as plain text.
    colorbar_label : str, default=None
        When given, a colour bar with this label is added.
    max_labels : int, default=50
        An axis with more rows or columns than this shows their count, not
        their names.
    **image_kwargs
        Passed to :meth:`matplotlib.axes.Axes.imshow`.

    Returns
    -------
    AxesImage
        The image drawn.
    """
    from matplotlib.colors import CenteredNorm

    matrix = values.to_numpy(dtype=float, na_value=np.nan)
    if limit is None:
        sizes = np.abs(matrix[np.isfinite(matrix)])
        sizes = sizes[sizes > 0]
        limit = float(np.percentile(sizes, 99)) if sizes.size else 1.0
    style: dict[str, Any] = {"cmap": "RdBu_r", "aspect": "auto"}
    if image_kwargs.keys().isdisjoint({"vmin", "vmax"}):
        style["norm"] = CenteredNorm(halfrange=limit)
    # Without resampling, rows thinner than a pixel would be skipped, not averaged.
    style["interpolation"] = "nearest" if max(matrix.shape) <= 400 else "antialiased"
    image = ax.imshow(matrix, **(style | image_kwargs))

    ax.set_facecolor("0.6")  # shows through the missing cells
    _label(ax.yaxis, values.index, "features", max_labels)
    _label(ax.xaxis, values.columns, "samples", max_labels, rotation=90)
    if title is not None:
        ax.set_title(title, parse_math=False)
    if colorbar_label is not None:
        colorbar = ax.figure.colorbar(image, ax=ax, extend="both", shrink=0.7)
        colorbar.set_label(colorbar_label, parse_math=False)
    return image


def _label(
    axis: Axis, names: pd.Index, noun: str, max_labels: int, rotation: float = 0
) -> None:
    if len(names) > max_labels:
        axis.set_ticks([])
        axis.set_label_text(f"{len(names):,} {noun}")
        return
    axis.set_ticks(
        range(len(names)),
        [str(name) for name in names],
        fontsize="small" if len(names) <= 20 else "xx-small",
        rotation=rotation,
        parse_math=False,
    )
    axis.set_tick_params(length=0)
