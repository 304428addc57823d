"""What commands print and write. Users' text is never markup, and never reaches a terminal as control codes."""

import math
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfsolve.errors import CfsolveError
from cfsolve.io.export import write_table, writer_for
from cfsolve.text import printable, show

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.result import Results

# The library's advice names Python keywords.
_AS_OPTIONS = {
    "Schema.infer(..., immutable=[...])": "--immutable",
    "backend='auto'": "--backend auto",
    "backend='exact'": "--backend exact",
    "backend='cpsat'": "--backend cpsat",
    "cost='mad' or cost='percentile'": "--cost mad or --cost percentile",
    "to_frame() has them all": "--output writes them all",
}


def say(text: object = "") -> None:
    """Print part of the answer."""
    print(_for_terminal(text))


def note(text: object) -> None:
    """Print a remark, on standard error."""
    print(_for_terminal(text), file=sys.stderr)


def _for_terminal(text: object) -> str:
    lines = "\n".join(map(printable, str(text).split("\n")))
    for keyword, option in _AS_OPTIONS.items():
        lines = lines.replace(keyword, option)
    return lines


def show_results(results: "Results") -> None:
    """Print every result in full."""
    for result in results:
        say(f"{show(result.rows.index.name)} {show(result.index)}: {result!r}\n")
    say(repr(results).partition("\n")[0])


def show_table(frame: "pd.DataFrame") -> None:
    """Print every row and column, with the index."""
    shown = frame.map(_cell).rename(index=show, columns=show)
    say(shown.to_string(max_colwidth=None) if len(frame) else "No rows.")


def _cell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) and not math.isnan(value) else show(value)


def check_outputs(tables: Sequence[Path], inputs: Sequence[Path]) -> None:
    """As `check_output`, for tables, whose names must also tell their format."""
    for path in tables:
        check_output(path, inputs)
        writer_for(path)


def check_distinct(outputs: Iterable[Path | None]) -> None:
    paths = [os.path.realpath(path) for path in outputs if path]
    if len(set(paths)) < len(paths):
        raise CfsolveError("Two of the files to write have the same name. Give each its own.")


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a path that cannot be written or that would replace an input."""
    target = Path(os.path.expanduser(path))  # as it will be written
    if os.path.isdir(target) or not (os.path.isdir(target.parent) and os.access(target.parent, os.W_OK)):
        raise CfsolveError(f"Cannot write {str(path)!r}. Name a file in a folder that exists and can be written to.")
    existing = [each for given in inputs for each in (given, os.path.expanduser(given)) if os.path.exists(each)]
    if os.path.exists(target) and any(map(target.samefile, existing)):
        raise CfsolveError(f"{str(path)!r} is an input, and writing would destroy it. Choose another name.")


def write_output(frame: "pd.DataFrame", output: Path | None) -> None:
    """Write the table with its index, or print it if there is no output file."""
    if output is None:
        show_table(frame)
    else:
        write_table(frame, output)
        note(f"Wrote {output}")
