"""A feature's possible values are cut into *slots*, in each of which the model is constant or smooth."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from cfsolve.errors import CfsolveError, UnsupportedModelError
from cfsolve.forms.ir.cells import Cells
from cfsolve.forms.ir.form import Form
from cfsolve.forms.ir.transforms import LARGEST
from cfsolve.limits import MAX_CATEGORIES
from cfsolve.models.predictor import ModelCallError, Predictor
from cfsolve.models.turns import quietly
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.dtypes import numpy_dtype
from cfsolve.schema.features import Categorical, Feature, Group, Lock, Numeric
from cfsolve.schema.grid import cast, round_down
from cfsolve.support.arrays import Flags, Floats, Indices


class Slots(NamedTuple):
    """These are the least and the greatest entry of each slot. A missing number comes first, and the rest rise."""

    low: Floats
    high: Floats

    @classmethod
    def single(cls, entries: Any) -> "Slots":
        """Return a slot for each entry."""
        array = np.array(entries, dtype=np.float64, ndmin=1)
        return cls(array, array)

    def take(self, which: Flags | Indices) -> "Slots":
        return Slots(self.low[which], self.high[which])

    def with_missing(self) -> "Slots":
        return Slots(np.append(np.nan, self.low), np.append(np.nan, self.high))

    def cells(self, cells: Cells, f: int) -> Indices:
        """Find the cell of each slot."""
        own = cells.of(f)
        if not cells.axes["numeric"][f]:
            return np.minimum(own.start + self.low.astype(np.intp), own.stop - 1)
        ranges = own.start + 1 + np.searchsorted(cells.upper[own][1:], self.low)
        return np.where(np.isnan(self.low), own.start, ranges)


class Change(NamedTuple):
    """A feature goes from a value in `before` to one in `after`, which may have to be higher, or just another."""

    feature: int
    before: Slots
    after: Slots
    relation: Literal["any", "higher", "other"] = "any"  # With a relation, both have the same slots.


class Rise(NamedTuple):
    """No change raises the score by more than `bound`. `pair` is the best row that was found, before and after."""

    bound: float
    pair: Points | None


class HeldNumbers:
    """These are the numbers that one numeric column can hold."""

    def __init__(self, layout: Layout, f: int) -> None:
        feature = layout.features[f]
        assert isinstance(feature, Numeric)
        dtype, self.precision = numpy_dtype(layout.dtypes[feature.name]), feature.grid.precision
        self.is_whole = dtype.kind in "iu" or (feature.boxing is not None and feature.boxing.number_type == "int")

    def floor(self, values: Any) -> Floats:
        return np.floor(values) if self.is_whole else round_down(values, self.precision)

    def ceil(self, values: Any) -> Floats:
        return 0.0 - self.floor(np.negative(values))

    def above(self, values: Any) -> Floats:
        return self.ceil(np.nextafter(values, np.inf))

    def below(self, values: Any) -> Floats:
        return self.floor(np.nextafter(values, -np.inf))


def possible_layout(layout: Layout, missing: Collection[Hashable]) -> Layout:
    """Return a layout with a level for each special code, and for a missing value in each of these columns."""
    extras = {f: found for f in layout.levels if (found := _extras(layout.features[f], missing))}
    return Layout(layout.features, layout.dtypes, extras) if extras else layout


def _extras(feature: Feature, missing: Collection[Hashable]) -> tuple[Any, ...]:
    if not isinstance(feature, Group):
        return (*feature.special, *[np.nan] * (feature.name in missing and not feature.locked))
    combinations = dict.fromkeys(feature.categories)
    for part, member in enumerate(feature.members):
        for gap in _extras(member, missing):
            combinations |= dict.fromkeys((*each[:part], gap, *each[part + 1 :]) for each in combinations)
            if len(combinations) > 2 * MAX_CATEGORIES:
                raise CfsolveError(
                    f"With its missing values, the group {feature.name!r} has over {2 * MAX_CATEGORIES:,} "
                    "combinations. Fill them before the schema is inferred."
                )
    return tuple(combinations)[len(feature.categories) :]


class PossibleRows:
    """These are the rows that the schema describes and the model takes, as `slots` for each feature.

    The `layout` comes from `possible_layout`. With no form, numbers are cut at the data's percentiles.
    """

    def __init__(self, layout: Layout, missing: Collection[Hashable], form: Form | None, model: Predictor) -> None:
        self.layout, self.form = layout, form
        self._cells = [] if form is None else [form.cells, *([form.terms.cells] if form.has_terms else [])]
        self.slots = [self._listed(f, feature) for f, feature in enumerate(layout.features)]
        for feature, slots in zip(layout.features, self.slots, strict=True):
            if not len(slots.low):
                raise CfsolveError(f"The model takes no value of {feature.name!r} within its bounds. Widen them.")
        self.typical: Points = np.array([self.likeliest(f, slots) for f, slots in enumerate(self.slots)])
        for f in layout.numeric.tolist():
            if layout.features[f].name in missing and self.takes(model, f, np.nan):
                self.slots[f] = self.slots[f].with_missing()

    def require_covered(self, features: Iterable[int]) -> None:
        """Refuse a proof that rests on these features, unless the form is known to hold for all their values."""
        assert self.form is not None
        for f in sorted(set(features)):
            feature = self.layout.features[f]
            if isinstance(feature, Categorical) and feature.locked not in (None, Lock.EMPTY):
                raise UnsupportedModelError(f"the schema does not list the values of {feature.name!r}")
            is_gridded = (
                isinstance(feature, Numeric) and feature.grid.step == 1 and HeldNumbers(self.layout, f).is_whole
            )
            if f in self.form.tabulated and not is_gridded:
                raise UnsupportedModelError(f"a step of the pipeline was run only on the steps of {feature.name!r}")

    def takes(self, model: Predictor, f: int, entry: float) -> bool:
        """Say whether the model predicts on a typical row with this entry."""
        point = self.typical.copy()
        point[f] = entry
        try:
            with quietly():
                return not np.isnan(model.predict(self.layout, point[None])[0])
        except ModelCallError:
            return False

    def numbers(self, f: int, low: float, high: float, codes: Sequence[float] = ()) -> Slots:
        """Return the slots of the numbers between two ends. Of the special codes, only `codes` are among them."""
        feature, held = self.layout.features[f], HeldNumbers(self.layout, f)
        assert isinstance(feature, Numeric)
        low, high = (np.clip(end, -LARGEST, LARGEST) if np.isinf(end) else end for end in (low, high))
        low, high = float(held.ceil(cast(low, held.precision))), float(held.floor(cast(high, held.precision)))
        special = np.array(feature.special, dtype=np.float64)
        cuts = [cells.upper[cells.of(f)] for cells in self._cells] or [np.array(feature.percentiles)]
        inner = held.floor(np.concatenate([*cuts, special, held.below(special)]))
        inner = np.unique(inner[(low <= inner) & (inner < high)])
        slots = Slots(np.append(low, held.above(inner)), np.append(inner, high))
        slots = slots.take((slots.low <= slots.high) & ~np.isin(slots.low, special))
        slots = Slots(*(np.sort(np.append(ends, codes)) for ends in slots))
        return self._usable(f, slots)

    def ordinary(self, f: int) -> Slots:
        """Return the slots that are neither missing nor a special code."""
        feature, slots = self.layout.features[f], self.slots[f]
        if isinstance(feature, Categorical):
            return slots.take(slots.low < len(feature.categories))
        return slots.take(~np.isnan(slots.low) & ~np.isin(slots.low, feature.special))

    def likeliest(self, f: int, slots: Slots) -> float:
        """Choose an entry to show: the first level, or the number nearest to the median, on the grid if it can be."""
        feature, present = self.layout.features[f], slots.take(~np.isnan(slots.low))
        if not isinstance(feature, Numeric) or not len(present.low):
            return float(slots.low[0])
        grid, nearest = feature.grid, np.clip(feature.median, *present)
        options = np.array([*grid.values([grid.floor(nearest), grid.ceil(nearest)]), *present])
        # A number off the grid, or a special code, is a last resort.
        resort = np.array([[0], [0], [1], [1]]) + 2 * np.isin(options, feature.special)
        resort = np.where((present.low <= options) & (options <= present.high), resort, np.inf)
        return float(options.flat[np.lexsort((np.abs(options - feature.median).ravel(), resort.ravel()))[0]])

    def _listed(self, f: int, feature: Feature) -> Slots:
        if not isinstance(feature, Numeric):
            return self._usable(f, Slots.single(np.arange(len(self.layout.levels[f]))))
        return self.numbers(
            f, *((-np.inf, np.inf) if feature.locked is Lock.MAGNITUDE else feature.bounds), feature.special
        )

    def _usable(self, f: int, slots: Slots) -> Slots:
        for cells in self._cells:
            slots = slots.take(cells.usable[slots.cells(cells, f)])
        return slots
