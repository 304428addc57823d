"""This bounds how much a change to one feature can raise a score, over every row, and finds the rows that do most."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.form import Form
from cfsolve.problem.layout import Points
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.exact.every_row.encoding import SlotEncoding, whole_scale
from cfsolve.solvers.exact.every_row.leaves import Branches, Region, tree_weights
from cfsolve.solvers.exact.every_row.terms import trace_term
from cfsolve.solvers.possible.slots import Change, PossibleRows, Rise, Slots
from cfsolve.support.arrays import Floats

_FEW_PAIRS = 16  # A fork with no more pairs of leaves than this is multiplied out.


def term_rise(rows: PossibleRows, form: Form, change: Change, weights: Floats) -> Rise:
    """Find the greatest rise of a linear score, in which all other features cancel."""
    f = change.feature
    before, after = (trace_term(form.terms, rows.layout, f, slots, weights) for slots in (change.before, change.after))
    start, end = _best_pair(before.gains, after.gains, change.relation)
    pair = np.tile(rows.typical, (2, 1))
    pair[:, f] = before.entries[start], after.entries[end]
    # Two numbers on a curve that the trace skipped may be as good as level.
    rise = max(after.gains[end] - before.gains[start], 0.0 if before.skips_curve else -np.inf)
    return Rise(float(rise + before.overshoot + after.overshoot), pair)


def _best_pair(before: Floats, after: Floats, relation: str) -> tuple[int, int]:
    """Return the positions in the two arrays, related as asked, between which the gain rises most."""
    if relation == "higher":
        end = 1 + int((after[1:] - np.minimum.accumulate(before)[:-1]).argmax())
        return int(before[:end].argmin()), end
    start, end = int(before.argmin()), int(after.argmax())
    return start, (end + 1) % len(after) if relation == "other" and start == end else end


class _Outcome(NamedTuple):
    """In this region, one tree gives the row a leaf with this gain."""

    gain: float
    region: Region


class _Difference(NamedTuple):
    """A tree's difference has `joint` outcomes for both rows, and *forks* below which each row has its own."""

    joint: list[_Outcome]
    forks: list[tuple[list[_Outcome], list[_Outcome]]]  # Each has the leaves of the row before, and after.


