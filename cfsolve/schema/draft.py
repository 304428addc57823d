"""Applies keywords, which name features or their columns, to a list of features."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cfsolve.errors import CfsolveError, listing
from cfsolve.schema import restrictions, settings
from cfsolve.schema.arguments import as_items, as_list, known_names, require_known
from cfsolve.schema.dtypes import Dtypes
from cfsolve.schema.features import Direction, Feature, Group, Numeric, Ordinal


class Draft:
    """A draft holds features under edit. Those that no keyword names stay the same objects."""

    def __init__(self, features: Sequence[Feature], positions: Mapping[Hashable, int], dtypes: Dtypes) -> None:
        self.features = list(features)
        self.positions = positions
        self.dtypes = dtypes

    def configure(self, *, steps: Any, bounds: Any, weights: Any, fillable: Any, labels: Any, units: Any) -> None:
        """Apply the settings, which may widen a feature."""
        step_of, bounds_of = dict(as_items(steps, "steps")), dict(as_items(bounds, "bounds"))
        for name in step_of | bounds_of:
            keyword = "steps" if name in step_of else "bounds"
            column = self._ordered_column(name, keyword)
            self._edit(name, column, settings.with_grid, self.dtypes[column], step_of.get(name), bounds_of.get(name))
        self._weigh(weights)
        for position in self._named(fillable, "fillable"):
            self.features[position] = settings.made_fillable(self.features[position])
        self._word(labels, "labels", settings.with_label)
        self._word(units, "units", settings.with_unit)

    def narrow(
        self,
        *,
        immutable: Any = None,
        mutable: Any = None,
        increase_only: Any = None,
        decrease_only: Any = None,
        bounds: Any = None,
        max_change: Any = None,
        choices: Any = None,
        transitions: Any = None,
    ) -> None:
        """Apply the restrictions, which only narrow a feature."""
        self._freeze(immutable, mutable)
        self._direct(increase_only, decrease_only)
        for name, ends in as_items(bounds, "bounds"):
            self._edit(name, self._ordered_column(name, "bounds"), restrictions.within_bounds, ends)
        for name, limit in as_items(max_change, "max_change"):
            self._edit(name, self._ordered_column(name, "max_change"), restrictions.with_max_change, limit)
        for name, given in as_items(choices, "choices"):
            values = as_list(given, f"The choices of {name!r}")
            column = self._listed_column(name, values, "choices")
            self._edit(name, column, restrictions.with_choices, values, self.dtypes)
        for name, moves in as_items(transitions, "transitions"):
            starts = [start for start, _ in as_items(moves, f"The transitions of {name!r}")]
            column = self._listed_column(name, starts, "transitions")
            self._edit(name, column, restrictions.with_transitions, moves, self.dtypes)

    def _weigh(self, weights: Any) -> None:
        given: dict[int, float | tuple[float, float]] = {}
        for name, weight in as_items(weights, "weights"):
            position = self._position(name, "weights")
            feature = self.features[position] = settings.with_weight(self.features[position], weight)
            if given.setdefault(position, feature.weight) != feature.weight:
                raise CfsolveError(
                    f"Group {feature.name!r} is given the weights {given[position]} and {weight}. "
                    "Its columns change as one, so give it one weight."
                )

    def _word(self, texts: Any, keyword: str, change: Callable[..., Feature]) -> None:
        for name, text in as_items(texts, keyword):
            whole = self.features[self._position(name, keyword)].name == name
            self._edit(name, None if whole else name, change, text)

    def _freeze(self, immutable: Any, mutable: Any) -> None:
        fixed = set(self._named(immutable, "immutable"))
        if mutable is not None:
            free = self._named(mutable, "mutable")
            for position in free:
                settings.require_unlocked(self.features[position], "mutable")
                if position in fixed:
                    name = self.features[position].name
                    raise CfsolveError(f"{name!r} is both mutable and immutable. Keep one of the two.")
            fixed = set(range(len(self.features))).difference(free)
        for position in fixed:
            self.features[position] = restrictions.frozen(self.features[position])

    def _direct(self, increase_only: Any, decrease_only: Any) -> None:
        given: dict[Hashable, Direction] = {}
        for direction, names in (Direction.UP, increase_only), (Direction.DOWN, decrease_only):
            keyword = restrictions.DIRECTION_KEYWORDS[direction]
            for name in as_list(names, keyword):
                column = self._ordered_column(name, keyword)
                if given.setdefault(column, direction) is not direction:
                    raise CfsolveError(
                        f"{column!r} is both increase_only and decrease_only. Keep one, or make it immutable."
                    )
                self._edit(name, column, restrictions.with_direction, direction)

    def _position(self, name: Any, keyword: str) -> int:
        require_known(name, self.positions, keyword)
        return self.positions[name]

    def _named(self, names: Any, keyword: str) -> list[int]:
        return [self.positions[name] for name in known_names(names, self.positions, keyword)]

    def _ordered_column(self, name: Any, keyword: str) -> Hashable:
        """Return the column that a bound or direction is about. A group's name stands for its one ordered column."""
        feature = self.features[self._position(name, keyword)]
        if not isinstance(feature, Group) or name != feature.name:
            return name
        ordered = [member.name for member in feature.members if isinstance(member, Numeric | Ordinal)]
        if name in ordered or len(ordered) == 1:
            return name if name in ordered else ordered[0]
        raise CfsolveError(
            f"{keyword} names the group {name!r}, whose combinations have no order. "
            f"Name a numeric or ordinal column among {listing(feature.columns)}, or use transitions."
        )

    def _listed_column(self, name: Any, values: list[Any], keyword: str) -> Hashable | None:
        """Return the column that the categories belong to, or None if they are a group's combinations."""
        feature = self.features[self._position(name, keyword)]
        combinations = name not in self.dtypes or all(isinstance(value, tuple) for value in values)
        return None if name == feature.name and combinations else name

    def _edit(self, name: Hashable, column: Hashable | None, change: Callable[..., Feature], *how: Any) -> None:
        """Change one column of the named feature, or the whole feature if `column` is None."""
        position = self.positions[name]
        feature = self.features[position]
        if column is None or not isinstance(feature, Group):
            self.features[position] = change(feature, *how)
            return
        members = list(feature.members)
        index = feature.columns.index(column)
        changed = change(members[index], *how)
        if changed.mutable:
            members[index] = changed
        self.features[position] = replace(feature, members=tuple(members), mutable=feature.mutable and changed.mutable)
