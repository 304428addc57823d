"""Describes one column of data as an unrestricted feature."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, listing
from cfsolve.limits import MAX_CATEGORIES
from cfsolve.schema.boxing import as_floats, boxing_of
from cfsolve.schema.dtypes import Dtype, as_category, is_category, is_numeric, plain, precision_of, sort_key
from cfsolve.schema.features import Categorical, Feature, Hint, Lock, Numeric, Ordinal
from cfsolve.schema.grid import FINEST_DECIMALS, Grid, shortest_decimal
from cfsolve.schema.hints import categorical_hint, numeric_hint
from cfsolve.support.arrays import Floats

# Below this many values, a column in which all differ may well be an honest category.
FEWEST_FOR_IDENTIFIER = 50
IDENTIFIER_SHARE = 0.95
FREE_TEXT_SHARE = 0.5
FREE_TEXT_LENGTH = 60
RANGE_DIGITS = 4  # The default step is no finer than the power of ten at or below range / 10**4.
# This matches 2024-12-31, 31.12.2024 or 12/31/2024, and any time of day after it.
_WRITTEN_DATE = re.compile(
    r"((19|20)\d\d[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](19|20)\d\d)([ T]\d\d?:\d\d.*)?"
)


def describe(name: Hashable, column: pd.Series, *, categorical: bool, listed: bool) -> Feature:
    """Return the column's feature. `listed` says that its values are wanted even if they look like identifiers."""
    dtype, boxing = column.dtype, boxing_of(column)
    if is_numeric(dtype) or boxing:
        values = _present_numbers(name, column)
        if not categorical:
            return replace(describe_numbers(name, values, precision_of(dtype)), boxing=boxing)
    if dtype.kind in "mM":
        return locked_categorical(name, Lock.TIME)
    ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and not categorical
    seen = dtype.categories.tolist() if ordered else _seen(column)
    if seen is None:
        return locked_categorical(name, Lock.OPAQUE)
    if categorical:
        require_few(name, len(seen))
    hint = None if categorical or ordered else categorical_hint(seen, column.count())
    if lock := _lock(column, seen, listed=listed or categorical or ordered):
        return replace(locked_categorical(name, lock), hint=hint if hint is Hint.AMOUNTS else None)
    if ordered:
        return Ordinal(name=name, categories=plain(seen))
    in_order = seen if isinstance(dtype, pd.CategoricalDtype) else sorted(seen, key=sort_key)
    return Categorical(name=name, categories=tuple(in_order), hint=hint)


def declared_ordinal(name: Hashable, column: pd.Series, levels: Sequence[Any]) -> Ordinal:
    """Return the column as an ordinal feature with the user's levels, which must cover the data."""
    feature = Ordinal(name=name, categories=declared_categories(name, levels, column.dtype))
    seen = _seen(column)
    if seen is None:
        raise CfsolveError(f"{name!r} {Lock.OPAQUE.reason}, so it has no levels. {Lock.OPAQUE.remedy}")
    if unlisted := [value for value in seen if value not in feature.codes]:
        raise CfsolveError(
            f"The levels of {name!r} leave out {listing(unlisted)}, which the data holds. "
            "List every level, from lowest to highest."
        )
    return feature


def declared_categories(name: Hashable, values: Sequence[Any], dtype: Dtype) -> tuple[Any, ...]:
    """Return the user's list of categories as the column holds them."""
    require_few(name, len(values))
    categories = tuple(as_category(value, dtype, name) for value in values)
    require_distinct(name, categories)
    return categories


def require_distinct(name: Hashable, categories: Sequence[Any]) -> None:
    if not categories:
        raise CfsolveError(f"{name!r} has no categories. List at least one.")
    if repeated := [value for value, count in Counter(categories).items() if count > 1]:
        raise CfsolveError(f"{name!r} lists {listing(repeated)} more than once. List each once.")


def require_few(name: Hashable, count: int) -> None:
    if count > MAX_CATEGORIES:
        raise CfsolveError(
            f"{name!r} has {count:,} categories, and the limit is {MAX_CATEGORIES:,}. {Lock.MANY.remedy}"
        )


