"""Evaluates the derived columns while each source is confined to a range of ranks, which may be a single one."""

import numpy as np

from cfsolve.problem.moves import KEEP
from cfsolve.schema.derived.formula import COLUMN, CONSTANT, OLD
from cfsolve.solvers.exact.mixed.derived.intervals import (
    ROUNDING,
    SINGLE_ROUNDING,
    chain_slopes,
    enclose,
    is_constant,
    round_to,
    size_of,
)
from cfsolve.solvers.exact.mixed.derived.state import FOLLOWED, Formulas
from cfsolve.solvers.exact.mixed.runs import index_at, run_at
from cfsolve.solvers.exact.mixed.state import Runs
from cfsolve.support.jit import Array, Record, kernel, subroutine


@kernel
def sources_of(column: Record) -> slice:
    """Say where a column's sources are in `source_lists`."""
    return slice(column.source_start, column.source_stop)


@subroutine
def reads(source_lists: Array, column: Record, f: int) -> bool:
    is_read = False
    for position in range(column.source_start, column.source_stop):
        is_read |= source_lists[position] == f
    return is_read


@subroutine
def number_at(source: Record, run: Record, rank: int) -> float:
    """Return a numeric source's value, bit for bit as a point has it."""
    if run.first == KEEP:
        return source.own
    value = index_at(run, rank) * source.numerator / source.denominator
    return np.float64(np.float32(value)) if source.is_single else value


@subroutine
def confine(source: Record, runs: Runs, f: int, first: int, last: int) -> None:
    """Confine a source to some ranks. A missing value counts among its numbers only where it is alone."""
    source.first, source.last = first, last
    if source.is_numeric:
        source.low = source.high = number_at(source, runs.runs[run_at(runs, f, first)], first)
        if first < last:
            source.high = np.fmax(source.high, number_at(source, runs.runs[run_at(runs, f, last)], last))
            if first == source.keep:  # Where the other ranks are fills, it is out of their order.
                source.low = np.fmin(source.low, number_at(source, runs.runs[run_at(runs, f, first + 1)], first + 1))


@subroutine
def stored_as(column: Record, value: float) -> float:
    """Round and cast a formula's value as its column does."""
    if column.unit > 0:
        value = round_to(value, column.digits)
    return np.float64(np.float32(value)) if column.is_single else value


@kernel
def blur(column: Record, size: float) -> float:
    """Bound how far `stored_as` moves a value of this size."""
    return column.unit / 2 + (SINGLE_ROUNDING if column.is_single else ROUNDING) * (size + column.unit)


@subroutine
def admits(codes: Array, column: Record, value: float) -> bool:
    """Say whether a column may have this value, where it follows its sources."""
    is_allowed = column.least <= value <= column.most
    for position in range(column.code_start, column.code_stop):
        is_allowed &= value != codes[position]
    return is_allowed or (column.may_keep and value == column.stored)


@kernel
def point_value(program: Formulas, column: Record) -> tuple[float, bool]:
    """Return the value of a column that was evaluated on single ranks, and whether it is allowed."""
    if column.may_follow:
        return column.image_low, admits(program.codes, column, column.image_low)
    return column.stored, column.may_keep


@subroutine
def evaluate_columns(program: Formulas, runs: Runs, moving: int, only_its_readers: bool) -> None:
    """Find the columns' images on the sources' ranks, and their slopes in the source `moving`."""
    for column in program.columns:
        if not only_its_readers or reads(program.source_lists, column, moving):
            _evaluate(program, runs, column, moving)


