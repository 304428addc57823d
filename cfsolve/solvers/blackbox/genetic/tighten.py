"""Lowers each gene of the incumbent to the first rank that still works."""

from cfsolve.solvers.blackbox.genetic.genes import copy_plan, rank_cost
from cfsolve.solvers.blackbox.genetic.state import BEST, FIRST_CHILD, JOINT, CostTables, Population
from cfsolve.support.jit import Record, kernel


@kernel
def tighten(row: Record, own: Population, costs: CostTables) -> None:
    """Breed children that each lower one gene within its bracket, and one that joins all that worked last time."""
    size, genes, brackets = own.plans[BEST].size, own.genes[BEST], own.brackets
    room = row.wanted // 2
    joined = False
    for g in range(size):
        if brackets[g].works < genes[g].rank and room:
            if not joined:
                joined = True
                _copy_best(row, own, JOINT)
            _lower(own, FIRST_CHILD, g, brackets[g].works, costs)
    for g in range(size):
        bracket = brackets[g]
        ranks = bracket.works - bracket.fails - 1
        count = min(ranks, max(int(row.tuning.tightenings) // size, 1), room - row.children)
        for i in range(1, count + 1):
            rank = bracket.fails + 1 + int(ranks * (i / (count + 1)))
            _lower(own, _copy_best(row, own, g), g, rank, costs)
        bracket.works = genes[g].rank


@kernel
def _copy_best(row: Record, own: Population, lowered: int) -> int:
    place = FIRST_CHILD + row.children
    copy_plan(own.plans, own.genes, BEST, place)
    own.plans[place].lowered = lowered
    row.children += 1
    return place


@kernel
def _lower(own: Population, place: int, g: int, rank: int, costs: CostTables) -> None:
    gene = own.genes[place, g]
    gene.rank, gene.cost = rank, rank_cost(costs, own.move_lists[gene.move_list], rank)


@kernel
def narrow_bracket(own: Population, place: int) -> None:
    """Learn from a scored child of `tighten`. Those of one gene come in rising order."""
    child = own.plans[place]
    bracket, rank = own.brackets[child.lowered], own.genes[place, child.lowered].rank
    if rank < bracket.works:
        if child.gain < 1:
            bracket.fails = rank
        else:
            bracket.works = rank


@kernel
def open_brackets(own: Population) -> None:
    """Start again, for an incumbent that is no child of the last."""
    for g in range(own.plans[BEST].size):
        gene, bracket = own.genes[BEST, g], own.brackets[g]
        bracket.fails, bracket.works = -1 if own.move_lists[gene.move_list].ordered else gene.rank - 1, gene.rank
