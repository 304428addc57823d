"""Finds the outputs of pipeline steps that are derived columns, and holds those steps to the formulas."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import FeatureUnion, Pipeline

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.forms.readers import read
from cfsolve.forms.steps import catalogue, is_opaque
from cfsolve.forms.steps.injection import DerivedOutput, Injecting, with_injections
from cfsolve.forms.steps.opaque import step_name
from cfsolve.forms.steps.taps import Tap, comparable, refusing_failures
from cfsolve.models.predictor import Predictor
from cfsolve.problem.layout import Layout, Points, differs
from cfsolve.schema import Derived, Numeric, Schema
from cfsolve.schema.derived.data import rounding_error
from cfsolve.support.arrays import Flags, Floats
from cfsolve.support.tables import to_pandas
from cfsolve.support.text import show

_ROWS = 2000


class _Match(NamedTuple):
    """One output of a step, behind which is the tap `behind`, is a derived column."""

    predictor: Predictor
    step: Any
    behind: Tap
    position: int
    output: DerivedOutput


class DerivedOutputs:
    """These are the derived outputs of some models' steps. A contradicted or unused formula is refused."""

    def __init__(self, predictors: Sequence[Predictor], schema: Schema, layout: Layout) -> None:
        self._predictors, self._layout = predictors, layout
        self._derived = {len(schema.features) + d: each for d, each in enumerate(schema.derived)}
        self._matches: list[_Match] = []
        self._refusal = ""
        self._sample = _sample(layout)
        try:
            for predictor in predictors:
                for step, tap in _opaque_steps_of(predictor.model):
                    self._match(predictor, step, tap)
        except UnsupportedModelError as error:
            self._refusal = str(error)
        else:
            _refuse_unused(schema, {match.output.name for match in self._matches})

    def readable_predictors(self) -> list[Predictor]:
        """Return the models with free derived outputs, or raise if some step does not compute just its formula."""
        if self._refusal:
            raise UnsupportedModelError(self._refusal)
        readable = []
        for predictor in self._predictors:
            steps: dict[int, tuple[Any, dict[int, DerivedOutput]]] = {}
            for match in self._matches:
                if match.predictor is predictor:
                    steps.setdefault(id(match.step), (match.step, {}))[1][match.position] = match.output
            readable.append(with_injections(predictor, [Injecting(*each) for each in steps.values()]))
        return readable

    def require_held(self, layout: Layout, own: Points) -> None:
        """Refuse rows for which a formula has no value, unless the step too gives a missing one there."""
        for predictor, step, behind, position, output in self._matches:
            if self._derived[output.axis].in_data or not (odd := np.isnan(own[:, output.axis])).any():
                continue
            with refusing_failures():
                given = comparable(behind.read(predictor.inputs(layout, own[odd])), [position])
            if not np.isnan(given).all():
                raise UnsupportedModelError(
                    f"the pipeline step {step_name(step)} gives {output.name!r} a value where its formula gives none"
                )

    def _match(self, predictor: Predictor, step: Any, tap: Tap) -> None:
        """Match a step's outputs by their names or, if it has one output and just a column's sources, by those."""
        with refusing_failures():
            given = to_pandas(tap.read(predictor.inputs(self._layout, self._sample)))
            inputs = list(given.columns) if isinstance(given, pd.DataFrame) else None
            table = to_pandas(tap.after(step).read(predictor.inputs(self._layout, self._sample)))
            values = comparable(table)
        names = _output_names(step, table, values.shape[1])
        for axis, derived in self._derived.items():
            is_lone = values.shape[1] == 1 and not derived.in_data and not set(names) & set(self._layout.feature_of)
            if derived.name in names:
                position = names.index(derived.name)
            elif is_lone and (
                set(inputs) == set(derived.sources) and self._is_only_reader(derived)
                if inputs is not None and set(inputs) <= set(self._layout.position)
                else not _contradicts(values[:, 0], self._sample[:, axis]).any()
            ):
                position = 0
            else:
                continue
            dtype = table.dtypes.iloc[position] if isinstance(table, pd.DataFrame) else np.asarray(table).dtype
            output = DerivedOutput(derived.name, axis, derived.sources, dtype == np.float32)
            is_new = not derived.in_data and derived.name not in (inputs or ())
            if self._agrees(step, derived, output, values[:, position], is_new) or is_new:
                self._matches.append(_Match(predictor, step, tap.after(step), position, output))

    def _is_only_reader(self, derived: Derived) -> bool:
        return sum(set(each.sources) == set(derived.sources) for each in self._derived.values()) == 1

    def _agrees(self, step: Any, derived: Derived, output: DerivedOutput, given: Floats, is_new: bool) -> bool:
        """Say whether an output is the column bit for bit. One that `is_new` must be, for the model to be read."""
        due = self._sample[:, output.axis]
        is_same = not differs(given, due.astype(np.float32) if output.is_single else due).any()
        if is_same and (not output.is_single or np.float32 in self._layout.dtypes.values()):
            return True
        if is_new and (wrong := np.flatnonzero(_contradicts(given, due))).size:
            row = self._layout.values_by_column(self._sample[wrong[0]])
            raise CfsolveError(
                f"The pipeline step {step_name(step)} contradicts {show(derived.name)} = {show(derived.formula.text)}. "
                f"For a row with {', '.join(f'{show(name)} = {show(row[name])}' for name in derived.sources)} it gives "
                f"{given[wrong[0]]:.10g}, and the formula gives {due[wrong[0]]:.10g}. Correct the formula."
            )
        if is_new:
            self._refusal = (
                f"the pipeline step {step_name(step)} rounds {derived.name!r} otherwise than its formula does "
                "(write the formula with the step's own rounding and order of operations)"
            )
        return False


