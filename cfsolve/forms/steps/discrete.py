"""Imputers, encoders and bins treat listed values specially."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import impute, preprocessing

from cfsolve.forms.ir.transforms import FLOAT32_CAST, Guard, Lineage, Transform
from cfsolve.support.arrays import Floats, Values


def guards(step: Any, lineages: list[Lineage]) -> list[Guard]:
    """List the ways in which any step might raise on its inputs."""
    if getattr(step, "handle_unknown", None) == "error":
        return [
            Guard(lineage.then(Transform(breaks=numbers_among(known))), id(step), tuple(known.tolist()))
            for lineage, known in zip(lineages, step.categories_, strict=True)
        ]
    if type(step) is impute.MissingIndicator:
        # It may refuse a gap in a column that had none in training, and a sentinel is a gap.
        gaps = filling(step.missing_values, np.nan)
        return [
            Guard(each, (id(step), j in step.features_, each is lineage))
            for j, lineage in enumerate(lineages)
            for each in (lineage, lineage.then(gaps))
        ]
    return [Guard(lineage, id(step)) for lineage in lineages]


def numbers_among(values: Iterable[Any]) -> list[float]:
    return [float(value) for value in values if isinstance(value, Real | np.bool_)]


def _imputer(step: impute.SimpleImputer, lineages: list[Lineage]) -> list[Lineage]:
    """Trace an imputer, which drops the columns that it found no value for unless it is told to keep them."""
    outputs = [
        lineage.then(filling(step.missing_values, fill))
        for lineage, fill in zip(lineages, step.statistics_, strict=True)
        if step.keep_empty_features or fill == fill  # Only NaN differs from itself, and None is a valid fill.
    ]
    return outputs + (_indicator(step.indicator_, lineages) if step.add_indicator else [])


def filling(sentinel: Any, fill: Any) -> Transform:
    return Transform(breaks=numbers_among([sentinel]), lookup=partial(_fill, sentinel, fill))


def _fill(sentinel: Any, fill: Any, values: Values) -> Values:
    filled = values.astype(values.dtype if isinstance(fill, Real) else object)
    filled[pd.isna(values) if pd.isna(sentinel) else values == sentinel] = fill
    return filled


def _indicator(step: impute.MissingIndicator, lineages: list[Lineage]) -> list[Lineage]:
    return [lineages[j].then(Transform(breaks=numbers_among([step.missing_values]), flat=True)) for j in step.features_]


def _encoded(lineage: Lineage, categories: Values, lookup: Callable[[Values], Values] | None = None) -> Lineage:
    return lineage.then(Transform(breaks=numbers_among(categories), flat=True, lookup=lookup))


def _one_hot(step: preprocessing.OneHotEncoder, lineages: list[Lineage]) -> list[Lineage]:
    outputs = []
    for lineage, categories, width in zip(lineages, step.categories_, step._n_features_outs, strict=True):
        outputs += [_encoded(lineage, categories)] * width
    return outputs


def _target(step: preprocessing.TargetEncoder, lineages: list[Lineage]) -> list[Lineage]:
    width = len(step.encodings_) // len(lineages)
    encoded = [_encoded(lineage, categories) for lineage, categories in zip(lineages, step.categories_, strict=True)]
    return [lineage for lineage in encoded for _ in range(width)]


def _ordinal(step: preprocessing.OrdinalEncoder, lineages: list[Lineage]) -> list[Lineage]:
    """Trace an ordinal encoder. Its codes are followed, since a later step may refuse some of them."""
    unknown = np.nan if step.unknown_value is None else step.unknown_value
    merged = getattr(step, "_default_to_infrequent_mappings", [None] * len(lineages))
    outputs = []
    for j, (lineage, categories) in enumerate(zip(lineages, step.categories_, strict=True)):
        present = [category for category in categories.tolist() if not pd.isna(category)]
        codes = dict(zip(present, range(len(categories)) if merged[j] is None else merged[j], strict=False))
        missing = step.encoded_missing_value if len(present) < len(categories) else unknown
        outputs.append(_encoded(lineage, categories, partial(_code, codes, missing, unknown)))
    return outputs


def _code(codes: dict[Any, int], missing: float, unknown: float, values: Values) -> Floats:
    return np.where(pd.isna(values), float(missing), [codes.get(value, unknown) for value in values.tolist()])


def _bins(step: preprocessing.KBinsDiscretizer, lineages: list[Lineage]) -> list[Lineage]:
    cast = (FLOAT32_CAST,) if step.dtype == np.float32 else ()
    outputs = []
    for lineage, edges, count in zip(lineages, step.bin_edges_, step.n_bins_, strict=True):
        binning = Transform(breaks=edges[1:-1], flat=True)
        if step.encode == "ordinal":
            outputs.append(lineage.then(*cast, replace(binning, lookup=partial(_bin, edges[1:-1]))))
        else:
            outputs += [lineage.then(*cast, binning)] * count
    return outputs


def _bin(edges: Floats, values: Values) -> Floats:
    return np.searchsorted(edges, values.astype(np.float64), side="right").astype(np.float64)


def _binarizer(step: preprocessing.Binarizer, lineages: list[Lineage]) -> list[Lineage]:
    return [lineage.then(Transform(breaks=[float(step.threshold)], flat=True)) for lineage in lineages]


TRACERS: dict[type, Callable[[Any, list[Lineage]], list[Lineage]]] = {
    impute.SimpleImputer: _imputer,
    impute.MissingIndicator: _indicator,
    preprocessing.OneHotEncoder: _one_hot,
    preprocessing.OrdinalEncoder: _ordinal,
    preprocessing.TargetEncoder: _target,
    preprocessing.KBinsDiscretizer: _bins,
    preprocessing.Binarizer: _binarizer,
}
