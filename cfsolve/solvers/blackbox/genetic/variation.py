"""The ways in which a child comes to differ from its parent. Every child is cheaper than the incumbent."""

import numpy as np

from cfsolve.solvers.blackbox.genetic.curves import mark_below
from cfsolve.solvers.blackbox.genetic.genes import (
    add_gene,
    budget_of,
    chance,
    changes_feature,
    drop_gene,
    pick,
    rank_cost,
    top_rank,
)
from cfsolve.solvers.blackbox.genetic.state import CostTables, Population
from cfsolve.support.jit import Array, Record, kernel

_ANY = -1
_MOST_REDRAWS = 16


@kernel
def vary(row: Record, own: Population, child: int, steps: Array, costs: CostTables) -> None:
    """Free a place, perhaps move the other genes, and spend what is left on the free places."""
    plan, genes = own.plans[child], own.genes[child]
    move_list, additions = _ANY, 1
    if plan.size == row.k or (plan.size and chance(row) > row.tuning.add):
        g = pick(row, plan.size)
        if chance(row) < row.tuning.same_move_list:
            move_list = genes[g].move_list
        drop_gene(own, child, g)
    if row.best == np.inf and (plan.size == 0 or chance(row) < row.tuning.add_many):
        # Even in its logarithm, but often all that fit: without scores, only large plans find a first incumbent.
        additions = min(int((4 * row.k) ** chance(row)), row.k - plan.size)
    must_move = chance(row) < row.tuning.move
    while plan.size and (must_move or plan.cost >= budget_of(row)):
        must_move, g = False, pick(row, plan.size)
        if chance(row) < row.tuning.replace:
            drop_gene(own, child, g)
            additions += 1
        else:
            resize(row, own, child, g, costs)
    for left in range(additions, 0, -1):
        _extend(row, own, child, steps, move_list if left == 1 else _ANY, left == 1, costs)


@kernel
def explore(row: Record, own: Population, child: int, costs: CostTables) -> None:
    """Fill an empty plan without regard to the curves, for changes that only work together."""
    size = 2 + pick(row, 2)
    for left in range(min(size, row.k), 0, -1):
        number = pick(row, row.move_lists)
        if own.move_lists[number].top < 0:
            number = pick(row, row.move_lists)
        _draw(row, own, child, number, left == 1, costs)


@kernel
def resize(row: Record, own: Population, child: int, g: int, costs: CostTables) -> None:
    """Move a gene up or down, mostly a little, to a rank that the child can afford. If there is none, the gene goes."""
    number, rank = own.genes[child, g].move_list, own.genes[child, g].rank
    move_list = own.move_lists[number]
    drop_gene(own, child, g)
    top = top_rank(costs, move_list, budget_of(row) - own.plans[child].cost)
    if top >= 0:
        share, rank = chance(row), min(rank, top)
        end = (top + 1) * pick(row, 2)
        rank = min(int(rank + (end - rank) * share * share * share), top) if move_list.ordered else pick(row, top + 1)
        add_gene(own, child, number, rank, rank_cost(costs, move_list, rank))


@kernel
def _extend(
    row: Record, own: Population, child: int, steps: Array, number: int, is_last: bool, costs: CostTables
) -> None:
    """Add an affordable gene, on the move list `number` or on any."""
    left = budget_of(row) - own.plans[child].cost
    if number == _ANY:
        chosen = _good_step(row, own, child, steps, left) if chance(row) > row.tuning.wild else _ANY
        if chosen != _ANY:
            add_gene(own, child, steps[chosen].move_list, steps[chosen].rank, steps[chosen].cost)
            return
        number = _any_move_list(row, own, child)
    _draw(row, own, child, number, is_last, costs)


@kernel
def _any_move_list(row: Record, own: Population, child: int) -> int:
    """Draw a move list. With no incumbent, prefer an unchanged feature, and in time one that crosses much data."""
    number, blind = pick(row, row.move_lists), 1 / (1 + row.stale)
    if row.best < np.inf:
        return number
    for _ in range(_MOST_REDRAWS):
        if chance(row) < blind + own.move_lists[number].sweep and not changes_feature(own, child, number):
            break
        number = pick(row, row.move_lists)
    return number


@kernel
def _draw(row: Record, own: Population, child: int, number: int, is_last: bool, costs: CostTables) -> None:
    """Add a gene on a move list, if the child can afford one."""
    move_list, curve, left = own.move_lists[number], own.curves[number], budget_of(row) - own.plans[child].cost
    if left >= move_list.least and not changes_feature(own, child, number):
        rank = top_rank(costs, move_list, left)
        if not (move_list.ordered and (is_last or left > move_list.most) and chance(row) < row.tuning.full):
            rank = _rank_up_to(row, move_list, curve, rank)
        add_gene(own, child, number, rank, rank_cost(costs, move_list, rank))


@kernel
def _good_step(row: Record, own: Population, child: int, steps: Array, left: float) -> int:
    """Return the one that gains most among a few steps that fit into the child, if any."""
    chosen, most = _ANY, -np.inf
    for _ in range(min(1 + pick(row, min(int(row.tuning.most_draws), row.steps)), row.steps)):
        at = pick(row, row.steps)
        step = steps[at]
        if (step.gain > most) & (step.cost <= left) and not changes_feature(own, child, step.move_list):
            chosen, most = at, step.gain
    return chosen


@kernel
def _rank_up_to(row: Record, move_list: Record, curve: Array, top: int) -> int:
    """Draw any rank, or one in any gap of the curve, whose marks crowd where the model responds."""
    low, end = 0, top + 1
    if chance(row) < row.tuning.by_marks:
        last = mark_below(move_list, curve, top)
        at = pick(row, last + 1)
        low, end = max(curve[at].rank, 0), curve[at + 1].rank if at < last else end
    return low + pick(row, end - low)
