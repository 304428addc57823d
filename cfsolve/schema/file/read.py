"""Reads a schema file."""

import tomllib
from collections.abc import Hashable
from os import PathLike
from pathlib import Path
from typing import Any

from cfsolve.errors import CfsolveError, listing
from cfsolve.limits import MAX_SCHEMA_BYTES
from cfsolve.schema.arguments import as_list, place
from cfsolve.schema.derived import Derived
from cfsolve.schema.dtypes import Dtype
from cfsolve.schema.features import Feature
from cfsolve.schema.file.derived import read_derived
from cfsolve.schema.file.features import read_features
from cfsolve.schema.file.table import Table
from cfsolve.schema.file.vocabulary import VERSION, decode
from cfsolve.schema.infer import require_narrow, require_unique
from cfsolve.schema.rules import Rule, add_rules
from cfsolve.support.decoding import decoded

Contents = tuple[dict[Hashable, Dtype], tuple[Feature, ...], tuple[Rule, ...], tuple[Derived, ...]]


def read_schema(path: str | PathLike[str]) -> Contents:
    """Return the dtypes, features, rules and derived columns in the file."""
    with place(f"Schema file {str(path)!r}"):
        return parse_schema(_text(Path(path).expanduser()))


def parse_schema(text: str) -> Contents:
    """Return the dtypes, features, rules and derived columns in the content of a file."""
    _require_short(len(text))
    try:
        return _contents(Table(_document(text)))
    except RecursionError:
        raise CfsolveError("Its lists are nested too deeply. Save the schema again.") from None


def _text(path: Path) -> str:
    try:
        _require_short(path.stat().st_size)
        with path.open("rb") as raw, decoded(raw) as file:
            return file.read()
    except OSError as error:
        raise CfsolveError(f"Cannot read it: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        raise CfsolveError(f"It is not UTF-8 text (byte {error.start}). Save it with the UTF-8 encoding.") from None


def _require_short(size: int) -> None:
    if size > MAX_SCHEMA_BYTES:
        raise CfsolveError(f"It has {size:,} bytes, and the limit is {MAX_SCHEMA_BYTES:,}. Merge rare categories.")


def _document(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise CfsolveError(f"It is not valid TOML: {error}. Correct that line.") from None


def _contents(table: Table) -> Contents:
    version = table.require("version", int)
    if not 1 <= version <= VERSION:
        advice = "Upgrade cfsolve." if version > VERSION else "Save the schema again."
        raise CfsolveError(f"It has version {version}, and this release reads versions 1 to {VERSION}. {advice}")
    table.allow(["version", "rules", "column_order", "feature", "derived"], "a schema")
    dtypes: dict[Hashable, Dtype] = {}
    features = read_features(table.require("feature", list), dtypes)
    if not features:
        raise CfsolveError("It has no features. Add a [[feature]] table for each.")
    columns = [column for feature in features for column in feature.columns]
    require_narrow(len(columns))
    require_unique([*columns, *(feature.name for feature in features if feature.name not in feature.columns)])
    derived = read_derived(table.get("derived", list) or [], features, dtypes)
    columns += [each.name for each in derived if each.in_data]
    order = _column_order(table.get("column_order", list), columns)
    position = {column: index for index, column in enumerate(order)}
    features.sort(key=lambda feature: min(position[column] for column in feature.columns))
    rules = add_rules((), as_list(table.get("rules"), "rules"), [*features, *derived], dtypes)
    return {column: dtypes[column] for column in order}, tuple(features), rules, tuple(derived)


def _column_order(given: list[Any] | None, columns: list[Hashable]) -> list[Hashable]:
    if given is None:
        return columns
    order = list(decode(given))
    with place("column_order"):
        require_unique(order)
        if odd := set(order).symmetric_difference(columns):
            raise CfsolveError(f"It must list exactly the features' columns. Check {listing(sorted(odd, key=str))}.")
    return order
