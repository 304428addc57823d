"""Every Python block of the manual runs, and prints what it shows. A page's blocks share one namespace.

Output is shown after a prompt, or in a text block that follows the code directly.
"""

import re
import textwrap
from pathlib import Path

import pytest

from tests.examples import OUTPUT_IS_COMPARED, assert_examples_run

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^ *```(?:python|pycon)\n(.*?)^ *```(?:\n\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)


def blocks(page):
    """Each block with the text below it, if any. The code is padded so that a traceback gives the page's own lines."""
    text = page.read_text(encoding="utf-8")
    return [("\n" * text.count("\n", 0, at.start(1)) + textwrap.dedent(at[1]), at[2]) for at in BLOCK.finditer(text)]


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(page)]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block, shown in blocks(page):
        if block.lstrip().startswith(">>>"):
            assert_examples_run(block, str(page), namespace)
        else:
            capsys.readouterr()
            exec(compile(block, str(page), "exec"), namespace)
            if shown and OUTPUT_IS_COMPARED:
                assert capsys.readouterr().out == shown
