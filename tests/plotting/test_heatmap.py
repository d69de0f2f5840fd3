import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from sklearn_omics.plotting._heatmap import draw_heatmap


@pytest.fixture
def ax():
    return Figure().subplots()


def test_values_and_names_are_drawn_as_given(ax):
    values = pd.DataFrame([[1.0, np.nan], [-2.0, 0.5]], index=[r"$\nope$", "TP53"])
    image = draw_heatmap(ax, values, limit=3, title=r"$\no$", colorbar_label="z")
    ax.figure.draw_without_rendering()  # would raise if the names were markup
    np.testing.assert_array_equal(image.get_array().filled(np.nan), values)
    assert image.get_clim() == (-3, 3)
    assert [label.get_text() for label in ax.get_yticklabels()] == list(values.index)
    assert image.colorbar.ax.get_ylabel() == "z"


def test_long_axes_show_a_count(ax):
    draw_heatmap(ax, pd.DataFrame(np.ones((3, 1200))))
    assert ax.get_xlabel() == "1,200 samples"
    assert len(ax.get_xticks()) == 0


@pytest.mark.parametrize("value", [0.0, np.nan])
def test_a_blank_table_has_a_usable_scale(ax, value):
    assert draw_heatmap(ax, pd.DataFrame([[value]])).get_clim() == (-1, 1)
