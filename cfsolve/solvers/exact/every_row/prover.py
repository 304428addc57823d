"""The prover answers questions about every possible row from one form."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.models.inputs import typical_points
from cfsolve.models.judge import Judge
from cfsolve.problem.layout import Layout
from cfsolve.solvers.backend import Clock
from cfsolve.solvers.exact.backend import ExactModels
from cfsolve.solvers.exact.every_row.acceptance import may_accept
from cfsolve.solvers.exact.every_row.changes import TreeChanges, term_rise
from cfsolve.solvers.possible.slots import Change, PossibleRows, Rise, Slots
from cfsolve.support.arrays import Floats


class EveryRowProver:
    """This raises `UnsupportedModelError` wherever the form is not known to hold for all the rows in question.

    The `layout` comes from `possible_layout`, and `missing` names the columns that may have a missing value.
    """

    def __init__(self, models: ExactModels, judge: Judge, layout: Layout, missing: Collection[Hashable]) -> None:
        if layout.following is not None:
            raise UnsupportedModelError("the schema has derived columns")
        # An opaque step is run on a missing value or an unlisted level only once a row shows one.
        gaps = [(f, np.nan) for f in layout.numeric.tolist() if layout.features[f].name in missing]
        gaps += [(f, len(layout.levels[f]) - 1 - i) for f, extras in layout.extras.items() for i in range(len(extras))]
        points = np.tile(typical_points(layout)[0], (len(gaps), 1))
        for point, (f, entry) in zip(points, gaps, strict=True):
            point[f] = entry
        self._tables, self._judge = models.tables(layout, points if gaps else None), judge
        self.form = self._tables.form
        self.rows = PossibleRows(layout, missing, self.form, judge.predictors[0])
        self._tested = np.unique(self.form.trees.nodes["feature"]).tolist()

    def rises(self, change: Change, weights: Floats, clock: Clock) -> tuple[Rise, Rise]:
        """Bound how far a change can raise the score with these weights, and then how far it can lower it."""
        form, rows, f = self.form, self.rows, change.feature
        if form.has_terms and form.has_trees:
            raise UnsupportedModelError("this model adds linear terms to its trees")
        if form.has_terms:
            # All other features cancel, and the model itself can confirm a change between two given values.
            rows.require_covered([] if change.relation == "any" else [f])
            return term_rise(rows, form, change, weights), term_rise(rows, form, change, -weights)
        rows.require_covered(self._tested)
        if f in form.tabulated:
            within, entries = rows.ordinary(f), np.append(change.before.low, change.after.low)
            if ((entries < within.low[0]) | (entries > within.high[-1])).any():
                raise UnsupportedModelError("a step of the pipeline was run only on the values within the bounds")
        trees = TreeChanges(rows, form, change, weights, clock)
        if change.relation == "other":
            rise = trees.rise(1.0, clock)
            return rise, rise._replace(pair=None if rise.pair is None else rise.pair[::-1])
        return trees.rise(1.0, Clock(clock.left / 2, clock.watch)), trees.rise(-1.0, clock)

    def may_accept(self, box: Sequence[Slots], clock: Clock) -> bool | None:
        """Return False if the target is proved to be met nowhere in the box, and None if the time runs out first."""
        if self.form.tabulated:
            raise UnsupportedModelError("a step of the pipeline was run only on the values within the bounds")
        self.rows.require_covered(range(len(box)) if self.form.has_terms else self._tested)
        goals = self._tables.conditions(self._judge.aims(0)).goals
        return may_accept(self.form, self.rows.layout, goals, box, clock)
