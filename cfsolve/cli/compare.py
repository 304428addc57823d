"""`cfsolve compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cfsolve.cli.options import Goal, Inputs, Jobs, K, MaxEvaluations, Output, Restrictions, Seed, TimeLimit
from cfsolve.errors import CfsolveError

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.cli.loading import Job

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def compare(
    *,
    inputs: Inputs,
    goal: Goal,
    k: K = None,
    candidates: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Another tool's answers as whole rows, matched by --id or line by line.",
            readable=False,
        ),
    ] = None,
    output: Output = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the gaps to a .png, .svg or .pdf file.", readable=False)
    ] = None,
    restrictions: Restrictions,
    time_limit: TimeLimit = 10,
    seed: Seed = 0,
    max_evaluations: MaxEvaluations = None,
    proof_evaluations: Annotated[
        int | None, Option(metavar="N", help="The most rows to score for one proof, if the model is a black box.")
    ] = None,
    jobs: Jobs = -1,
) -> None:
    """Grade the genetic search, or another tool's answers, against the proved optima."""
    from cfsolve.analysis import compare as analysis
    from cfsolve.atomic import replacing
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import check_output, note, say, show_table, write_output

    job = load(inputs, goal, restrictions, outputs=[output], other_inputs=[candidates])
    if plot:
        check_output(plot, filter(None, [*inputs.paths, candidates]))
        ax = _blank_axes(plot)
    comparison = analysis.compare(
        job.explainer,
        job.rows,
        job.target,
        k,
        candidates=None if candidates is None else _read_candidates(job, candidates),
        time_limit=time_limit,
        seed=seed,
        max_evaluations=max_evaluations,
        proof_evaluations=proof_evaluations,
        n_jobs=jobs,
    )
    if output is None:
        show_table(comparison.to_frame()[["verdict", "cost", "optimum", "ratio", "n_changes", "reason"]])
        say()
    else:
        write_output(comparison.to_frame(), output)
    say(comparison)
    if plot:
        comparison.plot(ax)
        with replacing(plot) as draft:
            ax.figure.savefig(draft, format=plot.suffix[1:].lower())
        note(f"Wrote {plot}")


def _blank_axes(path: Path) -> Any:
    """Made before the comparison, so that a plot that cannot be drawn wastes no work."""
    from cfsolve.plotting import require_matplotlib

    if path.suffix.lower() not in _PLOT_SUFFIXES:
        raise CfsolveError(f"Cannot draw to {str(path)!r}. End the name with one of {', '.join(_PLOT_SUFFIXES)}.")
    require_matplotlib()
    from matplotlib.figure import Figure

    return Figure(layout="constrained").subplots()


def _read_candidates(job: "Job", path: Path) -> "pd.DataFrame":
    answers = job.read_rows(path)
    if job.inputs.id is None and len(answers) != len(job.rows):
        raise CfsolveError(
            f"There are {len(job.rows)} rows, but {len(answers)} answers in {str(path)!r}, so they cannot be "
            "matched line by line. Give both files a key column, and name it with --id."
        )
    return answers
