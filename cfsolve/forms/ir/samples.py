"""The points of the parity check are kept, to test the inequalities that are later made from a target."""

from typing import NamedTuple

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Labels, Ways
from cfsolve.support.arrays import Flags, Floats, Values


class ParitySample(NamedTuple):
    """A sample holds one model's scores and error bounds at some points, beside the real model's outputs."""

    model_name: str
    scores: Floats
    errors: Floats
    outputs: Values  # These come from the method that the head reproduces, in the model's own precision.

    def require_covered(self, ways: Ways, accepted: Flags) -> None:
        """Refuse the model unless, at every point that it accepted, all inequalities of some way hold.

        Cutting off an accepted point could give a wrong `optimal` or `infeasible`, which no later call of the
        model would reveal.
        """
        scores, errors = self.scores[accepted], self.errors[accepted]
        for way in ways:
            is_kept = np.ones(len(scores), dtype=np.bool_)
            for inequality in way:
                is_kept &= inequality.may_hold(scores, errors)
            scores, errors = scores[~is_kept], errors[~is_kept]
        if len(scores):
            raise UnsupportedModelError(
                f"this {self.model_name} meets the target where it was read not to, "
                "perhaps because its library has changed"
            )

    def within(self, labels: Labels, low: float, high: float) -> Flags:
        """Say where the real probability of the `labels`, or else the real prediction, lies between the ends."""
        values = self.outputs[:, labels].sum(axis=1) if labels else self.outputs
        with np.errstate(over="ignore"):
            return (float(low) <= values) & (values <= float(high))
