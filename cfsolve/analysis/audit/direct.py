"""Direct dependence: would a denied row be accepted if only its sensitive features differed?"""

from collections.abc import Collection, Hashable
from dataclasses import replace

from cfsolve.explain.diagnosis.lifting import unrestricted
from cfsolve.schema import Feature, Numeric, Schema


def only_sensitive(schema: Schema, names: Collection[Hashable]) -> Schema:
    """Return the schema in which these features may take any value of the data, and no other may change."""
    features = (_freed(each) if each.name in names else replace(each, mutable=False) for each in schema.features)
    derived = tuple(each.unbounded() for each in schema.derived)
    return replace(schema, features=tuple(features), rules=(), derived=derived)


def _freed(feature: Feature) -> Feature:
    free = unrestricted(feature)
    # Bounds that the user widened would let in values that nobody has.
    return replace(free, bounds=free.data_range) if isinstance(free, Numeric) else free
