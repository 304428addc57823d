"""Defines the schema: which columns there are, how each may change, and the rules between them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Self

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.schema.arguments import as_list, is_among, known_names
from cfsolve.schema.display import as_html, as_plain_text
from cfsolve.schema.draft import Draft
from cfsolve.schema.dtypes import Dtype
from cfsolve.schema.features import Feature
from cfsolve.schema.file import read_schema, write_schema
from cfsolve.schema.infer import infer_features, read_columns
from cfsolve.schema.rules import Rule, add_rules

RESTRICTIONS = (
    "immutable",
    "mutable",
    "increase_only",
    "decrease_only",
    "bounds",
    "max_change",
    "choices",
    "transitions",
    "rules",
)

Names = Iterable[Hashable] | None
ByName = Mapping[Any, Any] | None


@dataclass(frozen=True, repr=False)
class Schema:
    """The features of a table, and what may be done to them. Build one with `infer` or `load`."""

    dtypes: dict[Hashable, Dtype] = field(hash=False)
    features: tuple[Feature, ...]
    rules: tuple[Rule, ...] = ()

    @classmethod
    def infer(
        cls,
        data: Any,
        *,
        immutable: Names = None,
        mutable: Names = None,
        increase_only: Names = None,
        decrease_only: Names = None,
        fillable: Names = None,
        categorical: Names = None,
        ordinal: ByName = None,
        groups: ByName = None,
        bounds: ByName = None,
        steps: ByName = None,
        weights: ByName = None,
        max_change: ByName = None,
        choices: ByName = None,
        transitions: ByName = None,
        rules: Sequence[str] | None = None,
        labels: ByName = None,
        units: ByName = None,
    ) -> Self:
        """Describe the columns of a DataFrame or 2-D array. docs/schema.md explains each keyword."""
        columns = read_columns(data)
        dtypes = {name: column.dtype for name, column in columns.items()}
        draft = cls(dtypes, infer_features(columns, categorical, ordinal, groups))._draft()
        draft.configure(steps=steps, bounds=bounds, weights=weights, fillable=fillable, labels=labels, units=units)
        return cls(dtypes, tuple(draft.features)).restrict(
            immutable=immutable,
            mutable=mutable,
            increase_only=increase_only,
            decrease_only=decrease_only,
            max_change=max_change,
            choices=choices,
            transitions=transitions,
            rules=rules,
        )

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a schema file, with the same checks as `infer`."""
        return cls(*read_schema(path))

    def save(self, path: str | PathLike[str]) -> None:
        """Write an editable TOML file that is enough without the data. A failed save leaves the old file."""
        write_schema(path, self.dtypes, self.features, self.rules)

    def restrict(self, **restrictions: Any) -> Self:
        """A schema that allows only the changes that both this one and the restrictions allow."""
        for keyword in restrictions:
            if keyword not in RESTRICTIONS:
                raise CfsolveError(
                    f"{keyword!r} is not a restriction. {suggestion(keyword, RESTRICTIONS)} "
                    "Other settings go to Schema.infer."
                )
        texts = as_list(restrictions.pop("rules", None), "rules")
        draft = self._draft()
        draft.narrow(**restrictions)
        rules = add_rules(self.rules, texts, self.features, self.dtypes)
        return replace(self, features=tuple(draft.features), rules=rules)

    def select(self, columns: Iterable[Hashable]) -> Self:
        """The schema of just these columns, their groups, and whatever rules tie them to."""
        kept = {self._positions[name] for name in known_names(columns, self._positions, "select")}
        reads = [{self._positions[column] for column in rule.columns} for rule in self.rules]
        while linked := [read for read in reads if read & kept and not read <= kept]:
            kept.update(*linked)
        return replace(
            self,
            dtypes={name: dtype for name, dtype in self.dtypes.items() if self._positions[name] in kept},
            features=tuple(self.features[position] for position in sorted(kept)),
            rules=tuple(rule for rule, read in zip(self.rules, reads, strict=True) if read <= kept),
        )

    def __getitem__(self, name: Hashable) -> Feature:
        """The feature of that name, or the group that holds that column."""
        if name not in self:
            raise CfsolveError(f"There is no feature {name!r}. {suggestion(name, self._positions)}")
        return self.features[self._positions[name]]

    def __contains__(self, name: object) -> bool:
        return is_among(name, self._positions)

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.features)

    def __repr__(self) -> str:
        return as_plain_text(self.features, self.rules)

    def _repr_html_(self) -> str:
        return as_html(self.features, self.rules)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {
            name: position
            for position, feature in enumerate(self.features)
            for name in (feature.name, *feature.columns)
        }

    def _draft(self) -> Draft:
        return Draft(self.features, self._positions, self.dtypes)