def locked_categorical(name: Hashable, lock: Lock) -> Categorical:
    """Return the feature of a column that has no categories to move to, for this reason."""
    return Categorical(name=name, categories=(), mutable=False, locked=lock)


def _seen(column: pd.Series) -> list[Any] | None:
    """Return the distinct values, or None for lists, dicts and the like, which cannot be told apart."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = np.sort(column.cat.codes.unique())
        return list(plain(column.cat.categories[codes[codes >= 0]].tolist()))
    try:
        distinct = column.dropna().unique().tolist()
        return [value for value in plain(distinct) if value == value]  # Arrow does not count NaN as missing.
    except (TypeError, ValueError, NotImplementedError):
        return None


def _lock(column: pd.Series, seen: list[Any], *, listed: bool) -> Lock | None:
    """Return why a column with these distinct values cannot change, if it cannot."""
    if not seen:
        return Lock.EMPTY
    if isinstance(seen[0], date | time | timedelta | pd.Period):
        return Lock.TIME
    if not listed and all(isinstance(value, str) and _WRITTEN_DATE.fullmatch(value) for value in seen):
        return Lock.TIME
    if not listed and _is_identifier(seen, column.count()):
        return Lock.IDENTIFIER
    if len(seen) > MAX_CATEGORIES:
        return Lock.MANY
    return None if all(map(is_category, seen)) else Lock.OPAQUE


def _is_identifier(seen: list[Any], present: int) -> bool:
    """Tell identifiers and free text, whose values seldom repeat, from categories."""
    share = len(seen) / present
    if present < FEWEST_FOR_IDENTIFIER or share < FREE_TEXT_SHARE:
        return False
    if not all(isinstance(value, str) for value in seen):
        return False
    return share >= IDENTIFIER_SHARE or sum(map(len, seen)) > FREE_TEXT_LENGTH * len(seen)


def _present_numbers(name: Hashable, column: pd.Series) -> Floats:
    values = as_floats(column)
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise CfsolveError(
            f"Column {name!r} holds {values[infinite[0]]} in row {plain(column.index[infinite[0]])!r}. "
            "Replace infinite values with a number, or with NaN for missing."
        )
    return values[~np.isnan(values)]


def describe_numbers(name: Hashable, values: Floats, precision: type[np.floating]) -> Numeric:
    """Return the numeric feature that has these values, none of which is missing."""
    step = _default_step(values, precision) if len(values) else None
    if step is None:
        return locked_numeric(name, Lock.MAGNITUDE if len(values) else Lock.EMPTY, precision)
    ascending = np.sort(values)
    percentiles = np.percentile(ascending, np.arange(101)).tolist()
    return Numeric(
        name=name,
        grid=Grid(step, precision),
        bounds=(percentiles[0], percentiles[-1]),
        percentiles=tuple(percentiles),
        hint=numeric_hint(name, ascending, percentiles),
        mad=float(np.median(np.abs(values - percentiles[50]))),
    )


def locked_numeric(name: Hashable, lock: Lock, precision: type[np.floating]) -> Numeric:
    """Return the feature of a numeric column that has no values to move to. Its grid and statistics are blanks."""
    return Numeric(
        name=name,
        mutable=False,
        locked=lock,
        grid=Grid(Decimal(1), precision),
        bounds=(0.0, 0.0),
        percentiles=(0.0,) * 101,
        mad=0.0,
    )


def _default_step(values: Floats, precision: type[np.floating]) -> Decimal | None:
    """Return the data's decimal precision, kept between about range / 10,000 and 1, or None if no grid is exact."""
    low, high = (shortest_decimal(end, precision) for end in (values.min(), values.max()))
    size = float(np.abs(values).max())
    finest = max(0, RANGE_DIGITS - (high - low).adjusted()) if high > low else FINEST_DECIMALS
    step = None
    for decimals in range(finest + 1):
        grid = Grid(Decimal(1).scaleb(-decimals), precision)
        if not grid.is_exact_to(size):
            return step if decimals <= FINEST_DECIMALS else None
        step = grid.step
        values = values[grid.values(np.rint(values * 10.0**decimals)) != values]
        if not len(values):
            break
    return step
