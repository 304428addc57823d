"""Gives the advice tools what they need from the backends, which no other module of this package imports."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from cfsolve.errors import UnsupportedModelError
from cfsolve.explain.diagnosis.closest import Scale, target_scale
from cfsolve.explain.diagnosis.margin import margin_scale
from cfsolve.explain.job import Job
from cfsolve.explain.ranges.run import Accepts
from cfsolve.forms.ir.heads import Argmax
from cfsolve.problem.layout import Layout
from cfsolve.problem.rows import Rows
from cfsolve.problem.target import Between
from cfsolve.results.result import Result
from cfsolve.solvers.boxes import Box, Scanner, Varied
from cfsolve.solvers.choose import black_box_backend
from cfsolve.solvers.exact.backend import ExactBackend, ExactModels
from cfsolve.solvers.exact.regions.choose import scanner_for
from cfsolve.solvers.exact.single.search import SingleMoveSearch

if TYPE_CHECKING:
    from cfsolve.solvers.exact.every_row.prover import EveryRowProver


def suited_to(job: Job, rows: Rows) -> Job:
    """Return the job, or the one that it falls back to if the models cannot be read for these rows."""
    if isinstance(job.backend, ExactBackend) and job.backend.may_fall_back:
        try:
            job.backend.models.tables(rows.layout, rows.points)
        except UnsupportedModelError as refusal:
            return job.falling_back(refusal)
    return job


def form_scanner(job: Job) -> Callable[[Layout, int, Varied, Box, Accepts], Scanner] | None:
    """Return what builds a scanner that proves ranges from the form, or None for a black box."""
    backend = job.backend
    if not isinstance(backend, ExactBackend):
        return None

    def build(layout: Layout, avoided: int, varied: Varied, outer: Box, accepts: Accepts) -> Scanner:
        tables = backend.models.tables(layout, varied.point[None])
        return scanner_for(tables, job.judge.aims(avoided), varied, outer, accepts)

    return build


def import_second_prover() -> None:
    """Import CP-SAT, which a question otherwise does only when it first needs it."""
    import_module("cfsolve.solvers.exact.cpsat.prove")


def single_move_search(job: Job, rows: Rows) -> SingleMoveSearch | None:
    """Return the search for each feature's best value, or None for a black box."""
    job = suited_to(job, rows)
    if not isinstance(job.backend, ExactBackend):
        return None
    return SingleMoveSearch(job.backend.models.tables(rows.layout, rows.points).form, job.action_set, rows.layout)


def every_row_prover(job: Job, layout: Layout, missing: Collection[Hashable]) -> "EveryRowProver":
    """Return what proves things about every possible row, or raise `UnsupportedModelError` for a black box."""
    if not isinstance(job.backend, ExactBackend):
        raise UnsupportedModelError(job.question.fallback)
    from cfsolve.solvers.exact.every_row.prover import EveryRowProver  # It loads CP-SAT.

    return EveryRowProver(job.backend.models, job.judge, layout, missing)


def score_scale(job: Job, models: int, asked: Result) -> Scale | None:
    """Choose what measures closeness to the target: probabilities or numbers if they can be proved, else the margin."""
    job = suited_to(job, asked._rows)
    own_class, deciding = asked.before.prediction, job.judge.predictors[:models]
    exact = job.backend.models if isinstance(job.backend, ExactBackend) else None
    has_scale = isinstance(job.question.target, Between) or all(
        each.has_probabilities and each.has_outputs for each in deciding
    )
    if has_scale:
        scale = target_scale(job, models, own_class)
        if exact is None or _can_prove(exact, scale):
            return scale
    if exact is not None:
        # These heads' outputs, or their logarithms, differ between classes just as their scores do.
        heads = [head for head, _ in exact.tables(asked._rows.layout).form.heads[:models]]
        if all(isinstance(head, Argmax) or head.method == "decision_function" for head in heads):
            return margin_scale(job, [head.method for head in heads], own_class)
    black_box = replace(job, backend=black_box_backend())
    if has_scale:
        return target_scale(black_box, models, own_class)
    if all(each.has_outputs and hasattr(each.model, "decision_function") for each in deciding):
        return margin_scale(black_box, ["decision_function"] * models, own_class)
    return None


def _can_prove(exact: ExactModels, scale: Scale) -> bool:
    try:
        exact.check_target(scale.job_for(*scale.ends).judge)
    except UnsupportedModelError:
        return False
    return True