@kernel
def _evaluate(program: Formulas, runs: Runs, column: Record, moving: int) -> None:
    nodes, may_stay, may_move = program.nodes, True, False
    for f in program.source_lists[sources_of(column)]:
        source = program.sources[f]
        may_stay &= not source.has_moved and source.first <= source.keep <= source.last
        may_move |= source.first < source.last
    is_regular, is_missing, may_be_missing = True, column.is_frozen, False
    for position in range(column.node_start, column.node_stop):
        node = nodes[position]
        if node.kind == COLUMN:
            may_be_missing |= _read_source(program, runs, node, node.left == moving)
        elif node.kind == FOLLOWED:
            earlier = program.columns[node.left]
            _read_column(node, earlier, nodes[earlier.node_stop - 1])
            is_regular &= earlier.is_regular
            may_be_missing |= earlier.may_stay and earlier.is_missing
        elif node.kind not in (CONSTANT, OLD) and is_regular:
            is_regular = enclose(node, nodes[node.left], nodes[node.right])
            chain_slopes(node, nodes[node.left], nodes[node.right])
        is_missing |= node.kind <= OLD and np.isnan(node.low)
    column.may_stay = may_stay or is_missing or may_be_missing
    column.may_follow = not is_missing and (may_move or not may_stay)
    column.is_regular = is_regular or not column.may_follow
    root = nodes[column.node_stop - 1]
    column.image_low = stored_as(column, root.low) if is_regular else -np.inf
    column.image_high = stored_as(column, root.high) if is_regular else np.inf


@kernel
def _read_source(program: Formulas, runs: Runs, node: Record, is_moving: bool) -> bool:
    """Set a node that reads a feature, and say whether it may be missing. A level's slope is its whole shift."""
    source = program.sources[node.left]
    may_keep = source.first <= source.keep <= source.last
    if source.is_numeric:
        node.low, node.high = source.low, source.high
        node.least_slope = node.most_slope = 1.0 if is_moving else 0.0
        node.noise = 0.0 if is_constant(node) else (SINGLE_ROUNDING if source.is_single else ROUNDING) * size_of(node)
        return may_keep and np.isnan(source.own)
    node.low = node.high = np.nan
    for rank in range(source.first, source.last + 1):
        code = runs.runs[runs.start[node.left] + rank].first
        value = node.number if code == KEEP else program.level_numbers[node.right + code]
        node.low, node.high = np.fmin(node.low, value), np.fmax(node.high, value)
    node.least_slope = node.most_slope = node.low - node.centre if is_moving else 0.0
    node.noise = 0.0
    return may_keep and np.isnan(node.number)


@kernel
def _read_column(node: Record, earlier: Record, root: Record) -> None:
    """Set a node that reads an earlier column, whose jump from its stored value is noise."""
    stored = np.nan if earlier.is_missing else earlier.stored
    node.low = node.high = stored
    node.least_slope = node.most_slope = node.noise = 0.0
    if not earlier.may_follow:
        return
    node.low, node.high = earlier.image_low, earlier.image_high
    if earlier.may_stay:
        node.low, node.high = np.fmin(node.low, stored), np.fmax(node.high, stored)
    node.least_slope, node.most_slope = root.least_slope, root.most_slope
    node.noise = root.noise + blur(earlier, size_of(node)) + abs(root.centre - node.centre)


@subroutine
def evaluate_point(program: Formulas, runs: Runs, sides: Array, is_trial: bool) -> None:
    """Evaluate the columns at the anchor, or at the plan being tried."""
    for f in range(len(sides)):
        if program.sources[f].is_source:
            rank = sides[f].trial if is_trial else sides[f].rank
            confine(program.sources[f], runs, f, rank, rank)
    evaluate_columns(program, runs, -1, False)


@subroutine
def evaluate_box(program: Formulas, runs: Runs) -> None:
    """Evaluate the columns on all the affordable ranks."""
    for f in range(len(program.sources)):
        source = program.sources[f]
        if source.is_source:
            confine(source, runs, f, source.reach_low, source.reach_high)
    evaluate_columns(program, runs, -1, False)


@kernel
def allowed_range(column: Record, low: float, high: float) -> tuple[float, float]:
    """Return the ends of the values that a column may have, if those that it follows to are between these."""
    least, most = np.inf, -np.inf
    if column.may_follow and low <= column.most and high >= column.least and column.least <= column.most:
        least, most = max(low, column.least), min(high, column.most)
    if column.may_keep and not column.is_missing and (column.may_stay or low <= column.stored <= high):
        least, most = min(least, column.stored), max(most, column.stored)
    return least, most
