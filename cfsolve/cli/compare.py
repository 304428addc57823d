"""Defines `cfsolve compare`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cfsolve.cli.options import (
    Inputs,
    Jobs,
    K,
    MaxEvaluations,
    Output,
    Restrictions,
    Seed,
    TargetOptions,
    TimeLimit,
    file_option,
)


def compare(
    *,
    inputs: Inputs,
    target_options: TargetOptions,
    k: K = None,
    candidates: Annotated[
        Path | None, file_option(help="Another tool's changed rows, matched by --id or line by line.")
    ] = None,
    output: Output = None,
    plot: Annotated[Path | None, file_option(help="Draw the gaps to a .png, .svg or .pdf file.")] = None,
    restrictions: Restrictions,
    time_limit: TimeLimit = 10,
    seed: Seed = 0,
    max_evaluations: MaxEvaluations = None,
    proof_evaluations: Annotated[
        int | None, Option(metavar="N", help="The most rows to score for one proof, if the model is a black box.")
    ] = None,
    jobs: Jobs = -1,
) -> None:
    """Grade a heuristic's answers against the proved optima."""
    from cfsolve.analysis import compare as analysis
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import check_outputs, say, show_table, write_frame, write_plot

    check_outputs([*inputs.paths, candidates], tables=[output], plots=[plot])
    request = load(inputs, target_options, restrictions)
    comparison = analysis.compare(
        request.explainer,
        request.rows,
        request.target,
        k,
        candidates=None if candidates is None else request.read_candidates(candidates),
        time_limit=time_limit,
        seed=seed,
        max_evaluations=max_evaluations,
        proof_evaluations=proof_evaluations,
        n_jobs=jobs,
    )
    if output is None:
        show_table(comparison.to_frame()[["verdict", "cost", "optimum", "ratio", "n_changes", "reason"]])
        say()
    say(comparison)
    write_frame(comparison.to_frame, output)
    write_plot(comparison.plot, plot)
