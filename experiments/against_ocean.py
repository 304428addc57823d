"""`backend="cpsat"` against OCEAN's CP-SAT encoding, one worker each.

OCEAN has neither cost scales nor a grid, so numbers are scaled to a range of 1 and our step is 1e-8.
"""

import pandas as pd

from experiments.peers import race


def unit_range(values: pd.Series) -> pd.Series:
    return ((values - values.min()) / (values.max() - values.min())).astype("float32")


if __name__ == "__main__":
    race.main(race.Peer("OCEAN", unit_range, 1e-8, 1e-5, "cpsat"), __doc__, cap=20, budget=15)
