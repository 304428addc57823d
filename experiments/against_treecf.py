"""Time per row in a batch, against treecf's exact search.

Decimal columns are multiplied up to whole numbers, so that both solvers search the same grid.
"""

import numpy as np
import pandas as pd

from experiments.peers import race


def whole_numbers(values: pd.Series) -> pd.Series:
    for decimals in range(4):
        scaled = values * 10**decimals
        if np.allclose(scaled, scaled.round(), rtol=0, atol=1e-6):
            break
    return scaled.round()


if __name__ == "__main__":
    race.main(race.Peer("treecf", whole_numbers, 1, 2e-6, "exact"), __doc__, cap=10, budget=20)
