"""Turns tests on categories into conditions. The parser places their errors in the rule."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, Literal

from cfsolve.errors import CfsolveError, listing
from cfsolve.limits import MAX_COMPARED_CATEGORIES
from cfsolve.schema.arguments import speller
from cfsolve.schema.dtypes import Dtypes
from cfsolve.schema.features import Categorical, Feature, Group, Lock, Ordinal
from cfsolve.schema.restrictions import code_of
from cfsolve.schema.rules.conditions import All, AnyOf, Changed, Condition, Member, Term, equality

Operator = Literal["<", "<=", "=="]  # The parser swaps the sides of > and >=, and negates == for !=.


def among(part: Categorical, old: bool, literals: Sequence[Any], dtypes: Dtypes) -> Condition:
    """Return the condition that the column or group has one of these categories."""
    values = [_as_value(literal) for literal in literals]
    if part.locked in (Lock.IDENTIFIER, Lock.MANY):  # Its values are not listed, so any may be named.
        return Member(part.name, old, frozenset(values))
    if part.locked:
        raise CfsolveError(f"{part.name!r} {part.locked.reason}, so no rule can test it. {part.locked.remedy}")
    categories = [part.categories[code] for code in _codes_of(part, values, dtypes)]
    if isinstance(part, Group):
        return AnyOf(tuple(_is_combination(part, old, category) for category in categories))
    return Member(part.name, old, frozenset(categories))


def _is_combination(group: Group, old: bool, combination: tuple[Any, ...]) -> Condition:
    """Test for a combination by its one 1, since a literal can name a group's value only if it is made of dummies."""
    member = group.members[combination.index(1)]
    if isinstance(member, Categorical):
        return Member(member.name, old, frozenset([member.categories[member.codes[1]]]))
    return equality((Term(member.name, old, Fraction(1)),), Fraction(1))


def ranked(
    part: Categorical, old: bool, operator: Operator, literal: Any, dtypes: Dtypes, *, flipped: bool
) -> Condition:
    """Return `part operator literal`, in the order of its levels. If `flipped`, the literal is on the left."""
    _require_ordinal(part)
    [level] = _codes_of(part, [_as_value(literal)], dtypes)
    strict = operator == "<"
    levels = part.categories[level + strict :] if flipped else part.categories[: level + 1 - strict]
    return Member(part.name, old, frozenset(levels))


def between_columns(
    left: Categorical, left_old: bool, operator: Operator, right: Categorical, right_old: bool, owner: Feature
) -> Condition:
    """Return `left operator right`, where `owner` is the feature that holds `left`."""
    before_and_after = left is right and left_old != right_old
    unchanged = Changed(owner.columns, wanted=False)
    if before_and_after and operator == "==" and left is owner:
        return unchanged
    _require_comparable(left, operator, right)
    # A kept value equals itself even if it is unseen, and so in none of the cases below.
    cases: list[Condition] = [unchanged] if before_and_after and operator != "<" else []
    for code, value in enumerate(left.categories):
        others = [value] if operator == "==" else right.categories[code + (operator == "<") :]
        own = Member(left.name, left_old, frozenset([value]))
        cases.append(All((own, Member(right.name, right_old, frozenset(others)))))
    return AnyOf(tuple(cases))


def _require_comparable(left: Categorical, operator: Operator, right: Categorical) -> None:
    for part in left, right:
        if isinstance(part, Group):
            raise CfsolveError(f"{part.name!r} is a group. Compare one of {listing(part.columns)}.")
        if part.locked or len(part.categories) > MAX_COMPARED_CATEGORIES:
            raise CfsolveError(
                f"{part.name!r} needs from 1 to {MAX_COMPARED_CATEGORIES} listed categories to be compared "
                "with a feature. Compare it with a category in 'quotes'."
            )
        if operator != "==":
            _require_ordinal(part)
    if operator != "==" and left.categories != right.categories:
        raise CfsolveError(f"{left.name!r} and {right.name!r} have different levels. Declare the same for both.")


def _require_ordinal(part: Categorical) -> None:
    if not isinstance(part, Ordinal):
        raise CfsolveError(
            f"The categories of {part.name!r} have no order. Use ==, != or in, or list its levels under ordinal."
        )


def _codes_of(part: Categorical, values: Sequence[Any], dtypes: Dtypes) -> list[int]:
    spelt = values if all(value in part.codes for value in values) else map(speller(part.categories), values)
    return [code_of(part, value, "The rule", dtypes) for value in spelt]


def _as_value(literal: Any) -> Any:
    if isinstance(literal, Fraction):
        return int(literal) if literal.denominator == 1 else float(literal)
    return literal
