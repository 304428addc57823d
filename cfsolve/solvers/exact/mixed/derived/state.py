"""The formulas of a batch in flat arrays, and the scratch space in which a search follows them."""

from typing import NamedTuple

import numpy as np

from cfsolve.support.jit import Array, record

FOLLOWED = -1  # A node of this kind reads an earlier derived column. The other kinds are a formula's own.
MOST_VALUES = 8  # A rounded column with so few values in its range has a step for each, in place of a line.

# Where only one source moves from the anchor, a node moves by a slope times the source's distance, give or take noise.
NODE = record(
    kind=np.int64,
    left=np.int64,  # This is a node, or for an operand its feature or derived column.
    right=np.int64,  # For an operand of a feature with levels, its numbers start here in `level_numbers`.
    number=np.float64,  # This is the digits to round to, or the value that the row has.
    centre=np.float64,  # This is its value at the anchor.
    low=np.float64,
    high=np.float64,
    least_slope=np.float64,
    most_slope=np.float64,
    noise=np.float64,
)
SOURCE = record(
    is_source=np.bool_,
    is_numeric=np.bool_,
    is_single=np.bool_,  # It is held in single precision.
    has_moved=np.bool_,  # The search starts from a point at which it differs from the row already.
    numerator=np.float64,
    denominator=np.float64,
    own=np.float64,  # This is NaN if the value is missing or special.
    keep=np.int64,  # This is the rank that keeps the value.
    reach_low=np.int64,  # The box's affordable ranks lie between these.
    reach_high=np.int64,
    # Formulas are being evaluated on these ranks, and a number has these values at their ends.
    first=np.int64,
    last=np.int64,
    low=np.float64,
    high=np.float64,
)
COLUMN = record(
    axis=np.int64,
    node_start=np.int64,
    node_stop=np.int64,  # The node before this gives its value, but for the column's own rounding and casting.
    source_start=np.int64,
    source_stop=np.int64,
    code_start=np.int64,
    code_stop=np.int64,
    digits=np.float64,
    unit=np.float64,  # It is rounded to multiples of this, unless this is 0.
    is_single=np.bool_,
    has_terms=np.bool_,
    # These describe the row.
    stored=np.float64,
    is_missing=np.bool_,
    is_frozen=np.bool_,  # It stays as it is whatever its sources do.
    may_keep=np.bool_,
    least=np.float64,  # It may change to the values from this to `most`.
    most=np.float64,
    # These describe the ranks on which it was evaluated last.
    may_stay=np.bool_,
    may_follow=np.bool_,
    is_regular=np.bool_,  # Every node is finite throughout, or is one constant.
    image_low=np.float64,  # Where it follows, its values are between these, which are NaN if it has none.
    image_high=np.float64,
    # These describe the box being visited.
    value=np.float64,  # This is the anchor's value, or the nearest in range if that is not allowed.
    is_allowed=np.bool_,
    low=np.float64,
    high=np.float64,
    is_coarse=np.bool_,  # It has no finite slopes, so any move of a source may take it anywhere in its range.
    centre=np.float64,
    noise=np.float64,
)
# This says what one option of a source does to a derived column, before the column's rounding.
SHIFT = record(
    upper=np.float64,
    lower=np.float64,
    is_alone=np.bool_,  # No other source of the column can move with it, so it takes the column into this image.
    image_low=np.float64,
    image_high=np.float64,
)
# A step is a range of a derived column's values, on which a unit gains at most so much.
STEP = record(
    low=np.float64,
    high=np.float64,
    gain=np.float64,
    distance=np.float64,  # The sources' shifts must add up to this for the column to get there.
    best=np.float64,  # This is the most that is gained from the anchor's step up to this one.
    rate=np.float64,  # This is the most that is gained for each unit of distance, from this step outwards.
)
# This is what changes from row to row.
ROW_COLUMN = record(
    stored=np.float64, is_missing=np.bool_, is_frozen=np.bool_, may_keep=np.bool_, least=np.float64, most=np.float64
)
ROW_SOURCE = record(own=np.float64, has_moved=np.bool_)


class Formulas(NamedTuple):
    """These are the formulas, each after those that it reads, with their latest values."""

    nodes: Array
    columns: Array
    sources: Array  # Every axis has one.
    source_lists: Array
    level_numbers: Array
    codes: Array


class RowValues(NamedTuple):
    """These arrays have the row as their first axis."""

    columns: Array
    sources: Array
    numbers: Array  # Each node that reads a constant or an old value has its number here.


class Scratch(NamedTuple):
    """This is the space that grows with a search's own."""

    ranges: Array  # Each box of the stack has the least and greatest value of each derived column.
    shifts: Array  # There is one for each derived column and option.
    steps: Array
    # These are laid out as the search's `Shifts` are. They hold the gains of steps that several sources share, and
    # under option 0 the most that those steps can give.
    shared_upper: Array
    shared_lower: Array
    saved: Array


class Derivation(NamedTuple):
    """This is all that a mixed search needs to follow derived columns."""

    program: Formulas
    rows: RowValues
    scratch: Scratch
    is_source: Array


def allocate(columns: int, cells: int, units: int, options: int, depth: int) -> Scratch:
    upper, lower = np.empty((2, units * options))
    steps = np.empty(cells + MOST_VALUES + 2, STEP)
    return Scratch(
        np.empty((depth, columns, 2)), np.empty((columns, options), SHIFT), steps, upper, lower, np.empty((units, 2))
    )
