"""`cfsolve audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cfsolve.cli.options import Goal, Inputs, Jobs, K, Minimize, Restrictions, Search, Texts, file_option
from cfsolve.errors import CfsolveError, listing

if TYPE_CHECKING:
    from cfsolve.cli.loading import Job


def audit(
    *,
    inputs: Inputs,
    sensitive: Annotated[
        list[str],
        Option("--sensitive", "--sensitive-features", metavar="NAME,...", help="The columns that make the groups."),
    ],
    goal: Goal,
    k: K = None,
    reference: Annotated[
        str | None, Option(metavar="VALUE,...", help="The group to measure gaps from. By default, the largest.")
    ] = None,
    other_costs: Annotated[Texts, Option(metavar="COST,...", help="Repeat the audit under these costs.")] = None,
    report: Annotated[Path | None, file_option("--report", "--html", help="Write the HTML report.")] = None,
    record: Annotated[
        Path | None, file_option(help="Save rows as they finish, for `verify`. The same command goes on from it.")
    ] = None,
    output: Annotated[
        Path | None, file_option("--output", "-o", help="Write the table by group, or to a .html file the report.")
    ] = None,
    gaps: Annotated[Path | None, file_option(help="Write the table of gaps.")] = None,
    direct: Annotated[
        Path | None, file_option(help="List the denied rows that other sensitive values alone would get accepted.")
    ] = None,
    restrictions: Restrictions,
    minimize: Minimize = "cost",
    search: Search,
    jobs: Jobs = -1,
) -> None:
    """Compare groups by who has recourse, and at what cost."""
    from cfsolve.analysis.audit import audit as run
    from cfsolve.cli.keywords import split_list
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import check_outputs, note, say, write, write_frame

    page, table = (output, None) if output and output.suffix.lower() in (".html", ".htm") else (None, output)
    check_outputs(inputs.paths, tables=[table, gaps, direct], others=[report, page, record])
    job = load(inputs, goal, restrictions, sensitive=[name for text in sensitive for name in split_list(text)])
    result = run(
        job.explainer,
        job.rows,
        job.sensitive,
        job.target,
        k,
        reference=None if reference is None else _reference(reference, job),
        other_costs=[cost for text in other_costs or () for cost in split_list(text)],
        record=record,
        minimize=minimize,
        n_jobs=jobs,
        **search.keywords,
    )
    say(result)
    if len(result.failures):
        row, _, error = next(result.failures.itertuples())
        note(f"Rows that failed: {len(result.failures):,}. For the first, {row!r}, {error}")
    if record:
        note(f"Wrote {record}")
    write(result.to_html, report)
    write(result.to_html, page)
    write_frame(lambda: result.by_group, table)
    write_frame(lambda: result.gaps, gaps)
    write_frame(lambda: result.direct_dependence, direct)


def _reference(text: str, job: "Job") -> Any:
    """What it does not recognise it passes on as typed, for the audit to refuse with a suggestion."""
    from cfsolve.cli.files.spelling import Spellings
    from cfsolve.cli.keywords import split_list

    names, rows = job.sensitive, job.rows
    parts = [text] if len(names) == 1 else split_list(text)
    if len(parts) != len(names):
        raise CfsolveError(f"--reference is {text!r}. Give one value for each of {listing(names)}, between commas.")
    known = [Spellings(rows[name].dropna().unique().tolist() if name in rows else rows.columns) for name in names]
    values = tuple(spellings.get(part, part) for spellings, part in zip(known, parts, strict=True))
    return values if len(values) > 1 else values[0]
