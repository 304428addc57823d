"""Real numbers in a program of integers, each held between two linear sums of the program's variables.

Every variable is at least 0, so raising a coefficient only raises its sum. That is how all rounding is made safe.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cfsolve.solvers.exact.cpsat.program import LARGEST_SUM, Program
from cfsolve.solvers.exact.envelopes import ROUNDING
from cfsolve.support.arrays import Floats

RealSum = Mapping[int, float]  # These are coefficients by variable. That of `Program.true` is the constant.


class Enclosure(NamedTuple):
    """A number lies between two sums, and between the constants `low` and `high`."""

    lower: RealSum
    upper: RealSum
    low: float
    high: float


def combined(parts: Iterable[tuple[float, RealSum]]) -> dict[int, float]:
    """Add up multiples of sums, rounding upwards."""
    total: dict[int, float] = {}
    for factor, terms in parts:
        for variable, coefficient in terms.items():
            product = factor * coefficient
            total[variable] = total.get(variable, 0.0) + product + ROUNDING * abs(product)
    return total


def upper_sums(program: Program, weights: Floats, errors: Floats, inputs: Sequence[Enclosure]) -> list[RealSum]:
    """Return, for each row of the weights, a sum that is at least `weights @ inputs + errors @ |inputs|`."""
    lower = _as_matrix([each.lower for each in inputs], len(program.upper))
    upper = _as_matrix([each.upper for each in inputs], len(program.upper))
    low, high = np.array([(each.low, each.high) for each in inputs]).T
    # The size of an input with a known sign is linear in it. Any other is taken at its largest.
    signs = np.where(low >= 0, 1.0, np.where(high <= 0, -1.0, 0.0))
    errors = errors + ROUNDING * np.abs(weights)
    weights, constants = weights + errors * signs, errors @ np.where(signs == 0, np.maximum(-low, high), 0.0)
    rising, falling = sparse.csr_array(np.maximum(weights, 0.0)), sparse.csr_array(np.maximum(-weights, 0.0))
    rounding = ROUNDING * (1 + len(inputs) / 64) * (rising @ abs(upper) + falling @ abs(lower))
    total = sparse.csr_array(rising @ upper - falling @ lower + rounding)
    rows = [slice(*total.indptr[i : i + 2]) for i in range(len(weights))]
    sums = [dict(zip(total.indices[row].tolist(), total.data[row].tolist(), strict=True)) for row in rows]
    return [
        combined([(1.0, each), (constant, {program.true: 1.0})])
        for each, constant in zip(sums, constants.tolist(), strict=True)
    ]


def _as_matrix(sums: Sequence[RealSum], width: int) -> sparse.csr_array:
    coefficients = np.array([value for terms in sums for value in terms.values()], dtype=np.float64)
    variables = np.array([variable for terms in sums for variable in terms], dtype=np.int64)
    return sparse.csr_array((coefficients, variables, np.cumsum([0, *map(len, sums)])), shape=(len(sums), width))


def require_not_negative(program: Program, terms: RealSum, when: Sequence[int] = ()) -> None:
    """Require `terms >= 0` wherever all of `when` hold. A sum that does not fit in floats requires nothing."""
    constant = terms.get(program.true, 0.0)
    terms = {variable: value for variable, value in terms.items() if value and variable != program.true}
    deficit = -constant - sum(value * program.upper[variable] for variable, value in terms.items() if value < 0)
    if not math.isfinite(deficit) or deficit <= 0 or any(map(math.isnan, terms.values())):
        return
    # A variable that meets the requirement on its own needs no larger coefficient, which would cost the rest digits.
    terms = {variable: min(value, 2 * (deficit + ROUNDING * abs(constant))) for variable, value in terms.items()}
    size = abs(constant) + sum(abs(value) * program.upper[variable] for variable, value in terms.items())
    if 1e-250 < size < math.inf:
        scale = math.ldexp(LARGEST_SUM, -math.frexp(size)[1])
        scaled = {variable: math.ceil(value * scale) for variable, value in terms.items()}
        program.linear(scaled, low=math.ceil(-constant * scale), when=when)
