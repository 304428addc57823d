"""optbinning's scorecards, which give points as well as predictions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.models.libraries.base import Adapter, Gauge, Library
from cfsolve.support.arrays import Values


class ScorecardAdapter(Adapter):
    """Gives one method of a scorecard, "predict" or "score", the interface of a fitted estimator."""

    def __init__(self, scorecard: Any, method: str) -> None:
        if not hasattr(scorecard, "estimator_") or not scorecard._is_fitted:
            raise CfsolveError("This Scorecard is not fitted. Call its fit method first.")
        self.method = method
        classes = getattr(scorecard.estimator_, "classes_", ()) if method == "predict" else ()
        super().__init__(scorecard, scorecard.binning_process_.variable_names, "", ())
        if len(classes):
            self.classes_ = np.asarray(classes)
            for name in ("predict_proba", "decision_function"):
                if hasattr(scorecard.estimator_, name):
                    setattr(self, name, getattr(scorecard, name))

    def predict(self, rows: pd.DataFrame) -> Values:
        return getattr(self.booster, self.method)(rows)


def _whole(scorecard: Any) -> Adapter:
    """A `Between` target is about the points, and any other about the classes."""
    classifier, points = ScorecardAdapter(scorecard, "predict"), ScorecardAdapter(scorecard, "score")
    classifier.for_numbers = points
    return classifier if hasattr(classifier, "classes_") else points


def _of_method(name: str, method: Any) -> Adapter:
    return ScorecardAdapter(method.__self__, name)


def _gauge(model: Any) -> Gauge | None:
    """The points are in a frame, which users edit in place."""
    if type(model).__name__ != "Scorecard":
        return None
    return lambda: (
        model._df_scorecard["Points"].to_numpy().tobytes(),
        np.append(model.estimator_.coef_, getattr(model.estimator_, "intercept_", ())).tobytes(),
        list(model.binning_process_._binned_variables.values()),
    )


OPTBINNING = Library(
    "optbinning",
    adapters={"Scorecard": _whole, **{f"Scorecard.{name}": partial(_of_method, name) for name in ("predict", "score")}},
    gauge=_gauge,
)
