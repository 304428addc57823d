"""Confirms that answers keep to the schema. It shares nothing with the solvers but the problem."""

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.costs import tolerance
from cfsolve.problem.layout import Points, differs
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Incumbents


def is_allowed(problems: Problems, points: Points) -> NDArray[np.bool_]:
    """Whether each row's point keeps to `k`, the grids, the restrictions and the rules."""
    moves, action_set = problems.moves, problems.action_set
    changed = differs(points, moves.own)
    indices = action_set.nearest_indices(np.where(changed, points, 0.0))
    in_range = (action_set.values(moves.first) <= points) & (points <= action_set.values(moves.last))
    fits = np.where(action_set.is_numeric, in_range, points < moves.categories) & (action_set.values(indices) == points)
    allowed = (fits | ~changed).all(axis=1) & (changed.sum(axis=1) <= problems.k)
    return allowed & problems.obey_rules(points)


def confirm(problems: Problems, incumbents: Incumbents) -> None:
    """Price the answers afresh. A solver that broke the schema or its own bound is a bug, and nothing is returned."""
    cost = np.where(incumbents.found, problems.change_costs(incumbents.points).sum(axis=1), np.inf)
    consistent = (cost < np.inf) & (incumbents.lower_bound <= cost + tolerance(cost)) | ~incumbents.found
    if not (consistent & is_allowed(problems, incumbents.points)).all():
        raise RuntimeError("cfsolve found an answer that fails its own check. Please report this as a bug.")
    incumbents.cost = cost
    incumbents.lower_bound = np.minimum(incumbents.lower_bound, cost)
