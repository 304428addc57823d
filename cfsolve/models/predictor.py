"""Calls the user's model on points, and refuses output that is not one prediction for each."""

from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError, listing
from cfsolve.models.inputs import Container, ModelInputs, typical_points
from cfsolve.models.turns import quietly, taking_turns
from cfsolve.problem.layout import Layout, Points
from cfsolve.support.arrays import Values
from cfsolve.support.tables import to_pandas

_SEVERAL_OUTPUTS = "The model predicts several outputs at once. Explain a model of one output."


class ModelCallError(CfsolveError):
    """The user's model raised an exception, or returned NaN. The message is a clause, for a caller to complete."""


class Predictor:
    """A fitted model, matched to the columns of a schema."""

    def __init__(
        self,
        model: Any,
        columns: Sequence[Hashable],
        classes: Sequence[Hashable] | None = None,
        given: Container | None = None,
    ) -> None:
        self.model = model
        self.takes = ModelInputs(model, columns, given)
        self.sources, self.columns = self.takes.sources, self.takes.columns
        self.classes = _as_labels(getattr(model, "classes_", None) if classes is None else classes)
        # If the largest of `outputs` is known to be the prediction, these are their positions, with ties won first.
        self.deciding_columns: list[int] | None = None
        self._positions = {label: position for position, label in enumerate(self.classes or ())}

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.model, "predict_proba")

    @property
    def has_outputs(self) -> bool:
        return self.has_probabilities or hasattr(self.model, "decision_function")

    def inputs(self, layout: Layout, points: Points) -> Any:
        """The points as the model takes them."""
        return self.takes.of_points(layout, points, self.takes.container)

    def predict(self, layout: Layout, points: Points) -> NDArray[np.floating]:
        """The predicted numbers, in the model's own precision, or the positions of the predicted classes."""
        output = self.call("predict", layout, points)
        if output.ndim > 1:
            raise CfsolveError(_SEVERAL_OUTPUTS)
        if self.classes is None:
            return as_numbers(output, "predict")
        try:
            return np.array([self._positions[label] for label in output.tolist()], dtype=np.float64)
        except (KeyError, TypeError):
            if pd.isna(output).any():
                raise ModelCallError("the model returned NaN or None") from None
            stranger = next(label for label in output.tolist() if label not in self.classes)
            raise CfsolveError(
                f"The model predicted {stranger!r:.60}, which is not one of its classes ({listing(self.classes)}). "
                "Name the labels that it predicts with Explainer(..., classes=[...])."
            ) from None

    def outputs(self, layout: Layout, points: Points) -> NDArray[np.floating] | None:
        """A classifier's probabilities, or else its decision values, if it has either."""
        method = next((name for name in ("predict_proba", "decision_function") if hasattr(self.model, name)), None)
        return None if method is None else self.call(method, layout, points)

    def call(self, method: str, layout: Layout, points: Points) -> Values:
        """The output of the model's `predict`, `predict_proba` or `decision_function`."""
        function = getattr(self.model, method, None)
        output = self._run(function, f"the model's {method}", layout, points)
        if method == "predict":
            return output[:, 0] if output.shape[1:] == (1,) else output
        if self.classes is not None:
            output = _for_each_class(output, method, self.classes)
        return as_numbers(output, method)

    def method_for(self, needs_probabilities: bool) -> Callable[[Any], Any]:
        """What the user would call to get predictions, or probabilities."""
        plain = getattr(self.model, "predict", self.model)
        return getattr(self.model, "predict_proba", plain) if needs_probabilities else plain

    @property
    def named_columns(self) -> list[Hashable] | None:
        """The label of each column of the model's probabilities, if they are known before a call."""
        return self.classes

    def column_labels(self, count: int) -> list[Hashable]:
        """The label of each of `count` columns of probabilities."""
        return self.named_columns or list(range(count))

    def _run(self, function: Any, name: str, layout: Layout, points: Points) -> Values:
        """The function's output, as an array with one entry or one row for each point."""
        container = self.takes.container
        try:
            returned = self._attempt(function, name, layout, points, container)
        except ModelCallError:
            self._settle_container(function, layout)
            if self.takes.container == container:
                raise
            returned = self._attempt(function, name, layout, points, self.takes.container)
        self.takes.is_settled = True
        return as_output(returned, len(points), name, self.named_columns)

    def _attempt(self, function: Any, name: str, layout: Layout, points: Points, container: Container) -> Any:
        try:
            inputs = self.takes.of_points(layout, points, container)
            with taking_turns():
                return function(inputs)
        except Exception as error:
            raise ModelCallError(f"{name} raised {type(error).__name__}: {error}") from error

    def _settle_container(self, function: Any, layout: Layout) -> None:
        """If no call has worked yet, and a typical row fails too, the model may want another kind of table.

        Where there are decimals or objects, it is far likelier to want floats, which the explainer tries.
        """
        typical = typical_points(layout)[:1]
        with quietly():
            if self.takes.is_settled or layout.boxings:
                return
            self.takes.is_settled = True
            try:
                self._attempt(function, "", layout, typical, self.takes.container)
            except ModelCallError as error:
                for container in self.takes.other_containers(error.__cause__):
                    with suppress(ModelCallError):
                        self._attempt(function, "", layout, typical, container)
                        self.takes.container = container
                        return


