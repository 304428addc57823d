"""Defines `cfsolve schema`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cfsolve.cli.options import FileOptions, Restrictions, file_option
from cfsolve.errors import CfsolveError


def schema(
    file: Annotated[
        Path | None, Argument(metavar="DATA", help="The training data: CSV, TSV, Parquet or Excel.", readable=False)
    ] = None,
    *,
    data: Annotated[Path | None, file_option(help="The same as DATA.")] = None,
    output: Annotated[Path | None, file_option("--output", "-o", help="Write the schema to this TOML file.")] = None,
    model: Annotated[
        list[Path] | None,
        Option("--model", metavar="MODEL", help="Keep this model's columns, and read them as it needs them."),
    ] = None,
    suggest: Annotated[
        str | None,
        Option(metavar="COLUMN=VALUE", help="Choose restrictions from the data, given its wanted outcome: class=good."),
    ] = None,
    restrictions: Restrictions,
    file_options: FileOptions,
) -> None:
    """Describe what may change, as an editable file."""
    from cfsolve.cli.data import schema_from_data
    from cfsolve.cli.files.models import load_models
    from cfsolve.cli.output import check_outputs, say, write

    source = file or data
    if source is None or (file and data):
        raise CfsolveError("Name one file of training data, as in: cfsolve schema train.csv")
    check_outputs([source, *(model or ())], others=[output])
    models = load_models(model or (), file_options.allow_pickle)
    inferred = schema_from_data(source, models, restrictions, file_options, suggest=suggest)
    say(inferred)
    write(inferred.save, output)
