"""The points of the parity check are kept, to test the inequalities that are later made from a target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Inequality
from cfsolve.support.arrays import Flags, Floats, Values


class ParitySample(NamedTuple):
    """A sample holds one model's scores and error bounds at some points, beside the real model's outputs."""

    model_name: str
    scores: Floats
    errors: Floats
    outputs: Values  # These come from the method that the head reproduces, in the model's own precision.

    def require_kept(self, inequalities: Sequence[Inequality], accepted: Flags) -> None:
        """Refuse the model unless the inequalities hold at every point that it accepted.

        One that cuts off an accepted point could give a wrong `optimal` or `infeasible`, which no later call of the
        model would reveal.
        """
        scores, errors = self.scores[accepted], self.errors[accepted]
        for inequality in inequalities:
            if not inequality.may_hold(scores, errors).all():
                raise UnsupportedModelError(
                    f"this {self.model_name} meets the target where it was read not to, "
                    "perhaps because its library has changed"
                )

    def within(self, label: int | None, low: float, high: float) -> Flags:
        """Say where the real probability of `label`, or else the real prediction, lies between the ends."""
        values = self.outputs if label is None else self.outputs[:, label]
        with np.errstate(over="ignore"):
            return (float(low) <= values) & (values <= float(high))
