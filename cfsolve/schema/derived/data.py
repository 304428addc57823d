"""Holds formulas to the data, and learns from it how each derived column is rounded."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.schema.boxing import as_floats, boxing_of
from cfsolve.schema.derived.column import Derived
from cfsolve.schema.derived.declare import with_percentiles
from cfsolve.schema.derived.formula import Columns, rounded
from cfsolve.schema.dtypes import is_numeric, is_whole, plain, precision_of
from cfsolve.schema.features import Feature
from cfsolve.schema.special import codes_of
from cfsolve.support.arrays import Flags, Floats
from cfsolve.support.text import show

_DIGITS = range(-6, 13)
NOISE = 1e-6  # Single precision, or a file of few significant digits, changes a value by a smaller share than this.
_CLEAR_ROUNDING = 64  # Decimals that are fewer units in the last place apart than this are no sign of rounding.


def learn_from_data(
    derived: Sequence[Derived], features: Sequence[Feature], columns: Mapping[Hashable, pd.Series], special: Mapping
) -> list[Derived]:
    """Return the derived columns as the data has them, or refuse a formula that a row contradicts."""
    parts = [part for each in features for part in each.parts]
    read = {source for each in derived for source in each.sources}
    values = {part.name: _numbers(columns[part.name], part.special) for part in parts if part.name in read}
    derived = [_with_codes(each, columns[each.name], special) if each.in_data else each for each in derived]
    values |= {each.name: _numbers(columns[each.name], each.special) for each in derived if each.in_data}
    learnt = []
    for each in derived:
        if each.in_data:
            each = replace(each, digits=_checked_digits(each, values, columns))
        else:
            values[each.name] = each.computed(values, values)
        present = values[each.name][~np.isnan(values[each.name])]
        learnt.append(with_percentiles(each, np.percentile(present, np.arange(101))) if len(present) else each)
    return learnt


def _with_codes(derived: Derived, column: pd.Series, special: Mapping) -> Derived:
    """Return the derived column with the data's special codes and boxing, or refuse data that is no finite number."""
    boxing = boxing_of(column)
    if not (is_numeric(column.dtype) or boxing):
        raise CfsolveError(f"{derived.name!r} is derived, but has dtype {column.dtype}. Convert it to numbers.")
    if (infinite := np.flatnonzero(np.isinf(as_floats(column)))).size:
        raise CfsolveError(
            f"Column {derived.name!r} is infinite in row {plain(column.index[infinite[0]])!r}. "
            "Replace infinite values with a number, or with NaN for missing."
        )
    codes = codes_of(derived.name, column, special.get(derived.name), listed=False)
    return replace(derived, boxing=boxing, special=codes)


def _numbers(column: pd.Series, codes: Sequence[float]) -> Floats:
    """Return the column as floats, with NaN for its special codes."""
    values = as_floats(column.astype(object) if isinstance(column.dtype, pd.CategoricalDtype) else column)
    return np.where(np.isin(values, [code for code in codes if not isinstance(code, str)]), np.nan, values)


def _checked_digits(derived: Derived, values: Columns, columns: Mapping[Hashable, pd.Series]) -> int | None:
    """Return the decimals to which the data rounds the formula, if it does."""
    stored, exact = values[derived.name], derived.formula.evaluate(values, values)
    column, precision = columns[derived.name], derived.grid.precision
    # A row without a finite value of the formula says nothing, since data fills those in many ways.
    judged = ~np.isnan(stored) & ~np.isnan(exact)
    with np.errstate(over="ignore"):
        if (exact.astype(precision) == stored)[judged].all():
            return 0 if is_whole(column.dtype) else None
    noise = NOISE * np.abs(stored) + sum(_blur(derived, values, name, columns) for name, _ in derived.formula.operands)
    digits = decimals_of(stored[judged], precision)

    def contradicts(digits: int | None) -> Flags:
        return judged & (np.abs(exact - stored) > noise + (0.0 if digits is None else 0.5 * 10.0**-digits))

    if digits is not None and digits < 0 and not contradicts(0).any():
        return 0
    if (wrong := np.flatnonzero(contradicts(digits))).size:
        row = wrong[np.abs(exact - stored)[wrong].argmax()]
        read = dict.fromkeys(name for name, _ in derived.formula.operands)
        raise CfsolveError(
            f"The data contradicts {show(derived.name)} = {show(derived.formula.text)} in {len(wrong):,} of its rows. "
            f"Row {plain(column.index[row])!r} has {', '.join(f'{show(c)} = {show(values[c][row])}' for c in read)}, "
            f"which gives {exact[row]:.10g}, but its {show(derived.name)} is {stored[row]:.10g}. "
            "Correct the formula, or compute the column again."
        )
    return digits


def rounding_error(stored: Floats, exact: Floats) -> Floats:
    """Return how far each exact value may be from one of a column that is rounded as the `stored` values are."""
    digits = decimals_of(stored, np.float64)
    digits = decimals_of(stored, np.float32) if digits is None else digits
    return NOISE * np.abs(exact) + (0.0 if digits is None else 0.5 * 10.0 ** -max(digits, 0))


def _blur(derived: Derived, values: Columns, name: Hashable, columns: Mapping[Hashable, pd.Series]) -> Floats:
    """Return how far the formula moves if one operand was rounded after it was used. Whole numbers count as exact."""
    operand = values[name]
    precision = precision_of(columns[name].dtype) if name in columns else np.float64
    digits = decimals_of(operand[~np.isnan(operand)], precision)
    error = np.abs(operand) * NOISE if digits is None else 0.5 * 10.0**-digits if digits > 0 else 0.0
    exact, shifted = derived.formula.evaluate(values, values), [{**values, name: operand + e} for e in (-error, error)]
    return np.nan_to_num(np.fmax(*(np.abs(derived.formula.evaluate(each, each) - exact) for each in shifted)))


def decimals_of(values: Floats, precision: type[np.floating]) -> int | None:
    """Return the fewest decimals that hold all the values, or None if they need all of their precision."""
    spacing = float(np.finfo(precision).eps * np.median(np.abs(values))) if len(values) else np.inf
    for digits in _DIGITS:
        if digits > 0 and 10.0**-digits < _CLEAR_ROUNDING * spacing:
            break
        if (digits >= 0 or values.any()) and (rounded(values, digits).astype(precision) == values).all():
            return digits
    return None
