"""Lists the restrictions that a schema puts on a row, and lifts them."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from cfsolve.problem.layout import Layout, Points
from cfsolve.schema import Schema
from cfsolve.schema.features import Categorical, Direction, Feature, Group, Numeric, Ordinal
from cfsolve.schema.restrictions import DIRECTION_KEYWORDS
from cfsolve.support.text import show


class Restriction(NamedTuple):
    """One thing that limits plans, as `Diagnosis.blocking` lists it. It prints as a phrase.

    Attributes
    ----------
    keyword : str
        The keyword of `Schema.infer` that sets it, or "plausibility". "fillable" stands for a missing value or a
        special code that may not be filled.
    name : hashable
        The feature or column that it is on, or the text of a rule. The plausibility model has None.

    Examples
    --------
    >>> print(cfsolve.Restriction("immutable", "age"))
    age is immutable
    """

    keyword: str
    name: Hashable = None

    def __str__(self) -> str:
        return _WORDING[self.keyword].format(show(self.name))


class _UnfillableCode(Restriction):
    """This equals the restriction on a missing value, and only prints differently."""

    def __str__(self) -> str:
        return f"{show(self.name)} has a special code and is not fillable"


PLAUSIBILITY = Restriction("plausibility")
_WORDING = {
    "immutable": "{} is immutable",
    "fillable": "{} is missing and not fillable",
    "increase_only": "{} is increase_only",
    "decrease_only": "{} is decrease_only",
    "bounds": "the bounds of {}",
    "max_change": "the max_change of {}",
    "choices": "the choices of {}",
    "transitions": "the transitions of {}",
    "rules": "the rule {}",
    "plausibility": "the plausibility model",
}


def restrictions_on(schema: Schema, layout: Layout, own: Points) -> dict[Restriction, frozenset[int]]:
    """Return each restriction that could be lifted, with the features of which a plan must change one to break it."""
    found = {}
    for f, feature in enumerate(schema.features):
        value = layout.value(f, own[f])
        for restriction in _restrictions_of(feature):
            if restriction.keyword != "fillable":
                found[restriction] = frozenset([f])
            elif feature.is_missing(value):
                is_code = feature.special and not pd.isna(value)
                found[_UnfillableCode(*restriction) if is_code else restriction] = frozenset([f])
    sources = {each.name: each.sources for each in schema.derived}
    for each in schema.derived:
        if each.is_bounded:
            found[Restriction("bounds", each.name)] = frozenset(layout.feature_of[column] for column in each.sources)
    for rule in schema.rules:
        read = (source for column in rule.columns for source in sources.get(column, [column]))
        found[Restriction("rules", rule.text)] = frozenset(layout.feature_of[column] for column in read)
    return found


def without(schema: Schema, lifted: Collection[Restriction]) -> Schema:
    """Return the schema with these restrictions lifted."""
    rules = tuple(rule for rule in schema.rules if Restriction("rules", rule.text) not in lifted)
    derived = tuple(each.unbounded() if Restriction("bounds", each.name) in lifted else each for each in schema.derived)
    return replace(
        schema, features=tuple(_without(feature, lifted) for feature in schema), rules=rules, derived=derived
    )


def with_data_bounds(feature: Feature) -> Feature:
    """Return the feature with bounds that take in all of the data, as lifting them does."""
    if not isinstance(feature, Numeric):
        return feature
    bounds = min(feature.bounds[0], feature.percentiles[0]), max(feature.bounds[1], feature.percentiles[-1])
    is_wider = bounds != feature.bounds and feature.grid.is_exact_to(max(map(abs, bounds)))
    return replace(feature, bounds=bounds) if is_wider else feature


def unrestricted(feature: Feature) -> Feature:
    """Return the feature with every restriction lifted. A locked feature stays as it is."""
    return _without(feature, _restrictions_of(feature))


def _without(feature: Feature, lifted: Collection[Restriction]) -> Feature:
    fields: dict[str, Any] = {}
    for keyword, lifting in _fields_to_lift(feature):
        if Restriction(keyword, feature.name) in lifted:
            fields |= lifting
    if isinstance(feature, Group):
        members = tuple(_without(member, lifted) for member in feature.members)
        if members != feature.members:
            fields["members"] = members
    return replace(feature, **fields) if fields else feature


def _restrictions_of(feature: Feature) -> list[Restriction]:
    """Return the restrictions on the feature and, if it is a group, on its columns."""
    parts = [feature, *feature.members] if isinstance(feature, Group) else [feature]
    return [Restriction(keyword, part.name) for part in parts for keyword, _ in _fields_to_lift(part)]


def _fields_to_lift(feature: Feature) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each restriction's keyword, with the fields that lift it. A new kind of restriction is added here."""
    if feature.locked:
        return
    if not feature.mutable:
        yield "immutable", {"mutable": True}
    if not feature.fillable:
        yield "fillable", {"fillable": True}
    if isinstance(feature, Numeric | Ordinal):
        if feature.direction is not Direction.ANY:
            yield DIRECTION_KEYWORDS[feature.direction], {"direction": Direction.ANY}
        if feature.max_change is not None:
            yield "max_change", {"max_change": None}
    if isinstance(wider := with_data_bounds(feature), Numeric) and wider is not feature:
        yield "bounds", {"bounds": wider.bounds}
    if isinstance(feature, Categorical):
        if feature.choices is not None:
            yield "choices", {"choices": None}
        if feature.transitions:
            yield "transitions", {"transitions": {}}
