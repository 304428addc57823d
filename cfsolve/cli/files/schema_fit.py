"""Fits a schema file to the models. One that was made without them, or edited, may spell things in another way."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from cfsolve.cli.files.expectations import MISSING, Expectations, Expected, Holds, schema_columns
from cfsolve.cli.files.spelling import Spellings
from cfsolve.errors import CfsolveError, listing
from cfsolve.schema import Schema
from cfsolve.schema.derived.declare import parse_all
from cfsolve.schema.features import Categorical, Feature, Group
from cfsolve.schema.rules import Rule
from cfsolve.schema.rules.source import TOKEN, Token, back_quoted


def with_model_names(schema: Schema, names: Iterable[Hashable]) -> Schema:
    """Return the schema with its columns spelt as the models spell them."""
    exact = {str(column).replace(" ", "_") for column in schema.dtypes} | set(map(str, schema.dtypes))
    return _Respelling(_spelt_as(schema.dtypes, names, taken=exact), {}).schema(schema)


def with_model_categories(schema: Schema, by_model: Expectations) -> Schema:
    """Return the schema with the models' spelling of its categories, and the category dtypes that they need."""
    spelt = {
        column: _spelt_as(expected.categories, by_model[column].categories, taken=set(expected.categories))
        for column, expected in schema_columns(schema)
        if column in by_model
    }
    schema = _Respelling({}, spelt).schema(schema)
    dtypes = dict(schema.dtypes)
    for column, expected in schema_columns(schema):
        known = by_model.get(column, Expected())
        if problem := _disagreement(expected, known):
            raise CfsolveError(
                f"For {column!r} the schema has {problem[0]}, where the model has {problem[1]}. "
                "Make the schema with `cfsolve schema --model`, which reads the data as the model needs it."
            )
        if known.native and not isinstance(dtypes[column], pd.CategoricalDtype):
            if known.coded_by_position:
                raise CfsolveError(
                    f"The model goes by the order of the categories of {column!r}, and neither it nor the schema has "
                    "kept that order. Make the schema with `cfsolve schema --model`."
                )
            listed = dict.fromkeys(known.categories + expected.categories)
            dtypes[column] = pd.CategoricalDtype(list(listed), known.ordered)
    return replace(schema, dtypes=dtypes)


def _spelt_as(written: Iterable[Any], right: Iterable[Any], taken: set[Any]) -> dict[Any, str]:
    """Map each written text that is not right to the one right text that it stands for, unless that is `taken`."""
    spellings = Spellings(text for text in right if isinstance(text, str))
    found = {text: spellings.matches(text) for text in written if isinstance(text, str)}
    meant = {matches[0]: text for text, matches in found.items() if len(matches) == 1 and matches[0] not in taken}
    return {text: match for match, text in meant.items()}


def _disagreement(schema: Expected, model: Expected) -> tuple[str, str] | None:
    """Return what the schema and the model each have for a column, if the model would misread the schema's values.

    An encoder may take a respelt category for an unknown one without complaint, and so answer another question.
    """
    if model.holds is Holds.TIMES and schema.holds is not Holds.TIMES:
        return "no dates", "dates"
    only_text = bool(model.categories) and all(isinstance(value, str) for value in model.categories)
    if schema.range and (model.native or only_text):
        return "amounts", f"the categories {listing(model.categories, 3)}".strip()
    if spellings := model.misspelt(list(map(str, schema.categories))):
        return repr(spellings[0]), repr(spellings[1])
    known, loosely_known = set(model.categories), Spellings(model.categories)
    for category in schema.categories:
        if model.holds is Holds.NUMBERS and isinstance(category, str):
            return f"the text {category!r}", "numbers"
        if known and category not in known and category in loosely_known:
            return repr(category), repr(loosely_known.matches(category)[0])
        if known and category not in known and str(category).casefold() in MISSING:
            return repr(category), "a missing value"
    return None


@dataclass(frozen=True)
class _Respelling:
    """This renames columns and categories throughout a schema, also in its rules and formulas."""

    names: Mapping[Any, str]
    categories: Mapping[Hashable, Mapping[Any, str]]  # The keys are columns.

    def schema(self, schema: Schema) -> Schema:
        if not self.names and not any(self.categories.values()):
            return schema
        dtypes = {self.names.get(column, column): self._dtype(column, dtype) for column, dtype in schema.dtypes.items()}
        features = tuple(map(self._feature, schema))
        texts = {self.names.get(each.name, each.name): self._text(each.formula.text, {}) for each in schema.derived}
        derived = tuple(
            replace(each, name=new.name, formula=new.formula, sources=new.sources)
            for each, new in zip(schema.derived, parse_all(texts, features, dtypes), strict=True)
        )
        return Schema(dtypes, features, derived=derived).restrict(rules=list(map(self._rule, schema.rules)))

    def _category(self, column: Hashable, value: Any) -> Any:
        return self.categories.get(column, {}).get(value, value)

    def _dtype(self, column: Hashable, dtype: Any) -> Any:
        if not (isinstance(dtype, pd.CategoricalDtype) and self.categories.get(column)):
            return dtype
        listed = dict.fromkeys(self._category(column, value) for value in dtype.categories)
        return pd.CategoricalDtype(list(listed), dtype.ordered)

    def _feature(self, feature: Feature) -> Feature:
        def value(old: Any) -> Any:
            if isinstance(feature, Group):
                return tuple(map(self._category, feature.columns, old))
            return self._category(feature.name, old)

        changed: dict[str, Any] = {"name": self.names.get(feature.name, feature.name)}
        if isinstance(feature, Categorical):
            changed["categories"] = tuple(map(value, feature.categories))
            changed["choices"] = feature.choices and tuple(map(value, feature.choices))
            changed["transitions"] = {value(old): tuple(map(value, new)) for old, new in feature.transitions.items()}
        if isinstance(feature, Group):
            changed["members"] = tuple(map(self._feature, feature.members))
        return replace(feature, **changed)

    def _rule(self, rule: Rule) -> str:
        categories = {old: new for column in rule.columns for old, new in self.categories.get(column, {}).items()}
        return self._text(rule.text, categories)

    def _text(self, text: str, categories: Mapping[Any, str]) -> str:
        def respelt(match: re.Match[str]) -> str:
            token = Token(str(match.lastgroup), match[0], match.start())
            if token.kind == "text" and token.content in categories:
                return "'" + re.sub(r"[\\']", r"\\\g<0>", categories[token.content]) + "'"
            if token.kind in ("word", "quoted") and token.content in self.names:
                return back_quoted(self.names[token.content])
            return token.text

        return TOKEN.sub(respelt, text)
