"""Follows raw columns into a fitted model, to learn which it takes as numbers and which as categories.

This decides only how a file's text is read. A step that is not recognised says nothing about its columns.
"""

import re
from collections.abc import Callable, Collection, Generator, Hashable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from cfsolve.cli.files.expectations import MISSING, Expected, Holds, merged, of_categories
from cfsolve.cli.files.header import is_blank
from cfsolve.cli.files.spelling import Spellings
from cfsolve.models.adapters import as_estimator
from cfsolve.models.libraries.statsmodels import Design, ResultsAdapter
from cfsolve.models.pipelines import branches, dropped_inputs, inner_models, input_names
from cfsolve.support.tables import library_of
from cfsolve.support.text import fold

Columns = Sequence[Hashable | None]  # Each input is still a raw column, or is None if a step has changed it.
Seen = Callable[[Hashable], Collection[Any]]
Clue = tuple[Hashable | None, Expected]

_NUMBERS = Expected(Holds.NUMBERS)
_STRANGER = "\t"  # No model has seen this category.


def named_inputs(model: Any, *, used: bool = False) -> list[Hashable] | None:
    """Return the columns that the model was fitted on or, with `used`, those of them that it does not drop."""
    estimator = as_estimator(model)
    names = input_names(estimator)
    dropped = dropped_inputs(estimator) if used else set()
    return names and [name for position, name in enumerate(names) if position not in dropped]


def expected_by(models: Iterable[Any], columns: Sequence[Hashable], seen: Seen) -> dict[Hashable, Expected]:
    """Return what the models expect of each column.

    `columns` are in the order that a model without names takes them, and `seen` gives a column's distinct cells.
    """
    known = Spellings(columns)
    clues = (
        clue
        for model in models
        for clue in _follow(model, [known.get(name) for name in named_inputs(model) or columns], seen)
    )
    return merged(clue for clue in clues if clue[0] is not None)


def _follow(step: Any, columns: Columns, seen: Seen) -> Generator[Clue, None, Columns]:
    """Yield what the step shows, and return its output columns. There are none if it changes them all."""
    if not any(column is not None for column in columns):
        return []
    inner = [part for _, part, _ in branches(step, columns)] if isinstance(step, FeatureUnion) else inner_models(step)
    if inner:
        for part in inner:
            yield from _follow(part, columns, seen)
        return []
    if isinstance(step, Pipeline):
        for _, part in step.steps:
            columns = yield from _follow(part, columns, seen)
        return columns
    if isinstance(step, ColumnTransformer):
        return (yield from _column_transformer(step, columns, seen))
    if isinstance(step, SimpleImputer) and step.strategy in ("constant", "most_frequent"):
        kept = ~pd.isna(step.statistics_) | step.keep_empty_features
        return [column for column, keep in zip(columns, kept, strict=False) if keep]
    if _changes_nothing(step):
        return columns
    yield from zip(columns, _inputs_of(step, columns, seen), strict=False)
    return []


def _column_transformer(step: ColumnTransformer, columns: Columns, seen: Seen) -> Generator[Clue, None, Columns]:
    outputs: list[Hashable | None] = []
    for name, part, inputs in branches(step, [*columns, *[None] * (step.n_features_in_ - len(columns))]):
        passed = yield from _follow(part, inputs, seen)
        span = step.output_indices_[name]
        outputs += [*passed, *[None] * (span.stop - span.start - len(passed))]
    return outputs


def _changes_nothing(step: Any) -> bool:
    if isinstance(step, FunctionTransformer):
        return step.func is None
    return step is None or step == "passthrough" or hasattr(step, "fit_resample")


def _inputs_of(step: Any, columns: Columns, seen: Seen) -> Iterator[Expected]:
    """Yield what an estimator or an encoder expects of each input, or nothing if it does not show that."""
    library = library_of(step)
    if library == "xgboost":
        yield from _xgboost(step.get_booster() if hasattr(step, "get_booster") else step, len(columns))
    elif library == "lightgbm":
        yield from _lightgbm(getattr(step, "booster_", step), columns, seen)
    elif library == "catboost":
        yield from _catboost(step, len(columns))
    elif library == "statsmodels" and isinstance(adapter := as_estimator(step), ResultsAdapter):
        yield from _statsmodels(adapter.design, len(columns))
    elif library == "interpret" and hasattr(step, "bins_"):
        yield from (_NUMBERS if kind == "continuous" else Expected() for kind in step.feature_types_in_)
    elif hasattr(step, "categories_"):
        yield from map(of_categories, step.categories_)
    elif library != "sklearn" or isinstance(step, FunctionTransformer) or step.__sklearn_tags__().input_tags.string:
        return
    elif getattr(step, "is_categorical_", None) is not None:
        encoder = getattr(step, "_categorical_encoder", None) or step._preprocessor.named_transformers_["encoder"]
        lists = iter(encoder.categories_)
        native = isinstance(step.categorical_features, str)  # The only string that it takes is "from_dtype".
        yield from (of_categories(next(lists), native=native) if code else _NUMBERS for code in step.is_categorical_)
    elif not isinstance(getattr(step, "estimator", None), Pipeline):
        yield from [_NUMBERS] * len(columns)


