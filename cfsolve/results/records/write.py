"""Writes a record: a header, a line for each row, and a last line that says it is whole."""

import math
from collections.abc import Iterator
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.results.records.header import encode_header
from cfsolve.results.records.lines import ChecksumChain
from cfsolve.results.records.record import Record
from cfsolve.results.records.result_arrays import STATUSES, ResultArrays
from cfsolve.results.records.values import encode
from cfsolve.support.atomic import replacing

_ROWS_AT_ONCE = 4096


def write_record(record: Record, path: str | PathLike[str]) -> None:
    """Write a whole record. A failed save leaves the old file."""
    contents = chain([encode_header(record.header)], row_contents(record, 0, len(record.table)), [last_line(record)])
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(ChecksumChain().lines(contents))


def last_line(record: Record) -> dict[str, Any]:
    """Return the line that marks the end. It holds an audit's flips and proofs, which need all the rows."""
    content: dict[str, Any] = {"end": True}
    if record.flips is not None:
        content["flips"] = record.flips._asdict()
    if record.proofs is not None:
        content["effects"] = [encode(tuple(effect)) for effect in record.proofs.effects]
        content["proved_profiles"] = record.proofs.profiles
    return content


def row_contents(record: Record, start: int, stop: int) -> Iterator[dict[str, Any]]:
    """Yield the content of the line for each row from `start` up to `stop`."""
    grouping = record.header.grouping
    labels = [encode(label) for label in grouping.labels] if grouping else []
    for first in range(start, stop, _ROWS_AT_ONCE):
        part = slice(first, min(first + _ROWS_AT_ONCE, stop))
        table = record.table.iloc[part]
        cells = zip(*(_encode_all(column) for _, column in table.items()), strict=True)
        results = {
            name: _encode_results(record, result_arrays.take(part))
            for name, result_arrays in record.result_arrays.items()
        }
        for i, (index, row) in enumerate(zip(_encode_all(table.index), cells, strict=True)):
            content = {"index": index, "row": row}
            if grouping:
                content["group"] = labels[record.groups[first + i]]
            if record.strata is not None:
                content["stratum"] = int(record.strata[first + i])
            content["answers"] = {name: by_row[i] for name, by_row in results.items() if i in by_row}
            if first + i in record.errors:
                content["error"] = record.errors[first + i]
            yield content


def _encode_all(values: pd.Series | pd.Index) -> list[Any]:
    plain = isinstance(values.dtype, np.dtype) and values.dtype.kind in "iub"
    return values.tolist() if plain else list(map(encode, values.tolist()))


def _encode_results(record: Record, result_arrays: ResultArrays) -> dict[int, dict[str, Any]]:
    statuses, answered = result_arrays.status.tolist(), result_arrays.answered
    costs, bounds = result_arrays.cost.tolist(), result_arrays.lower_bound.tolist()
    predictions, scores = result_arrays.predictions.tolist(), result_arrays.scores.tolist()
    results = {
        i: {
            "status": STATUSES[statuses[i]],
            "cost": _finite(costs[i]),
            "lower_bound": _finite(bounds[i]),
            "changes": [],
            "before": [encode(predictions[i][0]), encode(scores[i][0])],
            "after": [encode(predictions[i][1]), encode(scores[i][1])] if answered[i] else None,
            "solved_by": result_arrays.solved_by[i],
            "evaluations": int(result_arrays.evaluations[i]),
        }
        for i in np.flatnonzero(result_arrays.asked).tolist()
    }
    layout = record.layout
    for i, f in np.argwhere(result_arrays.changed).tolist():
        results[i]["changes"].append(
            [encode(layout.features[f].name), encode(layout.value(f, result_arrays.new[i, f]))]
        )
    return results


def _finite(cost: float) -> float | None:
    return None if math.isinf(cost) else cost
