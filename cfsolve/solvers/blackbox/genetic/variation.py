"""The ways in which a child comes to differ from its parent. Every child is cheaper than the best answer."""

import numpy as np

from cfsolve.solvers.blackbox.genetic import state
from cfsolve.solvers.blackbox.genetic.curves import mark_below, snap
from cfsolve.solvers.blackbox.genetic.genes import (
    add_gene,
    budget_of,
    chance,
    changes_feature,
    drop_gene,
    pick,
    rung_cost,
    top_rung,
)
from cfsolve.solvers.blackbox.genetic.state import Population, Prices
from cfsolve.support.jit import Array, Record, kernel

_ANY = -1
_MOST_REDRAWS = 16


@kernel
def vary(row: Record, own: Population, child: int, donated: Record, steps: Array, prices: Prices) -> None:
    """Free a place, perhaps move the other genes, and spend what is left on the free places."""
    plan, genes = own.plans[child], own.genes[child]
    ladder, additions = _ANY, 1
    if plan.size == row.k or (plan.size and chance(row) > state.ADD):
        g = pick(row, plan.size)
        if chance(row) < state.SAME_LADDER:
            ladder = genes[g].ladder
        drop_gene(own, child, g)
    if row.best == np.inf and (plan.size == 0 or chance(row) < state.ADD_MANY):
        # Even in its logarithm, but often all that fit: without scores, only large plans find a first answer.
        additions = min(int((4 * row.k) ** chance(row)), row.k - plan.size)
    odds = state.MOVE
    while plan.size and (plan.cost >= budget_of(row) or chance(row) < odds):
        odds, g = state.MOVE_MORE, pick(row, plan.size)
        if plan.cost < budget_of(row) and chance(row) < state.CROSS:
            if plan.size + additions == row.k or chance(row) > state.ADD:
                drop_gene(own, child, g)
            if not changes_feature(own, child, donated.ladder):
                add_gene(own, child, donated.ladder, donated.rung, donated.cost)
        elif chance(row) < state.REPLACE:
            drop_gene(own, child, g)
            additions += 1
        else:
            resize(row, own, child, g, prices)
    for left in range(additions, 0, -1):
        _extend(row, own, child, steps, ladder if left == 1 else _ANY, left == 1, prices)


@kernel
def explore(row: Record, own: Population, child: int, prices: Prices) -> None:
    """Fill an empty plan without regard to the curves, for changes that only work together."""
    for left in range(min(2 + (chance(row) < state.THIRD), row.k), 0, -1):
        number = pick(row, row.ladders)
        if own.ladders[number].top < 0:
            number = pick(row, row.ladders)
        _draw(row, own, child, number, left == 1, prices)


@kernel
def resize(row: Record, own: Population, child: int, g: int, prices: Prices) -> None:
    """Move a gene up or down, mostly a little, to a rung that the child can afford. If there is none, the gene goes."""
    number, rung = own.genes[child, g].ladder, own.genes[child, g].rung
    ladder = own.ladders[number]
    drop_gene(own, child, g)
    top = top_rung(prices, ladder, budget_of(row) - own.plans[child].cost)
    if top >= 0:
        share, rung = chance(row), min(rung, top)
        end = top + 1 if chance(row) < state.GROW else 0
        rung = min(int(rung + (end - rung) * share * share * share), top) if ladder.ordered else pick(row, top + 1)
        if chance(row) < state.SNAP_MOVED:
            rung = snap(ladder, own.curves[number], rung)
        add_gene(own, child, number, rung, rung_cost(prices, ladder, rung))


@kernel
def _extend(row: Record, own: Population, child: int, steps: Array, number: int, is_last: bool, prices: Prices) -> None:
    """Add an affordable gene, on the ladder `number` or on any."""
    left = budget_of(row) - own.plans[child].cost
    if number == _ANY:
        chosen = _good_step(row, own, child, steps, left, is_last) if chance(row) > state.WILD else _ANY
        number = _any_ladder(row, own, child) if chosen == _ANY else steps[chosen].ladder
        if chosen != _ANY and chance(row) < state.WHOLE_STEP:
            add_gene(own, child, number, steps[chosen].rung, steps[chosen].cost)
            return
    _draw(row, own, child, number, is_last, prices)


@kernel
def _any_ladder(row: Record, own: Population, child: int) -> int:
    """Until there is an answer, rather one of an unchanged feature, and in time one that leads far across the data."""
    number, blind = pick(row, row.ladders), 1 / (1 + row.stale)
    for _ in range(_MOST_REDRAWS if row.best == np.inf else 0):
        if chance(row) < blind + own.ladders[number].sweep and not changes_feature(own, child, number):
            break
        number = pick(row, row.ladders)
    return number


@kernel
def _draw(row: Record, own: Population, child: int, number: int, is_last: bool, prices: Prices) -> None:
    """Add a gene on a ladder, if the child can afford one."""
    ladder, curve, left = own.ladders[number], own.curves[number], budget_of(row) - own.plans[child].cost
    if left >= ladder.least and not changes_feature(own, child, number):
        rung = top_rung(prices, ladder, left)
        if not (ladder.ordered and (is_last or left > ladder.most) and chance(row) < state.FULL):
            rung = _rung_up_to(row, ladder, curve, rung)
        if chance(row) < state.SNAP_DRAWN:
            rung = snap(ladder, curve, rung)
        add_gene(own, child, number, rung, rung_cost(prices, ladder, rung))


@kernel
def _good_step(row: Record, own: Population, child: int, steps: Array, left: float, is_last: bool) -> int:
    """The best of a few steps that fit into the child, if any. All genes but the last should leave some cost."""
    price = 0.0 if is_last else state.PRICE / row.best
    chosen, most = _ANY, -np.inf
    for _ in range(int(min(state.MOST_DRAWS, state.DRAWN_SHARE * row.steps) * chance(row)) + (row.steps > 0)):
        at = pick(row, row.steps)
        worth = steps[at].gain - price * steps[at].cost
        if (worth > most) & (steps[at].cost <= left) and not changes_feature(own, child, steps[at].ladder):
            chosen, most = at, worth
    return chosen


@kernel
def _rung_up_to(row: Record, ladder: Record, curve: Array, top: int) -> int:
    """Any rung, or one in any gap of the curve, whose marks crowd where the model responds."""
    low, end = 0, top + 1
    if chance(row) < state.BY_MARKS:
        last = mark_below(ladder, curve, top)
        at = pick(row, last + 1)
        low, end = max(curve[at].rung, 0), curve[at + 1].rung if at < last else end
    return low + pick(row, end - low)
