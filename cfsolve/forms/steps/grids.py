"""An opaque step is run on every value that a number can move to, under any restrictions."""

from collections.abc import Iterator, Sequence

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.limits import MAX_GRID_VALUES
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.features import Numeric
from cfsolve.support.arrays import Flags, Floats

VALUES_PER_CALL = 2_000_000


def widest_indices(feature: Numeric) -> tuple[int, int]:
    """Return the first and last grid index within the bounds or the data's range, to which `diagnose` lifts them."""
    grid, (low, high) = feature.grid, feature.index_bounds
    low, high = min(low, int(grid.ceil(feature.percentiles[0]))), max(high, int(grid.floor(feature.percentiles[-1])))
    middle = int(grid.floor(feature.median))
    return (middle, middle) if feature.locked or low > high else (low, high)


class Grids:
    """These are the widest grids of some numeric features."""

    def __init__(self, layout: Layout, features: Sequence[int]) -> None:
        self.numbers = {f: feature for f in features if isinstance(feature := layout.features[f], Numeric)}
        self.features = np.array(list(self.numbers), dtype=np.intp)
        self._ends = {f: widest_indices(feature) for f, feature in self.numbers.items()}
        self.lengths = {f: high - low + 1 for f, (low, high) in self._ends.items()}
        self._low, self._high = np.reshape(list(self._ends.values()), (-1, 2)).T
        grids = [feature.grid for feature in self.numbers.values()]
        self._numerators, self._denominators = np.reshape([grid.ratio for grid in grids], (-1, 2)).T
        self._narrow = [(i, grid) for i, grid in enumerate(grids) if grid.precision is not np.float64]

    def lack(self, points: Points) -> Flags:
        """Say, by point and by feature of these grids, where a point has a number that is not on its grid."""
        values = points[:, self.features]
        indices = np.minimum(np.maximum(np.rint(values * self._denominators / self._numerators), self._low), self._high)
        nearest = indices * self._numerators / self._denominators
        for i, grid in self._narrow:
            nearest[:, i] = grid.values(indices[:, i])
        return (nearest != values) & ~np.isnan(values)

    def stretches(self, length: int) -> Iterator[dict[int, Floats]]:
        """Yield all the values in rising order, at most `length` at a time for each feature that has some left."""
        for f, count in self.lengths.items():
            if count > MAX_GRID_VALUES:
                feature = self.numbers[f]
                raise UnsupportedModelError(
                    f"a pipeline step would have to be run on all {count:,} values of {feature.name!r}, and the limit "
                    f"is {MAX_GRID_VALUES:,} (give it a coarser step than {feature.grid.step:f}, with steps=)"
                )
        for start in range(0, max(self.lengths.values(), default=0), length):
            yield {
                f: self.numbers[f].grid.values(np.arange(low + start, min(low + start + length, high + 1)))
                for f, (low, high) in self._ends.items()
                if low + start <= high
            }


def varied(base: Points, entries: dict[int, Floats]) -> Points:
    """Return copies of a point in which each feature runs through its entries, all at once."""
    points = np.empty((max(map(len, entries.values()), default=0), len(base)), order="F")
    points[:] = base
    for f, values in entries.items():
        points[: len(values), f] = values
    return points
