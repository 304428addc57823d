"""LightGBM."""

from typing import Any

from cfsolve.models.libraries.base import Adapter, Gauge, Library

_MADE_UP_NAME = "Column_{}"


def _adapter(booster: Any) -> Adapter:
    objective = booster.dump_model(num_iteration=1).get("objective", "custom").split()[0]
    classes = 2 if objective == "binary" else 0
    if objective.startswith("multiclass"):
        classes = booster.num_model_per_iteration()
    return Adapter(booster, booster.feature_name(), _MADE_UP_NAME, range(classes))


def _gauge(booster: Any) -> Gauge | None:
    """The bounds are the sums of the trees' least and greatest leaves."""
    from lightgbm import Booster

    if not isinstance(booster, Booster):
        return None
    return lambda: (booster.current_iteration(), booster.lower_bound(), booster.upper_bound())


LIGHTGBM = Library(
    "lightgbm", readers=("lightgbm",), adapters={"Booster": _adapter}, made_up_name=_MADE_UP_NAME, gauge=_gauge
)
