"""Keeps the user's keywords, and adds suggestions to them."""

from collections.abc import Hashable, Mapping
from typing import Any

from cfsolve.schema.arguments import as_items, as_list
from cfsolve.schema.evidence import Evidence
from cfsolve.schema.features import Feature

LISTS = ("immutable", "mutable", "increase_only", "decrease_only", "fillable", "categorical", "rules")


class Choices:
    """These are the keywords of `Schema.infer`: the user's in `given`, and those with the suggestions in `keywords`."""

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        self.given: dict[str, Any] = {
            keyword: as_list(value, keyword) if keyword in LISTS else dict(as_items(value, keyword))
            for keyword, value in keywords.items()
            if value is not None
        }
        self.keywords: dict[str, Any] = {keyword: value.copy() for keyword, value in self.given.items()}
        self.evidence: list[Evidence] = []

    def named(self, *keywords: str) -> set[Hashable]:
        """Return the names that the user wrote under any of these keywords, with the columns of their groups."""
        names = {name for keyword in keywords for name in self.given.get(keyword, ())}
        if "groups" in keywords:
            groups = self.given.get("groups", {}).values()
            names.update(column for members in groups for column in as_list(members, "groups"))
        return names

    def add(self, keyword: str, subject: Hashable, reason: str, value: Any = None) -> None:
        """Suggest a setting. Keywords that are lists take no `value`."""
        if keyword in LISTS:
            self.keywords.setdefault(keyword, []).append(subject)
        else:
            self.keywords.setdefault(keyword, {})[subject] = value
        self.evidence.append(Evidence(keyword, subject, reason))


def is_among_names(feature: Feature, names: set[Hashable]) -> bool:
    """Return whether the names hold the feature's own, or that of one of its columns."""
    return not names.isdisjoint((feature.name, *feature.columns))
