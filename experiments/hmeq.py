"""What a home-equity applicant can really do: the schema of docs/advice.md, and its model."""

from typing import Any

import pandas as pd

import cfsolve
from experiments import models

LIMITS = {
    "mutable": ["LOAN", "MORTDUE", "DEBTINC", "NINQ", "CLNO", "CLAGE", "YOJ"],
    "decrease_only": ["LOAN", "MORTDUE", "DEBTINC", "NINQ"],
    "increase_only": ["CLAGE", "YOJ"],
    "fillable": ["DEBTINC"],
    "bounds": {"DEBTINC": (15, None)},
    "max_change": {"LOAN": "50%", "MORTDUE": "20%", "CLAGE": 24, "YOJ": 2, "CLNO": 3},
    "steps": {"LOAN": 100, "MORTDUE": 100, "DEBTINC": 0.5, "CLAGE": 1, "YOJ": 1},
}
RULES = [
    "LOAN + MORTDUE <= 1.1 * VALUE",
    "if changed(YOJ) then CLAGE >= old(CLAGE) + 11",
    "if changed(NINQ) then CLAGE >= old(CLAGE) + 6",
    "if CLNO > old(CLNO) then not changed(NINQ)",
    "if DEBTINC < old(DEBTINC) - 5 then changed(LOAN) or changed(MORTDUE)",
]


def schema(train: pd.DataFrame, rules: bool = True) -> Any:
    return cfsolve.Schema.infer(train, **LIMITS, rules=RULES if rules else None)


def refit(family: str, size: str, train: pd.DataFrame, outcome: pd.Series, seed: int) -> Any:
    """The model as it might be retrained: with another seed, on a random nine tenths of the rows."""
    sample = train.sample(frac=0.9, random_state=seed)
    estimator = models.estimator(family, size).set_params(random_state=seed)
    return models.pipeline(estimator).fit(sample, outcome[sample.index])
