"""Proves from a model's form how far a box of points extends along one axis with every point meeting the target.

Branch and bound. A box is safe if its worst leaves and terms are. A small one is scored at a few *samples* of each
axis, between which no tree changes its leaf and every term is linear. The model decides the near-ties.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from cfsolve.forms.ir.cells import Cells
from cfsolve.forms.ir.form import Form
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.boxes import Box, Scan, Varied, as_array
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.regions.leaf_boxes import LeafBoxes
from cfsolve.solvers.exact.tables import FormTables
from cfsolve.support.arrays import Flags, Floats, Integers

_MOST_PRODUCTS = 20_000_000  # of samples, leaves and inequalities, in one box
_MOST_SAMPLES = 20_000
_LINE_SAMPLES = 128  # along the scanned axis, where terms can cross the limit between two cuts
_QUESTIONS_PER_CALL = 4096


class FormScanner:
    """Scans boxes against the goals of one target."""

    def __init__(
        self, tables: FormTables, goals: Goals, varied: Varied, outer: Box, accepts: Callable[[Floats], Flags]
    ) -> None:
        """Every box that is scanned must lie in `outer`. `accepts` is the model's verdict on points."""
        form = tables.form
        self._form, self._goals, self._varied, self._accepts = form, goals, varied, accepts
        self._goal_slices = [slice(*ends) for ends in pairwise(goals.start.tolist())]
        # With a choice of goals, the points that fail can lie in the middle of a line.
        self._every_step = form.has_terms and len(self._goal_slices) > 1
        boxes = LeafBoxes(tables, goals, varied, outer)
        self._tree, self._gains, self._ends, self._levels = boxes.tree, boxes.gains, boxes.ends, boxes.levels
        self._fixed, self._error_bound = -goals.need, goals.error_bound
        if form.has_terms:
            self._term_cuts = {axis: _last_indices(form.terms.cells, varied, axis) for axis in varied.grids}
            terms, errors = (np.delete(each[0], varied.features, axis=0) for each in form.terms.at(varied.point[None]))
            self._fixed = self._fixed + goals.weights @ terms.sum(axis=0)
            self._error_bound = self._error_bound + np.abs(goals.weights) @ errors.sum(axis=0)

    def scan(self, box: Box, axis: int, clock: Clock) -> Scan:
        line = box[axis][: count_usable(self._form, self._varied, axis, box[axis])]
        safe, failing = 0, len(line)
        while safe < failing:
            found = self._first_failure(box.along(axis, line[safe:failing]), axis, clock)
            if found is None:
                return Scan(safe, proved=False)
            unsampled = math.ceil((failing - safe) / (_LINE_SAMPLES - 1))
            if safe + found == failing or not self._form.has_terms or axis in self._levels:
                return Scan(safe + found, proved=True)
            safe, failing = safe + max(found - unsampled, 0), safe + found
        return Scan(failing, proved=True)

    def _first_failure(self, whole: Box, axis: int, clock: Clock) -> int | None:
        """Return the first sampled place on the axis at which a point fails, or its length, or None out of time."""
        failing = len(whole[axis])
        near_ties: list[tuple[Integers, Integers]] = []
        stack = [(whole, 0, np.arange(len(self._tree)), self._fixed)]
        while stack:
            box, offset, live, constant = stack.pop()
            if offset >= failing:
                continue
            if clock.left <= 0:
                return None
            box = box.along(axis, box[axis][: failing - offset])
            live, constant = self._narrow(box, live, constant)
            places = [self._samples(each, line, live, scanned=each == axis) for each, line in enumerate(box)]
            terms, error_bound = self._terms(box, places)
            if self._some_goal(self._worst(live, constant, terms) > error_bound):
                continue
            if self._form.has_terms and not self._every_step:
                self._drop_dominated(box, axis, live, places, terms)
            sizes = [len(box[each]) if self._every_step else len(places[each]) for each in range(len(box))]
            size = math.prod(sizes)
            if size > 1 and (size > _MOST_SAMPLES or size * self._gains[live].size > _MOST_PRODUCTS):
                widest = int(np.argmax(sizes))
                middle = sizes[widest] // 2 if self._every_step else int(places[widest][sizes[widest] // 2])
                near, far = (box.along(widest, half) for half in (box[widest][:middle], box[widest][middle:]))
                stack += [(far, offset + middle * (widest == axis), live, constant), (near, offset, live, constant)]
                continue
            if self._every_step:
                places = [np.arange(size) for size in sizes]
                terms, error_bound = self._terms(box, places)
            entries = [_entries(line, each) for line, each in zip(box, places, strict=True)]
            slack = self._score(entries, live, constant, terms)
            fails, sure = ~self._some_goal(slack >= -error_bound), self._some_goal(slack > error_bound)
            failing = int((offset + places[axis][np.nonzero(fails)[axis]]).min(initial=failing))
            close = np.nonzero(~fails & ~sure)
            indices = np.column_stack([each[which] for each, which in zip(entries, close, strict=True)])
            near_ties.append((offset + places[axis][close[axis]], indices))
        return self._ask(near_ties, failing, clock)

    def _ask(self, near_ties: list[tuple[Integers, Integers]], failing: int, clock: Clock) -> int | None:
        """Have the model judge the near-ties before `failing`, and return the first place at which a point fails."""
        if not near_ties:
            return failing
        places, indices = map(np.concatenate, zip(*near_ties, strict=True))
        order = np.argsort(places, kind="stable")[: np.count_nonzero(places < failing)]
        # A linear model may round a row differently in a batch.
        batch = _QUESTIONS_PER_CALL if self._form.has_trees else 1
        for start in range(0, len(order), batch):
            if clock.left <= 0:
                return None
            asked = order[start : start + batch]
            rejected = asked[~self._accepts(self._varied.points(indices[asked]))]
            if len(rejected):
                return int(places[rejected[0]])
        return failing

    def _narrow(self, box: Box, live: Integers, constant: Floats) -> tuple[Integers, Floats]:
        """Keep the leaves that meet the box. One that covers it goes into the constant."""
        meets, covers = np.ones((2, len(live)), dtype=np.bool_)
        for axis, line in enumerate(box):
            if axis in self._levels:
                members = self._members(axis, as_array(line), live)
                meets &= members.any(axis=1)
                covers &= members.all(axis=1)
            else:
                (low, high), (first, last) = (ends[live] for ends in self._ends[axis]), sorted((line[0], line[-1]))
                meets &= np.maximum(low, first) <= np.minimum(high, last)
                covers &= (low <= first) & (last <= high)
        return live[meets & ~covers], constant + self._gains[live[covers]].sum(axis=0)

    def _samples(self, axis: int, line: Sequence[int], live: Integers, scanned: bool) -> Integers:
        """Return the places to sample on a line, in rising order."""
        if not isinstance(line, range):
            return np.arange(len(line))
        low, high = self._ends[axis]
        cuts = [low[live] - 1, high[live]]
        if not self._form.has_terms:
            return _places(line, np.concatenate(cuts), both_ends=False)
        places = _places(line, np.concatenate([*cuts, self._term_cuts[axis]]), both_ends=True)
        if scanned:
            places = np.union1d(places, np.arange(0, len(line), math.ceil(len(line) / _LINE_SAMPLES)))
        return places

    def _terms(self, box: Box, places: list[Integers]) -> tuple[list[Floats], Floats]:
        """Return each axis's term by sample and inequality, and the slack below which a point is a near-tie."""
        if not self._form.has_terms:
            return [], self._error_bound
        weights, gains, error_bound = self._goals.weights.T, [], self._error_bound
        for axis, f in enumerate(self._varied.features):
            points = np.tile(self._varied.point, (len(places[axis]), 1))
            points[:, f] = self._varied.values(axis, _entries(box[axis], places[axis]))
            terms, errors = self._form.terms.at(points)
            gains.append(terms[:, f] @ weights)
            # Twice, since casting moves a value off the line by less than the model's own rounding.
            error_bound = error_bound + 2 * errors[:, f].max(axis=0) @ np.abs(weights)
        return gains, error_bound

    def _worst(self, live: Integers, constant: Floats, terms: list[Floats]) -> Floats:
        """Return a lower bound on each inequality's slack in the box."""
        starts = np.flatnonzero(np.diff(self._tree[live], prepend=-1))
        leaves = np.minimum.reduceat(self._gains[live], starts).sum(axis=0)
        return constant + leaves + sum(each.min(axis=0) for each in terms)

    def _drop_dominated(
        self, box: Box, scanned: int, live: Integers, places: list[Integers], terms: list[Floats]
    ) -> None:
        """On an axis that no leaf tests, only the worst sample for each inequality can be the first to fail."""
        for axis, line in enumerate(box):
            if axis != scanned and self._members(axis, _entries(line, places[axis]), live).all():
                worst = np.unique(terms[axis].argmin(axis=0))
                places[axis], terms[axis] = places[axis][worst], terms[axis][worst]

    def _members(self, axis: int, entries: Integers, live: Integers) -> Flags:
        """Return, by leaf and entry, whether the entry leads to the leaf."""
        if axis in self._levels:
            return self._levels[axis][np.ix_(live, entries)]
        low, high = self._ends[axis]
        return (low[live, None] <= entries) & (entries <= high[live, None])

    def _score(self, entries: list[Integers], live: Integers, constant: Floats, terms: list[Floats]) -> Floats:
        """Return the slack of each combination of the entries, with the inequalities on the last axis."""
        shape = [len(each) for each in entries]
        members = [self._members(axis, each, live) for axis, each in enumerate(entries)]
        half = min(range(len(shape) + 1), key=lambda at: math.prod(shape[:at]) + math.prod(shape[at:]))
        first, second = (_combined(part, len(live)) for part in (members[:half], members[half:]))
        sums = [(first * gains[:, None]).T @ second for gains in self._gains[live].T]
        slack = np.stack(sums, axis=-1).reshape(*shape, -1) + constant
        for axis, each in enumerate(terms):
            slack += each.reshape(len(each), *[1] * (len(shape) - axis - 1), -1)
        return slack

    def _some_goal(self, holds: Flags) -> Flags:
        return np.logical_or.reduce([holds[..., goal].all(axis=-1) for goal in self._goal_slices])