def _contradicts(given: Floats, due: Floats) -> Flags:
    return ~(np.abs(given - due) <= rounding_error(given[np.isfinite(given)], due))


def _output_names(step: Any, table: Any, count: int) -> list[Hashable]:
    if isinstance(table, pd.DataFrame):
        return list(table.columns)
    with suppress(Exception):  # Few steps of a user's own can name their outputs.
        if len(names := list(step.get_feature_names_out())) == count:
            return names
    return [None] * count


def _opaque_steps_of(model: Any) -> Iterator[tuple[Any, Tap]]:
    """Yield each step that could compute a derived column, with the tap in front of it."""
    try:
        chains = [steps for steps, _ in read(model).members()]
    except Exception:  # A model that cannot be read may still have steps.
        chains = [[step for _, step in model.steps[:-1]]] if isinstance(model, Pipeline) else []
    start = Tap()
    for steps in chains:
        yield from _opaque_steps(steps, start)


def _opaque_steps(steps: Iterable[Any], tap: Tap) -> Iterator[tuple[Any, Tap]]:
    for step in steps:
        if isinstance(step, Pipeline):
            yield from _opaque_steps([each for _, each in step.steps], tap)
        elif isinstance(step, FrozenEstimator):
            yield from _opaque_steps([step.estimator], tap)
        elif isinstance(step, FeatureUnion):
            for _, branch in step.transformer_list:
                yield from _opaque_steps([branch], tap)
        elif isinstance(step, ColumnTransformer):
            for name, branch, _ in step.transformers_:
                if step._transformer_to_input_indices[name]:
                    yield from _opaque_steps([branch], tap.into(step, name))
        elif is_opaque(step) and catalogue.entry_for(step) is None:
            yield step, tap
        tap = tap.after(step)


def _sample(layout: Layout) -> Points:
    """Return rows of usual and of extreme allowed values, for which every formula has a value."""
    random, points = np.random.default_rng(0), np.empty((_ROWS, len(layout.features)))
    for f, feature in enumerate(layout.features):
        if isinstance(feature, Numeric):
            usual, ends = feature.grid.floor(feature.percentiles[1:]), np.array(feature.index_bounds)
            indices = np.where(random.random(_ROWS) < 0.1, random.choice(ends, _ROWS), random.choice(usual, _ROWS))
            points[:, f] = feature.grid.values(feature.past_holes(indices, 1))
        else:
            points[:, f] = random.integers(len(layout.levels[f]), size=_ROWS)
    assert layout.following is not None
    layout.following.begin(points)
    return points[~np.isnan(points).any(axis=1)]


def _refuse_unused(schema: Schema, made: set[Hashable]) -> None:
    read = made.union(*(rule.columns for rule in schema.rules))
    for derived in reversed(schema.derived):
        if derived.in_data or derived.is_bounded or derived.name in read:
            read.update(column for column, _ in derived.formula.operands)
        else:
            raise CfsolveError(
                f"Nothing uses the derived name {derived.name!r}: it is no column of the data, no step of the pipeline "
                "gives an output of that name, and no rule or bound reads it. Check its spelling, or leave it out."
            )
