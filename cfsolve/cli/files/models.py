"""Loads model files. A pickle can run any code, so it loads only when the user says so."""

import codecs
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from cfsolve.errors import CfsolveError
from cfsolve.models.adapters import check_fitted
from cfsolve.models.networks.network import is_onnx, open_onnx

_PICKLE_ENDINGS = {".joblib", ".pickle", ".pkl", ".sav"}
_PICKLE_START = b"\x80"
_CONVERSION = "python -c \"import joblib, skops.io; skops.io.dump(joblib.load('model.pkl'), 'model.skops')\""


def load_models(paths: Iterable[Path], allow_pickle: bool) -> list[Any]:
    models = [load_model(path, allow_pickle) for path in paths]
    for model in models:
        check_fitted(model)
    return models


def load_model(path: Path, allow_pickle: bool = False) -> Any:
    """Load a model in the format that the file's first bytes show."""
    try:
        with path.open("rb") as file:
            start = file.read(4096).removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        # A word that belongs to no option, as in `--immutable age sex`, is taken for a model.
        advice = "Check the path." if path.suffix else "Check the path, or put commas between an option's names."
        raise CfsolveError(f"Cannot read the model {str(path)!r}: {error.strerror}. {advice}") from None
    kind, loader = _format(path, start)
    if loader is _pickle and not allow_pickle:
        raise CfsolveError(
            f"{str(path)!r} is a pickle or joblib file, and loading one can run any code. If you trust it, "
            f"give --allow-pickle, or convert it to skops once:\n  {_CONVERSION}"
        )
    try:
        return loader(path)
    except CfsolveError:
        raise
    except ModuleNotFoundError as error:
        raise CfsolveError(f"{str(path)!r} needs the module {error.name!r}. Install it beside cfsolve.") from None
    except Exception as error:  # Each library has its own errors for a damaged file.
        reason = str(error).partition("\n")[0][:300] or type(error).__name__
        raise CfsolveError(
            f"{str(path)!r} cannot be loaded as {kind}: {reason}\nSave it again, with the library versions used here."
        ) from None


def _format(path: Path, start: bytes) -> tuple[str, Callable[[Path], Any]]:
    if is_onnx(path):  # The format has no mark of its own.
        return "an ONNX model", open_onnx
    if start.startswith(b"PK"):
        return "a skops file", _skops
    if start.startswith(b"CBM1"):
        return "a CatBoost model", lambda path: _catboost(path, "cbm")
    if start.startswith(b"tree"):
        return "a LightGBM model", _lightgbm
    if start.lstrip().startswith(b"{"):
        if b"learner" in start:
            return "an XGBoost model", _xgboost
        if any(key in start for key in (b'"features_info"', b'"ctr_data"', b'"model_info"')):
            return "a CatBoost model", lambda path: _catboost(path, "json")
    if start.startswith(_PICKLE_START) or _PICKLE_ENDINGS.intersection(map(str.lower, path.suffixes)):
        return "a pickle", _pickle
    raise CfsolveError(
        f"{str(path)!r} is not a model file. Save the model with skops.io.dump, "
        "or with the save_model method of XGBoost, LightGBM or CatBoost, or export it to a .onnx file."
    )


def _pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)


def _skops(path: Path) -> Any:
    from cfsolve.cli.files.skops_file import load_skops

    return load_skops(path)


def _xgboost(path: Path) -> Any:
    """Load the file as whatever saved it, since a wrapper stops at its best iteration and a booster does not."""
    import xgboost

    content = bytearray(path.read_bytes().removeprefix(codecs.BOM_UTF8).lstrip())
    booster = xgboost.Booster(model_file=content)
    wrappers = {"classifier": xgboost.XGBClassifier, "regressor": xgboost.XGBRegressor, "ranker": xgboost.XGBRanker}
    saved_by = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
    if saved_by not in wrappers:
        return booster
    wrapper = wrappers[saved_by]()
    wrapper.load_model(content)
    return wrapper


def _lightgbm(path: Path) -> Any:
    import lightgbm

    text = path.read_text(encoding="utf-8-sig")
    if "\npandas_categorical:" not in text and "\nend of parameters" not in text:
        raise ValueError("it is cut short")
    # LightGBM finds its trees by their stated sizes, and ends the process if one is off.
    stated = re.search(r"\ntree_sizes=(.*)\n\s*", text)
    if stated and not text.startswith("end of trees", stated.end() + sum(map(int, stated[1].split()))):
        raise ValueError("its trees were edited")
    return lightgbm.Booster(model_str=text)


def _catboost(path: Path, format: str) -> Any:
    """Load a CatBoost file, as a regressor under the Poisson and Tweedie losses, as only that undoes the logarithm."""
    import catboost

    model = catboost.CatBoost().load_model(str(path), format=format)
    if str(model.get_params().get("loss_function")).startswith(("Poisson", "Tweedie")):
        return catboost.CatBoostRegressor().load_model(str(path), format=format)
    return model
