"""Gives float64 columns to models that refuse decimals and numbers held as objects, as XGBoost and LightGBM do."""

from dataclasses import replace

import numpy as np

from cfsolve.errors import CfsolveError
from cfsolve.models.model_set import ModelSet
from cfsolve.models.predictor import ModelCallError
from cfsolve.models.turns import quietly
from cfsolve.problem.layout import Layout
from cfsolve.schema import Numeric, Schema


def unboxed_if_needed(model_set: ModelSet) -> Schema | None:
    """Return the schema with float64 for its boxed numbers, if the models take a typical row only in that form."""
    if not model_set.layout.boxings or _take_a_typical_row(model_set, model_set.layout):
        return None
    schema = model_set.schema
    features = tuple(replace(each, boxing=None) if isinstance(each, Numeric) else each for each in schema)
    derived = tuple(replace(each, boxing=None) for each in schema.derived)
    dtypes = {column: model_set.layout.dtypes[column] for column in schema.dtypes}
    unboxed = replace(schema, features=features, derived=derived, dtypes=dtypes)
    return unboxed if _take_a_typical_row(model_set, Layout(unboxed._axes, unboxed.dtypes)) else None


def _take_a_typical_row(model_set: ModelSet, layout: Layout) -> bool:
    point = np.array([[each.median if isinstance(each, Numeric) else 0.0 for each in layout.features]])
    for predictor in model_set.predictors:
        try:
            with quietly():
                predictor.call("predict", layout.free, point)
        except ModelCallError:
            return False
        except CfsolveError:
            continue  # The model took the row. What it returned is judged once there is a target.
    return True
