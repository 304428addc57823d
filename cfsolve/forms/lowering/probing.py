"""Probing records the values that an estimator's columns take as their features vary, and keeps them sparse.

In full, the columns of a one-hot encoding would take the square of its categories.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from cfsolve.forms.readers.parsed import ParsedEstimator
from cfsolve.problem.layout import differs
from cfsolve.support.arrays import Floats, Positions


class Entries(NamedTuple):
    """These are single values of a table, with their rows and columns."""

    rows: Positions
    columns: Positions
    values: Floats

    def take(self, which: Any) -> "Entries":
        return Entries(self.rows[which], self.columns[which], self.values[which])


class ProbedColumns:
    """Each of an estimator's columns has `lengths` values, which are the `usual` one except at `unusual` entries."""

    def __init__(self, lengths: Positions, usual: Floats, blocks: Sequence[Entries]) -> None:
        joined = Entries(*map(np.concatenate, zip(*blocks, strict=True)))
        self.lengths, self.usual = lengths, np.where(lengths > 0, usual, 0.0)
        self.unusual = joined.take(np.argsort(joined.columns, kind="stable"))
        self._starts = np.searchsorted(self.unusual.columns, np.arange(len(lengths) + 1))

    def __getitem__(self, column: int) -> Floats:
        rows, _, stored = self._of(column)
        values = np.full(self.lengths[column], self.usual[column])
        values[rows] = stored
        return values

    def runs(self, column: int) -> tuple[Positions, Floats]:
        """Return where each run of one value starts, and that value. Neighbouring runs may have the same."""
        rows, _, stored = self._of(column)
        starts = np.unique(np.concatenate([[0], rows, rows + 1]))
        starts = starts[starts < self.lengths[column]]
        values = np.full(len(starts), self.usual[column])
        values[np.searchsorted(starts, rows)] = stored
        return starts, values

    def fingerprint(self) -> tuple[bytes, ...]:
        """Return a key that is equal only for equal values."""
        return tuple(each.tobytes() for each in (self.lengths, self.usual, *self.unusual))

    def _of(self, column: int) -> Entries:
        return self.unusual.take(slice(self._starts[column], self._starts[column + 1]))


class Recorder:
    """A recorder takes what a pipeline hands to its estimator, in batches, and keeps `lengths` rows of each column."""

    def __init__(self, parsed: ParsedEstimator, lengths: Positions) -> None:
        self._parsed, self._lengths = parsed, lengths
        self._usual = np.zeros(len(lengths))
        self._blocks = [Entries(np.empty(0, dtype=np.intp), np.empty(0, dtype=np.intp), np.empty(0))]
        self.rows = 0
        self.values_per_row = len(lengths)  # Each of the latest rows took this many values in memory.

    def add(self, inputs: Any) -> None:
        """Record the next rows, encoded as the estimator would encode them."""
        encode_stored = self._parsed.encode_stored
        if sparse.issparse(inputs) and encode_stored is not None:
            stored = sparse.coo_array(inputs)
            stored.sum_duplicates()
            block = self._from_sparse(Entries(stored.row, stored.col, encode_stored(stored.data, stored.col)))
            self.values_per_row = stored.nnz // inputs.shape[0]
        else:
            block = self._from_dense(self._parsed.encode(inputs))
        self._blocks.append(block._replace(rows=block.rows + self.rows))
        self.rows += inputs.shape[0]

    def probed(self) -> ProbedColumns:
        return ProbedColumns(self._lengths, self._usual, self._blocks)

    def _from_sparse(self, stored: Entries) -> Entries:
        if not self.rows:
            self._usual = self._parsed.encode(sparse.csr_array((1, len(self._lengths))))[0]
        wanted = stored.rows + self.rows < self._lengths[stored.columns]
        return stored.take(wanted & differs(stored.values, self._usual[stored.columns]))

    def _from_dense(self, values: Floats) -> Entries:
        if not self.rows:
            first = np.sort(values[:3], axis=0)
            self._usual = first[len(first) // 2]  # A poor guess costs only time.
        wanted = np.arange(self.rows, self.rows + len(values))[:, None] < self._lengths
        rows, columns = np.divmod(np.flatnonzero(wanted & differs(values, self._usual)), len(self._lengths))
        return Entries(rows, columns, values[rows, columns])
