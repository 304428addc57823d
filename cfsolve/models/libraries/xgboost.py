"""XGBoost."""

import json
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from cfsolve.models.libraries.base import Adapter, Gauge, Library
from cfsolve.models.turns import TURN
from cfsolve.support.arrays import Values

_MADE_UP_NAME = "f{}"


class _XGBoostAdapter(Adapter):
    def __init__(self, booster: Any) -> None:
        learner = json.loads(booster.save_config())["learner"]
        self._objective = learner["objective"]["name"]
        self._is_linear = learner["gradient_booster"]["name"] == "gblinear"
        is_binary = self._objective in ("binary:logistic", "binary:hinge")
        classes = 2 if is_binary else int(learner["learner_model_param"]["num_class"])
        names = booster.feature_names or [_MADE_UP_NAME.format(i) for i in range(booster.num_features())]
        super().__init__(booster, names, _MADE_UP_NAME, range(classes))

    def _output(self, rows: pd.DataFrame) -> Values:
        from xgboost import DMatrix

        rows = rows.set_axis(self._names, axis=1)
        needs_margins = self._objective == "multi:softmax"  # This objective predicts only labels.
        if self._is_linear:
            output = self.booster.predict(DMatrix(rows), output_margin=needs_margins)
        else:
            output = self.booster.inplace_predict(rows, predict_type="margin" if needs_margins else "value")
        return softmax(output, axis=1) if needs_margins else output


def _gauge(booster: Any) -> Gauge | None:
    """Further training shows in the rounds, and `load_model` in the score of a row that has no values.

    The booster caches that score until its trees change, so reading it does not walk them.
    """
    from xgboost import Booster, DMatrix

    if not isinstance(booster, Booster):
        return None
    blank = DMatrix(np.full((1, booster.num_features()), np.nan), nthread=1)

    def read() -> object:
        with TURN:
            score = booster.predict(blank, validate_features=False).tobytes()
        return booster.num_boosted_rounds(), booster.attr("best_iteration"), score

    return read


XGBOOST = Library(
    "xgboost", readers=("xgboost",), adapters={"Booster": _XGBoostAdapter}, made_up_name=_MADE_UP_NAME, gauge=_gauge
)
