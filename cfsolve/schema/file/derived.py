"""Reads and writes the tables of derived columns."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cfsolve.errors import CfsolveError
from cfsolve.schema import settings
from cfsolve.schema.arguments import place
from cfsolve.schema.derived import Derived
from cfsolve.schema.derived.declare import parse_all, with_percentiles
from cfsolve.schema.derived.parser import MOST_DIGITS
from cfsolve.schema.dtypes import Dtype, Dtypes, is_whole
from cfsolve.schema.features import Feature
from cfsolve.schema.file.features import read_boxing, read_percentiles
from cfsolve.schema.file.table import Table
from cfsolve.schema.file.vocabulary import decode, dtype_name, encode, named_dtype
from cfsolve.schema.infer import require_unique
from cfsolve.schema.special import read_codes

_KEYS = ("name", "formula", "bounds", "label", "unit", "percentiles")
_KEYS_IN_DATA = ("dtype", "holds", "digits", "special")


def read_derived(entries: list[Any], features: Sequence[Feature], dtypes: dict[Hashable, Dtype]) -> list[Derived]:
    """Return the derived columns, and add the dtypes of those that are in the data to `dtypes`."""
    with place("derived"):
        tables = [Table(each) for each in entries]
        names = [decode(table.require("name")) for table in tables]
        require_unique([*dtypes, *names])
        by_name = dict(zip(names, tables, strict=True))
        for name, table in by_name.items():
            if (dtype := table.get("dtype", str)) is not None:
                dtypes[name] = named_dtype(dtype.strip())
        texts = {name: table.require("formula", str) for name, table in by_name.items()}
    return [_described(each, by_name[each.name], dtypes) for each in parse_all(texts, features, dtypes)]


def _described(derived: Derived, table: Table, dtypes: Dtypes) -> Derived:
    with place(f"derived column {derived.name!r}"):
        owner = "a derived column" if derived.in_data else "a derived column without a dtype"
        table.allow([*_KEYS, *(_KEYS_IN_DATA if derived.in_data else ())], owner)
        if derived.in_data:
            dtype, digits = dtypes[derived.name], table.get("digits", int)
            if digits is not None and (abs(digits) > MOST_DIGITS or (digits > 0 and is_whole(dtype))):
                raise CfsolveError(f"A column of {dtype} cannot be rounded to {digits} digits. Give fewer.")
            derived = replace(
                derived,
                boxing=read_boxing(table, dtype),
                digits=0 if digits is None and is_whole(dtype) else digits,
                special=read_codes(derived.name, decode(table.get("special", list) or []), dtype, numeric=True),
            )
        if table.get("percentiles") is not None:
            derived = with_percentiles(derived, np.array(read_percentiles(table)))
        if (bounds := table.get("bounds", list)) is not None:
            # Narrowing can leave no value, so the ends are read one by one and may cross.
            low, high = bounds if len(bounds) == 2 else settings.read_bounds(derived, bounds)
            ends = settings.read_bounds(derived, (low, None))[0], settings.read_bounds(derived, (None, high))[1]
            derived = replace(derived, limits=ends)  # type: ignore[arg-type]
        texts = {key: text for key in ("label", "unit") if (text := table.get(key, str)) is not None}
        return replace(derived, **texts)


def derived_entries(derived: Derived, dtypes: Dtypes) -> Iterator[tuple[str, Any]]:
    """Yield the keys and values of a derived column's table."""
    entries = {
        "name": encode(derived.name),
        "formula": derived.formula.text,
        "dtype": dtype_name(dtypes[derived.name]) if derived.in_data else None,
        "holds": derived.boxing and derived.boxing.number_type,
        "digits": derived.digits,
        "special": list(derived.special) or None,
        "bounds": [_end(derived, end) for end in derived.limits] if derived.is_bounded else None,
        "label": derived.label,
        "unit": derived.unit,
        "percentiles": list(derived.percentiles),
    }
    return ((key, value) for key, value in entries.items() if value is not None)


def _end(derived: Derived, end: float) -> float:
    return end if math.isinf(end) else float(derived.decimal(end))
