"""What the recourse tools take from the backends, which no other module here imports."""

from dataclasses import replace
from functools import partial

from cfsolve.errors import UnsupportedModelError
from cfsolve.explain.diagnosis.closest import Scale, target_scale
from cfsolve.explain.diagnosis.margin import lead_scale
from cfsolve.explain.job import Job
from cfsolve.explain.ranges.run import Accepts
from cfsolve.models.judge import Judge
from cfsolve.problem.layout import Layout
from cfsolve.problem.target import Between
from cfsolve.results.result import Result
from cfsolve.solvers.boxes import Box, Varied
from cfsolve.solvers.choose import black_box_backend
from cfsolve.solvers.exact.backend import ExactModels
from cfsolve.solvers.exact.leads import lead_methods, leading_backend
from cfsolve.solvers.exact.regions.box_scan import FormScanner


def form_scanner(
    exact: ExactModels, judge: Judge, layout: Layout, avoided: int, varied: Varied, outer: Box, accepts: Accepts
) -> FormScanner:
    tables = exact.tables(layout)
    return FormScanner(tables.form, tables.goals(judge.aims(avoided)), varied, outer, accepts)


def score_scale(job: Job, exact: ExactModels | None, models: int, asked: Result) -> Scale | None:
    """What says how close a row is to the target: probabilities or numbers if they can be proved, else the lead."""
    own_class, deciding = asked.before.prediction, job.judge.predictors[:models]
    scale = None
    if isinstance(job.question.target, Between) or all(
        each.has_probabilities and each.has_outputs for each in deciding
    ):
        scale = target_scale(job, models, own_class)
        if exact is None or _can_prove(exact, scale):
            return scale
    if exact is not None and (methods := lead_methods(exact.tables(asked.rows.layout).form, models)):
        return lead_scale(job, methods, own_class, partial(leading_backend, exact, models))
    if scale is not None:
        return target_scale(replace(job, backend=black_box_backend()), models, own_class)
    if all(each.has_outputs and hasattr(each.model, "decision_function") for each in deciding):
        return lead_scale(job, ["decision_function"] * models, own_class, lambda lead: black_box_backend())
    return None


def _can_prove(exact: ExactModels, scale: Scale) -> bool:
    try:
        exact.check_target(scale.job_for(*scale.ends).judge)
    except UnsupportedModelError:
        return False
    return True
