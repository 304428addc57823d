"""One row's problem under a cost cutoff, as a CP-SAT model.

Costs are rounded down and gains up, so it is a relaxation. Trees have a literal for each leaf, tied to the features'
thresholds, as in Kantchelian, Tygar and Joseph (2016).
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from cfsolve.forms.ir.form import Form
from cfsolve.problem.moves import KEEP
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.exact.cpsat.derived import ColumnTable
from cfsolve.solvers.exact.cpsat.enclosures import RealSum, require_not_negative
from cfsolve.solvers.exact.cpsat.features import Choice, OrderEncoding
from cfsolve.solvers.exact.cpsat.program import LARGEST_SUM, Program
from cfsolve.solvers.exact.cpsat.rules import add_rules
from cfsolve.solvers.exact.cpsat.squares import Bends, tangent_lines
from cfsolve.solvers.exact.cpsat.sum_bounds import SumBounds
from cfsolve.solvers.exact.cpsat.units import ExpressionEncoding
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.linear import segments as segmenting
from cfsolve.solvers.exact.presolve import Reach
from cfsolve.solvers.exact.query import Query

_CUTOFF_SLACK = 1 + 1e-9  # rounded costs let in points that are dearer than the cutoff by less than this


class Encoding:
    """The program for one goal, and the way back from its solutions to grid indices."""

    def __init__(self, row: Query, goal: int, cutoff: float, clock: Clock) -> None:
        tables, goals, problem = row.tables, row.goals, row.problems
        slacks = None
        if not row.conditions.is_linear:
            slacks = row.conditions.slacks[slice(*goals.start[goal : goal + 2])]
            goals, goal = _both_signs_of_each_score(tables.form), 0
        model, roomy_cutoff = tables.piecewise_linear, cutoff * _CUTOFF_SLACK
        self.program = Program()
        self._problem = problem
        self._choices: dict[int, Choice] = {}
        self._chains: dict[int, OrderEncoding] = {}
        self._leaves: list[int] = []
        self._trees: list[list[int]] = []  # These are the leaves of each tree that has several within reach.
        self._segments = segmenting.allocate(model, goals.width)
        own = segmenting.own_terms(model, problem)
        segmenting.list_segments(model, own, goals, goal, problem.moves, 0, roomy_cutoff, self._segments)
        following, moves = problem.layout.following, problem.moves
        self._derived = {
            axis: ColumnTable(problem, tables.form, axis, self._segments, roomy_cutoff)
            for axis in (following.derived if following else ())
        }
        for table in self._derived.values():
            moves = table.opened(moves, model.fill_costs)
        # The presolve counts a derived column that moves as a change.
        reach = tables.presolve(goals, goal, moves, problem.k + len(self._derived), roomy_cutoff)
        self._add_features(reach, tables.is_stepwise)
        for axis, table in self._derived.items():
            table.add(self.program, self._choices, self._chains.get(axis))
            self._trees += [table.literals]
        self._weights = goals.weights[goals.start[goal] :]
        self._add_trees(reach)
        sides = [self._slack(reach, i) for i in range(goals.start[goal + 1] - goals.start[goal])]
        self._expression: ExpressionEncoding | None = None
        if slacks is None:
            for side in sides:
                require_not_negative(self.program, side)
        else:
            choices = list(self._choices.values())
            sums = SumBounds(self.program, choices, self._segments.segments, self._trees, problem.k, roomy_cutoff)
            self._expression = ExpressionEncoding(self.program, sums.largest)
            self._expression.require(slacks, list(zip(sides[::2], sides[1::2], strict=True)), clock)
            if self._expression.rectifiers and not self._trees:
                # Left to itself, CP-SAT branches on the units' wide integers, and meets far more conflicts.
                runs = [run for choice in choices for run in choice.runs]
                literals = [*self._expression.rectifiers, *(run.taken for run in runs)]
                self.program.branch_on(literals, [run.offset for run in runs if run.offset is not None])
        self._features: dict[int, Choice | OrderEncoding] = {
            f: feature for f, feature in (self._chains | self._choices).items() if f not in self._derived
        }
        self.program.linear({feature.changed: 1 for feature in self._features.values()}, high=problem.k)
        add_rules(self.program, problem, self._choices)
        self._bends = Bends(self.program, self._choices.values(), self._segments.segments)
        self.scale = self._add_objective(cutoff)

    def indices(self, values: Sequence[int]) -> NDArray[np.int64]:
        indices = np.full(self._problem.moves.own.shape[1], KEEP)
        for f, feature in self._features.items():
            indices[f] = feature.index(values)
        return indices

    def exclude(self, values: Sequence[int], whole_region: bool) -> None:
        """Add a no-good cut against a solution: against all that reach the same leaves, or else that point alone."""
        self._bends.refine(values)  # It may have been cheapest only because its cost was understated.
        if whole_region:
            self.program.clause(~leaf for leaf in self._leaves if values[leaf])
        else:
            self.program.clause([other for feature in self._features.values() for other in feature.departures(values)])

    def refine(self, values: Sequence[int]) -> None:
        """Narrow the relaxation of the curves around a solution that the model has rejected."""
        if self._expression is not None:
            self._expression.refine(values)

    def _add_features(self, reach: Reach, is_stepwise: bool) -> None:
        in_rules = set(self._problem.constrained)
        for f, axis in enumerate(reach.axes):
            if not is_stepwise or f in in_rules or (axis["tested"] and not axis["ordered"]):
                self._choices[f] = Choice(self.program, self._changes(f))
            if axis["tested"] and axis["ordered"]:
                cells = reach.cells[axis["start"] : axis["stop"]]
                home = int(axis["home"] - axis["start"])
                chain = self._chains[f] = OrderEncoding(
                    self.program, cells["cost"].tolist(), cells["index"].tolist(), home
                )
                if f in self._choices and f not in self._derived:
                    for cell, beyond in chain.beyond.items():
                        self._choices[f].tie(beyond, chain.indices[cell], 1 if cell > home else -1)

    def _changes(self, f: int) -> list[tuple[int, int, int]]:
        start, stop = self._segments.start[f : f + 2]
        segments = enumerate(self._segments.segments[start:stop][["first", "count"]].tolist(), start)
        return [(s, first, count) for s, (first, count) in segments if first != KEEP]

    def _add_trees(self, reach: Reach) -> None:
        program, sizes = self.program, reach.sizes[0]
        conditions, starts = reach.conditions[: sizes["conditions"]].tolist(), reach.axes["start"].tolist()
        for _, group in groupby(reach.leaves[: sizes["leaves"]].tolist(), key=lambda leaf: leaf[0]):
            leaves = list(group)
            literals = [program.variable() for _ in leaves] if len(leaves) > 1 else [program.true]
            self._leaves += literals
            if len(leaves) == 1:
                continue
            program.exactly_one(literals)
            self._trees.append(literals)
            needing = defaultdict(list)
            for literal, (_, start, stop) in zip(literals, leaves, strict=True):
                for f, low, high in conditions[start:stop]:
                    if f in self._chains:
                        needs: Iterable[int] = self._chains[f].within(low - starts[f], high - starts[f])
                    else:
                        needs = self._among(f, reach.words[low : low + reach.axes["words"][f]], literal)
                    for need in needs:
                        needing[need].append(literal)
            # Only one leaf holds, so one constraint serves all the leaves that need the same literal.
            for need, dependants in needing.items():
                program.at_most_one([*dependants, ~need])

    def _among(self, f: int, words: NDArray[np.int64], leaf: int) -> list[int]:
        """Return the literals that a leaf needs for a feature to be in a set of levels, or add a shorter clause."""
        choice, bits = self._choices[f], int.from_bytes(words.astype("<i8").tobytes(), "little")
        levels = [(int(self._problem.moves.own[0, f]), choice.keep), *((run.first, run.taken) for run in choice.runs)]
        inside = [literal for level, literal in levels if bits >> level & 1]
        if len(inside) == 1:
            return inside
        if len(levels) - len(inside) <= len(inside):
            return [~literal for level, literal in levels if not bits >> level & 1]
        self.program.clause([~leaf, *inside])
        return []

    def _slack(self, reach: Reach, i: int) -> RealSum:
        """Return a sum that is at least the slack of one linear inequality."""
        required_gain = float(self._segments.required_gains[i])
        gains: dict[int, float] = {}
        for literal, gain in zip(self._leaves, reach.gains[: len(self._leaves), i].tolist(), strict=True):
            if literal == self.program.true:
                required_gain -= gain
            else:
                gains[literal] = gain
        count = self._segments.start[-1]
        lines = self._segments.gains[:count, i].tolist(), self._segments.gain_slopes[:count, i].tolist()
        for choice in self._choices.values():
            gains.update(choice.line(*lines))
        for table in self._derived.values():
            gains.update(table.gains(self._weights[i]))
        return {variable: gain for variable, gain in gains.items() if gain} | {self.program.true: -required_gain}

    def _add_objective(self, cutoff: float) -> float:
        costs: dict[int, float] = {}
        lines = tangent_lines(self._segments.segments[: self._segments.start[-1]])
        for feature in self._features.values():
            if isinstance(feature, OrderEncoding):
                costs.update(feature.costs)
            else:
                costs.update(feature.line(*lines))
        scale = self._scale(costs, self._bends.greatest_total)
        terms = {variable: math.floor(cost * scale) for variable, cost in costs.items()} | self._bends.add(scale)
        if cutoff < np.inf:
            self.program.linear(terms, high=math.floor(cutoff * scale))
        self.program.minimise(terms)
        return scale

    def _scale(self, terms: dict[int, float], rest: float = 0.0) -> float:
        """Return the power of two that brings the largest possible sum, plus the `rest`, just under `LARGEST_SUM`."""
        size = rest + sum(abs(value) * self.program.upper[variable] for variable, value in terms.items())
        return LARGEST_SUM / 2.0 ** math.frexp(max(size, 1e-30))[1]


def _both_signs_of_each_score(form: Form) -> Goals:
    """Return one goal whose slacks are at least each score and at least its negative, in turn."""
    weights = np.kron(np.eye(len(form.base)), [[1.0], [-1.0]]).astype(np.float64)
    need, zeros = -(weights @ form.base + np.repeat(form.error, 2)), np.zeros(len(weights))
    return Goals(weights, need, zeros, zeros, np.array([0, len(weights)], dtype=np.int64), len(weights))
