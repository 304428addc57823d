"""Carries what one solve proved over to a related question."""

from dataclasses import replace

import numpy as np

from cfsolve.results.base import STATUS_OF, Question
from cfsolve.results.result import Result
from cfsolve.solvers.backend import is_settled


def restated(plan: Result, question: Question, lower_bound: float) -> Result:
    """Return the result as an answer to another question, which allows its plan and has this proved bound."""
    settled = bool(is_settled(np.float64(plan.cost), np.float64(lower_bound)))
    status = STATUS_OF[plan._has_plan, settled]
    return replace(plan, status=status, lower_bound=min(lower_bound, plan.cost), _question=question)
