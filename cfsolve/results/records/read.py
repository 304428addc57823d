"""Reads a record from its file."""

import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cfsolve.errors import CfsolveError
from cfsolve.results.records.header import decode_header
from cfsolve.results.records.lines import FileLine, read_lines
from cfsolve.results.records.record import Crossing, FlipCount, Flips, Header, Proofs, Record, RecordedEffect
from cfsolve.results.records.result_arrays import STATUSES, ResultArrays
from cfsolve.results.records.values import decode
from cfsolve.schema import Categorical

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class RecordFile:
    """What a file holds of a record, and how far it can be trusted."""

    record: Record  # It has only the rows that the file holds.
    last: FileLine  # This is the last whole line.
    finished: bool
    altered: list[int]  # The checksums of the lines with these numbers fail.


def read_whole(path: str | PathLike[str]) -> Record:
    """Return the record in a file, or refuse one that was changed or is unfinished."""
    record_file = read_record(path)
    require_intact(record_file, path)
    if not record_file.finished:
        raise CfsolveError(
            f"The record {str(path)!r} is unfinished: it has {len(record_file.record.table):,} of "
            f"{record_file.record.header.count:,} rows and no last line. Run the audit again with it as the record "
            "to finish it, or use a whole copy."
        )
    return record_file.record


def require_intact(record_file: RecordFile, path: str | PathLike[str]) -> None:
    if record_file.altered:
        raise CfsolveError(
            f"The record {str(path)!r} was changed after it was written: the checksum of line "
            f"{record_file.altered[0]} fails. Use an untouched copy, or solve again into a new file."
        )


class DamagedRecordError(CfsolveError):
    """A line of a record cannot be understood."""


def read_record(path: str | PathLike[str]) -> RecordFile:
    """Return whatever a file holds of a record, even if it was changed or is unfinished."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return _read(read_lines(file))
    except OSError as error:
        raise CfsolveError(f"Cannot read {str(path)!r}: {error.strerror}. Check the path.") from None
    except CfsolveError as error:
        raise type(error)(f"Record {str(path)!r}: {error}") from None


def _read(lines: Iterator[FileLine]) -> RecordFile:
    last = next(lines, None)
    if last is None:
        raise CfsolveError("It is empty. Name a file that `save` or `--record` wrote.")
    with _refusing_damage(last):
        rows = _RowReader(decode_header(last.content))
    altered = [] if last.intact else [last.number]
    finished = False
    for line in lines:
        if line.torn and not finished:
            break
        if finished or not line.intact:
            altered.append(line.number)
        with _refusing_damage(line):
            finished = "end" in line.content
            if finished:
                rows.finish(line.content)
            else:
                rows.add(line.content)
        last = line
    return RecordFile(rows.record(), last, finished, altered)


@contextmanager
def _refusing_damage(line: FileLine) -> Iterator[None]:
    """Turn any error from a line with unexpected content into a refusal that names the line."""
    try:
        yield
    except CfsolveError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        raise DamagedRecordError(
            f"Line {line.number} is damaged ({type(error).__name__}: {error}). Use an untouched copy."
        ) from None


class _RowReader:
    """This gathers a record's lines, one at a time, into its table and arrays."""

    def __init__(self, header: Header) -> None:
        self._header = header
        self._features = header.schema.features
        self._feature_at = {feature.name: f for f, feature in enumerate(self._features)}
        self._group_at = {label: g for g, label in enumerate(header.grouping.labels)} if header.grouping else {}
        self._width = len(header.schema.dtypes)
        self._index: list[Any] = []
        self._cells: list[list[Any]] = []
        self._groups: list[int] = []
        self._strata: list[int] = []
        self._flips: Flips | None = None
        self._proofs: Proofs | None = None
        self._errors: dict[int, str] = {}
        # The header's count is not trusted with memory, so the arrays grow with the file.
        self._blocks: dict[str, list[ResultArrays]] = {name: [] for name in header.questions}

    def add(self, content: dict[str, Any]) -> None:
        position = len(self._index)
        if position % _ROWS_AT_ONCE == 0:
            for blocks in self._blocks.values():
                blocks.append(ResultArrays.blank(_ROWS_AT_ONCE, len(self._features)))
        if len(content["row"]) != self._width:
            raise ValueError(f"the row has {len(content['row'])} values for {self._width} columns")
        if not self._header.grouping and len(content["answers"]) != 1:
            raise ValueError("the row must have one result")
        index = decode(content["index"])
        if (levels := len(self._header.index_names)) > 1 and len(index) != levels:
            raise ValueError(f"the index must have {levels} parts")
        self._index.append(index)
        self._cells.append([sys.intern(cell) if type(cell) is str else decode(cell) for cell in content["row"]])
        self._groups.append(self._group_at[decode(content["group"])] if self._header.grouping else 0)
        if self._header.controls:
            self._strata.append(range(len(self._header.controls.labels)).index(content["stratum"]))
        if "error" in content:
            self._errors[position] = str(content["error"])
        for name, answer in content["answers"].items():
            self._add_result(self._blocks[name][-1], position % _ROWS_AT_ONCE, answer)

    def finish(self, content: dict[str, Any]) -> None:
        if flips := content.get("flips"):
            counts, crossings = decode(flips["counts"]), flips["crossings"]
            self._flips = Flips(
                tuple(FlipCount(*each) for each in counts),
                None if crossings is None else tuple(Crossing(*each) for each in decode(crossings)),
            )
        if "effects" in content:
            effects = (
                RecordedEffect(
                    feature, str(change), str(score), float(low), float(high), float(least), float(most), bool(proved)
                )
                for feature, change, score, low, high, least, most, proved in decode(content["effects"])
            )
            self._proofs = Proofs(tuple(effects), tuple(map(str, content["proved_profiles"])))

    def _add_result(self, result_arrays: ResultArrays, i: int, answer: dict[str, Any]) -> None:
        result_arrays.status[i] = STATUSES.index(answer["status"])
        result_arrays.cost[i] = math.inf if answer["cost"] is None else answer["cost"]
        result_arrays.lower_bound[i] = math.inf if answer["lower_bound"] is None else answer["lower_bound"]
        result_arrays.solved_by[i] = sys.intern(answer["solved_by"])
        result_arrays.evaluations[i] = answer["evaluations"]
        for side, outcome in enumerate((answer["before"], answer["after"])):
            if outcome is not None:
                result_arrays.predictions[i, side], result_arrays.scores[i, side] = decode(outcome)
        for name, value in map(decode, answer["changes"]):
            f = self._feature_at[name]
            feature = self._features[f]
            result_arrays.new[i, f] = feature.codes[value] if isinstance(feature, Categorical) else value

    def record(self) -> Record:
        header, count = self._header, len(self._index)
        if len(header.index_names) > 1:
            index = pd.MultiIndex.from_tuples(self._index, names=header.index_names)
        else:
            index = pd.Index(self._index, name=header.index_names[0], tupleize_cols=False)
        columns = pd.Index(list(header.schema.dtypes), tupleize_cols=False)
        table = pd.DataFrame(self._cells, index=index, columns=columns, dtype=object)
        record = Record.unanswered(header, table, np.array(self._groups, dtype=np.intp))
        record.errors, record.flips, record.proofs = self._errors, self._flips, self._proofs
        record.strata = np.array(self._strata, dtype=np.intp) if header.controls else None
        for name, blocks in self._blocks.items():
            for start, block in zip(range(0, count, _ROWS_AT_ONCE), blocks, strict=True):
                record.result_arrays[name].put(slice(start, start + _ROWS_AT_ONCE), block.take(slice(count - start)))
        return record
