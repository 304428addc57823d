"""`cfsolve schema`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cfsolve.cli.options import Reading, Restrictions


def schema(
    data: Annotated[
        Path, Argument(metavar="DATA", help="The training data: CSV, TSV, Parquet or Excel.", readable=False)
    ],
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write the schema to this TOML file.")
    ] = None,
    model: Annotated[
        list[Path] | None,
        Option("--model", metavar="MODEL", help="Keep this model's columns, and read them as it needs them."),
    ] = None,
    restrictions: Restrictions,
    reading: Reading,
) -> None:
    """Describe what may change, as an editable file."""
    from cfsolve.cli.data import schema_from_data
    from cfsolve.cli.output import check_output, note, say
    from cfsolve.io.models import load_models

    if output is not None:
        check_output(output, [data, *(model or ())])
    inferred = schema_from_data(data, load_models(model or (), reading.allow_pickle), restrictions, reading)
    say(inferred)
    if output is not None:
        inferred.save(output)
        note(f"Wrote {output}")
