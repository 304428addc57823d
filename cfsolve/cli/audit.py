"""The command `cfsolve audit`."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cfsolve.cli.options import (
    Inputs,
    Jobs,
    K,
    Minimize,
    Restrictions,
    SearchOptions,
    TargetOptions,
    Texts,
    file_option,
)
from cfsolve.errors import CfsolveError, listing, suggestion

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.analysis.audit import Audit
    from cfsolve.cli.loading import Request


def audit(
    *,
    inputs: Inputs,
    sensitive: Annotated[
        list[str],
        Option("--sensitive", "--sensitive-features", metavar="NAME,...", help="The columns that make the groups."),
    ],
    target_options: TargetOptions,
    k: K = None,
    reference: Annotated[
        str | None, Option(metavar="VALUE,...", help="The group to measure gaps from. By default, the largest.")
    ] = None,
    control: Annotated[
        Texts,
        Option("--control", "--control-features", metavar="NAME,...", help="The columns that make applicants alike."),
    ] = None,
    against: Annotated[
        Path | None, file_option(help="The record of a baseline audit, to see how each gap has changed from it.")
    ] = None,
    other_costs: Annotated[Texts, Option(metavar="COST,...", help="Repeat the audit under these costs.")] = None,
    report: Annotated[Path | None, file_option("--report", "--html", help="Write the HTML report.")] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The report's heading.")] = None,
    model_name: Annotated[str | None, Option(metavar="TEXT", help="What the report calls the model.")] = None,
    outcome_labels: Annotated[
        str | None, Option(metavar="WORD,WORD", help="The words for accepted and denied, in the report and the plot.")
    ] = None,
    group_labels: Annotated[
        Texts, Option(metavar="VALUE=TEXT,...", help="Words for the groups' values, such as 1=male or sex=1=male.")
    ] = None,
    plot: Annotated[Path | None, file_option(help="Draw each group's outcomes to a .png, .svg or .pdf file.")] = None,
    record: Annotated[
        Path | None, file_option(help="Save rows as they finish, for `verify`. The same command goes on from it.")
    ] = None,
    output: Annotated[
        Path | None, file_option("--output", "-o", help="Write the table by group, or to a .html file the report.")
    ] = None,
    gaps: Annotated[Path | None, file_option(help="Write the table of gaps.")] = None,
    adjusted_gaps: Annotated[Path | None, file_option(help="Write the gaps among like applicants.")] = None,
    gap_changes: Annotated[Path | None, file_option(help="Write how each gap has changed from --against.")] = None,
    flips: Annotated[Path | None, file_option(help="Write the decisions that change from group to group.")] = None,
    profiles: Annotated[Path | None, file_option(help="Write the conditions that describe who is locked out.")] = None,
    direct: Annotated[
        Path | None, file_option(help="List the denied rows that other sensitive values alone would get accepted.")
    ] = None,
    restrictions: Restrictions,
    minimize: Minimize = "cost",
    search: SearchOptions,
    jobs: Jobs = -1,
) -> None:
    """Compare groups by who has recourse, and at what cost."""
    from cfsolve.analysis.audit import audit as run
    from cfsolve.cli.keywords import split_list
    from cfsolve.cli.loading import load
    from cfsolve.cli.output import check_outputs, note, say, write, write_frame, write_plot

    page, table = (output, None) if output and output.suffix.lower() in (".html", ".htm") else (None, output)
    tables = [table, gaps, adjusted_gaps, gap_changes, flips, profiles, direct]
    check_outputs([*inputs.paths, against], tables=tables, plots=[plot], others=[report, page, record])
    if adjusted_gaps and not control:
        raise CfsolveError("--adjusted-gaps needs --control. Name the columns that make applicants alike.")
    if gap_changes and not against:
        raise CfsolveError("--gap-changes needs --against. Name the record of the baseline audit.")
    outcomes = None if outcome_labels is None else split_list(outcome_labels)
    if outcomes is not None and len(outcomes) != 2:
        raise CfsolveError(f"--outcome-labels is {outcome_labels!r}. Give two words, as in approved,declined.")
    baseline = None if against is None else _baseline(against)
    sensitive = _all_listed(sensitive)
    request = load(inputs, target_options, restrictions, sensitive=[*sensitive, *_all_listed(control)])
    names, controls = request.sensitive[: len(sensitive)], request.sensitive[len(sensitive) :]
    words: dict[str, Any] = {
        "outcome_labels": outcomes,
        "group_labels": _labels(_all_listed(group_labels), names, request),
    }
    result = run(
        request.explainer,
        request.rows,
        names,
        request.target,
        k,
        control_features=controls or None,
        reference=None if reference is None else _reference(reference, names, request),
        other_costs=_all_listed(other_costs),
        record=record,
        minimize=minimize,
        n_jobs=jobs,
        **search.keywords,
    )
    say(result)
    changes = None if baseline is None else result.against(baseline)
    if changes is not None:
        _show_gap_changes(changes)
    if len(result.failures):
        row, _, error = next(result.failures.itertuples())
        note(f"Rows that failed: {len(result.failures):,}. For the first, {row!r}, {error}")
    if record:
        note(f"Wrote {record}")
    for path in (report, page):
        write(partial(result.to_html, title=title, model_name=model_name, against=baseline, **words), path)
    write_plot(partial(result.plot, **words), plot)
    write_frame(lambda: result.by_group, table)
    write_frame(lambda: result.gaps, gaps)
    write_frame(lambda: result.adjusted_gaps, adjusted_gaps)
    if changes is not None:
        write_frame(lambda: changes, gap_changes)
    write_frame(lambda: result.flips, flips)
    write_frame(lambda: result.profiles, profiles)
    write_frame(lambda: result.direct_dependence, direct)


def _show_gap_changes(changes: "pd.DataFrame") -> None:
    from cfsolve.cli.output import say, show_table

    if changes["significant"].any():
        say("\nThese gaps have changed significantly from the baseline:")
        show_table(changes.loc[changes["significant"], ["other_gap", "gap", "difference", "ci_low", "ci_high"]])
    else:
        say("\nNo gap has changed significantly from the baseline.")


def _all_listed(texts: list[str] | None) -> list[str]:
    """Return the items of an option that can be repeated, each time with a list."""
    from cfsolve.cli.keywords import split_list

    return [item for text in texts or () for item in split_list(text)]


def _baseline(path: Path) -> "Audit":
    from cfsolve.analysis.audit import Audit
    from cfsolve.analysis.verification.saved import load_record

    saved = load_record(path)
    if not isinstance(saved, Audit):
        raise CfsolveError(f"{str(path)!r} holds results. Give --against the record of an audit.")
    return saved


def _values(name: Hashable, request: "Request") -> list[Any]:
    """Return the labels of the groups that one sensitive feature makes."""
    from cfsolve.analysis.audit.groups import group_rows

    return [label[0] for label in group_rows(request.rows, request.explainer.schema, name)[0].labels]


def _reference(text: str, names: list[Hashable], request: "Request") -> Any:
    """Return the reference's label. What is not recognised is passed on as typed, for the audit to refuse."""
    from cfsolve.cli.files.spelling import Spellings

    parts = [text] if len(names) == 1 else _all_listed([text])
    if len(parts) != len(names):
        raise CfsolveError(f"--reference is {text!r}. Give one value for each of {listing(names)}, between commas.")
    values = tuple(Spellings(_values(name, request)).get(part, part) for name, part in zip(names, parts, strict=True))
    return values if len(values) > 1 else values[0]


def _labels(items: list[str], names: list[Hashable], request: "Request") -> dict[Hashable, dict[Any, str]]:
    """Return the words for each sensitive feature's values. A mistake is refused before the audit's long work."""
    from cfsolve.cli.files.spelling import Spellings

    known = {name: _values(name, request) for name in names} if items else {}
    labels: dict[Hashable, dict[Any, str]] = {name: {} for name in names}
    for item in items:
        key, equals, word = item.rpartition("=")
        if not equals:
            raise CfsolveError(f"--group-labels has {item!r}. Give a value and its word, as in 1=male.")
        owner, _, rest = key.partition("=")
        named = Spellings(names).get(owner) if rest else None
        owners, text = (names, key) if named is None else ([named], rest)
        found = {name: value for name in owners if (value := Spellings(known[name]).get(text)) is not None}
        if not found:
            advice = suggestion(text, [value for name in owners for value in known[name]])
            raise CfsolveError(f"--group-labels names {text!r}, which no group has. {advice}")
        for name, value in found.items():
            labels[name][value] = word
    return labels
