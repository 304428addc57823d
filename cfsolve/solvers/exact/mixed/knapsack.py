"""The most that the options can gain within the budget and the changes left, by a Lagrangian bound."""

from typing import NamedTuple

import numpy as np

from cfsolve.solvers.exact.mixed.state import Knapsack
from cfsolve.solvers.exact.trees.bound import bound_at
from cfsolve.support.jit import Array, Record, kernel, subroutine

_MOST_CUTS = 8
_SLIVER = 1e-6  # Ranks that survive by less than this are kept, against rounding.


class Allowance(NamedTuple):
    """This is what the box being visited may still spend, on the options that have been listed for it."""

    budget: float
    changes: int
    options: int


class Dual(NamedTuple):
    """This is a bound and the multiplier of the budget that gave it."""

    bound: float
    multiplier: float
    dear_share: float  # The relaxation's optimum mixes this much of the dear plan with the cheap plan.


@subroutine
def solve_dual(sides: Array, knapsack: Knapsack, allowance: Allowance, enough: float) -> Dual:
    """Minimise the bound over the multiplier by Kelley's cutting planes (1960), or until it is under `enough`."""
    budget, steepest = allowance.budget, 0.0
    for o in range(1, allowance.options):
        option = knapsack.options[o]
        option.gain, option.in_dear_plan, option.in_cheap_plan = knapsack.gains[o], False, False
        if option.extra > 0:
            steepest = max(steepest, option.gain / option.extra)
    best, best_multiplier, multiplier = np.inf, 0.0, 0.0
    dear_gain = dear_cost = cheap_gain = cheap_cost = 0.0
    for cut in range(_MOST_CUTS):
        value, spent, _ = bound_at(sides, knapsack, multiplier, budget, allowance.changes)
        if value < best:
            best, best_multiplier = value, multiplier
        if value < enough:
            break
        has_converged = cut > 1 and value <= dear_gain + multiplier * (budget - dear_cost) + 1e-9 * abs(value)
        if has_converged:
            break
        _mark_plan(sides, knapsack.options, spent > budget)
        if spent > budget:
            dear_gain, dear_cost = value - multiplier * (budget - spent), spent
        else:
            cheap_gain, cheap_cost = value - multiplier * (budget - spent), spent
        if dear_cost == 0:
            break
        # At the second multiplier, only free options are worth taking.
        multiplier = 2 * steepest if cut == 0 else max((dear_gain - cheap_gain) / (dear_cost - cheap_cost), 0.0)
    return Dual(best, best_multiplier, (budget - cheap_cost) / (dear_cost - cheap_cost) if dear_cost > 0 else 0.0)


@kernel
def _mark_plan(sides: Array, options: Array, is_dear: bool) -> None:
    for side in sides:
        for o in range(side.option_start, side.option_stop):
            if is_dear:
                options[o].in_dear_plan = side.counted and o == side.best
            else:
                options[o].in_cheap_plan = side.counted and o == side.best


@kernel
def usage(option: Record, dual: Dual) -> float:
    """Return how much of an option the relaxation's optimum takes."""
    return dual.dear_share * option.in_dear_plan + (1 - dual.dear_share) * option.in_cheap_plan


@kernel
def fix_by_reduced_cost(
    sides: Array, knapsack: Knapsack, allowance: Allowance, dual: Dual, required_gain: float, box: Array
) -> None:
    """Narrow each feature to the ranks at which the bound still reaches the required gain.

    This is reduced-cost fixing (Crowder, Johnson and Padberg, 1983). A range may come out empty.
    """
    value, _, entry = bound_at(sides, knapsack, dual.multiplier, allowance.budget, allowance.changes)
    for f in range(len(sides)):
        side = sides[f]
        fee = entry if side.unchanged and side.option_start < side.option_stop else 0.0
        least = max(side.term - fee, 0.0) - (value - required_gain)  # A move must add this much to the bound.
        low, high = (side.rank, side.rank) if least <= 0 else (box[f].high + 1, box[f].low - 1)
        for o in range(side.option_start, side.option_stop):
            option = knapsack.options[o]
            surplus = _worth(knapsack.options, o, dual) - fee - least
            if surplus >= 0:
                low, high = min(low, option.rank), max(high, option.rank)
            inner_surplus = _worth(knapsack.options, option.inner, dual) - fee - least
            if option.is_joined and (surplus >= 0) != (inner_surplus >= 0):
                edge = crossing(option, inner_surplus, surplus)
                low, high = min(low, int(np.ceil(edge - _SLIVER))), max(high, int(np.floor(edge + _SLIVER)))
            if option.is_joined and inner_surplus >= 0:
                low, high = min(low, int(np.ceil(option.origin))), max(high, int(np.floor(option.origin)))
        box[f].low, box[f].high = max(box[f].low, low), min(box[f].high, high)


@kernel
def _worth(options: Array, o: int, dual: Dual) -> float:
    """Return what an option adds to the bound at this multiplier. Option 0 stands for the anchor here."""
    return options[o].gain - dual.multiplier * options[o].extra if o > 0 else 0.0


@kernel
def crossing(option: Record, at_origin: float, at_option: float) -> float:
    """Return the fractional rank at which a quantity that is linear from an option's origin onwards passes 0."""
    return option.origin + (option.rank - option.origin) * at_origin / (at_origin - at_option)
