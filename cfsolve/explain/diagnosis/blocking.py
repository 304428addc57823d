"""Finds a minimal correction set: restrictions whose lifting gives a row a plan, of which none can be spared.

It works by deletion. All restrictions are lifted, and then put back one by one while a plan remains.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from cfsolve.explain.budget import Budget
from cfsolve.explain.diagnosis.lifting import PLAUSIBILITY, Restriction, restrictions_on, without
from cfsolve.explain.job import Job
from cfsolve.problem.rows import Rows
from cfsolve.results.result import Result


class Blocking(NamedTuple):
    """These restrictions block a row, and this is its plan once they are lifted."""

    restrictions: tuple[Restriction, ...]
    plan: Result | None
    proved: bool  # Each restriction is proved needed. If there is no plan, lifting them all is proved useless.


def find_blocking(job: Job, row: Rows, implausible: Callable[[], Job] | None) -> Blocking:
    """Search for a row that has no plan. `implausible` gives the job without its plausibility model, if it has one."""
    budget, schema = Budget(row), job.question.schema
    reads = restrictions_on(schema, row.layout, row.points[0])
    if implausible is not None:
        reads[PLAUSIBILITY] = frozenset(range(len(schema.features)))

    def solve(lifted: Collection[Restriction], shared_by: int) -> Result:
        base = implausible() if implausible is not None and PLAUSIBILITY in lifted else job
        return budget.solve(base.asking(schema=without(schema, set(lifted))), shared_by)

    def touched_by(plan: Result, lifted: list[Restriction]) -> list[Restriction]:
        return [each for each in lifted if reads[each].intersection(plan._changed_positions)]

    # An immutable feature is the last thing that anyone could lift, so it is left alone if anything else will do.
    lifted = [each for each in reads if each.keyword != "immutable"]
    plan = solve(lifted, 1)
    if not plan._has_plan and len(lifted) < len(reads):
        lifted = sorted(reads, key=lambda each: each.keyword != "immutable")
        plan = solve(lifted, 2)
    if not plan._has_plan:
        return Blocking((), None, plan.is_proved)
    needed: list[Restriction] = []
    lifted, proved = touched_by(plan, lifted), True
    while lifted:
        restriction, *lifted = lifted
        trial = solve(needed + lifted, len(lifted) + 2)
        if not trial._has_plan:
            needed.append(restriction)
            proved &= trial.is_proved
        else:
            plan, lifted = trial, touched_by(trial, lifted)
    final = solve(needed, 1)  # The plan's schema then says exactly what was lifted.
    return Blocking(tuple(needed), final if final._has_plan else plan, proved)
