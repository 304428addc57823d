"""An audit as plain text."""

from cfsolve.analysis.audit.report.findings import findings
from cfsolve.analysis.audit.report.formats import NUMBER, SHARE, complement
from cfsolve.analysis.audit.report.wording import Wording
from cfsolve.support.text import text_table


def audit_text(words: Wording) -> str:
    """Return the findings, and then the main figures of each group."""
    plans = words.typical_plans(range(len(words.groups)))
    shares = [measure for measure in ("denial_rate", "locked_out", "recourse") if measure in words.measures]
    rows = [
        ["group", "rows", *(words.measures[measure].lower() for measure in shares), "mean burden", "typical plan", ""]
    ]
    for g, line in enumerate(words.tables.group_lines):
        figures = [
            SHARE.bounds(complement(line, 1, measure)) if measure == "recourse" else SHARE.bounds(line, measure)
            for measure in shares
        ]
        notes = ["reference" if g == words.tables.grouping.reference else "", line["note"]]
        burden = NUMBER.bounds(line, "burden")
        rows.append(
            [words.groups[g], f"{line['n']:,}", *figures, burden, plans.get(g, ""), "; ".join(filter(None, notes))]
        )
    found = findings(words)
    caveats = [finding.text for finding in found if finding.kind == "caveat"]
    sentences = [f"- {finding.text}" for finding in found if finding.kind != "caveat"]
    table = text_table(rows, right=range(1, len(shares) + 3))
    return "\n".join([f"{words.title}. {words.question}", *caveats, *sentences, "", *table])
