"""`cfsolve schema`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cfsolve.cli.options import AllowPickle, Decimal, Encoding, Restrictions, Sheet


def schema(
    data: Annotated[Path, Argument(metavar="DATA", help="The training data.")],
    *,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="The TOML file.")] = None,
    restrictions: Restrictions,
    allow_pickle: AllowPickle = False,
    decimal: Decimal = None,
    encoding: Encoding = "utf-8",
    sheet: Sheet = None,
) -> None:
    """Describe the data's features and what may change, as an editable file."""
    from cfsolve.cli.keywords import infer_schema
    from cfsolve.cli.output import check_output, note, say
    from cfsolve.io.tables import read_table

    if output is not None:
        check_output(output, [data])
    inferred = infer_schema(read_table(data), restrictions)
    say(inferred)
    if output is not None:
        inferred.save(output)
        note(f"Wrote {output}")
