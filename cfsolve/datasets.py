"""The generated loan book that the examples and the demo share."""

import numpy as np
import pandas as pd


def make_loans(n: int = 3000, seed: int = 0) -> tuple[pd.DataFrame, pd.Series]:
    """Generate loan applications and a lender's decisions on them.

    The lender weighs monthly payments against income, and looks at savings, late payments, the contract and a
    guarantor. It ignores age and sex, but the generated women earn less, which gives an audit something to find.

    Parameters
    ----------
    n : int, default 3000
        The number of applications.
    seed : int, default 0
        The same seed gives the same data.

    Returns
    -------
    applications : pandas.DataFrame
        The whole numbers `age`, `income` and `debt_payments` (both a month), `loan`, `savings` and `late_payments`,
        and the categories `contract`, `guarantor` and `sex`.
    decisions : pandas.Series
        "approved" or "declined", for each application.

    Examples
    --------
    >>> X, y = cfsolve.make_loans()
    >>> X.shape, sorted(set(y))
    ((3000, 9), ['approved', 'declined'])
    """
    random = np.random.default_rng(seed)
    sex = random.choice(["female", "male"], n)
    income = random.lognormal(np.where(sex == "male", 8.08, 7.92), 0.35).clip(1200, 8000).round(-1)
    loans = pd.DataFrame(
        {
            "age": random.integers(21, 68, n),
            "income": income.astype(int),
            "debt_payments": (random.beta(2, 9, n) * 3000).round(-1).astype(int),
            "loan": random.gamma(4, 3200, n).clip(2000, 40000).round(-2).astype(int),
            "savings": random.exponential(5000, n).clip(0, 30000).round(-2).astype(int),
            "late_payments": random.poisson(0.6, n),
            "contract": random.choice(["permanent", "temporary", "self-employed"], n, p=[0.7, 0.2, 0.1]),
            "guarantor": random.choice(["no", "yes"], n, p=[0.85, 0.15]),
            "sex": sex,
        }
    ).astype(dict.fromkeys(["contract", "guarantor", "sex"], "category"))
    payments_over_income = (loans["debt_payments"] + loans["loan"] / 48) / loans["income"]
    strength = (
        3.6
        - 12 * payments_over_income
        + loans["savings"] / 5000
        - 0.8 * loans["late_payments"]
        - 0.6 * (loans["contract"] != "permanent")
        + 1.5 * (loans["guarantor"] == "yes")
    )
    approved = strength + random.logistic(0, 0.4, n) > 0
    return loans, pd.Series(np.where(approved, "approved", "declined"), name="decision")
