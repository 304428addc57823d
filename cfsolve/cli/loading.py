"""From a command's options to an explainer, its rows and its target."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cfsolve.cli.keywords import infer_schema, restrict_schema
from cfsolve.cli.options import Goal, Inputs, Restrictions
from cfsolve.cli.output import check_output
from cfsolve.errors import CfsolveError
from cfsolve.explainer import Explainer
from cfsolve.io.models import load_model
from cfsolve.io.spelling import Spellings
from cfsolve.io.tables import read_table
from cfsolve.schema import Schema
from cfsolve.target import Between, Probability, Target


@dataclass(frozen=True)
class Job:
    explainer: Explainer
    rows: pd.DataFrame  # indexed by the --id column, or else by "row", from 0
    target: Target
    inputs: Inputs

    def read_rows(self, path: Path) -> pd.DataFrame:
        """Another file of rows, read and indexed as the first."""
        return _read_rows(path, self.inputs)


def load(
    inputs: Inputs,
    goal: Goal,
    restrictions: Restrictions,
    *,
    outputs: Iterable[Path | None] = (),
    other_inputs: Iterable[Path | None] = (),
    extra_columns: Iterable[str] = (),
) -> Job:
    """`outputs` are checked against every input before any work.

    The rows hold the schema's columns, and also `extra_columns`, which the model need not use.
    """
    paths = [*inputs.paths, *filter(None, other_inputs)]
    for output in filter(None, outputs):
        check_output(output, paths)
    if (inputs.data is None) == (inputs.schema is None):
        raise CfsolveError("Give either --data, with the training data, or --schema, with a schema file.")
    models = [load_model(path, inputs.allow_pickle) for path in inputs.models]
    detector = load_model(inputs.plausibility, inputs.allow_pickle) if inputs.plausibility else None
    if inputs.schema is not None:
        schema = restrict_schema(Schema.load(inputs.schema), restrictions)
    else:
        assert inputs.data is not None
        schema = infer_schema(read_table(inputs.data), restrictions)
    explainer = Explainer(models if len(models) > 1 else models[0], schema, inputs.cost, plausibility=detector)
    return Job(explainer, _read_rows(inputs.rows, inputs), _target(goal, models[0]), inputs)


def _read_rows(path: Path, inputs: Inputs) -> pd.DataFrame:
    rows = read_table(path)
    return rows.set_index(inputs.id, drop=False) if inputs.id else rows.rename_axis("row")


def _target(goal: Goal, model: Any) -> Target:
    ends = goal.between or (goal.at_least, goal.at_most)
    if goal.target is None:
        return None if ends == (None, None) else Between(*ends)
    label = Spellings(model.classes_.tolist()).get(goal.target, goal.target)
    return label if ends == (None, None) else Probability(label, *ends)
