"""Steps that treat listed values specially: imputers, encoders and bins."""

from collections.abc import Callable, Iterable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import impute, preprocessing

from cfsolve.forms.ir.transforms import FLOAT32_CAST, Floats, Guard, Lineage, Transform

Values = NDArray[Any]


def guards(step: Any, wires: list[Lineage]) -> list[Guard]:
    """Where any step might raise on its inputs."""
    if getattr(step, "handle_unknown", None) == "error":
        return [
            Guard(wire.then(Transform(breaks=_numbers(known))), id(step), tuple(known.tolist()))
            for wire, known in zip(wires, step.categories_, strict=True)
        ]
    if type(step) is impute.MissingIndicator:
        # It may refuse a gap in a column that had none in training, and a sentinel is a gap.
        gaps = _filling(step.missing_values, np.nan)
        return [
            Guard(each, (id(step), j in step.features_, each is wire))
            for j, wire in enumerate(wires)
            for each in (wire, wire.then(gaps))
        ]
    return [Guard(wire, id(step)) for wire in wires]


def _numbers(values: Iterable[Any]) -> list[float]:
    return [float(value) for value in values if isinstance(value, Real | np.bool_)]


def _imputer(step: impute.SimpleImputer, wires: list[Lineage]) -> list[Lineage]:
    outputs = [
        wire.then(_filling(step.missing_values, fill))
        for wire, fill in zip(wires, step.statistics_, strict=True)
        if step.keep_empty_features or fill == fill
    ]
    return outputs + (_indicator(step.indicator_, wires) if step.add_indicator else [])


def _filling(sentinel: Any, fill: Any) -> Transform:
    return Transform(breaks=_numbers([sentinel]), lookup=partial(_fill, sentinel, fill))


def _fill(sentinel: Any, fill: Any, values: Values) -> Values:
    filled = values.astype(values.dtype if isinstance(fill, Real) else object)
    filled[pd.isna(values) if pd.isna(sentinel) else values == sentinel] = fill
    return filled


def _indicator(step: impute.MissingIndicator, wires: list[Lineage]) -> list[Lineage]:
    return [wires[j].then(Transform(breaks=_numbers([step.missing_values]), flat=True)) for j in step.features_]


def _encoded(wire: Lineage, categories: Values, lookup: Callable[[Values], Values] | None = None) -> Lineage:
    return wire.then(Transform(breaks=_numbers(categories), flat=True, lookup=lookup))


def _one_hot(step: preprocessing.OneHotEncoder, wires: list[Lineage]) -> list[Lineage]:
    outputs = []
    for wire, categories, width in zip(wires, step.categories_, step._n_features_outs, strict=True):
        outputs += [_encoded(wire, categories)] * width
    return outputs


def _target(step: preprocessing.TargetEncoder, wires: list[Lineage]) -> list[Lineage]:
    width = len(step.encodings_) // len(wires)
    encoded = [_encoded(wire, categories) for wire, categories in zip(wires, step.categories_, strict=True)]
    return [wire for wire in encoded for _ in range(width)]


def _ordinal(step: preprocessing.OrdinalEncoder, wires: list[Lineage]) -> list[Lineage]:
    unknown = np.nan if step.unknown_value is None else step.unknown_value
    merged = getattr(step, "_default_to_infrequent_mappings", [None] * len(wires))
    outputs = []
    for j, (wire, categories) in enumerate(zip(wires, step.categories_, strict=True)):
        present = [category for category in categories.tolist() if not pd.isna(category)]
        codes = dict(zip(present, range(len(categories)) if merged[j] is None else merged[j], strict=False))
        missing = step.encoded_missing_value if len(present) < len(categories) else unknown
        outputs.append(_encoded(wire, categories, partial(_code, codes, missing, unknown)))
    return outputs


def _code(codes: dict[Any, int], missing: float, unknown: float, values: Values) -> Floats:
    return np.where(pd.isna(values), float(missing), [codes.get(value, unknown) for value in values.tolist()])


def _bins(step: preprocessing.KBinsDiscretizer, wires: list[Lineage]) -> list[Lineage]:
    cast = (FLOAT32_CAST,) if step.dtype == np.float32 else ()
    outputs = []
    for wire, edges, count in zip(wires, step.bin_edges_, step.n_bins_, strict=True):
        lookup = partial(_bin, edges[1:-1]) if step.encode == "ordinal" else None
        outputs += [wire.then(*cast, Transform(breaks=edges[1:-1], flat=True, lookup=lookup))] * (
            1 if lookup else count
        )
    return outputs


def _bin(edges: Floats, values: Values) -> Floats:
    return np.searchsorted(edges, values.astype(np.float64), side="right").astype(np.float64)


def _binarizer(step: preprocessing.Binarizer, wires: list[Lineage]) -> list[Lineage]:
    return [wire.then(Transform(breaks=[float(step.threshold)], flat=True)) for wire in wires]


TRACERS: dict[type, Callable[[Any, list[Lineage]], list[Lineage]]] = {
    impute.SimpleImputer: _imputer,
    impute.MissingIndicator: _indicator,
    preprocessing.OneHotEncoder: _one_hot,
    preprocessing.OrdinalEncoder: _ordinal,
    preprocessing.TargetEncoder: _target,
    preprocessing.KBinsDiscretizer: _bins,
    preprocessing.Binarizer: _binarizer,
}
