"""`cfsolve frontier`, `alternatives`, `diagnose`, `safe-ranges` and `advise`. Each prints, or writes one table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from typer import Option

from cfsolve.cli.options import Goal, Inputs, K, MaxEvaluations, Output, Restrictions, Seed
from cfsolve.errors import CfsolveError

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.cli.loading import Job

T = TypeVar("T")
_PLOT_FORMATS = (".png", ".svg", ".pdf")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """The keywords that every recourse tool takes."""

    backend: Annotated[
        Literal["auto", "exact", "cpsat", "genetic"], Option(help="auto is exact if the model can be read.")
    ] = "auto"
    time_limit: Annotated[float, Option(metavar="SECONDS", help="The time to spend on one answer.")] = 10
    seed: Seed = 0
    max_evaluations: MaxEvaluations = None


def frontier(
    *,
    inputs: Inputs,
    goal: Goal,
    max_k: Annotated[int, Option("--max-k", "-k", metavar="N", help="The largest cap on changes.")] = 5,
    output: Output = None,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Draw one row's costs to a .png, .svg or .pdf.")] = None,
    restrictions: Restrictions,
    limits: Limits,
) -> None:
    """Find the cheapest plan for each cap on changes."""
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import check_output, note
    from cfsolve.plotting import require_matplotlib

    if plot is not None:
        require_matplotlib()
        check_output(plot, inputs.paths)
        if plot.suffix.lower() not in _PLOT_FORMATS:
            raise CfsolveError(f"Cannot draw to {str(plot)!r}. End the name in {' or '.join(_PLOT_FORMATS)}.")
    job = load(inputs, goal, restrictions, outputs=[output])
    if plot is not None and len(job.rows) != 1:
        raise CfsolveError(f"--plot draws one row, but --rows has {len(job.rows):,}. Give a file with just that row.")
    found = [job.explainer.frontier(row, job.target, max_k, **asdict(limits)) for row in _each_row(job)]
    _report(job, found, output, repr, lambda results: results.to_frame().reset_index())
    if plot is not None:
        found[0].plot().figure.savefig(plot.expanduser())
        note(f"Wrote {plot}")


def alternatives(
    *,
    inputs: Inputs,
    goal: Goal,
    k: K = None,
    n: Annotated[int, Option("-n", "--n", metavar="N", help="The most plans for a row.")] = 3,
    output: Output = None,
    restrictions: Restrictions,
    limits: Limits,
) -> None:
    """Find the cheapest plans that really differ."""
    from cfsolve.cli.loading import load

    def table(plans: Any) -> Any:
        lines = plans.to_frame().reset_index().astype({"plan": "Int64", "n_changes": "Int64"})
        return lines if len(plans) else lines.reindex([0]).assign(status="infeasible" if plans.exhausted else "unknown")

    job = load(inputs, goal, restrictions, outputs=[output])
    found = (job.explainer.alternatives(row, job.target, k, n, **asdict(limits)) for row in _each_row(job))
    _report(job, found, output, repr, table)


def diagnose(
    *, inputs: Inputs, goal: Goal, k: K = None, output: Output = None, restrictions: Restrictions, limits: Limits
) -> None:
    """Say why a row has no plan, and what would give it one."""
    from cfsolve.cli.loading import load

    job = load(inputs, goal, restrictions, outputs=[output])
    found = (job.explainer.diagnose(row, job.target, k, **asdict(limits)) for row in _each_row(job))
    _report(job, found, output, repr, lambda diagnosis: diagnosis.to_frame())


def safe_ranges(
    *, inputs: Inputs, goal: Goal, k: K = None, output: Output = None, restrictions: Restrictions, limits: Limits
) -> None:
    """Find the ranges around a plan's values that all work."""
    from cfsolve.cli.loading import load

    job = load(inputs, goal, restrictions, outputs=[output])
    found = _plans(job, k, limits, with_ranges=True)
    _report(job, found, output, lambda pair: _ranges_text(*pair), lambda pair: _ranges_table(*pair))


def advise(
    *,
    inputs: Inputs,
    goal: Goal,
    k: K = None,
    ranges: Annotated[bool, Option("--ranges", help="Also say which other values work.")] = False,
    output: Output = None,
    restrictions: Restrictions,
    limits: Limits,
) -> None:
    """Write each row's plan in sentences for the applicant."""
    import pandas as pd

    from cfsolve.cli.loading import load

    job = load(inputs, goal, restrictions, outputs=[output])
    found = (
        {"status": str(plan.status), "text": plan.to_text(spans)} for plan, spans in _plans(job, k, limits, ranges)
    )
    _report(job, found, output, lambda line: line["text"], lambda line: pd.DataFrame([line]))


def _each_row(job: "Job") -> Iterator["pd.DataFrame"]:
    return (job.rows.iloc[[position]] for position in range(len(job.rows)))


def _plans(job: "Job", k: int | None, limits: Limits, with_ranges: bool) -> Iterator[tuple[Any, Any]]:
    for plan in job.explainer.explain_many(job.rows, job.target, k, **asdict(limits)):
        yield plan, job.explainer.safe_ranges(plan, **asdict(limits)) if with_ranges and plan.changes else None


def _ranges_text(plan: Any, ranges: Any) -> str:
    from cfsolve.text import show

    if ranges is None:
        return repr(plan)
    lines = [
        f"  {show(name)}: " + (" to " if isinstance(span, tuple) else ", ").join(map(show, span))
        for name, span in ranges.items()
    ]
    remark = "" if ranges.widest else "; a limit cut in, so there may be wider ranges"
    return "\n".join([repr(plan), f"Every combination of these works{remark}:", *lines])


def _ranges_table(plan: Any, ranges: Any) -> "pd.DataFrame":
    """A line for each changed feature, or one with the status alone."""
    import pandas as pd

    from cfsolve.text import show

    lines = []
    for name, span in (ranges or {}).items():
        ends = (*span, None) if isinstance(span, tuple) else (None, None, "; ".join(map(show, span)))
        lines.append([str(plan.status), name, *plan.changes[name], *ends, ranges.widest])
    columns = ["status", "feature", "old", "new", "low", "high", "categories", "widest"]
    return pd.DataFrame(lines or [[str(plan.status), *[None] * (len(columns) - 1)]], columns=columns, dtype=object)


def _report(
    job: "Job", found: Iterable[T], output: Path | None, text: Callable[[T], str], table: Callable[[T], "pd.DataFrame"]
) -> None:
    """Print what was found for each row as it comes, or write it all under the rows' keys."""
    import pandas as pd

    from cfsolve.cli.output import say, write_output
    from cfsolve.text import show

    index = job.rows.index
    if output is None:
        for key, each in zip(index, found, strict=True):
            say(f"{show(index.name)} {show(key)}: {text(each)}\n")
    else:
        tables = list(map(table, found))
        write_output(pd.concat(tables).set_axis(index.repeat(list(map(len, tables)))), output)
