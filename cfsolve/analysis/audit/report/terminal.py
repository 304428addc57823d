"""An audit as plain text."""

from rich.cells import cell_len

from cfsolve.analysis.audit.report.audited import Audited
from cfsolve.analysis.audit.report.wording import NUMBER, SHARE, findings, group_names, no_recourse, question, title

_HEADER = ("group", "rows", "denied", "no recourse", "mean burden", "median burden", "")


def audit_text(audit: Audited) -> str:
    lines = [_HEADER] + [
        (
            name,
            f"{line['n']:,}",
            SHARE.bounds(line, "denial_rate"),
            no_recourse(line),
            NUMBER.bounds(line, "burden"),
            NUMBER.bounds(line, "median_burden"),
            "; ".join(filter(None, ["reference" * (g == audit.grouping.reference), line["note"]])),
        )
        for g, (name, line) in enumerate(zip(group_names(audit), audit.by_group.to_dict("records"), strict=True))
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    table = [_aligned(cells, widths) for cells in lines]
    return "\n".join([f"{title(audit)}. {question(audit)}", *table, *findings(audit)])


def _aligned(cells: tuple[str, ...], widths: list[int]) -> str:
    gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
    figures = [gap + cell for gap, cell in zip(gaps[1:-1], cells[1:-1], strict=True)]
    return "  ".join(["", cells[0] + gaps[0], *figures, cells[-1]]).rstrip()
