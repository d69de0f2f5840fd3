"""Settings of the manual. ``-t gallery`` runs the examples that download data too."""

from pathlib import Path

import pandas as pd
from docutils.parsers.rst.directives.tables import CSVTable

import sklearn_omics

RESULTS = Path(__file__).parents[1] / "benchmarks" / "results"

project = "sklearn_omics"
release = sklearn_omics.__version__
extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "literal"

add_module_names = False
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"
autosummary_ignore_module_all = False
numpydoc_class_members_toctree = False
numpydoc_show_class_members = False

run_everything = tags.has("gallery")  # noqa: F821
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": "." if run_everything else "quickstart|plot_shaving_noise",
    "download_all_examples": False,
    "within_subsection_order": "FileNameSortKey",
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = project
html_show_copyright = False
html_show_sourcelink = False
html_sidebars = {"benchmarks": []}


def skip_foreign(app, what, name, member, skip, options):
    """Leave out the methods that every scikit-learn estimator, dict or error has."""
    module = getattr(getattr(member, "fget", member), "__module__", None) or ""
    return skip or (what == "class" and not module.startswith("sklearn_omics")) or None


class Measurements(CSVTable):
    """``.. measurements:: NAME`` shows the figures of a benchmark's saved table."""

    def get_csv_data(self):
        """Return the lines to show, and their source."""
        path = RESULTS / f"{self.name_of_table}.csv"
        self.state.document.settings.record_dependencies.add(str(path))
        table = pd.read_csv(path, dtype=str)[["Measure", "Figure", "Detail"]]
        return table.to_csv(index=False).splitlines(), str(path)

    def run(self):
        """Build the table."""
        self.name_of_table = self.arguments.pop()
        self.options |= {"header-rows": 1, "widths": [45, 10, 45]}
        return super().run()


def setup(app):
    """Register the filter and the directive."""
    app.add_directive("measurements", Measurements)
    app.connect("autodoc-skip-member", skip_foreign)
