"""An opaque step has no reader. Only the feature behind each output is traced, and the step is then run on its grid.

That takes the knowledge that each output depends on one feature: from the catalogue, from the step being given only
one, or from the user's word.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.forms.ir.transforms import Guard, Lineage, Transform
from cfsolve.forms.steps import catalogue
from cfsolve.forms.steps.grids import Grids
from cfsolve.forms.steps.injection import DerivedOutput, Injecting
from cfsolve.forms.steps.taps import Tap, comparable
from cfsolve.forms.steps.trials import SILENT, MixedOutputError, Trials
from cfsolve.models.libraries import type_name
from cfsolve.problem.layout import Layout
from cfsolve.support.arrays import Flags, Indices
from cfsolve.support.tables import to_pandas

_UNFOLLOWED = (Transform(flat=True),)


class SilentOutputs(NamedTuple):
    """No allowed value moves these outputs of a step, so their features are unknown. A row's own value still might."""

    tap: Tap
    outputs: Flags
    grids: Grids  # These belong to the numeric features that the step is given.


@dataclass
class Tracing:
    """This is what the tracing of one estimator's steps goes by, and what it finds beside the lineages."""

    layout: Layout
    trials: Trials
    columnwise: bool = False  # The user vouches for their own steps.
    guards: list[Guard] = field(default_factory=list)
    unlisted: list[str] = field(default_factory=list)  # These opaque steps are not in the catalogue.
    vouched: list[str] = field(default_factory=list)  # These are read only on the user's word.
    silent: list[SilentOutputs] = field(default_factory=list)


def trace_opaque(step: Any, lineages: list[Lineage], tracing: Tracing, tap: Tap) -> list[Lineage]:
    """Return the lineages of the outputs of an opaque step, which is fed from `tap`."""
    entry, layout, behind = catalogue.entry_for(step), tracing.layout, tap.after(step)
    derived = _derived_outputs(step)
    if entry is None:
        _require_readable(step, _features(lineages, layout), tracing, behind)
    table = tracing.trials.table(behind, tracing.trials.base[None])
    names = _column_names(table, None if entry is None else step)
    outputs: list[Lineage | None] = [derived[j].lineage if j in derived else None for j in range(len(names))]
    touched = lineages
    if entry is not None:
        given = to_pandas(tracing.trials.table(tap, tracing.trials.base[None]))
        own_names = list(given.columns) if isinstance(given, pd.DataFrame) else catalogue.input_names(step)
        inputs = dict(zip(own_names, lineages, strict=False))
        if len(inputs) == len(lineages) and len(set(names)) == len(names):
            touched = [each for name, each in inputs.items() if entry.touched is None or name in entry.touched]
            outputs = _by_name(entry, inputs, names, layout, behind)
    tracing.guards += [Guard(lineage, id(step)) for lineage in lineages]
    tracing.guards += [Guard(lineage, id(step), is_opaque=True) for lineage in touched]
    wanted = np.array([lineage is None for lineage in outputs], dtype=np.bool_)
    if wanted.any():
        features = _features(touched, layout)
        behind_feature = {f: [each for each in touched if layout.feature_of.get(each.source) == f] for f in features}
        sources = _sources(step, names, features, wanted, tracing, behind, is_vouched=entry is None)
        for j in np.flatnonzero(wanted).tolist():
            outputs[j] = output_of(behind_feature[int(sources[j])], layout, (behind, j))
    return [lineage for lineage in outputs if lineage is not None]


def _derived_outputs(step: Any) -> Mapping[int, DerivedOutput]:
    return step.outputs if isinstance(step, Injecting) else {}


def _is_just_formulas(step: Any, features: list[int], tracing: Tracing, behind: Tap) -> bool:
    """Say whether every output of a step is a derived column, and the step is given nothing but their sources."""
    derived = _derived_outputs(step)
    if not derived or len(derived) < tracing.trials.outputs(behind, tracing.trials.base[None]).shape[1]:
        return False
    return set(features) <= {tracing.layout.feature_of[name] for each in derived.values() for name in each.sources}


def _features(lineages: Sequence[Lineage], layout: Layout) -> list[int]:
    return sorted({layout.feature_of[lineage.source] for lineage in lineages})


def _column_names(table: Any, listed_step: Any) -> list[Hashable]:
    """Name the columns of a step's output, by their positions if nothing else does."""
    table = to_pandas(table)
    if isinstance(table, pd.DataFrame):
        return list(table.columns)
    return list(range(comparable(table).shape[1])) if listed_step is None else catalogue.output_names(listed_step)


