"""Rules for the tree search and the mixed search, by best-first branching on domains.

Wherever the optimum without rules breaks one, narrower domains are searched, cheapest bound first.
"""

import heapq
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.moves import KEEP, Problems
from cfsolve.schema.derived import Derived
from cfsolve.solvers.backend import Clock, is_settled
from cfsolve.solvers.exact.query import OpenRow
from cfsolve.solvers.exact.rules.branching import Domains, RuleCuts
from cfsolve.solvers.exact.searches import limits_for, search_boxes

_GROWTH = 1.3  # a branch is searched only this far beyond the best bound, since most never matter
_MOST_STEPS = 600  # more mean a comparison of several fine features, which CP-SAT's linear relaxation does better


@dataclass(order=True)
class _RuleBranch:
    bound: float
    unsolved: bool  # on equal bounds, a branch whose optimum is known goes first
    domains: Domains = field(compare=False)
    indices: NDArray[np.int64] | None = field(compare=False, default=None)


def search_with_rules(row: OpenRow, clock: Clock) -> float:
    """Offer the cheapest point that obeys the rules, if the search gets that far. Returns a lower bound."""
    tables, problem, bound = row.tables, row.problems, row.incumbent.lower_bound[0]
    cells = tables.form.cells
    cuts = RuleCuts(problem, {f: cells.usable[cells.of(f)] for f in problem.layout.levels})
    if not all(
        cells.usable[cells.of(f)][1:].all()
        for f in cuts.whole.keys() - cuts.derived.keys()
        if f in problem.action_set.grids
    ):
        return bound  # a narrowed range might begin at a value that the model cannot take
    branches = [_RuleBranch(bound, True, cuts.whole)]
    for _ in range(_MOST_STEPS):
        if not branches or clock.left <= 0:
            break
        branch = heapq.heappop(branches)
        if branch.indices is None:
            children = [_searched(row, branch, clock)]
        else:
            new = problem.layout.values_by_column(problem.points(branch.indices[None])[0])
            broken = next((rule for rule in problem.action_set.schema.rules if not rule.allows(cuts.own, new)), None)
            if broken is None:
                row.offer(branch.indices)
                return branch.bound
            children = [_RuleBranch(branch.bound, True, way) for way in cuts.around(broken, new, branch.domains)]
        for child in children:
            if child.bound < np.inf:
                heapq.heappush(branches, child)
    return branches[0].bound if branches else np.inf


def _searched(row: OpenRow, branch: _RuleBranch, clock: Clock) -> _RuleBranch:
    """Search a branch a little beyond its bound, and return it with its optimum or with a higher bound."""
    problem, first_cutoff = row.problems, row.tables.first_cutoff
    narrowed, start, spent = _narrowed(problem, branch.domains)
    paid = start != KEEP
    k, cutoff = problem.k - int(paid.sum()), max(branch.bound, first_cutoff) * _GROWTH - spent
    if k < 0 or cutoff <= 0:
        return replace(branch, bound=np.inf if k < 0 else spent)
    query = replace(row, problems=replace(narrowed, k=k))
    limits = limits_for(query, first_cutoff=cutoff, last_cutoff=cutoff, paid=paid)
    found = search_boxes(query, np.array([clock.left]), limits)
    bound = max(branch.bound, spent + found.lower_bound[0])
    if not is_settled(found.cost[0], found.lower_bound[0]) or bound == np.inf:
        return replace(branch, bound=bound)
    return _RuleBranch(bound, False, branch.domains, np.where(found.indices[0] == KEEP, start, found.indices[0]))


def _narrowed(problem: Problems, domains: Domains) -> tuple[Problems, NDArray[np.int64], float]:
    """Return the problem as seen from the domains' nearest point, with that point's indices and cost.

    A number's cost is still measured from the row's own position, less what it took to get to that point.
    """
    moves, action_set = problem.moves, problem.action_set
    ends = np.array([moves.first, moves.last])
    start = np.full(moves.own.shape, KEEP)
    level_start, level_costs = moves.level_start.copy(), moves.level_costs
    derived = {f: domains[f][:3] for f in domains if isinstance(problem.layout.features[f], Derived)}
    for f, domain in domains.items():
        if f in derived:
            continue
        if f in action_set.grids:
            ends[:, 0, f] = domain.first, domain.last
            if not domain.keep:
                above = action_set.grids[f].values(domain.first) > moves.own[0, f]
                start[0, f] = domain.first if above else domain.last
        else:
            codes, costs = list(domain.codes), np.full(moves.categories[f], np.inf)
            costs[codes] = moves.category_costs(0, f)[codes]
            if not domain.keep:
                start[0, f] = costs.argmin()
                costs -= costs.min()
            level_start[0, f], level_costs = len(level_costs), np.append(level_costs, costs)
    own = problem.points(start)
    first_position, last_position = action_set.costs.positions(action_set.values(ends))
    prices = moves.prices.copy()
    prices["sunk"] = problem.change_costs(own)[0]
    narrowed = moves._replace(
        own=own,
        first=ends[0],
        last=ends[1],
        first_position=first_position,
        last_position=last_position,
        level_start=level_start,
        level_costs=level_costs,
        prices=prices,
    )
    return replace(problem, moves=narrowed, derived_domains=derived), start[0], float(prices["sunk"].sum())
