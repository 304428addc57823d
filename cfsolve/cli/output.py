"""What commands print and write. Users' text is never markup, and never reaches a terminal as control codes."""

import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfsolve.errors import CfsolveError
from cfsolve.io.export import write_table
from cfsolve.text import printable, show

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.result import Results


def say(text: object = "") -> None:
    """Print part of the answer."""
    print(_safe(text))


def note(text: object) -> None:
    """Print a remark, on standard error."""
    print(_safe(text), file=sys.stderr)


def _safe(text: object) -> str:
    return "\n".join(map(printable, str(text).split("\n")))


def tally(results: "Results") -> str:
    """The line that counts the statuses."""
    return repr(results).partition("\n")[0]


def show_results(results: "Results") -> None:
    for result in results:
        say(f"{show(result.rows.index.name)} {show(result.index)}: {result!r}\n")
    say(tally(results))


def show_table(frame: "pd.DataFrame") -> None:
    """Print every row and column, with the index."""
    shown = frame.map(_cell).rename(index=show, columns=show)
    say(shown.to_string(max_colwidth=None) if len(frame) else "No rows.")


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) and not math.isnan(value) else show(value)


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a path that cannot be written or that would replace an input."""
    if not path.parent.is_dir() or path.is_dir():
        raise CfsolveError(f"Cannot write {str(path)!r}. Name a file in a folder that exists.")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise CfsolveError(f"{str(path)!r} is an input, and writing would destroy it. Choose another name.")


def write_output(frame: "pd.DataFrame", output: Path | None) -> None:
    """Write the table with its index, or print it if there is no output file."""
    if output is None:
        show_table(frame)
    else:
        write_table(frame, output)
        note(f"Wrote {output}")
