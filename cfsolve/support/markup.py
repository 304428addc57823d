"""HTML in which anything not built here is text."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup. Any other string is escaped on its way into a tag."""


def join(parts: Iterable[str]) -> Html:
    return Html("".join(part if isinstance(part, Html) else escape(part) for part in parts))


def tag(name: str, /, *children: str, **attributes: object) -> Html:
    """An underscore in an attribute's name stands for a hyphen, and is dropped at the end."""
    pairs = "".join(f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{pairs}>{join(children)}</{name}>")


def table(header: Sequence[str], lines: Iterable[Sequence[str]], kind: str = "figures") -> Html:
    """The first cell of each line names it."""
    head = tag("thead", tag("tr", *(tag("th", cell, scope="col") for cell in header))) if header else ""
    body = (tag("tr", tag("th", first, scope="row"), *(tag("td", cell) for cell in rest)) for first, *rest in lines)
    return tag("div", tag("table", head, tag("tbody", *body), class_=kind), class_="wide")
