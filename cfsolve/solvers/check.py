"""Confirms that answers keep to the schema. It shares nothing with the solvers but the problem."""

import numpy as np
from numpy.typing import NDArray

from cfsolve.problem.costs import tolerance
from cfsolve.problem.encoding import Points, differs
from cfsolve.problem.moves import Problems
from cfsolve.solvers.backend import Answers


def is_allowed(problems: Problems, points: Points) -> NDArray[np.bool_]:
    """Whether each row's point keeps to `k`, the grids, the restrictions and the rules."""
    moves, space = problems.moves, problems.space
    changed = differs(points, moves.own)
    indices = space.nearest_indices(np.where(changed, points, 0.0))
    in_range = (space.values(moves.first) <= points) & (points <= space.values(moves.last))
    fits = np.where(space.is_numeric, in_range, points < moves.categories) & (space.values(indices) == points)
    allowed = (fits | ~changed).all(axis=1) & (changed.sum(axis=1) <= problems.k)
    return allowed & problems.obey_rules(points)


def confirm(problems: Problems, answers: Answers) -> None:
    """Price the answers afresh. A solver that broke the schema or its own bound is a bug, and nothing is returned."""
    cost = np.where(answers.found, problems.change_costs(answers.points).sum(axis=1), np.inf)
    consistent = (cost < np.inf) & (answers.lower_bound <= cost + tolerance(cost)) | ~answers.found
    if not (consistent & is_allowed(problems, answers.points)).all():
        raise RuntimeError("cfsolve found an answer that fails its own check. Please report this as a bug.")
    answers.cost = cost
    answers.lower_bound = np.minimum(answers.lower_bound, cost)
