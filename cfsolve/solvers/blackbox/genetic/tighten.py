"""Lowers each gene of the best answer to the first rung that still works."""

from cfsolve.solvers.blackbox.genetic import state
from cfsolve.solvers.blackbox.genetic.genes import copy_plan, rung_cost
from cfsolve.solvers.blackbox.genetic.state import BEST, JOINT, NURSERY, Population, Prices
from cfsolve.support.jit import Record, kernel


@kernel
def tighten(row: Record, own: Population, prices: Prices) -> None:
    """Breed children that each lower one gene within its bracket, and one that joins all that worked last time."""
    size, genes, brackets = own.plans[BEST].size, own.genes[BEST], own.brackets
    room = row.wanted // 2
    joined = False
    for g in range(size):
        if brackets[g].works < genes[g].rung and room:
            if not joined:
                joined = True
                _copy_best(row, own, JOINT)
            _lower(own, NURSERY, g, brackets[g].works, prices)
    for g in range(size):
        bracket = brackets[g]
        rungs = bracket.works - bracket.fails - 1
        count = min(rungs, max(state.TIGHTENINGS // size, 1), room - row.born)
        for i in range(1, count + 1):
            rung = bracket.fails + 1 + int(rungs * (i / (count + 1)))
            _lower(own, _copy_best(row, own, g), g, rung, prices)
        bracket.works = genes[g].rung


@kernel
def _copy_best(row: Record, own: Population, lowered: int) -> int:
    place = NURSERY + row.born
    copy_plan(own.plans, own.genes, BEST, place)
    own.plans[place].lowered = lowered
    row.born += 1
    return place


@kernel
def _lower(own: Population, place: int, g: int, rung: int, prices: Prices) -> None:
    gene = own.genes[place, g]
    gene.rung, gene.cost = rung, rung_cost(prices, own.ladders[gene.ladder], rung)


@kernel
def narrow_bracket(own: Population, place: int) -> None:
    """Learn from a scored child of `tighten`. Those of one gene come in rising order."""
    child = own.plans[place]
    bracket, rung = own.brackets[child.lowered], own.genes[place, child.lowered].rung
    if rung < bracket.works:
        if child.gain < 1:
            bracket.fails = rung
        else:
            bracket.works = rung


@kernel
def open_brackets(own: Population) -> None:
    """Start again, for a best answer that is no child of the last."""
    for g in range(own.plans[BEST].size):
        gene, bracket = own.genes[BEST, g], own.brackets[g]
        bracket.fails, bracket.works = -1 if own.ladders[gene.ladder].ordered else gene.rung - 1, gene.rung
