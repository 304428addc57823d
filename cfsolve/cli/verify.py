"""Defines `cfsolve verify`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from cfsolve.cli import app
from cfsolve.cli.options import AllowPickle, Jobs, TimeLimit, file_option
from cfsolve.errors import CfsolveError


def verify(
    record: Annotated[Path, Argument(metavar="RECORD", help="Saved results or a saved audit.", readable=False)],
    models: Annotated[list[Path], Argument(metavar="MODEL", help="The model it was made with.", readable=False)],
    *,
    prove: Annotated[
        bool, Option("--prove", help="Solve each claim again, by the other exact route where there is one.")
    ] = False,
    report: Annotated[Path | None, file_option(help="If an audit passes, build its HTML report again.")] = None,
    plausibility: Annotated[
        Path | None, Option(metavar="MODEL", help="The isolation forest that it was made with.")
    ] = None,
    allow_pickle: AllowPickle = False,
    time_limit: TimeLimit = 10,
    jobs: Jobs = -1,
) -> None:
    """Recheck a saved record against the model.

    The exit code is 1 if the record was changed, is stale or is wrong.
    """
    from cfsolve.analysis.audit import Audit
    from cfsolve.analysis.verification.saved import load_record
    from cfsolve.analysis.verification.saved import verify as verify_record
    from cfsolve.cli.files.models import load_models
    from cfsolve.cli.output import check_outputs, say, write

    check_outputs([record, *models, plausibility], others=[report])
    loaded = load_models(models, allow_pickle)
    detector = load_models([plausibility], allow_pickle)[0] if plausibility else None
    outcome = verify_record(record, loaded, plausibility=detector, prove=prove, time_limit=time_limit, n_jobs=jobs)
    say(outcome)
    if not outcome:
        raise Exit(app.ExitCode.CHECK_FAILED)
    if report:
        saved = load_record(record)
        if not isinstance(saved, Audit):
            raise CfsolveError(f"{str(record)!r} holds results, and only an audit has a report. Leave out --report.")
        write(saved.to_html, report)
