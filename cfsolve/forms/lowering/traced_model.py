"""A model is traced by parsing its estimators, and following each raw column through the steps to them."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from cfsolve.errors import UnsupportedModelError
from cfsolve.forms.ir.heads import Head, Settled
from cfsolve.forms.ir.transforms import Guard, Lineage, Precision, preimage_cuts
from cfsolve.forms.lowering.domain import InputDomain, Taken, numeric_dtypes
from cfsolve.forms.lowering.probing import ProbedColumns, Recorder
from cfsolve.forms.lowering.projections import fold_projections
from cfsolve.forms.lowering.tabulation import Tabulation
from cfsolve.forms.readers import read
from cfsolve.forms.readers.parsed import ParsedEstimator
from cfsolve.forms.steps import trace_all
from cfsolve.forms.steps.opaque import Tracing
from cfsolve.forms.steps.taps import Tap, refusing_failures
from cfsolve.forms.steps.trials import Trials, Witnesses
from cfsolve.models.predictor import Predictor
from cfsolve.models.turns import quietly
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.derived import Derived
from cfsolve.schema.dtypes import is_whole, numpy_dtype
from cfsolve.schema.features import Feature, Numeric
from cfsolve.support.arrays import Flags, Floats, Indices
from cfsolve.support.memo import Memo
from cfsolve.support.tables import to_pandas

_VALUES_PER_CALL = 4_000_000
_WOBBLE = 64  # A computed curve may fail to be monotone within this many units in the last place.


class TracedModel:
    """This is one of the user's models, as its members and the values that it takes. Only a blend has several."""

    def __init__(
        self, predictor: Predictor, layout: Layout, columnwise: bool, witnesses: Witnesses | None = None
    ) -> None:
        """With `columnwise`, the user vouches for their own steps. Only opaque steps make use of the `layout`."""
        self.predictor = predictor
        self._parsed = read(predictor.model)
        self.members = [
            TracedMember(self, steps, parsed, layout, columnwise, witnesses) for steps, parsed in self._parsed.members()
        ]
        self.has_opaque_steps = any(guard.is_opaque for member in self.members for guard in member.guards)
        self.score_count = self._parsed.score_count
        # Only the whole model can be asked about a value, so the reasons of all members are weighed together.
        self._domain = InputDomain(predictor, [guard for member in self.members for guard in member.guards])
        self._curved = any(member.is_curved for member in self.members)
        self._taken_levels: Memo[Taken] = Memo(32)
        self._taken_gaps: Memo[frozenset[int]] = Memo(4)

    def head(self, layout: Layout, point: Points) -> Head:
        """Return the whole model's head for the dtypes of this layout. The model must take the `point`."""
        head = self._parsed.head(member.head(layout, point) for member in self.members)
        if self.predictor.classes is None or not all(member.parsed.is_constant_line for member in self.members):
            return head
        # The scores never change, so one call settles the class, even in a tie.
        with quietly():
            return Settled(head, int(self.predictor.predict(layout, point[None])[0]))

    def takes(self, layout: Layout, entries: Mapping[int, Floats]) -> Taken:
        """Say, by feature, which of these entries the model takes without raising."""
        return self._domain.takes(layout, entries, _precisions(layout, self._curved))

    def takes_levels(self, layout: Layout) -> Taken:
        """Say, by feature, which of its levels the model takes without raising."""
        codes = {f: np.arange(len(levels), dtype=np.float64) for f, levels in layout.levels.items()}
        return self._taken_levels.get(repr(layout.extras), partial(self.takes, layout, codes))

    def takes_missing(self, layout: Layout) -> frozenset[int]:
        """Find the numeric features whose dtype can hold a missing value, and where the model takes it."""
        dtypes = numeric_dtypes(layout)

        def find() -> frozenset[int]:
            pairs = zip(layout.numeric.tolist(), dtypes, strict=True)
            gaps = {
                f: np.array([np.nan]) for f, dtype in pairs if not (isinstance(dtype, np.dtype) and is_whole(dtype))
            }
            return frozenset(f for f, taken in self.takes(layout, gaps).items() if taken[0])

        return self._taken_gaps.get(dtypes, find)


