"""`cfsolve audit`."""

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cfsolve.cli.options import Goal, Inputs, Jobs, K, Restrictions, Search, Texts
from cfsolve.errors import CfsolveError, listing

if TYPE_CHECKING:
    import pandas as pd


def _file(*flags: str, help: str) -> Any:
    return Option(*flags, metavar="FILE", help=help, readable=False)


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
    report: Annotated[Path | None, _file("--report", "--html", help="Write the HTML report.")] = None,
    record: Annotated[
        Path | None, _file(help="Save rows as they finish, for `verify`. The same command goes on from it.")
    ] = None,
    output: Annotated[
        Path | None, _file("--output", "-o", help="Write the table by group, or to a .html file the report.")
    ] = None,
    gaps: Annotated[Path | None, _file(help="Write the table of gaps.")] = None,
    direct: Annotated[
        Path | None, _file(help="List the denied rows that other sensitive values alone would get accepted.")
    ] = None,
    restrictions: Restrictions,
    search: Search,
    jobs: Jobs = -1,
) -> None:
    """Compare groups by who has recourse, and at what cost."""
    from cfsolve.analysis.audit import audit as run
    from cfsolve.cli.keywords import split_list
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import check_output, note, say, write_output

    files = [path for path in (report, record, output, gaps, direct) if path]
    if len({path.expanduser().resolve() for path in files}) < len(files):
        raise CfsolveError("Two of the files to write have the same name. Give each its own.")
    page = output if output and output.suffix.lower() in (".html", ".htm") else None
    pages, table = [path for path in (report, page) if path], None if page else output
    names = [name for text in sensitive for name in split_list(text)]
    for path in filter(None, [*pages, record]):
        check_output(path, inputs.paths)
    job = load(inputs, goal, restrictions, outputs=[table, gaps, direct], extra_columns=names)
    result = run(
        job.explainer,
        job.rows,
        job.extra_columns,
        job.target,
        k,
        reference=None if reference is None else _reference(reference, job.extra_columns, job.rows),
        other_costs=[cost for text in other_costs or () for cost in split_list(text)],
        record=record,
        n_jobs=jobs,
        **search.keywords,
    )
    say(result)
    if len(result.failures):
        row, _, error = next(result.failures.itertuples())
        note(f"Rows that failed: {len(result.failures):,}. For the first, {row!r}, {error}")
    if record:
        note(f"Wrote {record}")
    for path in pages:
        result.to_html(path)
        note(f"Wrote {path}")
    for destination, name in ((table, "by_group"), (gaps, "gaps"), (direct, "direct_dependence")):
        if destination:
            write_output(getattr(result, name), destination)


def _reference(text: str, names: list[Hashable], rows: "pd.DataFrame") -> Any:
    """What it does not recognise it passes on as typed, for the audit to refuse with a suggestion."""
    from cfsolve.cli.keywords import split_list
    from cfsolve.io.spelling import Spellings

    parts = [text] if len(names) == 1 else split_list(text)
    if len(parts) != len(names):
        raise CfsolveError(f"--reference is {text!r}. Give one value for each of {listing(names)}, between commas.")
    known = [Spellings(rows[name].dropna().unique().tolist()) for name in names]
    values = tuple(spellings.get(part, part) for spellings, part in zip(known, parts, strict=True))
    return values if len(values) > 1 else values[0]
