"""The restrictions that a schema puts on a row, one by one, and the schema without some of them."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from cfsolve.problem.layout import Layout, Points
from cfsolve.schema import Schema
from cfsolve.schema.features import Categorical, Direction, Feature, Group, Numeric, Ordinal
from cfsolve.schema.restrictions import DIRECTION_KEYWORDS
from cfsolve.support.text import show


class Restriction(NamedTuple):
    """One thing that limits plans, under the keyword that sets it.

    `fillable` stands for a missing value that may not be filled. A rule's name is its text, and plausibility has none.
    """

    keyword: str
    name: Hashable = None

    def __str__(self) -> str:
        return _WORDING[self.keyword].format(show(self.name))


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
    """Each restriction that could be lifted, with the features of which a plan must change one to break it."""
    found = {}
    for f, feature in enumerate(schema.features):
        value = layout.value(f, own[f])
        is_missing = feature.is_missing(value) if isinstance(feature, Categorical) else value != value
        for restriction, _, _ in [] if feature.locked else _liftings(feature):
            if is_missing or restriction.keyword != "fillable":
                found[restriction] = frozenset([f])
    for rule in schema.rules:
        found[Restriction("rules", rule.text)] = frozenset(layout.feature_of[column] for column in rule.columns)
    return found


def without(schema: Schema, lifted: Collection[Restriction]) -> Schema:
    rules = tuple(rule for rule in schema.rules if Restriction("rules", rule.text) not in lifted)
    return replace(schema, features=tuple(_without(feature, lifted) for feature in schema), rules=rules)


def with_data_bounds(feature: Feature) -> Feature:
    """The feature with bounds that take in all of the data, as lifting them does."""
    if not isinstance(feature, Numeric):
        return feature
    bounds = min(feature.bounds[0], feature.percentiles[0]), max(feature.bounds[1], feature.percentiles[-1])
    is_wider = bounds != feature.bounds and feature.grid.is_exact_to(max(map(abs, bounds)))
    return replace(feature, bounds=bounds) if is_wider else feature


def _without(feature: Feature, lifted: Collection[Restriction]) -> Feature:
    for restriction, member, fields in _liftings(feature):
        if restriction in lifted and member is None:
            feature = replace(feature, **fields)
        elif restriction in lifted and isinstance(feature, Group):
            members = (replace(each, **fields) if i == member else each for i, each in enumerate(feature.members))
            feature = replace(feature, members=tuple(members))
    return feature


def _liftings(feature: Feature) -> Iterator[tuple[Restriction, int | None, dict[str, Any]]]:
    """Each restriction, the group's column that it is on if any, and the fields that lift it."""
    for member, part in [(None, feature), *enumerate(feature.members if isinstance(feature, Group) else ())]:
        for keyword, fields in _fields_to_lift(part):
            yield Restriction(keyword, part.name), member, fields


def _fields_to_lift(feature: Feature) -> Iterator[tuple[str, dict[str, Any]]]:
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
