"""Direct dependence: would a denied row be accepted if only its sensitive features differed?"""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import Any

from cfsolve.schema import Categorical, Direction, Feature, Group, Numeric, Ordinal, Schema


def only_sensitive(schema: Schema, names: Collection[Hashable]) -> Schema:
    """These features may take any value that the data allows, whatever their restrictions; no other may change."""
    features = (_freed(each) if each.name in names else replace(each, mutable=False) for each in schema.features)
    return replace(schema, features=tuple(features), rules=())


def _freed(feature: Feature) -> Feature:
    if feature.locked:
        return feature
    lifted: dict[str, Any] = {"mutable": True, "fillable": True}
    if isinstance(feature, Numeric | Ordinal):
        lifted |= {"direction": Direction.ANY, "max_change": None}
    if isinstance(feature, Numeric):
        lifted["bounds"] = feature.percentiles[0], feature.percentiles[-1]
    if isinstance(feature, Categorical):
        lifted |= {"choices": None, "transitions": {}}
    if isinstance(feature, Group):
        lifted["members"] = tuple(map(_freed, feature.members))
    return replace(feature, **lifted)
