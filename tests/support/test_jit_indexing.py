"""Kernels read a computed index as unsigned, and a literal one as Python does."""

import numba
import numpy as np
import pytest

from cfsolve.support.jit_linking import EntryCompiler


@numba.njit(pipeline_class=EntryCompiler, boundscheck=True)
def add_last(table, row, column):
    table[row, column] += table[row][-1]
    return table[row, column]


def test_only_a_literal_counts_from_the_end():
    table = np.arange(6).reshape(2, 3)
    assert add_last(table, np.int32(1), 0) == 3 + 5
    with pytest.raises(IndexError):
        add_last(table, np.int32(-1), 0)
