"""Special codes: values such as -9 or 99999 that stand for "no record". They behave as missing values do."""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.limits import MAX_SPECIAL_CODES
from cfsolve.schema.arguments import as_decimal, as_list
from cfsolve.schema.boxing import as_floats, boxing_of
from cfsolve.schema.dtypes import Dtype, as_category, is_numeric, precision_of, sort_key
from cfsolve.schema.features import Categorical, Feature
from cfsolve.schema.grid import LARGEST_INDEX, cast
from cfsolve.schema.hints import FEWEST_FOR_HINT, MOST_CODES
from cfsolve.support.arrays import Flags, Floats

MOST_INFERRED = 5  # A column with more negative values than this is a signed amount.
SPIKE = 2  # A -1 next to 0 is a code if it is this many times as common as each of the values just above it.
USUAL_CODE = re.compile(r"-9*[6-9]")  # This matches -7, -9, -98 and -9999.

Codes = tuple[Any, ...]


def read_codes(name: Hashable, given: Any, dtype: Dtype, *, numeric: bool) -> Codes:
    """Return a column's declared codes in order, as the column holds them."""
    values = as_list(given, f"The special codes of {name!r}")
    if len(values) > MAX_SPECIAL_CODES:
        raise CfsolveError(
            f"{name!r} has {len(values):,} special codes, and the limit is {MAX_SPECIAL_CODES}. "
            "Use bounds or choices to rule out many values."
        )
    if numeric:
        codes = {cast(as_decimal(value, f"Each special code of {name!r}"), precision_of(dtype)) for value in values}
    else:
        codes = {as_category(value, dtype, name) for value in values}
    return tuple(sorted(codes, key=sort_key))


def codes_of(name: Hashable, column: pd.Series, given: Any, *, listed: bool) -> Codes:
    """Return the codes that were given, or else those inferred. A `listed` column was declared to hold categories."""
    numeric = not listed and (is_numeric(column.dtype) or boxing_of(column) is not None)
    if given is None:
        return _standing_apart(as_floats(column)) if numeric else ()
    codes = read_codes(name, given, column.dtype, numeric=numeric)
    for code in codes:
        # A number may be listed in case it turns up, but text that never does is likely to be misspelt.
        if isinstance(code, str) and not column.isin([code]).any():
            advice = suggestion(code, column.dropna().astype(str).unique())
            raise CfsolveError(f"special names {code!r}, which is not a value of {name!r}. {advice}")
    return codes


def is_ordinary(column: pd.Series, codes: Codes) -> Flags:
    """Return which of the column's values are none of its codes."""
    if is_numeric(column.dtype) or boxing_of(column):
        return ~np.isin(as_floats(column), [float(code) for code in codes if not isinstance(code, str)])
    return ~column.isin(codes).to_numpy(dtype=np.bool_)


def with_codes(feature: Feature, codes: Codes) -> Feature:
    """Return the feature with these codes, which are none of its categories. A locked feature needs none."""
    if not codes or feature.locked:
        return feature
    if not isinstance(feature, Categorical):
        return replace(feature, special=codes)
    categories = tuple(value for value in feature.categories if value not in codes)
    if not categories:
        raise CfsolveError(f"Every category of {feature.name!r} is special. Make it immutable instead.")
    return replace(feature, special=codes, categories=categories)


def _standing_apart(values: Floats) -> Codes:
    """Return the negative values if they are a few whole numbers that do not continue the rest of the column."""
    codes, repeats = np.unique(values[values < 0], return_counts=True)
    if not 0 < len(codes) <= MOST_INFERRED or (codes != np.rint(codes)).any() or len(values) < FEWEST_FOR_HINT:
        return ()
    amounts, counts = np.unique(values[(values >= 0) & (values < np.inf)], return_counts=True)
    if len(amounts) < 2 or codes[0] == -np.inf:
        return ()
    # A few overdrafts differ from each other, and a scale from -2 to 2 has as many values below 0 as above.
    are_usual = all(USUAL_CODE.fullmatch(f"{code:.0f}") for code in codes)
    are_repeated = repeats.sum() >= 2 * len(codes) and len(amounts) >= 2 * len(codes)
    is_spike = codes.tolist() == [-1] and len(amounts) > MOST_CODES and repeats[0] > SPIKE * counts[:3].max()
    stands_apart = (are_usual or are_repeated) and (is_spike or not _continues(amounts, codes[-1]))
    return tuple(codes.tolist()) if stands_apart else ()


def _continues(amounts: Floats, negative: float) -> bool:
    """Return whether the negative value is the next one below the amounts, on their own step."""
    if (amounts != np.rint(amounts)).any() or amounts[-1] > LARGEST_INDEX:
        return False
    step, gap = np.gcd.reduce(np.diff(amounts).astype(np.int64)), amounts[0] - negative
    return bool(gap == step or (gap == 2 * step and amounts[0] > 0))  # A scale may leave out 0.
