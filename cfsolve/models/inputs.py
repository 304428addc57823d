"""Matches a model's inputs to a schema's columns, and hands them over in the kind of table that the user does."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError, listing
from cfsolve.models.pipelines import dropped_inputs, has_made_up_names, input_names, records_names
from cfsolve.problem.layout import Layout, Points
from cfsolve.schema.features import Numeric
from cfsolve.support.tables import from_pandas, to_array
from cfsolve.support.text import as_identifier

Container = Literal["pandas", "numpy", "polars", "pyarrow"]


class ModelInputs:
    """How one model takes its rows.

    `given` is the container of the user's data, if they passed data and not a schema.
    """

    def __init__(self, model: Any, columns: Sequence[Hashable], given: Container | None) -> None:
        self._names = names = input_names(model)
        self._are_numbered = list(columns) == list(range(len(columns)))
        is_by_position = (
            names is None or has_made_up_names(model) or (self._are_numbered and len(columns) == len(names))
        )
        # For each input of the model, this is the schema's column that feeds it, or None if the model drops it.
        self.sources: list[Hashable | None] = list(columns) if is_by_position else _match(model, names or [], columns)
        expected = getattr(model, "n_features_in_", None)
        if is_by_position and expected is not None and expected != len(columns):
            raise CfsolveError(
                f"The model was fitted on {expected} unnamed columns, but the schema has {len(columns)} "
                f"({listing(columns)}). Infer the schema from exactly the columns that the model takes."
            )
        self.columns = [source for source in self.sources if source is not None]
        self._renamed = names if is_by_position else None
        self.container: Container = self._first_container(model, given)
        self.is_settled = False  # It is true once a call has worked, or the other containers have been tried.

    def _first_container(self, model: Any, given: Container | None) -> Container:
        """A model gets names unless it is known to have had none, since without them a step may do nothing."""
        if self._names is None:
            if records_names(model) and all(isinstance(column, str) for column in self.columns):
                return "numpy"
            is_estimator = hasattr(model, "fit") or hasattr(model, "classes_")
            if is_estimator and self._are_numbered and given != "pandas":
                return "numpy"
        elif given == "numpy" and has_made_up_names(model):
            return "numpy"  # LightGBM rounds the integers of an array to float32, but not those of a frame.
        return given if given in ("polars", "pyarrow") else "pandas"

    def other_containers(self, error: BaseException | None) -> list[Container]:
        """Those that are worth a try if the model raises `error` on a typical row.

        An array is no remedy for a complaint about names, which would only be read by position instead.
        """
        others: list[Container] = ["pandas", "polars"] if "polars" in sys.modules else ["pandas"]
        if self._names is None and (self._are_numbered or not isinstance(error, ValueError | KeyError)):
            others.append("numpy")
        return [container for container in others if container != self.container]

    def of_points(self, layout: Layout, points: Points, container: Container) -> Any:
        """The points as the model takes them."""
        if container == "numpy" and all(isinstance(dtype, np.dtype) for dtype in layout.dtypes.values()):
            return layout.array(points)
        return self.of_frame(layout.frame(points), container)

    def of_frame(self, frame: pd.DataFrame, container: Container) -> Any:
        """A frame with the schema's columns, as the model takes it."""
        if frame.columns.tolist() != self.columns:
            frame = frame[self.columns]
        if self._renamed is not None:
            frame = frame.set_axis(self._renamed, axis=1)
        if container == "numpy":
            # An array would lose the codes of a categorical column, which a booster reads.
            has_categories = any(isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes)
            return frame.set_axis(range(frame.shape[1]), axis=1) if has_categories else to_array(frame)
        return frame if container == "pandas" else from_pandas(frame, container)


def typical_points(layout: Layout) -> Points:
    """Three points that a model should take: the medians and the two quartiles, each with some known category."""
    points = np.empty((3, len(layout.features)))
    for f, feature in enumerate(layout.features):
        if isinstance(feature, Numeric):
            points[:, f] = [feature.percentiles[percent] for percent in (50, 25, 75)]
        else:
            points[:, f] = np.arange(3) % max(len(layout.levels[f]) - len(layout.extras.get(f, ())), 1)
    return points


def by_stored_name(columns: Iterable[Hashable]) -> dict[str, Hashable]:
    """The columns under each name that a library may have stored for them.

    XGBoost turns names into text and joins the levels of a MultiIndex with spaces. LightGBM turns spaces into
    underscores, and skl2onnx does so with all punctuation.
    """
    listed = list(columns)
    joined = {" ".join(map(str, column)): column for column in listed if isinstance(column, tuple)}
    underscored = {str(column).replace(" ", "_"): column for column in listed}
    identifiers = {as_identifier(str(column)): column for column in listed}
    return identifiers | joined | underscored | {str(column): column for column in listed}


def _match(model: Any, names: list[Hashable], columns: Sequence[Hashable]) -> list[Hashable | None]:
    present = by_stored_name(columns)
    sources = [present.get(str(name)) for name in names]
    dropped = dropped_inputs(model)
    absent = [name for i, name in enumerate(names) if sources[i] is None and i not in dropped]
    if absent:
        raise CfsolveError(
            f"The model needs {listing(absent)}, but the schema has only {listing(columns)}. "
            "Infer the schema from the raw columns that the model was fitted on."
        )
    return sources
