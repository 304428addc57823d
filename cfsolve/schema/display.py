"""Prints a schema: what may change, by what steps, and what deserves a second look."""

import math
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from cfsolve.schema.derived import Derived
from cfsolve.schema.evidence import Evidence, reasons_by_subject
from cfsolve.schema.features import Categorical, Direction, Feature, Group, Hint, Lock, MaxChange, Numeric, Ordinal
from cfsolve.schema.rules import Rule
from cfsolve.support.templates import notebook_view
from cfsolve.support.text import count, printable, show, text_table

HEADER = ("feature", "kind", "may change")
MOST_SHOWN = 6  # A list shows this many categories or names.
LONGEST_VALUE = 40  # A value is cut after this many characters.
DIRECTIONS = {Direction.UP: "increase only", Direction.DOWN: "decrease only"}
SPECIAL_NOTE = (
    "Special codes count as missing, so a row keeps its code unless the feature is fillable: {}. "
    "If they are ordinary values, pass special={{name: []}}."
)
HINTS = {
    Hint.IDENTIFIER: "Likely identifiers (all values differ): {}. Leave them out, or make them immutable.",
    Hint.CODES: "Whole numbers that may be codes: {}. If they are not amounts, declare them categorical.",
    Hint.AMOUNTS: "Text that looks like amounts: {}. Text has no order and no distances. "
    "If they are amounts, convert them to numbers, both for the model and for the schema.",
    Hint.HEAVY_TAIL: "Heavy tails: {}. A few far values make ordinary moves look cheap; "
    "consider cost='mad' or cost='percentile'.",
}


def as_plain_text(
    features: Sequence[Feature], rules: Sequence[Rule], derived: Sequence[Derived], evidence: Sequence[Evidence]
) -> str:
    """Return the schema as a table for a terminal, with its rules and notes below."""
    lines = [_title(features), *text_table([HEADER, *_rows(features)])]
    for heading, items in _sections(features, rules, derived, evidence):
        lines += [heading, *(f"  {item}" for item in items)]
    return "\n".join(lines)


def as_html(
    features: Sequence[Feature], rules: Sequence[Rule], derived: Sequence[Derived], evidence: Sequence[Evidence]
) -> str:
    """Return the same table, rules and notes as HTML."""
    sections = list(_sections(features, rules, derived, evidence))
    return notebook_view(_title(features), HEADER, _rows(features), sections=sections)


def locked_notes(features: Iterable[Feature]) -> list[str]:
    """Return a sentence for each reason that locks some columns, since a proof covers no change to those."""
    names: dict[Lock, list[Any]] = {}
    for feature in features:
        if feature.locked:
            names.setdefault(feature.locked, []).append(feature.name)
    return [
        f"Locked, so no change was considered: {_first_few(columns)}. "
        f"{'It' if len(columns) == 1 else 'Each'} {lock.reason}. {lock.remedy}"
        for lock, columns in names.items()
    ]


def _title(features: Sequence[Feature]) -> str:
    return f"Schema of {count(len(features), 'feature')}, of which {sum(f.mutable for f in features)} may change"


def _sections(
    features: Sequence[Feature], rules: Sequence[Rule], derived: Sequence[Derived], evidence: Sequence[Evidence]
) -> Iterator[tuple[str, list[str]]]:
    if derived:
        yield "Derived", ["; ".join(_derived_phrases(each)) for each in derived]
    if rules:
        yield "Rules", [printable(rule.text) for rule in rules]
    if evidence:
        yield "Evidence", list(_evidence(evidence))
    notes = [
        wording.format(", ".join(names))
        for hint, wording in HINTS.items()
        if (names := [printable(f.name) for f in features if f.hint is hint and (f.mutable or f.locked)])
    ]
    if coded := [printable(f.name) for f in features if f.mutable and f.special and not f.fillable]:
        notes.append(SPECIAL_NOTE.format(", ".join(coded)))
    if notes:
        yield "Notes", notes


def _evidence(evidence: Sequence[Evidence]) -> Iterator[str]:
    for subject, reasons in reasons_by_subject(evidence).items():
        yield printable(("" if subject is None else f"{subject}: ") + " ".join(reasons))


def _derived_phrases(derived: Derived) -> Iterator[str]:
    label = f" ({printable(derived.label)})" if derived.label else ""
    yield f"{printable(derived.name)}{label} = {printable(derived.formula.text)}"
    if not derived.in_data:
        yield "not a column of the data"
    if derived.digits is not None:
        yield f"rounded to steps of {Decimal(1).scaleb(-derived.digits):f}"
    for word, end in zip(("at least", "at most"), derived.limits, strict=True):
        if math.isfinite(end):
            yield f"{word} {show(derived.grid.precision(end))}"
    yield from _restrictions(derived)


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
    if isinstance(feature.weight, tuple):
        yield f"weight {show(feature.weight[0])} down and {show(feature.weight[1])} up"
    elif feature.weight != 1:
        yield f"weight {show(feature.weight)}"


def _values(feature: Feature) -> str:
    if isinstance(feature, Numeric):
        first, last = feature.index_bounds
        step = f"{feature.grid.step:f}"
        if first > last:
            return f"no: there is no multiple of the step {step} from {_bounds(feature)}"
        return f"{_bounds(feature)} in steps of {step}"
    if isinstance(feature, Group):
        return f"{_first_few(feature.columns)} together, to one of {len(feature.categories):,} combinations"
    assert isinstance(feature, Categorical)
    return _first_few(feature.categories, " < " if isinstance(feature, Ordinal) else ", ")


def _bounds(feature: Numeric) -> str:
    low, high = (show(feature.grid.precision(end)) for end in feature.bounds)
    return f"{low} to {high}" + (f" {printable(feature.unit)}" if feature.unit else "")


def _member_limits(member: Feature) -> Iterator[str]:
    if isinstance(member, Numeric) and member.bounds != member.data_range:
        yield _bounds(member)
    yield from _restrictions(member)


def _restrictions(feature: Feature) -> Iterator[str]:
    if feature.special:
        precision = feature.grid.precision if isinstance(feature, Numeric) else None
        yield f"special {_first_few([precision(code) if precision else code for code in feature.special])}"
    if isinstance(feature, Numeric | Ordinal):
        if feature.direction in DIRECTIONS:
            yield DIRECTIONS[feature.direction]
        if feature.max_change is not None:
            yield f"by at most {_distance(feature.max_change)}"
    if isinstance(feature, Categorical):
        if feature.choices is not None:
            yield f"only to {_first_few(feature.choices)}"
        moves = list(feature.transitions.items())
        yield from (f"from {_first_few([start])} only to {_first_few(ends)}" for start, ends in moves[:MOST_SHOWN])
        if len(moves) > MOST_SHOWN:
            yield f"{len(moves) - MOST_SHOWN:,} more transitions"


def _distance(limit: MaxChange | int) -> str:
    if isinstance(limit, int):
        return count(limit, "level")
    amount = f"{limit.amount:f}%" if limit.percent else f"{limit.amount:f}"
    return amount if limit.cap is None else f"{amount} and {limit.cap:f}"


def _first_few(values: Sequence[Any], separator: str = ", ") -> str:
    texts = (show(value) for value in values[:MOST_SHOWN])
    shown = [text if len(text) <= LONGEST_VALUE else text[:LONGEST_VALUE] + "..." for text in texts]
    if len(values) > MOST_SHOWN:
        shown.append(f"... ({len(values):,} in all)")
    return separator.join(shown) or "nothing"
