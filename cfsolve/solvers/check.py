"""Checks plans against what the schema's features declare, and not against the `Moves` that the solvers work from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cfsolve.problem.costs import tolerance
from cfsolve.problem.layout import Points, differs
from cfsolve.problem.moves import Problems
from cfsolve.schema.features import Direction, Feature, Numeric
from cfsolve.solvers.backend import Incumbents
from cfsolve.support.arrays import Flags, Floats


def is_allowed(problems: Problems, points: Points) -> Flags:
    """Return whether each row's point keeps to `k`, the grids, the restrictions and the rules."""
    own, features = problems.moves.own, problems.action_set.schema.features
    changed = differs(points, own)
    allowed = changed.sum(axis=1) <= problems.k
    for f in changed.any(axis=0).nonzero()[0].tolist():
        feature, (rows,) = features[f], changed[:, f].nonzero()
        old, new = own[rows, f], points[rows, f]
        if isinstance(feature, Numeric):
            allowed[rows] &= _permits_numbers(feature, old, new)
        else:
            allowed[rows] &= _permits_levels(feature, problems.layout.levels[f], old, new)
    return allowed & problems.obey_rules(points)


def _permits_numbers(feature: Numeric, old: Floats, new: Floats) -> Flags:
    """This is `Numeric.permits` for a whole column, and it also asks that the new values be on the grid."""
    grid = feature.grid
    (low, high), (numerator, denominator) = np.array(feature.bounds, dtype=grid.precision), grid.ratio
    permitted = (low <= new) & (new <= high) & (grid.values(np.rint(new * denominator / numerator)) == new)
    for code in feature.special:
        permitted &= new != code
        old = np.where(old == code, np.nan, old)
    if not feature.fillable:
        permitted &= ~np.isnan(old)
    if feature.direction is not Direction.ANY:
        permitted &= ~(new < old if feature.direction is Direction.UP else new > old)
    if feature.max_change is not None:
        permitted &= list(map(feature.permits, old, new))
    return permitted & feature.mutable


def _permits_levels(feature: Feature, levels: Sequence[Any], old: Floats, new: Floats) -> list[bool]:
    changes = list(zip(old.astype(int).tolist(), new.astype(int).tolist(), strict=True))
    verdicts = {(own, code): feature.permits(levels[own], levels[code]) for own, code in set(changes)}
    return [verdicts[change] for change in changes]


def confirm(problems: Problems, incumbents: Incumbents) -> None:
    """Price the incumbents afresh, and raise if a solver broke the schema or its own bound, which is a bug."""
    found = incumbents.found
    cost = np.where(found, problems.change_costs(incumbents.points).sum(axis=1), np.inf)
    consistent = (cost < np.inf) & (incumbents.lower_bound <= cost + tolerance(cost)) | ~found
    if not (consistent & is_allowed(problems, incumbents.points)).all():
        raise RuntimeError("cfsolve found an answer that fails its own check.")
    incumbents.cost = cost
    incumbents.lower_bound = np.minimum(incumbents.lower_bound, cost)
