"""Asks that a class lead its rivals by an amount, for models whose probabilities are absent or not linear."""

import copy

from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.heads import Argmax
from cfsolve.models.judge import Aim
from cfsolve.problem.layout import Layout
from cfsolve.solvers.exact.backend import ExactBackend, ExactModels
from cfsolve.solvers.exact.goals import Goals
from cfsolve.solvers.exact.tables import Tables


def lead_methods(form: Form, deciding: int) -> list[str] | None:
    """Each model's method whose outputs, or their logarithms, differ as its scores do; None if one has none."""
    heads = [head for head, _ in form.heads[:deciding]]
    readable = all(isinstance(head, Argmax) or head.method == "decision_function" for head in heads)
    return [head.method for head in heads] if readable else None


def leading_backend(models: ExactModels, deciding: int, lead: float) -> ExactBackend:
    """For the same models, where the first `deciding` of them need `lead` more of each inequality."""

    def tables_for(layout: Layout) -> Tables:
        plain = models.tables(layout)
        scores = plain.form.heads[deciding - 1][1].stop

        def goals(aims: tuple[Aim, ...]) -> Goals:
            usual = plain.goals(aims)
            return usual._replace(need=usual.need + lead * usual.weights[:, :scores].any(axis=1))

        shifted = copy.copy(plain)
        shifted.goals = goals  # type: ignore[method-assign]
        return shifted

    return ExactBackend(tables_for)
