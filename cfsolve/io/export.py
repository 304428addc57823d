"""Writing tables."""

from pathlib import Path

import pandas as pd

from cfsolve.atomic import replacing


def write_table(frame: pd.DataFrame, path: Path) -> None:
    with replacing(path) as draft:
        frame.to_csv(draft)
