"""optbinning's scorecards and MLflow's pyfuncs, against brute force on the user's own methods."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LinearRegression, LogisticRegression

import cfsolve
from tests import oracle
from tests.cases import Case, lightgbm, outcome, with_missing, xgboost
from tests.forms.steps.test_steps import NUMBERS, columns, fitted, loans

pytestmark = pytest.mark.filterwarnings("ignore")

DATA = with_missing(loans(0, 400), ["debt", "job"], 0).assign(
    age=lambda data: data["age"].mask(data.index % 7 == 0, -9)
)
KEYWORDS = {"special": {"age": [-9]}, "fillable": ["age", "debt"]}
ODD = pd.concat([DATA.iloc[[0, 1]], DATA[DATA["debt"].isna()].head(1), DATA.iloc[[2]].assign(job="chef", income=0.437)])
SCALES = {
    "rounded": {
        "scaling_method": "pdo_odds",
        "scaling_method_params": {"pdo": 20, "odds": 1, "scorecard_points": 600},
        "rounding": True,
    },
    "reversed": {
        "scaling_method": "min_max",
        "scaling_method_params": {"min": 300, "max": 850},
        "reverse_scorecard": True,
        "intercept_based": True,
    },
}


def scorecard(n_classes=2, **options):
    process = BinningProcess(list(DATA), categorical_variables=["job"], special_codes={"unknown": [-9]})
    card = Scorecard(process, LogisticRegression() if n_classes else LinearRegression(), **options)
    return card.fit(DATA, outcome(DATA, 0, n_classes), metric_special="empirical", metric_missing="empirical")


def check_number(model, function, target):
    case = Case(SimpleNamespace(predict=function), DATA, **KEYWORDS)
    case.explainer = cfsolve.Explainer(model, cfsolve.Schema.infer(DATA, **KEYWORDS))
    truths = [case.check(ODD.iloc[[i]], target, k=1 + i % 2) for i in range(len(ODD))]
    assert any(truth.valid[1:].any() and not truth.valid[0] for truth in truths)


def upper_scores(scores):
    return oracle.Between(float(np.quantile(scores, 0.85).round(1)), np.inf)


@pytest.mark.parametrize(("n_classes", "scale"), [(2, "rounded"), (2, "reversed"), (None, "reversed")])
def test_between_is_about_the_points(n_classes, scale):
    card = scorecard(n_classes, **SCALES[scale])
    check_number(card, card.score, upper_scores(card.score(DATA)))
    low, high = np.quantile(card.score(DATA), [0.1, 0.2]).round().tolist()
    check_number(card.score, card.score, oracle.Between(low, high))


def test_the_predictions_of_a_continuous_scorecard():
    card = scorecard(None)
    check_number(card.predict, card.predict, upper_scores(card.predict(DATA)))


def test_classes_and_probabilities():
    card = scorecard(**SCALES["rounded"])
    case = Case(
        SimpleNamespace(predict=card.predict, predict_proba=card.predict_proba, classes_=[0, 1]), DATA, **KEYWORDS
    )
    case.explainer = cfsolve.Explainer(card, cfsolve.Schema.infer(DATA, **KEYWORDS))
    for i in range(len(ODD)):
        case.check(ODD.iloc[[i]], (None, oracle.Probability(1, 0.7))[i % 2], k=2)


def test_points_that_are_edited_are_read_again_and_fail_a_record(tmp_path):
    card = scorecard(**SCALES["rounded"])
    explainer, target = cfsolve.Explainer(card, DATA), cfsolve.Between(float(card.score(DATA).max()) + 500)
    results = explainer.explain_many(DATA.head(3), target)
    assert {result.status for result in results} == {"infeasible"}
    results.save(tmp_path / "record.jsonl")
    assert cfsolve.verify(tmp_path / "record.jsonl", pickle.loads(pickle.dumps(card)), prove=True).ok
    table = card._df_scorecard
    table.loc[(table["Variable"] == "income") & (table["Bin id"] == 0), "Points"] += 1000
    assert explainer.explain(DATA.iloc[DATA["income"].argmax()], target).status == "optimal"
    assert not cfsolve.verify(tmp_path / "record.jsonl", card).ok


def test_an_unfitted_scorecard_is_refused():
    with pytest.raises(cfsolve.CfsolveError, match="not fitted"):
        cfsolve.Explainer(Scorecard(BinningProcess(list(DATA)), LogisticRegression()), DATA)


@pytest.mark.parametrize("kind", ["signature", "probabilities", "xgboost", "booster"])
def test_a_pyfunc_is_read_through_its_raw_model(kind, tmp_path):
    mlflow = pytest.importorskip("mlflow")
    data = loans(0) if kind in ("signature", "probabilities") else loans(0)[NUMBERS]
    path, options = str(tmp_path / "model"), {"pip_requirements": []}
    if kind == "xgboost":
        model = xgboost().fit(data, outcome(data, 0))
        mlflow.xgboost.save_model(model, path, **options)
    elif kind == "booster":
        model = lightgbm().fit(data, outcome(data, 0))
        mlflow.lightgbm.save_model(model.booster_, path, **options)
    else:
        model = fitted("forest" if kind == "signature" else "logistic", data, 0, columns())
        signed = {"signature": mlflow.models.infer_signature(data)}
        mlflow.sklearn.save_model(
            model,
            path,
            **options,
            **(signed if kind == "signature" else {"pyfunc_predict_fn": "predict_proba"}),
            serialization_format="cloudpickle",
        )
    case = Case(model, data)
    case.explainer = cfsolve.Explainer(mlflow.pyfunc.load_model(path), data)
    case.check_denied(1, caps=(1, 2))
    case.check_denied(oracle.Probability(1, 0.61), caps=[2])


def test_a_pyfunc_that_predicts_otherwise_falls_back(tmp_path):
    mlflow = pytest.importorskip("mlflow")
    data = loans(0)
    model = fitted("forest", data, 0, columns())
    mlflow.sklearn.save_model(model, str(tmp_path / "model"), pip_requirements=[], serialization_format="cloudpickle")
    pyfunc = mlflow.pyfunc.load_model(str(tmp_path / "model"))
    pyfunc._predict_fn = lambda rows: 1 - model.predict(rows)
    with pytest.raises(cfsolve.UnsupportedModelError, match="does not predict as it was read to"):
        cfsolve.Explainer(pyfunc, data).explain(data.iloc[0], backend="exact")
