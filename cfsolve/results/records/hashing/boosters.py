"""Reads what the boosting libraries' own file formats keep of a model."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any


def is_a(model: Any, library: str, name: str) -> bool:
    """Tell whether the model is of this class or of a subclass, without importing the library."""
    return any((base.__module__.partition(".")[0], base.__name__) == (library, name) for base in type(model).__mro__)


def xgboost_content(booster: Any) -> list[Any]:
    learner = json.loads(booster.save_raw("json"))["learner"]
    kept = [learner["gradient_booster"], learner["learner_model_param"]["base_score"], learner["objective"]["name"]]
    return [json.dumps(kept, sort_keys=True), booster.feature_names]


def lightgbm_content(booster: Any) -> list[Any]:
    lines = booster.model_to_string().partition("end of trees")[0].splitlines()
    return ["\n".join(line for line in lines if not line.startswith("tree_sizes")), booster.pandas_categorical or None]


def catboost_content(model: Any) -> list[Any]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        content = json.loads(path.read_bytes())
    threshold = content.pop("model_info").get("binclass_probability_threshold")
    return [json.dumps(content, sort_keys=True), threshold]
