"""Defines `cfsolve explain`."""

from pathlib import Path
from typing import Annotated

from cfsolve.cli.options import (
    Inputs,
    Jobs,
    K,
    Minimize,
    Output,
    Restrictions,
    SearchOptions,
    TargetOptions,
    file_option,
)


def explain(
    *,
    inputs: Inputs,
    target_options: TargetOptions,
    k: K = None,
    output: Output = None,
    changes: Annotated[Path | None, file_option(help="Write a table with a line for each changed feature.")] = None,
    record: Annotated[Path | None, file_option(help="Save the results for `verify`.")] = None,
    restrictions: Restrictions,
    minimize: Minimize = "cost",
    search: SearchOptions,
    jobs: Jobs = -1,
) -> None:
    """Find the cheapest change that gets the wanted outcome."""
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import check_outputs, note_remarks, say, show_results, write, write_frame

    check_outputs(inputs.paths, tables=[output, changes], others=[record])
    request = load(inputs, target_options, restrictions)
    results = request.explainer.explain_many(
        request.rows, request.target, k, minimize=minimize, n_jobs=jobs, **search.keywords
    )
    write_frame(results.to_frame, output)
    write_frame(results.changes, changes)
    write(results.save, record)
    if output or changes:
        say(results)
    else:
        show_results(results)
    note_remarks(results)
