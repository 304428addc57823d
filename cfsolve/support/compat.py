"""What differs between the supported versions of pandas, NumPy and SciPy."""

import re
from collections.abc import Sequence
from typing import Any

import pandas as pd

from cfsolve.support.arrays import Indices


def release(text: str) -> tuple[int, int]:
    """Return the major and minor number of a version such as "1.6.1" or "3.0rc1"."""
    major, minor = re.findall(r"\d+", text)[:2]
    return int(major), int(minor)


_PANDAS_3 = release(pd.__version__) >= (3, 0)

# The dtype that pandas gives a column of text. Before pandas 3, "str" would turn a missing value into "nan".
TEXT: Any = "str" if _PANDAS_3 else object


def frame_from_blocks(blocks: Sequence[tuple[Any, Indices]], index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """Build a frame from arrays and their columns' positions, without the constructor's slow checks."""
    if _PANDAS_3:
        from pandas.api.internals import create_dataframe_from_blocks

        return create_dataframe_from_blocks(blocks, index=index, columns=columns)
    from pandas.core.internals.api import make_block
    from pandas.core.internals.managers import BlockManager

    manager = BlockManager([make_block(values, positions, ndim=2) for values, positions in blocks], [columns, index])
    return pd.DataFrame._from_mgr(manager, manager.axes)
