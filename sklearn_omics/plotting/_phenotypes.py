"""The heat map of components against a clinical table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sklearn_omics.plotting._base import Display, in_model_order
from sklearn_omics.plotting._heatmap import draw_cells
from sklearn_omics.plotting._style import draw_colorbar
from sklearn_omics.plotting._text import (
    label_text,
    name_columns,
    name_rows,
    readable,
    row_height,
    wrap,
    write_note,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(eq=False)
class PhenotypeDisplay(Display):
    """The effect of each phenotype on each component, with a dot where significant.

    Red and blue are rank correlations: with a number, with a hazard, or with the
    class that the row names. Three classes or more have no direction, so their
    correlation ratio has a green scale of its own.

    Parameters
    ----------
    table : DataFrame
        From :func:`~sklearn_omics.interpret.phenotype_association`.
    alpha : float, default=0.05
        The adjusted p-value that earns a dot.
    max_components : int, default=30
        Of more components than this, the most significant are shown.

    Examples
    --------
    >>> from sklearn_omics.datasets import make_multiomics
    >>> from sklearn_omics.interpret import phenotype_association
    >>> from sklearn_omics.plotting import PhenotypeDisplay
    >>> data = make_multiomics(clinical=True, random_state=0)
    >>> table = phenotype_association(data.factors, data.X.filter(like="clin:"))
    >>> PhenotypeDisplay(table).plot().ax_.images[0].get_array().shape
    (2, 3)
    """

    table: pd.DataFrame
    alpha: float = 0.05
    max_components: int = 30

    def _grid(self, column: str) -> pd.DataFrame:
        """Return one column of the table as phenotypes by the components shown."""
        if self.table.empty:
            raise ValueError("The table has no test, so there is nothing to draw.")
        best_first = self.table.sort_values("p_value")["component"].unique()
        grid = self.table.pivot(index="phenotype", columns="component", values=column)
        return grid[in_model_order(best_first[: self.max_components])]

    def _labels(self) -> list[str]:
        by_phenotype = self.table.groupby("phenotype")
        return [wrap(_row_label(name, tests)) for name, tests in by_phenotype]

    def _area(self) -> tuple[float, float]:
        n_phenotypes, n_components = self._grid("effect").shape
        height = max(row_height(self._labels()), 0.26) * n_phenotypes
        return max(0.24 * n_components, 2.2), max(height, 1.3)

    def _draw(self, ax: Axes, limit: float = 1, **style: Any) -> None:
        effects = self._grid("effect")
        is_unsigned = self._grid("n_classes").fillna(0) > 2
        scales: list[tuple[pd.DataFrame, str, dict[str, Any]]] = [
            (~is_unsigned, "Rank correlation", {"vmin": -limit}),
            (is_unsigned, "Correlation ratio", {"vmin": 0, "cmap": "Greens"}),
        ]
        in_use = [scale for scale in scales if scale[0].any(axis=None)]
        for column, (cells, label, colors) in enumerate(in_use):
            # Each scale is an image of its own, transparent where the other shows.
            only = {"vmax": limit, "alpha": cells.to_numpy(float)}
            image = draw_cells(ax, effects, **(colors | only | style))
            draw_colorbar(ax, image, label, column=column)
        rows, columns = np.nonzero(self._grid("p_adjusted").to_numpy() < self.alpha)
        ax.scatter(columns, rows, 16, "black", edgecolors="white", linewidths=0.6)
        name_rows(ax, self._labels())
        name_columns(ax, [str(component) for component in effects.columns])
        write_note(ax, f"Dots: adjusted p < {self.alpha:g}")


def _row_label(phenotype: Any, tests: pd.DataFrame) -> str:
    """Name a phenotype, with the class that a positive effect points to."""
    name = readable(phenotype)
    if tests["n_classes"].fillna(0).iloc[0] != 2:
        return name
    most_positive = tests.loc[tests["effect"].idxmax()]
    sign = "=" if most_positive["effect"] > 0 else "≠"
    return f"{name} {sign} {label_text(most_positive['highest'])}"
