"""The printed schema: what may change, by what steps, and what deserves a second look."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

from rich.cells import cell_len, set_cell_size

from cfsolve.schema.features import Categorical, Direction, Feature, Group, Hint, MaxChange, Numeric, Ordinal
from cfsolve.schema.rules import Rule
from cfsolve.support.text import printable, show

HEADER = ("feature", "kind", "may change")
MOST_SHOWN = 6  # categories or names in a list
LONGEST_VALUE = 40  # characters
WIDEST_PADDING = 40
DIRECTIONS = {Direction.UP: "increase only", Direction.DOWN: "decrease only"}
HINTS = {
    Hint.IDENTIFIER: "Likely identifiers (all values differ): {}. Leave them out, or make them immutable.",
    Hint.CODES: "Whole numbers that may be codes: {}. If they are not amounts, declare them categorical.",
    Hint.HEAVY_TAIL: "Heavy tails: {}. A few far values make ordinary moves look cheap; "
    "consider cost='mad' or cost='percentile'.",
}


def as_plain_text(features: Sequence[Feature], rules: Sequence[Rule]) -> str:
    rows = [HEADER, *_rows(features)]
    widths = [min(WIDEST_PADDING, max(cell_len(row[index]) for row in rows)) for index in (0, 1)]
    lines = [_title(features)]
    lines += [f"  {_pad(name, widths[0])}  {_pad(kind, widths[1])}  {moves}" for name, kind, moves in rows]
    for heading, items in _sections(features, rules):
        lines += [heading, *(f"  {item}" for item in items)]
    return "\n".join(lines)


def as_html(features: Sequence[Feature], rules: Sequence[Rule]) -> str:
    rows = "".join([_html_row("th", HEADER), *(_html_row("td", row) for row in _rows(features))])
    sections = "".join(
        f"<p><b>{heading}</b></p><ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"
        for heading, items in _sections(features, rules)
    )
    # The classes keep a notebook from typesetting text between two dollar signs.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{_title(features)}</b></p>'
        f"<table>{rows}</table>{sections}</div>"
    )


def _html_row(tag: str, cells: Sequence[str]) -> str:
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{escape(cell)}</{tag}>' for cell in cells) + "</tr>"


def _pad(text: str, width: int) -> str:
    return set_cell_size(text, max(width, cell_len(text)))


def _title(features: Sequence[Feature]) -> str:
    noun = "feature" if len(features) == 1 else "features"
    return f"Schema of {len(features)} {noun}, of which {sum(f.mutable for f in features)} may change"


def _sections(features: Sequence[Feature], rules: Sequence[Rule]) -> Iterator[tuple[str, list[str]]]:
    if rules:
        yield "Rules", [printable(rule.text) for rule in rules]
    notes = [
        wording.format(", ".join(names))
        for hint, wording in HINTS.items()
        if (names := [printable(f.name) for f in features if f.mutable and f.hint is hint])
    ]
    if notes:
        yield "Notes", notes


def _rows(features: Sequence[Feature]) -> Iterator[tuple[str, str, str]]:
    for feature in features:
        label = f" ({printable(feature.label)})" if feature.label else ""
        yield printable(feature.name) + label, type(feature).__name__.lower(), "; ".join(_moves(feature))


def _moves(feature: Feature) -> Iterator[str]:
    if not feature.mutable:
        yield f"no, immutable: it {feature.locked.reason}" if feature.locked else "no, immutable"
        return
    yield _values(feature)
    yield from _restrictions(feature)
    if isinstance(feature, Group):
        yield from (f"{printable(m.name)}: {text}" for m in feature.members for text in _member_limits(m))
    if feature.fillable:
        yield "fillable"
    if feature.weight != 1:
        yield f"weight {show(feature.weight)}"


def _values(feature: Feature) -> str:
    if isinstance(feature, Numeric):
        first, last = feature.index_bounds
        step = f"{feature.grid.step:f}"
        if first > last:
            return f"no: there is no multiple of the step {step} from {_bounds(feature)}"
        return f"{_bounds(feature)} in steps of {step}"
    if isinstance(feature, Group):
        return f"{_some(feature.columns)} together, to one of {len(feature.categories):,} combinations"
    assert isinstance(feature, Categorical)
    return _some(feature.categories, " < " if isinstance(feature, Ordinal) else ", ")


def _bounds(feature: Numeric) -> str:
    low, high = (show(feature.grid.precision(end)) for end in feature.bounds)
    return f"{low} to {high}" + (f" {printable(feature.unit)}" if feature.unit else "")


def _member_limits(member: Feature) -> Iterator[str]:
    if isinstance(member, Numeric) and member.bounds != (member.percentiles[0], member.percentiles[-1]):
        yield _bounds(member)
    yield from _restrictions(member)


def _restrictions(feature: Feature) -> Iterator[str]:
    if isinstance(feature, Numeric | Ordinal):
        if feature.direction in DIRECTIONS:
            yield DIRECTIONS[feature.direction]
        if feature.max_change is not None:
            yield f"by at most {_distance(feature.max_change)}"
    if isinstance(feature, Categorical):
        if feature.choices is not None:
            yield f"only to {_some(feature.choices)}"
        moves = list(feature.transitions.items())
        yield from (f"from {_some([start])} only to {_some(ends)}" for start, ends in moves[:MOST_SHOWN])
        if len(moves) > MOST_SHOWN:
            yield f"{len(moves) - MOST_SHOWN:,} more transitions"


def _distance(limit: MaxChange | int) -> str:
    if isinstance(limit, int):
        return f"{limit} level" + "s" * (limit != 1)
    return f"{limit.amount:f}" + "%" * limit.percent + ("" if limit.cap is None else f" and {limit.cap:f}")


def _some(values: Sequence[Any], separator: str = ", ") -> str:
    texts = (show(value) for value in values[:MOST_SHOWN])
    shown = [text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "..." for text in texts]
    if len(values) > MOST_SHOWN:
        shown.append(f"... ({len(values):,} in all)")
    return separator.join(shown) or "nothing"
