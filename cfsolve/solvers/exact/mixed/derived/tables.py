"""Lays out a batch's derived columns in the arrays that the mixed search reads."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.cells import Cells
from cfsolve.forms.ir.form import Form
from cfsolve.problem.following import Following, is_missing
from cfsolve.problem.layout import Layout
from cfsolve.problem.moves import Problems
from cfsolve.schema.derived import Derived, formula
from cfsolve.schema.features import Numeric
from cfsolve.solvers.exact.mixed.circuit import Circuit
from cfsolve.solvers.exact.mixed.derived import state
from cfsolve.solvers.exact.mixed.derived.state import Formulas, RowValues
from cfsolve.support.jit import Array


class CompiledColumns(NamedTuple):
    """These are the formulas of one layout on one form."""

    program: Formulas
    operations: list[formula.Operation]  # Each node has one.
    usable: Array  # The models take each column's values between these two.


def compile_columns(layout: Layout, form: Form) -> CompiledColumns:
    following = layout.following
    assert following is not None
    columns = np.zeros(len(following.derived), state.COLUMN)
    nodes: list[tuple[int, int, int, float]] = []
    operations: list[formula.Operation] = []
    level_start = dict(
        zip(following.level_numbers, np.cumsum([0, *map(len, following.level_numbers.values())]), strict=False)
    )
    for column, (axis, derived) in zip(columns, following.derived.items(), strict=True):
        own, digits = _without_last_rounding(derived)
        column["node_start"] = first = len(nodes)
        nodes += [_node(each, first, following, level_start) for each in own]
        operations += own
        column["axis"], column["node_stop"], column["is_single"] = (
            axis,
            len(nodes),
            derived.grid.precision is np.float32,
        )
        column["digits"], column["unit"] = digits or 0, 0.0 if digits is None else 10.0**-digits
        block = form.terms.cells.of(axis)
        column["has_terms"] = form.terms.intercept[block].any() or form.terms.slope[block].any()
    table = np.zeros(len(nodes), state.NODE)
    for name, values in zip(("kind", "left", "right", "number"), zip(*nodes, strict=True), strict=True):
        table[name] = values
    sources, codes = list(following.sources.values()), [each.special for each in following.derived.values()]
    for name, lists in (("source", sources), ("code", codes)):
        ends = np.cumsum([0, *map(len, lists)])
        columns[f"{name}_start"], columns[f"{name}_stop"] = ends[:-1], ends[1:]
    listed = np.concatenate(sources, dtype=np.int64)
    level_numbers = np.concatenate([[], *following.level_numbers.values()])
    program = Formulas(table, columns, _sources(layout, listed), listed, level_numbers, np.concatenate([[], *codes]))
    return CompiledColumns(program, operations, np.array([_usable(form, *each) for each in following.derived.items()]))


def _without_last_rounding(derived: Derived) -> tuple[list[formula.Operation], int | None]:
    """A formula that ends by rounding is searched as a rounded column is, which bounds it more tightly."""
    *earlier, last = operations = list(derived.formula.operations)
    if last.kind == formula.ROUND and derived.digits in (None, last.number):
        return earlier, int(last.number)
    return operations, derived.digits


def _node(
    operation: formula.Operation, first: int, following: Following, level_start: Mapping[object, int]
) -> tuple[int, int, int, float]:
    kind, left, right, number, column = operation
    if kind != formula.COLUMN:
        return kind, first + left, first + (left if kind > formula.MAXIMUM else right), number
    axis = following.axis_of[column]
    if axis in following.derived:
        return state.FOLLOWED, list(following.derived).index(axis), 0, 0.0
    return kind, axis, level_start.get(column, 0), 0.0


def _sources(layout: Layout, listed: Array) -> Array:
    sources = np.zeros(len(layout.features), state.SOURCE)
    sources["is_source"][listed] = True
    for f in listed.tolist():
        if isinstance(feature := layout.features[f], Numeric):
            source = sources[f]
            source["is_numeric"], source["is_single"] = True, feature.grid.precision is np.float32
            source["numerator"], source["denominator"] = feature.grid.ratio
    return sources


def _usable(form: Form, axis: int, derived: Derived) -> tuple[float, float]:
    """Return the ends of the finite values that the models take, or refuse what the search cannot follow."""
    if any(curve.feature == axis for curve in form.terms.curves):
        raise UnsupportedModelError(
            f"the derived column {derived.name!r} passes through a curved step on its way to coefficients "
            "(write the curve into its formula, and leave the step out)"
        )
    largest = float(np.finfo(derived.grid.precision).max)
    lows, highs = zip(*(_usable_ends(cells, axis, derived) for cells in (form.cells, form.terms.cells)), strict=True)
    return max(-largest, *lows), min(largest, *highs)


def _usable_ends(cells: Cells, axis: int, derived: Derived) -> tuple[float, float]:
    upper, usable = cells.upper[cells.of(axis)], np.flatnonzero(cells.usable[cells.of(axis)])
    if len(usable) <= usable[-1] - usable[0]:
        raise UnsupportedModelError(f"the pipeline takes only scattered values of the derived column {derived.name!r}")
    return float(np.nextafter(upper[usable[0] - 1], np.inf)), float(upper[usable[-1]])


def row_values(compiled: CompiledColumns, problems: Problems) -> RowValues:
    following, own = problems.layout.following, problems.moves.own
    assert following is not None
    columns = np.zeros((len(own), len(following.derived)), state.ROW_COLUMN)
    for d, (axis, derived) in enumerate(zip(following.derived, problems.action_set.schema.derived, strict=True)):
        column, (low, high) = columns[:, d], derived.allowed_range
        may_keep, least, most = problems.derived_domains.get(axis, (True, low, high))
        column["stored"], column["is_missing"] = own[:, axis], is_missing(derived, own[:, axis])
        column["is_frozen"], column["may_keep"] = column["is_missing"] & derived.in_data, may_keep
        column["least"], column["most"] = max(least, compiled.usable[d, 0]), min(most, compiled.usable[d, 1])
    sources, numbers = np.zeros(own.shape, state.ROW_SOURCE), np.zeros((len(own), len(compiled.operations)))
    for f in set(compiled.program.source_lists.tolist()):
        sources["has_moved"][:, f] = following.has_moved(f, own)
    for position, (kind, _, _, number, name) in enumerate(compiled.operations):
        if kind == formula.CONSTANT:
            numbers[:, position] = number
        elif kind == formula.OLD:
            numbers[:, position] = following.old_numbers(name, own)
        elif kind == formula.COLUMN:
            f = following.axis_of[name]
            numbers[:, position] = following.numbers(name, own[:, f])
            sources["own"][:, f] = np.where(np.isnan(sources["own"][:, f]), np.nan, numbers[:, position])
    return RowValues(columns, sources, numbers)


def with_sources(circuit: Circuit, cells: Cells, program: Formulas) -> Circuit:
    """Return the circuit in which every value of a source counts, even where its own terms and trees are flat."""
    features, is_sloped = circuit.features.copy(), circuit.is_sloped.copy()
    for column in program.columns:
        for f in program.source_lists[column["source_start"] : column["source_stop"]].tolist():
            features["has_terms"][f] |= column["has_terms"]
            is_sloped[cells.of(f)] = True
    return circuit._replace(features=features, is_sloped=is_sloped)
