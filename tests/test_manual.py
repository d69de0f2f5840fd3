"""The code in the manual runs. Blocks that need the user's files are ``python3``."""

import re
import textwrap
from pathlib import Path

import pytest

BLOCK = re.compile(r"^\.\. code-block:: python\n((?:\n|   .*\n)+)", re.MULTILINE)
GUIDE = Path(__file__).parents[1] / "docs" / "guide"
PAGES = {
    page.stem: BLOCK.findall(page.read_text("utf-8"))
    for page in sorted(GUIDE.glob("*.rst"))
}


@pytest.mark.parametrize("page", [page for page, blocks in PAGES.items() if blocks])
def test_the_code_of_a_page_runs_and_shows_something(
    page, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    exec("".join(map(textwrap.dedent, PAGES[page])), {})
    assert capsys.readouterr().out
