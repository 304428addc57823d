"""Describes what a model or a schema says that each column holds."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.schema import Schema
from cfsolve.schema.dtypes import is_numeric, is_whole, plain, precision_of
from cfsolve.schema.features import Categorical, Feature, Lock, Numeric

MISSING = frozenset({"na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "?"})


class Holds(Enum):
    """This is the kind of value that a column is expected to hold."""

    UNKNOWN = auto()
    NUMBERS = auto()
    CODES = auto()  # The column holds categories, which need not be listed.
    DECLARED_CODES = auto()  # The user has said that it holds categories, so their spellings are not in doubt.
    TIMES = auto()


@dataclass(frozen=True)
class Expected:
    """This is what a model or a schema says of one column, which decides how its cells are read."""

    holds: Holds = Holds.UNKNOWN
    categories: tuple[Any, ...] = ()
    native: bool = False  # The model needs a category dtype.
    ordered: bool = False
    precision: type[np.floating] = np.float64
    range: tuple[float, float] | None = None
    whole: bool = False
    coded_by_position: bool = False  # The model goes by the order of the categories, and has not kept it.
    # For a model that cannot list its categories, this picks those of some texts that it is seen to know.
    known_among: Callable[[Collection[str]], set[str]] | None = None

    def fits(self, number: float | None) -> bool:
        low, high = self.range or (-np.inf, np.inf)
        return number is not None and low <= number <= high

    def misspelt(self, texts: Collection[str]) -> tuple[str, str] | None:
        """If such a model knows none of the texts, return one of them and the other spelling in which it does."""
        if self.known_among is None or self.known_among(texts):
            return None
        others = {other: text for text in texts for other in (text.lower(), text.upper(), text.title(), f" {text}")}
        others |= {text.capitalize(): text for text in texts}
        return min(((others[known], known) for known in self.known_among(others)), default=None)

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
    """Return one expectation for each column, where several steps or models read it. The one that says most leads."""
    result: dict[Hashable, Expected] = {}
    for column, expected in found:
        pair = (result.get(column, expected), expected)
        leading = max(pair, key=lambda each: (each.native, bool(each.categories), each.holds is not Holds.UNKNOWN))
        categories = dict.fromkeys(value for each in (leading, *pair) for value in each.categories)
        result[column] = replace(leading, categories=tuple(categories))
    return result


def from_schema(schema: Schema, by_model: Expectations) -> dict[Hashable, Expected]:
    """Return what the schema expects. A row may also hold a category that only the model knows."""
    result = {}
    for column, expected in schema_columns(schema):
        known = by_model.get(column, Expected())
        if column in schema and schema[column].locked is Lock.EMPTY:
            expected = Expected(known.holds)
        extra = known.categories if expected.holds is not Holds.NUMBERS else ()
        categories = tuple(dict.fromkeys(expected.categories + extra))
        result[column] = replace(expected, categories=categories, known_among=known.known_among)
    return result


def schema_columns(schema: Schema) -> Iterator[tuple[Hashable, Expected]]:
    for feature in (*schema, *(each for each in schema.derived if each.in_data)):
        yield from ((part.name, _of_feature(part, schema.dtypes[part.name])) for part in feature.parts)


def _of_feature(feature: Feature, dtype: Any) -> Expected:
    if isinstance(feature, Numeric) and not feature.locked:
        return Expected(Holds.NUMBERS, precision=precision_of(dtype), range=feature.data_range, whole=is_whole(dtype))
    if dtype.kind == "M":
        return Expected(Holds.TIMES)
    if isinstance(feature, Categorical) and not feature.locked:
        return Expected(Holds.DECLARED_CODES, feature.categories, precision=precision_of(dtype))
    return Expected(Holds.NUMBERS if is_numeric(dtype) else Holds.DECLARED_CODES, precision=precision_of(dtype))
