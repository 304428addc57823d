"""Puts candidates to the model and to the schema, neither of which their maker need have obeyed."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cfsolve.analysis.compare.candidates import FLOAT32_NOISE, Candidates
from cfsolve.models.judge import Judge
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.problem.moves import ActionSet
from cfsolve.problem.rows import Rows
from cfsolve.support.arrays import Flags, Floats, Indices
from cfsolve.support.text import show


class Judgement(NamedTuple):
    """What the models say of each of some points."""

    valid: Flags  # The deciding models give the target.
    plausible: Flags
    readable: Flags  # No model raised.

    @property
    def accepted(self) -> Flags:
        return self.valid & self.plausible


class CandidateChecker:
    """Judges, checks and prices points in place of the candidates, such as their versions on the grid.

    Methods that take `lines` pair `points[i]` with the row of the candidate `lines[i]`.
    """

    def __init__(self, action_set: ActionSet, judge: Judge, deciding: int, rows: Rows, candidates: Candidates) -> None:
        """`deciding` is how many of the judge's models give the outcome; any other checks plausibility."""
        self.action_set, self.layout = action_set, candidates.layout
        self.own = rows.points[candidates.owners]
        self._as_given = candidates.as_given
        self._judge, self._deciding = judge, deciding
        self._avoided = judge.avoided(judge.read(rows.layout, rows.points))[candidates.owners]
        self._usual = Layout(self.layout.features, self.layout.dtypes, rows.layout.extras)

    def judge(self, points: Points, lines: Indices) -> Judgement:
        # A model may refuse a whole column for one category in its dtype, so strange answers go separately.
        counts = [len(levels) for levels in self._usual.levels.values()]
        strange = (points[:, list(self._usual.levels)] >= counts).any(axis=1)
        parts = [
            self._judge.try_to_read(*part) for part in ((self._usual, points[~strange]), (self.layout, points[strange]))
        ]
        readings = np.concatenate(parts)[np.argsort(np.argsort(strange, kind="stable"))]
        valid = self._judge.meets(readings[:, : self._deciding], self._avoided[lines])
        unchanged = ~differs(points, self.own[lines]).any(axis=1)
        plausible = self._judge.meets(readings, self._avoided[lines]) | unchanged | ~valid
        return Judgement(valid, plausible, ~np.isnan(readings["prediction"]).any(axis=1))

    def changes(self, point: Points, line: int) -> dict[int, tuple[Any, Any]]:
        """Return the old and new value of each changed feature, by its position."""
        own, value = self.own[line], self.layout.value
        return {f: (value(f, own[f]), value(f, point[f])) for f in np.flatnonzero(differs(own, point)).tolist()}

    def objection(self, point: Points, line: int) -> str:
        """Name the first restriction or rule that the point breaks, if any. Steps and `k` are neither."""
        for f, (old, new) in self.changes(point, line).items():
            feature = self.action_set.schema.features[f]
            if not feature.permits(old, new):
                return f"{show(feature.name)} may not change from {show(old)} to {show(new)}"
        if self.layout.following is not None:
            derived = self.action_set.schema.derived
            for d in np.flatnonzero(self.layout.following.forbidden(point[None], derived)[0]):
                return f"{show(derived[d].name)} would have no value that it may take"
        if rules := self.action_set.schema.rules:
            old, new = self.layout.values_by_column(self.own[line]), self.layout.values_by_column(point)
            return next((f"breaks the rule {show(rule.text)}" for rule in rules if not rule.allows(old, new)), "")
        return ""

    def stale(self, points: Points) -> NDArray[np.object_]:
        """Name, for each candidate, a derived column that it does not give as its sources do, if there is one."""
        reasons = np.full(len(points), "", dtype=object)
        if self._as_given is not None and self.layout.following is not None:
            followed = self.layout.followed(points)
            for d, derived in self.layout.following.derived.items():
                given, due = self._as_given[:, d], followed[:, d]
                unrounded = 0.0 if derived.digits is None else 0.5 * 10.0**-derived.digits
                agrees = np.isclose(given, due, rtol=8 * FLOAT32_NOISE, atol=unrounded, equal_nan=True)
                for line in np.flatnonzero(~agrees & derived.in_data):
                    reasons[line] = f"{show(derived.name)} is {given[line]:.7g}, but its sources give {due[line]:.7g}"
        return reasons

    def cost(self, points: Points, lines: Indices) -> Floats:
        """Return the price of any plan, allowed or not. It is NaN for a move to a missing or unseen value."""
        return self.action_set.costs.of_changes(self.layout, self.own[lines], points).sum(axis=1)