def _xgboost(booster: Any, count: int) -> Iterator[Expected]:
    types = booster.feature_types or ["float"] * count
    is_listed = hasattr(booster, "get_categories")  # XGBoost keeps the categories only from version 3.1.
    stored = booster.get_categories(export_to_arrow=True) if "c" in types and is_listed else None
    lists = [] if stored is None or stored.empty() else [values for _, values in stored.to_arrow()]
    for i, kind in enumerate(types):
        if kind != "c":
            yield _NUMBERS
        elif lists and (values := _whole_names(lists[i])):
            yield of_categories(values, native=True)
        else:
            is_native = booster.feature_names is not None
            yield Expected(Holds.CODES, native=is_native, coded_by_position=is_native and not lists)


def _statsmodels(design: Design, count: int) -> list[Expected]:
    """Return the categories that a formula lists for each column that it takes as it is, or through `C`."""
    if design.formula is None:
        return [_NUMBERS] * count
    listed = {
        name: of_categories(info.categories)
        for factor, info in getattr(design.formula, "factor_infos", {}).items()
        for name in design.names or ()
        if info.categories and factor.code.partition(",")[0].rstrip(")") in (name, f"C({name}")
    }
    return [listed.get(name, Expected()) for name in design.names or ()]


def _catboost(model: Any, count: int) -> list[Expected]:
    codes = {
        i: Expected(Holds.CODES, known_among=partial(_known_to_catboost, model, i))
        for i in model.get_cat_feature_indices()
    }
    codes |= dict.fromkeys(model.get_text_feature_indices(), Expected(Holds.DECLARED_CODES))
    return [codes.get(i, _NUMBERS) for i in range(count)]


def _known_to_catboost(model: Any, position: int, texts: Collection[str]) -> set[str]:
    """Return the texts that a split names or that score unlike a stranger, since CatBoost keeps only hashes."""
    categorical, place = model.get_cat_feature_indices(), model._object._calc_cat_feature_perfect_hash
    number = categorical.index(position)
    known = {text for text in texts if place(text, number) != place(_STRANGER, number)}
    if model.get_embedding_feature_indices():
        return known
    probes = np.zeros((len(texts) + 1, len(model.feature_names_)), dtype=object)
    probes[:, categorical + model.get_text_feature_indices()] = _STRANGER
    probes[1:, position] = list(texts)
    scores = model.predict(probes, prediction_type="RawFormulaVal").reshape(len(probes), -1)
    return known.union(compress(texts, (scores[1:] != scores[0]).any(axis=1)))


def _whole_names(stored: Any) -> list[Any]:
    """Return XGBoost's list of categories, or none if it is cut short, as 3.2 does when a name is not ASCII."""
    import xgboost

    try:
        values = stored.to_pylist()
    except UnicodeDecodeError:
        return []
    is_cut = xgboost.__version__.startswith("3.2.") and not all(str(value).isascii() for value in values)
    return [] if is_cut else values


def _lightgbm(booster: Any, columns: Columns, seen: Seen) -> Iterator[Expected]:
    """Match LightGBM's lists of categories to their columns. It records only which the unordered ones were."""
    # They are read from the text, since LightGBM 4.5 leaves `params` empty when it loads a string.
    declared = re.search(r"^\[categorical_feature: (.*)\]$", booster.model_to_string(num_iteration=1), re.MULTILINE)
    unordered = {int(i) for i in declared[1].split(",") if i.isdigit()} if declared else set()
    lists = booster.pandas_categorical or []
    values: dict[int, list[Any]] = {}
    for i, column in enumerate(columns):
        ordered_left = len(lists) - len(unordered | values.keys())
        if len(values) < len(lists) and (
            i in unordered or (ordered_left > 0 and _are_levels(lists[len(values)], seen(column)))
        ):
            values[i] = lists[len(values)]
    if len(values) < len(lists):
        return
    for i in range(len(columns)):
        yield of_categories(values[i], native=True, ordered=i not in unordered) if i in values else _NUMBERS


def _are_levels(levels: list[Any], cells: Collection[Any]) -> bool:
    """Tell whether the cells are these levels. Numbers must all occur, as other columns hold small ones too."""
    known = Spellings(levels)
    found = [known.matches(cell) for cell in cells if not is_blank(cell) and fold(cell) not in MISSING]
    return bool(found) and all(found) and (isinstance(levels[0], str) or len({m[0] for m in found}) == len(levels))
