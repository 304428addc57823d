"""What a model or a schema says that each column holds."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, listing
from cfsolve.io.spelling import Spellings
from cfsolve.schema import Schema
from cfsolve.schema.dtypes import is_numeric, is_whole, plain, precision_of
from cfsolve.schema.features import Categorical, Feature, Group, Lock, Numeric

MISSING = frozenset({"na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a"})


class Holds(Enum):
    UNKNOWN = auto()
    NUMBERS = auto()
    CODES = auto()  # categories, which need not be listed
    DECLARED_CODES = auto()  # the user has said so, and the spellings are not in doubt
    TIMES = auto()


@dataclass(frozen=True)
class Expected:
    holds: Holds = Holds.UNKNOWN
    categories: tuple[Any, ...] = ()
    native: bool = False  # whether the model needs a category dtype
    ordered: bool = False
    precision: type[np.floating] = np.float64
    range: tuple[float, float] | None = None
    whole: bool = False
    knows: Callable[[str], bool] | None = None  # for a model that cannot list its categories

    def fits(self, number: float | None) -> bool:
        low, high = self.range or (-np.inf, np.inf)
        return number is not None and low <= number <= high

    def as_declared(self) -> "Expected":
        return replace(self, holds=Holds.DECLARED_CODES)

    @property
    def lists_numbers(self) -> bool:
        return bool(self.categories) and all(type(value) in (int, float) for value in self.categories)


Expectations = Mapping[Hashable, Expected]


def of_categories(categories: Iterable[Any], *, native: bool = False, ordered: bool = False) -> Expected:
    dtype: Any = getattr(categories, "dtype", np.dtype(float))
    if dtype.kind == "M":
        return Expected(Holds.TIMES)
    listed = tuple(value for value in map(plain, categories) if not pd.isna(value))
    return Expected(Holds.CODES, listed, native, ordered, precision_of(dtype))


def merged(found: Iterable[tuple[Hashable, Expected]]) -> dict[Hashable, Expected]:
    """One expectation a column, where several steps or models read it. The one that says most leads."""
    result: dict[Hashable, Expected] = {}
    for column, expected in found:
        pair = (result.get(column, expected), expected)
        leading = max(pair, key=lambda each: (each.native, bool(each.categories), each.holds is not Holds.UNKNOWN))
        categories = dict.fromkeys(value for each in (leading, *pair) for value in each.categories)
        result[column] = replace(leading, categories=tuple(categories))
    return result


def from_schema(schema: Schema, by_model: Expectations) -> dict[Hashable, Expected]:
    """A row may also hold a category that only the model knows."""
    result = {}
    for column, expected in _schema_columns(schema):
        known = by_model.get(column, Expected())
        if schema[column].locked is Lock.EMPTY:
            expected = Expected(known.holds)
        extra = known.categories if expected.holds is not Holds.NUMBERS else ()
        result[column] = replace(expected, categories=expected.categories + extra, knows=known.knows)
    return result


def fitted_to_model(schema: Schema, by_model: Expectations) -> Schema:
    """The schema with the category dtypes that the model needs. One that was made without the model lacks them."""
    dtypes = dict(schema.dtypes)
    for column, expected in _schema_columns(schema):
        known = by_model.get(column, Expected())
        if problem := _disagreement(expected, known):
            raise CfsolveError(
                f"For {column!r} the schema has {problem[0]}, where the model has {problem[1]}. "
                "Make the schema with `cfsolve schema --model`, which reads the data as the model needs it."
            )
        if known.native and not isinstance(dtypes[column], pd.CategoricalDtype):
            listed = dict.fromkeys(known.categories + expected.categories)
            dtypes[column] = pd.CategoricalDtype(list(listed), known.ordered)
    return replace(schema, dtypes=dtypes)


def _schema_columns(schema: Schema) -> Iterator[tuple[Hashable, Expected]]:
    for feature in schema:
        members: Sequence[Feature] = feature.members if isinstance(feature, Group) else [feature]
        yield from ((member.name, _of_feature(member, schema.dtypes[member.name])) for member in members)


def _of_feature(feature: Feature, dtype: Any) -> Expected:
    if isinstance(feature, Numeric) and not feature.locked:
        ends = (feature.percentiles[0], feature.percentiles[-1])
        return Expected(Holds.NUMBERS, precision=precision_of(dtype), range=ends, whole=is_whole(dtype))
    if dtype.kind == "M":
        return Expected(Holds.TIMES)
    if isinstance(feature, Categorical) and not feature.locked:
        return Expected(Holds.DECLARED_CODES, feature.categories, precision=precision_of(dtype))
    return Expected(Holds.NUMBERS if is_numeric(dtype) else Holds.DECLARED_CODES, precision=precision_of(dtype))


def _disagreement(schema: Expected, model: Expected) -> tuple[str, str] | None:
    """An encoder may take a respelt category for an unknown one without complaint, and so answer another question."""
    if model.holds is Holds.TIMES and schema.holds is not Holds.TIMES:
        return "no dates", "dates"
    only_text = bool(model.categories) and all(isinstance(value, str) for value in model.categories)
    if schema.range and (model.native or only_text):
        return "amounts", f"the categories {listing(model.categories, 3)}".strip()
    known, spellings = set(model.categories), Spellings(model.categories)
    for category in schema.categories:
        if model.holds is Holds.NUMBERS and isinstance(category, str):
            return f"the text {category!r}", "numbers"
        if known and category not in known and category in spellings:
            return repr(category), repr(spellings.matches(category)[0])
        if known and category not in known and str(category).casefold() in MISSING:
            return repr(category), "a missing value"
    return None
