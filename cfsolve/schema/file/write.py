"""Writes a schema file."""

from collections.abc import Hashable, Iterator, Sequence
from decimal import Decimal
from os import PathLike
from textwrap import wrap
from typing import Any

import pandas as pd
import tomli_w

from cfsolve.errors import CfsolveError
from cfsolve.limits import MAX_SCHEMA_BYTES
from cfsolve.schema.derived import Derived
from cfsolve.schema.dtypes import Dtype, Dtypes, is_category, plain
from cfsolve.schema.dummies import is_one_hot
from cfsolve.schema.evidence import Evidence, reasons_by_subject
from cfsolve.schema.features import Categorical, Direction, Feature, Group, Lock, MaxChange, Numeric, Ordinal
from cfsolve.schema.file.derived import derived_entries
from cfsolve.schema.file.vocabulary import VERSION, dtype_name, encode
from cfsolve.schema.grid import LARGEST_INDEX
from cfsolve.schema.rules import Rule
from cfsolve.support.atomic import replacing
from cfsolve.support.text import printable

WIDTH = 100
PREAMBLE = """\
# A cfsolve schema. Edit what may change; `percentiles` and `mad` describe the data and set the costs.
# A feature also takes:  fillable = true   weight = 2   label = "monthly debt"   unit = "EUR"
#   all but a group:     special = [-9]   (codes for "no value"; leaving one is a fill)
#   numeric, ordinal:    direction = "up" or "down"   max_change = 2 (numeric: also "25%")
#                        weight = [1, 3]   (down, up)
#   all but numeric:     choices = ["a", "b"]   transitions = [{ from = "a", to = ["b"] }]
# A rule looks like "debt <= 0.4 * income" or "if changed(degree) then age >= old(age) + 2".
"""

Entries = Iterator[tuple[str, Any]]


def write_schema(
    path: str | PathLike[str],
    dtypes: Dtypes,
    features: Sequence[Feature],
    rules: Sequence[Rule],
    derived: Sequence[Derived],
    evidence: Sequence[Evidence],
) -> None:
    """Write the file in the newest version of the format. A failed save leaves the old file."""
    content = schema_text(dtypes, features, rules, derived, evidence).encode()
    with replacing(path) as draft:
        draft.write_bytes(content)


def schema_text(
    dtypes: Dtypes,
    features: Sequence[Feature],
    rules: Sequence[Rule],
    derived: Sequence[Derived],
    evidence: Sequence[Evidence] = (),
) -> str:
    """Return the content of the file, or refuse a schema that could not be read back."""
    text = "\n".join(_lines(dtypes, features, rules, derived, evidence)) + "\n"
    try:
        size = len(text.encode())
    except UnicodeEncodeError as error:
        raise CfsolveError(
            f"A name or category holds {error.object[error.start]!r}, which is no Unicode character. "
            "Read the data with the encoding that it was written in."
        ) from None
    if size > MAX_SCHEMA_BYTES:
        raise CfsolveError(
            f"The schema takes {size:,} bytes, and the limit is {MAX_SCHEMA_BYTES:,}. Merge rare categories."
        )
    return text


def _lines(
    dtypes: Dtypes,
    features: Sequence[Feature],
    rules: Sequence[Rule],
    derived: Sequence[Derived],
    evidence: Sequence[Evidence],
) -> Iterator[str]:
    reasons = reasons_by_subject(evidence)

    def comments(subject: Hashable, indent: str = "") -> Iterator[str]:
        """Each reason is written once, and control characters are spelt out so that none can end the comment."""
        for reason in reasons.pop(subject, ()):
            yield from (f"{indent}# {line}" for line in wrap(printable(reason), WIDTH))

    yield PREAMBLE
    yield from comments(None)
    yield _entry("version", VERSION)
    rule_lines = [line for rule in rules for line in (*comments(rule.text, "    "), f"    {_literal(rule.text)},")]
    yield "\n".join(["rules = [", *rule_lines, "]"]) if rules else "rules = []"
    listed = [*features, *(each for each in derived if each.in_data)]
    if list(dtypes) != [column for feature in listed for column in feature.columns]:
        yield _entry("column_order", encode(list(dtypes)))
    for feature in features:
        yield "\n[[feature]]"
        yield from comments(feature.name)
        yield from (_entry(*entry) for entry in _entries(feature, dtypes, member=False))
        for member in feature.members if isinstance(feature, Group) else ():
            yield "\n[[feature.column]]"
            yield from comments(member.name)
            yield from (_entry(*entry) for entry in _entries(member, dtypes, member=True))
    for each in derived:
        yield "\n[[derived]]"
        yield from comments(each.name)
        yield from (_entry(*entry) for entry in derived_entries(each, dtypes))


