"""Writes a record as its rows are finished, so that a killed run can go on where it stopped."""

import os
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from cfsolve.errors import CfsolveError
from cfsolve.results.records.header import encode_header
from cfsolve.results.records.lines import ChecksumChain
from cfsolve.results.records.model_hash import has_hash
from cfsolve.results.records.read import read_record, require_intact
from cfsolve.results.records.record import MAIN, Header, Record
from cfsolve.results.records.write import last_line, row_contents
from cfsolve.support.atomic import replacing

_MUST_MATCH = {
    "model_hash": "the model",
    "data_hash": "the rows",
    "labels_hash": "the rows' index or groups",
    "groups": "the groups or the reference",
    "controls": "the control features",
    "schemas": "the schema",
    "questions": "the target, k, costs or what is minimised",
    "options": "the backend, time limit, seed or cap on evaluations",
}


class Journal:
    """A journal first fills `record` with the rows that the file already has, and counts them in `done`."""

    def __init__(self, record: Record, path: str | PathLike[str]) -> None:
        self._record, self._path = record, Path(path).expanduser()
        self._chain = ChecksumChain()
        self.done, self._finished = 0, False
        if self._path.is_file() and self._path.stat().st_size:
            self._resume()
        else:
            with replacing(self._path) as draft:
                draft.write_bytes(b"".join(self._chain.lines([encode_header(record.header)])))
        self._size = self._path.stat().st_size

    def _resume(self) -> None:
        record_file = read_record(self._path)
        require_intact(record_file, self._path)
        saved = record_file.record
        self._keep_older_hash(saved.header.model_hash)
        self._require_same(saved.header)
        self.done, self._finished = len(saved.table), record_file.finished
        for name, result_arrays in saved.result_arrays.items():
            self._record.result_arrays[name].put(slice(self.done), result_arrays)
        self._record.errors.update(saved.errors)
        self._record.header = replace(self._record.header, versions=saved.header.versions, version=saved.header.version)
        self._record.flips, self._record.proofs = saved.flips, saved.proofs
        self._chain = ChecksumChain(record_file.last.check)
        if not self._finished:
            self._drop_torn_line(record_file.last.stop)

    def _keep_older_hash(self, saved: str | None) -> None:
        """Take over the file's hash if it is this model's in an earlier version, as an earlier release wrote it."""
        header = self._record.header
        model_set = header.questions[MAIN].origin.model_set
        if saved and saved != header.model_hash and model_set and has_hash(model_set, saved):
            self._record.header = replace(header, model_hash=saved)

    def _require_same(self, saved: Header) -> None:
        old, new = encode_header(saved), encode_header(self._record.header)
        for content in (old, new):  # Earlier releases did not note this, and no result depends on it.
            content["schemas"] = [text.replace("has_missing = true\n", "") for text in content["schemas"]]
        different = [what for key, what in _MUST_MATCH.items() if old[key] != new[key]]
        if different:
            raise CfsolveError(
                f"The record {str(self._path)!r} belongs to another run, and was left as it is. What differs: "
                f"{'; '.join(different)}. Repeat that run's call to finish it, or name a new file."
            )

    def _drop_torn_line(self, stop: int) -> None:
        """Cut off the half-written line that a kill may have left after the offset `stop`."""
        try:
            with self._path.open("r+b") as file:
                file.truncate(stop)
                file.seek(stop - 1)
                if file.read(1) != b"\n":
                    file.write(b"\n")
        except OSError as error:
            raise self._unwritable(error) from None

    def extend(self, stop: int) -> None:
        """Write the rows before `stop`."""
        self._append(row_contents(self._record, self.done, stop))
        self.done = stop

    def finish(self) -> None:
        if not self._finished:
            self._append([last_line(self._record)])

    def _append(self, contents: Iterable[dict[str, Any]]) -> None:
        lines = b"".join(self._chain.lines(contents))
        try:
            with self._path.open("ab") as file:
                if file.tell() != self._size:
                    raise CfsolveError(
                        f"Something else has changed {str(self._path)!r} during this run. Give each run its own record."
                    )
                file.write(lines)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise self._unwritable(error) from None
        self._size += len(lines)

    def _unwritable(self, error: OSError) -> CfsolveError:
        return CfsolveError(
            f"Cannot write {str(self._path)!r}: {error.strerror}. Correct that, and run again to go on."
        )