class TreeChanges:
    """This finds the greatest rise of a sum of trees. Only the subtrees that test the feature take part."""

    def __init__(self, rows: PossibleRows, form: Form, change: Change, weights: Floats, clock: Clock) -> None:
        self._rows, self._form, self._change = rows, form, change
        self._axes = [*rows.slots, change.after]
        self._axes[change.feature] = change.before
        self._branches = Branches(form, self._axes, change.feature)
        self._touched = _leads_to_test(form, change.feature)
        trees = [(root, own) for root, own in tree_weights(form, weights) if root >= 0 and self._touched[root]]
        self._widest = sum(self._spread(root, own) for root, own in trees)
        self._differences: list[_Difference] | None = []
        for root, own in trees:
            if clock.left <= 0:
                self._differences = None
                break
            self._differences.append(self._difference(root, own))

    def rise(self, sign: float, clock: Clock) -> Rise:
        """Maximise the change of the score, or of its negative."""
        if self._differences is None:
            return Rise(self._widest, None)
        differences = [each for each in self._differences if each.forks or any(leaf.gain for leaf in each.joint)]
        scale = whole_scale(max((abs(leaf.gain) for each in differences for leaf in _outcomes(each)), default=0.0))
        ordered = [f not in self._rows.layout.levels for f in range(len(self._rows.slots))] + [True]
        ordered[self._change.feature] = True
        encoding = SlotEncoding(self._axes, ordered)
        shortfall: dict[int, int] = {}
        most = 0
        for each in differences:
            if clock.left <= 0:
                return Rise(self._widest, None)
            most += _add_difference(encoding, each, sign * scale, shortfall)
        self._relate(encoding)
        encoding.program.minimise(shortfall)
        values, least, _ = encoding.solve(clock)
        return Rise((most - least) / scale, None if values is None else self._pair(encoding.chosen(values)))

    def _spread(self, root: int, weights: Floats) -> float:
        """Return how far apart a tree's leaves are."""
        positions, leaves = np.array([root]), []
        while len(positions):
            nodes = self._form.trees.nodes[positions]
            children = np.unique([nodes["left"], nodes["right"], nodes["missing"]])
            positions = children[children >= 0]
            leaves.append(~children[children < 0])
        return float(np.ptp(self._form.trees.values[np.concatenate(leaves)] @ weights))

    def _difference(self, root: int, weights: Floats) -> _Difference:
        """Follow both rows down a tree for as long as they stay together."""
        branches, difference, waiting = self._branches, _Difference([], []), [(root, Region())]

        def outcomes(position: int, region: Region, is_after: bool) -> list[_Outcome]:
            leaves, regions = zip(*branches.leaves(position, region, is_after), strict=True)
            gains = self._form.trees.values[list(leaves)] @ weights * (1 if is_after else -1)
            return list(map(_Outcome, gains.tolist(), regions))

        while waiting:
            position, region = waiting.pop()
            if position < 0 or not self._touched[position]:
                difference.joint.append(_Outcome(0.0, region))
            elif branches.feature_at(position) != self._change.feature:
                waiting += branches.of(position, region)
            else:
                for before, after, part in self._ways(position, region):
                    if before == after:
                        waiting.append((before, part))
                        continue
                    first, second = outcomes(before, part, False), outcomes(after, part, True)
                    if len(first) * len(second) > _FEW_PAIRS:
                        difference.forks.append((first, second))
                        continue
                    for gain, inner in first:
                        joint = outcomes(after, inner, True)
                        difference.joint.extend(
                            _Outcome(gain + more, both) for more, both in joint if self._may_relate(both)
                        )
        return difference

    def _ways(self, position: int, region: Region) -> Iterator[tuple[int, int, Region]]:
        """Yield the children that the rows before and after can go to at a test of the feature."""
        for before, part in self._branches.of(position, region):
            for after, both in self._branches.of(position, part, of_copy=True):
                if self._may_relate(both):
                    yield before, after, both

    def _may_relate(self, region: Region) -> bool:
        before, after = (region.sets.get(axis, -1) for axis in (self._change.feature, len(self._axes) - 1))
        return self._change.relation != "higher" or after < 0 or (before & -before) <= after

    def _relate(self, encoding: SlotEncoding) -> None:
        """Require the relation. One slot can hold both values only if it is a range."""
        f, slots, _, relation = self._change
        copy, clause = len(self._axes) - 1, encoding.program.clause
        for slot, is_range in enumerate((slots.low < slots.high).tolist() if relation != "any" else ()):
            if relation == "higher":
                up_to = (2 << slot) - 1
                clause([~encoding.literal(copy, up_to), encoding.literal(f, up_to if is_range else up_to >> 1)])
            elif not is_range:
                clause([~encoding.literal(copy, 1 << slot), ~encoding.literal(f, 1 << slot)])

    def _pair(self, chosen: list[Slots]) -> Points:
        f, likeliest = self._change.feature, self._rows.likeliest
        pair = np.tile([likeliest(axis, slots) for axis, slots in enumerate(chosen[:-1])], (2, 1))
        pair[1, f] = likeliest(f, chosen[-1])
        if self._change.relation == "higher" and pair[0, f] >= pair[1, f]:
            pair[:, f] = chosen[f].low[0], chosen[-1].high[-1]
        return pair


def _outcomes(difference: _Difference) -> Iterator[_Outcome]:
    yield from difference.joint
    for before, after in difference.forks:
        yield from before + after


def _add_difference(encoding: SlotEncoding, difference: _Difference, scale: float, shortfall: dict[int, int]) -> int:
    """Encode one tree's difference. Return the most that it can gain, and note how far short each leaf falls of that.

    The two sides of a fork are chosen separately, which takes the sum of their leaves and not the product. Rounding
    to the nearest keeps the leaves in order, so a monotone tree still cannot gain.
    """
    program = encoding.program

    def variables(outcomes: list[_Outcome]) -> dict[int, _Outcome]:
        return {program.variable(): each._replace(gain=round(each.gain * scale)) for each in outcomes}

    joint = variables(difference.joint)
    forks = [(variables(before), variables(after)) for before, after in difference.forks]
    best_after = [max(each.gain for each in after.values()) for _, after in forks]
    gains = {variable: each.gain for variable, each in joint.items()}
    for (before, after), best in zip(forks, best_after, strict=True):
        program.linear(dict.fromkeys(before, 1) | dict.fromkeys(after, -1), 0, 0)
        gains |= {variable: each.gain + best for variable, each in before.items()}
        shortfall |= {variable: int(best - each.gain) for variable, each in after.items()}
    most = int(max(gains.values()))
    shortfall |= {variable: int(most - gain) for variable, gain in gains.items()}
    for side in (0, 1) if forks else (0,):
        taken = [joint, *(fork[side] for fork in forks)]
        encoding.take_one((variable, each.region) for leaves in taken for variable, each in leaves.items())
    return most


def _leads_to_test(form: Form, f: int) -> list[bool]:
    """Say for each node whether it, or any node below it, tests the feature."""
    nodes = form.trees.nodes
    touched = np.append(nodes["feature"] == f, False)
    children = np.array([nodes["left"], nodes["right"], nodes["missing"]]).clip(min=-1)
    while (found := touched[children].any(axis=0) & ~touched[:-1]).any():
        touched[:-1] |= found
    return touched.tolist()
