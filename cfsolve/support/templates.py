"""Pages, notebook views and letters, from the Jinja2 templates in cfsolve/templates."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from cfsolve.support.text import count, printable, show

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def environment() -> "Environment":
    """Return the package's one environment. Templates named *.html or *.svg escape every value."""
    import jinja2  # Only printing needs it, so `import cfsolve` does not pay for it.

    shared = jinja2.Environment(
        loader=jinja2.PackageLoader("cfsolve", "templates"),
        autoescape=jinja2.select_autoescape(["html", "svg"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    shared.filters.update(show=show, printable=printable, counted=count)
    return shared


def render(template: str, /, **values: object) -> str:
    """Fill in the template of this name. The values are only ever data, and are never read as a template."""
    return environment().get_template(template).render(values)


def notebook_view(
    heading: str = "",
    header: Sequence[str] = (),
    rows: Iterable[Sequence[str]] = (),
    notes: Iterable[str] = (),
    sections: Iterable[tuple[str, Sequence[str]]] = (),
) -> str:
    """Return HTML for `_repr_html_`: a heading, a table, paragraphs and titled lists, each of which is optional."""
    return render("notebook.html", heading=heading, header=header, rows=list(rows), notes=notes, sections=sections)
