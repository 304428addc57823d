"""`cfsolve explain`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cfsolve.cli.options import Goal, Inputs, Jobs, K, Output, Restrictions, Search


def explain(
    *,
    inputs: Inputs,
    goal: Goal,
    k: K = None,
    output: Output = None,
    changes: Annotated[
        Path | None, Option(metavar="FILE", help="Write a table with a line for each changed feature.")
    ] = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Save the results for `verify`.")] = None,
    restrictions: Restrictions,
    search: Search,
    jobs: Jobs = -1,
) -> None:
    """Find the cheapest change that gets the wanted outcome."""
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import check_distinct, check_output, note, say, show_results, write_output
    from cfsolve.text import show

    if record is not None:
        check_output(record, inputs.paths)
    check_distinct([output, changes, record])
    job = load(inputs, goal, restrictions, outputs=[output, changes])
    results = job.explainer.explain_many(job.rows, job.target, k, n_jobs=jobs, **search.keywords)
    if output is not None:
        write_output(results.to_frame(), output)
    if changes is not None:
        write_output(results.changes(), changes)
    if record is not None:
        results.save(record)
        note(f"Wrote {record}")
    if output is None and changes is None:
        show_results(results)
        return
    say(results)
    if fallback := results[0].question.fallback:
        note(f"Searched as a black box, because {show(fallback)}.")
