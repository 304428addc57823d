"""MLflow's pyfunc models. The pyfunc judges every plan, and the raw model inside it is what gets read."""

from typing import Any

import numpy as np
import pandas as pd

from cfsolve.models.libraries.base import Adapter
from cfsolve.support.arrays import Values


class Signature:
    """This step converts a table as a pyfunc does before it calls its raw model."""

    def __init__(self, pyfunc: Any) -> None:
        self._pyfunc = pyfunc

    def transform(self, table: Any) -> Any:
        from mlflow.models.utils import _enforce_schema

        schema = self._pyfunc.metadata.get_input_schema()
        return table if schema is None else _enforce_schema(table, schema, self._pyfunc.loader_module)


class PyfuncAdapter(Adapter):
    """Gives a pyfunc the classes and column names of its `raw` model, which is an estimator or an adapter."""

    def __init__(self, pyfunc: Any, raw: Any, raw_names: list[Any] | None) -> None:
        self.booster, self.raw, self.signature = pyfunc, raw, Signature(pyfunc)
        schema = pyfunc.metadata.get_input_schema()
        names = schema.input_names() if schema is not None and schema.has_input_names() else raw_names
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        # A bare booster's pyfunc gives probabilities, and any other does if it was saved to.
        self._gives_probabilities = isinstance(raw, Adapter) or method_of(pyfunc) == "predict_proba"
        if hasattr(raw, "classes_"):
            self.classes_, self.for_numbers = np.asarray(raw.classes_), pyfunc
            if self._gives_probabilities:
                self.predict_proba = self._probabilities
            elif hasattr(raw, "predict_proba"):
                self.predict_proba = self._raw_probabilities
            if hasattr(raw, "decision_function"):
                self.decision_function = self._raw_decision_values

    def predict(self, rows: pd.DataFrame) -> Values:
        if self._gives_probabilities and hasattr(self, "classes_"):
            return self.classes_[self._probabilities(rows).argmax(axis=1)]
        return self._output(rows)

    def _raw_probabilities(self, rows: pd.DataFrame) -> Values:
        return self.raw.predict_proba(self.signature.transform(rows))

    def _raw_decision_values(self, rows: pd.DataFrame) -> Values:
        return self.raw.decision_function(self.signature.transform(rows))


def method_of(pyfunc: Any) -> str:
    """The name of the raw model's method that the pyfunc calls."""
    return str(pyfunc.metadata.flavors["python_function"].get("predict_fn", "predict"))


def raw_model_of(pyfunc: Any) -> Any:
    """The model inside a pyfunc that only calls it, or else None."""
    flavors = ("mlflow.sklearn", "mlflow.xgboost", "mlflow.lightgbm", "mlflow.catboost")
    is_plain = getattr(pyfunc, "loader_module", None) in flavors and "predict" not in vars(pyfunc)
    if is_plain and hasattr(pyfunc, "get_raw_model") and method_of(pyfunc) in ("predict", "predict_proba"):
        return pyfunc.get_raw_model()
    return None
