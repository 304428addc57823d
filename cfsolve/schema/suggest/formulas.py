"""Turns likely relations into the formulas of derived columns."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.schema.derived.data import NOISE, decimals_of
from cfsolve.schema.features import Numeric
from cfsolve.schema.hints import MOST_CODES
from cfsolve.schema.rules.source import quoted
from cfsolve.schema.suggest.relations import Relation, screen
from cfsolve.schema.suggest.survey import Variable, sample_of
from cfsolve.support.arrays import Floats

FEWEST_BROKEN = 15  # Each column must matter: with its rows out of step, the formula fails in this many.
CONSTANT_DIGITS = 4  # A constant, or its reciprocal, has at most this many significant digits.
AS_FINE = 0.9  # A column with this share of another's number of values is about as fine.
CURVES: dict[str, Callable[[Floats], Floats]] = {"log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}

Confirm = Callable[[Hashable, str, Sequence[Hashable]], bool]  # This holds a name's formula to all rows.


class _Candidate(NamedTuple):
    """This is one column's formula, which holds on the sample."""

    column: int
    operands: tuple[int, ...]
    text: str
    is_exact: bool  # It needs no allowance for operands that were rounded after they were used.


class _Sample:
    """This is a sample of the numbers, with how finely each column is written."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        rows = sample_of(len(variables[0].values))
        self.values = np.array([variable.values[rows] for variable in variables]).T
        self.names = [quoted(variable.name) for variable in variables]
        self.decimals = [_decimals(variable, values) for variable, values in zip(variables, self.values.T, strict=True)]
        self.half_units = np.array([0.5 * 10.0 ** -max(each, 0) for each in self.decimals])

    def candidate(
        self, column: int, operands: Sequence[int], text: str, formula: Callable[[Floats], Floats]
    ) -> _Candidate | None:
        """Return the formula as a candidate if it holds, and each of its operands matters."""
        read, stored = self.values[:, operands], self.values[:, column]
        exact, blur = formula(read), np.zeros(len(stored))
        room = self.half_units[column] * (1 + NOISE) + NOISE * np.abs(stored)
        for at, operand in enumerate(operands):
            error = self.half_units[operand] * (self.half_units[operand] < 0.5) + NOISE * np.abs(read[:, at])
            nudge = np.outer(error, np.arange(len(operands)) == at)
            blur += np.nan_to_num(np.fmax(np.abs(formula(read + nudge) - exact), np.abs(formula(read - nudge) - exact)))
        misses = np.where(np.isfinite(exact), np.abs(exact - stored), np.nan)
        if (misses > room + blur).any() or np.count_nonzero(misses >= 0) < FEWEST_BROKEN:
            return None
        for at in range(len(operands)):
            shifted = np.where(np.arange(len(operands)) == at, np.roll(read, 1, axis=0), read)
            if np.count_nonzero(np.abs(formula(shifted) - exact) > 2 * room + blur) < FEWEST_BROKEN:
                return None
        return _Candidate(column, tuple(operands), text, not (misses > room).any())


def find_formulas(
    variables: Sequence[Variable],
    derivable: set[Hashable],
    reads: Mapping[Hashable, Sequence[Hashable]],
    confirm: Confirm,
) -> Iterator[tuple[Variable, str, str]]:
    """Yield the derived variables with their formulas and evidence. `reads` has the operands of those known already.

    Of a relation's columns, the one with the finest values is derived: the most decimals, then the most values.
    """
    if len(variables) < 2:
        return
    sample, reads = _Sample(variables), dict(reads)
    with np.errstate(all="ignore"):
        relations = [list(_solutions(each, sample)) for each in screen(sample.values, sample.half_units)]
        relations += [[candidate] for candidate in _curves(sample)]
    # Relations among coarse columns go first, as those among fine ones often just follow from them.
    ranked = sorted(filter(None, relations), key=lambda each: _rank(each[0], sample))
    for candidates in ranked:
        for column, operands, text, _ in _finest_first(candidates, sample):
            variable, names = variables[column], [variables[operand].name for operand in operands]
            is_recoding = len(names) == 1 and len(variables[operands[0]].distinct) <= MOST_CODES  # It is grouped.
            if is_recoding or variable.name in reads or variable.name not in derivable:
                continue
            if not _depends(names, variable.name, reads) and confirm(variable.name, text, names):
                reads[variable.name] = names
                rows = np.count_nonzero(~np.isnan(sum(variables[at].values for at in (column, *operands))))
                yield variable, text, f"Derived, as it equals {text} in all {rows:,} rows that have these values."
                break


def _finest_first(candidates: Sequence[_Candidate], sample: _Sample) -> list[_Candidate]:
    """Order one relation's formulas. Of columns that are about as fine, the last is likeliest to have been computed."""
    columns = [candidates[0].column, *candidates[0].operands]
    complete = sample.values[~np.isnan(sample.values[:, columns]).any(axis=1)]
    values = {column: len(np.unique(complete[:, column])) for column in columns}

    def fineness(each: _Candidate) -> tuple[bool, float, float, int]:
        most = max(values[column] for column in columns if sample.decimals[column] == sample.decimals[each.column])
        return each.is_exact, sample.decimals[each.column], min(values[each.column], AS_FINE * most), each.column

    return sorted(candidates, key=fineness, reverse=True)


