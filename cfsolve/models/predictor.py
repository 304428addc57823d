"""Calls the user's model on points."""

import threading
import warnings
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from cfsolve.errors import CfsolveError, listing
from cfsolve.models.adapters import INNER_MODELS, Regressor, as_estimator
from cfsolve.problem.layout import Layout, Points

_TURN = threading.RLock()
_HAS_TURN = ContextVar("has_turn", default=False)


class ModelCallError(CfsolveError):
    """The user's model raised an exception."""


@contextmanager
def taking_turns() -> Iterator[None]:
    """Around every call of a model, since none is known to be safe in two threads at once.

    scikit-learn empties and refills the process's warning filters as it predicts. Two calls at once lose them for
    good, and so do the threads of one forest with `n_jobs` above 1. From then on it warns for every tree.
    """
    with _TURN, warnings.catch_warnings():
        token = _HAS_TURN.set(True)
        try:
            yield
        finally:
            _HAS_TURN.reset(token)


def is_inside_a_model() -> bool:
    """Whether it was a model that called cfsolve. Other threads then get no turn until that model returns."""
    return _HAS_TURN.get()


@contextmanager
def quietly() -> Iterator[None]:
    """For trying a model on values of our own choosing, about which the user should get no warning."""
    with taking_turns(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def input_names(model: Any) -> list[Hashable] | None:
    """The columns that the model was fitted on, in order, or None if it was fitted on an array."""
    step = _first_step(model.estimator if isinstance(model, Regressor) else model)
    names = getattr(as_estimator(step), "feature_names_in_", None)
    if names is None and type(step).__name__ in INNER_MODELS:
        # CatBoost keeps its names where scikit-learn's wrappers do not look.
        return input_names(INNER_MODELS[type(step).__name__](step)[0])
    return None if names is None else np.asarray(names).tolist()


def check_fitted(model: Any) -> None:
    if isinstance(model, type) or not (hasattr(model, "predict") or callable(model)):
        raise CfsolveError(
            f"The model is {model!r:.60}, which cannot predict. Pass a fitted estimator, a pipeline or a function."
        )
    try:
        if isinstance(model, BaseEstimator) and hasattr(model, "fit"):
            check_is_fitted(model)
    except NotFittedError:
        raise CfsolveError(f"This {type(model).__name__} is not fitted. Call its fit method first.") from None


class Predictor:
    """A fitted model, matched to the columns of a schema."""

    def __init__(self, model: Any, columns: Sequence[Hashable], classes: Sequence[Hashable] | None = None) -> None:
        self.model = model
        self.names = input_names(model)
        by_position = self.names is None or (list(columns) == list(range(len(self.names))))
        # For each input of the model, the schema's column that feeds it; None for one that the model drops.
        self.sources: list[Hashable | None] = list(columns) if by_position else _match(model, self.names, columns)
        expected = getattr(model, "n_features_in_", len(self.sources))
        if expected != len(self.sources):
            raise CfsolveError(
                f"The model was fitted on {expected} unnamed columns, but the schema has {len(columns)} "
                f"({listing(columns)}). Infer the schema from exactly the columns that the model takes."
            )
        self.columns = [source for source in self.sources if source is not None]
        self._renamed = self.names if by_position else None
        self._takes_array = self.names is None and isinstance(model, BaseEstimator) and hasattr(model, "fit")
        known = getattr(model, "classes_", None) if classes is None else classes
        if isinstance(known, list) and known and isinstance(known[0], np.ndarray):
            raise CfsolveError("The model predicts several outputs at once. Explain a model of one output.")
        self.classes: list[Hashable] | None = None if known is None else np.asarray(known, dtype=object).tolist()
        # Where the largest of `outputs` is known to be the prediction: their positions, in the order that wins ties.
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
        if self._takes_array and all(isinstance(dtype, np.dtype) for dtype in layout.dtypes.values()):
            return layout.array(points)
        frame = layout.frame(points)
        if list(layout.dtypes) != self.columns:
            frame = frame[self.columns]
        if self._takes_array:
            frame.columns = range(frame.shape[1])
        elif self._renamed is not None:
            frame.columns = self._renamed
        return frame

    def predict(self, layout: Layout, points: Points) -> NDArray[np.floating]:
        """The predicted numbers, in the model's own precision, or the positions of the predicted classes."""
        output = self.call("predict", layout, points)
        if output.shape[:1] != (len(points),):
            raise CfsolveError(
                f"The model was given {len(points)} rows and predicted an array of shape {output.shape}. "
                "It must predict one value for each row."
            )
        if output.ndim > 1:
            raise CfsolveError("The model predicts several outputs at once. Explain a model of one output.")
        if self.classes is None:
            return output if output.dtype.kind == "f" else output.astype(np.float64)
        try:
            return np.array([self._positions[label] for label in output.tolist()], dtype=np.float64)
        except KeyError as error:
            raise CfsolveError(
                f"The model predicted {error.args[0]!r}, which is not one of its classes ({listing(self.classes)}). "
                "Name the labels that it predicts with Explainer(..., classes=[...])."
            ) from None

    def outputs(self, layout: Layout, points: Points) -> NDArray[np.floating] | None:
        """A classifier's probabilities, or else its decision values, if it has either."""
        method = next((name for name in ("predict_proba", "decision_function") if hasattr(self.model, name)), None)
        return None if method is None else self.call(method, layout, points)

    def call(self, method: str, layout: Layout, points: Points) -> NDArray[Any]:
        """The output of the model's `predict`, `predict_proba` or `decision_function`."""
        inputs = self.inputs(layout, points)
        try:
            with taking_turns():
                output = np.asarray(getattr(self.model, method)(inputs))
        except Exception as error:
            raise ModelCallError(f"the model's {method} raised {type(error).__name__}: {error}") from error
        return output[:, 0] if method == "predict" and output.shape[1:] == (1,) else output


def _first_step(model: Any) -> Any:
    """What takes the raw columns: the model itself, unless it is a pipeline."""
    from sklearn.pipeline import Pipeline  # it brings in scipy.stats, which takes half a second

    while isinstance(model, Pipeline):
        model = next(step for _, step in model.steps if step is not None and not isinstance(step, str))
    return model


def by_stored_name(columns: Iterable[Hashable]) -> dict[str, Hashable]:
    """XGBoost turns the names that it is given into text, and LightGBM their spaces into underscores."""
    return {str(column).replace(" ", "_"): column for column in columns} | {str(column): column for column in columns}


def _match(model: Any, names: list[Hashable] | None, columns: Sequence[Hashable]) -> list[Hashable | None]:
    present = by_stored_name(columns)
    sources = [present.get(str(name)) for name in names or ()]
    dropped = dropped_inputs(model)
    absent = [name for i, name in enumerate(names or ()) if sources[i] is None and i not in dropped]
    if absent:
        raise CfsolveError(
            f"The model needs {listing(absent)}, but the schema has only {listing(columns)}. "
            "Infer the schema from the raw columns that the model was fitted on."
        )
    return sources


def dropped_inputs(model: Any) -> set[int]:
    from sklearn.compose import ColumnTransformer

    step = _first_step(model)
    if not isinstance(step, ColumnTransformer):
        return set()
    used = (step._transformer_to_input_indices[name] for name, part, _ in step.transformers_ if part != "drop")
    return set(range(step.n_features_in_)).difference(*used)
