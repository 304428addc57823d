import pytest

from cfsolve.support.templates import notebook_view
from cfsolve.support.text import printable, text_table


def test_wide_characters_line_up():
    assert text_table([("年齢", 5, "a"), ("x", 120, "")], right=[1]) == ["  年齢    5  a", "  x     120"]


def test_cells_are_never_markup_or_control_codes():
    assert text_table([("[red]a[/red] :smile:", "\x1b[2J\n")], indent=0) == [r"[red]a[/red] :smile:  \x1b[2J\n"]


@pytest.mark.parametrize("terminal", [{"TERM": "dumb", "FORCE_COLOR": "1"}, {"COLUMNS": "20"}])
def test_long_cells_stay_whole_on_any_terminal(terminal, monkeypatch):
    for name, value in terminal.items():
        monkeypatch.setenv(name, value)
    assert text_table([("word " * 400 + "end", "b")], indent=0) == ["word " * 400 + "end  b"]


def test_no_rows_give_no_lines():
    assert text_table([]) == []


def test_a_notebook_view_escapes_every_part():
    text = "<i>{{ 1 + 1 }}"
    html = notebook_view(text, [text], [[text]], [text], [(text, [text])])
    assert "<i>" not in html
    assert html.count("&lt;i&gt;{{ 1 + 1 }}") == 6


def test_no_break_spaces_and_joiners_are_writing_and_overrides_are_not():
    writing = "1\u202f200\u00a0€ 年\u3000齢 a\u200cb"
    assert printable(writing) == writing
    assert printable("\u202e\u2028\x85\t") == r"\u202e\u2028\x85\t"
