"""From a command's options to an explainer, its rows and its target."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cfsolve.cli.data import schema_from_data, with_declared
from cfsolve.cli.keywords import categories_of, restrict_schema
from cfsolve.cli.options import Goal, Inputs, Restrictions
from cfsolve.cli.output import check_outputs
from cfsolve.errors import CfsolveError, suggestion
from cfsolve.explainer import Explainer
from cfsolve.io.expectations import Expectations, fitted_to_model, from_schema
from cfsolve.io.model_inputs import expected_by
from cfsolve.io.models import load_models
from cfsolve.io.readers import read_table
from cfsolve.io.spelling import Spellings, tidy
from cfsolve.io.values import read_columns, read_keys
from cfsolve.models.boosters import as_estimator
from cfsolve.schema import Schema
from cfsolve.target import Between, Probability, Target


@dataclass(frozen=True)
class Job:
    explainer: Explainer
    rows: pd.DataFrame  # indexed by the --id column, or else by "row", from 0
    target: Target
    extra_columns: list[Hashable]  # as `rows` spells them
    inputs: Inputs
    expected: Expectations

    def read_rows(self, path: Path) -> pd.DataFrame:
        """Another file of rows, read and indexed as the first."""
        return _read_rows(path, self.inputs, list(self.explainer.schema.dtypes), self.expected)


def load(
    inputs: Inputs,
    goal: Goal,
    restrictions: Restrictions,
    *,
    outputs: Iterable[Path | None] = (),
    other_inputs: Iterable[Path | None] = (),
    extra_columns: Iterable[str] = (),
) -> Job:
    """`outputs` are the tables to be written. They are checked against every input before any work.

    The rows hold the schema's columns, and also `extra_columns`, which the model need not use.
    """
    check_outputs(list(filter(None, outputs)), [*inputs.paths, *filter(None, other_inputs)])
    if (inputs.data is None) == (inputs.schema is None):
        raise CfsolveError("Give one of --data, with the training data, and --schema, with a schema file.")
    models = load_models(inputs.models, inputs.allow_pickle)
    detectors = load_models(filter(None, [inputs.plausibility]), inputs.allow_pickle)
    target = _target(goal, getattr(as_estimator(models[0]), "classes_", None))
    schema = _schema(inputs, models + detectors, restrictions)
    by_models = expected_by(models + detectors, list(schema.dtypes), partial(categories_of, schema))
    schema = fitted_to_model(schema, by_models)
    expected = from_schema(schema, by_models)
    model = models if len(models) > 1 else models[0]
    explainer = Explainer(model, schema, inputs.cost, plausibility=next(iter(detectors), None))
    known = Spellings(schema.dtypes)
    extras = [known.get(name, tidy(name)) for name in extra_columns]
    columns = [*explainer.schema.dtypes, *extras]
    rows = _read_rows(inputs.rows, inputs, columns, with_declared(expected, columns, restrictions))
    if not len(rows):
        raise CfsolveError(f"{str(inputs.rows)!r} has a header but no rows. Add the rows to ask about.")
    return Job(explainer, rows, target, extras, inputs, expected)


def _schema(inputs: Inputs, models: Sequence[Any], restrictions: Restrictions) -> Schema:
    if inputs.data is not None:
        return schema_from_data(inputs.data, models, restrictions, inputs, inputs.id)
    assert inputs.schema is not None
    return restrict_schema(Schema.load(inputs.schema), restrictions)


def _read_rows(path: Path, inputs: Inputs, columns: list[Hashable], expected: Expectations) -> pd.DataFrame:
    table = read_table(path, columns, inputs.encoding, inputs.sheet)
    positions = table.require(columns, "Add it, with empty cells where the value is unknown.")
    rows = read_columns(table, positions, expected, inputs.decimal)
    if inputs.id is None:
        return rows.rename_axis("row")
    return rows.set_axis(read_keys(table, table.named_column(inputs.id, "--id")).rename(inputs.id))


def _target(goal: Goal, classes: Any) -> Target:
    if goal.between and (goal.at_least, goal.at_most) != (None, None):
        raise CfsolveError("--between sets both ends. Leave out --at-least and --at-most.")
    ends = goal.between or (goal.at_least, goal.at_most)
    limited = ends != (None, None)
    if goal.target is None:
        if limited and classes is not None:
            raise CfsolveError("The model predicts classes. Give --target to say whose probability is limited.")
        return Between(*ends) if limited else None
    labels = [] if classes is None else pd.Index(classes).tolist()
    if classes is None and not limited:
        raise CfsolveError("The model has no classes. Give --between, --at-least or --at-most in place of --target.")
    label = Spellings(labels).get(goal.target)
    if label is None:
        advice = suggestion(goal.target, labels) if labels else "Leave it out, to limit the predicted number."
        raise CfsolveError(f"--target is {goal.target!r}, which is not a class of the model. {advice}")
    return Probability(label, *ends) if limited else label
