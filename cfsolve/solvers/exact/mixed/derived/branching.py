"""Chooses where to split a source, so that a derived column comes to lie on one side of whatever it straddles."""

import numpy as np

from cfsolve.forms.ir.cells import cell_of
from cfsolve.solvers.exact.mixed.derived.images import (
    confine,
    evaluate_columns,
    evaluate_point,
    point_value,
    reads,
    sources_of,
)
from cfsolve.solvers.exact.mixed.derived.placing import tree_cell, varies
from cfsolve.solvers.exact.mixed.derived.state import Derivation, Formulas
from cfsolve.solvers.exact.mixed.leaves import Forest
from cfsolve.solvers.exact.mixed.state import MixedProblem, MixedSearch
from cfsolve.support.jit import Record, kernel, subroutine

NO_SPLIT = -1, -1


@kernel
def part_from_missing(program: Formulas, search: MixedSearch) -> tuple[int, int]:
    """Split off an anchor at which a column or an operand is missing, if the rest of the box has a number there."""
    for column in program.columns:
        if not (column.may_follow and column.may_stay):
            continue
        for f in program.source_lists[sources_of(column)]:
            source = program.sources[f]
            is_open = source.reach_low < source.reach_high and search.sides[f].rank == source.keep
            if is_open and (column.is_missing or np.isnan(source.own) or _reads_missing(program, column)):
                return f, source.keep + (1 if source.reach_high > source.keep else -1)
    return NO_SPLIT


@kernel
def _reads_missing(program: Formulas, column: Record) -> bool:
    is_missing = False
    for node in program.nodes[column.node_start : column.node_stop]:
        is_missing |= node.kind < 0 and np.isnan(node.centre)
    return is_missing


@subroutine
def part_from_poles(program: Formulas, search: MixedSearch) -> tuple[int, int]:
    """Split where one source alone first takes a formula to a pole or out of its domain, if any does."""
    is_regular = True
    for column in program.columns:
        is_regular &= column.is_regular
    for f in range(0 if is_regular else len(search.sides)):
        source, start = program.sources[f], search.sides[f].rank
        for end in (source.reach_low, source.reach_high):
            if not source.is_source or end == start or _is_regular(program, search, f, end):
                continue
            inside, outside = start, end
            while abs(outside - inside) > 1:
                middle = (inside + outside) // 2
                inside, outside = (middle, outside) if _is_regular(program, search, f, middle) else (inside, middle)
            return f, outside
    return NO_SPLIT


@subroutine
def _is_regular(program: Formulas, search: MixedSearch, f: int, end: int) -> bool:
    """Say whether all formulas are regular while one source goes from the anchor to `end`."""
    evaluate_point(program, search.runs, search.sides, False)
    confine(program.sources[f], search.runs, f, min(search.sides[f].rank, end), max(search.sides[f].rank, end))
    evaluate_columns(program, search.runs, f, True)
    is_regular = True
    for column in program.columns:
        is_regular &= column.is_regular
    return is_regular


@subroutine
def halve_a_source(derivation: Derivation, d: int, search: MixedSearch) -> tuple[int, int]:
    """Return the middle of the move that shifts a column most, or without slopes of the move of most ranks."""
    program, options = derivation.program, search.knapsack.options
    column, (chosen, end), longest = program.columns[d], NO_SPLIT, -1.0
    for f in program.source_lists[sources_of(column)]:
        for o in range(search.sides[f].option_start, search.sides[f].option_stop):
            shift, ranks = derivation.scratch.shifts[d, o], abs(options[o].rank - search.sides[f].rank)
            length = ranks if column.is_coarse else max(shift.upper, -shift.lower)
            if length > longest:
                chosen, end, longest = f, options[o].rank, length
    return NO_SPLIT if chosen < 0 else (chosen, _halfway(search.sides[chosen].rank, end))


@kernel
def _halfway(start: int, end: int) -> int:
    return start + np.sign(end - start) * ((abs(end - start) + 1) // 2)


@subroutine
def steer(
    problem: MixedProblem, program: Formulas, forest: Forest | None, f: int, rank: int, search: MixedSearch
) -> int:
    """Move the split of a numeric source out to where a column first enters another cell, if one does nearby."""
    side, source, options = search.sides[f], program.sources[f], search.knapsack.options
    if not (source.is_source and source.is_numeric):
        return rank
    direction = 1 if rank > side.rank else -1
    end = last = source.reach_high if direction > 0 else source.reach_low
    for o in range(side.option_start, side.option_stop):
        is_far_end = options[o].is_joined or o + 1 == side.option_stop or not options[o + 1].is_joined
        if is_far_end and 0 <= (options[o].rank - rank) * direction < (last - rank) * direction:
            last = options[o].rank
    evaluate_point(program, search.runs, search.sides, False)
    inside, outside = rank - direction, last
    before = _cells_at(problem, program, forest, f, inside, search)
    if (last - rank) * direction < 0 or _cells_at(problem, program, forest, f, last, search) == before:
        # A split next to the anchor gains little, unless it settles whether the source changes at all.
        return _halfway(side.rank, end) if inside == side.rank and not side.unchanged else rank
    while abs(outside - inside) > 1:
        middle = (inside + outside) // 2
        is_same = _cells_at(problem, program, forest, f, middle, search) == before
        inside, outside = (middle, outside) if is_same else (inside, middle)
    return outside


@subroutine
def _cells_at(
    problem: MixedProblem, program: Formulas, forest: Forest | None, f: int, rank: int, search: MixedSearch
) -> float:
    """Return a number that tells apart the cells which the columns have when one source alone takes this rank."""
    confine(program.sources[f], search.runs, f, rank, rank)
    evaluate_columns(program, search.runs, f, True)
    summary = 0.0
    for column in program.columns:
        if reads(program.source_lists, column, f) and (varies(column) or not column.is_allowed):
            value, is_allowed = point_value(program, column)
            summary = 1.7 * summary + is_allowed
            if is_allowed and column.low <= value <= column.high:
                if column.has_terms:
                    summary += cell_of(problem.lines.terms.cells, column.axis, value) + value * (column.unit > 0)
                if forest is not None:
                    summary += np.pi * tree_cell(forest, column, value)
    return summary
