"""What a record holds: rows, the questions put about them, and the answers."""

import platform
import sys
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cfsolve.errors import CfsolveError
from cfsolve.problem.layout import Layout
from cfsolve.problem.rows import Rows, many_rows
from cfsolve.results.base import Question
from cfsolve.results.records.result_arrays import ResultArrays
from cfsolve.schema import Schema
from cfsolve.support.version import VERSION

MAIN = "main"
DIRECT = "sensitive features alone"  # an audit's question of direct dependence
_LIBRARIES = ("numpy", "pandas", "scipy", "sklearn", "numba", "xgboost", "lightgbm", "catboost")
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Grouping:
    """An audit's groups. A label has one part for each name."""

    names: tuple[Hashable, ...]
    labels: tuple[tuple[Any, ...], ...]
    reference: int
    frozen: tuple[Hashable, ...]  # the sensitive features that the model takes


@dataclass(frozen=True)
class Header:
    questions: Mapping[str, Question]  # all of them about the same columns
    model_hash: str | None
    data_hash: str
    labels_hash: str
    count: int
    index_names: tuple[Hashable, ...]
    classes: tuple[Hashable, ...] | None
    versions: Mapping[str, str]
    options: Mapping[str, Any] = field(default_factory=dict)  # an audit's other keywords for `explain_many`
    grouping: Grouping | None = None

    @property
    def schema(self) -> Schema:
        return self.questions[MAIN].schema


@dataclass
class Record:
    header: Header
    table: pd.DataFrame  # the schema's columns
    groups: NDArray[np.intp]  # by row, its position among the grouping's labels; 0 if there are none
    result_arrays: dict[str, ResultArrays]  # by question
    errors: dict[int, str] = field(default_factory=dict)  # by position, why a row could not be solved

    @classmethod
    def unanswered(cls, header: Header, table: pd.DataFrame, groups: NDArray[np.intp]) -> "Record":
        features = len(header.schema.features)
        return cls(header, table, groups, {name: ResultArrays.blank(len(table), features) for name in header.questions})

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.header.schema.features, self.header.schema.dtypes)

    def batches(self, positions: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], Rows]]:
        """These rows as points, some at a time. A row with a value that cannot be read comes back blank."""
        for start in range(0, len(positions), _ROWS_AT_ONCE):
            yield from self._encoded(positions[start : start + _ROWS_AT_ONCE])

    def _encoded(self, positions: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], Rows]]:
        part = self.table.iloc[positions]
        try:
            rows = many_rows(part, self.layout)
        except CfsolveError:
            if len(positions) > 1:
                for half in np.array_split(positions, 2):
                    yield from self._encoded(half)
                return
            rows = many_rows(pd.DataFrame(np.nan, index=part.index, columns=part.columns), self.layout)
        yield positions, rows


def versions() -> dict[str, str]:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"cfsolve": VERSION, "python": platform.python_version(), "ortools": version("ortools"), **loaded}
