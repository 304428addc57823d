"""One of the user's models, read: its estimator's structure, and the way there from each raw column."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context

from cfsolve.errors import UnsupportedModelError
from cfsolve.layout import Layout, Points, storage
from cfsolve.models.predictor import Predictor
from cfsolve.models.readers import read
from cfsolve.models.stages import Floats, Guard, Wire, pull_back
from cfsolve.models.steps import trace

_VALUES_PER_CALL = 2_000_000


class Part:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.steps, self.structure = read(predictor.model)
        self.guards: list[Guard] = []
        wires = [Wire(source) for source in predictor.sources]
        for step in self.steps:
            wires = trace(step, wires, self.guards)
        own_stages = self.structure.column_stages
        self.wires = [
            wire.then(*own_stages.get(j, ()), *self.structure.stages) for j, wire in enumerate(wires)
        ]

    def features(self, layout: Layout) -> NDArray[np.intp]:
        """The feature behind each of the estimator's columns."""
        return np.array([layout.feature_of[wire.source] for wire in self.wires], dtype=np.intp)

    def raw_cuts(self, layout: Layout, thresholds: Mapping[int, Floats]) -> dict[int, list[Floats]]:
        """By numeric feature, the raw values at which a step breaks or a column crosses one of its thresholds."""
        narrow = any(storage(dtype).itemsize < 8 for dtype, _, _ in layout.numeric_blocks)
        precisions = (np.float64, np.float32) if narrow else (np.float64,)
        wanted = [(wire, thresholds.get(j, np.empty(0))) for j, wire in enumerate(self.wires)]
        wanted += [(guard.wire, pull_back(np.empty(0), [guard.stage], ())) for guard in self.guards]
        cuts: dict[int, list[Floats]] = {}
        with config_context(assume_finite=True):
            for wire, outputs in wanted:
                f = layout.feature_of[wire.source]
                if f not in layout.levels:
                    cuts.setdefault(f, []).append(pull_back(outputs, wire.stages, precisions))
        return cuts

    def takes(self, layout: Layout, f: int, entries: Floats) -> NDArray[np.bool_]:
        """Which of these entries for feature `f` pass through the pipeline without an exception."""
        taken = np.ones(len(entries), dtype=np.bool_)
        for guard in self.guards:
            source = guard.wire.source
            if layout.feature_of[source] == f:
                raw = (
                    layout.level_arrays[source].take(entries.astype(np.intp))
                    if f in layout.levels
                    else entries
                )
                taken &= guard.passes(np.asarray(raw))
        return taken

    def respond(self, layout: Layout, base: Points, entries: Mapping[int, Floats]) -> dict[int, Floats]:
        """By estimator column, the values that it takes as its feature runs through `entries`.

        Every step is column-wise, so one call of the real pipeline varies all features at once.
        """
        features = self.features(layout)
        responses = {j: np.empty(len(entries[f])) for j, f in enumerate(features.tolist()) if f in entries}
        longest = max(map(len, responses.values()), default=0)
        rows = max(_VALUES_PER_CALL // (len(features) + len(base)), 1)
        for start in range(0, longest, rows):
            points = np.tile(base, (min(rows, longest - start), 1))
            for f, values in entries.items():
                piece = values[start : start + len(points)]
                points[: len(piece), f] = piece
            columns = self._transform(layout, points)
            for j, response in responses.items():
                piece = response[start : start + len(points)]
                piece[:] = columns[: len(piece), j]
        return responses

    def respond_to_missing(self, layout: Layout, base: Points, features: Iterable[int]) -> dict[int, float]:
        """By estimator column, its value when its numeric feature is missing; absent where the pipeline raises."""
        entries = {f: np.array([np.nan]) for f in features if _holds_missing(layout, f)}
        try:
            return {j: values[0] for j, values in self.respond(layout, base, entries).items()}
        except UnsupportedModelError:
            # The model's own predict refuses such a row, so no answer depends on what is absent here.
            if len(entries) <= 1:
                return {}
            half = len(entries) // 2
            first, second = list(entries)[:half], list(entries)[half:]
            return self.respond_to_missing(layout, base, first) | self.respond_to_missing(
                layout, base, second
            )

    def _transform(self, layout: Layout, points: Points) -> Floats:
        inputs = self.predictor.inputs(layout, points)
        try:
            with warnings.catch_warnings(action="ignore"), config_context(assume_finite=True):
                for step in self.steps:
                    if step is not None and not isinstance(step, str):
                        inputs = step.transform(inputs)
                columns = self.structure.encode(inputs)
        except Exception as error:
            raise UnsupportedModelError(
                f"the model raised {type(error).__name__} on values that the schema allows: {error}"
            ) from error
        if columns.shape[1] != len(self.wires):
            raise UnsupportedModelError(
                f"the pipeline gives {columns.shape[1]} columns where its steps were read to give {len(self.wires)}"
            )
        return columns


def _holds_missing(layout: Layout, f: int) -> bool:
    dtype: Any = layout.dtypes[layout.features[f].name]
    return isinstance(dtype, pd.api.extensions.ExtensionDtype) or dtype.kind not in "iu"
