"""Turns the restriction options, as typed, into the schema's keywords."""

import csv
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any

import pandas as pd

from cfsolve.cli.files.spelling import Spellings
from cfsolve.cli.options import Restrictions
from cfsolve.errors import CfsolveError, listing
from cfsolve.schema import Schema
from cfsolve.schema.features import Categorical, Group
from cfsolve.schema.schema import RESTRICTIONS

_LISTS = ("immutable", "mutable", "increase_only", "decrease_only", "fillable", "categorical")
_FORMS = {
    "bounds": "NAME=LOW:HIGH",
    "choices": "NAME=A,B",
    "derived": "NAME=FORMULA",
    "groups": "NAME=A,B",
    "ordinal": "NAME=A,B,C",
    "special": "NAME=A,B",
    "suggest": "COLUMN=VALUE, the outcome's column and its wanted value, such as decision=approved",
    "transitions": "NAME=FROM:A,B",
}


def infer_schema(data: pd.DataFrame, options: Restrictions, wanted: pd.Series | None = None) -> Schema:
    """Return the schema of the data, with suggestions if it is known which rows had the `wanted` outcome."""
    parser = _OptionParser(data.columns, lambda name: data[name].dropna().unique().tolist() if name in data else [])
    keywords = parser.keywords(options)
    return Schema.infer(data, **keywords) if wanted is None else Schema.suggest(data, wanted, **keywords)


def split_outcome(text: str, header: Iterable[Hashable]) -> tuple[str, str]:
    """Return the column and the values that `--suggest` names."""
    pair = _split(text, "=", Spellings(header))
    if pair is None:
        raise _malformed("suggest", text)
    return str(pair[0]), pair[1]


def wanted_rows(outcome: pd.Series, text: str) -> pd.Series:
    """Return which rows of the outcome's column hold one of the typed values."""
    seen = outcome.unique().tolist()
    values = _items(text, Spellings(seen))
    if not values or not set(values) < set(seen):
        raise CfsolveError(
            f"--suggest asks for {text!r}, and {outcome.name!r} holds {listing(seen)}. "
            "Name the wanted ones among these, but not all of them."
        )
    return outcome.isin(values)


def restrict_schema(schema: Schema, options: Restrictions) -> Schema:
    names = [name for feature in (*schema, *schema.derived) for name in (feature.name, *feature.columns)]
    keywords = _OptionParser(names, partial(categories_of, schema)).keywords(options)
    for keyword in keywords:
        if keyword not in RESTRICTIONS:
            raise CfsolveError(
                f"{_flag(keyword)} shapes a schema, and a saved one can only be narrowed. "
                "Set it in the schema file, or give --data in place of --schema."
            )
    return schema.restrict(**keywords)


def categories_of(schema: Schema, name: Hashable) -> Collection[Any]:
    """Return the values that a feature, or a column of a group, is listed with."""
    if name not in schema:
        return ()
    feature = schema[name]
    if isinstance(feature, Group) and name in feature.columns:
        return {parts[feature.columns.index(name)] for parts in feature.categories}
    return feature.categories if isinstance(feature, Categorical) else ()


def declared_codes(columns: Iterable[Hashable], options: Restrictions) -> list[Hashable]:
    """Return the columns that the options call categorical or ordinal."""
    declared = Restrictions(categorical=options.categorical, ordinal=options.ordinal)
    return [name for names in _OptionParser(columns, lambda _: ()).keywords(declared).values() for name in names]


def split_list(text: str) -> list[str]:
    """Return the items between commas. Double quotes keep a comma inside an item."""
    items = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True))
    return [item.strip() for item in items if item.strip()]


class _OptionParser:
    """Parses the options. What it does not recognise it passes on, for the schema to refuse with a suggestion."""

    def __init__(self, names: Iterable[Hashable], values_of: Callable[[Hashable], Iterable[Any]]) -> None:
        self._names = Spellings(names)
        self._values_of = values_of

    def keywords(self, options: Restrictions) -> dict[str, Any]:
        given = {keyword: texts for keyword, texts in asdict(options).items() if texts}
        return {keyword: self._keyword(keyword, texts) for keyword, texts in given.items()}

    def _keyword(self, keyword: str, texts: list[str]) -> Any:
        if keyword == "rules":
            return texts
        if keyword in _LISTS:
            return [name for text in texts for name in _items(text, self._names)]
        settings: dict[Hashable, Any] = {}
        for name, text in self._pairs(keyword, texts):
            value = self._value(keyword, name, text)
            if keyword == "transitions":
                for start, ends in value.items():
                    settings.setdefault(name, {}).setdefault(start, []).extend(ends)
            elif settings.setdefault(name, value) != value:
                raise CfsolveError(f"{_flag(keyword)} is given twice for {name!r}. Keep one.")
        return settings

    def _pairs(self, keyword: str, texts: list[str]) -> Iterator[tuple[Hashable, str]]:
        for text in texts:
            pair = _split(text, "=", self._names)
            if pair is None:
                raise _malformed(keyword, text)
            yield pair

    def _value(self, keyword: str, name: Hashable, text: str) -> Any:
        if keyword == "bounds":
            if text.count(":") != 1:
                raise _malformed(keyword, f"{name}={text}")
            return tuple(end.strip() or None for end in text.split(":"))
        if keyword == "weights" and ":" in text:
            return tuple(weight.strip() for weight in text.split(":"))
        if keyword == "groups":
            return _items(text, self._names)
        if keyword in ("choices", "ordinal", "special"):
            return _items(text, Spellings(self._values_of(name)))
        return self._transition(name, text) if keyword == "transitions" else text

    def _transition(self, name: Hashable, text: str) -> Mapping[Any, list[Any]]:
        values = Spellings(self._values_of(name))
        pair = _split(text, ":", values)
        if pair is None:
            raise _malformed("transitions", f"{name}={text}")
        return {pair[0]: _items(pair[1], values)}


def _items(text: str, known: Spellings) -> list[Any]:
    return [known.get(item, item) for item in ([text] if text in known else split_list(text))]


def _split(text: str, mark: str, known: Spellings) -> tuple[Any, str] | None:
    """Return the two sides of a mark. Names such as `>=200` hold marks too, so a known left side decides."""
    cuts = [i for i, char in enumerate(text) if char == mark]
    if not cuts:
        return None
    cut = next((i for i in reversed(cuts) if text[:i] in known), cuts[0])
    return known.get(text[:cut], text[:cut].strip()), text[cut + 1 :].strip()


def _malformed(keyword: str, text: str) -> CfsolveError:
    return CfsolveError(f"{_flag(keyword)} is {text!r}. Write it as {_FORMS.get(keyword, 'NAME=VALUE')}.")


def _flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")