def as_output(returned: Any, count: int, name: str, classes: list[Hashable] | None) -> Values:
    """What `name` returned for `count` rows, as an array. Columns that are named after the classes go by name."""
    if not isinstance(returned, np.ndarray):
        returned = to_pandas(returned)
        if classes and isinstance(returned, pd.DataFrame) and set(returned.columns) == set(classes):
            returned = returned.iloc[:, returned.columns.get_indexer_for(classes)]
    try:
        output = np.asarray(returned)
    except (TypeError, ValueError, RuntimeError):  # It is ragged, or it is a tensor that will not convert.
        output = np.empty(())
    if output.ndim not in (1, 2) or len(output) != count or (count and not output.size):
        what = f"an array of shape {output.shape}" if output.ndim else f"{returned!r:.60}, of shape ()"
        raise CfsolveError(
            f"{name.capitalize()} was given {count} rows and returned {what}. It must return one label or number for "
            "each row, or one row of probabilities for each. A model of several outputs cannot be explained."
        )
    return output


def as_numbers(output: Values, method: str) -> NDArray[np.floating]:
    """The output as floats. Floats keep their own precision."""
    if output.dtype.kind == "f":
        return output
    if output.dtype.kind in "biuO":
        with suppress(TypeError, ValueError):
            return np.where(pd.isna(output), np.nan, output).astype(np.float64)
    raise CfsolveError(
        f"Numbers are needed here, but the model's {method} returns {listing(output.tolist(), 3)}. "
        "If those are labels, make a label the target, and name them with Explainer(..., classes=[...])."
    )


def _for_each_class(output: Values, method: str, classes: list[Hashable]) -> Values:
    """The output with a column for each class. Two classes may share one decision value."""
    if method == "decision_function":
        if output.shape[1:] == (1,):
            output = output[:, 0]
        fits = len(classes) <= 2 if output.ndim == 1 else output.shape[1] >= len(classes)
    else:
        fits = output.ndim == 2 and output.shape[1] >= len(classes)
    if not fits:
        raise CfsolveError(
            f"The model's {method} returns an array of shape {output.shape}, but its classes are {listing(classes)}. "
            "Return a column for each class, or pass the model's predict method as a function."
        )
    return output


def _as_labels(classes: Any) -> list[Hashable] | None:
    if classes is None:
        return None
    labels = np.asarray(classes, dtype=object).tolist()
    if not isinstance(labels, list) or not labels:
        raise CfsolveError(
            f"The classes are {classes!r:.60}. Give a list of labels, in the order of the model's output."
        )
    if not all(isinstance(label, Hashable) for label in labels):
        raise CfsolveError(_SEVERAL_OUTPUTS)
    return labels
