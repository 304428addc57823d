"""A quick slice of the fuzz in experiments/."""

from collections import Counter

import pytest

from experiments.fuzz import trial


@pytest.mark.parametrize("first_seed", range(0, 24, 6))
def test_the_oracle_contradicts_no_result(first_seed):
    counts = sum(map(trial.run, range(first_seed, first_seed + 6)), Counter())
    assert counts["models"] >= 3
    assert not [outcome for outcome in counts if outcome.startswith(("feasible", "unknown"))]
