"""Fills in a letter's template in Jinja's sandbox, in which it can read its variables and reach nothing else."""

import re
import traceback
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib.resources import files
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfsolve.errors import CfsolveError, suggestion
from cfsolve.results.letters.filters import FILTERS
from cfsolve.results.letters.variables import NAMES
from cfsolve.support.decoding import decoded

if TYPE_CHECKING:
    from jinja2 import Template

_MARKUP = {".html", ".htm", ".xml"}  # In a template with one of these endings, every value is escaped.
# Jinja drops the line of a lone tag, but not if unseen spaces follow the tag.
_PADDED_TAG = re.compile(r"^([ \t]*\{[%#].*)([%#]\})[ \t]+$", re.MULTILINE)


class LetterTemplate:
    """This is the template in a file, or the default one. Making it refuses a file that cannot be used."""

    def __init__(self, path: str | PathLike[str] | None) -> None:
        if path is None:
            self._name, self._template = "the default template", _compiled(default_source(), False, "")
            return
        if not isinstance(path, str | PathLike):
            raise CfsolveError(f"template is {path!r:.60}. Give the path of a template file.")
        self._name = f"the template {str(path)!r:.200}"
        try:
            with Path(path).expanduser().open("rb") as raw, decoded(raw) as file:
                source = file.read()
        except UnicodeDecodeError:
            raise CfsolveError(f"Cannot read {self._name}, which is not UTF-8. Save it in that encoding.") from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", error)
            raise CfsolveError(f"Cannot read {self._name}: {cause}. Give the path of a template file.") from None
        if not source.strip():
            raise CfsolveError(f"There is no text in {self._name}. Write the letter in it, or give no template.")
        is_markup = not _MARKUP.isdisjoint(suffix.lower() for suffix in Path(path).suffixes)
        self._template = _compiled(_PADDED_TAG.sub(r"\1\2", source), is_markup, self._name)

    def render(self, variables: Mapping[str, Any]) -> str:
        try:
            return self._template.render(variables).strip()
        except Exception as error:
            # Jinja gives the template's own lines frames in the traceback.
            lines = [
                frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"
            ]
            place = f"Line {lines[0]} of {self._name}" if lines else self._name.capitalize()
            raise CfsolveError(
                f"{place} fails for row {variables['id']!r}, with {type(error).__name__}: {error}. Correct it."
            ) from error


@cache
def default_source() -> str:
    return (files("cfsolve") / "templates" / "letter.txt").read_text(encoding="utf-8")


@lru_cache(16)
def _compiled(source: str, is_markup: bool, name: str) -> "Template":
    import jinja2  # Only letters and printing need it, so `import cfsolve` does not pay for it.
    from jinja2 import meta, nodes, sandbox

    environment = sandbox.ImmutableSandboxedEnvironment(
        loader=jinja2.DictLoader({"default": default_source()}),
        autoescape=is_markup,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(FILTERS)
    try:
        tree = environment.parse(source)
        # A slip is refused now, and not on the day when some row first takes its branch.
        own = {node.name for node in tree.find_all(nodes.Name) if node.ctx != "load"}
        unknown = sorted(meta.find_undeclared_variables(tree) - own - set(NAMES))
        template = environment.from_string(source)
    except jinja2.TemplateSyntaxError as error:
        raise CfsolveError(f"Line {error.lineno} of {name} is not valid Jinja. Correct it: {error.message}") from None
    if unknown:
        raise CfsolveError(f"There is no variable {unknown[0]!r} for {name}. {suggestion(unknown[0], NAMES)}")
    return template
