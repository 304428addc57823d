"""Defines what a record holds: rows, the questions put about them, and the results."""

import platform
import sys
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.models.libraries import LIBRARIES
from cfsolve.problem.layout import Layout
from cfsolve.problem.rows import Rows, many_rows
from cfsolve.results.base import Question
from cfsolve.results.records.result_arrays import ResultArrays
from cfsolve.schema import Schema
from cfsolve.support.arrays import Indices
from cfsolve.support.halving import by_halves
from cfsolve.support.version import VERSION

FORMAT_VERSION = 2  # Version 2 gave audits their control features and flips, and freezes features by their values.
MAIN = "main"
DIRECT = "sensitive features alone"  # This names an audit's question of direct dependence.
_LIBRARIES = ("numpy", "pandas", "scipy", "numba", *LIBRARIES)
_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Grouping:
    """A grouping holds an audit's groups. A label has one part for each name."""

    names: tuple[Hashable, ...]
    labels: tuple[tuple[Any, ...], ...]
    reference: int
    frozen: tuple[Hashable, ...]  # These are the model's features that hold the sensitive ones.


@dataclass(frozen=True)
class Controls:
    """An audit's control features, and the strata that they make. A label has one part for each name."""

    names: tuple[Hashable, ...]
    labels: tuple[tuple[Any, ...], ...]
    hash: str  # It covers the rows' index and strata.


class FlipCount(NamedTuple):
    """How many decisions change when the `n` rows of the group `source` take the sensitive values of the group `to`."""

    source: int
    to: int
    n: int
    n_gain: int
    n_loss: int
    exact: bool  # Every value of the group `to` was tried.


class Crossing(NamedTuple):
    """A denied row that is accepted with the values that a row of another band has for these features."""

    row: int
    donor: int
    features: tuple[int, ...]


class Flips(NamedTuple):
    """What the model said of rows with other groups' sensitive values. There are crossings only between bands."""

    counts: tuple[FlipCount, ...]
    crossings: tuple[Crossing, ...] | None


class RecordedEffect(NamedTuple):
    """These are the figures of an `Effect`, without its rows."""

    feature: Hashable
    change: str
    score: str
    low: float
    high: float
    low_found: float
    high_found: float
    proved: bool


class Proofs(NamedTuple):
    """This is what an audit proved about every possible person. A profile goes by the text of its conditions."""

    effects: tuple[RecordedEffect, ...]
    profiles: tuple[str, ...]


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
    controls: Controls | None = None
    version: int = FORMAT_VERSION

    @property
    def schema(self) -> Schema:
        return self.questions[MAIN].schema


@dataclass
class Record:
    """A record holds saved results or an audit, with all that is needed to recheck them but the model."""

    header: Header
    table: pd.DataFrame  # It has the schema's columns.
    groups: Indices  # Each row has its position among the grouping's labels, or 0 if there are none.
    result_arrays: dict[str, ResultArrays]  # The keys are the questions' names.
    errors: dict[int, str] = field(default_factory=dict)  # These say why the rows at some positions failed.
    strata: Indices | None = None  # Each row has its position among the labels of the controls.
    flips: Flips | None = None  # An audit has them once it is finished, from version 2 on.
    proofs: Proofs | None = None  # These come with the flips.

    @classmethod
    def unanswered(cls, header: Header, table: pd.DataFrame, groups: Indices) -> "Record":
        features = len(header.schema.features)
        return cls(header, table, groups, {name: ResultArrays.blank(len(table), features) for name in header.questions})

    @cached_property
    def layout(self) -> Layout:
        return Layout(self.header.schema._axes, self.header.schema.dtypes)

    def batches(self, positions: Indices) -> Iterator[tuple[Indices, Rows]]:
        """Yield these rows as points, some at a time. A row with a value that cannot be read comes back blank."""

        def encoded(part: Indices) -> Rows:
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
