"""What `Network` needs from the library that runs it."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import sparse

from cfsolve.errors import CfsolveError
from cfsolve.support.arrays import Floats, Values
from cfsolve.support.tables import to_array, to_pandas

PROBABILITY_SLACK = 1e-5  # A computed probability may be this far outside the range from 0 to 1.
PROBES = 128


class Output(NamedTuple):
    """A model gives a row of numbers for each row, or a label, or both."""

    numbers: Values | None
    labels: Values | None = None


class Runner:
    """A runner holds a private copy of a model, as it was when the runner was made."""

    library: str
    state: object = None  # This is what `state_of` gave at that time.
    input_names: list[str] | None = None  # These are known if each input is one named column.
    input_width: int | None = None
    output_width: int | None = None
    has_numbers, has_labels = True, False
    ends_in_sigmoid = False  # This is known only of an ONNX model.
    classes: list[Hashable] | None = None  # Some files list them.

    @staticmethod
    def state_of(source: Any) -> object:
        """Return something that stays equal until the user's model is changed in place."""
        raise NotImplementedError

    def run(self, rows: Any) -> Output:
        raise NotImplementedError

    def gives_probabilities(self, rows: Any) -> bool:
        """Say whether the numbers are probabilities and not logits. `rows` are some that the model takes."""
        raise NotImplementedError

    def content(self) -> Any:
        """Return the bytes, text and arrays by which a record knows the model."""
        raise NotImplementedError


def as_table(rows: Any) -> pd.DataFrame | Values:
    """Return whatever a user or a pipeline step hands over as a frame or a dense array."""
    table = rows.toarray() if sparse.issparse(rows) else to_pandas(rows)
    if isinstance(table, pd.DataFrame):
        return table
    if (table := np.asarray(table)).ndim != 2:
        raise CfsolveError(f"The rows have the shape {table.shape}. Give a table with a column for each input.")
    return table


def as_dtype(table: pd.DataFrame | Values, dtype: DTypeLike) -> Values:
    """Return a new array for one of a model's inputs. A value that an integer input would cut short is refused."""
    values = to_array(table) if isinstance(table, pd.DataFrame) else table
    if np.dtype(dtype).kind == "O":
        return values.astype(str).astype(object)
    with np.errstate(invalid="ignore", over="ignore"):
        converted = np.array(values, dtype=dtype, order="C")
    if converted.dtype.kind != "f" and (converted != values).any():
        raise CfsolveError(f"The model takes {converted.dtype} here, and not {values[converted != values][0]}.")
    return converted


def probes(width: int) -> Floats:
    """Return fixed rows of both signs and of every usual size."""
    return np.random.RandomState(0).normal(size=(PROBES, width)) * np.logspace(-1, 6, PROBES)[:, None]


def are_probabilities(outputs: Iterable[Values]) -> bool:
    """No useful logit stays between 0 and 1, since it would always choose the same class."""
    return not any((np.abs(each - 0.5) > 0.5 + PROBABILITY_SLACK).any() for each in outputs)