class TracedMember:
    """A member is one estimator of a model, with the steps in front of it and the lineage of each of its columns."""

    def __init__(
        self,
        model: TracedModel,
        steps: list[Any],
        parsed: ParsedEstimator,
        layout: Layout,
        columnwise: bool,
        witnesses: Witnesses | None,
    ) -> None:
        self._estimator_input = reduce(Tap.after, steps, Tap())
        steps, parsed = fold_projections(steps, parsed)
        self.model, self.predictor, self.steps, self.parsed = model, model.predictor, steps, parsed
        start = Tap()
        end = reduce(Tap.after, steps, start)
        self._tracing = tracing = Tracing(layout, Trials(self.predictor, layout, end, witnesses), columnwise)
        lineages = trace_all(steps, [Lineage(source) for source in self.predictor.sources], tracing, start)
        # An estimator may read a category by its code, which a step can take from the batch.
        if tracing.unlisted and not tracing.trials.is_row_wise(end, lambda table: parsed.encode(to_pandas(table))):
            raise UnsupportedModelError(
                f"what the pipeline step {tracing.unlisted[-1]} gives depends on the other rows"
            )
        self.vouched, self.silent = tracing.vouched, tracing.silent
        guards, own_transforms = tracing.guards, self.parsed.column_transforms
        guards += [Guard(lineage, (id(parsed), j in own_transforms)) for j, lineage in enumerate(lineages)]
        self.lineages = [
            lineage.then(*own_transforms.get(j, ()), *self.parsed.transforms) for j, lineage in enumerate(lineages)
        ]
        self.guards = guards
        self._guarded = list(dict.fromkeys(guard.lineage for guard in guards))
        self.is_curved = any(transform.curved for lineage in self._guarded for transform in lineage.transforms)
        self._breaks: Memo[Floats] = Memo(65536)
        silent = [f for each in self.silent for f in each.grids.numbers]
        for f in [*silent, *(layout.feature_of[lineage.source] for lineage in lineages if lineage.tap)]:
            if isinstance(layout.features[f], Derived):
                raise UnsupportedModelError(
                    f"the derived column {layout.features[f].name!r} has no grid, and passes through a step that can "
                    "only be read on one (write what the step does to it into its formula)"
                )
        self.tabulation: Tabulation | None = None
        if any(lineage.tap for lineage in lineages):
            self.tabulation = Tabulation(self.predictor, parsed, lineages, layout, tracing.trials.base)

    def woken(self, layout: Layout, points: Points) -> dict[Hashable, int]:
        """Find the silent outputs that these points move, each with the position of one such point."""
        found: dict[Hashable, int] = {}
        for position, (tap, outputs, grids) in enumerate(self.silent):
            if layout.extras or grids.lack(points).any() or np.isnan(points).any():
                moved = self._tracing.trials.woken(tap, layout, points) & outputs
                found |= {(position, j): int(moved[:, j].argmax()) for j in np.flatnonzero(moved.any(axis=0)).tolist()}
        return found

    def head(self, layout: Layout, point: Points) -> Head:
        """Return the estimator's own head for the dtypes of this layout. The model must take the `point`."""
        if self.parsed.head_for is None:
            return self.parsed.head
        inputs = self.predictor.inputs(layout, point[None])
        with refusing_failures():
            return self.parsed.head_for(to_pandas(self._estimator_input.read(inputs)))

    def features(self, layout: Layout) -> Indices:
        """Return the feature behind each of the estimator's columns."""
        return np.array([layout.feature_of[lineage.source] for lineage in self.lineages], dtype=np.intp)

    def precisions(self, layout: Layout) -> tuple[Precision, ...]:
        """List the precisions in which one of this member's steps might compute, widest first."""
        return _precisions(layout, self.is_curved)

    def raw_cuts(self, layout: Layout, thresholds: Mapping[int, Floats]) -> dict[int, list[Floats]]:
        """Find, by numeric feature, the raw values at which a step breaks or a column crosses a threshold."""
        self._refuse_wrapping(layout)
        precisions = self.precisions(layout)
        tested = {j: outputs for j, outputs in thresholds.items() if not self.lineages[j].is_flat}
        cuts = {f: [found] for f, found in self.tabulation.cuts.items()} if self.tabulation else {}
        for lineage in dict.fromkeys(
            [*self._guarded, *(lineage for j, lineage in enumerate(self.lineages) if j not in tested)]
        ):
            f = layout.feature_of[lineage.source]
            if f not in layout.levels:
                find = partial(preimage_cuts, np.empty(0), lineage.transforms, precisions)
                cuts.setdefault(f, []).append(self._breaks.get((lineage, len(precisions)), find))
        for j, outputs in tested.items():
            lineage = self.lineages[j]
            f = layout.feature_of[lineage.source]
            feature = layout.features[f]
            if isinstance(feature, Numeric):
                found = preimage_cuts(outputs, lineage.transforms, precisions)
                cuts.setdefault(f, []).append(found)
                if lineage.is_curved:
                    cuts[f] += _near_tie_cuts(feature, lineage, found)
        return cuts

    def _refuse_wrapping(self, layout: Layout) -> None:
        """Refuse a step that multiplies a narrow integer column in its own dtype, which is not monotone."""
        for lineage in self._guarded:
            first = next(
                (transform for transform in lineage.transforms if transform.function is not None or transform.flat),
                None,
            )
            if first is not None and first.keeps_integers and layout.feature_of[lineage.source] not in layout.levels:
                dtype = numpy_dtype(layout.dtypes[lineage.source])
                if dtype.kind in "iu" and dtype.itemsize < 8:
                    raise UnsupportedModelError(
                        f"a whole number in transformer_weights can overflow the {dtype} column {lineage.source!r} "
                        "(write the weight as a float)"
                    )

    def probe(
        self, layout: Layout, base: Points, entries: Mapping[int, Floats], only: Flags | bool = True
    ) -> ProbedColumns:
        """Record the values of the estimator's columns, or of `only` some, as their features run through `entries`.

        Every step is column-wise, so one call of the real pipeline varies all features at once.
        """
        counts = np.zeros(len(base), dtype=np.intp)
        counts[list(entries)] = [len(values) for values in entries.values()]
        lengths = np.where(only, counts[self.features(layout)], 0)
        recorder, longest = Recorder(self.parsed, lengths), int(lengths.max(initial=0))
        while (start := recorder.rows) < longest:
            rows = max(_VALUES_PER_CALL // (recorder.values_per_row + len(base)), 1)
            points = np.tile(base, (min(rows, longest - start), 1))
            for f, values in entries.items():
                piece = values[start : start + len(points)]
                points[: len(piece), f] = piece
            columns = self._transform(self.predictor.inputs(layout, points))
            with refusing_failures():
                recorder.add(columns)
        return recorder.probed()

    def _transform(self, inputs: Any) -> Any:
        """Run the real steps, and return what they hand to the estimator."""
        with refusing_failures():
            for step in self.steps:
                if step is not None and not isinstance(step, str):
                    inputs = step.transform(inputs)
        if inputs.shape[1] != len(self.lineages):
            raise UnsupportedModelError(
                f"the pipeline gives {inputs.shape[1]} columns where its steps were read to give {len(self.lineages)}"
            )
        return to_pandas(inputs)


def members_of(models: Sequence[TracedModel]) -> list[TracedMember]:
    """List the members of all the models, in the order of their scores."""
    return [member for traced in models for member in traced.members]


def _precisions(layout: Layout, is_curved: bool) -> tuple[Precision, ...]:
    """List the precisions in which a step might compute, widest first. One narrow column can narrow others."""
    dtypes = {numpy_dtype(dtype).type for dtype, _, _ in layout.numeric_blocks}
    one_byte = bool(dtypes & {np.int8, np.uint8})
    # NumPy takes the logarithm of a one-byte integer in float16, and of a two-byte one in float32.
    if one_byte and is_curved:
        return np.float64, np.float32, np.float16
    if one_byte or dtypes & {np.int16, np.uint16, np.float32}:
        return np.float64, np.float32
    return (np.float64,)


def refuse_misread_steps(feature: Feature) -> NoReturn:
    """Refuse a pipeline whose real outputs for this feature are not what its steps were traced to give."""
    raise UnsupportedModelError(f"the pipeline does not treat {feature.name!r} as its steps were read to")


def _near_tie_cuts(feature: Numeric, lineage: Lineage, cuts: Floats) -> tuple[Floats, Floats]:
    """Return cuts that give a range of its own to each grid value that rounding could put on either side of a cut."""
    grid = feature.grid
    below = grid.floor(cuts)
    neighbours = grid.values([below, below + 1])
    sizes = np.abs(cuts) + (1 + np.abs(cuts)) * max(transform.cancelled for transform in lineage.transforms)
    close = neighbours[np.abs(neighbours - cuts) <= _WOBBLE * np.finfo(grid.precision).eps * sizes]
    return close, np.nextafter(close, -np.inf)
