"""The models under test, and how an explanation of them is timed."""

import argparse
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from itertools import product
from typing import Any, NamedTuple

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import cfsolve
from experiments import data, scorecards
from experiments.native import NATIVE_MODELS


class Family(NamedTuple):
    library: str
    path: str
    trees_option: str | None
    options: dict[str, Any]
    members: tuple[str, ...] = ()  # A blend is made of these families.


WHOLE_MODELS = scorecards.WHOLE_MODELS | NATIVE_MODELS
_CALIBRATED = "sklearn.calibration.CalibratedClassifierCV"
_MIX = ("logistic", "forest", "xgboost")
FAMILIES = {
    "forest": Family("scikit-learn", "sklearn.ensemble.RandomForestClassifier", "n_estimators", {}),
    "xgboost": Family("xgboost", "xgboost.XGBClassifier", "n_estimators", {"n_jobs": 1}),
    "lightgbm": Family("lightgbm", "lightgbm.LGBMClassifier", "n_estimators", {"n_jobs": 1, "verbose": -1}),
    "catboost": Family(
        "catboost",
        "catboost.CatBoostClassifier",
        "n_estimators",
        {"thread_count": 1, "verbose": False, "allow_writing_files": False},
    ),
    # Early stopping switches itself on for large sets, and would undo the size asked for.
    "histgb": Family(
        "scikit-learn",
        "sklearn.ensemble.HistGradientBoostingClassifier",
        "max_iter",
        {"early_stopping": False},
    ),
    "logistic": Family("scikit-learn", "sklearn.linear_model.LogisticRegression", None, {"max_iter": 1000}),
    # Hidden layers may follow a colon, as in mlp:64,32.
    "mlp": Family("scikit-learn", "sklearn.neural_network.MLPClassifier", None, {}),
    # With no member, this calibrates its default, a linear support vector machine.
    "calibrated": Family("scikit-learn", _CALIBRATED, None, {}),
    **{
        f"{prefix}-{member}": Family("scikit-learn", _CALIBRATED, None, {"method": method}, (member,))
        for prefix, method in (("calibrated", "sigmoid"), ("isotonic", "isotonic"))
        for member in ("logistic", "forest", "xgboost")
    },
    "vote": Family("scikit-learn", "sklearn.ensemble.VotingClassifier", None, {"voting": "soft"}, _MIX),
    "stack": Family("scikit-learn", "sklearn.ensemble.StackingClassifier", None, {}, _MIX),
    # These bring their own steps, so only `unfitted` makes them.
    **{name: Family(library, "", None, {}) for name, (library, _) in WHOLE_MODELS.items()},
}
PROVED = ("optimal", "infeasible")


def family_of(name: str) -> Family:
    kind, _, layers = name.partition(":")
    if kind == "mlp" and layers:
        return FAMILIES[kind]._replace(options={"hidden_layer_sizes": tuple(map(int, layers.split(",")))})
    return FAMILIES[name]


def _checked(name: str) -> str:
    try:
        family_of(name)
    except (KeyError, ValueError):
        raise argparse.ArgumentTypeError(f"choose from {', '.join(FAMILIES)}, or give layers as in mlp:64,32") from None
    return name


def add_options(parser: argparse.ArgumentParser, families: Sequence[str], size: str, rows: int) -> None:
    parser.add_argument("--families", nargs="+", type=_checked, default=list(families), help=", ".join(FAMILIES))
    parser.add_argument("--sizes", nargs="+", default=[size], help="each is default, TREES or TREESxDEPTH")
    parser.add_argument("--rows", type=int, default=rows, help="denied rows per model")


def libraries(families: Iterable[str]) -> list[str]:
    return [family_of(each).library for name in families for each in (name, *family_of(name).members)]


def estimator(name: str, size: str = "default") -> Any:
    family = family_of(name)
    module, _, class_name = family.path.rpartition(".")
    options = dict(family.options)
    if family.trees_option and size != "default":
        options |= zip([family.trees_option, "max_depth"], map(int, size.split("x")), strict=False)
    members = [(member, estimator(member, size)) for member in family.members]
    if members:
        options |= {"estimators": members} if len(members) > 1 else {"estimator": members[0][1]}
    elif family.path != _CALIBRATED:
        options["random_state"] = 0
    return getattr(import_module(module), class_name)(**options)


def title(name: str, size: str) -> str:
    return f"{name} {size}" if family_of(name).trees_option or family_of(name).members else name


def pipeline(model: Any) -> Pipeline:
    """The model behind the usual scaler and one-hot encoder."""
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer((StandardScaler(), make_column_selector(dtype_include="number")), remainder=encoder)
    return make_pipeline(steps, model)


def unfitted(name: str, size: str, table: pd.DataFrame) -> Any:
    """A family's model with all the steps that it needs for this table."""
    return WHOLE_MODELS[name][1](table) if name in WHOLE_MODELS else pipeline(estimator(name, size))


def denied(model: Any, rows: pd.DataFrame, n: int) -> pd.DataFrame:
    return rows[model.predict(rows) != 1].head(n)


def count_proved(results: Sequence[Any]) -> str:
    return f"{sum(result.status in PROVED for result in results)}/{len(results)}"


def timed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    value = function(*args, **kwargs)
    return value, time.perf_counter() - start


def timed_batch(explainer: Any, rows: pd.DataFrame, n_jobs: int = 1, **question: Any) -> tuple[Any, float]:
    """The results of `explain_many` and its seconds per row, after a warm-up."""
    explainer.explain_many(rows.head(n_jobs), n_jobs=n_jobs, **question)
    results, seconds = timed(explainer.explain_many, rows, n_jobs=n_jobs, **question)
    return results, seconds / len(rows)


class Fitted(NamedTuple):
    data_name: str
    title: str
    model: Any
    explainer: Any
    rows: pd.DataFrame


def each_pipeline(options: argparse.Namespace) -> Iterator[Fitted]:
    """A fitted pipeline, its explainer and denied rows, for each set, family and size asked for."""
    for name, features, outcome in data.each_set(options.sets, options.data):
        train, test, y_train, _ = data.split(features, outcome)
        for family, size in product(options.families, options.sizes):
            model = unfitted(family, size, train).fit(train, y_train)
            explainer = cfsolve.Explainer(model, train)
            yield Fitted(name, title(family, size), model, explainer, denied(model, test, options.rows))
