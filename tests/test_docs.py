"""Every Python block of the manual runs, and prints what it shows. A page's blocks share one namespace."""

import re
import textwrap
from pathlib import Path

import pytest

from tests.examples import assert_examples_run

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^ *```(?:python|pycon)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def blocks(page):
    """The page's code, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    return ["\n" * text.count("\n", 0, at.start(1)) + textwrap.dedent(at[1]) for at in BLOCK.finditer(text)]


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        if block.lstrip().startswith(">>>"):
            assert_examples_run(block, str(page), namespace)
        else:
            exec(compile(block, str(page), "exec"), namespace)
