"""Defines `frontier`, `alternatives`, `diagnose`, `safe-ranges`, `advise` and `reasons`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cfsolve.cli.options import Inputs, Jobs, K, Output, Restrictions, SearchOptions, TargetOptions, Texts, file_option
from cfsolve.errors import CfsolveError

if TYPE_CHECKING:
    from cfsolve.cli.by_row import ByRow


def frontier(
    *,
    inputs: Inputs,
    target_options: TargetOptions,
    max_k: Annotated[int, Option("--max-k", "-k", metavar="N", help="The largest cap on changes.")] = 5,
    output: Output = None,
    plot: Annotated[Path | None, file_option(help="Draw one row's costs to a .png, .svg or .pdf file.")] = None,
    restrictions: Restrictions,
    search: SearchOptions,
    jobs: Jobs = -1,
) -> None:
    """Find the cheapest plan for each cap on changes."""
    from cfsolve.cli.output import write_plot

    rows = _by_row(inputs, target_options, restrictions, search, jobs, output, plot)
    if plot and len(rows.request.rows) != 1:
        raise CfsolveError(
            f"--plot draws one row, but --rows has {len(rows.request.rows):,}. Give a file with that row."
        )
    write_plot(rows.frontiers(max_k)[0].plot, plot)


def alternatives(
    *,
    inputs: Inputs,
    target_options: TargetOptions,
    k: K = None,
    n: Annotated[int, Option("-n", "--n", metavar="N", help="The most plans for a row.")] = 3,
    output: Output = None,
    restrictions: Restrictions,
    search: SearchOptions,
    jobs: Jobs = -1,
) -> None:
    """Find the cheapest plans that really differ."""
    _by_row(inputs, target_options, restrictions, search, jobs, output).alternatives(k, n)


def diagnose(
    *,
    inputs: Inputs,
    target_options: TargetOptions,
    k: K = None,
    output: Output = None,
    restrictions: Restrictions,
    search: SearchOptions,
    jobs: Jobs = -1,
) -> None:
    """Say why a row has no plan, and what would give it one."""
    _by_row(inputs, target_options, restrictions, search, jobs, output).diagnoses(k)


def safe_ranges(
    *,
    inputs: Inputs,
    target_options: TargetOptions,
    k: K = None,
    output: Output = None,
    restrictions: Restrictions,
    search: SearchOptions,
    jobs: Jobs = -1,
) -> None:
    """Find the ranges around a plan's values that all work."""
    _by_row(inputs, target_options, restrictions, search, jobs, output).safe_ranges(k)


def advise(
    *,
    inputs: Inputs,
    target_options: TargetOptions,
    k: K = None,
    ranges: Annotated[bool, Option("--ranges", help="Also say which other values work.")] = False,
    template: Annotated[Path | None, file_option(help="A Jinja template, in place of the English letter.")] = None,
    outcomes: Annotated[
        Texts, Option("--outcome", "--outcomes", metavar="CLASS=TEXT", help="What to call a class, such as 0=approved.")
    ] = None,
    output: Output = None,
    restrictions: Restrictions,
    search: SearchOptions,
    jobs: Jobs = -1,
) -> None:
    """Write each applicant a letter with the outcome, the reasons and a plan."""
    from cfsolve.cli.output import check_outputs

    check_outputs([template], tables=[output])
    _by_row(inputs, target_options, restrictions, search, jobs, output).advice(k, ranges, template, outcomes)


def reasons(
    *,
    inputs: Inputs,
    target_options: TargetOptions,
    n: Annotated[int, Option("-n", "--n", metavar="N", help="The most reasons for a row.")] = 4,
    output: Output = None,
    restrictions: Restrictions,
    jobs: Jobs = -1,
) -> None:
    """Find the features that count most against each declined row."""
    _by_row(inputs, target_options, restrictions, SearchOptions(), jobs, output).reasons(n)


def _by_row(
    inputs: Inputs,
    target_options: TargetOptions,
    restrictions: Restrictions,
    search: SearchOptions,
    jobs: int,
    output: Path | None,
    plot: Path | None = None,
) -> "ByRow":
    from cfsolve.cli.by_row import ByRow
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import check_outputs

    check_outputs(inputs.paths, tables=[output], plots=[plot])
    return ByRow(load(inputs, target_options, restrictions), search.keywords, jobs, output)
