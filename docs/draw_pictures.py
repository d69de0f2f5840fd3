"""Redraw the pictures in ``_static`` from the examples and pages that they show.

Run ``python -m docs.draw_pictures`` in the project's folder. It downloads two cohorts.
"""

import contextlib
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

from tests.test_manual import code_blocks

DOCS = Path(__file__).resolve().parent
# The names under which to save each source's first figures.
PICTURES = {
    DOCS / "../examples/quickstart.py": ["quickstart"],
    DOCS / "../examples/plot_glioma.py": ["factor_map"],
    DOCS / "guide/tutorial.rst": ["tutorial_survival", "tutorial_validation"],
    DOCS / "guide/figures.rst": ["kaplan_meier"],
}

if __name__ == "__main__":
    plt.switch_backend("agg")
    for source, names in PICTURES.items():
        is_page = source.suffix == ".rst"
        code = "".join(code_blocks(source)) if is_page else source.read_text("utf-8")
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            exec(code, {})
        for name, number in zip(names, plt.get_fignums(), strict=False):
            plt.figure(number).savefig(DOCS / "_static" / f"{name}.png", dpi=120)
        plt.close("all")
