"""This takes optbinning's `Scorecard` apart into its bins, and its estimator or the sum of its points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cfsolve.forms.ir.heads import Regression
from cfsolve.forms.readers.parsed import ParsedEstimator
from cfsolve.forms.readers.parts import ParsedModel
from cfsolve.models.libraries.optbinning import ScorecardAdapter


class ScorecardBins:
    """This step gives each variable's points, or else the value of its bin that the estimator takes."""

    def __init__(self, scorecard: Any, gives_points: bool) -> None:
        self.scorecard, self._gives_points = scorecard, gives_points

    def transform(self, table: Any) -> Any:
        card = self.scorecard
        if self._gives_points:
            return card.transform(table)
        return card._transform(table, None, card._metric_special, card._metric_missing)


def read_scorecard(adapter: ScorecardAdapter, read: Callable[[Any], ParsedModel]) -> ParsedModel:
    """Read the points as the table has them, so that scaling, rounding and edits by hand need no formula."""
    card = adapter.booster
    if adapter.method == "score":
        ones = np.ones((1, len(card.binning_process_.get_support(names=True))))
        points = ParsedEstimator(
            head=Regression(), base=np.ravel(card.intercept_).astype(np.float64), coefficients=ones
        )
        return ParsedModel([ScorecardBins(card, gives_points=True)], points)
    inner = read(card.estimator_)
    return inner._replace(steps=[ScorecardBins(card, gives_points=False), *inner.steps])
