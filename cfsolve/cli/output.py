"""Prints and writes for the commands. Users' text is never markup, and never reaches a terminal as control codes."""

import math
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfsolve.cli.files.export import write_table, writer_for
from cfsolve.errors import CfsolveError
from cfsolve.results.display import answer_text, remarks
from cfsolve.support.atomic import replacing
from cfsolve.support.plotting import require_matplotlib
from cfsolve.support.text import printable, show, text_table

if TYPE_CHECKING:
    import pandas as pd

    from cfsolve.results.result import Results

Paths = Sequence[Path | None]  # None stands for an option that was not given.

_PLOT_ENDINGS = (".png", ".svg", ".pdf")
# The library's messages name Python keywords, which are replaced by the options that do the same.
_AS_OPTIONS = {
    "Schema.suggest(X, wanted)": "cfsolve schema --suggest",
    ", or pass portable=False": "",
    "Schema.infer(..., immutable=[...])": "--immutable",
    "backend='auto'": "--backend auto",
    "backend='exact'": "--backend exact",
    "backend='cpsat'": "--backend cpsat",
    "cost='mad' or cost='percentile'": "--cost mad or --cost percentile",
    "target=cfsolve.Between(low, high)": "--between LOW HIGH, --at-least or --at-most",
    "the target cannot be None": "it needs a wanted range",
    "to_frame() has them all": "--output writes them all",
}


def say(text: object = "") -> None:
    """Print part of the answer."""
    print(_for_terminal(text))


def note(text: object) -> None:
    """Print a remark, on standard error."""
    print(_for_terminal(text), file=sys.stderr)


def _for_terminal(text: object) -> str:
    lines = re.sub(r"[^\n\t]+", lambda found: printable(found[0]), str(text))  # A template may hold tabs.
    for keyword, option in _AS_OPTIONS.items():
        lines = lines.replace(keyword, option)
    return lines


def show_results(results: "Results") -> None:
    """Print every result in full."""
    for result in results:
        say(f"{show(result._rows.index.name)} {show(result.index)}: {answer_text(result)}\n")
    say(repr(results).partition("\n")[0])


def note_remarks(results: "Results") -> None:
    """Print once the remarks that every result would repeat, such as why the model was searched as a black box."""
    typical = next((result for result in results if result.n_changes), results[0])
    for remark in remarks(typical):
        note(remark)


def show_table(frame: "pd.DataFrame") -> None:
    """Print every row and column, with the index."""
    header = [show(name) for name in (frame.index.name or "", *frame.columns)]
    rows = ([show(label), *map(_cell, cells)] for label, *cells in frame.itertuples())
    numeric = [position for position, dtype in enumerate(frame.dtypes, 1) if dtype.kind in "iuf"]
    say("\n".join(text_table([header, *rows], right=numeric, indent=0)))


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    return show(value)


def check_outputs(inputs: Paths, *, tables: Paths = (), plots: Paths = (), others: Paths = ()) -> None:
    """Refuse, before any work, files that cannot be written or that would replace an input or each other."""
    sources, outputs = list(filter(None, inputs)), list(filter(None, [*tables, *plots, *others]))
    if len({os.path.realpath(os.path.expanduser(path)) for path in outputs}) < len(outputs):
        raise CfsolveError("Two of the files to write have the same name. Give each its own.")
    for path in outputs:
        _check_writable(path, sources)
    for path in filter(None, tables):
        writer_for(path)
    for path in filter(None, plots):
        if path.suffix.lower() not in _PLOT_ENDINGS:
            raise CfsolveError(f"Cannot draw to {str(path)!r}. End its name in one of {', '.join(_PLOT_ENDINGS)}.")
        require_matplotlib()


def _check_writable(path: Path, inputs: Sequence[Path]) -> None:
    target = Path(os.path.expanduser(path))  # It will be written here.
    if os.path.isdir(target) or not (os.path.isdir(target.parent) and os.access(target.parent, os.W_OK)):
        raise CfsolveError(f"Cannot write {str(path)!r}. Name a file in a folder that exists and can be written to.")
    existing = [each for given in inputs for each in (given, os.path.expanduser(given)) if os.path.exists(each)]
    if os.path.exists(target) and any(map(target.samefile, existing)):
        raise CfsolveError(f"{str(path)!r} is an input, and writing would destroy it. Choose another name.")


def write(save: Callable[[Path], object], path: Path | None) -> None:
    """Save a file, if it was asked for, and say so."""
    if path is not None:
        save(path)
        note(f"Wrote {path}")


def write_frame(frame: Callable[[], "pd.DataFrame"], path: Path | None) -> None:
    write(lambda path: write_table(frame(), path), path)


def write_plot(draw: Callable[[Any], object], path: Path | None) -> None:
    """Save what `draw` puts on matplotlib's axes, if a file was asked for."""

    def save(path: Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure(layout="constrained")
        draw(figure.subplots())
        with replacing(path) as draft:
            figure.savefig(draft)

    write(save, path)