def _rank(candidate: _Candidate, sample: _Sample) -> tuple[float, int]:
    """Return the key that puts relations among coarse columns, and then short ones, first."""
    decimals = sorted(sample.decimals[at] for at in (candidate.column, *candidate.operands))
    return decimals[-2], len(decimals)


def _decimals(variable: Variable, values: Floats) -> float:
    assert isinstance(variable.feature, Numeric)
    decimals = decimals_of(values[~np.isnan(values)], variable.feature.grid.precision)
    return math.inf if decimals is None else decimals


def _depends(names: Sequence[Hashable], on: Hashable, reads: Mapping[Hashable, Sequence[Hashable]]) -> bool:
    """Return whether any of the names is `on`, or is derived from it by some chain of formulas."""
    seen, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting += reads.get(name, ())
    return on in seen


def _solutions(relation: Relation, sample: _Sample) -> Iterator[_Candidate]:
    """Yield the relation solved for each column for which that holds."""
    for column, sign in zip(relation.columns, relation.signs, strict=True):
        others = [(at, -sign * own) for at, own in zip(relation.columns, relation.signs, strict=True) if at != column]
        if abs(sign) == 1 and others:
            operands, signs = zip(*sorted(others, key=lambda term: term[1] < 0), strict=True)
            solve = _products if relation.is_product else _sums
            if candidate := next(filter(None, solve(column, operands, signs, sample)), None):
                yield candidate


def _sums(column: int, operands: Sequence[int], signs: Sequence[int], sample: _Sample) -> Iterator[_Candidate | None]:
    """Try the sum without a constant, and then with ever longer ones."""
    terms = " ".join(f"{'+' if sign > 0 else '-'} {sample.names[at]}" for at, sign in zip(operands, signs, strict=True))
    offset = _median(sample.values[:, column] - sample.values[:, operands] @ signs)
    for constant in dict.fromkeys([0.0, *_roundings(offset)]):
        text = f"{constant:.15g} {terms}" if constant else terms.removeprefix("+ ")
        yield sample.candidate(column, operands, text, lambda read, constant=constant: constant + read @ signs)  # type: ignore[misc]


def _products(
    column: int, operands: Sequence[int], powers: Sequence[int], sample: _Sample
) -> Iterator[_Candidate | None]:
    """Try the product without a factor, and then with ever longer factors and divisors."""
    above = [sample.names[at] for at, power in zip(operands, powers, strict=True) for _ in range(power)]
    below = [sample.names[at] for at, power in zip(operands, powers, strict=True) for _ in range(-power)]
    stored = sample.values[:, column]
    ratios = stored / np.prod(sample.values[:, operands] ** powers, axis=1)
    factor = _median(ratios[np.abs(stored) >= _median(np.abs(stored[stored != 0]))])  # Rounding blurs these least.
    trials = [(1.0, 1.0)]
    if factor:
        for times, over in zip(_roundings(factor), _roundings(1 / factor), strict=True):
            trials += [(times, 1.0), (1.0, over)][:: 1 if abs(factor) >= 1 else -1]
    for times, over in dict.fromkeys(trials):
        top = [f"{times:.15g}"] * (times != 1 or not above) + above
        text = " / ".join([" * ".join(top), *below, *[f"{over:.15g}"] * (over != 1)])
        yield sample.candidate(column, operands, text, lambda read, by=times / over: by * np.prod(read**powers, axis=1))  # type: ignore[misc]


def _curves(sample: _Sample) -> Iterator[_Candidate]:
    """Yield the columns that are the logarithm or the root of another."""
    few = sample.values[:100]
    for name, curve in CURVES.items():
        for operand, curved in enumerate(curve(few).T):
            misses = np.abs(few - curved[:, None]) - 2 * sample.half_units - 0.01 * np.abs(few)
            for column in np.flatnonzero(~(misses > 0).any(axis=0) & (sample.half_units < 0.5)).tolist():
                text = f"{name}({sample.names[operand]})"
                candidate = sample.candidate(column, [operand], text, lambda read, curve=curve: curve(read[:, 0]))  # type: ignore[misc]
                if candidate and column != operand:
                    yield candidate


def _median(values: Floats) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else 0.0


def _roundings(number: float) -> list[float]:
    """Return the number rounded to one significant digit, to two, and so on."""
    return [float(f"{number:.{digits}g}") for digits in range(1, CONSTANT_DIGITS + 1)]
