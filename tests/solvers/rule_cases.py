"""Rules over `mixed_data`, each as text for the package and as a function for the oracle."""

from fractions import Fraction

import numpy as np
import pandas as pd

from tests.cases import LEVELS
from tests.oracle import Rule, decimal


def exact(values):
    """A column, or one old value, as exact decimals."""
    if not isinstance(values, pd.Series):
        return decimal(values)
    distinct, which = np.unique(values.to_numpy(), return_inverse=True)
    return np.array([decimal(value) for value in distinct], dtype=object)[which]


def changed(new, old, *columns):
    return np.any([(new[column] != old[column]).to_numpy() for column in columns], axis=0)


def level(new):
    return new["savings"].cat.codes.to_numpy()


RULES = {
    "at_most": Rule("debt <= 2.5 * income", ["debt", "income"], lambda n, o: n.debt <= exact(n.income) * 5 / 2),
    "decimal_tie": Rule(
        "0.7 * debt + 0.1 >= income", ["debt", "income"], lambda n, o: (exact(n.debt) * 7 + 1) / 10 >= exact(n.income)
    ),
    "strict": Rule("age - 20 > 2 * debt", ["age", "debt"], lambda n, o: n.age - 20 > 2 * n.debt),
    "division": Rule(
        "income < (age - 21) / 3", ["income", "age"], lambda n, o: exact(n.income) < (exact(n.age) - 21) / 3
    ),
    "equal": Rule("age + debt == 25", ["age", "debt"], lambda n, o: n.age + n.debt == 25),
    "unequal": Rule("10 * income != age - 14", ["income", "age"], lambda n, o: 10 * exact(n.income) != n.age - 14),
    "chain": Rule("1 <= age - 21 - debt < 4", ["age", "debt"], lambda n, o: (n.age - 21 - n.debt).between(1, 3)),
    "old": Rule(
        "income - old(income) <= 0.1 * (age - old(age))",
        ["income", "age"],
        lambda n, o: exact(n.income) - exact(o["income"]) <= (exact(n.age) - exact(o["age"])) * Fraction(1, 10),
        ("income", "age"),
    ),
    "only_old": Rule(
        "if old(debt) < 2 then not changed(age)",
        ["age"],
        lambda n, o: (o["debt"] >= 2) | ~changed(n, o, "age"),
        ("debt",),
    ),
    "together": Rule(
        "if changed(income) then changed(debt)",
        ["income", "debt"],
        lambda n, o: ~changed(n, o, "income") | changed(n, o, "debt"),
    ),
    "apart": Rule(
        "not (changed(income) and changed(age) or changed(debt) and changed(age))",
        ["income", "age", "debt"],
        lambda n, o: ~(changed(n, o, "income", "debt") & changed(n, o, "age")),
    ),
    "category": Rule(
        "if job == 'cook' or job not in ['cook', 'nurse'] then income <= 1",
        ["job", "income"],
        lambda n, o: (n.job == "nurse") | (n.income <= 1),
    ),
    "old_category": Rule(
        "if old(job) in ['clerk', 'cook'] then job != 'sales' and age >= 23",
        ["job", "age"],
        lambda n, o: (o["job"] not in ["clerk", "cook"]) | ((n.job != "sales") & (n.age >= 23)),
        ("job",),
    ),
    "same_category": Rule(
        "job == old(job) or debt == 0", ["job", "debt"], lambda n, o: (n.job == o["job"]) | (n.debt == 0), ("job",)
    ),
    "level": Rule(
        "if savings >= 'mid' then not debt > 1", ["savings", "debt"], lambda n, o: (level(n) < 1) | (n.debt <= 1)
    ),
    "old_level": Rule(
        "savings > old(savings) or not changed(income)",
        ["savings", "income"],
        lambda n, o: (level(n) > LEVELS.index(o["savings"])) | ~changed(n, o, "income"),
        ("savings",),
    ),
    "group_changed": Rule(
        "if changed(education) then age >= old(age) + 2",
        ["degree", "years", "age"],
        lambda n, o: ~changed(n, o, "degree", "years") | (n.age >= o["age"] + 2),
        ("age",),
    ),
    "group_number": Rule("age >= `years` + 11", ["age", "years"], lambda n, o: n.age >= n.years + 11),
    "group_category": Rule(
        "if degree == 'college' then job != 'clerk' and income > 0.9",
        ["degree", "job", "income"],
        lambda n, o: (n.degree != "college") | ((n.job != "clerk") & (n.income > 0.9)),
    ),
}


def some_rules(seed, count=3):
    return [RULES[name] for name in np.random.default_rng([seed, 5]).choice(list(RULES), count, replace=False)]