def _entries(feature: Feature, dtypes: Dtypes, *, member: bool) -> Entries:
    """Yield the keys and values of a feature's table, or of the table of a group's column."""
    yield "name", encode(feature.name)
    yield "kind", type(feature).__name__.lower()
    if not isinstance(feature, Group):
        yield "dtype", _dtype(feature, dtypes[feature.name])
    if isinstance(feature, Numeric) and feature.boxing:
        yield "holds", feature.boxing.number_type
    if not member:
        yield "mutable", feature.mutable
        if feature.fillable:
            yield "fillable", True
        if isinstance(feature.weight, tuple):
            yield "weight", [_number(weight) for weight in feature.weight]
        elif feature.weight != 1:
            yield "weight", _number(feature.weight)
    texts = {"label": feature.label, "unit": feature.unit, "locked": feature.locked, "hint": feature.hint}
    yield from ((key, str(text)) for key, text in texts.items() if text is not None)
    if feature.has_missing:
        yield "has_missing", True
    if feature.locked:
        return
    if feature.special and isinstance(feature, Numeric):
        yield "special", [_number(feature.decimal(code)) for code in feature.special]
    elif feature.special:
        yield "special", encode(feature.special)
    if isinstance(feature, Numeric | Ordinal):
        if feature.direction is not Direction.ANY:
            yield "direction", str(feature.direction)
        if feature.max_change is not None:
            yield "max_change", _max_change(feature.max_change)
    if isinstance(feature, Numeric):
        yield "bounds", [_number(feature.decimal(end)) for end in feature.bounds]
        yield "step", _number(feature.grid.step)
        yield "mad", _number(feature.mad)
        yield "percentiles", [_number(value) for value in feature.percentiles]
    if isinstance(feature, Categorical):
        yield from _category_entries(feature)


def _category_entries(feature: Categorical) -> Entries:
    if isinstance(feature, Group) and all(map(is_one_hot, feature.categories)):
        # In full, the combinations of n dummies would take n * n values.
        yield "ones", encode([[feature.columns[row.index(1)]] if 1 in row else [] for row in feature.categories])
    else:
        yield "categories", encode(feature.categories)
    if feature.choices is not None:
        yield "choices", encode(feature.choices)
    if feature.transitions:
        yield "transitions", [{"from": encode(a), "to": encode(b)} for a, b in feature.transitions.items()]


def _dtype(feature: Feature, dtype: Dtype) -> Any:
    if not isinstance(dtype, pd.CategoricalDtype):
        return dtype_name(dtype)
    categories, held_as = plain(dtype.categories.tolist()), dtype_name(dtype.categories.dtype)
    if feature.locked not in (None, Lock.EMPTY) or not all(map(is_category, categories)):
        return held_as  # Identifiers and free text stay out of the file.
    return {"of": held_as, "ordered": bool(dtype.ordered), "categories": encode(categories)}


def _max_change(limit: MaxChange | int) -> Any:
    if isinstance(limit, int):
        return limit
    amount = f"{limit.amount}%" if limit.percent else _number(limit.amount)
    return amount if limit.cap is None else [amount, _number(limit.cap)]


def _number(value: float | Decimal) -> int | float:
    whole = int(value)
    return whole if value == whole and abs(whole) <= LARGEST_INDEX else float(value)


def _entry(key: str, value: Any) -> str:
    return f"{key} = {_literal(value, wrap=True)}"


def _literal(value: Any, *, wrap: bool = False) -> str:
    """Return a value in TOML. tomli-w spells only text and booleans, as it gives every item of a list a line."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_literal(part, wrap=wrap)}" for key, part in value.items()) + " }"
    if type(value) in (int, float):  # These are most of a file, and Python's spelling is TOML's.
        return repr(value)
    if not isinstance(value, list):
        return tomli_w.dumps({"x": value}).removeprefix("x = ").removesuffix("\n")
    items = [_literal(part) for part in value]
    line = "[" + ", ".join(items) + "]"
    return line if not wrap or len(line) < WIDTH - len("transitions = ") else _wrapped(items)


def _wrapped(items: list[str]) -> str:
    """Lay out a long list over several lines, without breaking an item."""
    lines: list[str] = []
    for item in items:
        if not lines or len(lines[-1]) + len(item) + 2 > WIDTH:
            lines.append("   ")
        lines[-1] += f" {item},"
    return "\n".join(["[", *lines, "]"])
