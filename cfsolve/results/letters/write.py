"""Writes a result's letter, unless its schema would let it advise anything at all."""

import warnings
from collections.abc import Hashable, Mapping
from os import PathLike
from typing import Any

from cfsolve.errors import CfsolveError
from cfsolve.results.base import ResultBase
from cfsolve.results.letters.template import LetterTemplate
from cfsolve.results.letters.variables import value_of, variables
from cfsolve.results.reasons import Reason, from_frame
from cfsolve.schema import Schema
from cfsolve.schema.features import Categorical, Feature, Group, Numeric, depends_on_own_value


def letter(
    result: ResultBase,
    ranges: Mapping[Hashable, Any] | None,
    template: str | PathLike[str] | None,
    reasons: Any,
    outcomes: Mapping[Any, str] | None,
) -> str:
    """Return the letter that `Result.to_text` documents."""
    require_restricted(result._question.schema, result._question.earlier_plans)
    if outcomes is not None and not isinstance(outcomes, Mapping):
        raise CfsolveError(f"outcomes is {outcomes!r:.60}. Give a dict, such as {{0: 'approved', 1: 'declined'}}.")
    chosen = LetterTemplate(template)
    return chosen.render(variables(result, ranges, _reasons(result, reasons), outcomes or {}))


def require_restricted(schema: Schema, added_rules: int = 0) -> None:
    """Refuse a schema that the user has not restricted. The `added_rules` are not the user's."""
    has_limits = len(schema.rules) > added_rules or any(each.is_bounded for each in schema.derived)
    if not has_limits and not any(map(_is_restricted, schema.features)):
        raise CfsolveError(
            "Every feature of the model may change freely, so a letter could tell someone to change their age or sex. "
            "First say what a person can change: start from Schema.suggest(X, wanted), or name the fixed features with "
            "Schema.infer(..., immutable=[...]). Directions, bounds and rules count too."
        )


def _is_restricted(feature: Feature) -> bool:
    """Return whether the user has limited the feature. A lock does not count, since nobody decided on it."""
    if feature.locked or not feature.mutable:
        return not feature.locked
    if depends_on_own_value(feature):
        return True
    if isinstance(feature, Numeric):
        return feature.bounds != feature.data_range
    assert isinstance(feature, Categorical)
    members = feature.members if isinstance(feature, Group) else ()
    return feature.choices is not None or any(map(_is_restricted, members))


def _reasons(result: ResultBase, given: Any) -> list[Reason]:
    """Return the given reasons, or else ask the models that gave the result."""
    if result._is_accepted:
        return []
    if given is not None:
        reasons = from_frame(given)
        _check_reasons(result, reasons)
        return reasons
    explainer = result._question.origin.explainer
    if explainer is None:
        warnings.warn(
            "This letter gives no reasons, because its result was loaded or its model has changed since. Pass "
            "to_text(reasons=explainer.reasons(result.row, target)), with an explainer of the original model.",
            stacklevel=4,
        )
        return []
    return explainer._reasons_for(result)


def _check_reasons(result: ResultBase, reasons: list[Reason]) -> None:
    """Refuse another row's reasons, which would put another person's details in the letter."""
    layout, own = result._rows.layout, result._own
    positions = {feature.name: f for f, feature in enumerate(layout.features)}

    def is_own(f: int, value: Any) -> bool:
        return value_of(layout.features[f], value) == value_of(layout.features[f], layout.value(f, own[f]))

    for reason in reasons:
        f = positions.get(reason.feature)
        if f is None or not is_own(f, reason.value):
            raise CfsolveError("These reasons belong to another row. Pass explainer.reasons(result.row, target).")
