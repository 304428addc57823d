"""Turns declared formulas into derived columns, and applies the keywords that name them."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from cfsolve.errors import CfsolveError, listing
from cfsolve.limits import MAX_DERIVED
from cfsolve.schema import settings
from cfsolve.schema.arguments import as_items, as_list, as_text, is_among, place
from cfsolve.schema.columns import describe_numbers
from cfsolve.schema.derived.column import Derived, Original
from cfsolve.schema.derived.formula import Formula
from cfsolve.schema.derived.parser import parse_formula
from cfsolve.schema.dtypes import Dtypes, is_whole, precision_of, value_range
from cfsolve.schema.features import Feature, Numeric
from cfsolve.schema.grid import LARGEST_INDEX, Grid
from cfsolve.schema.rules.operands import Vocabulary
from cfsolve.support.arrays import Floats

_NO_VALUES: dict[str, Any] = {"grid": Grid(Decimal(1)), "bounds": (0.0, 0.0), "percentiles": (0.0,) * 101, "mad": 0.0}


def parse_all(texts: Mapping[Hashable, Any], features: Sequence[Feature], dtypes: Dtypes) -> list[Derived]:
    """Return the derived columns without their data, each after those that it reads."""
    if len(texts) > MAX_DERIVED:
        raise CfsolveError(f"There are {len(texts):,} derived columns, and the limit is {MAX_DERIVED}. Declare fewer.")
    if taken := [name for feature in features for name in (feature.name, *feature.columns) if name in texts]:
        raise CfsolveError(f"{taken[0]!r} is both a feature and derived. Give each its own name.")
    vocabulary = Vocabulary([*features, *(Numeric(name=name, **_NO_VALUES) for name in texts)], dtypes)
    formulas = {name: _parsed(name, text, vocabulary) for name, text in texts.items()}
    derived: dict[Hashable, Derived] = {}
    for name in _in_order(formulas):
        # The old value of a derived column is the row's own, whatever its sources do.
        read = [column for column, old in formulas[name].operands if not (old and column in formulas)]
        sources = [source for column in read for source in (derived[column].sources if column in derived else [column])]
        if not sources:
            raise CfsolveError(f"The formula of {name!r} reads no feature, so nothing can change it. Leave it out.")
        grid = Grid(Decimal(1), precision_of(dtypes[name]) if name in dtypes else np.float64)
        described: dict[str, Any] = _NO_VALUES | {"grid": grid}
        derived[name] = Derived(
            name=name,
            mutable=False,
            formula=formulas[name],
            sources=tuple(dict.fromkeys(sources)),
            in_data=name in dtypes,
            capacity=_capacity(dtypes[name]) if name in dtypes else (-math.inf, math.inf),
            **described,
        )
    for each in derived.values():
        if unstored := [c for c, old in each.formula.operands if old and c in derived and not derived[c].in_data]:
            raise CfsolveError(
                f"The formula of {each.name!r} reads old({unstored[0]}), which is no column of the data. "
                "Write it out from the old values of its sources."
            )
    return list(derived.values())


def _parsed(name: Hashable, text: Any, vocabulary: Vocabulary) -> Formula:
    with place(f"Derived column {name!r}"):
        return parse_formula(as_text(text, "A formula").strip(), vocabulary)


def _in_order(formulas: Mapping[Hashable, Formula]) -> list[Hashable]:
    """Keep the given order, but let each name wait for those that it reads."""
    reads = {
        name: [column for column, old in formula.operands if column in formulas and not old]
        for name, formula in formulas.items()
    }
    depth: dict[Hashable, int] = {}
    try:
        for name in TopologicalSorter(reads).static_order():
            depth[name] = 1 + max((depth[column] for column in reads[name]), default=0)
    except CycleError as error:
        raise CfsolveError(
            f"The formulas of {listing(list(dict.fromkeys(error.args[1])))} go in a circle. "
            "Use old(name) for a column's value before the change."
        ) from None
    return sorted(formulas, key=depth.__getitem__)


def _capacity(dtype: Any) -> tuple[float, float]:
    """Return the least and greatest value that a column of this dtype holds exactly."""
    if not is_whole(dtype):
        return -math.inf, math.inf
    low, high = value_range(dtype)
    return max(low, -LARGEST_INDEX), min(high, LARGEST_INDEX)


def with_percentiles(derived: Derived, percentiles: Floats) -> Derived:
    """Describe the column's usual values, which are those that a model is tried on."""
    usual = describe_numbers(derived.name, percentiles, derived.grid.precision)
    if usual.locked:
        return derived
    return replace(derived, grid=usual.grid, bounds=usual.bounds, percentiles=tuple(percentiles.tolist()))


def within_bounds(derived: Derived, given: Any) -> Derived:
    """Return the derived column with its limits narrowed to the given bounds."""
    low, high = settings.read_bounds(derived, given)
    low = derived.limits[0] if low is None else max(low, derived.limits[0])
    high = derived.limits[1] if high is None else min(high, derived.limits[1])
    return replace(derived, limits=(low, high))


_CHANGES: dict[str, Callable[[Derived, Any], Any]] = {
    "bounds": within_bounds,
    "labels": settings.with_label,
    "units": settings.with_unit,
}


def apply_keywords(derived: Sequence[Derived], keywords: dict[str, Any]) -> tuple[Derived, ...]:
    """Return the derived columns with their bounds and wording, and take those out of `keywords`."""
    by_name = {each.name: each for each in derived}
    for keyword in [keyword for keyword in _CHANGES if by_name and keywords.get(keyword) is not None]:
        items = as_items(keywords[keyword], keyword)
        keywords[keyword] = {name: given for name, given in items if name not in by_name}
        for name, given in items:
            if name in by_name:
                by_name[name] = _CHANGES[keyword](by_name[name], given)
    return tuple(by_name.values())


def refuse_as_features(derived: Mapping[Hashable, Any], keywords: Mapping[str, Any]) -> None:
    """Refuse a derived name under keywords that apply to features alone. An iterator is left for its one reader."""
    for keyword, given in keywords.items() if derived else ():
        names = given.keys() if isinstance(given, Mapping) else [] if isinstance(given, Iterator) else given
        for name in as_list(names, keyword):
            if is_among(name, derived):
                raise CfsolveError(
                    f"{keyword} names {name!r}, which is derived and only follows its sources. "
                    "Name those, or limit it with bounds or a rule."
                )


def originals(features: Sequence[Feature], derived: Sequence[Derived]) -> tuple[Original, ...]:
    """Return an entry for each feature that some formula reads."""
    read = {column for each in derived for column in each.sources}
    return tuple(
        Original(name=("original", feature.name), mutable=False, source=f, **_NO_VALUES)
        for f, feature in enumerate(features)
        if read.intersection(feature.columns)
    )
