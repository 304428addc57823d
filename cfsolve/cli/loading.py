"""Turns a command's options into an explainer, its rows and its target."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from cfsolve.cli.data import schema_from_data, with_declared
from cfsolve.cli.files.expectations import Expectations, from_schema
from cfsolve.cli.files.model_inputs import expected_by, named_inputs
from cfsolve.cli.files.models import load_models
from cfsolve.cli.files.readers import read_table
from cfsolve.cli.files.schema_fit import with_model_categories, with_model_names
from cfsolve.cli.files.spelling import Spellings
from cfsolve.cli.files.values import read_columns, read_keys
from cfsolve.cli.keywords import categories_of, restrict_schema
from cfsolve.cli.options import Inputs, ModelOptions, Restrictions, TargetOptions
from cfsolve.errors import CfsolveError, suggestion
from cfsolve.explain.explainer import Explainer
from cfsolve.models.adapters import as_estimator
from cfsolve.models.libraries.base import Adapter
from cfsolve.models.networks.network import Network
from cfsolve.problem.target import Between, Probability, Target, as_target
from cfsolve.schema import Schema
from cfsolve.support.text import tidy


@dataclass(frozen=True)
class Request:
    """A request is what a command was asked, with its files read."""

    explainer: Explainer
    rows: pd.DataFrame  # The index is the --id column, or else "row", which counts from 0.
    target: Target
    sensitive: list[Hashable]  # These are columns of `rows`, or groups of them.
    inputs: Inputs
    expected: Expectations

    def read_candidates(self, path: Path) -> pd.DataFrame:
        """Read a file of another tool's changed rows, each under the key of the row that it is for."""
        candidates = _read_rows(path, self.inputs, list(self.explainer.schema.dtypes), self.expected)
        if self.inputs.id is None and len(candidates) != len(self.rows):
            raise CfsolveError(
                f"There are {len(self.rows)} rows, but {len(candidates)} candidates in {str(path)!r}, so they cannot "
                "be matched line by line. Give both files a key column, and name it with --id."
            )
        keys = Spellings(self.rows.index)
        return candidates.rename(index=lambda key: keys.get(key, key))


def load(
    inputs: Inputs, target_options: TargetOptions, restrictions: Restrictions, sensitive: Iterable[str] = ()
) -> Request:
    """Read the files. The rows get the schema's columns and the `sensitive` ones, which the model need not use."""
    explainer, target, expected = load_explainer(inputs, target_options, restrictions)
    groups = [feature.name for feature in explainer.schema if feature.name not in expected]
    known = Spellings([*expected, *groups])
    names = [known.get(name, tidy(name)) for name in sensitive]
    columns = [*explainer.schema.dtypes, *names]
    rows = _read_rows(inputs.rows, inputs, columns, with_declared(expected, columns, restrictions), optional=groups)
    if not len(rows):
        raise CfsolveError(f"{str(inputs.rows)!r} has a header but no rows. Add the rows to ask about.")
    return Request(explainer, rows, target, names, inputs, expected)


def load_explainer(
    inputs: ModelOptions, target_options: TargetOptions, restrictions: Restrictions
) -> tuple[Explainer, Target, Expectations]:
    """Read the models and the schema. The expectations have an entry for each column, even one that no model takes."""
    if (inputs.data is None) == (inputs.schema is None):
        raise CfsolveError("Give one of --data, with the training data, and --schema, with a schema file.")
    cost, plausibility = (inputs.cost, inputs.plausibility) if isinstance(inputs, Inputs) else ("range", None)
    models = load_models(inputs.models, inputs.allow_pickle)
    detectors = load_models([plausibility] if plausibility else [], inputs.allow_pickle)
    # An ONNX file does not say whether its one output is a logit or a quantity, but asking for a class does.
    is_logit = isinstance(models[0], Network) and not hasattr(models[0], "classes_") and bool(target_options.target)
    classes = [0, 1] if is_logit else None
    first = as_estimator(models[0], classes)
    # Ends without a class are about a scorecard's points.
    has_points = isinstance(first, Adapter) and first.for_numbers is not None and not target_options.target
    target = _target(target_options, None if has_points else getattr(first, "classes_", None))
    schema = _schema(inputs, models + detectors, restrictions)
    by_models = expected_by(models + detectors, list(schema.dtypes), partial(categories_of, schema))
    schema = with_model_categories(schema, by_models)
    expected = from_schema(schema, by_models)
    model = models if len(models) > 1 else models[0]
    explainer = Explainer(
        model,
        schema,
        cost,
        classes=classes,
        plausibility=detectors[0] if detectors else None,
        columnwise=inputs.columnwise,
    )
    return explainer, target, expected


def _schema(inputs: ModelOptions, models: Sequence[Any], restrictions: Restrictions) -> Schema:
    if inputs.data is not None:
        return schema_from_data(
            inputs.data, models, restrictions, inputs, inputs.id if isinstance(inputs, Inputs) else None
        )
    assert inputs.schema is not None
    schema = restrict_schema(Schema.load(inputs.schema), restrictions)
    return with_model_names(schema, [name for model in models for name in named_inputs(model) or ()])


def _read_rows(
    path: Path, inputs: Inputs, columns: list[Hashable], expected: Expectations, optional: Sequence[Hashable] = ()
) -> pd.DataFrame:
    table = read_table(path, columns, inputs.encoding, inputs.sheet)
    needed = [column for column in columns if column not in optional or table.locate([column])]
    positions = table.require(needed, "Add it, with empty cells where the value is unknown.")
    rows = read_columns(table, positions, expected, inputs.decimal)
    if inputs.id is None:
        return rows.rename_axis("row")
    return rows.set_axis(read_keys(table, table.named_column(inputs.id, "--id")).rename(inputs.id))


def _target(target_options: TargetOptions, classes: Any) -> Target:
    if target_options.between and (target_options.at_least, target_options.at_most) != (None, None):
        raise CfsolveError("--between sets both ends. Leave out --at-least and --at-most.")
    ends = target_options.between or (target_options.at_least, target_options.at_most)
    limited = ends != (None, None)
    if not target_options.target:
        if limited and classes is not None:
            raise CfsolveError("The model predicts classes. Give --target to say whose probability is limited.")
        return Between(*ends) if limited else None
    labels = [] if classes is None else pd.Index(classes).tolist()
    if classes is None and not limited:
        raise CfsolveError("The model has no classes. Give --between, --at-least or --at-most in place of --target.")
    spellings = Spellings(labels)
    for text in target_options.target:
        if spellings.get(text) is None:
            advice = suggestion(text, labels) if labels else "Leave it out, to limit the predicted number."
            raise CfsolveError(f"--target is {text!r}, which is not a class of the model. {advice}")
    wanted = as_target([spellings.get(text) for text in target_options.target])
    return Probability(wanted, *ends) if limited else wanted
