"""The manual's code runs, and the manual names everything that is public.

Blocks marked ``python`` are run, a page at a time. Those that need the reader's own
files are marked ``python3``. The examples are run when the gallery is built.
"""

import importlib
import pkgutil
import re
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import sklearn_omics
from sklearn_omics.datasets import make_multiomics

ROOT = Path(__file__).parents[1]
GUIDE = ROOT / "docs" / "guide"
PAGES = sorted(GUIDE.glob("*.rst"))
EXAMPLES = sorted((ROOT / "examples").glob("*.py"))
MODULES = ["sklearn_omics"] + [
    f"sklearn_omics.{module.name}"
    for module in pkgutil.iter_modules(sklearn_omics.__path__)
    if not module.name.startswith("_")
]
FOR_CONTRIBUTORS = {"load_cohort", "SKLEARN_OMICS_REFERENCE"}


def code_blocks(page):
    pattern = r"^\.\. code-block:: python\n((?:\n|   .*\n)+)"
    blocks = re.findall(pattern, page.read_text("utf-8"), re.MULTILINE)
    return [textwrap.dedent(block) for block in blocks]


@pytest.fixture(scope="module")
def words():
    text = " ".join(path.read_text("utf-8") for path in PAGES + EXAMPLES)
    return set(re.findall(r"\w+", text))


@pytest.fixture
def run(request, tmp_path, tmp_path_factory, monkeypatch):
    """Run code in an empty folder, with the reference folder in place of the web."""
    monkeypatch.chdir(tmp_path)

    def run(code, **variables):
        if "fetch_" in code:
            mirror = request.getfixturevalue("reference") / "data" / "originals"
            downloads = tmp_path_factory.getbasetemp() / "downloads"
            monkeypatch.setenv("SKLEARN_OMICS_MIRROR", str(mirror))
            monkeypatch.setenv("SKLEARN_OMICS_DATA", str(downloads))
        exec(code, variables)
        return variables

    yield run
    plt.close("all")


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if code_blocks(page) and page.stem != "studies"],
    ids=lambda page: page.stem,
)
def test_the_code_of_a_page_runs_and_shows_something(page, run, capsys):
    run("".join(code_blocks(page)))
    assert capsys.readouterr().out


@pytest.mark.parametrize("number", range(3), ids=["subtypes", "validation", "classes"])
def test_a_study_draws_its_figure_in_fifteen_lines(number, run):
    study = code_blocks(GUIDE / "studies.rst")[number]
    assert len([line for line in study.splitlines() if line]) <= 15
    plt.close("all")
    run(study)
    assert plt.get_fignums()


def test_the_main_job_of_the_readme_runs(run):
    readme = (ROOT / "README.md").read_text("utf-8")
    (code,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    cohort = make_multiomics(30, n_features={"expr": 40, "cna": 30}, random_state=0)
    blocks = {
        name: cohort.X.filter(like=name).rename(columns=lambda c: c.split(":")[1])
        for name in ("expr", "cna")
    }
    event, time = (cohort.y[field] for field in cohort.y.dtype.names)
    clinical = pd.DataFrame({"os_days": 3 * time, "os_event": event}, cohort.X.index)
    variables = run(
        code,
        expression=blocks["expr"],
        copy_number=blocks["cna"][::-1],
        clinical=clinical,
        other_cohort=cohort.X.iloc[:, :4:-1],
    )
    assert np.corrcoef(variables["risk"], cohort.risk)[0, 1] > 0.5


@pytest.mark.parametrize("module", MODULES)
def test_every_public_name_is_in_a_page_or_an_example(module, words):
    public = set(importlib.import_module(module).__all__) - FOR_CONTRIBUTORS
    assert {name for name in public if not name.startswith("__")} - words == set()


def test_no_page_or_example_needs_the_reference_folder(words):
    assert words & FOR_CONTRIBUTORS == set()
