"""What cfsolve needs to know about a library of models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.support.arrays import Values

Gauge = Callable[[], object]  # It reads part of a model's state, and gives an equal value until that state changes.


@dataclass(frozen=True)
class Library:
    """One library's entry in `LIBRARIES`. Making it imports neither the library nor its readers."""

    package: str
    # These modules of `cfsolve.forms.readers` read its models exactly.
    readers: tuple[str, ...] = ()
    # By the name of a type that lacks part of an estimator's interface, this gives the adapter that supplies it.
    # A key such as "Scorecard.score" stands for a bound method.
    adapters: Mapping[str, Callable[[Any], "Adapter"]] = field(default_factory=dict)
    # By the name of a wrapper's type, this finds the fitted models to which it passes its input unchanged.
    wrappers: Mapping[str, Callable[[Any], Sequence[Any]]] = field(default_factory=dict)
    # The library names the columns of an array by this pattern.
    made_up_name: str | None = None
    # For an object whose state lies outside Python, this makes a gauge that takes microseconds. Others get None.
    gauge: Callable[[Any], Gauge | None] = lambda _: None
    # Otherwise a model of its that has no adapter does not say what it predicts, and is called as a function is.
    has_estimators: bool = True


class Adapter:
    """Gives a bare booster the interface of a fitted estimator.

    A booster with a classification objective becomes a classifier. Any other predicts what its own `predict` does.
    """

    for_numbers: Any = None  # If a classifier has this other model, a `Between` target is about that one.

    def __init__(self, booster: Any, names: Sequence[str], made_up_name: str, classes: Sequence[Any]) -> None:
        self.booster = booster
        self.n_features_in_ = len(names)
        self._names = list(names)
        if not are_made_up(names, made_up_name):
            self.feature_names_in_ = np.array(names, dtype=object)
        if len(classes):
            self.classes_ = np.asarray(classes)
            self.predict_proba = self._probabilities

    def predict(self, rows: pd.DataFrame) -> Values:
        return self._probabilities(rows).argmax(axis=1) if hasattr(self, "classes_") else self._output(rows)

    def _probabilities(self, rows: pd.DataFrame) -> Values:
        output = self._output(rows)
        return np.stack([1 - output, output], axis=1) if output.ndim == 1 else output

    def _output(self, rows: pd.DataFrame) -> Values:
        return self.booster.predict(rows)


def are_made_up(names: Sequence[Any], pattern: str | None) -> bool:
    """Whether these are the names that a library gives to the columns of an array."""
    return pattern is not None and all(name == pattern.format(i) for i, name in enumerate(names))