def count_usable(form: Form, varied: Varied, axis: int, line: Sequence[int]) -> int:
    """Count the entries that come before the first on which the pipeline would raise."""
    count = len(line)
    for cells in (form.cells, form.terms.cells) if form.has_terms else (form.cells,):
        usable = cells.usable[cells.of(varied.features[axis])]
        if not isinstance(line, range):
            count = min([count, *np.flatnonzero(~usable[list(line)]).tolist()])
        elif not usable[1:].all():
            cuts = _last_indices(cells, varied, axis)
            places = _places(line, cuts, both_ends=False)
            count = min([count, *places[~usable[np.searchsorted(cuts, _entries(line, places))]].tolist()])
    return count


def _last_indices(cells: Cells, varied: Varied, axis: int) -> Integers:
    """Return the last grid index of each cell of a numeric axis."""
    return varied.grids[axis].floor(cells.upper[cells.of(varied.features[axis])])


def _places(line: range, cuts: Integers, both_ends: bool) -> Integers:
    """Return where on the line each run begins, and perhaps ends, given the last grid index of each run."""
    begins = cuts + 1 - line.start if line.step > 0 else line.start - cuts
    places = np.concatenate([[0, len(line) - 1], begins, begins - 1] if both_ends else [[0], begins])
    return np.unique(places[(places >= 0) & (places < len(line))])


def _entries(line: Sequence[int], places: Integers) -> Integers:
    return line.start + line.step * places if isinstance(line, range) else as_array(line)[places]


def _combined(members: list[Flags], leaves: int) -> Floats:
    """Return, by leaf and combination of the axes' entries, 1 where the combination leads to the leaf."""
    combined = np.ones((leaves, 1), dtype=np.bool_)
    for each in members:
        combined = (combined[:, :, None] & each[:, None, :]).reshape(leaves, combined.shape[1] * each.shape[1])
    return combined.astype(np.float64)
