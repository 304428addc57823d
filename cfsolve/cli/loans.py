"""The demo's story: a generated loan book, a model of it, and advice for three declined applicants."""

from collections.abc import Iterator
from textwrap import indent

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from cfsolve.datasets import make_loans
from cfsolve.explain.explainer import Explainer
from cfsolve.problem.target import Probability
from cfsolve.schema import Schema

_TREES = 60
_APPLICANTS = pd.DataFrame(
    [
        (34, 3200, 780, 16000, 2000, 0, "permanent", "no"),
        (27, 2400, 500, 14000, 1000, 1, "temporary", "no"),
        (45, 1900, 900, 24000, 0, 4, "temporary", "no"),
    ],
    columns=["age", "income", "debt_payments", "loan", "savings", "late_payments", "contract", "guarantor"],
    index=["A", "B", "C"],
)


def story() -> Iterator[str]:
    loans, decisions = make_loans()
    loans = loans.drop(columns="sex")
    model = _fit(loans, decisions)
    schema = Schema.infer(
        loans,
        immutable=["age", "late_payments", "contract"],
        increase_only=["income", "savings"],
        decrease_only=["debt_payments", "loan"],
        max_change={"income": "10%", "debt_payments": "50%", "loan": "40%", "savings": 5000},
        steps={"income": 50, "debt_payments": 10, "loan": 500, "savings": 100},
        weights={"income": 3},
        units={"income": "EUR a month", "debt_payments": "EUR a month", "loan": "EUR", "savings": "EUR"},
    )
    yield (
        f"A lender decides with {_TREES} boosted trees, fitted here to {len(loans):,} generated loans.\n"
        "Nobody can change their age or their past, and a pay rise is harder than saving:"
    )
    yield _indented(schema)
    yield "The model declines three applicants:"
    yield _indented(_APPLICANTS.to_string())
    explainer = Explainer(model, schema)
    safely = Probability("approved", at_least=0.9)
    for name, question, target, k in (
        ("A", "what is the least that gets the loan approved, changing one thing?", "approved", 1),
        ("A", "and with a safe margin, changing up to three?", safely, 3),
        ("B", "is there a way that changes at most two things?", "approved", 2),
        ("C", "is there any way at all?", "approved", None),
    ):
        result = explainer.explain(_APPLICANTS.loc[name], target, k)
        yield f"Applicant {name}: {question}\n{_indented(result)}"
    yield (
        "'optimal' and 'infeasible' are proofs over every allowed change, not the best of a sample.\n"
        "A cost adds up each move as a share of the feature's range. For your own model: cfsolve explain --help"
    )


def _indented(text: object) -> str:
    return indent(str(text), "  ")


def _fit(loans: pd.DataFrame, decisions: pd.Series) -> Pipeline:
    encoder = make_column_transformer((OneHotEncoder(), ["contract", "guarantor"]), remainder="passthrough")
    trees = GradientBoostingClassifier(n_estimators=_TREES, learning_rate=0.2, random_state=0)
    return make_pipeline(encoder, trees).fit(loans, decisions)
