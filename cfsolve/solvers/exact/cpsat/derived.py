"""Writes derived columns in CP-SAT as tables, with a literal for each affordable combination of their sources.

The values come from the very code that makes the model's frames, so nothing is shared with the search's intervals.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from cfsolve.forms.ir.cells import locate
from cfsolve.forms.ir.form import Form
from cfsolve.problem.moves import KEEP, ActionSet, Moves, Problems
from cfsolve.schema import Rule
from cfsolve.solvers.exact.cpsat.features import Choice, OrderEncoding
from cfsolve.solvers.exact.cpsat.program import Program
from cfsolve.solvers.exact.linear.segments import Segments
from cfsolve.support.arrays import Floats, Integers

MOST_COMBINATIONS = 50_000


class TooManyCombinationsError(Exception):
    """The sources of a derived column have too many combinations within the cutoff."""


class ColumnTable:
    """These are the allowed combinations of one derived column's sources, with its value under each."""

    def __init__(self, problem: Problems, form: Form, axis: int, segments: Segments, cutoff: float) -> None:
        layout, self.axis, self._form = problem.layout, axis, form
        assert layout.following is not None
        self._sources = layout.following.sources[axis]
        indices = _combinations(problem, self._sources, segments, cutoff)
        points = problem.points(indices)
        followed = layout.followed(points)
        is_kept = (followed[:, axis] == points[:, axis]) | np.isnan(followed[:, axis])
        is_usable = is_kept | form.cells.usable[locate(form.cells, followed)[:, axis]]
        is_allowed = is_usable & _obeys(problem, axis, points)
        self._indices, self._followed, self._own = indices[is_allowed], followed[is_allowed], problem.moves.own
        self._cells = locate(form.cells, self._followed)[:, axis].astype(np.int64)
        self._moves_to = self._cells[~is_kept[is_allowed]]
        self._is_kept = is_kept[is_allowed]
        self.literals: list[int] = []

    def opened(self, moves: Moves, fill_costs: Floats) -> Moves:
        """Return moves that let the presolve take the column, for nothing, to any cell that it can get to."""
        if not len(self._moves_to):
            return moves
        names = "first", "last", "first_position", "last_position", "own_position", "prices"
        moves, axis = moves._replace(**{name: getattr(moves, name).copy() for name in names}), self.axis
        moves.first[0, axis], moves.last[0, axis] = self._moves_to.min(), self._moves_to.max()
        moves.first_position[0, axis] = moves.last_position[0, axis] = 0.0
        if moves.is_fill[0, axis]:
            moves.prices["sunk"][axis] = fill_costs[axis]
        else:
            moves.own_position[0, axis] = 0.0
        return moves

    def add(self, program: Program, choices: Mapping[int, Choice], chain: OrderEncoding | None) -> None:
        """Take one combination, and tie the sources and the trees' thresholds to it."""
        self.literals = [program.variable() for _ in self._indices]
        literals = np.array(self.literals, dtype=np.int64)
        program.exactly_one(self.literals)
        for f in self._sources:
            for run in choices[f].runs:
                indices = self._indices[:, f]
                inside = (run.first <= indices) & (indices < run.first + run.count)
                program.linear(dict.fromkeys(literals[inside].tolist(), 1) | {run.taken: -1}, 0, 0)
                if run.offset is not None:
                    offsets = zip(literals[inside].tolist(), (indices[inside] - run.first).tolist(), strict=True)
                    program.linear(dict(offsets) | {run.offset: -1}, 0, 0)
        if chain is None:
            return
        for direction in (-1, 1):
            outer: dict[int, int] = {}
            is_left = ~self._is_kept
            for cell in sorted((c for c in chain.beyond if (c - chain.home) * direction > 0), reverse=direction > 0):
                inside = is_left & ((self._cells - chain.indices[cell]) * direction >= 0)
                program.linear(dict.fromkeys(literals[inside].tolist(), 1) | outer | {chain.beyond[cell]: -1}, 0, 0)
                outer, is_left = {chain.beyond[cell]: 1}, is_left & ~inside

    def gains(self, weights: Floats) -> Iterator[tuple[int, float]]:
        """Yield what each combination adds to an inequality through the column's terms, with rounding in its favour."""
        points = np.repeat(self._own, len(self.literals) + 1, axis=0)
        points[1:, self.axis] = self._followed[:, self.axis]
        terms, errors = (each[:, self.axis] for each in self._form.terms.at(points))
        gains = (terms[1:] - terms[0]) @ weights + errors[1:] @ np.abs(weights)
        return zip(self.literals, np.where(self._is_kept, 0.0, gains).tolist(), strict=True)


def _combinations(problem: Problems, sources: list[int], segments: Segments, cutoff: float) -> Integers:
    """List the plans that change only these features, within `k` and the cutoff."""
    plans, costs = np.full((1, problem.moves.own.shape[1]), KEEP), np.zeros(1)
    for f in sources:
        listed = segments.segments[segments.start[f] : segments.start[f + 1]][["first", "count"]].tolist()
        if sum(count for _, count in listed) > MOST_COMBINATIONS:
            raise TooManyCombinationsError
        moves = np.array([index for first, count in listed if first != KEEP for index in range(first, first + count)])
        singles = np.full((len(moves), plans.shape[1]), KEEP)
        singles[:, f] = moves
        prices = problem.change_costs(problem.points(singles), np.zeros(len(moves), np.intp))[:, f]
        order = np.argsort(prices, kind="stable")
        counts = np.searchsorted(prices[order], cutoff - costs, side="right") * (
            (plans != KEEP).sum(axis=1) < problem.k
        )
        if len(plans) + counts.sum() > MOST_COMBINATIONS:
            raise TooManyCombinationsError
        parents = np.repeat(np.arange(len(plans)), counts)
        chosen = order[np.arange(len(parents)) - (np.cumsum(counts) - counts)[parents]]
        longer = plans[parents]
        longer[:, f] = moves[chosen]
        plans, costs = np.concatenate([plans, longer]), np.append(costs, costs[parents] + prices[chosen])
    return plans


def _obeys(problem: Problems, axis: int, points: Floats) -> np.ndarray:
    """Check the column's bounds, and the rules that depend on nothing but its sources."""
    schema, following = problem.action_set.schema, problem.layout.following
    assert following is not None
    position, sources = list(following.derived).index(axis), set(following.sources[axis])
    is_allowed = ~following.forbidden(points, schema.derived)[:, position]
    rules = [rule for rule in schema.rules if reads_derived(problem, rule) and _features(problem, rule) <= sources]
    if rules:
        narrower = replace(problem, action_set=ActionSet(replace(schema, rules=tuple(rules)), problem.action_set.costs))
        # Another column may be forbidden here only because its other sources have not moved.
        others = following.forbidden(points, schema.derived).any(axis=1)
        is_allowed &= others | narrower.obey_rules(points, np.zeros(len(points), np.intp))
    return is_allowed


def _features(problem: Problems, rule: Rule) -> set[int]:
    following = problem.layout.following
    assert following is not None
    axes = [problem.layout.feature_of[column] for column in rule.columns]
    return {f for axis in axes for f in following.sources.get(axis, [axis])}


def reads_derived(problem: Problems, rule: Rule) -> bool:
    return any(each.name in rule.columns for each in problem.action_set.schema.derived)
