"""Turns functions into commands, and refusals into messages and exit codes."""

import inspect
import io
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from enum import IntEnum
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

import typer

from cfsolve import __version__
from cfsolve.errors import CfsolveError


class ExitCode(IntEnum):
    """These are the exit codes besides 0. The parser also ends with 2, and Ctrl-C with 130."""

    CHECK_FAILED = 1
    REFUSED = 2
    FAULT = 3


def build_app(commands: Iterable[str]) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    )
    app.callback()(_cfsolve)
    for entry in commands:
        module, _, function = entry.partition(":")
        app.command()(_command(getattr(import_module(f"cfsolve.cli.{module}"), function or module)))
    return app


def _show_version(asked: bool) -> None:
    if asked:
        print(f"cfsolve {__version__}")
        raise typer.Exit


def _cfsolve(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the cheapest change that gets a model's wanted outcome, and prove it minimal."""


def _command(function: Callable[..., None]) -> Callable[..., None]:
    """Wrap the function for typer. A parameter that is a dataclass stands for one option for each field."""
    parameters = inspect.signature(function).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in parameters.items() if is_dataclass(p.annotation)}

    @wraps(function)
    def run(**given: Any) -> None:
        grouped = {
            name: group(**{field.name: given.pop(field.name) for field in fields(group)})
            for name, group in groups.items()
        }
        with _reported():
            function(**given, **grouped)

    flat = [
        part.replace(kind=part.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        for part in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


@contextmanager
def _reported() -> Iterator[None]:
    from cfsolve.cli.output import note

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A terminal may lack a user's characters.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: note(f"Warning: {message}")
            yield
    except (CfsolveError, MemoryError) as error:
        note(f"Error: {'There is not enough memory. Use fewer rows.' if isinstance(error, MemoryError) else error}")
        raise typer.Exit(ExitCode.REFUSED) from None
    except (typer.Exit, typer.BadParameter, BrokenPipeError):
        raise
    except Exception:
        import traceback

        note(f"{traceback.format_exc()}This is a fault in cfsolve {__version__}. Please report it, with these lines.")
        raise typer.Exit(ExitCode.FAULT) from None
