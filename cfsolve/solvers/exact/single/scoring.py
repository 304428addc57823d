"""Takes a yardstick's score from a head: at points, or as bounds along straight segments of its scores."""

import numpy as np

from cfsolve.forms.ir.heads import Head, Layered
from cfsolve.forms.ir.voting import Shares
from cfsolve.solvers.exact.regions.affine import AffineBounds, bound_outputs
from cfsolve.solvers.single_moves import Yardstick
from cfsolve.support.arrays import Floats


def score_at(head: Head, yardstick: Yardstick, scores: Floats) -> Floats:
    if yardstick.classes is not None and yardstick.method == "predict":
        return yardstick.classes[head.classify(scores)].astype(np.float64)
    return yardstick.scores(head.outputs(scores))


def score_range(head: Head, yardstick: Yardstick, segments: AffineBounds) -> tuple[Floats, Floats]:
    """Return a lower and an upper bound on each segment.

    The library's rounding is left out. With it, no bound on a level stretch could ever come down to its score.
    """
    while isinstance(head, Layered):
        segments = bound_outputs(head.expression, segments, is_rounded=False)
        head = head.last
    head, middle, reach = head.without_layers(segments.middle, segments.spread)
    if middle.shape[1] > 1:
        assert yardstick.classes is not None
        is_wanted = np.tile(yardstick.classes, 2 if isinstance(head, Shares) else 1)
        if len(is_wanted) != middle.shape[1]:
            return np.full(len(middle), -np.inf), np.full(len(middle), np.inf)
        # The yardstick's score never falls with the score of a wanted class, and never rises with that of another.
        reach = np.where(is_wanted, reach, -reach)
    first, second = (score_at(head, yardstick, corner) for corner in (middle - reach, middle + reach))
    return np.minimum(first, second), np.maximum(first, second)
