"""Defines what a record holds: rows, the questions put about them, and the results."""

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
from cfsolve.support.halving import by_halves
from cfsolve.support.version import VERSION

MAIN = "main"
DIRECT = "sensitive features alone"  # This names an audit's question of direct dependence.
_LIBRARIES = ("numpy", "pandas", "scipy", "sklearn", "numba", "xgboost", "lightgbm", "catboost")
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Grouping:
    """A grouping holds an audit's groups. A label has one part for each name."""

    names: tuple[Hashable, ...]
    labels: tuple[tuple[Any, ...], ...]
    reference: int
    frozen: tuple[Hashable, ...]  # These are the sensitive features that the model takes.


@dataclass(frozen=True)
class Header:
    """A header says what was asked, of which model and of which rows."""

    questions: Mapping[str, Question]  # All of them are about the same columns.
    model_hash: str | None
    data_hash: str
    labels_hash: str
    count: int
    index_names: tuple[Hashable, ...]
    classes: tuple[Hashable, ...] | None
    versions: Mapping[str, str]
    options: Mapping[str, Any] = field(default_factory=dict)  # An audit gave these to `explain_many`.
    grouping: Grouping | None = None

    @property
    def schema(self) -> Schema:
        return self.questions[MAIN].schema


@dataclass
class Record:
    """A record holds saved results or an audit, with all that is needed to recheck them but the model."""

    header: Header
    table: pd.DataFrame  # It has the schema's columns.
    groups: NDArray[np.intp]  # Each row has its position among the grouping's labels, or 0 if there are none.
    result_arrays: dict[str, ResultArrays]  # The keys are the questions' names.
    errors: dict[int, str] = field(default_factory=dict)  # These say why the rows at some positions failed.

    @classmethod
    def unanswered(cls, header: Header, table: pd.DataFrame, groups: NDArray[np.intp]) -> "Record":
        features = len(header.schema.features)
        return cls(header, table, groups, {name: ResultArrays.blank(len(table), features) for name in header.questions})

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.header.schema.features, self.header.schema.dtypes)

    def batches(self, positions: NDArray[np.intp]) -> Iterator[tuple[NDArray[np.intp], Rows]]:
        """Yield these rows as points, some at a time. A row with a value that cannot be read comes back blank."""

        def encoded(part: NDArray[np.intp]) -> Rows:
            return many_rows(self.table.iloc[part], self.layout)

        for start in range(0, len(positions), _ROWS_AT_ONCE):
            for part, rows in by_halves(encoded, positions[start : start + _ROWS_AT_ONCE], CfsolveError):
                if isinstance(rows, CfsolveError):
                    blank = pd.DataFrame(np.nan, index=self.table.index[part], columns=self.table.columns)
                    rows = many_rows(blank, self.layout)
                yield part, rows


def versions() -> dict[str, str]:
    loaded = {name: sys.modules[name].__version__ for name in _LIBRARIES if name in sys.modules}
    return {"cfsolve": VERSION, "python": platform.python_version(), "ortools": version("ortools"), **loaded}
