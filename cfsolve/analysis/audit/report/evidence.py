"""The report's sections that list rows, and those that let a second person check it."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from cfsolve.analysis.audit.report.audited import Audited
from cfsolve.analysis.audit.report.wording import COUNT, group_names
from cfsolve.problem.target import describe
from cfsolve.results.records.record import MAIN
from cfsolve.results.records.result_arrays import FEASIBLE, INFEASIBLE, OPTIMAL, UNKNOWN
from cfsolve.schema.display import as_html
from cfsolve.support.markup import Html, table, tag
from cfsolve.support.text import show

_MOST_ROWS = 20
_COSTS = {
    "range": "a number's move as a share of its range in the data; 1 for a change of category",
    "mad": "a number's move in median absolute deviations; 1 for a change of category",
    "percentile": "a number's shift in rank, from 0 to 1; 1 for a change of category",
    "certifai": "unscaled moves of numbers and changes of category, each weighted by its share of the features",
}
_STATUSES = {
    OPTIMAL: "Have a plan that the model accepts, proved to be the cheapest",
    INFEASIBLE: "Proved to have no allowed plan",
    FEASIBLE: "Have a plan that the model accepts, not proved to be the cheapest",
    UNKNOWN: "No plan was found, and none was ruled out",
}


def _rows(listed: pd.DataFrame, total: int, heading: str, attribute: str) -> Iterator[Html]:
    lines = ([show(index), show(group), show(text)] for index, group, text in listed.itertuples())
    yield table(["Row", "Group", heading], lines, "words")
    if total > len(listed):
        rest = f"The first {len(listed)} of {total:,}. The audit's record has them all, as {attribute}."
        yield tag("p", rest, class_="aside")


def direct_dependence(audit: Audited) -> Iterator[Html]:
    yield tag("h2", "Direct dependence on the sensitive features")
    frozen = ", ".join(map(show, audit.grouping.frozen))
    if not frozen:
        yield tag("p", "The model takes no feature of that name. Others may still stand in for it.")
        return
    yield tag(
        "p",
        f"These denied rows would be accepted with other values of {frozen}, and nothing else changed. "
        "A count of zero does not rule out other features standing in for them.",
    )
    lines = (
        [name, f"{line['n_denied']:,}", COUNT.bounds(line, "n_direct")]
        for name, line in zip(group_names(audit), audit.by_group.to_dict("records"), strict=True)
    )
    yield table(["Group", "Denied", "Would be accepted"], lines)
    if total := audit.overall["n_direct_low"]:
        yield from _rows(audit.first_direct(_MOST_ROWS), total, "Accepted after", "direct_dependence")


def failures(audit: Audited) -> Iterator[Html]:
    if len(audit.failures):
        yield tag("h2", "Rows that failed")
        yield from _rows(audit.failures.head(_MOST_ROWS), len(audit.failures), "Cause", "failures")


def proof(audit: Audited) -> Iterator[Html]:
    result_arrays = audit.record.result_arrays[MAIN]
    counts = Counter(result_arrays.status[result_arrays.denied].tolist())
    yield tag("h2", "What was proved, and what was not")
    yield table(["Denied rows", "Count"], ([text, f"{counts[status]:,}"] for status, text in _STATUSES.items()))
    yield tag(
        "ul",
        tag(
            "li",
            tag("b", "Proof bounds"),
            " cover the undecided rows. The true figure for these rows lies between them, and they meet when every "
            "row is settled.",
        ),
        tag(
            "li",
            tag("b", "Sampling intervals"),
            ", in brackets, cover chance in who was sampled, if the rows are a random sample. They are estimates: "
            "Wilson's for shares, and the bootstrap for the rest.",
        ),
        tag(
            "li",
            "The proofs hold for this model, and for the restrictions, steps and cost below. They do not show that a "
            "person could make the changes, or why groups differ.",
        ),
        tag("li", "This report makes no claim of compliance with any law or standard."),
    )


def settings(audit: Audited) -> Iterator[Html]:
    header = audit.record.header
    question, options = header.questions[MAIN], dict(header.options)
    plausible = options.pop("plausibility")
    search = ", ".join(f"{name} {'none' if value is None else show(value)}" for name, value in options.items())
    lines = [
        ("Target", describe(question.target)),
        ("Most changes (k)", "no cap" if question.k is None else str(question.k)),
        ("Cost", f"{question.cost}: {_COSTS[question.cost]}"),
        ("Best plan", "the cheapest" + " of those with the fewest changes" * (question.minimize == "changes")),
        ("Plausibility", "changed rows must be inliers of an isolation forest" if plausible else "not required"),
        ("Frozen as sensitive", ", ".join(map(show, audit.grouping.frozen)) or "none that the model takes"),
        ("Search", search + (f"; as a black box, because {show(question.fallback)}" if question.fallback else "")),
        ("Model hash", tag("code", header.model_hash or "not known")),
        ("Data hash", tag("code", header.data_hash)),
        ("Hash of index and groups", tag("code", header.labels_hash)),
        ("Versions", ", ".join(f"{name} {version}" for name, version in header.versions.items())),
    ]
    yield tag("h2", "How to check this report")
    yield tag(
        "p",
        "With the audit's record and the model, ",
        tag("code", "cfsolve verify RECORD MODEL --prove --report again.html"),
        " rechecks every answer, proves each claim again and rebuilds this page. Hashes are SHA-256.",
    )
    yield table([], lines, "words")
    yield tag("h2", "What was allowed to change")
    yield tag("div", Html(as_html(header.schema.features, header.schema.rules)), class_="wide")
