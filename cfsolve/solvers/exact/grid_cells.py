"""Where a form's cells lie on the features' grids, and on the cost scale."""

from typing import NamedTuple

import numpy as np

from cfsolve.forms.ir.cells import Cells
from cfsolve.problem.costs import Costs
from cfsolve.schema.derived import Derived
from cfsolve.schema.features import Numeric
from cfsolve.support.jit import Array, record

# The grid indices in a numeric cell. It is *filled* if it is usable and has any; the nearest filled cells include
# the cell itself.
SPAN = record(
    first=np.int64,
    last=np.int64,
    first_position=np.float64,
    last_position=np.float64,
    next_filled=np.int32,
    previous_filled=np.int32,
)

# Grid indices of one cell and one sign, over which the value and the position are both linear, but for casting.
PIECE = record(
    cell=np.int64,
    first=np.int64,
    last=np.int64,
    first_position=np.float64,
    position_slope=np.float64,
    drift=np.float64,  # casting takes an index i off that line by at most `drift * (|i| + |first|)`
    step=np.float64,
    cast=np.float64,  # the share by which casting to the column's dtype may move a value
)


class Pieces(NamedTuple):
    """The pieces of all features."""

    pieces: Array
    start: Array  # by feature, its first piece; then their number


def cell_spans(cells: Cells, costs: Costs) -> Array:
    """Return a `SPAN` for each cell."""
    spans = np.zeros(len(cells.upper), dtype=SPAN)
    for f, feature in enumerate(costs.features):
        if not isinstance(feature, Numeric):
            continue
        block = cells.of(f)
        here, numbers = spans[block], np.arange(block.start, block.stop)
        here["last"] = feature.grid.floor(cells.upper[block])
        here["first"] = np.append(here["last"][0], here["last"][:-1]) + 1
        here["first"], here["last"] = feature.past_holes(here["first"], 1), feature.past_holes(here["last"], -1)
        here["first_position"] = costs.position(f, feature.grid.values(here["first"]))
        here["last_position"] = costs.position(f, feature.grid.values(here["last"]))
        if isinstance(feature, Derived):  # It has no grid, and costs nothing.
            here["first"] = here["last"] = numbers
            here["first_position"] = here["last_position"] = 0.0
        filled = cells.usable[block] & (here["first"] <= here["last"])
        here["next_filled"] = np.minimum.accumulate(np.where(filled, numbers, block.stop)[::-1])[::-1]
        here["previous_filled"] = np.maximum.accumulate(np.where(filled, numbers, block.start))
    return spans


def linear_pieces(cells: Cells, costs: Costs) -> Pieces:
    """Return pieces for every usable grid value within the features' bounds."""
    blocks = [
        _pieces(cells, costs, f, feature) if isinstance(feature, Numeric) else np.zeros(0, dtype=PIECE)
        for f, feature in enumerate(costs.features)
    ]
    return Pieces(np.concatenate(blocks, dtype=PIECE), np.cumsum([0, *map(len, blocks)], dtype=np.int64))


def _pieces(cells: Cells, costs: Costs, f: int, feature: Numeric) -> Array:
    """Cut one feature's grid where a cell ends, where its cost bends, around each special code, and at zero."""
    grid, block = feature.grid, cells.of(f)
    low, high = feature.index_bounds
    cell_ends = grid.floor(cells.upper[block][1:])
    bends = grid.floor(costs.knots[f][0]) if f in costs.knots else cell_ends[:0]
    around_holes = [end for first, last in feature.holes for end in (first - 1, last)]
    last = np.unique(np.minimum(np.concatenate([cell_ends, bends, [-1, *around_holes]]), high))
    last = last[last >= low]
    pieces = np.zeros(len(last), dtype=PIECE)
    pieces["last"], pieces["first"] = last, np.append(low, last + 1)[:-1]
    pieces["cell"] = block.start + 1 + np.searchsorted(cell_ends, last)
    pieces["step"] = float(grid.step)
    ends = grid.values([pieces["first"], last])
    pieces["cast"] = np.finfo(grid.precision).eps / 2
    first_position, last_position = costs.position(f, ends)
    pieces["first_position"] = first_position
    per_unit = (last_position - first_position) / np.where(ends[1] > ends[0], ends[1] - ends[0], 1.0)
    pieces["position_slope"] = per_unit * pieces["step"]
    numerator, denominator = grid.step.as_integer_ratio()
    fits = np.maximum(-pieces["first"], last) * float(numerator) * pieces["cast"] <= 1
    is_exact = fits & (denominator.bit_count() == 1)  # as whole numbers and halves are
    pieces["drift"] = np.where(is_exact, 0.0, pieces["position_slope"] * pieces["cast"])
    return pieces[cells.usable[pieces["cell"]] & (feature.past_holes(last, 1) == last)]
