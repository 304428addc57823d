"""Defines `cfsolve effect`."""

from collections.abc import Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from cfsolve.cli.options import ModelOptions, Restrictions, TargetOptions, file_option

if TYPE_CHECKING:
    from cfsolve.schema import Schema


def effect(
    *,
    inputs: ModelOptions,
    feature: Annotated[str, Option(metavar="NAME", help="The feature that changes.")],
    before: Annotated[
        str | None, Option("--from", "--before", metavar="VALUE", help="Its value before. By default, any increase.")
    ] = None,
    after: Annotated[str | None, Option("--to", "--after", metavar="VALUE", help="Its value after.")] = None,
    target: Annotated[
        str | None, Option(metavar="LABEL", help="The class whose score is meant. By default, the second of two.")
    ] = None,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="Past this, the bounds may not be attained.")] = 60,
    output: Annotated[
        Path | None, file_option("--output", "-o", help="Write the two pairs of rows, such as to a .csv file.")
    ] = None,
    restrictions: Restrictions,
) -> None:
    """Prove the most that one feature can change anyone's score."""
    import pandas as pd

    from cfsolve.analysis.effect import effect as find_effect
    from cfsolve.cli.files.spelling import Spellings
    from cfsolve.cli.loading import load_explainer
    from cfsolve.cli.output import check_outputs, say, write_frame

    check_outputs(inputs.paths, tables=[output])
    explainer, wanted, _ = load_explainer(inputs, TargetOptions(target=[target] if target else None), restrictions)
    name = Spellings([each.name for each in explainer.schema]).get(feature, feature)
    first, second = [None if text is None else _value(explainer.schema, name, text) for text in (before, after)]
    found = find_effect(explainer, name, first, second, target=wanted, time_limit=time_limit)
    say(found)
    pairs = {"lowest": found.lowest, "highest": found.highest}
    write_frame(lambda: pd.concat(pairs, names=["pair", "side"]), output)


def _value(schema: "Schema", name: Hashable, text: str) -> Any:
    """Read a category or a number. Other text is passed on, to be refused with a suggestion."""
    from cfsolve.cli.files.spelling import Spellings
    from cfsolve.cli.keywords import categories_of

    if categories := categories_of(schema, name):
        return Spellings(categories).get(text, text)
    try:
        return int(text) if text.lstrip("-").isdecimal() else float(text)
    except ValueError:
        return text
