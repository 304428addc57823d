"""A form gives a model's scores as a constant, plus a leaf of each tree, plus a term for each feature."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cfsolve.forms.ir.cells import Cells, locate
from cfsolve.forms.ir.heads import Head, Labels, Ways, both
from cfsolve.forms.ir.samples import ParitySample
from cfsolve.forms.ir.terms import Terms
from cfsolve.forms.ir.trees import Trees, add_tree_scores
from cfsolve.problem.layout import Points
from cfsolve.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Form:
    """A form holds the scores of one or more models side by side, over the cells of the raw features."""

    base: Floats
    error: Floats  # For each score, this bounds the rounding error of the base and the trees.
    cells: Cells
    trees: Trees
    build_terms: Callable[[], Terms]
    has_terms: bool
    heads: Sequence[tuple[Head, slice]]  # Each model has a head, and a slice of the scores.
    samples: Sequence[ParitySample]  # There is one for each model.
    # An opaque step takes these numeric features, so the form is known to hold only on their grids.
    tabulated: frozenset[int] = frozenset()

    @cached_property
    def terms(self) -> Terms:
        """The linear terms are built on first use, since a model of trees needs them only once CP-SAT is called."""
        return self.build_terms()

    @property
    def has_trees(self) -> bool:
        return len(self.trees.trees) > 0

    def limits(self, model: int, labels: Labels, low: float, high: float) -> Ways:
        """Return the ways in which one model's output can lie between the ends, as inequalities on its scores.

        The output is the probability of the `labels`, or else the predicted number. Each end is tested on its own
        against the real model's verdicts, since a narrow interval may hold no point of the sample.
        """
        (head, _), sample = self.heads[model], self.samples[model]
        ways: Ways = [[]]
        for ends in ((low, np.inf), (-np.inf, high)):
            found = head.probability(labels, *ends) if labels else [head.between(*ends)]
            sample.require_covered(found, sample.within(labels, *ends))
            ways = both(ways, found)
        return ways

    def scores(self, points: Points) -> Floats:
        """Compute the scores, with a row for each point."""
        return self.scores_and_errors(points)[0]

    def scores_and_errors(self, points: Points) -> tuple[Floats, Floats]:
        """Compute the scores, and bound how far the model's own arithmetic or the solvers' lines may be from them."""
        scores = np.empty((len(points), len(self.base)))
        scores[:] = self.base
        if self.has_trees:
            add_tree_scores(self.trees, self.cells, locate(self.cells, points), scores)
        if not self.has_terms:
            return scores, self.error[None]
        sums, errors = self.terms.sums(points)
        return scores + sums, self.error + errors
