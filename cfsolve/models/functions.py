"""Plain functions of a DataFrame, and objects with little more than `predict`. Only their output says what they are."""

import copy
import threading
from collections.abc import Hashable, Sequence
from numbers import Number
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, listing, suggestion
from cfsolve.models.inputs import Container
from cfsolve.models.predictor import ModelCallError, Predictor, as_numbers
from cfsolve.problem.layout import Layout, Points
from cfsolve.problem.target import Between, Probability, Target, labels_of

_ROUNDING = 1e-6
_LOCK = threading.Lock()  # Threads that share a question also share its list of labels.


class FunctionPredictor(Predictor):
    """A model that does not say what it predicts, so that its output is read in the light of a target."""

    def __init__(
        self,
        model: Any,
        columns: Sequence[Hashable],
        classes: Sequence[Hashable] | None,
        given: Container | None = None,
    ) -> None:
        super().__init__(model, columns, classes, given)
        self._named = self.classes
        self._target: Target = None

    def aimed_at(self, target: Target, labels: list[Hashable]) -> "FunctionPredictor":
        """A copy for this target. Unless the classes were named, they are `labels`, which grows as more are seen."""
        aimed = copy.copy(self)
        aimed._target = target
        if self._named is None and not isinstance(target, Between):
            aimed.classes = labels
            aimed._positions_of([label for label in labels_of(target) if isinstance(label, Hashable)])
        return aimed

    @property
    def has_probabilities(self) -> bool:
        return True  # Only a call can show otherwise.

    @property
    def named_columns(self) -> list[Hashable] | None:
        return self._named

    @property
    def has_outputs(self) -> bool:
        return self.deciding_columns is not None

    def predict(self, layout: Layout, points: Points) -> NDArray[np.floating]:
        output = self._output(layout, points)
        if self.classes is None:
            return _as_numbers(output)
        if output.ndim == 2:
            return self._column_positions(output)[output.argmax(axis=1)].astype(np.float64)
        try:
            codes, labels = pd.factorize(output)
        except TypeError:
            raise CfsolveError(
                f"The function returned {output[0]!r:.60} for a row. Return one label or number for each row, or an "
                "array with a column of probabilities for each class."
            ) from None
        return self._positions_of([self._checked(label) for label in labels.tolist()])[codes].astype(np.float64)

    def outputs(self, layout: Layout, points: Points) -> NDArray[np.floating] | None:
        return self.call("predict_proba", layout, points) if self.has_outputs else None

    def call(self, method: str, layout: Layout, points: Points) -> NDArray[Any]:
        """The probabilities, in the order of `classes`, whichever method is named."""
        output = self._output(layout, points)
        if output.ndim == 1:
            raise CfsolveError(
                "The function returns one value a row, but probabilities are needed here. Return a column for each "
                "class, or use target=cfsolve.Between(low, high) on the one value."
            )
        positions = self._column_positions(output)
        ordered = np.zeros((len(output), len(self.classes or ())), dtype=np.result_type(output, np.float32))
        ordered[:, positions] = output
        return ordered

    def _output(self, layout: Layout, points: Points) -> NDArray[Any]:
        output = self._run(self.method_for(isinstance(self._target, Probability)), "the function", layout, points)
        if pd.isna(output).any():
            raise ModelCallError("the function returned NaN or None")
        return output[:, 0] if output.shape[1:] == (1,) else output

    def _column_positions(self, output: NDArray[Any]) -> NDArray[np.intp]:
        if output.dtype.kind not in "biuf" or output.min() < -_ROUNDING or output.max() > 1 + _ROUNDING:
            raise CfsolveError(
                f"The function returns {output.shape[1]} columns, but not all are probabilities from 0 to 1. "
                "Return probabilities, or a single column of labels."
            )
        labels: list[Hashable] = self.column_labels(output.shape[1])
        if len(labels) != output.shape[1]:
            raise CfsolveError(
                f"The function returns {output.shape[1]} columns, but classes= names {len(labels)} "
                f"({listing(labels)}). Name one class for each column."
            )
        if strangers := [wanted for wanted in labels_of(self._target) if wanted not in labels]:
            raise CfsolveError(
                f"The target {strangers[0]!r} is not one of the function's classes ({listing(labels)}). "
                "Use one of those, or name the columns with Explainer(..., classes=[...])."
            )
        positions = self._positions_of(labels)
        self.deciding_columns = positions.tolist()
        return positions

    def _checked(self, label: Any) -> Hashable:
        if self._named is not None and label in self._named:
            return label
        if isinstance(label, float) and not label.is_integer():
            raise CfsolveError(
                f"The function returned {label!r} where a class label was expected. If that is a probability or a "
                "score, use target=cfsolve.Between(low, high), or return one column of probabilities for each class."
            )
        if self._named is not None:
            raise CfsolveError(
                f"The function returned {label!r}, which is not one of its classes ({listing(self._named)}). "
                "Return only those, or name them all in classes=."
            )
        if slips := [wanted for wanted in labels_of(self._target) if _is_mistyped(wanted, label)]:
            raise CfsolveError(
                f"The target is {slips[0]!r}, but the function returns labels such as {label!r}. "
                f"{suggestion(slips[0], [label])} If it returns both, name them with Explainer(..., classes=[...])."
            )
        return label

    def _positions_of(self, labels: list[Hashable]) -> NDArray[np.intp]:
        assert self.classes is not None
        with _LOCK:
            positions = {label: position for position, label in enumerate(self.classes)}
            for label in labels:
                if label not in positions:
                    positions[label] = len(self.classes)
                    self.classes.append(label)
        return np.array([positions[label] for label in labels], dtype=np.intp)


def aim_functions(predictors: Sequence[Predictor], target: Target) -> list[Predictor]:
    """The predictors, with every function aimed at the target. Functions number their labels as the others do."""
    labels = list(next((each.classes for each in predictors if each.classes is not None), ()))
    return [each.aimed_at(target, labels) if isinstance(each, FunctionPredictor) else each for each in predictors]


def _as_numbers(output: NDArray[Any]) -> NDArray[np.floating]:
    if output.ndim == 2:
        raise CfsolveError(
            f"Between needs one number a row, but the function returns {output.shape[1]} columns. "
            "Return one, or use target=cfsolve.Probability(label, at_least=...)."
        )
    if output.dtype.kind not in "biuf" and not all(isinstance(value, Number) for value in output.tolist()):
        raise CfsolveError(
            f"Between needs numbers, but the function returns {listing(output.tolist(), 3)}. Make a label the target."
        )
    return as_numbers(output, "predict")


def _is_mistyped(wanted: Any, label: Any) -> bool:
    """A function's labels are not known ahead, but text where it returns numbers, or another case, is a slip."""
    if isinstance(wanted, str) and isinstance(label, str):
        return wanted != label and wanted.strip().casefold() == label.strip().casefold()
    return isinstance(wanted, str) != isinstance(label, str)
