"""Data with derived columns, small enough for brute force, and formulas as both text and plain functions."""

import numpy as np
import pandas as pd

from tests.oracle import Derived

RATIOS = {
    "dti": Derived("debt / income", ["debt", "income"], lambda new, _: new["debt"] / new["income"]),
    "ltv": Derived("loan / value", ["loan", "value"], lambda new, _: new["loan"] / new["value"]),
    "lti": Derived(
        "(loan + debt) / income", ["loan", "debt", "income"], lambda new, _: (new["loan"] + new["debt"]) / new["income"]
    ),
}
FORMULAS = {
    "ratios": RATIOS,
    "rounded": {name: each._replace(digits=1) for name, each in RATIOS.items()},
    "poles": {
        "dti": Derived("debt / (income - 7)", ["debt", "income"], lambda new, _: new["debt"] / (new["income"] - 7)),
        "gap": Derived(
            "min(loan / (value - debt), 3)",
            ["loan", "value", "debt"],
            lambda new, _: np.minimum(new["loan"] / (new["value"] - new["debt"]), 3),
        ),
    },
    "curves": {
        "dti": RATIOS["dti"],
        "bend": Derived(
            "sqrt(loan - 2) * abs(dti - 0.5)",
            ["loan", "dti"],
            lambda new, _: np.sqrt(new["loan"] - 2) * abs(new["dti"] - 0.5),
        ),
        "size": Derived(
            "round(log(value) - log1p(max(debt, 2)), 2)",
            ["value", "debt"],
            lambda new, _: (np.log(new["value"]) - np.log1p(np.maximum(new["debt"], 2))).round(2),
        ),
    },
    "causal": {
        "dti": RATIOS["dti"],
        "savings": Derived(
            "old(savings) + 0.3 * (income - old(income))",
            ["income"],
            lambda new, old: old["savings"] + 0.3 * (new["income"] - old["income"]),
            reads_old=("savings", "income"),
        ),
    },
}


def ratio_data(seed, n=200):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "debt": rng.integers(0, 9, n),
            "income": rng.integers(3, 13, n),
            "loan": rng.integers(1, 11, n).astype(float),
            "value": rng.integers(8, 21, n) / 2,
            "savings": rng.integers(0, 4, n).astype(float),
        }
    )


def with_columns(data, derived):
    """The data with each derived column, which is 0 where its formula gives no finite number."""
    data = data.copy()
    for name, each in derived.items():
        with np.errstate(all="ignore"):
            values = each.compute(data, data).replace([np.inf, -np.inf, np.nan], 0.0)
        data[name] = values if each.digits is None else values.round(each.digits)
    return data