def _by_name(
    entry: catalogue.Entry, inputs: Mapping[Hashable, Lineage], names: list[Hashable], layout: Layout, behind: Tap
) -> list[Lineage | None]:
    """Trace the outputs whose names say where they come from. A step that makes up names may reuse an input's."""
    keeps_names = all(name in inputs or name in entry.published for name in names)
    outputs: list[Lineage | None] = []
    for j, name in enumerate(names):
        if name in entry.published:
            source, transform = entry.published[name]
            outputs.append(inputs[source].then(transform).tapped_at((behind, j)))
        elif name in inputs and entry.touched is not None and name not in entry.touched:
            outputs.append(inputs[name])
        else:
            outputs.append(output_of([inputs[name]], layout, (behind, j)) if keeps_names else None)
    return outputs


def output_of(inputs: Sequence[Lineage], layout: Layout, place: tuple[Tap, int]) -> Lineage:
    """Describe any function of columns of one feature. Where those are all flat, so is it, and no grid is run."""
    source = inputs[0].source
    is_flat = layout.feature_of[source] in layout.levels or all(each.is_flat and not each.tap for each in inputs)
    return Lineage(source, _UNFOLLOWED, None if is_flat else place)


def _sources(
    step: Any,
    names: list[Hashable],
    features: list[int],
    wanted: Flags,
    tracing: Tracing,
    behind: Tap,
    is_vouched: bool,
) -> Indices:
    """Find the feature behind each wanted output. Any will do for one that stays silent."""
    if len(features) == 1:
        return np.full(len(wanted), features[0])
    try:
        sources = tracing.trials.sources(behind, features, wanted)
    except MixedOutputError as error:
        mixing = _mixing(error, names, tracing.layout)
        if not is_vouched:
            _refuse(step, f": {mixing}")
        raise CfsolveError(
            f"columnwise=True does not hold for the pipeline step {step_name(step)}: {mixing}. "
            "Declare that output under derived, or leave columnwise out, to search the model as a black box."
        ) from None
    if (silent := wanted & (sources == SILENT)).any():
        tracing.silent.append(SilentOutputs(behind, silent, Grids(tracing.layout, features)))
    # A category is the cheapest stand-in, since it has no grid.
    return np.where(sources == SILENT, max(features, key=tracing.layout.levels.__contains__), sources)


def _require_readable(step: Any, features: list[int], tracing: Tracing, behind: Tap) -> None:
    """Refuse a step outside the catalogue, unless it is given one feature or vouched for, and works row by row."""
    if _is_just_formulas(step, features, tracing, behind):
        return
    is_own = (
        isinstance(step, Injecting) or type(step) is FunctionTransformer or type_name(step)[0] not in catalogue.PACKAGES
    )
    if len(features) > 1 and not is_own:
        _refuse(step)
    try:
        is_row_wise = tracing.trials.is_row_wise(behind)
        advice = (
            _advice(step, features, tracing, behind)
            if is_row_wise and len(features) > 1 and not tracing.columnwise
            else ""
        )
    except UnsupportedModelError as error:
        _refuse(step, f": {error}")
    if not is_row_wise:
        _refuse(step, ": its output for a row is random, or depends on the other rows")
    if advice:
        _refuse(step, advice)
    tracing.unlisted.append(step_name(step))
    if len(features) > 1:
        tracing.vouched.append(step_name(step))


def _advice(step: Any, features: list[int], tracing: Tracing, behind: Tap) -> str:
    """Say what the trials suggest about a step that the user has not vouched for."""
    names = _column_names(tracing.trials.table(behind, tracing.trials.base[None]), None)
    wanted = np.array([j not in _derived_outputs(step) for j in range(len(names))], dtype=np.bool_)
    try:
        tracing.trials.sources(behind, features, wanted, thorough=False)
    except MixedOutputError as error:
        return f": {_mixing(error, names, tracing.layout)}"
    return " (each of its outputs seems to depend on one column; if that is so, pass columnwise=True)"


def _mixing(error: MixedOutputError, names: list[Hashable], layout: Layout) -> str:
    first, second = (layout.features[f].name for f in error.features)
    return f"its output {names[error.output]!r} depends on both {first!r} and {second!r}"


def step_name(step: Any) -> str:
    if isinstance(step, Injecting):
        return step_name(step.step)
    if type(step) is FunctionTransformer:
        return f"FunctionTransformer({getattr(step.func, '__name__', type(step.func).__name__)})"
    return type(step).__name__


def _refuse(step: Any, reason: str = "") -> NoReturn:
    raise UnsupportedModelError(f"the pipeline step {step_name(step)} cannot be read exactly{reason}")
