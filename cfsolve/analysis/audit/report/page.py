"""The report: one HTML file with no script and nothing to fetch."""

from collections.abc import Iterator
from os import PathLike

from cfsolve.analysis.audit.report import evidence, figures, wording
from cfsolve.analysis.audit.report.audited import Audited
from cfsolve.support.atomic import replacing
from cfsolve.support.markup import Html, join, tag

_HEAD = Html("""<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""")
_STYLE = Html("""
.cfsolve-audit {
  max-width: 52rem; margin: 0 auto; padding: 1rem; background: #fff; color: #1c2126;
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: break-word;
  h1 { font-size: 1.6em; margin: 0 0 .3em; }
  h2 { font-size: 1.15em; margin: 1.6em 0 .5em; break-after: avoid; }
  p, ul { margin: .5em 0; }
  figure { margin: 0; break-inside: avoid; }
  svg text { font-size: 13px; fill: #444; }
  code { font-size: .9em; overflow-wrap: anywhere; }
  small { display: block; color: #5b6570; font-size: .82em; font-weight: normal; }
  table { border-collapse: collapse; width: 100%; margin: .5em 0; font-size: .92em; }
  tr { break-inside: avoid; }
  th, td { padding: .3em .5em; border-bottom: 1px solid #d9dde1; text-align: left; vertical-align: top; }
  thead th { border-bottom-color: #555; vertical-align: bottom; }
  tbody th { font-weight: normal; min-width: 6em; }
  th, .words td { overflow-wrap: anywhere; }
  thead th { min-width: 5em; }
  .figures td, .figures thead th + th { text-align: right; font-variant-numeric: tabular-nums; }
  .wide { overflow-x: auto; }
  .aside { color: #5b6570; font-size: .88em; break-before: avoid; }
  .legend { display: flex; flex-wrap: wrap; justify-content: center; gap: 0 1.5em; padding: 0; list-style: none; }
  .legend li { overflow-wrap: anywhere; }
  .legend svg { margin-right: .4em; }
  .bar { margin-left: .4em; }
}
@media print {
  .cfsolve-audit { max-width: none; padding: 0; font-size: 9pt; .wide { overflow: visible; } }
}
""")
_SECTIONS = (
    figures.gaps,
    figures.other_costs,
    evidence.direct_dependence,
    figures.plans,
    figures.certifai,
    evidence.failures,
    evidence.proof,
    evidence.settings,
)


def _summary(audit: Audited) -> Iterator[Html]:
    yield tag("h1", wording.title(audit))
    yield tag("p", wording.question(audit))
    yield tag("ul", *(tag("li", finding) for finding in wording.findings(audit)))
    yield from figures.curve(audit)
    yield from figures.groups(audit)


def _styled(parts: list[Html]) -> Html:
    # The other classes keep a notebook from typesetting text between two dollar signs.
    return tag("div", Html("\n".join(parts)), class_="cfsolve-audit tex2jax_ignore mathjax_ignore")


def audit_fragment(audit: Audited) -> str:
    """The top of the report, for a notebook."""
    return str(join([tag("style", _STYLE), _styled([*_summary(audit)])]))


def write_page(audit: Audited, path: str | PathLike[str]) -> None:
    head = tag("head", _HEAD, tag("title", wording.title(audit)), tag("style", _STYLE))
    parts = [*_summary(audit), *(part for section in _SECTIONS for part in section(audit))]
    page = "<!doctype html>\n" + tag("html", head, tag("body", _styled(parts)), lang="en") + "\n"
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")
